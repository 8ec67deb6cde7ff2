//! A shell line as the target, and what goes with any target: `build` and `timeout_ms`.

use serde_json::{Value, json};

use crate::support::{Project, Server, assert_has, local};

const MAKEFILE: &str = "test: sum\n\t./sum\nsum: sum.c\n\tcc -g -o sum sum.c\n";
const SUM: &str = "int add(int a, int b) {\n    return a - b;\n}\nint main(void) {\n    return add(2, 2) != 4;\n}\n";
const SPIN: &str = "def wait(n):\n    while n != 0:\n        n -= 2\n\nwait(5)\n";

/// Takes `fix-bug` from its reproduction, `e1`, to its end.
async fn fix_bug(server: &Server, fix: impl FnOnce()) {
    let submit = |step: u32, evidence: &[&str]| {
        let claim =
            json!({"action": "submit", "step": step, "evidence": evidence, "output": "Done."});
        server.call("chain", claim)
    };
    server.call("chain", json!({"action": "start", "name": "fix-bug"})).await;
    assert_eq!(submit(1, &["e1"]).await["step"], 2);
    server.call("think", json!({"text": "The operator is wrong", "evidence": "e1:failed"})).await;
    assert_eq!(submit(2, &["t1"]).await["step"], 3);
    assert_eq!(submit(3, &[]).await["verdict"], "failed");
    fix();
    let done = submit(3, &[]).await;
    assert_eq!(done["state"], "completed", "{done}");
}

#[tokio::test]
async fn a_makefile_project_is_fixed_through_its_command() {
    let project = Project::new(&[("Makefile", MAKEFILE), ("sum.c", SUM)]);
    let server = project.serve().await;
    let failed = server.call("probe", json!({"command": "make test"})).await;
    assert_eq!(
        [&failed["verdict"], &failed["summary"]],
        ["failed", "the command exited with code 2"]
    );
    fix_bug(&server, || project.write("sum.c", SUM.replace("a - b", "a + b"))).await;
    let end = server.call("debug", json!({"command": "make test"})).await;
    assert_eq!([&end["state"], &end["verdict"]], ["exited", "passed"]);
}

#[tokio::test]
async fn a_hang_is_a_reproduction_with_its_place() {
    let project = Project::new(&[("app.py", SPIN)]);
    let server = project.serve().await;
    let ask = json!({"program": "app.py", "timeout_ms": 2500});
    let late = server.call("probe", ask.clone()).await;
    assert_eq!(
        [&late["verdict"], &late["summary"]],
        ["failed", "the program did not end within 2500 ms"]
    );
    assert_eq!(late["look"]["groups"][0]["stack"][0]["function"], "wait");
    let debugged = server.call("debug", ask).await;
    assert_eq!([&debugged["state"], &debugged["verdict"]], ["exited", "failed"]);
    assert!(local(&debugged["look"]["groups"][0], "n").starts_with('-'));
    fix_bug(&server, || project.write("app.py", SPIN.replace("!= 0", "> 0"))).await;

    let asleep =
        server.call("probe", json!({"command": "true && sleep 600", "timeout_ms": 500})).await;
    assert_eq!(
        [&asleep["verdict"], &asleep["look"]["processes"][0]["command"]],
        ["failed", "sleep 600"]
    );
}

#[tokio::test]
async fn a_target_can_outlast_its_call_but_not_its_owner() {
    let project = Project::new(&[]);
    let gate = project.home.join("gate");
    assert!(std::process::Command::new("mkfifo").arg(&gate).status().unwrap().success());
    let line = format!("exit $(cat '{}')", gate.display());
    let ask = json!({"command": line, "timeout_ms": 60_000, "wait_ms": 1, "session": "long"});
    let open = |code: &'static str| {
        let gate = gate.clone();
        tokio::task::spawn_blocking(move || std::fs::write(gate, code).unwrap())
    };

    let server = project.serve().await;
    let running = server.call("probe", ask.clone()).await;
    assert_eq!([&running["state"], &running["evidence"]], ["running", "e1"]);
    assert_eq!(running["verdict"], Value::Null);
    assert_eq!(server.call("recall", json!({"id": "e1", "wait_ms": 1})).await["state"], "running");
    let (done, _) = tokio::join!(server.call("recall", json!({"id": "e1"})), open("3"));
    assert_eq!((&done["verdict"], &done["exit_code"]), (&json!("failed"), &json!(3)));

    assert_eq!(project.cli_json(&["call", "probe", &ask.to_string()]).await["state"], "running");
    open("0").await.unwrap();
    assert_eq!(project.cli_json(&["recall", "e2"]).await["verdict"], "passed");

    server.call("probe", ask).await;
    server.kill().await;
    let lost = project.cli_json(&["recall", "e3"]).await;
    assert_eq!(lost["verdict"], "unchecked");
    assert_has(&lost["summary"], "the process that ran it ended first");
}

#[tokio::test]
async fn a_target_that_is_stopped_before_its_time_limit_has_no_verdict() {
    let project = Project::new(&[]);
    let server = project.serve().await;
    let ask = json!({"command": "sleep 600", "timeout_ms": 600_000, "wait_ms": 1});
    assert_eq!(server.call("probe", ask).await["state"], "running");
    for _ in 0..2 {
        let stopped = server.call("step", json!({"action": "stop", "run": "e1"})).await;
        assert_eq!((&stopped["state"], &stopped["verdict"]), (&Value::Null, &json!("unchecked")));
    }
}

