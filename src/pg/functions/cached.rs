//! Work done on an argument once, and again only when the argument changes.

use pgrx::pg_sys::NodeTag;

use crate::analysis;
use crate::budget::Footprint;
use crate::error::Result;
use crate::pg::sys::parameter::Argument;
use crate::pg::sys::value::{self, Value};

/// Shorter arguments are simply compared.
const LONG: usize = 128;

/// Tells when a variable-length argument changes.
#[derive(Default)]
pub struct Watch {
    /// As it was last passed; empty for NULL.
    raw: Vec<u8>,
    address: usize,
    /// The kind of expression that gives a long argument.
    source: Option<NodeTag>,
    generation: u64,
}

impl Watch {
    /// A number that rises whenever the argument differs from that of the last call.
    #[inline]
    pub fn generation(&mut self, argument: Argument) -> u64 {
        if self.generation == 0 || !self.is_same(argument.value()) {
            let raw = argument.value().map_or(&[][..], Value::raw);
            raw.clone_into(&mut self.raw);
            self.address = raw.as_ptr().addr();
            self.source = (raw.len() >= LONG).then(|| argument.source()).flatten();
            self.generation += 1;
        }
        self.generation
    }

    #[inline]
    fn is_same(&self, value: Option<Value>) -> bool {
        let Some(value) = value else {
            return self.raw.is_empty();
        };
        let raw = value.raw();
        match self.source {
            Some(NodeTag::T_Const) => true,
            // A scalar subquery's or a parameter's analyzer, however long, costs the same a row.
            Some(NodeTag::T_Param)
                if (raw.as_ptr().addr(), raw.len()) == (self.address, self.raw.len())
                    && digest(raw).is_some_and(|new| Some(new) == digest(&self.raw)) =>
            {
                true
            }
            _ => raw == self.raw && !value.is_in_memory_pointer(),
        }
    }
}

fn digest(raw: &[u8]) -> Option<&[u8]> {
    analysis::digest(raw.get(value::HEADER..)?)
}

/// A value made from one argument.
pub struct Cached<T> {
    watch: Watch,
    value: Derived<u64, T>,
}

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self { watch: Watch::default(), value: Derived::default() }
    }
}

impl<T> Cached<T> {
    /// The value, and the argument's generation.
    #[inline]
    pub fn get(
        &mut self,
        argument: Argument,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<(&mut T, u64)> {
        let generation = self.watch.generation(argument);
        Ok((self.value.get(generation, make)?, generation))
    }
}

/// A value that is made again when its key changes. The key is mostly of generations.
pub struct Derived<K, T>(Option<(K, T)>);

impl<K, T> Default for Derived<K, T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<K: PartialEq, T> Derived<K, T> {
    #[inline]
    pub fn get(&mut self, key: K, make: impl FnOnce() -> Result<T>) -> Result<&mut T> {
        self.renew(key, |earlier| {
            drop(earlier);
            make()
        })
    }

    /// [`Self::get`], but `make` is given the key and the value that it replaces.
    #[inline]
    pub fn renew(
        &mut self,
        key: K,
        make: impl FnOnce(Option<(K, T)>) -> Result<T>,
    ) -> Result<&mut T> {
        let earlier = self.0.take_if(|(old, _)| *old != key);
        match &mut self.0 {
            Some((_, value)) => Ok(value),
            empty => Ok(&mut empty.insert((key, make(earlier)?)).1),
        }
    }
}

impl<K, T: Footprint> Footprint for Derived<K, T> {
    #[inline]
    fn bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |(_, value)| value.bytes())
    }
}
