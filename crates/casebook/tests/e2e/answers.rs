//! Situations in which a debugger is apt to give a false answer.

mod compiled;
mod javascript;
mod node_counts;
mod ruby;
mod statements;

use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::fast_path::pythons;
use crate::support::{Project, assert_has, local, place};

const HALF_PY: &str = "def half(n):\n    return n // 2\nprint(half(8))\n";
const HALF_C: &str = "\
int half(int n) {
  int result = n / 2;
  return result;
}
int main(void) { return half(8) != 4; }
";

#[tokio::test]
async fn a_relative_path_means_the_file_in_cwd() {
    let other = HALF_PY.replace('8', "6");
    let project = Project::new(&[("app.py", HALF_PY), ("fix/app.py", &other)]);
    let ask = json!({"program": "app.py", "cwd": "fix", "breakpoints": ["app.py:2"]});
    let stop = project.serve().await.call("debug", ask).await;
    assert_eq!(place(&stop), "fix/app.py:2");
    assert_eq!(local(&stop, "n"), "6");
}

#[tokio::test]
async fn a_file_is_found_by_its_name_unless_that_is_shared() {
    let project = Project::new(&[("src/pkg/core.py", HALF_PY), ("old/hardcore.py", "")]);
    let server = project.serve().await;
    let ask = json!({"program": "core.py", "at": "pkg/core.py:2", "expect": "n == 8"});
    assert_eq!(server.call("probe", ask.clone()).await["verdict"], "passed");
    project.write("old/core.py", HALF_PY);
    assert_has(server.error("probe", ask).await, "as in old/core.py or src/pkg/core.py");
}

#[tokio::test]
async fn an_expectation_that_cannot_be_false_is_refused() {
    let project = Project::new(&[("a.py", HALF_PY), ("a.c", HALF_C)]);
    let server = project.serve().await;
    for (program, argument, text, advice) in [
        ("a.py", "expect", "n < 0, 'small'", "drop the comma"),
        ("a.py", "expect", "k < 0 for k in [n]", "all("),
        ("a.py", "expect", "half", "call it"),
        ("a.py", "expect", "n.bit_length", "call it"),
        ("a.c", "expect", "n = 5", "=="),
        ("a.c", "if", "n = 5", "=="),
        ("a.c", "expect", "n < 0, \"small\"", "drop the comma"),
    ] {
        let ask = json!({"program": program, "at": format!("{program}:2"), argument: text});
        assert_has(server.error("probe", ask).await, advice);
    }
    let ask = json!({"program": "a.py", "at": "a.py:2", "if": "[k for k in [n]]", "expect": "n"});
    assert_eq!(server.call("probe", ask).await["verdict"], "passed");
}

#[tokio::test]
async fn none_is_not_true_in_rust() {
    let source = "fn show(found: Option<u8>) {\n    println!(\"{found:?}\");\n}\n\
                  fn main() {\n    show(Some(1));\n    show(None);\n}\n";
    let project = Project::new(&[("main.rs", source)]);
    let ask = json!({"program": "main.rs", "at": "main.rs:2", "expect": "found"});
    let probed = project.serve().await.call("probe", ask).await;
    assert_eq!(probed["summary"], "`found` was false at 1 of 2 hits, first at hit 2");
}

#[tokio::test]
async fn a_binary_older_than_its_source_proves_nothing() {
    let project = Project::new(&[("half.c", HALF_C)]);
    let mut cc = std::process::Command::new("cc");
    cc.args(["-g", "half.c", "-o", "half"]).current_dir(&project.root);
    assert!(cc.status().unwrap().success());
    let server = project.serve().await;
    let ask = json!({"program": "half", "at": "half.c:3", "expect": "result == 4"});
    assert_eq!(server.call("probe", ask.clone()).await["verdict"], "passed");

    let binary = std::fs::File::open(project.root.join("half")).unwrap();
    binary.set_modified(SystemTime::now() - Duration::from_secs(600)).unwrap();
    let probed = server.call("probe", ask).await;
    assert_eq!(probed["verdict"], "unchecked");
    assert_has(&probed["summary"], "half.c is newer than the binary");
    let traced = server.call("trace", json!({"program": "half", "function": "half"})).await;
    assert_has(traced.to_string(), "half.c is newer than the binary");
}

