//! The types that a SQL function's parameters can have. Each stands for one type of SQL.
//!
//! An argument that an overload does not have reads as NULL.

use std::any::Any;
use std::ffi::CStr;
use std::rc::Rc;

use allocator_api2::boxed::Box as BoxIn;
use pgrx::pg_sys::{self, Datum, NodeTag, Oid};

use super::call::{Call, Parameter, Reply};
use super::error::ContextLine;
use super::expression::{Aggref, FuncExpr, Node};
use super::handle::Field;
use super::heap::tid_of;
use super::memory::Context;
use super::value::{self, Value};
use super::{datum, text};
use crate::index::Tid;

macro_rules! by_value {
    ($($(#[$doc:meta])* $type:ty: $datum:ident => $value:expr;)*) => {$(
        $(#[$doc])*
        impl Parameter<'_> for Option<$type> {
            #[inline]
            unsafe fn read(call: &Call, position: usize) -> Self {
                call.datum(position).map(|$datum| $value)
            }
        }
    )*};
}

by_value! {
    bool: datum => datum.value() as u8 != 0;
    i32: datum => datum.value() as i32;
    i64: datum => datum.value() as i64;
    f64: datum => f64::from_bits(datum.value() as u64);
    /// `oid` or `regclass`.
    Oid: datum => Oid::from(datum.value() as u32);
    /// An `internal` that a [`ContextLine`] was returned as.
    ContextLine: datum => ContextLine(datum.cast_mut_ptr());
}

/// A variable-length argument, which is read only when it is asked for.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    call: &'a Call,
    position: usize,
}

impl<'a> Argument<'a> {
    /// Whether this overload has the argument.
    #[inline]
    pub fn is_given(self) -> bool {
        self.position < self.call.argument_count()
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self.call.datum(self.position).is_none()
    }

    #[inline]
    pub fn value(self) -> Option<Value<'a>> {
        // SAFETY: it is a varlena. It, and the current context, outlive the call.
        self.call.datum(self.position).map(|datum| unsafe { Value::new(datum) })
    }

    /// Its contents, detoasted.
    #[inline]
    pub fn bytes(self) -> Option<&'a [u8]> {
        self.value().map(Value::contents)
    }

    /// [`Self::bytes`], for an argument that is usually a column being scanned.
    #[inline]
    pub fn scanned_bytes(self) -> Option<&'a [u8]> {
        self.bytes().inspect(|bytes| value::prefetch_next_row(bytes))
    }

    /// The kind of expression that gives it.
    pub fn source(self) -> Option<NodeTag> {
        let info = self.call.info();
        // SAFETY: both expressions belong to the running plan, and are NULL where there is none.
        let (aggregate, function): (Option<Aggref>, Option<Node>) = unsafe {
            (Field::read(pg!(AggGetAggref(info))), Field::read((*(*info).flinfo).fn_expr))
        };
        let source = match aggregate {
            Some(aggregate) => aggregate.args().nth(self.position.checked_sub(1)?)?.expr(),
            None => function?.cast::<FuncExpr>()?.args().nth(self.position)?,
        };
        Some(source.tag())
    }
}

macro_rules! variable_length {
    ($($(#[$doc:meta])* $type:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $type<'a>(Argument<'a>);

        impl<'a> Parameter<'a> for $type<'a> {
            #[inline]
            unsafe fn read(call: &'a Call, position: usize) -> Self {
                Self(Argument { call, position })
            }
        }

        impl<'a> std::ops::Deref for $type<'a> {
            type Target = Argument<'a>;

            #[inline]
            fn deref(&self) -> &Argument<'a> {
                &self.0
            }
        }
    )*};
}

variable_length! {
    Text;
    /// `text[]`.
    TextArray;
    /// `regclass[]`, as a plan makes it: of one dimension and with no NULLs.
    RelationArray;
    Bytea;
    Jsonb;
    /// `tfidf_model`.
    StoredModel;
    /// `tfidf_vector`.
    StoredVector;
    /// `tfidf_query`.
    StoredSearch;
    /// Any of our types.
    Stored;
}

