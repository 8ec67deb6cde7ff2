//! From a failure in Node to its suspects, and what a trace shows of writes and of all calls.

use serde_json::{Value, json};

use super::investigations::changes;
use super::runners::{JEST, MOCHA, MOCHA_TSX, NODE_TEST, Row, TS_JEST, VITEST, ask};
use crate::support::{Project, assert_has, place};

/// The first line has room for a type, and a character of two UTF-16 units.
const FEES: &str = "/* 🦀 */ class Bill { FIELD
  constructor() {
    this.amount = 0;
  }
  async charge(weight) {
    this.amount += await rate('post');
    if (weight > 10) {
      this.amount += surcharge(weight);
    }
    return this;
  }
}

function surcharge(weight) {
  if (weight > 50) {
    return weight;
  }
  const over = weight - 11;
  return Math.max(
    over * 2,
    0,
  );
}

function rate(kind) {
  try {
    return lookUp(kind);
  } catch {
    console.warn('no rate for %s', kind);
    return 5;
  }
}

function lookUp(kind) {
  throw new RangeError(kind);
}
";

const TESTS: &str = "describe('fees', () => {
  for (const weight of [60, 61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 71]) it(`freight ${weight}`, async () => {
    equal((await new Bill().charge(weight)).amount, weight + 5);
  });
  it('small parcels', async () => {
    equal((await new Bill().charge(70)).amount, 75);
    const bill = await new Bill().charge(12);
    equal(bill.amount, 9);
  });
});
";

fn shop(row: &Row) -> Project {
    let (import, fees) = match row.extension {
        "ts" => {
            let typed = FEES.replace("FIELD", "declare amount: number;");
            ("import { Bill } from '../fees';", format!("{typed}export {{ Bill }};"))
        }
        _ => {
            let plain = FEES.replace("FIELD", "");
            ("const { Bill } = require('../fees');", format!("{plain}exports.Bill = Bill;"))
        }
    };
    let project = row.package(&[("test/fees.test", &format!("{import}\n{TESTS}"))]);
    project.write(&row.file("fees"), fees);
    project
}

fn functions(why: &Value) -> Vec<&str> {
    let suspects = why["suspects"].as_array().unwrap().iter();
    suspects.map(|one| one["function"].as_str().unwrap()).collect()
}

/// The lines that are shown of a suspect, with `-` before those that did not run.
fn lines(suspect: &Value) -> String {
    let line =
        |one: &Value| format!("{}{}", if one["not_run"] == true { "-" } else { "" }, one["line"]);
    suspect["source"].as_array().unwrap().iter().map(line).collect::<Vec<_>>().join(" ")
}

async fn leads_to_the_surcharge(row: &Row, is_command: bool) {
    let project = shop(row);
    let server = project.serve().await;
    let test = format!("{}::small parcels", row.file("test/fees.test"));
    let target = if is_command { json!({"command": "npm test"}) } else { json!({"test": test}) };
    let why = ask(&server, "why", target).await;
    assert_eq!((&why["verdict"], &why["neighbours"]), (&json!("failed"), &json!(12)), "{why}");
    let first = &why["suspects"][0];
    assert_eq!((functions(&why)[0], &first["file"]), ("surcharge", &json!(row.file("fees"))));
    assert_eq!(first["call"], "called with (weight=12) → 2", "{why}");
    assert_eq!(lines(first), "15 -16 18 19 20 21", "{why}");
    let wrong = &first["source"][2];
    assert_eq!((&wrong["changes"], &wrong["only_failing"]), (&json!({"over": "1"}), &json!(true)));
    assert!(functions(&why).contains(&"Bill.charge"), "{why}");
    for (key, line, text) in
        [("swallowed", 28, "RangeError: post"), ("logs", 29, "WARN no rate for post")]
    {
        let aside = &why[key][0];
        assert_eq!(
            (&aside["line"], &aside["text"], &aside["count"]),
            (&json!(line), &json!(text), &json!(2)),
            "{why}"
        );
    }
}

#[tokio::test]
async fn npm_test_with_the_workers_of_jest() {
    leads_to_the_surcharge(&JEST, true).await;
}

