//! Test runners, one to a file.
//!
//! A runner recognises a project that uses it and makes the commands for a selection of tests. Its
//! results arrive as [`TestEvent`]s: from a reporter that runs inside it, or from a [`TestReader`]
//! where the runner has no place for one.

mod cargo_test;
mod django;
pub(crate) mod foreign;
mod go_test;
pub(crate) mod googletest;
mod jest;
pub(crate) mod junit;
pub(crate) mod minitest;
mod mocha;
pub(crate) mod node;
mod node_test;
mod printed;
mod pytest;
mod results;
pub(crate) mod rspec;
pub(crate) mod survey;
mod unittest;
mod vitest;

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use in_target::protocol::TestEvent;

pub use self::results::{TestCounts, TestLog, TestResult, TestStatus};
use crate::{CommandLine, Error, Host, LaunchRequest, Result, Subject, Target, Toolchain};

/// Within a language, the first that recognises a project is used.
const RUNNERS: &[&dyn Runner] = &[
    &cargo_test::CargoTest,
    &go_test::GoTest,
    &googletest::Cpp::GoogleTest,
    &googletest::Cpp::CTest,
    &rspec::RSpec,
    &minitest::Minitest,
    &junit::Maven,
    &junit::Gradle,
    &jest::Jest,
    &vitest::Vitest,
    &mocha::Mocha,
    &node_test::NodeTest,
    &django::Django,
    &pytest::Pytest,
    &unittest::Unittest,
];

/// Other names for runners, as [`spelling`] leaves them.
const ALIASES: [(&str, &str); 7] = [
    ("gtest", "googletest"),
    ("cargotest", "cargo"),
    ("libtest", "cargo"),
    ("gotest", "go"),
    ("node", "nodetest"),
    ("mvn", "maven"),
    ("managepy", "django"),
];

/// One test runner.
#[async_trait]
pub(crate) trait Runner: Sync {
    /// What `runner` calls it, in lower case.
    fn name(&self) -> &'static str;

    /// The language of its tests.
    fn language(&self) -> &'static str;

    /// Whether the tests at `path`, which are in its language, are meant for it.
    async fn recognises(&self, host: &dyn Host, target: &Target, path: &Path) -> Result<bool>;

    /// Builds the selected tests if they need it, and says how to run them.
    async fn suite(&self, host: &dyn Host, selection: &Selection<'_>) -> Result<Suite>;

    /// The words of a command that a person would type to run just the tests with these ids.
    fn command_for(&self, ids: &[String]) -> Vec<String>;
}

/// Which tests to run, and how.
pub(crate) struct Selection<'a> {
    /// A file of tests, or a folder that holds some.
    pub(crate) path: &'a Path,
    /// Which of them, in the runner's notation; by default, all.
    pub(crate) name: Option<&'a str>,
    pub(crate) request: &'a LaunchRequest,
    pub(crate) toolchain: &'a Toolchain,
}

impl Selection<'_> {
    /// The names of the only tests to run, if the target lists them. A runner that has a reporter
    /// may leave the choice to that, which finds the list through `ONLY_TESTS_VARIABLE`.
    pub(crate) fn only(&self) -> Option<Vec<&str>> {
        let ids = &self.request.target.only;
        (!ids.is_empty()).then(|| names_in(ids))
    }
}

/// What follows the file or folder in each id.
fn names_in(ids: &[String]) -> Vec<&str> {
    ids.iter().map(|id| id.split_once("::").map_or(id.as_str(), |(_, name)| name)).collect()
}

/// The files or folders that these ids start with, each once.
fn places_in(ids: &[String]) -> Vec<String> {
    let mut places: Vec<_> =
        ids.iter().filter_map(|id| Some(id.split_once("::")?.0.to_owned())).collect();
    places.dedup();
    places
}

/// The words of `start`, and then `rest`.
fn words(start: &str, rest: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    start.split(' ').map(str::to_owned).chain(rest.into_iter().map(Into::into)).collect()
}

