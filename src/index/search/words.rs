//! The words of a view that meet a search's patterns, from walks through the dictionaries.

use std::ops::Range;
use std::rc::Rc;

use super::heads::Heads;
use super::values::Entries;
use crate::budget::Footprint;
use crate::index::Result;
use crate::index::segment::Segment;
use crate::index::segment::dictionary::{List, Terms};
use crate::index::segment::keys;
use crate::index::storage::store::Pages;
use crate::interrupt;
use crate::query::search::{Buffers, Patterns, Piece, Reach, Step};
use crate::terms::TermTable;

/// A key of a segment. A term's *family* is its own key, and then those of its spellings.
pub struct Member {
    key: Range<usize>,
    pub list: List,
    pieces: Range<usize>,
    /// The members of its family, or itself if it has no term.
    pub family: Range<usize>,
}

/// What one segment has.
#[derive(Default)]
pub struct Words {
    /// Whole families, of which some member is a piece.
    pub members: Vec<Member>,
    keys: Vec<u8>,
    pieces: Vec<Piece>,
    /// Each piece and its member, in the order of their patterns and then of the members.
    by_pattern: Vec<(Piece, usize)>,
    /// The keys of its fields.
    pub fields: Vec<(Vec<u8>, List)>,
}

impl Words {
    pub fn key(&self, member: &Member) -> &[u8] {
        &self.keys[member.key.clone()]
    }

    pub fn pieces(&self, member: &Member) -> &[Piece] {
        &self.pieces[member.pieces.clone()]
    }

    /// The pieces of a pattern, each with its member.
    #[inline]
    pub fn of(&self, pattern: u32) -> &[(Piece, usize)] {
        let rest = &self.by_pattern[self.by_pattern.partition_point(|it| it.0.pattern < pattern)..];
        &rest[..rest.partition_point(|it| it.0.pattern == pattern)]
    }
}

/// What a view has.
pub struct Expansion {
    pub segments: Vec<Words>,
    /// The pending entries that have a piece, in order.
    pub pending: Vec<usize>,
}

impl Footprint for Expansion {
    fn bytes(&self) -> usize {
        let bytes = |words: &Words| {
            words.members.bytes() + words.keys.bytes() + 2 * words.by_pattern.bytes()
        };
        self.segments.iter().map(bytes).sum()
    }
}

impl Entries<'_> {
    pub(super) fn expand(self, patterns: &Patterns) -> Result<Rc<Expansion>> {
        let Self { pages, view, columns } = self;
        view.remember_expansion(patterns.identity(), || {
            let (reaches, buffers, mut pieces) =
                (patterns.reaches(), &mut Buffers::default(), Vec::new());
            let walks = reaches.iter().filter(|reach| matches!(reach, Reach::Near(_))).count();
            let words = |segment: &Segment| {
                let mut walk =
                    |heads: &Heads| Walk::run((pages, segment, heads), patterns, &reaches, buffers);
                if walks == 0 {
                    return walk(&Heads::default());
                }
                let work = |heads: &mut Heads| {
                    heads.expect(walks, pages, segment).and_then(|()| walk(heads))
                };
                columns.heads.with((view.build_id(), segment.id()), || Ok(Heads::default()), work)
            };
            let segments = view.meta.segments.iter().map(words).collect::<Result<_>>()?;
            let mut pending = Vec::new();
            for (nth, entry) in view.pending.entries.iter().enumerate() {
                interrupt::check();
                for cell in view.pending.cells(entry) {
                    keys::word_of(&cell?.key)
                        .into_iter()
                        .for_each(|word| patterns.pieces(word, buffers, &mut pieces));
                }
                pending.extend((!pieces.is_empty()).then_some(nth));
                pieces.clear();
            }
            Ok(Expansion { segments, pending })
        })
    }
}

struct Walk<'a> {
    patterns: &'a Patterns,
    buffers: &'a mut Buffers,
    heads: &'a Heads,
    terms: Terms<'a>,
    /// Whether `terms` is at a key.
    has_key: bool,
    words: Words,
    /// The first key of each family that has been found, and whether it has been read.
    seen: TermTable<bool>,
}

