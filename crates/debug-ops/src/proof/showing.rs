//! What one run showed, and whether a later one shows as much.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use in_target::protocol::TestOutcome;
use serde::{Deserialize, Serialize};

use super::{Doubt, some_of};
use crate::{Course, Evidence, Observation, Stop};

/// A shell gives a death by signal as its number plus this.
const SIGNALLED: i64 = 128;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Showing {
    pub(super) passed: BTreeSet<String>,
    /// Each with its failure.
    pub(super) failed: BTreeMap<String, String>,
    pub(super) skipped: BTreeSet<String>,
    /// How often a probed place was hit, if there is one.
    pub(super) hits: Option<u64>,
    /// The first hit at which the expectation was false, and the test that it was in.
    pub(super) bad_hit: Option<u64>,
    pub(super) bad_test: Option<String>,
    pub(super) exit_code: Option<i64>,
    pub(super) crash: Option<Crash>,
}

/// An exception that failed a test or ended the program.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Crash {
    pub(super) file: PathBuf,
    /// The line that raised it, with its indentation.
    pub(super) statement: String,
    pub(super) is_assertion: bool,
}

impl Showing {
    pub(super) fn of(evidence: &Evidence) -> Self {
        let mut showing = Self::default();
        for case in evidence.tests().iter().flat_map(|tests| &tests.cases) {
            let id = case.id.clone();
            match case.outcome {
                TestOutcome::Passed => drop(showing.passed.insert(id)),
                TestOutcome::Failed => {
                    drop(showing.failed.insert(id, case.failure.clone().unwrap_or_default()))
                }
                _ => drop(showing.skipped.insert(id)),
            }
        }
        match &evidence.observation {
            Observation::Probe(probed) => {
                showing.hits = (!probed.probe.at.is_empty()).then_some(probed.total);
                let bad = probed.counter_example.as_ref().map(|(hit, _)| hit);
                (showing.bad_hit, showing.bad_test) =
                    (bad.map(|hit| hit.number), bad.and_then(|hit| hit.test.clone()));
                showing.add_course(&probed.course);
            }
            Observation::Trace(traced) => showing.add_course(&traced.course),
            Observation::Why(explained) => showing.add_course(&explained.course),
            Observation::Stop(stop) => showing.add_crash(stop),
            Observation::Exit(end) => showing.exit_code = end.exit_code,
            _ => {}
        }
        showing
    }

    fn add_course(&mut self, course: &Course) {
        self.exit_code = course.end.as_ref().and_then(|end| end.exit_code);
        course.crash.iter().for_each(|crash| self.add_crash(crash));
    }

    fn add_crash(&mut self, stop: &Stop) {
        let Some(exception) = &stop.exception else { return };
        if let Some(test) = stop.failed_test.clone().filter(|_| !self.has_tests()) {
            self.failed.insert(test, exception.to_string());
        }
        let source = stop.source.as_ref();
        let statement = source.and_then(|source| source.current_line()).unwrap_or_default();
        self.crash = Some(Crash {
            file: source.map(|source| source.file.clone()).unwrap_or_default(),
            is_assertion: statement.trim_start().starts_with("assert")
                || exception.type_name.contains("Assertion"),
            statement: statement.to_owned(),
        });
    }

    pub(super) fn has_tests(&self) -> bool {
        !(self.passed.is_empty() && self.failed.is_empty() && self.skipped.is_empty())
    }

    /// The tests that a fix is for. With an expectation, others may fail for reasons of their own.
    pub(super) fn at_stake(&self) -> Vec<&String> {
        match &self.bad_test {
            Some(test) => vec![test],
            None => self.failed.keys().collect(),
        }
    }

    /// Why this run, whose verdict is `passed`, does not show that the fault of `before` has gone.
    pub(super) fn doubts_after(&self, before: &Self) -> Vec<Doubt> {
        let mut doubts = self.lost(before.at_stake(), "the test that failed");
        doubts.extend(self.lost(before.passed.iter().collect(), "a test that passed"));
        let is_known = |id: &&String| before.passed.contains(*id) || before.at_stake().contains(id);
        let (old, new): (Vec<_>, Vec<_>) = self
            .failed
            .keys()
            .filter(|id| !is_known(id))
            .partition(|id| before.failed.contains_key(*id));
        if !new.is_empty() {
            doubts
                .push(Doubt::Broken(format!("the expectation holds, but {} failed", some_of(new))));
        }
        if !old.is_empty() {
            doubts.push(Doubt::Caution(format!("{} failed before and after", some_of(old))));
        }
        if let Some(code) = self.exit_code.filter(|code| *code != 0 && self.failed.is_empty()) {
            let text = format!(
                "the expectation holds, but the program still ends badly, with code {code}"
            );
            // It may be meant to end with an error, but not with a crash.
            let may_be_meant =
                self.crash.is_none() && code < SIGNALLED && before.exit_code == Some(code);
            doubts.push(if may_be_meant { Doubt::Changed(text) } else { Doubt::Broken(text) });
        }
        doubts
    }

