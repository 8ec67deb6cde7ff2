//! `go test`: one binary for each package, whose results are read from what it prints.

mod reader;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;

use self::reader::Package;
use super::{Runner, Selection, Suite, TestFormat};
use crate::compiled::{Recorder, no_test, shown};
use crate::host::compile;
use crate::languages::go::build::is_test_file;
use crate::languages::go::coverage::{self, Overlay};
use crate::languages::go::testing::tests_in;
use crate::languages::go::{Go, build, find_go};
use crate::{CommandLine, Host, Result, Target};

pub(super) struct GoTest;

#[async_trait]
impl Runner for GoTest {
    fn name(&self) -> &'static str {
        "go"
    }

    fn language(&self) -> &'static str {
        "go"
    }

    async fn recognises(&self, _host: &dyn Host, _target: &Target, _path: &Path) -> Result<bool> {
        Ok(true)
    }

    fn command_for(&self, ids: &[String]) -> Vec<String> {
        let folders = super::places_in(ids).into_iter().map(|folder| format!("./{folder}"));
        super::words("go test -run", [any_of(super::names_in(ids))].into_iter().chain(folders))
    }

    async fn suite(&self, host: &dyn Host, selection: &Selection<'_>) -> Result<Suite> {
        let Selection { path, name, request, .. } = *selection;
        let go = find_go(host, &request.target)?;
        if request.dry_run {
            let command = CommandLine::new(host.scratch().join("package.test"));
            return Ok(Suite { commands: vec![(command, None)], ..Suite::default() });
        }
        let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
        let module = build::module_of(folder);
        let tool = build::tool(&go, request, folder);
        let choice = choose(host, selection, &tool, folder).await?;
        let pattern = match name {
            Some(name) if request.target.only.is_empty() => Some(exactly(name)),
            _ => (is_test_file(path) || selection.only().is_some())
                .then(|| any_of(choice.tests.iter().map(|(_, name)| name.as_str()))),
        };

        let record = |extra: Vec<String>| async {
            let recorder = Recorder::new(host)?;
            let quoted = recorder.keeping_prefix().map(|word| match word.contains('\'') {
                true => format!("\"{word}\""),
                false => format!("'{word}'"),
            });
            let command = (tool.clone())
                .args(["test", "-v", "-count=1", "-timeout=0", "-vet=off"])
                .args((!request.runs_all_tests).then_some("-failfast"))
                // A test that is not kept is otherwise linked without debug information.
                .args(["-ldflags=-s=false -w=false".into(), format!("-exec={}", quoted.join(" "))])
                .args(build::unoptimised(module.as_deref(), Go.reaches_libraries(request)))
                .args(pattern.iter().map(|pattern| format!("-run={pattern}")))
                .args(extra)
                .args(&choice.packages)
                .args(&request.target.args);
            compile(host, &command).await.map(|_| recorder.commands())
        };
        let overlay = Overlay::write(host, request, folder, &choice.sources);
        let (mut binaries, variable) = coverage::build(host, overlay, record).await?;
        binaries.sort_by(|one, other| one.cwd.cmp(&other.cwd));
        let mut commands = Vec::new();
        for mut binary in binaries {
            keep_verbose(&mut binary);
            binary.env.extend(variable.clone());
            let package = describe(host, &binary, &choice.tests, pattern.as_deref());
            commands.push((binary, Some(Arc::new(package) as Arc<dyn TestFormat>)));
        }
        Ok(Suite { commands, sources: choice.sources, events: Vec::new() })
    }
}

/// What a selection comes to.
struct Choice {
    /// As `go test` takes them.
    packages: Vec<String>,
    /// The selected functions, each with its package's folder.
    tests: Vec<(PathBuf, String)>,
    sources: Vec<PathBuf>,
}

