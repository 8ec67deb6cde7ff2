//! Search, `gc`, `export` and `import`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Project, assert_has, eventually};

const APP: &str = "print('loading tariffs')\nraise KeyError('coupon_rate')\n";
const ESSAY: &str =
    "name: essay\nsteps:\n  - {name: draft, prompt: Write.}\n  - {name: edit, prompt: Edit.}\n";

fn project() -> Project {
    Project::new(&[("app.py", APP), (".casebook/chains/essay.yaml", ESSAY)])
}

async fn call(project: &Project, tool: &str, arguments: Value) -> Value {
    project.cli_json(&["call", tool, &arguments.to_string()]).await
}

async fn think(project: &Project, session: &str, text: &str) {
    call(project, "think", json!({"session": session, "text": text})).await;
}

async fn close(project: &Project, session: &str) {
    call(project, "sessions", json!({"action": "close", "session": session})).await;
}

async fn submit(project: &Project, step: u32, output: &str) {
    let submit = json!({"action": "submit", "run": "essay#1", "step": step, "output": output});
    call(project, "chain", submit).await;
}

/// A session `case` with evidence, a thought and half a chain run.
async fn investigated() -> Project {
    let project = project();
    let probe = json!({"session": "case", "program": "app.py", "at": "app.py:2", "expect": "True"});
    call(&project, "probe", probe).await;
    call(&project, "think", json!({"text": "缓存失效 perhaps", "hypothesis": "Stale lookup"}))
        .await;
    call(&project, "chain", json!({"action": "start", "name": "essay"})).await;
    submit(&project, 1, "A draft on the coupon").await;
    project
}

fn members(list: &Value, name: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|one| one[name].as_str().unwrap().to_owned()).collect()
}

async fn names(project: &Project) -> Vec<String> {
    members(&project.cli_json(&["sessions", "list"]).await["sessions"], "name")
}

#[tokio::test]
async fn a_search_needs_no_session_and_leads_to_the_detail() {
    let project = investigated().await;
    let server = project.serve().await;
    for number in 0..12 {
        server.call("think", json!({"text": format!("filler {number}")})).await;
    }
    let server = project.serve().await;
    for (query, ids) in [
        ("coupon_rate", &["e1", "essay#1/1"][..]),
        ("app.py tariffs", &["e1"]),
        ("stale", &["t1"]),
        ("失效", &["t1"]),
        ("\"draft\" NEAR(\0", &["essay#1/1"]),
    ] {
        let found = server.call("recall", json!({"query": query})).await;
        assert_eq!(members(&found["hits"], "id"), ids, "{query}");
        let (tool, arguments) = found["detail"].as_str().unwrap().split_once(' ').unwrap();
        let detail = server.call(tool, serde_json::from_str(arguments).unwrap()).await;
        assert_eq!(detail["session"], "case");
    }
    let pages = server.pages("recall", json!({"query": "filler"})).await;
    let sizes: Vec<_> = pages.iter().map(|page| members(&page["hits"], "id").len()).collect();
    assert_eq!(sizes, [10, 2]);
    assert_eq!(server.call("recall", json!({"query": "*\"".repeat(500_000)})).await["total"], 0);
}

#[tokio::test]
async fn a_session_moves_to_another_store_unchanged() {
    let source = investigated().await;
    let target = project().with_env("CASEBOOK_PROJECT", source.root.to_str().unwrap());
    let exported = source.cli(&["export"]).await.stdout;
    target.write("case.jsonl", format!("\u{FEFF}{}", exported.replace('\n', "\r\n\r\n")));
    let file = fs::File::open(target.root.join("case.jsonl")).unwrap();
    assert!(target.command(&["import", "-"]).stdin(file).output().await.unwrap().status.success());
    assert_has(target.cli(&["import", "case.jsonl"]).await.stdout, "already here");
    target.cli_json(&["export", "case", "-o", "again.jsonl"]).await;
    assert_eq!(fs::read_to_string(target.root.join("again.jsonl")).unwrap(), exported);
    assert_has(target.cli_error(&["export", "-o", "again.jsonl"]).await, "choose another file");
    for view in ["t1", "e1", "essay#1", "essay#1/1", "--view=summary", "--query=coupon"] {
        let view = ["recall", view];
        assert_eq!(target.cli_json(&view).await, source.cli_json(&view).await);
    }

    submit(&target, 2, "Done").await;
    let next = call(&target, "chain", json!({"action": "start", "name": "essay"})).await;
    assert_eq!(next["run"], "essay#2");
    source.write("later.jsonl", target.cli(&["export"]).await.stdout);
    assert_has(source.cli_error(&["import", "later.jsonl"]).await, "delete that one first");
}

