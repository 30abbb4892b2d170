//! What folding and word breaking need to know of a character, worked out on first sight.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use icu_properties::props::{self, GeneralCategory, GeneralCategoryGroup, Script};
use icu_properties::{CodePointMapData, CodePointSetData};
use unicode_segmentation::UnicodeSegmentation;

use super::canonical::{Style, canonical, push_plain};
use super::dictionary;
use super::mend::Role;

/// How a folded character takes part in word boundaries.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Kind {
    /// Behaves as `a` does.
    Letter,
    /// Behaves as `!` does.
    Break,
    /// Belongs to the character before it.
    Mark,
    /// Of a script written without spaces.
    Dictionary,
    /// Needs the full rules.
    Other,
    /// Behaves as `a` does, but is not Latin.
    Foreign,
    /// Behaves as `!` does, but is a term.
    Emoji,
}

impl Kind {
    #[inline]
    pub fn is_letter(self) -> bool {
        matches!(self, Self::Letter | Self::Foreign)
    }
}

/// A set of [`Kind`]s.
#[derive(Clone, Copy, Default)]
pub struct Kinds(u8);

impl Kinds {
    #[inline]
    pub fn add(&mut self, kind: Kind) {
        self.0 |= 1 << kind as u8;
    }

    #[inline]
    pub fn has(self, kind: Kind) -> bool {
        self.0 & 1 << kind as u8 != 0
    }

    #[inline]
    pub fn are_all_letters(self) -> bool {
        self.0 & !(1 << Kind::Letter as u8 | 1 << Kind::Foreign as u8) == 0
    }
}

/// The folded character in the low 21 bits, then the kind in 3, flags in 4 and the role in 4.
#[derive(Clone, Copy)]
pub struct Info(u32);

const KNOWN: u32 = 1 << 24;
const SINGLE: u32 = 1 << 25;
const ATTACHES: u32 = 1 << 26;
const ALPHANUMERIC: u32 = 1 << 27;

/// Planes 0 and 1, for each style but the Turkish. Untouched pages cost nothing.
static CACHE: [[AtomicU32; 0x2_0000]; 12] = [const { [const { AtomicU32::new(0) }; 0x2_0000] }; 12];

impl Info {
    /// Under the default style, which is enough for all but [`Self::folded`].
    #[inline]
    pub fn of(c: char) -> Self {
        Self::under(c, Style::DEFAULT)
    }

    #[inline]
    pub fn under(c: char, style: Style) -> Self {
        // Only a revised style is Persian.
        let forms = usize::from(style.revised) + usize::from(style.persian);
        let table =
            &CACHE[usize::from(style.lowercase) + 2 * usize::from(style.unaccent) + 4 * forms];
        let cell = table.get(c as usize);
        match cell.map_or(0, |cell| cell.load(Relaxed)) {
            0 => {
                let info = Self::work_out(c, Style { turkish: false, ..style });
                cell.inspect(|cell| cell.store(info.0, Relaxed));
                info
            }
            bits => Self(bits),
        }
    }

    #[cold]
    fn work_out(c: char, style: Style) -> Self {
        let folded = canonical(c.encode_utf8(&mut [0; 4]), style);
        let single = folded.parse::<char>().ok();
        let mut plain = String::new();
        push_plain(&mut plain, c);
        // Thai and Lao marks compose with nothing, and `mend` puts them in order.
        let attaches = plain.is_empty()
            || plain.starts_with(|first| {
                is_in(first, GeneralCategoryGroup::Mark) && !Role::of(first).is_mark()
                    || matches!(first, '\u{1160}'..='\u{11ff}' | '\u{16d67}' | '\u{16d68}')
            });
        let flag = |flag, on: bool| if on { flag } else { 0 };
        Self(
            single.map_or(0, |folded| u32::from(folded) | SINGLE)
                | (kind(c) as u32) << 21
                | KNOWN
                | flag(ATTACHES, attaches)
                | u32::from(Role::of(c).0) << 28
                | flag(ALPHANUMERIC, is_letter(c) || is_numeric(c)),
        )
    }

