//! What folding and word breaking need to know of a character, worked out on first sight.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup};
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
}

/// The folded character in the low 21 bits, then the kind in 3, flags in 4 and the role in 4.
#[derive(Clone, Copy)]
pub struct Info(u32);

const KNOWN: u32 = 1 << 24;
const SINGLE: u32 = 1 << 25;
const ATTACHES: u32 = 1 << 26;
const ALPHANUMERIC: u32 = 1 << 27;

/// Planes 0 and 1, for each choice of `lowercase` and `unaccent`. Untouched pages cost nothing.
static CACHE: [[AtomicU32; 0x2_0000]; 4] = [const { [const { AtomicU32::new(0) }; 0x2_0000] }; 4];

impl Info {
    /// Under the default style, which is enough for all but [`Self::folded`].
    #[inline]
    pub fn of(c: char) -> Self {
        Self::under(c, Style { lowercase: true, unaccent: false, turkish: false })
    }

    #[inline]
    pub fn under(c: char, style: Style) -> Self {
        let table = &CACHE[usize::from(style.lowercase) + 2 * usize::from(style.unaccent)];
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
                | flag(ALPHANUMERIC, is_letter(c) || is_in(c, GeneralCategoryGroup::Number)),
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
            _ => Kind::Other,
        }
    }
}

fn is_in(c: char, group: GeneralCategoryGroup) -> bool {
    group.contains(CodePointMapData::<GeneralCategory>::new().get(c))
}

pub fn is_letter(c: char) -> bool {
    is_in(c, GeneralCategoryGroup::Letter)
}

/// Asks the word-boundary rules themselves, so that the fast path cannot disagree with them.
fn kind(c: char) -> Kind {
    if dictionary::script(c).is_some() {
        return Kind::Dictionary;
    }
    let pieces = |text: String| text.split_word_bounds().count();
    let is_number = is_in(c, GeneralCategoryGroup::Number);
    if pieces(format!("!{c}")) == 1 {
        if is_letter(c) { Kind::Other } else { Kind::Mark }
    } else if is_letter(c) {
        let as_latin = pieces(format!("a'{c}")) == 1 && pieces(format!("{c}'")) == 2;
        if as_latin { Kind::Letter } else { Kind::Other }
    } else if !is_number && pieces(format!("a{c}a 1{c}1 _{c} א{c}א")) == 14 {
        Kind::Break
    } else {
        Kind::Other
    }
}
