//! Expressions: reading them, and making new ones.

use std::ptr::null_mut;

use pgrx::pg_sys::{self, Datum, NodeTag, Oid};

use super::call::Reply;
use super::handle::{Field, Handle, List, Tagged, allocate, list};
use super::text;
use super::value::{Made, Value};

handles! {
    /// A node of any type.
    Node(pg_sys::Node) {}
    Var(pg_sys::Var = T_Var) { varattno: i16, varlevelsup: u32, varno: i32 }
    Const(pg_sys::Const = T_Const) { constisnull: bool }
    Param(pg_sys::Param = T_Param) { paramkind: pg_sys::ParamKind::Type, paramid: i32 }
    FuncExpr(pg_sys::FuncExpr = T_FuncExpr) {
        funcid / set_funcid: Oid,
        funcresulttype: Oid,
        funcretset: bool,
        args / set_args: List<Node>,
    }
    OpExpr(pg_sys::OpExpr = T_OpExpr) { opno: Oid, inputcollid: Oid, args: List<Node> }
    BoolExpr(pg_sys::BoolExpr = T_BoolExpr) { boolop: pg_sys::BoolExprType::Type, args: List<Node> }
    RelabelType(pg_sys::RelabelType = T_RelabelType) { arg: Node }
    CoalesceExpr(pg_sys::CoalesceExpr = T_CoalesceExpr) { args: List<Node> }
    /// `left operator ANY (array)`, or `ALL`.
    ArrayOperation(pg_sys::ScalarArrayOpExpr = T_ScalarArrayOpExpr) { opno: Oid, useOr: bool, inputcollid: Oid, args: List<Node> }
    NullTest(pg_sys::NullTest = T_NullTest) { arg: Node, nulltesttype: pg_sys::NullTestType::Type }
    BooleanTest(pg_sys::BooleanTest = T_BooleanTest) { arg: Node, booltesttype: pg_sys::BoolTestType::Type }
    Aggref(pg_sys::Aggref = T_Aggref) {
        aggfnoid: Oid,
        args: List<TargetEntry>,
        agglevelsup: u32,
        aggorder: List<Node>,
        aggdistinct: List<Node>,
        aggfilter: Option<Node>,
    }
    GroupingFunc(pg_sys::GroupingFunc = T_GroupingFunc) { agglevelsup: u32 }
    PlaceHolderVar(pg_sys::PlaceHolderVar = T_PlaceHolderVar) { phexpr: Node, phlevelsup: u32 }
    SubLink(pg_sys::SubLink = T_SubLink) { subLinkType: pg_sys::SubLinkType::Type, subselect: Node }
    SubPlan(pg_sys::SubPlan = T_SubPlan) { subLinkType: pg_sys::SubLinkType::Type, plan_id: i32 }
    TargetEntry(pg_sys::TargetEntry = T_TargetEntry) {
        expr / set_expr: Node,
        resno: i16,
        resjunk: bool,
        ressortgroupref: u32,
    }
}

#[cfg(feature = "pg18")]
handles! {
    ReturningExpr(pg_sys::ReturningExpr = T_ReturningExpr) { retexpr: Node, retlevelsup: i32 }
}

/// A node or a list, with all that hangs from it.
pub trait Tree: Copy + Field<*mut pg_sys::Node> {
    fn deep_copy(self) -> Self {
        // SAFETY: the tree is live, and its copy has its type.
        unsafe { Self::read(pg!(copyObjectImpl(self.raw().cast())).cast()) }
    }

    fn equals(self, other: impl Tree) -> bool {
        // SAFETY: both trees are live.
        unsafe { pg!(equal(self.raw().cast(), other.raw().cast())) }
    }

    /// A copy for a query that is `levels` further in. Below 0, it must have nothing of the levels
    /// that it leaves.
    fn moved_in(self, levels: i32) -> Self {
        let copy = self.deep_copy();
        // SAFETY: the copy is ours to change.
        unsafe { pg!(IncrementVarSublevelsUp(copy.raw(), levels, (-levels).max(0))) };
        copy
    }

    /// Whether it calls a volatile function, in a subquery or not.
    fn is_volatile(self) -> bool {
        // SAFETY: the tree is live.
        unsafe { pg!(contain_volatile_functions(self.raw())) }
    }

    fn returns_set(self) -> bool {
        // SAFETY: the tree is live.
        unsafe { pg!(expression_returns_set(self.raw())) }
    }

