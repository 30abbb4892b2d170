//! The paths that use our scan node: one that searches an index, in order or not, and those that
//! only score the rows of an ordinary scan.

use pgrx::pg_sys::{self, NodeTag};

use super::super::included::{Included, Tester, is_fixed};
use super::super::schema::{COSINE_RANKING, RANKING, Schema, seal};
use super::super::wanted::Wanted;
use super::access::{self, Sight};
use super::conditions::Search;
use super::cost::{Estimate, Narrowing, scoring_is_worthwhile};
use super::norms::{is_cosine, is_normed};
use super::order::{Boosted, Key};
use super::scores::{Score, usable_indexes};
use super::{is_ours, reads_our_index};
use crate::pg::scan::instructions::{self as plan, Instructions, Order};
use crate::pg::sys::custom::Blueprint;
use crate::pg::sys::expression::{self, Aggref, Node, Param, Tree, Var};
use crate::pg::sys::handle::{List, list};
use crate::pg::sys::paths::{self, Filter, IndexPath, Path, PlannedIndex, Table};
use crate::pg::sys::planner::Root;
use crate::pg::sys::settings;
use crate::pg::sys::sorter::SortColumn;
use crate::pg::sys::walk::{all, any};

/// What any node for one table starts from.
#[derive(Clone)]
pub struct Draft {
    root: Root,
    schema: Schema,
    table: Table,
    /// In the order of the instructions' filters.
    filters: Vec<Filter>,
    scores: Vec<Score>,
    /// The row: Vars first.
    columns: Vec<Node>,
    variables: usize,
    expressions: Vec<Node>,
    instructions: Instructions,
    /// The first half of a `count(*)`, if the node is to compute that.
    count: Option<Node>,
}

/// Offers the paths. `has_searches` says whether some filter asks for words.
pub fn add(root: Root, schema: Schema, table: Table, has_searches: bool) {
    let (indexes, keys) = (usable_indexes(table), Key::firsts(root, table));
    let mut scores = Vec::new();
    let filters: List<Node> = table.baserestrictinfo().iter().map(Filter::clause).collect();
    let wanted = [
        list(keys.iter().map(|key| key.expression)),
        filters,
        root.outputs_over(table).unwrap_or_default(),
    ];
    wanted
        .into_iter()
        .for_each(|expressions| Score::gather(root, schema, &indexes, expressions, &mut scores));
    if scores.is_empty() && !has_searches || !may_search(table) {
        return;
    }
    let Some(draft) = Draft::new(root, schema, table, scores, &keys) else { return };
    let mut is_ranked = false;
    for &index in &indexes {
        let included = Included { table: table.relid(), columns: index.included() };
        let by_score = keys.iter().find_map(|&key| {
            let boosted = key.as_score(schema, &included)?;
            Score::of(root, schema, &[index], boosted.score).map(|_| (key, First::Score(boosted)))
        });
        let by_value =
            || keys.iter().find_map(|&key| Some((key, First::Value(key.as_value(&included)?))));
        is_ranked |= by_score.is_some();
        let orders = [by_score.or_else(by_value).map(Some), Some(None).filter(|_| !is_ranked)];
        for order in orders.into_iter().flatten() {
            draft
                .clone()
                .search(index, &included, order)
                .into_iter()
                .for_each(|path| table.add_path(path));
        }
    }
    let is_worthwhile =
        |score: &Score| !is_normed(schema, score.call) && scoring_is_worthwhile(table, score.index);
    if !is_ranked && draft.scores.iter().any(is_worthwhile) {
        draft.add_scoring_paths();
    }
}

/// Offers to count, for `result`, the rows of `table` that an index finds, by one included column or all together.
pub fn add_counting(root: Root, table: Table, result: Table) {
    let Some(calls) = table
        .pathlist()
        .iter()
        .any(reads_our_index)
        .then(|| root.outputs_over(table))
        .flatten()
        .map(all::<Aggref>)
    else {
        return;
    };
    let counts_rows =
        |call: &Aggref| call.aggfnoid().to_u32() == pg_sys::F_COUNT_ && call.aggfilter().is_none();
    let Some(count) =
        calls.first().filter(|_| calls.iter().all(counts_rows)).map(|call| call.partial())
    else {
        return;
    };
    if !root.parse().groupingSets().is_empty()
        || table.reltarget().exprs().is_volatile()
        || !table.is_base()
        || !may_search(table)
    {
        return;
    }
    for index in usable_indexes(table) {
        let included = Included { table: table.relid(), columns: index.included() };
        let draft = Draft::new(root, Schema::get(), table, Vec::new(), &[])
            .map(|draft| Draft { count: Some(count), ..draft });
        let path = draft.and_then(|draft| draft.search(index, &included, None));
        path.and_then(|path| table.finish_counting(root, path, count, result))
            .into_iter()
            .for_each(|path| result.add_path(path));
    }
}

