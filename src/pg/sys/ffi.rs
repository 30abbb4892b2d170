//! Crossing between PostgreSQL, whose errors jump, and Rust, whose errors unwind.
//!
//! [`guard`] surrounds each call into PostgreSQL. It stops the jump, leaves the error on
//! PostgreSQL's stack and unwinds. [`entry`] surrounds each call from PostgreSQL, and there the jump
//! goes on. So an error is never copied or rebuilt: it keeps all its fields, and needs no memory.
//! pgrx's own boundary rebuilds errors, which is why only its types and constants are used.

use std::alloc::Layout;
use std::any::Any;
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::io::Write;
use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};

use pgrx::{PgLogLevel, PgSqlErrorCode, pg_sys};

/// Calls a function of PostgreSQL under [`guard`]. Its type is that of pgrx's binding.
macro_rules! pg {
    (@any $argument:expr) => { _ };
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let binding: unsafe fn($(pg!(@any $argument)),*) -> _ = pgrx::pg_sys::$name;
        let address = {
            unsafe extern "C-unwind" {
                fn $name();
            }
            $name as *const ()
        };
        $crate::pg::sys::ffi::Binding::call(binding, address, ($($argument,)*))
    }};
}

/// Declares functions of PostgreSQL that pgrx has no binding for. They are called under [`guard`].
macro_rules! unbound {
    ($($(#[$link:meta])* fn $name:ident($($argument:ident: $type:ty),* $(,)?) -> $result:ty;)*) => {$(
        #[allow(non_snake_case)]
        unsafe fn $name($($argument: $type),*) -> $result {
            unsafe extern "C-unwind" {
                $(#[$link])*
                fn $name($($argument: $type),*) -> $result;
            }
            // SAFETY: the caller answers for the arguments, and the closure has nothing to drop.
            unsafe { $crate::pg::sys::ffi::guard(|| $name($($argument),*)) }
        }
    )*};
}

/// The type of a binding, which says how to call the C function behind it.
pub trait Binding {
    type Arguments;
    type Output;

    /// # Safety
    /// `address` is the C function that `self` binds, and the arguments are what it expects.
    unsafe fn call(self, address: *const (), arguments: Self::Arguments) -> Self::Output;
}

macro_rules! bindings {
    () => { bindings!(@one); };
    ($first:ident $($rest:ident)*) => {
        bindings!(@one $first $($rest)*);
        bindings!($($rest)*);
    };
    (@one $($type:ident)*) => {
        impl<R, $($type),*> Binding for unsafe fn($($type),*) -> R {
            type Arguments = ($($type,)*);
            type Output = R;

            #[inline(always)]
            #[allow(non_snake_case)]
            unsafe fn call(self, address: *const (), ($($type,)*): Self::Arguments) -> R {
                // SAFETY: the caller's promise. Arguments of C functions have nothing to drop.
                unsafe {
                    let function: unsafe extern "C-unwind" fn($($type),*) -> R = std::mem::transmute(address);
                    guard(|| function($($type),*))
                }
            }
        }
    };
}

bindings!(A B C D E F G H I J K);

/// Why Rust is unwinding, unless it is a bug.
struct Raised;
struct OutOfMemory;

/// Unwinding allocates a little. This much is freed first, so that it can when memory has run out.
const RESERVE_BYTES: usize = 64 << 10;

thread_local! {
    static RESERVE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
    static FAILED_REQUEST: Cell<usize> = const { Cell::new(0) };
}

fn set_reserve_aside() {
    let mut reserve = RESERVE.take();
    _ = reserve.try_reserve_exact(RESERVE_BYTES);
    RESERVE.set(reserve);
}

#[cold]
fn unwind(cause: impl Any + Send) -> ! {
    drop(RESERVE.take());
    panic::resume_unwind(Box::new(cause))
}

/// Makes a failed allocation an error, and logs each of our own bugs in case it aborts.
pub fn install() {
    set_reserve_aside();
    std::alloc::set_alloc_error_hook(|layout: Layout| {
        FAILED_REQUEST.set(layout.size());
        unwind(OutOfMemory)
    });
    panic::set_hook(Box::new(|bug| _ = writeln!(std::io::stderr(), "tfidf {bug}")));
}

/// Gives `None` if `call` raises an error, which is then still on PostgreSQL's stack.
///
/// # Safety
/// As for [`guard`].
#[inline(always)]
unsafe fn stop_jump<R>(call: impl FnOnce() -> R) -> Option<R> {
    let mut result = MaybeUninit::uninit();
    // SAFETY: this is `PG_TRY`. The buffer is PostgreSQL's handler only while its frame is live.
    unsafe {
        let (handler, context) = (pg_sys::PG_exception_stack, pg_sys::error_context_stack);
        let memory = pg_sys::CurrentMemoryContext;
        let jumped = cee_scape::call_with_sigsetjmp(false, |buffer| {
            pg_sys::PG_exception_stack = std::ptr::from_ref(buffer).cast_mut().cast();
            result.write(call());
            0
        });
        pg_sys::PG_exception_stack = handler;
        if jumped == 0 {
            return Some(result.assume_init());
        }
        (pg_sys::error_context_stack, pg_sys::CurrentMemoryContext) = (context, memory);
        None
    }
}

/// Runs a call into PostgreSQL, and unwinds if it raises an error.
///
/// # Safety
/// `call` does not unwind, and holds nothing that needs dropping.
#[inline(always)]
pub unsafe fn guard<R>(call: impl FnOnce() -> R) -> R {
    // SAFETY: the caller's promise.
    unsafe { stop_jump(call) }.unwrap_or_else(|| unwind(Raised))
}

/// [`guard`], but an error of this `code`, or of the class that it names, is forgotten, and gives `None`.
///
/// # Safety
/// As for [`guard`]. When it fails so, `call` holds nothing that only an abort would free.
pub unsafe fn guard_unless<R>(code: PgSqlErrorCode, call: impl FnOnce() -> R) -> Option<R> {
    // SAFETY: the caller's promise. Raising an error zeroes the count of holds on interrupts.
    unsafe {
        let holds = pg_sys::InterruptHoldoffCount;
        let result = stop_jump(call);
        if result.is_none() {
            // The first two characters, of six bits each, are the class.
            let raised = pg!(geterrcode());
            if ![raised, raised & 0xfff].contains(&(code as c_int)) {
                unwind(Raised);
            }
            pg!(FlushErrorState());
            pg_sys::InterruptHoldoffCount = holds;
        }
        result
    }
}

/// Runs the body of a function that PostgreSQL calls, and raises an error if it unwinds.
///
/// # Safety
/// No Rust frame between here and PostgreSQL has anything to drop.
#[inline(always)]
pub unsafe fn entry<R>(body: impl FnOnce() -> R) -> R {
    match panic::catch_unwind(AssertUnwindSafe(body)) {
        Ok(result) => result,
        // SAFETY: the caller's promise.
        Err(cause) => unsafe { jump(cause) },
    }
}

/// # Safety
/// As for [`entry`].
#[cold]
unsafe fn jump(cause: Box<dyn Any + Send>) -> ! {
    unsafe extern "C-unwind" {
        fn pg_re_throw() -> !;
    }
    let (is_raised, is_out_of_memory) = (cause.is::<Raised>(), cause.is::<OutOfMemory>());
    // The words are put on the stack, since the heap may be full and nothing can be dropped later.
    let mut words = [0u8; 512];
    let mut space = &mut words[..511];
    if is_out_of_memory {
        _ = write!(space, "Failed on request of size {} in tfidf.", FAILED_REQUEST.get());
    } else if !is_raised {
        let bug = cause.downcast_ref::<String>().map(String::as_str);
        let bug = bug.or_else(|| cause.downcast_ref::<&str>().copied()).unwrap_or_default();
        _ = write!(space, "{}", bug.escape_default());
    }
    drop(cause);
    set_reserve_aside();
    let detail = CStr::from_bytes_until_nul(&words).ok();
    let (code, message) = match is_out_of_memory {
        true => (PgSqlErrorCode::ERRCODE_OUT_OF_MEMORY, c"out of memory"),
        false => (PgSqlErrorCode::ERRCODE_INTERNAL_ERROR, c"tfidf has met a bug of its own"),
    };
    // SAFETY: the caller's promise, and this frame has nothing left to drop.
    unsafe {
        if !is_raised {
            ereport(PgLogLevel::ERROR, code, message, detail, None);
        }
        // Handlers count on being in this context, where raising an error leaves them.
        pg_sys::CurrentMemoryContext = pg_sys::ErrorContext;
        pg_re_throw()
    }
}

/// What PostgreSQL's `ereport` expands to.
///
/// # Safety
/// For an error, as for [`entry`], or else under [`guard`].
pub unsafe fn ereport(
    level: PgLogLevel,
    code: PgSqlErrorCode,
    message: &CStr,
    detail: Option<&CStr>,
    hint: Option<&CStr>,
) {
    unsafe extern "C-unwind" {
        fn errstart(level: c_int, domain: *const c_char) -> bool;
        fn errcode(code: c_int) -> c_int;
        fn errmsg(format: *const c_char, ...) -> c_int;
        fn errdetail(format: *const c_char, ...) -> c_int;
        fn errhint(format: *const c_char, ...) -> c_int;
        fn errfinish(file: *const c_char, line: c_int, function: *const c_char);
    }
    // SAFETY: the caller's promise, and there is a C string for each `%s`.
    unsafe {
        if errstart(level as c_int, std::ptr::null()) {
            errcode(code as c_int);
            errmsg(c"%s".as_ptr(), message.as_ptr());
            detail.map(|detail| errdetail(c"%s".as_ptr(), detail.as_ptr()));
            hint.map(|hint| errhint(c"%s".as_ptr(), hint.as_ptr()));
            errfinish(c"ffi.rs".as_ptr(), line!() as c_int, c"tfidf".as_ptr());
        }
    }
}

/// Unwinds if the statement has been cancelled.
#[inline]
pub fn check_for_interrupts() {
    // SAFETY: this is `CHECK_FOR_INTERRUPTS`. A signal handler sets the flag.
    unsafe {
        if (&raw const pg_sys::InterruptPending).read_volatile() != 0 {
            pg!(ProcessInterrupts());
        }
    }
}

/// For a recursive function: unwinds if the stack is nearly used up, or the statement cancelled.
pub fn check_depth() {
    check_for_interrupts();
    // SAFETY: it takes no arguments.
    unsafe { pg!(check_stack_depth()) }
}
