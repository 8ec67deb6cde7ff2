//! Reads what a Go test binary prints under `-test.v`.
//!
//! Go has no channel for results that the tests cannot write to; `go test -json` reads these same
//! lines. So a line counts only where the runner could have printed it, and a test's result stands
//! only once the next test starts, since the runner has the last word.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use in_target::protocol::{TestCase, TestEvent, TestOutcome};

use crate::runners::printed::{add_line, ended, failed, unfinished};
use crate::runners::{TestFormat, TestReader};

const NO_TESTS: &str = "testing: warning: no tests to run";

/// How a test binary refuses its arguments.
const REFUSALS: [&str; 6] = [
    "flag provided but not defined: ",
    "flag needs an argument: ",
    "invalid value ",
    "invalid boolean value ",
    "testing: invalid regexp ",
    "testing: -",
];

/// The tests of one package.
#[derive(Clone, Debug)]
pub(super) struct Package {
    /// Relative to the project, and so empty for its root.
    pub(super) folder: String,
    /// Every function of the package that may be a test.
    pub(super) declared: BTreeSet<String>,
    /// Those that are sure to be selected.
    pub(super) expected: Vec<String>,
}

impl Package {
    /// An id is also the `test` that selects it.
    fn id(&self, name: &str) -> String {
        if self.folder.is_empty() { name.to_owned() } else { format!("{}::{name}", self.folder) }
    }
}

impl TestFormat for Package {
    fn reader(&self) -> Box<dyn TestReader> {
        Box::new(Reader { package: self.clone(), state: State::default() })
    }
}

struct Reader {
    package: Package,
    state: State,
}

#[derive(Default)]
struct State {
    /// The top-level tests whose results may still change.
    open: BTreeMap<String, Function>,
    /// Results in their order, and the place of each among them.
    cases: Vec<TestCase>,
    places: HashMap<String, usize>,
    started: BTreeSet<String>,
    reports: usize,
    /// The test that is printing.
    current: String,
    /// Whether the last line was part of a log entry.
    is_in_entry: bool,
    /// Since the runner's last line: the first of a crash, and the last of any other kind.
    crash: Option<String>,
    last_line: String,
    refusal: Option<String>,
    matched_nothing: bool,
}

/// A top-level test.
#[derive(Default)]
struct Function {
    is_paused: bool,
    /// It and each subtest that has started, with the last entry that they logged.
    logs: HashMap<String, String>,
    /// Its own report, then those of its subtests, each before its own subtests.
    reports: Vec<Report>,
    /// How many top-level reports came before its own.
    turn: usize,
}

/// A line such as `--- PASS: TestSum/empty (0.01s)`.
struct Report {
    name: String,
    outcome: TestOutcome,
    ms: u64,
    indent: usize,
}

impl Report {
    /// Output that lacks a newline may come before it.
    fn parse(line: &str) -> Option<Self> {
        let (rest, seconds) = line.strip_suffix("s)")?.rsplit_once(" (")?;
        let (rest, name) = rest.rsplit_once(' ')?;
        let (before, word) = rest.rsplit_once("--- ")?;
        let outcome = match word {
            "PASS:" => TestOutcome::Passed,
            "FAIL:" => TestOutcome::Failed,
            "SKIP:" => TestOutcome::Skipped,
            _ => return None,
        };
        let ms = (seconds.parse::<f64>().ok()? * 1000.0).round() as u64;
        let indent = if name.contains('/') { before.len() - before.trim_end().len() } else { 0 };
        Some(Self { name: name.to_owned(), outcome, ms, indent })
    }
}

impl Function {
    fn is_running(&self) -> bool {
        !self.is_paused && self.reports.is_empty()
    }