fn may_search(table: Table) -> bool {
    !table.is_lateral() && settings::allows_index_scans()
}

/// What the index orders by.
enum First {
    Score(Boosted),
    Value(u8),
}

impl Draft {
    /// `None` if a policy's filter reads a score, so that a child could not apply the others first.
    fn new(
        root: Root,
        schema: Schema,
        table: Table,
        scores: Vec<Score>,
        firsts: &[Key],
    ) -> Option<Self> {
        let reads_score = |filter: &Filter| {
            any(filter.clause(), |node, _| scores.iter().any(|score| score.call.equals(node)))
        };
        let mut filters: Vec<_> =
            table.baserestrictinfo().iter().filter(|filter| !filter.pseudoconstant()).collect();
        filters.sort_by_cached_key(|filter| {
            (filter.security_level(), reads_score(filter), root.cost_of(filter.clause()).to_bits())
        });
        let expressions: Vec<_> = filters.iter().map(|filter| filter.clause()).collect();
        let filter = |(clause, filter)| plan::Filter {
            clause,
            is_tested: false,
            narrows: false,
            follows_scores: reads_score(filter),
        };
        let instructions = Instructions {
            filters: filters.iter().enumerate().map(filter).collect(),
            hides_rows: access::sight(root, table) != Sight::AllRows,
            ..Instructions::default()
        };
        let mut columns = vec![expression::system_column(table.relid(), true)];
        let keys = firsts.iter().copied().chain(Key::ties(root, table)).map(|key| key.expression);
        let readers =
            table.reltarget().exprs().iter().chain(expressions.iter().copied()).chain(keys);
        for column in readers.chain(scores.iter().map(|score| score.call)).flat_map(all::<Var>) {
            if !columns
                .iter()
                .any(|known| known.cast().map(Var::varattno) == Some(column.varattno()))
            {
                columns.push(column.into());
            }
        }
        let variables = columns.len();
        instructions.filters.is_sorted_by_key(|filter| filter.follows_scores).then_some(Self {
            root,
            schema,
            table,
            filters,
            scores,
            columns,
            variables,
            expressions,
            instructions,
            count: None,
        })
    }

    fn expression(&mut self, expression: Node) -> usize {
        self.expressions.push(expression);
        self.expressions.len() - 1
    }

    fn column(&mut self, column: Node) -> usize {
        self.columns.push(column);
        self.columns.len() - 1
    }

    fn column_of(&self, variable: Var) -> usize {
        let is_it = |known: &Node| known.cast().map(Var::varattno) == Some(variable.varattno());
        self.columns.iter().position(is_it).expect("the row has every column that is read")
    }

    /// A stand-in for the table that gives the row's Vars, under the filters that need no score.
    /// `add` makes its paths.
    fn child(&self, add: impl FnOnce(Table)) -> Table {
        let filters = self
            .filters
            .iter()
            .zip(&self.instructions.filters)
            .filter(|(_, plan)| !plan.follows_scores);
        let filters = (filters.map(|(&filter, _)| filter).collect(), List::default());
        let child = self
            .table
            .stand_in(self.root, filters, |index| Some(index).filter(|&index| !is_ours(index)));
        child.select(self.root, list(self.columns[..self.variables].iter().copied()));
        add(child);
        child
    }

    fn finish(
        mut self,
        children: Vec<(Path, bool)>,
        keys: &[Key],
        rows: f64,
        [startup_cost, total_cost]: [f64; 2],
    ) -> Path {
        for Score { call, arguments: [term, doc, model, weighting], index } in self.scores.clone() {
            let request = match is_cosine(self.schema, call) {
                true => self.schema.call(COSINE_RANKING, [term, model, weighting, seal()]),
                false => self
                    .schema
                    .call(RANKING, [term, model, weighting, expression::bigint(0), seal()]),
            };
            let (column, request, doc) =
                (self.column(call), self.expression(request), self.expression(doc));
            self.instructions.scores.push(plan::Score {
                index: index.indexoid().to_u32(),
                column,
                request,
                doc,
            });
        }
        let blueprint = Blueprint {
            instructions: serde_json::to_vec(&self.instructions).expect("numbers make JSON"),
            columns: list(self.columns),
            expressions: list(self.expressions),
            children,
            order: keys.iter().map(|key| key.key).collect(),
            rows,
            startup_cost,
            total_cost,
        };
        blueprint.path(self.root, self.table)
    }

