//! The floors under documents' norms that a connection keeps, by model and weighting.
//!
//! They take a pass over all postings. So a query with few matches goes without, until the rows that
//! such queries have scored would have paid for that pass.

use std::rc::Rc;

use pgrx::pg_sys::Oid;

use super::Index;
use super::corpus::IndexedCorpus;
use super::deferred::Deferred;
use crate::budget::{Footprint, Shelf};
use crate::index::{self, Demand, Floors, Scope, ViewFloors};
use crate::model::{Model, Statistics};
use crate::pg::sys::error::or_raise;
use crate::scoring::Weighting;

/// Scoring a row from its text takes about as long as finding the floors of this many.
const FLOORS_PER_SCORE: u64 = 64;
/// A connection may serve many tenants, each with a model of its own.
const KEPT_MODELS: usize = 256;

#[derive(Default)]
struct Kept {
    floors: Option<Floors>,
    /// How many rows have been scored for want of them.
    scored: u64,
    /// The key of the deferred model for which the indexes were last counted.
    counted_for: Option<u128>,
}

impl Footprint for Kept {
    fn bytes(&self) -> usize {
        self.floors.bytes()
    }
}

thread_local! {
    static KEPT: Shelf<(u128, [u64; 4]), Kept, KEPT_MODELS> = Shelf::default();
}

/// A model that outlasts the call that was given it.
#[derive(Clone)]
pub enum HeldModel {
    Stored(Rc<Vec<u8>>),
    Deferred(Rc<Deferred>),
}

impl Kept {
    /// Whether to have floors, which take a pass over so many entries, for this demand.
    fn wants_floors(&mut self, demand: &Demand, entries: u64) -> bool {
        self.scored += if self.floors.is_none() { demand.matches } else { 0 };
        self.floors.is_some() || self.scored * FLOORS_PER_SCORE > entries
    }

    /// Brings any floors up to date with the indexes, or drops them.
    fn follow(&mut self, model: &Deferred) {
        if self.counted_for.replace(model.key()) != Some(model.key()) {
            let lapsed = self.floors.take_if(|floors| !count(floors, model));
            self.scored = if lapsed.is_some() { 0 } else { self.scored };
        }
    }
}

/// Whether the floors hold for the model, once they have counted its indexes.
fn count(floors: &mut Floors, model: &Deferred) -> bool {
    model.corpus().each_index(|entries, corpus| floors.count(entries, corpus)).is_some()
        && floors.hold_for(model.totals())
}

impl HeldModel {
    /// The floors of the entries of `index`, unless it is quicker to go without.
    pub fn floors(
        &self,
        index: Oid,
        weighting: Weighting,
        demand: Demand,
    ) -> index::Result<Option<ViewFloors>> {
        let size = demand.entries.view.info().entries;
        let model = match self {
            Self::Deferred(model) => model,
            Self::Stored(bytes) => {
                return under_whole(&or_raise(Model::open(bytes)), weighting, demand, 0);
            }
        };
        match Index::with(index, |index| part_of(model.corpus(), index, &demand))? {
            Some(corpus) => under_indexes(model, corpus.as_ref(), weighting, demand),
            // Floors hold only for a corpus's own rows. For others the model is read whole each time.
            None if demand.matches * FLOORS_PER_SCORE > size => {
                let whole = or_raise(model.whole().and_then(|whole| Model::open(whole.contents())));
                under_whole(&whole, weighting, demand, size)
            }
            None => Ok(None),
        }
    }
}

/// The corpus's entries in `index`, or `None` within that for all. `None` unless it has those wanted.
fn part_of(
    corpus: &IndexedCorpus,
    index: Index,
    demand: &Demand,
) -> index::Result<Option<Option<Scope>>> {
    if !corpus.covers(index) {
        return Ok(None);
    }
    let part = index.with_heap(|heap| corpus.scope_in(index, heap, demand.entries))?;
    let lacks_some = part.as_ref().is_some_and(|part| demand.exceeds(part));
    Ok((!lacks_some).then_some(part))
}

/// `paid` is how many rows' scoring to count as done already.
fn under_whole(
    model: &Model,
    weighting: Weighting,
    demand: Demand,
    paid: u64,
) -> index::Result<Option<ViewFloors>> {
    with_kept(model.checksum(), weighting, |kept| {
        let work = demand.entries.view.info().entries + model.vocabulary() as u64;
        kept.scored += paid;
        if !kept.wants_floors(&demand, work) {
            return Ok(None);
        }
        let floors = kept.floors.get_or_insert_with(|| Floors::of_model(weighting, model));
        floors.of_view(demand.entries, None, model.totals(), demand.pending).map(Some)
    })
}

fn under_indexes(
    model: &Deferred,
    corpus: Option<&Scope>,
    weighting: Weighting,
    demand: Demand,
) -> index::Result<Option<ViewFloors>> {
    with_kept(model.corpus_key(), weighting, |kept| {
        let totals = model.totals();
        kept.follow(model);
        let work = demand.entries.view.info().entries.max(totals.docs);
        if kept.wants_floors(&demand, work) && kept.floors.is_none() {
            let mut floors = Floors::of_indexes(weighting, totals);
            kept.floors = count(&mut floors, model).then_some(floors);
        }
        let of_view =
            |floors: &mut Floors| floors.of_view(demand.entries, corpus, totals, demand.pending);
        kept.floors.as_mut().map(of_view).transpose()
    })
}

fn with_kept<T>(
    model: u128,
    weighting: Weighting,
    work: impl FnOnce(&mut Kept) -> index::Result<T>,
) -> index::Result<T> {
    KEPT.with(|shelf| shelf.with((model, weighting.bits()), || Ok(Kept::default()), work))
}
