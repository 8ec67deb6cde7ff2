//! Reads what GoogleTest prints.

use std::collections::BTreeMap;

use in_target::protocol::{TestCase, TestEvent, TestOutcome};

use crate::runners::printed::{add_line, ended, failed, unfinished};
use crate::runners::{TestFormat, TestReader};

const RUN: &str = "[ RUN      ] ";
const ENDS: [(&str, TestOutcome); 3] = [
    ("[       OK ] ", TestOutcome::Passed),
    ("[  FAILED  ] ", TestOutcome::Failed),
    ("[  SKIPPED ] ", TestOutcome::Skipped),
];

/// Ends the line with the place of a failure, which its message follows.
const FAILURE: &str = ": Failure";

#[derive(Clone, Debug)]
pub(super) struct Printed {
    pub(super) program: String,
    /// The ids of the selected tests, by name.
    pub(super) tests: BTreeMap<String, String>,
}

struct Reader {
    format: Printed,
    /// By name, in the order of their first ends. `--gtest_repeat` runs each several times.
    results: Vec<TestCase>,
    positions: BTreeMap<String, usize>,
    running: Option<String>,
    /// From the first failure of the running test on, or of the code between tests.
    failure: Option<String>,
    failure_outside: Option<String>,
    last_line: String,
}

impl TestFormat for Printed {
    fn reader(&self) -> Box<dyn TestReader> {
        Box::new(Reader {
            format: self.clone(),
            results: Vec::new(),
            positions: BTreeMap::new(),
            running: None,
            failure: None,
            failure_outside: None,
            last_line: String::new(),
        })
    }
}

impl Reader {
    /// The running test's result, if `line` ends it. Its own output may have left a line unfinished.
    fn result_in(&self, line: &str) -> Option<TestCase> {
        let name = self.running.as_ref()?;
        let (rest, outcome) = ENDS.iter().find_map(|(mark, outcome)| {
            Some((line.split_once(mark)?.1.strip_prefix(name)?, *outcome))
        })?;
        let ms = rest.strip_suffix(" ms)")?.rsplit_once(" (")?.1.parse().ok()?;
        let id = self.format.tests.get(name)?;
        let mut case = match outcome {
            TestOutcome::Failed => failed(id, self.failure.as_deref().unwrap_or_default()),
            outcome => TestCase::new(id, outcome),
        };
        case.ms = Some(ms);
        rest.starts_with([' ', ',']).then_some(case)
    }

    fn record(&mut self, case: TestCase) {
        let Some(name) = self.running.take() else { return };
        self.failure = None;
        match self.positions.get(&name) {
            Some(index) if case.outcome == TestOutcome::Failed => self.results[*index] = case,
            Some(_) => {}
            None => {
                self.positions.insert(name, self.results.len());
                self.results.push(case);
            }
        }
    }
}

impl TestReader for Reader {
    fn line(&mut self, line: &str) -> Vec<TestEvent> {
        let started = line.split_once(RUN).map(|(_, name)| name);
        if self.running.is_none() && (started.is_some() || line.starts_with("[----------]")) {
            self.failure_outside = self.failure_outside.take().or(self.failure.take());
            self.running =
                started.filter(|name| self.format.tests.contains_key(*name)).map(Into::into);
            self.last_line.clear();
        } else if let Some(case) = self.result_in(line) {
            self.record(case);
        } else if line.starts_with("[==========]") && self.running.is_none() {
            self.failure_outside = self.failure_outside.take().or(self.failure.take());
        } else if let Some(text) = &mut self.failure {
            add_line(text, line);
        } else if line.ends_with(FAILURE) {
            self.failure = Some(String::new());
        } else if !line.trim().is_empty() && !self.last_line.starts_with("SUMMARY: ") {
            // A sanitizer's summary says more than what follows it.
            line.clone_into(&mut self.last_line);
        }
        Vec::new()
    }

    fn end(&mut self, exit_code: Option<i64>) -> Vec<TestEvent> {
        let last_words = self.failure.clone().unwrap_or_else(|| self.last_line.clone());
        if let Some(id) = self.running.as_ref().and_then(|name| self.format.tests.get(name)) {
            self.record(failed(id, &ended(exit_code, "during this test", &last_words)));
        }
        let has_failed = self.results.iter().any(|case| case.outcome == TestOutcome::Failed);
        let outside = self.failure_outside.take().or_else(|| {
            (exit_code != Some(0) && !has_failed)
                .then(|| ended(exit_code, "outside any test", &last_words))
        });
        self.results.extend(outside.map(|text| failed(&self.format.program, &text)));
        let left = self.format.tests.iter().filter(|(name, _)| !self.positions.contains_key(*name));
        let left = unfinished(left.map(|(_, id)| id.clone()).collect());
        self.results.drain(..).map(TestEvent::Finished).chain(left).collect()
    }
}

/// The message of the failure that `output` ends with, unless its test has ended since.
pub(crate) fn failure_in(output: &str) -> Option<&str> {
    let (_, message) = output.rsplit_once(&format!("{FAILURE}\n"))?;
    (!message.contains(RUN)).then(|| message.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(output: &str, exit_code: i64) -> Vec<String> {
        let tests = ["A.one", "A.one2", "P/A.two/0"].map(|name| (name.into(), name.into()));
        let format = Printed { program: "unit".into(), tests: tests.into() };
        crate::runners::printed::read(&format, output, exit_code)
    }

    #[test]
    fn each_test_has_one_result_whatever_it_prints() {
        let output = "[ RUN      ] A.one\n[       OK ] A.one2 (0 ms)\n[ RUN      ] A.one2\n\
            dots..[       OK ] A.one (3 ms)\n[ RUN      ] P/A.two/0\na.cc:4: Failure\nWhich is: 2\n\
            [  FAILED  ] P/A.two/0, where GetParam() = 2 (0 ms)\n[ RUN      ] A.one2\n\
            [  SKIPPED ] A.one2 (0 ms)\n[==========] 3 tests\n[  FAILED  ] P/A.two/0\n";
        let expected = ["Passed A.one", "Failed P/A.two/0: Which is: 2", "Skipped A.one2"];
        assert_eq!(read(output, 1), expected);
    }

    #[test]
    fn a_crash_fails_its_test_and_a_failed_set_up_the_program() {
        let crash = read("[ RUN      ] A.one\nboom\n", 139);
        assert_eq!(
            crash[0],
            "Failed A.one: the process exited with code 139 during this test: boom"
        );
        assert_eq!(crash[1..], ["Skipped A.one2", "Skipped P/A.two/0"]);
        let set_up = read("a.cc:2: Failure\nno database\n[----------] Global\n", 1);
        assert_eq!(set_up[0], "Failed unit: no database");
    }
}
