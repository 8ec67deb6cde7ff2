//! Every process of a run: children, workers, reloaders, and those that escape.

use serde_json::{Value, json};

use super::runners::{with_pytest, with_web};
use crate::fast_path::pythons;
use crate::support::{Project, assert_has, local, place};

const FAMILY: &str = "\
import concurrent.futures, multiprocessing, os, subprocess, sys

def check(n):
    return n

def burst(n):
    for _ in range(n):
        check(1)

if __name__ == '__main__':
    how, child = sys.argv[1], [sys.executable, __file__, 'child']
    check(-1 if how == 'child' else 1)
    if how == 'subprocess':
        subprocess.run(child, check=True)
    elif how == 'path':
        subprocess.run(child, env={**os.environ, 'PYTHONPATH': '.'}, close_fds=False)
    elif how == 'shell':
        os.system(' '.join(child))
    elif how == 'orphan':
        subprocess.Popen(child)
    elif how == 'exec':
        os.execv(child[0], child)
    elif how == 'closed':
        os.closerange(3, 100)
        check(-1)
    elif how == 'executor':
        with concurrent.futures.ProcessPoolExecutor(1) as pool:
            pool.submit(check, -1).result()
    elif how == 'burst':
        with multiprocessing.Pool(2) as pool:
            pool.map(burst, [1500, 1500])
    elif how == 'isolated':
        subprocess.run([child[0], '-I', *child[1:]])
    elif how == 'cleared':
        subprocess.run(child, env={})
    elif how != 'child':
        with multiprocessing.get_context(how).Pool(1) as pool:
            pool.map(check, [-1])
";

const WAYS: [&str; 9] =
    ["subprocess", "path", "shell", "exec", "executor", "fork", "spawn", "forkserver", "orphan"];

fn probe(how: &str) -> Value {
    json!({"program": "app.py", "args": [how], "at": "app.py:4", "expect": "n > 0", "wait_ms": 45_000})
}

#[tokio::test]
async fn a_hit_in_any_descendant_counts() {
    let project = Project::new(&[("app.py", FAMILY)]);
    let server = project.serve().await;
    for python in pythons() {
        let ask = |how| {
            let mut ask = probe(how);
            ask["runtime"] = json!(python);
            server.call("probe", ask)
        };
        for how in WAYS {
            let result = ask(how).await;
            assert_eq!(
                result["summary"], "`n > 0` was false at 1 of 2 hits, first at hit 2",
                "{how}: {result}"
            );
            let rows = &result["rows"];
            assert_eq!(rows[0]["process"] == rows[1]["process"], how == "exec", "{how}: {result}");
        }
        assert_eq!(ask("closed").await["verdict"], "failed");
        assert_eq!(ask("burst").await["summary"], "`n > 0` held at every hit (3001)");
    }
}

#[tokio::test]
async fn both_observers_see_the_same_calls_in_a_child() {
    let mut seen = Vec::new();
    for fast_path in ["1", "0"] {
        let project = Project::new(&[("app.py", FAMILY)]).with_env("CASEBOOK_FAST_PATH", fast_path);
        let server = project.serve().await;
        assert_eq!(server.call("probe", probe("fork")).await["verdict"], "failed");
        assert_eq!(server.call("probe", probe("orphan")).await["verdict"], "failed");
        assert_eq!(server.call("probe", probe("isolated")).await["verdict"], "unchecked");
        let ask = json!({"program": "app.py", "args": ["subprocess"], "function": "check", "call": 2, "wait_ms": 45_000});
        let traced = server.call("trace", ask).await;
        let tree = &traced["tree"];
        assert_ne!(tree[0]["process"], tree[1]["process"]);
        let last_line = traced["lines"].as_array().unwrap().last().cloned();
        seen.push(json!([
            traced["calls"],
            traced["call"],
            tree[1]["arguments"],
            last_line.unwrap()["line"]
        ]));
    }
    assert_eq!(seen, [json!([2, 2, {"n": "-1"}, 4]), json!([2, 2, {"n": "-1"}, 4])]);
}

