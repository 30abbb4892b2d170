//! The `tfidf_model` type, and the functions that read a model or make one from another.

use super::arguments::{WeightingArgument, count};
use super::cached::Derived;
use super::model_argument::{ModelArgument, ModelRef};
use crate::error::Result;
use crate::model::{self, Entry, Limits, Model, Statistics, readable};
use crate::pg::sys::call::Call;
use crate::pg::sys::memory::Context;
use crate::pg::sys::parameter::{Input, Message, Stored, StoredModel, Text};
use crate::pg::sys::rows::Rows;
use crate::pg::sys::text;
use crate::pg::sys::value::{Buffer, Kept, Made};
use crate::{query, scoring};

fn doc_freq(model: ModelRef, text: &str) -> Result<Option<u64>> {
    query::doc_freq(&model, model.analyzer()?.map(AsRef::as_ref), text)
}

// These two keep their last result, since a query may pass the same model with every row.
type Pruning = (ModelArgument, Derived<(u128, Limits), Kept>);
type Subtracting = ([ModelArgument; 2], Derived<[u128; 2], Kept>);

sql_functions!(
    fn tfidf_model_in(json: Input) -> Result<Made> {
        Ok(Made::new(&model::from_json(json.0, Context::current())?))
    }

    fn tfidf_model_out(model: StoredModel) -> Result<Made> {
        let mut json = Buffer::new("model text");
        model::to_json(&Model::open(model.bytes().unwrap_or_default())?, &mut json)?;
        text::cstring(json)
    }

    fn tfidf_model_recv(message: Message) -> Result<Made> {
        model::validate(message.0, Context::current())?;
        Ok(Made::new(message.0))
    }

    /// The binary form of a model or a vector is its stored bytes.
    fn tfidf_send(value: Stored) -> Result<Option<Made>> {
        Ok(value.bytes().map(Made::new))
    }

    fn tfidf_docs(call: &Call, model: StoredModel) -> Result<Option<u64>> {
        call.with_state(|models: &mut ModelArgument| {
            models.with(model, |model, ()| Ok(model.totals().docs))
        })
    }

    fn tfidf_df(call: &Call, term: Text, model: StoredModel) -> Result<Option<u64>> {
        let find = |model: ModelRef, (): &mut ()| {
            Ok(doc_freq(model, term.get().unwrap_or_default())?.unwrap_or(0))
        };
        call.with_state(|models: &mut ModelArgument| models.with(model, find))
    }

    fn tfidf_idf(
        call: &Call,
        term: Text,
        model: StoredModel,
        weighting: Text,
    ) -> Result<Option<f64>> {
        call.with_state(|(models, weightings): &mut (ModelArgument, WeightingArgument)| {
            let weighting = weightings.get(weighting)?;
            let Some(term) = term.get() else { return Ok(None) };
            models.with(model, |model, ()| {
                Ok(doc_freq(model, term)?
                    .map_or(0.0, |df| scoring::idf(weighting, model.totals(), df)))
            })
        })
    }

    fn tfidf_terms(
        call: &Call,
        rows: Rows,
        model: StoredModel,
        weighting: Text,
        top: Option<i64>,
    ) -> Result<()> {
        call.with_state(|(models, weightings): &mut (ModelArgument, WeightingArgument)| {
            let (weighting, top) = (weightings.get(weighting)?, count("top", top)?);
            models.with(model, |model, ()| {
                let top = top.unwrap_or(usize::MAX);
                let mut list = |feature: u32, entry: Entry| {
                    let (label, idf) = (
                        readable(entry.label()),
                        scoring::idf(weighting, model.totals(), entry.df),
                    );
                    push_row!(
                        rows,
                        entry.term,
                        &*label,
                        feature as i32,
                        entry.df,
                        entry.count,
                        idf
                    );
                };
                if let ModelRef::Deferred(model) = model
                    && let Some(terms) = model.commonest(top)
                {
                    for (feature, term) in terms {
                        model.with_entry(&term, |_, entry| list(feature, entry))?;
                    }
                } else {
                    let terms = model.whole()?.commonest(top, Context::current());
                    terms.into_iter().for_each(|(feature, entry)| list(feature, entry));
                }
                Ok(())
            })?;
            Ok(())
        })
    }

    fn tfidf_prune(
        call: &Call,
        model: StoredModel,
        min_df: Option<f64>,
        max_df: Option<f64>,
        max_terms: Option<i64>,
    ) -> Result<Option<Made>> {
        let limits = Limits { min_df, max_df, max_terms: count("max_terms", max_terms)? };
        call.with_state(|(models, pruned): &mut Pruning| {
            models.with(model, |model, ()| {
                let prune =
                    || Ok(Kept::new(&model::prune(&model.whole()?, &limits, Context::current())?));
                Ok(pruned.get((model.identity(), limits), prune)?.result())
            })
        })
    }

    fn tfidf_subtract(call: &Call, model: StoredModel, part: StoredModel) -> Result<Option<Made>> {
        call.with_state(|([models, parts], rest): &mut Subtracting| {
            let mut subtract = |model: ModelRef, part: ModelRef| {
                let make = || {
                    Ok(Kept::new(&model::subtract(
                        &model.whole()?,
                        &part.whole()?,
                        Context::current(),
                    )?))
                };
                Ok(rest.get([model.identity(), part.identity()], make)?.result())
            };
            Ok(models
                .with(model, |model, ()| parts.with(part, |part, ()| subtract(model, part)))?
                .flatten())
        })
    }
);
