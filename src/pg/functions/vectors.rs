//! The `tfidf_vector` type, and the functions that make, read and compare vectors.

use pgrx::pg_sys::FLOAT4OID;

use super::arguments::{Doc, DocArgument, WeightingArgument};
use super::cached::{Cached, Derived, Watch};
use super::model_argument::{ModelArgument, ModelRef};
use crate::analysis::Document;
use crate::budget::Footprint;
use crate::error::{Error, Result};
use crate::model::Statistics;
use crate::pg::sys::call::Call;
use crate::pg::sys::parameter::{Input, Message, StoredModel, StoredVector, Text, TextArray};
use crate::pg::sys::rows::Rows;
use crate::pg::sys::text;
use crate::pg::sys::value::{Buffer, Made};
use crate::scoring::{self, Probe, Vector, Weigher, Weighting};

/// The most elements in a PostgreSQL array.
const MAX_DENSE: u32 = (1 << 27) - 1;

#[inline]
fn open(vector: StoredVector<'_>) -> Result<Vector<'_>> {
    Vector::open(vector.scanned_bytes().unwrap_or_default())
}

#[derive(Default)]
struct ForModel {
    weigher: Derived<Weighting, Weigher>,
    /// The vector of `tfidf_similarity`'s query.
    query: Derived<(u64, Weighting), Probe>,
}

impl Footprint for ForModel {
    #[inline]
    fn bytes(&self) -> usize {
        self.weigher.bytes() + self.query.bytes()
    }
}

#[derive(Default)]
struct Vectorizing {
    query: Watch,
    model: ModelArgument<ForModel>,
    weighting: WeightingArgument,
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
        Some(doc) => weigher.weigh(&model, doc.under(model.analyzer()?.map(AsRef::as_ref))?)?,
        None => weigher.weigh(&model, Document::Terms(&[]))?,
    }
    Ok(weigher.vector(model.term_count().unwrap_or(0), out))
}

fn make_vector<'a>(
    call: &Call,
    doc: impl DocArgument<'a>,
    model: StoredModel,
    weighting: Text,
) -> Result<Option<Made>> {
    call.with_state(|state: &mut Vectorizing| {
        let weighting = state.weighting.get(weighting)?;
        state.model.with_numbered(model, |model, known| {
            let weigher = known.weigher.get(weighting, || Ok(Weigher::new(weighting)))?;
            Ok(Made::new(vectorize(doc.doc(), model, weigher, &mut state.bytes)?.bytes()))
        })
    })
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

impl Comparing {
    /// After this many changes in a row, the other side is watched.
    const PATIENCE: u32 = 3;

    #[inline]
    fn cosine(&mut self, vectors: [StoredVector; 2]) -> Result<f64> {
        let (watched, other) = (vectors[self.watched], vectors[1 - self.watched]);
        let (probe, generation) = self.sides[self.watched].get(*watched, || Ok(None))?;
        if self.generation.replace(generation) == Some(generation) {
            self.changes = 0;
            return match probe {
                Some(probe) => probe.cosine(open(other)?),
                None => probe.insert(Probe::new(open(watched)?)).cosine(open(other)?),
            };
        }
        self.changes += 1;
        if self.changes == Self::PATIENCE {
            (self.watched, self.generation, self.changes) = (1 - self.watched, None, 0);
        }
        scoring::cosine(open(vectors[0])?, open(vectors[1])?)
    }
}

sql_functions!(
    fn tfidf_vector_in(text: Input) -> Result<Made> {
        Ok(Made::new(Vector::parse(text.0, &mut Vec::new())?.bytes()))
    }

    fn tfidf_vector_out(vector: StoredVector) -> Result<Made> {
        let mut text = Buffer::new("vector text");
        text.push(open(vector)?.text().as_bytes())?;
        text::cstring(text)
    }

    fn tfidf_vector_recv(message: Message) -> Result<Made> {
        Ok(Made::new(Vector::open(message.0)?.validate()?.bytes()))
    }

    fn tfidf_vector(
        call: &Call,
        doc: Text,
        model: StoredModel,
        weighting: Text,
    ) -> Result<Option<Made>> {
        make_vector(call, doc, model, weighting)
    }

    fn tfidf_vector_array(
        call: &Call,
        doc: TextArray,
        model: StoredModel,
        weighting: Text,
    ) -> Result<Option<Made>> {
        make_vector(call, doc, model, weighting)
    }

    fn tfidf_similarity(
        call: &Call,
        query: Text,
        doc: Text,
        model: StoredModel,
        weighting: Text,
    ) -> Result<Option<f64>> {
        call.with_state(|state: &mut Vectorizing| {
            let weighting = state.weighting.get(weighting)?;
            if query.is_null() {
                return Ok(None);
            }
            let key = (state.query.generation(*query), weighting);
            state.model.with_numbered(model, |model, known| {
                let weigher = known.weigher.get(weighting, || Ok(Weigher::new(weighting)))?;
                let make_probe =
                    || vectorize(query.doc(), model, weigher, &mut state.bytes).map(Probe::new);
                let probe = known.query.get(key, make_probe)?;
                probe.cosine(vectorize(doc.doc(), model, weigher, &mut state.bytes)?)
            })
        })
    }

    fn tfidf_cosine(call: &Call, a: StoredVector, b: StoredVector) -> Result<f64> {
        call.with_state(|state: &mut Comparing| state.cosine([a, b]))
    }

    fn tfidf_entries(rows: Rows, vector: StoredVector) -> Result<()> {
        let mut entries: Vec<_> = open(vector)?.entries().collect();
        entries.sort_by(|a, b| b.1.total_cmp(&a.1));
        for (feature, weight) in entries {
            push_row!(rows, feature as i32, weight);
        }
        Ok(())
    }

    fn tfidf_libsvm(vector: StoredVector) -> Result<String> {
        Ok(open(vector)?.pairs(' '))
    }

    fn tfidf_dense(vector: StoredVector) -> Result<Made> {
        let vector = open(vector)?;
        if vector.dimensions() > MAX_DENSE {
            let limit = format!("{MAX_DENSE} dimensions, and it has {}", vector.dimensions());
            return Err(Error::too_large("dense vector", limit));
        }
        let length = vector.dimensions() as usize;
        let mut array = Buffer::array("dense vector")?;
        let (elements, _) = array.grow(4 * length)?.as_chunks_mut();
        for (feature, weight) in vector.entries() {
            elements[feature as usize - 1] = (weight as f32).min(f32::MAX).to_ne_bytes();
        }
        Ok(array.into_array(FLOAT4OID, length))
    }
);
