//! The rows of a corpus that a model's WHERE, or a row security policy, leaves.
//!
//! A plan passes one as a `bytea`: empty for all rows, or else a tag and then what it says.

use std::rc::Rc;

use foldhash::HashMap;
use pgrx::pg_sys::Oid;

use super::test::{Operand, Test};
use crate::index::{self, Entries, Filter, Rows, Scope, Tid};
use crate::interrupt;
use crate::pg::sys::heap::Heap;

/// Followed by a test and its operands, as JSON.
const PASSING: u8 = 1;
/// Followed by words of [`Rows`], each after the OID of its table: three native `u64`.
const LISTED: u8 = 2;

pub enum Subset {
    All,
    /// Those whose included columns pass.
    Passing(Filter),
    /// By table: row versions that the statement sees.
    Listed(HashMap<Oid, Rc<Rows>>),
}

impl Subset {
    pub fn write_passing(test: &Test, operands: &[Operand]) -> Vec<u8> {
        [vec![PASSING], serde_json::to_vec(&(test, operands)).expect("numbers make JSON")].concat()
    }

    pub fn write_listed(words: &[[u64; 3]]) -> Vec<u8> {
        [LISTED]
            .into_iter()
            .chain(words.as_flattened().iter().flat_map(|word| word.to_ne_bytes()))
            .collect()
    }

    /// The words that [`Self::write_listed`] was given.
    pub fn words(bytes: &[u8]) -> impl Iterator<Item = [u64; 3]> {
        let words = bytes.get(1..).unwrap_or_default().as_chunks::<8>().0;
        words.as_chunks::<3>().0.iter().map(|word| word.map(u64::from_ne_bytes))
    }

    /// `bytes` come from a plan.
    pub fn read(bytes: &[u8]) -> Self {
        match bytes.split_first() {
            None => Self::All,
            Some((&PASSING, json)) => {
                let (test, operands): (Test, Vec<Operand>) =
                    serde_json::from_slice(json).expect("the plan wrote it");
                Self::Passing(
                    test.filter(&|at| operands[at].clone(), &|_| None).expect("it has no words"),
                )
            }
            Some(_) => {
                let mut tables = HashMap::<Oid, Vec<_>>::default();
                Self::words(bytes).for_each(|[table, number, word]| {
                    tables.entry((table as u32).into()).or_default().push([number, word])
                });
                Self::Listed(
                    tables
                        .into_iter()
                        .map(|(table, words)| (table, Rows::new(words).into()))
                        .collect(),
                )
            }
        }
    }

    /// Its entries in an index on `heap`, unless that is all.
    pub fn scope(&self, entries: Entries, heap: Heap) -> index::Result<Option<Scope>> {
        match self {
            Self::All => Ok(None),
            Self::Passing(filter) => entries.select(filter).map(Some),
            Self::Listed(tables) => {
                let (mut scope, missing) =
                    entries.among(&tables.get(&heap.id()).cloned().unwrap_or_default())?;
                if !missing.words().is_empty() {
                    scope.unite(&entries.among(&roots_of(heap, &missing))?.0);
                }
                Ok(Some(scope))
            }
        }
    }

    /// What its rows of `heap` pass, as an index would be given them.
    pub fn filter(&self, heap: Heap) -> Filter {
        match self {
            Self::All => Filter::All(Vec::new()),
            Self::Passing(filter) => filter.clone(),
            Self::Listed(tables) => Filter::Rows(
                roots_of(heap, &tables.get(&heap.id()).cloned().unwrap_or_default()).into(),
            ),
        }
    }
}

/// The TIDs that indexes know these row versions by. One that was updated in place has no entry of its own.
fn roots_of(heap: Heap, rows: &Rows) -> Rows {
    let mut page = None;
    let root = |tid: Tid| {
        page.take_if(|(block, _)| *block != tid.block());
        let (_, roots) = page.get_or_insert_with(|| {
            interrupt::check();
            (tid.block(), heap.with_page(tid.block(), None, |page| page.roots()))
        });
        Tid::new(tid.block(), roots[usize::from(tid.offset()) - 1])
    };
    rows.iter().map(root).collect()
}
