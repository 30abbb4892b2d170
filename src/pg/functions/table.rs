//! `tfidf_table`: the columns of `tfidf_explain`, for each distinct term of a document.

use super::arguments::{DocArgument, WeightingArgument};
use super::cached::Derived;
use super::model_argument::ModelArgument;
use crate::error::Result;
use crate::model::Statistics;
use crate::pg::sys::call::Call;
use crate::pg::sys::parameter::{DocText, StoredModel, Text, TextArray};
use crate::pg::sys::rows::Rows;
use crate::scoring::{Weigher, Weighting};

type Tabling = (ModelArgument<Derived<Weighting, Weigher>>, WeightingArgument);

fn table<'a, D: DocArgument<'a>>(
    call: &Call,
    mut rows: Rows,
    (doc, model, weighting): (D, StoredModel, Text),
) -> Result<()> {
    call.with_state(|(models, weightings): &mut Tabling| {
        let weighting = weightings.get(weighting)?;
        let Some(doc) = doc.doc() else { return Ok(()) };
        models.with(model, |model, weigher| {
            let analyzer = if D::IS_TEXT { model.analyzer()?.map(AsRef::as_ref) } else { None };
            let weigher = weigher.get(weighting, || Ok(Weigher::unordered(weighting)))?;
            weigher.weigh(&model, doc.under(analyzer)?)?;
            let (totals, length, norm) = (model.totals(), weigher.length(), weigher.norm());
            let weighed = weigher.weights().iter();
            let mut terms: Vec<_> =
                weighed.map(|it| (it.weight / norm, weigher.term(it).bytes(), it)).collect();
            terms.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
            for (score, term, weight) in terms {
                let tf = weighting.tf(weight.count, length, totals.mean_length());
                let (count, length) = (u64::from(weight.count), u64::from(length));
                let (df, idf) = weigher.rarity(weight);
                push_row!(rows, term, count, length, tf, df, totals.docs, idf, score);
            }
            Ok(())
        })?;
        Ok(())
    })
}

sql_functions!(
    fn tfidf_table(
        call: &Call,
        rows: Rows,
        doc: DocText,
        model: StoredModel,
        weighting: Text,
    ) -> Result<()> {
        table(call, rows, (doc, model, weighting))
    }

    fn tfidf_table_array(
        call: &Call,
        rows: Rows,
        doc: TextArray,
        model: StoredModel,
        weighting: Text,
    ) -> Result<()> {
        table(call, rows, (doc, model, weighting))
    }
);
