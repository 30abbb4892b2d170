//! Models from models: sum, difference and pruning.

use allocator_api2::alloc::Allocator;
use allocator_api2::vec::Vec;
use itertools::{EitherOrBoth, Itertools};

use super::{Entry, Model, Totals, Writer, common_spec};
use crate::error::{Error, Result};

/// Pairs up the entries of two models by term.
pub fn aligned<'a>(
    left: &Model<'a>,
    right: &Model<'a>,
) -> impl Iterator<Item = EitherOrBoth<Entry<'a>>> + use<'a> {
    left.entries().merge_join_by(right.entries(), |a, b| a.term.cmp(b.term))
}

/// Each spelling of either entry, with its occurrences in both.
fn spellings<'a>(a: Entry<'a>, b: Entry<'a>) -> impl Iterator<Item = (&'a [u8], u64, u64)> + Clone {
    a.spellings().merge_join_by(b.spellings(), |a, b| a.0.cmp(b.0)).map(|pair| match pair {
        EitherOrBoth::Both(a, b) => (a.0, a.1, b.1),
        EitherOrBoth::Left(a) => (a.0, a.1, 0),
        EitherOrBoth::Right(b) => (b.0, 0, b.1),
    })
}

pub fn refuse_pruned(model: &Model, operation: &'static str) -> Result<()> {
    if model.totals().pruned { Err(Error::Pruned { operation }) } else { Ok(()) }
}

/// The model of both corpora together.
pub fn add<A: Allocator>(left: &Model, right: &Model, memory: A) -> Result<Vec<u8, A>> {
    let (a, b) = (left.totals(), right.totals());
    let totals = Totals { docs: a.docs + b.docs, length: a.length + b.length, pruned: false };
    let mut writer = Writer::new(common_spec(left.spec(), right.spec())?, totals, memory);
    for pair in aligned(left, right) {
        match pair {
            EitherOrBoth::Left(entry) | EitherOrBoth::Right(entry) => writer.copy(entry)?,
            EitherOrBoth::Both(a, b) => {
                let spellings = spellings(a, b).map(|(spelling, a, b)| (spelling, a + b));
                writer.push(a.term, a.df + b.df, a.count + b.count, spellings)?;
            }
        }
    }
    writer.finish()
}

/// The model of `whole` without the documents of `part`.
pub fn subtract<A: Allocator>(whole: &Model, part: &Model, memory: A) -> Result<Vec<u8, A>> {
    refuse_pruned(whole, "subtract")?;
    refuse_pruned(part, "subtract")?;
    let spec = common_spec(whole.spec(), part.spec())?;
    let (a, b) = (whole.totals(), part.totals());
    let misfit =
        |what: String| Error::NotAPart { cause: format!("the counts of {what} do not fit") };
    let mismatch = || misfit("documents and words".to_owned());
    let (docs, length) =
        a.docs.checked_sub(b.docs).zip(a.length.checked_sub(b.length)).ok_or_else(mismatch)?;
    let mut writer = Writer::new(spec, Totals { docs, length, pruned: false }, memory);
    let mut occurrences = 0;
    for pair in aligned(whole, part) {
        let term = pair.clone().into_left().term;
        let bad_term = || misfit(format!("\"{}\"", String::from_utf8_lossy(term)));
        let (a, b) = match pair {
            EitherOrBoth::Left(a) => (a, Entry::ABSENT),
            EitherOrBoth::Right(_) => return Err(bad_term()),
            EitherOrBoth::Both(a, b) => (a, b),
        };
        let (df, count) =
            a.df.checked_sub(b.df).zip(a.count.checked_sub(b.count)).ok_or_else(bad_term)?;
        let spelled: Option<u64> = spellings(a, b).map(|(_, a, b)| a.checked_sub(b)).sum();
        if df > docs.min(count) || df == 0 && count > 0 || spelled.is_none_or(|n| n > count) {
            return Err(bad_term());
        }
        if df > 0 {
            let left = spellings(a, b).map(|(spelling, a, b)| (spelling, a - b));
            writer.push(term, df, count, left.filter(|&(_, count)| count > 0))?;
            occurrences += count;
        }
    }
    if occurrences > length { Err(mismatch()) } else { writer.finish() }
}

/// Which terms pruning keeps.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Limits {
    /// A share of the documents if below 1, or else a count.
    pub min_df: Option<f64>,
    /// A share of the documents up to 1, or else a count.
    pub max_df: Option<f64>,
    /// Keeps the terms with the most occurrences.
    pub max_terms: Option<usize>,
}

pub fn prune<A: Allocator + Clone>(
    model: &Model,
    limits: &Limits,
    memory: A,
) -> Result<Vec<u8, A>> {
    for (name, df) in [("min_df", limits.min_df), ("max_df", limits.max_df)] {
        if df.is_some_and(|df| df.is_nan() || df < 0.0) {
            return Err(Error::bad_value(name, "must be 0 or more"));
        }
    }
    let docs = model.totals().docs as f64;
    // Each limit, and whether it is a share.
    let min = limits.min_df.map(|df| (df, df < 1.0));
    let max = limits.max_df.map(|df| (df, df <= 1.0));
    // A share and a count may cross on a small corpus, but two of a kind only by mistake.
    if min.zip(max).is_some_and(|(min, max)| min.1 == max.1 && min.0 > max.0) {
        return Err(Error::bad_value("min_df", "must not be above max_df"));
    }
    let count = |(df, is_share)| if is_share { df * docs } else { df };
    let (least, most) = (min.map_or(0.0, count), max.map_or(docs, count));
    let within = model.entries().filter(|entry| (least..=most).contains(&(entry.df as f64)));

    // Ranks sort by falling count and then by term, and `cut` is the first that is left out.
    let rank = |(position, entry): (usize, Entry)| (u64::MAX - entry.count, position);
    let cut = limits.max_terms.and_then(|keep| {
        let mut ranks = Vec::new_in(memory.clone());
        ranks.extend(within.clone().enumerate().map(rank));
        (keep < ranks.len()).then(|| *ranks.select_nth_unstable(keep).1)
    });
    let mut writer = Writer::new(model.spec(), Totals { pruned: true, ..model.totals() }, memory);
    for (position, entry) in within.enumerate() {
        if cut.is_none_or(|cut| rank((position, entry)) < cut) {
            writer.copy(entry)?;
        }
    }
    writer.finish()
}
