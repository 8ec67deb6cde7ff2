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

fn with_pytest(mut arguments: Value) -> Value {
    static PYTHON: OnceLock<PathBuf> = OnceLock::new();
    let packages = ["pytest==9.2.0", "pytest-cov==7.1.0", "pytest-xdist==3.9.0"];
    arguments["runtime"] = json!(PYTHON.get_or_init(|| python_with("pytest-9.2", &packages)));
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
