use crate::walk::tree;
use crate::{Policies, Subject, Target};

type Files<'a> = &'a [(&'a str, &'a str)];

const GO: Files = &[("go.mod", "module shop\n"), ("a_test.go", "func TestSum(t *testing.T) {}\n")];
const PYTHON: (&str, &str) = ("tools/test_tool.py", "def test_tool():\n    pass\n");
const JEST: (&str, &str) =
    ("package.json", r#"{"scripts": {"test": "jest"}, "devDependencies": {"vitest": "4"}}"#);
const JASMINE: (&str, &str) =
    ("package.json", r#"{"scripts": {"test": "jasmine"}, "devDependencies": {"jest": "30"}}"#);
const GLOBALS: &str = "describe('sum', () => {\n  it('adds', () => {});\n});\n";
const NODE: &str = "import test from 'node:test';\ntest('adds', () => {});\n";

/// The language that is chosen, or the error.
fn choose_with(files: Files, test: &str, adjust: impl Fn(&mut Target)) -> String {
    let project = tree(&[files, &[(".git/HEAD", "")]].concat());
    let mut target = Target::new(Subject::test(test));
    if let Subject::Test { path, .. } = &mut target.subject {
        *path = project.path().join(&path).components().collect();
    }
    adjust(&mut target);
    match Policies::builtin().for_target(&target) {
        Ok(policy) => policy.language().to_owned(),
        Err(error) => error.to_string().replace(project.path().to_str().unwrap(), "ROOT"),
    }
}

fn choose(files: Files, test: &str) -> String {
    choose_with(files, test, |_| {})
}

#[test]
fn a_foreign_runner_is_named_with_its_likely_line() {
    assert_eq!(
        choose(&[JASMINE, ("a b.test.js", GLOBALS)], "a b.test.js"),
        "the tests in ROOT/a b.test.js are for Jasmine, which `test` cannot run; give the line that \
         runs them as `command`, probably `npm test` or `npx jasmine 'a b.test.js'` in ROOT"
    );
    let react = ("package.json", r#"{"dependencies": {"react-scripts": "5", "jest": "27"}}"#);
    let unit = "require 'test/unit'\nclass A < Test::Unit::TestCase\n  def test_a; end\nend\n";
    let cases: &[(Files, &str, &str)] = &[
        (&[react, ("test/ok.js", GLOBALS)], "Create React App", "`npx react-scripts test"),
        (
            &[JEST, ("a.test.ts", "import { test } from '@playwright/test';\ntest('a')")],
            "Playwright",
            "playwright test",
        ),
        (&[("test.js", "const test = require('ava');\ntest('a')")], "AVA", "`npx ava"),
        (&[("a.test.js", GLOBALS)], "Jest, Mocha or the like", "`npm test`"),
        (&[("test/a_test.rb", unit)], "test-unit", "`rake test`"),
        (&[("cucumber.yml", ""), ("features/a.feature", "Feature: a")], "Cucumber", "`cucumber"),
        (&[("pom.xml", ""), ("src/test/ATest.kt", "@Test")], "JUnit under Maven", "`mvn test`"),
        (&[("build.gradle", ""), ("ATest.kt", "@Test")], "JUnit under Gradle", "`gradle test`"),
        (&[("phpunit.xml", ""), ("tests/ATest.php", "<?php")], "PHPUnit", "bin/phpunit"),
        (&[("Makefile", "check: a\n"), ("test.c", "int a;")], "Make", "`make check`"),
    ];
    for (files, runner, line) in cases {
        for test in [".", files.last().unwrap().0] {
            let error = choose(files, test);
            assert!(error.contains(&format!("are for {runner},")), "{test}: {error}");
            assert!(error.contains("`command`") && error.contains(line), "{test}: {error}");
        }
    }
    assert!(choose(&[("run.sh", "")], ".").contains("`command`"));
}

#[test]
fn our_own_runners_files_still_run_in_such_a_project() {
    let minitest = "require 'test_helper'\nclass A < Base\n  def test_a; end\nend\n";
    let files = [
        JEST,
        ("a.test.js", GLOBALS),
        ("unit/b.test.js", NODE),
        ("unit/c.test.ts", NODE),
        (".rspec", ""),
        ("test/test_helper.rb", "require 'minitest/autorun'"),
        ("test/a_test.rb", minitest),
    ];
    for (test, language) in [
        ("unit", "javascript"),
        ("unit/c.test.ts", "typescript"),
        ("test", "ruby"),
        ("test/a_test.rb", "ruby"),
    ] {
        assert_eq!(choose(&files, test), language);
    }
    let mixed = choose(&files[..3], ".");
    assert!(mixed.contains("jest (a.test.js) and for node:test (unit/b.test.js)"), "{mixed}");
}

#[test]
fn tests_in_two_languages_need_a_choice() {
    let files = [GO, &[PYTHON]].concat();
    assert_eq!(
        choose(&files, "."),
        "ROOT has tests for go (a_test.go) and for python (tools/test_tool.py); choose with \
         `language`, `runner` or a narrower path"
    );
    assert_eq!(choose(&files, "tools"), "python");
    assert_eq!(choose(&files, ".::TestSum/empty"), "go");
    assert_eq!(choose_with(&files, ".", |target| target.language = Some("go".into())), "go");
    assert_eq!(choose_with(&files, ".", |target| target.runner = Some("Go test".into())), "go");
}

#[test]
fn stray_and_vendored_files_do_not_count() {
    let strays = [
        ("test_data.py", "ROWS = []\n"),
        ("Makefile", "test:\n\tgo test\n"),
        JEST,
        ("web/latest.js", "export const a = 1;\n"),
        (".gitignore", "out/\n"),
        ("out/test_a.py", PYTHON.1),
        ("vendor/test_a.py", PYTHON.1),
        ("testdata/test_a.py", PYTHON.1),
        ("env/pyvenv.cfg", ""),
        ("env/test_a.py", PYTHON.1),
        ("lib/.git", "gitdir: ../.git/modules/lib"),
        ("lib/test_a.py", PYTHON.1),
    ];
    assert_eq!(choose(&[GO, &strays].concat(), "."), "go");
    assert_eq!(choose(&[PYTHON, ("gen.go", "package main\n")], "."), "python");
}

#[test]
fn a_runner_must_be_known_and_fit() {
    let with = |test, runner: &str| choose_with(GO, test, |one| one.runner = Some(runner.into()));
    assert_eq!(with(".", "libtest"), "rust");
    let unknown = with(".", "nose");
    assert!(unknown.starts_with("unknown runner `nose`") && unknown.contains("cargo"), "{unknown}");
    assert!(with(".", "ava").contains("`command`, probably `npx ava"));
    assert!(with("a_test.go", "cargo test").contains("runs rust tests, not go ones"));
}
