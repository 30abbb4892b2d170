//! The `tfidf_vector` type, and the functions that make, read and compare vectors.

use pgrx::pg_sys::FLOAT4OID;

use super::arguments::{Doc, DocArgument, WeightingArgument};
use super::cached::{Derived, Watch};
use super::comparing::{Comparing, open};
use super::model_argument::{ModelArgument, ModelRef};
use crate::analysis::Document;
use crate::budget::{Footprint, Shelf};
use crate::error::{Error, Result};
use crate::pg::sys::array::{BigintArray, FloatArray};
use crate::pg::sys::call::Call;
use crate::pg::sys::parameter::{
    DocText, Input, Message, StoredModel, StoredVector, Text, TextArray,
};
use crate::pg::sys::rows::Rows;
use crate::pg::sys::text;
use crate::pg::sys::value::{Buffer, Made};
use crate::query::Cosine;
use crate::scoring::{Product, Vector, Vocabulary, Weigher, Weighting};

/// The most elements in a PostgreSQL array.
const MAX_DENSE: u32 = (1 << 27) - 1;
const KEPT_VOCABULARIES: usize = 4096;

thread_local! {
    static VOCABULARIES: Shelf<u128, Vocabulary, KEPT_VOCABULARIES> = Shelf::default();
}

/// Working it out reads the whole model, so a connection does that once.
fn vocabulary_of(model: ModelRef) -> Result<Vocabulary> {
    let read = || Ok(Vocabulary::of(&model.whole()?));
    VOCABULARIES.with(|known| known.with(model.identity(), read, |vocabulary| Ok(*vocabulary)))
}

#[derive(Default)]
struct ForModel {
    vocabulary: Derived<(), Vocabulary>,
    weigher: Derived<Weighting, Weigher>,
    /// That of `tfidf_similarity`.
    query: Derived<(u64, Weighting), Cosine>,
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
    (model, vocabulary): (ModelRef, Vocabulary),
    weigher: &mut Weigher,
    out: &'a mut Vec<u8>,
) -> Result<Vector<'a>> {
    match &doc {
        Some(doc) => weigher.weigh(&model, doc.under(model.analyzer()?.map(AsRef::as_ref))?)?,
        None => weigher.weigh(&model, Document::Terms(&[]))?,
    }
    Ok(weigher.vector(vocabulary, out))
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
            let model = (model, *known.vocabulary.get((), || vocabulary_of(model))?);
            Ok(Made::new(vectorize(doc.doc(), model, weigher, &mut state.bytes)?.bytes()))
        })
    })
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
        doc: DocText,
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

    fn tfidf_vector_from(
        call: &Call,
        features: BigintArray,
        weights: FloatArray,
        model: StoredModel,
    ) -> Result<Option<Made>> {
        let has_null = |name| Error::BadEntries { cause: format!("one of the {name} is NULL") };
        let features = features.0.ok_or_else(|| has_null("features"))?;
        let weights = weights.0.ok_or_else(|| has_null("weights"))?;
        call.with_state(|models: &mut ModelArgument| {
            models.with_numbered(model, |model, ()| {
                let (vocabulary, mut bytes) = (vocabulary_of(model)?, Vec::new());
                Ok(Made::new(
                    Vector::from_lists(vocabulary, features, weights, &mut bytes)?.bytes(),
                ))
            })
        })
    }

    fn tfidf_similarity(
        call: &Call,
        query: Text,
        doc: DocText,
        model: StoredModel,
        weighting: Text,
    ) -> Result<Option<f64>> {
        call.with_state(|state: &mut Vectorizing| {
            let weighting = state.weighting.get(weighting)?;
            if query.is_null() {
                return Ok(None);
            }
            let key = (state.query.generation(*query), weighting);
            state.model.with(model, |model, known| {
                let weigher = known.weigher.get(weighting, || Ok(Weigher::new(weighting)))?;
                let analyzer = model.analyzer()?.ok_or(Error::TextForArrayModel)?;
                let text = || Document::Text(analyzer, query.get().unwrap_or_default());
                let cosine = known.query.get(key, || Cosine::new(weigher, &model, text()))?;
                cosine.with(
                    weigher,
                    &model,
                    Document::Text(analyzer, doc.scanned().unwrap_or_default()),
                )
            })
        })
    }

    fn tfidf_cosine(call: &Call, a: StoredVector, b: StoredVector) -> Result<f64> {
        call.with_state(|state: &mut Comparing| state.product([a, b])).map(Product::cosine)
    }

    fn tfidf_dot(call: &Call, a: StoredVector, b: StoredVector) -> Result<f64> {
        call.with_state(|state: &mut Comparing| state.product([a, b])).map(Product::dot)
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
            elements[feature as usize - 1] =
                (weight as f32).clamp(f32::MIN, f32::MAX).to_ne_bytes();
        }
        Ok(array.into_array(FLOAT4OID, length))
    }
);