impl<'a> Walk<'a> {
    fn run(
        (pages, segment, heads): (&'a dyn Pages, &'a Segment, &'a Heads),
        patterns: &'a Patterns,
        reaches: &[Reach],
        buffers: &'a mut Buffers,
    ) -> Result<Words> {
        let (words, seen) = Default::default();
        let mut walk = Self {
            patterns,
            buffers,
            heads,
            terms: segment.terms(pages),
            has_key: false,
            words,
            seen,
        };
        for reach in reaches {
            let is_done =
                matches!(reach, Reach::Skeleton(word) if patterns.of_term(word).is_some());
            if !is_done {
                walk.follow(reach, &[])?;
            }
        }
        walk.read_fields()?;
        for reach in reaches.iter().filter(|reach| !matches!(reach, Reach::Term(_))) {
            walk.follow(reach, &[keys::SKELETON])?;
        }
        let unread = walk.seen.sorted_ids().filter(|&id| !walk.seen.value(id));
        for term in unread.map(|id| walk.seen.term(id).to_vec()).collect::<Vec<_>>() {
            walk.follow(&Reach::Term(&term), &[])?;
        }
        let Words { members, pieces, by_pattern, .. } = &mut walk.words;
        for (at, member) in members.iter().enumerate() {
            by_pattern.extend(pieces[member.pieces.clone()].iter().map(|&piece| (piece, at)));
        }
        by_pattern.sort_by_key(|(piece, _)| piece.pattern);
        Ok(walk.words)
    }

    fn go_to(&mut self, key: &[u8]) -> Result<()> {
        let is_ahead = self.has_key && self.terms.term() <= key;
        self.has_key = false;
        self.has_key = if is_ahead { self.terms.skip_to(key)? } else { self.terms.seek(key)? };
        Ok(())
    }

    fn advance(&mut self) -> Result<()> {
        self.terms.advance().map(|has_key| self.has_key = has_key)
    }

    /// Takes what a reach wants of the keys that open with `space`.
    fn follow(&mut self, reach: &Reach, space: &[u8]) -> Result<()> {
        let (mut key, mut next) = ([space, reach.start()].concat(), Vec::new());
        let mut ahead = self.heads.of(space);
        self.go_to(&key)?;
        for step in 0.. {
            interrupt::check_every(step);
            let is_in_space = |key: &&[u8]| {
                space
                    .first()
                    .map_or_else(|| keys::is_in_model(key), |byte| key.first() == Some(byte))
            };
            let at = self.has_key.then(|| self.terms.term()).filter(is_in_space);
            let Some(rest) = at.map(|key| &key[space.len()..]) else { break };
            match reach.step(keys::split(rest).0, &mut next) {
                Step::Take if keys::is_alias(self.terms.term()) => self.note_alias()?,
                Step::Take => self.read_family()?,
                Step::Pass => self.advance()?,
                Step::Skip => {
                    if ahead.as_mut().is_some_and(|ahead| !ahead.improve(reach, &mut next)) {
                        break;
                    }
                    key.truncate(space.len());
                    key.append(&mut next);
                    self.go_to(&key)?;
                }
                Step::Stop => break,
            }
        }
        Ok(())
    }

    fn note_alias(&mut self) -> Result<()> {
        let (word, pieces) = (keys::word_of(self.terms.term()), &mut self.words.pieces);
        let first = pieces.len();
        word.into_iter().for_each(|word| self.patterns.pieces(word, self.buffers, pieces));
        if let Some(term) = word.and_then(|word| word.term).filter(|_| pieces.len() > first) {
            self.seen.entry(term);
        }
        pieces.truncate(first);
        self.advance()
    }

    /// Reads the key at hand and the spellings that follow it, and keeps them if any is a piece.
    fn read_family(&mut self) -> Result<()> {
        let Words { members, keys: bytes, pieces, .. } = &self.words;
        let (first, first_byte, first_piece) = (members.len(), bytes.len(), pieces.len());
        loop {
            let (Words { members, keys: bytes, pieces, .. }, key) =
                (&mut self.words, self.terms.term());
            let (start, piece) = (bytes.len(), pieces.len());
            keys::word_of(key)
                .into_iter()
                .for_each(|word| self.patterns.pieces(word, self.buffers, pieces));
            bytes.extend_from_slice(key);
            members.push(Member {
                key: start..bytes.len(),
                list: self.terms.list(),
                pieces: piece..pieces.len(),
                family: 0..0,
            });
            self.advance()?;
            let head = self.words.key(&self.words.members[first]);
            if !(self.has_key
                && keys::is_in_model(head)
                && keys::spelling_of(head, self.terms.term()).is_some())
            {
                break;
            }
        }
        let Words { members, keys: bytes, pieces, .. } = &mut self.words;
        let head = &bytes[members[first].key.clone()];
        if pieces.len() > first_piece && !std::mem::replace(self.seen.entry(head.into()), true) {
            let family = first..members.len();
            members[first..].iter_mut().for_each(|member| member.family = family.clone());
        } else {
            members.truncate(first);
            bytes.truncate(first_byte);
            pieces.truncate(first_piece);
        }
        Ok(())
    }

    fn read_fields(&mut self) -> Result<()> {
        self.go_to(&[keys::FIELD])?;
        while self.has_key && keys::field_of(self.terms.term()).is_some() {
            interrupt::check();
            self.words.fields.push((self.terms.term().to_vec(), self.terms.list()));
            self.advance()?;
        }
        Ok(())
    }
}
