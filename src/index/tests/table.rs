//! The oracle: a table of rows, every one of which is analysed and scored for each question.

use std::collections::{BTreeMap, BTreeSet};

use allocator_api2::alloc::Global;

use super::memory::MemoryPages;
use crate::analysis::{Analyzer, Document};
use crate::index::*;
use crate::model::{Counter, Frequencies, Model, Statistics, Totals};
use crate::query::{Query, Scorer};
use crate::scoring::Weighting;

pub const MEMORY: usize = 1 << 20;

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: u32) -> u32 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % u64::from(bound)) as u32
    }

    /// A few words are common and most are rare. Some are long and share a prefix.
    pub fn word(&mut self) -> String {
        let bound = 2 << self.below(10);
        match self.below(bound) {
            word if word % 17 == 16 => format!("{}{word}", "é".repeat(20)),
            word => format!("w{word}"),
        }
    }

    pub fn words(&mut self, most: u32) -> String {
        (0..=self.below(most)).map(|_| self.word() + " ").collect()
    }

    /// A document that fits a pending page of 128 bytes.
    pub fn short_doc(&mut self) -> Option<String> {
        Some(self.words(2))
    }

    /// [`Self::doc`], in words that English stems or drops.
    pub fn english_doc(&mut self) -> Option<String> {
        let doc = self.doc()?;
        let english = |word: &str| {
            let stems = ["the", "run", "deliver", "govern", "government"];
            let endings = ["", "s", "ing", "y", "ies", "al", "ment"];
            let stem = word.strip_prefix('w').and_then(|nth| stems.get(nth.parse::<usize>().ok()?));
            let stem = stem.map_or_else(|| format!("{word}walk"), |&stem| stem.to_owned());
            format!("{stem}{} ", endings[self.below(7) as usize])
        };
        Some(doc.split_whitespace().map(english).collect())
    }

    pub fn doc(&mut self) -> Option<String> {
        match self.below(100) {
            0..3 => None,
            3..6 => Some(String::new()),
            6 => Some(self.words(120)),
            7 => Some((self.word() + " ").repeat(self.below(600) as usize)),
            _ => Some(self.words(9)),
        }
    }
}

pub struct Table {
    pub analyzer: Analyzer,
    pub format: Format,
    /// Whether the index includes the [`Self::values`] of each row.
    pub includes: bool,
    pub columns: Columns,
    pub rows: BTreeMap<Tid, Option<String>>,
    /// The rows that the snapshot cannot see, and the index's record of them.
    pub invisible: BTreeSet<Tid>,
    pub hidden: Hidden,
    pub random: Random,
    /// The view of the last comparison.
    pub view: Option<View>,
    inserter: Inserter,
}

impl Table {
    pub fn new(seed: u64) -> Self {
        Self {
            analyzer: Analyzer::parse("whitespace").unwrap(),
            format: Format::default(),
            includes: false,
            columns: Columns::default(),
            rows: BTreeMap::new(),
            invisible: BTreeSet::new(),
            hidden: Hidden::default(),
            random: Random(seed),
            view: None,
            inserter: Inserter::default(),
        }
    }

    /// A table of random rows, and its index.
    pub fn indexed(seed: u64, rows: u32, page_size: usize, memory: usize) -> (Self, MemoryPages) {
        Self::new(seed).with_rows(rows, Random::doc, page_size, memory)
    }

    pub fn with_rows(
        mut self,
        rows: u32,
        doc: fn(&mut Random) -> Option<String>,
        page_size: usize,
        memory: usize,
    ) -> (Self, MemoryPages) {
        for _ in 0..rows {
            let (tid, doc) = (self.free_tid(), doc(&mut self.random));
            self.rows.insert(tid, doc);
        }
        let pages = self.build(page_size, memory);
        (self, pages)
    }

