//! What can go wrong in analysis, models and scoring. `pg/error.rs` words each case.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq)]
pub enum Error {
    /// `name` is not one of the `choices` for `what`.
    UnknownName {
        what: &'static str,
        name: String,
        choices: Vec<&'static str>,
    },
    /// The JSON of an analyzer or a weighting does not parse.
    BadSettings {
        what: &'static str,
        cause: String,
    },
    /// An argument or setting has a value that `rule` forbids.
    BadValue {
        name: &'static str,
        rule: String,
    },
    /// Something is larger than a stated limit.
    TooLarge {
        what: &'static str,
        limit: String,
    },
    BadPattern {
        cause: String,
    },
    /// A model or vector that we did not write.
    Corrupt {
        what: &'static str,
        cause: String,
    },
    /// A format version or analysis revision from a later release.
    Unsupported {
        what: &'static str,
        found: u64,
    },
    AnalyzerMismatch {
        left: String,
        right: String,
    },
    /// A text document met a model made from arrays.
    TextForArrayModel,
    /// A pruned model cannot take part in `operation`.
    Pruned {
        operation: &'static str,
    },
    /// Phrases were asked of a model that counts single words.
    NoNgrams,
    /// A subtraction would leave counts that no corpus has.
    NotAPart {
        cause: String,
    },
    /// A function of one term got text that analyses into several.
    SeveralTerms {
        text: String,
        terms: usize,
    },
    DimensionMismatch {
        left: u32,
        right: u32,
    },
    /// Two vectors of as many dimensions, whose features stand for different terms.
    VocabularyMismatch,
    /// Features and weights that make no vector.
    BadEntries {
        cause: String,
    },
    /// A field that makes no document.
    BadField {
        cause: String,
    },
    /// A setting of a window function differs between the rows of a partition.
    VariesInPartition {
        name: &'static str,
    },
}

impl Error {
    pub fn bad_value(name: &'static str, rule: impl Into<String>) -> Self {
        Self::BadValue { name, rule: rule.into() }
    }

    pub fn too_large(what: &'static str, limit: impl ToString) -> Self {
        Self::TooLarge { what, limit: limit.to_string() }
    }

    pub fn corrupt(what: &'static str, cause: impl ToString) -> Self {
        Self::Corrupt { what, cause: cause.to_string() }
    }
}
