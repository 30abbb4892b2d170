//! The `tfidf_model` type, and the functions that read a model or make one from another.

use super::cached::{Cached, Derived, Kept};
use super::memory::{self, Buffer, Context};
use super::model_argument::{ModelArgument, ModelRef};
use super::rows::Rows;
use super::text;
use crate::error::Result;
use crate::mining::readable;
use crate::model::{self, Limits, Model};
use crate::scoring::{self, Lookup, Weighting};

sql_function! {
    fn tfidf_model_in(call) {
        Ok(memory::varlena(&model::from_json(call.cstring(0).unwrap_or_default(), Context::current())?))
    }
}

sql_function! {
    fn tfidf_model_out(call) {
        let mut json = Buffer::new("model text");
        model::to_json(&Model::open(call.bytes(0).unwrap_or_default())?, &mut json)?;
        text::cstring(json)
    }
}

sql_function! {
    fn tfidf_model_recv(call) {
        let bytes = call.message(0);
        model::validate(bytes, Context::current())?;
        Ok(memory::varlena(bytes))
    }
}

sql_function! {
    /// The binary form of a model or a vector is its stored bytes.
    fn tfidf_send(call) {
        Ok(call.bytes(0).map(memory::varlena))
    }
}

sql_function! {
    fn tfidf_docs(call) {
        call.with_state(|model: &mut ModelArgument| Ok(model.get(call, 0)?.map(|(model, _)| model.totals().docs)))
    }
}

/// The df of `text` as stored, or else as analysed. `None` if that leaves no term.
fn doc_freq(model: ModelRef, text: &str) -> Result<Option<u64>> {
    if let Some(found) = model.find(text.as_bytes())? {
        return Ok(Some(found.df));
    }
    let Some(analyzer) = model.analyzer()?.filter(|_| model.totals().docs > 0) else {
        return Ok(Some(0));
    };
    let find = |term: Vec<u8>| Ok(model.find(&term)?.map_or(0, |found| found.df));
    analyzer.single_term(text)?.map(find).transpose()
}

sql_function! {
    fn tfidf_df(call) {
        call.with_state(|model: &mut ModelArgument| {
            let Some(((model, _), term)) = model.get(call, 1)?.zip(call.text(0)) else { return Ok(None) };
            Ok(Some(doc_freq(model, term)?.unwrap_or(0)))
        })
    }
}

sql_function! {
    fn tfidf_idf(call) {
        call.with_state(|(model, weighting): &mut (ModelArgument, Cached<Weighting>)| {
            let weighting = weighting.weighting(call, 2)?;
            let Some(((model, _), term)) = model.get(call, 1)?.zip(call.text(0)) else { return Ok(None) };
            Ok(Some(doc_freq(model, term)?.map_or(0.0, |df| scoring::idf(weighting, model.totals(), df))))
        })
    }
}

sql_function! {
    fn tfidf_terms(call) {
        let mut rows = Rows::new(call);
        call.with_state(|(model, weighting): &mut (ModelArgument, Cached<Weighting>)| {
            let (weighting, top) = (weighting.weighting(call, 1)?, call.count(2, "top")?);
            let Some((model, _)) = model.get(call, 0)? else { return Ok(()) };
            let model = model.whole()?;
            let terms = model.commonest(top.unwrap_or(usize::MAX), Context::current());
            for (feature, entry) in terms {
                let idf = scoring::idf(weighting, model.totals(), entry.df);
                let label = readable(entry.label());
                push_row!(rows, entry.term, &*label, feature as i32, entry.df, entry.count, idf);
            }
            Ok(())
        })?;
        rows.done()
    }
}

// The next two keep their last result, since a query may pass the same model with every row.

sql_function! {
    fn tfidf_prune(call) {
        call.with_state(|(model, pruned): &mut (ModelArgument, Derived<(u128, Limits), Kept>)| {
            let limits = Limits { min_df: call.float(1), max_df: call.float(2), max_terms: call.count(3, "max_terms")? };
            let Some((model, _)) = model.get(call, 0)? else { return Ok(None) };
            let prune = || Ok(Kept::new(&model::prune(&model.whole()?, &limits, Context::current())?));
            Ok(Some(pruned.get((model.checksum(), limits), prune)?.datum()))
        })
    }
}

sql_function! {
    fn tfidf_subtract(call) {
        call.with_state(|([whole, part], rest): &mut ([ModelArgument; 2], Derived<[u128; 2], Kept>)| {
            let Some(((whole, _), (part, _))) = whole.get(call, 0)?.zip(part.get(call, 1)?) else { return Ok(None) };
            let subtract = || Ok(Kept::new(&model::subtract(&whole.whole()?, &part.whole()?, Context::current())?));
            Ok(Some(rest.get([whole.checksum(), part.checksum()], subtract)?.datum()))
        })
    }
}
