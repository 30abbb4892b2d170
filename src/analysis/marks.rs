//! The lines of a word list: one entry each, or a comment after `#`. Marks may open an entry:
//!
//! | mark | the entry |
//! |---|---|
//! | `+` | came with analysis revision 2 |
//! | `-` | left with it |
//! | `~` | is also a content word once accents are gone, so `unaccent` keeps it |
//! | `!` | is kept after a negation |

#[derive(Clone, Copy, Default)]
pub struct Entry {
    pub text: &'static str,
    pub has_left: bool,
    pub is_ambiguous_when_bare: bool,
    pub is_negatable: bool,
}

/// The entries that `list` has under `revision`.
pub fn entries(list: &'static str, revision: u16) -> impl Iterator<Item = Entry> + Clone {
    let absent = if revision == 1 { '+' } else { '-' };
    list.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).filter_map(move |line| {
        let text = line.trim_start_matches(['+', '-', '~', '!']);
        let has = |mark| line[..line.len() - text.len()].contains(mark);
        (!has(absent)).then(|| Entry {
            text,
            has_left: has('-'),
            is_ambiguous_when_bare: has('~'),
            is_negatable: has('!'),
        })
    })
}
