//! The orders that our scan node can give: by a score, perhaps rounded or boosted, or by an included
//! column; and then by any further keys of the same table.

use pgrx::pg_sys::{self, FLOAT8OID};

use super::super::arithmetic::{self, is_harmless};
use super::super::included::Included;
use super::super::schema::Schema;
use super::super::variation::{is_subplan, spans_rows};
use super::norms::is_normed;
use crate::index::{MAX_STEPS, Step};
use crate::pg::sys::catalog;
use crate::pg::sys::datum::{self, Includable};
use crate::pg::sys::expression::{self, Node, Var};
use crate::pg::sys::paths::{PathKey, Table};
use crate::pg::sys::planner::Root;
use crate::pg::sys::sorter::SortColumn;
use crate::pg::sys::walk::{all, any};

/// One of a query's sort keys, as one table can compute it.
#[derive(Clone, Copy)]
pub struct Key {
    pub key: PathKey,
    pub expression: Node,
    /// Its column is yet to be chosen.
    pub sort: SortColumn,
    /// Whether it is the order that `<` means for its type.
    is_usual: bool,
}

impl Key {
    /// The ways in which `table` can compute `key`.
    fn all(key: PathKey, table: Table) -> impl Iterator<Item = Self> {
        key.expressions_over(table).into_iter().filter_map(move |(expression, type_id)| {
            let (family, strategy) = (key.pk_opfamily(), key.strategy()?);
            let operator = catalog::operator_in_family(family, type_id, type_id, strategy).to_u32();
            let (collation, is_descending) =
                (key.collation().to_u32(), strategy == pg_sys::BTGreaterStrategyNumber as i16);
            let sort = SortColumn {
                column: 0,
                operator,
                collation,
                is_descending,
                are_nulls_first: key.pk_nulls_first(),
            };
            let is_plain = operator != 0
                && !spans_rows(expression)
                && !any(expression, |node, _| is_subplan(node));
            is_plain.then(|| Self {
                key,
                expression,
                sort,
                is_usual: datum::default_order(expression.type_id()).0 == family,
            })
        })
    }

    pub fn firsts(root: Root, table: Table) -> Vec<Self> {
        root.query_pathkeys()
            .nth(0)
            .into_iter()
            .flat_map(|key| Self::all(key, table))
            .filter(|key| key.is_usual)
            .collect()
    }

    /// The keys after the first, as far as `table` can compute them.
    pub fn ties(root: Root, table: Table) -> Vec<Self> {
        root.query_pathkeys().iter().skip(1).map_while(|key| Self::all(key, table).next()).collect()
    }

    /// The number of the included column that it is, if the index keeps that column's order.
    pub fn as_value(self, included: &Included) -> Option<u8> {
        let is_ordered =
            |node: Node| Includable::of(node.type_id()).is_some_and(Includable::is_ordered);
        included
            .number_of(self.expression)
            .filter(|_| is_ordered(self.expression) && is_ordered(self.expression.bare()))
    }

    /// If its rows come as those of a score do, highest first: that, and any arithmetic on the way.
    pub fn as_score(self, schema: Schema, included: &Included) -> Option<Boosted> {
        let (mut core, falls) = arithmetic::monotonic_core(self.expression);
        let is_score = |node| schema.score_arguments(node).is_some();
        let mut steps = Vec::new();
        while !is_score(core) {
            let (name, arguments) = arithmetic::operation(core)
                .filter(|_| core.type_id() == FLOAT8OID && steps.len() < MAX_STEPS)?;
            let &[left, right] = &arguments[..] else { return None };
            let is_first = any(left, |node, _| is_score(node));
            let step = match &*name {
                "*" => Step::Multiply,
                "+" => Step::Add,
                "/" if is_first => Step::Divide,
                "-" if is_first => Step::Subtract,
                _ => return None,
            };
            let operand;
            (core, operand) = if is_first { (left, right) } else { (right, left) };
            steps.insert(0, (step, is_harmless(operand).then(|| expression::as_float(operand))?));
        }
        if !steps.is_empty() && is_normed(schema, core) {
            return None;
        }
        let mut columns = steps
            .iter()
            .flat_map(|&(_, operand)| all::<Var>(operand))
            .map(|column| Some((column, included.number_of(column.into())?)));
        let column = columns.next().map_or(Some(None), |first| first.map(Some))?;
        let is_one_column =
            columns.all(|other| other.map(|other| other.1) == column.map(|first| first.1));
        let is_in_order = steps.is_sorted_by_key(|(step, _)| !step.is_scaling());
        (is_one_column && is_in_order && self.sort.is_descending != falls).then_some(Boosted {
            score: core,
            steps,
            column,
        })
    }
}

pub struct Boosted {
    pub score: Node,
    /// Each with its operand, a `float8`.
    pub steps: Vec<(Step, Node)>,
    /// The column that the operands read, and its number in the index.
    pub column: Option<(Var, u8)>,
}
