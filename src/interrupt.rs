//! Lets the host cancel long loops in the core.

use once_cell::sync::OnceCell;

static HOOK: OnceCell<fn()> = OnceCell::new();

/// Installs the host's check, which cancels by unwinding.
pub fn set_hook(hook: fn()) {
    HOOK.get_or_init(|| hook);
}

/// Unwinds if the host wants the work to stop. Cheap enough for every few microseconds of work.
#[inline]
pub fn check() {
    if let Some(hook) = HOOK.get() {
        hook();
    }
}

/// [`check`], on one step in 4,096 of a tight loop.
#[inline]
pub fn check_every(step: usize) {
    if step % 4096 == 4095 {
        check();
    }
}
