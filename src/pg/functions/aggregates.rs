//! The aggregates. Those that give a model share one state, a [`Counter`] in the aggregate's memory.

use super::arguments::{AnalyzerArgument, DocArgument, TermArgument, WeightingArgument};
use super::scores::Matcher;
use crate::error::Result;
use crate::model::{Counter, Model};
use crate::pg::sys::call::Call;
use crate::pg::sys::memory::Context;
use crate::pg::sys::parameter::{
    Bytea, DocText, Internal, Seal, State, StoredModel, Text, TextArray,
};
use crate::pg::sys::value::Made;
use crate::query;

struct Counts {
    counter: Counter<Context>,
    /// The generation of the analyzer that the counter was last told of.
    analyzer: Option<u64>,
}

impl Counts {
    fn new(memory: Context) -> Self {
        Self { counter: Counter::new(memory), analyzer: None }
    }
}

#[derive(Default)]
struct Counting {
    analyzer: AnalyzerArgument,
    weighting: WeightingArgument,
    term: TermArgument,
    counts: query::Counts,
}

/// Given a term, it counts only what scoring that term needs. The planner passes the same term and
/// analyzer with every row.
#[inline(always)]
fn count<'a, D: DocArgument<'a>>(
    call: &Call,
    mut state: State<Counts>,
    (doc, analyzer, term, weighting): (D, Text, Text, Text),
) -> Result<Internal> {
    let counts = state.get_or_make(Counts::new);
    call.with_state(|counting: &mut Counting| {
        let Some(doc) = doc.doc() else {
            return Ok(());
        };
        let (analyzer, generation) = counting.analyzer.get(analyzer)?;
        let analyzer = D::IS_TEXT.then_some(analyzer);
        if counts.analyzer.replace(generation) != Some(generation) {
            counts.counter.expect(analyzer)?;
        }
        let doc = doc.under(analyzer)?;
        if !term.is_given() || counting.weighting.get(weighting)?.has_norm() {
            counts.counter.add(doc);
        } else {
            let query = counting.term.get(term, analyzer, generation)?;
            query.count_into(&mut counts.counter, doc, &mut counting.counts);
        }
        Ok(())
    })?;
    Ok(state.result())
}

sql_functions!(
    fn tfidf_internal_count(
        call: &Call,
        state: State<Counts>,
        doc: DocText,
        analyzer: Text,
        term: Text,
        weighting: Text,
    ) -> Result<Internal> {
        count(call, state, (doc, analyzer, term, weighting))
    }

    fn tfidf_internal_count_array(
        call: &Call,
        state: State<Counts>,
        doc: TextArray,
        analyzer: Text,
        term: Text,
        weighting: Text,
    ) -> Result<Internal> {
        count(call, state, (doc, analyzer, term, weighting))
    }

    fn tfidf_internal_merge(state: State<Counts>, model: StoredModel) -> Result<Internal> {
        let counts = state.get_or_make(Counts::new);
        if let Some(bytes) = model.bytes() {
            counts.counter.add_model(&Model::open(bytes)?)?;
        }
        Ok(state.result())
    }

    fn tfidf_internal_combine(state: State<Counts>, other: State<Counts>) -> Result<Internal> {
        let counts = state.get_or_make(Counts::new);
        if let Some(other) = other.get() {
            counts.counter.add_model(&Model::open(&other.counter.finish(Context::current())?)?)?;
        }
        Ok(state.result())
    }

    /// The final function, and the serial function too: what a worker sends is a model.
    fn tfidf_internal_finish(state: State<Counts>) -> Result<Made> {
        let memory = Context::current();
        Ok(Made::new(&match state.get() {
            Some(counts) => counts.counter.finish(memory)?,
            None => Counter::new(memory).finish(memory)?,
        }))
    }

    fn tfidf_internal_deserialize(call: &Call, model: Bytea, _seal: Seal) -> Result<Internal> {
        let mut counts = Counts::new(Context::current());
        counts.counter.add_model(&Model::open(model.bytes().unwrap_or_default())?)?;
        Ok(State::passing(call, counts).result())
    }

    fn tfidf_internal_doc_freq(
        call: &Call,
        count: Option<i64>,
        term: Text,
        doc: DocText,
        analyzer: Text,
    ) -> Result<u64> {
        let contains =
            call.with_state(|matcher: &mut Matcher| matcher.contains(term, doc, analyzer))?;
        Ok((count.unwrap_or(0) as u64).saturating_add(u64::from(contains == Some(true))))
    }
);
