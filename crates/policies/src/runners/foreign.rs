//! The test runners that casebook does not have. Their tests, run by another, would fail for no
//! fault of their own, so they are recognised and refused.

use std::path::{Path, PathBuf};

use super::node::manifest_in;
use crate::{CommandLine, Error};

const NODE: &[&str] = &[".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"];
const JVM: &[&str] = &[".java", ".kt", ".groovy", ".scala"];
const NATIVE: &[&str] = &[".c", ".cc", ".cpp", ".cxx"];
const PACKAGE: &str = "package.json";

/// Where several fit, the first is named. Single quotes in a file are read as double ones.
#[rustfmt::skip]
const FOREIGN: &[Foreign] = &[
    row("Create React App", "npx react-scripts test --watchAll=false PATH", NODE, &[], &[(PACKAGE, "\"react-scripts\"")]),
    row("Karma", "npx karma start --single-run", NODE, &[], &[("karma.conf.js", "")]),
    row("AVA", "npx ava PATH", NODE, &["\"ava\""], &[(PACKAGE, "\"ava\"")]),
    row("Jasmine", "npx jasmine PATH", NODE, &[], &[(PACKAGE, "\"jasmine\""), (PACKAGE, "\"jasmine-core\"")]),
    row("QUnit", "npx qunit PATH", NODE, &["\"qunit\""], &[(PACKAGE, "\"qunit\"")]),
    row("tap", "npx tap PATH", NODE, &["\"tap\""], &[(PACKAGE, "\"tap\"")]),
    row("tape", "npx tape PATH", NODE, &["\"tape\""], &[(PACKAGE, "\"tape\"")]),
    row("Playwright", "npx playwright test PATH", NODE, &["\"@playwright/test\""], &[(PACKAGE, "\"@playwright/test\"")]),
    row("Bun", "bun test PATH", NODE, &["\"bun:test\""], &[("bunfig.toml", "")]),
    row("Deno", "deno test PATH", NODE, &["Deno.test("], &[("deno.json", "")]),
    row("test-unit", "rake test", &[".rb"], &["Test::Unit::TestCase", "\"test/unit\"", "\"test-unit\""],
        &[("test_helper.rb", "\"test/unit\""), ("test_helper.rb", "\"test-unit\""), ("helper.rb", "\"test/unit\""), ("helper.rb", "\"test-unit\"")]),
    row("Cucumber", "cucumber PATH", &[".feature"], &[], &[("Gemfile", "\"cucumber"), ("cucumber.yml", ""), ("support/env.rb", "")]),
    row("Cucumber", "npx cucumber-js PATH", &[".feature"], &[], &[(PACKAGE, "\"@cucumber/cucumber\"")]),
    row("behave", "behave PATH", &[".feature"], &[], &[("behave.ini", ""), ("environment.py", "def before_")]),
    row("JUnit under Maven", "mvn test", JVM, &[], &[("pom.xml", "")]),
    row("JUnit under Gradle", "./gradlew test", JVM, &[], &[("build.gradle", ""), ("build.gradle.kts", "")]),
    row("sbt", "sbt test", JVM, &[], &[("build.sbt", "")]),
    row("Meson", "meson test -C build", NATIVE, &[], &[("meson.build", "test(")]),
    row("PHPUnit", "vendor/bin/phpunit PATH", &[".php"], &["PHPUnit\\"],
        &[("phpunit.xml", ""), ("phpunit.xml.dist", ""), ("composer.json", "phpunit")]),
    row("dotnet test", "dotnet test", &[".cs"], &["using Xunit", "using NUnit", "TestTools.UnitTesting"], &[]),
    row("ExUnit", "mix test PATH", &[".exs"], &[], &[("mix.exs", "")]),
    // A Makefile often just calls another runner, so it is named only where there is none.
    row("Make", "make test", &[], &[], &[("Makefile", "\ntest:"), ("Makefile", "\ntest :")]),
    row("Make", "make check", &[], &[], &[("Makefile", "\ncheck:"), ("Makefile", "\ncheck :")]),
    row("Make", "make test", &[], &[], &[("Makefile", "")]),
];

/// For tests that only show that some runner has to define `describe` for them.
const UNKNOWN_NODE: Foreign = row("Jest, Mocha or the like", "npm test", NODE, &[], &[]);

