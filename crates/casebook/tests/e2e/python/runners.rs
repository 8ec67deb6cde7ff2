//! pytest and unittest.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde_json::{Value, json};

use crate::support::{Project, Server, assert_has, local, place};

const CART: &str = "\
def total(prices, discount):
    gross = sum(prices)
    return gross - gross // discount
";

const PYTEST: &str = "\
import pytest
from cart import total

@pytest.mark.parametrize('prices, due', [([10], 9), ([5, 4], 8)], ids=['round', 'odd.sum'])
def test_total(prices, due):
    paid = total(prices, 10)
    assert paid == due

class TestEdges:
    def test_expected(self):
        with pytest.raises(ZeroDivisionError):
            total([1], 0)

    @pytest.mark.xfail
    def test_known(self):
        assert False

def test_free():
    total([7], 0)

@pytest.mark.skip
def test_later():
    pass
";

const UNITTEST: &str = "\
import unittest
from cart import total

class Totals(unittest.TestCase):
    def test_expected(self):
        self.assertRaises(ZeroDivisionError, total, [1], 0)

    def test_odd(self):
        for prices in [10], [5, 4]:
            with self.subTest(prices=prices):
                paid = total(prices, 10)
                self.assertEqual(paid, sum(prices) - 1)

    def test_zero(self):
        total([7], 0)
";

/// An interpreter with these packages and no others.
fn python_with(name: &str, packages: &[&str]) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let (python, stamp) = (folder.join("bin/python"), folder.join("installed"));
    if !stamp.exists() {
        let run = |command: &mut Command| assert!(command.status().unwrap().success());
        run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&folder));
        for packages in packages.chunks(10) {
            run(Command::new(&python).args(["-m", "pip", "install", "--quiet"]).args(packages));
        }
        std::fs::write(stamp, "").unwrap();
    }
    python
}

pub(crate) fn with_pytest(mut arguments: Value) -> Value {
    static PYTHON: OnceLock<PathBuf> = OnceLock::new();
    let packages =
        ["pytest==9.2.0", "pytest-cov==7.1.0", "pytest-xdist==3.9.0", "pytest-rerunfailures==16.7"];
    arguments["runtime"] =
        json!(PYTHON.get_or_init(|| python_with("pytest-9.2-plugins", &packages)));
    arguments["wait_ms"] = 45_000.into();
    arguments
}

/// With Django and Flask, and no pytest.
pub(super) fn with_web(mut arguments: Value) -> Value {
    static PYTHON: OnceLock<PathBuf> = OnceLock::new();
    let packages = ["django==5.2.20", "flask==3.1.3", "tblib==3.2.2"];
    arguments["runtime"] = json!(PYTHON.get_or_init(|| python_with("web", &packages)));
    arguments["wait_ms"] = 45_000.into();
    arguments
}

/// With libraries whose values have forms of their own, and gevent.
pub(super) fn with_libraries(mut arguments: Value) -> Value {
    static PYTHON: OnceLock<PathBuf> = OnceLock::new();
    let packages =
        ["django==5.2.20", "gevent==26.9.0", "numpy==2.4.6", "pandas==3.1.2", "sqlalchemy==2.1.10"];
    arguments["runtime"] = json!(PYTHON.get_or_init(|| python_with("libraries", &packages)));
    arguments["wait_ms"] = 45_000.into();
    arguments
}

fn without_pytest(mut arguments: Value) -> Value {
    static PYTHON: OnceLock<PathBuf> = OnceLock::new();
    arguments["runtime"] = json!(PYTHON.get_or_init(|| python_with("bare-python", &[])));
    arguments["wait_ms"] = 45_000.into();
    arguments
}

async fn shop(tests: &str, fast_path: &str) -> (Project, Server) {
    let settings = "[pytest]\naddopts = --cov=cart -n 2\n";
    let files = [("cart.py", CART), ("tests/test_cart.py", tests), ("pytest.ini", settings)];
    let project = Project::new(&files).with_env("CASEBOOK_FAST_PATH", fast_path);
    let server = project.serve().await;
    (project, server)
}

