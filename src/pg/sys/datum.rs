//! The values of included columns: as the bytes that an index keeps, and compared as their type does.
//!
//! Numbers, dates, times and UUIDs get bytes in the order of the values. Text, enums, intervals and
//! times with a zone do not: the order of the first two can change, with no word to an index.

use std::cmp::Ordering;
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use pgrx::PgSqlErrorCode::ERRCODE_INDEX_CORRUPTED;
use pgrx::pg_sys::{self, Datum, Oid};

use super::error::Report;
use super::memory::RowMemory;
use super::value::{Made, Value};

const SIGN: u64 = 1 << 63;
/// The number of a btree's support function that compares two values.
const COMPARISON: i16 = 1;

routines! {
    /// The type under any domains.
    pub fn base_type = getBaseType(type_id: Oid) -> Oid;
    fn is_enum = type_is_enum(type_id: Oid) -> bool;
    fn function_in_family = get_opfamily_proc(family: Oid, left: Oid, right: Oid, number: i16) -> Oid;
    pub fn is_deterministic = get_collation_isdeterministic(collation: Oid) -> bool;
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Signed, of this many bytes.
    Integer(u32),
    Float4,
    Float8,
    Numeric,
    Uuid,
    /// Of this many bytes, passed by reference.
    Record(usize),
    Enum,
    Text,
}

/// A type that an index can include.
#[derive(Clone, Copy)]
pub struct Includable {
    id: Oid,
    kind: Kind,
}

/// The family of the btree operators that `<` and `ORDER BY` mean for a type, and its type there.
pub fn default_order(type_id: Oid) -> (Oid, Oid) {
    // SAFETY: this gives an entry that is never freed, or raises an error.
    unsafe {
        let entry = pg!(lookup_type_cache(type_id, pg_sys::TYPECACHE_BTREE_OPFAMILY as i32));
        ((*entry).btree_opf, (*entry).btree_opintype)
    }
}

impl Includable {
    pub fn of(type_id: Oid) -> Option<Self> {
        use pg_sys::*;
        let id = base_type(type_id);
        let kind = match id {
            BOOLOID => Kind::Integer(1),
            INT2OID => Kind::Integer(2),
            INT4OID | DATEOID => Kind::Integer(4),
            INT8OID | TIMEOID | TIMESTAMPOID | TIMESTAMPTZOID => Kind::Integer(8),
            FLOAT4OID => Kind::Float4,
            FLOAT8OID => Kind::Float8,
            NUMERICOID => Kind::Numeric,
            UUIDOID => Kind::Uuid,
            TIMETZOID => Kind::Record(12),
            INTERVALOID => Kind::Record(16),
            TEXTOID | VARCHAROID | BPCHAROID => Kind::Text,
            _ if is_enum(id) => Kind::Enum,
            _ => return None,
        };
        Some(Self { id, kind })
    }

    pub fn id(self) -> Oid {
        self.id
    }

    pub fn is_encoded_like(self, other: Self) -> bool {
        self.kind == other.kind
    }

    /// Whether its bytes are in the order of its values.
    pub fn is_ordered(self) -> bool {
        !matches!(self.kind, Kind::Record(_) | Kind::Enum | Kind::Text)
    }

    /// Whether values that are equal under `collation` have the same bytes.
    pub fn is_equal_by_bytes(self, collation: Oid) -> bool {
        self.kind == Kind::Enum
            || self.kind == Kind::Text
                && self.id != pg_sys::BPCHAROID
                && is_deterministic(collation)
    }

