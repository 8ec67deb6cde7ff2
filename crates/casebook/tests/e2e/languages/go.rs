//! Go's row of the table, and what is particular to it.

use serde_json::json;

use super::{Language, run, scenario, words};
use crate::support::{Project, assert_has, local, place};

const GO: Language = Language {
    file: "ledger.go",
    source: include_str!("programs/ledger.go"),
    prepare: |_| json!({"program": "ledger.go"}),
    is_cake: r#"entry.name == "cake""#,
    crash: "over 41",
    attach: &[
        |project| words(&[&build(project, "-gcflags=-N -l")]),
        |project| {
            let binary = build(project, "-gcflags=-N -l");
            words(&[
                "dlv",
                "exec",
                "--headless",
                "--accept-multiclient",
                "--continue",
                "--listen",
                "127.0.0.1:{port}",
                &binary,
                "--",
            ])
        },
    ],
};

scenario!(GO);

fn build(project: &Project, flag: &str) -> String {
    run(project, &["go", "build", flag, "-o", "ledger", "ledger.go"]);
    project.root.join("ledger").display().to_string()
}

#[tokio::test]
async fn a_package_of_several_files_with_goroutines() {
    let main = "package main\n\nimport \"example.com/shop/cart\"\n\nfunc main() {\n\tdone := make(chan int)\n\tgo func() { done <- (&cart.Cart{}).Add(price()) }()\n\t<-done\n}\n";
    let cart = "package cart\n\ntype Cart struct{ Total int }\n\nfunc (c *Cart) Add(n int) int {\n\tc.Total += n\n\treturn c.Total\n}\n";
    let project = Project::new(&[
        ("go.mod", "module example.com/shop\n\ngo 1.19\n"),
        ("cmd/main.go", main),
        ("cmd/price.go", "package main\n\nfunc price() int { return 5 }\n"),
        ("cart/cart.go", cart),
    ]);
    let server = project.serve().await;
    for program in ["cmd", "cmd/main.go"] {
        let stop = server
            .call(
                "debug",
                json!({"program": program, "breakpoints": ["Cart.Add"], "wait_ms": 45_000}),
            )
            .await;
        assert_eq!((place(&stop), local(&stop, "n")), ("cart/cart.go:5".into(), "5"));
        assert_eq!(stop["location"]["function"], "cart.Cart.Add");
    }
    let goroutines = server.call("inspect", json!({"view": "threads"})).await;
    assert_has(&goroutines["threads"], r#""file":"cmd/main.go","line":8"#);
    server.step("over").await;
    assert_eq!(server.value("main.price()").await, "5");
    let error =
        server.error("breakpoints", json!({"add": [{"at": "cart/cart.go:7", "if": "n >"}]})).await;
    assert_has(error, "does not parse");
}

#[tokio::test]
async fn a_recovered_panic_and_a_deadlock_have_their_messages() {
    let source = "package main\n\nfunc safe() {\n\tdefer func() { recover() }()\n\tpanic(\"caught\")\n}\n\nfunc main() {\n\tsafe()\n\tselect {}\n}\n";
    let project = Project::new(&[("a.go", source)]);
    let server = project.serve().await;
    let stop = server.call("debug", json!({"program": "a.go", "exceptions": "all"})).await;
    assert_eq!(stop["exception"], json!({"type": "panic", "message": "caught"}));
    let stop = server.step("continue").await;
    assert_eq!([&stop["exception"]["type"], &place(&stop).into()], ["fatal error", "a.go:10"]);
    assert_has(&stop["exception"]["message"], "deadlock");
}

#[tokio::test]
async fn what_cannot_be_debugged_says_why() {
    let project = GO.project();
    project.write("bad/bad.go", "package main\n\nfunc main() { missing() }\n");
    project.write("old/dlv", "#!/bin/sh\necho 'Version: 1.9.0'\n");
    run(&project, &["chmod", "+x", "old/dlv"]);
    let server = project.serve().await;
    assert_has(
        server.error("debug", json!({"program": "bad/bad.go"})).await,
        "bad.go:3:15: undefined: missing",
    );
    let old = server.error("debug", json!({"program": "ledger.go", "runtime": "old/dlv"})).await;
    assert_has(&old, "Delve 1.9.0 is too old for Go");
    assert_has(&old, "go install");

    build(&project, "-ldflags=-s -w");
    assert_has(server.error("debug", json!({"program": "ledger"})).await, "is stripped");
    build(&project, "-trimpath=false");
    let exit = server.call("debug", json!({"program": "ledger"})).await;
    assert_eq!(exit["exit_code"], 3);
    assert_has(&exit["notes"], "optimised");
}

#[tokio::test]
async fn a_binary_built_elsewhere_is_mapped_to_the_source_here() {
    let project = GO.project();
    let binary = build(&project, "-gcflags=-N -l");
    std::fs::create_dir(project.root.join("here")).unwrap();
    std::fs::rename(project.root.join("ledger.go"), project.root.join("here/ledger.go")).unwrap();
    let at = format!("here/{}", GO.at("add"));
    let arguments =
        json!({"program": binary, "breakpoints": [at], "path_map": {"here": project.root}});
    assert_eq!(place(&project.serve().await.call("debug", arguments).await), at);
}
