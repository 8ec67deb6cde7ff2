//! GoogleTest and CTest. CMake builds the project, and each test program then runs under the
//! debugger, in the folder and environment that CTest would give it.

mod reader;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use in_target::protocol::{TestCase, TestEvent, TestOutcome};
use serde::Deserialize;

use self::reader::Printed;
pub(crate) use self::reader::failure_in;
use super::cargo_test::WholeBinary;
use super::{Runner, Selection, Suite, survey};
use crate::compiled::shown;
use crate::languages::native::cmake::{self, Executable, Project, Test};
use crate::policy::has_extension;
use crate::{CommandLine, Error, Exceptions, Host, Result, Target, binary, walk};

const SOURCES: [&str; 4] = ["c", "cc", "cpp", "cxx"];
const LISTING_LIMIT: Duration = Duration::from_secs(60);

/// With these, CTest judges a test by more than its exit code, or runs others first.
const CTESTS_OWN: [&str; 9] = [
    "WILL_FAIL",
    "PASS_REGULAR_EXPRESSION",
    "FAIL_REGULAR_EXPRESSION",
    "SKIP_REGULAR_EXPRESSION",
    "SKIP_RETURN_CODE",
    "FIXTURES_REQUIRED",
    "DEPENDS",
    "REQUIRED_FILES",
    "ENVIRONMENT_MODIFICATION",
];

/// Both run all of a project's tests. They differ in how a person would run some.
pub(super) enum Cpp {
    GoogleTest,
    CTest,
}

/// A test that can be selected.
struct Case {
    /// `FILE::NAME`.
    id: String,
    name: String,
}

/// What `--gtest_list_tests` writes as JSON, for the whole program and for each suite.
#[derive(Deserialize)]
struct Listed {
    name: String,
    #[serde(default)]
    file: PathBuf,
    #[serde(default, alias = "testsuites")]
    testsuite: Vec<Listed>,
}

#[async_trait]
impl Runner for Cpp {
    fn name(&self) -> &'static str {
        match self {
            Self::GoogleTest => "googletest",
            Self::CTest => "ctest",
        }
    }

    fn language(&self) -> &'static str {
        "cpp"
    }

    async fn recognises(&self, _host: &dyn Host, _target: &Target, path: &Path) -> Result<bool> {
        Ok(match self {
            Self::GoogleTest if path.is_dir() => !files_in(path).is_empty(),
            Self::GoogleTest => is_marked(path),
            Self::CTest => cmake::has_tests(path),
        })
    }

    fn command_for(&self, ids: &[String]) -> Vec<String> {
        let escape = |letter: char| match letter.is_ascii_punctuation() && letter != '_' {
            true => format!("\\{letter}"),
            false => letter.to_string(),
        };
        let names = super::names_in(ids).into_iter();
        let names: Vec<String> = names.map(|name| name.chars().map(escape).collect()).collect();
        super::words("ctest --test-dir build -R", [format!("^({})$", names.join("|"))])
    }

    async fn suite(&self, host: &dyn Host, selection: &Selection<'_>) -> Result<Suite> {
        let Selection { path, request, .. } = *selection;
        if request.dry_run {
            let command = CommandLine::new(host.scratch().join("tests"));
            return Ok(Suite { commands: vec![(command, None)], ..Suite::default() });
        }
        let project = build(host, selection).await?;
        let is_all = cmake::root_of(path) == Some(path);
        let is_wanted = |one: &&Executable| {
            // A target that is left out of `all` has not been built.
            one.binary.is_file()
                && (is_all || one.sources.iter().any(|source| source.starts_with(path)))
        };
        let (mut programs, mut plain) = (Vec::new(), Vec::new());
        let (own, others): (Vec<_>, Vec<_>) =
            project.executables.iter().partition(|one| has_googletests(&one.binary));
        for executable in own.iter().copied().filter(is_wanted) {
            let command = command(selection, executable, &project);
            let cases = list(host, selection, &command, is_all).await?;
            programs.push((command, cases));
        }
        for test in &project.tests {
            let executable = others.iter().find(|one| test.runs(&one.binary));
            let is_googletest = own.iter().any(|one| test.runs(&one.binary));
            if !is_googletest && executable.map_or(is_all, is_wanted) {
                let file = executable.and_then(|one| one.sources.first());
                let file = file.map_or_else(|| ".".to_owned(), |file| shown(host, file));
                let case = Case { id: format!("{file}::{}", test.name), name: test.name.clone() };
                plain.push((test, executable.is_some(), case));
            }
        }

        let all = programs.iter().flat_map(|(_, cases)| cases);
        let mut all = all.chain(plain.iter().map(|(.., case)| case));
        let is_whole = selection.name.is_some_and(|name| all.any(|case| case.is_named(name)));
        let takes = |case: &Case| match selection.name {
            _ if selection.only().is_some() => request.target.only.contains(&case.id),
            Some(name) if is_whole => case.is_named(name),
            name => name.is_none_or(|name| case.name.contains(name)),
        };
        let mut suite = Suite { sources: project.sources.clone(), ..Suite::default() };
        for (command, mut cases) in programs {
            cases.retain(takes);
            add_program(host, selection, &mut suite, command, cases)?;
        }
        for (test, is_built, case) in plain.into_iter().filter(|(.., case)| takes(case)) {
            add_plain(selection, &mut suite, test, is_built, case);
        }
        let is_built_in = own.iter().any(|one| one.sources.iter().any(|source| source == path));
        if suite.commands.is_empty()
            && suite.events.is_empty()
            && is_built_in
            && selection.name.is_none()
        {
            return Err(Error::Target(format!(
                "no test is written in {}; a test belongs to the file with its body, which may be a \
                 header, so give the folder and a name",
                path.display()
            )));
        }
        if suite.commands.is_empty() && !suite.events.is_empty() {
            return Err(Error::Target(format!(
                "the tests in {} are disabled, or need CTest itself; give a line that builds them \
                 and runs `ctest` as `command`",
                request.target.subject
            )));
        }
        Ok(suite)
    }
}