#[tokio::test]
async fn a_bad_or_clashing_import_is_refused_whole() {
    let (source, target) = (investigated().await, project());
    let exported = source.cli(&["export"]).await.stdout;
    let last_line = exported.trim_end().rfind('\n').unwrap();
    for (contents, cause) in [
        (exported[..last_line].to_owned(), "cut short"),
        (exported.replacen("\"version\":1", "\"version\":2", 1), "upgrade"),
        (exported.replacen("\"seq\":1", "\"seq\":9", 1), "event 9"),
        (exported.repeat(2), "after its end"),
        (String::new(), "header"),
    ] {
        target.write("bad.jsonl", contents);
        assert_has(target.cli_error(&["import", "bad.jsonl"]).await, cause);
    }
    target.write("case.jsonl", exported);
    call(&target, "chain", json!({"action": "start", "name": "essay", "session": "case"})).await;
    assert_has(target.cli_error(&["import", "case.jsonl"]).await, "--name");
    let renamed = ["import", "case.jsonl", "--name", "theirs"];
    assert_has(target.cli_error(&renamed).await, "essay#1");
    assert_eq!(names(&target).await, ["case"]);
    target.cli_json(&["chain", "clear", "essay"]).await;
    assert_eq!(target.cli_json(&renamed).await["session"], "theirs");
    submit(&target, 2, "Done").await;
}

#[tokio::test]
async fn gc_removes_only_old_closed_sessions_and_shrinks_the_store() {
    let project = project();
    project.cli_json(&["call", "debug", r#"{"session": "done", "program": "app.py"}"#]).await;
    for _ in 0..8 {
        think(&project, "done", &"ballast ".repeat(1000)).await;
    }
    close(&project, "done").await;
    think(&project, "open", "ballast").await;
    project.write("other/file", "");
    let other =
        async |args: &[&str]| project.cli_json(&[&["--project", "other"], args].concat()).await;
    other(&["sessions", "open"]).await;
    other(&["sessions", "close"]).await;
    let (runs, store) = (project.home.join("runs"), project.home.join("casebook.db"));
    fs::write(runs.join("mine.txt"), "").unwrap();
    let before = fs::metadata(&store).unwrap().len();

    assert_eq!(project.cli_json(&["gc", "--older-than", "0s", "--dry-run"]).await["count"], 1);
    assert_eq!(project.cli_json(&["gc"]).await["count"], 0);
    assert_eq!(fs::read_dir(&runs).unwrap().count(), 2);
    let swept = project.cli_json(&["gc", "--older-than", "0D"]).await;
    assert_eq!(members(&swept["sessions"], "name"), ["done"]);
    assert!(fs::metadata(&store).unwrap().len() + 64_000 < before, "{swept}");
    assert!(fs::read_dir(&runs).unwrap().map(|one| one.unwrap().file_name()).eq(["mine.txt"]));
    assert_eq!(project.cli_json(&["recall", "--query", "ballast"]).await["total"], 1);
    assert_eq!(project.cli_json(&["gc", "--older-than", "0s", "--all"]).await["count"], 1);
    assert_has(project.cli_error(&["gc", "--older-than", "7"]).await, "as in 7d");
}

#[tokio::test]
async fn a_server_collects_at_its_start_if_the_user_says_so() {
    let project = project();
    think(&project, "old", "long ago").await;
    close(&project, "old").await;
    let exported = project.cli(&["export", "old"]).await.stdout;
    let mut lines: Vec<Value> = exported.lines().map(|line| line.parse().unwrap()).collect();
    lines[1]["updated_at"] = 0.into();
    project.write("old.jsonl", lines.iter().map(|line| format!("{line}\n")).collect::<String>());
    project.cli_json(&["gc", "--older-than", "0s"]).await;
    project.cli_json(&["import", "old.jsonl"]).await;
    let folder = project.home.join("runs").join(lines[1]["id"].as_str().unwrap());
    fs::create_dir_all(&folder).unwrap();
    think(&project, "new", "just now").await;
    close(&project, "new").await;
    project.write(".casebook/config.toml", "gc_days = 1");
    assert_has(project.cli(&["sessions", "list"]).await.stderr, "`gc_days` in");

    let project = project.with_env("CASEBOOK_GC_DAYS", "7");
    let _server = project.serve().await;
    eventually("the old session's removal", || !folder.exists()).await;
    assert_eq!(names(&project).await, ["new"]);
}
