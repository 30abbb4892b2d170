//! How models and indexes store an analyzer: a revision, and a spec that does not name it.
//!
//! Everywhere else a spec is text that [`super::Analyzer::parse`] reads back, so one of an earlier
//! revision names it. It does so first, and is otherwise the text that its own release stored.

use std::borrow::Cow;

use super::{FIRST_REVISION, REVISION};

const FIRST_REVISION_OPENING: &str = "{\"revision\":1,";
const PRESET_OPENING: &str = "\"preset\":\"";

pub fn is_known_revision(revision: u64) -> bool {
    (u64::from(FIRST_REVISION)..=u64::from(REVISION)).contains(&revision)
}

/// The revision of an analyzer's spec, and the text to store beside that.
pub fn to_stored(spec: &str) -> (u16, Cow<'_, str>) {
    let Some(rest) = spec.strip_prefix(FIRST_REVISION_OPENING) else {
        return (REVISION, spec.into());
    };
    let name = rest.strip_prefix(PRESET_OPENING).and_then(|rest| rest.strip_suffix("\"}"));
    let name = name.filter(|name| !name.contains('"'));
    (FIRST_REVISION, name.map_or_else(|| format!("{{{rest}").into(), Cow::from))
}

/// The inverse of [`to_stored`], for a known revision.
pub fn from_stored(revision: u16, stored: &str) -> Cow<'_, str> {
    match stored.strip_prefix('{') {
        _ if revision == REVISION => stored.into(),
        Some(rest) => format!("{FIRST_REVISION_OPENING}{rest}").into(),
        None => format!("{FIRST_REVISION_OPENING}{PRESET_OPENING}{stored}\"}}").into(),
    }
}