#[tokio::test]
async fn pytest_stops_once_at_the_first_failure_despite_coverage_and_workers() {
    let (project, server) = shop(PYTEST, "1").await;
    let stop = server.call("debug", with_pytest(json!({"test": "tests"}))).await;
    assert_eq!([&*place(&stop), local(&stop, "paid")], ["tests/test_cart.py:7", "9"]);
    assert_has(&stop["exception"], "assert 9 == 8");
    assert_eq!(server.value("total(prices, 9)").await, "8");
    let end = server.step("continue").await;
    assert_eq!([&end["state"], &end["verdict"]], ["exited", "failed"], "{end}");
    project.write("cart.py", format!("{CART}\n"));
    assert_eq!(server.call("recall", json!({"id": "e1"})).await["changed_files"][0], "cart.py");

    let stop = server.call("debug", with_pytest(json!({"test": "test_free"}))).await;
    assert_eq!([&*place(&stop), local(&stop, "discount")], ["cart.py:3", "0"]);
}

#[tokio::test]
async fn pytest_selectors_pass_fail_or_are_refused() {
    let (_project, server) = shop(PYTEST, "1").await;
    for (test, verdict) in [
        ("tests/test_cart.py::test_total[round]", "passed"),
        ("tests/test_cart.py::test_total[odd.sum]", "failed"),
        ("tests/test_cart.py::TestEdges", "passed"),
    ] {
        let result = server.call("probe", with_pytest(json!({"test": test}))).await;
        assert_eq!(result["verdict"], verdict, "{result}");
    }
    let passed = server.call("debug", with_pytest(json!({"test": "test_expected"}))).await;
    assert_eq!([&passed["state"], &passed["verdict"]], ["exited", "passed"]);
    let typo = with_pytest(json!({"test": "tests/test_cart.py::test_fre"}));
    assert_has(server.error("debug", typo).await, "the nearest are test_free");
    let skipped = with_pytest(json!({"test": "test_later"}));
    assert_has(server.error("probe", skipped).await, "1 skipped");
    let no_runner = without_pytest(json!({"test": "tests"}));
    assert_has(server.error("probe", no_runner).await, "for pytest's, install it");
}

#[tokio::test]
async fn tests_can_be_probed_and_traced_both_ways() {
    for fast_path in ["1", "0"] {
        let (_project, server) = shop(PYTEST, fast_path).await;
        let traced = with_pytest(json!({"test": "test_total", "function": "total"}));
        let traced = server.call("trace", traced).await;
        assert_eq!((&traced["calls"], &traced["tree"][1]["returned"]), (&json!(2), &json!("9")));
        let probe =
            json!({"test": "test_total", "at": "tests/test_cart.py:7", "expect": "due > 8"});
        let probed = server.call("probe", with_pytest(probe)).await;
        assert_eq!((&probed["hits"], &probed["verdict"]), (&json!(2), &json!("failed")));
    }
}

#[tokio::test]
async fn unittest_stops_at_the_failing_subtest() {
    let (project, server) = shop(UNITTEST, "1").await;
    let stop = server.call("debug", without_pytest(json!({"test": "tests"}))).await;
    assert_eq!([&*place(&stop), local(&stop, "prices")], ["tests/test_cart.py:12", "[5, 4]"]);
    assert_has(&stop["exception"], "9 != 8");
    for (test, verdict) in [
        ("tests/test_cart.py::Totals::test_expected", "passed"),
        ("test_cart.Totals.test_zero", "failed"),
    ] {
        let result = server.call("probe", without_pytest(json!({"test": test}))).await;
        assert_eq!(result["verdict"], verdict, "{result}");
    }
    let typo = without_pytest(json!({"test": "test_nothing"}));
    assert_has(server.error("debug", typo).await, "no test matches `test_nothing`");

    project.write("cart.py", "rate = 0\nshare = 1 / rate\n");
    for runner in [with_pytest, without_pytest] {
        let broken = server.call("debug", runner(json!({"test": "tests"}))).await;
        assert_eq!([&*place(&broken), local(&broken, "rate")], ["cart.py:2", "0"]);
    }
}

