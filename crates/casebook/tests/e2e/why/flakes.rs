//! Tests that depend on their order, or on chance.

use serde_json::{Value, json};

use crate::python::runners::with_pytest;
use crate::support::{Project, Server, assert_has};

/// Calls a tool, and waits for a result that outlasts the call.
pub(crate) async fn settled(server: &Server, tool: &str, mut arguments: Value) -> Value {
    arguments["wait_ms"] = 45_000.into();
    let mut result = server.call(tool, arguments).await;
    while result["state"] == "running" {
        result = server.call("recall", json!({"id": result["evidence"], "wait_ms": 45_000})).await;
    }
    result
}

/// `why` about one test of unittest with this body.
async fn why_of(body: &str) -> Value {
    let test = format!(
        "import unittest\nclass T(unittest.TestCase):\n    def test_it(self):\n        {}\n",
        body.replace('\n', "\n        ")
    );
    let project = Project::new(&[("test_it.py", &test)]);
    let arguments = json!({"test": "test_it.py", "runner": "unittest", "repeat": 2});
    settled(&project.serve().await, "why", arguments).await
}

/// Fails in every third run, whatever is set.
const EVERY_THIRD: &str = "echo >> \"$CASEBOOK_HOME/runs\"; n=$(wc -l < \"$CASEBOOK_HOME/runs\"); [ $((n % 3)) != 0 ] || { echo lost $((n % 2)); exit 1; }";

#[tokio::test]
async fn a_repeated_probe_counts_its_failures_and_passes_only_if_all_runs_do() {
    let project = Project::new(&[("check.sh", EVERY_THIRD)]);
    let server = project.serve().await;
    let probe = settled(&server, "probe", json!({"command": "sh check.sh", "repeat": 9})).await;
    assert_eq!(
        (&probe["verdict"], &probe["runs"]),
        (&json!("failed"), &json!({"passed": 6, "failed": 3}))
    );
    assert_eq!(
        (&probe["failures"][0]["count"], &probe["failures"][1]["count"], &probe["output"]),
        (&json!(2), &json!(1), &json!("lost 1\n"))
    );

    project.write("check.sh", "true");
    let again = settled(&server, "probe", json!({"recheck": "e1"})).await;
    assert_eq!(
        (&again["verdict"], &again["runs"]),
        (&json!("passed"), &json!({"passed": 9, "failed": 0}))
    );
    assert_has(&again["summary"], "rules out a failure rate above 28.32%");
    assert_has(
        server.error("probe", json!({"command": "true", "repeat": 0})).await,
        "from 1 to 10,000",
    );
}

#[tokio::test]
async fn what_no_setting_decides_gets_its_rate_and_what_was_ruled_out() {
    let project = Project::new(&[("check.sh", EVERY_THIRD), ("app.py", "")]);
    let why =
        settled(&project.serve().await, "why", json!({"command": "sh check.sh", "repeat": 8}))
            .await;
    assert_eq!(
        (&why["verdict"], &why["runs"], why.get("varies_with")),
        (&json!("failed"), &json!({"passed": 6, "failed": 3}), None)
    );
    assert_eq!(why["ruled_out"], json!(["hash seed", "random seed", "time zone"]));
}

#[tokio::test]
async fn the_hash_seed_is_a_cause_and_its_setting_fails_each_time() {
    let test =
        "def test_first():\n    names = {'ant', 'bee'}\n    assert list(names)[0] == 'ant'\n";
    let project = Project::new(&[("test_it.py", test)]);
    let server = project.serve().await;
    let why =
        settled(&server, "why", with_pytest(json!({"test": "test_it.py", "repeat": 1}))).await;
    assert_eq!((&why["verdict"], &why["varies_with"]), (&json!("failed"), &json!("hash seed")));
    let (name, value) = why["fails_with"].as_str().unwrap().split_once('=').unwrap();
    let fixed = with_pytest(json!({"test": "test_it.py", "repeat": 3, "env": {name: value}}));
    assert_eq!(settled(&server, "probe", fixed).await["runs"], json!({"passed": 0, "failed": 3}));
}

#[tokio::test]
async fn the_random_seed_is_a_cause() {
    assert_eq!(
        why_of("import random\nassert random.random() < 0.5").await["varies_with"],
        "random seed"
    );
}

