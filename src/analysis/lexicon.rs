//! What becomes of each word: it is dropped, stemmed or kept.

use frostem::{Algorithm, Stemmer};

use crate::terms::{Term, TermTable};

pub const POSSESSIVE: &[u8] = b"'s";

/// The memo starts over at this many words, about 20 MB.
const MEMO_WORDS: usize = 500_000;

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

/// The outcome for the words seen so far, so that each is stemmed once.
#[derive(Default)]
pub struct Memo {
    outcomes: TermTable<Outcome>,
    stems: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Outcome {
    Dropped,
    /// The stem is the word's first bytes, as it mostly is.
    Prefix(u32),
    Stem {
        start: u32,
        length: u16,
    },
}

impl Lexicon {
    pub fn is_identity(&self) -> bool {
        self.stemmer.is_none() && !self.drops
    }

    pub fn strips_possessives(&self) -> bool {
        self.stemmer.is_some_and(|stemmer| stemmer.algorithm() == Algorithm::English)
    }

    /// The term for `word`, if it is not dropped.
    #[inline]
    pub fn term<'a>(&self, word: Term<'a>, memo: &'a mut Memo) -> Option<Term<'a>> {
        if self.stemmer.is_none() {
            return (!self.drops || self.rules.get(word) != Some(&Rule::Drop)).then_some(word);
        }
        if memo.outcomes.len() >= MEMO_WORDS {
            *memo = Memo::default();
        }
        let id = memo.outcomes.intern(word, || self.work_out(word, &mut memo.stems));
        memo.outcomes.value(id).term(word, &memo.stems)
    }

    /// [`Self::term`], for a caller that remembers the answer itself.
    pub fn term_once<'a>(&self, word: Term<'a>, buffer: &'a mut Vec<u8>) -> Option<Term<'a>> {
        buffer.clear();
        self.work_out(word, buffer).term(word, buffer)
    }

    fn work_out(&self, word: Term, stems: &mut Vec<u8>) -> Outcome {
        if let Some(owner) = word.strip_suffix(POSSESSIVE).filter(|_| self.strips_possessives())
            && self.rules.get(owner.into()) == Some(&Rule::Keep)
        {
            return Outcome::Prefix(owner.len() as u32);
        }
        let whole = Outcome::Prefix(word.len() as u32);
        let stem = match (self.rules.get(word), self.stemmer, str::from_utf8(&word)) {
            (Some(Rule::Drop), ..) => return Outcome::Dropped,
            // An abbreviation such as "u.s" has no ending to take off.
            (None, Some(stemmer), Ok(word))
                if word.len() <= super::LONGEST_TERM && !word.contains('.') =>
            {
                stemmer.stem(word)
            }
            _ => return whole,
        };
        if stem.is_empty() {
            whole
        } else if word.starts_with(stem.as_bytes()) {
            Outcome::Prefix(stem.len() as u32)
        } else {
            let start = stems.len() as u32;
            stems.extend_from_slice(stem.as_bytes());
            Outcome::Stem { start, length: stem.len() as u16 }
        }
    }
}

impl Outcome {
    #[inline]
    fn term<'a>(self, word: Term<'a>, stems: &'a [u8]) -> Option<Term<'a>> {
        match self {
            Self::Dropped => None,
            Self::Prefix(length) => Some(word.cut(length as usize)),
            Self::Stem { start, length } => {
                Some(Term::within(stems, start as usize..start as usize + usize::from(length)))
            }
        }
    }
}
