//! Handles on the planner's nodes, and the macros that define them.
//!
//! A handle is a copyable pointer to a node of a known type. Its methods read and write single
//! fields through that pointer, so no Rust reference to a node ever exists, and PostgreSQL may
//! change it between calls. Nodes live in the planner's memory, which outlasts each call that the
//! planner makes to us. A handle must not be kept longer, except in [`Root::with_state`].
//!
//! Fields keep PostgreSQL's names, so that its source explains them. Only a field that we write has
//! a setter.
//!
//! [`Root::with_state`]: super::planner::Root::with_state

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::ptr::{NonNull, null_mut};

use pgrx::pg_sys::{self, NodeTag, Oid};

/// A pointer that is never NULL.
pub trait Handle: Copy {
    /// # Safety
    /// `pointer` is to a live value of the handle's type.
    unsafe fn new(pointer: NonNull<()>) -> Self;
    fn pointer(self) -> *mut ();
}

/// A handle on a node whose tag tells its type.
pub trait Tagged: Handle {
    const TAG: NodeTag;
}

/// How a field, an argument or a result of the C type `Raw` looks in safe code.
pub trait Field<Raw> {
    /// # Safety
    /// If `raw` is a pointer, it is NULL or to a live value of this type.
    unsafe fn read(raw: Raw) -> Self;
    fn raw(self) -> Raw;
}

/// `*mut T` or `*const T`.
pub trait Pointer {
    fn from_untyped(pointer: *mut ()) -> Self;
    fn untyped(self) -> *mut ();
}

impl<T> Pointer for *mut T {
    fn from_untyped(pointer: *mut ()) -> Self {
        pointer.cast()
    }

    fn untyped(self) -> *mut () {
        self.cast()
    }
}

impl<T> Pointer for *const T {
    fn from_untyped(pointer: *mut ()) -> Self {
        pointer.cast_const().cast()
    }

    fn untyped(self) -> *mut () {
        self.cast_mut().cast()
    }
}

impl<H: Handle, P: Pointer> Field<P> for Option<H> {
    unsafe fn read(raw: P) -> Self {
        // SAFETY: the caller's promise.
        NonNull::new(raw.untyped()).map(|pointer| unsafe { H::new(pointer) })
    }

    fn raw(self) -> P {
        P::from_untyped(self.map_or(null_mut(), H::pointer))
    }
}

impl<H: Handle, P: Pointer> Field<P> for H {
    #[track_caller]
    unsafe fn read(raw: P) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Option::read(raw) }.expect("PostgreSQL gives a node here")
    }

    fn raw(self) -> P {
        P::from_untyped(self.pointer())
    }
}

macro_rules! plain_fields {
    ($($raw:ty => $type:ty),*) => {$(
        impl Field<$raw> for $type {
            unsafe fn read(raw: $raw) -> Self {
                raw
            }

            fn raw(self) -> $raw {
                self
            }
        }
    )*};
}

plain_fields!(() => (), bool => bool, i16 => i16, i32 => i32, u32 => u32, f64 => f64, Oid => Oid);

/// A letter, such as a `relkind`.
impl Field<c_char> for u8 {
    unsafe fn read(raw: c_char) -> Self {
        raw as _
    }

    fn raw(self) -> c_char {
        self as _
    }
}

