//! Brings queries to the index.
//!
//! When PostgreSQL has made a table's paths, `node` offers those of our own scan node, with the orders
//! that `order` finds and the `scores` that it can hand up.
//!
//! For bitmaps, ORs and joins we make a stand-in for the table, whose filters are written with our
//! operator (`conditions`). PostgreSQL finds the stand-in's index paths, and the ones that use our index
//! are offered to the real table. The query's own filters and the descriptions of its indexes are never
//! changed, so other indexes, foreign tables and other extensions see what they would see without us.
//!
//! `access` says who may use an index, `cost` gives estimates, and `norms` has what differs under a norm.

mod access;
mod conditions;
mod cost;
mod node;
mod norms;
mod order;
mod scores;

use pgrx::pg_sys::NodeTag;

use self::conditions::{Translation, Translator};
pub use self::cost::estimate_cost;
use super::corpus::has_parts;
use super::schema::Schema;
use crate::pg::sys::handle::List;
use crate::pg::sys::paths::{
    self, BitmapAndPath, BitmapHeapPath, BitmapOrPath, Filter, GatherPath, IndexPath, Path,
    PlannedIndex, ProjectionPath, Table,
};
use crate::pg::sys::planner::Root;
use crate::pg::sys::{catalog, ffi};

fn is_ours(index: PlannedIndex) -> bool {
    catalog::is_our_method(index.relam())
}

/// The table, and each that it is a part of.
fn lineage(root: Root, table: Table) -> impl Iterator<Item = Table> {
    std::iter::successors(Some(table), move |&table| root.parent_of(table))
}

pub fn add(root: Root, table: Table) {
    let mut indexes: Vec<_> = table.indexlist().iter().filter(|&index| is_ours(index)).collect();
    if indexes.is_empty() || !is_read_as_a_heap(root, table) {
        return;
    }
    let schema = Schema::get();
    let mut translator = Translator::new(root, schema, &indexes);
    let (filters, joins) =
        (translator.filters(table.baserestrictinfo()), translator.filters(table.joininfo()));
    let translations = translator.finish();
    indexes.retain(|&index| {
        !translations.is_empty() && access::may_scan(root, schema, index, filters)
    });
    if !indexes.is_empty() {
        add_plain_scans(root, schema, table, &indexes, (filters, joins), &translations);
    }
    node::add(root, schema, table, !translations.is_empty());
}

/// For the paths that make `result` by aggregating the rows of `table`.
pub fn add_to_aggregates(root: Root, table: Table, result: Table) {
    node::add_counting(root, table, result);
    scores::hand_to_aggregates(root, table);
}

/// The scan that a path of a table projects or gathers.
fn scan_of(path: Path) -> Path {
    let node = path.node();
    node.cast()
        .map(ProjectionPath::subpath)
        .or_else(|| node.cast().map(GatherPath::subpath))
        .map_or(path, scan_of)
}

fn reads_our_index(path: Path) -> bool {
    scan_of(path).is_ours() || uses_ours(scan_of(path))
}

fn add_plain_scans(
    root: Root,
    schema: Schema,
    table: Table,
    indexes: &[PlannedIndex],
    filters: (List<Filter>, List<Filter>),
    translations: &[Translation],
) {
    let stand_in = table.stand_in(root, filters, |index| match is_ours(index) {
        // Terms are bytes under any collation.
        true => indexes
            .iter()
            .any(|usable| usable.indexoid() == index.indexoid())
            .then(|| index.with_default_collation()),
        false => Some(index),
    });
    cost::correct_estimates(root, schema, table, stand_in);
    paths::add_index_paths(root, stand_in);
    let adopted = |paths: List<Path>| {
        let ours: Vec<_> = paths.iter().filter(|&path| uses_ours(path)).collect();
        ours.into_iter().inspect(|&path| adopt(table, path, translations))
    };
    adopted(stand_in.pathlist()).for_each(|path| table.add_path(path));
    adopted(stand_in.partial_pathlist()).for_each(|path| table.add_partial_path(path));
}

/// Whether a scan of the table gives the rows of its own heap. Another extension's path may not.
fn is_read_as_a_heap(root: Root, table: Table) -> bool {
    use NodeTag::{T_BitmapHeapPath, T_IndexPath, T_Path, T_TidPath, T_TidRangePath};
    let entry = root.entry_of(table);
    let is_plain = |path: Path| {
        matches!(
            path.node().tag(),
            T_Path | T_IndexPath | T_BitmapHeapPath | T_TidPath | T_TidRangePath
        )
    };
    !has_parts(entry) && entry.tablesample().is_none() && table.pathlist().iter().all(is_plain)
}

/// The paths that a bitmap path is made of.
fn parts_of(path: Path) -> Vec<Path> {
    ffi::check_depth();
    let node = path.node();
    let combined = node
        .cast()
        .map(BitmapAndPath::bitmapquals)
        .or_else(|| node.cast().map(BitmapOrPath::bitmapquals));
    combined.unwrap_or_default().iter().chain(node.cast().map(BitmapHeapPath::bitmapqual)).collect()
}

fn uses_ours(path: Path) -> bool {
    path.node().cast::<IndexPath>().is_some_and(|scan| is_ours(scan.indexinfo()))
        || parts_of(path).into_iter().any(uses_ours)
}

/// Makes a path of the stand-in one of `table`.
///
/// An index scan takes its filters from its index's description, which is the stand-in's. A bitmap
/// scan takes the table's, less what its index's predicate is known to imply. So each filter that the
/// scan answers whole is added to the predicate, in a copy of the description for that scan alone.
fn adopt(table: Table, path: Path, translations: &[Translation]) {
    path.set_parent(table);
    parts_of(path).into_iter().for_each(|part| adopt(table, part, translations));
    let Some(scan) = path.node().cast::<IndexPath>() else { return };
    let answered = scan.indexclauses().iter().filter_map(|clause| {
        translations
            .iter()
            .find(|known| known.is_whole && known.operation == clause.rinfo().clause())
            .map(|known| known.original)
    });
    let index = scan.indexinfo().private_copy();
    index.set_rel(table);
    index.set_indpred(index.indpred().iter().chain(answered).collect());
    scan.set_indexinfo(index);
}
