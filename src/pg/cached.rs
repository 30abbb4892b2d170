//! Work done on an argument once, and again only when the argument changes.

use pgrx::pg_sys::{self, Datum, NodeTag};

use super::call::Call;
use super::memory;
use super::planner::nodes::{cast, items, tag};
use crate::analysis;
use crate::error::Result;

/// Shorter arguments are simply compared.
const LONG: usize = 128;

/// Tells whether a variable-length argument is the one that was last remembered.
#[derive(Default)]
struct Watch {
    /// As it was passed; empty for NULL.
    raw: Vec<u8>,
    address: usize,
    /// The kind of expression that gives a long argument.
    source: Option<NodeTag>,
}

/// The argument as it was passed; empty for NULL.
#[inline]
pub fn raw(call: &Call, index: usize) -> &[u8] {
    // SAFETY: callers watch only variable-length arguments, which outlive the call.
    call.datum(index).map_or(&[], |datum| unsafe { memory::raw(datum) })
}

impl Watch {
    #[inline]
    fn is_same(&self, call: &Call, index: usize) -> bool {
        let raw = raw(call, index);
        match self.source {
            Some(NodeTag::T_Const) => true,
            // A scalar subquery's or a parameter's analyzer, however long, costs the same a row.
            Some(NodeTag::T_Param)
                if (raw.as_ptr().addr(), raw.len()) == (self.address, self.raw.len())
                    && digest(raw).is_some_and(|new| Some(new) == digest(&self.raw)) =>
            {
                true
            }
            // `memcmp` of no bytes at a dangling address is a hundred times slower on some processors.
            _ if raw.is_empty() => self.raw.is_empty(),
            _ => raw == self.raw && !is_in_memory_pointer(raw),
        }
    }

    fn remember(&mut self, call: &Call, index: usize) {
        let raw = raw(call, index);
        raw.clone_into(&mut self.raw);
        self.address = raw.as_ptr().addr();
        self.source = (raw.len() >= LONG).then(|| source(call, index)).flatten();
    }
}

fn digest(raw: &[u8]) -> Option<&[u8]> {
    analysis::digest(raw.get(memory::VARLENA_HEADER..)?)
}

/// Such a pointer, unlike one to disk, says nothing about the value behind it.
#[inline]
pub fn is_in_memory_pointer(raw: &[u8]) -> bool {
    // SAFETY: this reads the first byte.
    raw.len() > 1
        && unsafe { pgrx::varlena::varatt_is_1b_e(raw.as_ptr().cast()) }
        && u32::from(raw[1]) != pg_sys::vartag_external::VARTAG_ONDISK
}

fn source(call: &Call, index: usize) -> Option<NodeTag> {
    // SAFETY: both expressions belong to the running plan, and are NULL where there is none.
    unsafe {
        let aggregate = pg_sys::AggGetAggref(call.info());
        if !aggregate.is_null() {
            let argument =
                items::<pg_sys::TargetEntry>((*aggregate).args).nth(index.checked_sub(1)?)?;
            return tag((*argument).expr);
        }
        let function = cast::<pg_sys::FuncExpr>((*(*call.info()).flinfo).fn_expr)?;
        tag(items::<pg_sys::Node>(function.args).nth(index)?)
    }
}

/// A value made from one argument.
pub struct Cached<T> {
    watch: Watch,
    value: Derived<u64, T>,
    generation: u64,
}

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self { watch: Watch::default(), value: Derived::default(), generation: 0 }
    }
}

impl<T> Cached<T> {
    /// The value, and its generation, which rises whenever it is made anew.
    #[inline]
    pub fn get(
        &mut self,
        call: &Call,
        index: usize,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<(&mut T, u64)> {
        if self.generation == 0 || !self.watch.is_same(call, index) {
            self.watch.remember(call, index);
            self.generation += 1;
        }
        Ok((self.value.get(self.generation, make)?, self.generation))
    }
}

/// A value made from other cached ones, whose generations are the key.
pub struct Derived<K, T>(Option<(K, T)>);

impl<K, T> Default for Derived<K, T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<K: PartialEq, T> Derived<K, T> {
    #[inline]
    pub fn get(&mut self, key: K, make: impl FnOnce() -> Result<T>) -> Result<&mut T> {
        self.0.take_if(|(old, _)| *old != key);
        match &mut self.0 {
            Some((_, value)) => Ok(value),
            empty => Ok(&mut empty.insert((key, make()?)).1),
        }
    }
}

/// A large result, returned again without a copy while the arguments stay the same. It is replaced
/// only by a later call from the same place, by when the executor has finished with the row.
pub struct Kept(Vec<u32>);

impl Kept {
    /// A varlena with these contents.
    pub fn new(contents: &[u8]) -> Self {
        let size = memory::VARLENA_HEADER + contents.len();
        let mut words = vec![0u32; size.div_ceil(4)];
        // SAFETY: the words have room for the header and then the contents.
        unsafe {
            pgrx::varlena::set_varsize_4b(words.as_mut_ptr().cast(), size as i32);
            let data = words.as_mut_ptr().add(1).cast::<u8>();
            data.copy_from_nonoverlapping(contents.as_ptr(), contents.len());
        }
        Self(words)
    }

    pub fn datum(&self) -> Datum {
        self.0.as_ptr().into()
    }
}
