//! Checks: the only way for a step to pass or fail.

use async_trait::async_trait;
use core_store::{Session, Verdict, shorten};
use serde::{Deserialize, Serialize};

use crate::{Result, Thought, arithmetic};

const SUBJECT_BYTES: usize = 500;

/// Decides something about a step by computing or running it.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait Check: Send + Sync {
    /// One finding for each claim in `thought` that this check knows how to judge. An error
    /// refuses the step.
    async fn check(&self, session: &Session, thought: &Thought) -> Result<Vec<Finding>>;
}

/// What was checked, how, and with what result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The kind of claim, such as `arithmetic` or `evidence`.
    pub domain: String,
    /// The claim.
    pub claim: String,
    /// How it was checked.
    pub method: String,
    /// The result.
    pub verdict: Verdict,
    /// What the check saw; for a failure, the issue.
    pub detail: String,
    /// How to mend a failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suggestion: Option<String>,
}

impl Finding {
    /// A finding with no suggestion.
    pub fn new(
        domain: impl Into<String>,
        claim: impl Into<String>,
        method: impl Into<String>,
        verdict: Verdict,
        detail: impl Into<String>,
    ) -> Self {
        let (domain, claim, method) = (domain.into(), claim.into(), method.into());
        Self { domain, claim, method, verdict, detail: detail.into(), suggestion: None }
    }
}

/// Recomputes the arithmetic in prose with exact fractions.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arithmetic;

impl Arithmetic {
    /// A finding for each calculation in `text`.
    pub fn findings(self, text: &str) -> Vec<Finding> {
        let finding = |claim: arithmetic::Claim| {
            let verdict = claim.holds.map_or(Verdict::Unchecked, Verdict::of);
            let [text, detail] =
                [&claim.text, &claim.detail].map(|one| shorten(one, SUBJECT_BYTES));
            let mut finding = Finding::new("arithmetic", text, "computed exactly", verdict, detail);
            finding.suggestion = (verdict == Verdict::Failed)
                .then(|| "use the computed value, and redo what followed from yours".into());
            finding
        };
        arithmetic::claims(text).into_iter().map(finding).collect()
    }
}

#[async_trait]
impl Check for Arithmetic {
    async fn check(&self, _session: &Session, thought: &Thought) -> Result<Vec<Finding>> {
        Ok(self.findings(&thought.text))
    }
}
