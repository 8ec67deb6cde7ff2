//! From a value to where it came from.

use serde_json::{Value, json};

use crate::python::runners::with_pytest;
use crate::support::{Project, assert_has};

const SHOP: &str = include_str!("shop.py");

/// The text of each statement of the origin.
fn statements(why: &Value) -> Vec<&str> {
    let writes = why["origin"].as_array().unwrap().iter();
    let line = |write: &Value| SHOP.lines().nth(write["line"].as_u64().unwrap() as usize - 1);
    writes.map(|write| line(write).unwrap().trim()).collect()
}

#[tokio::test]
async fn an_expression_is_followed_back_to_where_its_value_was_made() {
    // Its long loop is for another test.
    let project = Project::new(&[("shop.py", &SHOP.replace("25000", "5"))]);
    let server = project.serve().await;
    let add = r#"cart.add(Item(row["name"], price))"#;
    let cases: [(&str, &[&str]); 10] = [
        ("cart.items[0].price", &["result = base - cut * 10", "return copy", add]),
        (
            "cart.note",
            &[
                r#"cart.note = "gift " + cart.owner"#,
                r#"cart.note = "gift " + cart.owner"#,
                "self._note = text",
            ],
        ),
        ("x", &["return a, 0"]),
        ("p.y", &[r#"a = 2 + len("x")"#, "p = Point(x, y)"]),
        ("d['c']", &[r#"d["c"] = d.get("zz")"#, r#"d["c"] = d.get("zz")"#]),
        ("d['e']", &["return a, 0", "d.update(e=x)"]),
        ("xs[0]", &["xs = [0, 0]"]),
        ("xs[-1]", &["return a, 0", "xs[1] = x"]),
        ("s[1].qty", &["qty: int = 1"]),
        // The later assignment raised.
        ("last", &["yield i * 1", "yield i * 1"]),
    ];
    for (expression, expected) in cases {
        let question =
            json!({"program": "shop.py", "at": "shop.py:return 0", "expression": expression});
        let why = server.call("why", question).await;
        assert_eq!(statements(&why), expected, "{why}");
        assert_eq!(why["origin_gap"], Value::Null, "{why}");
    }
}

#[tokio::test]
async fn a_value_is_found_with_the_call_that_made_it() {
    let project = Project::new(&[("shop.py", SHOP)]);
    let server = project.serve().await;
    let ask = |value: Value| server.call("why", json!({"program": "shop.py", "value": value}));
    let why = ask(json!(-10)).await;
    assert_eq!(statements(&why), ["result = base - cut * 10"]);
    let first = &why["origin"][0];
    assert_eq!(
        (&first["function"], &first["call"]),
        (&json!("discounted"), &json!("called with (base=10, rate=0.2) → -10.0"))
    );
    assert_eq!(
        (&first["operands"], &why["origin_gap"]),
        (&json!({"base": "10", "cut": "2.0"}), &Value::Null)
    );

    // It comes after a long loop, and the story stops at the round that matters.
    let why = ask(json!("row 14")).await;
    assert_eq!(why["origin"][0]["source"][1]["changes"], json!({"k": "2"}), "{why}");
    assert_has(&why["origin_gap"], "ran very often");
    assert_eq!(
        statements(&ask(json!("sum 312487501")).await),
        [r#"print(f"sum {total + 1}", MISSING)"#]
    );

    let why = ask(json!("nowhere")).await;
    assert_eq!((&why["verdict"], &why["origin"]), (&json!("unchecked"), &json!([])));
}

#[tokio::test]
async fn a_chain_says_where_it_ends_early_and_looking_changes_nothing() {
    let app = "\
import heapq, weakref
class Row:
    def __getattr__(self, name):
        raise SystemExit('looked')
def check(size, heap):
    return size
row = Row()
gone = weakref.ref(row)
rows = [row]
del row, rows
assert gone() is None
heap = [700, 900]
heapq.heappush(heap, 20 * 30)
list(map(check, [1], [heap]))
";
    let project = Project::new(&[("app.py", app)]);
    let server = project.serve().await;
    let ask = |expression| {
        server.call("why", json!({"program": "app.py", "at": "app.py:6", "expression": expression}))
    };
    let why = ask("size").await;
    assert_eq!(
        (&why["verdict"], &why["origin"][0]["line"]),
        (&json!("passed"), &json!(5)),
        "{why}"
    );
    assert_has(&why["origin_gap"], "not the project's");
    assert_eq!(ask("heap[0]").await["origin"][0]["line"], 13);
    assert_eq!(ask("heap[1]").await["origin"][0]["line"], 12);
    assert_has(&ask("nosuch").await["origin_gap"], "NameError");
}

#[tokio::test]
async fn the_failing_test_is_the_one_that_is_explained() {
    let lib = "def tag(name):\n    text = f'<{name}>'\n    return text\n";
    let tests = "\
import pytest
from lib import tag

@pytest.fixture
def user():
    return {'name': None}

def test_fails(user):
    assert tag(user['name']) == '<ann>'

def test_passes():
    assert tag('None') == '<None>'
";
    let project = Project::new(&[("lib.py", lib), ("test_lib.py", tests), ("app.js", "")]);
    let server = project.serve().await;
    let why = server
        .call(
            "why",
            with_pytest(json!({"test": "test_lib.py", "at": "lib.py:2", "expression": "name"})),
        )
        .await;
    assert_eq!(
        (&why["verdict"], &why["origin_test"]),
        (&json!("failed"), &json!("test_lib.py::test_fails"))
    );
    assert_eq!(
        (&why["origin"][0]["function"], &why["origin"][0]["line"]),
        (&json!("user"), &json!(6))
    );
    let why =
        server.call("why", with_pytest(json!({"test": "test_lib.py", "value": "<None>"}))).await;
    assert_eq!(why["origin"][0]["call"], "called with (name=None) → '<None>'");

    for (question, advice) in [
        (json!({"program": "app.js", "value": "x"}), "only in Python"),
        (json!({"program": "lib.py", "at": "lib.py:2"}), "give `expression`"),
        (json!({"program": "lib.py", "at": "lib.py:2", "expression": "1 + name"}), "never stored"),
    ] {
        assert_has(server.error("why", question).await, advice);
    }
}

#[tokio::test]
async fn later_finds_are_only_those_that_made_the_value_anew() {
    let app = "\
import io
def price(cents):
    return str(cents / 0.3)
def echo(text):
    stream = io.StringIO(text)
    return stream.read()
def tax(cents):
    return f'{cents / 0.6}'
echo('is ' + price(1))
tax(2)
";
    let project = Project::new(&[("app.py", app)]);
    let question = json!({"program": "app.py", "value": "3.3333333333333335"});
    let why = project.serve().await.call("why", question).await;
    let functions = why["origin"].as_array().unwrap().iter().map(|one| &one["function"]);
    assert_eq!(functions.collect::<Vec<_>>(), ["price", "tax"], "{why}");
}
