//! A model as JSON, and the check of models that come from outside.
//!
//! ```text
//! {"format": 1, "revision": 1, "analyzer": "english", "docs": 2, "length": 3, "pruned": false,
//!  "terms": {"busi": [1, 2, {"business": 2}], "red": [1, 1]}}
//! ```
//!
//! A term has its df, its occurrences and any spellings. Keys may come in any order.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use allocator_api2::alloc::Allocator;
use allocator_api2::vec::Vec;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::format::{FORMAT, MAX_COUNT, check_versions, corrupt, full_spec, stored_spec};
use super::{ARRAY_SPEC, Entry, Model, Totals, Writer};
use crate::analysis::AnalyzerSettings;
use crate::error::Result;
use crate::interrupt;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Json<T> {
    format: u64,
    revision: u64,
    /// A preset's name, an object of settings, or null.
    analyzer: Box<RawValue>,
    docs: u64,
    length: u64,
    pruned: bool,
    terms: T,
}

struct Written<'a>(&'a Model<'a>);

impl Serialize for Written<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.0.entries().map(|entry| {
            let spellings = entry.spellings().map(|(text, n)| (String::from_utf8_lossy(text), n));
            (
                String::from_utf8_lossy(entry.term),
                Counts(entry.df, entry.count, spellings.collect()),
            )
        }))
    }
}

#[derive(Serialize, Deserialize)]
struct Counts<'a>(
    u64,
    u64,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")] BTreeMap<Cow<'a, str>, u64>,
);

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

/// The members of `terms`, repeats included.
#[derive(Default)]
struct Read<'a>(std::vec::Vec<(Key<'a>, Counts<'a>)>);

impl<'a> Visitor<'a> for Read<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object of terms")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(member) = map.next_entry()? {
            interrupt::check_every(self.0.len());
            self.0.push(member);
        }
        Ok(self)
    }
}

impl<'a> Deserialize<'a> for Read<'a> {
    fn deserialize<D: Deserializer<'a>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self::default())
    }
}

pub fn to_json(model: &Model, out: impl std::io::Write) -> Result<()> {
    let (revision, spec) = stored_spec(model.spec());
    let analyzer = match &*spec {
        "" => "null".to_owned(),
        settings if settings.starts_with('{') => settings.to_owned(),
        name => format!("\"{name}\""),
    };
    let Totals { docs, length, pruned } = model.totals();
    let analyzer = RawValue::from_string(analyzer).map_err(corrupt)?;
    let (format, revision, terms) = (FORMAT.into(), revision.into(), Written(model));
    let json = Json { format, revision, analyzer, docs, length, pruned, terms };
    serde_json::to_writer(out, &json).map_err(corrupt)
}

pub fn from_json<A: Allocator>(text: &str, memory: A) -> Result<Vec<u8, A>> {
    let json: Json<Read> = serde_json::from_str(text).map_err(corrupt)?;
    check_versions(json.format, json.revision)?;
    let spec = match json.analyzer.get() {
        settings if settings.starts_with('{') => settings.to_owned(),
        other => {
            serde_json::from_str::<Option<String>>(other).map_err(corrupt)?.unwrap_or_default()
        }
    };
    let totals = Totals { docs: json.docs, length: json.length, pruned: json.pruned };
    let mut checked = Checked::new(&full_spec(json.revision as u16, &spec), totals, memory)?;
    let mut terms = json.terms.0;
    terms.sort_unstable_by(|(a, _), (b, _)| a.0.cmp(&b.0));
    for (Key(term), Counts(df, count, spellings)) in &terms {
        let spellings = spellings.iter().map(|(spelling, &count)| (spelling.as_bytes(), count));
        checked.push(term.as_bytes(), *df, *count, spellings)?;
    }
    checked.writer.finish()
}

/// Passes exactly the bytes that we would write for some counts.
pub fn validate(bytes: &[u8], memory: impl Allocator) -> Result<()> {
    let model = Model::open(bytes)?;
    if super::checksum(bytes) != bytes[..super::Header::CHECKSUM_SIZE] {
        return Err(corrupt("its checksum does not match"));
    }
    let mut checked = Checked::new(model.spec(), model.totals(), memory)?;
    for entry @ Entry { term, df, count, .. } in model.entries() {
        checked.push(term, df, count, entry.spellings())?;
    }
    if checked.writer.finish()? == bytes { Ok(()) } else { Err(corrupt("its layout is damaged")) }
}

/// A writer that takes only counts that some corpus could have.
struct Checked<'a, A: Allocator> {
    writer: Writer<A>,
    docs: u64,
    /// The part of the total length that no term has claimed.
    unclaimed: u64,
    last: Option<&'a [u8]>,
}

impl<'a, A: Allocator> Checked<'a, A> {
    fn new(spec: &str, totals: Totals, memory: A) -> Result<Self> {
        let Totals { docs, length, .. } = totals;
        if docs.max(length) > MAX_COUNT || docs == 0 && length > 0 {
            return Err(corrupt("its totals are out of range"));
        }
        let writer = match spec {
            "" if docs > 0 => return Err(corrupt("it has documents but no analyzer")),
            "" | ARRAY_SPEC => Writer::new(spec, totals, memory),
            _ => Writer::new(&AnalyzerSettings::parse(spec)?.checked()?.spec(), totals, memory),
        };
        Ok(Self { writer, docs, unclaimed: length, last: None })
    }

    fn push(
        &mut self,
        term: &'a [u8],
        df: u64,
        count: u64,
        spellings: impl Iterator<Item = (&'a [u8], u64)> + Clone,
    ) -> Result<()> {
        let is_text = |bytes: &[u8]| str::from_utf8(bytes).is_ok_and(|text| !text.contains('\0'));
        let spelled: u128 = spellings.clone().map(|(_, count)| u128::from(count)).sum();
        let faults = [
            (!is_text(term), "is not text"),
            (self.last.replace(term) >= Some(term), "is repeated or out of order"),
            (df == 0 || df > self.docs, "has a document frequency out of range"),
            (count < df || count > self.unclaimed, "has a count out of range"),
            (
                spelled > u128::from(count)
                    || !spellings.clone().is_sorted_by(|a, b| a.0 < b.0)
                    || spellings.clone().any(|(text, n)| n == 0 || text == term || !is_text(text)),
                "has spellings that do not fit it",
            ),
        ];
        if let Some((_, fault)) = faults.iter().find(|(found, _)| *found) {
            return Err(corrupt(format!("term {:?} {fault}", String::from_utf8_lossy(term))));
        }
        self.unclaimed -= count;
        self.writer.push(term, df, count, spellings)
    }
}
