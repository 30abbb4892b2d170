//! Weightings: the formulas for tf, idf and the norm, their presets and their JSON.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::settings::{self, choose};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Tf {
    Share,
    Bm25,
    Sublinear,
    Count,
    Binary,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Idf {
    Classic,
    Bm25,
    Sklearn,
    Gensim,
    Spark,
    One,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Norm {
    None,
    L1,
    L2,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Weighting {
    tf: Tf,
    idf: Idf,
    norm: Norm,
    epsilon: f64,
    k1: f64,
    b: f64,
}

const PRESETS: [(&str, Weighting); 6] = [
    ("classic", Weighting::CLASSIC),
    ("bm25", Weighting::of(Tf::Bm25, Idf::Bm25, Norm::None)),
    ("sublinear", Weighting::of(Tf::Sublinear, Idf::Sklearn, Norm::L2)),
    ("sklearn", Weighting::of(Tf::Count, Idf::Sklearn, Norm::L2)),
    ("gensim", Weighting::of(Tf::Count, Idf::Gensim, Norm::L2)),
    ("spark", Weighting::of(Tf::Count, Idf::Spark, Norm::None)),
];
const MAX_K1: f64 = 1000.0;

/// A preset and the parts that differ from it: the JSON form.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WeightingSettings {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preset: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tf: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idf: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub norm: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epsilon: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub k1: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub b: Option<f64>,
}

impl WeightingSettings {
    /// Reads a preset's name or JSON.
    pub fn parse(text: &str) -> Result<Self> {
        settings::read("weighting", text)
    }

    /// These settings, with `changes` on top.
    pub fn with(self, changes: Self) -> Self {
        Self {
            preset: self.preset,
            tf: changes.tf.or(self.tf),
            idf: changes.idf.or(self.idf),
            norm: changes.norm.or(self.norm),
            epsilon: changes.epsilon.or(self.epsilon),
            k1: changes.k1.or(self.k1),
            b: changes.b.or(self.b),
        }
    }

    /// The JSON, if the settings make a weighting.
    pub fn to_json(&self) -> Result<String> {
        self.build()?;
        Ok(serde_json::to_string(self).expect("settings are plain data"))
    }

    fn build(&self) -> Result<Weighting> {
        let presets = PRESETS.into_iter();
        let preset = self.preset.as_deref().unwrap_or("classic");
        let mut built = choose("weighting", preset, presets.clone())?;
        if let Some(name) = &self.tf {
            let others = [("count", Tf::Count), ("binary", Tf::Binary)];
            built.tf = choose("tf", name, presets.clone().map(|(n, w)| (n, w.tf)).chain(others))?;
        }
        if let Some(name) = &self.idf {
            let others = [("none", Idf::One)];
            built.idf = choose("idf", name, presets.map(|(n, w)| (n, w.idf)).chain(others))?;
        }
        if let Some(name) = &self.norm {
            let norms = [("none", Norm::None), ("l1", Norm::L1), ("l2", Norm::L2)];
            built.norm = choose("norm", name, norms.into_iter())?;
        }
        let require = |name, holds: bool, rule: &str| {
            if holds { Ok(()) } else { Err(Error::bad_value(name, rule)) }
        };
        if let Some(epsilon) = self.epsilon {
            require(
                "epsilon",
                (0.0..1.0).contains(&epsilon),
                &format!("must be at least 0 and below 1, not {epsilon}"),
            )?;
            let applies = built.idf == Idf::Classic || epsilon == 0.0;
            require("epsilon", applies, "applies only to the classic idf")?;
            built.epsilon = epsilon;
        }
        let parameters = [("k1", self.k1, MAX_K1, &mut built.k1), ("b", self.b, 1.0, &mut built.b)];
        for (name, value, most, field) in parameters {
            let Some(value) = value else { continue };
            require(
                name,
                (0.0..=most).contains(&value),
                &format!("must be from 0 to {most}, not {value}"),
            )?;
            require(name, built.tf == Tf::Bm25, "applies only to the bm25 tf")?;
            *field = value;
        }
        Ok(built)
    }
}

impl Weighting {
    pub const CLASSIC: Self = Self::of(Tf::Share, Idf::Classic, Norm::None);

    const fn of(tf: Tf, idf: Idf, norm: Norm) -> Self {
        Self { tf, idf, norm, epsilon: 0.0, k1: 1.2, b: 0.75 }
    }

    /// Reads a preset's name or JSON.
    pub fn parse(text: &str) -> Result<Self> {
        WeightingSettings::parse(text)?.build()
    }

    /// Whether a term's weight depends on the document's other terms.
    pub fn has_norm(&self) -> bool {
        self.norm != Norm::None
    }

    pub fn has_l2_norm(&self) -> bool {
        self.norm == Norm::L2
    }

    pub fn with_l2_norm(self) -> Self {
        Self { norm: Norm::L2, ..self }
    }

    /// Whether the length changes a document's tfs by more than one factor for them all.
    pub fn saturates(&self) -> bool {
        self.tf == Tf::Bm25
    }

    /// Tells weightings apart.
    pub fn bits(&self) -> [u64; 4] {
        let formulas = u32::from_le_bytes([self.tf as u8, self.idf as u8, self.norm as u8, 0]);
        [formulas.into(), self.epsilon.to_bits(), self.k1.to_bits(), self.b.to_bits()]
    }

    /// Never falls as `count` rises, and never rises with `length` (rounding aside).
    #[inline]
    pub fn tf(&self, count: u32, length: u32, mean_length: f64) -> f64 {
        if count == 0 {
            return 0.0;
        }
        let (count, length) = (f64::from(count), f64::from(length));
        match self.tf {
            Tf::Share => count / length,
            Tf::Bm25 => {
                // A corpus of empty documents has no typical length to compare with.
                let stretch =
                    if mean_length > 0.0 { self.b * length / mean_length } else { self.b };
                count * (self.k1 + 1.0) / (count + self.k1 * (1.0 - self.b + stretch))
            }
            Tf::Sublinear if count > 1.0 => 1.0 + count.ln(),
            Tf::Count => count,
            Tf::Sublinear | Tf::Binary => 1.0,
        }
    }

    /// The idf of a term found in `df` of `docs` documents, where 0 counts as 1.
    pub fn idf(&self, docs: u64, df: u64) -> f64 {
        if docs == 0 {
            return 0.0;
        }
        let (n, df) = (docs as f64, df.clamp(1, docs) as f64);
        match self.idf {
            Idf::Classic => (n / (df - self.epsilon)).ln(),
            Idf::Bm25 => (1.0 + (n - df + 0.5) / (df + 0.5)).ln(),
            Idf::Sklearn => ((1.0 + n) / (1.0 + df)).ln() + 1.0,
            Idf::Gensim => (n / df).log2(),
            Idf::Spark => ((n + 1.0) / (df + 1.0)).ln(),
            Idf::One => 1.0,
        }
    }

    /// What to divide a document's weights by. Never 0.
    pub fn norm(&self, weights: impl Iterator<Item = f64>) -> f64 {
        let norm = match self.norm {
            Norm::None => 1.0,
            Norm::L1 => weights.sum(),
            Norm::L2 => weights.map(|weight| weight * weight).sum::<f64>().sqrt(),
        };
        if norm > 0.0 { norm } else { 1.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn weighting(text: &str) -> Weighting {
        Weighting::parse(text).unwrap()
    }

    #[test]
    fn formulas_give_the_worked_figures() {
        let figures = [
            (weighting("classic").idf(100, 80), 0.223144),
            (weighting(r#"{"epsilon": 0.5}"#).idf(3, 3), 0.182322),
            (weighting("spark").idf(4, 2), 0.510826),
            (weighting("gensim").idf(8, 1), 3.0),
            (weighting("sklearn").idf(3, 3), 1.0),
            (weighting("bm25").idf(4, 1) * weighting("bm25").tf(1, 2, 1.0), 0.854432),
            (weighting("sublinear").tf(3, 9, 1.0), 2.098612),
        ];
        for (got, expected) in figures {
            assert!((got - expected).abs() < 5e-7, "{got} is not {expected}");
        }
    }

    #[test]
    fn settings_out_of_range_or_without_effect_are_refused() {
        for text in [
            r#"{"epsilon": 1}"#,
            r#"{"epsilon": -0.1}"#,
            r#"{"k1": 2}"#,
            r#"{"preset": "bm25", "b": 1.5}"#,
            r#"{"preset": "bm25", "epsilon": 0.5}"#,
        ] {
            assert!(matches!(Weighting::parse(text), Err(Error::BadValue { .. })), "{text}");
        }
    }
}