    /// Whether it has a subquery that has not been planned.
    fn has_sublink(self) -> bool {
        // SAFETY: the tree is live.
        unsafe { pg!(checkExprHasSubLink(self.raw())) }
    }

    /// A copy with its constants folded, as an index's expression is.
    fn simplified(self) -> Node {
        // SAFETY: the tree is live, and this changes none of it.
        unsafe { Field::read(pg!(eval_const_expressions(null_mut(), self.raw()))) }
    }
}

impl Tree for Node {}
impl<T: Tagged> Tree for T {}
impl<T: Handle> Tree for List<T> {}

impl<T: Tagged> From<T> for Node {
    fn from(node: T) -> Self {
        // SAFETY: whatever has a tag is a node.
        unsafe { Field::read(node.pointer()) }
    }
}

/// A planner support function's result.
impl Reply for Node {
    fn into_datum(self) -> Option<Datum> {
        Some(self.as_ptr().into())
    }
}

routines! {
    fn type_of = exprType(expression: Node) -> Oid;
    fn type_modifier_of = exprTypmod(expression: Node) -> i32;
    fn collation_of = exprCollation(expression: Node) -> Oid;
    fn collation_of_type = get_typcollation(type_id: Oid) -> Oid;
    fn make_var = makeVar(entry: i32, column: i16, type_id: Oid, modifier: i32, collation: Oid, levels_up: u32) -> Node;
    fn make_null = makeNullConst(type_id: Oid, modifier: i32, collation: Oid) -> Node;
    /// The one clause, or else an AND of them.
    pub fn all_of = make_ands_explicit(clauses: List<Node>) -> Node;
    pub fn any_of = make_orclause(clauses: List<Node>) -> Node;
    /// The type of an array's elements, or an invalid OID.
    pub fn element_type = get_base_element_type(type_id: Oid) -> Oid;
}

impl Node {
    pub fn tag(self) -> NodeTag {
        // SAFETY: every node opens with its tag.
        unsafe { (*self.as_ptr()).type_ }
    }

    pub fn cast<T: Tagged>(self) -> Option<T> {
        // SAFETY: the tag says what it is.
        (self.tag() == T::TAG).then(|| unsafe { Field::read(self.as_ptr()) })
    }

    pub fn is<T: Tagged>(self) -> bool {
        self.tag() == T::TAG
    }

    /// The type of an expression.
    pub fn type_id(self) -> Oid {
        type_of(self)
    }

    /// Without the casts around it that change no bytes.
    pub fn bare(self) -> Self {
        self.cast::<RelabelType>().map_or(self, |cast| cast.arg().bare())
    }

    /// A column of the current query that has the type of this expression.
    pub fn as_column(self, entry: i32, column: i16) -> Self {
        make_var(entry, column, type_of(self), type_modifier_of(self), collation_of(self), 0)
    }

    fn constant(self, is_of_type: impl FnOnce(&pg_sys::Const) -> bool) -> Option<Datum> {
        // SAFETY: the node is live, and is copied out.
        let constant = unsafe { *self.cast::<Const>()?.as_ptr() };
        (!constant.constisnull && is_of_type(&constant)).then_some(constant.constvalue)
    }

    /// The contents of a variable-length constant.
    pub fn constant_bytes(&self) -> Option<&[u8]> {
        // SAFETY: it is a varlena in the planner's memory.
        self.constant(|constant| constant.constlen == -1)
            .map(|datum| unsafe { Value::new(datum) }.contents())
    }

    /// The bytes of a literal that has been given no type.
    pub fn constant_literal(&self) -> Option<&[u8]> {
        // SAFETY: it is a C string in the planner's memory.
        self.constant(|constant| constant.consttype == pg_sys::UNKNOWNOID)
            .map(|datum| unsafe { std::ffi::CStr::from_ptr(datum.cast_mut_ptr()) }.to_bytes())
    }

    pub fn constant_text(&self) -> Option<&str> {
        self.constant_bytes().map(text::from_server)
    }

    /// What [`relations`] was given.
    pub fn constant_relations(self) -> Vec<Oid> {
        super::parameter::relations_in(self.constant_bytes())
    }

