//! Finding the files of minitest, and reading what a run of them came to.

use std::path::{Path, PathBuf};

use crate::{Error, Result, TestResult, TestStatus, walk};

/// The files under `folder` that are named `*_test.rb` or `test_*.rb`.
pub(super) fn files_in(folder: &Path) -> Vec<PathBuf> {
    let is_test = |stem: &str| {
        stem.ends_with("_test") || (stem.starts_with("test_") && stem != "test_helper")
    };
    walk::files(folder, &["node_modules", "target", "vendor"], |path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.strip_suffix(".rb").is_some_and(is_test)
    })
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
