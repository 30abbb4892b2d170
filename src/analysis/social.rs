//! Posts and chat: links, @names, #hashtags, stretched words and chat spellings.

use std::iter::Peekable;
use std::ops::Range;

use itertools::Itertools;

use super::canonical::{Style, canonical, unaccent};
use super::chars::{Info, Kind, is_letter};
use super::edits::Edits;
use super::fold::Folded;
use super::lists::{self, chat_spellings};
use super::quick::QuickTable;
use super::syllables::Syllables;
use super::{Span, links, range, refine, span};
use crate::budget::Footprint;
use crate::interrupt;
use crate::terms::{Term, TermTable};

/// Takes the place of a link or a name, so that no phrase bridges one.
const BREAK: &str = "\n\n";
/// So many of a letter in a row are emphasis.
const STRETCHED: usize = 3;

pub struct Social {
    /// The plain word for each chat spelling. `None` for a word that the user wants left alone.
    spellings: TermTable<Option<Box<str>>>,
    /// Whether `spellings` has a word.
    is_listed: QuickTable<bool>,
    /// English words with a double letter, by their spelling with none.
    doubles: TermTable<&'static str>,
    /// With these, a last letter that is only doubled is emphasis too.
    syllables: Option<Syllables>,
    lowercase: bool,
}

impl Social {
    /// Knows the chat of `languages`. Spellings are looked up as `style` folds them.
    pub fn new<'a>(
        languages: impl Iterator<Item = &'a str>,
        style: Style,
        syllables: Option<Syllables>,
    ) -> Self {
        let mut spellings = TermTable::default();
        for (chat, plain) in languages.flat_map(chat_spellings) {
            let chat = if style.unaccent { &unaccent(chat) } else { chat };
            *spellings.entry(chat.into()) = Some(plain.into());
        }
        let mut doubles = TermTable::default();
        for word in lists::doubled_words() {
            doubles.intern(word.bytes().dedup().collect_vec().as_slice().into(), || word);
        }
        Self {
            spellings,
            is_listed: Default::default(),
            doubles,
            syllables,
            lowercase: style.lowercase,
        }
    }

    pub fn leave_alone(&mut self, word: &str) {
        *self.spellings.entry(word.into()) = None;
    }

    /// Ends the calls of [`Self::leave_alone`].
    pub fn seal(&mut self) {
        for (word, _) in self.spellings.iter() {
            *self.is_listed.entry(&String::from_utf8_lossy(&word)) = true;
        }
        self.is_listed.seal();
    }

    /// Takes out links and names, and respells the `words` of `folded`. `other` edits each word
    /// that is left as it is.
    pub fn edit(
        &self,
        folded: &Folded,
        words: &[Span],
        edits: &mut Edits,
        mut other: impl FnMut(Span, &mut Edits),
    ) {
        let text = folded.text();
        let mut unwanted = links(text).merge_by(names(text), |a, b| a.start <= b.start).peekable();
        let (padded, doubled) = (folded.padded().as_bytes(), self.syllables.is_some());
        let mut next_unwanted = 0;
        for (step, &word) in words.iter().enumerate() {
            interrupt::check_every(step);
            if word[1] as usize > next_unwanted {
                take_out(&mut unwanted, word[1] as usize, edits);
                next_unwanted = unwanted.peek().map_or(usize::MAX, |next| next.start);
            }
            let term = Term::within(padded, range(word));
            let is_suspect =
                self.is_listed.get(term) | may_be_stretched(term, doubled) | !self.lowercase;
            if word[0] as usize >= edits.end()
                && !(is_suspect && self.respell(folded, range(word), edits))
            {
                other(word, edits);
            }
        }
        take_out(&mut unwanted, text.len(), edits);
    }

    /// Whether it has seen to the word.
    #[inline(never)]
    fn respell(&self, folded: &Folded, word: Range<usize>, edits: &mut Edits) -> bool {
        let (text, term) = (folded.text(), Term::within(folded.padded().as_bytes(), word.clone()));
        match self.spelling(term) {
            Some(Some(plain)) => respell_as(text, word, plain, edits),
            Some(None) => true,
            None => {
                may_be_stretched(term, self.syllables.is_some()) && self.shorten(text, word, edits)
            }
        }
    }

    #[inline]
    fn spelling(&self, word: Term) -> Option<&Option<Box<str>>> {
        if self.lowercase {
            return self.spellings.get(word);
        }
        let lower = canonical(&String::from_utf8_lossy(&word), Style::DEFAULT);
        self.spellings.get(word).or_else(|| self.spellings.get(lower.as_str().into()))
    }

    /// Takes the repeats out of a stretched word.
    fn shorten(&self, text: &str, word: Range<usize>, edits: &mut Edits) -> bool {
        let written = &text[word.clone()];
        let runs = runs(written);
        let is_stretched =
            |run: &Run| run.count >= STRETCHED && Info::of(run.letter).kind().is_letter();
        // Such as "www", "aaa" and "viii".
        let is_no_word = runs.len() == 1
            || written.bytes().all(|byte| b"ivxIVX".contains(&byte))
            || written.bytes().any(|byte| byte.is_ascii_digit());
        if is_no_word {
            return false;
        }
        let single: String = runs.iter().map(|run| run.letter).collect();
        let kept = if self.is_stretched_syllable(written, &single) {
            vec![1; runs.len()]
        } else if runs.iter().any(is_stretched) {
            self.doubled(&single, &runs).unwrap_or_else(|| {
                runs.iter().map(|run| if is_stretched(run) { 1 } else { run.count }).collect()
            })
        } else {
            return false;
        };
        let lengths = runs.iter().zip(kept).map(|(run, kept)| (run, run.length_of(written, kept)));
        let short: String =
            lengths.clone().map(|(run, length)| &written[run.bytes.start..][..length]).collect();
        if let Some(Some(plain)) = self.spelling(short.as_str().into()) {
            edits.replace(word, plain);
            return true;
        }
        for (run, length) in lengths.filter(|(run, length)| *length < run.bytes.len()) {
            edits.replace(word.start + run.bytes.start + length..word.start + run.bytes.end, "");
        }
        true
    }

    /// Whether `written` is the Vietnamese syllable `single` with its last letter repeated. Short
    /// English words such as "app" and "see" are common in Vietnamese posts, and are none.
    fn is_stretched_syllable(&self, written: &str, single: &str) -> bool {
        const SHORTEST: usize = 4;
        self.syllables.is_some_and(|syllables| syllables.knows(single))
            && written.len() > single.len()
            && written.starts_with(single)
            && written.chars().count() >= SHORTEST
            && self.doubles.get(single.into()).is_none()
    }

    /// How many of each run to keep, if they can spell an English word with a double letter.
    fn doubled(&self, single: &str, typed: &[Run]) -> Option<Vec<usize>> {
        let word = self.doubles.get(single.to_ascii_lowercase().as_str().into())?;
        let counts = runs(word).iter().map(|run| run.count).collect_vec();
        counts.iter().zip(typed).all(|(&count, run)| count <= run.count).then_some(counts)
    }
}

