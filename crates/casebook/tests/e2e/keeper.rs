//! What is left of a run when its server, its keeper or its debugger goes away.

use rustix::process::Signal;
use serde_json::json;

use crate::support::{
    Project, Server, all_gone, assert_has, descendants, is_gone, local, place, signal, walk,
};

const FAMILY: &str = "\
import os, subprocess, time
child = subprocess.Popen(['sleep', '100'])
parent = subprocess.Popen(['sh', '-c', 'sleep 100 >/dev/null & echo $!'],
                          start_new_session=True, stdout=subprocess.PIPE)
orphan = int(parent.communicate()[0])
pid = os.getpid()
time.sleep(100)
";

fn project() -> Project {
    Project::new(&[("family.py", FAMILY)])
}

/// Pauses the program, and returns every process of the run, the keeper first.
async fn pause_family(server: &Server, keep: bool) -> Vec<u32> {
    let arguments =
        json!({"program": "family.py", "breakpoints": "family.py:7", "keep": keep, "session": "s"});
    let stop = server.call("debug", arguments).await;
    let mut family = descendants(server.process.id().unwrap());
    assert!(family.len() >= 4, "a keeper, a watchdog, a program and a child: {family:?}");
    family.push(local(&stop, "orphan").parse().unwrap());
    family
}

async fn assert_ended_with_server(project: &Project, family: &[u32]) {
    all_gone(family).await;
    let end = project.cli_json(&["step", "wait"]).await;
    assert_eq!([&end["state"], &end["summary"]], ["exited", "ended with the server that owned it"]);
    assert_eq!(walk(&project.home.join("sockets")), [project.home.join("sockets")]);
}

#[tokio::test]
async fn a_signalled_server_leaves_nothing() {
    for ending in [Signal::KILL, Signal::TERM] {
        let project = project();
        let server = project.serve().await;
        let family = pause_family(&server, false).await;
        signal(server.process.id().unwrap(), ending);
        assert_ended_with_server(&project, &family).await;
    }
}

#[tokio::test]
async fn the_end_of_input_leaves_nothing() {
    let project = project();
    let mut server = project.serve().await;
    let family = pause_family(&server, false).await;
    server.client.cancel().await.unwrap();
    assert!(server.process.wait().await.unwrap().success());
    assert_ended_with_server(&project, &family).await;
}

#[tokio::test]
async fn a_server_that_ends_during_a_call_leaves_nothing() {
    for ending in [None, Some(Signal::KILL)] {
        let project = project();
        let mut wire = project.wire();
        wire.shake_hands("2025-11-25").await;
        let stop =
            wire.call("debug", json!({"program": "family.py", "breakpoints": "family.py:7"})).await;
        let server = wire.process.id().unwrap();
        let mut family = descendants(server);
        family.extend([server, local(&stop, "orphan").parse().unwrap()]);
        wire.begin(1, "step", json!({"action": "continue", "wait_ms": 45000})).await;
        match ending {
            Some(ending) => signal(server, ending),
            None => drop(wire.process.stdin.take()),
        }
        assert_ended_with_server(&project, &family).await;
    }
}

#[tokio::test]
async fn a_kept_run_stays_paused_for_later_callers() {
    let project = project();
    let first = project.serve().await;
    let family = pause_family(&first, true).await;
    let pid = first.value("pid").await;
    first.kill().await;

    let second = project.serve().await;
    let stop = second.call("step", json!({"action": "pause", "session": "s"})).await;
    assert_eq!([&place(&stop), local(&stop, "pid")], ["family.py:7", &pid]);
    assert_eq!(stop["evidence"], "e1");
    second.kill().await;

    assert_eq!(project.cli_json(&["inspect", "pid"]).await["values"][0]["value"], pid);
    assert!(!family.iter().copied().any(is_gone));
    project.cli_json(&["step", "stop"]).await;
    all_gone(&family).await;
}