    /// Builds an index from the rows, out of order.
    pub fn build(&mut self, page_size: usize, memory: usize) -> MemoryPages {
        let [pages, scratch] = [page_size; 2].map(MemoryPages::with_size);
        let mut builder = Builder::new(&pages, &scratch, memory);
        builder.format = self.format;
        let mut rows: Vec<_> = self.rows.iter().map(|row| (self.random.below(9), row)).collect();
        rows.sort();
        for (_, (&tid, doc)) in rows {
            builder
                .add(tid, Row { doc: doc.as_deref(), values: &self.values(tid) }, &self.analyzer)
                .unwrap();
        }
        builder.finish(1, b"label").unwrap();
        pages
    }

    /// Two columns that follow from the TID: one of a few values and NULL, and one of many.
    pub fn values(&self, tid: Tid) -> Vec<Option<Vec<u8>>> {
        let mut random = Random(u64::from(tid.block()) << 16 | u64::from(tid.offset()));
        let few = random.below(6).checked_sub(1).map(|number| vec![number as u8]);
        if self.includes {
            vec![few, Some(random.below(500).to_be_bytes().to_vec())]
        } else {
            Vec::new()
        }
    }

    /// TIDs are dense enough to be reused, and a few are as large as they come.
    pub fn free_tid(&mut self) -> Tid {
        loop {
            let tid = match self.random.below(2000) {
                0 => Tid::new(u32::MAX - self.random.below(3), u16::MAX),
                _ => Tid::new(
                    self.random.below(self.rows.len() as u32 / 30 + 2),
                    self.random.below(70) as u16,
                ),
            };
            if !self.rows.contains_key(&tid) {
                return tid;
            }
        }
    }

    pub fn insert_at(&mut self, pages: &MemoryPages, tid: Tid, doc: Option<String>) {
        let values = &self.values(tid);
        self.inserter
            .insert(pages, tid, Row { doc: doc.as_deref(), values }, &self.analyzer, MEMORY)
            .unwrap();
        self.rows.insert(tid, doc);
    }

    pub fn insert(
        &mut self,
        pages: &MemoryPages,
        rows: u32,
        doc: fn(&mut Random) -> Option<String>,
    ) {
        for _ in 0..rows {
            let (tid, doc) = (self.free_tid(), doc(&mut self.random));
            self.insert_at(pages, tid, doc);
        }
    }

    /// Flips the visibility of about one row in `share`.
    pub fn flip(&mut self, share: u32) {
        let flipped: Vec<Tid> =
            self.rows.keys().copied().filter(|_| self.random.below(share) == 0).collect();
        for tid in flipped {
            self.set_visible(tid, self.invisible.contains(&tid));
        }
    }

    fn set_visible(&mut self, tid: Tid, is_visible: bool) {
        if is_visible {
            self.invisible.remove(&tid)
        } else {
            self.invisible.insert(tid)
        };
        let block =
            self.invisible.range(Tid::new(tid.block(), 0)..=Tid::new(tid.block(), u16::MAX));
        self.hidden.set(tid.block(), &block.map(|tid| tid.offset()).collect::<Vec<_>>());
    }

    pub fn remove(&mut self, dead: &BTreeSet<Tid>) {
        for &tid in dead {
            self.rows.remove(&tid);
            self.set_visible(tid, true);
        }
    }

    /// Removes the invisible rows.
    pub fn vacuum(&mut self, pages: &MemoryPages) {
        let (dead, before) = (self.invisible.clone(), epoch(pages).unwrap());
        let deleted = bulk_delete(pages, &mut |tid| dead.contains(&tid)).unwrap();
        self.remove(&dead);
        assert_eq!(
            deleted,
            Deleted { removed: dead.len() as u64, remaining: self.rows.len() as u64 }
        );
        assert_eq!(epoch(pages).unwrap(), before + u64::from(!dead.is_empty()));
    }

