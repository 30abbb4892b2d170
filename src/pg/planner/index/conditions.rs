//! Rewrites a query's filters on an indexed table as `doc @~ condition`.
//!
//! PostgreSQL matches only operators to an index without checking each row again, and asks only
//! an operator for its selectivity here. With one in place it plans bitmaps, ORs and joins itself.
//! The operator is NULL for a NULL document where the original is false, which a filter cannot
//! tell apart as long as only AND and OR lie above it.

use pgrx::pg_sys::{self, BoolExpr, BoolExprType, List, Node, Oid, OpExpr, PlannerInfo, Var};

use super::super::nodes::{all, cast, copy, item, items, list, tag};
use super::calls::{self, ALL_TERMS, SCORING_TERMS, Score, Wanted};
use super::coverage;

/// The table that is being opened.
struct Target<'a> {
    root: &'a PlannerInfo,
    number: pg_sys::Index,
    id: Oid,
    is_parent: bool,
}

/// For the moment when the table with this number in the range table is opened: expressions have
/// been simplified, and not yet handed to the tables that they concern.
pub unsafe fn rewrite(root: &PlannerInfo, number: pg_sys::Index, id: Oid, is_parent: bool) {
    // SAFETY: see the module.
    unsafe { Target { root, number, id, is_parent }.join_tree((*root.parse).jointree.cast()) }
}

impl Target<'_> {
    unsafe fn join_tree(&self, node: *mut Node) {
        // SAFETY: see the module. By now each condition is a list of clauses that must all hold.
        unsafe {
            pg_sys::check_stack_depth();
            let clauses = if let Some(from) = cast::<pg_sys::FromExpr>(node) {
                items(from.fromlist).for_each(|item| self.join_tree(item));
                &mut from.quals
            } else if let Some(join) = cast::<pg_sys::JoinExpr>(node) {
                self.join_tree(join.larg);
                self.join_tree(join.rarg);
                &mut join.quals
            } else {
                return;
            };
            if tag(*clauses) == Some(pg_sys::NodeTag::T_List) {
                *clauses = self.conjunction(clauses.cast()).cast();
            }
        }
    }

    unsafe fn conjunction(&self, clauses: *mut List) -> *mut List {
        // SAFETY: see the module.
        unsafe { list(items(clauses).flat_map(|clause| self.clause(clause))) }
    }

    /// Clauses that together keep the same rows as `clause`.
    unsafe fn clause(&self, clause: *mut Node) -> Vec<*mut Node> {
        // SAFETY: see the module.
        unsafe {
            pg_sys::check_stack_depth();
            match cast::<BoolExpr>(clause) {
                Some(and) if and.boolop == BoolExprType::AND_EXPR => {
                    and.args = self.conjunction(and.args)
                }
                Some(or) if or.boolop == BoolExprType::OR_EXPR => {
                    let branch = |branch| pg_sys::make_ands_explicit(list(self.clause(branch)));
                    or.args = list(items(or.args).map(branch));
                }
                _ => {
                    if let Some(clauses) = self.contains(clause).or_else(|| self.threshold(clause))
                    {
                        return clauses;
                    }
                }
            }
        }
        vec![clause]
    }

    unsafe fn contains(&self, clause: *mut Node) -> Option<Vec<*mut Node>> {
        // SAFETY: see the module.
        unsafe {
            let (schema, [term, doc, analyzer]) = calls::arguments_of(clause, c"tfidf_contains")?;
            self.is_indexed(doc, &Wanted::of_analyzer(analyzer)).then(|| {
                vec![calls::operation(
                    schema,
                    c"@~",
                    doc,
                    schema.call(ALL_TERMS, &[term, analyzer]),
                )]
            })
        }
    }

    /// A comparison that no score of 0 passes. Unless all others do, it stays as well.
    unsafe fn threshold(&self, clause: *mut Node) -> Option<Vec<*mut Node>> {
        // SAFETY: see the module. These operators take two `float8`.
        unsafe {
            let comparison = cast::<OpExpr>(clause)?;
            let (left, right) = (item(comparison.args, 1)?, item(comparison.args, 2)?);
            let (score, bound, is_strict) = match comparison.opfuncid.to_u32() {
                pg_sys::F_FLOAT8GT => (left, right, true),
                pg_sys::F_FLOAT8LT => (right, left, true),
                pg_sys::F_FLOAT8GE => (left, right, false),
                pg_sys::F_FLOAT8LE => (right, left, false),
                _ => return None,
            };
            let bound = cast::<pg_sys::Const>(bound).filter(|bound| !bound.constisnull)?;
            let bound = f64::from_bits(bound.constvalue.value() as u64);
            let is_whole = bound == 0.0 && is_strict;
            let can_repeat =
                || !pg_sys::contain_volatile_functions(score) && !pg_sys::contain_subplans(score);
            let Score { schema, term, doc, model, weighting } = Score::recognize(score)?;
            if !(is_whole || bound > 0.0 && can_repeat())
                || !self.is_indexed(doc, &Wanted::of_model(self.root, model))
            {
                return None;
            }
            let matches = calls::operation(
                schema,
                c"@~",
                doc,
                schema.call(SCORING_TERMS, &[term, model, weighting]),
            );
            Some(if is_whole { vec![matches] } else { vec![copy(matches), clause] })
        }
    }

    /// Whether `doc` is made from this table's columns, and it or a child has an index for it.
    unsafe fn is_indexed(&self, doc: *mut Node, wanted: &Wanted) -> bool {
        // SAFETY: see the module.
        unsafe {
            let columns = all::<Var>(doc);
            let has_index =
                |table| coverage::index_on(table, self.id, doc, wanted, |_| true).is_some();
            !columns.is_empty()
                && columns.iter().all(|var| var.varno as pg_sys::Index == self.number)
                && coverage::tables(self.id, self.is_parent).into_iter().any(has_index)
        }
    }
}
