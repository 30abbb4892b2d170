//! A model that holds no counts, and asks a corpus's indexes for what each call needs.
//!
//! Once that has cost about as much as reading the whole model, it does so. A plan passes it as a
//! `tfidf_model`, and only ever straight to one of our functions. No input function accepts it, so
//! nobody can write one to read another's index.
//!
//! Layout: a random key where a model has its checksum, and format 0. Then, as varints: whether it may
//! be rough, the number of indexes, their OIDs, and the size of the analyzer's spec. Then that spec, and
//! the subset.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::{Rc, Weak};

use pgrx::pg_sys::Oid;

use super::corpus::IndexedCorpus;
use super::subset::Subset;
use super::sweep::{Exactness, Reading};
use crate::analysis::Analyzer;
use crate::error::Result;
use crate::model::{Entry, Found, Frequencies, Model, Statistics, Totals};
use crate::pg::analyzers;
use crate::pg::sys::settings;
use crate::pg::sys::value::{Kept, Value};
use crate::query::search::{Patterns, Spelled, Vocabulary};
use crate::varint;

/// Costs are in look-ups of one term in one index. Opening an index costs this many, and the
/// whole model one for each so many occurrences in the corpus, but never less than a few.
const OPENING_COST: u64 = 2;
const OCCURRENCES_PER_LOOKUP: u64 = 512;
const FEW_LOOKUPS: u64 = 2_000;

const FORMAT: [u8; 2] = [0, 0];

thread_local! {
    /// Those that some running statement has open, which all its calls share.
    static OPEN: RefCell<Vec<Weak<Deferred>>> = const { RefCell::new(Vec::new()) };
}

pub struct Deferred {
    key: u128,
    corpus_key: u128,
    corpus: IndexedCorpus,
    totals: OnceCell<Totals>,
    /// What the look-ups have cost so far.
    spent: Cell<u64>,
    /// The last terms, which each partition's scan and each call will ask for again.
    last: RefCell<Option<(Vec<Vec<u8>>, Frequencies)>>,
    whole: OnceCell<Kept>,
}

impl Deferred {
    /// The contents of a value that stands for a corpus in one run of a statement.
    pub fn write(
        indexes: &[Oid],
        analyzer: &Analyzer,
        exactness: Exactness,
        subset: &[u8],
    ) -> Vec<u8> {
        let mut bytes = [settings::random(), settings::random()].map(u64::to_ne_bytes).concat();
        bytes.extend(FORMAT);
        let figures =
            [(exactness == Exactness::AsIndexed).into(), indexes.len() as u64].into_iter();
        let figures = figures
            .chain(indexes.iter().map(|id| id.to_u32().into()))
            .chain([analyzer.spec().len() as u64]);
        figures.for_each(|figure| varint::put(&mut bytes, figure));
        bytes.extend(analyzer.spec().as_bytes());
        bytes.extend(subset);
        bytes
    }

    /// The key of a value that [`Self::write`] made, and what follows its format.
    #[inline]
    pub fn recognize(model: Value<'_>) -> Option<(u128, &[u8])> {
        let (key, rest) = (!model.is_toasted()).then(|| model.contents())?.split_first_chunk()?;
        Some((u128::from_ne_bytes(*key), rest.strip_prefix(&FORMAT)?))
    }

    pub fn open(key: u128, mut rest: &[u8]) -> Result<Rc<Self>> {
        let is_it = |open: &Rc<Self>| open.key == key;
        if let Some(open) = OPEN.with_borrow(|open| open.iter().flat_map(Weak::upgrade).find(is_it))
        {
            return Ok(open);
        }
        let corpus_key = analyzers::hash(rest);
        let mut figure = || varint::take(&mut rest).expect("the plan wrote it");
        let exactness = if figure() == 0 { Exactness::Always } else { Exactness::AsIndexed };
        let (count, reading) = (figure(), Reading { exactness, run: Some(key) });
        let indexes = (0..count).map(|_| (figure() as u32).into()).collect();
        let spec = varint::take_bytes(&mut rest).expect("the plan wrote it");
        let analyzer = analyzers::analyzer(&String::from_utf8_lossy(spec))?;
        let corpus = IndexedCorpus::new(indexes, analyzer, reading, Subset::read(rest));
        let (totals, spent, last, whole) = Default::default();
        let opened = Rc::new(Self { key, corpus_key, corpus, totals, spent, last, whole });
        let totals = opened.frequencies(&[])?.totals;
        opened.totals.get_or_init(|| totals);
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

    /// The same in each statement that has these indexes, this analyzer and this subset.
    pub fn corpus_key(&self) -> u128 {
        self.corpus_key
    }

    pub fn corpus(&self) -> &IndexedCorpus {
        &self.corpus
    }

    pub fn analyzer(&self) -> &Rc<Analyzer> {
        &self.corpus.analyzer
    }

    /// Whether the next call should be given [`Self::whole`] in its place. A model of no documents
    /// has no analyzer, which only the whole one shows.
    #[inline]
    pub fn is_spent(&self) -> bool {
        self.whole.get().is_some() || self.totals().docs == 0 || self.spent.get() > self.budget()
    }

    /// For a caller that goes on asking this model: from then on, the whole one answers for it.
    pub fn read_whole_if_spent(&self) -> Result<()> {
        if self.is_spent() { self.whole().map(drop) } else { Ok(()) }
    }

    /// The model of every term.
    pub fn whole(&self) -> Result<Value<'_>> {
        let whole = match self.whole.get() {
            Some(whole) => whole,
            None => self.corpus.whole().map(|whole| self.whole.get_or_init(|| whole))?,
        };
        Ok(whole.value())
    }

