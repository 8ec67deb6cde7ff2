//! Gates that demand more of a recheck than that it passes.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;

use crate::{Cited, Decider, Decision, Outcome, Result, RunId};

/// Judges a reproduction and its fix as a whole. Without one, a recheck need only pass.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait Prover: Send + Sync {
    /// Confirms evidence that a later gate will recheck, and notes how things stand.
    async fn accept(&self, evidence: &Cited, terms: &Terms) -> Result<Ruling>;

    /// Runs accepted evidence again, and compares with how things stood.
    async fn prove(&self, evidence: &Cited, terms: &Terms) -> Result<Ruling>;

    /// Why `suite` is no run of the whole suite that goes with `evidence`, if it is not.
    async fn doubt_suite(
        &self,
        evidence: &Cited,
        suite: &Cited,
        terms: &Terms,
    ) -> Result<Option<String>>;
}

/// What a run asks of its [`Prover`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Terms {
    /// The run.
    pub run: RunId,
    /// Its argument `suite`.
    pub suite: Option<String>,
    /// One of its gates asks for the whole suite.
    pub needs_suite: bool,
    /// The agent's reason for having changed the test.
    pub excuse: Option<String>,
    /// Secrets that the evidence does not hold. They are never stored.
    pub env: BTreeMap<String, String>,
    /// What was cited with the present step.
    pub offered: Vec<Cited>,
    /// How long one run of the evidence may take.
    pub limit: Duration,
}

/// What a [`Prover`] has made of evidence.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ruling {
    /// Whether it is to be believed.
    pub holds: bool,
    /// Why.
    pub reason: String,
    /// The recheck.
    pub evidence: Option<Cited>,
    /// What a reviewer should know all the same.
    pub cautions: Vec<String>,
    /// What the agent's excuse has set aside.
    pub excused: Vec<String>,
}

/// `decision` has let the evidence pass on its verdict alone.
pub(crate) async fn accept(prover: &dyn Prover, mut decision: Decision, terms: &Terms) -> Decision {
    let mut cautions = Vec::new();
    for one in decision.evidence.clone() {
        let ruling = prover.accept(&one, terms).await.unwrap_or_else(|error| refusal(&one, &error));
        if !ruling.holds {
            return Decision::of(
                false,
                Decider::Evidence,
                format!("{} is not accepted: {}", one.id, ruling.reason),
            );
        }
        if !ruling.reason.is_empty() {
            decision.reason += &format!("; {}", ruling.reason);
        }
        cautions.extend(ruling.cautions);
    }
    Decision { warning: joined(cautions), ..decision }
}

/// All of `cited` must be proved.
pub(crate) async fn prove(prover: &dyn Prover, cited: &[Cited], terms: &Terms) -> Decision {
    let mut decision = Decision::of(true, Decider::Evidence, "");
    let (mut reasons, mut cautions, mut excused) = (Vec::new(), Vec::new(), Vec::new());
    for one in cited {
        let ruling = prover.prove(one, terms).await.unwrap_or_else(|error| refusal(one, &error));
        reasons.push(ruling.reason);
        cautions.extend(ruling.cautions);
        excused.extend(ruling.excused);
        decision.evidence.extend(ruling.evidence);
        if !ruling.holds {
            decision.outcome = Outcome::Failed;
            break;
        }
    }
    if let Some(what) = joined(excused) {
        decision.excuse.clone_from(&terms.excuse);
        let reason = terms.excuse.as_deref().unwrap_or_default();
        cautions.insert(
            0,
            format!(
                "the test was changed, on the agent's word that it was wrong ({reason}): {what}"
            ),
        );
    }
    Decision { reason: reasons.join("; "), warning: joined(cautions), ..decision }
}

/// Leaves in `decision` only the evidence that is of the whole suite.
pub(crate) async fn demand_suite(
    prover: &dyn Prover,
    mut decision: Decision,
    accepted: &[Cited],
    terms: &Terms,
) -> Result<Decision> {
    let mut doubts = Vec::new();
    for suite in std::mem::take(&mut decision.evidence) {
        let mut doubt = None;
        for one in accepted {
            doubt = doubt.or(prover.doubt_suite(one, &suite, terms).await?);
        }
        match doubt {
            Some(doubt) => doubts.push(format!("{} is not the suite: {doubt}", suite.id)),
            None => decision.evidence.push(suite),
        }
    }
    Ok(if decision.evidence.is_empty() {
        Decision::of(false, Decider::Evidence, doubts.join("; "))
    } else {
        decision
    })
}

fn refusal(cited: &Cited, error: &crate::Error) -> Ruling {
    Ruling { reason: format!("{} could not be run again: {error}", cited.id), ..Ruling::default() }
}

fn joined(mut texts: Vec<String>) -> Option<String> {
    texts.dedup();
    Some(texts.join("; ")).filter(|text| !text.is_empty())
}
