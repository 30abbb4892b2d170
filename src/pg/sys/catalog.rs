//! Look-ups in the catalogs. What they allocate is in the current memory context.

use std::ffi::{CStr, CString, c_char};
use std::ptr::null_mut;

use pgrx::pg_sys::{self, AclResult, Datum, Oid, SysCacheIdentifier as Cache};

use super::expression::Node;
use super::handle::{Field, Name, ids};
use super::text;

routines! {
    pub fn namespace_of_function = get_func_namespace(function: Oid) -> Oid;
    pub fn result_type = get_func_rettype(function: Oid) -> Oid;
    /// Its planner support function, or an invalid OID.
    pub fn support_of = get_func_support(function: Oid) -> Oid;
    /// One of the `PROVOLATILE_` letters.
    pub fn volatility = func_volatile(function: Oid) -> u8;
    pub fn function_of_operator = get_opcode(operator: Oid) -> Oid;
    pub fn operator_in_family = get_opfamily_member(family: Oid, left: Oid, right: Oid, strategy: i16) -> Oid;
    pub fn relation_name = get_rel_name(relation: Oid) -> Name;
    /// One of the `RELKIND_` letters, or 0 if it has been dropped.
    pub fn relation_kind = get_rel_relkind(relation: Oid) -> u8;
    pub fn function_name = get_func_name(function: Oid) -> Name;
    pub fn operator_name = get_opname(operator: Oid) -> Name;
    /// The operator that gives the opposite, or an invalid OID.
    pub fn negator = get_negator(operator: Oid) -> Oid;
    /// An operator's strategy in a family, or 0.
    pub fn strategy_in = get_op_opfamily_strategy(operator: Oid, family: Oid) -> i32;
    pub fn current_user = GetUserId() -> Oid;
}

unbound! {
    fn SplitIdentifierString(raw: *mut c_char, separator: c_char, names: *mut *mut pg_sys::List) -> bool;
    fn find_all_inheritors(parent: Oid, lock: pg_sys::LOCKMODE, counts: *mut *mut pg_sys::List) -> *mut pg_sys::List;
    fn has_subclass(table: Oid) -> bool;
    fn get_partition_parent(partition: Oid, even_if_detached: bool) -> Oid;
}

/// An OID column of the row that a cache finds.
///
/// # Safety
/// `column` is of type `oid`, and the keys have the types that the cache wants.
unsafe fn look_up<const N: usize>(
    cache: Cache::Type,
    column: u32,
    keys: [Datum; N],
) -> Option<Oid> {
    let key = |at: usize| keys.get(at).copied().unwrap_or(Datum::null());
    // SAFETY: the caller's promise.
    let found =
        unsafe { pg!(GetSysCacheOid(cache as i32, column as i16, key(0), key(1), key(2), key(3))) };
    (found != Oid::INVALID).then_some(found)
}

/// Whether an object is one that PostgreSQL ships.
pub fn is_built_in(id: Oid) -> bool {
    id.to_u32() < pg_sys::FirstNormalObjectId
}

/// A column of our access method's row. Its name is ours for as long as the extension is there:
/// the name has no schema, cannot be changed, and only a superuser makes such a row.
fn our_method(column: u32) -> Option<Oid> {
    // SAFETY: callers name an OID column, and the key is a name.
    unsafe { look_up(Cache::AMNAME, column, [c"tfidf".as_ptr().into()]) }
}

pub fn is_our_method(method: Oid) -> bool {
    !is_built_in(method) && our_method(pg_sys::Anum_pg_am_oid) == Some(method)
}

/// The schema that the extension is in, unless this database lacks it.
pub fn our_namespace() -> Option<Oid> {
    our_method(pg_sys::Anum_pg_am_amhandler).map(namespace_of_function)
}

/// Whether a relation is an index of ours. It need not be locked.
pub fn is_our_index(relation: Oid) -> bool {
    // SAFETY: the key is an OID.
    unsafe { look_up(Cache::RELOID, pg_sys::Anum_pg_class_relam, [relation.into()]) }
        .is_some_and(is_our_method)
}

pub fn function(namespace: Oid, name: &CStr, types: &[Oid]) -> Option<Oid> {
    // SAFETY: the keys are a name, a vector of OIDs and an OID.
    unsafe {
        let types = pg!(buildoidvector(types.as_ptr(), types.len() as i32));
        let keys = [name.as_ptr().into(), types.into(), namespace.into()];
        look_up(Cache::PROCNAMEARGSNSP, pg_sys::Anum_pg_proc_oid, keys)
    }
}

