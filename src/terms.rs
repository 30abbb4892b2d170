//! Terms, and the hash table that interns them.
//!
//! A table is an array of 4-byte slots over a dense array of entries in order of first sight, so
//! common terms share cache lines. A term of up to 15 bytes lives in its entry and is compared as
//! one integer; a longer one lives in an arena.

use std::hash::BuildHasher;
use std::ops::{Deref, Range};

use allocator_api2::alloc::{Allocator, Global};
use allocator_api2::vec::Vec;
use foldhash::fast::RandomState;

use crate::interrupt;

const INLINE: usize = 15;
const BATCH: usize = 64;
/// The last byte of a key whose term is in the arena. In other keys it is the length.
const LONG: u8 = 0xff;
const MASKS: [u128; INLINE + 1] = {
    let mut masks = [0; INLINE + 1];
    let mut length = 0;
    while length <= INLINE {
        masks[length] = (1 << (8 * length)) - 1;
        length += 1;
    }
    masks
};

/// A term's UTF-8 bytes. It also sees the bytes that follow it in its buffer, so that a short
/// term can be read with one load.
#[derive(Clone, Copy)]
pub struct Term<'a> {
    onward: &'a [u8],
    length: usize,
}

impl<'a> Term<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            onward: bytes,
            length: bytes.len(),
        }
    }

    /// The term at `range` of `buffer`.
    #[inline]
    pub fn within(buffer: &'a [u8], range: Range<usize>) -> Self {
        Self {
            onward: &buffer[range.start..],
            length: range.end - range.start,
        }
    }

    /// The term `part`, which lies in `buffer`.
    #[inline]
    pub fn inside(buffer: &'a [u8], part: &'a [u8]) -> Self {
        let start = part.as_ptr().addr() - buffer.as_ptr().addr();
        Self::within(buffer, start..start + part.len())
    }

    #[inline]
    pub fn part(self, range: Range<usize>) -> Self {
        Self::within(self.onward, range)
    }

    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        &self.onward[..self.length]
    }

    /// The longest prefix of whole characters within `limit` bytes.
    #[inline]
    pub fn cut(mut self, limit: usize) -> Self {
        if self.length > limit {
            self.length = limit;
            while self.length > 0 && self.onward[self.length] & 0xc0 == 0x80 {
                self.length -= 1;
            }
        }
        self
    }

    /// The bytes and the length as one integer, if they fit.
    #[inline]
    pub fn packed(self) -> Option<u128> {
        let mask = MASKS.get(self.length)?;
        let bytes = match self.onward.first_chunk::<16>() {
            Some(chunk) => *chunk,
            None => padded(self.bytes()),
        };
        Some(u128::from_le_bytes(bytes) & mask | (self.length as u128) << 120)
    }
}

fn padded(bytes: &[u8]) -> [u8; 16] {
    let mut chunk = [0; 16];
    chunk[..bytes.len()].copy_from_slice(bytes);
    chunk
}

impl Deref for Term<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.bytes()
    }
}

impl<'a> From<&'a [u8]> for Term<'a> {
    #[inline]
    fn from(bytes: &'a [u8]) -> Self {
        Self::new(bytes)
    }
}

impl<'a> From<&'a str> for Term<'a> {
    #[inline]
    fn from(text: &'a str) -> Self {
        Self::new(text.as_bytes())
    }
}

struct Entry<V> {
    /// A packed term; or a hash (4 bytes), a length (4), an arena offset (7) and [`LONG`].
    key: [u8; 16],
    value: V,
}

/// Maps terms to values and to ids, which count from 0 in order of insertion.
pub struct TermTable<V, A: Allocator = Global> {
    /// 0, or an id + 1. Linear probing, at most half full.
    slots: Vec<u32, A>,
    entries: Vec<Entry<V>, A>,
    arena: Vec<u8, A>,
    hasher: RandomState,
}

impl<V> Default for TermTable<V> {
    fn default() -> Self {
        Self::new_in(Global)
    }
}