    /// A test with subtests counts only if it failed and none of them did.
    fn cases(mut self) -> Vec<TestCase> {
        let mut cases = Vec::new();
        for (index, report) in self.reports.iter().enumerate() {
            let later = self.reports.iter().skip(index + 1);
            let mut inner = later.take_while(|one| one.indent > report.indent);
            let mut case = match report.outcome {
                TestOutcome::Failed if inner.any(|one| one.outcome == report.outcome) => continue,
                TestOutcome::Failed => {
                    failed(&report.name, &self.logs.remove(&report.name).unwrap_or_default())
                }
                _ if inner.next().is_some() => continue,
                outcome => TestCase::new(&report.name, outcome),
            };
            case.ms = Some(report.ms);
            cases.push(case);
        }
        cases
    }
}

fn top_level(name: &str) -> &str {
    name.split('/').next().unwrap_or(name)
}

/// The entry that a line such as `    cart_test.go:12: got 4` starts.
fn log_entry(line: &str) -> Option<&str> {
    let (before, after) = line.split_once(".go:")?;
    after.split_once(':')?.0.parse::<u32>().ok()?;
    line.get(before.rfind("    ")? + 4..)
}

impl Reader {
    /// Takes a line such as `=== RUN   TestSum`, and tells whether it is the runner's.
    fn announce(&mut self, line: &str) -> bool {
        let words = line.rsplit_once("=== ").and_then(|(_, rest)| rest.split_once(' '));
        let Some((verb, name)) = words else { return false };
        let name = name.trim_start();
        let state = &mut self.state;
        let is_top_level = !name.contains('/');
        if verb == "RUN" && is_top_level {
            // Top-level tests start one after another, even those that go on to run in parallel.
            if !self.package.declared.contains(name)
                || state.open.values().any(Function::is_running)
            {
                return false;
            }
            state.settle();
            state.started.insert(name.to_owned());
            state.open.insert(name.to_owned(), Function::default());
        }
        let Some(function) = state.open.get_mut(top_level(name)) else { return false };
        match verb {
            "RUN" => drop(function.logs.insert(name.to_owned(), String::new())),
            "PAUSE" if is_top_level => function.is_paused = true,
            "CONT" if is_top_level => function.is_paused = false,
            "PAUSE" | "CONT" | "NAME" => {}
            _ => return false,
        }
        name.clone_into(&mut state.current);
        true
    }
}

impl State {
    /// Takes a report, and tells whether it is the runner's.
    fn report(&mut self, report: Report) -> bool {
        let Some(function) = self.open.get_mut(top_level(&report.name)) else { return false };
        if function.is_paused || !function.logs.contains_key(&report.name) {
            return false;
        }
        if !report.name.contains('/') {
            function.reports.clear();
            function.turn = self.reports;
            self.reports += 1;
        } else if function.reports.is_empty() || report.indent == 0 {
            // Subtests are reported after their top-level test, and indented.
            return false;
        }
        self.current.clone_from(&report.name);
        function.reports.push(report);
        true
    }

    /// Takes a line that a test or the runtime printed.
    fn hear(&mut self, line: &str) {
        if self.crash.is_none()
            && (line.starts_with("panic: ") || line.starts_with("fatal error: "))
        {
            self.crash = Some(line.to_owned());
        }
        if self.started.is_empty() && REFUSALS.iter().any(|start| line.starts_with(start)) {
            self.refusal.get_or_insert_with(|| line.to_owned());
        }
        self.matched_nothing |= line == NO_TESTS;
        if matches!(line.trim(), "" | "PASS" | "FAIL") {
            return;
        }
        line.clone_into(&mut self.last_line);

        let Some(function) = self.open.get_mut(top_level(&self.current)) else { return };
        let Some(log) = function.logs.get_mut(&self.current) else { return };
        if self.current.starts_with("Example") {
            // What it printed and what it should have follow its report.
            add_line(log, line);
        } else if let Some(more) = line.strip_prefix("        ").filter(|_| self.is_in_entry) {
            add_line(log, more);
        } else if let Some(entry) = log_entry(line) {
            entry.clone_into(log);
            self.is_in_entry = true;
        } else {
            self.is_in_entry = false;
        }
    }

