//! The window functions `tfidf_duplicates` and `tfidf_neighbors`, whose corpus is their partition.

use super::arguments::count;
use crate::error::{Error, Result};
use crate::pg::analyzers;
use crate::pg::sys::value::Made;
use crate::pg::sys::window::{Cell, Column, Element, Elements, Row, Window};
use crate::scoring::Weighting;
use crate::similarity::{Corpus, Neighbors, Threshold, duplicates};

// What an argument means when it is NULL. A test holds each equal to its default in the DDL.
const WEIGHTING: &str = "sublinear";
const DUPLICATE_THRESHOLD: f64 = 0.9;
const NEIGHBOR_THRESHOLD: f64 = 0.0;
const TOP: usize = 5;

/// The value of an argument that must be the same for the whole partition.
fn setting<T: Cell>(window: Window, name: &'static str, column: &Column<T>) -> Result<Option<T>> {
    let first = window.first(column);
    if window.may_vary(column) {
        window.each_row(|row| match T::read(row, column) == first {
            true => Ok(()),
            false => Err(Error::VariesInPartition { name }),
        })?;
    }
    Ok(first)
}

fn weighting_of(window: Window, column: &Column<String>) -> Result<Weighting> {
    Weighting::parse(setting(window, "weighting", column)?.as_deref().unwrap_or(WEIGHTING))
}

fn threshold_of(window: Window, column: &Column<f64>, default: f64) -> Result<Threshold> {
    Threshold::new(setting(window, "threshold", column)?.unwrap_or(default))
}

/// Reads the partition's documents, and gives each row to `also`.
fn read(
    window: Window,
    [doc, analyzer]: [&Column<String>; 2],
    mut also: impl FnMut(&mut Row),
) -> Result<Corpus> {
    let analyzer = setting(window, "analyzer", analyzer)?;
    let analyzer = analyzers::analyzer(analyzer.as_deref().unwrap_or(analyzers::DEFAULT))?;
    let mut corpus = Corpus::default();
    window.each_row(|row| {
        also(row);
        corpus.add(&analyzer, row.text(doc))
    })?;
    Ok(corpus)
}

sql_functions!(
    fn tfidf_duplicates(
        window: Window,
        doc: Column<String>,
        analyzer: Column<String>,
        weighting: Column<String>,
        threshold: Column<f64>,
    ) -> Result<Option<u64>> {
        let prepare = || {
            let weighting = weighting_of(window, &weighting)?;
            let threshold = threshold_of(window, &threshold, DUPLICATE_THRESHOLD)?;
            Ok(duplicates(read(window, [&doc, &analyzer], |_| ())?, weighting, threshold))
        };
        window.answer(prepare, |groups, row| groups[row].map(u64::from))
    }

    fn tfidf_neighbors(
        window: Window,
        id: Column<Element>,
        doc: Column<String>,
        analyzer: Column<String>,
        weighting: Column<String>,
        top: Column<i64>,
        threshold: Column<f64>,
    ) -> Result<Made> {
        let prepare = || {
            let weighting = weighting_of(window, &weighting)?;
            let top = count("top", setting(window, "top", &top)?)?.unwrap_or(TOP);
            let threshold = threshold_of(window, &threshold, NEIGHBOR_THRESHOLD)?;
            let mut ids = Elements::new(window, &id);
            let corpus = read(window, [&doc, &analyzer], |row| ids.push(row, &id))?;
            Ok((ids, Neighbors::new(corpus, weighting, top, threshold)))
        };
        window.answer(prepare, |(ids, neighbors), row| ids.array(&neighbors.of(row)))
    }
);
