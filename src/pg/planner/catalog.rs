//! Our own functions, found by the extension's schema and never by `search_path`.

use std::ffi::CStr;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, Datum, Node, Oid, SysCacheIdentifier};

use super::nodes;

/// The schema that the extension is in.
#[derive(Clone, Copy)]
pub struct Schema(Oid);

impl Schema {
    /// The schema of one of our functions.
    pub fn of(function: Oid) -> Self {
        // SAFETY: a catalog look-up by OID.
        Self(unsafe { pg_sys::get_func_namespace(function) })
    }

    pub fn function(self, name: &CStr, types: &[Oid]) -> Oid {
        // SAFETY: the keys are a name, a vector of OIDs and an OID, as this cache wants.
        let function = unsafe {
            pg_sys::GetSysCacheOid(
                SysCacheIdentifier::PROCNAMEARGSNSP as i32,
                pg_sys::Anum_pg_proc_oid as i16,
                name.as_ptr().into(),
                pg_sys::buildoidvector(types.as_ptr(), types.len() as i32).into(),
                self.0.into(),
                0.into(),
            )
        };
        assert_ne!(function, Oid::INVALID, "function {name:?} of the extension is missing");
        function
    }

    /// A call to our function `name`, whose arguments have the very types that it declares.
    pub unsafe fn call(self, name: &CStr, arguments: &[*mut Node]) -> *mut Node {
        // SAFETY: the safety rule of `nodes` holds.
        unsafe {
            let function = self.function(name, &nodes::types(arguments));
            nodes::function_call(function, pg_sys::get_func_rettype(function), arguments)
        }
    }

    pub fn operator(self, name: &CStr, [left, right]: [Oid; 2]) -> Oid {
        // SAFETY: the keys are a name and three OIDs, as this cache wants.
        unsafe {
            pg_sys::GetSysCacheOid(
                SysCacheIdentifier::OPERNAMENSP as i32,
                pg_sys::Anum_pg_operator_oid as i16,
                name.as_ptr().into(),
                left.into(),
                right.into(),
                self.0.into(),
            )
        }
    }

    pub fn model_type(self) -> Oid {
        // SAFETY: a catalog look-up by OID.
        unsafe { pg_sys::get_func_rettype(self.function(c"tfidf_agg", &[pg_sys::TEXTOID])) }
    }
}

/// A function's name and its input arguments.
pub struct Signature<'a> {
    pub name: &'a CStr,
    pub types: Vec<Oid>,
    names: Vec<&'a CStr>,
}

impl Signature<'_> {
    pub fn of(function: Oid) -> Self {
        // SAFETY: the tuple is pinned while it is read. `get_func_arg_info` copies `count` types,
        // and as many names or none, into the current context; our inputs come before any outputs.
        unsafe {
            let name = CStr::from_ptr(pg_sys::get_func_name(function));
            let tuple =
                pg_sys::SearchSysCache1(SysCacheIdentifier::PROCOID as i32, function.into());
            let (mut types, mut names, mut modes) = (null_mut(), null_mut(), null_mut());
            pg_sys::get_func_arg_info(tuple, &mut types, &mut names, &mut modes);
            pg_sys::ReleaseSysCache(tuple);
            let count = pg_sys::get_func_nargs(function) as usize;
            let named = if names.is_null() { 0 } else { count };
            Self {
                name,
                types: std::slice::from_raw_parts(types, count).to_vec(),
                names: (0..named).map(|at| CStr::from_ptr(*names.add(at))).collect(),
            }
        }
    }

    pub fn position(&self, name: &CStr) -> Option<usize> {
        self.names.iter().position(|known| *known == name)
    }
}

/// Whether a function is one that PostgreSQL ships.
pub fn is_built_in(function: Oid) -> bool {
    function.to_u32() < pg_sys::FirstNormalObjectId
}

/// An OID column of the row that a cache finds by one key.
fn column_of(cache: SysCacheIdentifier::Type, column: u32, key: Datum) -> Oid {
    // SAFETY: callers name an OID column, and give the key that the cache wants.
    unsafe {
        pg_sys::GetSysCacheOid(cache as i32, column as i16, key, 0.into(), 0.into(), 0.into())
    }
}

fn language(function: Oid) -> u32 {
    column_of(SysCacheIdentifier::PROCOID, pg_sys::Anum_pg_proc_prolang, function.into()).to_u32()
}

pub fn is_written_in_sql(function: Oid) -> bool {
    const SQL_LANGUAGE: u32 = 14;
    language(function) == SQL_LANGUAGE
}

/// Whether a function is in the extension's schema and is written in C, as no ordinary user's
/// lookalike can be, or is an aggregate.
pub fn is_ours(function: Oid) -> bool {
    const INTERNAL_AND_C: [u32; 2] = [12, 13];
    let method = c"tfidf".as_ptr().into();
    let handler = column_of(SysCacheIdentifier::AMNAME, pg_sys::Anum_pg_am_amhandler, method);
    INTERNAL_AND_C.contains(&language(function)) && Schema::of(function).0 == Schema::of(handler).0
}
