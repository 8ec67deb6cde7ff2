//! `cargo test`: one binary for each target of a package, or for a lone file.

mod reader;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use in_target::protocol::{TestCase, TestEvent, TestOutcome};

use self::reader::Libtest;
pub(super) use self::reader::WholeBinary;
use super::{Runner, Selection, Suite, TestFormat};
use crate::compiled::shown;
use crate::languages::native::cargo::test_build::{self, TestBinary, TestBuild};
use crate::languages::native::rust;
use crate::policy::ends_with_name;
use crate::{CommandLine, Error, Host, Result, Target};

const LISTING_LIMIT: Duration = Duration::from_secs(30);
const RUN_DOCTESTS: &str = "give `cargo test --doc` as `command`";

pub(super) struct CargoTest;

#[async_trait]
impl Runner for CargoTest {
    fn name(&self) -> &'static str {
        "cargo"
    }

    fn language(&self) -> &'static str {
        "rust"
    }

    async fn recognises(&self, _host: &dyn Host, _target: &Target, _path: &Path) -> Result<bool> {
        Ok(true)
    }

    fn command_for(&self, ids: &[String]) -> Vec<String> {
        super::words("cargo test -- --test-threads=1 --exact", super::names_in(ids))
    }

    async fn suite(&self, host: &dyn Host, selection: &Selection<'_>) -> Result<Suite> {
        let Selection { name, request, .. } = *selection;
        if request.target.args.iter().any(|word| word == "--doc") {
            return Err(Error::Target(format!("`test` runs no doctests; {RUN_DOCTESTS}")));
        }
        if request.dry_run {
            let command = CommandLine::new(host.scratch().join("tests"));
            return Ok(Suite { commands: vec![(command, None)], ..Suite::default() });
        }
        let built = build(host, selection).await?;
        let mut listed = Vec::new();
        for mut binary in built.binaries {
            binary.command.env.extend(request.target.env.clone());
            let tests = list(host, &binary).await?;
            listed.push((binary, tests));
        }
        let all = listed.iter().flat_map(|(binary, tests)| {
            tests.iter().flatten().filter(|test| test.starts_with(&binary.module))
        });
        let filter = Filter::new(name, all);

        let mut suite = Suite { sources: built.sources, ..Suite::default() };
        for (index, (binary, tests)) in listed.into_iter().enumerate() {
            let root = shown(host, &binary.root);
            let Some(tests) = tests else {
                // One whose listing crashed may hold any test.
                if binary.has_harness || filter.takes(&binary.name) {
                    suite.commands.push((binary.command, Some(Arc::new(WholeBinary { id: root }))));
                }
                continue;
            };
            let mut wanted = tests.clone();
            wanted.retain(|test| test.starts_with(&binary.module) && filter.takes(test));
            if !request.target.only.is_empty() {
                wanted.retain(|test| request.target.only.contains(&format!("{root}::{test}")));
            }
            if wanted.is_empty() {
                continue;
            }
            let log = host.scratch().join(format!("libtest-{index}.log"));
            let _ = std::fs::remove_file(&log);
            let mut command = with_options(binary.command, &log)?;
            if wanted.len() < tests.len() {
                command = with_option(command, "--exact").args(&wanted);
            }
            let format: Arc<dyn TestFormat> = Arc::new(Libtest { root, tests: wanted, log });
            suite.commands.push((command, Some(format)));
        }

        // A name that is a test's own needs no word on what else it might have matched.
        if !matches!(filter, Filter::End(_))
            && let Some(doctests) = built.doctests
        {
            let names = doctests.list(host).await;
            let events = left_out_doctests(names, &filter);
            if suite.commands.is_empty() && !events.is_empty() {
                return Err(Error::Target(format!(
                    "{} has only doctests, which `test` does not run; {RUN_DOCTESTS}",
                    request.target.subject
                )));
            }
            suite.events = events;
        }
        if name.is_none() && !built.other_packages.is_empty() {
            suite.events.push(TestEvent::Remark(format!(
                "Cargo left out {} of the workspace's packages; add `--workspace` to `args`",
                built.other_packages.len()
            )));
        }
        Ok(suite)
    }
}