#[tokio::test]
async fn ts_jest() {
    leads_to_the_surcharge(&TS_JEST, false).await;
}

#[tokio::test]
async fn vitest() {
    leads_to_the_surcharge(&VITEST, false).await;
}

#[tokio::test]
async fn mocha_with_tsx() {
    leads_to_the_surcharge(&MOCHA_TSX, false).await;
}

#[tokio::test]
async fn node_test() {
    leads_to_the_surcharge(&NODE_TEST, false).await;
}

#[tokio::test]
async fn an_error_that_is_missing_or_unwanted_and_a_value_from_a_hook() {
    let tests = "const { throws, doesNotThrow } = require('node:assert'), { parse, first } = require('../parse');
it('refuses', () => {
  throws(() => parse('-3'));
});
it('accepts', () => {
  doesNotThrow(() => first(null));
});
describe('parsed', () => {
  let parsed;
  before(() => { parsed = parse('41'); });
  it('is right', () => equal(parsed, 42));
});
";
    let project = Row { script: "mocha", ..MOCHA }.package(&[("test/parse.test", tests)]);
    let source = "exports.parse = (text) => {\n  return Number(text);\n};\nexports.first = (rows) => {\n  const row = rows[0];\n  row.isRead = true;\n  return row;\n};\n";
    project.write("parse.js", source);
    let server = project.serve().await;
    let why =
        |name: &str| ask(&server, "why", json!({"test": format!("test/parse.test.js::{name}")}));
    assert_eq!(why("refuses").await["returned"], "parse(…) returned -3");
    let unwanted = why("accepts").await;
    assert_eq!(lines(&unwanted["suspects"][0]), "5 -6", "{unwanted}");
    assert_eq!(why("is right").await["suspects"][0]["call"], "called with (text='41') → 41");
}

#[tokio::test]
async fn a_crash_after_ten_million_calls_has_suspects() {
    let source = "const half = (n) => n / 2;
function average(rows) {
  let sum = 0;
  for (let round = 0; round < 1e7; round++) sum += half(round);
  rows.forEach((row) => {
    sum += row.price.net;
    row.isCounted = true;
  });
  return sum;
}
average([{}]);
";
    let project = Project::new(&[("main.js", source)]);
    let why = ask(&project.serve().await, "why", json!({"program": "main.js"})).await;
    assert_eq!((&why["verdict"], place(&why["stop"])), (&json!("failed"), "main.js:6".into()));
    let named =
        |name| &why["suspects"][functions(&why).iter().position(|one| *one == name).unwrap()];
    let (outer, callback) = (named("average"), named("average.<anonymous>"));
    assert_eq!([lines(outer), lines(callback)], ["3 4 5 -9", "6 -7"], "{why}");
    assert_eq!(callback["call"], "called with (row={}) raised TypeError");
    assert!(outer["source"][1]["changes"].is_null(), "no round's values stand for the last: {why}");
}

#[tokio::test]
async fn a_trace_shows_writes_inside_objects_and_expressions() {
    let source = "class Box {
  #moves = 0;
  style = { get costly() { throw new Error('read'); } };
  resize(sizes, seen) {
    this.width = 88;
    sizes[150] = -1;
    this.style.border = Math.min(
      2,
      3);
    seen.set('k', 1);
    delete this.width;
    this.#moves += 1;
  }
}
new Box().resize(Array(200).fill(0), new Map(Array.from(Array(20).keys(), (n) => [n, n])));
";
    let project = Project::new(&[("box.js", source)]);
    let asked = json!({"program": "box.js", "function": "resize", "expressions": ["seen.size"]});
    let traced = ask(&project.serve().await, "trace", asked).await;
    for (name, values) in [
        ("this.width", &["88", "(deleted)"][..]),
        ("sizes[150]", &["-1"]),
        ("this.style.border", &["2"]),
        ("seen.get('k')", &["1"]),
        ("seen.size", &["21"]),
        ("this.#moves", &["1"]),
        ("this", &[]),
    ] {
        assert_eq!(changes(&traced, name), values, "{name} in {traced}");
    }
    assert_has(&traced["lines"][2]["text"], "2, 3);");
}

