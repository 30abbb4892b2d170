//! Changes pages in place, under one generic WAL record.
//!
//! `GenericXLogFinish` finds what changed a byte at a time, which is about 2 µs, and most of the time for
//! which an insert locks the pending page. So we write its record ourselves. For each page
//! that is a list of fragments: an offset and a length, two native bytes each, and the new
//! bytes. The standby tests replay these under `wal_consistency_checking`, on each version of PostgreSQL.

use pgrx::pg_sys::{self, Buffer};

use super::relation::Relation;

const BLOCK: usize = pg_sys::BLCKSZ as usize;

/// Pages are compared in words of this many bytes.
const WORD: usize = 16;

/// What a page is to become.
#[repr(C, align(16))]
pub struct Image(pub [u8; BLOCK]);

pub struct Change {
    pub buffer: Buffer,
    pub image: Box<Image>,
    /// Whether to log all of it, as replay may find no page to start from.
    pub is_whole: bool,
}

fn fragments(old: &[u8; BLOCK], new: &[u8; BLOCK]) -> Vec<u8> {
    let words = old.as_chunks::<WORD>().0.iter().zip(new.as_chunks::<WORD>().0);
    let mut differ = words.map(|(old, new)| old != new).chain([false]);
    let (mut out, mut at) = (Vec::with_capacity(512), 0);
    while let Some(same) = differ.position(|differs| differs) {
        let length = WORD * (1 + differ.by_ref().take_while(|&differs| differs).count());
        at += WORD * same;
        out.extend([at as u16, length as u16].map(u16::to_ne_bytes).as_flattened());
        out.extend_from_slice(&new[at..at + length]);
        at += length + WORD;
    }
    out
}

/// # Safety
/// The buffers are at most four pages of `relation`, pinned and exclusively
/// locked. Each image has a page header, and zeros in its hole.
pub unsafe fn apply(relation: Relation, changes: &[Change]) {
    // SAFETY: the caller's promise. Nothing allocates in the critical section, and the fragments
    // outlive the record. An LSN opens a page as two halves, the high one first.
    unsafe {
        let page = |change: &Change| pg_sys::BufferGetPage(change.buffer).cast::<[u8; BLOCK]>();
        let delta = |change: &Change| {
            (!change.is_whole).then(|| fragments(&*page(change), &change.image.0))
        };
        let mut deltas =
            relation.needs_wal().then(|| changes.iter().map(delta).collect::<Vec<_>>());

        pg_sys::CritSectionCount += 1;
        for change in changes {
            *page(change) = change.image.0;
            pg!(MarkBufferDirty(change.buffer));
        }
        if let Some(deltas) = &mut deltas {
            pg!(XLogBeginInsert());
            for ((id, change), delta) in (0..).zip(changes).zip(deltas) {
                let whole = if change.is_whole { pg_sys::REGBUF_FORCE_IMAGE } else { 0 };
                pg!(
                    XLogRegisterBuffer(id, change.buffer, (pg_sys::REGBUF_STANDARD | whole) as u8,)
                );
                if let Some(delta) = delta {
                    pg!(XLogRegisterBufData(id, delta.as_mut_ptr().cast(), delta.len() as _));
                }
            }
            let lsn = pg!(XLogInsert(pg_sys::RmgrIds::RM_GENERIC_ID as u8, 0));
            for change in changes {
                page(change).cast::<[u32; 2]>().write([(lsn >> 32) as u32, lsn as u32]);
            }
        }
        pg_sys::CritSectionCount -= 1;
    }
}
