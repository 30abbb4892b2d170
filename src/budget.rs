//! One memory budget for all the caches of a process.
//!
//! A cache holds what can be worked out again. When the caches together pass [`LIMIT`], those that
//! were used longest ago are emptied. A value is out of its cache while it is in use, so work that
//! unwinds drops it, and nobody meets it half changed.

use std::cell::{Cell, RefCell};
use std::hash::Hash;
use std::rc::{Rc, Weak};

use foldhash::HashMap;

/// The bytes that all caches may hold together.
pub const LIMIT: usize = if cfg!(test) { 64 << 20 } else { 256 << 20 };
/// No cache counts for more. One that is larger holds a single thing that the running statement
/// needs for every row, and must not push out all the others and be pushed out by them in turn.
const LARGEST_SHARE: usize = LIMIT / 2;

/// A value that can tell its size.
pub trait Footprint {
    /// The bytes that it owns on the heap, roughly. It is asked after each use, so it must be quick.
    fn bytes(&self) -> usize;
}

impl Footprint for () {
    fn bytes(&self) -> usize {
        0
    }
}

impl<T: Footprint> Footprint for Option<T> {
    #[inline]
    fn bytes(&self) -> usize {
        self.as_ref().map_or(0, T::bytes)
    }
}

impl<T: Footprint> Footprint for Rc<T> {
    #[inline]
    fn bytes(&self) -> usize {
        T::bytes(self)
    }
}

impl<T> Footprint for Vec<T> {
    #[inline]
    fn bytes(&self) -> usize {
        self.capacity() * size_of::<T>()
    }
}

thread_local! {
    static HELD: Cell<usize> = const { Cell::new(0) };
    static CLOCK: Cell<u64> = const { Cell::new(0) };
    static SLOTS: RefCell<Vec<Weak<dyn Evictable>>> = const { RefCell::new(Vec::new()) };
}

struct Slot<T> {
    value: Cell<Option<Box<T>>>,
    charged: Cell<usize>,
    last_used: Cell<u64>,
}

impl<T> Slot<T> {
    fn charge(&self, bytes: usize) {
        HELD.set(HELD.get() - self.charged.replace(bytes) + bytes);
    }
}

impl<T> Drop for Slot<T> {
    fn drop(&mut self) {
        self.charge(0);
    }
}

trait Evictable {
    fn last_used(&self) -> u64;
    fn evict(&self);
}

impl<T> Evictable for Slot<T> {
    fn last_used(&self) -> u64 {
        self.last_used.get()
    }

    fn evict(&self) {
        self.charge(0);
        self.value.take();
    }
}

/// Empties caches until there is some room to spare, so that this is not soon needed again.
#[cold]
fn make_room() {
    let mut slots: Vec<_> =
        SLOTS.with_borrow(|slots| slots.iter().flat_map(Weak::upgrade).collect());
    slots.sort_unstable_by_key(|slot| slot.last_used());
    slots.iter().take_while(|_| HELD.get() > LIMIT / 8 * 7).for_each(|slot| slot.evict());
}

/// A value that goes back to its default when others need the memory.
pub struct Cache<T>(Rc<Slot<T>>);

impl<T: 'static> Default for Cache<T> {
    fn default() -> Self {
        let slot = Rc::new(Slot { value: None.into(), charged: 0.into(), last_used: 0.into() });
        SLOTS.with_borrow_mut(|slots| {
            if slots.len() == slots.capacity() {
                slots.retain(|slot| slot.strong_count() > 0);
                slots.reserve(slots.len());
            }
            slots.push(Rc::downgrade(&slot) as Weak<dyn Evictable>);
        });
        Self(slot)
    }
}

impl<T: Default + Footprint> Cache<T> {
    #[inline(always)]
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let slot = &*self.0;
        let mut value = slot.value.take().unwrap_or_default();
        let result = work(&mut value);
        let bytes = (size_of::<T>() + value.bytes()).min(LARGEST_SHARE);
        slot.value.set(Some(value));
        CLOCK.set(CLOCK.get() + 1);
        slot.last_used.set(CLOCK.get());
        if bytes != slot.charged.get() {
            slot.charge(bytes);
            if HELD.get() > LIMIT {
                make_room();
            }
        }
        result
    }
}

/// A cache of up to `MOST` values by key. It starts over when it is full.
pub struct Shelf<K, V, const MOST: usize>(Cache<Items<K, V>>);

struct Items<K, V> {
    /// Each with its size when it was last used.
    values: Vec<(V, usize)>,
    places: HashMap<K, usize>,
    last: Option<(K, usize)>,
    bytes: usize,
}

