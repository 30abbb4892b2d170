//! Puts an analyzer together from its settings.

use std::collections::BTreeMap;

use frostem::{Algorithm, Stemmer};
use itertools::Itertools;

use super::{Analyzer, Scratch};
use crate::analysis::boundaries::Rules;
use crate::analysis::canonical::Style;
use crate::analysis::dictionary::ThaiWords;
use crate::analysis::fold::{Folded, Folding};
use crate::analysis::languages::{Preset, Presets};
use crate::analysis::lexicon::{Lexicon, Rule};
use crate::analysis::marks::Entry;
use crate::analysis::negated::Part;
use crate::analysis::phrases::{Phrases, is_dictionary_script};
use crate::analysis::settings::AnalyzerSettings;
use crate::analysis::social::Social;
use crate::analysis::splitter::Splitter;
use crate::analysis::syllables::Syllables;
use crate::analysis::{FIRST_REVISION, LONGEST_TERM, Span, lists, range};
use crate::error::Result;
use crate::interrupt;

impl Analyzer {
    /// Reads a name or JSON.
    pub fn parse(text: &str) -> Result<Self> {
        Self::new(AnalyzerSettings::parse(text)?)
    }

    pub(super) fn new(settings: AnalyzerSettings) -> Result<Self> {
        let settings = settings.normalized()?;
        let (presets, _) = settings.presets()?;
        let mut analyzer = Self::without_lists(&settings, &presets)?;
        let mut learner = Learner { analyzer: &mut analyzer, scratch: Scratch::default() };
        if settings.revision() == FIRST_REVISION {
            learner.learn_as_first_revision(&settings, &presets);
        } else {
            learner.learn(&settings, &presets);
        }
        analyzer.negated_stops.0.seal();
        analyzer.social.iter_mut().for_each(Social::seal);
        let joins = analyzer.reach() > 0;
        analyzer.folding.collapse &= joins;
        analyzer.is_plain = !joins
            && analyzer.social.is_none()
            && analyzer.replacements.is_empty()
            && analyzer.lexicon.unaccenting.is_none()
            && !analyzer.sifts();
        Ok(analyzer)
    }

    fn without_lists(settings: &AnalyzerSettings, presets: &Presets) -> Result<Self> {
        let (revised, python) =
            (settings.revision() > FIRST_REVISION, presets.has(Preset::Sklearn));
        let stemmers = settings.stemmers(presets)?;
        let speaks = |language| presets.has(Preset::Snowball(language));
        let style = Style {
            lowercase: settings.lowercase.unwrap_or(true),
            unaccent: settings.unaccent.unwrap_or(false),
            turkish: speaks(Algorithm::Turkish) || speaks(Algorithm::Azerbaijani),
            persian: revised
                && [presets.stemmers(), stemmers.clone()].concat().contains(&Algorithm::Persian),
            revised,
        };
        let syllables = (revised && presets.has(Preset::Vietnamese)).then(|| Syllables::new(style));
        let social = settings.social.map(|_| {
            // Thai has a script to itself. Without a language, Latin letters are taken for English.
            let unnamed = presets.languages().all(|name| name == "thai").then_some("english");
            Social::new(presets.languages().chain(["thai"]).chain(unnamed), style, syllables)
        });
        let lexicon = Lexicon {
            stemmers: stemmers.into_iter().map(Stemmer::new).collect(),
            drops_numbers: settings.numbers == Some(false),
            unaccenting: (revised && style.unaccent).then_some(Folding {
                style,
                collapse: false,
                python,
            }),
            unstemmed: syllables,
            has_hashtags: social.is_some(),
            ..Lexicon::default()
        };
        let thai = match (revised, presets.has(Preset::Thai)) {
            (false, _) => ThaiWords::First,
            (true, false) => ThaiWords::Short,
            (true, true) => ThaiWords::Whole,
        };
        let splitter = match &settings.pattern {
            Some(pattern) => Splitter::pattern(pattern)?,
            None if presets.has(Preset::Whitespace) => Splitter::Whitespace,
            None if python => Splitter::Python,
            None => Splitter::Unicode(Rules {
                revised,
                possessives: !lexicon.strips_possessives(),
                thai,
            }),
        };
        let style = Style { unaccent: style.unaccent && !revised, ..style };
        Ok(Self {
            spec: settings.spec(),
            languages: presets.languages().collect(),
            reads_html: settings.html.is_some(),
            for_visible_text: Default::default(),
            folding: Folding { style, collapse: !python, python },
            splitter,
            groups_with_dots: presets.groups_digits_with_dots(),
            social,
            phrases: Phrases::default(),
            syllables,
            stop_phrases: Phrases::of_whole_words(),
            replacements: Default::default(),
            negated_stops: Default::default(),
            accented_stops: Default::default(),
            is_plain: false,
            lexicon,
            ngrams: settings.ngrams.map_or(1, |size| size as usize),
            char_ngrams: settings.char_ngrams.map(|size| size as usize),
            longest_term: if python { usize::MAX } else { LONGEST_TERM },
            scratch: Default::default(),
        })
    }
}

