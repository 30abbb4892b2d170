//! Writes a table's filters as tests of an index's entries.

use pgrx::pg_sys::{self, BoolExprType, NullTestType, Oid};

use super::variation::{is_same_for_all_rows, is_subplan};
use crate::pg::index::test::{Comparison, Test};
use crate::pg::sys::catalog;
use crate::pg::sys::datum::{self, Includable};
use crate::pg::sys::expression::{self, ArrayOperation, BoolExpr, Node, NullTest, OpExpr, Var};
use crate::pg::sys::ffi::check_depth;
use crate::pg::sys::walk::any;

/// By btree strategy, from 1: whether the left side may be less than the right, equal, and greater.
const STRATEGIES: [[bool; 3]; 5] = [
    [true, false, false],
    [true, true, false],
    [false, true, false],
    [false, true, true],
    [false, false, true],
];

/// The columns of a table that an index includes, in the index's order.
#[derive(Clone)]
pub struct Included {
    pub table: u32,
    pub columns: Vec<i16>,
}

impl Included {
    /// The number in the index of the column that `node` is.
    pub fn number_of(&self, node: Node) -> Option<u8> {
        let column = node
            .bare()
            .cast::<Var>()
            .filter(|column| column.varno() as u32 == self.table && column.varlevelsup() == 0)?;
        Some(self.columns.iter().position(|&included| included == column.varattno())? as u8)
    }
}

/// A test that no row fails unless it fails the clause.
pub struct Tested {
    pub test: Test,
    /// Whether a row that passes it passes the clause.
    pub is_whole: bool,
}

/// Whether an expression can be evaluated once, before the scan.
pub fn is_fixed(node: Node) -> bool {
    is_same_for_all_rows(node) && !any(node, |node, _| is_subplan(node))
}

pub struct Tester<'a> {
    pub included: &'a Included,
    /// Each operand is added to these.
    pub operands: &'a mut Vec<Node>,
    /// The conditions of which a row must meet one to pass a clause, and whether that is enough.
    pub words: &'a dyn Fn(Node) -> Option<(Vec<Node>, bool)>,
}

impl Tester<'_> {
    fn operand(&mut self, node: Node) -> usize {
        self.operands.push(node);
        self.operands.len() - 1
    }

    /// Only AND and OR lie above a test, so one that would be NULL may as well be false.
    pub fn test(&mut self, clause: Node) -> Option<Tested> {
        check_depth();
        let before = self.operands.len();
        let whole = |test| Tested { test, is_whole: true };
        let logic =
            clause.cast::<BoolExpr>().filter(|logic| logic.boolop() != BoolExprType::NOT_EXPR);
        let tested = if let Some(logic) = logic {
            let parts: Vec<_> = logic.args().iter().map(|part| self.test(part)).collect();
            let is_whole = parts.iter().all(|part| part.as_ref().is_some_and(|part| part.is_whole));
            let tests = parts.into_iter().map(|part| part.map(|part| part.test));
            match logic.boolop() {
                BoolExprType::AND_EXPR => Some(tests.flatten().collect::<Vec<_>>())
                    .filter(|tests| !tests.is_empty())
                    .map(Test::All),
                _ => tests.collect::<Option<_>>().map(Test::Any),
            }
            .map(|test| Tested { test, is_whole })
        } else if let Some((conditions, is_whole)) = (self.words)(clause) {
            let mut tests: Vec<_> = conditions
                .into_iter()
                .map(|condition| Test::Words(self.operand(condition)))
                .collect();
            Some(Tested {
                test: if tests.len() == 1 { tests.remove(0) } else { Test::Any(tests) },
                is_whole,
            })
        } else if is_fixed(clause) {
            Some(whole(Test::Holds(self.operand(clause))))
        } else {
            self.test_column(clause).map(whole)
        };
        if tested.is_none() {
            self.operands.truncate(before);
        }
        tested
    }

    fn test_column(&mut self, clause: Node) -> Option<Test> {
        if let Some(test) = clause.cast::<NullTest>() {
            return Some(Test::Null {
                column: self.included.number_of(test.arg())?,
                is_null: test.nulltesttype() == NullTestType::IS_NULL,
            });
        }
        if let Some(call) = clause.cast::<OpExpr>() {
            let [left, right] = call.args().to_array()?;
            let is_reversed = self.included.number_of(left).is_none();
            let (column, value) = if is_reversed { (right, left) } else { (left, right) };
            let mut accepts = accepted_by(call.opno(), column)?;
            accepts.swap(0, if is_reversed { 2 } else { 0 });
            return self.compare(column, accepts, (value, value.type_id()), call.inputcollid());
        }
        if let Some(call) = clause.cast::<ArrayOperation>().filter(|call| call.useOr()) {
            let [column, values] = call.args().to_array()?;
            let element = expression::element_type(values.type_id());
            return self.compare(
                column,
                accepted_by(call.opno(), column)?,
                (values, element),
                call.inputcollid(),
            );
        }
        // PostgreSQL has made `flag = true` into `flag`, and `flag = false` into `NOT flag`.
        let negated = clause.cast::<BoolExpr>().and_then(|not| not.args().nth(0));
        let wanted = (expression::flag(negated.is_none()), pg_sys::BOOLOID);
        self.compare(negated.unwrap_or(clause), [false, true, false], wanted, Oid::INVALID)
    }

    fn compare(
        &mut self,
        column: Node,
        accepts: [bool; 3],
        (value, value_type): (Node, Oid),
        collation: Oid,
    ) -> Option<Test> {
        let number = self.included.number_of(column)?;
        // A cast that changes no bytes may still change how they compare, as from `text` to `char`.
        let [kept, own, other] =
            [column.bare().type_id(), column.type_id(), value_type].map(Includable::of);
        let (own, other) =
            (own.filter(|own| kept.is_some_and(|kept| kept.is_encoded_like(*own)))?, other?);
        (own.compares_with(other) && is_fixed(value)).then(|| {
            let (types, collation) =
                ([own, other].map(|kind| kind.id().to_u32()), collation.to_u32());
            Test::Compare(Comparison {
                column: number,
                operand: self.operand(value),
                types,
                collation,
                accepts,
            })
        })
    }
}

/// What an operator accepts, if it is one of the btree comparisons of the type of `column`, or `<>`.
fn accepted_by(operator: Oid, column: Node) -> Option<[bool; 3]> {
    let (family, _) = datum::default_order(Includable::of(column.type_id())?.id());
    let strategy = |operator| {
        STRATEGIES.get((catalog::strategy_in(operator, family) as usize).checked_sub(1)?).copied()
    };
    let negated =
        || strategy(catalog::negator(operator)).map(|accepts| accepts.map(|accepts| !accepts));
    catalog::is_built_in(operator).then(|| strategy(operator).or_else(negated))?
}
