//! Python's row of the table.

use std::path::Path;

use serde_json::json;

use super::{Language, run, scenario, words};
use crate::support::Project;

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