    /// # Safety
    /// `datum` is of this type.
    pub(super) unsafe fn encode(self, datum: Datum) -> Vec<u8> {
        let word = datum.value() as u64;
        let float = |number: f64| {
            // PostgreSQL puts every NaN above all numbers.
            let bits = if number.is_nan() { f64::NAN } else { number }.to_bits();
            if bits & SIGN == 0 { bits | SIGN } else { !bits }.to_be_bytes().to_vec()
        };
        // SAFETY: the caller's promise.
        let record =
            |size| unsafe { std::slice::from_raw_parts(datum.cast_mut_ptr::<u8>(), size) }.to_vec();
        match self.kind {
            Kind::Integer(size) => {
                let unused = 64 - 8 * size;
                (((word << unused) as i64 >> unused) as u64 ^ SIGN).to_be_bytes().to_vec()
            }
            Kind::Enum => (word as u32).to_be_bytes().to_vec(),
            Kind::Float4 => float(f32::from_bits(word as u32).into()),
            Kind::Float8 => float(f64::from_bits(word)),
            Kind::Uuid => record(16),
            Kind::Record(size) => record(size),
            // SAFETY: the caller's promise, and a send function gives a `bytea`.
            Kind::Numeric => ordered_numeric(unsafe {
                Value::new(pg!(OidSendFunctionCall(pg_sys::F_NUMERIC_SEND.into(), datum)).into())
                    .contents()
            }),
            // SAFETY: the caller's promise.
            Kind::Text => unsafe { Value::new(datum) }.contents().to_vec(),
        }
    }

    /// Each value that is not NULL in an array of this type.
    ///
    /// # Safety
    /// `array` is such an array.
    pub(super) unsafe fn encode_all(self, array: Datum) -> Vec<Vec<u8>> {
        let (mut size, mut is_by_value, mut align) = (0, false, 0);
        let (mut values, mut nulls, mut count) = (null_mut(), null_mut(), 0);
        // SAFETY: the caller's promise. The array gives `count` values and as many flags.
        unsafe {
            let array = pg!(pg_detoast_datum(array.cast_mut_ptr())).cast::<pg_sys::ArrayType>();
            let element = (*array).elemtype;
            pg!(get_typlenbyvalalign(element, &mut size, &mut is_by_value, &mut align));
            pg!(deconstruct_array(
                array,
                element,
                size.into(),
                is_by_value,
                align,
                &mut values,
                &mut nulls,
                &mut count
            ));
            (0..count as usize)
                .filter(|&at| !*nulls.add(at))
                .map(|at| self.encode(*values.add(at)))
                .collect()
        }
    }

    /// The value with these bytes, in the current context.
    #[inline]
    pub(super) fn decode(self, bytes: &[u8]) -> Datum {
        let word = || u64::from_be_bytes(bytes.try_into().unwrap_or_else(|_| malformed()));
        let float = || f64::from_bits(if word() & SIGN == 0 { !word() } else { word() ^ SIGN });
        let record = |size: usize| {
            let bytes = bytes.get(..size).unwrap_or_else(|| malformed());
            // SAFETY: the new block has the size.
            unsafe {
                let copy = pg!(palloc(size)).cast::<u8>();
                copy.copy_from_nonoverlapping(bytes.as_ptr(), size);
                Datum::from(copy)
            }
        };
        match self.kind {
            Kind::Integer(_) => (word() ^ SIGN).into(),
            Kind::Enum => {
                u32::from_be_bytes(bytes.try_into().unwrap_or_else(|_| malformed())).into()
            }
            Kind::Float4 => ((float() as f32).to_bits() as i32).into(),
            Kind::Float8 => float().to_bits().into(),
            Kind::Uuid => record(16),
            Kind::Record(size) => record(size),
            Kind::Text => Made::new(bytes).0,
            Kind::Numeric => {
                let mut sent = sent_numeric(bytes).unwrap_or_else(|| malformed()).to_vec();
                let (data, len) = (sent.as_mut_ptr().cast(), sent.len() as i32);
                let mut message = pg_sys::StringInfoData { data, len, maxlen: len, cursor: 0 };
                // SAFETY: the receive function checks what it reads, and stays within the message.
                unsafe {
                    pg!(OidReceiveFunctionCall(
                        pg_sys::F_NUMERIC_RECV.into(),
                        &mut message,
                        self.id,
                        -1
                    ))
                }
            }
        }
    }

