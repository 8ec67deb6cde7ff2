//! Python under real debugpy.

mod hangs;
mod launching;
mod processes;
pub(crate) mod runners;
mod threads;
mod truth;

use serde_json::{Value, json};

use crate::support::{Project, assert_has, local, place};

const LEDGER: &str = "\
def total(entries):
    balance = 0
    for entry in entries:
        amount = entry['amount']
        balance += amount
    return balance

print('total', total([{'amount': 3}, {'amount': 4}]))
";

#[tokio::test]
async fn one_call_returns_the_whole_stop() {
    let project = Project::new(&[("ledger.py", LEDGER)]);
    let server = project.serve().await;
    let arguments = json!({"program": "ledger.py", "breakpoints": ["ledger.py:5"]});
    let stop = server.call("debug", arguments).await;
    assert_eq!([&stop["run"], &stop["state"], &stop["evidence"]], ["d1", "paused", "e1"]);
    assert_eq!(place(&stop), "ledger.py:5");
    assert_eq!(local(&stop, "entries"), "[{'amount': 3}, {'amount': 4}]");
    assert_has(&stop["source"], "balance += amount");
    assert_eq!(stop["stack"][1], json!({"file": "ledger.py", "line": 8, "function": "<module>"}));
}

const BANK: &str = "\
import json
class Account:
    def deposit(self, amount):
        return amount
def deposit(amount):
    # Doubles.
    doubled = amount * 2
    return doubled
for n in range(6):
    deposit(n)
Account().deposit(9)
if n > 10:
    print('never')
";

/// One field of each object in a list.
fn each(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|one| one[key].clone()).collect()
}

#[tokio::test]
async fn steps_mark_what_changed() {
    let project = Project::new(&[("ledger.py", LEDGER)]);
    let server = project.serve().await;
    let arguments = json!({"program": "ledger.py", "stop_on_entry": true, "watch": ["balance"]});
    let stop = server.call("debug", arguments).await;
    assert_eq!([&*place(&stop), stop["reason"].as_str().unwrap()], ["ledger.py:1", "entry"]);
    assert_has(&stop["watch"][0]["error"], "NameError");
    assert_eq!(place(&server.step("over").await), "ledger.py:8");
    assert_eq!(place(&server.step("into").await), "ledger.py:2");
    let stop = server.call("step", json!({"action": "over", "count": 3})).await;
    assert_eq!(place(&stop), "ledger.py:5");
    let stop = server.step("over").await;
    let locals = stop["locals"].as_array().unwrap().iter();
    let changed: Vec<_> = locals.filter(|one| one["changed"] == true).collect();
    assert_eq!(each(&json!(changed), "name"), json!(["balance"]));
    assert_eq!([&stop["watch"][0]["was"], &stop["watch"][0]["value"]], ["0", "3"]);
    let stop = server.call("step", json!({"action": "until", "at": "ledger.py:6"})).await;
    assert_eq!([&*place(&stop), local(&stop, "balance")], ["ledger.py:6", "7"]);
    assert_eq!(place(&server.step("pause").await), "ledger.py:6");
    let stop = server.step("out").await;
    assert_eq!([&*place(&stop), local(&stop, "(returned)")], ["ledger.py:8", "7"]);
    assert_eq!(server.step("continue").await["output"], "total 7\n");
}

#[tokio::test]
async fn inspect_shows_frames_views_and_errors_in_two_runs_at_once() {
    let project = Project::new(&[("ledger.py", LEDGER), ("bank.py", BANK)]);
    let server = project.serve().await;
    server.call("debug", json!({"program": "bank.py", "breakpoints": ["bank.py:8"]})).await;
    server.call("debug", json!({"program": "ledger.py", "breakpoints": ["ledger.py:6"]})).await;
    let inspect = async |mut arguments: Value| {
        arguments["run"] = json!("d1");
        server.call("inspect", arguments).await
    };
    assert_eq!(server.value("balance").await, "7");
    let values = inspect(json!({"expressions": ["1/0", "doubled"]})).await["values"].take();
    assert_eq!(each(&values, "error"), json!(["ZeroDivisionError: division by zero", null]));
    assert_eq!(each(&values, "value"), json!([null, "0"]));
    assert_eq!(local(&inspect(json!({"view": "locals", "frame": 1})).await, "n"), "0");
    assert_eq!(each(&inspect(json!({"view": "stack"})).await["stack"], "line"), json!([8, 10]));
    let scopes = inspect(json!({"view": "scopes"})).await;
    assert_eq!(each(&scopes["scopes"], "name"), json!(["Locals", "Globals"]));
    assert_eq!(inspect(json!({"view": "threads"})).await["threads"][0]["name"], "MainThread");
    assert_has(inspect(json!({"view": "source"})).await, "class Account:");
    assert_has(server.error("inspect", json!({"view": "locals", "frame": 7})).await, "no frame 7");
}

