//! A line of reasoning that tests one idea.

use core_store::Timestamp;
use serde::{Deserialize, Serialize};

use crate::StepId;

/// The branch that a log starts on. It is never resolved.
pub const MAIN: &str = "main";

/// A named run of steps.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Branch {
    /// Its name, as first written. Letter case does not tell branches apart.
    pub name: String,
    /// The step that it starts after.
    pub origin: Option<StepId>,
    /// The branch that it leaves; none for [`MAIN`].
    pub parent: Option<String>,
    /// How many branches lie between it and [`MAIN`], counting itself.
    pub depth: u32,
    /// What it tests.
    pub hypothesis: Option<String>,
    /// What would confirm that.
    pub criteria: Option<String>,
    /// The step that its next one follows. A pending step is not the tip.
    pub tip: Option<StepId>,
    /// The height that its next step will have.
    pub(crate) tip_height: u64,
    /// How many steps it has.
    pub steps: u64,
    /// How it ended. Another step reopens it.
    pub resolution: Option<Resolution>,
}

/// How a branch ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Resolution {
    /// What became of its hypothesis.
    pub outcome: Outcome,
    /// The step that says why.
    pub step: StepId,
    /// When.
    pub at: Timestamp,
}

/// What became of a hypothesis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// It was right.
    Confirmed,
    /// It was wrong.
    Refuted,
    /// It was left undecided.
    Abandoned,
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Confirmed => "confirmed",
            Self::Refuted => "refuted",
            Self::Abandoned => "abandoned",
        })
    }
}

impl Branch {
    pub(crate) fn main() -> Self {
        Self { name: MAIN.into(), ..Self::default() }
    }

    /// Whether it awaits a resolution.
    pub fn is_open(&self) -> bool {
        self.parent.is_some() && self.resolution.is_none()
    }

    /// Whether it was refuted or abandoned.
    pub fn is_ruled_out(&self) -> bool {
        self.resolution.as_ref().is_some_and(|end| end.outcome != Outcome::Confirmed)
    }
}
