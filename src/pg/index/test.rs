//! What a plan asks of an index's entries: comparisons of included columns, and conditions on words.
//!
//! A test is fixed when the statement is planned. The values that it compares with are its *operands*,
//! which go by number and are known only when it runs.

use std::cmp::Ordering;
use std::ops::Range;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::index::{Filter, Values};
use crate::interrupt;
use crate::pg::sys::datum::Includable;
use crate::pg::sys::expression::is_integer;

/// The bytes of an operand's value, or of each of its elements. A NULL has none.
pub type Operand = Vec<Vec<u8>>;

#[derive(Clone, Serialize, Deserialize)]
pub enum Test {
    All(Vec<Test>),
    Any(Vec<Test>),
    /// The operand is a condition.
    Words(usize),
    /// The operand is a boolean, the same for every row.
    Holds(usize),
    Null {
        column: u8,
        is_null: bool,
    },
    Compare(Comparison),
}

/// Passes a value that compares as it should with any of the operand's.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Comparison {
    pub column: u8,
    pub operand: usize,
    /// The OIDs of the column's type, of the operand's, and of the collation.
    pub types: [u32; 2],
    pub collation: u32,
    /// Whether the value may be less, equal, and greater.
    pub accepts: [bool; 3],
}

impl Test {
    pub fn asks_for_words(&self) -> bool {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().any(Self::asks_for_words),
            test => matches!(test, Self::Words(_)),
        }
    }

    /// `None` if `words` gives no filter for some condition.
    pub fn filter(
        &self,
        operand: &dyn Fn(usize) -> Operand,
        words: &dyn Fn(usize) -> Option<Filter>,
    ) -> Option<Filter> {
        let each = |parts: &[Self]| {
            parts.iter().map(|part| part.filter(operand, words)).collect::<Option<_>>()
        };
        Some(match *self {
            Self::All(ref parts) => Filter::All(each(parts)?),
            Self::Any(ref parts) => Filter::Any(each(parts)?),
            Self::Words(condition) => words(condition)?,
            Self::Holds(flag) => match operand(flag).first().and_then(|flag| flag.last()) {
                Some(1) => Filter::All(Vec::new()),
                _ => Filter::Any(Vec::new()),
            },
            Self::Null { column, is_null } => {
                let ids = move |values: &Values| {
                    if is_null { 0..values.first() } else { values.first()..values.count() }
                };
                Filter::Values(column, Rc::new(move |values| [ids(values)].into()))
            }
            Self::Compare(comparison) => {
                let operand = operand(comparison.operand);
                Filter::Values(
                    comparison.column,
                    Rc::new(move |values| comparison.passing(values, &operand)),
                )
            }
        })
    }
}

impl Comparison {
    fn passing(self, values: &Values, operand: &Operand) -> Vec<Range<u32>> {
        let [own, other] = self
            .types
            .map(|id| Includable::of(id.into()).expect("the planner has checked the type"));
        let (collation, is_equality) = (self.collation.into(), self.accepts[0] == self.accepts[2]);
        let mut ranges = if is_integer(own.id()) && is_integer(other.id())
            || is_equality && own.is_equal_by_bytes(collation)
        {
            self.search(values, operand, &<[u8]>::cmp)
        } else if own.is_ordered() {
            own.comparing(other, collation, |compare| self.search(values, operand, compare))
        } else {
            own.comparing(other, collation, |compare| self.try_each(values, operand, compare))
        };
        ranges.retain(|ids| !ids.is_empty());
        ranges.sort_unstable_by_key(|ids| ids.start);
        ranges.dedup_by(|later, kept| {
            let is_joined = later.start <= kept.end;
            kept.end = if is_joined { kept.end.max(later.end) } else { kept.end };
            is_joined
        });
        ranges
    }

    /// The values are in the order of `compare`.
    fn search(
        self,
        values: &Values,
        operand: &Operand,
        compare: &dyn Fn(&[u8], &[u8]) -> Ordering,
    ) -> Vec<Range<u32>> {
        let ranges = operand.iter().flat_map(|sought| {
            interrupt::check();
            let [equal, greater] = [Ordering::is_lt, Ordering::is_le]
                .map(|is_before| values.partition_point(|value| is_before(compare(value, sought))));
            let ranges = [values.first()..equal, equal..greater, greater..values.count()];
            ranges
                .into_iter()
                .zip(self.accepts)
                .filter_map(|(ids, is_accepted)| is_accepted.then_some(ids))
        });
        ranges.collect()
    }

    fn try_each(
        self,
        values: &Values,
        operand: &Operand,
        compare: &dyn Fn(&[u8], &[u8]) -> Ordering,
    ) -> Vec<Range<u32>> {
        let passes = |value: &[u8]| {
            interrupt::check();
            operand.iter().any(|sought| self.accepts[(compare(value, sought) as i8 + 1) as usize])
        };
        (0..values.count())
            .filter(|&id| values.get(id).is_some_and(passes))
            .map(|id| id..id + 1)
            .collect()
    }
}
