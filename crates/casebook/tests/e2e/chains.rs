//! Chains, with real evidence, real commands and a server that dies.

use serde_json::{Value, json};

use crate::support::{Project, all_gone, assert_has, descendants, eventually};

const CART: &str = "\
def total(prices, coupon):
    rate = {'WELCOME': 10}.get(coupon, 0)
    return sum(prices) * (100 - rate) // 100
";
const TESTS: &str = "\
import unittest
from cart import total

class Coupons(unittest.TestCase):
    def test_any_case(self):
        self.assertEqual(total([50], 'welcome'), 45)
";
const RELEASE: &str = r#"
name: release
args: {version: {required: true}}
steps:
  - name: notes
    prompt: "Write the notes for {{ args.version }}."
    gates: [{review: "Names every breaking change"}]
  - name: ship
    prompt: "Publish these: {{ steps.notes.output }}"
    gates: [{command: "sh check.sh", attempts: 3, mode: blocking}, approval]
"#;

/// One call to a server of its own, which is then killed.
async fn once(project: &Project, tool: &str, mut arguments: Value) -> Value {
    arguments["session"] = "coupons".into();
    let server = project.serve().await;
    let result = server.call(tool, arguments).await;
    server.kill().await;
    result
}

async fn submit(project: &Project, step: u32, evidence: &[&str]) -> Value {
    let claim = json!({
        "action": "submit", "run": "fix-bug", "step": step, "evidence": evidence, "wait_ms": 45_000,
        "output": "Done.", "verdict": "passed", "reason": "I am sure",
    });
    once(project, "chain", claim).await
}

#[tokio::test]
async fn a_real_bug_is_fixed_across_kills_and_a_claim_alone_passes_nothing() {
    let project = Project::new(&[("cart.py", CART), ("test_cart.py", TESTS)]);
    let started = once(&project, "chain", json!({"action": "start", "name": "fix-bug"})).await;
    assert_eq!((&started["run"], &started["step"]), (&json!("fix-bug#1"), &json!(1)));
    assert_eq!(submit(&project, 1, &[]).await["verdict"], "failed");
    assert_eq!(once(&project, "probe", json!({"test": "test_cart.py"})).await["verdict"], "failed");
    assert_eq!(submit(&project, 1, &["e1"]).await["step"], 2);

    once(&project, "think", json!({"text": "It must be the case, as 1 + 1 = 2"})).await;
    assert_has(&submit(&project, 2, &["t1"]).await["attempts"], "no evidence decided it");
    let probe = json!({"test": "test_cart.py", "at": "cart.py:3", "expect": "rate == 10"});
    once(&project, "probe", probe).await;
    once(&project, "think", json!({"text": "The lookup misses", "evidence": "e2:failed"})).await;
    assert_eq!(submit(&project, 2, &["t2"]).await["step"], 3);

    let refused = submit(&project, 3, &[]).await;
    assert_eq!([&refused["state"], &refused["verdict"]], ["active", "failed"]);
    assert_has(&refused["attempts"], "50 != 45");
    project.write("cart.py", CART.replace("get(coupon", "get(coupon.upper()"));
    let done = submit(&project, 3, &[]).await;
    assert_eq!(
        (&done["state"], &done["attempts"][0]["warning"]),
        (&json!("completed"), &Value::Null)
    );
    let record = once(&project, "recall", json!({"id": "fix-bug#1"})).await;
    let attempts = record["attempts"].as_array().unwrap().iter();
    let outcomes: Vec<_> = attempts.map(|attempt| &attempt["outcome"]).collect();
    assert_eq!(outcomes, ["failed", "passed"].repeat(3));
}

#[tokio::test]
async fn an_edited_test_or_a_crash_is_no_fix() {
    let app = "for n in [2, 0]:\n    share = n\n";
    let cases = [
        (
            json!({"test": "test_cart.py"}),
            "test_cart.py",
            TESTS.replace("45", "50"),
            "test_cart.py has tests or their helpers, and was edited",
        ),
        (
            json!({"program": "app.py", "at": "app.py:2", "expect": "n"}),
            "app.py",
            format!("{app}    1 / 0\n"),
            "still ends badly, with code 1",
        ),
    ];
    for (probe, file, edit, said) in cases {
        let project = Project::new(&[("cart.py", CART), ("test_cart.py", TESTS), ("app.py", app)]);
        once(&project, "chain", json!({"action": "start", "name": "fix-bug"})).await;
        once(&project, "probe", probe).await;
        once(&project, "think", json!({"text": "It fails", "evidence": "e1:failed"})).await;
        submit(&project, 1, &["e1"]).await;
        submit(&project, 2, &["t1"]).await;
        project.write(file, edit);
        assert_has(&submit(&project, 3, &[]).await["attempts"], said);
    }
}