struct Foreign {
    name: &'static str,
    /// The likely command. `PATH` stands for the selected file or folder.
    line: &'static str,
    /// How the names of its test files end.
    endings: &'static [&'static str],
    /// Text that only its tests have. One in quotes is a module that they import.
    marks: &'static [&'static str],
    /// Files of a project that uses it, each with text that it holds.
    settings: &'static [(&'static str, &'static str)],
}

const fn row(
    name: &'static str,
    line: &'static str,
    endings: &'static [&'static str],
    marks: &'static [&'static str],
    settings: &'static [(&'static str, &'static str)],
) -> Foreign {
    Foreign { name, line, endings, marks, settings }
}

impl Foreign {
    fn takes(&self, file: &Path) -> bool {
        self.endings.iter().any(|ending| file.to_string_lossy().ends_with(ending))
    }

    fn is_marked_in(&self, code: &str) -> bool {
        let is_import =
            |line: &&str| ["import", "require", "from"].iter().any(|one| line.contains(one));
        self.marks.iter().any(|mark| match mark.starts_with('"') {
            true => code.lines().filter(is_import).any(|line| line.contains(mark)),
            false => code.contains(mark),
        })
    }

    fn is_set_up_in(&self, folder: &Path) -> bool {
        self.settings.iter().any(|(file, wanted)| {
            let text = std::fs::read_to_string(folder.join(file));
            text.is_ok_and(|text| format!("\n{text}").replace('\'', "\"").contains(wanted))
        })
    }

    /// Whether a package's `test` script calls it.
    fn is_called_by(&self, script: &str) -> bool {
        let tool = self.line.strip_prefix("npx ").and_then(|line| line.split(' ').next());
        script.split([' ', '/']).any(|word| Some(word) == tool)
    }
}

/// A runner that some tests are for.
#[derive(Clone)]
pub(crate) struct Found {
    runner: &'static Foreign,
    /// Where its settings are.
    folder: Option<PathBuf>,
}

impl Found {
    pub(crate) fn name(&self) -> &'static str {
        self.runner.name
    }

    /// Whether nothing in the project names it.
    pub(crate) fn is_guess(&self) -> bool {
        self.runner.name == UNKNOWN_NODE.name
    }

    /// Whether it is a tool that may well call one of casebook's runners.
    pub(crate) fn is_wrapper(&self) -> bool {
        self.runner.endings.is_empty()
    }

    /// How to run the tests at `path`.
    pub(crate) fn advice(&self, path: &Path) -> String {
        let root = self.root(path);
        let inner = root.and_then(|root| path.strip_prefix(root).ok()).unwrap_or(path);
        let is_all = inner.as_os_str().is_empty();
        let selected = if is_all { String::new() } else { format!(" {}", CommandLine::new(inner)) };
        let mut line = self.runner.line.replace(" PATH", &selected);
        let has = |file: &str| root.is_some_and(|root| root.join(file).exists());
        if has("Gemfile") && ["rake", "cucumber"].iter().any(|one| line.starts_with(one)) {
            line.insert_str(0, "bundle exec ");
        } else if line.starts_with("./gradlew") && !has("gradlew") {
            line = line.replace("./gradlew", "gradle");
        }
        let has_script = self.runner.endings == NODE && root.and_then(test_script).is_some();
        let script = if has_script { "`npm test` or " } else { "" };
        let place = root.map(|root| format!(" in {}", root.display())).unwrap_or_default();
        format!("give the line that runs them as `command`, probably {script}`{line}`{place}")
    }

    pub(crate) fn error(&self, path: &Path) -> Error {
        let nearest = up_from(path).find_map(|folder| Some((folder, manifest_in(folder)?)));
        if let Some((folder, Err(cause))) = nearest.filter(|_| self.runner.endings == NODE) {
            return Error::Target(format!(
                "{} is not valid JSON ({cause}), so its test runner is unknown; correct it",
                folder.join(PACKAGE).display()
            ));
        }
        Error::Target(format!(
            "the tests in {} are for {}, which `test` cannot run; {}",
            path.display(),
            self.name(),
            self.advice(path)
        ))
    }

    /// Where the runner is started. A helper that names it lies deeper, among the tests.
    fn root<'a>(&'a self, path: &'a Path) -> Option<&'a Path> {
        let folder = self.folder.as_deref();
        let manifests = [PACKAGE, "Gemfile", "Rakefile"];
        let is_root = |one: &&Path| manifests.iter().any(|file| one.join(file).exists());
        match folder {
            Some(folder)
                if ["spec", "test", "features"].iter().any(|one| folder.ends_with(one)) =>
            {
                folder.parent()
            }
            Some(folder) => Some(folder),
            None => up_from(path).find(is_root),
        }
    }
}

