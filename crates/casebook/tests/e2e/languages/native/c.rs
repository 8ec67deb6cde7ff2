//! C's row of the table, and what is particular to it.

use serde_json::json;

use crate::languages::{Language, run, scenario};
use crate::support::{Project, assert_has, local, place};

const C: Language = Language {
    file: "ledger.c",
    source: include_str!("../programs/ledger.c"),
    prepare: |_| json!({"program": "ledger.c"}),
    is_cake: r#"strcmp(entry->name, "cake") == 0"#,
    crash: "SIGSEGV",
    attach: &[|project| vec![build(project, "-O0")]],
};

scenario!(C);

fn build(project: &Project, flag: &str) -> String {
    run(project, &["cc", "-g", flag, "-o", "ledger", "ledger.c"]);
    project.root.join("ledger").display().to_string()
}

#[tokio::test]
async fn a_bad_condition_is_told_and_a_signal_is_an_exit_code() {
    let breakpoints = json!([{"at": "explode", "if": "missing > 1"}]);
    let (_project, server, stop) =
        C.debug(json!({"args": ["crash"], "breakpoints": breakpoints})).await;
    assert_has(&stop["notes"], "undeclared identifier 'missing'");
    assert!(!stop["locals"].to_string().contains("limit"), "{stop}");
    assert_eq!(server.step("continue").await["reason"], "exception");
    assert_eq!(server.step("continue").await["exit_code"], 139);
}

#[tokio::test]
async fn a_core_dump_opens_at_the_crash() {
    let project = C.project();
    build(&project, "-O0");
    run(&project, &["gdb", "-nx", "-batch", "-ex", "run crash", "-ex", "gcore core", "ledger"]);
    let server = project.serve().await;
    let stop = server.call("debug", json!({"program": "ledger", "core": "core"})).await;
    assert_eq!((place(&stop), local(&stop, "limit")), (C.at("crash"), "41"));
    assert_has(&stop["exception"], "SIGSEGV");
    assert_eq!(server.value("limit + 1").await, "42");
}

#[tokio::test]
async fn a_changed_header_is_compiled_again() {
    let project =
        Project::new(&[("a b.c", "#include \"code.h\"\nint main(void) { return CODE; }\n")]);
    let server = project.serve().await;
    for code in [4, 4, 5] {
        project.write("code.h", format!("#define CODE {code}\n"));
        assert_eq!(server.call("debug", json!({"program": "a b.c"})).await["exit_code"], code);
    }
}

#[tokio::test]
async fn what_cannot_be_debugged_says_why() {
    let project = C.project();
    project.write("bad.c", "int main(void) { return missing; }\n");
    project.write("old/lldb-dap-15", "#!/bin/sh\n");
    run(&project, &["chmod", "+x", "old/lldb-dap-15"]);
    let server = project.serve().await;
    assert_has(server.error("debug", json!({"program": "bad.c"})).await, "bad.c:1:25: error");
    let old = json!({"program": "ledger.c", "runtime": "old/lldb-dap-15"});
    assert_has(server.error("debug", old).await, "too old");
    build(&project, "-s");
    assert_has(server.error("debug", json!({"program": "ledger"})).await, "is stripped");
    build(&project, "-O2");
    assert_has(&server.call("debug", json!({"program": "ledger"})).await["notes"], "optimised");
}
