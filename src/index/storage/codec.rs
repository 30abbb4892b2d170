//! Reading and writing the varint records that describe the index's parts.

use crate::index::{Error, Result};
use crate::varint;

const MALFORMED: Error = Error::Damaged("a record is malformed");

/// A value that is stored as a sequence of varints.
pub trait Codec: Sized {
    fn put(&self, out: &mut Vec<u8>);

    /// Takes a value off the front of `bytes`.
    fn take(bytes: &mut &[u8]) -> Result<Self>;
}

#[inline]
pub fn take<T: Codec>(bytes: &mut &[u8]) -> Result<T> {
    T::take(bytes)
}

#[inline]
pub fn take_slice<'a>(bytes: &mut &'a [u8], size: usize) -> Result<&'a [u8]> {
    bytes.split_off(..size).ok_or(MALFORMED)
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Codec for $type {
            #[inline]
            fn put(&self, out: &mut Vec<u8>) {
                varint::put(out, *self as u64);
            }

            #[inline]
            fn take(bytes: &mut &[u8]) -> Result<Self> {
                varint::take(bytes).and_then(|value| value.try_into().ok()).ok_or(MALFORMED)
            }
        }
    )*};
}
integers!(u8, u32, u64, usize);

impl Codec for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    fn take(bytes: &mut &[u8]) -> Result<Self> {
        Ok(u8::take(bytes)? != 0)
    }
}

impl<T: Codec> Codec for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|value| value.put(out));
    }

    fn take(bytes: &mut &[u8]) -> Result<Self> {
        bool::take(bytes)?.then(|| T::take(bytes)).transpose()
    }
}

impl<T: Codec> Codec for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.len().put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(bytes: &mut &[u8]) -> Result<Self> {
        let count = usize::take(bytes)?;
        let mut items = Vec::with_capacity(count.min(bytes.len()));
        for _ in 0..count {
            items.push(T::take(bytes)?);
        }
        Ok(items)
    }
}

/// Stores a struct as these fields, in this order. One after a semicolon is not stored.
macro_rules! record {
    ($name:ident: $($field:ident),* $(; $unstored:ident)?) => {
        impl $crate::index::storage::codec::Codec for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $($crate::index::storage::codec::Codec::put(&self.$field, out);)*
            }

            fn take(bytes: &mut &[u8]) -> $crate::index::Result<Self> {
                Ok(Self {
                    $($field: $crate::index::storage::codec::take(bytes)?,)*
                    $($unstored: Default::default())?
                })
            }
        }
    };
}
pub(in crate::index) use record;

/// The little-endian integer in the first `N` of `bytes`, which has that many.
#[inline]
pub fn fixed<const N: usize>(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..N].copy_from_slice(&bytes[..N]);
    u64::from_le_bytes(word)
}

pub fn checksum(bytes: &[u8]) -> u32 {
    xxhash_rust::xxh3::xxh3_64(bytes) as u32
}