#[tokio::test]
async fn a_folder_named_like_the_standard_library_is_the_users() {
    let project = Project::new(&[("lib/python3-course/a.py", HALF_PY)]);
    let server = project.serve().await;
    let program = "lib/python3-course/a.py";
    let ask = json!({"program": program, "at": "half", "expect": "n == 8"});
    assert_eq!(server.call("probe", ask).await["verdict"], "passed");
    let stop = server.call("debug", json!({"program": program, "breakpoints": ["half"]})).await;
    assert_eq!(place(&stop), "lib/python3-course/a.py:1");
}

#[tokio::test]
async fn what_the_program_mocks_is_not_used_by_the_debugger() {
    let source = "\
import contextlib, time
from unittest import mock
names = 'json.dumps json.loads time.time time.sleep time.monotonic os.path.exists os.getpid'
names += ' builtins.open os.getcwd os.lstat os.stat threading.Event threading.Lock socket.socket'
with contextlib.ExitStack() as stack:
    mocks = [stack.enter_context(mock.patch(name, return_value=7)) for name in names.split()]
    start = time.time()
    end = start + 1
    calls = [one.call_count for one in mocks]
print(calls)
";
    let project = Project::new(&[("app.py", source)]);
    let server = project.serve().await;
    for python in pythons() {
        let ask = json!({"program": "app.py", "breakpoints": ["app.py:8"], "runtime": python});
        assert_eq!(local(&server.call("debug", ask).await, "start"), "7", "{python:?}");
        assert_eq!(local(&server.step("over").await, "end"), "8", "{python:?}");
        let calls = "[0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]";
        assert_has(&server.step("continue").await["output"], calls);
        let ask = json!({"program": "app.py", "at": "app.py:8", "runtime": python});
        assert_has(&server.call("probe", ask).await["output"], calls);
    }
}

#[tokio::test]
async fn an_exception_group_is_shown_at_its_first_leaf() {
    let source = "\
import asyncio
async def ratio(count):
    return 100 / count
async def main():
    async with asyncio.TaskGroup() as group:
        for count in [4, 0]:
            group.create_task(ratio(count))
asyncio.run(main())
";
    let project = Project::new(&[("app.py", source)]);
    let server = project.serve().await;
    let stop = server.call("debug", json!({"program": "app.py"})).await;
    assert_eq!(stop["exception"]["type"], "ZeroDivisionError", "{stop}");
    assert_eq!(place(&stop), "app.py:3");
    assert_eq!(local(&stop, "count"), "0");
    assert_eq!(server.step("continue").await["exit_code"], 1);
    let probed = server.call("probe", json!({"command": "python3 app.py"})).await;
    assert_has(&probed["summary"], "after ZeroDivisionError");
}

#[tokio::test]
async fn a_hit_is_one_start_of_a_statement() {
    let source = "\
import contextlib
def doubled(rows):
    out = [r * 2 for r in rows]
    total = max(
        len(out),
        sum(r for r in out),
    )
    with contextlib.suppress(KeyError):
        for r in rows:
            total += 1
        {}[total]
    if (
        out
        and total
    ):
        out.sort(key=lambda r: -r)
    while True:
        out.pop(
            0
        )
        if not out: break
    for r in rows: total += r
    return (
        total
    )
doubled([1, 2, 3]), doubled([4])
";
    let lines = [3, 4, 8, 9, 12, 16, 18, 22, 23];
    for (python, fast_path) in pythons().iter().flat_map(|one| [(one, "1"), (one, "0")]) {
        let project = Project::new(&[("app.py", source)]).with_env("CASEBOOK_FAST_PATH", fast_path);
        let server = project.serve().await;
        let at = lines.map(|line| format!("app.py:{line}"));
        let ask = json!({"program": "app.py", "at": at, "expect": "len(rows)", "runtime": python});
        let probed = server.call("probe", ask).await;
        let hits: Vec<_> = (0..lines.len()).map(|index| &probed["places"][index]["hits"]).collect();
        assert_eq!(hits, [2, 2, 2, 6, 2, 2, 4, 6, 2], "{python:?} {fast_path}");
        assert_eq!(probed["verdict"], "passed", "{python:?}");
        if fast_path == "0" {
            let ask = json!({"program": "app.py", "breakpoints": ["app.py:3"], "runtime": python});
            server.call("debug", ask).await;
            for line in [4, 8, 9, 10, 9, 10, 9, 10, 9, 11, 12, 16] {
                assert_eq!(
                    place(&server.step("over").await),
                    format!("app.py:{line}"),
                    "{python:?}"
                );
            }
        }
    }
}
