//! Reading an index. Each question is a method of a [`view::View`].

pub mod boost;
pub mod check;
mod counts;
pub mod cursor;
mod forms;
mod heads;
pub mod hidden;
pub mod matching;
pub mod maxscore;
pub mod normed;
pub mod ranking;
pub mod rows;
pub mod scope;
pub mod scores;
mod searching;
mod spellings;
pub mod statistics;
pub mod values;
pub mod view;
mod vocabulary;
mod words;
