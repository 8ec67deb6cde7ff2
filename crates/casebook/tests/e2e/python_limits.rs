//! Python programs that are too big, too loud or too slow. The client holds each reply to the limit.

use serde_json::{Value, json};

use crate::support::{Project, Server, assert_has, local, place};

const HUGE: &str = "\
import os
class Raises:
    def __repr__(self): raise ValueError
class Vast:
    def __repr__(self): return 'v' * 10_000_000
def main():
    items, text = list(range(1_000_000)), 'ab ' * 3_400_000
    cycle = []; cycle.append(cycle)
    raises, vast, keeper = Raises(), Vast(), os.getppid()
    for _ in range(100): os.write(1, (b'x y ' * 24 + b'end\\n') * 10_000)
    os.write(1, b'caf\\xe9\\n')
    return
main()
";

/// Makes the call that a result names for its next page.
async fn fetch(server: &Server, more: &Value) -> Value {
    let (tool, arguments) = more["fetch"].as_str().unwrap().split_once(' ').unwrap();
    server.call(tool, serde_json::from_str(arguments).unwrap()).await
}

fn peak_megabytes(pid: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1024
}

#[tokio::test]
async fn huge_values_and_output_are_paged_in_bounded_memory() {
    let project = Project::new(&[("app.py", HUGE)]).with_env("CASEBOOK_RUN_REPR", "1");
    let server = project.serve().await;
    let arguments = json!({"program": "app.py", "breakpoints": ["app.py:12"], "keep": true});
    let mut stop = server.call("debug", arguments).await;
    while stop["state"] == "running" {
        stop = server.step("wait").await;
    }
    assert_eq!(local(&stop, "cycle"), "[<cycle: list>]");
    assert_eq!(local(&stop, "raises"), "<Raises: repr raised ValueError>");
    assert_has(&stop["output"], "caf\u{FFFD}");
    let earlier = fetch(&server, &stop["earlier_output"]).await;
    assert_eq!(earlier["total"], 100_000_007);
    assert_eq!(fetch(&server, &earlier["more"]).await["offset"], earlier["end"]);
    let pids = [local(&stop, "keeper").to_owned(), server.process.id().unwrap().to_string()];
    let are_under = |limit| {
        for pid in pids.iter().filter(|_| cfg!(target_os = "linux")) {
            assert!(peak_megabytes(pid) < limit, "{} MB", peak_megabytes(pid));
        }
    };
    are_under(64);

    let first = async |name| {
        server.call("inspect", json!({"expressions": [name]})).await["values"][0].take()
    };
    let items = first("items").await;
    let shown = items["children"].as_array().unwrap().len();
    assert_eq!(items["more"]["count"], 1_000_000 - shown);
    let next = fetch(&server, &items["more"]).await;
    assert_eq!(next["values"][0]["children"][0]["value"], shown.to_string());
    let text = first("text").await;
    let shown = text["value"].as_str().unwrap().len();
    assert_eq!(text["more"]["count"], 10_200_002 - shown);
    let next = fetch(&server, &text["more"]).await;
    assert_eq!(next["values"][0]["value"].as_str().unwrap()[..3], "ab ab "[(shown - 1) % 3..][..3]);
    are_under(150);
    let session = stop["session"].clone();
    let deep = json!({"expressions": ["items", "vast", "cycle"], "depth": 6, "session": session});
    server.call("inspect", deep.clone()).await;

    let plain = project.serve_with(&[]).await;
    assert_has(plain.text("inspect", deep).await, "more items");
    assert_has(plain.text("inspect", json!({"view": "output", "session": session})).await, "end");
    assert_has(
        plain.text("step", json!({"action": "pause", "session": session})).await,
        "vast = v",
    );
    server.step("stop").await;
}

#[tokio::test]
async fn a_runaway_recursion_stops_with_a_stack_that_can_be_paged() {
    let project = Project::new(&[("app.py", "def dive(n):\n    return dive(n + 1)\ndive(0)\n")]);
    let server = project.serve().await;
    let stop = server.call("debug", json!({"program": "app.py"})).await;
    assert_eq!(stop["exception"]["type"], "RecursionError", "{stop}");
    assert_eq!(stop["location"]["function"], "dive");
    assert!(local(&stop, "n").parse::<u32>().unwrap() > 900);
    assert_eq!(fetch(&server, &stop["more_frames"]).await["stack"][0]["function"], "dive");
    let end = server.step("continue").await;
    assert_eq!(end["exit_code"], 1);
    assert!(!end["output"].to_string().contains("pydevd"), "{end}");
}

#[tokio::test]
async fn an_endless_expression_is_interrupted_and_the_run_goes_on() {
    let program = "def spin():\n    while True: pass\na = 1\nb = 2\n";
    let project = Project::new(&[("app.py", program)]);
    // As under a server that a script started in the background.
    project.write("python", "#!/bin/sh\ntrap '' INT\nexec python3 \"$@\"\n");
    let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(project.root.join("python"), executable).unwrap();
    let server = project.serve().await;
    let launch = json!({"program": "app.py", "runtime": "./python", "breakpoints": ["app.py:3"]});
    server.call("debug", launch).await;
    let result = server.call("inspect", json!({"expressions": ["spin()"]})).await;
    assert_eq!(result["values"][0]["error"], "interrupted after 8 s");
    assert_eq!(place(&server.step("over").await), "app.py:4");
}
