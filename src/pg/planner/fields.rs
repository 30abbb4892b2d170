//! Writes every call of `tfidf_fields` in one way, so that a query's equals an index's however the
//! strings in each were typed.

use pgrx::pg_sys::{TEXTOID, UNKNOWNOID};

use crate::pg::functions::fields::check_types;
use crate::pg::sys::error::Report;
use crate::pg::sys::expression::{self, Const, Node};
use crate::pg::sys::parameter::Internal;
use crate::pg::sys::planner::SupportRequest;
use crate::pg::sys::variadic::Textual;

fn plain(argument: Node) -> Node {
    let argument = argument.bare();
    let is_string =
        matches!(Textual::of(argument.type_id()), Some(Textual::Literal | Textual::String));
    let text = match argument.is::<Const>() && is_string {
        true if argument.type_id() == UNKNOWNOID => argument.constant_literal(),
        true => argument.constant_bytes(),
        false => return argument,
    };
    text.map_or_else(|| expression::null(TEXTOID), expression::text)
}

sql_functions!(
    fn tfidf_support_fields(request: SupportRequest) -> Result<Internal, Report> {
        let Some(call) = request.call() else { return Ok(Internal::of(None)) };
        check_types(call.args().iter().map(Node::type_id).collect::<Vec<_>>().into_iter())?;
        // A cast that changes no bytes may be all that makes a value one of text.
        let plain = |given: Node| {
            Some(plain(given)).filter(|it| Textual::of(it.type_id()).is_some()).unwrap_or(given)
        };
        let arguments = call.args().iter().map(plain).collect();
        Ok(Internal::of(Some(expression::call(call.funcid(), call.funcresulttype(), arguments))))
    }
);
