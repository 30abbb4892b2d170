//! A board in shared memory, where a connection posts what it has worked out for others to copy.
//!
//! A post is a segment of dynamic shared memory that never changes, so nobody waits for a lock to
//! read it. Layout, in words: its key, the length of each part, then the parts. Any post may be
//! lost at any time, and a restart or a crash loses them all.
//!
//! The slots that name the segments take 1 kB of the shared memory that PostgreSQL keeps spare,
//! which needs no preloading.

use std::cell::{Cell, OnceCell};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::{ptr, slice};

use pgrx::PgSqlErrorCode::ERRCODE_INSUFFICIENT_RESOURCES;
use pgrx::pg_sys;

use super::ffi::guard_unless;

/// Each post takes one of the server's segments, of which it has 64 and 5 more for each backend.
const SLOTS: usize = 64;
/// What the posts may hold together, in words: 16 MB.
const CAPACITY: u64 = 2 << 20;
const WORD: usize = size_of::<u64>();
const KEY_WORDS: usize = 2;
/// The place of `AddinShmemInitLock` among PostgreSQL's own locks.
const INIT_LOCK: usize = 21;

/// A hash of what a post is about, and of the layout of its parts.
pub type Key = [u64; KEY_WORDS];

/// Zeros make an empty one.
#[repr(C)]
struct Board {
    slots: [Slot; SLOTS],
    /// Counts round the slots, to choose which post makes way.
    hand: AtomicU64,
}

#[repr(C)]
struct Slot {
    /// The first word of the key. It is set apart from `post`, so it is only a hint.
    hint: AtomicU64,
    /// The size in words above the segment's handle, or 0. Whoever takes it out unpins the segment.
    post: AtomicU64,
}

thread_local! {
    static BOARD: OnceCell<Option<&'static Board>> = const { OnceCell::new() };
    /// Whether the system has refused this connection a segment.
    static WAS_REFUSED: Cell<bool> = const { Cell::new(false) };
}

impl Slot {
    fn replace(&self, post: u64) {
        let old = self.post.swap(post, SeqCst);
        if old != 0 {
            // SAFETY: a slot's segment is pinned, and the swap gave it to us alone.
            unsafe { pg!(dsm_unpin_segment(old as pg_sys::dsm_handle)) };
        }
    }
}

impl Board {
    /// `None` if the server has no shared memory to spare.
    fn get() -> Option<&'static Self> {
        BOARD.with(|board| *board.get_or_init(Self::attach))
    }

    fn attach() -> Option<&'static Self> {
        unsafe extern "C-unwind" {
            fn ShmemInitStruct(
                name: *const libc::c_char,
                size: usize,
                found: *mut bool,
            ) -> *mut Board;
        }
        // SAFETY: the lock lets one backend zero the board before any uses it, and the memory lasts
        // as long as we do. `ShmemInitStruct` holds nothing when it fails. Another layout would need
        // another name.
        unsafe {
            let lock = pg_sys::MainLWLockArray.add(INIT_LOCK).cast::<pg_sys::LWLock>();
            pg!(LWLockAcquire(lock, pg_sys::LWLockMode::LW_EXCLUSIVE));
            let mut was_there = false;
            let board = guard_unless(ERRCODE_INSUFFICIENT_RESOURCES, || {
                ShmemInitStruct(c"tfidf board".as_ptr(), size_of::<Self>(), &mut was_there)
            });
            if let Some(board) = board.filter(|_| !was_there) {
                board.write_bytes(0, 1);
            }
            pg!(LWLockRelease(lock));
            board.map(|board| &*board)
        }
    }

    fn find(&self, key: Key) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.hint.load(SeqCst) == key[0])
    }

    fn next_in_turn(&self) -> &Slot {
        &self.slots[self.hand.fetch_add(1, SeqCst) as usize % SLOTS]
    }

    /// Takes down posts other than that in `kept`, until all fit.
    fn trim(&self, kept: &Slot) {
        let held = || self.slots.iter().map(|slot| slot.post.load(SeqCst) >> 32).sum::<u64>();
        for _ in (0..SLOTS).take_while(|_| held() > CAPACITY) {
            let slot = self.next_in_turn();
            if !ptr::eq(slot, kept) {
                slot.replace(0);
            }
        }
    }
}

