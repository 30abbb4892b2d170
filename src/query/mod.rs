//! What a user asks: its terms, the documents that match it, and their scores.
//!
//! A scan of the table and a scan of the index share all of this.

mod condition;
mod cosine;
mod counts;
mod direction;
mod normed;
mod prepared;
mod scorer;
pub mod search;
mod terms;
mod word;

pub use condition::Condition;
pub use cosine::Cosine;
pub use counts::Counts;
pub use direction::Direction;
pub use normed::{Measure, Normed};
pub use prepared::{Prepared, Score, Share};
pub use scorer::Scorer;
pub use terms::Query;
pub use word::doc_freq;
