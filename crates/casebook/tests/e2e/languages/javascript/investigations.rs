//! Tests, traces and hangs on Node.

use serde_json::{Value, json};

use super::{TSX, run};
use crate::support::{Project, Server, assert_has, local, place};

async fn ask(server: &Server, tool: &str, mut arguments: Value) -> Value {
    arguments["wait_ms"] = 45_000.into();
    server.call(tool, arguments).await
}

/// Each call of a trace as `DEPTH:OUTCOME`.
pub(crate) fn outcomes(traced: &Value) -> Vec<String> {
    let outcome = |call: &Value| {
        let end = call["returned"].as_str().or(call["raised"].as_str()).unwrap_or("?");
        format!("{}:{end}", call["depth"])
    };
    traced["tree"].as_array().unwrap().iter().map(outcome).collect()
}

/// The values that a variable took in the call that a trace shows.
pub(in crate::languages) fn changes<'a>(traced: &'a Value, name: &str) -> Vec<&'a str> {
    let lines = traced["lines"].as_array().unwrap().iter();
    lines.filter_map(|line| line["changes"][name].as_str()).collect()
}

const CART: &str = "exports.total = (prices) => prices.length;
exports.pay = async (sum) => {
  await null;
  throw new RangeError('no funds');
};
";

const PASSING: &str = "const { test, beforeEach } = require('node:test');
const assert = require('node:assert');
const { pay } = require('../cart');
beforeEach(() => { globalThis.leaked = true; });
test('expects errors (all kinds)', async () => {
  try { JSON.parse('{'); } catch {}
  assert.throws(() => assert.equal(1, 2));
  await assert.rejects(pay(1));
  await assert.rejects(async () => { throw new Error('at once'); });
});
test('later', { todo: true }, () => assert.fail());
";

const FAILING: &str = "import { describe, it } from 'node:test';
import assert from 'node:assert/strict';
import cart from '../cart.js';
describe('cart', () => {
  it('is alone', () => assert.ok(!globalThis.leaked));
  it('adds up', () => {
    const prices = [3, 4];
    assert.equal(cart.total(prices), 7);
  });
  it('pays', async () => {
    await cart.pay(8);
  });
  it('takes too long', { timeout: 1 }, () => new Promise((done) => setTimeout(done, 200)));
});
";

fn shop() -> Project {
    Project::new(&[("cart.js", CART), ("test/a.test.js", PASSING), ("test/b.test.mjs", FAILING)])
}

#[tokio::test]
async fn node_test_stops_once_at_the_first_failure() {
    let project = shop();
    let server = project.serve().await;
    let stop = ask(&server, "debug", json!({"test": "test"})).await;
    assert_eq!((place(&stop), local(&stop, "prices")), ("test/b.test.mjs:8".into(), "[ 3, 4 ]"));
    assert_eq!([&stop["verdict"], &stop["exception"]["type"]], ["failed", "AssertionError"]);
    assert_eq!(server.value("prices[0] + prices[1]").await, "7");
    let endless = server.call("inspect", json!({"expressions": ["while (true);"]})).await;
    assert_has(&endless["values"][0]["error"], "interrupted");
    let exit = server.step("continue").await;
    assert_eq!(exit["exit_code"], 1, "{exit}");
    assert_has(&exit, "3 failed (first test/b.test.mjs::cart > adds up), 2 passed, 1 skipped");

    let stop = ask(&server, "debug", json!({"test": "pays"})).await;
    assert_eq!((place(&stop), local(&stop, "sum")), ("cart.js:4".into(), "8"));
    assert_has(&stop["stack"], "b.test.mjs");
    let stop = ask(&server, "debug", json!({"test": "test/b.test.mjs::too long"})).await;
    assert_eq!(place(&stop), "test/b.test.mjs:13");
    assert_has(&stop["exception"], "timed out");
}

