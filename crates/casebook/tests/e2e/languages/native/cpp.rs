//! C++'s row of the table, and what is particular to it.

use serde_json::json;

use crate::languages::{Language, run, scenario};
use crate::support::{Project, assert_has, local, place};

const CPP: Language = Language {
    file: "ledger.cpp",
    source: include_str!("../programs/ledger.cpp"),
    prepare: |_| json!({"program": "ledger.cpp"}),
    is_cake: r#"entry.name == "cake""#,
    crash: "over 41",
    attach: &[|project| {
        run(project, &["c++", "-g", "-o", "ledger", "ledger.cpp"]);
        vec![project.root.join("ledger").display().to_string()]
    }],
};

scenario!(CPP);

const SHOP: &str = r#"#include <unordered_map>
#include <stdexcept>
#include <string>
#include <vector>
namespace shop { struct Cart { int size; void check(int limit) const {
    std::unordered_map<std::string, int> prices{{"tea", 3}};
    std::vector<int> big(1000000, 9);
    if (size > limit) throw std::length_error("too big");
} }; }
int main() { try { shop::Cart{2}.check(1); } catch (...) {} }
"#;

#[tokio::test]
async fn containers_and_a_caught_exception() {
    let project = Project::new(&[("shop.cpp", SHOP)]);
    let server = project.serve().await;
    let arguments = json!({"program": "shop.cpp", "breakpoints": ["Cart::check"], "exceptions": "all", "wait_ms": 45_000});
    let stop = server.call("debug", arguments).await;
    assert_eq!(stop["location"]["function"], "shop::Cart::check");
    assert_eq!(local(&stop, "this"), "{size: 2}");

    let stop = server.step("continue").await;
    assert_eq!((place(&stop), local(&stop, "prices")), ("shop.cpp:8".into(), r#"{"tea": 3}"#));
    assert_has(&stop["exception"], "std::length_error");
    assert_has(&stop["exception"], "too big");
    assert_eq!(server.value("big.size()").await, "1000000");
    assert_eq!(server.value(r#"prices["tea"]"#).await, "3");
    let page = server.call("inspect", json!({"expressions": ["big"], "offset": 999_998})).await;
    assert_eq!(page["values"][0]["children"][1]["name"], "[999999]", "{page}");
    assert_eq!(server.step("continue").await["exit_code"], 0);
}

#[tokio::test]
async fn a_trace_reads_results_and_goes_stale_with_a_header() {
    let source = format!("#include \"own.h\"\n{}", include_str!("results.cpp.txt"));
    let project = Project::new(&[("a.cpp", &source), ("own.h", "")]);
    let server = project.serve().await;
    let question = json!({"program": "a.cpp", "function": "same", "wait_ms": 45_000});
    super::returns_its_argument(&server.call("trace", question).await, 4);
    project.write("own.h", "\n");
    let stale = server.call("recall", json!({"id": "e1"})).await;
    assert_eq!(stale["changed_files"], json!(["own.h"]));
}
