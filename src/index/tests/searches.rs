//! The index against reading every row, over generated searches, analyzers and fields.

use std::collections::BTreeMap;
use std::rc::Rc;

use proptest::prelude::*;

use super::memory::MemoryPages;
use super::table::{MEMORY, Random, Table, drain};
use super::{steps, take_step};
use crate::analysis::Analyzer;
use crate::analysis::fields::{Field, Writer};
use crate::index::*;
use crate::model::Model;
use crate::query::search::{Reading, Search, SearchSettings, Spelled, Vocabulary, Weighed};

const WORDS: &str = "the of not red Red kettle kettles kettel kettlo deliver delivery deliveries delivered \
    wi fi wifi e mail email u.s us kx 450 kx450 750 ml 750ml 2.5 a1b2 b2 a1 café cafe cafés cœur coeur \
    title body baker's headphones headphnes #red_kettle 🔥 điện thoại dien thoai mở cửa hàng của không có \
    ประเทศ ไทย ประเทศไทย ทันที ไม่ ได้ ที่ 大学 大学生 生活 学 リンゴ りんご 책 책을 ılık ilik";
const GAPS: [&str; 12] = [" ", " ", " ", " ", " ", "-", "-", "", ", ", "/", ".", "\n\n"];
const ANALYZERS: [&str; 10] = [
    "standard",
    "english",
    "english+unaccent+social+html",
    "vietnamese",
    "thai+english",
    "whitespace",
    r#"{"preset": "english", "ngrams": 2}"#,
    r#"{"preset": "vietnamese", "ngrams": 2}"#,
    r#"{"char_ngrams": 3}"#,
    r#"{"preset": "english", "revision": 1, "words": ["red kettle"]}"#,
];

impl Random {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len() as u32) as usize]
    }

    /// Neighbours in the list often come together, so that phrases and parts are found.
    fn written(&mut self, most: u32) -> String {
        let words: Vec<_> = WORDS.split(' ').collect();
        let mut at = self.below(words.len() as u32);
        let next = |nth| {
            at += if self.below(3) == 0 { self.below(99) } else { self.below(4).min(1) };
            let gap = if nth == 0 { "" } else { self.pick(&GAPS) };
            [gap, words[at as usize % words.len()]].concat()
        };
        (0..=most).map(next).collect()
    }

    fn text(&mut self) -> Option<String> {
        let most = if self.below(40) == 0 { 400 } else { self.below(12) };
        (self.below(30) > 0).then(|| self.written(most))
    }

    fn fields(&mut self) -> Option<String> {
        let mut writer = Writer::default();
        let names = if self.below(20) == 0 {
            [("body", 2), ("tags", 100)]
        } else {
            [("title", 3), ("body", 1)]
        };
        for (name, weight) in names {
            writer.start_field(Field { name, weight }).unwrap();
            (0..self.below(3))
                .flat_map(|_| self.text())
                .collect::<Vec<_>>()
                .iter()
                .for_each(|text| writer.add_text(text).unwrap());
        }
        (self.below(50) > 0).then(|| writer.finish())
    }

    fn operand(&mut self, depth: u32) -> String {
        let before = [
            self.pick(&["", "", "", "", "", "+", "-", "NOT "]),
            self.pick(&["", "", "", "", "", "title:", "tags:"]),
        ]
        .concat();
        let (length, slop) = (self.below(3), self.pick(&["", "", "~0", "~3", "~999"]));
        let middle = match self.below(if depth < 2 { 10 } else { 8 }) {
            0 | 1 => format!("\"{}\"{slop}", self.written(length)),
            2 => self.written(0).chars().take(1 + self.below(7) as usize).collect::<String>() + "*",
            3 => self.written(0) + "~",
            4 => self.written(length),
            8 | 9 => format!("({})", self.typed(depth + 1)),
            _ => self.written(0),
        };
        [&before, &middle, self.pick(&["", "", "", "", "^2", "^0.3"])].concat()
    }

    fn typed(&mut self, depth: u32) -> String {
        let more: String = (0..self.below(3))
            .map(|_| [self.pick(&[" ", " ", " OR ", " AND "]), &self.operand(depth)].concat())
            .collect();
        self.operand(depth) + &more
    }

    fn search(&mut self, analyzer: &str) -> (String, Rc<Search>) {
        let mut settings = SearchSettings {
            typed: self.typed(0),
            weighting: self.pick(&["bm25", "bm25", "classic", "spark"]).into(),
            matching: self.pick(&["all", "any", "any", "70%"]).into(),
            prefix: self.below(6) == 0,
            typos: self.below(6) == 0,
            loose: self.below(4) > 0,
            ..SearchSettings::default()
        };
        settings
            .set_synonyms(r#"{"red": ["wi fi", "deliveries", "of"], "kx 450": "kettle"}"#)
            .unwrap();
        let search = Search::new(&settings, Analyzer::parse(analyzer).unwrap().into()).unwrap();
        (String::from_utf8(settings.to_json()).unwrap(), search.into())
    }
}