impl Case {
    fn is_named(&self, name: &str) -> bool {
        self.name == name || self.name.split_once('.').is_some_and(|(_, own)| own == name)
    }

    fn skipped(self) -> TestEvent {
        TestEvent::Finished(TestCase::new(self.id, TestOutcome::Skipped))
    }
}

/// Whether `path` is a file or a folder of tests for either runner.
pub(crate) fn claims(path: &Path) -> bool {
    match path.is_dir() {
        true => cmake::has_tests(path) || !files_in(path).is_empty(),
        false => has_extension(path, &SOURCES) && (is_marked(path) || cmake::has_tests(path)),
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    walk::files(folder, &["_deps"], |file| has_extension(file, &SOURCES) && is_marked(file))
}

fn is_marked(file: &Path) -> bool {
    let code = survey::code_of(file);
    let is_test = |line: &str| ["TEST_F(", "TEST_P("].iter().any(|mark| line.starts_with(mark));
    code.contains("gtest/gtest.h") || code.contains("gmock/gmock.h") || code.lines().any(is_test)
}

/// Each of GoogleTest's tests is a class with this method.
fn has_googletests(program: &Path) -> bool {
    !binary::function_names(program, |name| name.ends_with("8TestBodyEv")).is_empty()
}

async fn build(host: &dyn Host, selection: &Selection<'_>) -> Result<Project> {
    let Selection { path, request, .. } = *selection;
    if let Some(root) = cmake::root_of(path) {
        return cmake::build(host, &request.target, root).await;
    }
    if path.is_dir() {
        return Err(Error::Target(format!(
            "{} is in no CMake project; give one file as `test`, or the built tests as `program`",
            path.display()
        )));
    }
    let built = crate::languages::native::build_googletest(host, request, path).await?;
    let executable = Executable { binary: built.binary, sources: vec![path.to_owned()] };
    Ok(Project { executables: vec![executable], tests: Vec::new(), sources: built.sources })
}

/// As CTest would start it, unless the target says otherwise.
fn like_ctest(selection: &Selection<'_>, program: &Path, test: Option<&Test>) -> CommandLine {
    let target = &selection.request.target;
    let mut command = CommandLine::new(program);
    command.env = test.map(Test::environment).unwrap_or_default();
    let folder = test.and_then(|test| test.property("WORKING_DIRECTORY")?.as_str());
    let words = test.iter().flat_map(|test| test.command.iter().skip(1));
    let mut command = command.like(target).args(words).args(&target.args);
    command.cwd = command.cwd.or(folder.map(PathBuf::from));
    command
}

fn command(selection: &Selection<'_>, executable: &Executable, project: &Project) -> CommandLine {
    let test = project.tests.iter().find(|test| test.runs(&executable.binary));
    let mut command = like_ctest(selection, &executable.binary, test);
    // `gtest_discover_tests` adds these for the one test that it has CTest run.
    command.args.retain(|word| {
        selection.request.target.args.contains(word)
            || !(word.starts_with("--gtest_filter") || word == "--gtest_also_run_disabled_tests")
    });
    command
}

/// The tests of a program that are written under the selected path.
async fn list(
    host: &dyn Host,
    selection: &Selection<'_>,
    command: &CommandLine,
    is_all: bool,
) -> Result<Vec<Case>> {
    let file = host.scratch().join("googletests.json");
    let _ = std::fs::remove_file(&file);
    let output = format!("--gtest_output=json:{}", file.display());
    let listing = command.clone().args(["--gtest_list_tests", &output]);
    let ran = host.run(&listing, LISTING_LIMIT).await.unwrap_or_default();
    let listed: Listed =
        serde_json::from_str(&String::from_utf8_lossy(&std::fs::read(&file).unwrap_or_default()))
            .map_err(|_| {
            Error::Target(format!(
                "{0} does not list its tests ({1}); check `args`, or debug {0} as `program`",
                command.program.display(),
                ran.complaint()
            ))
        })?;
    let mut cases = Vec::new();
    for suite in listed.testsuite {
        for test in suite.testsuite {
            let file = test.file.canonicalize().unwrap_or(test.file);
            if is_all || file.starts_with(selection.path) {
                let name = format!("{}.{}", suite.name, test.name);
                cases.push(Case { id: format!("{}::{name}", shown(host, &file)), name });
            }
        }
    }
    Ok(cases)
}

fn add_program(
    host: &dyn Host,
    selection: &Selection<'_>,
    suite: &mut Suite,
    mut command: CommandLine,
    cases: Vec<Case>,
) -> Result<()> {
    let runs_disabled = command.args.iter().any(|word| word == "--gtest_also_run_disabled_tests");
    let is_disabled = |case: &Case| {
        !runs_disabled && case.name.split(['.', '/']).any(|part| part.starts_with("DISABLED_"))
    };
    let (disabled, cases): (Vec<_>, Vec<_>) = cases.into_iter().partition(is_disabled);
    suite.events.extend(disabled.into_iter().map(Case::skipped));
    if cases.is_empty() {
        return Ok(());
    }
    // GoogleTest prints its filter, so there is none where none is needed.
    let is_all = cmake::root_of(selection.path) == Some(selection.path);
    if !is_all || selection.name.is_some() || selection.only().is_some() {
        // One argument cannot hold the names of a large suite.
        let names: Vec<_> = cases.iter().map(|case| &*case.name).collect();
        let flags = host.scratch().join(format!("googletest-{}.flags", suite.commands.len()));
        std::fs::write(&flags, format!("--gtest_filter={}\n", names.join(":")))
            .map_err(|error| Error::cannot_write(&flags, &error))?;
        command = command.args([format!("--gtest_flagfile={}", flags.display())]);
    }
    command = command.args(["--gtest_color=no", "--gtest_brief=0", "--gtest_print_time=1"]);
    // A trace would take the stop for an exception that ends the call.
    if selection.request.exceptions != Exceptions::None
        && selection.request.traced_function.is_none()
    {
        command = command.args(["--gtest_break_on_failure"]);
        // Once GoogleTest has caught an exception, the frames that threw it are gone.
        if !selection.request.runs_all_tests {
            command = command.args(["--gtest_catch_exceptions=0"]);
        }
    }
    let program = command.program.file_name().unwrap_or_default().display().to_string();
    let tests = cases.into_iter().map(|case| (case.name, case.id)).collect();
    suite.commands.push((command, Some(Arc::new(Printed { program, tests }))));
    Ok(())
}

/// A test of CTest's that is one program's exit code. `is_built` if the project made that program.
fn add_plain(
    selection: &Selection<'_>,
    suite: &mut Suite,
    test: &Test,
    is_built: bool,
    case: Case,
) {
    let program = test.command.first().filter(|_| is_built);
    let needs_ctest = CTESTS_OWN.iter().any(|name| test.property(name).is_some());
    match program {
        _ if test.property("DISABLED").is_some() => suite.events.push(case.skipped()),
        Some(program) if !needs_ctest => {
            let command = like_ctest(selection, Path::new(program), Some(test));
            suite.commands.push((command, Some(Arc::new(WholeBinary { id: case.id }))));
        }
        _ => {
            let remark = "tests that need CTest itself count as skipped; give `ctest` as `command`";
            suite.events.extend([case.skipped(), TestEvent::Remark(remark.into())]);
        }
    }
}

#[cfg(fuzzing)]
pub(super) fn fuzzed_format() -> impl super::TestFormat {
    reader::Printed { program: "tests".into(), tests: [("A.b".into(), "A.b".into())].into() }
}
