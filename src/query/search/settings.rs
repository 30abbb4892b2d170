//! A search as a value: JSON, in its stored and in its text form.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// Far more than the most words take, and little enough to refuse at once.
pub(super) const MAX_TYPED_BYTES: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct SearchSettings {
    pub typed: String,
    pub analyzer: String,
    pub weighting: String,
    #[serde(rename = "match")]
    pub matching: String,
    pub prefix: bool,
    pub typos: bool,
    pub loose: bool,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub synonyms: BTreeMap<String, Synonyms>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "each word takes a text or an array of texts")]
pub enum Synonyms {
    One(String),
    Several(Vec<String>),
}

impl Synonyms {
    pub(super) fn all(&self) -> &[String] {
        match self {
            Self::One(text) => std::slice::from_ref(text),
            Self::Several(texts) => texts,
        }
    }
}

impl Default for SearchSettings {
    fn default() -> Self {
        Self {
            typed: String::new(),
            analyzer: "standard".into(),
            weighting: "bm25".into(),
            matching: "all".into(),
            prefix: false,
            typos: false,
            loose: true,
            synonyms: BTreeMap::new(),
        }
    }
}

impl SearchSettings {
    pub fn parse(json: &[u8]) -> Result<Self> {
        // Otherwise an array would be taken for the settings in their order.
        if !json.trim_ascii_start().starts_with(b"{") {
            return Err(Error::corrupt("search", "it is not a JSON object"));
        }
        serde_json::from_slice(json).map_err(|cause| Error::corrupt("search", cause))
    }

    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("settings are plain data")
    }

    pub fn set_synonyms(&mut self, json: &str) -> Result<()> {
        let rule = r#"must be an object such as {"sofa": ["couch", "settee"]}"#;
        self.synonyms =
            serde_json::from_str(json).map_err(|_| Error::bad_value("synonyms", rule))?;
        Ok(())
    }

    /// The percentage of the optional words that must match.
    pub(super) fn share(&self) -> Result<u8> {
        let given = self.matching.trim().to_ascii_lowercase();
        let share = match &*given {
            "all" => Some(100),
            "any" => Some(0),
            _ => given.strip_suffix('%').and_then(|share| share.trim().parse().ok()),
        };
        let rule = "must be 'all', 'any' or a whole percentage such as '75%'";
        share.filter(|&share| share <= 100).ok_or_else(|| Error::bad_value("match", rule))
    }
}
