//! The aggregates. Those that give a model share one state, a [`Counter`] in the aggregate's memory.

use std::ptr::null_mut;
use std::rc::Rc;

use allocator_api2::boxed::Box;
use pgrx::pg_sys::{self, Datum};

use super::cached::{Cached, Derived};
use super::call::{Call, DocType};
use super::memory::{self, Context};
use super::scores::Matcher;
use crate::analysis::{Analyzer, Query};
use crate::error::Result;
use crate::model::{Counter, Model};
use crate::scoring::Weighting;

/// Owns nothing outside its memory context, so it is never dropped.
struct State {
    counter: Counter<Context>,
    /// The generation of the analyzer that the counter was last told of.
    analyzer: Option<u64>,
}

impl State {
    fn new<'a>(memory: Context) -> &'a mut Self {
        Box::leak(Box::new_in(Self { counter: Counter::new(memory), analyzer: None }, memory))
    }

    /// The state in argument `index`, unless there have been no rows.
    #[inline]
    fn argument<'a>(call: &Call, index: usize) -> Option<&'a mut Self> {
        // SAFETY: only our own functions make this `internal`, and SQL cannot pass one.
        call.datum(index).and_then(|state| unsafe { state.cast_mut_ptr::<Self>().as_mut() })
    }

    /// The state in the first argument, or a new one.
    #[inline]
    fn of<'a>(call: &Call) -> &'a mut Self {
        Self::argument(call, 0).unwrap_or_else(|| {
            let mut context = null_mut();
            // SAFETY: the executor keeps this context for as long as it keeps the state.
            unsafe {
                assert_ne!(
                    pg_sys::AggCheckCallContext(call.info(), &mut context),
                    0,
                    "not in an aggregate"
                );
                Self::new(Context::new(context))
            }
        })
    }

    fn datum(&mut self) -> Datum {
        std::ptr::from_mut(self).into()
    }
}

#[derive(Default)]
struct Arguments {
    analyzer: Cached<Rc<Analyzer>>,
    weighting: Cached<Weighting>,
    term: Cached<()>,
    query: Derived<(u64, u64), Query>,
    counts: Vec<u32>,
}

/// Takes `(state, doc [, analyzer [, term, weighting]])`. With a term, it counts only what scoring
/// that term needs; the planner passes the same term and analyzer with every row.
#[inline(always)]
fn count(call: &Call, doc_type: DocType) -> Result<Datum> {
    let state = State::of(call);
    call.with_state(|arguments: &mut Arguments| {
        let Some(doc) = call.doc(1, doc_type) else {
            return Ok(state.datum());
        };
        let (analyzer, generation) = arguments.analyzer.analyzer(call, 2)?;
        if state.analyzer.replace(generation) != Some(generation) {
            state.counter.expect((doc_type == DocType::Text).then_some(analyzer))?;
        }
        let doc = doc.under(Some(analyzer))?;
        if call.argument_count() <= 3 || arguments.weighting.weighting(call, 4)?.has_norm() {
            state.counter.add(doc);
        } else {
            let analyzer = (doc_type == DocType::Text).then_some(analyzer);
            let make = || Ok(Query::new(analyzer, call.text(3).unwrap_or_default()));
            let (_, term) = arguments.term.get(call, 3, || Ok(()))?;
            let query = arguments.query.get((term, generation), make)?;
            state.counter.add_only(query, doc, &mut arguments.counts);
        }
        Ok(state.datum())
    })
}

sql_function! {
    fn tfidf_internal_count(call) {
        count(call, DocType::Text)
    }
}

sql_function! {
    fn tfidf_internal_count_array(call) {
        count(call, DocType::Array)
    }
}

sql_function! {
    fn tfidf_internal_merge(call) {
        let state = State::of(call);
        if let Some(bytes) = call.bytes(1) {
            state.counter.add_model(&Model::open(bytes)?)?;
        }
        Ok(state.datum())
    }
}

sql_function! {
    fn tfidf_internal_combine(call) {
        let state = State::of(call);
        if let Some(other) = State::argument(call, 1) {
            state.counter.add_model(&Model::open(&other.counter.finish(Context::current())?)?)?;
        }
        Ok(state.datum())
    }
}

sql_function! {
    /// The final function, and the serial function too: what a worker sends is a model.
    fn tfidf_internal_finish(call) {
        let memory = Context::current();
        let state = State::argument(call, 0).unwrap_or_else(|| State::new(memory));
        Ok(memory::varlena(&state.counter.finish(memory)?))
    }
}

sql_function! {
    fn tfidf_internal_deserialize(call) {
        let state = State::new(Context::current());
        state.counter.add_model(&Model::open(call.bytes(0).unwrap_or_default())?)?;
        Ok(state.datum())
    }
}

sql_function! {
    /// Takes `(count, term, doc [, analyzer])`.
    fn tfidf_internal_doc_freq(call) {
        let contains = call.with_state(|matcher: &mut Matcher| matcher.contains(call, 1))?;
        Ok((call.bigint(0).unwrap_or(0) as u64).saturating_add(u64::from(contains == Some(true))))
    }
}
