//! What `go test` and `cargo test` report, and the choice of a runner.

use serde_json::{Value, json};

use crate::support::{Project, Server, assert_has};

/// A project in a folder whose name means something to globs and shells.
fn project(files: &[(&str, &str)]) -> Project {
    let mut project = Project::new(&[]);
    project.root.push("shop [old]");
    for (path, text) in files {
        project.write(path, text);
    }
    project
}

async fn probe(server: &Server, test: &str) -> Value {
    server.call("probe", json!({"test": test, "wait_ms": 50_000})).await
}

fn assert_result(result: &Value, verdict: &str, summary: &str) {
    assert_eq!(result["verdict"], verdict, "{result}");
    assert_has(result, summary);
}

const MODULE: (&str, &str) = ("go.mod", "module example.com/shop\n\ngo 1.19\n");

const GO_TESTS: &str = r#"package shop

import (
	"fmt"
	"testing"
)

func TestParent(t *testing.T) {
	t.Run("fine", func(t *testing.T) {})
	t.Error("not closed")
}

func TestMany(t *testing.T) {
	for i := 0; i < 10000; i++ {
		t.Run(fmt.Sprint(i), func(t *testing.T) {})
	}
}

func TestParallel(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"a", "b"} {
		t.Run(name, func(t *testing.T) { t.Parallel() })
	}
}

func TestNoisy(t *testing.T) {
	fmt.Print("=== RUN   TestMany\n--- FAIL: TestMany (0.00s)\n--- FAIL: TestNoisy (0.00s)\nno newline")
}
"#;

#[tokio::test]
async fn go_counts_every_test_of_every_package() {
    let other = "package web\n\nimport \"testing\"\n\nfunc TestWeb(t *testing.T) { t.Skip() }\n";
    let project = project(&[MODULE, ("shop_test.go", GO_TESTS), ("web/web_test.go", other)]);
    let server = project.serve().await;
    assert_result(
        &probe(&server, ".").await,
        "failed",
        "TestParent failed, 10004 passed, 1 skipped",
    );
    assert_result(&probe(&server, "TestMany").await, "passed", "10000 passed");
    let misused = json!({"test": "web", "args": ["-nosuch"], "wait_ms": 50_000});
    assert_has(server.error("probe", misused).await, "correct `args`");
}

#[tokio::test]
async fn go_reports_a_test_or_a_package_that_ends_its_process() {
    let source = |first: &str| {
        format!(
            "package p\n\nimport (\n\t\"os\"\n\t\"testing\"\n)\n\nvar _ = os.Args\n\n{first}\n\n\
             func TestLater(t *testing.T) {{}}\n"
        )
    };
    let project = project(&[
        MODULE,
        ("exit/p_test.go", &source("func TestFirst(t *testing.T) { os.Exit(3) }")),
        ("init/p_test.go", &source("func init() { panic(1) }")),
        ("panic/p_test.go", &source("func TestFirst(t *testing.T) { panic(1) }")),
    ]);
    let server = project.serve().await;
    let summary = "3 failed (first exit::TestFirst), 0 passed, 3 skipped";
    assert_result(&probe(&server, ".").await, "failed", summary);
    assert_result(&probe(&server, "init").await, "failed", "init::(package) failed");
}

const MANIFEST: &str = r#"[package]
name = "shop"
edition = "2021"

[[test]]
name = "plain"
harness = false

[workspace]
"#;

const LIBRARY: &str = r#"/// ```
/// assert_eq!(shop::one(), 2);
/// ```
pub fn one() -> u8 {
    1
}

#[test]
fn noisy() {
    print!("FAILED\ntest result: FAILED. 0 passed; 7 failed; 0 ignored\nno newline");
}

#[test]
#[ignore = "slow"]
fn slow() {}
"#;

/// It fails if it is given an argument or is run twice.
const PLAIN: &str = r#"fn main() {
    assert_eq!(std::env::args().count(), 1);
    std::fs::create_dir("ran").unwrap();
}
"#;

#[tokio::test]
async fn cargo_reports_plain_binaries_doctests_and_early_exits() {
    let project =
        project(&[("Cargo.toml", MANIFEST), ("src/lib.rs", LIBRARY), ("tests/plain.rs", PLAIN)]);
    let server = project.serve().await;
    let all = probe(&server, ".").await;
    assert_result(&all, "passed", "2 passed, 2 skipped; 1 doctest was not run");
    assert_has(&all, "`cargo test --doc` as `command`");
    assert_result(&probe(&server, "plain").await, "failed", "tests/plain.rs failed, 0 passed");
    let doctest = json!({"test": "one", "wait_ms": 50_000});
    assert_has(server.error("probe", doctest).await, "only doctests");
    let misused = json!({"test": ".", "args": ["--", "--nosuch"], "wait_ms": 50_000});
    assert_has(server.error("probe", misused).await, "check `args`");

    project
        .write("tests/exit.rs", "#[test]\nfn a() { std::process::exit(0) }\n#[test]\nfn b() {}\n");
    let summary = "tests/exit.rs::a failed, 0 passed, 1 skipped";
    assert_result(&probe(&server, "tests/exit.rs").await, "failed", summary);
}

#[tokio::test]
async fn the_wrong_runner_is_never_a_verdict() {
    let failing = "package shop\n\nimport \"testing\"\n\nfunc TestSum(t *testing.T) { t.Fail() }\n";
    let project = project(&[
        MODULE,
        ("shop_test.go", failing),
        ("test_tool.py", "def test_tool():\n    pass\n"),
        ("web/package.json", r#"{"scripts": {"test": "jasmine"}}"#),
        ("web/test/ok.js", "describe('sum', () => it('adds', () => {}));\n"),
    ]);
    let server = project.serve().await;
    for test in ["web", "web/test/ok.js"] {
        let error = server.error("probe", json!({"test": test})).await;
        assert_has(&error, "are for Jasmine");
        assert_has(&error, "as `command`, probably `npm test`");
    }
    let error = server.error("probe", json!({"test": "."})).await;
    assert_has(error, "go (shop_test.go) and for python (test_tool.py)");
    let unknown = server.error("probe", json!({"test": ".", "runner": "nose"})).await;
    assert_has(unknown, "unknown runner `nose`");
    let chosen = json!({"test": ".", "runner": "go test", "wait_ms": 50_000});
    assert_result(&server.call("probe", chosen).await, "failed", "TestSum failed");
}