impl<V, A: Allocator + Clone> TermTable<V, A> {
    pub fn new_in(memory: A) -> Self {
        Self {
            slots: allocator_api2::vec![in memory.clone(); 0; 2],
            entries: Vec::new_in(memory.clone()),
            arena: Vec::new_in(memory),
            hasher: RandomState::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The bytes allocated, apart from what the values own.
    pub fn memory(&self) -> usize {
        self.slots.capacity() * 4
            + self.entries.capacity() * size_of::<Entry<V>>()
            + self.arena.capacity()
    }

    /// Empties the table, in time that follows what it held.
    pub fn clear(&mut self) {
        self.slots
            .truncate((8 * self.len()).next_power_of_two().max(256));
        self.slots.fill(0);
        self.entries.clear();
        self.arena.clear();
    }

    #[inline]
    pub fn term(&self, id: u32) -> Term<'_> {
        let key = &self.entries[id as usize].key;
        if key[INLINE] != LONG {
            return Term::within(key, 0..usize::from(key[INLINE]));
        }
        let key = u128::from_le_bytes(*key);
        let start = ((key >> 64) as u64 & (u64::MAX >> 8)) as usize;
        Term::within(&self.arena, start..start + (key >> 32) as u32 as usize)
    }

    #[inline]
    pub fn value(&self, id: u32) -> &V {
        &self.entries[id as usize].value
    }

    #[inline]
    pub fn value_mut(&mut self, id: u32) -> &mut V {
        &mut self.entries[id as usize].value
    }

    /// Terms and values, by id.
    pub fn iter(&self) -> impl Iterator<Item = (Term<'_>, &V)> {
        (0..self.len() as u32).map(|id| (self.term(id), self.value(id)))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.entries.iter_mut().map(|entry| &mut entry.value)
    }

    #[inline]
    pub fn id(&self, term: Term) -> Option<u32> {
        self.probe(term).ok()
    }

    #[inline]
    pub fn get(&self, term: Term) -> Option<&V> {
        self.id(term).map(|id| self.value(id))
    }

    /// The term's id, after inserting it with `new()` if it is absent.
    #[inline(always)]
    pub fn intern(&mut self, term: Term, new: impl FnOnce() -> V) -> u32 {
        match self.probe(term) {
            Ok(id) => id,
            Err(slot) => self.insert(term, slot, new()),
        }
    }

    /// The term's value, after inserting the default if it is absent.
    #[inline(always)]
    pub fn entry(&mut self, term: Term) -> &mut V
    where
        V: Default,
    {
        let id = self.intern(term, V::default);
        self.value_mut(id)
    }

    /// Interns many terms faster than one by one. `each` gets every term's id and value, in no
    /// fixed order, and the term too if it is new.
    #[inline(always)]
    pub fn batch<F: FnMut(u32, &mut V, Option<Term>)>(&mut self, each: F) -> Batch<'_, V, A, F> {
        Batch {
            table: self,
            each,
            keys: [0; BATCH],
            length: 0,
        }
    }

    /// The ids, in the byte order of their terms.
    pub fn sorted_ids(&self) -> impl ExactSizeIterator<Item = u32> + use<V, A> {
        let mut order = Vec::with_capacity_in(self.len(), self.slots.allocator().clone());
        order.extend((0..self.len() as u32).map(u128::from));
        self.sort(&mut order, 0);
        order.into_iter().map(|key| key as u32)
    }

    /// Sorts ids whose terms agree before byte `depth`, by the next 12 bytes as an integer, and
    /// then each run of ties by the bytes after those.
    fn sort(&self, order: &mut [u128], depth: usize) {
        const DEEPEST: usize = 96;
        if depth > 0 && order.len() < 8 || depth == DEEPEST {
            order.sort_unstable_by_key(|&key| self.term(key as u32).bytes());
            return;
        }
        for key in order.iter_mut() {
            let term = self.term(*key as u32);
            let start = depth.min(term.length);
            let next = term.part(start..term.length.min(depth + 12));
            *key = next.packed().unwrap_or(0).swap_bytes() >> 32 << 32 | u128::from(*key as u32);
        }
        sort_cancellably(order);
        for ties in order
            .chunk_by_mut(|a, b| a >> 32 == b >> 32)
            .filter(|ties| ties.len() > 1)
        {
            self.sort(ties, depth + 12);
        }
    }

    /// The term's id, or else the free slot where it belongs.
    #[inline(always)]
    fn probe(&self, term: Term) -> Result<u32, usize> {
        match term.packed() {
            Some(key) => self.probe_from(self.hasher.hash_one(key) as usize, |id| {
                u128::from_le_bytes(self.entries[id as usize].key) == key
            }),
            None => self.probe_long(term),
        }
    }

    fn probe_long(&self, term: Term) -> Result<u32, usize> {
        let hash = self.hash_long(term);
        self.probe_from(hash as usize, |id| {
            self.entries[id as usize].key[..4] == hash.to_le_bytes() && *self.term(id) == *term
        })
    }

    fn hash_long(&self, term: Term) -> u32 {
        self.hasher.hash_one(term.bytes()) as u32
    }

    #[inline(always)]
    fn probe_from(&self, hash: usize, is_match: impl Fn(u32) -> bool) -> Result<u32, usize> {
        let mask = self.slots.len() - 1;
        let mut slot = hash & mask;
        loop {
            match self.slots[slot].checked_sub(1) {
                None => return Err(slot),
                Some(id) if is_match(id) => return Ok(id),
                Some(_) => slot = (slot + 1) & mask,
            }
        }
    }