fn counts(result: &Value) -> Value {
    let tests = &result["tests"];
    json!([result["verdict"], tests["passed"], tests["failed"], tests["skipped"]])
}

#[tokio::test]
async fn every_test_has_one_result_however_the_runner_is_started() {
    let (_project, server) = shop(PYTEST, "1").await;
    let python = with_pytest(json!({}))["runtime"].clone();
    for ask in [
        with_pytest(json!({"test": "tests"})),
        with_pytest(json!({"module": "pytest"})),
        json!({"command": format!("{python} -m pytest || true"), "wait_ms": 45_000}),
    ] {
        let result = server.call("probe", ask).await;
        assert_eq!(counts(&result), json!(["failed", 2, 2, 2]), "{result}");
        let stored = server.call("recall", json!({"id": result["evidence"]})).await;
        let results = stored["test_results"].as_array().unwrap();
        let free = results.iter().find(|one| one["id"] == "tests/test_cart.py::test_free").unwrap();
        assert_has(&free["failure"], "ZeroDivisionError");
        assert_eq!(results.len(), 6);
    }
}

#[tokio::test]
async fn retries_subtests_and_load_tests_are_reported_truly() {
    let retried = "\
import pytest
tries = []
@pytest.mark.flaky(reruns=1)
def test_second_time():
    tries.append(1)
    assert len(tries) == 2
";
    let subtests = "\
def test_parts(subtests):
    for n in range(3):
        with subtests.test(n=n):
            assert n != 1
";
    let loaded = "\
import unittest
class Plain(unittest.TestCase):
    def test_fine(self):
        pass
def broken():
    raise ValueError('made by load_tests')
def load_tests(loader, tests, pattern):
    tests.addTest(unittest.FunctionTestCase(broken))
    return tests
";
    let exits = "import os\ndef test_a():\n    pass\ndef test_b():\n    os._exit(0)\n";
    let project = Project::new(&[
        ("shop [old]/test_retried.py", retried),
        ("test_subtests.py", subtests),
        ("test_loaded.py", loaded),
        ("test_exits.py", exits),
        ("test_missing.py", "import not_installed\n"),
    ]);
    let server = project.serve().await;
    let probe = |test: &str| server.call("probe", with_pytest(json!({"test": test})));
    assert_eq!(
        probe("shop [old]/test_retried.py").await["summary"],
        "1 passed (1 only on a retry)"
    );
    let debugged = server.call("debug", with_pytest(json!({"test": "shop [old]"}))).await;
    assert_eq!(counts(&debugged), json!(["passed", 1, 0, 0]), "{debugged}");
    assert_eq!(counts(&probe("test_subtests.py").await), json!(["failed", 0, 1, 0]));
    assert_eq!(counts(&probe("test_exits.py").await), json!(["failed", 1, 1, 0]));
    for runner in [with_pytest, without_pytest] {
        let result = server.call("probe", runner(json!({"test": "test_loaded.py"}))).await;
        assert_eq!(counts(&result), json!(["failed", 1, 1, 0]), "{result}");
        let ask = runner(json!({"test": "test_missing.py"}));
        let interpreter = format!("the interpreter was {}", ask["runtime"].as_str().unwrap());
        assert_has(&server.call("probe", ask).await["summary"], &interpreter);
    }
    let plain = server
        .call("probe", with_pytest(json!({"module": "pytest", "args": ["test_loaded.py"]})))
        .await;
    assert_has(&plain["summary"], "pytest did not run `load_tests` of test_loaded");
}

