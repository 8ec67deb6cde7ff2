//! Python's row of the table.

use std::path::Path;

use serde_json::json;

use super::{Language, Outsider, run, scenario, words};
use crate::support::{Project, Server};

pub(super) const PYTHON: Language = Language {
    file: "ledger.py",
    source: include_str!("programs/ledger.py"),
    prepare: |_| json!({"program": "ledger.py"}),
    is_cake: "entry['name'] == 'cake'",
    crash: "over 41",
    attach: &[
        |project| words(&[&python(project), "ledger.py"]),
        |project| {
            words(&[
                &python(project),
                &debugpy(project),
                "--listen",
                "127.0.0.1:{port}",
                "ledger.py",
            ])
        },
    ],
};

scenario!(PYTHON);

/// A thread that prints while `sys.stdout` is swapped and put back can crash the interpreter.
#[tokio::test]
async fn evaluating_leaves_the_programs_streams_in_place() {
    async fn check_streams(server: &Server) {
        let statement = "sys.kept = sys.stdout is sys.__stdout__ and sys.stderr is sys.__stderr__";
        let seen = server.call("inspect", json!({"expressions": [statement, "sys.kept"]})).await;
        assert_eq!(seen["values"][1]["value"], "True", "{seen}");
    }

    let project = PYTHON.project();
    let server = project.serve().await;
    server.call("debug", json!({"program": "ledger.py", "breakpoints": [PYTHON.at("call")]})).await;
    check_streams(&server).await;
    server.call("inspect", json!({"expressions": ["for word in ['once']: print(word)"]})).await;
    assert_eq!(server.step("continue").await["output"], "once\ntotal 7\n");

    for command in PYTHON.attach {
        let (_program, address) = Outsider::start(&project, command(&project)).await;
        server.call("debug", json!({"attach": address, "breakpoints": [PYTHON.at("tick")]})).await;
        check_streams(&server).await;
        server.step("detach").await;
    }
}

/// The real interpreter, since a shim has a process id of its own.
pub(super) fn python(project: &Project) -> String {
    run(project, &["python3", "-c", "import sys; print(sys.executable)"])
}

/// The package folder of the debugpy that casebook installs.
pub(super) fn debugpy(project: &Project) -> String {
    project.write("empty.py", "");
    let command = |flag| {
        project
            .command(&["debug", "empty.py", "--store", "memory:", flag])
            .into_std()
            .output()
            .unwrap()
    };
    assert!(command("--once").status.success());
    let described = String::from_utf8(command("--dry-run").stdout).unwrap();
    let folder = described.split_whitespace().find(|word| word.contains("/debugpy-")).unwrap();
    Path::new(folder).join("debugpy").display().to_string()
}
