//! Keeps listed words and phrases whole: leftmost first, then longest.
//!
//! A match is a sequence of atoms. An atom is a word; and, where some phrase needs it, a symbol
//! ("+" in "C++") or one character of a dictionary script. The table holds every phrase and each
//! of its prefixes that ends an atom, so a word costs one look-up however long the list is.

use super::chars::{Info, Kind};
use super::fold::Folded;
use super::lexicon::POSSESSIVE;
use super::{Span, range, span};
use crate::budget::Footprint;
use crate::interrupt;
use crate::terms::{Term, TermTable};

#[derive(Default, Clone, Copy)]
struct Prefix {
    is_phrase: bool,
    goes_on: bool,
}

#[derive(Default)]
pub struct Phrases {
    table: TermTable<Prefix>,
    /// A bit for each hash of a phrase's first atom. Few are set, so most words stop here.
    openers: Vec<u64>,
    first_hashes: Vec<u32>,
    /// The bytes of the longest phrase.
    pub longest: usize,
    has_symbols: bool,
    has_dictionary_script: bool,
    /// Whether a phrase starts and ends only where words do.
    spares_words: bool,
    /// Whether a phrase may end in "'s", which stemming then takes off.
    takes_possessives: bool,
}

#[derive(Default)]
pub struct Buffers {
    atoms: Vec<Span>,
    joined: Vec<Span>,
}

pub fn is_dictionary_script(c: char) -> bool {
    !c.is_ascii() && Info::of(c).kind() == Kind::Dictionary
}

