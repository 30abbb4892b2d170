//! A document of named and weighted fields, as one string that goes wherever a text does.
//!
//! Layout, format 1: NUL and `1`; then for each field NUL, its weight as one byte, and its name; and
//! after that, for each of its texts, NUL, [`TEXT`] and the text. No text of PostgreSQL's has a NUL, so
//! none is taken for this.

use std::borrow::Cow;

use itertools::Either;
use serde::{Deserialize, Serialize};

use super::canonical::{Style, canonical};
use crate::error::{Error, Result};
use crate::interrupt;

const OPENING: &str = "\x001";
const TEXT: char = '\x7f';
const MAX_WEIGHT: u8 = 100;
const MAX_NAME: usize = 63;
const MAX_FIELDS: usize = 100;
/// The texts, each as often as its weight says, may be as long as one text of PostgreSQL's.
const MAX_WEIGHTED_BYTES: usize = 1 << 30;

#[derive(Clone, Copy, PartialEq)]
pub struct Field<'a> {
    pub name: &'a str,
    pub weight: u8,
}

pub enum Item<'a> {
    Field(Field<'a>),
    /// Of the last field.
    Text(&'a str),
}

#[inline]
pub fn has_fields(doc: &[u8]) -> bool {
    doc.starts_with(OPENING.as_bytes())
}

/// The parts of a document. One that has no fields is one text.
#[inline]
pub fn items(doc: &str) -> impl Iterator<Item = Item<'_>> {
    let Some(rest) = doc.strip_prefix(OPENING) else {
        return Either::Left(std::iter::once(Item::Text(doc)));
    };
    Either::Right(rest.split('\0').enumerate().filter_map(|(step, item)| {
        interrupt::check_every(step);
        Some(match item.split_at_checked(1)? {
            (tag, text) if tag.starts_with(TEXT) => Item::Text(text),
            (weight, name) => Item::Field(Field { name, weight: weight.as_bytes()[0] }),
        })
    }))
}

/// Each text of a document, with its weight.
#[inline]
pub fn texts(doc: &str) -> impl Iterator<Item = (&str, u8)> {
    let mut weight = 1;
    items(doc).filter_map(move |item| match item {
        Item::Text(text) => Some((text, weight)),
        Item::Field(field) => {
            weight = field.weight;
            None
        }
    })
}

/// A field's name in the one spelling that is stored and compared.
pub fn folded_name(name: &str) -> Cow<'_, str> {
    match name.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        true => name.into(),
        false => canonical(name, Style::DEFAULT).into(),
    }
}

fn bad(cause: String) -> Error {
    Error::BadField { cause }
}

/// Reads `name` or `name^weight`. A [`Writer`] checks both.
pub fn parse_label(label: &str) -> Field<'_> {
    let (name, weight) = label.split_once('^').unwrap_or((label, "1"));
    Field { name: name.trim(), weight: weight.trim().parse().unwrap_or(0) }
}

/// Makes a document.
pub struct Writer {
    doc: String,
    names: Vec<std::ops::Range<usize>>,
    weight: u8,
    weighted_bytes: usize,
}

impl Default for Writer {
    fn default() -> Self {
        Self { doc: OPENING.into(), names: Vec::new(), weight: 0, weighted_bytes: 0 }
    }
}

impl Writer {
    pub fn start_field(&mut self, Field { name, weight }: Field) -> Result<()> {
        let name = folded_name(&name[..name.floor_char_boundary(4 * MAX_NAME)]);
        if !(1..=MAX_NAME).contains(&name.len()) || name.contains(['\0', '^']) {
            return Err(bad(format!("a name must have 1 to {MAX_NAME} bytes, and no ^")));
        }
        if !(1..=MAX_WEIGHT).contains(&weight) {
            let rule = format!("a whole number from 1 to {MAX_WEIGHT}");
            return Err(bad(format!("the weight of \"{name}\" must be {rule}")));
        }
        if self.names.iter().any(|known| self.doc[known.clone()] == name) {
            return Err(bad(format!("\"{name}\" is given twice")));
        }
        if self.names.len() == MAX_FIELDS {
            return Err(Error::too_large("document", format!("{MAX_FIELDS} fields")));
        }
        self.doc.extend(['\0', weight.into()]);
        self.names.push(self.doc.len()..self.doc.len() + name.len());
        self.doc.push_str(&name);
        self.weight = weight;
        Ok(())
    }

    /// Adds to the last field.
    pub fn add_text(&mut self, text: &str) -> Result<()> {
        if self.weight == 0 || text.contains('\0') {
            return Err(Error::corrupt("document", "a text has no field, or has a NUL"));
        }
        self.weighted_bytes += (text.len() + 1) * usize::from(self.weight);
        if self.weighted_bytes > MAX_WEIGHTED_BYTES {
            return Err(Error::too_large("document", "1 GB, counting each field by its weight"));
        }
        if !text.is_empty() {
            self.doc.extend(['\0', TEXT]);
            self.doc.push_str(text);
        }
        Ok(())
    }

    pub fn finish(self) -> String {
        self.doc
    }
}

/// The document that some bytes from outside hold.
pub fn validate(bytes: &[u8]) -> Result<String> {
    let doc = str::from_utf8(bytes).ok().filter(|_| has_fields(bytes));
    let doc = doc.ok_or_else(|| Error::corrupt("document", "it is not of format 1"))?;
    let mut writer = Writer::default();
    items(doc).try_for_each(|item| match item {
        Item::Field(field) => writer.start_field(field),
        Item::Text(text) => writer.add_text(text),
    })?;
    Ok(writer.finish())
}

/// The text form is a JSON array of these.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Written<'a> {
    name: Cow<'a, str>,
    weight: u8,
    texts: Vec<Cow<'a, str>>,
}

pub fn to_json(doc: &str, out: impl std::io::Write) {
    let mut fields: Vec<Written> = Vec::new();
    for item in items(doc) {
        match item {
            Item::Field(Field { name, weight }) => {
                fields.push(Written { name: name.into(), weight, texts: Vec::new() })
            }
            Item::Text(text) => {
                fields.last_mut().into_iter().for_each(|field| field.texts.push(text.into()))
            }
        }
    }
    serde_json::to_writer(out, &fields).expect("strings and numbers make JSON");
}

pub fn from_json(json: &str) -> Result<String> {
    let fields: Vec<Written> =
        serde_json::from_str(json).map_err(|cause| Error::corrupt("document", cause))?;
    let mut writer = Writer::default();
    for Written { name, weight, texts } in &fields {
        writer.start_field(Field { name, weight: *weight })?;
        texts.iter().try_for_each(|text| writer.add_text(text))?;
    }
    Ok(writer.finish())
}
