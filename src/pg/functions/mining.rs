//! Keywords, keyphrases, phrases, distinctive terms and headlines.

use super::arguments::{AnalyzerArgument, TermArgument, WeightingArgument, count};
use super::cached::Derived;
use super::model_argument::{ModelArgument, ModelRef};
use crate::analysis::Analyzer;
use crate::budget::Footprint;
use crate::error::{Error, Result};
use crate::mining::{self, Background, Headlines, Keyphrases, Keywords, Markup, Sought};
use crate::model::{Statistics, common_spec};
use crate::pg::sys::call::Call;
use crate::pg::sys::parameter::{DocText, StoredModel, Text};
use crate::pg::sys::rows::Rows;
use crate::pg::sys::text;
use crate::pg::sys::value::Made;
use crate::scoring::Weighting;

// What an argument means when it is NULL. A test holds each equal to its default in the DDL.
const TOP_OF_DOCUMENT: usize = 10;
const TOP_PHRASES: usize = 100;
const MIN_COUNT: usize = 5;
const TOP_DISTINCTIVE: usize = 20;
const MIN_DF: usize = 2;
const MAX_WORDS: i64 = 30;

/// A model's [`Statistics::postings`], once it has been worked out.
#[derive(Default)]
struct Size(Option<f64>);

impl Size {
    fn of(&mut self, model: ModelRef) -> Result<f64> {
        Ok(*self.0.insert(self.0.map_or_else(|| model.postings().map(|size| size as f64), Ok)?))
    }
}

impl Footprint for Size {
    fn bytes(&self) -> usize {
        0
    }
}

#[derive(Default)]
struct Headlining {
    term: TermArgument,
    analyzer: AnalyzerArgument,
    headlines: Headlines,
}

/// The settings of a headline.
pub struct Showing<'a> {
    max_words: usize,
    markup: Markup<'a>,
}

