//! The subqueries that stand in a call for what is not known yet.
//!
//! A marker is a call of the very overload that lacks a model, with a result type that no parser
//! gives it: `tfidf_model` to ask for the model, or `text` to ask for the value of a setting. It
//! has the arguments that the question needs, and NULL for the others.

use pgrx::pg_sys::{self, Oid, TEXTOID};

use super::super::schema::{SCORE, Schema};
use super::super::variation::is_statement_constant;
use super::searches;
use crate::pg::sys::catalog::{self, Signature};
use crate::pg::sys::expression::{
    self, CoalesceExpr, Const, FuncExpr, Node, SubLink, Tree, Var, null,
};
use crate::pg::sys::handle::list;
use crate::pg::sys::query::Query;
use crate::pg::sys::walk::all;

/// Its expressions are those of the call's query.
pub enum Question {
    /// The value of a term or weighting with a subquery in it, which the call and its count share.
    Setting(Node),
    Model {
        doc: Node,
        /// A NULL constant if the document is an array. For a search, it may be the search.
        analyzer: Node,
        scoring: Option<Scoring>,
    },
}

/// For a function that weighs only the terms that it is given.
#[derive(Clone, Copy)]
pub struct Scoring {
    /// `None` if it or the weighting changes as the statement runs.
    pub term: Option<Node>,
    /// A NULL constant if it changes.
    pub weighting: Node,
}

impl Scoring {
    pub fn map(self, change: impl Fn(Node) -> Node) -> Self {
        Self { term: self.term.map(&change), weighting: change(self.weighting) }
    }
}

/// A function that has an argument named `doc`, and a twin that takes a model after that one and
/// no `analyzer`.
pub struct Overload {
    pub schema: Schema,
    id: Oid,
    signature: Signature,
    doc: usize,
    analyzer: Option<usize>,
    /// The places of `term` and `weighting`, if it has both.
    scoring: Option<(usize, usize)>,
    /// Whether its first argument is a search, which stands for `analyzer` too.
    has_search: bool,
}

impl Overload {
    pub fn of(schema: Schema, id: Oid) -> Option<Self> {
        let signature = Signature::of(id);
        let place = |name| signature.position(name);
        let (doc, analyzer, scoring) =
            (place(c"doc")?, place(c"analyzer"), place(c"term").zip(place(c"weighting")));
        let has_search = catalog::is_our_type(signature.types[0], c"tfidf_query");
        Some(Self { schema, id, signature, doc, analyzer, scoring, has_search })
    }

    /// `(SELECT marker(…))`.
    fn marker(&self, question: Question) -> Node {
        let mut arguments: Vec<Node> = self.signature.types.iter().map(|&id| null(id)).collect();
        let result = match question {
            Question::Setting(setting) => {
                arguments[0] = setting;
                TEXTOID
            }
            Question::Model { doc, analyzer, scoring } => {
                arguments[self.doc] = doc;
                self.analyzer
                    .or(self.has_search.then_some(0))
                    .inspect(|&at| arguments[at] = analyzer);
                if let Some(((term_at, weighting_at), scoring)) = self.scoring.zip(scoring) {
                    scoring.term.inspect(|&term| arguments[term_at] = term);
                    arguments[weighting_at] = scoring.weighting;
                }
                self.schema.model_type
            }
        };
        Query::empty()
            .selecting([expression::call(self.id, result, list(arguments).moved_in(1))])
            .as_scalar()
    }

    /// What a call asks, if it is a marker.
    pub fn question_in(&self, call: FuncExpr) -> Option<Question> {
        let arguments = || call.args().moved_in(-1).iter().collect::<Vec<_>>();
        match call.funcresulttype() {
            TEXTOID => Some(Question::Setting(arguments()[0])),
            result if result == self.schema.model_type => {
                let arguments = arguments();
                let is_given = |term: &Node| !term.cast().is_some_and(Const::constisnull);
                let scoring = self.scoring.map(|(term, weighting)| Scoring {
                    term: Some(arguments[term]).filter(is_given),
                    weighting: arguments[weighting],
                });
                Some(self.question(&arguments, scoring))
            }
            _ => None,
        }
    }

    fn question(&self, arguments: &[Node], scoring: Option<Scoring>) -> Question {
        if self.has_search {
            // Which terms its words may be is known only when it runs.
            let scoring = Some(Scoring { term: None, weighting: null(TEXTOID) });
            let analyzer = searches::analyzer_source(self.schema, arguments[0]);
            return Question::Model { doc: arguments[self.doc], analyzer, scoring };
        }
        let analyzer = self.analyzer.map_or_else(|| null(TEXTOID), |at| arguments[at]);
        Question::Model { doc: arguments[self.doc], analyzer, scoring }
    }

