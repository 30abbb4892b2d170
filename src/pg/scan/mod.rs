//! Reading rows through the index.
//!
//! Our own node ranks, filters and hands scores up: `instructions` is what the planner tells it, `node`
//! puts rows in order, `source` finds them, `listed` makes them from included columns, and `scoring`
//! scores them. Under a norm, `normed` has the scores and `rescored` their order.
//! `plain` is the access method's scan, for the bitmaps and joins that PostgreSQL plans.
//!
//! A plan may learn only as it runs that its index cannot answer: a stored model has another analyzer,
//! a parameter brings a norm to a boost, or the snapshot is older than the index. A scan then reads another index
//! of the same documents, or else the table, and gives the same rows in the same order.

mod ahead;
mod batches;
mod condition;
pub mod instructions;
mod listed;
mod node;
mod normed;
mod plain;
mod request;
mod rescored;
mod scoring;
mod source;

pub use self::plain::Plain;

pub fn install() {
    super::sys::custom::install::<node::Node>();
}
