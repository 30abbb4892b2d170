//! The server's settings, as they are now.

use pgrx::pg_sys;

macro_rules! settings {
    ($($(#[$doc:meta])* fn $name:ident() -> $type:ty = $value:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name() -> $type {
            // SAFETY: a backend has one thread.
            unsafe { $value }
        }
    )*};
}

unsafe extern "C" {
    static mut autovacuum_work_mem: i32;
}

settings! {
    /// `work_mem`, in bytes.
    fn work_memory() -> usize = pg_sys::work_mem as usize * 1024;
    /// What a build or a merge may use, in bytes.
    fn maintenance_memory() -> usize = {
        let is_autovacuum = pg_sys::MyBackendType == pg_sys::BackendType::B_AUTOVAC_WORKER;
        match is_autovacuum && autovacuum_work_mem > 0 {
            true => autovacuum_work_mem as usize * 1024,
            false => pg_sys::maintenance_work_mem as usize * 1024,
        }
    };
    /// `shared_buffers`, in pages.
    fn shared_buffers() -> usize = pg_sys::NBuffers as usize;
    fn is_serializable() -> bool = pg_sys::XactIsoLevel == pg_sys::XACT_SERIALIZABLE as i32;
    fn allows_index_only_scans() -> bool = pg_sys::enable_indexonlyscan;
    fn allows_index_scans() -> bool = pg_sys::enable_indexscan;
    fn cpu_tuple_cost() -> f64 = pg_sys::cpu_tuple_cost;
    fn cpu_operator_cost() -> f64 = pg_sys::cpu_operator_cost;
    fn cpu_index_tuple_cost() -> f64 = pg_sys::cpu_index_tuple_cost;
}

/// Eight bytes that nobody can foresee.
pub fn random() -> u64 {
    let mut number = 0u64;
    // SAFETY: this fills the eight bytes that it is given.
    assert!(unsafe { pg!(pg_strong_random((&raw mut number).cast(), 8)) });
    number
}
