//! The words within a few typing errors of one: a letter added, left out or changed, or two swapped.
//!
//! This is an automaton whose states are bits. Bit `i` of a row says that the letters read so far can
//! stand for the word's first `i`, with as many errors as the row's number.

pub const MOST_ERRORS: usize = 2;
const MOST_LETTERS: usize = 62;

pub struct Near {
    /// The word's distinct letters in order, each with a bit just past each of its places.
    letters: Vec<(char, u64)>,
    ascii: Box<[u64; 128]>,
    length: usize,
    errors: usize,
}

#[derive(Clone, Copy)]
pub struct State {
    rows: [u64; MOST_ERRORS + 1],
    /// The places that each row will reach if the next letter completes a swap.
    swaps: [u64; MOST_ERRORS + 1],
}

impl Near {
    /// `None` if the word is too long to be anyone's typing.
    pub fn new(word: &str, errors: usize) -> Option<Self> {
        let length = word.chars().count();
        let mut near = Self { letters: Vec::new(), ascii: Box::new([0; 128]), length, errors };
        for (letter, place) in (length <= MOST_LETTERS).then(|| word.chars())?.zip(1..) {
            let at = near.letters.partition_point(|known| known.0 < letter);
            if near.letters.get(at).is_none_or(|known| known.0 != letter) {
                near.letters.insert(at, (letter, 0));
            }
            near.letters[at].1 |= 1 << place;
            near.ascii.get_mut(letter as usize).into_iter().for_each(|bits| *bits |= 1 << place);
        }
        Some(near)
    }

    fn start(&self) -> State {
        State { rows: [0b1, 0b11, 0b111], swaps: [0; _] }
    }

    #[inline]
    fn places_of(&self, letter: char) -> u64 {
        let search = || self.letters.iter().find(|known| known.0 == letter).map_or(0, |it| it.1);
        self.ascii.get(letter as usize).copied().unwrap_or_else(search)
    }

    /// The state after a letter that has these `places`, unless nothing that follows can match.
    #[inline]
    fn step(&self, State { rows, swaps }: State, places: u64) -> Option<State> {
        let mut next = State { rows: [rows[0] << 1 & places, 0, 0], swaps: [0; _] };
        for row in 1..=MOST_ERRORS {
            let with_error = rows[row - 1] | (rows[row - 1] | next.rows[row - 1]) << 1;
            let reached = rows[row] << 1 & places | with_error | swaps[row] & places << 1;
            next.rows[row] = reached & ((2 << self.length) - 1);
            next.swaps[row] = rows[row - 1] << 2 & places;
        }
        (next.rows[self.errors] != 0).then_some(next)
    }

    fn errors_at(&self, state: State) -> Option<usize> {
        (0..=self.errors).find(|&row| state.rows[row] >> self.length & 1 == 1)
    }

    /// How many errors `word` has, unless they are too many.
    #[inline]
    pub fn errors_in(&self, word: &str) -> Option<usize> {
        if word.len() + self.errors < self.length {
            return None;
        }
        let step = |state, letter| self.step(state, self.places_of(letter));
        self.errors_at(word.chars().try_fold(self.start(), step)?)
    }

    /// For a walk through words in byte order. `Ok` says whether `word` is near. `Err` says that
    /// neither is any other before the one left in `next`, or any at all if that is empty.
    pub fn look_at(&self, word: &str, next: &mut Vec<u8>) -> Result<bool, ()> {
        next.clear();
        self.look_from(self.start(), word, 0, next)
    }

    /// It goes no deeper than the word that is sought is long.
    fn look_from(
        &self,
        state: State,
        word: &str,
        at: usize,
        next: &mut Vec<u8>,
    ) -> Result<bool, ()> {
        let Some(letter) = word[at..].chars().next() else {
            return Ok(self.errors_at(state).is_some());
        };
        let after = self.step(state, self.places_of(letter)).ok_or(());
        after
            .and_then(|after| self.look_from(after, word, at + letter.len_utf8(), next))
            .inspect_err(|()| {
                if let Some(later) =
                    next.is_empty().then(|| self.first_after(letter, state)).flatten()
                {
                    next.extend_from_slice(&word.as_bytes()[..at]);
                    next.extend_from_slice(later.encode_utf8(&mut [0; 4]).as_bytes());
                }
            })
    }

    /// The first letter after `letter` that can be read in `state`.
    fn first_after(&self, letter: char, state: State) -> Option<char> {
        if self.step(state, 0).is_some() {
            return (letter..=char::MAX).nth(1);
        }
        let later = self.letters.iter().filter(|known| known.0 > letter);
        later.copied().find(|known| self.step(state, known.1).is_some()).map(|known| known.0)
    }
}
