//! Changing an index: building, inserting, flushing, merging and vacuuming.

pub mod batch;
pub mod build;
pub mod insert;
mod lists;
pub mod merge;
pub mod policy;
pub mod team;
pub mod upkeep;
pub mod vacuum;