/// A letter and its repeats, which may lack its accents, as in "quáaa".
struct Run {
    letter: char,
    count: usize,
    bytes: Range<usize>,
}

impl Run {
    /// The bytes of its first `count` letters.
    fn length_of(&self, word: &str, count: usize) -> usize {
        word[self.bytes.clone()].chars().take(count).map(char::len_utf8).sum()
    }
}

fn bare(c: char) -> char {
    Info::under(c, Style { unaccent: true, ..Style::DEFAULT }).folded().unwrap_or(c)
}

fn runs(word: &str) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for (at, c) in word.char_indices() {
        match runs.last_mut() {
            Some(run) if bare(run.letter) == bare(c) => {
                (run.count, run.bytes.end) = (run.count + 1, at + c.len_utf8());
            }
            _ => runs.push(Run { letter: c, count: 1, bytes: at..at + c.len_utf8() }),
        }
    }
    runs
}

/// A quick test that every stretched word passes. With `doubled`, two of the last letter are enough.
#[inline(always)]
fn may_be_stretched(word: Term, doubled: bool) -> bool {
    const ONES: u128 = u128::MAX / 255;
    let bytes = word.bytes();
    if doubled && matches!(bytes, [.., a, b] if a == b) {
        return true;
    }
    match word.packed() {
        Some(packed) if packed & ONES << 7 == 0 => {
            // A byte is 0 where three in a row are equal. Those past the word's end are left out.
            let differences = (packed ^ packed >> 8) | (packed ^ packed >> 16);
            let zeros = differences.wrapping_sub(ONES) & !differences & ONES << 7;
            (zeros.trailing_zeros() as usize) / 8 + 2 < bytes.len()
        }
        // Thai and Lao letters open so. Their dictionaries see to stretching.
        _ if matches!(bytes, [0xe0, 0xb8..=0xbb, ..]) => false,
        _ => has_three_in_a_row(bytes),
    }
}

