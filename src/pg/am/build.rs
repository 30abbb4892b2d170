//! Building an index, in one process or in several.

use std::ffi::CStr;

use crate::analysis::Analyzer;
use crate::index::{self, Builder, Team};
use crate::pg::analyzers;
use crate::pg::index::{Index, label_for};
use crate::pg::sys::buffers::{Buffers, Writer};
use crate::pg::sys::documents::Visit;
use crate::pg::sys::error::or_raise;
use crate::pg::sys::parallel::Share;
use crate::pg::sys::scratch::Scratch;
use crate::pg::sys::{method, settings};

pub const PHASES: &[&CStr] = &[c"reading documents", c"writing postings"];

in_build_worker!(share);

pub fn alone(index: Index, pages: &Buffers, analyzer: &Analyzer, read: impl FnOnce(Visit)) {
    Scratch::with(|scratch| {
        let mut builder = Builder::new(pages, scratch, settings::maintenance_memory());
        fill(index, &mut builder, analyzer, read);
        index.expect(builder.finish(settings::random(), &label_for(analyzer)));
    });
}

/// Writes the segments of one process, and returns their description.
pub fn share(Share { index, analyzer, memory, team, read }: Share) -> Vec<u8> {
    let (index, pages) = (Index(index), index.pages_for(Writer::Build));
    let analyzer = or_raise(analyzers::analyzer(analyzer));
    Scratch::with(|scratch| {
        let mut builder = Builder::new(&pages, scratch, memory);
        fill(index, &mut builder, &analyzer, read);
        index.expect(builder.finish_share(team))
    })
}

pub fn join(index: Index, pages: &Buffers, analyzer: &Analyzer, team: &Team, shares: &[Vec<u8>]) {
    index.expect(index::join_shares(pages, team, shares, settings::random(), &label_for(analyzer)));
}

fn fill(index: Index, builder: &mut Builder, analyzer: &Analyzer, read: impl FnOnce(Visit)) {
    method::report_phase(0);
    read(&mut |tid, row| index.expect(builder.add(tid, row, analyzer)));
    method::report_phase(1);
}
