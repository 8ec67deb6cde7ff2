//! Node's children, worker threads, package scripts and servers.

use serde_json::json;

use crate::support::{Project, assert_has, local, place};

const WORK: &str =
    "exports.half = function half(n) {\n  const result = n / 2;\n  return result;\n};\n";

const FAMILY: &str = "\
const { Worker, isMainThread } = require('worker_threads');
const { fork, execSync } = require('child_process');
const { half } = require('./work');
if (!isMainThread) half(-2);
else if (process.argv[2]) half(Number(process.argv[2]));
else {
  half(4);
  new Worker(__filename, { env: {} }).on('exit', () => fork(__filename, ['-4']).on('exit', () => {
    execSync('NODE_OPTIONS=--no-warnings node main.js -6');
  }));
}
";

#[tokio::test]
async fn children_and_worker_threads_are_watched() {
    let project = Project::new(&[("main.js", FAMILY), ("work.js", WORK)]);
    let server = project.serve().await;
    let ask = json!({"program": "main.js", "at": "work.js:3", "expect": "result >= 0"});
    assert_has(&server.call("probe", ask).await["summary"], "false at 3 of 4 hits, first at hit 2");
    assert_eq!(
        server.call("trace", json!({"program": "main.js", "function": "half"})).await["calls"],
        4
    );

    let mut stop =
        server.call("debug", json!({"program": "main.js", "breakpoints": ["work.js:3"]})).await;
    for n in ["4", "-2", "-4", "-6"] {
        assert_eq!((place(&stop), local(&stop, "n")), ("work.js:3".into(), n));
        assert_eq!(server.value("result * 2").await, n);
        stop = server.step("continue").await;
    }
    assert_eq!(stop["exit_code"], 0, "{stop}");
}

#[tokio::test]
async fn a_child_that_has_lost_the_hook_is_a_gap() {
    let main = "require('./work').half(2);\n\
                require('child_process').spawnSync(process.execPath, ['work.js'], { env: {} });\n";
    let project = Project::new(&[("main.js", main), ("work.js", WORK)]);
    let ask = json!({"program": "main.js", "at": "work.js:3", "expect": "result > 0"});
    let probed = project.serve().await.call("probe", ask).await;
    assert_eq!(probed["verdict"], "unchecked");
    assert_has(&probed["summary"], "had lost NODE_OPTIONS");
}

#[tokio::test]
async fn package_scripts_are_watched_in_a_workspace() {
    let manifest =
        json!({"private": true, "workspaces": ["shop"], "scripts": {"start": "npm start -w shop"}});
    let shop = json!({"name": "shop", "version": "1.0.0", "scripts": {"start": "NODE_OPTIONS=--no-warnings tsx main.ts"}});
    let project = Project::new(&[
        ("package.json", &manifest.to_string()),
        ("shop/package.json", &shop.to_string()),
        ("shop/main.ts", "const price: number = 3;\nconsole.log(price);\n"),
    ]);
    (super::TSX.prepare)(&project);
    let server = project.serve().await;
    for command in [
        "npm start",
        "npx tsx shop/main.ts",
        "node_modules/.bin/tsx shop/main.ts",
        "cd shop && PATH=$PWD/../node_modules/.bin:$PATH pnpm start",
        "cd shop && PATH=$PWD/../node_modules/.bin:$PATH yarn start",
    ] {
        let ask = json!({"command": command, "at": "shop/main.ts:2", "expect": "price === 3", "wait_ms": 45_000});
        let probed = server.call("probe", ask).await;
        assert_eq!(probed["verdict"], "passed", "{command}: {probed}");
    }
}

#[tokio::test]
async fn a_hang_shows_the_thread_that_is_busy() {
    let main = "\
const { Worker, isMainThread } = require('worker_threads');
if (isMainThread) new Worker(__filename);
else {
  let turns = 0;
  while (turns >= 0) turns = (turns + 1) % 7;
}
";
    let project = Project::new(&[("main.js", main)]);
    let server = project.serve().await;
    let ask =
        json!({"program": "main.js", "at": "main.js:4", "timeout_ms": 4000, "wait_ms": 45_000});
    let late = server.call("probe", ask).await;
    assert_eq!(late["verdict"], "failed");
    assert_has(&late["look"]["groups"][0], "worker");
    assert_eq!(late["look"]["groups"][0]["stack"][0]["line"], 5, "{late}");

    server.call("debug", json!({"program": "main.js", "breakpoints": ["main.js:4"]})).await;
    let running = server.call("step", json!({"action": "continue", "wait_ms": 300})).await;
    assert_eq!(running["look"]["groups"][0]["stack"][0]["line"], 5, "{running}");
    assert_eq!(place(&server.step("pause").await), "main.js:5");
}