/// The parts of a name such as `schema."Name"`, in the server's encoding. None if it is no name.
pub fn split_name(name: &str) -> Vec<CString> {
    let mut raw = [&text::to_server(name.as_bytes())[..], &[0]].concat();
    let mut names = null_mut();
    // SAFETY: the string ends in a NUL. The list's cells point at strings within it.
    unsafe {
        if !SplitIdentifierString(raw.as_mut_ptr().cast(), b'.' as c_char, &mut names)
            || names.is_null()
        {
            return Vec::new();
        }
        let cells = std::slice::from_raw_parts((*names).elements, (*names).length as usize);
        cells.iter().map(|cell| CStr::from_ptr(cell.ptr_value.cast()).to_owned()).collect()
    }
}

/// A schema, or an error if there is none that the current user may use.
pub fn usable_namespace(name: &CStr) -> Oid {
    // SAFETY: a look-up by name.
    unsafe { pg!(LookupExplicitNamespace(name.as_ptr(), false)) }
}

/// Whether it is an ordinary function that returns no set.
pub fn gives_one_value(function: Oid) -> bool {
    // SAFETY: look-ups by OID.
    unsafe {
        pg!(get_func_prokind(function)) as u8 == pg_sys::PROKIND_FUNCTION
            && !pg!(get_func_retset(function))
    }
}

/// Calls a function that has no arguments and returns one `text`, if the current user may.
pub fn call_for_text(function: Oid) -> Option<String> {
    use pg_sys::{CoercionForm::COERCE_EXPLICIT_CALL, DEFAULT_COLLATION_OID, TEXTOID};
    assert!(result_type(function) == TEXTOID && gives_one_value(function));
    // SAFETY: the expression has the function's type, and the executor checks the privilege. The
    // result is a constant in the current context. A build at commit has no snapshot of its own.
    let result: Node = unsafe {
        let needs_snapshot = !pg!(ActiveSnapshotSet());
        if needs_snapshot {
            pg!(PushActiveSnapshot(pg!(GetTransactionSnapshot())));
        }
        let call = pg!(makeFuncExpr(
            function,
            TEXTOID,
            null_mut(),
            DEFAULT_COLLATION_OID,
            Oid::INVALID,
            COERCE_EXPLICIT_CALL
        ));
        let result = pg!(evaluate_expr(call.cast(), TEXTOID, -1, DEFAULT_COLLATION_OID));
        if needs_snapshot {
            pg!(PopActiveSnapshot());
        }
        Field::read(result)
    };
    result.constant_text().map(str::to_owned)
}

pub fn operator(namespace: Oid, name: &CStr, [left, right]: [Oid; 2]) -> Option<Oid> {
    let keys = [name.as_ptr().into(), left.into(), right.into(), namespace.into()];
    // SAFETY: the keys are a name and three OIDs.
    unsafe { look_up(Cache::OPERNAMENSP, pg_sys::Anum_pg_operator_oid, keys) }
}

/// Whether a type is the one of this name in the extension's schema.
pub fn is_our_type(type_id: Oid, name: &CStr) -> bool {
    !is_built_in(type_id)
        && our_namespace().and_then(|namespace| type_named(namespace, name)) == Some(type_id)
}

/// Whether a type is one that documents have: `text` or `tfidf_doc`.
pub fn is_document_type(type_id: Oid) -> bool {
    type_id == pg_sys::TEXTOID || is_our_type(type_id, c"tfidf_doc")
}

pub fn type_name(type_id: Oid) -> String {
    // SAFETY: a look-up by OID, which gives a C string.
    text::from_name(unsafe { CStr::from_ptr(pg!(format_type_be(type_id))) })
}

pub fn type_named(namespace: Oid, name: &CStr) -> Option<Oid> {
    // SAFETY: the keys are a name and an OID.
    unsafe {
        look_up(
            Cache::TYPENAMENSP,
            pg_sys::Anum_pg_type_oid,
            [name.as_ptr().into(), namespace.into()],
        )
    }
}

/// A function's name, and the type and name of each input.
pub struct Signature {
    pub name: Name,
    pub types: Vec<Oid>,
    pub names: Vec<Name>,
}

impl Signature {
    /// For a function whose inputs come before any outputs.
    pub fn of(function: Oid) -> Self {
        // SAFETY: the first call raises an error unless the function exists. Its row is pinned while
        // `get_func_arg_info` copies `count` types or more, and as many names or none.
        unsafe {
            let count = pg!(get_func_nargs(function)) as usize;
            let row = pg!(SearchSysCache1(Cache::PROCOID as i32, function.into()));
            let (mut types, mut names, mut modes) = (null_mut(), null_mut(), null_mut());
            pg!(get_func_arg_info(row, &mut types, &mut names, &mut modes));
            pg!(ReleaseSysCache(row));
            let named = if names.is_null() { 0 } else { count };
            Self {
                name: Field::read(pg!(get_func_name(function))),
                types: std::slice::from_raw_parts(types, count).to_vec(),
                names: (0..named).map(|at| Field::read(*names.add(at))).collect(),
            }
        }
    }