    /// The call of the twin, with what `ask` gives for its model and for any setting that it shares.
    pub fn with_model(&self, call: FuncExpr, ask: impl Fn(Question) -> Node) -> Node {
        let call = call.deep_copy();
        let (mut arguments, mut types): (Vec<Node>, _) =
            (call.args().iter().collect(), self.signature.types.clone());
        if all::<Var>(arguments[self.doc]).is_empty()
            && !all::<Var>(arguments[0]).is_empty()
            && !self.has_search
            && !arguments[self.doc].has_sublink()
        {
            let cause = "The first argument is a column and the document, which comes second, is not. Are they swapped?";
            super::no_corpus(cause).raise();
        }
        let scoring = self.scoring.map(|(term, weighting)| {
            let mut fixed = |at: usize| {
                let setting =
                    Some(arguments[at]).filter(|&setting| is_statement_constant(setting))?;
                if setting.has_sublink() {
                    arguments[at] = ask(Question::Setting(setting));
                }
                Some(setting)
            };
            let weighting = fixed(weighting);
            Scoring {
                term: weighting.and_then(|_| fixed(term)),
                weighting: weighting.unwrap_or_else(|| null(TEXTOID)),
            }
        });
        let model = ask(self.question(&arguments, scoring));
        if let Some(at) = self.analyzer {
            arguments.remove(at);
            types.remove(at);
        }
        arguments.insert(self.doc + 1, model);
        types.insert(self.doc + 1, self.schema.model_type);
        call.set_funcid(self.schema.overload(self.signature.name.as_c_str(), &types));
        call.set_args(list(arguments));
        call.into()
    }

    /// The call of the twin, with markers.
    pub fn with_markers(&self, call: FuncExpr) -> Node {
        let marked = self.with_model(call, |question| self.marker(question));
        // A set is only ever simplified under its own query's state, or before it is pulled up.
        let is_seen_again = |twin: FuncExpr| {
            twin.funcretset() || catalog::support_of(twin.funcid()) != Oid::INVALID
        };
        if marked.cast().is_some_and(is_seen_again) {
            marked
        } else {
            expression::either(marked, reminder(self.schema))
        }
    }
}

/// A call that is always NULL, and that tells whichever query simplifies it that it has subqueries.
/// It stands beside a call that has no support function to do so.
fn reminder(schema: Schema) -> Node {
    let no_model = Query::empty().selecting([null(schema.model_type)]).as_scalar();
    schema.call(SCORE, [null(TEXTOID), null(TEXTOID), no_model, null(TEXTOID)])
}

/// The overload and the question, if `node` is a marker's subquery.
fn marker_in(schema: Schema, node: Node) -> Option<(Overload, Question)> {
    let link = node
        .cast::<SubLink>()
        .filter(|link| link.subLinkType() == pg_sys::SubLinkType::EXPR_SUBLINK)?;
    let call = link.subselect().cast::<Query>()?.targetList().nth(0)?.expr().cast::<FuncExpr>()?;
    let support = schema.overload(c"tfidf_support", &[pg_sys::INTERNALOID]);
    let overload = (catalog::support_of(call.funcid()) == support
        && super::lacks_model(call.funcid()))
    .then(|| Overload::of(schema, call.funcid()))??;
    let question = overload.question_in(call)?;
    Some((overload, question))
}

/// The call as it was written, if `node` is what [`Overload::with_markers`] gave.
pub fn unmarked(schema: Schema, node: Node) -> Option<Node> {
    if let Some([call, second]) =
        node.cast::<CoalesceExpr>().and_then(|either| either.args().to_array())
    {
        return (second.is::<FuncExpr>() && second.equals(reminder(schema)))
            .then(|| unmarked(schema, call))?;
    }
    let call = node.cast::<FuncExpr>().filter(|call| !catalog::is_built_in(call.funcid()))?;
    let (mut arguments, mut written) = (Vec::new(), None);
    for argument in call.args().iter() {
        match marker_in(schema, argument) {
            Some((overload, Question::Model { analyzer, .. })) => {
                written = Some((overload, analyzer))
            }
            Some((_, Question::Setting(setting))) => arguments.push(setting),
            None => arguments.push(argument),
        }
    }
    let (overload, analyzer) = written?;
    overload.analyzer.inspect(|&at| arguments.insert(at, analyzer));
    let call = call.deep_copy();
    call.set_funcid(overload.id);
    call.set_args(list(arguments));
    Some(call.into())
}
