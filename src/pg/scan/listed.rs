//! Rows made from the index alone, where nothing reads more than included columns and scores.
//!
//! The entries are those that the snapshot sees, as for exact statistics. All that they need is then
//! in memory, so no later change to the index matters.

use super::scoring::Scoring;
use crate::index::{Column, Filter, Ranker, Scope};
use crate::pg::index::Index;
use crate::pg::index::sweep::{Exactness, Reading, with_visible};
use crate::pg::sys::executor::{Executor, RowField};

/// How many docs are listed at a time.
const CHUNK: usize = 1024;

pub struct Listed {
    scope: Scope,
    parts: usize,
    /// By part: the included columns, and each of the scores.
    columns: Vec<(RowField, Vec<Column>)>,
    scores: Vec<Vec<Vec<f64>>>,
    part: usize,
    /// The next docs of that part, and the one after them.
    docs: std::vec::IntoIter<u32>,
    next: u32,
    /// Where one row may stand for all that have its values: the field for how many that is.
    count: Option<RowField>,
    /// How many each of `docs` stands for.
    counts: std::vec::IntoIter<u64>,
}

impl Listed {
    pub fn new(
        executor: Executor,
        index: Index,
        filter: &Filter,
        columns: &[(usize, u8)],
        rankers: &[Ranker],
        count: Option<RowField>,
    ) -> Self {
        let reading = Reading { exactness: Exactness::Always, run: None };
        with_visible(index, executor.snapshot(), reading, |visible, _| {
            let entries = visible.entries;
            let column = |&(column, number): &(usize, u8)| {
                let parts = entries.parts().map(|part| entries.column(part, number));
                Ok((executor.field(column), parts.collect::<Result<_, _>>()?))
            };
            Ok(Self {
                scope: visible.among(entries.select(filter)?)?,
                parts: entries.parts().end,
                columns: columns.iter().map(column).collect::<Result<_, _>>()?,
                scores: rankers
                    .iter()
                    .map(|ranker| ranker.all_scores(entries))
                    .collect::<Result<_, _>>()?,
                part: 0,
                docs: Vec::new().into_iter(),
                next: 0,
                count: count.filter(|_| columns.len() <= 1 && rankers.is_empty()),
                counts: Vec::new().into_iter(),
            })
        })
    }

    /// Fills the row, unless there are no more. The `scorings` are those of the rankers.
    #[inline]
    pub fn advance(&mut self, executor: Executor, scorings: &mut [Scoring]) -> bool {
        let Some(doc) = self.docs.next().or_else(|| self.refill()) else {
            return false;
        };
        for (field, parts) in &self.columns {
            let Column { values, ids } = &parts[self.part];
            field.set(values.get(ids[doc as usize]));
        }
        for (scoring, parts) in scorings.iter_mut().zip(&self.scores) {
            scoring.set(executor, parts[self.part][doc as usize]);
        }
        self.count.zip(self.counts.next()).inspect(|&(field, count)| field.set_count(count));
        true
    }

    /// For each value that some of the part's docs have: one of those, and how many there are.
    fn tally(&self) -> (Vec<u32>, Vec<u64>) {
        let Some(Column { values, ids }) = self.columns.first().map(|(_, parts)| &parts[self.part])
        else {
            return self
                .scope
                .docs(self.part, 0)
                .next()
                .map(|doc| (doc, self.scope.count_in(self.part)))
                .into_iter()
                .unzip();
        };
        let mut tallies = vec![(0, 0); values.count() as usize];
        self.scope.docs(self.part, 0).for_each(|doc| {
            let tally = &mut tallies[ids[doc as usize] as usize];
            *tally = (doc, tally.1 + 1);
        });
        tallies.into_iter().filter(|&(_, count)| count > 0).unzip()
    }

    fn refill(&mut self) -> Option<u32> {
        while self.part < self.parts {
            let (docs, counts) = match self.count {
                Some(_) if self.next == 0 => self.tally(),
                Some(_) => Default::default(),
                None => (self.scope.docs(self.part, self.next).take(CHUNK).collect(), Vec::new()),
            };
            if let Some(last) = docs.last() {
                (self.next, self.docs, self.counts) =
                    (last + 1, docs.into_iter(), counts.into_iter());
                return self.docs.next();
            }
            (self.part, self.next) = (self.part + 1, 0);
        }
        None
    }
}
