//! Hands what one connection's sweeps have found to others, which then need only catch up.
//!
//! A copy is as good as a connection's own memory of an earlier snapshot, and is used the same way.

use std::hash::{Hash, Hasher};

use xxhash_rust::xxh3::Xxh3Default;

use super::checks::Checks;
use crate::budget::Footprint;
use crate::index::Hidden;
use crate::pg::sys::board::{self, Key};
use crate::pg::sys::snapshot::Horizon;

/// Fewer pages are checked in about the time that it takes to map a copy.
const FEW_PAGES: usize = 16;
/// A post is renewed when catching up has cost a page's check for each so many of its bytes. A
/// newcomer pays several times what we did, as it has yet to map each buffer that it touches.
const BYTES_FOR_A_PAGE: usize = 12 << 10;
/// Forgetting this many pages takes about as long as checking one.
const FORGOTTEN_FOR_A_PAGE: usize = 4;

/// Two releases can run side by side during an upgrade, and need not agree on a layout.
fn key_of(build: impl Hash) -> Key {
    let mut hasher = Xxh3Default::new();
    (env!("CARGO_PKG_VERSION"), build).hash(&mut hasher);
    [hasher.finish(), (hasher.digest128() >> 64) as u64]
}

/// What was posted for `build`, if it helps a snapshot of `horizon` that has `pages` to check.
pub fn take(build: impl Hash, horizon: &Horizon, pages: usize) -> Option<(Checks, Hidden)> {
    if pages < FEW_PAGES {
        return None;
    }
    board::read(key_of(build), |[then, checks, hidden]| {
        Horizon::from_words(then).filter(|then| horizon.follows(then))?;
        let checks = Checks::from_words(checks)?;
        if checks.page_count() > pages * FORGOTTEN_FOR_A_PAGE {
            return None;
        }
        Some((checks, Hidden::from_words(hidden)?))
    })
}

/// Posts what is right for `horizon`, if the last post has fallen far enough behind.
pub fn offer(build: impl Hash, horizon: &Horizon, checks: &mut Checks, hidden: &Hidden) {
    if checks.effort() < FEW_PAGES || checks.page_count() < FEW_PAGES {
        return;
    }
    let bytes = checks.bytes() + hidden.memory();
    if checks.effort() < (bytes / BYTES_FOR_A_PAGE).min(checks.page_count()) {
        return;
    }
    checks.forget_effort();
    // A post is about half the size, or more, of what it is made from.
    if board::has_room_for(bytes / 2)
        && let Some(checks) = checks.to_words()
    {
        board::post(key_of(build), [&horizon.to_words(), &checks, &hidden.to_words()]);
    }
}
