//! Scores that are divided by a norm of the document's weights: cosines, and weightings with a norm.
//!
//! A norm depends on the idf of each of the document's terms, so the index cannot store it. A connection
//! works out a *floor* under each norm, which gives a *bound* over each score. The host scores the
//! entries with the highest bounds from their text, until no bound is left that could beat those.
//!
//! | module | job |
//! |---|---|
//! | `idfs` | an idf for each term that is hardly above the model's, however its corpus grows |
//! | `floors` | the floors, from one pass over each segment's postings |
//! | `windows` | the docs of one segment whose bounds pass a bar |
//! | `bounder` | the same for a whole view, as a filter or an order |
//! | `reorder` | from the order of bounds to that of scores |

mod bounder;
mod floors;
mod idfs;
mod reorder;
mod windows;

pub use bounder::{Bounder, Demand};
pub use floors::{Floors, ViewFloors};
pub use reorder::Reorder;

/// Twice the most that one operation on an `f32` changes its result, as a share of it.
const ROUNDING: f32 = f32::EPSILON;

/// More than the factor by which rounding can change a sum of so many products.
fn rounding_of(terms: u32) -> f32 {
    ((terms as f32 + 64.0) * ROUNDING).exp()
}
