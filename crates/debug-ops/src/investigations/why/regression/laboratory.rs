//! The search itself: the controls, then the commits, then the hunks.

use std::time::Duration;

use async_trait::async_trait;

use super::copy::{Files, ScratchCopy, State};
use super::history::{self, Bisection, Judge};
use super::hunks::{Difference, Unit};
use super::todays_tests::TodaysTests;
use super::{Commit, Hunk, Regression};
use crate::debugger::Debugger;
use crate::investigations::failure::Likeness;
use crate::investigations::trials::{Trials, failed_tests, has_failed};
use crate::investigations::why::narrowing::{
    Experiment, Items, Narrowed, Outcome, confirm, narrow,
};
use crate::{Error, Evidence, Result, Target, shorten};

/// Hunks are split into their lines, and the answer is checked again, until there were this many runs.
const USUAL_RUNS: u64 = 20;
const CONFIRMING_RUNS: [u64; 2] = [2, 6];
/// Runs that are slower than this are not spent on more than the least of those checks.
const QUICK_RUN: Duration = Duration::from_secs(3);
/// A state is taken to hang after this long, and after ten times the slowest control.
const LEAST_PATIENCE: Duration = Duration::from_secs(30);
const MAX_CHANGES: usize = 20;

/// The scratch copy, and the target as it runs there.
pub(super) struct Laboratory {
    pub(super) copy: ScratchCopy,
    pub(super) debugger: Debugger,
    pub(super) target: Target,
    pub(super) trials: Trials,
    pub(super) tests: TodaysTests,
    pub(super) found: Regression,
    /// Today's run.
    pub(super) today: Option<Evidence>,
}

/// Why a search ends early.
pub(super) enum Halt {
    Budget,
    Reason(String),
}

type Step<T> = std::result::Result<T, Halt>;

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Reason(error.to_string())
    }
}

impl Laboratory {
    pub(super) async fn search(&mut self, since: &str) -> Step<()> {
        let likeness = self.run_controls(since).await?;
        self.found.has_controls = true;
        self.trials.patience = LEAST_PATIENCE.max(self.trials.slowest * 10);
        let copy = self.copy.clone();
        let has_work = copy.work().keys().any(|path| !self.tests.holds(path));
        let mut states = States { laboratory: self, likeness: &likeness, halt: None };
        let bisected = history::bisect(&copy, has_work, &mut states).await?;
        let halt = states.halt;
        if let (State::Commit(id), true) = (&bisected.bad, bisected.unsure.is_empty()) {
            self.found.commit =
                Some(Commit { id: id.clone(), subject: copy.subject_of(id).await? });
        }
        if let Some(halt) = halt {
            return Err(match halt {
                Halt::Budget => {
                    Halt::Reason(format!("{}, with {}", self.trials.ending(), bisected.range()))
                }
                other => other,
            });
        }
        self.narrow_hunks(&bisected, &likeness).await
    }

    /// Shows that today's state fails, twice, and that the old one passes.
    async fn run_controls(&mut self, since: &str) -> Step<Likeness> {
        let elsewhere =
            "the copy may run the original's code, or lack something from outside the repository";
        self.copy.show(&State::Today, &self.tests).await?;
        let first = self.run("today's state").await?.map_err(|error| {
            Halt::Reason(format!("today's state cannot be run in a copy of the project: {error}"))
        })?;
        self.today = Some(first.clone());
        if has_failed(&first, None) != Some(true) {
            return Err(Halt::Reason(format!(
                "today's state does not fail in a copy of the project ({}); if it fails for you, {elsewhere}",
                first.summary
            )));
        }
        let failing: Vec<_> = failed_tests(&first).collect();
        let choices = TodaysTests::choices(&self.copy, &self.target, &failing).await?;
        let second = self.run("today's state again").await??;
        let mut complaint = String::new();
        for tests in choices {
            self.tests = tests;
            self.copy.show(&State::Commit(self.copy.since().to_owned()), &self.tests).await?;
            let old = match self.run(since).await? {
                Ok(old) => old,
                Err(error) => {
                    complaint = error.to_string();
                    continue;
                }
            };
            let test =
                failing.iter().copied().find(|test| has_failed(&old, Some(test)) == Some(false));
            if test.is_none() && has_failed(&old, None) != Some(false) {
                complaint = old.summary;
            } else if has_failed(&second, test) != Some(true) {
                return Err(Halt::Reason(UNSTEADY.into()));
            } else {
                return Ok(Likeness::new(test.map(str::to_owned), [&first, &second], &old));
            }
        }
        Err(Halt::Reason(format!(
            "with today's tests it does not pass at {since} either ({}); give an earlier `since`. If it did pass there, {elsewhere}",
            shorten(&complaint, 300)
        )))
    }

