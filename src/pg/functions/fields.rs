//! The `tfidf_doc` type, and `tfidf_fields`.

use itertools::Itertools;
use pgrx::PgSqlErrorCode::ERRCODE_DATATYPE_MISMATCH;
use pgrx::pg_sys::Oid;

use crate::analysis::fields::{self, Writer};
use crate::error::{Error, Result};
use crate::pg::sys::error::Report;
use crate::pg::sys::parameter::{DocText, Input, Message};
use crate::pg::sys::value::{Buffer, Made};
use crate::pg::sys::variadic::{Textual, Variadic};
use crate::pg::sys::{catalog, text};

/// Refuses arguments that are not pairs of a name and a value.
pub fn check_types(types: impl ExactSizeIterator<Item = Oid>) -> Result<(), Report> {
    if !types.len().is_multiple_of(2) {
        return Err(Error::BadField { cause: "each name needs a value".into() }.into());
    }
    let refusal = |what, type_id, hint| {
        let message =
            format!("the {what} of a field cannot be of type {}", catalog::type_name(type_id));
        Err(Report::new(ERRCODE_DATATYPE_MISMATCH, message).hint(hint))
    };
    for (name, value) in types.tuples() {
        if !matches!(Textual::of(name), Some(Textual::Literal | Textual::String)) {
            return refusal(
                "name",
                name,
                "Give pairs of a name and a value, as in tfidf_fields('title^3', title, 'body', body).",
            );
        }
        if Textual::of(value).is_none() {
            return refusal("value", value, "Cast it to text, text[] or jsonb.");
        }
    }
    Ok(())
}

sql_functions!(
    fn tfidf_fields(fields: Variadic) -> Result<Made, Report> {
        check_types(fields.0.iter().map(|argument| argument.type_id))?;
        let mut writer = Writer::default();
        for (name, value) in fields.0.into_iter().tuples() {
            writer.start_field(fields::parse_label(name.string().unwrap_or_default()))?;
            value.each_string(|text| writer.add_text(text))?;
        }
        Ok(Made::new(writer.finish().as_bytes()))
    }

    fn tfidf_doc_in(json: Input) -> Result<Made> {
        Ok(Made::new(fields::from_json(json.0)?.as_bytes()))
    }

    fn tfidf_doc_out(doc: DocText) -> Result<Made> {
        let mut json = Buffer::new("document text");
        fields::to_json(doc.get().unwrap_or_default(), &mut json);
        text::cstring(json)
    }

    fn tfidf_doc_recv(message: Message) -> Result<Made> {
        Ok(Made::new(fields::validate(message.0)?.as_bytes()))
    }
);
