//! The little that phrases need to know of English, Thai and Vietnamese.

use crate::analysis::{Analyzer, stopwords};
use crate::terms::{Term, TermTable};

/// These can open a phrase, as in "not working", but cannot end one.
const NEGATIONS: [&str; 9] = [
    "no",
    "not",
    "without",
    "ไม่",
    "không",
    "ko",
    "chưa",
    "chẳng",
    "chả",
];
/// The word after one of these is likely a verb.
const BEFORE_A_VERB: [&str; 14] = [
    "we", "i", "you", "they", "he", "she", "it", "can", "could", "will", "would", "may", "must",
    "should",
];
/// So is the word before one of these.
const AFTER_A_VERB: [&str; 11] = [
    "the", "a", "an", "its", "their", "his", "her", "our", "my", "these", "how",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Stands in for a stop word, under an analyzer that has none.
    Stop,
    /// Too vague for a key phrase.
    Filler,
    Negation,
}

#[derive(Default)]
pub struct Grammar {
    roles: TermTable<Role>,
    is_english: bool,
}

/// English and Vietnamese stand apart, since "an", "ai" and "to" mean other things in each.
pub struct Grammars {
    usual: Grammar,
    /// For texts in Vietnamese, where the analyzer names no language.
    vietnamese: Option<Grammar>,
}

impl Grammars {
    pub fn new(analyzer: &Analyzer) -> Self {
        let grammar = |languages: &[&str]| {
            let mut grammar = Grammar {
                is_english: languages.contains(&"english"),
                ..Grammar::default()
            };
            grammar.learn(NEGATIONS.into_iter(), Role::Negation);
            if !analyzer.drops_words() {
                grammar.learn(
                    languages
                        .iter()
                        .flat_map(|language| stopwords(language))
                        .flatten(),
                    Role::Stop,
                );
            }
            if grammar.is_english {
                let lines = include_str!("fillers.txt")
                    .lines()
                    .filter(|line| !line.starts_with('#'));
                grammar.learn(lines.flat_map(str::split_whitespace), Role::Filler);
            }
            grammar
        };
        match analyzer.preset() {
            "standard" | "whitespace" | "sklearn_tokens" => Self {
                usual: grammar(&["english", "thai"]),
                vietnamese: Some(grammar(&["vietnamese"])),
            },
            language => Self {
                usual: grammar(&[language]),
                vietnamese: None,
            },
        }
    }

    pub fn of(&self, text: &str) -> &Grammar {
        // Letters, or in NFD marks, that hardly another language uses.
        let telling = |c| {
            matches!(
                c,
                'đ' | 'Đ' | 'ơ' | 'Ơ' | 'ư' | 'Ư' | 'Ạ'..='ỹ' | '\u{309}' | '\u{31B}' | '\u{323}'
            )
        };
        let vietnamese = self
            .vietnamese
            .as_ref()
            .filter(|_| !text.is_ascii() && text.contains(telling));
        vietnamese.unwrap_or(&self.usual)
    }
}

impl Grammar {
    fn learn<'a>(&mut self, words: impl Iterator<Item = &'a str>, role: Role) {
        for word in words {
            self.roles.intern(word.into(), || role);
        }
    }

    pub fn role(&self, spelling: Term) -> Option<Role> {
        self.roles.get(spelling).copied()
    }

    /// Whether `word`, between these texts, is likely a verb or an adverb at the start of a phrase.
    pub fn is_bad_start(&self, before: &str, word: &str) -> bool {
        let previous = before
            .strip_suffix(char::is_whitespace)
            .map(str::trim_end)
            .unwrap_or_default();
        let letters = previous
            .bytes()
            .rev()
            .take(8)
            .take_while(u8::is_ascii_alphabetic)
            .count();
        let previous = &previous[previous.len() - letters..];
        self.is_plain_english(word) && (is_one_of(previous, &BEFORE_A_VERB) || is_adverb(word))
    }

    /// The same at the end of a phrase.
    pub fn is_bad_end(&self, word: &str, after: &str) -> bool {
        let next = after
            .strip_prefix(char::is_whitespace)
            .map(str::trim_start)
            .unwrap_or_default();
        let next = &next[..next
            .bytes()
            .take(8)
            .take_while(u8::is_ascii_alphabetic)
            .count()];
        let is_participle = word.len() > 4 && word.ends_with("ed") && !word.ends_with("eed");
        let has_object = next.starts_with(char::is_lowercase) && is_one_of(next, &AFTER_A_VERB);
        self.is_plain_english(word) && (is_participle || is_adverb(word) || has_object)
    }

    /// A capital suggests a name.
    fn is_plain_english(&self, word: &str) -> bool {
        self.is_english && word.bytes().all(|byte| byte.is_ascii_lowercase())
    }
}

fn is_one_of(word: &str, list: &[&str]) -> bool {
    list.iter().any(|entry| entry.eq_ignore_ascii_case(word))
}

/// By endings that nouns such as "family", "supply" and "assembly" lack.
fn is_adverb(word: &str) -> bool {
    let stem = word
        .strip_suffix("ly")
        .filter(|stem| stem.len() > 3)
        .unwrap_or_default();
    stem.ends_with(['e', 't', 's', 'd', 'g', 'k', 'h', 'r', 'w'])
        || stem.ends_with("al")
        || stem.ends_with("ul")
}
