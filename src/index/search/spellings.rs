//! The spellings of an index's visible entries that meet some patterns, as a model would give them.

use super::statistics::Visible;
use super::vocabulary::Counts;
use crate::index::Result;
use crate::index::segment::keys;
use crate::interrupt;
use crate::query::search::{Buffers, Patterns, Spelled};

impl Visible<'_> {
    /// As [`Vocabulary::spellings`](crate::query::search::Vocabulary). It gives nothing unless it succeeds.
    pub fn spellings(&mut self, patterns: &Patterns, visit: &mut dyn FnMut(Spelled)) -> Result<()> {
        let (entries, mut found) = (self.entries, Vec::new());
        let expansion = entries.expand(patterns)?;
        for (nth, words) in expansion.segments.iter().enumerate() {
            // The words of a term that is a pattern tell nothing more than the term does.
            let is_news = |member| {
                let (key, pieces) = (words.key(member), words.pieces(member));
                let of_term = patterns.of_term(keys::split(key).0);
                keys::is_in_model(key)
                    && pieces.iter().any(|it| it.is_whole() && Some(it.pattern) != of_term)
            };
            let families = words.members.chunk_by(|a, b| a.family == b.family);
            let mut families = families.filter(|family| family.iter().any(is_news)).peekable();
            let mut masked = families.peek().map_or(Ok(None), |_| self.masked(nth))?;
            for (step, family) in families.enumerate() {
                interrupt::check_every(step);
                let mut spelled = 0_u64;
                for (at, member) in family.iter().enumerate().rev() {
                    let mut counts =
                        Counts { df: member.list.df.into(), occurrences: member.list.occurrences };
                    masked
                        .iter_mut()
                        .try_for_each(|masked| masked.subtract(member.list, &mut counts))?;
                    let occurrences =
                        counts.occurrences.saturating_sub(if at == 0 { spelled } else { 0 });
                    spelled = spelled.saturating_add(occurrences);
                    found.extend(
                        is_news(member)
                            .then(|| (words.key(member), occurrences, words.pieces(member))),
                    );
                }
            }
        }
        let (pending, mut cells) = (&entries.view.pending, Vec::new());
        for &nth in expansion.pending.iter().filter(|&&nth| self.has_pending(nth)) {
            for cell in pending.cells(&pending.entries[nth]) {
                let cell = cell?;
                cells.extend(
                    keys::is_in_model(&cell.key)
                        .then_some((cell.key.bytes(), u64::from(cell.count))),
                );
            }
        }
        cells.sort_unstable();

        let mut offer = |key: &[u8], occurrences: u64, pieces: &[_]| {
            let (term, spelling) = keys::split(key);
            if occurrences > 0 && !pieces.is_empty() {
                visit(Spelled { spelling: spelling.unwrap_or(term), term, occurrences, pieces });
            }
        };
        found.into_iter().for_each(|(key, occurrences, pieces)| offer(key, occurrences, pieces));
        let (buffers, pieces, mut spelled) = (&mut Buffers::default(), &mut Vec::new(), 0);
        for same in cells.chunk_by(|a, b| a.0 == b.0).rev() {
            let (key, mut occurrences) = (same[0].0, same.iter().map(|cell| cell.1).sum::<u64>());
            match keys::is_term(key) {
                true => occurrences = occurrences.saturating_sub(std::mem::take(&mut spelled)),
                false => spelled += occurrences,
            }
            pieces.clear();
            keys::word_of(key).into_iter().for_each(|word| patterns.pieces(word, buffers, pieces));
            offer(key, occurrences, pieces);
        }
        Ok(())
    }
}