    /// What has become of those of `ids` that did not pass in this run.
    pub(super) fn lost(&self, ids: Vec<&String>, what: &str) -> Vec<Doubt> {
        let mut spare = self.passed_by_stem(&ids);
        let (mut failed, mut skipped, mut missing) = (Vec::new(), Vec::new(), Vec::new());
        for id in ids.into_iter().filter(|id| !self.passed.contains(*id)) {
            if self.failed.contains_key(id) {
                failed.push(id);
            } else if self.skipped.contains(id) {
                skipped.push(id);
            } else if let Some(count @ 1..) = stem(id).and_then(|stem| spare.get_mut(&stem)) {
                *count -= 1;
            } else if !self.has_loaded(id) {
                missing.push(id);
            }
        }
        let say = |ids: Vec<_>, fate| {
            (!ids.is_empty()).then(|| format!("{what} {fate}: {}", some_of(ids)))
        };
        let failed = say(failed, "now fails").map(Doubt::Broken);
        let skipped = say(skipped, "is now skipped or expected to fail").map(Doubt::Changed);
        let missing = say(missing, "did not run, as it was deleted, renamed or deselected")
            .map(Doubt::Changed);
        [failed, skipped, missing].into_iter().flatten().collect()
    }

    /// The ids of some cases have the time or an address in them, so such cases go by their number.
    fn passed_by_stem(&self, known: &[&String]) -> BTreeMap<String, usize> {
        let known: BTreeSet<_> = known.iter().collect();
        let mut counts = BTreeMap::new();
        for stem in self.passed.iter().filter(|id| !known.contains(id)).filter_map(|id| stem(id)) {
            *counts.entry(stem).or_default() += 1;
        }
        counts
    }

    /// Whether `id` stood for tests that could not be loaded, some of which have now passed.
    fn has_loaded(&self, id: &str) -> bool {
        let is_inside = |own: &String| {
            own.strip_prefix(id).is_some_and(|rest| rest.starts_with([':', '.', '/', ' ']))
        };
        let module = id.strip_prefix("unittest.loader._FailedTest.");
        let is_no_test = module.is_some() || (id.contains(' ') && !id.contains(['[', ':', '#']));
        self.passed.iter().any(is_inside) || (is_no_test && !self.passed.is_empty())
    }
}

/// An id without its numbers, if one of them is long enough to be a year or an address.
fn stem(id: &str) -> Option<String> {
    let words = || id.split(|letter: char| !letter.is_alphanumeric());
    let is_number = |word: &&str| word.contains(char::is_numeric);
    let is_long = |word: &str| word.matches(char::is_numeric).count() >= 4;
    words()
        .any(is_long)
        .then(|| words().filter(|word| !is_number(word)).collect::<Vec<_>>().join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `+` passed, `-` failed and `~` was skipped.
    fn run(tests: &str) -> Showing {
        let with = |mark| {
            tests.split(' ').filter_map(move |id: &str| id.strip_prefix(mark)).map(str::to_owned)
        };
        Showing {
            passed: with('+').collect(),
            failed: with('-').map(|id| (id, String::new())).collect(),
            skipped: with('~').collect(),
            ..Showing::default()
        }
    }

    fn doubts(before: &Showing, after: &str) -> String {
        format!("{:?}", run(after).doubts_after(before))
    }

    #[test]
    fn every_test_at_stake_must_run_and_pass() {
        let before = run("-a +b");
        assert_eq!(doubts(&before, "+a +b +new"), "[]");
        assert!(
            doubts(&before, "~a +b").contains(r#"Changed("the test that failed is now skipped"#)
        );
        assert!(doubts(&before, "+b +a2").contains(r#"Changed("the test that failed did not run"#));
        assert!(doubts(&before, "+a -b").contains(r#"Broken("a test that passed now fails: b"#));
    }

    #[test]
    fn ids_may_differ_for_good_reasons() {
        assert_eq!(doubts(&run("-t.py"), "+t.py::a"), "[]");
        assert_ne!(doubts(&run("-t.py"), "+u.py::a"), "[]");
        assert_eq!(doubts(&run("+a[2026-01-01]"), "+a[2026-01-02]"), "[]");
        assert_eq!(
            doubts(&run("+t.js::at_2026-12-29T10:00:01Z"), "+t.js::at_2026-12-29T10:00:09Z"),
            "[]"
        );
        assert_ne!(doubts(&run("-a[bad]"), "+a[good]"), "[]");
    }

    #[test]
    fn with_an_expectation_the_test_that_it_was_false_in_must_pass() {
        let before = Showing { bad_test: Some("a".into()), ..run("-a -other") };
        assert!(doubts(&before, "-a -other").contains("Broken"));
        assert_eq!(doubts(&before, "+a -other"), r#"[Caution("other failed before and after")]"#);
    }
}
