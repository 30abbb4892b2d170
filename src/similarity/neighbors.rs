//! The rows that are most like each row.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::join::{Goal, search_all};
use super::points::Points;
use super::{Corpus, Threshold};
use crate::interrupt;
use crate::scoring::Weighting;

/// The best rows so far.
struct Best<'a> {
    members: &'a Members,
    size: usize,
    floor: f64,
    /// The bits of a cosine, which sort as it does, and a row. The worst is on top.
    rows: BinaryHeap<(Reverse<u64>, u32)>,
}

impl Goal for Best<'_> {
    const SLACK: f64 = 0.4;

    #[inline]
    fn floor(&self) -> f64 {
        self.floor
    }

    fn wanted(&self) -> Option<usize> {
        Some(self.size)
    }

    fn offer(&mut self, point: u32, cosine: f64) {
        for &row in self.members.of(point) {
            let ranked = (Reverse(cosine.to_bits()), row);
            if self.rows.len() < self.size {
                self.rows.push(ranked);
            } else if let Some(mut worst) = self.rows.peek_mut().filter(|worst| ranked < **worst) {
                *worst = ranked;
            } else {
                break;
            }
        }
        if let Some((worst, _)) = self.rows.peek().filter(|_| self.rows.len() == self.size) {
            self.floor = f64::from_bits(worst.0);
        }
    }
}

/// The rows of each point, in order.
struct Members {
    starts: Vec<u32>,
    rows: Vec<u32>,
}

impl Members {
    fn new(points: &Points) -> Self {
        let rows = (0..points.rows.len()).filter_map(|row| {
            interrupt::check_every(row);
            Some((row as u32, points.of_row(row)? as usize))
        });
        let mut starts = vec![0; points.count() + 1];
        rows.clone().for_each(|(_, point)| starts[point] += 1);
        (1..starts.len()).for_each(|point| starts[point] += starts[point - 1]);
        // Each start is now an end, and moves down as its rows are put in.
        let mut members = vec![0; starts[points.count()] as usize];
        for (row, point) in rows.rev() {
            starts[point] -= 1;
            members[starts[point] as usize] = row;
        }
        Self { starts, rows: members }
    }

    fn of(&self, point: u32) -> &[u32] {
        &self.rows[self.starts[point as usize] as usize..self.starts[point as usize + 1] as usize]
    }
}

pub struct Neighbors {
    /// For each row, its point.
    points: Vec<Option<u32>>,
    /// For each point, the place in `best` of its best rows. They may include the row that asks.
    places: Vec<Range<usize>>,
    best: Vec<u32>,
    top: usize,
}

impl Neighbors {
    pub fn new(corpus: Corpus, weighting: Weighting, top: usize, threshold: Threshold) -> Self {
        let (points, Threshold(floor)) = (Points::new(corpus, weighting), threshold);
        let members = &Members::new(&points);
        let start = |point| {
            let is_shared = members.of(point).len() > 1;
            let size = top.saturating_add(usize::from(is_shared));
            let mut best = Best { members, size, floor, rows: BinaryHeap::new() };
            let inner = if is_shared { points.inner_cosine(point) } else { 0.0 };
            if inner > 0.0 && inner >= floor {
                best.offer(point, inner);
            }
            best
        };
        let (mut places, mut best) = (vec![0..0; points.count()], Vec::new());
        if top > 0 {
            search_all(&points, floor, start, |point, found| {
                places[point as usize] = best.len()..best.len() + found.rows.len();
                best.extend(found.rows.into_sorted_vec().into_iter().map(|(_, row)| row));
            });
        }
        let points = (0..points.rows.len()).map(|row| points.of_row(row)).collect();
        Self { points, places, best, top }
    }

    /// The other rows with the highest cosines, best first. Of those that tie, the earlier comes first.
    pub fn of(&self, row: usize) -> Vec<u32> {
        let place = self.points[row].map_or(0..0, |point| self.places[point as usize].clone());
        let others = self.best[place].iter().copied().filter(|&other| other as usize != row);
        others.take(self.top).collect()
    }
}
