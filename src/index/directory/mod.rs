//! What an index consists of just now: the metapage, the free pages that it implies, and the
//! pending entries that are in no segment yet.

pub mod meta;
pub mod pending;
pub mod space;