/// What the name in a selection picks.
enum Filter<'a> {
    All,
    /// The tests whose path ends with this.
    End(&'a str),
    /// Failing that, those whose path holds it.
    Part(&'a str),
}

impl<'a> Filter<'a> {
    fn new<'t>(name: Option<&'a str>, mut tests: impl Iterator<Item = &'t String>) -> Self {
        match name {
            None => Self::All,
            Some(name) if tests.any(|test| ends_with_name(test, name)) => Self::End(name),
            Some(name) => Self::Part(name),
        }
    }

    fn takes(&self, test: &str) -> bool {
        match self {
            Self::All => true,
            Self::End(name) => ends_with_name(test, name),
            Self::Part(name) => test.contains(name),
        }
    }
}

async fn build(host: &dyn Host, selection: &Selection<'_>) -> Result<TestBuild> {
    let Selection { path, request, .. } = *selection;
    if let Some(built) = test_build::build(host, &request.target, path).await? {
        return Ok(built);
    }
    if path.is_dir() {
        return Err(Error::Target(format!(
            "{} is in no Cargo package; give a package's folder or a .rs file as `test`",
            path.display()
        )));
    }
    let built = rust::build_file(host, request, path, &["--test"]).await?;
    let args = request.target.args.iter().filter(|word| *word != "--");
    let binary = TestBinary {
        command: CommandLine::new(built.binary).like(&request.target).args(args),
        name: String::new(),
        root: path.to_owned(),
        module: String::new(),
        has_harness: true,
    };
    Ok(TestBuild { binaries: vec![binary], sources: built.sources, ..TestBuild::default() })
}

/// The tests of a binary. `None` if it has no harness, or fails before its harness starts.
async fn list(host: &dyn Host, binary: &TestBinary) -> Result<Option<Vec<String>>> {
    if !binary.has_harness {
        return Ok(None);
    }
    let mut command = binary.command.clone().args(["--list"]);
    let listing = host.run(&command, LISTING_LIMIT).await.unwrap_or_default();
    if listing.success {
        let lines = listing.stdout.lines();
        let tests = lines
            .filter_map(|line| line.strip_suffix(": test").or(line.strip_suffix(": benchmark")));
        return Ok(Some(tests.map(str::to_owned).collect()));
    }
    command.args = vec!["--list".into()];
    if host.run(&command, LISTING_LIMIT).await.is_ok_and(|plain| plain.success) {
        let complaint = listing.complaint();
        return Err(Error::Target(format!(
            "the tests cannot be listed ({complaint}); check `args`"
        )));
    }
    Ok(None)
}

fn with_options(mut command: CommandLine, log: &Path) -> Result<CommandLine> {
    if command.args.iter().any(|word| word.starts_with("--logfile")) {
        return Err(Error::Target(
            "casebook uses `--logfile` itself; take it out of `args`".into(),
        ));
    }
    // One at a time and uncaptured, the output tells which test a panic is in and what it says.
    for option in ["--test-threads=1", "--nocapture", "--color=never"] {
        command = with_option(command, option);
    }
    Ok(command.args(["--logfile"]).path(log))
}

/// libtest refuses an option that is given twice.
fn with_option(command: CommandLine, option: &str) -> CommandLine {
    let name = option.split('=').next().unwrap_or(option);
    let is_given = command.args.iter().any(|word| word.starts_with(name));
    if is_given { command } else { command.args([option]) }
}

/// rustdoc builds and runs each doctest itself, out of a debugger's reach.
fn left_out_doctests(names: Option<Vec<String>>, filter: &Filter<'_>) -> Vec<TestEvent> {
    let Some(mut names) = names else {
        return vec![TestEvent::Remark(format!("doctests were not run; {RUN_DOCTESTS}"))];
    };
    names.retain(|name| filter.takes(name));
    let remark = match names.len() {
        0 => return Vec::new(),
        1 => format!("1 doctest was not run; {RUN_DOCTESTS}"),
        count => format!("{count} doctests were not run; {RUN_DOCTESTS}"),
    };
    let skip = |name| TestEvent::Finished(TestCase::new(name, TestOutcome::Skipped));
    names.into_iter().map(skip).chain([TestEvent::Remark(remark)]).collect()
}

#[cfg(fuzzing)]
pub(super) fn fuzzed_format() -> impl super::TestFormat {
    reader::Libtest { root: "src/lib.rs".into(), tests: vec!["a".into()], log: Default::default() }
}
