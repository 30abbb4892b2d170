//! An analyzer's name: a preset, then perhaps more languages and yes-or-no settings, each after a `+`.

use frostem::Algorithm;
use icu_properties::props::Script;
use itertools::Itertools;

use crate::error::{Error, Result};
use crate::settings::choose;

#[derive(Clone, Copy, PartialEq)]
pub enum Preset {
    Standard,
    Thai,
    Vietnamese,
    Whitespace,
    Sklearn,
    Snowball(Algorithm),
}

/// A setting that a name can turn on.
#[derive(Clone, Copy, PartialEq)]
pub enum Switch {
    Html,
    Lowercase,
    Numbers,
    Social,
    Unaccent,
}

#[derive(Clone, Copy)]
enum Part {
    Preset(&'static str, Preset),
    Switch(Switch),
}

pub fn stemmers() -> impl Iterator<Item = (&'static str, Algorithm)> + Clone {
    Algorithm::all().iter().map(|&algorithm| (algorithm.name(), algorithm))
}

fn parts() -> impl Iterator<Item = (&'static str, Part)> + Clone {
    let own = [
        ("standard", Preset::Standard),
        ("thai", Preset::Thai),
        ("vietnamese", Preset::Vietnamese),
        ("whitespace", Preset::Whitespace),
        ("sklearn_tokens", Preset::Sklearn),
    ];
    let switches = [
        ("html", Switch::Html),
        ("lowercase", Switch::Lowercase),
        ("numbers", Switch::Numbers),
        ("social", Switch::Social),
        ("unaccent", Switch::Unaccent),
    ];
    own.into_iter()
        .chain(stemmers().map(|(name, algorithm)| (name, Preset::Snowball(algorithm))))
        .map(|(name, preset)| (name, Part::Preset(name, preset)))
        .chain(switches.map(|(name, switch)| (name, Part::Switch(switch))))
}

/// The script whose words a stemmer is for.
pub fn script_of(stemmer: Algorithm) -> Script {
    match stemmer {
        Algorithm::Arabic | Algorithm::Persian => Script::Arabic,
        Algorithm::Armenian => Script::Armenian,
        Algorithm::Greek => Script::Greek,
        Algorithm::Hindi | Algorithm::Nepali => Script::Devanagari,
        Algorithm::Russian | Algorithm::Ukrainian => Script::Cyrillic,
        Algorithm::Tamil => Script::Tamil,
        Algorithm::Yiddish => Script::Hebrew,
        _ => Script::Latin,
    }
}

/// The presets that a name lists, in the one order that stands for all with the same effect.
#[derive(Clone)]
pub struct Presets(Vec<(&'static str, Preset)>);

impl Presets {
    pub fn parse(name: &str) -> Result<(Self, Vec<Switch>)> {
        let (mut presets, mut switches) = (Vec::new(), Vec::new());
        for part in name.split('+') {
            crate::interrupt::check();
            match choose("analyzer", part, parts())? {
                Part::Preset(name, preset) if preset != Preset::Standard => {
                    presets.extend(Some((name, preset)).filter(|new| !presets.contains(new)));
                }
                Part::Switch(switch) if !switches.contains(&switch) => switches.push(switch),
                _ => {}
            }
        }
        let named = Self(presets);
        if named.has(Preset::Whitespace) && named.has(Preset::Sklearn) {
            return Err(Error::bad_value("preset", "cannot be both whitespace and sklearn_tokens"));
        }
        // Order tells only which language stems the words of each script.
        let stemming = named.stemmers();
        let sorted = named.0.into_iter().sorted_by_key(|&(name, preset)| {
            let is_idle = matches!(preset, Preset::Snowball(own) if !stemming.contains(&own));
            (is_language(preset), is_idle, name)
        });
        Ok((Self(sorted.collect()), switches))
    }

    pub fn name(&self) -> String {
        if self.0.is_empty() {
            "standard".into()
        } else {
            self.0.iter().map(|part| part.0).join("+")
        }
    }

    /// Whether it is more than one.
    pub fn is_mixed(&self) -> bool {
        self.0.len() > 1
    }

    pub fn has(&self, preset: Preset) -> bool {
        self.0.iter().any(|part| part.1 == preset)
    }

    pub fn languages(&self) -> impl Iterator<Item = &'static str> + Clone {
        self.0.iter().filter(|part| is_language(part.1)).map(|part| part.0)
    }

    /// The first stemmer of each script.
    pub fn stemmers(&self) -> Vec<Algorithm> {
        let all = self.0.iter().filter_map(|part| match part.1 {
            Preset::Snowball(algorithm) => Some(algorithm),
            _ => None,
        });
        all.unique_by(|&algorithm| script_of(algorithm)).collect()
    }

    /// Whether one of its languages writes a thousand as 1.000.
    pub fn groups_digits_with_dots(&self) -> bool {
        const LANGUAGES: [&str; 14] = [
            "azerbaijani",
            "basque",
            "catalan",
            "danish",
            "dutch",
            "german",
            "greek",
            "indonesian",
            "italian",
            "portuguese",
            "romanian",
            "spanish",
            "turkish",
            "vietnamese",
        ];
        self.languages().any(|language| LANGUAGES.contains(&language))
    }
}

fn is_language(preset: Preset) -> bool {
    matches!(preset, Preset::Thai | Preset::Vietnamese | Preset::Snowball(_))
}
