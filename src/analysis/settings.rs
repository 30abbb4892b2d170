//! An analyzer's presets, settings and limits, and its text: a preset's name or JSON.

use frostem::Algorithm;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::settings::{self, choose};

const MAX_NGRAMS: i64 = 8;
const MAX_CHAR_NGRAMS: i64 = 16;
pub const MAX_LIST_ENTRIES: usize = 1_000_000;
/// JSON longer than this opens with a digest of itself.
const DIGEST_FROM: usize = 512;
const DIGEST_KEY: &str = "{\"digest\":\"";
const DIGEST_END: usize = DIGEST_KEY.len() + 32;

#[derive(Clone, Copy, PartialEq)]
pub enum Preset {
    Standard,
    Thai,
    Vietnamese,
    Whitespace,
    Sklearn,
    Snowball(Algorithm),
}

fn stemmers() -> impl Iterator<Item = (&'static str, Algorithm)> + Clone {
    Algorithm::all().iter().map(|&algorithm| (algorithm.name(), algorithm))
}

fn presets() -> impl Iterator<Item = (&'static str, Preset)> + Clone {
    let own = [
        ("standard", Preset::Standard),
        ("thai", Preset::Thai),
        ("vietnamese", Preset::Vietnamese),
        ("whitespace", Preset::Whitespace),
        ("sklearn_tokens", Preset::Sklearn),
    ];
    own.into_iter().chain(stemmers().map(|(name, algorithm)| (name, Preset::Snowball(algorithm))))
}

/// A preset and the parts that differ from it.
#[derive(Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AnalyzerSettings {
    #[serde(skip_serializing)]
    pub digest: Option<String>,
    pub preset: Option<String>,
    /// A Snowball language; `none` or `false`; or `true` for the preset's.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "name_or_flag")]
    pub stem: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopwords: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub words: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ngrams: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub char_ngrams: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lowercase: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unaccent: Option<bool>,
}

fn name_or_flag<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    Ok(match serde_json::Value::deserialize(from)? {
        serde_json::Value::Null => None,
        serde_json::Value::String(name) => Some(name),
        other => Some(other.to_string()),
    })
}

impl AnalyzerSettings {
    /// Reads a preset's name or JSON.
    pub fn parse(text: &str) -> Result<Self> {
        settings::read("analyzer", text)
    }

    /// These settings, with `changes` on top.
    pub fn with(self, changes: Self) -> Self {
        Self {
            digest: None,
            preset: self.preset,
            stem: changes.stem.or(self.stem),
            stopwords: changes.stopwords.or(self.stopwords),
            words: changes.words.or(self.words),
            ngrams: changes.ngrams.or(self.ngrams),
            char_ngrams: changes.char_ngrams.or(self.char_ngrams),
            pattern: changes.pattern.or(self.pattern),
            lowercase: changes.lowercase.or(self.lowercase),
            unaccent: changes.unaccent.or(self.unaccent),
        }
    }

    pub(super) fn named_preset(&self) -> Result<(&'static str, Preset)> {
        let name = self.preset.as_deref().unwrap_or("standard");
        choose("analyzer", name, presets().map(|preset| (preset.0, preset)))
    }

    pub(super) fn stemmer(&self) -> Result<Option<Algorithm>> {
        let own = self.own_stemmer()?;
        match self.stem.as_deref() {
            None => Ok(own),
            Some("true") => own.map(Some).ok_or(Error::bad_value("stem", "must name a language")),
            Some("false") => Ok(None),
            Some(name) => {
                let languages = stemmers().map(|(name, algorithm)| (name, Some(algorithm)));
                choose("stemmer", name, [("none", None)].into_iter().chain(languages))
            }
        }
    }

    fn own_stemmer(&self) -> Result<Option<Algorithm>> {
        Ok(match self.named_preset()?.1 {
            Preset::Snowball(algorithm) => Some(algorithm),
            _ => None,
        })
    }

    /// Checks the limits, and spells equal settings alike, so that equal analyzers compare equal.
    pub(super) fn normalized(mut self) -> Result<Self> {
        let (name, _) = self.named_preset()?;
        let stemmer = self.stemmer()?;
        self.digest = None;
        self.preset = Some(name.to_owned());
        self.stem = (stemmer != self.own_stemmer()?)
            .then(|| stemmer.map_or("none", Algorithm::name).to_owned());
        let sizes = [
            ("ngrams", self.ngrams, MAX_NGRAMS),
            ("char_ngrams", self.char_ngrams, MAX_CHAR_NGRAMS),
        ];
        for (name, size, most) in sizes {
            if let Some(size) = size.filter(|size| !(1..=most).contains(size)) {
                return Err(Error::bad_value(
                    name,
                    format!("must be from 1 to {most}, not {size}"),
                ));
            }
        }
        self.ngrams.take_if(|size| *size == 1);
        if self.ngrams.is_some() && self.char_ngrams.is_some() {
            return Err(Error::bad_value("char_ngrams", "cannot be combined with ngrams"));
        }
        for (name, list) in [("words", &mut self.words), ("stopwords", &mut self.stopwords)] {
            let Some(list) = list else { continue };
            if list.len() > MAX_LIST_ENTRIES {
                return Err(Error::too_large(name, format!("{MAX_LIST_ENTRIES} entries")));
            }
            if list.iter().any(|entry| entry.len() > super::LONGEST_TERM) {
                return Err(Error::too_large(name, "255 bytes an entry"));
            }
            list.sort_unstable();
            list.dedup();
        }
        self.words.take_if(|words| words.is_empty());
        let own = super::stopwords(name).into_iter().flatten();
        self.stopwords
            .take_if(|list| list.iter().eq(own.collect::<std::collections::BTreeSet<_>>()));
        self.lowercase.take_if(|on| *on);
        self.unaccent.take_if(|on| !*on);
        Ok(self)
    }

    /// The settings in their one spelling, if they make an analyzer. This does not build it.
    pub fn checked(self) -> Result<Self> {
        self.pattern.as_deref().map(super::splitter::Splitter::pattern).transpose()?;
        self.normalized()
    }

    /// The preset's name if nothing differs from it, or else JSON.
    pub fn spec(&self) -> String {
        match &self.preset {
            Some(name) if *self == (Self { preset: Some(name.clone()), ..Self::default() }) => {
                name.clone()
            }
            _ => self.json(),
        }
    }

    fn json(&self) -> String {
        serde_json::to_string(self).expect("settings are plain data")
    }

    /// The JSON, if the settings make an analyzer. Long JSON opens with its digest, by which a
    /// caller can tell two texts apart without reading them on every row.
    pub fn to_json(self) -> Result<String> {
        let json = self.checked()?.json();
        if json.len() < DIGEST_FROM {
            return Ok(json);
        }
        let digest = xxhash_rust::xxh3::xxh3_128(json.as_bytes());
        Ok(format!("{DIGEST_KEY}{digest:032x}\",{}", &json[1..]))
    }
}

/// The opening of an analyzer's JSON that holds its digest, if it has one.
pub fn digest(json: &[u8]) -> Option<&[u8]> {
    json.get(..DIGEST_END).filter(|opening| opening.starts_with(DIGEST_KEY.as_bytes()))
}