/// Gives an analyzer its lists.
struct Learner<'a> {
    analyzer: &'a mut Analyzer,
    scratch: Scratch,
}

/// Each entry, trimmed. Thai or Chinese words listed with spaces between them are written without too.
fn spellings(entry: &str) -> impl Iterator<Item = std::borrow::Cow<'_, str>> {
    let entry = entry.trim();
    let is_unspaced =
        entry.contains(' ') && entry.chars().all(|c| c == ' ' || is_dictionary_script(c));
    [entry.into()].into_iter().chain(is_unspaced.then(|| entry.replace(' ', "").into()))
}

impl Learner<'_> {
    fn learn(&mut self, settings: &AnalyzerSettings, presets: &Presets) {
        let takes_possessives = self.analyzer.lexicon.strips_possessives();
        for (old, new) in settings.replace.iter().flatten() {
            let new = Folded::text_of(new.trim(), self.analyzer.folding);
            for old in spellings(old) {
                let old = self.keep_whole(&old);
                *self.analyzer.replacements.entry(old.as_str().into()) = new.as_str().into();
            }
        }
        let kept: Vec<_> = settings
            .words
            .iter()
            .flatten()
            .flat_map(|entry| spellings(entry))
            .map(|entry| self.keep_whole(&entry))
            .collect();
        self.analyzer.phrases.seal(takes_possessives);

        let own: BTreeMap<&str, Entry> =
            settings.own_stopwords(presets).map(|entry| (entry.text, entry)).collect();
        let listed = settings.stopwords.iter().chain(&settings.more_stopwords).flatten();
        let unlisted = own.keys().copied().filter(|_| settings.stopwords.is_none());
        let has_negatable = own.values().any(|entry| entry.is_negatable);
        let mut stop_phrases = Phrases::of_whole_words();
        // The shortest come first, so that a phrase of stop words finds them known.
        for text in unlisted.chain(listed.map(String::as_str)).sorted_by_key(|text| text.len()) {
            let marks = own.get(text).copied().unwrap_or_default();
            if !(marks.is_ambiguous_when_bare && settings.unaccent.is_some()) {
                let part = has_negatable.then_some(if marks.is_negatable {
                    Part::Negatable
                } else {
                    Part::Stop
                });
                spellings(text).for_each(|text| self.drop(&text, part, &mut stop_phrases));
            }
        }
        stop_phrases.seal(false);
        self.analyzer.stop_phrases = stop_phrases;
        if !self.analyzer.negated_stops.is_empty() {
            for negation in presets.languages().flat_map(lists::negations) {
                self.read(negation);
                let text = self.scratch.texts.read().text();
                if self.analyzer.negated_stops.0.get(text.into()) == Part::Ordinary {
                    *self.analyzer.negated_stops.0.entry(text) = Part::Negation;
                }
            }
        }
        for word in kept {
            self.analyzer.negated_stops.keep(&word);
            *self.analyzer.lexicon.rules.entry(word.as_str().into()) = Rule::Keep;
        }
    }

    /// Folds and cuts an entry. Returns whether it is one word and nothing else.
    fn read(&mut self, entry: &str) -> bool {
        interrupt::check();
        self.scratch.texts.folded.set(entry, self.analyzer.folding);
        self.analyzer.cut_entry(&mut self.scratch);
        self.is_one_word()
    }

    fn is_one_word(&self) -> bool {
        matches!(self.scratch.words[..], [word] if range(word).len() == self.scratch.texts.read().text().len())
    }

    /// Sees to it that `entry` comes out as one word, and returns that.
    fn keep_whole(&mut self, entry: &str) -> String {
        let is_word = self.read(entry);
        let Scratch { texts, words, phrases, .. } = &mut self.scratch;
        let text = texts.read().text();
        if !is_word || text.contains(is_dictionary_script) {
            self.analyzer.phrases.add(text, words, phrases);
        }
        if let Some(social) = &mut self.analyzer.social {
            social.leave_alone(text);
        }
        text.to_owned()
    }

    /// Makes `entry` a stop word: in this `part` beside negations, or else everywhere.
    fn drop(&mut self, entry: &str, part: Option<Part>, stop_phrases: &mut Phrases) {
        self.read(entry);
        self.analyzer.join(&mut self.scratch);
        // scikit-learn drops single tokens alone.
        let is_phrase =
            !(self.is_one_word() || self.scratch.words.is_empty() || self.analyzer.folding.python);
        let Scratch { texts, words, phrases, .. } = &mut self.scratch;
        let text = texts.read().text();
        let is_dropped = |&word: &Span| {
            let word = text[range(word)].into();
            self.analyzer.negated_stops.0.get(word) == Part::Stop
                || self.analyzer.lexicon.rules.get(word).is_some()
        };
        // Looking for phrases slows all analysis, and one of stop words alone needs no looking for.
        if is_phrase && !words.iter().all(is_dropped) {
            stop_phrases.add(text, words, phrases);
        }
        match part {
            Some(part) => *self.analyzer.negated_stops.0.entry(text) = part,
            None => self.analyzer.lexicon.drop(text),
        }
    }

    /// The first revision has one list of phrases, in which the leftmost and then the longest wins.
    fn learn_as_first_revision(&mut self, settings: &AnalyzerSettings, presets: &Presets) {
        if presets.has(Preset::Vietnamese) {
            // The list is folded already, which spares a connection's first query a millisecond.
            let is_folded = settings.pattern.is_none() && settings.unaccent.is_none();
            for word in lists::first_vietnamese_words() {
                if is_folded {
                    self.analyzer.phrases.add_plain(word)
                } else {
                    drop(self.keep_whole(word))
                }
            }
        }
        let own = settings.own_stopwords(presets).filter(|_| settings.stopwords.is_none());
        let listed = settings.stopwords.iter().flatten().map(String::as_str);
        for entry in own
            .map(|entry| entry.text)
            .map(|text| -> &str { text })
            .chain(listed)
            .flat_map(spellings)
        {
            self.drop_as_first_revision(&entry);
        }
        for entry in settings.words.iter().flatten().flat_map(|entry| spellings(entry)) {
            let word = self.keep_whole(&entry);
            self.analyzer.accented_stops.keep(&word);
            *self.analyzer.lexicon.rules.entry(word.as_str().into()) = Rule::Keep;
        }
        self.analyzer.phrases.seal(self.analyzer.lexicon.strips_possessives());
    }

    fn drop_as_first_revision(&mut self, entry: &str) {
        let (is_word, folding) = (self.read(entry), self.analyzer.folding);
        let Scratch { texts, words, phrases, .. } = &mut self.scratch;
        let text = texts.folded.text();
        // Only whole words are dropped, so a Thai stop word is never cut out of another word.
        let is_phrase = text.contains(' ')
            || !(is_word || words.is_empty() || text.contains(is_dictionary_script));
        if is_phrase && !folding.python {
            self.analyzer.phrases.add(text, words, phrases);
        }
        if folding.style.unaccent && !folding.python {
            self.analyzer.accented_stops.add(entry, text, folding);
        } else {
            self.analyzer.lexicon.drop(text);
        }
    }
}
