//! Threads, child processes and pausing.

use serde_json::json;

use crate::support::{Project, assert_has, local, place};

const WORKERS: &str = "\
import threading
gate = threading.Barrier(4)
def work(n):
    gate.wait()
    for turn in range(5):
        double = n * 2
        pass
workers = [threading.Thread(target=work, args=(n,), name=f'w{n}') for n in range(4)]
for worker in workers: worker.start()
for worker in workers: worker.join()
";

#[tokio::test]
async fn every_thread_at_a_breakpoint_gets_its_stop_and_its_step() {
    let project = Project::new(&[("app.py", WORKERS)]);
    let server = project.serve().await;
    let arguments =
        json!({"program": "app.py", "breakpoints": [{"at": "app.py:6", "if": "turn == 0"}]});
    let mut stop = server.call("debug", arguments).await;
    let mut seen = Vec::new();
    while stop["state"] == "paused" {
        let n: u32 = local(&stop, "n").parse().unwrap();
        assert_eq!(stop["thread"]["name"], format!("w{n}"));
        seen.push(n);
        let next = server.step("over").await;
        assert_eq!((place(&next), &next["thread"]), ("app.py:7".into(), &stop["thread"]));
        assert_eq!(local(&next, "double"), (n * 2).to_string());
        stop = server.step("continue").await;
    }
    seen.sort_unstable();
    assert_eq!((seen, &stop["exit_code"]), (vec![0, 1, 2, 3], &json!(0)));
}

#[tokio::test]
async fn logpoints_and_hit_counts_miss_no_thread() {
    let project = Project::new(&[("app.py", WORKERS)]);
    let server = project.serve().await;
    let breakpoints = json!([
        {"at": "app.py:6", "log": "{n}.{turn}"},
        {"at": "app.py:7", "log": "tenth", "hit": "%10"},
    ]);
    let end = server.call("debug", json!({"program": "app.py", "breakpoints": breakpoints})).await;
    let mut lines: Vec<_> = end["output"].as_str().unwrap().lines().collect();
    lines.sort_unstable();
    let passes = (0..20).map(|pass| format!("{}.{}", pass / 5, pass % 5));
    assert_eq!(lines, passes.chain(["tenth".into(), "tenth".into()]).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_step_can_wait_for_another_thread() {
    let program = "\
import queue, threading
asks, answers = queue.Queue(), queue.Queue()
threading.Thread(target=lambda: answers.put(asks.get() + 1)).start()
asks.put(1); answer = answers.get()
print(answer)
";
    let project = Project::new(&[("app.py", program)]);
    let server = project.serve().await;
    server.call("debug", json!({"program": "app.py", "breakpoints": ["app.py:4"]})).await;
    let stop = server.step("over").await;
    assert_eq!([&*place(&stop), local(&stop, "answer")], ["app.py:5", "2"]);
}

#[tokio::test]
async fn child_processes_run_freely() {
    let program = "\
import multiprocessing, subprocess, sys
def square(n):
    return n * n
if __name__ == '__main__':
    subprocess.run([sys.executable, '-c', 'print(\"child\")'], check=True)
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        squares = pool.map(square, [1, 2, 3])
    print(squares)
";
    let project = Project::new(&[("app.py", program)]);
    let server = project.serve().await;
    for method in ["fork", "spawn"] {
        let arguments = json!({"program": "app.py", "args": [method], "breakpoints": ["app.py:8"]});
        let stop = server.call("debug", arguments).await;
        assert_eq!([&*place(&stop), local(&stop, "squares")], ["app.py:8", "[1, 4, 9]"]);
        assert_has(&stop["output"], "child");
        assert_eq!(server.step("continue").await["exit_code"], 0);
    }
}

#[tokio::test]
async fn a_busy_or_blocked_program_can_be_paused_and_given_breakpoints() {
    let program = "\
import time
busy = True
while busy:
    spins = 1
print('asleep'); time.sleep(600)
";
    let project = Project::new(&[("app.py", program)]);
    let server = project.serve().await;
    server.call("debug", json!({"program": "app.py", "breakpoints": ["app.py:3"]})).await;
    server.call("breakpoints", json!({"clear": true})).await;
    let briefly = |action| server.call("step", json!({"action": action, "wait_ms": 50}));
    assert_eq!(briefly("continue").await["state"], "running");
    let stop = server.step("pause").await;
    assert_eq!([stop["reason"].as_str().unwrap(), local(&stop, "busy")], ["pause", "True"]);
    briefly("continue").await;
    server.call("breakpoints", json!({"add": ["app.py:4"]})).await;
    assert_eq!(place(&server.step("wait").await), "app.py:4");

    server.call("inspect", json!({"expressions": ["busy = False"]})).await;
    let mut report = briefly("continue").await;
    while !report["output"].to_string().contains("asleep") {
        assert_eq!(report["state"], "running");
        report = briefly("wait").await;
    }
    for _ in 0..2 {
        let stop = server.step("pause").await;
        assert_eq!([&*place(&stop), local(&stop, "busy")], ["app.py:5", "False"]);
        assert_eq!(server.value("spins + 1").await, "2");
        assert_eq!(briefly("continue").await["state"], "running");
    }
}