#[tokio::test]
async fn a_command_can_be_awaited_dies_with_its_server_and_an_approval_needs_a_person() {
    let project = Project::new(&[("check.sh", "touch begun; sleep 100")]);
    let server = project.serve().await;
    project.write(".casebook/chains/release.yaml", RELEASE);
    let start = json!({"action": "start", "name": "release", "args": {"version": "2.0"}});
    assert_eq!(server.call("chain", start).await["prompt"], "Write the notes for 2.0.");
    project.write(".casebook/chains/release.yaml", "steps: [");
    let notes = json!({"action": "submit", "step": 1, "output": "All new", "verdict": "PASS", "reason": "none"});
    assert_eq!(server.call("chain", notes).await["prompt"], "Publish these: All new");
    let ship = |wait_ms: u32| json!({"action": "submit", "run": "release#1", "step": 2, "wait_ms": wait_ms});
    assert_eq!(server.call("chain", ship(0)).await["running"], true);
    eventually("the command's start", || project.root.join("begun").exists()).await;
    assert_eq!(
        project.cli_json(&["chain", "status", "release", "--wait-ms", "0"]).await["running"],
        true
    );
    let processes = descendants(server.process.id().unwrap());
    server.kill().await;
    all_gone(&processes).await;

    let server = project.serve().await;
    assert_eq!(server.call("chain", json!({})).await["runs"][0]["activity"], "dormant");
    let status = json!({"action": "status", "run": "release"});
    let cut = server.call("chain", status.clone()).await;
    assert_eq!(
        (&cut["attempts"][1]["outcome"], &cut["gates"][0]["attempts_left"]),
        (&json!("interrupted"), &json!(3))
    );
    project.write("check.sh", "true");
    server.call("chain", ship(0)).await;
    let checked = server.call("chain", status).await;
    assert_eq!(checked["awaits"], "approval", "{checked}");
    assert_has(server.error("chain", json!({"action": "approve"})).await, "must be one of");
    assert_has(
        server.error("chain", json!({"action": "skip", "reason": "hurry"})).await,
        "not blocked",
    );
    assert_eq!(project.cli_json(&["chain", "approve", "release#1"]).await["state"], "completed");
    assert_eq!(project.cli_json(&["chain", "stats"]).await["completed"], 1);
    assert_eq!(project.cli_json(&["chain", "clear", "release"]).await["count"], 1);
}

#[tokio::test]
async fn a_command_in_a_call_needs_the_users_leave() {
    let project = Project::new(&[(".casebook/config.toml", "allow_commands = true\n")]);
    let start =
        json!({"action": "start", "steps": [{"prompt": "a", "gates": [{"command": "false"}]}]});
    assert_has(project.serve().await.error("chain", start.clone()).await, "--allow-commands");
    project.cli_json(&["--allow-commands", "call", "chain", &start.to_string()]).await;
    assert_eq!(project.cli(&["chain", "submit", "inline", "--wait-ms", "0"]).await.code, Some(1));
    let forged = json!({"action": "start", "name": "fix-bug", "steps": [{"prompt": "a"}]});
    assert_has(project.serve().await.error("chain", forged).await, "is a defined chain");
}

#[tokio::test]
async fn definitions_are_checked_and_offered_as_prompts() {
    let bad = "steps:\n  - prompt: a\n    gates: [{reveiw: b}]\n";
    let project = Project::new(&[
        (".casebook/chains/release.yaml", RELEASE),
        (".casebook/chains/bad.yaml", bad),
    ]);
    let checked = project.cli(&["chain", "check"]).await;
    assert_eq!(checked.code, Some(1));
    assert_has(&checked.stdout, ".casebook/chains/bad.yaml:3: ");
    assert_has(&checked.stdout, "release · notes → ship");
    project.cli_json(&["chain", "check", ".casebook/chains/release.yaml"]).await;

    let mut wire = project.wire();
    wire.shake_hands("2025-11-25").await;
    assert_has(wire.ask("prompts/list", json!({})).await, r#"{"name":"version","required":true}"#);
    let get = json!({"name": "release", "arguments": {"version": "3"}});
    assert_has(wire.ask("prompts/get", get).await, r#"\"args\":{\"version\":\"3\"}"#);
    assert_has(&wire.ask("prompts/get", json!({"name": "release"})).await["error"], "version");
}
