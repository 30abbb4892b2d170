//! What a dictionary lists. Each key but an alias has postings, so each can be counted for any set of entries.
//!
//! | key | for | its positions |
//! |---|---|---|
//! | `term` | each term of a document | of the words that are spelt as the term |
//! | `term NUL spelling` | each spelling that differs from its term | of those words |
//! | `0xfd weight name` | each field | where its texts start |
//! | `0xfe skeleton NUL 0 key` | an *alias*: each of the first two kinds that is not its own skeleton | none |
//! | `0xfe skeleton NUL parts spelling` | each word that has no term, and each run of words | of those |
//! | `0xff column 0`, or `0xff column 1 value` | each included column: NULL, or its value | none |
//!
//! After 0xfe, a spelling that equals the skeleton is left out. Text has none of these bytes, so no
//! query can name the others. A term's spellings follow it directly in byte order, and every word is
//! found by its skeleton, with or without 0xfe. Only terms add to a document's length.

use crate::analysis::fields::Field;
use crate::analysis::{Analyzer, Place, Read, Word, skeleton};
use crate::index::{Format, Row};
use crate::terms::Term;

const JOINER: u8 = 0;
const ALIAS: u8 = 0;
pub const FIELD: u8 = 0xfd;
pub const SKELETON: u8 = 0xfe;
const VALUE: u8 = 0xff;

/// What one word, term, field or value of a row adds to a key.
#[derive(Clone, Copy)]
pub struct Occurrence {
    pub count: u8,
    pub is_term: bool,
    pub place: Option<Place>,
}

#[derive(Default)]
pub struct Buffers {
    key: Vec<u8>,
    skeleton: String,
}

/// Gives `sink` each key that `row` has. A key's first occurrence has a count.
#[inline(always)]
pub fn of_row(
    row: Row,
    analyzer: &Analyzer,
    format: Format,
    Buffers { key, skeleton: bare }: &mut Buffers,
    mut sink: impl FnMut(Term, Occurrence),
) {
    let once = |is_term| Occurrence { count: 1, is_term, place: None };
    for (value, column) in row.values.iter().zip(0..) {
        let kind = [VALUE, column, value.is_some().into()];
        sink(join(key, [&kind, value.as_deref().unwrap_or_default()]), once(false));
    }
    let Some(doc) = row.doc else { return };
    if !format.holds_a_model() {
        return analyzer.terms(doc, |term| sink(term, once(true)));
    }
    // N-grams are counted apart, and the words among them with them.
    let are_counted = !analyzer.is_word_by_word();
    if are_counted {
        analyzer.spelled_terms(doc, |term, spelling| {
            sink(term, once(true));
            if *spelling != *term {
                sink(join(key, [&term, &[JOINER], &spelling]), once(false));
            }
        });
    }
    let mut weight = 1;
    analyzer.read(
        doc,
        #[inline(always)]
        |read| match read {
            Read::Word(Word { spelling, term: Some(term), .. }, place) => {
                let (count, place) = (if are_counted { 0 } else { weight }, Some(place));
                let is_respelt = analyzer.stems() && !spelling.equals(term);
                sink(
                    term,
                    Occurrence { count, is_term: true, place: place.filter(|_| !is_respelt) },
                );
                if is_respelt {
                    sink(
                        join(key, [&term, &[JOINER], &spelling]),
                        Occurrence { count, is_term: false, place },
                    );
                }
            }
            Read::Word(Word { spelling, parts, .. }, place) => {
                let bare = skeleton(&spelling, bare);
                let rest = if bare == &*spelling { &[][..] } else { &spelling };
                let occurrence = Occurrence { count: weight, is_term: false, place: Some(place) };
                sink(join(key, [&[SKELETON], bare, &[JOINER, parts], rest]), occurrence);
            }
            Read::Field(field) => {
                weight = field.weight;
                sink(join(key, [&[FIELD, weight], field.name.as_bytes()]), once(false));
            }
            Read::Text(field, position) => {
                let place = Some(Place { position, follows: false });
                let occurrence = Occurrence { count: 0, is_term: false, place };
                sink(join(key, [&[FIELD, weight], field.name.as_bytes()]), occurrence);
            }
        },
    );
}

