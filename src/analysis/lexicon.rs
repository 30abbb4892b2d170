//! What becomes of each word: it loses its accents, and is dropped, stemmed or kept.

use frostem::{Algorithm, Stemmer};
use icu_properties::CodePointMapData;
use icu_properties::props::Script;

use super::fold::{Folded, Folding};
use super::languages::script_of;
use super::numbers::is_number;
use super::syllables::Syllables;
use crate::budget::Footprint;
use crate::interrupt;
use crate::terms::{Copied, Queue, Term, TermTable};

pub const POSSESSIVE: &[u8] = b"'s";

/// The memo starts over at this many bytes, which is more than half a million words.
const MEMO_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, PartialEq, Default)]
pub enum Rule {
    #[default]
    Drop,
    /// Neither dropped nor stemmed.
    Keep,
}

#[derive(Default)]
pub struct Lexicon {
    pub rules: TermTable<Rule>,
    /// At most one for each script.
    pub stemmers: Vec<Stemmer>,
    pub drops: bool,
    pub drops_numbers: bool,
    /// How a word loses its accents, if that is done here so that its spelling keeps them.
    pub unaccenting: Option<Folding>,
    /// Vietnamese words are left alone by another language's stemmer.
    pub unstemmed: Option<Syllables>,
    pub has_hashtags: bool,
}

/// The terms of the words seen so far, so that each is stemmed once.
#[derive(Default)]
pub struct Memo {
    /// Empty for a word that is dropped.
    terms: TermTable<Copied>,
    long: allocator_api2::vec::Vec<u8>,
    queue: Queue<usize>,
    /// The words of one batch that are not dropped, by number, and their terms.
    kept: Vec<(usize, Copied)>,
}

impl Lexicon {
    pub fn drop(&mut self, word: &str) {
        *self.rules.entry(word.into()) = Rule::Drop;
        self.drops = true;
    }

    pub fn is_identity(&self) -> bool {
        !self.respells() && !self.drops && !self.drops_numbers
    }

    /// Whether a term can differ from its word.
    pub fn respells(&self) -> bool {
        !self.stemmers.is_empty() || self.unaccenting.is_some()
    }

    pub fn strips_possessives(&self) -> bool {
        self.stemmers.iter().any(|stemmer| stemmer.algorithm() == Algorithm::English)
    }

    /// Gives the number and the term of each of `words` that is not dropped.
    #[inline]
    pub fn terms<'a>(
        &self,
        words: impl Iterator<Item = Term<'a>>,
        memo: &mut Memo,
        mut sink: impl FnMut(usize, Term),
    ) {
        let mut words = words.enumerate();
        if self.is_identity() {
            return words.for_each(|(number, word)| {
                interrupt::check_every(number);
                sink(number, word);
            });
        }
        loop {
            for (number, word) in words.by_ref() {
                memo.queue.push(word, number);
                if memo.queue.is_full() {
                    break;
                }
            }
            let is_last = !memo.queue.is_full();
            let count = self.look_up(memo);
            for (number, term) in &memo.kept[..count] {
                sink(*number, term.term(&memo.long));
            }
            if is_last {
                return;
            }
            interrupt::check();
        }
    }

    /// Moves the words that wait to the front of `kept`, and returns how many are not dropped.
    fn look_up(&self, memo: &mut Memo) -> usize {
        if memo.bytes() > MEMO_BYTES {
            (memo.terms, memo.long) = Default::default();
        }
        let Memo { terms, long, queue, kept } = memo;
        kept.resize(kept.len().max(queue.len()), Default::default());
        let mut count = 0;
        let new = |word: Term| self.term(word, |term| Copied::new(term, long)).unwrap_or_default();
        queue.drain(terms, new, |_, term, number| {
            // Every other word is a stop word, so a branch here would be a guess.
            kept[count] = (number, *term);
            count += usize::from(!term.is_empty());
        });
        count
    }

    /// Gives `with` the term for `word`, worked out afresh, unless it is dropped.
    pub fn term<T>(&self, word: Term, with: impl FnOnce(Term) -> T) -> Option<T> {
        let bare = self.unaccenting.filter(|_| !word.is_ascii());
        let bare = bare.map(|folding| Folded::text_of(&String::from_utf8_lossy(&word), folding));
        let word = bare.as_deref().filter(|bare| !bare.is_empty()).map_or(word, Term::from);
        if let Some(owner) = word.strip_suffix(POSSESSIVE).filter(|_| self.strips_possessives())
            && !owner.is_empty()
            && self.rules.get(owner.into()) == Some(&Rule::Keep)
        {
            return Some(with(word.cut(owner.len())));
        }
        let stem = match (self.rules.get(word), str::from_utf8(&word)) {
            (Some(Rule::Drop), _) => return None,
            (None, Ok(word)) if self.drops_numbers && is_number(word) => return None,
            (None, Ok(word)) => self.stemmer_for(word).map(|stemmer| stemmer.stem(word)),
            _ => None,
        };
        let stem = stem.unwrap_or_default();
        Some(with(if stem.is_empty() { word } else { stem.as_bytes().into() }))
    }

    fn stemmer_for(&self, word: &str) -> Option<Stemmer> {
        // An abbreviation such as "u.s" has no ending to take off.
        if word.len() > super::LONGEST_TERM
            || word.contains('.')
            || self.has_hashtags && word.starts_with('#')
            || self.unstemmed.is_some_and(|known| word.split(' ').all(|part| known.knows(part)))
        {
            return None;
        }
        if self.stemmers.len() < 2 {
            return self.stemmers.first().copied();
        }
        let script = CodePointMapData::<Script>::new().get(word.chars().next()?);
        self.stemmers.iter().copied().find(|stemmer| script_of(stemmer.algorithm()) == script)
    }
}

impl Footprint for Memo {
    #[inline]
    fn bytes(&self) -> usize {
        self.terms.memory() + self.long.capacity()
    }
}
