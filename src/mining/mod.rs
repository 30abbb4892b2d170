//! What a text or a corpus is about: keywords, phrases, distinctive terms and headlines.

mod candidates;
mod distinctive;
mod grammar;
mod headline;
mod keyphrases;
mod keywords;
mod links;
mod phrases;
mod shortlist;
#[cfg(test)]
mod tests;

pub use distinctive::{Background, Distinctive, distinctive};
pub use headline::{Headlines, Markup, Sought};
pub use keyphrases::Keyphrases;
pub use keywords::Keywords;
pub use phrases::{Phrase, phrases};

use crate::model::{are_unspaced, readable};
