//! An analyzer's settings and limits, and its text: a name or JSON.

use std::collections::{BTreeMap, BTreeSet};

use frostem::Algorithm;
use serde::{Deserialize, Serialize};

use super::languages::{Presets, Switch, stemmers};
use super::marks::Entry;
use super::spec::is_known_revision;
use super::{FIRST_REVISION, REVISION, lists};
use crate::error::{Error, Result};
use crate::settings::{self, choose};

const MAX_NGRAMS: i64 = 8;
const MAX_CHAR_NGRAMS: i64 = 16;
pub const MAX_LIST_ENTRIES: usize = 1_000_000;
/// JSON longer than this opens with a digest of itself.
const DIGEST_FROM: usize = 512;
const DIGEST_KEY: &str = "{\"digest\":\"";
const DIGEST_END: usize = DIGEST_KEY.len() + 32;

/// A preset and the parts that differ from it.
#[derive(Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AnalyzerSettings {
    #[serde(skip_serializing)]
    pub digest: Option<String>,
    /// It comes first, where `spec` looks for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<i64>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub html: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub social: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub numbers: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub more_stopwords: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replace: Option<BTreeMap<String, String>>,
}

/// Reads the `replace` setting.
pub fn replacements(json: &str) -> Result<BTreeMap<String, String>> {
    let rule = r#"must be an object of strings, such as {"tv": "television"}"#;
    serde_json::from_str(json).map_err(|_| Error::bad_value("replace", rule))
}

fn check_list<'a>(name: &'static str, list: impl Iterator<Item = &'a String>) -> Result<()> {
    for (number, entry) in list.enumerate() {
        if number == MAX_LIST_ENTRIES {
            return Err(Error::too_large(name, format!("{MAX_LIST_ENTRIES} entries")));
        }
        if entry.len() > super::LONGEST_TERM {
            return Err(Error::too_large(name, "255 bytes an entry"));
        }
    }
    Ok(())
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
        let earlier = self.more_stopwords.filter(|_| changes.stopwords.is_none());
        Self {
            digest: None,
            revision: changes.revision.or(self.revision),
            preset: self.preset,
            stem: changes.stem.or(self.stem),
            stopwords: changes.stopwords.or(self.stopwords),
            words: changes.words.or(self.words),
            ngrams: changes.ngrams.or(self.ngrams),
            char_ngrams: changes.char_ngrams.or(self.char_ngrams),
            pattern: changes.pattern.or(self.pattern),
            lowercase: changes.lowercase.or(self.lowercase),
            unaccent: changes.unaccent.or(self.unaccent),
            html: changes.html.or(self.html),
            social: changes.social.or(self.social),
            numbers: changes.numbers.or(self.numbers),
            more_stopwords: Some(
                earlier.into_iter().chain(changes.more_stopwords).flatten().collect(),
            ),
            replace: changes.replace.or(self.replace),
        }
    }

    pub(super) fn revision(&self) -> u16 {
        self.revision.map_or(REVISION, |revision| revision as u16)
    }

    pub(super) fn presets(&self) -> Result<(Presets, Vec<Switch>)> {
        Presets::parse(self.preset.as_deref().unwrap_or("standard"))
    }

    pub(super) fn stemmers(&self, presets: &Presets) -> Result<Vec<Algorithm>> {
        let own = presets.stemmers();
        match self.stem.as_deref() {
            Some("true") if own.is_empty() => Err(Error::bad_value("stem", "must name a language")),
            None | Some("true") => Ok(own),
            Some("false") => Ok(Vec::new()),
            Some(name) => {
                let languages = stemmers().map(|(name, algorithm)| (name, vec![algorithm]));
                choose("stemmer", name, [("none", Vec::new())].into_iter().chain(languages))
            }
        }
    }

    /// The stop words of its languages. One language's negation is no other's stop word.
    pub(super) fn own_stopwords(&self, presets: &Presets) -> impl Iterator<Item = Entry> {
        let negations: Vec<_> = presets.languages().flat_map(lists::negations).collect();
        let entries =
            presets.languages().flat_map(|name| lists::stop_entries(name, self.revision()));
        entries.filter(move |entry| !negations.contains(&&entry.text))
    }

    /// Checks the limits, and spells equal settings alike, so that equal analyzers compare equal.
    pub(super) fn normalized(mut self) -> Result<Self> {
        if let Some(revision) = self.revision.filter(|&known| !is_known_revision(known as u64)) {
            let rule = format!("must be from {FIRST_REVISION} to {REVISION}, not {revision}");
            return Err(Error::bad_value("revision", rule));
        }
        self.revision.take_if(|revision| *revision == i64::from(REVISION));
        let (presets, switches) = self.presets()?;
        for switch in switches {
            let setting = match switch {
                Switch::Html => &mut self.html,
                Switch::Lowercase => &mut self.lowercase,
                Switch::Numbers => &mut self.numbers,
                Switch::Social => &mut self.social,
                Switch::Unaccent => &mut self.unaccent,
            };
            setting.get_or_insert(true);
        }
        let stemmers = self.stemmers(&presets)?;
        self.digest = None;
        self.preset = Some(presets.name());
        self.stem = (stemmers != presets.stemmers())
            .then(|| stemmers.first().map_or("none", |stemmer| stemmer.name()).to_owned());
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
        self.normalize_lists(&presets)?;
        for on_by_default in [&mut self.lowercase, &mut self.numbers] {
            on_by_default.take_if(|on| *on);
        }
        for off_by_default in [&mut self.unaccent, &mut self.html, &mut self.social] {
            off_by_default.take_if(|on| !*on);
        }
        let revised = [
            ("html", self.html.is_some()),
            ("social", self.social.is_some()),
            ("numbers", self.numbers.is_some()),
            ("replace", self.replace.is_some()),
            ("a second language", presets.is_mixed()),
        ];
        match revised.into_iter().find(|&(_, is_set)| is_set && self.revision.is_some()) {
            Some((name, _)) => Err(Error::bad_value("revision", format!("must be 2 for {name}"))),
            None => Ok(self),
        }
    }

    fn normalize_lists(&mut self, presets: &Presets) -> Result<()> {
        check_list("words", self.words.iter().flatten())?;
        check_list("stopwords", self.stopwords.iter().chain(&self.more_stopwords).flatten())?;
        self.replace.take_if(|pairs| pairs.is_empty());
        if let Some(pairs) = &self.replace {
            check_list("replace", pairs.keys())?;
            check_list("replace", pairs.values())?;
            if pairs.iter().any(|(old, new)| old.trim().is_empty() || new.trim().is_empty()) {
                return Err(Error::bad_value(
                    "replace",
                    "must map a word to a word, and neither may be empty",
                ));
            }
        }
        self.words.take_if(|words| words.is_empty());
        if let Some(words) = &mut self.words {
            words.sort_unstable();
            words.dedup();
        }

        let more = self.more_stopwords.take().unwrap_or_default();
        if self.stopwords.is_none() && more.is_empty() {
            return Ok(());
        }
        let own: BTreeSet<String> =
            self.own_stopwords(presets).map(|entry| entry.text.into()).collect();
        let mut all = self.stopwords.take().map_or_else(|| own.clone(), BTreeSet::from_iter);
        all.extend(more);
        // The first revision has no way to store only the additions.
        if self.revision.is_none() && !own.is_empty() && own.is_subset(&all) {
            self.more_stopwords = (all != own).then(|| all.difference(&own).cloned().collect());
        } else {
            self.stopwords = (all != own).then(|| all.into_iter().collect());
        }
        Ok(())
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