    /// The btree function that compares it with `other`, or an invalid OID.
    fn comparison(self, other: Self) -> Oid {
        let [(family, left), (other_family, right)] = [self.id, other.id].map(default_order);
        let is_one_enum = self.kind != Kind::Enum || self.id == other.id;
        if family == other_family && is_one_enum {
            function_in_family(family, left, right, COMPARISON)
        } else {
            Oid::INVALID
        }
    }

    pub fn compares_with(self, other: Self) -> bool {
        self.comparison(other) != Oid::INVALID
    }

    /// Gives `work` the comparison of this type's values with those of `other`, by their bytes.
    pub fn comparing<T>(
        self,
        other: Self,
        collation: Oid,
        work: impl FnOnce(&dyn Fn(&[u8], &[u8]) -> Ordering) -> T,
    ) -> T {
        let mut function = MaybeUninit::<pg_sys::FmgrInfo>::uninit();
        let function = function.as_mut_ptr();
        // SAFETY: this fills `function` or raises an error. It is the one for these two types, which
        // `decode` gives. The memory is deleted after its last use.
        unsafe {
            pg!(fmgr_info(self.comparison(other), function));
            let memory = RowMemory::new(pg_sys::CurrentMemoryContext);
            let result = work(&|left, right| {
                let mut order = 0;
                memory.run(|| {
                    order = pg!(FunctionCall2Coll(
                        function,
                        collation,
                        self.decode(left),
                        other.decode(right)
                    ))
                    .value() as i32
                });
                order.cmp(&0)
            });
            memory.delete();
            result
        }
    }
}

#[cold]
fn malformed() -> ! {
    Report::new(ERRCODE_INDEX_CORRUPTED, "an index has a malformed included value")
        .hint("Rebuild it with REINDEX.")
        .raise()
}

/// Bytes in the order of a `numeric`, then its binary form, then the size of that in 4 bytes.
///
/// The binary form is four 16-bit words (digits, weight, sign, scale), and then digits to base 10,000,
/// of which neither the first nor the last is 0.
fn ordered_numeric(sent: &[u8]) -> Vec<u8> {
    const NEGATIVE: u16 = 0x4000;
    const NAN: u16 = 0xc000;
    const INFINITY: u16 = 0xd000;
    const MINUS_INFINITY: u16 = 0xf000;
    let words: Vec<u16> = sent.as_chunks().0.iter().map(|&word| u16::from_be_bytes(word)).collect();
    let (weight, sign, digits) = (words[1], words[2], &words[4..]);
    let class = match sign {
        MINUS_INFINITY => 0,
        NEGATIVE => 1,
        INFINITY => 4,
        NAN => 5,
        _ if digits.is_empty() => 2,
        _ => 3,
    };
    let magnitude =
        [weight ^ 0x8000].into_iter().chain(digits.iter().map(|digit| digit + 1)).chain([0]);
    let magnitude = magnitude
        .map(|word| if sign == NEGATIVE { !word } else { word })
        .flat_map(u16::to_be_bytes);
    [class]
        .into_iter()
        .chain(magnitude)
        .chain(sent.iter().copied())
        .chain((sent.len() as u32).to_be_bytes())
        .collect()
}

fn sent_numeric(bytes: &[u8]) -> Option<&[u8]> {
    let (rest, &size) = bytes.split_last_chunk()?;
    rest.get(rest.len().checked_sub(u32::from_be_bytes(size) as usize)?..)
}

/// The bytes of an expression's value, or of each element if it is an array. NULLs are left out.
///
/// # Safety
/// `value` is of this type.
pub(super) unsafe fn encode_operand(type_id: Oid, value: Option<Datum>) -> Vec<Vec<u8>> {
    // SAFETY: a look-up by OID, and the caller's promise.
    unsafe {
        let element = pg!(get_base_element_type(type_id));
        let includable = Includable::of(if element == Oid::INVALID { type_id } else { element });
        match (includable.expect("the planner has checked the type"), value) {
            (_, None) => Vec::new(),
            (includable, Some(value)) if element == Oid::INVALID => vec![includable.encode(value)],
            (includable, Some(array)) => includable.encode_all(array),
        }
    }
}