    /// About what a constant number is.
    pub fn constant_number(self) -> Option<f64> {
        self.constant(|constant| is_number(constant.consttype))?;
        let type_id = self.type_id();
        let float = if type_id == pg_sys::FLOAT8OID {
            self
        } else if type_id == pg_sys::NUMERICOID {
            // Unlike the cast, this raises no error on a number that is too large.
            // SAFETY: it is a `numeric`, and its text is a C string.
            let text = unsafe {
                std::ffi::CStr::from_ptr(pg!(OidOutputFunctionCall(
                    pg_sys::F_NUMERIC_OUT.into(),
                    self.constant(|_| true)?
                )))
            };
            let text = text.to_str().ok()?;
            // One too small for a float must not be taken for 0.
            return text.parse().ok().filter(|&number| {
                number != 0.0 || !text.contains(|digit| ('1'..='9').contains(&digit))
            });
        } else {
            as_float(self).simplified()
        };
        float.constant(|_| true).map(|datum| f64::from_bits(datum.value() as u64))
    }
}

pub fn is_integer(type_id: Oid) -> bool {
    matches!(type_id, pg_sys::INT2OID | pg_sys::INT4OID | pg_sys::INT8OID)
}

pub fn is_number(type_id: Oid) -> bool {
    is_integer(type_id)
        || matches!(type_id, pg_sys::FLOAT4OID | pg_sys::FLOAT8OID | pg_sys::NUMERICOID)
}

/// A number, cast to `float8`.
pub fn as_float(number: Node) -> Node {
    let (context, form) =
        (pg_sys::CoercionContext::COERCION_EXPLICIT, pg_sys::CoercionForm::COERCE_IMPLICIT_CAST);
    // SAFETY: the node is live. Without a parser's state, this only looks the cast up.
    unsafe {
        Field::read(pg!(coerce_to_target_type(
            null_mut(),
            number.raw(),
            number.type_id(),
            pg_sys::FLOAT8OID,
            -1,
            context,
            form,
            -1
        )))
    }
}

/// A system column of an entry: `ctid`, or else `tableoid`.
pub fn system_column(entry: u32, is_tid: bool) -> Node {
    let (column, type_id) = if is_tid {
        (pg_sys::SelfItemPointerAttributeNumber, pg_sys::TIDOID)
    } else {
        (pg_sys::TableOidAttributeNumber, pg_sys::OIDOID)
    };
    make_var(entry as i32, column as i16, type_id, -1, Oid::INVALID, 0)
}

impl FuncExpr {
    /// A copy with its named arguments in order, and those that are left out filled in.
    pub fn with_all_arguments(self) -> Self {
        let (copy, cache) = (self.deep_copy(), pg_sys::SysCacheIdentifier::PROCOID as i32);
        // SAFETY: the function exists, and its row is pinned for the call that reads it.
        copy.set_args(unsafe {
            let row = pg!(SearchSysCache1(cache, self.funcid().into()));
            let arguments = pg!(expand_function_arguments(
                copy.args().raw(),
                false,
                self.funcresulttype(),
                row
            ));
            pg!(ReleaseSysCache(row));
            Field::read(arguments)
        });
        copy
    }
}

impl SubPlan {
    /// Whether this is the InitPlan that gives `param` its value.
    pub fn sets(self, param: Param) -> bool {
        // SAFETY: the node is live, and the list is of integers.
        param.paramkind() == pg_sys::ParamKind::PARAM_EXEC
            && unsafe { pg!(list_member_int((*self.as_ptr()).setParam, param.paramid())) }
    }
}

pub fn null(type_id: Oid) -> Node {
    make_null(type_id, -1, collation_of_type(type_id))
}

/// # Safety
/// `value` is of this type, whose values have this `length`.
unsafe fn constant(type_id: Oid, length: i32, value: Datum) -> Node {
    let collation = collation_of_type(type_id);
    // SAFETY: the caller's promise. Those of our types that have a fixed length are passed by value.
    unsafe { Field::read(pg!(makeConst(type_id, -1, collation, length, value, false, length > 0))) }
}

pub fn flag(value: bool) -> Node {
    // SAFETY: a `boolean` is one byte.
    unsafe { constant(pg_sys::BOOLOID, 1, value.into()) }
}

pub fn bigint(value: i64) -> Node {
    // SAFETY: a `bigint` is eight bytes.
    unsafe { constant(pg_sys::INT8OID, 8, value.into()) }
}

pub fn float(value: f64) -> Node {
    // SAFETY: a `float8` is eight bytes.
    unsafe { constant(pg_sys::FLOAT8OID, 8, value.to_bits().into()) }
}

