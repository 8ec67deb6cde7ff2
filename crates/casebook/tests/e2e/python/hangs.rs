//! Each kind of hang can be told from one reply, under the debugger and under the tracer.

use serde_json::{Value, json};

use crate::support::{Project, assert_has, local};

/// The looks that `step` and `probe` take at a program that hangs after its `ready` line.
async fn looks(program: &str) -> [Value; 2] {
    let project = Project::new(&[("app.py", program)]);
    let server = project.serve().await;
    server.call("debug", json!({"program": "app.py", "breakpoints": ["app.py:ready = 1"]})).await;
    let running = server.call("step", json!({"action": "continue", "wait_ms": 1000})).await;
    assert_eq!(running["state"], "running");
    let again = server.call("step", json!({"action": "wait", "wait_ms": 1})).await;
    assert_eq!(again["state"], "running");
    server.step("stop").await;
    let probe = json!({"program": "app.py", "at": "app.py:ready = 1", "wait_ms": 3000});
    let probed = server.call("probe", probe).await;
    assert_eq!(probed["hits"], 1);
    [running["look"].clone(), probed["look"].clone()]
}

fn group_in<'a>(look: &'a Value, function: &str) -> Vec<&'a Value> {
    let groups = look["groups"].as_array().unwrap_or_else(|| panic!("no look: {look}"));
    groups.iter().filter(|group| group["stack"][0]["function"] == function).collect()
}

#[tokio::test]
async fn a_busy_worker_is_shown_with_its_locals_and_idle_ones_together() {
    let program = "\
import threading
def idle():
    threading.Event().wait()
def settle(rest):
    while rest != 0:
        rest -= 2
ready = 1
for target, args in [(idle, ())] * 5 + [(settle, (7,))]:
    threading.Thread(target=target, args=args).start()
idle()
";
    for look in looks(program).await {
        assert_eq!(look["groups"][0]["stack"][0]["function"], "settle", "{look}");
        assert_has(local(&look["groups"][0], "rest"), "-");
        let sizes = group_in(&look, "idle").into_iter();
        assert_eq!(sizes.map(|group| group["count"].as_u64().unwrap()).max(), Some(5));
    }
}

#[tokio::test]
async fn a_deadlock_shows_what_each_thread_waits_for() {
    let program = "\
import threading
locks, both = {'a': threading.Lock(), 'b': threading.Lock()}, threading.Barrier(2)
def take(first, second):
    with locks[first]:
        both.wait()
        with locks[second]:
            pass
ready = 1
threading.Thread(target=take, args=('b', 'a')).start()
take('a', 'b')
";
    for look in looks(program).await {
        assert_has(&look["summary"], "wait");
        let mut wanted: Vec<_> =
            group_in(&look, "take").into_iter().map(|group| local(group, "second")).collect();
        wanted.sort();
        assert_eq!(wanted, ["'a'", "'b'"], "{look}");
        assert_has(&look, "with locks[second]:");
    }
}

#[tokio::test]
async fn a_blocked_read_shows_its_line() {
    let program = "\
import os
def receive(size):
    return os.read(os.pipe()[0], size)
ready = 1
receive(16)
";
    for look in looks(program).await {
        assert_has(&look["summary"], "wait");
        assert_eq!(local(group_in(&look, "receive")[0], "size"), "16");
        assert_has(&look, "os.read(");
    }
}

#[tokio::test]
async fn removing_a_busy_logpoint_never_leaves_the_program_paused() {
    let project = Project::new(&[("app.py", "n = 0\nwhile True:\n    n += 1\n")]);
    let server = project.serve().await;
    server.call("debug", json!({"program": "app.py", "wait_ms": 0})).await;
    for _ in 0..20 {
        server.call("breakpoints", json!({"add": [{"at": "app.py:3", "log": "{n}"}]})).await;
        server.call("breakpoints", json!({"clear": true})).await;
        let after = server.call("step", json!({"action": "wait", "wait_ms": 0})).await;
        assert_eq!(after["state"], "running", "{after}");
    }
}
