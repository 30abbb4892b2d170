//! Tells operators from text. What is not an operator in its place is text, so nothing is malformed.
//!
//! ```text
//! sequence = either*
//! either   = both ("OR" both)*
//! both     = operand ("AND" operand)*
//! operand  = ["NOT" | "+" | "-"] [name ":"] (chunk ["*" | "~"] | '"' text '"' ["~" n] | "(" sequence ")") ["^" n]
//! ```

use std::ops::Range;

use super::inside::is_unspaced;
use super::settings::MAX_TYPED_BYTES;
use crate::analysis::{is_in_word, is_invisible, is_space};
use crate::error::{Error, Result};
use crate::interrupt;

const MAX_DEPTH: usize = 32;
const WEIGHTS: std::ops::RangeInclusive<f64> = 0.001..=1000.0;
const QUOTES: [char; 10] = ['"', '“', '”', '„', '‟', '«', '»', '＂', '「', '」'];
const MINUSES: [char; 6] = ['-', '\u{2010}', '\u{2011}', '–', '−', '－'];
const PLUSES: [char; 2] = ['+', '＋'];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Sign {
    #[default]
    None,
    Required,
    Excluded,
}

#[derive(Debug)]
pub struct Operand {
    pub sign: Sign,
    /// What stands before a colon.
    pub field: Option<Range<usize>>,
    pub kind: Kind,
    pub weight: Option<f64>,
}

/// Ranges are of the typed text.
#[derive(Debug)]
pub enum Kind {
    Words { text: Range<usize>, prefix: bool, typos: bool },
    Phrase { text: Range<usize>, slop: Option<u32> },
    Sequence(Vec<Operand>),
    Either(Vec<Operand>),
    Both(Vec<Operand>),
}

impl Operand {
    fn new(kind: Kind) -> Self {
        Self { sign: Sign::None, field: None, kind, weight: None }
    }

    fn words(text: Range<usize>) -> Self {
        Self::new(Kind::Words { text, prefix: false, typos: false })
    }

    /// Its text, if it has no operator.
    fn bare(&mut self) -> Option<&mut Range<usize>> {
        match self {
            Self {
                sign: Sign::None,
                field: None,
                weight: None,
                kind: Kind::Words { text, prefix: false, typos: false },
            } => Some(text),
            _ => None,
        }
    }
}

/// The operands of the outermost sequence.
pub fn parse(typed: &str) -> Result<Vec<Operand>> {
    if typed.len() > MAX_TYPED_BYTES {
        return Err(Error::too_large("search", "1 MB"));
    }
    let mut lexer = Lexer { typed, at: 0, has_closing_quote: true };
    // Each group that is open, after the operators before its parenthesis and their place.
    let mut open = vec![(Operand::new(Kind::Sequence(Vec::new())), 0..0, Vec::new())];
    let mut depths = vec![0];
    while let Some(token) = lexer.next(open.len() > 1) {
        interrupt::check_every(lexer.at);
        let operand = match token {
            Token::Operand(operand) => operand,
            Token::Open(operand, place) => {
                open.push((operand, place, Vec::new()));
                depths.push(0);
                continue;
            }
            Token::Close(weight) => {
                let (operand, _, inside) = open.pop().expect("a group is open");
                let depth = depths.pop().unwrap_or(0) + 1;
                if depth > MAX_DEPTH {
                    return Err(Error::too_large("search", format!("{MAX_DEPTH} levels")));
                }
                depths.last_mut().into_iter().for_each(|outer| *outer = depth.max(*outer));
                Operand { kind: Kind::Sequence(arrange(typed, inside)), weight, ..operand }
            }
        };
        open.last_mut().expect("the outermost stays").2.push(operand);
    }
    // A parenthesis that never closes is text.
    let unclosed = open.into_iter().flat_map(|(_, place, inside)| {
        (!place.is_empty()).then(|| Operand::words(place)).into_iter().chain(inside)
    });
    Ok(arrange(typed, unclosed.collect()))
}

