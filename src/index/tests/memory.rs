//! A store in memory, which can fail at a chosen write and run other work at pause points.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::index::{Lock, Pages, Store};

type Hook = Box<dyn FnMut(&MemoryPages, &'static str)>;

#[derive(Default)]
pub struct MemoryPages {
    size: usize,
    pub pages: RefCell<Vec<Vec<u8>>>,
    locks: [Cell<bool>; 2],
    /// Whether the file cannot grow.
    pub is_full: Cell<bool>,
    writes_left: Cell<Option<u32>>,
    /// Runs at each pause point, except those that it reaches itself.
    pub hook: RefCell<Option<Hook>>,
}

struct Crash;

impl MemoryPages {
    pub fn with_size(size: usize) -> Self {
        Self { size, ..Self::default() }
    }

    pub fn copy(&self) -> Self {
        Self { pages: self.pages.clone(), ..Self::with_size(self.size) }
    }

    pub fn is_locked(&self, lock: Lock) -> bool {
        self.locks[lock as usize].get()
    }

    /// Runs `work`, but unwinds out of it after `writes`. Returns whether it ran to its end.
    pub fn crash_after(&self, writes: u32, work: impl FnOnce()) -> bool {
        self.writes_left.set(Some(writes));
        let outcome = catch_unwind(AssertUnwindSafe(work));
        self.writes_left.set(None);
        self.locks.iter().for_each(|lock| lock.set(false));
        match outcome {
            Err(panic) if !panic.is::<Crash>() => resume_unwind(panic),
            outcome => outcome.is_ok(),
        }
    }

    fn count_write(&self) {
        match self.writes_left.get() {
            Some(0) => resume_unwind(Box::new(Crash)),
            left => self.writes_left.set(left.map(|left| left - 1)),
        }
    }

    fn extend_to(&self, page: u32) {
        assert!(page < 1 << 20, "the file would be huge");
        let mut pages = self.pages.borrow_mut();
        while pages.len() <= page as usize {
            assert!(!self.is_full.get(), "the disk is full");
            let size = if pages.is_empty() { self.metapage_size() } else { self.size };
            pages.push(vec![0; size]);
        }
    }
}

impl Pages for MemoryPages {
    fn page_size(&self) -> usize {
        self.size
    }

    fn metapage_size(&self) -> usize {
        8168
    }

    fn read(&self, page: u32, visit: &mut dyn FnMut(&[u8])) {
        if let Some(bytes) = self.pages.borrow().get(page as usize) {
            visit(bytes);
        }
    }

    fn write(&self, page: u32, bytes: &[u8]) {
        self.extend_to(page);
        self.count_write();
        self.pages.borrow_mut()[page as usize].copy_from_slice(bytes);
    }
}

impl Store for MemoryPages {
    fn update(&self, numbers: &[u32], change: &mut dyn FnMut(&mut [&mut [u8]]) -> bool) {
        numbers.iter().for_each(|&page| self.extend_to(page));
        self.count_write();
        let mut pages = self.pages.borrow_mut();
        let mut copies: Vec<_> = numbers.iter().map(|&page| pages[page as usize].clone()).collect();
        if change(&mut copies.iter_mut().map(Vec::as_mut_slice).collect::<Vec<_>>()) {
            numbers.iter().zip(copies).for_each(|(&page, copy)| pages[page as usize] = copy);
        }
    }

    fn grow_to(&self, pages: u32) -> bool {
        let can_grow = !self.is_full.get() || pages as usize <= self.pages.borrow().len();
        can_grow.then(|| self.extend_to(pages - 1)).is_some()
    }

    fn lock(&self, lock: Lock) {
        assert!(lock == Lock::Flush || !self.is_locked(Lock::Flush), "locks taken out of order");
        assert!(self.try_lock(lock), "{lock:?} would never be granted");
    }

    fn try_lock(&self, lock: Lock) -> bool {
        !self.locks[lock as usize].replace(true)
    }

    fn unlock(&self, lock: Lock) {
        assert!(self.locks[lock as usize].replace(false));
    }

    fn pause(&self, name: &'static str) {
        if let Some(mut hook) = self.hook.take() {
            hook(self, name);
            self.hook.replace(Some(hook));
        }
    }
}