    async fn narrow_hunks(&mut self, bisected: &Bisection, likeness: &Likeness) -> Step<()> {
        let (good, bad) = (State::Commit(bisected.good.clone()), &bisected.bad);
        let paths = self.copy.paths_between(&bisected.good, bad).await?;
        let mut sides = Vec::new();
        for state in [&good, bad, &State::Today] {
            self.copy.show(state, &self.tests).await?;
            sides.push(self.copy.read(&paths).await?);
        }
        let difference = Difference::new(&sides[0], &sides[1]);
        let units = difference.hunks();
        self.found.among = units.len() as u64;
        let mut edits = Edits {
            laboratory: self,
            likeness,
            good: &good,
            difference: &difference,
            units,
            most_runs: u64::MAX,
            halt: None,
        };
        let mut found = narrow(&mut edits, difference.hunks().len()).await;
        let mut outcome =
            if found.is_smallest { Ok(()) } else { Err(edits.halt.take().unwrap_or(Halt::Budget)) };
        if outcome.is_ok() {
            found = edits.refine(found).await;
            outcome = edits.check(&found.items).await;
        }
        let units = edits.units;
        if matches!(outcome, Err(Halt::Reason(_))) && found.is_smallest {
            (self.found.has_controls, self.found.commit) = (false, None);
        } else if found.is_smallest || found.items.len() <= MAX_CHANGES {
            self.describe(bisected, &difference, &units, &found, &sides[2]).await;
        }
        outcome
    }

    async fn describe(
        &mut self,
        bisected: &Bisection,
        difference: &Difference<'_>,
        units: &[Unit],
        found: &Narrowed,
        today: &Files,
    ) {
        let mut chosen: Vec<_> = found
            .items
            .iter()
            .map(|index| (found.supports.contains(index), &units[*index]))
            .collect();
        chosen.sort_by_key(|(is_support, _)| *is_support);
        for (is_support, unit) in chosen.into_iter().take(MAX_CHANGES) {
            let shown = difference.show(unit, today);
            let commit = match &self.found.commit {
                Some(commit) => Some(commit.id.clone()),
                None => bisected.author_of(&self.copy, shown.path, shown.added_line).await,
            };
            let file = self.copy.original(shown.path);
            self.found.changes.push(Hunk {
                file,
                line: shown.line,
                commit,
                diff: shown.diff,
                is_support,
            });
        }
    }

    async fn run(&mut self, purpose: &str) -> Step<Result<Evidence>> {
        self.trials.judge(&self.debugger, &self.target, purpose).await.ok_or(Halt::Budget)
    }

    /// Runs the copy in `state`, with `files` written over it.
    async fn try_state(
        &mut self,
        state: &State,
        files: Files,
        likeness: &Likeness,
        purpose: &str,
    ) -> Step<Outcome> {
        self.copy.show(state, &self.tests).await?;
        self.copy.write(files).await?;
        let outcome = match self.run(purpose).await? {
            Ok(run) => has_failed(&run, likeness.test.as_deref())
                .filter(|failed| !failed || likeness.fits(&run))
                .into(),
            Err(_) => Outcome::Other,
        };
        self.found.skipped += u64::from(outcome == Outcome::Other);
        Ok(outcome)
    }
}

const UNSTEADY: &str = "the same code both passed and failed, so no change can be blamed; ask without `since`, and with `repeat`";

/// Whole commits, as they are tried.
struct States<'a> {
    laboratory: &'a mut Laboratory,
    likeness: &'a Likeness,
    halt: Option<Halt>,
}

#[async_trait]
impl Judge for States<'_> {
    async fn judge(&mut self, commit: &str) -> Option<Outcome> {
        let (state, purpose) = (State::Commit(commit.to_owned()), format!("commit {commit:.10}"));
        let outcome =
            self.laboratory.try_state(&state, Files::new(), self.likeness, &purpose).await;
        outcome.map_err(|halt| self.halt = Some(halt)).ok()
    }
}

/// Parts of one difference, as they are tried on the state before it.
struct Edits<'a> {
    laboratory: &'a mut Laboratory,
    likeness: &'a Likeness,
    good: &'a State,
    difference: &'a Difference<'a>,
    units: Vec<Unit>,
    most_runs: u64,
    halt: Option<Halt>,
}

#[async_trait]
impl Experiment for Edits<'_> {
    async fn run(&mut self, items: &Items) -> Option<Outcome> {
        if self.laboratory.trials.count >= self.most_runs {
            return None;
        }
        let files = self.difference.apply(items.iter().map(|index| &self.units[*index]));
        let purpose = format!("{} of {} hunks", items.len(), self.units.len());
        let outcome = self.laboratory.try_state(self.good, files, self.likeness, &purpose).await;
        outcome.map_err(|halt| self.halt = Some(halt)).ok()
    }
}

impl Edits<'_> {
    /// A hunk may hold a harmless edit a line or two from the fault.
    async fn refine(&mut self, coarse: Narrowed) -> Narrowed {
        let pieces: Vec<_> =
            coarse.items.iter().flat_map(|index| self.units[*index].pieces()).collect();
        if pieces.len() == coarse.items.len() {
            return coarse;
        }
        let (count, hunks) = (pieces.len(), std::mem::replace(&mut self.units, pieces));
        self.most_runs = USUAL_RUNS * coarse.items.len() as u64 - CONFIRMING_RUNS[0];
        let fine = narrow(self, count).await;
        self.most_runs = u64::MAX;
        if fine.items.len() == count {
            self.units = hunks;
            return coarse;
        }
        Narrowed { is_smallest: true, ..fine }
    }

    async fn check(&mut self, items: &Items) -> Step<()> {
        let (trials, [least, most]) = (&self.laboratory.trials, CONFIRMING_RUNS);
        let spare =
            if trials.slowest < QUICK_RUN { USUAL_RUNS.saturating_sub(trials.count) } else { 0 };
        match confirm(self, items, spare.clamp(least, most)).await {
            Some(true) => Ok(()),
            Some(false) => Err(Halt::Reason(UNSTEADY.into())),
            None => Err(self.halt.take().unwrap_or(Halt::Budget)),
        }
    }
}