impl<K, V> Default for Items<K, V> {
    fn default() -> Self {
        Self { values: Vec::new(), places: HashMap::default(), last: None, bytes: 0 }
    }
}

impl<K, V> Footprint for Items<K, V> {
    #[inline]
    fn bytes(&self) -> usize {
        self.bytes + self.values.capacity() * size_of::<(K, V, [usize; 2])>()
    }
}

impl<K: 'static, V: 'static, const MOST: usize> Default for Shelf<K, V, MOST> {
    fn default() -> Self {
        Self(Cache::default())
    }
}

impl<K: Copy + Eq + Hash, V: Footprint, const MOST: usize> Shelf<K, V, MOST> {
    /// Runs `work` on the value for `key`, which `make` gives if the shelf has none.
    #[inline(always)]
    pub fn with<R, E>(
        &self,
        key: K,
        make: impl FnOnce() -> Result<V, E>,
        work: impl FnOnce(&mut V) -> Result<R, E>,
    ) -> Result<R, E> {
        self.0.with(
            #[inline(always)]
            |items| {
                let place = match items.last {
                    Some((last, place)) if last == key => place,
                    _ => items.find_or_add(key, MOST, make)?,
                };
                let (value, size) = &mut items.values[place];
                let result = work(value);
                let old_size = std::mem::replace(size, value.bytes());
                items.bytes = items.bytes - old_size + *size;
                result
            },
        )
    }
}

impl<K: Copy + Eq + Hash, V> Items<K, V> {
    #[inline(never)]
    fn find_or_add<E>(
        &mut self,
        key: K,
        most: usize,
        make: impl FnOnce() -> Result<V, E>,
    ) -> Result<usize, E> {
        let is_new = !self.places.contains_key(&key);
        if self.bytes > LARGEST_SHARE || is_new && self.values.len() >= most {
            *self = Self::default();
        }
        if !self.places.contains_key(&key) {
            self.values.push((make()?, 0));
            self.places.insert(key, self.values.len() - 1);
        }
        Ok(self.last.insert((key, self.places[&key])).1)
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

    use super::*;

    fn fill(cache: &Cache<Vec<u8>>, bytes: usize) {
        cache.with(|held| *held = Vec::with_capacity(bytes));
    }

    fn held(cache: &Cache<Vec<u8>>) -> usize {
        cache.with(|held| held.capacity())
    }

    #[test]
    fn caches_keep_to_the_limit_together_and_the_oldest_go_first() {
        let caches: Vec<Cache<Vec<u8>>> = (0..40).map(|_| Cache::default()).collect();
        for cache in &caches {
            fill(cache, LIMIT / 10);
            assert_eq!(held(&caches[0]), LIMIT / 10, "the one in constant use stays");
            assert!(HELD.get() <= LIMIT);
        }
        let kept: Vec<bool> = caches[1..].iter().map(|cache| held(cache) > 0).collect();
        assert!(kept.is_sorted() && kept[38]);
        assert!(caches.iter().map(held).sum::<usize>() <= LIMIT);
        drop(caches);
        assert_eq!(HELD.get(), 0);
    }

    #[test]
    fn one_huge_value_and_the_small_ones_leave_each_other_alone() {
        let (huge, small) = (Cache::default(), Cache::default());
        fill(&huge, 2 * LIMIT);
        fill(&small, 1000);
        assert_eq!((held(&huge), held(&small)), (2 * LIMIT, 1000));
    }

    #[test]
    fn work_that_unwinds_leaves_an_empty_cache() {
        let cache = Cache::default();
        fill(&cache, 1000);
        let abandoned = AssertUnwindSafe(|| cache.with(|_| resume_unwind(Box::new(()))));
        assert!(catch_unwind(abandoned).is_err());
        assert_eq!(held(&cache), 0);
    }

    #[test]
    fn a_shelf_makes_each_value_once_until_it_is_full() {
        let shelf = Shelf::<u32, Vec<u8>, 3>::default();
        let is_made = |key, bytes| {
            let mut is_made = false;
            let make = || {
                is_made = true;
                Ok::<_, ()>(Vec::with_capacity(bytes))
            };
            shelf.with(key, make, |_| Ok(())).unwrap();
            is_made
        };
        let by_count = [1, 2, 1, 3, 2, 4, 1].map(|key| is_made(key, 9));
        assert_eq!(by_count, [true, true, false, true, false, true, true]);
        let by_size = [5, 5, 1, 5].map(|key| is_made(key, LIMIT));
        assert_eq!(by_size, [true, false, true, true]);
    }
}
