//! The SQL functions and types. Each converts its arguments, calls the core and converts back.
//!
//! A NULL setting means its default in the DDL. The planner has turned each call that needs a corpus
//! and has no model into one with a model.

mod aggregates;
pub mod arguments;
pub mod cached;
mod comparing;
pub mod fields;
mod indexed;
mod inspect;
mod mining;
pub mod model_argument;
mod models;
pub mod scores;
pub mod searches;
mod settings;
mod stored_model;
mod table;
mod vector_sums;
mod vectors;
mod windows;
