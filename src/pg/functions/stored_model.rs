//! A model that holds its counts, read no further than the statement needs.
//!
//! A stored model is fetched a block at a time, until that has cost about as much as fetching it
//! whole. All the calls of a statement share what has been fetched.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Range;
use std::rc::{Rc, Weak};

use foldhash::HashMap;

use crate::analysis::Analyzer;
use crate::budget::{Footprint, Shelf};
use crate::error::Result;
use crate::model::{self, ARRAY_SPEC, Entry, Header, Model, Statistics, Totals};
use crate::pg::analyzers;
use crate::pg::sys::value::Value;

/// One fetch from TOAST costs about as much as copying this many bytes more.
const FETCH_COST: usize = 16 * 1024;
/// The first fetch: the header, and the analyzer unless it is long.
const OPENING: usize = 1024;
/// One place in a statement forgets its models when it has this many.
const MOST_MODELS: usize = 4096;

/// What is known of one model.
struct Opened {
    header: Header,
    size: usize,
    analyzer: OnceCell<Option<Rc<Analyzer>>>,
    /// Of a toasted model: all of it, or the blocks fetched so far.
    whole: OnceCell<Vec<u8>>,
    blocks: RefCell<HashMap<Range<usize>, Vec<u8>>>,
    fetches: Cell<usize>,
    fetched_bytes: Cell<usize>,
}

thread_local! {
    /// Toasted models that some running statement has open, by checksum.
    static OPEN: RefCell<HashMap<u128, Weak<Opened>>> = RefCell::default();
}

/// A model, for the length of one call.
#[derive(Clone, Copy)]
pub struct StoredRef<'a> {
    opened: &'a Opened,
    value: Value<'a>,
}

/// The models that one argument has been, each with a `T` that was worked out from it.
///
/// Mostly there is one, which every row needs. That first one is kept whatever the budget for
/// caches says, as PostgreSQL would keep a value that it had detoasted, and only its `T` is charged.
pub struct StoredModels<T = ()> {
    models: Shelf<u128, Shelved<T>, MOST_MODELS>,
    first: Option<Rc<Opened>>,
}

struct Shelved<T> {
    opened: Rc<Opened>,
    is_first: bool,
    derived: T,
}

impl<T: Footprint> Footprint for Shelved<T> {
    #[inline]
    fn bytes(&self) -> usize {
        let fetched = if self.is_first { 0 } else { self.opened.fetched_bytes.get() };
        size_of::<Opened>() + fetched + self.derived.bytes()
    }
}

impl<T: 'static> Default for StoredModels<T> {
    fn default() -> Self {
        Self { models: Shelf::default(), first: None }
    }
}

impl<T: Default + Footprint> StoredModels<T> {
    /// Runs `work` on the model and its `T`.
    #[inline(always)]
    pub fn with<R>(
        &mut self,
        value: Value,
        work: impl FnOnce(StoredRef, &mut T) -> Result<R>,
    ) -> Result<R> {
        let key = match value.is_toasted() && !value.is_in_memory_pointer() {
            true => xxhash_rust::xxh3::xxh3_128(value.raw()),
            false => {
                value.contents().first_chunk().map_or(0, |&checksum| u128::from_le_bytes(checksum))
            }
        };
        let shelve = || {
            let opened = open(value)?;
            let is_first = Rc::ptr_eq(self.first.get_or_insert_with(|| opened.clone()), &opened);
            Ok(Shelved { opened, is_first, derived: T::default() })
        };
        self.models.with(
            key,
            shelve,
            #[inline(always)]
            |Shelved { opened, derived, .. }| work(StoredRef { opened, value }, derived),
        )
    }
}

fn open(value: Value) -> Result<Rc<Opened>> {
    let new = |header, size| {
        let (analyzer, whole, blocks, fetches, fetched_bytes) = Default::default();
        Rc::new(Opened { header, size, analyzer, whole, blocks, fetches, fetched_bytes })
    };
    if !value.is_toasted() {
        let bytes = value.contents();
        return Ok(new(Header::read(bytes, bytes.len())?, bytes.len()));
    }
    let (size, is_compressed) = value.size();
    let opening = value.fetch(0..OPENING.min(size));
    let header = Header::read(&opening, size)?;
    if let Some(opened) = OPEN.with_borrow(|open| open.get(&header.checksum)?.upgrade()) {
        return Ok(opened);
    }
    let opened = new(header, size);
    if let Some(spec) = opening.get(opened.header.spec()) {
        opened.blocks.borrow_mut().insert(opened.header.spec(), spec.to_vec());
    }
    // A block of a compressed value costs all that comes before it.
    opened.fetches.set(if is_compressed { size } else { 1 });
    OPEN.with_borrow_mut(|open| {
        if open.len() == open.capacity() {
            open.retain(|_, opened| opened.strong_count() > 0);
        }
        open.insert(opened.header.checksum, Rc::downgrade(&opened));
    });
    Ok(opened)
}

impl<'a> StoredRef<'a> {
    pub fn checksum(self) -> u128 {
        self.opened.header.checksum
    }

    /// All of it.
    pub fn whole(self) -> Result<Model<'a>> {
        Model::open(self.bytes())
    }

    fn fetch(self, range: Range<usize>) -> Vec<u8> {
        self.opened.fetched_bytes.update(|bytes| bytes + range.len());
        self.value.fetch(range)
    }

    fn bytes(self) -> &'a [u8] {
        match self.value.is_toasted() {
            true => self.opened.whole.get_or_init(|| self.fetch(0..self.opened.size)),
            false => self.value.contents(),
        }
    }

    fn read(self, range: Range<usize>) -> Cow<'a, [u8]> {
        let Opened { whole, blocks, fetches, size, .. } = self.opened;
        if self.value.is_toasted() && whole.get().is_none() {
            if let Some(block) = blocks.borrow().get(&range) {
                return block.clone().into();
            }
            if fetches.replace(fetches.get() + 1) < size / FETCH_COST {
                let block = self.fetch(range.clone());
                blocks.borrow_mut().insert(range, block.clone());
                return block.into();
            }
        }
        self.bytes().get(range).unwrap_or_default().into()
    }

    pub fn spec(self) -> String {
        let header = &self.opened.header;
        model::full_spec(header.revision, &String::from_utf8_lossy(&self.read(header.spec())))
            .into_owned()
    }

    /// `None` if the model was made from arrays. A model of no documents takes any text.
    #[inline]
    pub fn analyzer(self) -> Result<Option<&'a Rc<Analyzer>>> {
        if let Some(analyzer) = self.opened.analyzer.get() {
            return Ok(analyzer.as_ref());
        }
        let analyzer = match &*self.spec() {
            ARRAY_SPEC => None,
            "" => Some(analyzers::analyzer(analyzers::DEFAULT)?),
            spec => Some(analyzers::analyzer(spec)?),
        };
        Ok(self.opened.analyzer.get_or_init(|| analyzer).as_ref())
    }
}

impl Statistics for StoredRef<'_> {
    #[inline]
    fn totals(&self) -> Totals {
        self.opened.header.totals
    }

    #[inline]
    fn term_count(&self) -> Option<u32> {
        Some(self.opened.header.terms)
    }

    fn with_entry<T>(&self, term: &[u8], with: impl FnOnce(u32, Entry) -> T) -> Result<Option<T>> {
        let Opened { header, size, .. } = self.opened;
        model::search(header, *size, |range| Ok(self.read(range)), term, with)
    }

    fn postings(&self) -> Result<u64> {
        self.whole()?.postings()
    }
}
