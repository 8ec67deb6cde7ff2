//! Names and values in code that was compiled, wrapped or run in another context.

use serde_json::{Value, json};

use super::investigations::outcomes;
use super::{TSC, TSX, names, packages, run};
use crate::support::{Project, Server, assert_has, local, place};

const RATES: &str = "\
export const LIMIT: number = 50;
export function twice(n: number) {
  return n * 2;
}
export default { name: 'rates' };
";

const SHOP: &str = "\
import rates, { LIMIT, twice as double } from './rates';
import * as all from './rates';
function charge(weight: number, extra = 1) {
  const base = double(weight);
  if (base < LIMIT) {
    const floor = all.twice(2);
    const base = floor + extra;
    return base;
  }
  return rates.name.length;
}
console.log(charge(3), charge(30));
";

async fn holds(server: &Server, program: &str, at: &str, expect: &str) {
    let probed =
        server.call("probe", json!({"program": program, "at": at, "expect": expect})).await;
    assert_eq!(probed["verdict"], "passed", "{program}: {probed}");
}

#[tokio::test]
async fn compiled_code_has_the_names_of_its_source() {
    for program in ["tsx", "tsc", "dist/app.js"] {
        let project = Project::new(&[("shop.ts", SHOP), ("rates.ts", RATES)]);
        let esbuild = packages().join(".bin/esbuild");
        let bundle = [
            "--bundle",
            "--minify-identifiers",
            "--minify-whitespace",
            "--sourcemap",
            "--outfile=dist/app.js",
        ];
        match program {
            "tsx" => drop((TSX.prepare)(&project)),
            "tsc" => drop((TSC.prepare)(&project)),
            _ => drop(run(
                &project,
                &[&[&*esbuild.to_string_lossy(), "shop.ts"][..], &bundle].concat(),
            )),
        }
        let is_bundled = program.contains('/');
        let program = if is_bundled { program } else { "shop.ts" };
        let server = project.serve().await;
        holds(&server, program, "shop.ts:5", "LIMIT === 50 && base === weight * 2").await;
        holds(
            &server,
            program,
            "shop.ts:8",
            "base === 5 && floor === 4 && ({ extra }).extra === 1",
        )
        .await;
        if !is_bundled {
            holds(
                &server,
                program,
                "shop.ts:5",
                "double(1) === all.twice(1) && rates.name === 'rates'",
            )
            .await;
        }
        let traced = server.call("trace", json!({"program": program, "function": "charge"})).await;
        assert_eq!(outcomes(&traced), ["0:5", "0:5"]);
        assert_eq!(traced["tree"][0]["arguments"], json!({"weight": "3", "extra": "1"}));

        let ask = json!({"program": program, "breakpoints": ["shop.ts:4", "shop.ts:8"]});
        assert_eq!(server.call("debug", ask).await["location"]["function"], "charge");
        let inside = server.step("into").await;
        assert_eq!((place(&inside), local(&inside, "n")), ("rates.ts:3".into(), "3"));
        let returning = server.step("continue").await;
        assert_eq!([local(&returning, "base"), local(&returning, "floor")], ["5", "4"]);
        assert_eq!(server.value("base + LIMIT").await, "55");
    }
}

#[tokio::test]
async fn the_first_member_of_a_class_runs_with_each_object() {
    // tsx starts each class with a static block, which keeps its name.
    let main = "\
function make(rate) {
  class Field {
    total = rate * 2;
  }
  class Built {
    constructor() {
      this.total = rate;
    }
  }
  class Method {
    total() {
      return rate;
    }
  }
  for (const _ of [1, 2, 3]) [new Field(), new Built(), new Method().total()];
}
class Top {
  total = make.length;
}
make(5);
new Top();
";
    let project = Project::new(&[("main.js", main), ("main.ts", main)]);
    std::os::unix::fs::symlink(packages(), project.root.join("node_modules")).unwrap();
    let server = project.serve().await;
    for program in ["main.js", "main.ts"] {
        for line in [3, 6, 11] {
            let at = format!("{program}:{line}");
            let probed = server.call("probe", json!({"program": program, "at": at})).await;
            assert_eq!(probed["summary"], "3 hits", "{at}");
        }
        let ask = json!({"program": program, "breakpoints": [format!("{program}:18")]});
        let stop = server.call("debug", ask).await;
        let functions: Vec<_> =
            stop["stack"].as_array().unwrap().iter().map(|frame| &frame["function"]).collect();
        assert_eq!(functions, ["<instance_members_initializer>", "Top", "<module>"], "{program}");
    }
}

