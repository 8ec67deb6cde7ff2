//! Finds out which languages and runners the tests in a folder are for.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::foreign::{self, Found};
use super::{googletest, junit, minitest, node, rspec};
use crate::walk;

/// Folders of other people's code, or of code that is only data to the project's tests.
const SKIPPED: [&str; 16] = [
    "__fixtures__",
    "_deps",
    "deps",
    "example",
    "examples",
    "extern",
    "external",
    "fixtures",
    "node_modules",
    "site-packages",
    "target",
    "testdata",
    "third-party",
    "third_party",
    "vendor",
    "vendored",
];
const TEST_FOLDERS: [&str; 5] = ["__tests__", "features", "spec", "test", "tests"];
const MAX_READ_BYTES: u64 = 1 << 20;

/// The tests of one kind in a folder.
pub(crate) struct Group {
    /// Their language, if casebook has a runner for any tests in it.
    pub(crate) language: Option<&'static str>,
    /// Their runner, if it is one of casebook's several for JavaScript.
    pub(super) runner: Option<&'static str>,
    /// Their runner, if it is not one of casebook's.
    pub(crate) foreign: Option<Found>,
    pub(crate) example: PathBuf,
    mentions_name: bool,
}

impl Group {
    pub(crate) fn label(&self) -> &'static str {
        self.foreign.as_ref().map(Found::name).or(self.runner).or(self.language).unwrap_or_default()
    }
}

/// The kinds of test under `folder`. If only some of them mention `name`, just those.
pub(crate) fn groups(folder: &Path, name: Option<&str>) -> Vec<Group> {
    let word = name.map(as_written).unwrap_or_default();
    let mut groups: Vec<Group> = Vec::new();
    for file in walk::files(folder, &SKIPPED, |file| may_be_test(folder, file)) {
        let language = language_of(&file);
        let may_be_foreign = foreign::may_take(&file);
        let is_known = groups.iter().any(|one| one.language == language && one.mentions_name);
        if (is_known && !may_be_foreign) || is_in_submodule(folder, &file) {
            continue;
        }
        let code = code_of(&file);
        if !has_tests(language, &file, &code) {
            continue;
        }
        let runners = node_runners(&file, &code);
        let is_own = !runners.is_empty() || is_own(&file);
        let foreign = if is_own { None } else { foreign::of_file(&file, &code) };
        if foreign.is_none() && !is_own {
            continue;
        }
        let mentions_name = code.contains(word);
        // A file that may be for either of two runners counts for both.
        for index in 0..runners.len().max(1) {
            let (runner, foreign) = (runners.get(index).copied(), foreign.clone());
            let group = Group { language, runner, foreign, mentions_name, example: file.clone() };
            match groups.iter_mut().find(|one| one.label() == group.label()) {
                Some(earlier) => earlier.mentions_name |= group.mentions_name,
                None => groups.push(group),
            }
        }
    }
    // With no sign of a second runner, node:test's remark on the files that it leaves out will do.
    if groups.iter().any(|group| group.runner.is_some()) {
        groups.retain(|group| !group.foreign.as_ref().is_some_and(Found::is_guess));
    }
    if groups.iter().any(|group| group.mentions_name) {
        groups.retain(|group| group.mentions_name);
    }
    groups
}

/// The runner that a file is for, if casebook does not have it.
pub(crate) fn foreign_runner(file: &Path) -> Option<Found> {
    let code = code_of(file);
    let is_own = is_own(file) || !node_runners(file, &code).is_empty();
    if is_own { None } else { foreign::of_file(file, &code) }
}

/// The files under `folder` that have tests for this runner of JavaScript.
pub(super) fn files_for(folder: &Path, runner: &str) -> Vec<PathBuf> {
    walk::files(folder, &SKIPPED, |file| {
        let language = language_of(file);
        if language != Some("javascript") || !may_be_test(folder, file) {
            return false;
        }
        let code = code_of(file);
        has_tests(language, file, &code) && node_runners(file, &code).contains(&runner)
    })
}

fn node_runners(file: &Path, code: &str) -> Vec<&'static str> {
    match language_of(file) {
        Some("javascript") => node::runners_of_file(file, code),
        _ => Vec::new(),
    }
}

fn is_own(file: &Path) -> bool {
    match language_of(file) {
        Some("javascript") => false,
        Some("cpp") => googletest::claims(file),
        Some("ruby") => minitest::uses_runner(file) || rspec::uses_runner(file),
        Some("java") => junit::module_of(file).is_some(),
        language => language.is_some(),
    }
}

/// The start of a file, as text.
pub(crate) fn code_of(file: &Path) -> String {
    let mut bytes = Vec::new();
    // Opening a named pipe would wait for ever.
    if file.is_file()
        && let Ok(file) = std::fs::File::open(file)
    {
        let _ = file.take(MAX_READ_BYTES).read_to_end(&mut bytes);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The part of a test's name that its source holds: no class, module, subtest or parameter.
fn as_written(name: &str) -> &str {
    let name = name.rsplit(" > ").next().unwrap_or(name);
    let name = name.split(['/', '[']).next().unwrap_or(name);
    name.rsplit([':', '#', '.']).next().unwrap_or(name)
}

fn language_of(file: &Path) -> Option<&'static str> {
    match file.extension()?.to_str()? {
        "py" => Some("python"),
        "go" => Some("go"),
        "java" => Some("java"),
        "rs" => Some("rust"),
        "rb" => Some("ruby"),
        "c" | "cc" | "cpp" | "cxx" => Some("cpp"),
        "js" | "mjs" | "cjs" | "jsx" | "ts" | "mts" | "cts" | "tsx" => Some("javascript"),
        _ => None,
    }
}

/// By its path alone.
fn may_be_test(folder: &Path, file: &Path) -> bool {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let inner = file.strip_prefix(folder.parent().unwrap_or(folder)).unwrap_or(file);
    let is_among_tests = inner.iter().any(|part| TEST_FOLDERS.iter().any(|name| part == *name));
    match language_of(file) {
        Some("rust") => true,
        Some("go") => stem.ends_with("_test"),
        Some("python") => stem.starts_with("test") || stem.ends_with("_test"),
        Some("ruby") => {
            stem.starts_with("test_") || stem.ends_with("_test") || stem.ends_with("_spec")
        }
        _ => {
            let is_named = stem.starts_with("test")
                || ["test", "tests", "spec"].iter().any(|end| stem.ends_with(end));
            (is_named || is_among_tests) && foreign::may_take(file)
        }
    }
}

fn has_tests(language: Option<&str>, file: &Path, code: &str) -> bool {
    let starts: &[&str] = match language {
        Some("go") => &["func Test", "func Example", "func Fuzz"],
        Some("java") => junit::MARKS,
        Some("python") => &["def test", "async def test", "def load_tests", "class Test"],
        Some("rust") if file.parent().is_some_and(|folder| folder.ends_with("tests")) => &[""],
        Some("rust") => &["#[test", "#[cfg(test)]", "#[tokio::test"],
        Some("ruby") => &["def test_", "test ", "test(", "it ", "it(", "describe", "RSpec."],
        Some("cpp") => &[""],
        Some(_) if code.contains("node:test") => &[""],
        Some(_) => &["describe", "it(", "it.", "test(", "test.", "suite(", "Deno.test", "QUnit."],
        None => &[""],
    };
    code.lines().any(|line| starts.iter().any(|start| line.trim_start().starts_with(start)))
}

fn is_in_submodule(folder: &Path, file: &Path) -> bool {
    let mut between = file.ancestors().skip(1).take_while(|above| *above != folder);
    between.any(|above| above.join(".git").exists())
}
