//! Words the core's errors, and raises them.

use std::ffi::{c_char, c_int};
use std::io::Write;

use pgrx::PgSqlErrorCode::{self, *};
use pgrx::pg_sys::panic::ErrorReport;

use super::text;
use crate::analysis::AnalyzerSettings;
use crate::error::Error;
use crate::scoring::Weighting;

/// An error in words. An empty detail or hint is left out.
pub struct Wording<T> {
    code: PgSqlErrorCode,
    message: T,
    detail: Option<T>,
    hint: Option<T>,
}

fn wording(code: PgSqlErrorCode, message: &str, detail: &str, hint: &str) -> Wording<String> {
    let optional = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    Wording { code, message: message.to_owned(), detail: optional(detail), hint: optional(hint) }
}

impl Wording<String> {
    fn map<T>(self, convert: impl Fn(String) -> T) -> Wording<T> {
        let convert = |text: String| convert(text.replace('\0', "\\0"));
        let (detail, hint) = (self.detail.map(convert), self.hint.map(convert));
        Wording { code: self.code, message: convert(self.message), detail, hint }
    }

    /// In the database's encoding and PostgreSQL's memory, for [`Wording::throw`].
    pub fn for_server(self) -> Wording<*const c_char> {
        self.map(|text| text::message(&text))
    }

    /// Unwinds. pgrx carries only UTF-8, so other databases get ASCII with escapes.
    fn unwind(self) -> ! {
        let keeps = |c: char| c.is_ascii() || text::is_utf8_database();
        let escape = |c| {
            if keeps(c) { String::from(c) } else { c.escape_unicode().to_string() }
        };
        let Wording { code, message, detail, hint } =
            self.map(|text| text.chars().map(escape).collect::<String>());
        let report = ErrorReport::new(code, message, "tfidf");
        let report = detail.into_iter().fold(report, ErrorReport::set_detail);
        std::panic::panic_any(hint.into_iter().fold(report, ErrorReport::set_hint))
    }
}

impl Wording<*const c_char> {
    /// Raises the error as C code would.
    ///
    /// # Safety
    /// No Rust frame between here and PostgreSQL has anything to drop or catch.
    pub unsafe fn throw(self) -> ! {
        unsafe extern "C-unwind" {
            fn errstart(level: c_int, domain: *const c_char) -> bool;
            fn errcode(code: c_int) -> c_int;
            fn errmsg(format: *const c_char, ...) -> c_int;
            fn errdetail(format: *const c_char, ...) -> c_int;
            fn errhint(format: *const c_char, ...) -> c_int;
            fn errfinish(file: *const c_char, line: c_int, function: *const c_char);
        }
        // SAFETY: this is what `ereport` expands to, with a C string for each `%s`.
        unsafe {
            errstart(pgrx::PgLogLevel::ERROR as c_int, std::ptr::null());
            errcode(self.code as c_int);
            errmsg(c"%s".as_ptr(), self.message);
            self.detail.map(|detail| errdetail(c"%s".as_ptr(), detail));
            self.hint.map(|hint| errhint(c"%s".as_ptr(), hint));
            errfinish(c"error.rs".as_ptr(), line!() as c_int, c"tfidf".as_ptr());
        }
        unreachable!("an ERROR does not return")
    }
}

/// Tells our own bugs, which panic with a message, from the SQL errors that unwind as panics too.
/// A bug is logged, in case it aborts. Only a bug gets the backtrace that `RUST_BACKTRACE` asks for.
pub fn install_panic_hook() {
    let note_backtrace = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if panic.payload_as_str().is_some() {
            _ = writeln!(std::io::stderr(), "tfidf {panic}");
            note_backtrace(panic);
        }
    }));
}

/// Raises an error from anywhere. An empty `detail` or `hint` is left out.
pub fn report(code: PgSqlErrorCode, message: &str, detail: &str, hint: &str) -> ! {
    wording(code, message, detail, hint).unwind()
}

/// Raises one of the core's errors from anywhere.
pub fn raise(error: Error) -> ! {
    word(error).unwind()
}

/// The opening of a user's text.
fn brief(text: &str) -> String {
    const SHOWN: usize = 400;
    let end = text.floor_char_boundary(SHOWN);
    format!("{}{}", &text[..end], if end < text.len() { "..." } else { "" })
}

#[cold]
pub fn word(error: Error) -> Wording<String> {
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
            "Build every model with the same analyzer argument to tfidf_agg.",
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
    }
}
