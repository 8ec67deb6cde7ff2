//! Finds the test after which another one fails, although that passes alone.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::narrowing::{Experiment, Items, Outcome, confirm, narrow};
use crate::debugger::Debugger;
use crate::investigations::trials::{Trials, has_failed};
use crate::{Evidence, Target, TestOutcome};

/// A test that fails by chance gets through this many less than once in 50 times.
const CONFIRMING_RUNS: u64 = 6;
/// State that was seen to change speaks for the answer too, so then no more runs than this are made.
const USUAL_RUNS: u64 = 15;

/// A test that fails only after others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Pollution {
    /// The test that fails.
    pub victim: String,
    /// A smallest set of tests after which it does. That is nearly always one.
    pub polluters: Vec<String>,
    /// The shared state that they left changed. Only Python tells.
    pub left: Vec<String>,
    /// A shell line that runs just these tests.
    pub command: Option<String>,
}

impl Pollution {
    pub(super) fn headline(&self) -> String {
        format!("{} passes alone, and fails after {}", self.victim, self.polluters.join(" and "))
    }
}

pub(super) enum Finding {
    /// With the run of just those tests.
    Polluted(Box<Evidence>, Pollution),
    /// The order of the tests does not decide it.
    Unsteady,
    Unknown(String),
}

/// The tests that ran before `victim`, in order.
pub(super) fn earlier_tests(evidence: &Evidence, victim: &str) -> Vec<String> {
    let cases = evidence.tests().into_iter().flat_map(|tests| &tests.cases);
    let earlier = cases.take_while(|case| case.id != victim);
    earlier
        .filter(|case| case.outcome != TestOutcome::Skipped)
        .map(|case| case.id.clone())
        .collect()
}

struct Ordering<'a> {
    debugger: &'a Debugger,
    trials: &'a mut Trials,
    suite: &'a Target,
    victim: &'a str,
    earlier: &'a [String],
    /// The failing run with the fewest tests.
    shortest: Option<Evidence>,
    /// The runner has run tests that were not asked for, or not the victim.
    is_unselective: bool,
}

#[async_trait]
impl Experiment for Ordering<'_> {
    async fn run(&mut self, items: &Items) -> Option<Outcome> {
        let mut target = self.suite.clone();
        let chosen = items.iter().filter_map(|index| self.earlier.get(*index).cloned());
        target.only = chosen.chain([self.victim.to_owned()]).collect();
        let purpose = format!("after {} of {} tests", items.len(), self.earlier.len());
        let ran = self.trials.judge(self.debugger, &target, &purpose).await?;
        let Ok(evidence) = ran else { return Some(Outcome::Other) };
        let outcome = Outcome::from(has_failed(&evidence, Some(self.victim)));
        let has_all = earlier_tests(&evidence, self.victim).len() >= self.earlier.len();
        if has_all && items.len() < self.earlier.len() {
            self.is_unselective = true;
            return None;
        }
        let length = |evidence: &Evidence| evidence.recipe.target.only.len();
        if outcome == Outcome::Fails
            && self.shortest.as_ref().is_none_or(|known| length(&evidence) <= length(known))
        {
            self.shortest = Some(evidence);
        }
        Some(outcome)
    }
}

impl Ordering<'_> {
    fn left(&self) -> Vec<String> {
        let cases = self.shortest.iter().filter_map(Evidence::tests).flat_map(|tests| &tests.cases);
        cases.take_while(|case| case.id != self.victim).flat_map(|case| case.left.clone()).collect()
    }

    fn why_unknown(&self, left: usize) -> Finding {
        let cause = match self.is_unselective {
            true => "these tests cannot be run a few at a time; give their folder as `test`".into(),
            false => {
                format!("{}; {left} earlier tests were still in question", self.trials.ending())
            }
        };
        Finding::Unknown(format!(
            "{} passed alone, but no polluter was found: {cause}",
            self.victim
        ))
    }
}

impl Debugger {
    /// `victim` has failed after `earlier` in a run of `suite`, and has passed alone.
    pub(super) async fn find_polluter(
        &self,
        trials: &mut Trials,
        suite: &Target,
        victim: &str,
        earlier: &[String],
    ) -> Finding {
        let (debugger, shortest, is_unselective) = (self, None, false);
        let mut ordering =
            Ordering { debugger, trials, suite, victim, earlier, shortest, is_unselective };
        let found = narrow(&mut ordering, earlier.len()).await;
        if !found.is_smallest {
            return ordering.why_unknown(found.items.len());
        }
        let runs = match ordering.left().is_empty() {
            true => CONFIRMING_RUNS,
            false => USUAL_RUNS.saturating_sub(ordering.trials.count).clamp(1, CONFIRMING_RUNS),
        };
        match confirm(&mut ordering, &found.items, runs).await {
            None => return ordering.why_unknown(found.items.len()),
            Some(false) => return Finding::Unsteady,
            Some(true) => {}
        }
        let left = ordering.left();
        let Some(evidence) = ordering.shortest else { return Finding::Unsteady };
        let target = &evidence.recipe.target;
        let runner = evidence.tests().and_then(|tests| tests.runner.as_deref());
        let pollution = Pollution {
            victim: victim.to_owned(),
            polluters: found
                .items
                .iter()
                .filter_map(|index| earlier.get(*index).cloned())
                .collect(),
            left,
            command: runner.and_then(|runner| policies::line_for_tests(runner, &target.only)),
        };
        Finding::Polluted(Box::new(evidence), pollution)
    }
}