    /// Each row with its length and its counts of the query's terms.
    pub fn counted(&self, query: &Query) -> Vec<(Tid, Option<u32>, Vec<u32>)> {
        let count = |(&tid, doc): (&Tid, &Option<String>)| {
            let words = || doc.iter().flat_map(|doc| doc.split_whitespace());
            let counts = query
                .terms()
                .map(|term| words().filter(|word| *word.as_bytes() == *term).count() as u32);
            (tid, doc.as_ref().map(|_| words().count() as u32), counts.collect())
        };
        self.rows.iter().map(count).collect()
    }

    pub fn statistics(&self, query: &Query) -> Frequencies {
        let mut rows = self.counted(query);
        rows.retain(|(tid, length, _)| length.is_some() && !self.invisible.contains(tid));
        let length = rows.iter().filter_map(|row| row.1).map(u64::from).sum();
        Frequencies {
            totals: Totals { docs: rows.len() as u64, length, pruned: false },
            doc_freqs: (0..query.len())
                .map(|at| rows.iter().filter(|row| row.2[at] > 0).count() as u64)
                .collect(),
        }
    }

    /// Each row's TID and score, in the index's order.
    pub fn ranking(&self, query: &Query, scorer: &Scorer) -> Vec<(Tid, f64)> {
        let mut rows = self.counted(query);
        rows.sort_by_key(|row| (row.1.is_none(), row.1));
        let hit = |(tid, length, counts): (Tid, Option<u32>, Vec<u32>)| {
            (tid, scorer.score(&counts, length.unwrap_or(0)))
        };
        let mut hits: Vec<_> = rows.into_iter().map(hit).collect();
        hits.sort_by(|a, b| b.1.total_cmp(&a.1));
        hits
    }

    pub fn query(&mut self) -> Query {
        let most = if self.random.below(4) == 0 { 200 } else { 6 };
        Query::analyze(&self.analyzer, &self.random.words(most))
    }

    /// That of the visible rows.
    pub fn model(&self) -> allocator_api2::vec::Vec<u8> {
        let mut counter = Counter::new(Global);
        counter.expect(Some(&self.analyzer)).unwrap();
        let rows = self.rows.iter().filter(|(tid, _)| !self.invisible.contains(tid));
        rows.flat_map(|(_, doc)| doc)
            .for_each(|doc| counter.add(Document::Text(&self.analyzer, doc)));
        counter.finish(Global).unwrap()
    }

    /// Checks the whole model and some of its terms against a count of the visible rows.
    pub fn compare_model(&mut self, pages: &MemoryPages) {
        let (counted, view, spec) =
            (self.model(), View::take(pages).unwrap(), self.analyzer.spec());
        let mut visible =
            Visible::new(Entries { pages, view: &view, columns: &self.columns }, &mut self.hidden)
                .unwrap();
        assert!(visible.model(spec, None, Global).unwrap().unwrap() == counted);

        let counted = Model::open(&counted).unwrap();
        assert_eq!(visible.postings().unwrap(), counted.postings().unwrap());
        let commonest = counted
            .commonest(7, Global)
            .into_iter()
            .map(|(feature, entry)| (feature, entry.term.to_vec()));
        assert_eq!(visible.commonest(7).unwrap(), commonest.collect::<Vec<_>>());
        for entry in counted.entries().step_by(1 + counted.vocabulary() / 20) {
            let one = visible.model(spec, Some(entry.term), Global).unwrap().unwrap();
            assert_eq!(Model::open(&one).unwrap().entries().collect::<Vec<_>>(), [entry]);
        }
    }

    /// Checks the index's structure, and that it has each row's terms.
    pub fn compare_entries(&self, pages: &MemoryPages) {
        let digest = |(&tid, doc): (&Tid, &Option<String>)| {
            (
                tid,
                Digest::of(
                    Row { doc: doc.as_deref(), values: &self.values(tid) },
                    &self.analyzer,
                    self.format,
                ),
            )
        };
        assert_eq!(entries(pages).unwrap(), self.rows.iter().map(digest).collect::<Vec<_>>());
    }