#[tokio::test]
async fn bad_breakpoints_are_errors() {
    let project = Project::new(&[("bank.py", BANK)]);
    let server = project.serve().await;
    for (breakpoint, complaint) in [
        (json!("bank.py:999"), "has 13 lines"),
        (json!("bank.py:-1"), "lines count from 1"),
        (json!("gone.py:1"), "gone.py"),
        (json!("bank.py:return"), "bank.py:8  return doubled"),
        (json!({"at": "bank.py:7", "if": "n >"}), "does not parse"),
    ] {
        let arguments = json!({"program": "bank.py", "breakpoints": [breakpoint]});
        assert_has(server.error("debug", arguments).await, complaint);
    }
}

#[tokio::test]
async fn breakpoints_move_count_log_and_explain_themselves() {
    let project = Project::new(&[("bank.py", BANK)]);
    let server = project.serve().await;
    let breakpoints = json!([
        {"at": "bank.py:6", "hit": "3"},
        {"at": "bank.py:8", "log": "got {doubled}", "if": "amount < 2"},
        "Account.deposit",
        "bank.py:13",
        {"at": "bank.py:10", "if": "n > 99"},
        {"at": "bank.py:12", "if": "missing"},
    ]);
    let stop =
        server.call("debug", json!({"program": "bank.py", "breakpoints": breakpoints})).await;
    assert_eq!([&*place(&stop), local(&stop, "amount")], ["bank.py:7", "2"]);
    assert_eq!(stop["breakpoints"][0]["moved_from"], 6);
    assert_eq!(stop["output"], "got 0\ngot 2\n");
    let stop = server.step("continue").await;
    assert_eq!(stop["location"]["function"], "Account.deposit");
    assert_eq!(local(&stop, "amount"), "9");
    let stop = server.step("continue").await;
    assert_eq!(place(&stop), "bank.py:12");
    assert_has(&stop["notes"], "condition raised NameError");
    let reasons = ["the line never ran", "its condition was never true, or the line never ran"];
    assert_eq!(each(&server.step("continue").await["breakpoints"], "never_hit"), json!(reasons));
}

#[tokio::test]
async fn breakpoints_are_edited_while_paused_and_follow_their_text() {
    let project = Project::new(&[("bank.py", BANK)]);
    let server = project.serve().await;
    let stop =
        server.call("debug", json!({"program": "bank.py", "breakpoints": ["deposit"]})).await;
    assert_eq!(stop["location"]["function"], "deposit");
    server.call("breakpoints", json!({"remove": ["b1"], "add": ["bank.py:if n > 10"]})).await;
    assert_eq!(place(&server.step("continue").await), "bank.py:12");
    project.write("bank.py", format!("import os\n\n{BANK}"));
    assert_eq!(place(&server.step("restart").await), "bank.py:14");
    assert_eq!(server.call("breakpoints", json!({"clear": true})).await["total"], 0);
    assert_eq!(server.step("continue").await["exit_code"], 0);
}

#[tokio::test]
async fn exceptions_stop_once_in_the_users_frame() {
    let program = "\
import json
def parse(text):
    return json.loads(text)
try:
    parse('[')
except ValueError:
    pass
parse('{')
";
    let project = Project::new(&[("app.py", program)]);
    let server = project.serve().await;
    // With `all`, the second exception stops when it is raised and when it proves fatal.
    for (exceptions, texts) in
        [("uncaught", &["'{'"][..]), ("all", &["'['", "'{'", "'{'"]), ("none", &[])]
    {
        let arguments = json!({"program": "app.py", "exceptions": exceptions});
        let mut stop = server.call("debug", arguments).await;
        for text in texts {
            assert_eq!([&*place(&stop), local(&stop, "text")], ["app.py:3", text]);
            assert_has(&stop["exception"]["type"], "JSONDecodeError");
            assert_has(&stop["exception"]["message"], "Expecting");
            stop = server.step("continue").await;
        }
        assert_eq!(stop["exit_code"], 1, "{stop}");
        assert!(!stop["output"].to_string().contains("pydevd"), "{stop}");
    }
}
