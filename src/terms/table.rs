//! The hash table that interns terms.
//!
//! A table is an array of 4-byte slots over a dense array of entries in order of first sight, so
//! common terms share cache lines. A term of up to 15 bytes lives in its entry and is compared as
//! one integer; a longer one lives in an arena.

use std::hash::BuildHasher;

use allocator_api2::alloc::{Allocator, Global};
use allocator_api2::vec::Vec;
use foldhash::fast::RandomState;

use super::term::{INLINE, Term};
use crate::{interrupt, prefetch};

/// The last byte of a key whose term is in the arena. In other keys it is the length.
const LONG: u8 = 0xff;
/// A table of up to this many terms sorts by shorter keys.
const SMALL: usize = 4096;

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
        self.slots.truncate((8 * self.len()).next_power_of_two().max(256));
        self.slots.fill(0);
        self.entries.clear();
        self.arena.clear();
    }

    #[inline]
    pub fn term(&self, id: u32) -> Term<'_> {
        let key = &self.entries[id as usize].key;
        if key[INLINE] != LONG {
            return Term::unpack(key);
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
        self.probe(term, self.hash(term)).ok()
    }

    #[inline]
    pub fn get(&self, term: Term) -> Option<&V> {
        self.id(term).map(|id| self.value(id))
    }

    /// The term's id, after inserting it with `new()` if it is absent.
    #[inline(always)]
    pub fn intern(&mut self, term: Term, new: impl FnOnce() -> V) -> u32 {
        self.intern_hashed(term, self.hash(term), new)
    }

    #[inline(always)]
    pub(super) fn intern_hashed(&mut self, term: Term, hash: u32, new: impl FnOnce() -> V) -> u32 {
        match self.probe(term, hash) {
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

    /// The ids, in the byte order of their terms.
    pub fn sorted_ids(&self) -> impl ExactSizeIterator<Item = u32> + use<V, A> {
        let mut order = Vec::with_capacity_in(self.len(), self.slots.allocator().clone());
        if self.len() > SMALL {
            order.extend((0..self.len() as u32).map(u128::from));
            self.sort(&mut order, 0);
        } else {
            // Six bytes above an id tell most of a few terms apart, and sort twice as fast.
            let key = |id| (self.opening(id, 0) >> 80 << 16) as u64 | u64::from(id);
            let mut keys: std::vec::Vec<u64> = (0..self.len() as u32).map(key).collect();
            keys.sort_unstable();
            order.extend(
                keys.iter().map(|&key| u128::from(key >> 16) << 32 | u128::from(key as u16)),
            );
            self.sort_ties(&mut order, 6);
        }
        order.into_iter().map(|key| key as u32)
    }

    /// Sorts ids whose terms agree before byte `depth`, by the next 12 bytes as an integer, and
    /// then each run of ties by the bytes after those.
    fn sort(&self, order: &mut [u128], depth: usize) {
        const DEEPEST: usize = 96;
        if depth > 0 && order.len() < 8 || depth >= DEEPEST {
            order.sort_unstable_by_key(|&key| self.term(key as u32).bytes());
            return;
        }
        for key in order.iter_mut() {
            *key = self.opening(*key as u32, depth) >> 32 << 32 | u128::from(*key as u32);
        }
        sort_cancellably(order);
        self.sort_ties(order, depth + 12);
    }

    fn sort_ties(&self, order: &mut [u128], depth: usize) {
        for ties in order.chunk_by_mut(|a, b| a >> 32 == b >> 32).filter(|ties| ties.len() > 1) {
            self.sort(ties, depth);
        }
    }

    /// The 12 bytes of a term from `depth` on, as the top of an integer.
    #[inline]
    fn opening(&self, id: u32, depth: usize) -> u128 {
        let term = self.term(id);
        let next = term.part(depth.min(term.len())..term.len().min(depth + 12));
        next.packed().unwrap_or(0).swap_bytes()
    }

    #[inline(always)]
    pub fn hash(&self, term: Term) -> u32 {
        match term.packed() {
            Some(key) => self.hasher.hash_one(key) as u32,
            None => self.hash_long(term),
        }
    }

    #[inline(never)]
    fn hash_long(&self, term: Term) -> u32 {
        self.hasher.hash_one(term.bytes()) as u32
    }

    #[inline(always)]
    pub(super) fn prefetch_slot(&self, hash: u32) {
        prefetch::line(&self.slots[hash as usize & (self.slots.len() - 1)]);
    }

    /// Prefetches the entry that a term of this hash most likely has.
    #[inline(always)]
    pub(super) fn prefetch_entry(&self, hash: u32) {
        self.prefetch(self.slots[hash as usize & (self.slots.len() - 1)].wrapping_sub(1));
    }

    /// Starts loading an entry. The id need not exist.
    #[inline(always)]
    pub fn prefetch(&self, id: u32) {
        let entry = self.entries.as_ptr().wrapping_add(if (id as usize) < self.len() {
            id as usize
        } else {
            0
        });
        prefetch::line(entry);
        prefetch::line(entry.wrapping_add(1).cast::<u8>().wrapping_sub(1));
    }

    /// [`Self::prefetch`], of the value alone.
    #[inline(always)]
    pub fn prefetch_value(&self, id: u32) {
        let entry = self.entries.as_ptr().wrapping_add(id as usize);
        prefetch::line(entry.wrapping_byte_add(std::mem::offset_of!(Entry<V>, value)));
    }

    /// The term's id, or else the free slot where it belongs.
    #[inline(always)]
    fn probe(&self, term: Term, hash: u32) -> Result<u32, usize> {
        match term.packed() {
            Some(key) => self.probe_from(hash as usize, |id| {
                u128::from_le_bytes(self.entries[id as usize].key) == key
            }),
            None => self.probe_long(term, hash),
        }
    }

    #[inline(never)]
    fn probe_long(&self, term: Term, hash: u32) -> Result<u32, usize> {
        self.probe_from(hash as usize, |id| {
            self.entries[id as usize].key[..4] == hash.to_le_bytes() && *self.term(id) == *term
        })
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
                | (term.len() as u128) << 32
                | start << 64
                | u128::from(LONG) << 120
        });
        let id = self.len();
        if id == self.entries.capacity() {
            self.entries.reserve_exact((id / 2).max(if id == 0 { 16 } else { 112 }));
        }
        self.entries.push(Entry { key: key.to_le_bytes(), value });
        self.slots[slot] = id as u32 + 1;
        if 2 * self.len() >= self.slots.len() {
            self.grow();
        }
        id as u32
    }

    fn grow(&mut self) {
        // Small tables grow faster: most of their cost would otherwise be rehashing.
        let factor = if self.slots.len() < 1 << 16 { 4 } else { 2 };
        let size = (self.slots.len() * factor).max(1024);
        self.slots = allocator_api2::vec![in self.slots.allocator().clone(); 0; size];
        for id in 0..self.len() {
            let key = u128::from_le_bytes(self.entries[id].key);
            let is_long = (key >> 120) as u8 == LONG;
            let hash =
                if is_long { key as u32 as usize } else { self.hasher.hash_one(key) as usize };
            if let Err(slot) = self.probe_from(hash, |_| false) {
                self.slots[slot] = id as u32 + 1;
            }
        }
    }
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
    use crate::terms::Queue;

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
            let mut queue = Queue::default();
            rest.iter().for_each(|term| queue.push(term.as_str().into(), 1));
            queue.drain(&mut table, |_| 0, |_, count, more| *count += more);
            let sorted = table.sorted_ids().map(|id| (table.term(id).bytes(), *table.value(id)));
            prop_assert!(sorted.eq(map.into_iter()));
            prop_assert!(table.get("gone".into()).is_none());
        }
    }
}
