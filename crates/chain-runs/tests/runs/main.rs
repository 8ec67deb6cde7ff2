//! Runs through the public interface.
#![allow(clippy::unwrap_used, clippy::panic)]

mod gates;
mod invariants;
mod keeping;
mod machine;

use std::sync::Arc;

use chain_runs::{
    Attempt, Chains, Definition, Dependencies, Outcome, Review, RunId, Settings, Status, Submission,
};
use core_store::{ManualClock, MemoryStore, RandomIds, Session, SessionId, Timestamp};
use serde_json::{Value, json};

struct Shop {
    chains: Chains,
    session: Session,
    dependencies: Dependencies,
    clock: Arc<ManualClock>,
}

impl Shop {
    fn new() -> Self {
        Self::with(|_| {})
    }

    fn with(adjust: impl FnOnce(&mut Dependencies)) -> Self {
        let clock = Arc::new(ManualClock::new(Timestamp::default()));
        let mut dependencies = Dependencies::new(Arc::new(MemoryStore::new(clock.clone())));
        dependencies.clock = clock.clone();
        adjust(&mut dependencies);
        let chains = Chains::new(dependencies.clone(), "shop", Settings::default());
        Self { chains, session: session("case"), dependencies, clock }
    }

    /// The same store after a restart, or from another process.
    fn rival(&self) -> Chains {
        Chains::new(self.dependencies.clone(), "shop", Settings::default())
    }

    /// A run of two steps, the first with `gates`.
    async fn start(&self, gates: Value) -> RunId {
        let args = json!({"topic": "tides; $(id)"}).as_object().unwrap().clone();
        self.chains.start(&self.session, definition(gates), args).await.unwrap().run.id
    }

    /// Submits step 1, and waits for its gates.
    async fn submit(&self, id: &RunId, output: &str, passed: Option<bool>) -> Status {
        let status = self.chains.submit(id, reviewed(output, passed)).await.unwrap();
        self.chains.wait(id, status.run.attempts - status.attempts.len() as u64).await.unwrap()
    }

    async fn outcomes(&self, id: &RunId) -> Vec<Outcome> {
        outcomes(&self.chains.attempts(id, 0, 100).await.unwrap())
    }

    /// Moves with every commit.
    async fn version(&self) -> u64 {
        self.dependencies.store.session(self.session.id).await.unwrap().unwrap().version
    }
}

fn definition(gates: Value) -> Definition {
    let steps = json!([
        {"name": "draft", "prompt": "Write on {{ args.topic }}", "gates": gates},
        {"name": "ship", "prompt": "{{ step.number }}: {{ steps.draft.output }} on {{ args.topic }}"},
    ]);
    Definition::from_json(json!({"steps": steps}), "essay").unwrap()
}

fn reviewed(output: &str, passed: Option<bool>) -> Submission {
    let mut submission = Submission::new(1, output);
    submission.review = passed.map(|passed| Review::new(passed, "I looked"));
    submission
}

fn session(name: &str) -> Session {
    Session::draft(SessionId::generate(&RandomIds), "shop", name, Timestamp::default()).unwrap()
}

fn outcomes(attempts: &[Attempt]) -> Vec<Outcome> {
    attempts.iter().map(|attempt| attempt.decision.outcome).collect()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: chain_runs::Result<T>, part: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(part), "no `{part}` in: {message}");
}