/// `text` or `tfidf_doc`, which the core tells apart.
pub type DocText<'a> = Text<'a>;

impl<'a> Text<'a> {
    #[inline]
    pub fn get(self) -> Option<&'a str> {
        self.bytes().map(text::from_server)
    }

    /// [`Self::get`], for an argument that is usually a column being scanned.
    #[inline]
    pub fn scanned(self) -> Option<&'a str> {
        self.scanned_bytes().map(text::from_server)
    }
}

impl<'a> TextArray<'a> {
    /// The elements that are not NULL.
    pub fn get(self) -> Option<impl Iterator<Item = &'a str>> {
        // SAFETY: it is a `text[]`, which outlives the call.
        self.0.call.datum(self.0.position).map(|datum| unsafe { text::elements(datum) })
    }
}

impl Jsonb<'_> {
    /// Its text form.
    pub fn get(self) -> Option<String> {
        let datum = self.0.call.datum(self.0.position)?;
        // SAFETY: it is a `jsonb`, whose output function returns a string in the current context.
        let json = unsafe {
            CStr::from_ptr(pg!(OidOutputFunctionCall(pg_sys::F_JSONB_OUT.into(), datum)))
        };
        Some(text::from_name(json))
    }
}

impl RelationArray<'_> {
    pub fn get(self) -> Vec<Oid> {
        relations_in(self.bytes())
    }
}

/// The elements of the contents of such an array.
pub(super) fn relations_in(array: Option<&[u8]>) -> Vec<Oid> {
    // Its header goes on with its one dimension's length and lower bound.
    const ELEMENTS_START: usize = size_of::<pg_sys::ArrayType>() - value::HEADER + 8;
    let (ids, _) =
        array.and_then(|array| array.get(ELEMENTS_START..)).unwrap_or_default().as_chunks();
    ids.iter().map(|&id| u32::from_ne_bytes(id).into()).collect()
}

/// `cstring`, as a type's input function gets it.
pub struct Input<'a>(pub &'a str);

impl<'a> Parameter<'a> for Input<'a> {
    unsafe fn read(call: &'a Call, position: usize) -> Self {
        // SAFETY: it is a C string, which outlives the call.
        let bytes = |datum: Datum| unsafe { CStr::from_ptr(datum.cast_mut_ptr()) }.to_bytes();
        Self(call.datum(position).map(bytes).map_or("", text::from_server))
    }
}

/// The `internal` of a type's receive function: what is left of the message.
pub struct Message<'a>(pub &'a [u8]);

impl<'a> Parameter<'a> for Message<'a> {
    unsafe fn read(call: &'a Call, position: usize) -> Self {
        // SAFETY: it is a StringInfo, and this takes what it has left.
        let rest = |buffer: Datum| unsafe {
            let buffer: pg_sys::StringInfo = buffer.cast_mut_ptr();
            let length = (*buffer).len - (*buffer).cursor;
            std::slice::from_raw_parts(pg!(pq_getmsgbytes(buffer, length)).cast(), length as usize)
        };
        Self(call.datum(position).map_or(&[], rest))
    }
}

/// `tid`.
impl Parameter<'_> for Option<Tid> {
    #[inline]
    unsafe fn read(call: &Call, position: usize) -> Self {
        // SAFETY: it is passed by reference.
        call.datum(position).map(|datum| tid_of(unsafe { *datum.cast_mut_ptr() }))
    }
}

/// `VARIADIC "any"`, as a plan passes it: values and arrays of types that an index can include.
pub struct Compared(pub Vec<Vec<Vec<u8>>>);

impl Parameter<'_> for Compared {
    unsafe fn read(call: &Call, position: usize) -> Self {
        // SAFETY: each argument is of the type that the call's expression gives it.
        let encode = |at: usize| unsafe {
            datum::encode_operand(
                pg!(get_fn_expr_argtype((*call.info()).flinfo, at as i32)),
                call.datum(at),
            )
        };
        Self((position..call.argument_count()).map(encode).collect())
    }
}

