//! The one vocabulary of results, shared by evidence, thoughts and gates.

use serde::{Deserialize, Serialize};

/// The result of a check. Only something that casebook computed or ran is `Passed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// It held.
    Passed,
    /// It did not hold.
    Failed,
    /// It could not be decided, or there was nothing to decide.
    Unchecked,
    /// The source has changed since.
    Stale,
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Unchecked => "unchecked",
            Self::Stale => "stale",
        })
    }
}

impl Verdict {
    /// `Passed` or `Failed`.
    pub fn of(holds: bool) -> Self {
        if holds { Self::Passed } else { Self::Failed }
    }
}