    /// Offers each ordinary scan again, under a node that scores its rows.
    fn add_scoring_paths(&self) {
        let (root, table) = (self.root, self.table);
        let child = self.child(|child| {
            child.add_sequential_scans(root);
            paths::add_index_paths(root, child);
        });
        let scored = || {
            self.filters
                .iter()
                .zip(&self.instructions.filters)
                .filter(|(_, plan)| plan.follows_scores)
                .map(|(&filter, _)| filter)
        };
        let (share, cost) = (
            root.selectivity(scored().collect(), table),
            scored().map(|filter| root.cost_of(filter.clause())).sum::<f64>(),
        );
        let wrap = |path: Path| {
            // PostgreSQL charges each of the table's paths alike for the scores above it, which this
            // one has at hand. So it must win a tie.
            const EDGE: f64 = 1.0 - 1e-6;
            let rows = path.rows() * table.rows() / child.rows();
            let costs =
                [path.startup_cost(), path.total_cost() + rows / share.max(1e-9) * cost / 4.0]
                    .map(|cost| cost * EDGE);
            let node =
                self.clone().finish(vec![(path, false)], &[], paths::whole_rows(rows), costs);
            node.set_pathkeys(path.pathkeys());
            node.disable_like(path);
            node
        };
        let is_plain = |path: &Path| !path.is_parameterized();
        child.pathlist().iter().filter(is_plain).map(wrap).for_each(|path| table.add_path(path));
        let shared = child.partial_pathlist().iter().map(wrap);
        shared.filter(|path| path.parallel_safe()).for_each(|path| table.add_partial_path(path));
    }

    /// The path that searches `index`, unless that has nothing to go by.
    fn search(
        mut self,
        index: PlannedIndex,
        included: &Included,
        order: Option<(Key, First)>,
    ) -> Option<Path> {
        let (root, schema, table) = (self.root, self.schema, self.table);
        let words = |clause| {
            let Search { conditions, is_whole } = Search::recognize(schema, clause)?;
            let applies = |[doc, condition]: [Node; 2]| {
                (index.is_on(doc)
                    && is_fixed(condition)
                    && Wanted::of_condition(root, schema, condition).may_be_in_planned(index))
                .then_some(condition)
            };
            Some((conditions.into_iter().map(applies).collect::<Option<_>>()?, is_whole))
        };
        let (mut tester, mut tests) =
            (Tester { included, operands: &mut self.expressions, words: &words }, Vec::new());
        for (filter, plan) in self.filters.iter().zip(&mut self.instructions.filters) {
            if let Some(tested) = tester.test(filter.clause()) {
                (plan.is_tested, plan.narrows) = (tested.is_whole, true);
                tests.push(tested.test);
            }
        }
        let (has_words, is_by_score) = (
            tests.iter().any(|test| test.asks_for_words()),
            matches!(order, Some((_, First::Score(_)))),
        );
        if !has_words && !is_by_score {
            return None;
        }

        let mut keys: Vec<_> = order.iter().map(|&(key, _)| key).collect();
        let (mut children, mut rest, ties) =
            (Vec::new(), None, order.as_ref().map_or(Vec::new(), |_| Key::ties(root, table)));
        // Under a boost, the rows that score 0 may not all tie.
        let zeros_tie =
            matches!(&order, Some((_, First::Score(boosted))) if boosted.steps.is_empty());
        if zeros_tie && !has_words && root.query_pathkeys().len() > 1 {
            let (child, is_sorted) = self.rest(&ties)?;
            keys.extend(ties.iter().filter(|_| is_sorted));
            rest = Some(children.len());
            children.push((child, false));
        } else {
            keys.extend(ties);
        }

        let filters = |is_wanted: &dyn Fn(&plan::Filter) -> bool| {
            self.filters
                .iter()
                .zip(&self.instructions.filters)
                .filter(|(_, plan)| is_wanted(plan))
                .map(|(&filter, _)| filter)
                .collect::<List<_>>()
        };
        let (narrowing, untested) =
            (filters(&|plan| plan.narrows), filters(&|plan| !plan.is_tested));
        let included_columns: Vec<_> = (0..self.variables)
            .filter_map(|column| Some((column, included.number_of(self.columns[column])?)))
            .collect();
        let is_at_hand = |column: Var| {
            included.number_of(column.into()).is_some()
                || self.scores.iter().any(|score| {
                    all::<Var>(score.call).iter().any(|doc| doc.varattno() == column.varattno())
                })
        };
        let is_grouped = root.parse().hasAggs() || !root.parse().groupClause().is_empty();
        let needs_heap = order.is_some()
            || !is_grouped
            || !untested.is_empty()
            || !all::<Var>(table.reltarget().exprs()).into_iter().all(is_at_hand);
        if self.count.is_some() && needs_heap {
            return None;
        }
        let bitmap = self
            .bitmap(filters(&|plan| !plan.narrows && !plan.follows_scores))
            .filter(|_| needs_heap);
        let estimate = Estimate::of(
            root,
            schema,
            index,
            [narrowing, untested],
            bitmap,
            (order.is_some(), needs_heap),
        );
        let narrowing = match estimate.narrowing {
            Narrowing::AtOnce => Some(0),
            // When to change course would tell how many hidden rows hold the words.
            Narrowing::After(failures) if !self.instructions.hides_rows => Some(failures),
            _ => None,
        };
        let narrowing = bitmap.zip(narrowing).map(|(bitmap, patience)| {
            children.push((bitmap, true));
            (children.len() - 1, patience)
        });

        let order = match order {
            Some((key, First::Score(boosted))) => self.by_score(index, key, boosted),
            Some((
                Key { sort: SortColumn { is_descending, are_nulls_first, .. }, .. },
                First::Value(column),
            )) => Order::Value { column, is_descending, are_nulls_first },
            None => Order::None,
        };
        let mut key = |key: &Key| {
            (
                self.expression(key.expression),
                SortColumn {
                    column: self.column(expression::null(key.expression.type_id())),
                    ..key.sort
                },
            )
        };
        let keys_and_columns = keys.iter().map(&mut key).collect();
        let search = plan::Search {
            count: self.count.map(|count| self.column(count)),
            index: index.indexoid().to_u32(),
            tests,
            order,
            keys: keys_and_columns,
            included: is_grouped.then_some(included_columns),
            expected_rows: estimate.expected_rows as usize,
            expected_entries: estimate.expected_entries as usize,
            narrowing,
            rest,
        };
        self.instructions.search = Some(search);
        let costs = if self.count.is_some() { [estimate.costs[0]; 2] } else { estimate.costs };
        Some(self.finish(children, &keys, table.rows(), costs))
    }

