//! The rows of JavaScript and TypeScript, and what is particular to Node.

pub(crate) mod investigations;
mod names;
mod processes;
mod runners;
mod searches;
mod why;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde_json::{Value, json};

use super::{Language, run, scenario, words};
use crate::support::{Project, Server, assert_has, local, place};

const JAVASCRIPT: Language = Language {
    file: "ledger.js",
    source: include_str!("programs/ledger.js"),
    prepare: |_| json!({"program": "ledger.js"}),
    is_cake: "entry.name === 'cake'",
    crash: "over 41",
    attach: &[
        |_| words(&["node", "--inspect-port=0", "ledger.js"]),
        |_| words(&["node", "--inspect=127.0.0.1:{port}", "ledger.js"]),
    ],
};

const TSX: Language = Language {
    file: "ledger.ts",
    source: include_str!("programs/ledger.ts"),
    prepare: |project| {
        let _ = std::os::unix::fs::symlink(packages(), project.root.join("node_modules"));
        json!({"program": "ledger.ts"})
    },
    attach: &[|_| words(&["node", "--inspect-port=0", "--import", "tsx", "ledger.ts"])],
    ..JAVASCRIPT
};

const TSC: Language = Language {
    prepare: |project| {
        let options = json!({"outDir": "lib", "sourceMap": true, "target": "es2022", "lib": ["es2022", "dom"], "module": "commonjs", "noCheck": true});
        project.write("tsconfig.json", json!({"compilerOptions": options}).to_string());
        run(project, &["node", &packages().join("typescript/bin/tsc").to_string_lossy()]);
        json!({"program": "ledger.ts"})
    },
    attach: &[|_| words(&["node", "--inspect-port=0", "lib/ledger.js"])],
    ..TSX
};

scenario!(JAVASCRIPT);

mod tsx {
    super::scenario!(super::TSX);
}

mod tsx_as_module {
    use super::{Language, TSX};

    const MODULE: Language = Language {
        prepare: |project| {
            project.write("package.json", r#"{"type": "module"}"#);
            (TSX.prepare)(project)
        },
        ..TSX
    };
    super::scenario!(MODULE; breaks_and_steps input_and_environment crashes);
}

mod tsc {
    super::scenario!(super::TSC);
}

const PACKAGES: [&str; 5] =
    ["typescript@5.6.3", "tsx@4.19.2", "express@5.1.0", "pnpm@9.15.9", "yarn@1.22.22"];

/// A `node_modules` with those, installed once.
fn packages() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(PACKAGES.join("-"));
        if !folder.join("installed").exists() {
            std::fs::create_dir_all(&folder).unwrap();
            let mut npm = std::process::Command::new("npm");
            npm.args(["install", "--ignore-scripts", "--no-audit"]).args(PACKAGES);
            let ran = npm.arg("--prefix").arg(&folder).output().unwrap();
            assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
            std::fs::write(folder.join("installed"), "").unwrap();
        }
        folder.join("node_modules")
    })
}

/// Debugs the first of `files`.
async fn debug(files: &[(&str, &str)], mut arguments: Value) -> (Project, Server, Value) {
    let project = Project::new(files);
    let server = project.serve().await;
    (arguments["program"], arguments["wait_ms"]) = (files[0].0.into(), 45_000.into());
    let result = server.call("debug", arguments).await;
    (project, server, result)
}

