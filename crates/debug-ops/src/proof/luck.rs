//! How often a reproduction fails, and so how many passes mean something.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A run that is quick is made this often, within [`QUICK`], even if it never varies.
const QUICK_RUNS: u64 = 4;
const QUICK: Duration = Duration::from_secs(2);

/// One that has varied is made this often, within [`SAMPLING`], to learn its rate.
const SAMPLES: u64 = 20;
const SAMPLING: Duration = Duration::from_secs(120);

/// The chance that a fault which is still there passes all the runs that are demanded.
const RISK: f64 = 0.01;

/// The runs of a reproduction after the one that was cited.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Odds {
    runs: u64,
    failures: u64,
}

impl Odds {
    pub(super) fn add(&mut self, has_failed: bool) {
        self.runs += 1;
        self.failures += u64::from(has_failed);
    }

    fn is_steady(self) -> bool {
        self.failures == self.runs
    }

    pub(super) fn wants_another(self, elapsed: Duration) -> bool {
        match self.is_steady() {
            true => self.runs == 0 || (self.runs < QUICK_RUNS && elapsed < QUICK),
            false => self.runs < SAMPLES && elapsed < SAMPLING,
        }
    }

    pub(super) fn objection(self) -> Option<String> {
        (self.failures == 0).then(|| {
            format!("it did not fail again in {} runs, so a pass would prove nothing; make it fail more often", self.runs)
        })
    }

    fn passes_needed(self) -> u64 {
        // The estimate errs towards a rarer failure.
        let rate = self.failures.max(1) as f64 / (self.runs + 2) as f64;
        if self.is_steady() { 1 } else { (RISK.ln() / (1.0 - rate).ln()).ceil() as u64 }
    }

    pub(super) fn wants_another_pass(self, passes: u64, elapsed: Duration) -> bool {
        let is_quick = self.runs > 1 && passes < self.runs.min(QUICK_RUNS - 1) && elapsed < QUICK;
        passes < self.passes_needed() || is_quick
    }

    pub(super) fn summary(self) -> Option<String> {
        let Self { runs, failures } = self;
        match runs {
            0 => None,
            _ if self.is_steady() => Some("it failed again".into()),
            _ => Some(format!(
                "it failed in only {failures} of {runs} more runs, so a fix must pass {} times",
                self.passes_needed()
            )),
        }
    }
}

#[test]
fn a_rarer_failure_takes_more_passes() {
    let needed = |failures, runs| Odds { runs, failures }.passes_needed();
    assert_eq!([needed(0, 0), needed(4, 4), needed(10, 20), needed(1, 20)], [1, 1, 8, 99]);
    assert!(Odds { runs: 20, failures: 0 }.objection().is_some());
    assert!(!Odds { runs: 1, failures: 1 }.wants_another(QUICK));
    assert!(Odds { runs: 5, failures: 4 }.wants_another(QUICK));
}