/// Applies NOT, AND and OR, and makes one text of neighbours that have no operator.
fn arrange(typed: &str, operands: Vec<Operand>) -> Vec<Operand> {
    let keyword = |operand: &mut Operand| {
        let text = operand.bare().map(|text| &typed[text.clone()]);
        text.filter(|text| ["AND", "OR", "NOT"].contains(text))
    };
    let mut signed: Vec<Operand> = Vec::new();
    let mut operands = operands.into_iter().peekable();
    while let Some(mut operand) = operands.next() {
        let is_operand = |next: &mut Operand| keyword(next).is_none();
        if keyword(&mut operand) == Some("NOT") && operands.peek_mut().is_some_and(is_operand) {
            operand = Operand { sign: Sign::Excluded, ..operands.next().expect("it was seen") };
        }
        signed.push(operand);
    }
    let join = |operands: Vec<Operand>, name: &str, kind: fn(Vec<Operand>) -> Kind| {
        let mut groups: Vec<Vec<Operand>> = Vec::new();
        let mut operands = operands.into_iter().peekable();
        while let Some(mut operand) = operands.next() {
            let is_between = keyword(&mut operand) == Some(name)
                && operands.peek_mut().is_some_and(|next| keyword(next).is_none());
            match groups.last_mut().filter(|_| is_between) {
                Some(group) => group.extend(operands.next()),
                None => groups.push(vec![operand]),
            }
        }
        let unite = |mut group: Vec<Operand>| match group.len() {
            1 => group.remove(0),
            _ => Operand::new(kind(group)),
        };
        groups.into_iter().map(unite).collect::<Vec<_>>()
    };
    let mut sequence = join(join(signed, "AND", Kind::Both), "OR", Kind::Either);
    sequence.dedup_by(|later, earlier| {
        let both = earlier.bare().zip(later.bare());
        both.map(|(earlier, later)| earlier.end = later.end).is_some()
    });
    sequence
}

enum Token {
    Operand(Operand),
    /// The operators before a parenthesis, and the place of all that.
    Open(Operand, Range<usize>),
    Close(Option<f64>),
}

struct Lexer<'a> {
    typed: &'a str,
    at: usize,
    /// False once a search for one has failed, which any later search would too.
    has_closing_quote: bool,
}