    /// Makes final the results of the tests that have been reported.
    fn settle(&mut self) {
        let reported = self.open.extract_if(.., |_, function| !function.reports.is_empty());
        let mut functions: Vec<_> = reported.map(|(_, function)| function).collect();
        functions.sort_by_key(|function| function.turn);
        for case in functions.into_iter().flat_map(Function::cases) {
            self.add(case);
        }
    }

    /// A test that `-count` repeats is one test, which has failed if it ever did.
    fn add(&mut self, case: TestCase) {
        let place = *self.places.entry(case.id.clone()).or_insert(self.cases.len());
        match self.cases.get_mut(place) {
            Some(earlier) if case.outcome == TestOutcome::Failed => *earlier = case,
            Some(_) => {}
            None => self.cases.push(case),
        }
    }

    /// The runner reports a test that has panicked, and then panics again with the same value.
    fn blame_panic(&mut self) -> bool {
        let panic = self.crash.as_deref().and_then(|line| line.rsplit_once(" [recovered"));
        let function = self.open.get_mut(top_level(&self.current));
        let (Some((panic, _)), Some(function)) = (panic, function) else { return false };
        // A parent that panics is reported before the subtests that it has run.
        let culprit = function.reports.iter().rfind(|one| one.outcome == TestOutcome::Failed);
        let Some(culprit) = culprit else { return false };
        function.logs.insert(culprit.name.clone(), panic.to_owned());
        true
    }
}

impl TestReader for Reader {
    fn line(&mut self, line: &str) -> Vec<TestEvent> {
        let is_runners = match Report::parse(line) {
            Some(report) => self.state.report(report),
            None => self.announce(line),
        };
        let state = &mut self.state;
        if is_runners {
            state.crash = None;
            state.last_line.clear();
            state.is_in_entry = false;
            state.matched_nothing = false;
        } else {
            state.hear(line);
        }
        Vec::new()
    }

    fn end(&mut self, exit_code: Option<i64>) -> Vec<TestEvent> {
        let mut state = std::mem::take(&mut self.state);
        let is_clean = exit_code == Some(0);
        if !is_clean && let (Some(refusal), true) = (&state.refusal, state.started.is_empty()) {
            return vec![TestEvent::NoneRan(format!("no test ran ({refusal}); correct `args`"))];
        }
        let has_panicked = !is_clean && state.blame_panic();
        state.settle();
        // A test is started to look for the selected subtest, and passes if it has none.
        if is_clean && state.matched_nothing {
            let reason = "no test matches; correct `test` or `args`";
            return vec![TestEvent::NoneRan(reason.into())];
        }

        let running = state.open.iter().filter(|(_, function)| function.is_running());
        let running: Vec<_> = running.map(|(name, _)| name.clone()).collect();
        let has_failure = state.cases.iter().any(|case| case.outcome == TestOutcome::Failed);
        let is_explained = is_clean || (has_failure && state.crash.is_none());
        let last_words = state.crash.as_ref().unwrap_or(&state.last_line);
        let blamed = match &running[..] {
            _ if has_panicked => None,
            [] if is_explained => None,
            [] => Some(("(package)", "outside any test")),
            [name] => Some((name.as_str(), "during this test")),
            _ => Some(("(package)", "during parallel tests")),
        };
        if let Some((name, when)) = blamed {
            let case = failed(name, &ended(exit_code, when, last_words));
            state.open.remove(name);
            state.add(case);
        }

        let mut left_out: Vec<_> = state.open.keys().collect();
        if !is_clean || state.started.is_empty() || blamed.is_some() {
            let expected = self.package.expected.iter();
            left_out.extend(expected.filter(|name| !state.started.contains(*name)));
        }
        left_out.retain(|name| !state.places.contains_key(*name));
        let left_out = left_out.into_iter().map(|name| self.package.id(name)).collect();
        let mut events = Vec::new();
        for mut case in state.cases {
            case.id = self.package.id(&case.id);
            events.push(TestEvent::Finished(case));
        }
        events.extend(unfinished(left_out));
        events
    }
}

#[cfg(test)]
mod tests;
