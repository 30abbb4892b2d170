//! Terms that wait to be interned together.
//!
//! In a large table a look-up is two cache misses, one after the other. Done in passes over many
//! terms, the misses overlap.

use allocator_api2::alloc::{Allocator, Global};
use allocator_api2::vec::Vec;

use super::{Copied, Term, TermTable};

/// The cache lines of this many terms fit in the first level of cache.
const FULL: usize = 256;
/// A table of this many terms is in the cache anyway.
const CACHED: usize = 4096;

struct Waiting<T> {
    term: Copied,
    hash: u32,
    tag: T,
}

/// Each term waits with a tag.
pub struct Queue<T, A: Allocator = Global> {
    waiting: Vec<Waiting<T>, A>,
    long: Vec<u8, A>,
}

impl<T: Copy> Default for Queue<T> {
    fn default() -> Self {
        Self::new_in(Global)
    }
}

impl<T: Copy, A: Allocator + Clone> Queue<T, A> {
    pub fn new_in(memory: A) -> Self {
        Self { waiting: Vec::new_in(memory.clone()), long: Vec::new_in(memory) }
    }

    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Whether it is time to drain.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.waiting.len() >= FULL
    }

    pub fn clear(&mut self) {
        self.waiting.clear();
        self.long.clear();
    }

    #[inline(always)]
    pub fn push(&mut self, term: Term, tag: T) {
        self.waiting.push(Waiting { term: Copied::new(term, &mut self.long), hash: 0, tag });
    }

    /// Interns the terms in order, with `new` for those that `table` lacks, and gives `each` their
    /// ids, values and tags.
    #[inline(never)]
    pub fn drain<V, B: Allocator + Clone>(
        &mut self,
        table: &mut TermTable<V, B>,
        mut new: impl FnMut(Term) -> V,
        mut each: impl FnMut(u32, &mut V, T),
    ) {
        self.prefetch(table);
        for waiting in &self.waiting {
            let term = waiting.term.term(&self.long);
            let id = table.intern_hashed(term, waiting.hash, || new(term));
            each(id, table.value_mut(id), waiting.tag);
        }
        self.clear();
    }

    /// Adds to `found` each term's id, if `table` has it, and its tag.
    pub fn look_up<V>(&mut self, table: &TermTable<V>, found: &mut impl Extend<(Option<u32>, T)>) {
        self.prefetch(table);
        let id = |waiting: &Waiting<T>| table.id(waiting.term.term(&self.long));
        found.extend(self.waiting.iter().map(|waiting| (id(waiting), waiting.tag)));
        self.clear();
    }

    #[inline(always)]
    fn prefetch<V, B: Allocator + Clone>(&mut self, table: &TermTable<V, B>) {
        for waiting in &mut self.waiting {
            waiting.hash = table.hash(waiting.term.term(&self.long));
            table.prefetch_slot(waiting.hash);
        }
        if table.len() > CACHED {
            self.waiting.iter().for_each(|waiting| table.prefetch_entry(waiting.hash));
        }
    }
}