fn has_three_in_a_row(word: &[u8]) -> bool {
    let is_word = |word: &&str| {
        word.len() <= 16 * super::LONGEST_TERM && !word.starts_with(super::is_dictionary_script)
    };
    simdutf8::basic::from_utf8(word).ok().filter(is_word).is_some_and(|word| {
        word.chars().tuple_windows().any(|(a, b, c)| b == c && bare(a) == bare(b))
    })
}

/// Whether `text[word]` is a chat spelling where it stands. If so, it becomes `plain`.
fn respell_as(text: &str, word: Range<usize>, plain: &str, edits: &mut Edits) -> bool {
    let (before, written, after) = (&text[..word.start], &text[word.clone()], &text[word.end..]);
    // One letter may also be a unit, as in "50 k", or a part, as in "u-turn".
    let is_tied = |c: char| matches!(c, '-' | '/' | '\'' | '&' | '#');
    if written.len() == 1
        && (before.strip_suffix(' ').unwrap_or(before).ends_with(|c: char| c.is_ascii_digit())
            || before.ends_with(is_tied)
            || after.starts_with(is_tied))
    {
        return false;
    }
    // The dictionaries leave the repeats of a stretched letter out of its word.
    let repeats = written.chars().next_back().filter(|&c| super::is_dictionary_script(c));
    let rest = repeats.map_or(after, |last| after.trim_start_matches(last));
    let is_stretched =
        after.len() - rest.len() > repeats.map_or(0, char::len_utf8) || rest.is_empty();
    edits.replace(word.start..if is_stretched { text.len() - rest.len() } else { word.end }, plain);
    true
}

/// Edits out each of `unwanted` that starts before `limit`.
#[inline]
fn take_out(
    unwanted: &mut Peekable<impl Iterator<Item = Range<usize>>>,
    limit: usize,
    edits: &mut Edits,
) {
    while let Some(next) = unwanted.next_if(|next| next.start < limit) {
        if next.end > edits.end() {
            edits.replace(next.start.max(edits.end())..next.end, BREAK);
        }
    }
}

/// Each `sign` that opens a word, with the letters, digits and underscores after it.
fn tags(text: &str, sign: u8) -> impl Iterator<Item = Range<usize>> {
    let is_in_tag = |c: char| {
        let info = Info::of(c);
        c == '_' || info.is_alphanumeric() || matches!(info.kind(), Kind::Mark | Kind::Dictionary)
    };
    let mut last_end = 0;
    memchr::memchr_iter(sign, text.as_bytes()).enumerate().filter_map(move |(step, at)| {
        interrupt::check_every(step);
        let opens = at == last_end || !text[..at].ends_with(|c: char| c.is_ascii_alphanumeric());
        let rest = text[at + 1..].trim_start_matches(is_in_tag);
        let tag = at..text.len() - rest.len();
        (opens && text[tag.clone()].contains(is_letter)).then(|| {
            last_end = tag.end;
            tag
        })
    })
}

/// A name may have dots in it. One in Latin letters ends where Thai or Chinese begins.
fn names(text: &str) -> impl Iterator<Item = Range<usize>> {
    tags(text, b'@').map(|name| {
        let after = &text[name.start + 1..];
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.');
        let ascii =
            after[..after.find(|c| !is_in_name(c)).unwrap_or(after.len())].trim_end_matches('.');
        let end = name.start + 1 + ascii.len();
        let is_whole = end > name.end || text[end..].starts_with(super::is_dictionary_script);
        name.start..if is_whole && !ascii.is_empty() { end } else { name.end }
    })
}

/// Adds each hashtag of `text` to `words`, in front of the words that it is made of.
pub fn add_hashtags(text: &str, words: &mut Vec<Span>) {
    let is_inside_a_word = |at: usize| {
        let next = words.partition_point(|word| word[0] as usize <= at);
        next > 0 && words[next - 1][1] as usize > at
    };
    let hashtags = tags(text, b'#').filter(|tag| !is_inside_a_word(tag.start)).map(span).collect();
    refine::insert(words, hashtags);
}

impl Footprint for Social {
    fn bytes(&self) -> usize {
        self.spellings.memory() + self.is_listed.bytes() + self.doubles.memory()
    }
}
