//! From a folded text to its words: cut, respell, join, replace, add hashtags and sift.
//!
//! Under `unaccent` all of that reads a bare copy of the text, so that accents cannot change the
//! outcome. The words are then traced back to the folded text, which keeps accents for the labels.

use super::{Analyzer, Scratch};
use crate::analysis::edits::Edits;
use crate::analysis::fold::Folded;
use crate::analysis::lexicon::POSSESSIVE;
use crate::analysis::masks::Leftovers;
use crate::analysis::social::Social;
use crate::analysis::{Span, is_dictionary_script, numbers, range, social, span};
use crate::budget::Footprint;
use crate::interrupt;
use crate::terms::Term;

#[derive(Default)]
pub struct Texts {
    pub folded: Folded,
    bare: Folded,
    has_bare: bool,
}

impl Texts {
    /// The one that words are sought in.
    #[inline]
    pub fn read(&self) -> &Folded {
        if self.has_bare { &self.bare } else { &self.folded }
    }

    fn edit(&mut self, edits: &Edits) {
        let Self { folded, bare, has_bare } = self;
        folded.edit(edits, |text, place| if *has_bare { bare.place(text, place) } else { place });
    }
}

impl Analyzer {
    /// Finds the words of `scratch.texts.folded`, which was folded from `source`. If some are stop
    /// words by their surroundings, `scratch.kept` tells for each whether it stays.
    #[inline]
    pub(super) fn split(&self, source: &str, scratch: &mut Scratch) {
        let left = self.cut(scratch);
        let has_groups = left.comma_in_number || left.dot_in_number && self.groups_with_dots;
        if self.social.is_some() || has_groups && self.folding.style.revised {
            self.respell(self.social.as_ref(), has_groups, scratch);
        }
        if !self.is_plain {
            self.finish(source, scratch);
        }
    }

    #[inline(never)]
    fn finish(&self, source: &str, scratch: &mut Scratch) {
        self.join(scratch);
        if !self.replacements.is_empty() {
            self.replace(scratch);
        }
        let Scratch { texts, words, kept, .. } = scratch;
        if self.social.is_some() {
            social::add_hashtags(texts.read().text(), words);
        }
        kept.clear();
        if !self.negated_stops.is_empty() {
            self.negated_stops.sift(texts.read(), words, kept);
        } else if !self.accented_stops.is_empty() {
            kept.extend(words.iter().map(self.accented_stops.keeps(
                source,
                &texts.folded,
                self.folding,
            )));
        }
        if texts.has_bare {
            for (step, word) in words.iter_mut().enumerate() {
                interrupt::check_every(step);
                *word = span(texts.bare.place(texts.folded.text(), range(*word)));
            }
        }
    }

    #[inline]
    fn cut(&self, Scratch { texts, words, segmenter, .. }: &mut Scratch) -> Leftovers {
        texts.has_bare = false;
        if let Some(folding) =
            self.lexicon.unaccenting.filter(|_| !texts.folded.padded().is_ascii())
        {
            texts.bare.set(texts.folded.text(), folding);
            texts.has_bare = true;
        }
        self.splitter.split(texts.read(), segmenter, words)
    }

    /// The user's words come first, as they overrule the list. Stop phrases take only whole words.
    pub(super) fn join(&self, Scratch { texts, words, phrases, readings, .. }: &mut Scratch) {
        self.phrases.join(texts.read(), words, phrases);
        if let Some(syllables) = self.syllables {
            syllables.join(texts.read(), words, readings);
        }
        self.stop_phrases.join(texts.read(), words, phrases);
    }

    /// [`Self::cut`] for an entry of a list, whose numbers are respelt as a document's are.
    pub(super) fn cut_entry(&self, scratch: &mut Scratch) {
        let left = self.cut(scratch);
        if self.folding.style.revised && (left.comma_in_number || left.dot_in_number) {
            self.respell(None, true, scratch);
        }
    }

    #[inline(never)]
    fn respell(&self, social: Option<&Social>, has_groups: bool, scratch: &mut Scratch) {
        let Scratch { texts, words, edits, .. } = scratch;
        let (folded, dots) = (texts.read(), self.groups_with_dots);
        let ungroup = |word: Span, edits: &mut Edits| {
            if has_groups {
                numbers::ungroup(folded.padded().as_bytes(), range(word), dots, edits);
            }
        };
        edits.clear();
        match social {
            Some(social) => social.edit(folded, words, edits, ungroup),
            None => {
                for word in numbers::candidates(folded.text(), words) {
                    ungroup(word, edits);
                }
            }
        }
        if !edits.is_empty() {
            texts.edit(edits);
            self.cut(scratch);
        }
    }

    fn replace(&self, scratch: &mut Scratch) {
        let Scratch { texts, words, edits, .. } = scratch;
        let (text, padded) = (texts.read().text(), texts.read().padded().as_bytes());
        edits.clear();
        for (step, &word) in words.iter().enumerate() {
            interrupt::check_every(step);
            let mut old = Term::within(padded, range(word));
            if self.lexicon.strips_possessives()
                && old.ends_with(POSSESSIVE)
                && self.replacements.get(old).is_none()
            {
                old = old.cut(old.len() - POSSESSIVE.len());
            }
            if let Some(new) = self.replacements.get(old) {
                let (start, end) = (word[0] as usize, word[0] as usize + old.len());
                // With no space around it, as in Thai, it could grow into its neighbours.
                let touches = |c: char| crate::analysis::is_letter(c) && !is_dictionary_script(c);
                let pad = |touches| if touches { " " } else { "" };
                let (before, after) =
                    (pad(text[..start].ends_with(touches)), pad(text[end..].starts_with(touches)));
                edits.replace(start..end, &[before, new, after].concat());
            }
        }
        if !edits.is_empty() {
            texts.edit(edits);
            self.cut(scratch);
            self.join(scratch);
        }
    }
}

impl Footprint for Texts {
    #[inline]
    fn bytes(&self) -> usize {
        self.folded.bytes() + self.bare.bytes()
    }
}