#[tokio::test]
async fn a_child_that_escapes_leaves_the_probe_unchecked() {
    let slow = ("slow.py", "import time\ntime.sleep(1)\n");
    let project = Project::new(&[("app.py", FAMILY), slow, ("own/sitecustomize.py", "")]);
    let server = project.serve().await;
    let line = |line: &str| json!({"command": line, "at": "app.py:4", "expect": "n != 0"});
    for (ask, why) in [
        (probe("isolated"), "-I, -E and -S"),
        (probe("cleared"), "had lost PYTHONPATH"),
        (line("python3 app.py child && python3 -I slow.py"), "-I, -E and -S"),
        (line("python3 app.py child && env -u PYTHONPATH python3 slow.py"), "had lost PYTHONPATH"),
        (
            line(
                "python3 app.py child && p=own && env PYTHON\"PATH\"=$p:$PYTHONPATH python3 slow.py",
            ),
            "another sitecustomize",
        ),
        (line("true"), "no process that casebook can watch"),
    ] {
        let result = server.call("probe", ask).await;
        assert_eq!(result["verdict"], "unchecked", "{result}");
        assert_has(&result["summary"], why);
    }
    assert_eq!(
        server.call("probe", line("PYTHONPATH=. python3 app.py child")).await["verdict"],
        "passed"
    );
}

#[tokio::test]
async fn a_breakpoint_in_a_child_stops_there_and_the_tools_work_on_it() {
    let project = Project::new(&[("app.py", FAMILY)]);
    let server = project.serve().await;
    for python in pythons() {
        for how in ["subprocess", "fork", "spawn", "exec"] {
            let ask = json!({"program": "app.py", "args": [how], "breakpoints": ["app.py:12"], "runtime": python, "wait_ms": 45_000});
            assert_eq!(place(&server.call("debug", ask).await), "app.py:12");
            let edit = json!({"clear": true, "add": [{"at": "check", "if": "n < 0"}]});
            server.call("breakpoints", edit).await;
            let stop = server.step("continue").await;
            assert_eq!(local(&stop, "n"), "-1", "{how} with {python:?}");
            assert_eq!(server.value("os.getpid()").await, stop["process"]["pid"].to_string());
            assert_eq!(server.step("over").await["state"], "paused", "{how} with {python:?}");
            assert_eq!(server.step("continue").await["exit_code"], 0, "{how} with {python:?}");
        }
    }
}

#[tokio::test]
async fn workers_that_stop_at_once_take_turns() {
    let program = "\
import multiprocessing
def work(both, n):
    both.wait()
    print(n)
if __name__ == '__main__':
    both = multiprocessing.Barrier(2)
    for n in (1, 2):
        multiprocessing.Process(target=work, args=(both, n)).start()
";
    let project = Project::new(&[("app.py", program)]);
    let server = project.serve().await;
    let first = server
        .call(
            "debug",
            json!({"command": "python3 app.py", "breakpoints": ["app.py:4"], "wait_ms": 45_000}),
        )
        .await;
    let second = server.step("continue").await;
    let mut seen = [local(&first, "n"), local(&second, "n")];
    seen.sort_unstable();
    assert_eq!(seen, ["1", "2"]);
    assert_eq!(server.step("continue").await["verdict"], "passed");
}

#[tokio::test]
async fn the_users_own_sitecustomize_still_runs() {
    let program = "import sitecustomize\nprint(sitecustomize.OWN)\n";
    let project =
        Project::new(&[("app.py", program), ("site/sitecustomize.py", "OWN = 5\nprint('first')")]);
    let server = project.serve().await;
    for tool in ["probe", "debug"] {
        let ask =
            json!({"command": "python3 app.py", "env": {"PYTHONPATH": "site"}, "wait_ms": 45_000});
        assert_eq!(server.call(tool, ask).await["output"], "first\n5\n");
    }
}

