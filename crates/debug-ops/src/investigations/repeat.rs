//! A probe that is run many times, for a failure that comes and goes.

use serde::{Deserialize, Serialize};

use super::probe::Probing;
use super::trials::{Trials, failed_tests};
use super::{Fold, Probe, failure};
use crate::debugger::Debugger;
use crate::{Error, Evidence, Launch, Observation, Result, Verdict, Wait, shorten};

const MAX_REPEAT: u64 = 10_000;
const MAX_DISTINCT: usize = 20;
/// The chance that a failure rate which is said to be ruled out is the true one after all.
const RISK: f64 = 0.05;

/// What many runs of one target came to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Repeats {
    /// How many passed.
    pub passed: u64,
    /// How many failed.
    pub failed: u64,
    /// How many had no verdict.
    pub unchecked: u64,
    /// The first 20 distinct failures, each with its count.
    pub failures: Vec<(String, u64)>,
    /// Why there were fewer runs than were asked for.
    pub cut: Option<String>,
}

impl Repeats {
    /// Counts a run. Returns whether it tells more than all before it.
    pub(super) fn add(&mut self, has_failed: Option<bool>) -> bool {
        let is_first = match has_failed {
            Some(true) => self.failed == 0,
            None => self.failed + self.unchecked == 0,
            Some(false) => self.total() == 0,
        };
        *match has_failed {
            Some(true) => &mut self.failed,
            Some(false) => &mut self.passed,
            None => &mut self.unchecked,
        } += 1;
        is_first
    }

    fn add_failure(&mut self, text: &str) {
        let (words, has_room) = (failure::steady_words(text), self.failures.len() < MAX_DISTINCT);
        match self.failures.iter_mut().find(|(known, _)| failure::steady_words(known) == words) {
            Some((_, count)) => *count += 1,
            None if has_room => self.failures.push((text.to_owned(), 1)),
            None => {}
        }
    }

    pub(super) fn total(&self) -> u64 {
        self.passed + self.failed + self.unchecked
    }

    /// How many passes in a row rule out the rate that was seen, if some runs passed and some failed.
    pub(super) fn passes_needed(&self) -> Option<u64> {
        let passing = self.passed as f64 / (self.passed + self.failed) as f64;
        (self.passed > 0 && self.failed > 0)
            .then(|| ((RISK.ln() / passing.ln()).ceil() as u64).clamp(2, MAX_REPEAT))
    }

    /// The verdict of them all, given the reason for that of the run that is shown.
    pub(super) fn judge(&self, shown: &str) -> (Verdict, String) {
        let (total, Self { passed, failed, unchecked, .. }) = (self.total(), self);
        let cut = self.cut.as_ref().map(|cut| format!("; {cut}")).unwrap_or_default();
        if *failed > 0 {
            return (
                Verdict::Failed,
                format!("{failed} of {total} runs failed{cut}; first: {shown}"),
            );
        }
        if *unchecked > 0 {
            let reason = format!("{unchecked} of {total} runs had no verdict{cut}; first: {shown}");
            return (Verdict::Unchecked, reason);
        }
        let percent = 100.0 * (1.0 - RISK.powf(1.0 / (*passed).max(1) as f64));
        let reason = format!(
            "all {passed} runs passed, which rules out a failure rate above {}% with 95% confidence{cut}",
            (percent * 100.0).ceil() / 100.0
        );
        (if self.cut.is_some() { Verdict::Unchecked } else { Verdict::Passed }, reason)
    }
}

pub(super) fn check(repeat: Option<u64>) -> Result<()> {
    match repeat {
        None | Some(1..=MAX_REPEAT) => Ok(()),
        Some(_) => Err(Error::Invalid("`repeat` is a number of runs from 1 to 10,000".into())),
    }
}

/// A probe and how it is repeated.
pub(super) struct Repeating {
    pub(super) probe: Probe,
    pub(super) notes: Vec<String>,
    /// Only the verdict is wanted, which one failure settles.
    pub(super) stops_at_failure: bool,
}

impl Debugger {
    /// Drafts the evidence of the first run that failed, or else of the first, with the counts.
    pub(super) async fn repeat(
        &self,
        launch: Launch,
        repeating: Repeating,
        wait: &Wait,
    ) -> Result<Evidence> {
        let Repeating { probe, notes, stops_at_failure } = repeating;
        let (mut trials, mut repeats) = (Trials::searching(wait), Repeats::default());
        let (asked, mut shown) = (probe.repeat.unwrap_or(1), None);
        while repeats.total() < asked && !(stops_at_failure && repeats.failed > 0) {
            let mut fold = Fold::of(Probing::new(probe.clone())?);
            fold.course.notes.clone_from(&notes);
            let purpose = format!("{} of {asked} have failed", repeats.failed);
            let evidence = match trials.run(self, launch.clone(), fold, &purpose).await {
                Some(Ok(evidence)) => evidence,
                Some(Err(error)) if shown.is_none() => return Err(error),
                ending => {
                    let error = ending.and_then(Result::err).map(|error| error.to_string());
                    repeats.cut = Some(error.unwrap_or_else(|| trials.ending()));
                    break;
                }
            };
            let has_failed = super::trials::has_failed(&evidence, None);
            if has_failed == Some(true) {
                repeats.add_failure(&shorten(&describe(&evidence), 300));
            }
            if repeats.add(has_failed) {
                shown = Some(evidence);
            }
        }
        let mut evidence = shown.ok_or_else(|| {
            Error::Launch(format!("no run ended: {}; give it more time", trials.ending()))
        })?;
        let (verdict, summary) = repeats.judge(&evidence.summary);
        (evidence.verdict, evidence.summary) = (Some(verdict), summary);
        if let Observation::Probe(probed) = &mut evidence.observation {
            probed.repeats = Some(repeats);
        }
        Ok(evidence)
    }
}

/// The failure of a run, without the counts that differ from run to run.
fn describe(evidence: &Evidence) -> String {
    if let Observation::Probe(probed) = &evidence.observation
        && let (Some(expect), Some((hit, _))) = (&probed.probe.expect, &probed.counter_example)
    {
        return format!("`{expect}` was false in {}", hit.frame.function);
    }
    let test = failed_tests(evidence).next();
    let last_line = || evidence.output.lines().rfind(|line| !line.trim().is_empty());
    match (test, failure::message(evidence, test)) {
        (Some(test), Some(message)) => format!("{test}: {message}"),
        (_, Some(message)) => message,
        _ => last_line()
            .map_or(evidence.summary.clone(), |line| format!("{}: {line}", evidence.summary)),
    }
}

#[test]
fn only_a_whole_series_of_passes_is_passed() {
    let mut repeats = Repeats::default();
    let telling: Vec<_> = [Some(false); 20].map(|outcome| repeats.add(outcome)).into();
    assert_eq!(telling.iter().filter(|is_first| **is_first).count(), 1);
    let (verdict, reason) = repeats.judge("");
    assert!(verdict == Verdict::Passed && reason.contains("above 13.92%"), "{reason}");
    assert_eq!(
        Repeats { cut: Some("time".into()), ..repeats.clone() }.judge("").0,
        Verdict::Unchecked
    );
    assert!(repeats.add(None));
    assert_eq!(repeats.judge("").0, Verdict::Unchecked);
    assert!(repeats.add(Some(true)) && !repeats.add(Some(true)) && !repeats.add(None));
    assert_eq!(repeats.judge("x"), (Verdict::Failed, "2 of 24 runs failed; first: x".into()));
}
