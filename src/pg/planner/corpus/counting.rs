//! A call's model from an aggregate over its corpus.

use pgrx::pg_sys::TEXTOID;

use super::super::schema::{COUNT_ALL, COUNT_TERM, ENTER, LEAVE, Schema, seal};
use super::super::wanted::has_norm;
use super::marker::Scoring;
use super::shared;
use super::trace::Corpus;
use crate::error::Result;
use crate::pg::sys::catalog;
use crate::pg::sys::error::ContextLine;
use crate::pg::sys::expression::{self, Node, Tree, Var};
use crate::pg::sys::handle::list;
use crate::pg::sys::parameter::{Passed, Seal};
use crate::pg::sys::planner::Root;
use crate::pg::sys::query::Query;

/// What one call needs to know of its corpus. The settings have one value for the whole statement,
/// and no subquery is left in them.
pub struct Need {
    /// The state of the call's query.
    pub root: Root,
    pub schema: Schema,
    pub corpus: Corpus,
    pub analyzer: Node,
    pub scoring: Option<Scoring>,
}

impl Need {
    /// The term and the weighting, if the counts of just the terms asked for may be enough.
    pub fn scoring_without_norm(&self) -> Option<Scoring> {
        let scoring = self.scoring?;
        match has_norm(scoring.weighting) {
            Some(true) => None,
            // Any weighting without a norm needs the same counts.
            Some(false) => Some(Scoring { weighting: expression::null(TEXTOID), ..scoring }),
            None => Some(scoring),
        }
    }

    /// The model, counted from the rows of `reading`.
    pub fn counted(&self, reading: Query) -> Node {
        let whole = self.counting(reading.deep_copy(), None);
        let only = self
            .scoring_without_norm()
            .and_then(|scoring| Some([scoring.term?, scoring.weighting]));
        let needed = if only.is_some() { self.counting(reading, only) } else { whole };
        // Equal calls must get one model, so that PostgreSQL finds them equal.
        let planned =
            [needed, whole].into_iter().find_map(|query| shared::planned_model(self.root, query));
        planned.unwrap_or_else(|| shared::model(self.root, needed, Query::rewritten))
    }

    /// Makes `query` count the corpus: all its terms, or `only` those of a term under a weighting.
    fn counting(&self, mut query: Query, only: Option<[Node; 2]>) -> Query {
        let (last, earlier) = self.corpus.stages.split_last().expect("the document is a stage");
        for stage in earlier {
            query.selecting(stage.iter().map(|value| self.explained(value)));
            // `OFFSET 0` keeps the planner from writing the stages into one another.
            query.set_limitOffset(Some(expression::bigint(0)));
            query = Query::over(query.as_entry());
        }
        let mut arguments: Vec<Node> = last.iter().map(|doc| self.explained(doc)).collect();
        if catalog::is_document_type(arguments[0].type_id()) || only.is_some() {
            arguments.push(self.analyzer);
        }
        arguments.extend(only.into_iter().flatten());
        let types: Vec<_> = arguments.iter().map(|argument| argument.type_id()).collect();
        let function =
            self.schema.overload(if only.is_some() { COUNT_TERM } else { COUNT_ALL }, &types);
        query.set_hasAggs(true);
        query.selecting([expression::aggregate(function, self.schema.model_type, &arguments)])
    }

    /// `value`, with a line of context should it fail on a row that the user's WHERE leaves out.
    fn explained(&self, value: Node) -> Node {
        if value.bare().is::<Var>() {
            return value;
        }
        let arguments = [self.schema.call(ENTER, [seal()]), value];
        expression::call(self.schema.id_of(LEAVE), value.type_id(), list(arguments))
    }
}

sql_functions!(
    fn tfidf_internal_enter(_seal: Seal) -> Result<ContextLine> {
        Ok(ContextLine::push(
            c"tfidf reading its corpus, which includes the rows that WHERE leaves out",
        ))
    }

    fn tfidf_internal_leave(line: Option<ContextLine>, value: Passed) -> Result<Passed> {
        line.into_iter().for_each(ContextLine::pop);
        Ok(value)
    }
);