#[tokio::test]
async fn values_work_in_another_context() {
    let main = "const file = require.resolve('./box.js');\n\
                require('vm').runInNewContext(require('fs').readFileSync(file, 'utf8'), {}, { filename: file });\n";
    let inner = "function size(w) {\n  const box = { w, tags: new Set([1]) };\n  return box.w;\n}\nsize(2);\n";
    let project = Project::new(&[("main.js", main), ("box.js", inner)]);
    let server = project.serve().await;
    let stop =
        server.call("debug", json!({"program": "main.js", "breakpoints": ["box.js:3"]})).await;
    assert_eq!(names(&stop), ["w", "box"]);
    assert_eq!(server.value("box").await, "{ w: 2, tags: Set(1) { 1 } }");
    let traced = server.call("trace", json!({"program": "main.js", "function": "size"})).await;
    assert_eq!(
        (&traced["tree"][0]["arguments"], outcomes(&traced)),
        (&json!({"w": "2"}), vec!["0:2".into()])
    );
}

#[tokio::test]
async fn a_function_is_found_behind_a_wrapper_or_a_path() {
    let main = "\
const helper = require('./tools');
const once = (work) => (...all) => work(...all);
let count = 0;
const cube = once((n) => {
  count += 1;
  return n ** 3;
});
function drain(n) {
  while (n > 0) n -= 1;
}
cube(2), helper.doWork(1), drain(3), drain(2);
";
    let project = Project::new(&[
        ("main.js", main),
        ("tools.js", "function doWork(n) {\n  return n;\n}\nmodule.exports = { doWork };\n"),
    ]);
    let server = project.serve().await;
    let trace = |name| server.call("trace", json!({"program": "main.js", "function": name}));
    let traced = trace("cube").await;
    assert_eq!(
        (&traced["tree"][0]["arguments"], outcomes(&traced)),
        (&json!({"n": "2"}), vec!["0:8".into()])
    );
    assert_eq!(trace("helper.doWork").await["calls"], 1);
    let probed = server.call("probe", json!({"program": "main.js", "at": "drain"})).await;
    assert_has(&probed["summary"], "2 hits");
}

#[tokio::test]
async fn a_statement_that_throws_is_hit_once_and_its_error_is_seen() {
    let main = "\
function first(rows) {
  for (const row of rows) {
    if (row.id) return row.id;
  }
  throw new Error('none');
}
for (const rows of [[{ id: 7 }], [null], [], [null]]) try { first(rows); } catch {}
";
    let project = Project::new(&[("a.js", main)]);
    let server = project.serve().await;
    for (at, hits) in [("a.js:3", "3 hits"), ("a.js:5", "1 hit")] {
        assert_eq!(
            server.call("probe", json!({"program": "a.js", "at": at})).await["summary"],
            hits
        );
    }
    let traced = server.call("trace", json!({"program": "a.js", "function": "first"})).await;
    let unread = "0:TypeError: Cannot read properties of null (reading 'id')";
    assert_eq!(outcomes(&traced), ["0:7", unread, "0:Error: none", unread]);
}

#[tokio::test]
async fn errors_show_their_locals_or_say_that_they_cannot() {
    let project = Project::new(&[
        (
            "late.mjs",
            "const order = await Promise.resolve({ lines: null });\norder.lines.length;\n",
        ),
        ("caught.js", "const n = 1;\ntry { require('assert').equal(n, 2); } catch {}\n"),
        ("deep.js", "function down(n) {\n  return down(n + 1);\n}\ndown(0);\n"),
    ]);
    let server = project.serve().await;
    let stop = server.call("debug", json!({"program": "late.mjs"})).await;
    assert_eq!((place(&stop), local(&stop, "order")), ("late.mjs:2".into(), "{ lines: null }"));
    assert_eq!(stop["locals_unknown"], Value::Null);
    let stop = server.call("debug", json!({"program": "caught.js", "exceptions": "all"})).await;
    assert_eq!((place(&stop), local(&stop, "n")), ("caught.js:2".into(), "1"));
    let stop = server.call("debug", json!({"program": "deep.js"})).await;
    assert_eq!((place(&stop), &stop["locals_unknown"]), ("deep.js:2".into(), &json!(true)));
}