fn names(stop: &Value) -> Vec<&str> {
    stop["locals"].as_array().unwrap().iter().map(|one| one["name"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn modules_methods_closures_and_async_stacks() {
    let main = "import { Cart } from './the cart.mjs';\nasync function shop() {\n  await null;\n  await new Cart().add(5);\n}\nawait shop();\n";
    let cart = "import fs from 'fs';\nconst rate = 2;\nconst taxed = (n) =>\n  n * rate;\nexport class Cart {\n  #sum = 1;\n  async add(n) {\n    await null;\n    this.#sum += taxed(n);\n  }\n}\n";
    let files = [("main.mjs", main), ("the cart.mjs", cart)];
    let (_project, server, stop) =
        debug(&files, json!({"breakpoints": ["Cart.add", "taxed"]})).await;
    assert_eq!((place(&stop), names(&stop)), ("the cart.mjs:8".into(), vec!["n", "rate", "this"]));
    assert_eq!(stop["location"]["function"], "Cart.add");
    assert_has(server.call("inspect", json!({"expressions": ["this"], "depth": 1})).await, "#sum");
    let stop = server.step("continue").await;
    assert_eq!((place(&stop), local(&stop, "n")), ("the cart.mjs:4".into(), "5"));
    assert_has(&stop["stack"], "shop (async)");
}

#[tokio::test]
async fn steps_pass_over_loading_and_libraries() {
    let main = "const own = require('./own');\nconst each = require('each');\neach((n) => {\n  own(n);\n});\n";
    let files = [
        ("main.js", main),
        ("own.js", "const base = 1;\nmodule.exports = (n) => n + base;\n"),
        ("node_modules/each/index.js", "module.exports = (visit) => {\n  visit(1);\n};\n"),
    ];
    let (_project, server, stop) = debug(&files, json!({"stop_on_entry": true})).await;
    assert_eq!(place(&stop), "main.js:1");
    for (action, line) in [("over", 2), ("into", 3), ("into", 4)] {
        assert_eq!(place(&server.step(action).await), format!("main.js:{line}"));
    }
    let library = "node_modules/each/index.js:2";
    let stop = server.call("debug", json!({"program": "main.js", "breakpoints": [library]})).await;
    assert_eq!(place(&stop), library);
}

#[tokio::test]
async fn values_read_as_node_prints_them_and_cost_little() {
    let main = "const big = Array.from({ length: 1e6 }, (_, i) => i), text = 'x'.repeat(1e7);
const map = new Map([['a', new Set([1])]]), ring = { get boom() { process.exit(9); } };
const error = new TypeError('bad'), half = '\\ud83d';
ring.self = ring;
debugger;
";
    let (_project, server, stop) = debug(&[("main.js", main)], json!({})).await;
    assert_eq!(local(&stop, "map"), "Map(1) { 'a' => Set(1) { 1 } }");
    assert_eq!(local(&stop, "ring"), "<ref *1> { boom: [Getter], self: [Circular *1] }");
    assert_eq!(local(&stop, "error"), "TypeError: bad");
    let page = server.call("inspect", json!({"expressions": ["big"], "offset": 999_998})).await;
    assert_eq!(page["values"][0]["children"][1]["value"], "999999");
    let odd =
        server.call("inspect", json!({"expressions": ["while (true);", "half", "text"]})).await;
    assert_has(&odd["values"][0]["error"], "interrupted");
    assert_eq!(server.value("{ n: text.length }").await, "{ n: 10000000 }");
    server.value("ring.self = 1").await;
    assert_eq!(server.step("continue").await["exit_code"], 0);
}

#[tokio::test]
async fn errors_stop_once_where_they_are_thrown() {
    let rejects = "async function pay(sum) {\n  await null;\n  throw new TypeError('no funds');\n}\n(async () => { await pay(8); })();\n";
    let throws = "function pay(sum) {\n  try { JSON.parse('{'); } catch {}\n  throw new TypeError('no funds');\n}\npay(8);\n";
    for file in [("a.js", rejects), ("a.mjs", rejects), ("a.js", throws), ("a.mjs", throws)] {
        let (_project, server, stop) = debug(&[file], json!({})).await;
        assert_eq!((place(&stop), local(&stop, "sum")), (format!("{}:3", file.0), "8"));
        assert_eq!(stop["exception"], json!({"type": "TypeError", "message": "no funds"}));
        assert_eq!(server.step("continue").await["exit_code"], 1);
    }
    let (_project, _server, stop) = debug(&[("a.js", throws)], json!({"exceptions": "all"})).await;
    assert_eq!(place(&stop), "a.js:2");
    let (_project, _server, exit) = debug(&[("a.js", throws)], json!({"exceptions": "none"})).await;
    assert_eq!(exit["exit_code"], 1);
    let outside = "require('fs').promises.readFile('missing');\n";
    assert_has(&debug(&[("a.js", outside)], json!({})).await.2["exception"], "ENOENT");
}

#[tokio::test]
async fn conditions_that_are_wrong_say_so() {
    let files = [("a.js", "let n = 1;\nn += 1;\n")];
    let (_project, server, stop) =
        debug(&files, json!({"breakpoints": [{"at": "a.js:2", "if": "nope > 1"}]})).await;
    assert_has(&stop["notes"], "nope is not defined");
    let error = server.error("breakpoints", json!({"add": [{"at": "a.js:1", "if": "n >"}]})).await;
    assert_has(error, "does not parse");
}

#[tokio::test]
async fn an_idle_program_can_be_paused() {
    let files = [("a.js", "globalThis.answer = 42;\nsetTimeout(() => {}, 1e6);\ndebugger;\n")];
    let (_project, server, _) = debug(&files, json!({})).await;
    server.call("step", json!({"action": "continue", "wait_ms": 100})).await;
    assert_eq!(server.step("pause").await["reason"], "pause");
    assert_eq!(server.value("answer").await, "42");
    assert_eq!(
        server.call("step", json!({"action": "continue", "wait_ms": 300})).await["state"],
        "running"
    );
}

#[tokio::test]
async fn a_pause_or_a_hang_is_not_shown_in_code_that_the_compiler_added() {
    // Each use of the import calls a getter, unless V8 has inlined that.
    let main = "\
import { n } from './lib';
require('v8').setFlagsFromString('--no-turbofan');
debugger;
while (n + n + n + n + n + n + n + n + n + n + n + n > 0);
";
    let project = Project::new(&[("main.ts", main), ("lib.ts", "\nexport const n = 1;\n")]);
    std::os::unix::fs::symlink(packages(), project.root.join("node_modules")).unwrap();
    let server = project.serve().await;
    server.call("debug", json!({"program": "main.ts", "wait_ms": 45_000})).await;
    for _ in 0..5 {
        server.call("step", json!({"action": "continue", "wait_ms": 0})).await;
        let stop = server.step("pause").await;
        assert_eq!((place(&stop).as_str(), &stop["reason"]), ("main.ts:4", &json!("pause")));
    }
    server.step("stop").await;
    let ask = json!({"program": "main.ts", "timeout_ms": 5000, "wait_ms": 45_000});
    let late = server.call("probe", ask).await;
    assert_eq!(late["look"]["groups"][0]["stack"][0]["line"], 4, "{late}");
}

#[tokio::test]
async fn children_and_workers_run_as_ever_and_a_signal_is_the_exit_code() {
    let main = "#!/usr/bin/env node
const { Worker, isMainThread } = require('worker_threads');
if (process.send) console.log('child');
else if (isMainThread) require('child_process').fork(__filename).on('exit', () => {
  new Worker(__filename).on('exit', () => {
    process.stderr.write(Buffer.from([0xff, 10]));
    process.kill(process.pid, 'SIGTERM');
  });
});
";
    let (_project, _server, exit) = debug(&[("tool", main)], json!({})).await;
    assert_eq!((&exit["output"], &exit["exit_code"]), (&json!("child\n\u{FFFD}\n"), &json!(143)));
}

#[tokio::test]
async fn a_package_runs_and_an_unfit_node_says_why() {
    let project = Project::new(&[
        ("app/package.json", r#"{"main": "start"}"#),
        ("app/start.js", "console.log('started');\n"),
        ("a.ts", "let n: number = 1;\n"),
        ("node12", "#!/bin/sh\necho v12.1.0\n"),
        ("node20", "#!/bin/sh\necho v20.1.0\n"),
    ]);
    run(&project, &["chmod", "+x", "node12", "node20"]);
    let server = project.serve().await;
    assert_eq!(server.call("debug", json!({"program": "app"})).await["output"], "started\n");
    let error = |runtime| server.error("debug", json!({"program": "a.ts", "runtime": runtime}));
    assert_has(error("./node12").await, "Node 12.1.0 is too old");
    assert_has(error("./node20").await, "npm install --save-dev tsx");
}
