//! Analyzers and weightings: as arguments, and the functions that make and show them.

use std::cell::RefCell;
use std::rc::Rc;

use super::cached::{Cached, Derived, Kept};
use super::call::Call;
use super::{memory, text};
use crate::analysis::{self, Analyzer, AnalyzerSettings};
use crate::error::Result;
use crate::scoring::{Weighting, WeightingSettings};

/// A connection keeps this many analyzers, fewer if their texts pass [`KEPT_TEXT`] bytes in all.
const KEPT_ANALYZERS: usize = 64;
const KEPT_TEXT: usize = 16 << 20;

thread_local! {
    static ANALYZERS: RefCell<Vec<(String, Rc<Analyzer>)>> = const { RefCell::new(Vec::new()) };
}

/// The analyzer for a preset's name or JSON, built once a connection.
pub fn analyzer(text: &str) -> Result<Rc<Analyzer>> {
    let find = |kept: &Vec<(String, Rc<Analyzer>)>| {
        kept.iter().find(|(known, _)| known == text).map(|(_, analyzer)| analyzer.clone())
    };
    if let Some(analyzer) = ANALYZERS.with_borrow(find) {
        return Ok(analyzer);
    }
    let analyzer = Rc::new(Analyzer::parse(text)?);
    ANALYZERS.with_borrow_mut(|kept| {
        let size: usize = kept.iter().map(|(text, _)| text.len()).sum();
        if kept.len() >= KEPT_ANALYZERS || size > KEPT_TEXT {
            kept.clear();
        }
        kept.push((text.to_owned(), analyzer.clone()));
    });
    Ok(analyzer)
}

impl Cached<Rc<Analyzer>> {
    /// The `analyzer` argument, and its generation.
    #[inline]
    pub fn analyzer(&mut self, call: &Call, index: usize) -> Result<(&Analyzer, u64)> {
        let (shared, generation) =
            self.get(call, index, || analyzer(call.text(index).unwrap_or("standard")))?;
        Ok((shared, generation))
    }
}

impl Cached<Weighting> {
    /// The `weighting` argument.
    #[inline]
    pub fn weighting(&mut self, call: &Call, index: usize) -> Result<Weighting> {
        Ok(*self
            .get(call, index, || call.text(index).map_or(Ok(Weighting::CLASSIC), Weighting::parse))?
            .0)
    }
}

/// The last result, so that a long list that comes with every row is read only once.
#[derive(Default)]
struct Made {
    texts: [Cached<()>; 4],
    result: Derived<Arguments, Kept>,
}

/// The generations of the variable-length arguments, and the values of the others.
type Arguments = ([u64; 4], Option<String>, [Option<i64>; 2], [Option<bool>; 2]);

fn make_analyzer(call: &Call, stem: Option<String>) -> Result<pgrx::pg_sys::Datum> {
    call.with_state(|made: &mut Made| {
        let mut generations = [0; 4];
        for (slot, index) in [0, 2, 3, 6].into_iter().enumerate() {
            generations[slot] = made.texts[slot].get(call, index, || Ok(()))?.1;
        }
        let (ngrams, char_ngrams) = (call.bigint(4), call.bigint(5));
        let (lowercase, unaccent) = (call.flag(7), call.flag(8));
        let key = (generations, stem.clone(), [ngrams, char_ngrams], [lowercase, unaccent]);
        let result = made.result.get(key, || {
            let list = |index| call.texts(index).map(|texts| texts.map(str::to_owned).collect());
            let changes = AnalyzerSettings {
                stem,
                stopwords: list(2),
                words: list(3),
                ngrams,
                char_ngrams,
                pattern: call.text(6).map(str::to_owned),
                lowercase,
                unaccent,
                ..AnalyzerSettings::default()
            };
            let json = AnalyzerSettings::parse(call.text(0).unwrap_or("standard"))?
                .with(changes)
                .to_json()?;
            // SAFETY: this is the `text` just made.
            Ok(Kept::new(unsafe { memory::contents(text::datum(json.as_bytes())) }))
        })?;
        Ok(result.datum())
    })
}

sql_function! {
    fn tfidf_analyzer(call) {
        make_analyzer(call, call.text(1).map(str::to_owned))
    }
}

sql_function! {
    fn tfidf_analyzer_stem_flag(call) {
        make_analyzer(call, call.flag(1).map(|stem| stem.to_string()))
    }
}

sql_function! {
    fn tfidf_weighting(call) {
        let name = |index| call.text(index).map(str::to_owned);
        let changes = WeightingSettings {
            preset: None,
            tf: name(1),
            idf: name(2),
            norm: name(3),
            epsilon: call.float(4),
            k1: call.float(5),
            b: call.float(6),
        };
        WeightingSettings::parse(call.text(0).unwrap_or("classic"))?.with(changes).to_json()
    }
}

sql_function! {
    fn tfidf_stopwords(call) {
        let words = analysis::stopwords(call.text(0).unwrap_or_default())?;
        text::array(|push| words.for_each(|word| push(word.as_bytes())))
    }
}

sql_function! {
    fn tfidf_tokens(call) {
        call.with_state(|cached: &mut Cached<Rc<Analyzer>>| {
            let (analyzer, _) = cached.analyzer(call, 1)?;
            let tokens = |doc| text::array(|push| analyzer.terms(doc, |term| push(&term)));
            call.text(0).map(tokens).transpose()
        })
    }
}
