//! What analyzers' and weightings' settings share: names out of a list, and JSON.

use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

/// Reads JSON, or a name as the JSON that has only that `preset`.
pub fn read<T: DeserializeOwned>(what: &'static str, text: &str) -> Result<T> {
    let settings = match text.trim_start().starts_with('{') {
        true => serde_json::from_str(text),
        false => serde_json::from_value(serde_json::json!({ "preset": text })),
    };
    settings.map_err(|cause| Error::BadSettings { what, cause: cause.to_string() })
}

/// Finds `name` among `choices`, in any letter case.
pub fn choose<T>(
    what: &'static str,
    name: &str,
    choices: impl Iterator<Item = (&'static str, T)> + Clone,
) -> Result<T> {
    match choices.clone().find(|(choice, _)| choice.eq_ignore_ascii_case(name.trim())) {
        Some((_, value)) => Ok(value),
        None => Err(Error::UnknownName {
            what,
            name: name.to_owned(),
            choices: choices.map(|(choice, _)| choice).collect(),
        }),
    }
}
