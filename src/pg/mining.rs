//! Keywords, keyphrases, phrases, distinctive terms and headlines. The planner has turned each call
//! that needs a corpus and has no model into one with a model.

use std::rc::Rc;

use pgrx::pg_sys::Datum;

use super::cached::{Cached, Derived};
use super::call::Call;
use super::model_argument::ModelArgument;
use super::rows::Rows;
use super::text;
use crate::analysis::{Analyzer, Query};
use crate::error::{Error, Result};
use crate::mining::{self, Headlines, Keyphrases, Keywords, Markup};
use crate::scoring::Weighting;

// What an argument means when it is NULL: its default in the DDL.
const TOP_OF_DOCUMENT: usize = 10;
const TOP_PHRASES: usize = 100;
const MIN_COUNT: usize = 5;
const TOP_DISTINCTIVE: usize = 20;
const MIN_DF: usize = 2;
const MAX_WORDS: i64 = 30;

/// Runs a set-returning function's `body` on what its place in the statement keeps.
fn rows<T: Default + 'static>(
    call: &Call,
    body: impl FnOnce(&Call, &mut T, &mut Rows) -> Result<()>,
) -> Result<Datum> {
    let mut rows = Rows::new(call);
    call.with_state(|state| body(call, state, &mut rows))?;
    rows.done()
}

#[derive(Default)]
struct KeywordsState {
    model: ModelArgument<Derived<Weighting, Keywords>>,
    weighting: Cached<Weighting>,
}

/// `(doc, model, weighting, top)`
fn keywords(call: &Call, state: &mut KeywordsState, rows: &mut Rows) -> Result<()> {
    let weighting = state.weighting.weighting(call, 2)?;
    let top = call.count(3, "top")?.unwrap_or(TOP_OF_DOCUMENT);
    let Some(((model, keywords), doc)) = state.model.get(call, 1)?.zip(call.text(0)) else {
        return Ok(());
    };
    let analyzer = model.analyzer()?.ok_or(Error::TextForArrayModel)?;
    let label_of = |term: &[u8]| {
        Ok(model.search(term, |_, entry| entry.label().to_vec())?.unwrap_or_default())
    };
    let keywords = keywords.get(weighting, || Ok(Keywords::new(weighting)))?;
    keywords.find(&model, label_of, analyzer, doc, top, |term, label, score| {
        push_row!(rows, term, label, score)
    })
}

/// `(doc, model, top)`
fn keyphrases(
    call: &Call,
    model: &mut ModelArgument<Derived<(), Keyphrases>>,
    rows: &mut Rows,
) -> Result<()> {
    let top = call.count(2, "top")?.unwrap_or(TOP_OF_DOCUMENT);
    let Some(((model, keyphrases), doc)) = model.get(call, 1)?.zip(call.text(0)) else {
        return Ok(());
    };
    let analyzer = model.analyzer()?.ok_or(Error::TextForArrayModel)?;
    let keyphrases = keyphrases.get((), || Keyphrases::new(analyzer))?;
    keyphrases.find(&model, analyzer, doc, top, |phrase, score| push_row!(rows, phrase, score))
}

/// `(model, top, min_count)`
fn phrases(call: &Call, model: &mut ModelArgument, rows: &mut Rows) -> Result<()> {
    let top = call.count(1, "top")?.unwrap_or(TOP_PHRASES);
    let min_count = call.count(2, "min_count")?.unwrap_or(MIN_COUNT) as u64;
    let Some((model, _)) = model.get(call, 0)? else {
        return Ok(());
    };
    for phrase in mining::phrases(&model.whole()?, model.analyzer()?, top, min_count)? {
        push_row!(rows, &*phrase.text, phrase.count, phrase.score);
    }
    Ok(())
}

/// `(model, background, top, min_df)`
fn distinctive(
    call: &Call,
    [group, rest]: &mut [ModelArgument<Option<f64>>; 2],
    rows: &mut Rows,
) -> Result<()> {
    let top = call.count(2, "top")?.unwrap_or(TOP_DISTINCTIVE);
    let min_df = call.count(3, "min_df")?.unwrap_or(MIN_DF) as u64;
    let Some(((group, group_size), (rest, rest_size))) =
        group.get(call, 0)?.zip(rest.get(call, 1)?)
    else {
        return Ok(());
    };
    let models = [group.whole()?, rest.whole()?];
    let sizes = [
        *group_size.get_or_insert_with(|| mining::size(&models[0])),
        *rest_size.get_or_insert_with(|| mining::size(&models[1])),
    ];
    for row in mining::distinctive(&models, sizes, group.analyzer()?, top, min_df)? {
        push_row!(
            rows,
            row.term,
            &*row.label,
            row.doc_freq,
            row.background_doc_freq,
            row.lift,
            row.score,
            row.p_value
        );
    }
    Ok(())
}

#[derive(Default)]
struct HeadlineState {
    term: Cached<()>,
    analyzer: Cached<Rc<Analyzer>>,
    query: Derived<(u64, u64), Query>,
    headlines: Headlines,
}

/// `(term, doc, analyzer, max_words, start_sel, stop_sel, escape)`
fn headline(call: &Call, state: &mut HeadlineState) -> Result<Option<Datum>> {
    let (analyzer, generation) = state.analyzer.analyzer(call, 2)?;
    let max_words = call.bigint(3).unwrap_or(MAX_WORDS);
    if max_words < 1 {
        return Err(Error::bad_value("max_words", "must be 1 or more"));
    }
    let Some((term, doc)) = call.text(0).zip(call.text(1)) else {
        return Ok(None);
    };
    let key = (state.term.get(call, 0, || Ok(()))?.1, generation);
    let query = state.query.get(key, || Ok(Query::new(Some(analyzer), term)))?;
    let markup = Markup {
        start: call.text(4).unwrap_or("<mark>"),
        stop: call.text(5).unwrap_or("</mark>"),
        escape: call.flag(6).unwrap_or(true),
    };
    let headline = state.headlines.make(analyzer, query, doc, max_words as usize, &markup)?;
    Ok(Some(text::datum(headline.as_bytes())))
}

sql_function! {
    fn tfidf_keywords(call) {
        rows(call, keywords)
    }
}

sql_function! {
    fn tfidf_keyphrases(call) {
        rows(call, keyphrases)
    }
}

sql_function! {
    fn tfidf_phrases(call) {
        rows(call, phrases)
    }
}

sql_function! {
    fn tfidf_distinctive(call) {
        rows(call, distinctive)
    }
}

sql_function! {
    fn tfidf_headline(call) {
        call.with_state(|state| headline(call, state))
    }
}
