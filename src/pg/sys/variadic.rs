//! `VARIADIC "any"` arguments that hold text: strings, arrays of them, and `jsonb`.

use std::ffi::CStr;

use pgrx::pg_sys::{self, Datum, JsonbIteratorToken, Oid, jbvType};

use super::call::{Call, Parameter};
use super::value::Value;
use super::{ffi, text};

/// The ways in which a type holds text.
#[derive(Clone, Copy, PartialEq)]
pub enum Textual {
    /// A literal that has been given no type.
    Literal,
    String,
    Array,
    Jsonb,
}

impl Textual {
    /// A domain is as its base type.
    #[inline]
    pub fn of(type_id: Oid) -> Option<Self> {
        match type_id {
            pg_sys::UNKNOWNOID => Some(Self::Literal),
            pg_sys::TEXTOID | pg_sys::VARCHAROID => Some(Self::String),
            pg_sys::TEXTARRAYOID | pg_sys::VARCHARARRAYOID => Some(Self::Array),
            pg_sys::JSONBOID => Some(Self::Jsonb),
            // SAFETY: look-ups by OID.
            _ => match unsafe { [pg!(getBaseType(type_id)), pg!(get_element_type(type_id))] } {
                [base, _] if base != type_id => Self::of(base),
                [_, Oid::INVALID] => None,
                [_, element] => {
                    Self::of(element).filter(|&it| it == Self::String).map(|_| Self::Array)
                }
            },
        }
    }
}

/// One of the arguments.
#[derive(Clone, Copy)]
pub struct Any<'a> {
    pub type_id: Oid,
    datum: Option<Datum>,
    _call: &'a Call,
}

impl<'a> Any<'a> {
    /// Its value, if it is one string.
    #[inline]
    pub fn string(self) -> Option<&'a str> {
        let datum = self.datum?;
        Some(text::from_server(match Textual::of(self.type_id)? {
            // SAFETY: it is a C string, which outlives the call.
            Textual::Literal => unsafe { CStr::from_ptr(datum.cast_mut_ptr()) }.to_bytes(),
            // SAFETY: it is a varlena, which outlives the call.
            Textual::String => unsafe { Value::new(datum) }.contents(),
            Textual::Array | Textual::Jsonb => return None,
        }))
    }

    /// Gives `visit` each string in it.
    pub fn each_string<E>(self, mut visit: impl FnMut(&str) -> Result<(), E>) -> Result<(), E> {
        match self.datum.zip(Textual::of(self.type_id)) {
            // SAFETY: its elements have the bytes of `text`, and it outlives the call.
            Some((datum, Textual::Array)) => unsafe { text::elements(datum) }.try_for_each(visit),
            // SAFETY: it is a `jsonb`.
            Some((datum, Textual::Jsonb)) => unsafe { each_in_jsonb(datum, visit) },
            _ => self.string().map_or(Ok(()), &mut visit),
        }
    }
}

/// # Safety
/// `datum` is a `jsonb`.
unsafe fn each_in_jsonb<E>(
    datum: Datum,
    mut visit: impl FnMut(&str) -> Result<(), E>,
) -> Result<(), E> {
    // SAFETY: the caller's promise. The iterator fills `value` with what its token says, and a string
    // there points into the detoasted value.
    unsafe {
        let jsonb = pg!(pg_detoast_datum(datum.cast_mut_ptr())).cast::<pg_sys::Jsonb>();
        let (mut iterator, mut value) =
            (pg!(JsonbIteratorInit(&raw mut (*jsonb).root)), pg_sys::JsonbValue::default());
        loop {
            ffi::check_for_interrupts();
            match pg!(JsonbIteratorNext(&mut iterator, &mut value, false)) {
                JsonbIteratorToken::WJB_DONE => return Ok(()),
                JsonbIteratorToken::WJB_VALUE | JsonbIteratorToken::WJB_ELEM
                    if value.type_ == jbvType::jbvString =>
                {
                    let string = value.val.string;
                    visit(text::from_server(std::slice::from_raw_parts(
                        string.val.cast(),
                        string.len as usize,
                    )))?;
                }
                _ => {}
            }
        }
    }
}

pub struct Variadic<'a>(pub Vec<Any<'a>>);

impl<'a> Parameter<'a> for Variadic<'a> {
    unsafe fn read(call: &'a Call, position: usize) -> Self {
        // SAFETY: the call is in progress.
        let type_id =
            |at: usize| unsafe { pg!(get_fn_expr_argtype((*call.info()).flinfo, at as i32)) };
        let any = |at| Any { type_id: type_id(at), datum: call.datum(at), _call: call };
        Self((position..call.argument_count()).map(any).collect())
    }
}