    /// Checks every kind of question, with a few random queries.
    pub fn compare(&mut self, pages: &MemoryPages) {
        let view =
            self.view.take().map_or_else(|| View::take(pages), |last| last.renew(pages)).unwrap();
        self.view = Some(view.clone());
        for weighting in ["classic", "bm25", "spark", r#"{"preset": "spark", "tf": "binary"}"#] {
            if weighting == "bm25" && self.rows.len().is_multiple_of(3) {
                self.hidden = Hidden::from_words(&self.hidden.to_words()).unwrap();
            }
            let query = self.query();
            let terms = query.keys();
            let mut visible = Visible::new(
                Entries { pages, view: &view, columns: &self.columns },
                &mut self.hidden,
            )
            .unwrap();
            let statistics = visible.frequencies(&terms).unwrap();
            let with_all = visible.count_with_all(&terms).unwrap();
            assert_eq!(statistics, self.statistics(&query));

            let scorer = scorer(&query, weighting, &statistics);
            let mut expected = self.ranking(&query, &scorer);
            let zeros = self.random.below(2) == 0;
            expected.retain(|hit| zeros || hit.1 > 0.0);
            let mut ranking =
                by_score(&view, &query, scorer, zeros, self.random.below(20) as usize);
            assert_eq!(drain(&mut ranking, pages, usize::MAX).unwrap(), expected);

            let rows = self.counted(&query);
            let has_all =
                rows.iter().filter(|row| !row.2.contains(&0) && !self.invisible.contains(&row.0));
            assert_eq!(with_all, has_all.count() as u64);
            for (mode, needed) in [(Match::Any, 1), (Match::All, terms.len())] {
                let mut found = Vec::new();
                let entries = Entries { pages, view: &view, columns: &self.columns };
                entries
                    .matching(&terms_filter(&query, mode), &mut |tids| {
                        found.extend_from_slice(tids)
                    })
                    .unwrap();
                found.sort();
                let matches = rows
                    .iter()
                    .filter(|row| row.2.iter().filter(|&&count| count > 0).count() >= needed);
                assert_eq!(found, matches.map(|row| row.0).collect::<Vec<_>>());
            }
        }
        self.compare_entries(pages);
        if self.format.holds_a_model() {
            self.compare_model(pages);
        }
        assert_eq!(view.info().entries, self.rows.len() as u64);
    }
}

pub fn scorer(query: &Query, weighting: &str, frequencies: &Frequencies) -> Scorer {
    Scorer::new(query, Weighting::parse(weighting).unwrap(), frequencies)
}

pub fn terms_filter(query: &Query, mode: Match) -> Filter {
    Filter::Terms(query.keys().into_iter().map(<[u8]>::to_vec).collect(), mode)
}

pub fn by_score(
    view: &View,
    query: &Query,
    scorer: Scorer,
    zeros: bool,
    expected: usize,
) -> Ranking {
    let order =
        Order::Score { ranker: Ranker::new(&query.keys(), scorer).into(), boost: None, zeros };
    Ranking::new(view.clone(), order, None, expected)
}

pub fn drain(ranking: &mut Ranking, pages: &MemoryPages, most: usize) -> Result<Vec<(Tid, f64)>> {
    let columns = Columns::default();
    let hits = std::iter::from_fn(|| ranking.next(pages, &columns).transpose());
    hits.take(most).map(|hit| hit.map(|hit| (hit.tid, hit.score))).collect()
}

/// What the check reports, in TID order.
pub fn entries(pages: &MemoryPages) -> Result<Vec<(Tid, Digest)>> {
    let mut entries = Vec::new();
    retrying(pages, || {
        View::take(pages)?.check(pages, &mut |tid, digest| entries.push((tid, digest)))
    })?;
    entries.sort_by_key(|entry| entry.0);
    Ok(entries)
}

pub fn info(pages: &MemoryPages) -> Info {
    View::take(pages).unwrap().info()
}