    pub fn position(&self, name: &CStr) -> Option<usize> {
        self.names.iter().position(|known| known.as_c_str() == name)
    }
}

pub fn has_extension(name: &CStr) -> bool {
    // SAFETY: a look-up by name.
    unsafe { pg!(get_extension_oid(name.as_ptr(), true)) != Oid::INVALID }
}

/// The table of an index.
pub fn table_of(index: Oid) -> Option<Oid> {
    // SAFETY: the key is an OID.
    unsafe { look_up(Cache::INDEXRELID, pg_sys::Anum_pg_index_indrelid, [index.into()]) }
}

/// The parent of a partition, or of a partition's index.
pub fn parent_of(partition: Oid) -> Oid {
    // SAFETY: a look-up by OID, which raises an error if there is none.
    unsafe { get_partition_parent(partition, true) }
}

/// Locks and lists a table and all that inherit from it, less other sessions' temporary tables.
pub fn with_heirs(parent: Oid) -> Vec<Oid> {
    // SAFETY: look-ups by OID, of tables that are locked.
    unsafe {
        if !has_subclass(parent) {
            return vec![parent];
        }
        let mut family =
            ids(find_all_inheritors(parent, pg_sys::AccessShareLock as i32, null_mut()));
        family.retain(|&table| {
            table == parent || !pg!(isOtherTempNamespace(pg!(get_rel_namespace(table))))
        });
        family
    }
}

/// The number that a column of `parent` has in `child`.
pub fn inherited_column(parent: Oid, column: i16, child: Oid) -> i16 {
    // SAFETY: look-ups by OID and by name.
    unsafe { pg!(get_attnum(child, pg!(get_attname(parent, column, false)))) }
}

/// Whether the current user may select from all of a table.
pub fn may_select(table: Oid) -> bool {
    // SAFETY: a look-up by OID.
    unsafe {
        pg!(pg_class_aclcheck(table, current_user(), pg_sys::ACL_SELECT as _))
            == AclResult::ACLCHECK_OK
    }
}

/// Whether the current user may select these columns, by the executor's rules: column 0 is the
/// whole row, and to read no column takes a privilege on any one. No other extension is consulted.
pub fn may_select_columns(table: Oid, columns: &[i16]) -> bool {
    let (user, select) = (current_user(), pg_sys::ACL_SELECT as _);
    // SAFETY: look-ups by OID.
    let has = |column: Option<i16>| unsafe {
        use pg_sys::AclMaskHow::{ACLMASK_ALL, ACLMASK_ANY};
        let result = match column {
            None => pg!(pg_attribute_aclcheck_all(table, user, select, ACLMASK_ANY)),
            Some(0) => pg!(pg_attribute_aclcheck_all(table, user, select, ACLMASK_ALL)),
            Some(column) => pg!(pg_attribute_aclcheck(table, column, user, select)),
        };
        result == AclResult::ACLCHECK_OK
    };
    may_select(table)
        || if columns.is_empty() { has(None) } else { columns.iter().copied().map(Some).all(has) }
}

/// Whether row security applies to the current user on `table`.
pub fn hides_rows(table: Oid) -> bool {
    // SAFETY: a look-up by OID.
    unsafe {
        pg!(check_enable_rls(table, Oid::INVALID, true))
            == pg_sys::CheckEnableRlsResult::RLS_ENABLED as i32
    }
}

/// Runs a query whose one parameter is an OID, and whose result is one boolean.
pub fn ask(query: &CStr, id: Oid) -> bool {
    let (mut types, mut values, mut is_null) = ([pg_sys::OIDOID], [id.into()], true);
    // SAFETY: the parameter has its type, and the result is read before SPI frees it.
    unsafe {
        pg!(SPI_connect());
        let (types, values) = (types.as_mut_ptr(), values.as_mut_ptr());
        let status =
            pg!(SPI_execute_with_args(query.as_ptr(), 1, types, values, null_mut(), true, 1));
        assert!(status == pg_sys::SPI_OK_SELECT as i32 && pg_sys::SPI_processed == 1);
        let rows = pg_sys::SPI_tuptable;
        let answer = pg!(SPI_getbinval(*(*rows).vals, (*rows).tupdesc, 1, &mut is_null));
        pg!(SPI_finish());
        !is_null && answer.value() as u8 != 0
    }
}
