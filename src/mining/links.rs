//! The links of a document, whose pieces are rare terms but say nothing.

use std::ops::Range;

use crate::analysis::links;

pub struct Links(Vec<Range<usize>>);

impl Links {
    pub fn of(text: &str) -> Self {
        Self(links(text).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether one of them overlaps these bytes of the text.
    #[inline]
    pub fn touch(&self, place: &Range<usize>) -> bool {
        let next = self.0.partition_point(|link| link.end <= place.start);
        self.0.get(next).is_some_and(|link| link.start < place.end)
    }
}
