//! The analyzer that an index's options name, and the one that its build gets from them.

use std::rc::Rc;

use pgrx::PgSqlErrorCode::*;
use pgrx::pg_sys::{BLCKSZ, PROVOLATILE_IMMUTABLE, TEXTOID};

use crate::analysis::Analyzer;
use crate::pg::analyzers;
use crate::pg::sys::catalog;
use crate::pg::sys::error::{Report, or_raise};
use crate::pg::sys::options::AnalyzerOptions;

/// Options are part of the index's row in `pg_class`, which must fit a page with its other columns.
const LONGEST_ANALYZER: usize = BLCKSZ as usize - 392;
const FUNCTION_HINT: &str = "Name an IMMUTABLE function that has no arguments and returns text, \
                             as analyzer_function = 'schema.name'.";

/// Raises an error if no index can have these options. It calls no function of the user's.
pub fn check(options: &AnalyzerOptions) {
    match options {
        AnalyzerOptions { analyzer: Some(_), function: Some(_) } => Report::new(
            ERRCODE_INVALID_PARAMETER_VALUE,
            "an index cannot have both analyzer and analyzer_function",
        )
        .hint("Leave one of them out, or remove it with ALTER INDEX ... RESET.")
        .raise(),
        AnalyzerOptions { analyzer: Some(analyzer), .. } => {
            if crate::pg::sys::text::to_server(analyzer.as_bytes()).len() > LONGEST_ANALYZER {
                let message = format!(
                    "analyzer of an index is too large: the limit is {LONGEST_ANALYZER} bytes"
                );
                Report::new(ERRCODE_PROGRAM_LIMIT_EXCEEDED, message)
                    .detail("It must fit in a catalog row.")
                    .hint("Return it from a function, and name that in analyzer_function.")
                    .raise();
            }
            or_raise(analyzers::analyzer(analyzer));
        }
        AnalyzerOptions { function: Some(name), .. } => drop(schema_and_name(name)),
        _ => {}
    }
}

/// The analyzer for a build. PostgreSQL runs a build, and so the function, as the table's owner.
pub fn for_build(options: &AnalyzerOptions) -> Rc<Analyzer> {
    let made = options.function.as_deref().map(call);
    let text = made.as_deref().or(options.analyzer.as_deref());
    or_raise(analyzers::analyzer(text.unwrap_or(analyzers::DEFAULT)))
}

/// Tells whether two indexes' options name the same analyzer. `None` if one is not valid.
pub fn are_same(one: &AnalyzerOptions, other: &AnalyzerOptions) -> Option<bool> {
    let spec = |options: &AnalyzerOptions| {
        let text = options.analyzer.as_deref().unwrap_or(analyzers::DEFAULT);
        Some(analyzers::analyzer(text).ok()?.spec().to_owned())
    };
    match (&one.function, &other.function) {
        (None, None) => Some(spec(one)? == spec(other)?),
        (Some(one), Some(other)) => Some(catalog::split_name(one) == catalog::split_name(other)),
        _ => Some(false),
    }
}

/// The schema must be there, since a restore and a REINDEX each have a search path of their own.
fn schema_and_name(name: &str) -> [std::ffi::CString; 2] {
    catalog::split_name(name).try_into().unwrap_or_else(|_| {
        Report::new(
            ERRCODE_INVALID_NAME,
            format!("analyzer_function \"{name}\" is not a schema and a name"),
        )
        .hint(FUNCTION_HINT)
        .raise()
    })
}

fn call(name: &str) -> String {
    let refuse = |code, fault: &str| -> ! {
        Report::new(code, format!("analyzer function {name}() {fault}")).hint(FUNCTION_HINT).raise()
    };
    let [schema, own_name] = schema_and_name(name);
    let Some(function) = catalog::function(catalog::usable_namespace(&schema), &own_name, &[])
    else {
        refuse(ERRCODE_UNDEFINED_FUNCTION, "does not exist")
    };
    if catalog::result_type(function) != TEXTOID || !catalog::gives_one_value(function) {
        refuse(ERRCODE_WRONG_OBJECT_TYPE, "does not return one text");
    }
    if catalog::volatility(function) != PROVOLATILE_IMMUTABLE {
        refuse(ERRCODE_INVALID_OBJECT_DEFINITION, "is not IMMUTABLE");
    }
    catalog::call_for_text(function)
        .unwrap_or_else(|| refuse(ERRCODE_NULL_VALUE_NOT_ALLOWED, "returned NULL"))
}