async fn choose(
    host: &dyn Host,
    selection: &Selection<'_>,
    tool: &CommandLine,
    folder: &Path,
) -> Result<Choice> {
    let Selection { path, name, request, .. } = *selection;
    let is_in_module = build::module_of(folder).is_some();
    let loose = build::files_in(folder);
    let mut packages = if !is_in_module && !loose.is_empty() {
        loose.iter().map(|file| file.display().to_string()).collect()
    } else {
        vec![if path.is_dir() { "./..." } else { "." }.to_owned()]
    };
    let mut listing = vec!["-test".to_owned()];
    listing.extend(tags(&request.target.args));
    let mut sources = build::files_of(host, tool, &listing, &packages).await;

    let wanted = name.map(function_of);
    let only =
        selection.only().map(|names| BTreeSet::from_iter(names.into_iter().map(function_of)));
    let scope = if is_test_file(path) { path } else { folder };
    let mut tests = Vec::new();
    for file in sources.iter().filter(|file| is_test_file(file) && file.starts_with(scope)) {
        for test in tests_in(file) {
            let is_listed = only.as_ref().is_none_or(|only| only.contains(test.as_str()));
            if is_listed && wanted.is_none_or(|wanted| wanted == test) {
                tests.push((file.parent().unwrap_or(folder).to_owned(), test));
            }
        }
    }
    // With no files at all, the runner has the better complaint.
    if (name.is_some() || is_test_file(path)) && tests.is_empty() && !sources.is_empty() {
        return Err(no_test(&request.target.subject));
    }
    // The neighbours of a test are those of its package.
    let focus = request.watch.as_ref().and_then(|watch| watch.coverage.as_ref()?.focus.as_deref());
    let central = wanted.or(focus.and_then(|name| name.split('/').next()));
    let homes = tests.iter().filter(|(_, test)| Some(test.as_str()) == central);
    let folders: BTreeSet<_> = homes.map(|(folder, _)| folder).collect();
    if is_in_module && path.is_dir() && !folders.is_empty() {
        packages = folders.iter().map(|folder| folder.display().to_string()).collect();
        sources = build::files_of(host, tool, &listing, &packages).await;
    }
    Ok(Choice { packages, tests, sources })
}

/// `-json` or `-v=false` among the user's arguments would change the lines that are read.
fn keep_verbose(binary: &mut CommandLine) {
    for word in &mut binary.args {
        if word.starts_with("-test.v=") {
            *word = "-test.v=true".into();
        }
    }
}

/// Tests are listed from their source, because `-test.list` would run `TestMain` a second time.
fn describe(
    host: &dyn Host,
    binary: &CommandLine,
    selected: &[(PathBuf, String)],
    pattern: Option<&str>,
) -> Package {
    let folder = binary.cwd.clone().unwrap_or_default();
    let files = build::files_in(&folder);
    let declared = files.iter().filter(|file| is_test_file(file)).flat_map(|file| tests_in(file));
    let is_users_filter = |word: &String| {
        (word.starts_with("-test.run") || word.starts_with("-test.skip"))
            && word.strip_prefix("-test.run=").is_none_or(|given| Some(given) != pattern)
    };
    let mut expected = Vec::new();
    if !binary.args.iter().any(is_users_filter) {
        let own = selected.iter().filter(|(own, test)| *own == folder && always_runs(test));
        expected.extend(own.map(|(_, test)| test.clone()));
    }
    Package { folder: shown(host, &folder), declared: declared.collect(), expected }
}

/// Benchmarks run only on request, and examples only if they state their output.
fn always_runs(function: &str) -> bool {
    let rest = function.strip_prefix("Test").or(function.strip_prefix("Fuzz"));
    function != "TestMain" && rest.is_some_and(|rest| !rest.starts_with(char::is_lowercase))
}

/// The arguments that decide which files are part of a package.
fn tags(args: &[String]) -> Vec<String> {
    let start = args.iter().position(|word| word.trim_start_matches('-').starts_with("tags"));
    let rest = start.and_then(|start| args.get(start..)).unwrap_or_default();
    let count = if rest.first().is_some_and(|flag| flag.contains('=')) { 1 } else { 2 };
    rest.iter().take(count).cloned().collect()
}

/// The function that a test or subtest is in.
fn function_of(name: &str) -> &str {
    name.split('/').next().unwrap_or(name)
}

fn any_of<'a>(tests: impl IntoIterator<Item = &'a str>) -> String {
    let mut names: Vec<_> = tests.into_iter().map(function_of).collect();
    names.dedup();
    format!("^({})$", names.join("|"))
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

#[cfg(fuzzing)]
pub(super) fn fuzzed_format() -> impl super::TestFormat {
    reader::Package {
        folder: String::new(),
        declared: ["TestA".into()].into(),
        expected: vec!["TestA".into()],
    }
}
