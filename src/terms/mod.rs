//! Terms, and the hash table that interns them.

mod queue;
mod table;
mod term;

pub use queue::Queue;
pub use table::TermTable;
pub use term::{Copied, Term};
