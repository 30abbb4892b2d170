//! What the planner tells our scan node. An expression goes by its place in the plan's list, a column
//! by its place in the node's row, a child by its place among the children, and an index by its OID.

use serde::{Deserialize, Serialize};

use crate::index::Step;
use crate::pg::index::test::Test;
use crate::pg::sys::sorter::SortColumn;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Instructions {
    /// `None` if all rows come from the first child, and the node only scores them.
    pub search: Option<Search>,
    /// The table's filters, in the order that row security demands.
    pub filters: Vec<Filter>,
    pub scores: Vec<Score>,
    /// Whether the table has rows that the user must learn nothing of.
    pub hides_rows: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Filter {
    pub clause: usize,
    /// Whether the search's test keeps only rows that pass it.
    pub is_tested: bool,
    /// Whether the test leaves out at least some of the rows that fail it.
    pub narrows: bool,
    /// Whether it, or one before it, reads a score. A child has applied all the others.
    pub follows_scores: bool,
}

/// A call of `tfidf` on the key of an index.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Score {
    pub index: u32,
    pub column: usize,
    pub request: usize,
    pub doc: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Search {
    pub index: u32,
    /// An entry must pass them all.
    pub tests: Vec<Test>,
    pub order: Order,
    /// The order of the rows that the node gives: each key, and the column for it. The index gives that
    /// of the first, and rows that tie there are sorted.
    pub keys: Vec<(usize, SortColumn)>,
    /// The row's columns that the index includes, each with its number there. `None` unless the rows
    /// are grouped: `WHERE CURRENT OF` could ask for the place of any other.
    pub included: Option<Vec<(usize, u8)>>,
    /// A column for how many rows each stands for, if the node counts for an aggregate above it.
    pub count: Option<usize>,
    /// About how many rows will be read, and how many entries for those.
    pub expected_rows: usize,
    pub expected_entries: usize,
    /// A child that makes a bitmap of the rows that may pass, and after how many that fail to use it.
    pub narrowing: Option<(usize, u64)>,
    /// A child that gives the table's rows in the order of the keys after the first. Those that
    /// score 0 may be taken from there.
    pub rest: Option<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Order {
    /// By the first of the scores.
    Score(Option<Boost>),
    Value {
        column: u8,
        is_descending: bool,
        are_nulls_first: bool,
    },
    None,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Boost {
    /// Each with its operand.
    pub steps: Vec<(Step, usize)>,
    /// The one column that the operands read, with its number in the index.
    pub column: Option<(usize, u8)>,
    /// The operands' parameters, whose errors are not those of arithmetic.
    pub parameters: Vec<usize>,
    pub are_nulls_last: bool,
}