/// Each letter of the argument after the first starts a relative, which then does what that letter
/// says: `i`dle, `b`usy, `n`apping or stuck in a `s`ystem call. A capital is a process.
const RELATIVES: &str = "\
const { Worker, isMainThread, parentPort } = require('worker_threads');
const { execSync, fork } = require('child_process');
const [own, ...others] = process.argv[2];
const nap = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
const start = (role) => role < 'a' ? fork(__filename, [role.toLowerCase()]) : new Worker(__filename, { argv: [role] });
Promise.all(others.map((role) => require('events').once(start(role), 'message'))).then(() => {
  if (!isMainThread) parentPort.postMessage('up');
  else if (process.send) process.send('up');
  else debugger;
  setInterval(() => {}, 1e6);
  if (own === 's') execSync('sleep 1000');
  while (own === 'b');
  while (own === 'n') nap();
});
";

#[tokio::test]
async fn a_pause_finds_the_thread_or_process_that_is_in_the_projects_code() {
    let project = Project::new(&[("main.js", RELATIVES)]);
    let server = project.serve().await;
    for (roles, line) in [("bi", 12), ("ibi", 12), ("iINI", 4), ("sN", 4), ("ii", 0)] {
        let debug = json!({"program": "main.js", "args": [roles], "wait_ms": 45_000});
        assert_eq!(place(&server.call("debug", debug).await), "main.js:9");
        server.call("step", json!({"action": "continue", "wait_ms": 300})).await;
        let stop = server.call("step", json!({"action": "pause", "wait_ms": 45_000})).await;
        assert_eq!(stop["reason"], "pause", "{roles}: {stop}");
        assert!(stop["notes"].as_array().is_none_or(|notes| notes.len() == 1), "{stop}");
        match line {
            0 => assert_eq!(server.value("process.argv[2]").await, "'ii'", "{stop}"),
            _ => assert_eq!(stop["location"]["line"], line, "{roles}: {stop}"),
        }
        // Those that were passed over have not kept a pause for later.
        let next = server.call("step", json!({"action": "continue", "wait_ms": 300})).await;
        assert_eq!(next["state"], "running", "{roles}: {next}");
        server.step("stop").await;
    }
}

#[tokio::test]
async fn an_express_server_is_driven() {
    let app = "\
const app = require('express')();
app.get('/half/:n', (request, response) => {
  const half = request.params.n / 2;
  response.json({ half });
});
app.listen(process.argv[2], '127.0.0.1');
";
    let project = Project::new(&[("app.js", app)]);
    (super::TSX.prepare)(&project);
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let ask = json!({
        "program": "app.js", "args": [port.to_string()], "at": "app.js:4", "expect": "half === 4",
        "port": port, "drive": format!("curl -sf http://127.0.0.1:{port}/half/8"), "wait_ms": 45_000,
    });
    let probed = project.serve().await.call("probe", ask).await;
    assert_eq!(probed["verdict"], "passed", "{probed}");
}

#[tokio::test]
async fn a_command_may_mix_node_and_python() {
    let project =
        Project::new(&[("a.py", "n = 1\nprint(n)\n"), ("a.js", "const n = 1;\nconsole.log(n);\n")]);
    let server = project.serve().await;
    for (at, expect) in [("a.js:2", "n === 1"), ("a.py:2", "n is not None")] {
        let ask = json!({"command": "python3 a.py && node a.js", "at": at, "expect": expect});
        assert_eq!(server.call("probe", ask).await["verdict"], "passed", "{at}");
    }
}

#[tokio::test]
async fn an_abort_that_the_hook_causes_is_no_verdict() {
    let main = "try { Math.max(...Array(5e5).fill(1)); } catch { console.log('caught'); }\n";
    let project = Project::new(&[("a.js", main)]);
    let server = project.serve().await;
    let wrecked = server.call("probe", json!({"command": "node a.js"})).await;
    assert_eq!(wrecked["verdict"], "unchecked");
    assert_has(&wrecked["summary"], "CASEBOOK_NODE_ERRORS=0");
    let ask = json!({"command": "node a.js", "env": {"CASEBOOK_NODE_ERRORS": "0"}});
    assert_eq!(server.call("probe", ask).await["verdict"], "passed");
}
