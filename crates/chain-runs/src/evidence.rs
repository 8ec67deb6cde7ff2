//! Gates that rest on evidence.

use std::time::Duration;

use async_trait::async_trait;
use core_store::Verdict;

use crate::{Cited, Decider, Decision, Result, Source};

/// Where the evidence that gates demand is kept.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait EvidenceSource: Send + Sync {
    /// What is cited, as it stands today; `None` if there is no such thing.
    async fn fact(&self, cited: &Cited) -> Result<Option<Fact>>;

    /// Runs evidence again on today's code, within `limit`, and stores the result. An error fails
    /// the gate with its message.
    async fn recheck(&self, cited: &Cited, limit: Duration) -> Result<Rechecked>;
}

/// What a piece of evidence, or a thought, shows.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fact {
    /// [`Source::Run`] or [`Source::Thought`].
    pub source: Source,
    /// Its verdict today. A thought has one only as far as evidence gave it.
    pub verdict: Verdict,
    /// One line on why.
    pub summary: String,
}

impl Fact {
    /// A fact with these parts.
    pub fn new(source: Source, verdict: Verdict, summary: impl Into<String>) -> Self {
        Self { source, verdict, summary: summary.into() }
    }
}

/// The result of running evidence again.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rechecked {
    /// The new evidence.
    pub evidence: Cited,
    /// What it shows.
    pub fact: Fact,
    /// Why a pass may mean less than it seems, such as that the test itself was edited.
    pub warning: Option<String>,
}

impl Rechecked {
    /// A result with no warning.
    pub fn new(evidence: Cited, fact: Fact) -> Self {
        Self { evidence, fact, warning: None }
    }
}

/// Everything cited must exist, and one at least must be what the gate wants.
pub(crate) async fn judge(
    evidence: Option<&dyn EvidenceSource>,
    cited: &[Cited],
    source: Source,
    passed: bool,
) -> Result<Decision> {
    let wanted = Verdict::of(passed);
    let what = match source {
        Source::Any => "evidence or a thought",
        Source::Run => "a probe with `expect`, or a test,",
        Source::Suite => "a run of the whole suite",
        Source::Thought => "a thought, citing evidence,",
    };
    let source = if source == Source::Suite { Source::Run } else { source };
    let (mut accepted, mut reasons, mut is_invented) = (Vec::new(), Vec::new(), false);
    for one in cited {
        let fact = match evidence {
            Some(evidence) => evidence.fact(one).await?,
            None => None,
        };
        is_invented |= fact.is_none();
        reasons.push(match fact {
            None => format!("there is no {}", one.id),
            Some(fact) if source != Source::Any && fact.source != source => {
                format!("{} is of another kind", one.id)
            }
            Some(Fact { verdict, summary, .. }) => {
                accepted.extend((verdict == wanted).then(|| one.clone()));
                match verdict {
                    Verdict::Failed if !passed => {
                        format!("{} failed, as expected: {summary}", one.id)
                    }
                    _ => format!("{} is {verdict}: {summary}", one.id),
                }
            }
        });
    }
    let holds = !accepted.is_empty() && !is_invented;
    reasons.extend((!holds).then(|| format!("give as `evidence` the id of {what} that {wanted}")));
    let mut decision = Decision::of(holds, Decider::Evidence, reasons.join("; "));
    decision.evidence = accepted;
    Ok(decision)
}

/// All of `cited` must pass when it is run again.
pub(crate) async fn recheck(
    evidence: Option<&dyn EvidenceSource>,
    cited: &[Cited],
    limit: Duration,
) -> Decision {
    let Some(source) = evidence.filter(|_| !cited.is_empty()) else {
        return Decision::of(false, Decider::Evidence, "that step has no evidence to run again");
    };
    let (mut reasons, mut warnings, mut fresh, mut holds) = (vec![], vec![], vec![], true);
    let deadline = tokio::time::Instant::now() + limit;
    for one in cited {
        let left = deadline.saturating_duration_since(tokio::time::Instant::now());
        match source.recheck(one, left).await {
            Ok(Rechecked { evidence, fact: Fact { verdict, summary, .. }, warning }) => {
                holds = verdict == Verdict::Passed;
                reasons.push(format!(
                    "{} was run again as {}, {verdict}: {summary}",
                    one.id, evidence.id
                ));
                warnings.extend(warning);
                fresh.push(evidence);
            }
            Err(error) => {
                holds = false;
                reasons.push(format!("{} could not be run again: {error}", one.id));
            }
        }
        if !holds {
            break;
        }
    }
    let mut decision = Decision::of(holds, Decider::Evidence, reasons.join("; "));
    decision.evidence = fresh;
    decision.warning = Some(warnings.join("; ")).filter(|warning| !warning.is_empty());
    decision
}
