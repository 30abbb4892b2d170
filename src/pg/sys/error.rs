//! Errors, warnings and notices of our own.

use std::ffi::{CStr, CString, c_char, c_int, c_void};

use pgrx::{PgLogLevel, PgSqlErrorCode, pg_sys};

use super::{ffi, text};

/// A message for the client. An empty detail or hint is left out.
pub struct Report {
    code: PgSqlErrorCode,
    message: String,
    detail: String,
    hint: String,
}

impl Report {
    pub fn new(code: PgSqlErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), detail: String::new(), hint: String::new() }
    }

    pub fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: hint.into(), ..self }
    }

    /// Raises it as an error, which unwinds.
    #[cold]
    pub fn raise(self) -> ! {
        self.send(PgLogLevel::ERROR);
        unreachable!("an error does not return")
    }

    pub fn warn(self) {
        self.send(PgLogLevel::WARNING);
    }

    pub fn notify(self) {
        self.send(PgLogLevel::NOTICE);
    }

    fn send(self, level: PgLogLevel) {
        let [message, detail, hint] = [self.message, self.detail, self.hint].map(|words| {
            let words = text::to_server(words.replace('\0', "\\0").as_bytes()).into_owned();
            CString::new(words).unwrap_or_default()
        });
        let [detail, hint] =
            [&detail, &hint].map(|words| Some(words.as_c_str()).filter(|words| !words.is_empty()));
        // SAFETY: the closure only borrows.
        unsafe { ffi::guard(|| ffi::ereport(level, self.code, &message, detail, hint)) }
    }
}

/// The value, or else the error is raised.
#[inline]
pub fn or_raise<T>(result: Result<T, impl Into<Report>>) -> T {
    result.unwrap_or_else(|error| error.into().raise())
}

/// A line of context that errors get, from when it is pushed until it is popped.
pub struct ContextLine(pub(super) *mut pg_sys::ErrorContextCallback);

impl ContextLine {
    /// It must be popped before the expression that is being evaluated ends. After an error,
    /// whoever handles that restores the stack.
    pub fn push(line: &'static CStr) -> Self {
        unsafe extern "C-unwind" fn add(line: *mut c_void) {
            unsafe extern "C-unwind" {
                fn errcontext_msg(format: *const c_char, ...) -> c_int;
            }
            // SAFETY: this runs while an error is being raised, with the static string.
            unsafe { errcontext_msg(c"%s".as_ptr(), line) };
        }
        // SAFETY: the record is in the row's memory, which outlasts the expression.
        unsafe {
            let record = pg!(palloc(size_of::<pg_sys::ErrorContextCallback>())).cast();
            let (previous, arg) = (pg_sys::error_context_stack, line.as_ptr().cast_mut().cast());
            std::ptr::write(
                record,
                pg_sys::ErrorContextCallback { previous, callback: Some(add), arg },
            );
            pg_sys::error_context_stack = record;
            Self(record)
        }
    }

    pub fn pop(self) {
        // SAFETY: this is a record that `push` made for the expression under way.
        unsafe { pg_sys::error_context_stack = (*self.0).previous };
    }
}
