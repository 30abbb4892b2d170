//! The arguments that many functions have: a document, an analyzer, a weighting, a term, a count.

use std::rc::Rc;

use super::cached::{Cached, Derived, Watch};
use crate::analysis::{Analyzer, Document};
use crate::error::{Error, Result};
use crate::pg::analyzers;
use crate::pg::sys::parameter::{Text, TextArray};
use crate::query::Query;
use crate::scoring::Weighting;
use crate::terms::Term;

/// The type of a `doc` argument.
pub trait DocArgument<'a>: Copy {
    const IS_TEXT: bool;

    fn doc(self) -> Option<Doc<'a>>;
}

impl<'a> DocArgument<'a> for Text<'a> {
    const IS_TEXT: bool = true;

    #[inline]
    fn doc(self) -> Option<Doc<'a>> {
        self.scanned().map(Doc::Text)
    }
}

impl<'a> DocArgument<'a> for TextArray<'a> {
    const IS_TEXT: bool = false;

    fn doc(self) -> Option<Doc<'a>> {
        self.get().map(|texts| Doc::Terms(texts.map(Term::from).collect()))
    }
}

pub enum Doc<'a> {
    Text(&'a str),
    Terms(Vec<Term<'a>>),
}

impl Doc<'_> {
    /// `analyzer` is `None` where the model was made from arrays.
    #[inline]
    pub fn under<'a>(&'a self, analyzer: Option<&'a Analyzer>) -> Result<Document<'a>> {
        match (self, analyzer) {
            (Self::Text(text), Some(analyzer)) => Ok(Document::Text(analyzer, text)),
            (Self::Text(_), None) => Err(Error::TextForArrayModel),
            (Self::Terms(terms), _) => Ok(Document::Terms(terms)),
        }
    }
}

#[derive(Default)]
pub struct AnalyzerArgument(Cached<Rc<Analyzer>>);

impl AnalyzerArgument {
    /// The analyzer, and the argument's generation.
    #[inline]
    pub fn get(&mut self, analyzer: Text) -> Result<(&Analyzer, u64)> {
        let build = || analyzers::analyzer(analyzer.get().unwrap_or(analyzers::DEFAULT));
        let (shared, generation) = self.0.get(*analyzer, build)?;
        Ok((shared, generation))
    }
}

#[derive(Default)]
pub struct WeightingArgument(Cached<Weighting>);

impl WeightingArgument {
    #[inline]
    pub fn get(&mut self, weighting: Text) -> Result<Weighting> {
        Ok(*self.0.get(*weighting, || parse_weighting(weighting.get()))?.0)
    }
}

pub fn parse_weighting(text: Option<&str>) -> Result<Weighting> {
    text.map_or(Ok(Weighting::CLASSIC), Weighting::parse)
}

/// A `term` argument, cut into terms. NULL has none.
#[derive(Default)]
pub struct TermArgument {
    watch: Watch,
    query: Derived<(u64, u64), Query>,
}

impl TermArgument {
    /// The analyzer comes with its generation. With none, `term` is one term as written.
    #[inline]
    pub fn get(
        &mut self,
        term: Text,
        analyzer: Option<&Analyzer>,
        generation: u64,
    ) -> Result<&Query> {
        let key = (self.watch.generation(*term), generation);
        Ok(self.query.get(key, || Ok(Query::new(analyzer, term.get().unwrap_or_default())))?)
    }
}

/// A `bigint` that must not be negative.
pub fn count(name: &'static str, value: Option<i64>) -> Result<Option<usize>> {
    value.map(usize::try_from).transpose().map_err(|_| Error::bad_value(name, "must be 0 or more"))
}