/// Defines handles: `Name(CStruct = tag) { field: Type, field / set_field: Type }`. Each field must
/// hold what its type says whenever it is read.
macro_rules! handles {
    ($(
        $(#[$doc:meta])*
        $name:ident($raw:ty $(= $tag:ident)?) {
            $($(#[$version:meta])* $field:ident $(/ $setter:ident)?: $type:ty),* $(,)?
        }
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq)]
        pub struct $name(std::ptr::NonNull<$raw>);

        impl $crate::pg::sys::handle::Handle for $name {
            unsafe fn new(pointer: std::ptr::NonNull<()>) -> Self {
                Self(pointer.cast())
            }

            fn pointer(self) -> *mut () {
                self.0.as_ptr().cast()
            }
        }

        $(impl $crate::pg::sys::handle::Tagged for $name {
            const TAG: pgrx::pg_sys::NodeTag = pgrx::pg_sys::NodeTag::$tag;
        })?

        #[allow(non_snake_case)]
        impl $name {
            #[allow(dead_code)]
            pub(super) fn as_ptr(self) -> *mut $raw {
                self.0.as_ptr()
            }

            $($(#[$version])* handles!(@field $field $($setter)?: $type);)*
        }
    )*};
    (@field $(#[$lint:meta])? $field:ident: $type:ty) => {
        $(#[$lint])?
        #[track_caller]
        pub fn $field(self) -> $type {
            // SAFETY: the node is live, and the field holds what it is declared to.
            unsafe { $crate::pg::sys::handle::Field::read((*self.as_ptr()).$field) }
        }
    };
    (@field $field:ident $setter:ident: $type:ty) => {
        handles!(@field #[allow(dead_code)] $field: $type);

        pub fn $setter(self, value: $type) {
            // SAFETY: the node is live, and nothing borrows it.
            unsafe { (*self.as_ptr()).$field = $crate::pg::sys::handle::Field::raw(value) }
        }
    };
}

/// Defines safe functions over those of PostgreSQL that take any values of these types, and free
/// none of them: `pub fn our_name = their_name(argument: Type) -> Type;`.
macro_rules! routines {
    ($(
        $(#[$doc:meta])*
        $visibility:vis fn $name:ident = $routine:ident($($argument:ident: $type:ty),* $(,)?) -> $result:ty;
    )*) => {$(
        $(#[$doc])*
        $visibility fn $name($($argument: $type),*) -> $result {
            use $crate::pg::sys::handle::Field;
            // SAFETY: the handles are live, and the result is what it is declared to be.
            unsafe { Field::read(pg!($routine($(Field::raw($argument)),*))) }
        }
    )*};
}

/// A new node, with every other field zero.
pub(super) fn allocate<T>(tag: NodeTag) -> *mut T {
    // SAFETY: every node opens with its tag.
    unsafe {
        let node = pg!(palloc0(size_of::<T>()));
        node.cast::<NodeTag>().write(tag);
        node.cast()
    }
}

/// A copy of one struct, which shares all that it points at.
///
/// # Safety
/// `original` is live.
pub(super) unsafe fn duplicate<T>(original: *const T) -> *mut T {
    // SAFETY: the caller's promise, and the new block has the size.
    unsafe {
        let copy = pg!(palloc(size_of::<T>())).cast::<T>();
        copy.copy_from_nonoverlapping(original, 1);
        copy
    }
}

/// A list of nodes, which may be empty. It is never changed in place.
pub struct List<T>(*mut pg_sys::List, PhantomData<T>);

impl<T> Clone for List<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for List<T> {}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(null_mut(), PhantomData)
    }
}

impl<T, P: Pointer> Field<P> for List<T> {
    unsafe fn read(raw: P) -> Self {
        Self(raw.untyped().cast(), PhantomData)
    }

    fn raw(self) -> P {
        P::from_untyped(self.0.cast())
    }
}

impl<T: Handle> List<T> {
    pub fn len(self) -> usize {
        // SAFETY: an empty list is NULL.
        if self.is_empty() { 0 } else { unsafe { (*self.0).length as usize } }
    }

    pub fn is_empty(self) -> bool {
        self.0.is_null()
    }

    /// `None` past the end, and for an item that is NULL.
    pub fn nth(self, position: usize) -> Option<T> {
        if position >= self.len() {
            return None;
        }
        // SAFETY: a list has `length` cells, and these hold pointers.
        unsafe { Field::read((*(*self.0).elements.add(position)).ptr_value) }
    }

    /// Item `number`, counting from 1 as range tables and columns do.
    pub fn numbered(self, number: impl TryInto<usize>) -> Option<T> {
        self.nth(number.try_into().ok()?.checked_sub(1)?)
    }

    /// The items that are not NULL.
    pub fn iter(self) -> impl Iterator<Item = T> + Clone {
        (0..self.len()).filter_map(move |position| self.nth(position))
    }

    /// Its items, if it has just `N`.
    pub fn to_array<const N: usize>(self) -> Option<[T; N]> {
        (self.len() == N).then(|| self.iter().collect::<Vec<_>>().try_into().ok())?
    }
}

impl<T: Handle> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        // SAFETY: this only stores the pointers, in a list that nobody else has yet.
        let append = |list, item: T| unsafe { pg!(lappend(list, item.raw())) };
        Self(items.into_iter().fold(null_mut(), append), PhantomData)
    }
}

pub fn list<T: Handle>(items: impl IntoIterator<Item = T>) -> List<T> {
    items.into_iter().collect()
}

/// # Safety
/// `list` is a list of OIDs.
pub(super) unsafe fn ids(list: *mut pg_sys::List) -> Vec<Oid> {
    // SAFETY: a list has `length` cells, and these hold OIDs.
    unsafe {
        let length = if list.is_null() { 0 } else { (*list).length as usize };
        (0..length).map(|at| (*(*list).elements.add(at)).oid_value).collect()
    }
}

handles! {
    /// A C string that nobody changes.
    Name(c_char) {}
}

impl Name {
    pub fn as_c_str(&self) -> &CStr {
        // SAFETY: it is a live C string.
        unsafe { CStr::from_ptr(self.as_ptr()) }
    }
}