#[inline(always)]
fn join<'a, const N: usize>(key: &'a mut Vec<u8>, parts: [&[u8]; N]) -> Term<'a> {
    key.clear();
    parts.iter().for_each(|part| key.extend_from_slice(part));
    let length = key.len();
    // With bytes to spare, a short key is read in one load.
    key.extend_from_slice(&[0; 16]);
    Term::within(key, 0..length)
}

#[inline]
pub fn is_term(key: &[u8]) -> bool {
    is_in_model(key) && !key.contains(&JOINER)
}

/// Whether it is a term or a spelling of one. Those come before all others.
#[inline]
pub fn is_in_model(key: &[u8]) -> bool {
    key.first().is_none_or(|&first| first < FIELD)
}

/// What stands before any NUL, and what after.
#[inline]
pub fn split(key: &[u8]) -> (&[u8], Option<&[u8]>) {
    key.iter()
        .position(|&byte| byte == JOINER)
        .map_or((key, None), |at| (&key[..at], Some(&key[at + 1..])))
}

/// The spelling, if `key` is that of a spelling of `term`.
#[inline]
pub fn spelling_of<'a>(term: &[u8], key: &'a [u8]) -> Option<&'a [u8]> {
    (key.get(term.len()) == Some(&JOINER) && key.starts_with(term)).then(|| &key[term.len() + 1..])
}

/// The word whose positions a key has, or that an alias stands for.
#[inline]
pub fn word_of<'a>(key: &'a [u8]) -> Option<Word<'a>> {
    let word = |spelling: &'a [u8], term: Option<&'a [u8]>, parts| Word {
        spelling: spelling.into(),
        term: term.map(Term::new),
        parts,
    };
    if is_in_model(key) {
        let (term, spelling) = split(key);
        return Some(word(spelling.unwrap_or(term), Some(term), 1));
    }
    let (bare, rest) = split(key.strip_prefix(&[SKELETON])?);
    let or_bare = |spelling| if <[u8]>::is_empty(spelling) { bare } else { spelling };
    Some(match rest?.split_first()? {
        (&ALIAS, target) => {
            let (term, spelling) = split(target);
            word(spelling.map_or(term, or_bare), Some(term), 1)
        }
        (&parts, spelling) => word(or_bare(spelling), None, parts),
    })
}

/// The alias of a key, if it needs one.
#[inline]
pub fn alias_for<'a>(key: &[u8], buffers: &'a mut Buffers) -> Option<Term<'a>> {
    let (term, spelling) = is_in_model(key).then(|| split(key))?;
    let bare = skeleton(spelling.unwrap_or(term), &mut buffers.skeleton);
    let target = if spelling == Some(bare) { &key[..=term.len()] } else { key };
    (bare != key).then(|| join(&mut buffers.key, [&[SKELETON], bare, &[JOINER, ALIAS], target]))
}

/// The key that an alias stands for, if `key` is one.
#[inline]
pub fn target_of<'a>(key: &[u8], buffers: &'a mut Buffers) -> Option<Term<'a>> {
    let Word { spelling, term, .. } = word_of(key).filter(|_| !is_in_model(key))?;
    term.map(|term| match *spelling == *term {
        true => join(&mut buffers.key, [&term]),
        false => join(&mut buffers.key, [&term, &[JOINER], &spelling]),
    })
}

#[inline]
pub fn is_alias(key: &[u8]) -> bool {
    key.first() == Some(&SKELETON) && split(key).1.is_some_and(|rest| rest.first() == Some(&ALIAS))
}

pub fn field_of(key: &[u8]) -> Option<Field<'_>> {
    let (&weight, name) = key.strip_prefix(&[FIELD])?.split_first()?;
    Some(Field { name: str::from_utf8(name).ok()?, weight })
}

/// What the keys of a column's values start with.
pub fn start_of_values(column: u8) -> [u8; 2] {
    [VALUE, column]
}

/// The value, which may be NULL, if `key` is that of a value of `column`.
pub fn value_of(column: u8, key: &[u8]) -> Option<Option<&[u8]>> {
    let (&is_there, value) = key.strip_prefix(&start_of_values(column))?.split_first()?;
    Some((is_there != 0).then_some(value))
}
