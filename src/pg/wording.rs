//! Words the core's errors for SQL.

use pgrx::PgSqlErrorCode::{self, *};

use super::sys::error::Report;
use crate::analysis::{AnalyzerSettings, spec};
use crate::error::Error;
use crate::scoring::Weighting;

impl From<Error> for Report {
    #[cold]
    fn from(error: Error) -> Self {
        word(error)
    }
}

fn wording(code: PgSqlErrorCode, message: &str, detail: &str, hint: &str) -> Report {
    Report::new(code, message).detail(detail).hint(hint)
}

/// The opening of a user's text.
pub fn brief(text: &str) -> String {
    const SHOWN: usize = 400;
    let end = text.floor_char_boundary(SHOWN);
    format!("{}{}", &text[..end], if end < text.len() { "..." } else { "" })
}

fn word(error: Error) -> Report {
    const INVALID: PgSqlErrorCode = ERRCODE_INVALID_PARAMETER_VALUE;
    match error {
        Error::UnknownName { what, name, choices } => {
            let choices = format!("The choices are {}.", choices.join(", "));
            let message = format!("unknown {what} \"{}\"", brief(&name));
            if what == "analyzer" && Weighting::parse(&name).is_ok() {
                let hint = format!("That is a weighting: write weighting => '{}'.", name.trim());
                return wording(INVALID, &message, &choices, &hint);
            }
            if what == "weighting"
                && AnalyzerSettings::parse(&name).and_then(AnalyzerSettings::checked).is_ok()
            {
                let hint = "That is an analyzer: give it as analyzer => ..., or to tfidf_agg if you pass a model.";
                return wording(INVALID, &message, &choices, hint);
            }
            wording(INVALID, &message, "", &choices)
        }
        Error::BadSettings { what, cause } => wording(
            INVALID,
            &format!("invalid {what}: {}", brief(&cause)),
            "",
            &format!("Give a preset's name or the result of tfidf_{what}(...), as {what} => ..."),
        ),
        Error::BadValue { name, rule } => wording(
            INVALID,
            &format!("{name} {rule}"),
            "",
            &format!("Change {name}, or leave it out."),
        ),
        Error::TooLarge { what, limit } => wording(
            ERRCODE_PROGRAM_LIMIT_EXCEEDED,
            &format!("{what} is too large: the limit is {limit}"),
            "",
            match what {
                "model" => {
                    "Count fewer documents in each model, or use an analyzer with fewer n-grams."
                }
                "search" => {
                    "Shorten it. To find the rows that are like a long text, give tfidf that text itself."
                }
                "model text" => "Use tfidf_prune, or the binary form.",
                "dense vector" => "Use tfidf_prune with max_terms, or keep the vector sparse.",
                _ => "Use a smaller one.",
            },
        ),
        Error::BadPattern { cause } => wording(
            ERRCODE_INVALID_REGULAR_EXPRESSION,
            &format!(
                "invalid pattern: {}",
                cause.lines().last().unwrap_or_default().trim_start_matches("error: ")
            ),
            &brief(&cause),
            "Patterns use Rust's regex syntax, which has no look-around and no back-references.",
        ),
        Error::Corrupt { what, cause } => wording(
            ERRCODE_INVALID_TEXT_REPRESENTATION,
            &format!("invalid tfidf {what}: {}", brief(&cause)),
            "",
            match what {
                "model" => "Copy the model again whole, or make it again with tfidf_agg.",
                "vector" => {
                    "A vector looks like {1:0.5,7:1.25}/8. Make it again with tfidf_vector."
                }
                "search" => "Make one with tfidf_search(typed).",
                "document" => "Make one with tfidf_fields(name, value, ...).",
                "index condition" => {
                    "Only plans use @~. Write tfidf_contains(term, doc), or tfidf(term, doc) > 0."
                }
                _ => "",
            },
        ),
        Error::Unsupported { what, found } => wording(
            ERRCODE_FEATURE_NOT_SUPPORTED,
            &format!("{what} {found} is not supported"),
            "The value is damaged, or comes from a later release of tfidf.",
            "Upgrade the extension, or make the value again.",
        ),
        Error::AnalyzerMismatch { left, right } => wording(
            INVALID,
            "cannot combine different analyzers",
            &format!("One is {} and another is {}.", brief(&left), brief(&right)),
            match spec::to_stored(&left).0 == spec::to_stored(&right).0 {
                true => "Give every tfidf_agg, and any tfidf_search, the same analyzer argument.",
                false => {
                    "To go with a model of release 0.1.0, count with tfidf_analyzer(..., revision => 1)."
                }
            },
        ),
        Error::TextForArrayModel => wording(
            ERRCODE_DATATYPE_MISMATCH,
            "a model made from text[] cannot score a text document",
            "",
            "Cast the document to text[].",
        ),
        Error::Pruned { operation } => wording(
            INVALID,
            &format!("cannot {operation} a pruned model"),
            "Pruning has lost the counts of some terms.",
            &format!("First {operation} the whole models, then prune the result."),
        ),
        Error::NoNgrams => wording(
            INVALID,
            "cannot find phrases in a model without n-grams",
            "",
            "Build the model with tfidf_agg(doc, tfidf_analyzer('standard', ngrams => 2)).",
        ),
        Error::NotAPart { cause } => wording(
            INVALID,
            "cannot subtract documents that the model does not have",
            &format!("A count would go below zero or be impossible: {}.", brief(&cause)),
            "Subtract only a model of rows that the first model counted.",
        ),
        Error::SeveralTerms { text, terms } => wording(
            INVALID,
            &format!("\"{}\" is several terms, not one", brief(&text)),
            &format!("The model's analyzer finds {terms} terms in it."),
            "Ask for one term at a time, or use tfidf_explain.",
        ),
        Error::DimensionMismatch { left, right } => wording(
            INVALID,
            &format!("vectors have different dimensions: {left} and {right}"),
            "",
            "Make both vectors from the same model.",
        ),
        Error::VocabularyMismatch => wording(
            INVALID,
            "vectors have different vocabularies",
            "Their models have different terms, so a feature of one is not that of the other.",
            "Make both vectors from the same model.",
        ),
        Error::BadEntries { cause } => wording(
            INVALID,
            &format!("cannot make a vector: {cause}"),
            "",
            "Give each feature once, as tfidf_terms numbers it, with one finite weight.",
        ),
        Error::BadField { cause } => wording(
            INVALID,
            &format!("invalid field: {cause}"),
            "",
            "Give pairs of a name and a value, as in tfidf_fields('title^3', title, 'body', body).",
        ),
        Error::VariesInPartition { name } => wording(
            INVALID,
            &format!("{name} must be the same for all the rows of a partition"),
            "",
            "Give a constant, or add what it depends on to PARTITION BY.",
        ),
    }
}