#[tokio::test]
async fn the_garbage_collector_is_left_as_it_was_found() {
    let project = Project::new(&[
        ("app.py", "import gc\nprint(gc.isenabled(), gc.get_freeze_count() > 1000)\n"),
        ("site/sitecustomize.py", "import gc\ngc.disable()\ngc.freeze()\n"),
    ]);
    let server = project.serve().await;
    for tool in ["probe", "debug"] {
        for (path, output) in [("", "True False\n"), ("site", "False True\n")] {
            let env = json!({"PYTHONPATH": path});
            let ask = json!({"command": "python3 app.py", "env": env, "wait_ms": 45_000});
            assert_eq!(server.call(tool, ask).await["output"], output, "{tool} {path}");
        }
    }
}

#[tokio::test]
async fn the_hits_of_each_xdist_worker_name_their_test() {
    let tests = "import pytest\nfrom app import check\n\n@pytest.mark.parametrize('n', range(8))\ndef test_n(n):\n    assert check(n) < 7\n";
    let project = Project::new(&[("app.py", FAMILY), ("test_app.py", tests)]);
    let line = format!("{} -m pytest -n 2 --cov=app", with_pytest(json!({}))["runtime"]);
    let ask = json!({"command": line, "at": "app.py:4", "expect": "n != 3", "wait_ms": 45_000});
    let result = project.serve().await.call("probe", ask).await;
    assert_eq!(result["tests"], json!({"passed": 7, "failed": 1, "skipped": 0}), "{result}");
    assert_eq!((&result["hits"], result["processes"].as_array().unwrap().len()), (&json!(8), 2));
    for row in result["rows"].as_array().unwrap() {
        assert_eq!(
            row["test"],
            format!("test_app.py::test_n[{}]", row["values"]["n"].as_str().unwrap())
        );
    }
}

#[tokio::test]
async fn a_request_to_a_server_with_its_reloader_on_is_one_call() {
    let program = "\
import sys, flask
app = flask.Flask(__name__)

@app.get('/half/<int:n>')
def half(n):
    return str(n / 2)

app.run(port=int(sys.argv[1]), debug=True)
";
    let project = Project::new(&[("app.py", program)]);
    let server = project.serve().await;
    let ask = |more: Value| {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut ask = with_web(more);
        ask["program"] = "app.py".into();
        ask["args"] = json!([port.to_string()]);
        ask["port"] = port.into();
        ask["drive"] = format!("curl -fsS --noproxy '*' http://127.0.0.1:{port}/half/3").into();
        ask
    };
    let probed = server.call("probe", ask(json!({"at": "app.py:6", "expect": "n == 3"}))).await;
    assert_eq!(probed["summary"], "`n == 3` held at every hit (1)", "{probed}");
    assert_has(&probed["output"], "[drive] 1.5");

    let stop = server.call("debug", ask(json!({"breakpoints": ["app.py:6"]}))).await;
    assert_eq!([&*place(&stop), local(&stop, "n")], ["app.py:6", "3"]);
    assert_eq!(server.step("continue").await["verdict"], "passed");

    project.write("app.py", program.replace("n / 2", "n / 0"));
    assert_eq!(server.call("probe", ask(json!({}))).await["verdict"], "failed");
    project.write("app.py", "");
    assert_eq!(server.call("probe", ask(json!({}))).await["verdict"], "unchecked");
}

#[tokio::test]
async fn a_crash_is_told_without_the_debuggers_own_remarks() {
    let project = Project::new(&[("app.py", "def split(n):\n    return 1 / n\nsplit(0)\n")]);
    let stop = project.serve().await.call("debug", json!({"program": "app.py"})).await;
    assert_eq!(stop["exception"]["type"], "ZeroDivisionError", "{stop}");
    assert_eq!(stop["stack"][1], json!({"file": "app.py", "line": 3, "function": "<module>"}));
}
