//! Rust's row of the table, and what is particular to it.

use serde_json::json;

use crate::languages::{Language, run, scenario};
use crate::support::{Project, assert_has, local, place};

const VALUES: &str = include_str!("values.rs.txt");

const RUST: Language = Language {
    file: "ledger.rs",
    source: include_str!("../programs/ledger.rs"),
    prepare: |_| json!({"program": "ledger.rs"}),
    is_cake: r#"entry.name == "cake""#,
    crash: "over 41",
    attach: &[|project| {
        run(project, &["rustc", "-g", "--edition=2021", "ledger.rs"]);
        vec![project.root.join("ledger").display().to_string()]
    }],
};

scenario!(RUST);

#[tokio::test]
async fn values_and_expressions_are_rusts() {
    let project = Project::new(&[("values.rs", VALUES)]);
    let server = project.serve().await;
    let arguments =
        json!({"program": "values.rs", "breakpoints": ["values.rs:match std"], "wait_ms": 45_000});
    let stop = server.call("debug", arguments).await;
    assert_eq!(local(&stop, "twice"), "2");
    for (expression, value) in [
        ("ok", "Ok(7)"),
        ("err", r#"Err("")"#),
        ("none", "None"),
        ("empty", r#"Some("")"#),
        ("nested", "Some(None)"),
        ("first", r#"Entry { name: "tea", amount: 3 }"#),
        ("slice", "[1, 2]"),
        ("slice[1]", "2"),
        ("map", r#"{"a": 1}"#),
        ("tree", "{1: 'a', 2: 'b'}"),
        ("boxed", "5"),
        ("shared", r#"(1.5, "x")"#),
        ("shapes", r#"[Dot, Named("n"), Square { side: 2 }]"#),
        ("v.len() + first.amount as usize", "5"),
        ("v[1].name", r#""cake""#),
        ("shared.0", "1.5"),
        (r#"map["a"] == 1 && !v.is_empty()"#, "true"),
        ("none.is_some() && none.unwrap().len() > 0", "false"),
        ("ok == Ok(7)", "true"),
    ] {
        assert_eq!(server.value(expression).await, value, "{expression}");
    }
    let page = json!({"expressions": ["big", "v[2]", "v >"], "offset": 999_998});
    let page = server.call("inspect", page).await;
    assert_eq!(page["values"][0]["children"][1]["name"], "[999999]", "{page}");
    assert_has(&page["values"][1]["error"], "out of bounds");
    assert_has(&page["values"][2]["error"], "syntax error");
}

#[tokio::test]
async fn panics_stop_at_the_users_frame() {
    let project = Project::new(&[("values.rs", VALUES)]);
    let server = project.serve().await;
    for (mode, line, message) in [
        ("unwrap", 40, "on a `None` value"),
        ("index", 41, "the len is 2"),
        ("", 42, "in a\\nthread"),
    ] {
        let arguments = json!({"program": "values.rs", "args": [mode], "wait_ms": 45_000});
        let stop = server.call("debug", arguments).await;
        assert_eq!(place(&stop), format!("values.rs:{line}"));
        assert_has(json!([stop["exception"]]), message);
    }
}

#[tokio::test]
async fn a_cargo_package_is_built_with_debug_information() {
    let manifest = "[package]\nname = \"shop\"\nedition = \"2021\"\n[profile.dev]\ndebug = false\nstrip = true\n[workspace]\n";
    let library = "pub struct Cart(Vec<u8>);\nimpl Cart {\n    pub fn new(size: usize) -> Self {\n        Self(vec![0; size])\n    }\n}\n";
    let main =
        |size| format!("fn main() {{\n    Vec::<u8>::new();\n    shop::Cart::new({size});\n}}\n");
    let project = Project::new(&[
        ("Cargo.toml", manifest),
        ("src/lib.rs", library),
        ("src/main.rs", &main(1)),
        ("examples/demo.rs", &main(2)),
    ]);
    let server = project.serve().await;
    for (program, function, size) in [
        (".", "new", "1"),
        ("src/lib.rs", "Cart::new", "1"),
        ("examples/demo.rs", "shop::Cart::new", "2"),
    ] {
        let arguments = json!({"program": program, "breakpoints": [function], "wait_ms": 45_000});
        let stop = server.call("debug", arguments).await;
        assert_eq!((place(&stop), local(&stop, "size")), ("src/lib.rs:4".into(), size));
        assert_eq!(stop["location"]["function"], "shop::Cart::new");
    }
    project.write("src/bin/other.rs", "fn main() { missing() }\n");
    assert_has(server.error("debug", json!({"program": "Cargo.toml"})).await, "several programs");
    let broken = json!({"program": "src/bin/other.rs", "wait_ms": 45_000});
    assert_has(server.error("debug", broken).await, "cannot find function `missing`");
}

/// lldb-dap answers for function breakpoints in an order of its own.
#[tokio::test]
async fn several_function_breakpoints_are_told_apart() {
    let breakpoints = ["total", "double", "explode", "main", "spin"];
    let (_project, server, stop) = RUST.debug(json!({"breakpoints": breakpoints})).await;
    assert_has(&stop["summary"], "ledger::main (breakpoint b4");
    assert_has(&server.step("continue").await["summary"], "ledger::total (breakpoint b1");
    assert_has(&server.step("continue").await["summary"], "ledger::double (breakpoint b2");
    server.call("breakpoints", json!({"remove": ["b2"]})).await;
    assert_eq!(server.step("continue").await["exit_code"], 3);
}

#[tokio::test]
async fn a_trace_reads_results_of_every_shape() {
    let project = Project::new(&[("a.rs", include_str!("results.rs.txt"))]);
    let question = json!({"program": "a.rs", "function": "same", "wait_ms": 45_000});
    super::returns_its_argument(&project.serve().await.call("trace", question).await, 14);
}

#[tokio::test]
async fn one_call_finds_the_order_that_oversells() {
    let source = include_str!("../../../../../../docs/examples/stock.rs");
    let project = Project::new(&[("stock.rs", source)]);
    let breakpoints = json!([{"at": "stock.rs:println", "if": "reserved > stock"}]);
    let arguments = json!({"program": "stock.rs", "breakpoints": breakpoints, "wait_ms": 45_000});
    let stop = project.serve().await.call("debug", arguments).await;
    assert_eq!(["stock", "reserved", "order"].map(|name| local(&stop, name)), ["10", "12", "5"]);
    assert_eq!(stop["locals"].as_array().unwrap().len(), 3, "{stop}");
}

const CART: &str = r#"pub fn total(prices: &[u32]) -> u32 {
    prices[1..].iter().sum()
}

#[cfg(test)]
mod tests {
    #[test]
    #[should_panic]
    fn empty() {
        super::total(&[]);
    }

    #[test]
    fn caught() {
        assert!(std::panic::catch_unwind(|| super::total(&[])).is_err());
    }
}
"#;

fn shop() -> Project {
    let checkout = "#[test]\nfn two_items() {\n    let sum = shop::cart::total(&[3, 4]);\n    assert_eq!(sum, 7);\n}\n";
    Project::new(&[
        ("Cargo.toml", "[package]\nname = \"shop\"\nedition = \"2021\"\n[workspace]\n"),
        ("src/lib.rs", "pub mod cart;\n\n#[test]\nfn broken() {\n    panic!(\"not yet\");\n}\n"),
        ("src/cart.rs", CART),
        ("tests/checkout.rs", checkout),
    ])
}

#[tokio::test]
async fn a_failing_test_stops_with_its_frame_alive_and_expected_panics_do_not() {
    let project = shop();
    let server = project.serve().await;
    let arguments = json!({"test": ".", "args": ["--", "--skip", "broken"], "wait_ms": 45_000});
    let stop = server.call("debug", arguments).await;
    assert_eq!((place(&stop), local(&stop, "sum")), ("tests/checkout.rs:4".into(), "4"));
    assert_has(&stop["exception"]["message"], "right: 7");
    assert_has(
        &server.step("continue").await["summary"],
        "tests/checkout.rs::two_items failed, 2 passed",
    );
    let stop = server.call("debug", json!({"test": "broken", "wait_ms": 45_000})).await;
    assert_eq!([&place(&stop).into(), &stop["exception"]["message"]], ["src/lib.rs:5", "not yet"]);
}

#[tokio::test]
async fn tests_that_pass_are_missing_or_do_not_build_say_so() {
    let project = shop();
    let server = project.serve().await;
    let test = |test| json!({"test": test, "wait_ms": 45_000});
    let exit = server.call("debug", test("src/cart.rs")).await;
    assert_eq!(exit["verdict"], "passed", "{exit}");
    assert_has(&exit["summary"], "2 passed");
    assert_has(server.error("debug", test("src/cart.rs::broken")).await, "no test matches");

    let probed = server.call("probe", test("tests/checkout.rs")).await;
    assert_eq!(probed["verdict"], "failed", "{probed}");
    project.write("src/cart.rs", CART.replace("prices[1..]", "missing"));
    let stale = server.call("recall", json!({"id": probed["evidence"]})).await;
    assert_eq!(stale["changed_files"], json!(["src/cart.rs"]), "{stale}");
    assert_has(server.error("debug", test("tests")).await, "cannot find value `missing`");
}
