//! A corpus's counts: gathering them, their flat format, and models made from models.

mod algebra;
mod counter;
mod format;
mod json;
mod label;
mod reader;
mod statistics;
#[cfg(test)]
mod tests;
mod writer;

pub use algebra::{Limits, aligned, prune, subtract};
pub use counter::Counter;
use format::checksum;
pub use format::{ARRAY_SPEC, Entry, Header, Totals, full_spec};
pub use json::{from_json, to_json, validate};
pub use label::{are_unspaced, readable};
pub use reader::{Model, common_spec, search};
pub use statistics::{Found, Frequencies, Statistics};
pub use writer::{Writer, excerpt};