    #[inline(never)]
    fn insert(&mut self, term: Term, slot: usize, value: V) -> u32 {
        let key = term.packed().unwrap_or_else(|| {
            let start = self.arena.len() as u128;
            self.arena.extend_from_slice(&term);
            u128::from(self.hash_long(term))
                | (term.length as u128) << 32
                | start << 64
                | u128::from(LONG) << 120
        });
        let id = self.len();
        if id == self.entries.capacity() {
            self.entries.reserve_exact((id / 2).max(32));
        }
        self.entries.push(Entry {
            key: key.to_le_bytes(),
            value,
        });
        self.slots[slot] = id as u32 + 1;
        if 2 * self.len() >= self.slots.len() {
            self.grow();
        }
        id as u32
    }

    fn grow(&mut self) {
        // Small tables grow faster: most of their cost would otherwise be rehashing.
        let factor = if self.slots.len() < 1 << 16 { 4 } else { 2 };
        let size = (self.slots.len() * factor).max(128);
        self.slots = allocator_api2::vec![in self.slots.allocator().clone(); 0; size];
        for id in 0..self.len() {
            let key = u128::from_le_bytes(self.entries[id].key);
            let is_long = (key >> 120) as u8 == LONG;
            let hash = if is_long {
                key as u32 as usize
            } else {
                self.hasher.hash_one(key) as usize
            };
            if let Err(slot) = self.probe_from(hash, |_| false) {
                self.slots[slot] = id as u32 + 1;
            }
        }
    }
}

/// Holds terms back so that their cache misses overlap. It must be flushed at the end.
pub struct Batch<'a, V, A: Allocator, F> {
    table: &'a mut TermTable<V, A>,
    each: F,
    keys: [u128; BATCH],
    length: usize,
}

impl<V: Default, A: Allocator + Clone, F: FnMut(u32, &mut V, Option<Term>)> Batch<'_, V, A, F> {
    #[inline(always)]
    pub fn push(&mut self, term: Term) {
        let Some(key) = term.packed() else {
            return self.intern(term);
        };
        self.keys[self.length % BATCH] = key;
        self.length += 1;
        if self.length == BATCH {
            self.flush();
        }
    }

    #[inline(never)]
    fn intern(&mut self, term: Term) {
        let known = self.table.len();
        let id = self.table.intern(term, V::default);
        (self.each)(
            id,
            self.table.value_mut(id),
            (id as usize == known).then_some(term),
        );
    }

    /// No branch in the first two loops depends on what they load. The few terms that are not in
    /// their first slot are then interned one by one.
    #[inline(never)]
    pub fn flush(&mut self) {
        let keys = &self.keys[..std::mem::take(&mut self.length)];
        let TermTable {
            slots,
            entries,
            hasher,
            ..
        } = &mut *self.table;
        let (mut ids, mut misses) = ([0u32; BATCH], ((1u128 << keys.len()) - 1) as u64);
        if let Some(last) = entries.len().checked_sub(1) {
            for (id, key) in ids.iter_mut().zip(keys) {
                let slot = slots[hasher.hash_one(key) as usize & (slots.len() - 1)];
                *id = slot.wrapping_sub(1).min(last as u32);
            }
            let mut hits = 0;
            for (&id, &key) in ids.iter().zip(keys).rev() {
                hits = hits << 1 | u64::from(u128::from_le_bytes(entries[id as usize].key) == key);
            }
            misses ^= hits;
            for id in set_bits(hits).map(|at| ids[at]) {
                (self.each)(id, &mut entries[id as usize].value, None);
            }
        }
        for at in set_bits(misses) {
            let key = self.keys[at].to_le_bytes();
            self.intern(Term::within(&key, 0..usize::from(key[INLINE])));
        }
    }
}

#[inline(always)]
fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize % BATCH);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

/// Sorts in pieces of a few milliseconds.
fn sort_cancellably(keys: &mut [u128]) {
    if keys.len() <= 1 << 20 {
        return keys.sort_unstable();
    }
    let (low, _, high) = keys.select_nth_unstable(keys.len() / 2);
    for half in [low, high] {
        interrupt::check();
        sort_cancellably(half);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(64))]

        #[test]
        fn table_equals_an_ordered_map(
            terms in prop::collection::vec("(x{11}|x{24}|x{100})?[ab\0é]{0,5}", 0..600)
        ) {
            let mut table = TermTable::<u32>::default();
            table.entry("gone".into());
            table.clear();
            let mut map = BTreeMap::<&[u8], u32>::new();
            for term in &terms {
                *map.entry(term.as_bytes()).or_default() += 1;
            }
            let (first, rest) = terms.split_at(terms.len() / 3);
            first.iter().for_each(|term| *table.entry(term.as_str().into()) += 1);
            let mut batch = table.batch(|_, count, new| {
                assert_eq!(new.is_some(), *count == 0);
                *count += 1;
            });
            rest.iter().for_each(|term| batch.push(term.as_str().into()));
            batch.flush();
            let sorted = table.sorted_ids().map(|id| (table.term(id).bytes(), *table.value(id)));
            prop_assert!(sorted.eq(map.into_iter()));
            prop_assert!(table.get("gone".into()).is_none());
        }
    }
}