/// A shell line with which `runner` runs just the tests with these ids.
pub fn line_for_tests(runner: &str, ids: &[String]) -> Option<String> {
    let words = named(runner).ok()?.command_for(ids);
    Some(Vec::from_iter(words.iter().map(|word| crate::host::quoted(word))).join(" "))
}

/// The way to run a selection.
#[derive(Default)]
pub(crate) struct Suite {
    /// To be run in turn, each with the format of its output if results are read from that.
    pub(crate) commands: Vec<(CommandLine, Option<Arc<dyn TestFormat>>)>,
    /// The project's files that the tests were built from.
    pub(crate) sources: Vec<PathBuf>,
    /// What is known before the run, such as tests that it leaves out.
    pub(crate) events: Vec<TestEvent>,
}

/// The format in which a test binary reports on its standard output.
pub trait TestFormat: Debug + Send + Sync {
    /// A reader for one run of the binary.
    fn reader(&self) -> Box<dyn TestReader>;
}

/// Turns the whole output of one test binary into events, as it is printed.
pub trait TestReader: Send {
    /// Takes the next line, without its ending.
    fn line(&mut self, line: &str) -> Vec<TestEvent>;

    /// The binary has ended.
    fn end(&mut self, exit_code: Option<i64>) -> Vec<TestEvent>;
}

/// A reader of each format, for `cargo xtask fuzz`.
#[cfg(fuzzing)]
pub fn fuzzed_readers() -> [Box<dyn TestReader>; 3] {
    [
        cargo_test::fuzzed_format().reader(),
        go_test::fuzzed_format().reader(),
        googletest::fuzzed_format().reader(),
    ]
}

/// The suite for the tests that `request` selects, from the runner that it names or the project uses.
pub(crate) async fn suite(
    host: &dyn Host,
    language: &str,
    request: &LaunchRequest,
    toolchain: &Toolchain,
) -> Result<Suite> {
    let target = &request.target;
    let Subject::Test { path, name } = &target.subject else {
        return Err(Error::Target(format!("{} is no selection of tests", target.subject)));
    };
    let runner = choose(host, language, target, path).await?;
    let selection = Selection { path, name: name.as_deref(), request, toolchain };
    let mut suite = runner.suite(host, &selection).await?;
    suite.events.insert(0, TestEvent::Started(runner.name().to_owned()));
    Ok(suite)
}

async fn choose(
    host: &dyn Host,
    language: &str,
    target: &Target,
    path: &Path,
) -> Result<&'static dyn Runner> {
    if let Some(name) = &target.runner {
        let runner = named(name)?;
        return if runner.language() == language { Ok(runner) } else { Err(no_runner(path)) };
    }
    for runner in RUNNERS.iter().filter(|runner| runner.language() == language) {
        if runner.recognises(host, target, path).await? {
            return Ok(*runner);
        }
    }
    Err(no_runner(path))
}

/// The runner that a target's `runner` names.
pub(crate) fn named(name: &str) -> Result<&'static dyn Runner> {
    let given = spelling(name);
    let wanted = ALIASES.iter().find(|(alias, _)| *alias == given).map_or(&*given, |(_, own)| own);
    RUNNERS.iter().copied().find(|runner| spelling(runner.name()) == wanted).ok_or_else(|| {
        let names: Vec<_> = RUNNERS.iter().map(|runner| runner.name()).collect();
        Error::Target(format!("unknown runner `{name}`; use one of: {}", names.join(", ")))
    })
}

/// `node:test`, `node --test` and `Node test` are the same name.
fn spelling(name: &str) -> String {
    name.replace(|letter: char| !letter.is_alphanumeric(), "").to_lowercase()
}

pub(crate) fn no_runner(path: &Path) -> Error {
    Error::Target(format!(
        "casebook has no runner for the tests in {}; give the line that runs them as `command`",
        path.display()
    ))
}
