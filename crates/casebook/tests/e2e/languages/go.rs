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
    // `main` hands over and waits on one line, so it is there for as long as `Add` runs.
    let main = "package main\n\nimport \"example.com/shop/cart\"\n\nfunc main() {\n\tturn := make(chan int)\n\tgo func() { <-turn; turn <- (&cart.Cart{}).Add(price()) }()\n\tturn <- 0; <-turn\n}\n";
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

const CART: &str = r#"package cart

import "errors"

func Total(prices []int) int {
	sum := 0
	for i := 1; i < len(prices); i++ {
		sum += prices[i]
	}
	return sum
}

func Share(sum, people int) (each int, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("nobody")
		}
	}()
	return sum / people, nil
}
"#;

const CART_TESTS: &str = r#"package cart

import "testing"

func TestShare(t *testing.T) {
	Share(6, 2)
	Share(6, 0)
}

func TestTotal(t *testing.T) {
	for _, c := range []struct {
		name   string
		prices []int
		want   int
	}{{"empty", nil, 0}, {"two items", []int{3, 4}, 7}} {
		t.Run(c.name, func(t *testing.T) {
			if got := Total(c.prices); got != c.want {
				t.Fatalf("got %d,\nwant %d", got, c.want)
			}
		})
	}
}

func TestPanic(t *testing.T) {
	prices, i := []int{1}, 2
	t.Log(prices[i])
}

func TestSilent(t *testing.T) {
	t.Log("unrelated")
	t.Fail()
}
"#;

fn shop() -> Project {
    let passing = "package api\n\nimport \"testing\"\n\nfunc TestShare(t *testing.T) {}\n";
    Project::new(&[
        ("go.mod", "module example.com/shop\n\ngo 1.19\n"),
        ("api/api_test.go", passing),
        ("cart/cart.go", CART),
        ("cart/cart_test.go", CART_TESTS),
    ])
}

#[tokio::test]
async fn a_failing_test_stops_once_with_its_frame_alive() {
    let project = shop();
    let server = project.serve().await;
    let debug = |test| server.call("debug", json!({"test": test, "wait_ms": 45_000}));
    let stop = debug(".").await;
    assert_eq!((place(&stop), local(&stop, "got")), ("cart/cart_test.go:18".into(), "4"));
    assert_eq!(
        stop["exception"],
        json!({"type": "TestTotal/two_items", "message": "got 4,\nwant 7"})
    );
    assert_has(
        &server.step("continue").await["summary"],
        "code 1: cart::TestTotal/two_items failed",
    );

    let stop = debug("cart/cart_test.go::TestPanic").await;
    assert_eq!((place(&stop), local(&stop, "i")), ("cart/cart_test.go:26".into(), "2"));
    assert_has(&stop["exception"]["message"], "index out of range [2] with length 1");
    assert_eq!(server.step("continue").await["verdict"], "failed");
    assert_has(&debug("TestSilent").await["exception"]["message"], "no message");
}

#[tokio::test]
async fn tests_that_pass_are_missing_or_do_not_build_say_so() {
    let project = shop();
    let server = project.serve().await;
    let test = |test| json!({"test": test, "wait_ms": 45_000});
    for (selector, summary) in [("TestShare", "2 passed"), ("TestTotal/empty", "1 passed")] {
        let exit = server.call("debug", test(selector)).await;
        assert_eq!(exit["verdict"], "passed", "{exit}");
        assert_has(&exit["summary"], summary);
    }
    for selector in ["TestTot", "cart::TestTotal/none"] {
        assert_has(server.error("debug", test(selector)).await, "no test matches");
    }
    let probed = server.call("probe", test("cart::TestShare")).await;
    project.write("cart/cart.go", CART.replace("return sum\n", "return missing\n"));
    let stale = server.call("recall", json!({"id": probed["evidence"]})).await;
    assert_eq!(stale["changed_files"], json!(["cart/cart.go"]), "{stale}");
    assert_has(server.error("debug", test("cart")).await, "undefined: missing");
}

#[tokio::test]
async fn a_trace_has_several_named_results_even_after_a_recovery() {
    let project = shop();
    let question = json!({"test": "TestShare", "function": "Share", "wait_ms": 45_000});
    let traced = project.serve().await.call("trace", question).await;
    assert_has(&traced["tree"][0]["returned"], "(3, ");
    assert_has(&traced["tree"][1]["returned"], "nobody");
}

#[tokio::test]
async fn a_trace_has_the_results_of_calls_that_overlap() {
    let source = "package main\n\nfunc relay(from, to chan int, n int) int {\n\tto <- n\n\treturn n + <-from\n}\n\nfunc main() {\n\ta, b, done := make(chan int, 1), make(chan int, 1), make(chan int)\n\tgo func() { done <- relay(a, b, 1) }()\n\trelay(b, a, 2)\n\t<-done\n}\n";
    let project = Project::new(&[("a.go", source)]);
    let question = json!({"program": "a.go", "function": "relay", "wait_ms": 45_000});
    let traced = project.serve().await.call("trace", question).await;
    let results = [&traced["tree"][0]["returned"], &traced["tree"][1]["returned"]];
    assert_eq!(results, ["3", "3"], "{traced}");
    assert_eq!(traced["lines"].as_array().unwrap().len(), 3, "{traced}");
}

#[tokio::test]
async fn a_probe_counts_the_hits_of_all_goroutines() {
    let source = "package main\n\nfunc work(done chan int) {\n\tfor i := 0; i < 10; i++ {\n\t\tdone <- i\n\t}\n}\n\nfunc main() {\n\tdone := make(chan int, 40)\n\tfor i := 0; i < 4; i++ {\n\t\tgo work(done)\n\t}\n\tfor i := 0; i < 40; i++ {\n\t\t<-done\n\t}\n}\n";
    let project = Project::new(&[("a.go", source)]);
    let question = json!({"program": "a.go", "at": "a.go:5", "wait_ms": 45_000});
    assert_eq!(project.serve().await.call("probe", question).await["hits"], 40);
}

#[tokio::test]
async fn a_deadlock_and_a_blocked_read_show_in_one_look() {
    let project = Project::new(&[("hang.go", include_str!("programs/hang.go"))]);
    let server = project.serve().await;
    let arguments =
        json!({"program": "hang.go", "breakpoints": ["hang.go:in.Read"], "wait_ms": 45_000});
    server.call("debug", arguments).await;
    super::native::sees_waits(&server, &[("in.Read", "Read"), ("to.Lock", "Lock")]).await;
}

#[tokio::test]
async fn a_child_that_may_run_the_projects_code_is_named() {
    let main = "package main\nimport (\"os\"; \"os/exec\")\nfunc work() {}\nfunc main() {\n\
        if len(os.Args) > 1 { work(); return }\nexec.Command(\"true\").Run()\n\
        exec.Command(os.Args[0], \"child\").Run()\n}\n";
    let project = Project::new(&[("main.go", main), ("go.mod", "module shop\n\ngo 1.19\n")]);
    let ask = json!({"program": "main.go", "function": "work", "wait_ms": 50_000});
    let traced = project.serve().await.call("trace", ask).await.to_string();
    assert_has(&traced, "a child process was not watched: ");
    assert!(!traced.contains("never called") && !traced.contains("watched: true"), "{traced}");
}
