//! Which of a model's terms a user means by one word.

use crate::analysis::{Analyzer, LONGEST_TERM};
use crate::error::Result;
use crate::model::{Entry, Statistics, are_unspaced, readable};

/// The df of `text`: as a spelling that the model has seen, or else as a stored term, or else
/// analysed. `None` if that leaves no term.
///
/// The order matters where a word is also the stem of another, as "government" is of "governmental".
pub fn doc_freq(
    model: &impl Statistics,
    analyzer: Option<&Analyzer>,
    text: &str,
) -> Result<Option<u64>> {
    let stored = model.find(text.as_bytes())?.df;
    let Some(analyzer) =
        analyzer.filter(|analyzer| model.totals().docs > 0 && (stored == 0 || analyzer.stems()))
    else {
        return Ok(Some(stored));
    };
    let analysed = analyzer.single_term(text);
    if stored == 0 && analyzer.ngrams() > 1 && text.len() <= LONGEST_TERM {
        let df = with_spaces(model, "", text)?;
        if df > 0 {
            return Ok(Some(df));
        }
    }
    if stored == 0 {
        return analysed?.map(|term| Ok(model.find(&term)?.df)).transpose();
    }
    let if_spelt_so = |_, entry: Entry| {
        entry.spellings().any(|(spelling, _)| readable(spelling) == text).then_some(entry.df)
    };
    let other = analysed.ok().flatten().filter(|term| term != text.as_bytes());
    let spelt = other.map(|term| model.with_entry(&term, if_spelt_so)).transpose()?;
    Ok(Some(spelt.flatten().flatten().unwrap_or(stored)))
}

/// The df of the n-gram that is `start`, and then `rest` with the spaces that its label leaves out.
fn with_spaces(model: &impl Statistics, start: &str, rest: &str) -> Result<u64> {
    let cuts = rest.char_indices().map(|(at, _)| rest.split_at(at));
    for (word, rest) in cuts.filter(|(word, rest)| are_unspaced(word, rest)) {
        // The first words of an n-gram are a term too.
        let start = format!("{start}{word}");
        if model.find(start.as_bytes())?.df > 0 {
            let df = match model.find(format!("{start} {rest}").as_bytes())?.df {
                0 => with_spaces(model, &format!("{start} "), rest)?,
                df => df,
            };
            if df > 0 {
                return Ok(df);
            }
        }
    }
    Ok(0)
}