#[tokio::test]
async fn the_time_zone_is_a_cause() {
    let why = why_of("import time\nassert time.localtime(1e9).tm_gmtoff < 13 * 3600").await;
    assert_eq!(
        (&why["varies_with"], &why["fails_with"]),
        (&json!("time zone"), &json!("TZ=Pacific/Kiritimati"))
    );
}

#[tokio::test]
async fn thread_switching_is_a_cause() {
    let body = "\
import threading
box, start = [0], threading.Barrier(4)
def add():
    start.wait()
    for _ in range(200):
        box[0] = sum([box[0], 1])
threads = [threading.Thread(target=add) for _ in range(4)]
[one.start() for one in threads]
[one.join() for one in threads]
assert box[0] == 800";
    assert_eq!(why_of(body).await["varies_with"], "thread switching");
}

#[tokio::test]
async fn a_steady_failure_is_never_called_flaky() {
    let why = why_of("import random\nassert random.random() > 1").await;
    assert_eq!(
        (&why["verdict"], why.get("varies_with"), why.get("runs"), why.get("polluter")),
        (&json!("failed"), None, None, None)
    );
    assert_has(&why["notes"], "it failed in all of 2 more runs");
}

const SHOP: &str = "RATES = {'tax': 1}\nclass Till:\n    open = False\n";
const POLLUTER: &str = "\
import os, pytest

@pytest.mark.parametrize('number', range(12))
def test_fine(number):
    pass

def test_dirty(tmp_path):
    import shop
    shop.RATES['tax'], shop.Till.open = 2, True
    os.environ['SHOP_MODE'] = 'sale'
    os.chdir(tmp_path)

def test_last():
    pass
";

#[tokio::test]
async fn a_polluter_in_another_file_is_named_with_what_it_left() {
    let victim = "def test_tax():\n    import shop\n    assert shop.RATES['tax'] == 1\n";
    let project =
        Project::new(&[("shop.py", SHOP), ("test_a.py", POLLUTER), ("test_b.py", victim)]);
    let server = project.serve().await;
    let why = settled(&server, "why", with_pytest(json!({"test": "test_b.py::test_tax"}))).await;
    assert_eq!(
        (&why["verdict"], &why["polluter"]),
        (&json!("failed"), &json!("test_a.py::test_dirty")),
        "{why}"
    );
    assert_eq!(why["shortest_command"], "pytest test_a.py::test_dirty test_b.py::test_tax");
    for left in [
        "variable SHOP_MODE was set",
        "working folder",
        "shop.RATES: {'tax': 1} → {'tax': 2}",
        "shop.Till.open: False → True",
    ] {
        assert_has(&why["left_changed"], left);
    }
    let again = settled(&server, "probe", json!({"recheck": why["evidence"]})).await;
    assert_eq!(again["tests"], json!({"passed": 1, "failed": 1, "skipped": 0}));
}

#[tokio::test]
async fn a_polluter_is_found_under_a_command_that_runs_unittest() {
    let tests = "\
import unittest, shop
class T(unittest.TestCase):
    def test_a(self): pass
    def test_b(self): shop.Till.open = True
    def test_c(self): pass
    def test_d(self): self.assertFalse(shop.Till.open)
";
    let project = Project::new(&[("shop.py", SHOP), ("test_till.py", tests)]);
    let why =
        settled(&project.serve().await, "why", json!({"command": "python3 -m unittest"})).await;
    assert_eq!(
        (&why["polluter"], &why["left_changed"]),
        (&json!("test_till.T.test_b"), &json!(["shop.Till.open: False → True"])),
        "{why}"
    );
}

#[tokio::test]
async fn a_polluter_is_found_under_go_test() {
    let tests = "\
package shop
import \"testing\"
var open bool
func TestA(t *testing.T) { t.Run(\"x\", func(*testing.T) {}) }
func TestB(t *testing.T) { open = true }
func TestC(t *testing.T) { if open { t.Fatal(\"open\") } }
";
    let project =
        Project::new(&[("go.mod", "module shop\ngo 1.19\n"), ("till/till_test.go", tests)]);
    let why = settled(&project.serve().await, "why", json!({"test": "till"})).await;
    assert_eq!(
        (&why["polluter"], &why["shortest_command"]),
        (&json!("till::TestB"), &json!("go test -run '^(TestB|TestC)$' ./till")),
        "{why}"
    );
}
