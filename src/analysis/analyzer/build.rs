//! Puts an analyzer together from its settings.

use frostem::{Algorithm, Stemmer};

use super::{Analyzer, Scratch};
use crate::analysis::accented::AccentedStops;
use crate::analysis::canonical::Style;
use crate::analysis::fold::Folding;
use crate::analysis::lexicon::{Lexicon, Rule};
use crate::analysis::phrases::{Phrases, is_dictionary_script};
use crate::analysis::settings::{AnalyzerSettings, Preset};
use crate::analysis::splitter::Splitter;
use crate::analysis::{LONGEST_TERM, lists, range};
use crate::error::Result;
use crate::interrupt;

impl Analyzer {
    /// Reads a preset's name or JSON.
    pub fn parse(text: &str) -> Result<Self> {
        let settings = AnalyzerSettings::parse(text)?.normalized()?;
        let (name, preset) = settings.named_preset()?;
        let python = preset == Preset::Sklearn;
        let style = Style {
            lowercase: settings.lowercase.unwrap_or(true),
            unaccent: settings.unaccent.unwrap_or(false),
            turkish: matches!(
                preset,
                Preset::Snowball(Algorithm::Turkish | Algorithm::Azerbaijani)
            ),
        };
        let mut analyzer = Self {
            spec: settings.spec(),
            preset: name,
            folding: Folding { style, collapse: !python, python },
            splitter: match (&settings.pattern, preset) {
                (Some(pattern), _) => Splitter::pattern(pattern)?,
                (None, Preset::Whitespace) => Splitter::Whitespace,
                (None, Preset::Sklearn) => Splitter::Python,
                (None, _) => Splitter::Unicode,
            },
            phrases: Phrases::default(),
            accented_stops: AccentedStops::default(),
            lexicon: Lexicon {
                stemmer: settings.stemmer()?.map(Stemmer::new),
                ..Lexicon::default()
            },
            ngrams: settings.ngrams.map_or(1, |size| size as usize),
            char_ngrams: settings.char_ngrams.map(|size| size as usize),
            longest_term: if python { usize::MAX } else { LONGEST_TERM },
            scratch: Default::default(),
        };
        if preset == Preset::Vietnamese {
            // The list is folded already, which spares a connection's first query a millisecond.
            if settings.pattern.is_none() && !style.unaccent {
                lists::vietnamese_words().for_each(|word| analyzer.phrases.add_plain(word));
            } else {
                analyzer.learn(lists::vietnamese_words(), None);
            }
        }
        match &settings.stopwords {
            Some(list) => analyzer.learn(list.iter().map(String::as_str), Some(Rule::Drop)),
            None => analyzer.learn(lists::stopwords(name).into_iter().flatten(), Some(Rule::Drop)),
        }
        analyzer.learn(settings.words.iter().flatten().map(String::as_str), Some(Rule::Keep));
        analyzer.phrases.seal(analyzer.lexicon.strips_possessives());
        analyzer.folding.collapse &= !analyzer.phrases.is_empty();
        Ok(analyzer)
    }

    /// Folds each entry of a list, makes it a phrase unless it is a word, and gives it `rule`.
    fn learn<'a>(&mut self, list: impl Iterator<Item = &'a str>, rule: Option<Rule>) {
        let mut scratch = Scratch::default();
        for (step, entry) in list.enumerate() {
            interrupt::check_every(step);
            let entry = entry.trim();
            self.learn_one(entry, rule, &mut scratch);
            // Thai or Chinese words listed with spaces between them are written without.
            if entry.contains(' ') && entry.chars().all(|c| c == ' ' || is_dictionary_script(c)) {
                self.learn_one(&entry.replace(' ', ""), rule, &mut scratch);
            }
        }
    }

    fn learn_one(&mut self, entry: &str, rule: Option<Rule>, scratch: &mut Scratch) {
        let Scratch { folded, words, segmenter, phrases, .. } = scratch;
        folded.set(entry, self.folding);
        self.splitter.split(folded, segmenter, words);
        let text = folded.text();
        let is_word = words.len() == 1 && range(words[0]).len() == text.len();
        let is_phrase = match rule {
            // scikit-learn drops single tokens alone.
            Some(Rule::Drop) if self.folding.python => false,
            // Only whole words are dropped, so a Thai stop word is never cut out of another word.
            Some(Rule::Drop) => {
                text.contains(' ')
                    || !(is_word || words.is_empty() || text.contains(is_dictionary_script))
            }
            _ => !is_word || text.contains(is_dictionary_script),
        };
        if is_phrase {
            self.phrases.add(text, words, phrases);
        }
        if rule == Some(Rule::Drop) && self.folding.style.unaccent && !self.folding.python {
            self.accented_stops.add(entry, text, self.folding);
        } else if let Some(rule) = rule {
            self.accented_stops.keep(text);
            *self.lexicon.rules.entry(text.into()) = rule;
            self.lexicon.drops |= rule == Rule::Drop;
        }
    }
}
