//! A `tfidf_model` argument, read no further than the statement needs.
//!
//! A stored model is fetched a block at a time, until that has cost about as much as fetching it
//! whole. All the calls of a statement share what has been fetched.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Range;
use std::rc::{Rc, Weak};

use foldhash::HashMap;
use pgrx::pg_sys::{self, Datum};

use super::cached::{is_in_memory_pointer, raw};
use super::call::Call;
use super::{analyzers, memory};
use crate::analysis::Analyzer;
use crate::error::{Error, Result};
use crate::model::{self, ARRAY_SPEC, Entry, Found, Header, Model, Totals};
use crate::scoring::Lookup;

/// One fetch from TOAST costs about as much as copying this many bytes more.
const FETCH_COST: usize = 16 * 1024;
/// The first fetch: the header, and the analyzer unless it is long.
const OPENING: usize = 1024;
/// One place in a statement forgets its models when it has this many, or this many bytes of them.
const MOST_MODELS: usize = 4096;
const MOST_BYTES: usize = 256 << 20;

/// What is known of one model.
struct Opened {
    header: Header,
    size: usize,
    analyzer: OnceCell<Option<Rc<Analyzer>>>,
    /// Of a toasted model: all of it, or the blocks fetched so far.
    whole: OnceCell<Vec<u8>>,
    blocks: RefCell<HashMap<Range<usize>, Vec<u8>>>,
    fetches: Cell<usize>,
}

thread_local! {
    /// Toasted models that some running statement has open, by checksum.
    static OPEN: RefCell<HashMap<u128, Weak<Opened>>> = RefCell::default();
}

/// A model, for the length of one call.
#[derive(Clone, Copy)]
pub struct ModelRef<'a> {
    opened: &'a Opened,
    /// The argument as it was passed.
    raw: &'a [u8],
}

/// The models that one argument has been, each with a `T` that was worked out from it.
pub struct ModelArgument<T = ()> {
    models: Vec<(Rc<Opened>, T)>,
    by_key: HashMap<u128, usize>,
    last: Option<(u128, usize)>,
    bytes: usize,
}

impl<T> Default for ModelArgument<T> {
    fn default() -> Self {
        Self { models: Vec::new(), by_key: HashMap::default(), last: None, bytes: 0 }
    }
}

fn datum(raw: &[u8]) -> Datum {
    raw.as_ptr().into()
}

fn contents(raw: &[u8]) -> &[u8] {
    // SAFETY: `raw` is a varlena argument. It and the current context outlive the call.
    unsafe { memory::contents(datum(raw)) }
}

impl<T: Default> ModelArgument<T> {
    /// `None` if the argument is NULL.
    #[inline]
    pub fn get<'a>(
        &'a mut self,
        call: &'a Call,
        index: usize,
    ) -> Result<Option<(ModelRef<'a>, &'a mut T)>> {
        let raw = raw(call, index);
        if raw.is_empty() {
            return Ok(None);
        }
        let key = match memory::is_toasted(raw) && !is_in_memory_pointer(raw) {
            true => xxhash_rust::xxh3::xxh3_128(raw),
            false => {
                contents(raw).first_chunk().map_or(0, |&checksum| u128::from_le_bytes(checksum))
            }
        };
        let position = match self.last {
            Some((last, position)) if last == key => position,
            _ => self.find_or_open(key, raw)?,
        };
        let (opened, derived) = &mut self.models[position];
        Ok(Some((ModelRef { opened, raw }, derived)))
    }

    fn find_or_open(&mut self, key: u128, raw: &[u8]) -> Result<usize> {
        if !self.by_key.contains_key(&key) {
            if self.models.len() >= MOST_MODELS || self.bytes > MOST_BYTES {
                *self = Self::default();
            }
            let opened = open(raw)?;
            self.bytes += opened.size;
            self.by_key.insert(key, self.models.len());
            self.models.push((opened, T::default()));
        }
        Ok(self.last.insert((key, self.by_key[&key])).1)
    }
}

