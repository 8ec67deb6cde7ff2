//! Which change broke it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use serde_json::{Value, json};

use crate::python::runners::with_pytest;
use crate::support::{Project, assert_has, eventually, walk};

pub(crate) fn git(project: &Project, line: &str) -> String {
    let mut git = std::process::Command::new("git");
    git.args([
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "commit.gpgsign=false",
    ]);
    let output = git.args(line.split(' ')).current_dir(&project.root).output().unwrap();
    assert!(output.status.success(), "git {line}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// Commits everything, and returns the hash.
pub(crate) fn commit(project: &Project) -> String {
    git(project, "init -q -b main");
    git(project, "add -A");
    git(project, "commit -q --allow-empty -m change");
    git(project, "rev-parse HEAD")
}

pub(crate) fn places(why: &Value) -> Vec<String> {
    let changes = why["changes"].as_array().unwrap_or_else(|| panic!("no changes in {why}"));
    changes.iter().map(|one| format!("{}:{}", one["file"].as_str().unwrap(), one["line"])).collect()
}

/// Twenty settings, far enough apart to be a hunk each. Setting N is on line 10 N + 1.
fn settings(values: &[(usize, &str)]) -> String {
    let value =
        |number| values.iter().find(|(own, _)| *own == number).map_or("0", |(_, value)| value);
    let filler = |number| String::from_iter((0..9).map(|line| format!("# {number}.{line}\n")));
    (0..20).map(|number| format!("S{number}={}\n{}", value(number), filler(number))).collect()
}

/// Its check fails if `fault` holds.
fn shell_project(fault: &str) -> Project {
    let check = format!(". ./settings.sh\nif {fault}; then echo wrong; exit 1; fi\n");
    Project::new(&[("settings.sh", &settings(&[])), ("check.sh", &check)])
}

async fn since(project: &Project, revision: &str) -> Value {
    let arguments = json!({"command": "sh check.sh", "since": revision, "wait_ms": 45_000});
    project.serve().await.call("why", arguments).await
}

fn snapshot(project: &Project) -> BTreeMap<PathBuf, (Option<Vec<u8>>, SystemTime)> {
    let state =
        |path: &PathBuf| (std::fs::read(path).ok(), path.metadata().unwrap().modified().unwrap());
    walk(&project.root).into_iter().map(|path| (path.clone(), state(&path))).collect()
}

#[tokio::test]
async fn uncommitted_hunks_that_only_fail_together_are_both_found() {
    let project = shell_project("[ $S3 = 1 ] && [ -e extra ]");
    commit(&project);
    project.write("settings.sh", settings(&Vec::from_iter((0..20).map(|number| (number, "1")))));
    project.write("extra", "new\n");
    let before = snapshot(&project);
    let why = since(&project, "HEAD").await;
    assert_eq!(
        (&why["verdict"], places(&why)),
        (&json!("failed"), vec!["extra:1".into(), "settings.sh:31".into()])
    );
    assert_eq!(
        (&why["changes"][1]["diff"], why["changes"][1].get("commit")),
        (&json!(["-S3=0", "+S3=1"]), None)
    );
    assert_eq!(snapshot(&project), before);
    assert_has(project.cli(&["resume"]).await.stdout, "broken by extra:1 and settings.sh:31");

    project.write("settings.sh", settings(&[]));
    assert_eq!(project.cli_json(&["probe", "--recheck", "e1"]).await["verdict"], "passed");
}

#[tokio::test]
async fn the_first_bad_commit_is_found_on_a_merged_branch_past_broken_ones() {
    let project = shell_project("[ $S5 = 1 ]");
    let start = commit(&project);
    git(&project, "checkout -q -b side");
    let mut bad = String::new();
    for (number, values) in [
        &[(1, "1")][..],
        &[(1, "(")],
        &[(1, "2")],
        &[(1, "3"), (5, "1"), (9, "1")],
        &[(1, "("), (5, "1")],
        &[(5, "1")],
    ]
    .into_iter()
    .enumerate()
    {
        project.write("settings.sh", settings(values));
        let id = commit(&project);
        bad = if number == 3 { id } else { bad };
    }
    git(&project, "checkout -q main");
    project.write("notes", "1");
    commit(&project);
    git(&project, "merge -q --no-edit side");
    project.write("settings.sh", format!("# moved\n{}", settings(&[(5, "1")])));
    let why = since(&project, &start).await;
    assert_eq!(
        (places(&why), &why["changes"][0]["commit"]),
        (vec!["settings.sh:52".into()], &json!(bad))
    );
}

#[tokio::test]
async fn without_both_controls_nothing_is_blamed() {
    for (fault, reason) in [("true", "does not pass at HEAD"), ("false", "does not fail in a copy")]
    {
        let project = shell_project(fault);
        commit(&project);
        project.write("settings.sh", settings(&[(1, "1")]));
        let why = since(&project, "HEAD").await;
        assert_eq!((&why["verdict"], why.get("changes")), (&json!("unchecked"), None));
        assert_has(&why["summary"], reason);
    }
    let project = shell_project("true");
    let ask = |revision| ["why", "--command", "sh check.sh", revision];
    assert_has(project.cli_error(&ask("--since=HEAD")).await, "in a git repository");
    commit(&project);
    assert_has(project.cli_error(&ask("--since=--all")).await, "`--all` is no commit");
}

#[tokio::test]
async fn todays_test_runs_the_copys_code_through_an_editable_install() {
    let project = Project::new(&[
        ("src/shop.py", "def total():\n    return 1\n"),
        (".gitignore", ".venv/\n"),
    ]);
    let made = std::process::Command::new("python3")
        .args(["-m", "venv", "--without-pip", ".venv"])
        .current_dir(&project.root)
        .status();
    assert!(made.unwrap().success());
    let packages =
        walk(&project.root).into_iter().find(|path| path.ends_with("site-packages")).unwrap();
    std::fs::write(packages.join("shop.pth"), project.root.join("src").to_str().unwrap()).unwrap();
    commit(&project);
    project.write("src/shop.py", "def total():\n    return 2\n");
    let test = "import unittest, shop\nclass T(unittest.TestCase):\n    def test_total(self):\n        self.assertEqual(shop.total(), 1)\n";
    project.write("tests/test_shop.py", test);
    let before = snapshot(&project);
    let why = project
        .serve()
        .await
        .call("why", json!({"test": "tests", "since": "HEAD", "wait_ms": 45_000}))
        .await;
    assert_eq!(
        (places(&why), &why["stop"]["location"]["file"]),
        (vec!["src/shop.py:2".into()], &json!("tests/test_shop.py"))
    );
    assert_eq!(snapshot(&project), before);
}

#[tokio::test]
async fn a_fault_in_a_helper_of_the_tests_is_found_too() {
    let project = Project::new(&[
        ("tests/conftest.py", "import pytest\n@pytest.fixture\ndef price():\n    return 1\n"),
        ("tests/test_shop.py", "def test_price(price):\n    assert price == 1\n"),
    ]);
    commit(&project);
    project
        .write("tests/conftest.py", "import pytest\n@pytest.fixture\ndef price():\n    return 2\n");
    let why = project
        .serve()
        .await
        .call("why", with_pytest(json!({"test": "tests", "since": "HEAD"})))
        .await;
    assert_eq!(places(&why), ["tests/conftest.py:4"]);
}

#[tokio::test]
async fn a_rust_file_keeps_todays_test_module() {
    let manifest = "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
    let project = Project::new(&[
        ("Cargo.toml", manifest),
        ("src/lib.rs", "pub fn total() -> u8 {\n    1\n}\n"),
    ]);
    commit(&project);
    let module = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn is_one() {\n        assert_eq!(super::total(), 1);\n    }\n}\n";
    project.write("src/lib.rs", format!("pub fn total() -> u8 {{\n    2\n}}\n\n{module}"));
    let ran = project.cli(&["--json", "why", "--test", "is_one", "--since", "HEAD"]).await;
    assert_eq!(places(&serde_json::from_str(&ran.stdout).unwrap()), ["src/lib.rs:2"]);
    assert!(!project.root.join("target").exists());
}

/// Its runs of old states wait until `gate`, outside the project, is made. `waiting` tells of one.
fn held_project() -> (Project, PathBuf, PathBuf) {
    let project = shell_project("[ $S1 = 1 ]");
    let [gate, waiting] = ["gate", "waiting"].map(|name| project.home.join(name));
    let hold = format!(
        "[ $S2 = $S1 ] || until [ -e {gate:?} ]; do touch {waiting:?} litter; sleep 0.02; done\n"
    );
    project.write("check.sh", format!(". ./settings.sh\n{hold}[ $S1 = 0 ]\n"));
    commit(&project);
    project.write("notes", "stashed");
    git(&project, "stash -q -u");
    project.write("settings.sh", settings(&[(1, "1")]));
    git(&project, "add -A");
    project.write("settings.sh", settings(&[(1, "1"), (2, "1")]));
    (project, gate, waiting)
}

#[tokio::test]
async fn a_kill_in_mid_search_leaves_the_repository_as_it_was_and_no_copy() {
    let (project, _, waiting) = held_project();
    let before = snapshot(&project);
    let server = project.serve().await;
    let pending =
        server.call("why", json!({"command": "sh check.sh", "since": "HEAD", "wait_ms": 0})).await;
    assert_eq!((&pending["state"], &pending["kind"]), (&json!("running"), &json!("why")));
    eventually("a run of some hunks", || waiting.exists()).await;
    server.kill().await;
    let has_copy =
        || walk(&project.home.join("scratch")).iter().any(|path| path.ends_with("project"));
    eventually("the removal of the copy", || !has_copy()).await;
    assert_eq!(snapshot(&project), before);
}

#[tokio::test]
async fn a_search_outlasts_its_call_and_a_cancelled_one_tells_what_it_knows() {
    let (project, gate, waiting) = held_project();
    let arguments =
        |wait_ms| json!({"command": "sh check.sh", "since": "HEAD", "wait_ms": wait_ms});
    let mut wire = project.wire();
    wire.shake_hands("2025-06-18").await;
    assert_eq!(wire.begin(1, "why", arguments(45_000)).await["method"], "notifications/progress");
    eventually("a run of some hunks", || waiting.exists()).await;
    wire.send(json!({"method": "notifications/cancelled", "params": {"requestId": 1}})).await;
    let pending = wire.call("why", arguments(0)).await;
    std::fs::write(gate, "").unwrap();
    let whole = wire.call("recall", json!({"id": pending["evidence"], "wait_ms": 45_000})).await;
    assert_eq!(places(&whole), ["settings.sh:11"]);
    let other = if pending["evidence"] == "e1" { "e2" } else { "e1" };
    let cut = wire.call("recall", json!({"id": other})).await;
    assert_has(&cut["summary"], "the call was cancelled");
    assert_eq!(places(&cut), ["settings.sh:11", "settings.sh:21"]);
}

#[tokio::test]
async fn another_process_can_stop_a_search_that_has_outlasted_its_call() {
    let (project, _, waiting) = held_project();
    let server = project.serve().await;
    let ask = json!({"command": "sh check.sh", "since": "HEAD", "wait_ms": 0, "session": "long"});
    assert_eq!(server.call("why", ask).await["state"], "running");
    eventually("a run of some hunks", || waiting.exists()).await;
    let ran = project.cli(&["--json", "step", "stop", "--run", "e1", "--session", "long"]).await;
    let cut: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!((ran.code, &cut["verdict"]), (Some(1), &json!("failed")));
    assert_has(&cut["summary"], "the call was cancelled");
    assert_eq!(places(&cut), ["settings.sh:11", "settings.sh:21"]);
}
