//! The `tfidf_query` type, the functions that take one, `tfidf_complete` and `tfidf_suggest`.

use std::rc::Rc;

use super::arguments::count;
use super::cached::{Cached, Derived, Watch};
use super::mining::Showing;
use super::model_argument::{ModelArgument, ModelRef};
use crate::analysis::Analyzer;
use crate::budget::Cache;
use crate::error::{Error, Result};
use crate::mining::{Headlines, Sought};
use crate::pg::searches;
use crate::pg::sys::call::Call;
use crate::pg::sys::parameter::{DocText, Input, Jsonb, Message, StoredModel, StoredSearch, Text};
use crate::pg::sys::rows::Rows;
use crate::pg::sys::text;
use crate::pg::sys::value::{Buffer, Kept, Made};
use crate::query::Share;
use crate::query::search::{self, Reading, Search, SearchSettings, Weighed};

/// What `top` means when it is NULL. A test holds it equal to its default in the DDL.
const TOP_COMPLETIONS: usize = 10;

#[derive(Default)]
pub struct SearchArgument(Cached<Rc<Search>>);

impl SearchArgument {
    /// The search, unless it is NULL, and the argument's generation.
    #[inline]
    pub fn get(&mut self, query: StoredSearch) -> Result<Option<(&Rc<Search>, u64)>> {
        let compile = || searches::search(query.bytes().unwrap_or_default());
        let found = (!query.is_null()).then(|| self.0.get(*query, compile)).transpose()?;
        Ok(found.map(|(search, generation)| (&*search, generation)))
    }
}

/// The state of a function that weighs a search against a model.
#[derive(Default)]
pub struct Weighing {
    query: SearchArgument,
    model: ModelArgument<Derived<u64, Rc<Weighed>>>,
}

impl Weighing {
    /// `None` if either argument is NULL.
    #[inline]
    pub fn get(&mut self, query: StoredSearch, model: StoredModel) -> Result<Option<Rc<Weighed>>> {
        let Some((search, generation)) = self.query.get(query)? else { return Ok(None) };
        self.model.with_spellings(model, |model, known| {
            known.get(generation, || model.weigh(search)).cloned()
        })
    }
}

/// The state of a function that asks whether documents match.
#[derive(Default)]
struct Matching {
    query: SearchArgument,
    reading: Cache<Reading>,
}

impl Matching {
    #[inline]
    fn contains(&mut self, query: StoredSearch, doc: DocText) -> Result<Option<bool>> {
        let search = self.query.get(query)?;
        let doc = || doc.scanned().unwrap_or_default();
        Ok(search
            .map(|(search, _)| self.reading.with(|reading| reading.passes(search, doc(), None))))
    }
}

type Searching = ([Watch; 5], Derived<([u64; 5], [Option<bool>; 3]), Kept>);

fn with_words<T>(
    call: &Call,
    (typed, model): (Text, StoredModel),
    work: impl FnOnce(&ModelRef, &Analyzer, &str) -> Result<T>,
) -> Result<Option<T>> {
    let Some(typed) = typed.get() else { return Ok(None) };
    call.with_state(|models: &mut ModelArgument| {
        models.with_spellings(model, |model, ()| {
            work(&model, model.analyzer()?.ok_or(Error::TextForArrayModel)?, typed)
        })
    })
}