#[tokio::test]
async fn the_command_line_keeps_a_run_unless_told_once() {
    let project = project();
    let kept = project.cli_json(&["debug", "family.py", "-b", "family.py:7"]).await;
    let once = project.cli_json(&["debug", "family.py", "-b", "family.py:7", "--once"]).await;
    let pids = |stop| ["pid", "orphan"].map(|name| local(stop, name).parse().unwrap());
    all_gone(&pids(&once)).await;
    assert_eq!(pids(&kept).map(is_gone), [false; 2]);
    assert_has(project.cli_error(&["inspect", "pid"]).await, "d2 was stopped");
    assert_eq!(project.cli_json(&["sessions", "close"]).await["runs"], json!(["d1"]));
    all_gone(&pids(&kept)).await;
}

#[tokio::test]
async fn an_idle_kept_run_expires() {
    let project = project().with_env("CASEBOOK_KEEP_IDLE_MS", "200");
    let stop = project.cli_json(&["debug", "family.py", "-b", "family.py:7"]).await;
    all_gone(&["pid", "orphan"].map(|name| local(&stop, name).parse().unwrap())).await;
    let end = project.cli_json(&["step", "wait"]).await;
    assert_eq!([&end["state"], &end["summary"]], ["exited", "ended after being idle for too long"]);
}

#[tokio::test]
async fn a_killed_keeper_leaves_nothing_and_its_run_has_failed() {
    let project = project();
    let server = project.serve().await;
    let family = pause_family(&server, true).await;
    signal(family[0], Signal::KILL);
    all_gone(&family).await;
    assert_eq!(project.cli_json(&["sessions", "stats"]).await["runs"][0]["state"], "failed");
    let error = server.error("inspect", json!({})).await;
    assert_has(error, "d1 failed: the process that kept it was killed; to run it again");
    assert_eq!(server.step("wait").await["state"], "failed");
}

#[tokio::test]
async fn a_hung_debugger_is_killed() {
    let project = project().with_env("CASEBOOK_ADAPTER_TIMEOUT_MS", "3000");
    let server = project.serve().await;
    let family = pause_family(&server, false).await;
    signal(server.value("pid").await.parse().unwrap(), Signal::STOP);
    assert_has(server.error("inspect", json!({"expressions": "pid"})).await, "to run it again");
    all_gone(&family).await;
    assert_eq!(server.step("wait").await["state"], "failed");
}

#[tokio::test]
async fn a_run_restarts_with_its_breakpoints_after_its_server_was_killed() {
    let project = project();
    let first = project.serve().await;
    let family = pause_family(&first, false).await;
    first.call("breakpoints", json!({"add": "family.py:6"})).await;
    first.kill().await;
    all_gone(&family).await;
    let second = project.serve().await;
    let stop = second.call("step", json!({"action": "restart", "session": "s"})).await;
    assert_eq!([&stop["run"], &stop["evidence"]], ["d1", "e2"]);
    assert_eq!(place(&stop), "family.py:6");
    assert_eq!(place(&second.step("continue").await), "family.py:7");
}

#[tokio::test]
async fn the_state_folder_may_be_too_long_for_a_socket() {
    let mut project = project();
    let long = project.home.with_file_name("long ".repeat(40));
    std::fs::rename(&project.home, &long).unwrap();
    project.home = long;
    project.cli_json(&["debug", "family.py", "-b", "family.py:2"]).await;
    assert_eq!(place(&project.cli_json(&["step", "over"]).await), "family.py:3");
    assert_eq!(project.cli_json(&["step", "stop"]).await["state"], "exited");
}

#[tokio::test]
async fn a_failed_launch_changes_nothing() {
    let project = project();
    let server = project.serve().await;
    for arguments in [
        json!({"program": "missing.py"}),
        json!({"program": "family.py", "runtime": "./missing-python", "session": "named"}),
        json!({"program": "family.py", "breakpoints": {"at": "family.py:2", "if": "1 +"}}),
    ] {
        server.error("debug", arguments).await;
    }
    assert_eq!(server.call("sessions", json!({})).await["total"], 0);
    all_gone(&descendants(server.process.id().unwrap())).await;
    assert_eq!(walk(&project.home.join("runs")), [project.home.join("runs")]);
    let stop = server.call("debug", json!({"program": "family.py", "stop_on_entry": true})).await;
    assert_eq!([&stop["run"], &stop["evidence"]], ["d1", "e1"]);
}
