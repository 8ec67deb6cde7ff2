//! The same situations in JavaScript.

use serde_json::json;

use crate::support::{Project, assert_has, local, place};

#[tokio::test]
async fn showing_a_value_runs_none_of_the_programs_code() {
    let source = "\
const ran = [];
class Cart {
  n = 1;
  get [Symbol.toStringTag]() { ran.push('tag'); }
  static [Symbol.hasInstance]() { ran.push('instance'); }
  [Symbol.for('nodejs.util.inspect.custom')]() { ran.push('inspect'); return 'asked'; }
}
class Table extends Map { get size() { ran.push('size'); } [Symbol.iterator]() { ran.push('each'); } }
class Oops extends Error { get name() { ran.push('name'); } }
class URL { [Symbol.for('nodejs.util.inspect.custom')]() { ran.push('url'); } }
const traps = new Proxy({}, { get: (_, trap) => void ran.push(trap) });
function look(cart, table, error, url, heir, proxy, pure, wrapped) {
  return cart;
}
look(new Cart(), new Table([[1, 2]]), new Oops('no'), new URL(), Object.create(new Proxy({}, traps)),
  new Proxy({ a: 1 }, traps), [new Date(0), /a/g, Buffer.from('a'), Promise.resolve(1)],
  [Promise.resolve(new Cart()), new Proxy(new Cart(), {})]);
console.log(ran);
";
    let project = Project::new(&[("a.js", source)]);
    let server = project.serve().await;
    let stop = server.call("debug", json!({"program": "a.js", "breakpoints": ["a.js:13"]})).await;
    let shown = ["cart", "table", "error"].map(|name| local(&stop, name));
    assert_eq!(shown, ["Cart { n: 1 }", "Table(1) { 1 => 2 }", "Oops: no"]);
    assert_has(local(&stop, "pure"), "[ 1970-01-01T00:00:00.000Z, /a/g, <Buffer 61>, Promise");
    assert_eq!(server.step("continue").await["output"], "[]\n");
    let traced = server.call("trace", json!({"program": "a.js", "function": "look"})).await;
    assert_eq!(traced["output"], "[]\n");

    let ask =
        json!({"program": "a.js", "breakpoints": ["a.js:13"], "env": {"CASEBOOK_RUN_REPR": "1"}});
    assert_eq!(local(&server.call("debug", ask).await, "cart"), "asked");
}

#[tokio::test]
async fn what_a_test_mocks_is_not_used() {
    let test = "\
const test = require('node:test');
const util = require('node:util');
test('mocks', (t) => {
  const day = new Date(0);
  t.mock.timers.enable({ apis: ['Date', 'setTimeout', 'setImmediate'] });
  const mocks = [[JSON, 'stringify'], [JSON, 'parse'], [util, 'inspect'], [process, 'cwd']].map(([owner, name]) => t.mock.method(owner, name, () => 7));
  require('node:fs').readFileSync('a.test.js');
  require('node:assert').deepEqual(mocks.map((one) => one.mock.callCount()), [0, 0, 0, 0]);
});
";
    let project = Project::new(&[("a.test.js", test)]);
    let server = project.serve().await;
    let stop =
        server.call("debug", json!({"test": "a.test.js", "breakpoints": ["a.test.js:7"]})).await;
    assert_eq!(local(&stop, "day"), "1970-01-01T00:00:00.000Z");
    assert_eq!(server.step("continue").await["verdict"], "passed");
}

#[tokio::test]
async fn a_hit_is_one_start_of_a_statement() {
    let source = "\
const first = (x) => x;
function doubled(rows) {
  const out = rows.map((r) => r * 2);
  let total = Math.max(
    first(1),
    out.reduce((a, b) => a + b),
  );
  for (const r of rows) {
    total += r;
  }
  for (let i = 0; i < rows.length; i++) total++;
  for (const [at, r] of rows.entries()) total++;
  return Math.max(
    first(total),
    1);
}
doubled([1, 2, 3]), doubled([4]);
";
    let project = Project::new(&[("a.js", source)]);
    let server = project.serve().await;
    let at = [1, 3, 4, 8, 11, 12, 13].map(|line| format!("a.js:{line}"));
    let probed = server.call("probe", json!({"program": "a.js", "at": at, "expect": "1"})).await;
    let hits: Vec<_> = (0..at.len()).map(|index| &probed["places"][index]["hits"]).collect();
    assert_eq!(hits, [1, 2, 2, 6, 6, 6, 2]);
    let ask = json!({"program": "a.js", "at": "a.js:11", "expect": "i < 2"});
    assert_has(&server.call("probe", ask).await["summary"], "at 2 of 6 hits, first at hit 3");

    let traced = server.call("trace", json!({"program": "a.js", "function": "doubled"})).await;
    let lines: Vec<_> =
        traced["lines"].as_array().unwrap().iter().map(|one| &one["line"]).collect();
    assert_eq!(lines[..3], [3, 4, 8]);
    assert_eq!(lines[lines.len() - 2..], [12, 13]);
}

