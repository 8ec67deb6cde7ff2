//! What a trace shows of a Python program, and how briefly.

use serde_json::{Value, json};

use crate::python::runners::with_pytest;
use crate::support::{Project, assert_has};

/// The changes of the shown call, as `LINE NAME = VALUE`.
fn changes(result: &Value) -> Vec<String> {
    let mut all = Vec::new();
    for line in result["lines"].as_array().unwrap() {
        for (name, value) in line["changes"].as_object().into_iter().flatten() {
            all.push(format!("{} {name} = {}", line["line"], value.as_str().unwrap()));
        }
    }
    all
}

/// The listed calls, as `DEPTH FUNCTION`.
fn outline(result: &Value) -> Vec<String> {
    let calls = result["tree"].as_array().unwrap().iter();
    calls
        .filter_map(|call| Some(format!("{} {}", call["depth"], call["function"].as_str()?)))
        .collect()
}

fn under_pytest(files: &[(&str, &str)]) -> Project {
    let target = with_pytest(json!({}));
    let python = std::path::Path::new(target["runtime"].as_str().unwrap());
    let environment = python.ancestors().nth(2).unwrap();
    Project::new(files).with_env("VIRTUAL_ENV", environment.to_str().unwrap())
}

const FEES: &str = "\
import logging

def rate(n):
    if n > 10:
        logging.warning('large order')
        return 1
    return 0

def fee(n, currency='a currency with a long name'):
    cut = rate(n)
    return n - cut

WARM = fee(0)

def test_other():
    assert fee(1) == 1

def test_fee():
    print('checking')
    assert fee(5) == 5
    assert fee(20) == 18

def test_later():
    assert fee(2) == 2
";

#[tokio::test]
async fn writes_inside_objects_are_shown_without_running_the_programs_code() {
    let program = "\
COUNT = 0
class Door:
    def __repr__(self): print('ran')
    height = property(lambda self: print('ran'), lambda self, n: setattr(self, '_height', n * 2))
    def fit(self, width, frame):
        global COUNT
        self.width = width - 2
        self.height = 4
        frame.hinge.turns += 1
        sizes = list(range(200))
        sizes[150] = -1
        sizes.append(
            width,
        )
        del frame.names['a']
        frame.odd['b'] = 2
        frame.keyed[5] = 3
        COUNT += 1
        del self.width
        frame.part = None
        print('after')
        error = ValueError()
        error.__init__('late')
class Odd(dict):
    def __getitem__(self, key): print('ran')
class Key:
    def __hash__(self): return 5
    def __eq__(self, other): print('compared')
class Part:
    def __del__(self): print('freed')
frame = Door()
frame.hinge = Door()
frame.hinge.turns = 1
frame.names, frame.odd, frame.keyed, frame.part = {'a': 1}, Odd(), {Key(): 0}, Part()
Door().fit(90, frame)
";
    let project = Project::new(&[("app.py", program)]);
    let result = project.cli_json(&["trace", "app.py", "-f", "fit"]).await;
    let mut seen = changes(&result);
    seen.retain(|change| !change.starts_with("10 sizes = [0, 1"));
    let expected = [
        "7 self.width = 88",
        "8 self._height = 8",
        "9 frame.hinge.turns = 2",
        "11 sizes[150] = -1",
        "12 sizes[200] = 90",
        "15 frame.names['a'] = (deleted)",
        "16 frame.odd = Odd({'b': 2})",
        "17 frame.keyed[5] = 3",
        "18 COUNT = 1",
        "19 self.width = (deleted)",
        "20 frame.part = None",
        "22 error = ValueError()",
        "23 error.args = ('late',)",
    ];
    assert_eq!(seen, expected);
    assert_eq!(result["lines"][5]["text"], "sizes.append(width,)");
    assert_eq!(result["lines"][6]["line"], 15);
    let plain = std::process::Command::new("python3").args(["-c", program]).output().unwrap();
    assert_eq!(result["output"], String::from_utf8(plain.stdout).unwrap());
}

#[tokio::test]
async fn a_failure_is_told_once_and_what_the_test_printed_or_logged_stays() {
    let project = under_pytest(&[("test_fee.py", FEES)]);
    let traced = project.cli(&["trace", "--test", "test_fee.py", "-f", "fee"]).await.stdout;
    let probed = project.cli(&["probe", "--test", "test_fee.py"]).await.stdout;
    let stopped = project.cli(&["debug", "--test", "test_fee.py", "--once"]).await.stdout;
    for reply in [&traced, &probed, &stopped] {
        for once in ["assert 19 == 18", "assert fee(20) == 18", "large order"] {
            assert_eq!(reply.matches(once).count(), 1, "{once} in {reply}");
        }
        assert_has(reply, "checking\n");
    }
    assert_has(&traced, "call 4, line by line");
    assert_eq!(traced.matches("a long name").count(), 1, "{traced}");
    assert!(traced.len() < 1100, "{traced}");
    assert_has(project.cli(&["recall", "e1"]).await.stdout, "short test summary");
}

