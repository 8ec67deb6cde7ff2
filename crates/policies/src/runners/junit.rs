//! JUnit 4 and 5, under Maven or Gradle. The build tool compiles the tests and starts their JVM
//! with the agent, and the adapter reports each result.

use std::path::{Path, PathBuf};

use async_trait::async_trait;

use super::foreign::up_from;
use super::survey::code_of;
use super::{Runner, Selection, Suite};
use crate::host::{is_executable, which};
use crate::languages::java::{AGENT, source};
use crate::policy::has_extension;
use crate::{CommandLine, Error, Host, Result, Target, assets, walk};

/// How the lines start that show a file to have tests.
pub(super) const MARKS: &[&str] = &[
    "@Test",
    "@ParameterizedTest",
    "@RepeatedTest",
    "@RunWith",
    "@org.junit.",
    "public void test",
];

const POM: &str = "pom.xml";
const GRADLE_BUILDS: [&str; 2] = ["build.gradle", "build.gradle.kts"];

pub(crate) struct Maven;
pub(crate) struct Gradle;

/// A class, and one of its methods or all of them.
type Choice = (String, Option<String>);

#[async_trait]
impl Runner for Maven {
    fn name(&self) -> &'static str {
        "maven"
    }

    fn language(&self) -> &'static str {
        "java"
    }

    async fn recognises(&self, _host: &dyn Host, _target: &Target, path: &Path) -> Result<bool> {
        Ok(module_of(path).is_some_and(|module| module.join(POM).is_file()))
    }

    fn command_for(&self, ids: &[String]) -> Vec<String> {
        super::words("mvn test", [maven_filter(&chosen_by_ids(ids))])
    }

    async fn suite(&self, host: &dyn Host, selection: &Selection<'_>) -> Result<Suite> {
        let target = &selection.request.target;
        let module = nearest(selection.path, &[POM])?;
        let lists_modules = |folder: &&Path| code_of(&folder.join(POM)).contains("<module>");
        let root = up_from(module).skip(1).take_while(lists_modules).last().unwrap_or(module);
        let mut command = tool(host, target, root, "mvnw", "mvn")?
            .args(["--batch-mode", "--quiet", "test"])
            .args([format!("-Dmaven.surefire.debug={AGENT}")]);
        if selection.request.runs_all_tests {
            command = command.args(["--fail-at-end"]);
        }
        if let Some(inner) = module.strip_prefix(root).ok().filter(|_| module != root) {
            // The modules that it needs are built too, and have none of the chosen tests.
            command = command.args(["--also-make", "--projects"]).path(inner);
        }
        if let Some(choices) = chosen(selection, root)? {
            command = command.args([maven_filter(&choices)]);
            command =
                command.args(["-DfailIfNoTests=false", "-Dsurefire.failIfNoSpecifiedTests=false"]);
        }
        Ok(Suite { commands: vec![(command.args(&target.args), None)], ..Suite::default() })
    }
}

#[async_trait]
impl Runner for Gradle {
    fn name(&self) -> &'static str {
        "gradle"
    }

    fn language(&self) -> &'static str {
        "java"
    }

    async fn recognises(&self, _host: &dyn Host, _target: &Target, path: &Path) -> Result<bool> {
        Ok(module_of(path).is_some())
    }

    fn command_for(&self, ids: &[String]) -> Vec<String> {
        super::words("gradle test", gradle_filter(&chosen_by_ids(ids)))
    }

    async fn suite(&self, host: &dyn Host, selection: &Selection<'_>) -> Result<Suite> {
        let target = &selection.request.target;
        let module = nearest(selection.path, &GRADLE_BUILDS)?;
        let script = in_target::scripts::GRADLE;
        // A daemon would outlive the run, or start the tests outside it.
        let command = tool(host, target, module, "gradlew", "gradle")?
            .args(["--no-daemon", "--quiet", "--console=plain", "--init-script"])
            .path(&assets::unpack(host, &[script])?.join(script.0))
            .args([format!("-PcasebookAgent={AGENT}"), "test".into()])
            .args(gradle_filter(&chosen(selection, module)?.unwrap_or_default()))
            .args(&target.args);
        Ok(Suite { commands: vec![(command, None)], ..Suite::default() })
    }
}

/// The nearest folder that Maven or Gradle builds.
pub(super) fn module_of(path: &Path) -> Option<&Path> {
    nearest(path, &[POM, GRADLE_BUILDS[0], GRADLE_BUILDS[1]]).ok()
}

pub(crate) fn has_tests(folder: &Path) -> bool {
    module_of(folder).is_some() && !files_in(folder).is_empty()
}

fn nearest<'a>(path: &'a Path, builds: &[&str]) -> Result<&'a Path> {
    up_from(path).find(|folder| builds.iter().any(|name| folder.join(name).is_file())).ok_or_else(
        || {
            Error::Target(format!(
                "there is no {} at or above {}; correct `runner`, or leave it out",
                builds.join(" or "),
                path.display()
            ))
        },
    )
}

