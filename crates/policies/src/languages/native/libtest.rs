//! `cargo test`: choosing tests, and reading what they print.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{cargo, rust};
use crate::{CommandLine, Error, Fault, Host, LaunchRequest, Result, TestResult, TestStatus};

const LISTING_LIMIT: Duration = Duration::from_secs(30);

/// Builds the tests. Returns the command for each binary that has a wanted test, and the files that
/// they are made of.
pub(super) async fn build(
    host: &dyn Host,
    request: &LaunchRequest,
    path: &Path,
    name: Option<&str>,
) -> Result<(Vec<CommandLine>, Vec<PathBuf>)> {
    if request.dry_run {
        return Ok((vec![CommandLine::new(host.scratch().join("tests"))], Vec::new()));
    }
    let (binaries, sources) = match cargo::tests(host, &request.target, path).await? {
        Some(built) => built,
        None => {
            let built = rust::build_file(host, request, path, &["--test"]).await?;
            let args = request.target.args.iter().filter(|word| *word != "--");
            let command = CommandLine::new(built.binary).like(&request.target).args(args);
            (vec![(command, String::new())], built.sources)
        }
    };
    let (mut listed, mut complaint) = (Vec::new(), None);
    for (mut command, module) in binaries {
        command.env.extend(request.target.env.clone());
        let listing = host.run(&command.clone().args(["--list"]), LISTING_LIMIT).await;
        if let Some(ran) = listing.as_ref().ok().filter(|ran| !ran.success) {
            complaint = Some(ran.complaint().to_owned());
        }
        let listing = listing.ok().filter(|ran| ran.success).map(|ran| ran.stdout);
        let tests = listing.iter().flat_map(|text| text.lines());
        let tests: Vec<_> =
            tests.filter_map(|line| line.strip_suffix(": test")).map(str::to_owned).collect();
        // A binary that cannot list its tests is run as it is, so that its trouble shows.
        let is_libtest = listing.is_some_and(|text| text.contains(" benchmark") || text.is_empty());
        listed.push((command, module, tests, is_libtest));
    }
    let is_named = |test: &str| name.is_some_and(|name| crate::policy::ends_with_name(test, name));
    let is_whole_name = listed.iter().any(|(_, module, tests, _)| {
        tests.iter().any(|test| test.starts_with(module) && is_named(test))
    });
    let mut commands = Vec::new();
    for (command, module, tests, is_libtest) in listed {
        let is_wanted = |test: &&String| match name {
            _ if !test.starts_with(&module) => false,
            Some(_) if is_whole_name => is_named(test),
            _ => test.contains(name.unwrap_or_default()),
        };
        let wanted: Vec<_> = tests.iter().filter(is_wanted).collect();
        if wanted.is_empty() {
            commands.extend((!is_libtest && name.is_none()).then_some(command));
            continue;
        }
        // One at a time and uncaptured, the output tells which test a panic is in and what it says.
        let mut command =
            with_options(command, &["--test-threads=1", "--nocapture", "--color=never"]);
        if wanted.len() < tests.len() {
            command = with_options(command, &["--exact"]).args(wanted);
        }
        commands.push(command);
    }
    match complaint.filter(|_| commands.is_empty()) {
        Some(complaint) => {
            Err(Error::Target(format!("the tests cannot be listed ({complaint}); check `args`")))
        }
        None => Ok((commands, sources)),
    }
}

/// libtest refuses an option that is given twice.
fn with_options(mut command: CommandLine, options: &[&str]) -> CommandLine {
    for option in options {
        let name = option.split('=').next().unwrap_or(option);
        if !command.args.iter().any(|word| word.starts_with(name)) {
            command.args.push((*option).to_owned());
        }
    }
    command
}

/// Whether a panic is one that the test asks for, or that the user's own code is going to catch.
pub(super) fn is_expected(fault: &Fault<'_>) -> bool {
    let started = fault
        .output
        .lines()
        .rev()
        .find_map(|line| Some(line.strip_prefix("test ")?.split_once(" ... ")?.0));
    let outer = fault.frames.iter().skip_while(|(name, _)| name != "std::panic::catch_unwind");
    started.is_some_and(|test| test.ends_with(" - should panic")) || { outer }
        .nth(1)
        .is_some_and(|(_, is_users)| *is_users)
}

pub(super) fn result(exit_code: Option<i64>, output: &str) -> TestResult {
    let count = |what: &str| -> u64 {
        let totals = output.lines().filter_map(|line| line.strip_prefix("test result: "));
        let number = |line: &str| line.split_once(what)?.0.rsplit(' ').next()?.parse::<u32>().ok();
        totals.filter_map(number).map(u64::from).sum()
    };
    let (passed, failed, ignored) = (count(" passed"), count(" failed"), count(" ignored"));
    let (status, summary) = match exit_code {
        Some(0) if passed > 0 && ignored > 0 => {
            (TestStatus::Passed, format!("{passed} passed, {ignored} ignored"))
        }
        Some(0) if passed > 0 => (TestStatus::Passed, format!("{passed} passed")),
        Some(0) => (
            TestStatus::NoneRan,
            format!("no test ran, and {ignored} ignored; to run those, give `args`: -- --ignored"),
        ),
        _ if failed == 0 => (TestStatus::Failed, "the tests ended in an error".to_owned()),
        _ => {
            let names = output.rsplit_once("\nfailures:\n").unwrap_or_default().1;
            let first = names.lines().next().unwrap_or_default().trim();
            (TestStatus::Failed, format!("{failed} failed (first {first}), {passed} passed"))
        }
    };
    TestResult::new(status, summary)
}
