//! The little that phrases need to know of English, Thai and Vietnamese.

use std::sync::OnceLock;

use crate::analysis::{Analyzer, stopwords};
use crate::terms::{Term, TermTable};

/// These can open a phrase, as in "not working", but cannot end one.
const NEGATIONS: [&str; 9] = ["no", "not", "without", "ไม่", "không", "ko", "chưa", "chẳng", "chả"];
/// The word after one of these is likely a verb.
const BEFORE_A_VERB: [&str; 14] = [
    "we", "i", "you", "they", "he", "she", "it", "can", "could", "will", "would", "may", "must",
    "should",
];
/// So is the word before one of these.
const AFTER_A_VERB: [&str; 11] =
    ["the", "a", "an", "its", "their", "his", "her", "our", "my", "these", "how"];

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Stands in for a stop word, under an analyzer that has none.
    Stop,
    /// Too vague for a key phrase.
    Filler,
    Negation,
}

// English and Vietnamese stand apart, since "an", "ai" and "to" mean other things in each.
fn english_and_thai() -> &'static TermTable<Role> {
    static ROLES: OnceLock<TermTable<Role>> = OnceLock::new();
    ROLES.get_or_init(|| roles(&["english", "thai"], include_str!("fillers.txt")))
}

fn vietnamese() -> &'static TermTable<Role> {
    static ROLES: OnceLock<TermTable<Role>> = OnceLock::new();
    ROLES.get_or_init(|| roles(&["vietnamese"], ""))
}

fn roles(languages: &[&str], fillers: &str) -> TermTable<Role> {
    let stop_words = languages.iter().flat_map(|language| stopwords(language)).flatten();
    let fillers =
        fillers.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace);
    let mut roles = TermTable::default();
    let mut learn = |word: &str, role| _ = roles.intern(word.into(), || role);
    NEGATIONS.iter().for_each(|word| learn(word, Role::Negation));
    stop_words.for_each(|word| learn(word, Role::Stop));
    fillers.for_each(|word| learn(word, Role::Filler));
    roles
}

pub struct Grammar {
    roles: Option<&'static TermTable<Role>>,
    has_stop_words: bool,
    is_english: bool,
}

impl Grammar {
    /// That of the analyzer's language, or of the text's if the analyzer names none.
    pub fn of(analyzer: &Analyzer, text: &str) -> Self {
        // Letters, or in NFD marks, that hardly any language but Vietnamese uses.
        let telling = |c| {
            matches!(
                c,
                'đ' | 'Đ' | 'ơ' | 'Ơ' | 'ư' | 'Ư' | 'Ạ'..='ỹ' | '\u{309}' | '\u{31B}' | '\u{323}'
            )
        };
        let names_none = matches!(analyzer.preset(), "standard" | "whitespace" | "sklearn_tokens");
        let (roles, is_english) = match analyzer.preset() {
            "vietnamese" => (Some(vietnamese()), false),
            _ if names_none && !text.is_ascii() && text.contains(telling) => {
                (Some(vietnamese()), false)
            }
            preset if names_none || matches!(preset, "english" | "thai") => {
                (Some(english_and_thai()), true)
            }
            _ => (None, false),
        };
        Self { roles, has_stop_words: analyzer.drops_words(), is_english }
    }

    pub fn role(&self, spelling: Term) -> Option<Role> {
        let role = *self.roles?.get(spelling)?;
        (role != Role::Stop || !self.has_stop_words).then_some(role)
    }

    /// Whether `word`, after the text `before`, is likely a verb or an adverb at the start of a phrase.
    pub fn is_bad_start(&self, before: &str, word: &str) -> bool {
        if !self.is_plain_english(word) {
            return false;
        }
        let previous =
            before.strip_suffix(char::is_whitespace).map(str::trim_end).unwrap_or_default();
        let letters = previous.bytes().rev().take(8).take_while(u8::is_ascii_alphabetic).count();
        let previous = &previous[previous.len() - letters..];
        is_one_of(previous, &BEFORE_A_VERB) || is_adverb(word)
    }

    /// The same at the end of a phrase.
    pub fn is_bad_end(&self, word: &str, after: &str) -> bool {
        if !self.is_plain_english(word) {
            return false;
        }
        let next = after.strip_prefix(char::is_whitespace).map(str::trim_start).unwrap_or_default();
        let next = &next[..next.bytes().take(8).take_while(u8::is_ascii_alphabetic).count()];
        let is_participle = word.len() > 4 && word.ends_with("ed") && !word.ends_with("eed");
        let has_object = next.starts_with(char::is_lowercase) && is_one_of(next, &AFTER_A_VERB);
        is_participle || is_adverb(word) || has_object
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
    let stem = word.strip_suffix("ly").filter(|stem| stem.len() > 3).unwrap_or_default();
    stem.ends_with(['e', 't', 's', 'd', 'g', 'k', 'h', 'r', 'w'])
        || stem.ends_with("al")
        || stem.ends_with("ul")
}