#[tokio::test]
async fn a_librarys_function_is_found_when_it_is_named() {
    let main = "require('money').round(1.5);\nrequire('./link/tax').tax(1);\n\
                exports['ma' + 'de'] = () => 1;\nexports.made();\n";
    let project = Project::new(&[
        ("a.js", main),
        ("b.mjs", "import { floor } from 'coins';\nfloor(1.5);\n"),
        ("real/tax.js", "exports.tax = function tax(n) {\n  return n;\n};\n"),
        ("node_modules/money/index.js", "exports.round = function (n) {\n  return n | 0;\n};\n"),
        ("node_modules/coins/package.json", r#"{"type": "module", "main": "main.js"}"#),
        ("node_modules/coins/main.js", "export function floor(n) {\n  return n | 0;\n}\n"),
    ]);
    std::os::unix::fs::symlink("real", project.root.join("link")).unwrap();
    let server = project.serve().await;
    for (program, name) in [("a.js", "money.round"), ("b.mjs", "coins.floor")] {
        let traced = server.call("trace", json!({"program": program, "function": name})).await;
        assert_eq!(traced["calls"], 1, "{traced}");
        let ask = json!({"program": program, "at": name, "expect": "n === 1.5"});
        assert_eq!(server.call("probe", ask).await["verdict"], "passed", "{name}");
    }
    let trace = |name| server.call("trace", json!({"program": "a.js", "function": name}));
    for name in ["node_modules/money/index.js:round", "link/tax.js:tax"] {
        assert_eq!(trace(name).await["calls"], 1, "{name}");
    }
    assert_has(&trace("made").await["summary"], "generated");
    assert_has(&trace("round").await["summary"], "node_modules/money/index.js:round");
}

#[tokio::test]
async fn an_expectation_that_cannot_be_false_is_refused() {
    let project =
        Project::new(&[("a.js", "function f(n, check) {\n  return n;\n}\nf(4, () => false);\n")]);
    let server = project.serve().await;
    let ask = |expect| json!({"program": "a.js", "at": "a.js:2", "expect": expect});
    for (expect, advice) in [
        ("n = 5", "=="),
        ("n / 2 < 0, 'small'", "drop the comma"),
        ("() => n < 0", "its body"),
        ("check", "call it"),
        ("[n].map((k) => k < 0)", "every"),
    ] {
        assert_has(server.error("probe", ask(expect)).await, advice);
    }
    for (expect, verdict) in [("check()", "failed"), ("n.a.b", "unchecked"), ("[]", "passed")] {
        assert_eq!(server.call("probe", ask(expect)).await["verdict"], verdict);
    }
}

#[tokio::test]
async fn evidence_goes_stale_with_a_file_that_was_read() {
    let main = "\
import fs, { readFileSync } from 'node:fs';
readFileSync('a.txt', 'utf8');
await fs.promises.readFile(new URL('b.txt', import.meta.url));
for await (const chunk of fs.createReadStream('c.txt')) chunk;
fs.writeFileSync('out.txt', Buffer.from('x'));
readFileSync('out.txt');
";
    let data = ["a.txt", "b.txt", "c.txt"];
    let project = Project::new(&[("a.mjs", main), ("unread.txt", ""), ("out.txt", "")]);
    for file in data {
        project.write(file, "1");
    }
    let server = project.serve().await;
    server.call("probe", json!({"program": "a.mjs", "at": "a.mjs:2"})).await;
    for file in data.into_iter().chain(["unread.txt", "out.txt"]) {
        project.write(file, "22");
    }
    assert_eq!(server.call("recall", json!({"id": "e1"})).await["changed_files"], json!(data));
}

#[tokio::test]
async fn causes_are_told_and_all_exceptions_start_at_the_test() {
    let main = "\
const leaf = new RangeError('too far', { cause: 'a reason' });
throw new Error('failed', { cause: new AggregateError([leaf, new Error('other')], 'all') });
";
    let test = "\
const { describe, it } = require('node:test');
try { JSON.parse('early'); } catch {}
describe('suite', () => {
  try { JSON.parse('declaring'); } catch {}
  it('catches', () => {
    try { null.field; } catch {}
  });
});
";
    let project = Project::new(&[("a.js", main), ("a.test.js", test)]);
    let server = project.serve().await;
    let stop = server.call("debug", json!({"program": "a.js"})).await;
    let causes = "caused by AggregateError: all\ncaused by RangeError: too far\ncaused by string: 'a reason'";
    assert_eq!(stop["exception"]["message"], format!("failed\n{causes}"));
    let ask = json!({"test": "a.test.js", "exceptions": "all"});
    assert_eq!(place(&server.call("debug", ask.clone()).await), "a.test.js:6");
    project.write("a.test.js", "require('node:test');\nconst n = 1;\nnull.field;\n");
    assert_eq!(place(&server.call("debug", ask).await), "a.test.js:3");
}
