//! `go test`: choosing tests, and reading what they print.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::build;
use crate::compiled::{Recorder, no_test};
use crate::host::compile;
use crate::policy::has_extension;
use crate::{CommandLine, Fault, Host, LaunchRequest, Result, TestResult, TestStatus};

/// Every way to fail a test calls this, a panic included, while the failing frame is alive.
pub(super) const FAIL: &str = "testing.(*common).Fail";

/// The same, as a frame is named.
pub(super) const FAIL_FRAME: &str = "testing.common.Fail";

/// The value of the panic that the test's runner has just caught.
pub(super) const PANIC_VALUE: &str = "runtime.curg._panic.arg";

/// The start of the names of the functions that deal with a test's panic.
const RUNNER: &str = "testing.tRunner.func";

const PREFIXES: [&str; 4] = ["Test", "Example", "Fuzz", "Benchmark"];
const NO_TESTS: &str = "testing: warning: no tests to run";

/// Whether `path` is a Go file, a package, a module, or a folder of packages in a module.
pub(super) fn is_go(path: &Path) -> bool {
    has_extension(path, &["go"])
        || ["go.mod", "go.work"].iter().any(|name| path.join(name).is_file())
        || holds_go(path, if build::module_of(path).is_some() { 3 } else { 0 })
}

fn holds_go(folder: &Path, depth: u8) -> bool {
    let mut entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.any(|entry| {
        has_extension(&entry.path(), &["go"]) || (depth > 0 && holds_go(&entry.path(), depth - 1))
    })
}

/// Builds the tests. Returns the command for each package, and the files that they are made of.
pub(super) async fn build(
    host: &dyn Host,
    request: &LaunchRequest,
    go: &Path,
    (path, name): (&Path, Option<&str>),
    reaches_libraries: bool,
) -> Result<(Vec<CommandLine>, Vec<PathBuf>)> {
    if request.dry_run {
        return Ok((vec![CommandLine::new(host.scratch().join("package.test"))], Vec::new()));
    }
    let target = &request.target;
    let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
    let module = build::module_of(folder);
    let tool = build::tool(go, request, folder);
    let loose = build::files_in(folder);
    let mut packages = match &module {
        None if !loose.is_empty() => loose.iter().map(|file| file.display().to_string()).collect(),
        _ => vec![if path.is_dir() { "./..." } else { "." }.to_owned()],
    };
    let listing: Vec<_> = ["-test".to_owned()].into_iter().chain(tags(&target.args)).collect();
    let mut sources = build::files_of(host, &tool, &listing, &packages).await;

    let mut filter = None;
    if name.is_some() || is_test_file(path) {
        let wanted = name.map(|name| name.split('/').next().unwrap_or(name));
        let scope = if is_test_file(path) { path } else { folder };
        let (mut names, mut folders) = (BTreeSet::new(), BTreeSet::new());
        for file in sources.iter().filter(|file| is_test_file(file) && file.starts_with(scope)) {
            for test in
                tests_in(file).into_iter().filter(|test| wanted.is_none_or(|one| one == test))
            {
                names.insert(test);
                folders.extend(file.parent().map(|folder| folder.display().to_string()));
            }
        }
        // With no files at all, the runner has the better complaint.
        if names.is_empty() && !sources.is_empty() {
            return Err(no_test(&target.subject));
        }
        if module.is_some() && path.is_dir() && !folders.is_empty() {
            packages = folders.into_iter().collect();
            sources = build::files_of(host, &tool, &listing, &packages).await;
        }
        let all = || format!("^({})$", Vec::from_iter(names).join("|"));
        filter = Some(format!("-run={}", name.map_or_else(all, exactly)));
    }

    let recorder = Recorder::new(host)?;
    let quoted = recorder.keeping_prefix().map(|word| match word.contains('\'') {
        true => format!("\"{word}\""),
        false => format!("'{word}'"),
    });
    let command = tool
        .args(["test", "-v", "-failfast", "-count=1", "-timeout=0", "-vet=off"])
        // A test that is not kept is otherwise linked without debug information.
        .args(["-ldflags=-s=false -w=false".into(), format!("-exec={}", quoted.join(" "))])
        .args(build::unoptimised(module.as_deref(), reaches_libraries))
        .args(filter)
        .args(packages)
        .args(&target.args);
    compile(host, &command).await?;
    let mut commands = recorder.commands();
    commands.sort_by(|one, other| one.cwd.cmp(&other.cwd));
    Ok((commands, sources))
}

fn is_test_file(path: &Path) -> bool {
    path.to_string_lossy().ends_with("_test.go")
}

/// The arguments that decide which files are part of a package.
fn tags(args: &[String]) -> Vec<String> {
    let start = args.iter().position(|word| word.trim_start_matches('-').starts_with("tags"));
    let rest = start.and_then(|start| args.get(start..)).unwrap_or_default();
    let count = if rest.first().is_some_and(|flag| flag.contains('=')) { 1 } else { 2 };
    rest.iter().take(count).cloned().collect()
}

fn tests_in(file: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(file).unwrap_or_default();
    let names = text.lines().filter_map(|line| line.strip_prefix("func ")?.split('(').next());
    let is_test = |name: &&str| PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    names.map(str::trim).filter(is_test).map(str::to_owned).collect()
}

/// The pattern for just this test or subtest.
fn exactly(name: &str) -> String {
    let mut pattern = String::from("^");
    for letter in name.chars() {
        match letter {
            '/' => pattern += "$/^",
            _ if r"\.+*?()|[]{}^$".contains(letter) => pattern.extend(['\\', letter]),
            _ => pattern.push(letter),
        }
    }
    pattern + "$"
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

pub(super) fn result(exit_code: Option<i64>, output: &str) -> TestResult {
    let marked = |mark: &'static str| {
        let all = output.lines().filter_map(|line| line.split_once("--- ")?.1.split_once(": "));
        let all: Vec<_> =
            all.map(|(mark, rest)| (mark, rest.split(' ').next().unwrap_or(rest))).collect();
        // A test is listed just before its subtests, and only they count.
        let is_parent = |index: usize, name: &str| {
            all.get(index + 1).is_some_and(|(_, next)| next.starts_with(&format!("{name}/")))
        };
        let own = all.iter().enumerate().filter(|(_, (own, _))| *own == mark);
        own.map(|(index, (_, name))| (*name, is_parent(index, name))).collect::<Vec<_>>()
    };
    let count = |mark| marked(mark).iter().filter(|(_, is_parent)| !is_parent).count();
    let lines = |wanted: &str| output.lines().filter(|line| line.ends_with(wanted)).count();
    let (passed, skipped) = (count("PASS"), count("SKIP"));
    if exit_code != Some(0) {
        let failed = marked("FAIL");
        let first = failed.iter().find(|(_, is_parent)| !is_parent).or(failed.last());
        let summary = first.map_or_else(
            || "the tests ended in an error".to_owned(),
            |(name, _)| format!("{name} failed"),
        );
        return TestResult::new(TestStatus::Failed, summary);
    }
    match skipped {
        _ if passed == 0 || (lines(NO_TESTS) > 0 && lines(NO_TESTS) >= lines("PASS")) => {
            TestResult::new(
                TestStatus::NoneRan,
                format!(
                    "no test matches, or all were skipped ({skipped}); correct `test` or `args`"
                ),
            )
        }
        0 => TestResult::new(TestStatus::Passed, format!("{passed} passed")),
        _ => TestResult::new(TestStatus::Passed, format!("{passed} passed, {skipped} skipped")),
    }
}
