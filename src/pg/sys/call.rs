//! One call of a SQL function: how it is entered, its result, and state that outlives it.

use std::any::Any;
use std::cell::Cell;

use pgrx::pg_sys::{self, Datum};

use super::error::{ContextLine, Report, or_raise};
use super::value::Made;
use super::{ffi, memory, text};

/// Defines functions for `CREATE FUNCTION … LANGUAGE c`. Each parameter is a [`Parameter`], and the
/// result is a `Result` of a [`Reply`]. A test holds the names and types equal to those in `pg_proc`.
macro_rules! sql_functions {
    ($(
        $(#[$doc:meta])*
        fn $name:ident($($parameter:ident: $type:ty),* $(,)?) -> $result:ty $body:block
    )*) => {$(
        $(#[$doc])*
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name(info: pgrx::pg_sys::FunctionCallInfo) -> pgrx::pg_sys::Datum {
            #[unsafe(export_name = concat!("pg_finfo_", stringify!($name)))]
            extern "C" fn version() -> &'static pgrx::pg_sys::Pg_finfo_record {
                &pgrx::pg_sys::Pg_finfo_record { api_version: 1 }
            }
            #[inline(always)]
            #[deny(unsafe_code)]
            #[allow(clippy::too_many_arguments, unused_mut)]
            fn body($(mut $parameter: $type),*) -> $result $body
            // SAFETY: PostgreSQL calls this with the arguments that the DDL declares.
            unsafe {
                $crate::pg::sys::call::run(info, |_call| {
                    let mut _position = 0;
                    $(let $parameter = _call.next(&mut _position);)*
                    body($($parameter),*)
                })
            }
        }
    )*};
}

/// # Safety
/// `info` is a call in progress, and this is the outermost Rust frame.
#[inline(always)]
pub unsafe fn run<R: Reply, E: Into<Report>>(
    info: pg_sys::FunctionCallInfo,
    body: impl FnOnce(&Call) -> Result<R, E>,
) -> Datum {
    // SAFETY: the caller's promise.
    unsafe {
        let reply = ffi::entry(
            #[inline(always)]
            || or_raise(body(&Call(info))).into_datum(),
        );
        (*info).isnull = reply.is_none();
        reply.unwrap_or(Datum::null())
    }
}

/// What a SQL function can take.
pub trait Parameter<'a> {
    /// False for what comes with the call itself, and is not declared in SQL.
    const IS_ARGUMENT: bool = true;

    /// # Safety
    /// The argument at `position` has this type in SQL, or the overload has no such argument.
    unsafe fn read(call: &'a Call, position: usize) -> Self;
}

pub struct Call(pg_sys::FunctionCallInfo);

impl<'a> Parameter<'a> for &'a Call {
    const IS_ARGUMENT: bool = false;

    #[inline]
    unsafe fn read(call: &'a Call, _: usize) -> Self {
        call
    }
}

impl Call {
    /// # Safety
    /// As for [`Parameter::read`].
    #[inline(always)]
    pub unsafe fn next<'a, P: Parameter<'a>>(&'a self, position: &mut usize) -> P {
        // SAFETY: the caller's promise.
        let parameter = unsafe { P::read(self, *position) };
        *position += usize::from(P::IS_ARGUMENT);
        parameter
    }

    pub(super) fn info(&self) -> pg_sys::FunctionCallInfo {
        self.0
    }

    #[inline]
    pub(super) fn argument_count(&self) -> usize {
        // SAFETY: the call is in progress.
        unsafe { (*self.0).nargs as usize }
    }

    /// `None` if the argument is NULL, or this overload has fewer.
    #[inline]
    pub(super) fn datum(&self, position: usize) -> Option<Datum> {
        // SAFETY: `nargs` arguments follow the header.
        let argument = unsafe { (*self.0).args.as_slice(self.argument_count()) }.get(position)?;
        (!argument.isnull).then_some(argument.value)
    }

    /// Runs `work` on what this place in the statement keeps from row to row. The state is taken
    /// out meanwhile, so an error drops it and no later call meets it half changed.
    #[inline(always)]
    pub fn with_state<T: Default + 'static, R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        type Slot = Cell<Option<Box<dyn Any>>>;
        // SAFETY: `fn_extra` is ours, and NULL until we point it at a slot that lives as long as
        // `fn_mcxt` does.
        let slot = unsafe {
            let function = (*self.0).flinfo;
            if (*function).fn_extra.is_null() {
                (*function).fn_extra = memory::keep((*function).fn_mcxt, Slot::default()).cast();
            }
            &*(*function).fn_extra.cast::<Slot>()
        };
        let mut state = slot.take().unwrap_or_else(|| Box::<T>::default());
        let result = work(state.downcast_mut().expect("a function has one type of state"));
        // The slot is empty unless the function has called itself from this very place.
        slot.set(Some(state));
        result
    }
}

/// A result or a column. `None` is NULL.
pub trait Reply {
    fn into_datum(self) -> Option<Datum>;
}

macro_rules! replies {
    ($($type:ty: $value:pat => $datum:expr),* $(,)?) => {$(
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
    (): () => Datum::null(),
    Made: made => made.0,
    ContextLine: line => line.0.into(),
    bool: flag => flag.into(),
    i32: number => number.into(),
    u64: count => count.into(),
    f64: number => number.to_bits().into(),
    &str: string => text::value(string.as_bytes()).0,
    String: string => text::value(string.as_bytes()).0,
    &[u8]: term => text::value(term).0,
}

impl<T: Reply> Reply for Option<T> {
    #[inline]
    fn into_datum(self) -> Option<Datum> {
        self?.into_datum()
    }
}
