//! Recognises Python's tests, and reads the verdict that `casebook_tests.py` prints.

use std::path::Path;

use crate::policy::has_extension;
use crate::{TestResult, TestStatus};

const VERDICT: &str = "casebook tests: ";
const SEARCH_DEPTH: usize = 3;
const LISTED_ENTRIES: usize = 2000;

/// Whether `path` is a Python file, or a folder with a file of Python tests near its top.
pub(super) fn is_at(path: &Path) -> bool {
    has_extension(path, &["py"]) || holds_tests(path, SEARCH_DEPTH)
}

fn holds_tests(folder: &Path, depth: usize) -> bool {
    let mut entries = folder.read_dir().into_iter().flatten().flatten().take(LISTED_ENTRIES);
    entries.any(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        match name.strip_suffix(".py") {
            Some(stem) => stem.starts_with("test") || stem.ends_with("_test"),
            None if name.starts_with('.') => false,
            None if matches!(&*name, "node_modules" | "target" | "vendor" | "venv") => false,
            None => depth > 0 && holds_tests(&entry.path(), depth - 1),
        }
    })
}

pub(super) fn result(output: &str) -> Option<TestResult> {
    let verdict = output.lines().rev().find_map(|line| line.strip_prefix(VERDICT))?;
    let (status, summary) = verdict.split_once(": ")?;
    let status = match status {
        "passed" => TestStatus::Passed,
        "failed" => TestStatus::Failed,
        _ => TestStatus::NoneRan,
    };
    Some(TestResult::new(status, summary))
}
