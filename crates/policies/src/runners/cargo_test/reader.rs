//! Reads the results of a Rust test binary.
//!
//! Outcomes come from libtest's `--logfile`, which nothing that a test prints can reach. It is
//! deprecated, but its successor, JSON, needs a nightly compiler and shares the tests' output.
//! The output only says why a test failed, and which one was running when the process ended.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use in_target::protocol::{TestCase, TestEvent, TestOutcome};

use crate::runners::printed::{add_line, ended, failed, unfinished};
use crate::runners::{TestFormat, TestReader};

/// libtest's exit code when a test has failed.
const FAILURE_CODE: i64 = 101;

/// A binary with the usual harness.
#[derive(Clone, Debug)]
pub(super) struct Libtest {
    /// The root file of its crate, relative to the project.
    pub(super) root: String,
    /// The selected tests.
    pub(super) tests: Vec<String>,
    pub(super) log: PathBuf,
}

/// A binary that is one test, judged by its exit code.
#[derive(Clone, Debug)]
pub(crate) struct WholeBinary {
    pub(crate) id: String,
}

impl TestFormat for Libtest {
    fn reader(&self) -> Box<dyn TestReader> {
        let heard = self.tests.iter().map(|test| (test.clone(), Heard::default())).collect();
        Box::new(LibtestReader { binary: self.clone(), heard, current: String::new() })
    }
}

impl TestFormat for WholeBinary {
    fn reader(&self) -> Box<dyn TestReader> {
        Box::new(WholeBinaryReader { id: self.id.clone(), heard: Heard::default() })
    }
}

/// What one test has printed.
#[derive(Default)]
struct Heard {
    has_started: bool,
    /// Its last panic, or the error that it returned.
    failure: String,
    is_in_panic: bool,
    last_line: String,
}

impl Heard {
    fn line(&mut self, line: &str) {
        if let Some((_, place)) = panic_header(line) {
            self.failure = format!("panicked at {place}");
            self.is_in_panic = true;
        } else if ["FAILED", "stack backtrace:"].contains(&line) || line.starts_with("note: ") {
            self.is_in_panic = false;
        } else if self.is_in_panic {
            add_line(&mut self.failure, line);
        } else if let Some(start) = line.find("Error: ") {
            line[start..].clone_into(&mut self.failure);
        } else if !line.trim().is_empty() && !line.starts_with(' ') {
            line.clone_into(&mut self.last_line);
        }
    }

    fn last_words(&self) -> &str {
        if self.failure.is_empty() { &self.last_line } else { &self.failure }
    }
}

/// The thread and the place in `thread 'NAME' (ID) panicked at PLACE`.
fn panic_header(line: &str) -> Option<(&str, &str)> {
    let (thread, place) = line.split_once("thread '")?.1.split_once(" panicked at ")?;
    Some((thread.split('\'').next()?, place))
}

struct WholeBinaryReader {
    id: String,
    heard: Heard,
}

impl TestReader for WholeBinaryReader {
    fn line(&mut self, line: &str) -> Vec<TestEvent> {
        self.heard.line(line);
        Vec::new()
    }

    fn end(&mut self, exit_code: Option<i64>) -> Vec<TestEvent> {
        let case = match exit_code {
            Some(0) => TestCase::new(&self.id, TestOutcome::Passed),
            _ => failed(&self.id, &ended(exit_code, "during this test", self.heard.last_words())),
        };
        vec![TestEvent::Finished(case)]
    }
}

struct LibtestReader {
    binary: Libtest,
    heard: HashMap<String, Heard>,
    /// The test that is printing.
    current: String,
}

impl LibtestReader {
    /// An id is also the `test` that selects it.
    fn id(&self, test: &str) -> String {
        format!("{}::{test}", self.binary.root)
    }

    /// The test that a line such as `test NAME ... ` starts, and what that printed first.
    fn start<'a>(&self, line: &'a str) -> Option<(&'a str, &'a str)> {
        let (name, rest) = line.strip_prefix("test ")?.split_once(" ... ")?;
        let name = name.trim_end_matches(" - should panic");
        self.heard.contains_key(name).then_some((name, rest))
    }

    /// An entry is `OUTCOME NAME` or `OUTCOME: MESSAGE NAME`, and a message may have several lines.
    fn entries<'a>(&self, log: &'a str) -> Vec<(&'a str, TestOutcome, &'a str)> {
        let mut entries = Vec::new();
        let mut start = 0;
        for (end, _) in log.match_indices('\n') {
            let Some((head, name)) = log[start..end].rsplit_once(' ') else { continue };
            let (word, message) = head.split_once(": ").unwrap_or((head, ""));
            let next = &log[end + 1..];
            let is_last_line = next.is_empty()
                || ["ok ", "failed", "ignored"].iter().any(|word| next.starts_with(word));
            if head.contains(':') && !(is_last_line && self.heard.contains_key(name)) {
                continue;
            }
            let outcome = match word {
                "ignored" => TestOutcome::Skipped,
                _ if word.starts_with("failed") => TestOutcome::Failed,
                _ => TestOutcome::Passed,
            };
            entries.push((name, outcome, message));
            start = end + 1;
        }
        entries
    }
}

