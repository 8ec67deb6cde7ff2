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

#[tokio::test]
async fn a_trace_follows_several_threads_and_adds_no_output() {
    let source = "#include <pthread.h>\nlong same(long value) {\n    return value;\n}\nvoid *work(void *n) { return (void *)same((long)n); }\nint main(void) {\n    pthread_t all[6];\n    for (long i = 0; i < 6; i++) pthread_create(all + i, 0, work, (void *)i);\n    for (int i = 0; i < 6; i++) pthread_join(all[i], 0);\n}\n";
    let project = Project::new(&[("a.c", source)]);
    let question = json!({"program": "a.c", "function": "same", "wait_ms": 45_000});
    let traced = project.serve().await.call("trace", question).await;
    assert_eq!(traced["calls"], 6, "{traced}");
    // A call that another thread has interrupted may lack its result, but never has a wrong one.
    for call in traced["tree"].as_array().unwrap() {
        let result = call["returned"].as_str().filter(|result| !result.is_empty());
        assert!(result.is_none_or(|result| call["arguments"]["value"] == result), "{traced}");
    }
    assert_eq!(traced["output"].as_str().unwrap_or_default(), "");
}

#[tokio::test]
async fn a_deadlock_and_a_blocked_read_show_in_one_look() {
    let project = Project::new(&[("hang.c", include_str!("../programs/hang.c"))]);
    let server = project.serve().await;
    let arguments =
        json!({"program": "hang.c", "breakpoints": ["hang.c:return read"], "wait_ms": 45_000});
    server.call("debug", arguments).await;
    super::sees_waits(&server, &[("read(", "read"), ("1 - from", "mutex_lock")]).await;
}
