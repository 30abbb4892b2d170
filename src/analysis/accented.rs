//! Stop words under `unaccent`, in the first analysis revision.
//!
//! Without their accents many stop words are other words too: đã (already) and đá (stone) are both
//! "da". So a word is dropped only if it is a stop word as it was written.

use super::canonical::Style;
use super::fold::{Folded, Folding};
use super::{Span, range};
use crate::budget::Footprint;
use crate::interrupt;
use crate::terms::{Term, TermTable};

#[derive(Default)]
pub struct AccentedStops {
    /// Without accents, to rule most words out at once. False for a word that the user keeps.
    suspects: TermTable<bool>,
    as_written: TermTable<()>,
}

fn with_accents(folding: Folding) -> Folding {
    Folding { style: Style { unaccent: false, ..folding.style }, ..folding }
}

impl AccentedStops {
    /// Adds `entry`, which `folding` makes `bare`.
    pub fn add(&mut self, entry: &str, bare: &str, folding: Folding) {
        let mut written = Folded::default();
        written.set(entry, with_accents(folding));
        self.as_written.entry(written.text().into());
        *self.suspects.entry(bare.into()) = true;
    }

    pub fn keep(&mut self, bare: &str) {
        if let Some(id) = self.suspects.id(bare.into()) {
            *self.suspects.value_mut(id) = false;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.suspects.is_empty()
    }

    /// Tells whether a word of `folded`, which `folding` made from `source`, is no stop word.
    pub fn keeps(
        &self,
        source: &str,
        folded: &Folded,
        folding: Folding,
    ) -> impl FnMut(&Span) -> bool {
        let (mut written, mut steps) = (Folded::default(), 0..);
        move |&word| {
            interrupt::check_every(steps.next().unwrap_or(0));
            let bare = Term::within(folded.padded().as_bytes(), range(word));
            self.suspects.get(bare) != Some(&true) || {
                written.set(&source[folded.place(source, range(word))], with_accents(folding));
                self.as_written.get(written.text().into()).is_none()
            }
        }
    }
}

impl Footprint for AccentedStops {
    #[inline]
    fn bytes(&self) -> usize {
        self.suspects.memory() + self.as_written.memory()
    }
}