    /// Makes the boosted score the first.
    fn by_score(
        &mut self,
        index: PlannedIndex,
        key: Key,
        Boosted { score, steps, column }: Boosted,
    ) -> Order {
        let at = self
            .scores
            .iter()
            .position(|known| known.call.equals(score))
            .expect("it has been gathered");
        self.scores.swap(0, at);
        self.scores[0].index = index;
        let parameters: Vec<_> =
            steps.iter().flat_map(|&(_, operand)| all::<Param>(operand)).collect();
        Order::Score((!steps.is_empty()).then(|| plan::Boost {
            steps: steps.iter().map(|&(step, operand)| (step, self.expression(operand))).collect(),
            column: column.map(|(column, number)| (self.column_of(column), number)),
            parameters:
                parameters.into_iter().map(|parameter| self.expression(parameter.into())).collect(),
            are_nulls_last: !key.sort.are_nulls_first,
        }))
    }

    /// The scan that gives the rows that score 0, and whether it gives them in the order of `ties`.
    fn rest(&self, ties: &[Key]) -> Option<(Path, bool)> {
        let order: List<_> = ties.iter().map(|key| key.key).collect();
        let child = self.child(|child| {
            self.root.wanting_order(order, || paths::add_index_paths(self.root, child))
        });
        let plain = || child.pathlist().iter().filter(|path| !path.is_parameterized());
        let is_sorted =
            |path: &Path| !ties.is_empty() && paths::is_in_order(order, path.pathkeys());
        plain().find(is_sorted).map(|path| (path, true)).or_else(|| {
            child.add_sequential_scans(self.root);
            plain().next().map(|path| (path, false))
        })
    }

    /// The cheapest scan by a bitmap from the table's other indexes, if one serves some of `filters`.
    fn bitmap(&self, filters: List<Filter>) -> Option<Path> {
        if filters.is_empty() {
            return None;
        }
        let other = |index: PlannedIndex| {
            Some(index).filter(|&index| !is_ours(index) && index.amhasgetbitmap())
        };
        let child = self.table.stand_in(self.root, (filters, List::default()), other);
        child.select(self.root, list([self.columns[0]]));
        self.root.wanting_order(List::default(), || paths::add_index_paths(self.root, child));
        let as_bitmap = |path: Path| match path.node().tag() {
            NodeTag::T_BitmapHeapPath => Some(path),
            _ => path
                .node()
                .cast()
                .filter(|scan: &IndexPath| !scan.indexclauses().is_empty())
                .map(|_| child.bitmap_scan(self.root, path)),
        };
        let bitmaps =
            child.pathlist().iter().filter(|path| !path.is_parameterized()).filter_map(as_bitmap);
        bitmaps.min_by(|a, b| a.total_cost().total_cmp(&b.total_cost()))
    }
}