    /// The feature numbers and terms of [`Model::commonest`], if they are quicker to find than the
    /// whole model. Asking twice would not be.
    pub fn commonest(&self, top: usize) -> Option<Vec<(u32, Vec<u8>)>> {
        self.spent.update(|spent| spent + self.budget());
        (top as u64 <= FEW_LOOKUPS / 10).then(|| self.corpus.commonest(top))?
    }

    /// What the whole model costs.
    #[inline]
    fn budget(&self) -> u64 {
        FEW_LOOKUPS.max(self.totals().length / OCCURRENCES_PER_LOOKUP)
    }

    /// What the indexes say to `ask` about this many terms, or else what the whole model says.
    fn answer<T>(
        &self,
        terms: usize,
        ask: impl FnOnce(&IndexedCorpus) -> Option<T>,
        otherwise: impl FnOnce(Model) -> Result<T>,
    ) -> Result<T> {
        let cost = (OPENING_COST + terms as u64) * self.corpus.index_count() as u64;
        self.spent.update(|spent| spent + cost);
        match self.whole.get().is_none().then(|| ask(&self.corpus)).flatten() {
            Some(answer) => Ok(answer),
            None => otherwise(Model::open(self.whole()?.contents())?),
        }
    }
}

impl Statistics for Deferred {
    #[inline]
    fn totals(&self) -> Totals {
        self.totals.get().copied().unwrap_or_default()
    }

    fn term_count(&self) -> Option<u32> {
        None
    }

    fn with_entry<T>(&self, term: &[u8], with: impl FnOnce(u32, Entry) -> T) -> Result<Option<T>> {
        let read = |corpus: &IndexedCorpus| corpus.read_model(Some(term)).map(Some);
        let excerpt = self.answer(1, read, |_| Ok(None))?.transpose()?;
        let model = excerpt.as_ref().map_or_else(|| self.whole(), |excerpt| Ok(excerpt.value()))?;
        Model::open(model.contents())?.with_entry(term, |_, entry| with(Found::UNNUMBERED, entry))
    }

    fn postings(&self) -> Result<u64> {
        self.answer(0, IndexedCorpus::postings, |whole| whole.postings())
    }

    fn find(&self, term: &[u8]) -> Result<Found> {
        Ok(self.find_all(&[term])?[0])
    }

    fn find_all(&self, terms: &[&[u8]]) -> Result<Vec<Found>> {
        let found = |df| Found { feature: if df == 0 { 0 } else { Found::UNNUMBERED }, df };
        Ok(self.frequencies(terms)?.doc_freqs.into_iter().map(found).collect())
    }

    fn frequencies(&self, terms: &[&[u8]]) -> Result<Frequencies> {
        if let Some((last, found)) = &*self.last.borrow()
            && last == terms
        {
            return Ok(found.clone());
        }
        let found = self.answer(
            terms.len(),
            |corpus| corpus.frequencies(terms),
            |whole| whole.frequencies(terms),
        )?;
        self.last.replace(Some((terms.iter().map(|term| term.to_vec()).collect(), found.clone())));
        Ok(found)
    }
}

impl Vocabulary for Deferred {
    fn spellings(&self, patterns: &Patterns, visit: &mut dyn FnMut(Spelled)) -> Result<()> {
        match self.corpus.spellings(patterns, visit) {
            Some(()) => Ok(()),
            None => Model::open(self.whole()?.contents())?.spellings(patterns, visit),
        }
    }
}
