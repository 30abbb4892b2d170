//! The little that phrases need to know of English, Thai and Vietnamese.

use std::sync::OnceLock;

use crate::analysis::{Analyzer, negations, stopwords, thai_particles};
use crate::terms::{Term, TermTable};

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
    /// A term for the sake of features, which a report treats as a stop word.
    Particle,
    /// Too vague for a key phrase.
    Filler,
    /// Can open a phrase, as in "not working", but cannot end one.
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
    languages
        .iter()
        .flat_map(|language| negations(language))
        .for_each(|word| learn(word, Role::Negation));
    stop_words.for_each(|word| learn(word, Role::Stop));
    thai_particles().for_each(|word| learn(word, Role::Particle));
    fillers.for_each(|word| learn(word, Role::Filler));
    roles
}

/// Whether `label` is only Thai particles, under an analyzer that drops Thai's other function words.
pub fn is_particles(analyzer: &Analyzer, label: &str) -> bool {
    let is_particle = |word: &str| english_and_thai().get(word.into()) == Some(&Role::Particle);
    analyzer.languages().contains(&"thai")
        && analyzer.drops_words()
        && label.split(' ').all(is_particle)
}

/// Whether `label` is a phrase whose last word is a negation, which belongs to what came next.
pub fn ends_in_negation(analyzer: &Analyzer, label: &str) -> bool {
    let is_last = |word: &&str| label.strip_suffix(word).is_some_and(|rest| rest.ends_with(' '));
    let mut all = ["english", "thai", "vietnamese"].into_iter().flat_map(negations);
    if analyzer.ngrams() == 1 || !all.any(is_last) {
        return false;
    }
    // The analyzer knows that "hàng không" (aviation) is one word.
    let (grammar, mut words, mut role) = (Grammar::of(analyzer, label), 0, None);
    analyzer.tokens(label, |token| {
        if token.words == 1 {
            words += 1;
            role = grammar.role(token.spelling);
        }
    });
    words > 1 && role == Some(Role::Negation)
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
        let speaks = |language| analyzer.languages().contains(&language);
        let names_none = analyzer.languages().is_empty();
        let is_vietnamese = match analyzer.languages() {
            ["vietnamese"] => true,
            _ => {
                (names_none || speaks("vietnamese"))
                    && !text.is_ascii()
                    && (text.contains(telling) || text.contains("không"))
            }
        };
        let is_english = !is_vietnamese && (names_none || speaks("english") || speaks("thai"));
        let roles =
            if is_vietnamese { Some(vietnamese()) } else { is_english.then(english_and_thai) };
        Self { roles, has_stop_words: analyzer.drops_words(), is_english }
    }

    pub fn role(&self, spelling: Term) -> Option<Role> {
        match *self.roles?.get(spelling)? {
            Role::Stop if self.has_stop_words => None,
            Role::Particle => Some(Role::Stop),
            role => Some(role),
        }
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
