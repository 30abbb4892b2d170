//! The functions that make analyzers and weightings, and show what an analyzer does.

use super::arguments::AnalyzerArgument;
use super::cached::{Derived, Watch};
use crate::analysis::{self, AnalyzerSettings};
use crate::error::Result;
use crate::pg::analyzers;
use crate::pg::sys::call::Call;
use crate::pg::sys::parameter::{DocText, Jsonb, Text, TextArray};
use crate::pg::sys::text;
use crate::pg::sys::value::{Kept, Made};
use crate::scoring::WeightingSettings;

/// The arguments of `tfidf_analyzer` that may be long.
struct Texts<'a> {
    preset: Text<'a>,
    stopwords: TextArray<'a>,
    words: TextArray<'a>,
    pattern: Text<'a>,
    more_stopwords: TextArray<'a>,
    replace: Jsonb<'a>,
}

/// The last result, so that a long list that comes with every row is read only once.
#[derive(Default)]
struct LastAnalyzer {
    texts: [Watch; 6],
    json: Derived<([u64; 6], AnalyzerSettings), Kept>,
}

/// `switches` has the other arguments.
fn make_analyzer(call: &Call, texts: Texts, switches: AnalyzerSettings) -> Result<Made> {
    call.with_state(|last: &mut LastAnalyzer| {
        let Texts { preset, stopwords, words, pattern, more_stopwords, replace } = texts;
        let arguments = [*preset, *stopwords, *words, *pattern, *more_stopwords, *replace];
        let generations = std::array::from_fn(|at| last.texts[at].generation(arguments[at]));
        let json = last.json.get((generations, switches.clone()), || {
            let list =
                |array: TextArray| array.get().map(|texts| texts.map(str::to_owned).collect());
            let changes = AnalyzerSettings {
                stopwords: list(stopwords),
                words: list(words),
                pattern: pattern.get().map(str::to_owned),
                more_stopwords: list(more_stopwords),
                replace: replace.get().as_deref().map(analysis::replacements).transpose()?,
                ..switches
            };
            let settings = AnalyzerSettings::parse(preset.get().unwrap_or(analyzers::DEFAULT))?;
            Ok(Kept::new(&text::to_server(settings.with(changes).to_json()?.as_bytes())))
        })?;
        Ok(json.result())
    })
}

sql_functions!(
    fn tfidf_analyzer(
        call: &Call,
        preset: Text,
        stem: Text,
        stopwords: TextArray,
        words: TextArray,
        ngrams: Option<i64>,
        char_ngrams: Option<i64>,
        pattern: Text,
        lowercase: Option<bool>,
        unaccent: Option<bool>,
        html: Option<bool>,
        social: Option<bool>,
        numbers: Option<bool>,
        more_stopwords: TextArray,
        replace: Jsonb,
        revision: Option<i64>,
    ) -> Result<Made> {
        let stem = stem.get().map(str::to_owned);
        let switches = AnalyzerSettings {
            stem,
            ngrams,
            char_ngrams,
            lowercase,
            unaccent,
            html,
            social,
            numbers,
            revision,
            ..Default::default()
        };
        make_analyzer(
            call,
            Texts { preset, stopwords, words, pattern, more_stopwords, replace },
            switches,
        )
    }

    fn tfidf_analyzer_stem_flag(
        call: &Call,
        preset: Text,
        stem: Option<bool>,
        stopwords: TextArray,
        words: TextArray,
        ngrams: Option<i64>,
        char_ngrams: Option<i64>,
        pattern: Text,
        lowercase: Option<bool>,
        unaccent: Option<bool>,
        html: Option<bool>,
        social: Option<bool>,
        numbers: Option<bool>,
        more_stopwords: TextArray,
        replace: Jsonb,
        revision: Option<i64>,
    ) -> Result<Made> {
        let stem = stem.map(|stem| stem.to_string());
        let switches = AnalyzerSettings {
            stem,
            ngrams,
            char_ngrams,
            lowercase,
            unaccent,
            html,
            social,
            numbers,
            revision,
            ..Default::default()
        };
        make_analyzer(
            call,
            Texts { preset, stopwords, words, pattern, more_stopwords, replace },
            switches,
        )
    }

    fn tfidf_weighting(
        preset: Text,
        tf: Text,
        idf: Text,
        norm: Text,
        epsilon: Option<f64>,
        k1: Option<f64>,
        b: Option<f64>,
    ) -> Result<String> {
        let [tf, idf, norm] = [tf, idf, norm].map(|name| name.get().map(str::to_owned));
        let changes = WeightingSettings { preset: None, tf, idf, norm, epsilon, k1, b };
        WeightingSettings::parse(preset.get().unwrap_or("classic"))?.with(changes).to_json()
    }

    fn tfidf_stopwords(language: Text) -> Result<Made> {
        let words = analysis::stopwords(language.get().unwrap_or_default())?;
        text::array(|push| words.for_each(|word| push(word.as_bytes())))
    }

    fn tfidf_tokens(call: &Call, doc: DocText, analyzer: Text) -> Result<Option<Made>> {
        call.with_state(|cached: &mut AnalyzerArgument| {
            let (analyzer, _) = cached.get(analyzer)?;
            let tokens = |doc| text::array(|push| analyzer.terms(doc, |term| push(&term)));
            doc.get().map(tokens).transpose()
        })
    }
);
