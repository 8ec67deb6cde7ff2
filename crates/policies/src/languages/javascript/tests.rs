//! Finding the files of node:test, and reading what a run of them came to.

use std::path::{Path, PathBuf};

use super::{JAVASCRIPT, TYPESCRIPT, release};
use crate::policy::has_extension;
use crate::{TestResult, TestStatus, walk};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// The files under `folder` that are named as Node names tests and that import node:test.
pub(super) fn files_in(folder: &Path) -> Vec<PathBuf> {
    walk::files(folder, &["node_modules", "target"], |path| {
        let inner = path.strip_prefix(folder.parent().unwrap_or(folder)).unwrap_or(path);
        is_named_as_test(inner) && imports_runner(path)
    })
}

fn is_named_as_test(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_marked = stem == "test"
        || stem.starts_with("test-")
        || [".test", "-test", "_test", ".spec"].iter().any(|end| stem.ends_with(end))
        || path.iter().any(|part| ["test", "tests", "__tests__"].iter().any(|name| part == *name));
    is_marked && (has_extension(path, &JAVASCRIPT) || has_extension(path, &TYPESCRIPT))
}

fn imports_runner(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_FILE_BYTES)
        && std::fs::read(path)
            .is_ok_and(|code| String::from_utf8_lossy(&code).contains("node:test"))
}

/// Node's options for running a file of tests, with the user's `args` last.
pub(super) fn options(name: Option<&str>, args: &[String], node_version: &str) -> Vec<String> {
    let mut options = Vec::new();
    let has_reporter = args.iter().any(|arg| arg.starts_with("--test-reporter"));
    if !has_reporter && release(node_version) >= (20, 0) {
        options.push("--test-reporter=spec".to_owned());
    }
    if let Some(name) = name {
        let escape = |letter: char| match r"\^$.*+?()[]{}|/".contains(letter) {
            true => format!("\\{letter}"),
            false => letter.to_string(),
        };
        options
            .push(format!("--test-name-pattern={}", name.chars().map(escape).collect::<String>()));
    }
    // With `--test` the file would run in a child, out of the debugger's reach.
    options.extend(args.iter().filter(|arg| *arg != "--test").cloned());
    options
}

/// Reads the totals that the adapter prints after the last file.
pub(super) fn result(exit_code: Option<i64>, output: &str) -> Option<TestResult> {
    let totals = output.lines().rev().find_map(|line| line.strip_prefix("node:test: "))?;
    let counts: Vec<_> = totals.split(", ").filter(|count| !count.starts_with("0 ")).collect();
    let has = |outcome| counts.iter().any(|count| count.ends_with(outcome));
    Some(match exit_code {
        _ if has("failed") => TestResult::new(TestStatus::Failed, counts.join(", ")),
        Some(0) if has("passed") => TestResult::new(TestStatus::Passed, counts.join(", ")),
        Some(0) => TestResult::new(
            TestStatus::NoneRan,
            "no test ran; give a file that uses node:test, and as NAME part of the name of a test \
             or suite that is not skipped",
        ),
        _ => TestResult::new(TestStatus::Failed, "a file of tests failed outside any test"),
    })
}