/// Each spelling that is more than its term's pattern asks for, with its occurrences.
fn spellings(
    search: &Search,
    find: impl FnOnce(&mut dyn FnMut(Spelled)),
) -> BTreeMap<[Vec<u8>; 2], u64> {
    let mut found = BTreeMap::new();
    find(&mut |it| {
        let is_news = it.pieces.iter().any(|piece| {
            piece.is_whole() && Some(piece.pattern) != search.patterns.of_term(it.term)
        });
        let is_word = search.analyzer.ngrams() == 1 || !it.spelling.contains(&b' ');
        if is_news && is_word && search.analyzer.keeps_words_whole() {
            *found.entry([it.term.to_vec(), it.spelling.to_vec()]).or_default() += it.occurrences;
        }
    });
    found
}

fn compare(table: &mut Table, pages: &MemoryPages, spec: &str) {
    let (model, view, reading) =
        (table.model(), View::take(pages).unwrap(), &mut Reading::default());
    let visible_docs =
        || table.rows.iter().filter(|row| !table.invisible.contains(row.0)).flat_map(|row| row.1);
    let (model, entries) =
        (Model::open(&model).unwrap(), Entries { pages, view: &view, columns: &table.columns });
    for _ in 0..12 {
        let (label, search) = table.random.search(spec);
        let mut visible = Visible::new(entries, &mut table.hidden).unwrap();
        assert_eq!(
            spellings(&search, |visit| visible.spellings(&search.patterns, visit).unwrap()),
            spellings(&search, |visit| model.spellings(&search.patterns, visit).unwrap()),
            "{label}"
        );
        let count = visible_docs().filter(|doc| reading.passes(&search, doc, None)).count();
        assert_eq!(visible.count_matches(&search).unwrap(), count as u64, "{label}");

        let weighed = Rc::new(Weighed::new(search.clone(), &model).unwrap());
        let mut rows: Vec<_> = (table.rows.iter())
            .map(|(&tid, doc)| {
                let text = doc.as_deref().unwrap_or_default();
                let (matches, score) =
                    (reading.passes(&search, text, None), weighed.score_text(text, reading));
                (tid, score, matches, (doc.is_none(), reading.length))
            })
            .collect();
        rows.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.3.cmp(&b.3)));
        for kind in 0..3 {
            let filter = Filter::Search(search.clone(), (kind == 2).then(|| weighed.weighty()));
            let (mut ranker, mut filters) =
                (Ranker::Search(weighed.clone()), Vec::from_iter((kind > 0).then_some(filter)));
            let order = Order::Score {
                zeros: ranker.take_over(&mut filters),
                ranker: ranker.into(),
                boost: None,
            };
            let mut ranking =
                Ranking::new(view.clone(), order, filters.pop(), table.random.below(9) as usize);
            let expected = rows
                .iter()
                .filter(|row| [true, row.2, row.1 > 0.0][kind])
                .map(|row| (row.0, row.1));
            assert_eq!(
                drain(&mut ranking, pages, usize::MAX).unwrap(),
                expected.collect::<Vec<_>>(),
                "{label}"
            );
        }
        let mut scores = Scores::new(entries, &Ranker::Search(weighed)).unwrap();
        for &(tid, score, ..) in rows.iter().step_by(7) {
            scores.turn_to(pages, tid.block()).unwrap();
            assert_eq!(scores.at(tid.offset()), Some(score), "{label}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..crate::testing::seeded(40) })]

    #[test]
    fn the_index_answers_searches_as_reading_each_row_does(
        seed: u64, rows in 0_u32..600, page_size in 200_usize..3000, steps in steps(),
        spec in prop::sample::select(&ANALYZERS[..]), has_fields: bool,
    ) {
        let (mut table, doc) = (Table::new(seed), if has_fields { Random::fields } else { Random::text });
        table.analyzer = Analyzer::parse(spec).unwrap();
        let (mut table, pages) = table.with_rows(rows, doc, page_size, MEMORY / 4);
        for (kind, size) in steps.into_iter().take(4) {
            take_step(&mut table, &pages, (kind, size / 8 + 1), doc);
            compare(&mut table, &pages, spec);
        }
        table.compare_entries(&pages);
        table.compare_model(&pages);
    }
}
