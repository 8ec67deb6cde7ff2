//! Finding the files of minitest, and reading what a run of them came to.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use crate::{Error, Result, TestResult, TestStatus};

/// How many entries of a folder tree are looked at.
const MAX_ENTRIES: usize = 100_000;

/// The files under `folder` that are named `*_test.rb` or `test_*.rb`.
pub(super) fn files_in(folder: &Path) -> Vec<PathBuf> {
    let (mut files, mut room) = (Vec::new(), MAX_ENTRIES);
    let mut folders = VecDeque::from([folder.to_owned()]);
    while let Some(next) = folders.pop_front() {
        for entry in std::fs::read_dir(next).into_iter().flatten().flatten().take(room) {
            room -= 1;
            let name = entry.file_name().to_string_lossy().into_owned();
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let is_test = |stem: &str| {
                    stem.ends_with("_test") || (stem.starts_with("test_") && stem != "test_helper")
                };
                files.extend(name.strip_suffix(".rb").is_some_and(is_test).then(|| entry.path()));
            } else if !name.starts_with('.')
                && !matches!(&*name, "node_modules" | "target" | "vendor")
            {
                folders.push_back(entry.path());
            }
        }
    }
    files.sort();
    files
}

/// The arguments of `minitest_main.rb`, less the user's own.
pub(super) fn arguments(path: &Path, name: Option<&str>) -> Result<Vec<String>> {
    let files = if path.is_dir() { files_in(path) } else { vec![path.to_owned()] };
    if files.is_empty() {
        return Err(Error::Target(format!(
            "{} has no file named *_test.rb or test_*.rb; give a file as `test`",
            path.display()
        )));
    }
    let mut arguments = vec![files.len().to_string()];
    arguments.extend(files.iter().map(|file| file.to_string_lossy().into_owned()));
    if let Some(name) = name {
        let escape = |letter: char| match letter.is_ascii_punctuation() && letter != '_' {
            true => format!("\\{letter}"),
            false => letter.to_string(),
        };
        arguments.extend([
            "-n".to_owned(),
            format!("/{}/", name.chars().map(escape).collect::<String>()),
        ]);
    }
    Ok(arguments)
}

/// Reads a line such as `3 runs, 4 assertions, 1 failures, 0 errors, 0 skips`.
pub(super) fn result(exit_code: Option<i64>, output: &str) -> TestResult {
    let totals =
        output.lines().rfind(|line| line.contains(" assertions, ") && line.contains(" skips"));
    let counts = totals.unwrap_or_default().split(", ");
    let counts: Vec<u64> =
        counts.filter_map(|count| count.split(' ').next()?.parse().ok()).collect();
    let (status, summary) = match (&counts[..], exit_code) {
        ([runs, _, 0, 0, skips], Some(0)) if runs > skips => (TestStatus::Passed, totals),
        ([runs, .., skips], _) if runs > skips => (TestStatus::Failed, totals),
        ([_, ..], _) | (_, Some(0)) => (
            TestStatus::NoneRan,
            Some(
                "no test ran; give a file that uses minitest, and as NAME part of `Class#test_name`, \
                 or run another runner's script as `program`",
            ),
        ),
        _ => (TestStatus::Failed, None),
    };
    TestResult::new(status, summary.unwrap_or("the run failed outside any test"))
}