impl<'a> Showing<'a> {
    pub fn new(
        max_words: Option<i64>,
        [start, stop]: [Text<'a>; 2],
        escape: Option<bool>,
    ) -> Result<Self> {
        let max_words = max_words.unwrap_or(MAX_WORDS);
        if max_words < 1 {
            return Err(Error::bad_value("max_words", "must be 1 or more"));
        }
        let (start, stop) = (start.get().unwrap_or("<mark>"), stop.get().unwrap_or("</mark>"));
        Ok(Self {
            max_words: max_words as usize,
            markup: Markup { start, stop, escape: escape.unwrap_or(true) },
        })
    }

    pub fn show(
        &self,
        headlines: &mut Headlines,
        analyzer: &Analyzer,
        sought: Sought,
        doc: &str,
    ) -> Result<Made> {
        Ok(text::value(
            headlines.make(analyzer, sought, doc, self.max_words, &self.markup)?.as_bytes(),
        ))
    }
}

type Keywording = (ModelArgument<Derived<Weighting, Keywords>>, WeightingArgument);

sql_functions!(
    fn tfidf_keywords(
        call: &Call,
        rows: Rows,
        doc: DocText,
        model: StoredModel,
        weighting: Text,
        top: Option<i64>,
    ) -> Result<()> {
        call.with_state(|(models, weightings): &mut Keywording| {
            let weighting = weightings.get(weighting)?;
            let top = count("top", top)?.unwrap_or(TOP_OF_DOCUMENT);
            let Some(doc) = doc.get() else { return Ok(()) };
            models.with(model, |model, keywords| {
                let analyzer = model.analyzer()?.ok_or(Error::TextForArrayModel)?;
                let keywords = keywords.get(weighting, || Ok(Keywords::new(weighting)))?;
                keywords.find(&model, analyzer, doc, top, |term, label, score| {
                    push_row!(rows, term, label, score)
                })
            })?;
            Ok(())
        })
    }

    fn tfidf_keyphrases(
        call: &Call,
        rows: Rows,
        doc: Text,
        model: StoredModel,
        top: Option<i64>,
    ) -> Result<()> {
        let top = count("top", top)?.unwrap_or(TOP_OF_DOCUMENT);
        let Some(doc) = doc.get() else { return Ok(()) };
        call.with_state(|models: &mut ModelArgument<Derived<(), Keyphrases>>| {
            models.with(model, |model, keyphrases| {
                let analyzer = model.analyzer()?.ok_or(Error::TextForArrayModel)?;
                let keyphrases = keyphrases.get((), || Keyphrases::new(analyzer))?;
                keyphrases.find(&model, analyzer, doc, top, |phrase, score| {
                    push_row!(rows, phrase, score)
                })
            })
        })?;
        Ok(())
    }

    fn tfidf_phrases(
        call: &Call,
        rows: Rows,
        model: StoredModel,
        top: Option<i64>,
        min_count: Option<i64>,
    ) -> Result<()> {
        let top = count("top", top)?.unwrap_or(TOP_PHRASES);
        let min_count = count("min_count", min_count)?.unwrap_or(MIN_COUNT) as u64;
        let list = |model: ModelRef, (): &mut ()| {
            let analyzer = model.analyzer()?.map(AsRef::as_ref);
            for phrase in mining::phrases(&model.whole()?, analyzer, top, min_count)? {
                push_row!(rows, &*phrase.text, phrase.count, phrase.score);
            }
            Ok(())
        };
        call.with_state(|models: &mut ModelArgument| models.with(model, list)).map(drop)
    }

    fn tfidf_distinctive(
        call: &Call,
        rows: Rows,
        model: StoredModel,
        background: StoredModel,
        top: Option<i64>,
        min_df: Option<i64>,
    ) -> Result<()> {
        let top = count("top", top)?.unwrap_or(TOP_DISTINCTIVE);
        let min_df = count("min_df", min_df)?.unwrap_or(MIN_DF) as u64;
        let mut list = |[group, rest]: [ModelRef; 2], sizes: [&mut Size; 2]| {
            let (whole, analyzer) = (group.whole()?, group.analyzer()?.map(AsRef::as_ref));
            common_spec(whole.spec(), &rest.spec())?;
            let background = match rest {
                ModelRef::Stored(_) => Background::Whole(rest.whole()?),
                ModelRef::Deferred(_) => Background::Searched(&rest),
            };
            let sizes = [sizes[0].of(group)?, sizes[1].of(rest)?];
            for row in mining::distinctive((&whole, background), sizes, analyzer, top, min_df)? {
                let (df, background_df) = (row.doc_freq, row.background_doc_freq);
                push_row!(
                    rows,
                    row.term,
                    &*row.label,
                    df,
                    background_df,
                    row.lift,
                    row.score,
                    row.p_value
                );
            }
            Ok(())
        };
        call.with_state(|[groups, backgrounds]: &mut [ModelArgument<Size>; 2]| {
            groups.with(model, |group, size| {
                backgrounds
                    .with(background, |rest, rest_size| list([group, rest], [size, rest_size]))
            })
        })?;
        Ok(())
    }

    fn tfidf_headline(
        call: &Call,
        term: Text,
        doc: Text,
        analyzer: Text,
        max_words: Option<i64>,
        start_sel: Text,
        stop_sel: Text,
        escape: Option<bool>,
    ) -> Result<Option<Made>> {
        call.with_state(|state: &mut Headlining| {
            let (analyzer, generation) = state.analyzer.get(analyzer)?;
            let showing = Showing::new(max_words, [start_sel, stop_sel], escape)?;
            let Some(doc) = doc.get().filter(|_| !term.is_null()) else {
                return Ok(None);
            };
            let query = state.term.get(term, Some(analyzer), generation)?;
            showing.show(&mut state.headlines, analyzer, Sought::Terms(query), doc).map(Some)
        })
    }
);
