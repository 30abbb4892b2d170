//! Ordering by a score after arithmetic with an included column: scalings, and then additions.
//!
//! The host works out the operands for each distinct value. The steps are those of the query, on the
//! same numbers, so the results have its bits. No step lowers a result when the score rises, so the
//! largest operands say how high a score an entry needs.

use std::rc::Rc;

use super::values::Entries;
use crate::index::Result;
use crate::interrupt;

pub const MAX_STEPS: usize = 4;
/// Far more than rounding can change a result, as a share of it.
const SLACK: f64 = 1e-9;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Step {
    Multiply,
    Divide,
    Add,
    Subtract,
}

impl Step {
    pub fn is_scaling(self) -> bool {
        matches!(self, Self::Multiply | Self::Divide)
    }

    #[inline]
    fn apply(self, value: f64, operand: f64) -> f64 {
        match self {
            Self::Multiply => value * operand,
            Self::Divide => value / operand,
            Self::Add => value + operand,
            Self::Subtract => value - operand,
        }
    }

    /// Whether it keeps the order of scores.
    fn allows(self, operand: f64) -> bool {
        operand.is_finite()
            && (!self.is_scaling() || operand > 0.0 || self == Self::Multiply && operand == 0.0)
    }
}

#[derive(Clone, Copy)]
pub enum Operands {
    /// One for each step.
    Known([f64; MAX_STEPS]),
    /// Its entries come after all others.
    Last,
    /// Its entries have no place that the index can tell.
    Unknown,
}

type OperandsOf = dyn FnMut(Option<&[u8]>) -> Operands;

pub struct Boost {
    /// `None` if all entries have the same operands.
    pub column: Option<u8>,
    /// No scaling follows an addition.
    pub steps: Vec<Step>,
    pub operands: Box<OperandsOf>,
}

/// A boost, for the docs of one part.
#[derive(Default)]
pub struct Factors {
    steps: Vec<Step>,
    ids: Option<Rc<Vec<u32>>>,
    /// By value.
    operands: Vec<Operands>,
    /// The most that the scalings multiply a score by.
    scale: f64,
    /// The highest result of a score of 0, and the most that rounding adds to any.
    pub of_zero: f64,
    error: f64,
}

impl Boost {
    pub(super) fn factors(&mut self, entries: Entries, part: usize) -> Result<Factors> {
        let column = self.column.map(|column| entries.column(part, column)).transpose()?;
        let mut factors =
            Factors { steps: self.steps.clone(), of_zero: f64::NEG_INFINITY, ..Factors::default() };
        for id in 0..column.as_ref().map_or(1, |column| column.values.count()) {
            interrupt::check_every(id as usize);
            let mut operands =
                (self.operands)(column.as_ref().and_then(|column| column.values.get(id)));
            if let Operands::Known(known) = operands {
                let steps = || self.steps.iter().copied().zip(known);
                if steps().all(|(step, operand)| step.allows(operand)) {
                    let scalings = steps().filter(|(step, _)| step.is_scaling());
                    let additions = steps().filter(|(step, _)| !step.is_scaling());
                    factors.scale = factors
                        .scale
                        .max(scalings.fold(1.0, |scale, (step, by)| step.apply(scale, by)));
                    factors.error = factors
                        .error
                        .max(additions.map(|(_, operand)| operand.abs() * SLACK).sum());
                    factors.of_zero = factors.of_zero.max(factors.apply(0.0, operands));
                } else {
                    operands = Operands::Unknown;
                }
            }
            factors.operands.push(operands);
        }
        Ok(Factors { ids: column.map(|column| column.ids), ..factors })
    }
}

impl Factors {
    /// Those that leave a score as it is.
    pub fn none() -> Self {
        Self { operands: vec![Operands::Known([0.0; MAX_STEPS])], scale: 1.0, ..Self::default() }
    }

    #[inline]
    fn operands(&self, doc: u32) -> Operands {
        self.operands[self.ids.as_ref().map_or(0, |ids| ids[doc as usize] as usize)]
    }

    #[inline]
    fn apply(&self, score: f64, operands: Operands) -> f64 {
        match operands {
            Operands::Known(operands) => self
                .steps
                .iter()
                .zip(operands)
                .fold(score, |value, (step, operand)| step.apply(value, operand)),
            _ => f64::NEG_INFINITY,
        }
    }

    #[inline]
    pub fn result(&self, score: f64, doc: u32) -> f64 {
        self.apply(score, self.operands(doc))
    }

    /// No lower score has a result as high as `bar`.
    #[inline]
    pub fn least_score(&self, bar: f64) -> f64 {
        let needed = (bar - self.of_zero - self.error - bar.abs() * SLACK) / self.scale;
        // An infinity can leave no number, and then any score may do.
        if needed > 0.0 { needed } else { 0.0 }
    }

    pub fn has_unknown(&self) -> bool {
        self.operands.iter().any(|operands| matches!(operands, Operands::Unknown))
    }

    pub fn is_unknown(&self, doc: u32) -> bool {
        matches!(self.operands(doc), Operands::Unknown)
    }
}
