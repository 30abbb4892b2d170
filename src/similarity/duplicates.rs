//! Groups of rows that a chain of high cosines links.
//!
//! A group is flooded from its first point. Each point leaves the join as soon as it is found, so a
//! pair is looked at once, and a large group of near copies does not cost the square of its size.

use super::join::{Goal, Pruning};
use super::points::Points;
use super::{Corpus, Threshold};
use crate::interrupt;
use crate::scoring::Weighting;

/// The points of one group, in the order in which they were found.
struct Group {
    threshold: f64,
    points: Vec<u32>,
}

impl Goal for Group {
    const SLACK: f64 = 0.75;

    fn floor(&self) -> f64 {
        self.threshold
    }

    fn wanted(&self) -> Option<usize> {
        None
    }

    fn offer(&mut self, point: u32, _: f64) {
        self.points.push(point);
    }
}

/// For each point, the first point of its group. `None` if not even its own texts are linked.
fn leaders(points: &Points, threshold: f64) -> Vec<Option<u32>> {
    if threshold == 0.0 {
        return vec![Some(0); points.count()];
    }
    let (mut join, mut leaders) =
        (Pruning::new::<Group>(points, threshold), vec![None; points.count()]);
    let mut group = Group { threshold, points: Vec::new() };
    for first in 0..points.count() as u32 {
        if leaders[first as usize].is_some() {
            continue;
        }
        group.points.clear();
        group.points.push(first);
        let (mut searched, mut removed) = (0, 0);
        while let Some(&point) = group.points.get(searched) {
            group.points[removed..].iter().for_each(|&found| join.remove(found));
            (searched, removed) = (searched + 1, group.points.len());
            join.search(point, &mut group);
        }
        if group.points.len() > 1 || points.inner_cosine(first) >= threshold {
            group.points.iter().for_each(|&point| leaders[point as usize] = Some(first));
        }
    }
    leaders
}

/// Each row's group, unless its text is NULL. Groups are numbered from 1 in the order of the rows.
pub fn duplicates(corpus: Corpus, weighting: Weighting, threshold: Threshold) -> Vec<Option<u32>> {
    let mut points = Points::new(corpus, weighting);
    let leaders = leaders(&points, threshold.0);
    let (mut by_leader, mut by_text) = (vec![0; leaders.len()], vec![0; points.of_text.len()]);
    let mut groups = 0;
    for (step, row) in points.rows.iter_mut().flatten().enumerate() {
        interrupt::check_every(step);
        let text = *row as usize;
        let group = match leaders[points.of_text[text] as usize] {
            Some(leader) => &mut by_leader[leader as usize],
            None => &mut by_text[text],
        };
        if *group == 0 {
            groups += 1;
            *group = groups;
        }
        *row = *group;
    }
    points.rows
}
