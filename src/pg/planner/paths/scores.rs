//! The scores that our scan node can hand up, so that nothing above it analyses a row again.

use super::super::schema::Schema;
use super::super::variation::is_same_for_all_rows;
use super::super::wanted::Wanted;
use super::{is_ours, scan_of};
use crate::pg::sys::expression::{Aggref, Node, Tree, Var};
use crate::pg::sys::paths::{GatherPath, Path, PlannedIndex, Table};
use crate::pg::sys::planner::Root;
use crate::pg::sys::walk::{all, walk};

/// A call of `tfidf` or `tfidf_similarity` on the key of an index, with one query for all rows.
#[derive(Clone, Copy)]
pub struct Score {
    pub call: Node,
    pub arguments: [Node; 4],
    pub index: PlannedIndex,
}

impl Score {
    pub fn of(root: Root, schema: Schema, indexes: &[PlannedIndex], call: Node) -> Option<Self> {
        let arguments @ [term, doc, model, weighting] = schema.score_arguments(call)?;
        let wanted = Wanted::of_model(root, schema, model);
        let &index =
            indexes.iter().find(|&&index| index.is_on(doc) && wanted.may_be_in_planned(index))?;
        let is_fixed = [term, model, weighting].into_iter().all(is_same_for_all_rows);
        is_fixed.then_some(Self { call, arguments, index })
    }

    /// Adds to `found` those in `expressions` that it lacks.
    pub fn gather(
        root: Root,
        schema: Schema,
        indexes: &[PlannedIndex],
        expressions: impl Tree,
        found: &mut Vec<Self>,
    ) {
        walk(expressions, |node, _| {
            if found.iter().any(|known| known.call.equals(node)) {
                return false;
            }
            Self::of(root, schema, indexes, node).map(|score| found.push(score)).is_none()
        });
    }
}

/// The table's indexes of ours that have all the rows that the query wants.
pub fn usable_indexes(table: Table) -> Vec<PlannedIndex> {
    table
        .indexlist()
        .iter()
        .filter(|&index| is_ours(index) && (index.indpred().is_empty() || index.predOK()))
        .collect()
}

/// Has our scan of `table` give its scores to the aggregates over it, in place of their documents.
///
/// PostgreSQL gives an aggregate only the columns of its arguments. But it reads any expression from
/// its input that it finds there, and every path into the aggregates has one of the scans' targets.
pub fn hand_to_aggregates(root: Root, table: Table) {
    let paths: Vec<_> = table.pathlist().iter().chain(table.partial_pathlist().iter()).collect();
    // Grouping sets put NULL in place of a document after its row has been read.
    if !paths.iter().any(|&path| scan_of(path).is_ours()) || !root.parse().groupingSets().is_empty()
    {
        return;
    }
    let (Some(outputs), schema, mut scores) = (root.outputs_over(table), Schema::get(), Vec::new())
    else {
        return;
    };
    let indexes = usable_indexes(table);
    all::<Aggref>(outputs)
        .into_iter()
        .for_each(|call| Score::gather(root, schema, &indexes, call, &mut scores));
    scores.retain(|score| {
        root.is_parallel_safe(score.call) || !paths.iter().any(|path| path.parallel_safe())
    });

    let mut still_read = Vec::new();
    walk(outputs, |node, _| {
        still_read.extend(node.cast().map(Var::varattno));
        !scores.iter().any(|score| score.call.equals(node))
    });
    let is_unread = |column: Node| {
        column.cast().is_some_and(|column: Var| !still_read.contains(&column.varattno()))
    };
    let mut targets = vec![table.reltarget()];
    let below_gather =
        |path: Path| path.node().cast().map(|gather: GatherPath| gather.subpath().pathtarget());
    for target in
        paths.iter().flat_map(|&path| [Some(path.pathtarget()), below_gather(path)]).flatten()
    {
        if !targets.contains(&target) {
            targets.push(target);
        }
    }
    for target in targets.into_iter().filter(|_| !scores.is_empty()) {
        target.blank(is_unread);
        scores.iter().for_each(|score| target.push(score.call));
    }
}
