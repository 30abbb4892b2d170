//! The one place where text passes between the database's encoding and UTF-8.

use std::borrow::Cow;
use std::ffi::CStr;
use std::sync::OnceLock;

use pgrx::pg_sys::{self, Datum};

use super::value::{Buffer, HEADER, Made, Value};
use crate::error::Result;
use crate::{analysis, interrupt};

const UTF8: i32 = pg_sys::pg_enc::PG_UTF8 as i32;

/// It is set before any SQL runs, and never changes.
#[inline]
fn encoding() -> i32 {
    static FOUND: OnceLock<i32> = OnceLock::new();
    // SAFETY: this reads a global.
    *FOUND.get_or_init(|| unsafe { pg!(GetDatabaseEncoding()) })
}

/// Text of the database as UTF-8. A converted copy lives in the current memory context. A `tfidf_doc` is
/// UTF-8 in any database.
#[inline]
pub fn from_server(mut bytes: &[u8]) -> &str {
    if encoding() != UTF8 && !bytes.is_ascii() && !analysis::fields::has_fields(bytes) {
        // SAFETY: this returns its argument, or a C string in the current context.
        unsafe {
            let converted = pg!(pg_server_to_any(bytes.as_ptr().cast(), bytes.len() as i32, UTF8));
            if converted.cast_const() != bytes.as_ptr().cast() {
                bytes = CStr::from_ptr(converted).to_bytes();
            }
        }
    }
    simdutf8::basic::from_utf8(bytes).unwrap_or_else(|_| {
        // SAFETY: the pointer and length are a slice's. This raises PostgreSQL's own error.
        unsafe { pg!(pg_verify_mbstr(UTF8, bytes.as_ptr().cast(), bytes.len() as i32, false)) };
        unreachable!("PostgreSQL accepts text that is not UTF-8")
    })
}

/// UTF-8 in the database's encoding. Folding can make a character that the encoding lacks: then
/// the first of its `stand_ins` that fits is used, or else a JSON escape.
#[inline]
fn encode<I: Iterator<Item = String>>(text: &[u8], stand_ins: fn(char) -> I) -> Cow<'_, [u8]> {
    if encoding() == UTF8 || encoding() == pg_sys::pg_enc::PG_SQL_ASCII as i32 || text.is_ascii() {
        return Cow::Borrowed(text);
    }
    let text = String::from_utf8_lossy(text);
    let (mut rest, mut out) = (&*text, Vec::new());
    while !rest.is_empty() {
        interrupt::check();
        let piece = &rest[..rest.floor_char_boundary(4096)];
        let done = convert(piece, &mut out);
        rest = &rest[done..];
        let Some(c) = piece[done..].chars().next() else {
            continue;
        };
        let fits = |text: &String| convert(text, &mut Vec::new()) == text.len();
        let escape =
            || c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect();
        convert(&stand_ins(c).find(fits).unwrap_or_else(escape), &mut out);
        rest = &rest[c.len_utf8()..];
    }
    Cow::Owned(out)
}

/// Appends as much of `text` as the database's encoding has, and returns how many bytes that was.
fn convert(text: &str, out: &mut Vec<u8>) -> usize {
    let mut space = vec![0u8; pg_sys::MAX_CONVERSION_GROWTH as usize * text.len() + 1];
    // SAFETY: both buffers come with their lengths, and the output ends with a zero.
    unsafe {
        let done = pg!(pg_do_encoding_conversion_buf(
            pg!(FindDefaultConversionProc(UTF8, encoding())),
            UTF8,
            encoding(),
            text.as_ptr().cast_mut(),
            text.len() as i32,
            space.as_mut_ptr(),
            space.len() as i32,
            true,
        ));
        out.extend_from_slice(CStr::from_ptr(space.as_ptr().cast()).to_bytes());
        done as usize
    }
}

/// UTF-8 in the database's encoding, with stand-ins for what that lacks.
#[inline]
pub fn to_server(text: &[u8]) -> Cow<'_, [u8]> {
    encode(text, analysis::stand_ins)
}

/// A `text` value.
#[inline]
pub fn value(text: &[u8]) -> Made {
    Made::new(&to_server(text))
}

/// A name from the catalogs, as UTF-8.
pub fn from_name(name: &CStr) -> String {
    from_server(name.to_bytes()).to_owned()
}

/// A `cstring` value, from JSON or ASCII. It reads back as the same characters.
pub fn cstring(mut text: Buffer) -> Result<Made> {
    if let Cow::Owned(converted) = encode(text.bytes(), |_| std::iter::empty()) {
        text = Buffer::new("text");
        text.push(&converted)?;
    }
    text.push(&[0])?;
    Ok(text.leak())
}

/// A `text[]` value, of the elements that `fill` gives to its argument.
pub fn array(fill: impl FnOnce(&mut dyn FnMut(&[u8]))) -> Result<Made> {
    let (mut array, mut length) = (Buffer::array("array of terms")?, 0);
    fill(&mut |text| {
        let text = to_server(text);
        let size = HEADER + text.len();
        let space = super::error::or_raise(array.grow(size.next_multiple_of(4)));
        space[HEADER..size].copy_from_slice(&text);
        // SAFETY: the space is `size` bytes or more, at a multiple of 4 in an aligned buffer.
        unsafe { pgrx::varlena::set_varsize_4b(space.as_mut_ptr().cast(), size as i32) };
        length += 1;
    });
    Ok(array.into_array(pg_sys::TEXTOID, length))
}

/// The elements of an array that are not NULL.
///
/// # Safety
/// `array` has elements with the bytes of `text`. It and the current memory context outlive `'a`.
pub(super) unsafe fn elements<'a>(array: Datum) -> impl Iterator<Item = &'a str> {
    let (mut values, mut nulls, mut count) = (std::ptr::null_mut(), std::ptr::null_mut(), 0);
    // SAFETY: this allocates `count` values and flags. The values point into the array.
    let (values, nulls) = unsafe {
        let array = pg!(pg_detoast_datum(array.cast_mut_ptr())).cast::<pg_sys::ArrayType>();
        let align = pg_sys::TYPALIGN_INT as _;
        pg!(deconstruct_array(
            array,
            (*array).elemtype,
            -1,
            false,
            align,
            &mut values,
            &mut nulls,
            &mut count,
        ));
        (
            std::slice::from_raw_parts(values, count as usize),
            std::slice::from_raw_parts(nulls, count as usize),
        )
    };
    values.iter().zip(nulls).filter(|(_, null)| !**null).enumerate().map(|(step, (&value, _))| {
        interrupt::check_every(step);
        // SAFETY: each element is a `text` inside the array.
        from_server(unsafe { Value::new(value).contents() })
    })
}