#[tokio::test]
async fn what_cannot_run_is_an_error_and_stores_nothing() {
    let project = Project::new(&[("sum.c", SUM), ("plain.txt", "")]);
    let server = project.serve().await;
    for (ask, error) in [
        (json!({"command": "no-such-tool --x"}), "no-such-tool: not found"),
        (json!({"command": "./plain.txt"}), "could not be found or started"),
        (
            json!({"command": "true", "build": "echo broken; exit 4"}),
            "`build` exited with code 4, so nothing was run\nbroken",
        ),
        (json!({"command": "true", "timeout_ms": 3_600_001}), "which is an hour"),
        (json!({"command": "true", "port": 8000}), "`port` and `drive` go together"),
    ] {
        for tool in ["probe", "debug"] {
            assert_has(server.error(tool, ask.clone()).await, error);
        }
    }
    let in_c = json!({"command": "true", "at": "sum.c:2"});
    assert_has(server.error("probe", in_c).await, "sum.c, give `program` or `test`");
    let quoted = json!({"command": "printf '[%s]'", "args": ["a b", "$HOME; exit 1", ""]});
    let quoted = server.call("probe", quoted).await;
    assert_eq!([&quoted["evidence"], &quoted["output"]], ["e1", "[a b][$HOME; exit 1][]"]);
}

#[tokio::test]
async fn a_command_depends_on_every_file_that_git_does_not_ignore() {
    let files = [(".gitignore", "*.log\n"), ("data/rows.csv", "1\n"), ("gen.py", "a = 1\n")];
    let project = Project::new(&files);
    let server = project.serve().await;
    let changes =
        async |id: &Value| server.call("recall", json!({"id": id})).await["changed_files"].clone();
    let probe =
        async |line: &str| server.call("probe", json!({"command": line})).await["evidence"].clone();
    for (file, changed) in [("data/rows.csv", "data/rows.csv"), ("data/new/more.csv", "data")] {
        let id = probe("echo $$ > own-output.txt").await;
        project.write("run.log", file);
        assert_eq!(changes(&id).await, Value::Null);
        project.write(file, "2\n");
        assert_eq!(changes(&id).await, json!([changed]));
    }
    assert_eq!(changes(&probe("echo 'a = 2' > gen.py").await).await, json!(["gen.py"]));
    let debugged = server.call("debug", json!({"command": "echo 'a = 3' > gen.py"})).await;
    assert_eq!(changes(&debugged["evidence"]).await, json!(["gen.py"]));

    let id = probe("git init -q && git add -f run.log").await;
    project.write("run.log", "tracked");
    assert_eq!(changes(&id).await, json!(["run.log"]));
}

#[tokio::test]
async fn the_build_is_run_again_for_a_recheck() {
    let project = Project::new(&[("Makefile", MAKEFILE), ("sum.c", SUM)]);
    let server = project.serve().await;
    let ask =
        json!({"program": "sum", "build": "make sum", "at": "sum.c:5", "expect": "add(2, 2) == 4"});
    assert_eq!(server.call("probe", ask).await["verdict"], "failed");
    project.write("sum.c", SUM.replace("a - b", "a + b"));
    assert_eq!(server.call("probe", json!({"recheck": "e1"})).await["verdict"], "passed");
}

#[tokio::test]
async fn a_server_without_the_debug_tools_runs_no_shell_line() {
    let project = Project::new(&[]);
    project.cli(&["probe", "--command", "echo >> ../ran; false", "--session", "s"]).await;
    let server = project.serve_with(&["--format", "json", "--tools", "chains,thoughts"]).await;
    server.call("chain", json!({"action": "start", "name": "fix-bug", "session": "s"})).await;
    let claim = json!({"action": "submit", "evidence": ["e1"], "output": "x", "session": "s"});
    assert_has(server.call("chain", claim).await, "this server runs no `command`");
    assert_eq!(std::fs::read(project.root.join("../ran")).unwrap(), b"\n");
}

#[tokio::test]
async fn a_condition_that_raises_never_lets_a_probe_pass() {
    let project = Project::new(&[("sum.c", SUM)]);
    let ask = json!({"program": "sum.c", "at": "sum.c:2", "if": "nosuch > 0", "expect": "a >= 0"});
    let probed = project.serve().await.call("probe", ask).await;
    assert_eq!(probed["verdict"], "unchecked");
    assert_has(&probed["summary"], "`if` raised");
}

#[tokio::test]
async fn a_hang_refutes_no_expectation_that_held() {
    let project = Project::new(&[("app.py", "n = 1\nprint(n)\nwhile n: pass\n")]);
    let server = project.serve().await;
    let ask = json!({"program": "app.py", "at": "app.py:2", "expect": "n > 0", "timeout_ms": 1000});
    assert_eq!(server.call("probe", ask).await["verdict"], "failed");
    assert_has(project.cli(&["export"]).await.stdout, "`app.py` ends within 1000 ms");
}

#[tokio::test]
async fn colour_codes_stay_out_of_a_reply() {
    let command = r"printf '\033[1;31mERROR\033[m here\n'; false";
    let ran = Project::new(&[]).cli(&["probe", "--command", command]).await;
    assert_has(&ran.stdout, "  ERROR here\n");
}
