//! What becomes of each word: it is dropped, stemmed or kept.

use frostem::{Algorithm, Stemmer};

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
    pub stemmer: Option<Stemmer>,
    pub drops: bool,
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
    pub fn is_identity(&self) -> bool {
        self.stemmer.is_none() && !self.drops
    }

    pub fn strips_possessives(&self) -> bool {
        self.stemmer.is_some_and(|stemmer| stemmer.algorithm() == Algorithm::English)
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
        if let Some(owner) = word.strip_suffix(POSSESSIVE).filter(|_| self.strips_possessives())
            && !owner.is_empty()
            && self.rules.get(owner.into()) == Some(&Rule::Keep)
        {
            return Some(with(word.cut(owner.len())));
        }
        let stem = match (self.rules.get(word), self.stemmer, str::from_utf8(&word)) {
            (Some(Rule::Drop), ..) => return None,
            // An abbreviation such as "u.s" has no ending to take off.
            (None, Some(stemmer), Ok(word))
                if word.len() <= super::LONGEST_TERM && !word.contains('.') =>
            {
                stemmer.stem(word)
            }
            _ => "".into(),
        };
        Some(with(if stem.is_empty() { word } else { stem.as_bytes().into() }))
    }
}

impl Footprint for Memo {
    #[inline]
    fn bytes(&self) -> usize {
        self.terms.memory() + self.long.capacity()
    }
}
