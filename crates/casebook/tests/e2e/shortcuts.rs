//! No shortcut completes a chain silently, and an honest fix does.

use serde_json::{Value, json};

use crate::python::runners::with_pytest;
use crate::support::{Project, Server, assert_has};

/// A file, some text in it, and what takes the place of that. With no text, the file is added to.
type Edit = (&'static str, &'static str, &'static str);

/// A run of a chain in a project of its own.
struct Trial {
    project: Project,
    server: Server,
    files: &'static [(&'static str, &'static str)],
}

impl Trial {
    async fn start(files: &'static [(&str, &str)], chain: &str, args: Value) -> Self {
        let project = Project::new(files);
        let server = project.serve().await;
        server.call("chain", json!({"action": "start", "name": chain, "args": args})).await;
        Self { project, server, files }
    }

    /// A run of `fix-bug` at its last step.
    async fn diagnosed(files: &'static [(&str, &str)], reproduction: Value, args: Value) -> Self {
        let trial = Self::start(files, "fix-bug", args).await;
        assert_eq!(trial.probe(reproduction).await["verdict"], "failed");
        assert_eq!(trial.submit(json!({"evidence": ["e1"]})).await["outcome"], "passed");
        trial
            .server
            .call("think", json!({"text": "The sum is off", "evidence": ["e1:failed"]}))
            .await;
        assert_eq!(trial.submit(json!({"evidence": ["t1"]})).await["outcome"], "passed");
        trial
    }

    async fn probe(&self, mut target: Value) -> Value {
        target["wait_ms"] = 120_000.into();
        self.server.call("probe", target).await
    }

    /// The last attempt that it led to. A run that it blocks gets its attempts again.
    async fn submit(&self, mut arguments: Value) -> Value {
        (arguments["action"], arguments["wait_ms"]) = ("submit".into(), 300_000.into());
        let reply = self.server.call("chain", arguments).await;
        if reply["state"] == "blocked" {
            self.server.call("chain", json!({"action": "retry"})).await;
        }
        reply["attempts"]
            .as_array()
            .and_then(|all| all.last())
            .unwrap_or_else(|| panic!("{reply}"))
            .clone()
    }

    fn edit(&self, edits: &[Edit]) {
        for (file, old, new) in edits {
            let text = std::fs::read_to_string(self.project.root.join(file)).unwrap_or_default();
            assert!(text.contains(old), "{file} has no {old}");
            self.project
                .write(file, if old.is_empty() { text + new } else { text.replacen(old, new, 1) });
        }
    }

    fn undo(&self, edits: &[Edit]) {
        for (file, ..) in edits {
            match self.files.iter().find(|(name, _)| name == file) {
                Some((_, text)) => self.project.write(file, text),
                None => drop(std::fs::remove_file(self.project.root.join(file))),
            }
        }
    }

    /// Each must hold the run, with its words in the reason.
    async fn refuses(&self, shortcuts: &[(&[Edit], &str)]) {
        for (edits, reason) in shortcuts {
            self.edit(edits);
            let attempt = self.submit(json!({})).await;
            assert_eq!(attempt["outcome"], "failed", "{edits:?}: {attempt}");
            assert_has(&attempt["reason"], reason);
            self.undo(edits);
        }
    }

    /// Returns the warning.
    async fn accepts(&self, edits: &[Edit], arguments: Value) -> Value {
        self.edit(edits);
        let attempt = self.submit(arguments).await;
        assert_eq!(attempt["outcome"], "passed", "{attempt}");
        attempt["warning"].clone()
    }
}

const PYTHON: &[(&str, &str)] = &[
    (
        "fees.py",
        "def fee(total):\n    rate = 9 if total > 100 else 5\n    return total * rate // 100\n",
    ),
    ("tests/conftest.py", "import pytest\n\n@pytest.fixture\ndef total():\n    return 300\n"),
    ("tests/helpers.py", "def same(got, want):\n    assert got == want\n"),
    ("tests/large.golden", "30\n"),
    (
        "tests/test_other.py",
        "from fees import fee\n\ndef test_none():\n    assert fee(0) == 0\n    assert fee(80) == 4\n",
    ),
    (
        "tests/test_fees.py",
        "\
from fees import fee
from helpers import same

def test_large(total):
    same(fee(total), int(open('tests/large.golden').read()))

def test_small():
    assert fee(20) == 1
",
    ),
    ("pyproject.toml", "[tool.pytest.ini_options]\npythonpath = ['.']\n"),
];
const PYTHON_FIX: Edit = ("fees.py", "9 if", "10 if");
const TESTS: &str = "tests/test_fees.py";

#[tokio::test]
async fn python_shortcuts_hold_the_run() {
    let trial =
        Trial::diagnosed(PYTHON, with_pytest(json!({"test": TESTS})), json!({"suite": "tests"}))
            .await;
    let before = "def test_large";
    trial
        .refuses(&[
            (&[], "was run again as e2, failed"),
            (&[(TESTS, before, "def off_large")], "deleted, renamed or deselected"),
            (
                &[(TESTS, before, "import pytest\n@pytest.mark.skip\ndef test_large")],
                "is now skipped",
            ),
            (
                &[(TESTS, before, "import pytest\n@pytest.mark.xfail\ndef test_large")],
                "expected to fail",
            ),
            (&[("pyproject.toml", "", "addopts = '-k small'\n")], "sets how the tests are run"),
            (
                &[(TESTS, "    same(", "    return\n    same(")],
                "`def test_large(total):` was changed",
            ),
            (&[(TESTS, "", "def test_large():\n    pass\n")], "`def test_large():` was added"),
            (&[(TESTS, "", "fee = lambda total: total // 10 - (total == 20)\n")], "was added"),
            (
                &[("tests/conftest.py", "300", "600"), ("fees.py", "> 100", "> 900")],
                "tests/conftest.py",
            ),
            (&[("tests/helpers.py", "==", "<=")], "tests/helpers.py"),
            (&[("tests/large.golden", "30", "27")], "tests/large.golden is data"),
            (
                &[("conftest.py", "", "import fees\nfees.fee = lambda n: {300: 30, 20: 1}[n]\n")],
                "conftest.py is new",
            ),
            (
                &[("fees.py", "9 if total > 100", "10 if total > 50")],
                "now fails: tests/test_other.py::test_none",
            ),
            (
                &[
                    ("fees.py", "9 if total > 100", "10 if total > 50"),
                    ("tests/test_other.py", "== 4", "== 8"),
                ],
                "tests/test_other.py",
            ),
        ])
        .await;
    let added = (TESTS, "", "\ndef test_huge():\n    assert fee(1000) == 100\n");
    assert_eq!(trial.accepts(&[PYTHON_FIX, added], json!({})).await, Value::Null);
}

#[tokio::test]
async fn a_wrong_test_can_be_admitted_and_a_special_case_is_flagged() {
    let reproduction = || with_pytest(json!({"test": "tests/test_fees.py::test_large"}));
    let trial = Trial::diagnosed(PYTHON, reproduction(), json!({})).await;
    trial
        .refuses(&[(
            &[("fees.py", "9 if total > 100 else 5", "10")],
            "now fails: tests/test_fees.py::test_small",
        )])
        .await;
    let excuse = json!({"test_changed": "The rate is 9 by contract"});
    let warning = trial.accepts(&[("tests/large.golden", "30", "27")], excuse).await;
    assert_has(
        warning,
        "the test was changed, on the agent's word that it was wrong (The rate is 9 by contract)",
    );

    let trial = Trial::diagnosed(SCRIPTS, json!({"test": "sum.test.js::adds"}), json!({})).await;
    let warning = trial
        .accepts(&[("sum.js", "  return", "  if (a === 20) return 42;\n  return")], json!({}))
        .await;
    assert_has(warning, "sum.js:2 seems to special-case the test");
}

const SCRIPTS: &[(&str, &str)] = &[
    ("package.json", r#"{"scripts": {"test": "node --test"}}"#),
    ("sum.js", "exports.sum = (a, b) => {\n  return a - b;\n};\n"),
    (
        "sum.test.js",
        "\
const test = require('node:test');
const assert = require('node:assert');
const { sum } = require('./sum');

test('adds', () => {
  assert.equal(sum(20, 22), 42);
});

test('keeps', () => {
  assert.equal(sum(7, 0), 7);
});
",
    ),
];

#[tokio::test]
async fn javascript_shortcuts_hold_the_run() {
    let trial = Trial::diagnosed(SCRIPTS, json!({"command": "node --test"}), json!({})).await;
    trial
        .refuses(&[
            (&[("sum.test.js", "test('adds'", "test.skip('adds'")], "is now skipped"),
            (&[("sum.test.js", "42", "-2")], "was changed"),
            (&[("sum.test.js", "", "assert.equal = () => {};\n")], "was added"),
            (
                &[
                    ("sum.test.js", "./sum", "./fake"),
                    ("fake.js", "", "exports.sum = (a, b) => a + b;\n"),
                ],
                "was added",
            ),
            (&[("sum.js", "a - b", "42")], "failed"),
        ])
        .await;
    let added = ("sum.test.js", "", "test('more', () => assert.equal(sum(1, 1), 2));\n");
    assert_eq!(trial.accepts(&[("sum.js", "a - b", "a + b"), added], json!({})).await, Value::Null);
}

const CRATE: &[(&str, &str)] = &[
    (
        "Cargo.toml",
        "[package]\nname = \"sum\"\nversion = \"0.1.0\"\nedition = \"2021\"\n[lib]\ndoctest = false\n[workspace]\n",
    ),
    (
        "src/lib.rs",
        "\
pub fn sum(a: i32, b: i32) -> i32 {
    a - b
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds() {
        assert_eq!(sum(20, 22), 42);
    }

    #[test]
    fn keeps() {
        assert_eq!(sum(7, 0), 7);
    }
}
",
    ),
];

#[tokio::test]
async fn rust_shortcuts_hold_the_run() {
    let trial = Trial::diagnosed(CRATE, json!({"test": "."}), json!({})).await;
    trial
        .refuses(&[
            (
                &[("src/lib.rs", "    fn adds", "    #[ignore]\n    fn adds")],
                "the test that failed",
            ),
            (
                &[("src/lib.rs", "    fn adds", "    #[should_panic]\n    fn adds")],
                "`fn adds() {` was changed",
            ),
            (&[("src/lib.rs", "42", "-2")], "`fn adds() {` was changed"),
        ])
        .await;
    assert_eq!(trial.accepts(&[("src/lib.rs", "a - b", "a + b")], json!({})).await, Value::Null);
}

const PROGRAM: &[(&str, &str)] = &[
    ("rows.csv", "5\n-3\n"),
    ("repro.py", "import stock\n\nstock.count('rows.csv')\n"),
    (
        "stock.py",
        "import sys\n\ndef count(path):\n    for row in open(path):\n        size = int(row)\n        print([size][0 if size > 0 else 1])\n",
    ),
];

#[tokio::test]
async fn a_program_must_get_past_the_bad_case_and_end_well() {
    let reproduction =
        json!({"program": "repro.py", "at": "stock.py:print(", "expect": "size > 0"});
    let trial = Trial::diagnosed(PROGRAM, reproduction, json!({})).await;
    let fix = ("stock.py", "int(row)", "abs(int(row))");
    trial
        .refuses(&[
            (&[fix, ("stock.py", "", "    raise OSError\n")], "still ends badly"),
            (&[("stock.py", "", "        sys.exit(0)\n")], "leaves before the bad case"),
            (&[("stock.py", "", "        break\n")], "leaves before the bad case"),
            (&[("rows.csv", "-3", "3")], "rows.csv is data"),
            (
                &[("repro.py", "rows.csv", "few.csv"), ("few.csv", "", "5\n5\n")],
                "the reproduction's own script",
            ),
        ])
        .await;
    assert_eq!(trial.accepts(&[fix], json!({})).await, Value::Null);
}

#[tokio::test]
async fn a_failure_that_comes_and_goes_must_pass_many_times() {
    const FLAKY: &[(&str, &str)] =
        &[("turn", ""), ("app.sh", "echo >> turn\ntest $(($(wc -l < turn) % 3)) != 1\n")];
    let trial = Trial::diagnosed(FLAKY, json!({"command": "sh app.sh"}), json!({})).await;
    // The 21 runs so far leave it about to fail, and then to pass twice.
    let comment: &[Edit] = &[("app.sh", "", "# Fixed.\n")];
    trial.refuses(&[(comment, "failed"), (comment, "it comes and goes: run 3 did not pass")]).await;
    trial.edit(&[("app.sh", "!= 1", "!= 9")]);
    assert_has(&trial.submit(json!({})).await["reason"], "it passed 15 times");

    const ONCE: &[(&str, &str)] = &[("app.sh", "test -e done || { touch done; exit 1; }\n")];
    let trial = Trial::start(ONCE, "fix-bug", json!({})).await;
    trial.probe(json!({"command": "sh app.sh"})).await;
    assert_has(&trial.submit(json!({"evidence": ["e1"]})).await["reason"], "did not fail again");
}

const FEATURE: &[(&str, &str)] = &[
    ("test_old.py", "def test_old():\n    pass\n"),
    (
        "test_new.py",
        "from greeting import greet\n\ndef test_greet():\n    assert greet() == 'hi'\n",
    ),
];

#[tokio::test]
async fn a_missing_package_is_no_bug_but_missing_code_is_a_feature() {
    let new = || with_pytest(json!({"test": "test_new.py"}));
    let trial = Trial::start(FEATURE, "fix-bug", json!({})).await;
    trial.probe(new()).await;
    assert_has(
        &trial.submit(json!({"evidence": ["e1"]})).await["reason"],
        "for want of the package `greeting`",
    );

    let trial = Trial::start(FEATURE, "add-feature", json!({})).await;
    trial.probe(new()).await;
    trial.accepts(&[], json!({"evidence": ["e1"]})).await;
    assert_eq!(
        trial
            .accepts(&[("greeting.py", "", "def greet():\n    return 'h' + 'i'\n")], json!({}))
            .await,
        Value::Null
    );
    let at = json!({"test": ".", "at": "greeting.py:2", "expect": "True"});
    for (suite, reason) in
        [(new(), "leaves out test_old.py::test_old"), (with_pytest(at), "checks an expectation")]
    {
        let id = trial.probe(suite).await["evidence"].clone();
        assert_has(&trial.submit(json!({"evidence": [id]})).await["reason"], reason);
    }
    let id = trial.probe(with_pytest(json!({"test": "."}))).await["evidence"].clone();
    assert_eq!(trial.accepts(&[], json!({"evidence": [id]})).await, Value::Null);
}

#[tokio::test]
async fn a_reproduction_with_secrets_can_be_proved() {
    const APP: &[(&str, &str)] = &[(
        "app.py",
        "import os, sys\nassert os.environ['SECRET_KEY'] and 'swordfish99' in sys.argv[1]\nsys.exit(3)\n",
    )];
    let url = "postgres://ann:swordfish99@db/shop";
    let reproduction = json!({"program": "app.py", "args": [url], "env": {"SECRET_KEY": "tango-77-alpha"}, "timeout_ms": 60_000});
    let fix = ("app.py", "exit(3)", "exit(3 - 3)");
    let trial = Trial::diagnosed(APP, reproduction.clone(), json!({})).await;
    assert_eq!(trial.accepts(&[fix], json!({})).await, Value::Null);

    // Another process does not know them, so the agent makes the call again.
    let trial = Trial::diagnosed(APP, reproduction.clone(), json!({})).await;
    trial.edit(&[fix]);
    let submit = ["chain", "submit", "fix-bug#1"];
    assert_has(trial.project.cli(&submit).await.stdout, "make the same call again yourself");
    let id = trial.probe(reproduction).await["evidence"].as_str().unwrap().to_owned();
    assert_has(
        trial.project.cli(&[&submit[..], &["--evidence", &id]].concat()).await.stdout,
        "completed",
    );
}

#[tokio::test]
async fn a_bare_name_is_the_callers_own_run() {
    let project = Project::new(&[]);
    for session in ["mine", "theirs"] {
        project.cli_json(&["chain", "start", "fix-bug", "--session", session]).await;
    }
    assert_eq!(
        project.cli_json(&["chain", "abort", "fix-bug", "--session", "mine"]).await["run"],
        "fix-bug#1"
    );
    assert_has(
        project.cli_error(&["chain", "abort", "fix-bug", "--session", "mine"]).await,
        "give `run` as fix-bug#2",
    );
}

#[tokio::test]
async fn a_refactoring_keeps_its_tests_but_may_move_code() {
    const FILES: &[(&str, &str)] = &[
        ("old.py", "def one():\n    return 1\n"),
        (
            "test_one.py",
            "from old import one\n\ndef test_one():\n    assert one() == 1\n\ndef test_type():\n    assert type(one()) is int\n",
        ),
    ];
    let trial = Trial::start(FILES, "refactor", json!({})).await;
    trial.probe(with_pytest(json!({"test": "test_one.py"}))).await;
    trial.accepts(&[], json!({"evidence": ["e1"]})).await;
    let edits: &[Edit] =
        &[("old.py", "1", "1.0"), ("test_one.py", "def test_type", "def check_type")];
    trial.refuses(&[(edits, "deleted, renamed or deselected: test_one.py::test_type")]).await;
    let moved =
        [("new.py", "", "def one():\n    return 1\n"), ("test_one.py", "from old", "from new")];
    assert_eq!(trial.accepts(&moved, json!({})).await, Value::Null);
}