/// A new segment that is mapped until it is detached, or `None` if there is no room for one.
fn create_segment(bytes: usize) -> Option<*mut pg_sys::dsm_segment> {
    unsafe extern "C-unwind" {
        fn dsm_create(size: usize, flags: libc::c_int) -> *mut pg_sys::dsm_segment;
    }
    // SAFETY: when it fails, `dsm_create` leaves only a small descriptor. With no owner that stays
    // until the backend exits, and is not reported as a leak at commit.
    unsafe {
        let owner = ptr::replace(&raw mut pg_sys::CurrentResourceOwner, ptr::null_mut());
        let flags = pg_sys::DSM_CREATE_NULL_IF_MAXSEGMENTS as libc::c_int;
        let attempt = std::panic::catch_unwind(|| {
            guard_unless(ERRCODE_INSUFFICIENT_RESOURCES, || dsm_create(bytes, flags))
        });
        pg_sys::CurrentResourceOwner = owner;
        WAS_REFUSED.set(!matches!(attempt, Ok(Some(_))));
        let segment = attempt.unwrap_or_else(|cause| std::panic::resume_unwind(cause));
        segment.filter(|segment| !segment.is_null())
    }
}

/// Whether a post of about this many bytes has a chance.
pub fn has_room_for(bytes: usize) -> bool {
    (bytes / WORD) as u64 <= CAPACITY && !WAS_REFUSED.get()
}

/// Replaces the post under `key`, if there is room.
pub fn post<const N: usize>(key: Key, parts: [&[u64]; N]) {
    let lengths = parts.map(|part| part.len() as u64);
    let pieces = [&key[..], &lengths[..]].into_iter().chain(parts);
    let words: usize = pieces.clone().map(<[u64]>::len).sum();
    let Some(board) = Board::get().filter(|_| has_room_for(words * WORD)) else { return };
    let Some(segment) = create_segment(words * WORD) else { return };
    // SAFETY: the segment has room for the pieces, and nobody else knows of it yet. Its pin keeps it
    // when we detach, and passes to the slot.
    let handle = unsafe {
        let mut to = pg!(dsm_segment_address(segment)).cast::<u64>();
        for piece in pieces {
            to.copy_from_nonoverlapping(piece.as_ptr(), piece.len());
            to = to.add(piece.len());
        }
        let handle = pg!(dsm_segment_handle(segment));
        pg!(dsm_pin_segment(segment));
        pg!(dsm_detach(segment));
        handle
    };
    let empty = || board.slots.iter().find(|slot| slot.post.load(SeqCst) == 0);
    let slot = board.find(key).or_else(empty).unwrap_or_else(|| board.next_in_turn());
    slot.hint.store(key[0], SeqCst);
    slot.replace((words as u64) << 32 | u64::from(handle));
    board.trim(slot);
}

/// Gives `copy` the parts of the post under `key`, if there is one.
pub fn read<const N: usize, T>(key: Key, copy: impl FnOnce([&[u64]; N]) -> Option<T>) -> Option<T> {
    let post = Board::get()?.find(key)?.post.load(SeqCst);
    if post == 0 {
        return None;
    }
    // SAFETY: attaching gives NULL if the segment is gone. Its handle may have passed to one that is
    // not ours, so the key is checked before the rest is borrowed. A post never changes, and stays
    // mapped until it is detached here or by an abort.
    unsafe {
        let segment = pg!(dsm_attach(post as pg_sys::dsm_handle));
        if segment.is_null() {
            return None;
        }
        let start = pg!(dsm_segment_address(segment)).cast::<u64>();
        let words = pg!(dsm_segment_map_length(segment)) / WORD;
        let is_wanted = words >= KEY_WORDS && start.cast::<Key>().read_volatile() == key;
        let body = is_wanted.then(|| &slice::from_raw_parts(start, words)[KEY_WORDS..]);
        let result = body.and_then(parts_of).and_then(copy);
        pg!(dsm_detach(segment));
        result
    }
}

fn parts_of<const N: usize>(body: &[u64]) -> Option<[&[u64]; N]> {
    let (lengths, mut rest) = body.split_first_chunk::<N>()?;
    let mut parts = [&[][..]; N];
    for (part, &length) in parts.iter_mut().zip(lengths) {
        *part = rest.split_off(..length as usize)?;
    }
    Some(parts)
}
