//! Spellings, which have postings of their own so that they too can be counted for any set of rows.
//!
//! Where a word differs from its term, the index also has the key `term NUL word`. Text has no NUL,
//! so no query can name such a key, and a term's spellings follow it directly in byte order. They
//! add nothing to a document's length.

use crate::analysis::Analyzer;
use crate::index::Format;
use crate::terms::Term;

const JOINER: u8 = 0;

/// Gives `sink` each key that `doc` has in an index, and whether it is a term. `key` is a buffer.
#[inline(always)]
pub fn keys(
    analyzer: &Analyzer,
    format: Format,
    doc: &str,
    key: &mut Vec<u8>,
    mut sink: impl FnMut(Term, bool),
) {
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
pub fn is_key(key: &[u8]) -> bool {
    key.contains(&JOINER)
}

/// The spelling, if `key` is that of a spelling of `term`.
#[inline]
pub fn of<'a>(term: &[u8], key: &'a [u8]) -> Option<&'a [u8]> {
    (key.get(term.len()) == Some(&JOINER) && key.starts_with(term)).then(|| &key[term.len() + 1..])
}