#[tokio::test]
async fn node_test_passes_or_matches_nothing_or_cannot_load() {
    let project = shop();
    let server = project.serve().await;
    let passed = ask(&server, "probe", json!({"test": "test/a.test.js::(all kinds)"})).await;
    assert_eq!(passed["verdict"], "passed", "{passed}");
    for arguments in [
        json!({"test": "test::nothing"}),
        json!({"test": "cart.js"}),
        json!({"test": "test/a.test.js", "args": ["--test-only"]}),
    ] {
        assert_has(server.error("debug", arguments).await, "no test ran");
    }
    let traced = ask(&server, "trace", json!({"test": "test", "function": "total"})).await;
    assert_eq!(outcomes(&traced), ["0:2"]);
    project.write("c.test.js", "require('node:test');\nconst port = 1;\nport();\n");
    let stop = ask(&server, "debug", json!({"test": "c.test.js"})).await;
    assert_eq!((place(&stop), local(&stop, "port")), ("c.test.js:3".into(), "1"));
    project.write("d.test.js", "require('node:test');\nlet = = 1;\n");
    let stop = ask(&server, "debug", json!({"test": "d.test.js"})).await;
    assert_has(&stop["exception"]["message"], "d.test.js:2");

    project.write("cart.js", "");
    let stale = server.call("recall", json!({"id": "e1"})).await;
    assert_eq!([&stale["verdict"], &stale["changed_files"][0]], ["stale", "cart.js"]);
}

#[tokio::test]
async fn node_test_reports_every_file_however_it_ends() {
    let head = "const { test, describe, after } = require('node:test');\n";
    let project = Project::new(&[("shop [old]/jest.test.js", "test('a', () => {});\n")]);
    project.write("shop [old]/z.test.js", format!("{head}test('last', () => {{}});\n"));
    let server = project.serve().await;
    for (code, summary) in [
        ("let = = 1;", "a.test.js failed, 1 passed"),
        ("process.kill(process.pid, 'SIGKILL');", "a.test.js failed, 1 passed"),
        (
            "test('a', () => {}); after(() => { throw 1; });",
            "a.test.js::after hook failed, 2 passed",
        ),
        ("describe('cart', () => { throw 1; });", "a.test.js::cart failed, 1 passed"),
        ("test('quits', () => process.exit(0));", "a.test.js::quits failed, 1 passed"),
    ] {
        project.write("shop [old]/a.test.js", format!("{head}{code}\n"));
        let probed = ask(&server, "probe", json!({"test": "shop [old]"})).await;
        assert_eq!(probed["verdict"], "failed", "{probed}");
        assert_has(&probed, &format!("shop [old]/{summary}; test files not run"));
    }
    let jest = json!({"test": "shop [old]/jest.test.js"});
    assert_has(server.error("probe", jest).await, "`command`");
}

#[tokio::test]
async fn node_test_runs_typescript() {
    let test = "import test from 'node:test';\nimport assert from 'node:assert';\nimport { rate } from './rate';\ntest('taxes', () => {\n  const tax: number = 5 * rate;\n  assert.equal(tax, 5);\n});\n";
    let project = Project::new(&[("tax.test.ts", test), ("rate.ts", "export const rate = 2;\n")]);
    (TSX.prepare)(&project);
    let server = project.serve().await;
    let stop = ask(&server, "debug", json!({"test": "tax.test.ts"})).await;
    assert_eq!((place(&stop), local(&stop, "tax")), ("tax.test.ts:6".into(), "10"));
    project.write("rate.ts", "");
    assert_eq!(server.call("recall", json!({"id": "e1"})).await["changed_files"][0], "rate.ts");
}

const CALLS: &str = "class Tree {
  depth(n) {
    if (n === 0) throw new Error('bottom');
    try {
      return this.depth(n - 1) + 1;
    } catch {
      return 0;
    }
  }
}
function* countdown(n) {
  while (n > 0) {
    yield n;
    n -= 1;
  }
  return 'done';
}
async function price(id) {
  await new Promise((done) => setImmediate(done));
  if (id === 2) throw new Error(`no ${id}`);
  return id * 10;
}
async function order(id) {
  let sum = id;
  sum += await price(id);
  return sum;
}
async function chain(n) {
  await null;
  return n ? n + await chain(n - 1) : 0;
}
const same = (n) => n;
function halve(n) {
  while (n > 1) n /= 2;
}
halve(8);
new Tree().depth(3);
[...countdown(2), same(1), same(2)];
Promise.allSettled([1, 2, 3].map((id) => order(id))).then(() => chain(2));
";

