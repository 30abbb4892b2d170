//! Reads the rows. A text that comes again costs only its hash.

use super::Numbering;
use crate::analysis::Analyzer;
use crate::error::{Error, Result};
use crate::terms::{Queue, TermTable};

/// Rows, texts and points are numbered in 32 bits.
const MAX_ROWS: usize = i32::MAX as usize;

/// One distinct text.
pub(super) struct Text {
    /// Where its terms end in [`Corpus::counts`]. They start where those of the text before end.
    pub end: usize,
    pub length: u32,
    /// The rows that have it.
    pub copies: u32,
}

#[derive(Default)]
pub struct Corpus {
    /// The number of each row's text, unless that is NULL.
    pub(super) rows: Vec<Option<u32>>,
    pub(super) texts: Vec<Text>,
    /// A term's id and its occurrences, for each distinct term of each text.
    pub(super) counts: Vec<(u32, u32)>,
    /// For each term, the length of `counts` just after it was last added there.
    pub(super) terms: TermTable<usize>,
    numbering: Numbering,
    queue: Queue<()>,
}

impl Corpus {
    /// Adds a row. All must have the same analyzer.
    pub fn add(&mut self, analyzer: &Analyzer, doc: Option<&str>) -> Result<()> {
        if self.rows.len() == MAX_ROWS {
            return Err(Error::too_large("partition", format!("{MAX_ROWS} rows")));
        }
        let text = doc.map(|doc| {
            let (text, is_new) = self.numbering.number(doc.as_bytes());
            if is_new {
                self.count(analyzer, doc);
            }
            self.texts[text as usize].copies += 1;
            text
        });
        self.rows.push(text);
        Ok(())
    }

    fn count(&mut self, analyzer: &Analyzer, doc: &str) {
        let Self { counts, terms, queue, .. } = self;
        let (start, mut length) = (counts.len(), 0u32);
        let mut drain = |queue: &mut Queue<()>| {
            length = length.saturating_add(queue.len() as u32);
            queue.drain(
                terms,
                |_| 0,
                |id, after, ()| {
                    if *after <= start {
                        counts.push((id, 0));
                        *after = counts.len();
                    }
                    counts[*after - 1].1 += 1;
                },
            );
        };
        analyzer.terms(
            doc,
            #[inline(always)]
            |term| {
                queue.push(term, ());
                if queue.is_full() {
                    drain(queue);
                }
            },
        );
        drain(queue);
        self.texts.push(Text { end: self.counts.len(), length, copies: 0 });
    }
}
