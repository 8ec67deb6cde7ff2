//! Sessions that hold records of kinds that only a later version knows.

use serde_json::{Value, json};

use crate::support::{Project, assert_has};

const FILES: &[(&str, &str)] = &[("app.py", "total = -3\nprint(total)\n")];

async fn call(project: &Project, tool: &str, arguments: Value) -> Value {
    project.cli_json(&["call", tool, &arguments.to_string()]).await
}

/// The export of a session with evidence, a run, a note, a thought and a chain run.
async fn exported() -> String {
    let project = Project::new(FILES);
    let probe = json!({"session": "case", "program": "app.py", "at": "app.py:2", "expect": "True"});
    call(&project, "probe", probe).await;
    call(&project, "debug", json!({"program": "app.py"})).await;
    call(&project, "note", json!({"goal": "Mend the total", "decision": "Cap it"})).await;
    call(&project, "think", json!({"text": "The total is printed", "evidence": ["e1"]})).await;
    call(&project, "chain", json!({"action": "start", "name": "fix-bug"})).await;
    project.cli(&["export"]).await.stdout
}

/// A project that has imported `export` with the first of each pair replaced by the second.
async fn imported(export: &str, changes: &[(&str, &str)]) -> Project {
    let mut later = export.to_owned();
    for (known, unknown) in changes {
        assert_has(&later, known);
        later = later.replace(known, unknown);
    }
    let project = Project::new(FILES);
    project.write("case.jsonl", later);
    project.cli_json(&["import", "case.jsonl"]).await;
    project
}

/// What `resume` and `report` say, neither of which may fail.
async fn resume_and_report(project: &Project) -> (String, String) {
    let resumed = project.cli_json(&["resume", "--session", "case"]).await.to_string();
    project.cli_json(&["report", "case", "-o", "case.html"]).await;
    project.cli_json(&["report", "case", "-o", "case.md"]).await;
    let report = std::fs::read_to_string(project.root.join("case.md")).unwrap();
    assert_has(&resumed, "Mend the total");
    assert_has(&report, "Mend the total");
    (resumed, report)
}

#[tokio::test]
async fn unknown_evidence_and_runs_are_shown_as_such_and_left_as_they_are() {
    let export = exported().await;
    for change in
        [(r#"{"probe":{"probe""#, r#"{"omen":{"probe""#), (r#"{"program":"#, r#"{"omen":"#)]
    {
        let project = imported(&export, &[change]).await;
        let (resumed, report) = resume_and_report(&project).await;
        assert_has(&resumed, "e1 unknown unchecked");
        assert_has(&report, "omen");
        assert_eq!(resumed.contains("d1: of an unknown kind"), change.0.contains("program"));

        let evidence = call(&project, "recall", json!({"session": "case", "id": "e1"})).await;
        assert_eq!([&evidence["kind"], &evidence["verdict"]], ["unknown", "unchecked"]);
        assert_has(&evidence["summary"], "`omen`");
        assert_has(
            call(&project, "recall", json!({"session": "case", "id": "t1"})).await,
            "`omen`",
        );
        let recheck = ["probe", "--session", "case", "--recheck", "e1"];
        assert_has(project.cli_error(&recheck).await, "upgrade");

        call(&project, "sessions", json!({"action": "stats", "session": "case"})).await;
        call(&project, "sessions", json!({"action": "close", "session": "case"})).await;
        let again = project.cli(&["export", "case"]).await.stdout;
        assert_eq!(again.matches(change.1).count(), export.matches(change.0).count());
    }
}

#[tokio::test]
async fn other_unknown_records_hide_no_more_than_their_own_part() {
    let export = exported().await;

    let project = imported(&export, &[(r#""decision""#, r#""hunch""#)]).await;
    call(&project, "note", json!({"session": "case", "done": "Looked"})).await;
    let (resumed, _) = resume_and_report(&project).await;
    assert_has(resumed, "notes of the kind `hunch`, which this version does not know: 1");
    assert_has(
        call(&project, "recall", json!({"session": "case", "view": "notes"})).await,
        "Cap it",
    );

    for (change, named) in [
        ((r#""standing":"current""#, r#""standing":"parked""#), "reasoning log"),
        ((r#""rule":{"recheck""#, r#""rule":{"omen""#), "fix-bug"),
        ((r#""awaits":null"#, r#""awaits":"omen""#), "fix-bug"),
    ] {
        let (resumed, report) = resume_and_report(&imported(&export, &[change]).await).await;
        for text in [resumed, report] {
            assert_has(&text, named);
            assert_has(&text, "of an unknown kind");
            assert_has(&text, "e1");
        }
    }
}
