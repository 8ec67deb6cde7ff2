//! From a failure to its suspects.

pub(crate) mod changes;
pub(crate) mod flakes;
mod origins;

use serde_json::{Value, json};

use crate::python::runners::with_pytest;
use crate::support::{Project, assert_has, place};

const FEES: &str = "\
class Bill:
    def __init__(self, amount):
        self.amount = amount

    def __repr__(self):
        return f'Bill({self.amount})'

    def charge(self, weight):
        self.amount += 5
        if weight > 10:
            self.amount += surcharge(weight)
        return self


def surcharge(weight):
    if weight > 50:
        return weight
    over = weight - 11
    return over * 2
";

const TESTS: &str = "\
from fees import Bill
import pytest

@pytest.mark.parametrize('weight', range(60, 68))
def test_freight(weight):
    bill = Bill(0).charge(weight)
    assert bill.amount == weight + 5

def test_small_surcharge():
    assert Bill(0).charge(70).amount == 75
    bill = Bill(0).charge(12)
    assert bill.amount == 9
";

fn shop() -> Project {
    Project::new(&[("fees.py", FEES), ("test_fees.py", TESTS)])
}

fn functions(why: &Value) -> Vec<&str> {
    why["suspects"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| one["function"].as_str().unwrap())
        .collect()
}

