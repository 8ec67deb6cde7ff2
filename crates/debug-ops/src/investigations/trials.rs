//! The runs of a search, which share one budget of time.

use std::path::Path;
use std::time::Duration;

use in_target::protocol::Watch;
use tokio::time::Instant;

use super::{Course, Explained, Fold, Investigation};
use crate::debugger::{Debugger, MAX_WAIT};
use crate::observe::Event;
use crate::{
    Breakpoint, Evidence, Launch, Observation, Result, Run, Settings, Target, TestOutcome, Verdict,
    Wait,
};

/// Counts runs, reports them as progress, and ends them with the budget.
pub(super) struct Trials {
    wait: Wait,
    deadline: Instant,
    is_search: bool,
    /// A run that takes longer is stopped, and has no verdict.
    pub(super) patience: Duration,
    pub(super) slowest: Duration,
    pub(super) count: u64,
}

impl Trials {
    /// Runs that stay within the call.
    pub(super) fn within(wait: &Wait, limit: Duration) -> Self {
        let deadline = Instant::now() + limit.min(MAX_WAIT);
        Self {
            wait: wait.clone(),
            deadline,
            is_search: false,
            patience: MAX_WAIT,
            slowest: Duration::ZERO,
            count: 0,
        }
    }

    /// Runs that have the whole budget of a search, and may outlast the call.
    pub(super) fn searching(wait: &Wait) -> Self {
        wait.outlasting.cancel();
        Self { is_search: true, ..Self::within(wait, wait.search_limit) }
    }

    /// Gives these runs the whole budget of a search, now that there is something to search for.
    pub(super) fn extend(&mut self) {
        if !self.is_search {
            *self = Self { count: self.count, ..Self::searching(&self.wait) };
        }
    }

    pub(super) fn is_over(&self) -> bool {
        self.wait.cancel.is_cancelled() || Instant::now() >= self.deadline
    }

    /// Why no more runs are made.
    pub(super) fn ending(&self) -> String {
        let cause = match self.wait.cancel.is_cancelled() {
            true => "the call was cancelled",
            false => "`budget_ms` was used up",
        };
        format!("{cause} after {} runs", self.count)
    }

    /// Runs `target` for its verdict. `None` once the budget has ended.
    pub(super) async fn judge(
        &mut self,
        debugger: &Debugger,
        target: &Target,
        purpose: &str,
    ) -> Option<Result<Evidence>> {
        let mut launch = Launch::new(target.clone());
        launch.recipe.runs_all_tests = true;
        self.run(debugger, launch, Fold::of(Judging), purpose).await
    }

    pub(super) async fn run(
        &mut self,
        debugger: &Debugger,
        launch: Launch,
        fold: Fold,
        purpose: &str,
    ) -> Option<Result<Evidence>> {
        if self.is_over() {
            return None;
        }
        if let Some(on_progress) = &self.wait.on_progress {
            on_progress(&format!("run {}: {purpose}", self.count + 1));
        }
        let (began, left) = (Instant::now(), self.deadline - Instant::now());
        let has_own_limit = launch.recipe.target.timeout_ms.is_some();
        let mut wait = self.wait.within(if has_own_limit { left } else { left.min(self.patience) });
        (wait.build_limit, wait.on_progress) = (left, None);
        let outcome = Box::pin(debugger.gather(launch, fold, &wait)).await;
        let is_judged = outcome.as_ref().is_ok_and(|one| one.verdict != Some(Verdict::Unchecked));
        if !is_judged && self.is_over() {
            return None;
        }
        self.count += 1;
        self.slowest = self.slowest.max(began.elapsed());
        Some(outcome)
    }
}

/// Whether `test` failed, or without one the whole run. `None` if the run does not tell.
pub(super) fn has_failed(evidence: &Evidence, test: Option<&str>) -> Option<bool> {
    let Some(test) = test else {
        let verdict = evidence.verdict.filter(|verdict| *verdict != Verdict::Unchecked);
        return verdict.map(|verdict| verdict == Verdict::Failed);
    };
    let cases = evidence.tests()?.cases.iter();
    let own = cases.filter(|case| case.id == test && case.outcome != TestOutcome::Skipped);
    own.map(|case| case.outcome == TestOutcome::Failed).max()
}

/// The ids of the tests that failed, in order.
pub(super) fn failed_tests(evidence: &Evidence) -> impl Iterator<Item = &str> {
    let cases = evidence.tests().into_iter().flat_map(|tests| &tests.cases);
    cases.filter(|case| case.outcome == TestOutcome::Failed).map(|case| case.id.as_str())
}

/// Watches nothing, and judges as `why` does.
struct Judging;

impl Investigation for Judging {
    fn prepare(&self, _launch: &mut Launch) {}

    fn watch(&mut self, _: &Settings, _: &Run, _: &Path) -> Result<Watch> {
        Ok(Watch::default())
    }

    fn take(&mut self, event: Event) -> Option<Event> {
        Some(event)
    }

    fn texts(&mut self) -> Vec<&mut String> {
        Vec::new()
    }

    fn finish(self: Box<Self>, course: Course, _: Vec<Breakpoint>) -> Observation {
        Observation::Why(Box::new(Explained { course, ..Explained::default() }))
    }
}