impl Phrases {
    pub fn of_whole_words() -> Self {
        Self { spares_words: true, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.table.is_empty()
    }

    /// Adds a folded, trimmed phrase, which splits into `words`.
    pub fn add(&mut self, phrase: &str, words: &[Span], buffers: &mut Buffers) {
        let in_words: usize = words.iter().map(|&word| range(word).len()).sum();
        self.has_symbols |= in_words + phrase.matches(' ').count() < phrase.len();
        self.has_dictionary_script |= !self.spares_words && phrase.contains(is_dictionary_script);
        let atoms = self.atoms(phrase, words, &mut buffers.atoms);
        self.add_prefixes(phrase, atoms.iter().map(|atom| atom[1] as usize));
    }

    /// A quicker [`Self::add`], for a phrase that is only words of letters with a space between them.
    pub fn add_plain(&mut self, phrase: &str) {
        let spaces = phrase.bytes().enumerate().filter(|&(_, byte)| byte == b' ');
        self.add_prefixes(phrase, spaces.map(|(at, _)| at).chain([phrase.len()]));
    }

    fn add_prefixes(&mut self, phrase: &str, ends: impl Iterator<Item = usize>) {
        self.longest = self.longest.max(phrase.len());
        for (count, end) in ends.enumerate() {
            if count == 0 {
                self.first_hashes.push(self.table.hash(phrase[..end].into()));
            }
            let prefix = self.table.entry(phrase[..end].into());
            *(if end == phrase.len() { &mut prefix.is_phrase } else { &mut prefix.goes_on }) = true;
        }
    }

    /// Ends the adding. With `takes_possessives`, a phrase may be followed by "'s".
    pub fn seal(&mut self, takes_possessives: bool) {
        self.takes_possessives = takes_possessives;
        let hashes = std::mem::take(&mut self.first_hashes);
        self.openers = vec![0; hashes.len().next_power_of_two().clamp(64, 1 << 16)];
        for hash in hashes {
            let (word, bit) = self.opener(hash);
            self.openers[word] |= bit;
        }
    }

    #[inline]
    fn opener(&self, hash: u32) -> (usize, u64) {
        ((hash as usize / 64) & (self.openers.len() - 1), 1 << (hash % 64))
    }

    fn atoms<'a>(&self, text: &str, words: &'a [Span], atoms: &'a mut Vec<Span>) -> &'a [Span] {
        if !self.has_symbols && !self.has_dictionary_script {
            return words;
        }
        let characters = |start: usize, end: usize, atoms: &mut Vec<Span>| {
            for (at, c) in text[start..end].char_indices().filter(|&(_, c)| c != ' ') {
                let next = span(start + at..start + at + c.len_utf8());
                match atoms.last_mut() {
                    Some(last) if last[1] == next[0] && is_combining(c) => last[1] = next[1],
                    _ => atoms.push(next),
                }
            }
        };
        atoms.clear();
        let mut at = 0;
        for &word in words {
            let (start, end) = (word[0] as usize, word[1] as usize);
            if self.has_symbols {
                characters(at, start, atoms);
            }
            match self.has_dictionary_script && text[start..].starts_with(is_dictionary_script) {
                true => characters(start, end, atoms),
                false => atoms.push(word),
            }
            at = end;
        }
        if self.has_symbols {
            characters(at, text.len(), atoms);
        }
        atoms
    }

    /// Makes each phrase in `folded` one of its `words`.
    pub fn join(&self, folded: &Folded, words: &mut Vec<Span>, buffers: &mut Buffers) {
        if self.is_empty() {
            return;
        }
        let (text, padded) = (folded.text(), folded.padded().as_bytes());
        let atoms = self.atoms(text, words, &mut buffers.atoms);
        let joined = &mut buffers.joined;
        joined.clear();
        // Words from `word` on, less what lies before `done`, are still to be copied.
        let (mut atom, mut word, mut done) = (0, 0, 0);
        let mut copy_up_to = |limit: u32, done: u32, joined: &mut Vec<Span>| {
            while let Some(&[start, end]) = words.get(word).filter(|word| word[0] < limit) {
                let left = [start.max(done), end.min(limit)];
                joined.extend(Some(left).filter(|left| left[0] < left[1]));
                if end > limit {
                    break;
                }
                word += 1;
            }
        };
        let mut around = 0;
        while atom < atoms.len() {
            interrupt::check_every(atom);
            let Some(length) = self.longest(padded, &atoms[atom..]) else {
                atom += 1;
                continue;
            };
            let phrase = [atoms[atom][0], atoms[atom + length - 1][1]];
            // A match within one word changes nothing, or would break up a dictionary word.
            around += words[around..].iter().take_while(|word| word[1] <= phrase[0]).count();
            if words.get(around).is_some_and(|word| word[0] <= phrase[0] && phrase[1] <= word[1]) {
                atom += length;
                continue;
            }
            copy_up_to(phrase[0], done, joined);
            joined.push(phrase);
            (atom, done) = (atom + length, phrase[1]);
        }
        if !joined.is_empty() {
            copy_up_to(u32::MAX, done, joined);
            std::mem::swap(words, joined);
        }
    }

    /// How many of `atoms` the longest phrase at their start covers.
    #[inline]
    fn longest(&self, padded: &[u8], atoms: &[Span]) -> Option<usize> {
        let first = Term::within(padded, range(atoms[0]));
        let (word, bit) = self.opener(self.table.hash(first));
        if self.openers[word] & bit == 0 && !(self.takes_possessives && first.ends_with(POSSESSIVE))
        {
            return None;
        }
        let mut longest = None;
        for (count, atom) in atoms.iter().enumerate() {
            let so_far = Term::within(padded, range([atoms[0][0], atom[1]]));
            let prefix = self.table.get(so_far).copied().unwrap_or_default();
            let owner = so_far.strip_suffix(POSSESSIVE).filter(|_| self.takes_possessives);
            if prefix.is_phrase
                || owner
                    .and_then(|owner| self.table.get(owner.into()))
                    .is_some_and(|owner| owner.is_phrase)
            {
                longest = Some(count + 1);
            }
            if !prefix.goes_on {
                break;
            }
        }
        longest
    }
}

fn is_combining(c: char) -> bool {
    let info = Info::of(c);
    info.kind() == Kind::Mark || info.kind() == Kind::Dictionary && !info.is_alphanumeric()
}

impl Footprint for Phrases {
    #[inline]
    fn bytes(&self) -> usize {
        self.table.memory() + self.openers.bytes()
    }
}