impl TestReader for LibtestReader {
    fn line(&mut self, mut line: &str) -> Vec<TestEvent> {
        if let Some((name, rest)) = self.start(line) {
            name.clone_into(&mut self.current);
            self.heard.entry(name.to_owned()).or_default().has_started = true;
            line = rest;
        } else if let Some((thread, _)) = panic_header(line)
            && self.heard.contains_key(thread)
        {
            thread.clone_into(&mut self.current);
        }
        // What is printed before any test goes under the empty name.
        self.heard.entry(self.current.clone()).or_default().line(line);
        Vec::new()
    }

    fn end(&mut self, exit_code: Option<i64>) -> Vec<TestEvent> {
        let log = std::fs::read(&self.binary.log).unwrap_or_default();
        // Its messages have not been masked.
        let _ = std::fs::remove_file(&self.binary.log);
        let log = String::from_utf8_lossy(&log);
        let nothing = Heard::default();
        let heard = |test: &str| self.heard.get(test).unwrap_or(&nothing);

        let mut cases = Vec::new();
        let mut finished = HashSet::new();
        for (test, outcome, message) in self.entries(&log) {
            finished.insert(test);
            cases.push(match outcome {
                TestOutcome::Failed if message.is_empty() => {
                    failed(self.id(test), &heard(test).failure)
                }
                TestOutcome::Failed => failed(self.id(test), message),
                _ => TestCase::new(self.id(test), outcome),
            });
        }

        let mut left_out: Vec<_> = self.binary.tests.iter().collect();
        left_out.retain(|test| !finished.contains(test.as_str()));
        let is_explained = match cases.iter().any(|case| case.outcome == TestOutcome::Failed) {
            true => exit_code == Some(FAILURE_CODE),
            false => exit_code == Some(0) && left_out.is_empty(),
        };
        if let Some(index) = left_out.iter().position(|test| heard(test).has_started) {
            let test = left_out.remove(index);
            let failure = ended(exit_code, "during this test", heard(test).last_words());
            cases.push(failed(self.id(test), &failure));
        } else if !is_explained {
            let when =
                if left_out.is_empty() { "after its tests" } else { "before its tests ended" };
            let failure = ended(exit_code, when, &heard(&self.current).last_line);
            cases.push(failed(&self.binary.root, &failure));
        }
        let mut events: Vec<_> = cases.into_iter().map(TestEvent::Finished).collect();
        events.extend(unfinished(left_out.into_iter().map(|test| self.id(test)).collect()));
        events
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runners::printed;

    fn read(tests: &[&str], log: &str, lines: &[&str], exit_code: i64) -> Vec<String> {
        let folder = crate::walk::tree(&[("log", log)]);
        let tests = tests.iter().map(|name| name.to_string()).collect();
        let binary = Libtest { root: "a.rs".into(), tests, log: folder.path().join("log") };
        printed::read(&binary, &lines.join("\n"), exit_code)
    }

    #[test]
    fn each_failure_has_its_own_text() {
        let log = "ignored: like a\nbut slow b\nfailed c\nfailed d\nfailed: no match\n  for \"x\" e\nok a\n";
        let lines = [
            "test b ... ignored, like a",
            "test c ... ",
            "thread 'c' (7) panicked at a.rs:3:5:",
            "left: 1",
            "FAILED",
            "test d ... Error: \"bad\"",
            "FAILED",
            "test e - should panic ... FAILED",
            "test a ... ok",
        ];
        assert_eq!(
            read(&["a", "b", "c", "d", "e"], log, &lines, 101),
            [
                "Skipped a.rs::b",
                "Failed a.rs::c: panicked at a.rs:3:5:\nleft: 1",
                "Failed a.rs::d: Error: \"bad\"",
                "Failed a.rs::e: no match\n  for \"x\"",
                "Passed a.rs::a",
            ]
        );
    }

    #[test]
    fn what_a_test_prints_is_no_result() {
        let lines = [
            "test a ... FAILED",
            "test b ... FAILED",
            "test result: FAILED. 0 passed; 9 failed; 0 ignored",
            "no newlineok",
            "test b ... ok",
        ];
        let results = read(&["a", "b"], "ok a\nok b\n", &lines, 0);
        assert_eq!(results, ["Passed a.rs::a", "Passed a.rs::b"]);
    }

    #[test]
    fn an_exit_fails_its_test_and_leaves_out_the_rest() {
        assert_eq!(
            read(&["a", "b", "c"], "ok a\n", &["test a ... ok", "test b ... bye"], 0),
            [
                "Passed a.rs::a",
                "Failed a.rs::b: the process exited with code 0 during this test: bye",
                "Skipped a.rs::c",
            ]
        );
    }

    #[test]
    fn a_failure_outside_any_test_is_one_failed_test() {
        assert_eq!(
            read(&["a"], "ok a\n", &["test a ... ok", "a leak"], 23),
            [
                "Passed a.rs::a",
                "Failed a.rs: the process exited with code 23 after its tests: a leak"
            ]
        );
    }

    #[test]
    fn a_binary_without_a_harness_is_judged_by_its_exit_code() {
        let binary = WholeBinary { id: "a.rs".into() };
        assert_eq!(printed::read(&binary, "test result: FAILED", 0), ["Passed a.rs"]);
        assert_eq!(
            printed::read(&binary, "no file", 2),
            ["Failed a.rs: the process exited with code 2 during this test: no file"]
        );
    }
}