fn open(raw: &[u8]) -> Result<Rc<Opened>> {
    let new = |header, size| {
        let (analyzer, whole, blocks, fetches) = Default::default();
        Rc::new(Opened { header, size, analyzer, whole, blocks, fetches })
    };
    if !memory::is_toasted(raw) {
        let bytes = contents(raw);
        return Ok(new(Header::read(bytes, bytes.len())?, bytes.len()));
    }
    // SAFETY: `raw` is a varlena, and these only read its header.
    let (size, stored) = unsafe {
        (
            pg_sys::toast_raw_datum_size(datum(raw)) - memory::VARLENA_HEADER,
            pg_sys::toast_datum_size(datum(raw)),
        )
    };
    let opening = fetch(raw, 0..OPENING.min(size))?;
    let header = Header::read(&opening, size)?;
    if let Some(opened) = OPEN.with_borrow(|open| open.get(&header.checksum)?.upgrade()) {
        return Ok(opened);
    }
    let opened = new(header, size);
    if let Some(spec) = opening.get(opened.header.spec()) {
        opened.blocks.borrow_mut().insert(opened.header.spec(), spec.to_vec());
    }
    // A block of a compressed value costs all that comes before it.
    opened.fetches.set(if stored < size { size } else { 1 });
    OPEN.with_borrow_mut(|open| {
        if open.len() == open.capacity() {
            open.retain(|_, opened| opened.strong_count() > 0);
        }
        open.insert(opened.header.checksum, Rc::downgrade(&opened));
    });
    Ok(opened)
}

fn fetch(raw: &[u8], range: Range<usize>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes
        .try_reserve_exact(range.len())
        .map_err(|_| Error::too_large("model", "the free memory"))?;
    // SAFETY: `raw` is a varlena, and the slice is a new one that we free once it is copied.
    unsafe {
        let slice = pg_sys::detoast_attr_slice(
            datum(raw).cast_mut_ptr(),
            range.start as i32,
            range.len() as i32,
        );
        bytes.extend_from_slice(memory::contents(slice.into()));
        pg_sys::pfree(slice.cast());
    }
    Ok(bytes)
}

impl<'a> ModelRef<'a> {
    pub fn checksum(self) -> u128 {
        self.opened.header.checksum
    }

    /// All of it.
    pub fn whole(self) -> Result<Model<'a>> {
        Model::open(self.bytes()?)
    }

    fn bytes(self) -> Result<&'a [u8]> {
        let Opened { whole, size, .. } = self.opened;
        match whole.get() {
            _ if !memory::is_toasted(self.raw) => Ok(contents(self.raw)),
            Some(bytes) => Ok(bytes),
            None => fetch(self.raw, 0..*size).map(|bytes| &whole.get_or_init(|| bytes)[..]),
        }
    }

    fn read(self, range: Range<usize>) -> Result<Cow<'a, [u8]>> {
        let Opened { whole, blocks, fetches, size, .. } = self.opened;
        if memory::is_toasted(self.raw) && whole.get().is_none() {
            if let Some(block) = blocks.borrow().get(&range) {
                return Ok(block.clone().into());
            }
            if fetches.replace(fetches.get() + 1) < size / FETCH_COST {
                let block = fetch(self.raw, range.clone())?;
                blocks.borrow_mut().insert(range, block.clone());
                return Ok(block.into());
            }
        }
        Ok(self.bytes()?.get(range).unwrap_or_default().into())
    }

    /// `None` if the model was made from arrays. A model of no documents takes any text.
    #[inline]
    pub fn analyzer(self) -> Result<Option<&'a Analyzer>> {
        if let Some(analyzer) = self.opened.analyzer.get() {
            return Ok(analyzer.as_deref());
        }
        let analyzer = match &*String::from_utf8_lossy(&self.read(self.opened.header.spec())?) {
            ARRAY_SPEC => None,
            "" => Some(analyzers::analyzer("standard")?),
            spec => Some(analyzers::analyzer(spec)?),
        };
        Ok(self.opened.analyzer.get_or_init(|| analyzer).as_deref())
    }

    /// Gives `with` the term's feature number and entry, if the model has it.
    pub fn search<T>(self, term: &[u8], with: impl FnOnce(u32, Entry) -> T) -> Result<Option<T>> {
        model::search(&self.opened.header, self.opened.size, |range| self.read(range), term, with)
    }
}

impl Lookup for ModelRef<'_> {
    fn totals(&self) -> Totals {
        self.opened.header.totals
    }

    fn term_count(&self) -> u32 {
        self.opened.header.terms
    }

    fn find(&self, term: &[u8]) -> Result<Option<Found>> {
        self.search(term, |feature, entry| Found { feature, df: entry.df })
    }
}
