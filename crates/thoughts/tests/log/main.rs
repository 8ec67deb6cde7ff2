//! The log through its public interface.
#![allow(clippy::unwrap_used, clippy::panic)]

mod checks;
mod graph;
mod invariants;
mod keeping;

use std::sync::Arc;

use core_store::{ManualClock, MemoryStore, RandomIds, Session, SessionId, Timestamp};
use thoughts::{Dependencies, Reading, Recorded, Settings, Standing, StepId, Thought, Thoughts};

struct Log {
    thoughts: Thoughts,
    session: Session,
    dependencies: Dependencies,
    clock: Arc<ManualClock>,
}

impl Log {
    fn new() -> Self {
        Self::with(|_| {})
    }

    fn with(adjust: impl FnOnce(&mut Dependencies)) -> Self {
        let clock = Arc::new(ManualClock::new(Timestamp::default()));
        let mut dependencies = Dependencies::new(Arc::new(MemoryStore::new(clock.clone())));
        dependencies.clock = clock.clone();
        adjust(&mut dependencies);
        let thoughts = Thoughts::new(dependencies.clone(), Settings::default());
        Self { thoughts, session: session("case"), dependencies, clock }
    }

    /// The same store as another process sees it.
    fn rival(&self) -> Thoughts {
        Thoughts::new(self.dependencies.clone(), Settings::default())
    }

    async fn try_add(
        &self,
        text: &str,
        adjust: impl FnOnce(&mut Thought),
    ) -> Result<Recorded, String> {
        let mut thought = Thought::new(text);
        adjust(&mut thought);
        self.thoughts.add(&self.session, thought).await.map_err(|error| error.to_string())
    }

    async fn add(&self, text: &str, adjust: impl FnOnce(&mut Thought)) -> Recorded {
        self.try_add(text, adjust).await.unwrap()
    }

    async fn add_plain(&self, count: usize) {
        for number in 0..count {
            self.add(&format!("idea {number}"), |_| {}).await;
        }
    }

    async fn step(&self, number: u64) -> Reading {
        self.thoughts.step(&self.session, t(number)).await.unwrap()
    }

    async fn standing(&self, number: u64) -> Standing {
        self.step(number).await.step.standing
    }

    async fn path(&self, number: u64) -> Vec<u64> {
        numbers(&self.thoughts.path(&self.session, t(number)).await.unwrap().items)
    }

    /// Moves with every commit.
    async fn version(&self) -> u64 {
        self.dependencies.store.session(self.session.id).await.unwrap().map_or(0, |one| one.version)
    }
}

fn session(name: &str) -> Session {
    Session::draft(SessionId::generate(&RandomIds), "shop", name, Timestamp::default()).unwrap()
}

fn t(number: u64) -> StepId {
    StepId::new(number)
}

fn numbers(readings: &[Reading]) -> Vec<u64> {
    readings.iter().map(|reading| reading.step.id.number()).collect()
}

fn on(branch: &str) -> impl FnOnce(&mut Thought) {
    move |thought| thought.branch = Some(branch.into())
}

fn revising(number: u64) -> impl FnOnce(&mut Thought) {
    move |thought| thought.revises = Some(t(number))
}