sql_functions!(
    fn tfidf_search(
        call: &Call,
        typed: Text,
        analyzer: Text,
        weighting: Text,
        r#match: Text,
        prefix: Option<bool>,
        typos: Option<bool>,
        loose: Option<bool>,
        synonyms: Jsonb,
    ) -> Result<Option<Made>> {
        call.with_state(|(watches, value): &mut Searching| {
            let arguments = [*typed, *analyzer, *weighting, *r#match, *synonyms];
            let generations = std::array::from_fn(|at| watches[at].generation(arguments[at]));
            let value = value.get((generations, [prefix, typos, loose]), || {
                let usual = SearchSettings::default();
                let given = |setting: Text, usual| setting.get().map_or(usual, str::to_owned);
                let mut settings = SearchSettings {
                    typed: given(typed, usual.typed),
                    analyzer: given(analyzer, usual.analyzer),
                    weighting: given(weighting, usual.weighting),
                    matching: given(r#match, usual.matching),
                    prefix: prefix.unwrap_or(usual.prefix),
                    typos: typos.unwrap_or(usual.typos),
                    loose: loose.unwrap_or(usual.loose),
                    synonyms: usual.synonyms,
                };
                synonyms.get().map_or(Ok(()), |json| settings.set_synonyms(&json))?;
                Ok(Kept::new(&searches::value(settings)?))
            })?;
            Ok((!typed.is_null()).then(|| value.result()))
        })
    }

    fn tfidf_query_in(json: Input) -> Result<Made> {
        Ok(Made::new(&searches::value(SearchSettings::parse(json.0.as_bytes())?)?))
    }

    fn tfidf_query_out(query: StoredSearch) -> Result<Made> {
        let mut json = Buffer::new("search text");
        json.push(query.bytes().unwrap_or_default())?;
        text::cstring(json)
    }

    fn tfidf_query_recv(message: Message) -> Result<Made> {
        Ok(Made::new(&searches::value(SearchSettings::parse(message.0)?)?))
    }

    fn tfidf_internal_analyzer_of(query: StoredSearch) -> Result<String> {
        Ok(searches::search(query.bytes().unwrap_or_default())?.analyzer.spec().to_owned())
    }

    fn tfidf_search_score(
        call: &Call,
        query: StoredSearch,
        doc: DocText,
        model: StoredModel,
    ) -> Result<Option<f64>> {
        call.with_state(|(weighing, reading): &mut (Weighing, Cache<Reading>)| {
            let score = |weighed: Rc<Weighed>| {
                reading.with(|it| weighed.score_text(doc.scanned().unwrap_or_default(), it))
            };
            Ok(weighing.get(query, model)?.map(score))
        })
    }

    fn tfidf_search_explain(
        call: &Call,
        rows: Rows,
        query: StoredSearch,
        doc: DocText,
        model: StoredModel,
    ) -> Result<()> {
        let weighed = call.with_state(|weighing: &mut Weighing| weighing.get(query, model))?;
        if let Some((weighed, doc)) = weighed.zip(doc.get()) {
            weighed.explain(doc, |Share { term, count, length, tf, df, docs, idf, score }| {
                push_row!(rows, term, u64::from(count), u64::from(length), tf, df, docs, idf, score)
            });
        }
        Ok(())
    }

    fn tfidf_search_contains(
        call: &Call,
        query: StoredSearch,
        doc: DocText,
    ) -> Result<Option<bool>> {
        call.with_state(|matching: &mut Matching| matching.contains(query, doc))
    }

    fn tfidf_internal_search_doc_freq(
        call: &Call,
        count: Option<i64>,
        query: StoredSearch,
        doc: DocText,
    ) -> Result<u64> {
        let contains = call.with_state(|matching: &mut Matching| matching.contains(query, doc))?;
        Ok((count.unwrap_or(0) as u64)
            .saturating_add(u64::from(contains == Some(true) && !doc.is_null())))
    }

    fn tfidf_search_headline(
        call: &Call,
        query: StoredSearch,
        doc: Text,
        max_words: Option<i64>,
        start_sel: Text,
        stop_sel: Text,
        escape: Option<bool>,
    ) -> Result<Option<Made>> {
        let showing = Showing::new(max_words, [start_sel, stop_sel], escape)?;
        call.with_state(|(queries, headlines): &mut (SearchArgument, Headlines)| {
            let show = |((search, _), doc): ((&Rc<Search>, _), _)| {
                showing.show(headlines, &search.analyzer, Sought::Search(search), doc)
            };
            queries.get(query)?.zip(doc.get()).map(show).transpose()
        })
    }

    fn tfidf_complete(
        call: &Call,
        rows: Rows,
        typed: Text,
        model: StoredModel,
        top: Option<i64>,
    ) -> Result<()> {
        let top = count("top", top)?.unwrap_or(TOP_COMPLETIONS);
        let found = with_words(call, (typed, model), |model, analyzer, typed| {
            search::complete(model, analyzer, typed, top)
        })?;
        for (suggestion, count) in found.into_iter().flatten() {
            push_row!(rows, suggestion, count);
        }
        Ok(())
    }

    fn tfidf_suggest(call: &Call, typed: Text, model: StoredModel) -> Result<Option<String>> {
        with_words(call, (typed, model), |model, analyzer, typed| {
            search::suggest(model, analyzer, typed)
        })
        .map(Option::flatten)
    }
);