/// The project's wrapper, or else the tool on `PATH`, to be run in `folder`.
fn tool(
    host: &dyn Host,
    target: &Target,
    folder: &Path,
    wrapper: &str,
    name: &str,
) -> Result<CommandLine> {
    let own = up_from(folder).map(|above| above.join(wrapper)).find(|file| is_executable(file));
    let program = own.or_else(|| which(host, target, &[name])).ok_or_else(|| {
        Error::Toolchain(format!(
            "the project has no {wrapper}, and {name} is not on PATH; install it"
        ))
    })?;
    Ok(CommandLine { cwd: Some(folder.to_owned()), ..CommandLine::new(program).like(target) })
}

/// A class that inherits all its tests is known only by its name.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    walk::files(folder, &["node_modules"], |file| {
        let is_marked = |line: &str| MARKS.iter().any(|mark| line.trim_start().starts_with(mark));
        has_extension(file, &["java"])
            && (file.to_string_lossy().ends_with("Test.java")
                || code_of(file).lines().any(is_marked))
    })
}

/// `None` leaves the choice to the build in `root`.
fn chosen(selection: &Selection<'_>, root: &Path) -> Result<Option<Vec<Choice>>> {
    let Selection { path, name, request, .. } = *selection;
    if !request.target.only.is_empty() {
        return Ok(Some(chosen_by_ids(&request.target.only)));
    }
    if path == root && name.is_none() {
        return Ok(None);
    }
    let files = if path.is_dir() { files_in(path) } else { vec![path.to_owned()] };
    let choices: Vec<_> = files.iter().flat_map(|file| chosen_in(file, name)).collect();
    if choices.is_empty() {
        return Err(Error::Target(format!(
            "no test ran: {} has no test{}; name one as METHOD, CLASS or CLASS#METHOD",
            path.display(),
            name.map(|name| format!(" `{name}`")).unwrap_or_default()
        )));
    }
    Ok(Some(choices))
}

/// What `name` selects of a file's class, and of the classes inside that.
fn chosen_in(file: &Path, name: Option<&str>) -> Vec<Choice> {
    let (class, _) = source::class_of(file);
    let (owner, method) = name.map(split).unwrap_or_default();
    let (outer, inner) = owner.split_at(owner.find('$').unwrap_or(owner.len()));
    let fits = match (outer, &method) {
        ("", Some(method)) => code_of(file).contains(&format!(" {method}(")),
        ("", None) => true,
        _ => crate::policy::ends_with_name(&class, outer),
    };
    match inner {
        _ if !fits => Vec::new(),
        "" => vec![(format!("{class}$*"), method.clone()), (class, method)],
        _ => vec![(class + inner, method)],
    }
}

/// Reads `CLASS#METHOD`, `CLASS.METHOD`, `CLASS` or `METHOD`. One repetition cannot be run alone.
fn split(name: &str) -> Choice {
    let name = name.split(['[', '(']).next().unwrap_or(name).replace("::", "#");
    let (owner, last) = name.rsplit_once(['#', '.']).unwrap_or(("", &name));
    match name.contains('#') || !last.starts_with(char::is_uppercase) {
        true => (owner.to_owned(), Some(last.to_owned())),
        false => (name.clone(), None),
    }
}

fn chosen_by_ids(ids: &[String]) -> Vec<Choice> {
    let mut choices: Vec<_> = ids.iter().map(|id| split(id)).collect();
    choices.dedup();
    choices
}

fn joined((class, method): &Choice, separator: char) -> String {
    method.as_ref().map_or_else(|| class.clone(), |method| format!("{class}{separator}{method}"))
}

fn maven_filter(choices: &[Choice]) -> String {
    format!("-Dtest={}", Vec::from_iter(choices.iter().map(|one| joined(one, '#'))).join(","))
}

fn gradle_filter(choices: &[Choice]) -> Vec<String> {
    choices.iter().flat_map(|one| ["--tests".to_owned(), joined(one, '.')]).collect()
}

#[test]
fn a_name_selects_a_class_or_a_method() {
    let folder = walk::tree(&[("CartTest.java", "package shop;\n@Test void adds() {}")]);
    let filter = |name| maven_filter(&chosen_in(&folder.path().join("CartTest.java"), name));
    for name in ["adds", "CartTest.adds", "CartTest::adds", "shop.CartTest#adds[2]"] {
        assert_eq!(filter(Some(name)), "-Dtest=shop.CartTest$*#adds,shop.CartTest#adds");
    }
    assert_eq!(filter(Some("shop.CartTest")), filter(None));
    assert_eq!(filter(Some("CartTest$Empty#adds")), "-Dtest=shop.CartTest$Empty#adds");
    assert_eq!([filter(Some("add")), filter(Some("artTest"))], ["-Dtest=", "-Dtest="]);
    let ids = ["a.B#c[1]".to_owned(), "a.B#c[2]".to_owned()];
    assert_eq!(Gradle.command_for(&ids), ["gradle", "test", "--tests", "a.B.c"]);
}
