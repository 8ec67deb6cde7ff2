//! Where Go's tests are, and what a stop in one of them means.

use std::path::Path;

use super::build;
use crate::policy::has_extension;
use crate::{Fault, walk};

/// Every way to fail a test calls this, a panic included, while the failing frame is alive.
pub(super) const FAIL: &str = "testing.(*common).Fail";

/// The same, as a frame is named.
pub(super) const FAIL_FRAME: &str = "testing.common.Fail";

/// The value of the panic that the test's runner has just caught.
pub(super) const PANIC_VALUE: &str = "runtime.curg._panic.arg";

/// The start of the names of the functions that deal with a test's panic.
const RUNNER: &str = "testing.tRunner.func";

const PREFIXES: [&str; 4] = ["Test", "Example", "Fuzz", "Benchmark"];

/// Whether `path` is a Go file, a package, a module, or a folder of packages in a module.
pub(super) fn is_go(path: &Path) -> bool {
    let is_source = |file: &Path| has_extension(file, &["go"]);
    is_source(path)
        || ["go.mod", "go.work"].iter().any(|name| path.join(name).is_file())
        || !build::files_in(path).is_empty()
        || (build::module_of(path).is_some()
            && !walk::files(path, &["node_modules", "testdata", "vendor"], is_source).is_empty())
}

pub(crate) fn tests_in(file: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(file).unwrap_or_default();
    let mut names = super::syntax::functions(&text);
    names.retain(|name| PREFIXES.iter().any(|prefix| name.starts_with(prefix)));
    names
}

/// A failure goes on to fail each parent test, and a panic is raised again to end the program.
pub(super) fn is_echo(fault: &Fault<'_>) -> bool {
    match fault.is_trap {
        true => fault.frames.get(1).is_some_and(|(caller, _)| caller == FAIL_FRAME),
        false => {
            let inside = fault.frames.iter().take_while(|(_, is_users)| !is_users);
            fault.is_judged && { inside }.any(|(name, _)| name.starts_with(RUNNER))
        }
    }
}

/// A panic while packages are initialised, or in `TestMain`. If it is fatal, it stops again.
pub(super) fn is_before_tests(fault: &Fault<'_>) -> bool {
    let has = |test: fn(&str) -> bool| fault.frames.iter().any(|(name, _)| test(name));
    fault.is_trap
        && fault.awaits_tests
        && has(|name| name.starts_with("runtime.doInit") || name.ends_with(".TestMain"))
        && !has(|name| name.starts_with("testing."))
}

/// Whether the test itself has said that it fails. After a panic it is the runner that says so.
pub(super) fn is_reported(fault: &Fault<'_>) -> bool {
    matches!(fault.frames, [(top, _), (caller, _), ..] if top == FAIL_FRAME && !caller.starts_with(RUNNER))
}

/// The name of the test that is failing, and what it has just logged if it failed by logging.
pub(super) fn failure(fault: &Fault<'_>) -> (String, String) {
    let running = fault.output.lines().rev().find_map(|line| {
        ["=== RUN", "=== CONT", "=== NAME"].iter().find_map(|mark| Some(line.split_once(mark)?.1))
    });
    let inside = fault.frames.iter().take_while(|(_, is_users)| !is_users);
    let has_logged = { inside }.any(|(name, _)| name.contains(".Error") || name.contains(".Fatal"));
    let message = last_log(fault.output).filter(|_| has_logged);
    (
        running.map_or("a test", str::trim).to_owned(),
        message.unwrap_or_else(|| "it was marked as failed, with no message".into()),
    )
}

/// An entry is `    FILE.go:LINE: TEXT`, and its further lines are indented by eight.
fn last_log(output: &str) -> Option<String> {
    let lines: Vec<_> = output.lines().collect();
    let (index, first) = lines.iter().enumerate().rev().find_map(|(index, line)| {
        let (head, rest) = line.split_once(".go:")?;
        let (number, text) = rest.split_once(": ")?;
        let is_entry = head.contains("    ") && !head.starts_with("        ");
        (is_entry && number.parse::<u32>().is_ok()).then_some((index, text))
    })?;
    let rest = lines.iter().skip(index + 1).map_while(|line| line.strip_prefix("        "));
    Some([first].into_iter().chain(rest).collect::<Vec<_>>().join("\n").trim().to_owned())
}
