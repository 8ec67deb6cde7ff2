//! Evidence whose target is still running, since a search or its `timeout_ms` has outlasted the call.

use std::time::Duration;

use core_store::{Session, Timestamp};
use process_tree::ProcessId;
use serde::{Deserialize, Serialize};

use crate::{Debugger, Evidence, EvidenceId, Observation, Result, Wait};

/// Another process may be the one that finishes it, and nothing announces that.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The kind of record that asks the owner of pending evidence to stop. Its key is the evidence's id.
const CANCELLATION: &str = "cancellation";

/// A probe or trace that has its id, but no result yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pending {
    /// It is a trace.
    pub is_trace: bool,
    /// It is a `why`.
    #[serde(default)]
    pub is_why: bool,
    /// It takes many runs.
    #[serde(default)]
    pub is_search: bool,
    /// Why it will never have a result, once that is known.
    pub error: Option<String>,
    pub(super) owner: ProcessId,
    /// Past this, it is taken for lost even if its owner cannot be asked.
    pub(super) until: Timestamp,
}

impl Evidence {
    /// Whether its target is still running, so that it has no result yet.
    pub fn is_running(&self) -> bool {
        matches!(&self.observation, Observation::Pending(pending) if pending.error.is_none())
    }

    /// Makes pending evidence say that it will have no result.
    pub(crate) fn abandon(&mut self, reason: &str) {
        if let Observation::Pending(pending) = &mut self.observation {
            self.summary = format!("no result: {reason}");
            self.verdict = Some(crate::Verdict::Unchecked);
            pending.error = Some(reason.to_owned());
        }
    }
}

impl Debugger {
    /// Stored evidence, once it has its result or the wait is over.
    pub async fn await_evidence(
        &self,
        session: &Session,
        id: EvidenceId,
        wait: &Wait,
    ) -> Result<Evidence> {
        let deadline = wait.deadline();
        loop {
            let evidence = self.evidence(session, id).await?;
            let is_over = wait.cancel.is_cancelled() || tokio::time::Instant::now() >= deadline;
            if is_over || !evidence.is_running() {
                return Ok(evidence);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Ends the work behind running evidence, whichever process does it, and waits for what it has
    /// found so far. Evidence that already has its result is returned as it is.
    pub async fn cancel_evidence(
        &self,
        session: &Session,
        id: EvidenceId,
        wait: &Wait,
    ) -> Result<Evidence> {
        if self.evidence(session, id).await?.is_running() {
            self.put_record(session, CANCELLATION, &id.to_string(), &self.now()).await?;
        }
        self.await_evidence(session, id, wait).await
    }

    /// Returns once [`Self::cancel_evidence`] has been called for `id`.
    pub(super) async fn cancellation(&self, session: &Session, id: EvidenceId) {
        let key = id.to_string();
        // A store that is away for a moment is no reason to stop the work.
        while !matches!(self.load::<Timestamp>(session.id, CANCELLATION, &key).await, Ok(Some(_))) {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Stored evidence as it stands: what is pending may have lost the process that ran it.
    pub(crate) fn checked_for_loss(&self, mut evidence: Evidence) -> Evidence {
        if let Observation::Pending(Pending { error: None, owner, until, .. }) =
            &evidence.observation
            && !owner.is_alive().unwrap_or_else(|| self.now() < *until)
        {
            evidence.abandon("the process that ran it ended first; ask again");
        }
        evidence
    }
}