    /// What the character folds to on its own, if that is one character.
    #[inline]
    pub fn folded(self) -> Option<char> {
        char::from_u32(self.0 & 0x1f_ffff).filter(|_| self.0 & SINGLE != 0)
    }

    /// Whether `c`, which this describes, folds to itself and leaves the character before alone.
    #[inline]
    pub fn is_settled(self, c: char) -> bool {
        self.0 & (0x1f_ffff | SINGLE | ATTACHES) == u32::from(c) | SINGLE
    }

    /// Whether it must be folded together with the character before it.
    #[inline]
    pub fn attaches(self) -> bool {
        self.0 & ATTACHES != 0
    }

    #[inline]
    pub fn role(self) -> Role {
        Role((self.0 >> 28) as u8)
    }

    /// Whether its general category is a letter or a number.
    #[inline]
    pub fn is_alphanumeric(self) -> bool {
        self.0 & ALPHANUMERIC != 0
    }

    #[inline]
    pub fn kind(self) -> Kind {
        match self.0 >> 21 & 7 {
            0 => Kind::Letter,
            1 => Kind::Break,
            2 => Kind::Mark,
            3 => Kind::Dictionary,
            4 => Kind::Other,
            5 => Kind::Foreign,
            _ => Kind::Emoji,
        }
    }
}

fn is_in(c: char, group: GeneralCategoryGroup) -> bool {
    group.contains(CodePointMapData::<GeneralCategory>::new().get(c))
}

pub fn is_letter(c: char) -> bool {
    is_in(c, GeneralCategoryGroup::Letter)
}

/// Whether `c` is a letter, a digit or a mark on one.
pub fn is_in_word(c: char) -> bool {
    Info::of(c).is_alphanumeric() || is_in(c, GeneralCategoryGroup::Mark)
}

// These stand in for the methods of `char`, whose tables change with the compiler.

pub fn is_numeric(c: char) -> bool {
    is_in(c, GeneralCategoryGroup::Number)
}

#[inline]
pub fn is_space(c: char) -> bool {
    match u8::try_from(c) {
        Ok(byte) if byte.is_ascii() => super::is_ascii_space(&byte),
        _ => c <= '\u{3000}' && CodePointSetData::new::<props::WhiteSpace>().contains(c),
    }
}

/// Whether `c` is a picture, or half of a flag. Signs that are text as often, such as ©, ↔ and ♀, are not.
pub fn is_emoji(c: char) -> bool {
    CodePointSetData::new::<props::EmojiPresentation>().contains(c)
        || matches!(c, '\u{2600}'..='\u{263f}' | '\u{2643}'..='\u{27bf}' | '\u{1f300}'..)
            && CodePointSetData::new::<props::Emoji>().contains(c)
}

/// Asks the word-boundary rules themselves, so that the fast path cannot disagree with them.
fn kind(c: char) -> Kind {
    if dictionary::script(c).is_some() {
        return Kind::Dictionary;
    }
    let pieces = |text: String| text.split_word_bounds().count();
    // Between letters, between digits, after `_` and inside Hebrew, a break joins nothing.
    let parts_everything = || {
        let probe = format!("a{c}a 1{c}1 _{c} א{c}א");
        probe.chars().count() == pieces(probe)
    };
    if pieces(format!("!{c}")) == 1 {
        if is_letter(c) { Kind::Other } else { Kind::Mark }
    } else if is_letter(c) {
        let as_latin = pieces(format!("a'{c}")) == 1 && pieces(format!("{c}'")) == 2;
        match CodePointMapData::<Script>::new().get(c) {
            _ if !as_latin => Kind::Other,
            Script::Latin => Kind::Letter,
            _ => Kind::Foreign,
        }
    } else if !is_numeric(c) && parts_everything() {
        // The two halves of a flag are a word together.
        let is_half = CodePointSetData::new::<props::RegionalIndicator>().contains(c);
        if is_half {
            Kind::Other
        } else if is_emoji(c) {
            Kind::Emoji
        } else {
            Kind::Break
        }
    } else {
        Kind::Other
    }
}