/// An `internal` that is never read. SQL cannot pass one, so only a plan can call the function.
pub struct Seal;

impl Parameter<'_> for Seal {
    unsafe fn read(_: &Call, _: usize) -> Self {
        Self
    }
}

/// `anyelement`, which can only be returned.
pub struct Passed(Option<Datum>);

impl Parameter<'_> for Passed {
    unsafe fn read(call: &Call, position: usize) -> Self {
        Self(call.datum(position))
    }
}

impl Reply for Passed {
    fn into_datum(self) -> Option<Datum> {
        self.0
    }
}

/// An aggregate's `internal` state. All the functions of an aggregate agree on `T`, which must own
/// nothing outside its memory context, as it is never dropped.
pub struct State<'a, T> {
    call: &'a Call,
    state: *mut T,
}

impl<'a, T> Parameter<'a> for State<'a, T> {
    #[inline]
    unsafe fn read(call: &'a Call, position: usize) -> Self {
        Self { call, state: call.datum(position).map_or(std::ptr::null_mut(), Datum::cast_mut_ptr) }
    }
}

impl<'a, T> State<'a, T> {
    /// A state for the executor to combine with another, before the current context is reset.
    pub fn passing(call: &'a Call, state: T) -> Self {
        Self { call, state: BoxIn::into_raw(BoxIn::new_in(state, Context::current())) }
    }

    /// `None` if there have been no rows.
    #[inline]
    pub fn get(&mut self) -> Option<&mut T> {
        // SAFETY: it is NULL or what `get_or_make` or `passing` made, and this call alone has it.
        unsafe { self.state.as_mut() }
    }

    #[inline]
    pub fn get_or_make(&mut self, make: impl FnOnce(Context) -> T) -> &mut T {
        // SAFETY: as for `get`. The executor keeps this context for as long as it keeps the state.
        unsafe {
            if self.state.is_null() {
                let mut context = std::ptr::null_mut();
                assert_ne!(pg!(AggCheckCallContext(self.call.info(), &mut context)), 0);
                let memory = Context::new(context);
                self.state = BoxIn::into_raw(BoxIn::new_in(make(memory), memory));
            }
            &mut *self.state
        }
    }

    /// What the function returns.
    #[inline]
    pub fn result(self) -> Internal {
        Internal(self.state.into())
    }
}

/// A result of type `internal`.
pub struct Internal(pub(super) Datum);

impl Internal {
    /// What a planner support function returns.
    pub fn of(node: Option<Node>) -> Self {
        Self(node.map_or(std::ptr::null_mut(), Node::as_ptr).into())
    }
}

impl Reply for Internal {
    #[inline]
    fn into_datum(self) -> Option<Datum> {
        Some(self.0)
    }
}

/// A Rust value that one of our functions gives another through a plan, as an `internal`. It must be
/// kept in the giver's state until its next call.
pub struct Loan(Box<Rc<dyn Any>>);

impl Loan {
    pub fn new(value: impl Any) -> Self {
        Self(Box::new(Rc::new(value)))
    }

    pub fn result(&self) -> Internal {
        Internal((&raw const *self.0).into())
    }
}

/// An `internal` that a [`Loan`] was returned as.
pub struct Lent<T>(pub Option<Rc<T>>);

impl<T: Any> Lent<T> {
    /// # Safety
    /// `datum` is the result of a [`Loan`] that is still kept.
    pub(super) unsafe fn new(datum: Option<Datum>) -> Self {
        // SAFETY: the caller's promise.
        let loan = datum.and_then(|datum| unsafe { datum.cast_mut_ptr::<Rc<dyn Any>>().as_ref() });
        Self(loan.and_then(|loan| loan.clone().downcast().ok()))
    }
}

impl<T: Any> Parameter<'_> for Lent<T> {
    unsafe fn read(call: &Call, position: usize) -> Self {
        // SAFETY: a plan passes what the lender has just returned.
        unsafe { Self::new(call.datum(position)) }
    }
}