/// A `bytea`.
pub fn bytes(contents: &[u8]) -> Node {
    // SAFETY: it is a new varlena.
    unsafe { constant(pg_sys::BYTEAOID, -1, Made::new(contents).0) }
}

/// A `text`, from bytes in the server's encoding.
pub fn text(contents: &[u8]) -> Node {
    // SAFETY: it is a new varlena.
    unsafe { constant(pg_sys::TEXTOID, -1, Made::new(contents).0) }
}

/// A `regclass[]`.
pub fn relations(ids: &[Oid]) -> Node {
    let mut elements: Vec<Datum> = ids.iter().map(|&id| id.into()).collect();
    let (count, align) = (elements.len() as i32, pg_sys::TYPALIGN_INT as _);
    // SAFETY: the elements come with their number, and have the layout that is stated.
    unsafe {
        let array =
            pg!(construct_array(elements.as_mut_ptr(), count, pg_sys::REGCLASSOID, 4, true, align));
        constant(pg_sys::REGCLASSARRAYOID, -1, array.into())
    }
}

/// `function(arguments)`, said to give one value of type `result`.
pub fn call(function: Oid, result: Oid, arguments: List<Node>) -> Node {
    let (collation, form) = (collation_of_type(result), pg_sys::CoercionForm::COERCE_EXPLICIT_CALL);
    // SAFETY: this only fills a node.
    unsafe {
        Field::read(pg!(makeFuncExpr(
            function,
            result,
            arguments.raw(),
            collation,
            Oid::INVALID,
            form
        )))
    }
}

/// `left operator right`, under the default collation.
pub fn operation(operator: Oid, left: Node, right: Node) -> Node {
    let (none, collation) = (Oid::INVALID, pg_sys::DEFAULT_COLLATION_OID);
    // SAFETY: look-ups by OID, and a new node.
    unsafe {
        let result = pg!(get_op_rettype(operator));
        let operation =
            pg!(make_opclause(operator, result, false, left.raw(), right.raw(), none, collation));
        pg!(set_opfuncid(operation.cast()));
        Field::read(operation)
    }
}

/// `COALESCE(first, second)`.
pub fn either(first: Node, second: Node) -> Node {
    let node = allocate::<pg_sys::CoalesceExpr>(NodeTag::T_CoalesceExpr);
    // SAFETY: the node is new.
    unsafe {
        ((*node).coalescetype, (*node).coalescecollid) = (type_of(first), collation_of(first));
        ((*node).args, (*node).location) = (list([first, second]).raw(), -1);
        Field::read(node)
    }
}

/// A call of a plain aggregate, whose arguments have the very types that it declares.
pub fn aggregate(function: Oid, result: Oid, arguments: &[Node]) -> Node {
    let node = allocate::<pg_sys::Aggref>(NodeTag::T_Aggref);
    // SAFETY: the node is new, and so is the list of types.
    unsafe {
        ((*node).aggfnoid, (*node).aggtype, (*node).aggkind) = (function, result, b'n' as _);
        (*node).inputcollid = pg_sys::DEFAULT_COLLATION_OID;
        let add_type = |types, argument: &Node| pg!(lappend_oid(types, argument.type_id()));
        (*node).aggargtypes = arguments.iter().fold(null_mut(), add_type);
        (*node).args = targets(arguments.iter().copied()).raw();
        ((*node).aggno, (*node).aggtransno, (*node).location) = (-1, -1, -1);
        Field::read(node)
    }
}

impl Aggref {
    /// The first half of it, which a worker would compute.
    pub fn partial(self) -> Node {
        let copy = self.deep_copy();
        // SAFETY: the copy is ours to change.
        unsafe { pg!(mark_partial_aggref(copy.raw(), pg_sys::AggSplit::AGGSPLIT_INITIAL_SERIAL)) };
        copy.into()
    }
}

/// A select list.
pub fn targets(expressions: impl IntoIterator<Item = Node>) -> List<TargetEntry> {
    // SAFETY: this only fills a node.
    let target = |(expression, number): (Node, i16)| unsafe {
        Field::read(pg!(makeTargetEntry(
            expression.raw(),
            number,
            pg!(pstrdup(c"tfidf".as_ptr())),
            false
        )))
    };
    expressions.into_iter().zip(1..).map(target).collect()
}
