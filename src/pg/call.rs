//! One call of a SQL function: its arguments, its result, and state that outlives it.

use std::any::Any;
use std::ffi::CStr;

use pgrx::pg_sys::{self, Datum};

use super::{memory, text};
use crate::analysis::{Analyzer, Document};
use crate::error::{Error, Result};
use crate::terms::Term;

/// Defines a function for `CREATE FUNCTION … LANGUAGE c`. Its body gets a [`Call`], and gives
/// `Result<impl Reply>`. The DDL must declare the arguments that the body reads.
macro_rules! sql_function {
    ($(#[$doc:meta])* fn $name:ident($call:pat) $body:block) => {
        $(#[$doc])*
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name(info: pgrx::pg_sys::FunctionCallInfo) -> pgrx::pg_sys::Datum {
            #[unsafe(export_name = concat!("pg_finfo_", stringify!($name)))]
            extern "C" fn version() -> &'static pgrx::pg_sys::Pg_finfo_record {
                &pgrx::pg_sys::Pg_finfo_record { api_version: 1 }
            }
            let body = $crate::pg::call::body(|$call| $body);
            // SAFETY: PostgreSQL calls this with the arguments that the DDL declares.
            unsafe { $crate::pg::call::run(info, body) }
        }
    };
}

/// Declares functions of PostgreSQL that pgrx has no binding for. Their errors unwind, as usual.
macro_rules! server_functions {
    ($($(#[$link:meta])* $visibility:vis fn $name:ident($($argument:ident: $type:ty),* $(,)?) -> $result:ty;)*) => {$(
        #[allow(non_snake_case)]
        $visibility unsafe fn $name($($argument: $type),*) -> $result {
            unsafe extern "C-unwind" {
                $(#[$link])*
                fn $name($($argument: $type),*) -> $result;
            }
            // SAFETY: the caller answers for the arguments, and the closure has nothing to drop.
            unsafe { pgrx::pg_sys::ffi::pg_guard_ffi_boundary(|| $name($($argument),*)) }
        }
    )*};
}

/// Gives a closure the type of a function's body.
#[inline(always)]
pub fn body<R, F: FnOnce(&Call) -> Result<R>>(body: F) -> F {
    body
}

/// # Safety
/// `info` is a call in progress, whose arguments have the types that `body` reads them as.
#[inline(always)]
pub unsafe fn run<R: Reply>(
    info: pg_sys::FunctionCallInfo,
    body: impl FnOnce(&Call) -> Result<R>,
) -> Datum {
    let guarded = || {
        body(&Call(info))
            .map(Reply::into_datum)
            .map_err(|error| super::error::word(error).for_server())
    };
    // SAFETY: this is the outermost Rust frame, where a panic must become an error, and where
    // nothing is left to drop. `info` is valid until we return.
    unsafe {
        let reply =
            pg_sys::panic::pgrx_extern_c_guard(guarded).unwrap_or_else(|error| error.throw());
        (*info).isnull = reply.is_none();
        reply.unwrap_or(Datum::null())
    }
}

/// A result or a column. `None` is NULL.
pub trait Reply {
    fn into_datum(self) -> Option<Datum>;
}

macro_rules! replies {
    ($($type:ty: $value:ident => $datum:expr),* $(,)?) => {$(
        impl Reply for $type {
            #[inline]
            fn into_datum(self) -> Option<Datum> {
                let $value = self;
                Some($datum)
            }
        }
    )*};
}

// Counts are `bigint`. Byte strings are terms, which are text.
replies! {
    Datum: datum => datum,
    bool: flag => flag.into(),
    i32: number => number.into(),
    u64: count => count.into(),
    f64: number => number.to_bits().into(),
    &str: string => text::datum(string.as_bytes()),
    String: string => text::datum(string.as_bytes()),
    &[u8]: term => text::datum(term),
}

impl<T: Reply> Reply for Option<T> {
    #[inline]
    fn into_datum(self) -> Option<Datum> {
        self?.into_datum()
    }
}

pub struct Call(pg_sys::FunctionCallInfo);

/// A `text` or `text[]` argument.
pub enum Doc<'a> {
    Text(&'a str),
    Terms(Vec<Term<'a>>),
}

impl Doc<'_> {
    /// `analyzer` is `None` where the model was made from arrays.
    #[inline]
    pub fn under<'a>(&'a self, analyzer: Option<&'a Analyzer>) -> Result<Document<'a>> {
        match (self, analyzer) {
            (Self::Text(text), Some(analyzer)) => Ok(Document::Text(analyzer, text)),
            (Self::Text(_), None) => Err(Error::TextForArrayModel),
            (Self::Terms(terms), _) => Ok(Document::Terms(terms)),
        }
    }
}

/// Which overload was called.
#[derive(Clone, Copy, PartialEq)]
pub enum DocType {
    Text,
    Array,
}

impl Call {
    pub fn info(&self) -> pg_sys::FunctionCallInfo {
        self.0
    }

    #[inline]
    pub fn argument_count(&self) -> usize {
        // SAFETY: the call is in progress.
        unsafe { (*self.0).nargs as usize }
    }

    /// `None` if the argument is NULL, or this overload has fewer.
    #[inline]
    pub fn datum(&self, index: usize) -> Option<Datum> {
        // SAFETY: `nargs` arguments follow the header.
        let argument = unsafe { (*self.0).args.as_slice(self.argument_count()) }.get(index)?;
        (!argument.isnull).then_some(argument.value)
    }

    pub fn flag(&self, index: usize) -> Option<bool> {
        self.datum(index).map(|datum| datum.value() as u8 != 0)
    }

    pub fn bigint(&self, index: usize) -> Option<i64> {
        self.datum(index).map(|datum| datum.value() as i64)
    }

    /// A `bigint` that must not be negative.
    pub fn count(&self, index: usize, name: &'static str) -> Result<Option<usize>> {
        let count = self.bigint(index).map(usize::try_from).transpose();
        count.map_err(|_| Error::bad_value(name, "must be 0 or more"))
    }

    pub fn float(&self, index: usize) -> Option<f64> {
        self.datum(index).map(|datum| f64::from_bits(datum.value() as u64))
    }

    /// The contents of a variable-length argument, detoasted.
    #[inline]
    pub fn bytes(&self, index: usize) -> Option<&[u8]> {
        // SAFETY: the DDL makes it a varlena. It, or its detoasted copy, outlives the call.
        self.datum(index).map(|datum| unsafe { memory::contents(datum) })
    }

    #[inline]
    pub fn text(&self, index: usize) -> Option<&str> {
        self.bytes(index).map(text::from_server)
    }

    /// [`Self::text`], for an argument that is usually a column being scanned.
    #[inline]
    pub fn column(&self, index: usize) -> Option<&str> {
        self.bytes(index).inspect(|bytes| memory::prefetch_next_row(bytes)).map(text::from_server)
    }

    pub fn cstring(&self, index: usize) -> Option<&str> {
        // SAFETY: the DDL makes it a C string, which outlives the call.
        let bytes = |datum: Datum| unsafe { CStr::from_ptr(datum.cast_mut_ptr()) }.to_bytes();
        self.datum(index).map(bytes).map(text::from_server)
    }

    /// What is left of the message that a receive function was given.
    pub fn message(&self, index: usize) -> &[u8] {
        let Some(buffer) = self.datum(index) else {
            return &[];
        };
        // SAFETY: a receive function's `internal` is a StringInfo, and this takes what it has left.
        unsafe {
            let buffer: pg_sys::StringInfo = buffer.cast_mut_ptr();
            let length = (*buffer).len - (*buffer).cursor;
            std::slice::from_raw_parts(
                pg_sys::pq_getmsgbytes(buffer, length).cast(),
                length as usize,
            )
        }
    }

    /// The elements of a `text[]` that are not NULL.
    pub fn texts(&self, index: usize) -> Option<impl Iterator<Item = &str>> {
        // SAFETY: the DDL makes it a `text[]`, which outlives the call.
        self.datum(index).map(|datum| unsafe { text::elements(datum) })
    }

    #[inline]
    pub fn doc(&self, index: usize, doc_type: DocType) -> Option<Doc<'_>> {
        match doc_type {
            DocType::Text => self.column(index).map(Doc::Text),
            DocType::Array => {
                self.texts(index).map(|texts| Doc::Terms(texts.map(Term::from).collect()))
            }
        }
    }

    /// Runs `work` on what this place in the statement keeps from row to row.
    #[inline]
    pub fn with_state<T: Default + 'static, R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: `fn_extra` is ours, and NULL until we point it at a box that lives as long as
        // `fn_mcxt` does. One place is never called again while it runs, so the borrow is unique.
        let state: &mut Box<dyn Any> = unsafe {
            let function = (*self.0).flinfo;
            if (*function).fn_extra.is_null() {
                let state: Box<dyn Any> = Box::<T>::default();
                (*function).fn_extra = memory::keep((*function).fn_mcxt, state).cast();
            }
            &mut *(*function).fn_extra.cast()
        };
        work(state.downcast_mut().expect("a function has one type of state"))
    }
}