/// The runner of a file with this `code`, which is not written for one of casebook's.
pub(crate) fn of_file(file: &Path, code: &str) -> Option<Found> {
    let code = code.replace('\'', "\"");
    let extension = file.extension()?.to_str()?;
    let is_same_language = |runner: &&Foreign| {
        runner.endings.iter().any(|ending| ending.rsplit('.').next() == Some(extension))
    };
    if let Some(runner) =
        FOREIGN.iter().filter(is_same_language).find(|one| one.is_marked_in(&code))
    {
        let folder = up_from(file).find(|folder| runner.is_set_up_in(folder));
        return Some(Found { runner, folder: folder.map(Path::to_owned) });
    }
    nearest(file, |runner| runner.takes(file)).or_else(|| {
        let is_unknown = UNKNOWN_NODE.takes(file) && calls_globals(&code);
        is_unknown.then_some(Found { runner: &UNKNOWN_NODE, folder: None })
    })
}

/// Whether the `code` of a file shows that it is for one of these runners.
pub(super) fn is_marked(file: &Path, code: &str) -> bool {
    let code = code.replace('\'', "\"");
    FOREIGN.iter().any(|runner| runner.takes(file) && runner.is_marked_in(&code))
}

/// Whether the `test` script of the package in `folder` calls one of these runners.
pub(super) fn is_called_in(folder: &Path) -> bool {
    let script = test_script(folder).unwrap_or_default();
    FOREIGN.iter().any(|runner| runner.endings == NODE && runner.is_called_by(&script))
}

/// Whether the package in `folder` has one of these runners for tests that import none.
pub(super) fn defines_globals_in(folder: &Path) -> bool {
    let mut runners = FOREIGN.iter().filter(|one| one.endings == NODE && one.marks.is_empty());
    is_called_in(folder) || runners.any(|runner| runner.is_set_up_in(folder))
}

/// The runner that the project around `path` is set up for, for want of any tests to tell by.
pub(crate) fn of_project(path: &Path) -> Option<Found> {
    if path.extension().is_some_and(|extension| extension == "feature") {
        return named("Cucumber");
    }
    nearest(path, |_| true)
}

/// The runner that `name` is a word of, in any letter case.
pub(crate) fn named(name: &str) -> Option<Found> {
    let is_named = |runner: &&Foreign| {
        let mut words = runner.name.split(' ').chain([runner.name]);
        words.any(|word| word != "test" && word.eq_ignore_ascii_case(name.trim()))
    };
    FOREIGN.iter().find(is_named).map(|runner| Found { runner, folder: None })
}

/// Whether any of these runners has test files of this kind.
pub(crate) fn may_take(file: &Path) -> bool {
    FOREIGN.iter().any(|runner| runner.takes(file))
}

fn nearest(path: &Path, fits: impl Fn(&Foreign) -> bool) -> Option<Found> {
    let runners: Vec<_> = FOREIGN.iter().filter(|runner| fits(runner)).collect();
    up_from(path).find_map(|folder| {
        let script = test_script(folder).unwrap_or_default();
        let called = runners.iter().find(|runner| runner.is_called_by(&script));
        let runner = called.or_else(|| runners.iter().find(|one| one.is_set_up_in(folder)))?;
        Some(Found { runner, folder: Some(folder.to_owned()) })
    })
}

/// The folders from `path` up to the root of its repository.
pub(crate) fn up_from(path: &Path) -> impl Iterator<Item = &Path> {
    let root = path.ancestors().position(|folder| folder.join(".git").exists());
    path.ancestors().take(root.map_or(usize::MAX, |root| root + 1)).filter(|one| one.is_dir())
}

fn test_script(folder: &Path) -> Option<String> {
    manifest_in(folder)?.ok()?["scripts"]["test"].as_str().map(str::to_owned)
}

/// Whether JavaScript declares a test with a function that it has not imported or defined.
fn calls_globals(code: &str) -> bool {
    let is_in_name = |letter: char| letter.is_alphanumeric() || "_$./-".contains(letter);
    let lines = code.lines().filter(|line| !line.trim_start().starts_with(['/', '*']));
    let code = lines.fold(String::new(), |code, line| code + "\n" + line);
    ["describe", "it", "test", "suite"].iter().any(|name| {
        code.split_once(&format!("\n{name}(")).is_some_and(|(before, _)| {
            !before.split(|one| !is_in_name(one)).any(|word| word == *name)
        })
    })
}
