//! What a user asks: its terms, the documents that match it, and their scores.
//!
//! A scan of the table and a scan of the index share all of this.

mod condition;
mod prepared;
mod scorer;
pub mod search;
mod terms;
mod word;

pub use condition::Condition;
pub use prepared::{Prepared, Score, Share};
pub use scorer::Scorer;
pub use terms::Query;
pub use word::doc_freq;