#[tokio::test]
async fn djangos_runner_works_by_test_program_and_command() {
    let manage = "\
import sys
from django.conf import settings
from django.core.management import execute_from_command_line
settings.configure(DATABASES={'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': ':memory:'}})
if __name__ == '__main__':
    execute_from_command_line(sys.argv)
";
    let tests = "\
from django.test import TestCase
class First(TestCase):
    def test_sum(self):
        total = 1 + 1
        self.assertEqual(total, 3)
class Second(TestCase):
    def test_sum_again(self):
        pass
";
    let project =
        Project::new(&[("manage.py", manage), ("shop/__init__.py", ""), ("shop/tests.py", tests)]);
    let server = project.serve().await;
    let line = format!("{} manage.py test", with_web(json!({}))["runtime"]);
    for ask in [
        with_web(json!({"test": "shop/tests.py"})),
        with_web(json!({"test": "."})),
        with_web(json!({"program": "manage.py", "args": ["test"]})),
        json!({"command": line, "wait_ms": 45_000}),
        json!({"command": line, "args": ["--parallel", "2"], "wait_ms": 45_000}),
    ] {
        let result = server.call("probe", ask.clone()).await;
        assert_eq!(counts(&result), json!(["failed", 1, 1, 0]), "{result}");
        let stop = server.call("debug", ask).await;
        assert_eq!([&*place(&stop), local(&stop, "total")], ["shop/tests.py:5", "2"]);
        assert_eq!(stop["exception"]["type"], "AssertionError");
        assert_eq!([&stop["verdict"], &stop["test"]], ["failed", "shop.tests.First.test_sum"]);
    }
    for (name, verdict) in [("shop/tests.py::Second", "passed"), ("test_sum", "failed")] {
        let result = server.call("probe", with_web(json!({"test": name}))).await;
        assert_eq!(
            counts(&result),
            json!([verdict, u8::from(verdict == "passed"), u8::from(verdict == "failed"), 0])
        );
    }
}

#[tokio::test]
async fn a_test_may_expect_its_child_to_crash_or_its_own_suite_to_fail() {
    let tests = "\
import os, subprocess, sys
def test_tool():
    assert subprocess.run([sys.executable, 'tool.py']).returncode == 1
    assert subprocess.run([sys.executable, '-m', 'pytest', 'inner.py']).returncode == 1
    os.environ['PYTHONPATH'] = 'src'
    assert subprocess.run([sys.executable, '-m', 'pytest', 'inner.py']).returncode == 1
";
    let files = [
        ("test_tool.py", tests),
        ("tool.py", "1 / 0\n"),
        ("inner.py", "def test_no():\n    assert 0\n"),
    ];
    let project = Project::new(&files);
    let server = project.serve().await;
    for tool in ["probe", "debug"] {
        let result = server.call(tool, with_pytest(json!({"test": "test_tool.py"}))).await;
        assert_eq!(counts(&result), json!(["passed", 1, 0, 0]), "{result}");
    }
    let probed =
        server.call("probe", with_pytest(json!({"test": "test_tool.py", "at": "tool.py:1"}))).await;
    assert_eq!(probed["rows"][0]["test"], "test_tool.py::test_tool");
}

#[tokio::test]
async fn a_selection_is_not_held_to_the_suites_coverage() {
    let (project, server) = shop(PYTEST, "1").await;
    project.write("pytest.ini", "[pytest]\naddopts = --cov=. --cov-fail-under=100\n");
    let probed = server.call("probe", with_pytest(json!({"test": "test_expected"}))).await;
    assert_eq!(counts(&probed), json!(["passed", 1, 0, 0]), "{probed}");
}

#[tokio::test]
async fn a_file_that_does_not_load_leaves_the_others_to_run() {
    let (project, server) = shop(UNITTEST, "1").await;
    project.write("tests/test_broken.py", "import nosuch\n");
    for with in [with_pytest, without_pytest] {
        let probed = server.call("probe", with(json!({"test": "tests"}))).await;
        assert_eq!(counts(&probed), json!(["failed", 1, 3, 0]), "{probed}");
    }
}
