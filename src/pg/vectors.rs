//! The `tfidf_vector` type, and the functions that make, read and compare vectors.

use pgrx::pg_sys::{self, Datum};

use super::cached::{Cached, Derived};
use super::call::{Call, Doc, DocType};
use super::memory::{self, Buffer};
use super::model_argument::{ModelArgument, ModelRef};
use super::rows::Rows;
use super::text;
use crate::analysis::Document;
use crate::error::{Error, Result};
use crate::scoring::{self, Probe, Vector, Weigher, Weighting};

/// The most elements in a PostgreSQL array.
const MAX_DENSE: u32 = (1 << 27) - 1;

fn vector(call: &Call, index: usize) -> Result<Vector<'_>> {
    Vector::open(
        call.bytes(index).inspect(|bytes| memory::prefetch_next_row(bytes)).unwrap_or_default(),
    )
}

sql_function! {
    fn tfidf_vector_in(call) {
        Ok(memory::varlena(Vector::parse(call.cstring(0).unwrap_or_default(), &mut Vec::new())?.bytes()))
    }
}

sql_function! {
    fn tfidf_vector_out(call) {
        let mut text = Buffer::new("vector text");
        text.push(vector(call, 0)?.text().as_bytes())?;
        text::cstring(text)
    }
}

sql_function! {
    fn tfidf_vector_recv(call) {
        Ok(memory::varlena(Vector::open(call.message(0))?.validate()?.bytes()))
    }
}

#[derive(Default)]
struct ForModel {
    weigher: Derived<Weighting, Weigher>,
    /// The vector of `tfidf_similarity`'s query.
    query: Derived<(u64, Weighting), Probe>,
}

#[derive(Default)]
struct Vectorizing {
    query: Cached<()>,
    model: ModelArgument<ForModel>,
    weighting: Cached<Weighting>,
    bytes: Vec<u8>,
}

/// The vector of a document, or the zero vector of a NULL one.
#[inline]
fn vectorize<'a>(
    doc: Option<Doc>,
    model: ModelRef,
    weigher: &mut Weigher,
    out: &'a mut Vec<u8>,
) -> Result<Vector<'a>> {
    match &doc {
        Some(doc) => weigher.weigh(&model, doc.under(model.analyzer()?)?)?,
        None => weigher.weigh(&model, Document::Terms(&[]))?,
    }
    Ok(weigher.vector(&model, out))
}

fn make_vector(call: &Call, doc_type: DocType) -> Result<Option<Datum>> {
    call.with_state(|state: &mut Vectorizing| {
        let weighting = state.weighting.weighting(call, 2)?;
        let Some((model, known)) = state.model.get(call, 1)? else {
            return Ok(None);
        };
        let weigher = known.weigher.get(weighting, || Ok(Weigher::new(weighting)))?;
        Ok(Some(memory::varlena(
            vectorize(call.doc(0, doc_type), model, weigher, &mut state.bytes)?.bytes(),
        )))
    })
}

sql_function! {
    fn tfidf_vector(call) {
        make_vector(call, DocType::Text)
    }
}

sql_function! {
    fn tfidf_vector_array(call) {
        make_vector(call, DocType::Array)
    }
}

sql_function! {
    fn tfidf_similarity(call) {
        call.with_state(|state: &mut Vectorizing| {
            let weighting = state.weighting.weighting(call, 3)?;
            let model = state.model.get(call, 2)?.filter(|_| call.datum(0).is_some());
            let Some((model, known)) = model else { return Ok(None) };
            let weigher = known.weigher.get(weighting, || Ok(Weigher::new(weighting)))?;
            let key = (state.query.get(call, 0, || Ok(()))?.1, weighting);
            let query = known.query.get(key, || {
                vectorize(call.doc(0, DocType::Text), model, weigher, &mut state.bytes).map(Probe::new)
            })?;
            query.cosine(vectorize(call.doc(1, DocType::Text), model, weigher, &mut state.bytes)?).map(Some)
        })
    }
}

/// Mostly one of the two vectors stays the same from row to row, and is worth preparing.
#[derive(Default)]
struct Comparing {
    sides: [Cached<Option<Probe>>; 2],
    /// The side to watch, and its generation on the last row.
    watched: usize,
    generation: Option<u64>,
    /// For how many rows in a row the watched side has changed.
    changes: u32,
}

sql_function! {
    fn tfidf_cosine(call) {
        call.with_state(|state: &mut Comparing| {
            let side = state.watched;
            let (probe, generation) = state.sides[side].get(call, side, || Ok(None))?;
            if state.generation.replace(generation) == Some(generation) {
                state.changes = 0;
                return match probe {
                    Some(probe) => probe.cosine(vector(call, 1 - side)?),
                    None => probe.insert(Probe::new(vector(call, side)?)).cosine(vector(call, 1 - side)?),
                };
            }
            state.changes += 1;
            if state.changes == 3 {
                (state.watched, state.generation, state.changes) = (1 - side, None, 0);
            }
            scoring::cosine(vector(call, 0)?, vector(call, 1)?)
        })
    }
}

sql_function! {
    fn tfidf_entries(call) {
        let mut rows = Rows::new(call);
        let mut entries: Vec<_> = vector(call, 0)?.entries().collect();
        entries.sort_by(|a, b| b.1.total_cmp(&a.1));
        for (feature, weight) in entries {
            push_row!(rows, feature as i32, weight);
        }
        rows.done()
    }
}

sql_function! {
    fn tfidf_libsvm(call) {
        Ok(vector(call, 0)?.pairs(' '))
    }
}

sql_function! {
    fn tfidf_dense(call) {
        let vector = vector(call, 0)?;
        if vector.dimensions() > MAX_DENSE {
            return Err(Error::too_large("dense vector", format!("{MAX_DENSE} dimensions, and it has {}", vector.dimensions())));
        }
        let length = vector.dimensions() as usize;
        let mut array = Buffer::array("dense vector")?;
        let (elements, _) = array.grow(4 * length)?.as_chunks_mut();
        for (feature, weight) in vector.entries() {
            elements[feature as usize - 1] = (weight as f32).min(f32::MAX).to_ne_bytes();
        }
        Ok(array.into_array(pg_sys::FLOAT4OID, length))
    }
}
