//! What the index needs from its host: pages, atomic writes and two locks.
//!
//! A store reports its own failures by unwinding. No destructor here calls a store, and nothing
//! that can wait or unwind runs while a page is locked.

use super::codec::fixed;
use crate::index::{Error, Result};

/// Numbered pages of one size. Page 0 is the metapage.
pub trait Pages {
    fn page_size(&self) -> usize;

    /// A store of tiny pages needs a larger page 0.
    fn metapage_size(&self) -> usize {
        self.page_size()
    }

    /// Calls `visit` once with the page share-locked, unless it is missing or unreadable.
    fn read(&self, page: u32, visit: &mut dyn FnMut(&[u8]));

    /// Replaces a page, first extending the file if it is too short.
    fn write(&self, page: u32, bytes: &[u8]);
}

/// A lock that is held across many writes. Only a holder of `Merge` waits for the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    /// Lets its holder flush pending entries, claim segments, and merge unclaimed ones.
    Flush,
    /// Lets its holder merge or vacuum the claimed segments.
    Merge,
}

/// Pages that several writers share. Writes survive a crash in the order they were made.
pub trait Store: Pages {
    /// Locks up to four `pages` in the order given, extending the file as needed, and calls
    /// `change` once. If it returns true its changes are made atomically; otherwise none is.
    fn update(&self, pages: &[u32], change: &mut dyn FnMut(&mut [&mut [u8]]) -> bool);

    /// Makes the file at least this long. If it cannot, it returns false or unwinds.
    fn grow_to(&self, pages: u32) -> bool;

    /// Waits for `lock`. If the caller unwinds, the host releases it.
    fn lock(&self, lock: Lock);

    fn try_lock(&self, lock: Lock) -> bool;

    fn unlock(&self, lock: Lock);

    /// A place where a test may hold or fail the writer. No page is locked.
    #[cfg(any(test, feature = "pause-points"))]
    fn pause(&self, _name: &'static str) {}
}

#[cfg(any(test, feature = "pause-points"))]
pub(in crate::index) fn pause(store: &dyn Store, name: &'static str) {
    store.pause(name);
}

#[cfg(not(any(test, feature = "pause-points")))]
pub(in crate::index) fn pause(_: &dyn Store, _: &'static str) {}

/// What `visit` makes of a page.
pub(in crate::index) fn read<T>(
    pages: &dyn Pages,
    page: u32,
    mut visit: impl FnMut(&[u8]) -> Result<T>,
) -> Result<T> {
    let mut result = Err(Error::Damaged("a page is missing or unreadable"));
    pages.read(page, &mut |bytes| result = visit(bytes));
    result
}

/// Reads a page that should be stamped with `owner`'s id, as every page but the metapage is.
pub(in crate::index) fn read_owned<T>(
    pages: &dyn Pages,
    page: u32,
    owner: u64,
    mut visit: impl FnMut(&[u8]) -> Result<T>,
) -> Result<T> {
    read(pages, page, |bytes| {
        if fixed::<8>(bytes) == owner { visit(bytes) } else { Err(Error::Reused(owner)) }
    })
}

/// Keeps what `change` does to the pages if it returns `Ok(true)`.
pub(in crate::index) fn update(
    store: &dyn Store,
    pages: &[u32],
    mut change: impl FnMut(&mut [&mut [u8]]) -> Result<bool>,
) -> Result<bool> {
    let mut result = Err(Error::Damaged("a page is missing or unreadable"));
    store.update(pages, &mut |pages| {
        result = change(pages);
        result == Ok(true)
    });
    result
}