#[tokio::test]
async fn a_trace_without_a_function_is_the_tree_of_the_failing_test() {
    let project = shop(&NODE_TEST);
    let server = project.serve().await;
    let traced = ask(&server, "trace", json!({"test": "test/fees.test.js"})).await;
    let calls = traced["tree"].as_array().unwrap();
    let row = |call: &Value| format!("{} {}", call["depth"], call["function"].as_str().unwrap());
    let round = ["0 Bill.constructor", "0 Bill.charge", "1 rate", "2 lookUp", "1 surcharge"];
    assert_eq!(calls.iter().map(row).collect::<Vec<_>>(), [round, round].concat(), "{traced}");
    assert_eq!(
        (&calls[8]["raised"], &calls[9]["returned"]),
        (&json!("RangeError: post"), &json!("2"))
    );
    let opened = ask(&server, "trace", json!({"test": "test/fees.test.js", "call": 70})).await;
    assert_eq!(changes(&opened, "over"), ["1"], "{opened}");
}

#[tokio::test]
async fn the_cost_of_a_tree_does_not_make_a_test_time_out() {
    // Showing the argument blocks for longer than the test may take, however fast the machine is.
    let tests = "const { keys } = require('../steps');
it('is quick', async function () {
  this.timeout(3000);
  let isShown = false;
  const show = () => {
    if (!isShown) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3100);
    return (isShown = true);
  };
  keys({ [Symbol.for('nodejs.util.inspect.custom')]: show });
  equal(isShown, true);
  await new Promise(setImmediate);
  await new Promise(setImmediate);
});
";
    let project = Row { script: "mocha", ..MOCHA }.package(&[("test/quick.test", tests)]);
    project.write(
        "steps.js",
        "exports.keys = (given) => Object.keys(given);
",
    );
    let asked = json!({"test": "test/quick.test.js", "env": {"CASEBOOK_RUN_REPR": "1"}});
    let traced = ask(&project.serve().await, "trace", asked).await;
    assert_eq!(traced["tests"], json!({"passed": 1, "failed": 0, "skipped": 0}), "{traced}");
}

#[tokio::test]
async fn the_call_that_is_shown_made_the_wrong_value_or_is_the_last_of_many() {
    let source = "function cell(amount) {
  return String(amount * 2);
}
function padded(text) {
  return text.trim();
}
const [a, b, c, d] = [
  (rows) => rows.slice(),
  (rows) => rows.concat(),
  (rows) => rows.flat(),
  (rows) => rows.toReversed().toReversed(),
];
exports.row = (amounts) => {
  return a(b(c(d(amounts)))).map((amount) => padded(cell(amount))).join('|');
};
exports.cells = (amounts) => amounts.map(cell).join('|');
function share(rest) {
  const part = 600 / rest;
  return BigInt(part - (part % 1));
}
exports.spread = (count) => {
  for (let rest = count; rest >= 0; rest--) share(rest);
};
";
    let tests = "const { row, cells, spread } = require('../table');
it('formats', () => {
  equal(row([1, undefined, 3]), '2||6');
});
it('joins', () => {
  equal(cells([1, undefined, 3]), '2||6');
});
it('spreads', () => {
  spread(400);
});
";
    let project = NODE_TEST.package(&[("test/table.test", tests)]);
    project.write("table.js", source);
    let server = project.serve().await;
    let why =
        |name: &str| ask(&server, "why", json!({"test": format!("test/table.test.js::{name}")}));
    let named = |why: &Value, name| {
        let index = functions(why).iter().position(|one| *one == name);
        why["suspects"][index.unwrap_or_else(|| panic!("{why}"))].clone()
    };
    // Without that signal, it is not among the five.
    let formats = why("formats").await;
    assert_has(named(&formats, "cell"), "first to return");
    assert_eq!(formats.to_string().matches("first to return").count(), 1, "{formats}");
    let joins = why("joins").await;
    assert_eq!(named(&joins, "cell")["call"], "called with (amount=undefined) → 'NaN'");
    let spreads = why("spreads").await;
    assert_eq!(named(&spreads, "share")["call"], "called with (rest=0) raised RangeError");
}
