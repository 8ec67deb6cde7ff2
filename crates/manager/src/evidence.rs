//! The debugger's evidence, as the crates that do not know the debugger ask for it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use chain_runs::{Cited, Fact, Rechecked, Source};
use core_store::{Session, Store, StoreExt, Verdict};
use debug_ops::{Debugger, Evidence, Observation, Wait};
use thoughts::{Reading, Standing, StepId, Thoughts};

use crate::staleness;
use crate::unknown::notice;

pub(crate) struct Witness(pub(crate) Arc<Debugger>);

impl Witness {
    /// The evidence, with the files that have changed since; `None` if there is none such.
    async fn find(
        &self,
        session: &Session,
        id: &str,
    ) -> core_store::Result<Option<(Evidence, Vec<String>)>> {
        let Ok(id) = id.parse() else { return Ok(None) };
        let evidence = match self.0.evidence(session, id).await {
            Ok(evidence) => evidence,
            Err(debug_ops::Error::Store(error)) => return Err(error),
            Err(_) => return Ok(None),
        };
        let settings = self.0.settings();
        let changed = staleness::changed_files(&evidence, &settings.project).into_iter();
        let changed = changed.map(|file| settings.shown(file).to_string()).collect();
        Ok(Some((evidence, changed)))
    }
}

fn held(evidence: &Evidence) -> Option<bool> {
    let decided = evidence.verdict.filter(|one| matches!(one, Verdict::Passed | Verdict::Failed));
    decided.map(|verdict| verdict == Verdict::Passed)
}

#[async_trait]
impl thoughts::EvidenceSource for Witness {
    async fn fact(&self, session: &Session, id: &str) -> thoughts::Result<Option<thoughts::Fact>> {
        Ok(self.find(session, id).await?.map(|(evidence, changed_files)| {
            let mut fact = thoughts::Fact::default();
            fact.is_unknown = evidence.observation == Observation::Unknown;
            (fact.held, fact.changed_files) = (held(&evidence), changed_files);
            (fact.summary, fact.expectation) = (evidence.summary, evidence.expectation);
            fact
        }))
    }
}

/// What gates ask: about evidence, and about thoughts that cite it.
pub(crate) struct GateWitness {
    pub(crate) witness: Witness,
    pub(crate) thoughts: Arc<Thoughts>,
    pub(crate) store: Arc<dyn Store>,
}

impl GateWitness {
    async fn thought(&self, session: &Session, id: StepId) -> chain_runs::Result<Option<Fact>> {
        let Reading { step, verdict, .. } = match self.thoughts.step(session, id).await {
            Ok(reading) => reading,
            Err(thoughts::Error::Store(core_store::Error::Undecodable { .. })) => {
                return Ok(Some(Fact::new(Source::Thought, Verdict::Unchecked, notice(id))));
            }
            Err(thoughts::Error::Store(error)) => return Err(error.into()),
            Err(_) => return Ok(None),
        };
        let mut cited = step.findings.iter().filter(|finding| finding.evidence().is_some());
        let (verdict, summary) = match cited.find(|finding| finding.verdict == verdict) {
            _ if step.standing == Standing::Revised => (Verdict::Unchecked, "it was revised"),
            Some(finding) => (verdict, &*finding.detail),
            None => (Verdict::Unchecked, "no evidence decided it"),
        };
        Ok(Some(Fact::new(Source::Thought, verdict, summary)))
    }
}

#[async_trait]
impl chain_runs::EvidenceSource for GateWitness {
    async fn fact(&self, cited: &Cited) -> chain_runs::Result<Option<Fact>> {
        let Some(session) = self.store.session(cited.session).await? else { return Ok(None) };
        if let Ok(id) = cited.id.parse() {
            return self.thought(&session, id).await;
        }
        Ok(self.witness.find(&session, &cited.id).await?.map(|(evidence, changed)| {
            match changed.first() {
                Some(file) => Fact::new(Source::Run, Verdict::Stale, format!("{file} has changed")),
                None => fact_of(&evidence),
            }
        }))
    }

    async fn recheck(&self, cited: &Cited, limit: Duration) -> chain_runs::Result<Rechecked> {
        let (debugger, session) =
            (&self.witness.0, self.store.require_session(cited.session).await?);
        let wait = Wait::up_to(limit);
        let recheck =
            debugger.recheck(&session, cited.id.parse()?, Default::default(), &wait).await;
        let after = recheck.map_err(|error| chain_runs::Error::Refused(error.to_string()))?.after;
        Ok(Rechecked::new(Cited::new(session.id, after.id.to_string()), fact_of(&after)))
    }
}

fn fact_of(evidence: &Evidence) -> Fact {
    Fact::new(Source::Run, evidence.verdict.unwrap_or(Verdict::Unchecked), &evidence.summary)
}