#[tokio::test]
async fn a_stop_has_what_unittest_was_holding_back() {
    let tests = "import logging, unittest\nclass T(unittest.TestCase):\n    def test(self):\n        \
        logging.error('gave up')\n        self.fail()\n";
    let project = Project::new(&[("test_it.py", tests)]);
    let words = ["debug", "--test", "test_it.py", "--runner", "unittest", "--once", "--", "-b"];
    assert_has(project.cli(&words).await.stdout, "ERROR:root:gave up");
}

#[tokio::test]
async fn without_a_function_the_failing_tests_tree_is_shown_and_can_be_opened() {
    let project = under_pytest(&[("test_fee.py", FEES)]);
    let server = project.serve().await;
    let tree = server.call("trace", json!({"test": "test_fee.py"})).await;
    assert_eq!(outline(&tree), ["0 test_fee", "1 fee", "2 rate", "1 fee", "2 rate"]);
    assert_eq!(tree["summary"], "5 calls in the failing test");

    let asked =
        json!({"test": "test_fee.py", "call": tree["tree"][3]["call"], "expressions": "n * 2"});
    let opened = server.call("trace", asked).await;
    assert_eq!(outline(&opened), ["0 fee", "1 rate"]);
    assert_eq!(opened["at_start"], json!({"n * 2": "40"}));
    assert_eq!(changes(&opened), ["10 cut = 1"]);

    let last = server.call("trace", json!({"test": "test_fee.py", "call": -1})).await;
    assert_eq!(
        (outline(&last), &last["tree"][0]["returned"]),
        (vec!["0 rate".into()], &json!("1"))
    );
    let again = server.call("probe", json!({"recheck": last["evidence"]})).await;
    assert_eq!(again["lines"], last["lines"]);

    assert_has(
        server.error("trace", json!({"test": "test_fee.py", "if": "n"})).await,
        "`function`",
    );
    project.write("app.c", "int main(void) { return 0; }\n");
    assert_has(server.error("trace", json!({"program": "app.c"})).await, "give `function`");
}

#[tokio::test]
async fn the_tree_of_a_long_run_is_bounded_and_says_what_it_left_out() {
    let program = "\
def step(n):
    return n + 1
def check(n):
    raise ValueError(n)
def main():
    n = 0
    for _ in range(150_000):
        n = step(n)
    check(n)
main()
";
    let project = Project::new(&[("app.py", program)]);
    let reply = project.cli(&["trace", "app.py", "--wait-ms", "60000"]).await.stdout;
    assert_has(&reply, "check(n=150000) raised ValueError");
    assert_has(&reply, "those of step were neither listed nor counted");
    assert!(reply.len() < 2500, "{reply}");
}

#[tokio::test]
async fn a_call_is_picked_from_the_end_or_by_a_failure_and_expressions_follow_it_either_way() {
    let program = "\
def total(prices):
    kept = []
    for price in prices:
        kept.append(price)
    return sum(kept)
for prices in [1], [2, 3], [4]:
    total(prices)
";
    for fast_path in ["1", "0"] {
        let files = [("app.py", program), ("test_fee.py", FEES)];
        let project = under_pytest(&files).with_env("CASEBOOK_FAST_PATH", fast_path);
        let words =
            ["trace", "app.py", "-f", "total", "--call", "-2", "-e", "sum(kept)", "-e", "typo"];
        let result = project.cli_json(&words).await;
        assert_eq!(result["call"], 2, "{result}");
        assert_eq!(result["tree"][1]["arguments"], json!({"prices": "[2, 3]"}));
        let mut sums = changes(&result);
        sums.retain(|change| change.contains("sum("));
        assert_eq!(sums, ["2 sum(kept) = 0", "4 sum(kept) = 2", "4 sum(kept) = 5"]);
        assert_has(&result["notes"], "`typo` never had a value: NameError");

        let result = project.cli_json(&["trace", "--test", "test_fee.py", "-f", "fee"]).await;
        assert_eq!((&result["call"], changes(&result)), (&json!(4), vec!["10 cut = 1".into()]));
    }
}
