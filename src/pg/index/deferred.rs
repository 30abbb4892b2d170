//! The model of an indexed corpus, for a call whose term changes from row to row.
//!
//! It holds no counts. Each query is looked up when it comes, until there have been so many that
//! counting the corpus is quicker. A plan passes it as a `tfidf_model` that only the scoring
//! functions accept. No input function does, so nobody can write one to read another's index.
//!
//! Layout: a random key where a model has its checksum, format 0, the number of indexes and their
//! OIDs, four native bytes each, and the analyzer's spec.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::{Rc, Weak};

use super::corpus::{Frequencies, IndexedCorpus};
use crate::analysis::{Analyzer, Query};
use crate::error::Result;
use crate::model::Model;
use crate::pg::analyzers;
use crate::pg::sys::settings;
use crate::pg::sys::value::{Kept, Value};

/// Looking one query up in an index takes about as long as counting this many rows.
const ROWS_PER_LOOKUP: u64 = 16;
/// Fewer look-ups than this are never worth a count.
const FEW_LOOKUPS: u64 = 10_000;

const FORMAT: [u8; 2] = [0, 0];

thread_local! {
    /// Those that some running statement has open, which all its calls share.
    static OPEN: RefCell<Vec<Weak<Deferred>>> = const { RefCell::new(Vec::new()) };
}

pub struct Deferred {
    key: u128,
    corpus: IndexedCorpus,
    /// Of one query in one index.
    lookups: Cell<u64>,
    /// The terms of the last query, which each partition's scan and each call will ask for again.
    last: RefCell<Option<(Vec<Vec<u8>>, Frequencies)>>,
    whole: OnceCell<Kept>,
}

impl Deferred {
    /// The contents of a value that stands for `corpus` in one run of a statement.
    pub fn write(corpus: &IndexedCorpus) -> Vec<u8> {
        let mut bytes = [settings::random(), settings::random()].map(u64::to_ne_bytes).concat();
        bytes.extend(FORMAT);
        bytes.extend((corpus.indexes.len() as u32).to_ne_bytes());
        bytes.extend(corpus.indexes.iter().flat_map(|id| id.to_u32().to_ne_bytes()));
        bytes.extend(corpus.analyzer.spec().as_bytes());
        bytes
    }

    /// The key of a value that [`Self::write`] made, and what follows its format.
    #[inline]
    pub fn recognize(model: Value<'_>) -> Option<(u128, &[u8])> {
        let (key, rest) = (!model.is_toasted()).then(|| model.contents())?.split_first_chunk()?;
        Some((u128::from_ne_bytes(*key), rest.strip_prefix(&FORMAT)?))
    }

    pub fn open(key: u128, rest: &[u8]) -> Result<Rc<Self>> {
        let is_it = |open: &Rc<Self>| open.key == key;
        if let Some(open) = OPEN.with_borrow(|open| open.iter().flat_map(Weak::upgrade).find(is_it))
        {
            return Ok(open);
        }
        let (count, rest) = rest.split_first_chunk().expect("the planner wrote a count");
        let (indexes, spec) = rest.split_at(4 * u32::from_ne_bytes(*count) as usize);
        let indexes =
            indexes.as_chunks().0.iter().map(|&id| u32::from_ne_bytes(id).into()).collect();
        let corpus = IndexedCorpus {
            indexes,
            analyzer: analyzers::analyzer(&String::from_utf8_lossy(spec))?,
        };
        let (lookups, last, whole) = Default::default();
        let opened = Rc::new(Self { key, corpus, lookups, last, whole });
        OPEN.with_borrow_mut(|open| {
            open.retain(|open| open.strong_count() > 0);
            open.push(Rc::downgrade(&opened));
        });
        Ok(opened)
    }

    #[inline]
    pub fn key(&self) -> u128 {
        self.key
    }

    pub fn analyzer(&self) -> &Rc<Analyzer> {
        &self.corpus.analyzer
    }

    /// `None` if the answer is to be had from [`Self::whole`].
    pub fn look_up(&self, query: &Query) -> Option<Frequencies> {
        let terms = || query.terms().map(|term| term.bytes());
        let docs = match &*self.last.borrow() {
            Some((last, found)) if last.iter().eq(terms()) => return Some(found.clone()),
            last => last.as_ref().map_or(0, |(_, found)| found.totals.docs),
        };
        if self.whole.get().is_some()
            || self.lookups.get() > FEW_LOOKUPS.max(docs / ROWS_PER_LOOKUP)
        {
            return None;
        }
        self.lookups.set(self.lookups.get() + self.corpus.indexes.len() as u64);
        let found = self.corpus.look_up(query)?;
        self.last.replace(Some((terms().map(<[u8]>::to_vec).collect(), found.clone())));
        Some(found)
    }

    /// The model of every term, counted from the tables.
    pub fn whole(&self) -> Result<Model<'_>> {
        let whole = match self.whole.get() {
            Some(whole) => whole,
            None => self.corpus.count(None).map(|counted| self.whole.get_or_init(|| counted))?,
        };
        Model::open(whole.value().contents())
    }
}