/// Whether a quote beside `c` may be part of a word, as that of inches is.
fn clings(c: char) -> bool {
    is_in_word(c) && !is_unspaced(c)
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.typed[self.at..]
    }

    fn next(&mut self, is_in_group: bool) -> Option<Token> {
        self.at += self.rest().find(|c| !is_space(c) && !is_invisible(c))?;
        let start = self.at;
        if is_in_group && self.take(|c| c == ')') {
            return Some(Token::Close(self.weight()));
        }
        let (sign, field) = (self.sign(), self.field());
        let mut operand = Operand { sign, field, ..Operand::words(0..0) };
        if self.take(|c| c == '(') {
            return Some(Token::Open(operand, start..self.at));
        }
        operand.kind = match self.quoted() {
            Some(text) => Kind::Phrase { text, slop: self.slop() },
            None => self.chunk(is_in_group, &mut operand.weight),
        };
        operand.weight = operand.weight.or_else(|| self.weight());
        Some(Token::Operand(operand))
    }

    fn take(&mut self, test: impl Fn(char) -> bool) -> bool {
        let taken = self.rest().chars().next().filter(|&c| test(c));
        self.at += taken.map_or(0, char::len_utf8);
        taken.is_some()
    }

    /// Whether something that an operator can apply to starts this many bytes on.
    fn has_operand(&self, distance: usize) -> bool {
        let is_sign = |c| PLUSES.contains(&c) || MINUSES.contains(&c);
        self.rest()[distance..].starts_with(|c| !is_space(c) && !is_sign(c) && c != ')')
    }

    fn sign(&mut self) -> Sign {
        let first = self.rest().chars().next().filter(|c| self.has_operand(c.len_utf8()));
        let sign = match first {
            Some(c) if PLUSES.contains(&c) => Sign::Required,
            Some(c) if MINUSES.contains(&c) => Sign::Excluded,
            _ => return Sign::None,
        };
        self.take(|_| true);
        sign
    }

    fn field(&mut self) -> Option<Range<usize>> {
        const LONGEST: usize = 200;
        let rest = &self.rest()[..self.rest().floor_char_boundary(LONGEST)];
        let length = rest.find(|c| !is_in_word(c) && c != '_')?;
        let is_name = length > 0 && !rest.starts_with(|c: char| c.is_ascii_digit());
        (is_name && rest[length..].starts_with(':') && self.has_operand(length + 1)).then(|| {
            self.at += length + 1;
            self.at - length - 1..self.at - 1
        })
    }

    /// Where the quote is that closes one at `at`, if one opens there.
    fn closing_quote(&mut self, at: usize) -> Option<(Range<usize>, usize)> {
        let inside = self.typed[at..].strip_prefix(QUOTES).filter(|_| self.has_closing_quote)?;
        let start = self.typed.len() - inside.len();
        let mut quotes = inside.match_indices(QUOTES);
        let found = quotes.find(|(at, quote)| !inside[at + quote.len()..].starts_with(clings));
        self.has_closing_quote = found.is_some();
        found.map(|(at, quote)| (start..start + at, start + at + quote.len()))
    }

    fn quoted(&mut self) -> Option<Range<usize>> {
        let text;
        (text, self.at) = self.closing_quote(self.at)?;
        Some(text)
    }

    fn slop(&mut self) -> Option<u32> {
        let rest = self.rest().strip_prefix('~')?;
        let digits = &rest[..rest.bytes().take_while(u8::is_ascii_digit).count()];
        (!digits.is_empty()).then(|| {
            self.at += 1 + digits.len();
            digits.parse().unwrap_or(u32::MAX)
        })
    }

    fn weight(&mut self) -> Option<f64> {
        let rest = self.rest().strip_prefix('^')?;
        let length = rest.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b'.')).count();
        parse_weight(&rest[..length]).inspect(|_| self.at += 1 + length)
    }

    /// Takes text up to a space, a phrase or the end of its group.
    fn chunk(&mut self, is_in_group: bool, weight: &mut Option<f64>) -> Kind {
        let (start, mut parentheses, mut before) = (self.at, 0, None);
        while let Some(c) = self.rest().chars().next() {
            let opens_phrase = before.is_some_and(|before| !clings(before))
                && self.closing_quote(self.at).is_some();
            if is_space(c) || opens_phrase || c == ')' && is_in_group && parentheses == 0 {
                break;
            }
            parentheses = (parentheses + i32::from(c == '(') - i32::from(c == ')')).max(0);
            (self.at, before) = (self.at + c.len_utf8(), Some(c));
        }
        let mut text = &self.typed[start..self.at];
        if let Some((word, number)) = text.rsplit_once('^').filter(|(word, _)| !word.is_empty()) {
            *weight = parse_weight(number);
            text = if weight.is_some() { word } else { text };
        }
        let mut strip = |ends: &[&str]| {
            let word = ends.iter().find_map(|end| text.strip_suffix(end));
            word.filter(|word| !word.is_empty()).map(|word| text = word).is_some()
        };
        let (typos, prefix) = (strip(&["~", "~1", "~2"]), strip(&["*"]));
        Kind::Words { text: start..start + text.len(), prefix, typos }
    }
}

fn parse_weight(number: &str) -> Option<f64> {
    let is_plain = number.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.'));
    number.parse().ok().filter(|weight| is_plain && WEIGHTS.contains(weight))
}