#[tokio::test]
async fn traces_follow_recursion_generators_and_async_calls() {
    let project = Project::new(&[("calls.js", CALLS), ("calls.ts", CALLS)]);
    (TSX.prepare)(&project);
    let server = project.serve().await;
    for program in ["calls.js", "calls.ts"] {
        let trace = |name| ask(&server, "trace", json!({"program": program, "function": name}));
        assert_eq!(outcomes(&trace("Tree.depth").await), ["0:2", "1:1", "2:0", "3:Error: bottom"]);
        assert_eq!(outcomes(&trace("same").await), ["0:1", "0:2"]);
        assert_eq!(changes(&trace("halve").await, "n"), ["4", "2", "1"]);
        let traced = trace("countdown").await;
        assert_eq!(outcomes(&traced), ["0:'done'"]);
        assert_eq!(changes(&traced, "n"), ["1", "0"]);
        let traced = trace("order").await;
        assert_eq!(outcomes(&traced), ["0:11", "0:Error: no 2", "0:33"]);
        assert_eq!(traced["tree"][0]["arguments"], json!({"id": "1"}));
        assert_eq!(outcomes(&trace("chain").await), ["0:3", "1:1", "2:0"]);
        let third = json!({"program": program, "function": "order", "call": 3});
        assert_eq!(changes(&ask(&server, "trace", third).await, "sum"), ["3", "33"]);
    }
}

/// `main` calls its own `share` with 1 to 40, which raises at 30, and then that of another file.
pub(in crate::languages) async fn traces_pick_a_call(project: &Project, main: &str) {
    let server = project.serve().await;
    let own = format!("{main}:share");
    let trace = |extra: Value| {
        let mut arguments = json!({"program": main, "function": own, "wait_ms": 45_000});
        arguments.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        arguments
    };
    let raising = server.call("trace", trace(json!({}))).await;
    assert_eq!((&raising["calls"], changes(&raising, "twice")), (&json!(40), vec!["60"]));
    assert_eq!(raising["exit_code"], 0, "{raising}");
    assert!(raising["stop"].is_null(), "a caught error is no crash: {raising}");
    assert_eq!(
        changes(&server.call("trace", trace(json!({"if": "n > 6"}))).await, "twice"),
        ["14"]
    );
    assert_eq!(changes(&server.call("trace", trace(json!({"call": 35}))).await, "twice"), ["70"]);
    assert_eq!(server.call("trace", trace(json!({"function": "share"}))).await["calls"], 41);
    let wrong = server.error("trace", trace(json!({"if": "n > 2 && nosuch"}))).await;
    assert_has(wrong, "at call 3; it is evaluated when a call starts");
}

#[tokio::test]
async fn traces_pick_a_call_by_its_error_number_condition_and_file() {
    let main = "function share(n) {
  const twice = n * 2;
  if (n === 30) throw new Error('thirty');
  return twice;
}
for (let n = 1; n <= 40; n++) try { share(n); } catch {}
require('./other').share(0);
(async () => { throw new Error('handled'); })().catch(() => {});
";
    let other = "exports.share = function share(n) {\n  return n;\n};\n";
    traces_pick_a_call(&Project::new(&[("main.js", main), ("other.js", other)]), "main.js").await;
}

#[tokio::test]
async fn an_idle_loop_and_a_blocked_read_are_told_apart() {
    let idle = "setInterval(() => {}, 1e6);\ndebugger;\n";
    let blocked = "const fs = require('fs');\ndebugger;\nfs.readFileSync('pipe');\n";
    let project = Project::new(&[("idle.js", idle), ("blocked.js", blocked)]);
    run(&project, &["mkfifo", "pipe"]);
    let server = project.serve().await;
    let run_on = json!({"action": "continue", "wait_ms": 500});
    ask(&server, "debug", json!({"program": "idle.js"})).await;
    let running = server.call("step", run_on.clone()).await;
    assert_has(&running["look"]["groups"][0]["stack"], "<idle, waiting for Timeout>");
    server.step("stop").await;

    ask(&server, "debug", json!({"program": "blocked.js"})).await;
    let running = server.call("step", run_on).await;
    assert_eq!(running["state"], "running");
    assert_has(&running["notes"], "blocked in a synchronous call");
    std::fs::write(project.root.join("pipe"), "at last").unwrap();
    assert_eq!(server.step("wait").await["exit_code"], 0);
}
