//! What a dictionary lists. Each key has postings, so each can be counted for any set of entries.
//!
//! | key | for |
//! |---|---|
//! | `term` | each term of a document |
//! | `term NUL word` | each spelling that differs from its term |
//! | `0xff column 0`, or `0xff column 1 value` | each included column: NULL, or its value |
//!
//! Text has neither NUL nor 0xff, so no query can name the others. A term's spellings follow it
//! directly in byte order, and the values follow all terms. Only terms add to a document's length.

use crate::analysis::Analyzer;
use crate::index::{Format, Row};
use crate::terms::Term;

const JOINER: u8 = 0;
const VALUE: u8 = 0xff;

/// Gives `sink` each key that `row` has, and whether it is a term. `key` is a buffer.
#[inline(always)]
pub fn of_row(
    row: Row,
    analyzer: &Analyzer,
    format: Format,
    key: &mut Vec<u8>,
    mut sink: impl FnMut(Term, bool),
) {
    for (value, column) in row.values.iter().zip(0..) {
        key.clear();
        key.extend(start_of_values(column));
        key.push(value.is_some().into());
        key.extend(value.iter().flatten());
        sink(Term::new(key), false);
    }
    let Some(doc) = row.doc else { return };
    if !(analyzer.stems() && format.holds_a_model()) {
        return analyzer.terms(
            doc,
            #[inline(always)]
            |term| sink(term, true),
        );
    }
    analyzer.spelled_terms(doc, |term, spelling| {
        sink(term, true);
        if *spelling != *term {
            key.clear();
            key.extend_from_slice(&term);
            key.push(JOINER);
            key.extend_from_slice(&spelling);
            sink(Term::new(key), false);
        }
    });
}

#[inline]
pub fn is_term(key: &[u8]) -> bool {
    !is_value(key) && !key.contains(&JOINER)
}

#[inline]
pub fn is_value(key: &[u8]) -> bool {
    key.first() == Some(&VALUE)
}

/// The spelling, if `key` is that of a spelling of `term`.
#[inline]
pub fn spelling_of<'a>(term: &[u8], key: &'a [u8]) -> Option<&'a [u8]> {
    (key.get(term.len()) == Some(&JOINER) && key.starts_with(term)).then(|| &key[term.len() + 1..])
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