#[tokio::test]
async fn a_failing_test_leads_to_the_function_and_its_values() {
    let project = shop();
    let server = project.serve().await;
    for target in
        [json!({"test": "test_fees.py::test_small_surcharge"}), json!({"test": "test_fees.py"})]
    {
        let why = server.call("why", with_pytest(target)).await;
        assert_eq!(
            (&why["verdict"], place(&why["stop"])),
            (&json!("failed"), "test_fees.py:12".into())
        );
        assert_eq!((functions(&why)[0], &why["neighbours"]), ("surcharge", &json!(8)));
        assert!(!functions(&why).contains(&"Bill.__repr__"), "it only words the failure");
        let first = &why["suspects"][0];
        assert_eq!(
            (&first["file"], &first["call"]),
            (&json!("fees.py"), &json!("called with (weight=12) → 2"))
        );
        assert_eq!(
            first["source"][1],
            json!({"line": 17, "text": "  return weight", "not_run": true})
        );
        let wrong = json!({"line": 18, "text": "over = weight - 11", "changes": {"over": "1"}, "only_failing": true});
        assert_eq!(first["source"][2], wrong);
        assert_has(&why["suspects"], r#""self.amount":"7""#);
    }
}

#[tokio::test]
async fn unittest_has_suspects_too() {
    let tests = "\
import unittest
from fees import Bill

class T(unittest.TestCase):
    def test_surcharge(self):
        self.assertEqual(Bill(0).charge(12).amount, 9)

for kilos in range(60, 68):
    setattr(T, f'test_{kilos}', lambda self: self.assertEqual(Bill(0).charge(60).amount, 65))
";
    let project = Project::new(&[("fees.py", FEES), ("test_fees.py", tests)]);
    let why = project
        .serve()
        .await
        .call("why", json!({"test": "test_fees.py", "runner": "unittest"}))
        .await;
    assert_eq!(functions(&why)[0], "surcharge", "{why}");
    assert_has(&why["suspects"], "called with (weight=12) → 2");
}

#[tokio::test]
async fn its_evidence_reproduces_a_bug_and_is_rechecked() {
    let project = shop();
    let server = project.serve().await;
    server.call("chain", json!({"action": "start", "name": "fix-bug"})).await;
    let test = with_pytest(json!({"test": "test_fees.py::test_small_surcharge"}));
    server.call("why", test.clone()).await;
    let submitted = server
        .call("chain", json!({"action": "submit", "output": "too low", "evidence": ["e1"]}))
        .await;
    assert_has(&submitted, "diagnose");
    project.write("fees.py", FEES.replace("- 11", "- 10"));
    assert_eq!(server.call("probe", json!({"recheck": "e1"})).await["verdict"], "passed");
    let passed = server.call("why", test).await;
    assert_eq!(
        (&passed["summary"], &passed["suspects"]),
        (&json!("nothing fails: 1 passed"), &json!([]))
    );
}

#[tokio::test]
async fn a_crash_has_suspects_and_other_languages_say_what_is_missing() {
    let app =
        "def mean(rows):\n    total = sum(rows)\n    return total / len(rows)\n\nprint(mean([]))\n";
    let project = Project::new(&[
        ("app.py", app),
        ("app.c", "int main(void) {\n  int *rows = 0;\n  return *rows;\n}\n"),
    ]);
    let server = project.serve().await;
    let why = server.call("why", json!({"program": "app.py"})).await;
    assert_eq!((&why["verdict"], functions(&why)[0]), (&json!("failed"), "mean"));
    assert_eq!(why["suspects"][0]["call"], "called with (rows=[]) raised ZeroDivisionError");
    project.write("app.py", app.replace("[]", "[1]"));
    assert_eq!(server.call("probe", json!({"recheck": "e1"})).await["verdict"], "passed");

    let why = server.call("why", json!({"program": "app.c"})).await;
    assert_eq!((&why["verdict"], place(&why["stop"])), (&json!("failed"), "app.c:3".into()));
    assert_has(&why["notes"], "no suspects were ranked");
}

#[tokio::test]
async fn what_happened_on_the_way_is_told_by_place() {
    let rates = "\
import logging

def rate(table, code):
    try:
        return table[code]
    except KeyError:
        logging.warning('no rate for %s', code)
        return 0

def parse(text):
    try:
        return int(text)
    except ValueError as error:
        raise TypeError(text) from error

def total(codes):
    return sum(rate({'a': 1}, code) for code in codes)
";
    let tests = "\
import pytest
from rates import parse, total

def test_unknown():
    with pytest.raises(TypeError):
        parse('x')
    with pytest.raises(KeyError):
        total('abc')
";
    let project = Project::new(&[("rates.py", rates), ("test_rates.py", tests)]);
    let why = project
        .serve()
        .await
        .call("why", with_pytest(json!({"test": "test_rates.py::test_unknown"})))
        .await;
    let aside = |line, text| json!([{"file": "rates.py", "line": line, "text": text, "count": 2}]);
    assert_eq!(why["swallowed"], aside(5, "KeyError: 'c'"));
    assert_eq!(why["logs"], aside(7, "WARNING no rate for c"));
    assert_eq!(why["returned"], "total(…) returned 1");
}

#[tokio::test]
async fn a_test_of_ten_million_lines_has_the_call_that_failed() {
    let lib = "\
def step(n):
    rest = 1_000_000 - n
    return 1 / rest

def spin(count):
    for n in range(count):
        for k in range(3):
            n + k
        step(n)
";
    let tests = "from lib import spin\n\ndef test_spin():\n    spin(1_000_001)\n";
    let project = Project::new(&[("lib.py", lib), ("test_lib.py", tests)]);
    let mut question = with_pytest(json!({"test": "test_lib.py::test_spin"}));
    question["wait_ms"] = 300_000.into();
    let why = project.serve().await.call("why", question).await;
    assert_has(&why["suspects"], "called with (n=1000000) raised ZeroDivisionError");
}

#[tokio::test]
async fn the_suspects_are_kept_when_the_test_alone_runs_out_of_time() {
    // Alone, it waits for what only its neighbour gives.
    let tests = "\
import threading, unittest
from fees import Bill
ready = threading.Event()

class T(unittest.TestCase):
    def test_freight(self):
        ready.set()
        self.assertEqual(Bill(0).charge(70).amount, 75)

    def test_small(self):
        ready.wait()
        self.assertEqual(Bill(0).charge(12).amount, 9)
";
    let project = Project::new(&[("fees.py", FEES), ("test_fees.py", tests)]);
    let question =
        json!({"test": "test_fees.py::test_small", "runner": "unittest", "wait_ms": 6000});
    let why = project.serve().await.call("why", question).await;
    assert_eq!(why["verdict"], "unchecked", "{why}");
    assert!(functions(&why).contains(&"surcharge"), "{why}");
    assert_eq!(why["suspects"][0]["call"], Value::Null);
    assert_has(&why["notes"], "ask again with a longer `wait_ms`");
}
