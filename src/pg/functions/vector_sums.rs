//! The aggregates `sum` and `avg` of vectors. They share one state, a [`Total`] in the aggregate's memory.

use super::comparing::open;
use crate::error::Result;
use crate::pg::sys::call::Call;
use crate::pg::sys::memory::Context;
use crate::pg::sys::parameter::{Bytea, Internal, Seal, State, StoredVector};
use crate::pg::sys::value::Made;
use crate::scoring::{Total, Vector};

type Sums = Total<Context>;

fn finish(
    mut state: State<Sums>,
    result: impl for<'a> FnOnce(&Sums, &'a mut Vec<u8>) -> Result<Option<Vector<'a>>>,
) -> Result<Option<Made>> {
    let Some(sums) = state.get() else { return Ok(None) };
    Ok(result(sums, &mut Vec::new())?.map(|vector| Made::new(vector.bytes())))
}

sql_functions!(
    fn tfidf_internal_sum_add(state: State<Sums>, vector: StoredVector) -> Result<Internal> {
        let sums = state.get_or_make(Sums::new);
        if !vector.is_null() {
            sums.add(open(vector)?)?;
        }
        Ok(state.result())
    }

    fn tfidf_internal_sum_combine(state: State<Sums>, other: State<Sums>) -> Result<Internal> {
        let sums = state.get_or_make(Sums::new);
        if let Some(other) = other.get() {
            sums.add_bytes(&other.to_bytes())?;
        }
        Ok(state.result())
    }

    fn tfidf_internal_sum_serialize(state: State<Sums>) -> Result<Option<Made>> {
        Ok(state.get().map(|sums| Made::new(&sums.to_bytes())))
    }

    fn tfidf_internal_sum_deserialize(call: &Call, bytes: Bytea, _seal: Seal) -> Result<Internal> {
        let mut sums = Sums::new(Context::current());
        sums.add_bytes(bytes.bytes().unwrap_or_default())?;
        Ok(State::passing(call, sums).result())
    }

    fn tfidf_internal_sum(state: State<Sums>) -> Result<Option<Made>> {
        finish(state, Sums::sum)
    }

    fn tfidf_internal_avg(state: State<Sums>) -> Result<Option<Made>> {
        finish(state, Sums::mean)
    }
);
