//! A step as it is stored.

use core_store::{Timestamp, Verdict};
use serde::{Deserialize, Serialize};

use crate::{Details, Finding};

/// A step within its session: `t1`.
pub type StepId = core_store::ShortId<'t'>;

/// One step of reasoning. Its text and checks never change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// Its id. Everything that it refers to has a lower one.
    pub id: StepId,
    /// When it was added.
    pub at: Timestamp,
    /// The name of its branch.
    pub branch: String,
    /// The step that it follows.
    pub parent: Option<StepId>,
    /// How many steps lie between it and the root, counting the root.
    pub height: u64,
    /// All that was written.
    pub text: String,
    /// What was said besides.
    #[serde(default)]
    pub details: Details,
    /// The step that it replaces.
    pub revises: Option<StepId>,
    /// Every step that was written to replace it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub revised_by: Vec<StepId>,
    /// What the checks found when it was added.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// Whether it is part of the reasoning now.
    pub standing: Standing,
    /// Why it was kept although it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overridden: Option<String>,
}

/// Whether a step is part of the reasoning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Standing {
    /// It is.
    Current,
    /// It failed a check, and awaits a decision.
    Pending,
    /// A revision has replaced it.
    Revised,
    /// It failed a check, and the reasoning went another way.
    SetAside,
}

impl std::fmt::Display for Standing {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Current => "current",
            Self::Pending => "pending",
            Self::Revised => "revised",
            Self::SetAside => "set aside",
        })
    }
}

/// One failure outweighs everything, and nothing passes while part of it is stale.
pub(crate) fn verdict_of(findings: &[Finding]) -> Verdict {
    let mut ranked = [Verdict::Failed, Verdict::Stale, Verdict::Passed].into_iter();
    let found = ranked.find(|verdict| findings.iter().any(|finding| finding.verdict == *verdict));
    found.unwrap_or(Verdict::Unchecked)
}
