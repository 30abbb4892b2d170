//! `ORDER BY doc <@~> request`: the form that the planner gives `ORDER BY tfidf(…) DESC`.
//!
//! A request is a pointer of type `internal`, which only a plan can hold. It is good until its scan
//! starts again.

use std::cell::Cell;

use pgrx::pg_sys::{self, Datum, Oid, TEXTOID};

use super::relation::Index;
use crate::analysis::Query;
use crate::error::{Error, Result};
use crate::model::Totals;
use crate::pg::call::Call;
use crate::pg::model_argument::ModelArgument;
use crate::pg::planner::catalog::Schema;
use crate::pg::scores::Prepared;
use crate::pg::{analyzers, cached::Cached, text};
use crate::scoring::{Scorer, Weighting};

pub struct Request {
    pub query: Query,
    pub scorer: Scorer,
    /// How many rows the plan is likely to read.
    pub expected: usize,
    /// The model's analyzer. `None` under a norm, which no index can rank by.
    spec: Option<String>,
    /// The term, the model and the weighting. `None` where all scores are NULL.
    arguments: Option<[Datum; 3]>,
    /// The function that made this, and `tfidf` itself once it has been looked up.
    maker: *mut pg_sys::FmgrInfo,
    tfidf: Cell<*mut pg_sys::FmgrInfo>,
}

impl Request {
    /// The terms that add to a score.
    pub fn weighty_terms(&self) -> Vec<&[u8]> {
        let terms = self.query.terms().enumerate();
        terms.filter(|(at, _)| self.scorer.idf(*at) > 0.0).map(|(_, term)| term.bytes()).collect()
    }

    /// Whether `index` can rank by this.
    pub fn suits(&self, index: Index) -> bool {
        let analyzer = self.spec.as_deref().and_then(|spec| analyzers::analyzer(spec).ok());
        analyzer.is_some_and(|analyzer| index.has_terms_of(&analyzer))
            || self.weighty_terms().is_empty()
    }

    /// What `tfidf` gives `doc`, a `text`; 0 in place of NULL.
    pub fn score(&self, doc: Option<Datum>) -> f64 {
        let Some((doc, [term, model, weighting])) = doc.zip(self.arguments) else {
            return 0.0;
        };
        // SAFETY: the maker's memory lasts for the statement. The arguments last as long as this
        // request, have the function's types and are not NULL, and so neither is its result.
        unsafe {
            if self.tfidf.get().is_null() {
                let (schema, memory) = (Schema::of((*self.maker).fn_oid), (*self.maker).fn_mcxt);
                let types = [TEXTOID, TEXTOID, schema.model_type(), TEXTOID];
                let function =
                    pg_sys::MemoryContextAlloc(memory, size_of::<pg_sys::FmgrInfo>()).cast();
                pg_sys::fmgr_info_cxt(schema.function(c"tfidf", &types), function, memory);
                self.tfidf.set(function);
            }
            let score = pg_sys::FunctionCall4Coll(
                self.tfidf.get(),
                Oid::INVALID,
                term,
                doc,
                model,
                weighting,
            );
            f64::from_bits(score.value() as u64)
        }
    }
}

#[derive(Default)]
struct Requesting {
    model: ModelArgument,
    weighting: Cached<Weighting>,
    request: Option<Request>,
}

impl Requesting {
    fn request(&mut self, call: &Call) -> Result<&mut Request> {
        let weighting = self.weighting.weighting(call, 2)?;
        let (query, scorer, spec) = match call.text(0).zip(self.model.get(call, 1)?) {
            Some((term, (model, ()))) => {
                let analyzer = model.analyzer()?.ok_or(Error::TextForArrayModel)?;
                let Prepared { query, scorer, .. } =
                    Prepared::new(term, Some(analyzer), model, weighting)?;
                (query, scorer, (!weighting.has_norm()).then(|| analyzer.spec().to_owned()))
            }
            None => {
                let query = Query::new(Some(&*analyzers::analyzer("standard")?), "");
                let scorer = Scorer::new(&query, weighting, Totals::default(), &[]);
                (query, scorer, None)
            }
        };
        let weighting = call.datum(2).unwrap_or_else(|| text::datum(b"classic"));
        let tfidf = self.request.take().map_or(std::ptr::null_mut(), |last| last.tfidf.get());
        Ok(self.request.insert(Request {
            query,
            scorer,
            expected: call.bigint(3).unwrap_or(1) as usize,
            spec,
            arguments: call
                .datum(0)
                .zip(call.datum(1))
                .map(|(term, model)| [term, model, weighting]),
            // SAFETY: the call is in progress.
            maker: unsafe { (*call.info()).flinfo },
            tfidf: tfidf.into(),
        }))
    }
}

sql_function! {
    fn tfidf_internal_ranking(call) {
        call.with_state(|state: &mut Requesting| Ok(Datum::from(std::ptr::from_mut(state.request(call)?))))
    }
}

sql_function! {
    /// Ordering operators ascend, so this is the score negated.
    fn tfidf_internal_distance(call) {
        // SAFETY: a plan gives this operator what `tfidf_internal_ranking` returned.
        let request = call.datum(1).map(|request| unsafe { &*request.cast_mut_ptr::<Request>() });
        Ok(request.map(|request| -request.score(call.datum(0))))
    }
}
