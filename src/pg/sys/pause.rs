//! Pause points: named places where a test holds or fails a backend, to make a race certain.
//!
//! They exist only under the `pause-points` feature. A session chooses one with `test.pause`:
//!
//! - `name` waits there while another session holds the advisory lock 1.
//! - `name:N` raises "no space left on device" on reaching it for the Nth time, or each time if N is 0.
//! - `name!N` instead gets the signal that a client's cancel sends.

#[cfg(not(feature = "pause-points"))]
#[inline]
pub fn at(_: &str) {}

#[cfg(feature = "pause-points")]
pub fn at(name: &str) {
    use std::cell::Cell;
    use std::ffi::CStr;

    use pgrx::{PgSqlErrorCode, pg_sys};

    const GATE: i64 = 1;
    thread_local!(static PASSES: Cell<u32> = const { Cell::new(0) });

    // SAFETY: the result is null, or a string that lasts until the setting next changes.
    let setting = unsafe {
        let setting = pg!(GetConfigOption(c"test.pause".as_ptr(), true, false));
        if setting.is_null() { "" } else { CStr::from_ptr(setting).to_str().unwrap_or_default() }
    };
    let Some(action) = setting.strip_prefix(name) else { return };
    match action.split_at_checked(1) {
        None => {
            for function in
                [pg_sys::F_PG_ADVISORY_LOCK_SHARED_INT8, pg_sys::F_PG_ADVISORY_UNLOCK_SHARED_INT8]
            {
                // SAFETY: both functions take one bigint.
                unsafe {
                    pg!(OidFunctionCall1Coll(function.into(), pg_sys::Oid::INVALID, GATE.into()))
                };
            }
        }
        Some((kind @ (":" | "!"), nth)) => {
            PASSES.set(PASSES.get() + 1);
            if nth == "0" || nth.parse() == Ok(PASSES.get()) {
                PASSES.set(0);
                if kind == ":" {
                    let code = PgSqlErrorCode::ERRCODE_DISK_FULL;
                    super::error::Report::new(code, "no space left on device").raise();
                }
                // SAFETY: the backend's handler only sets flags.
                unsafe { libc::raise(libc::SIGINT) };
            }
        }
        Some(_) => {}
    }
}
