//! Rust's futures, trait objects and errors.

use serde_json::json;

use crate::support::{Project, assert_has, local};

const SOURCE: &str = include_str!("futures.rs.txt");

#[tokio::test]
async fn an_async_fn_is_one_call_over_all_its_polls_and_threads() {
    let project = Project::new(&[("a.rs", SOURCE)]);
    let server = project.serve().await;
    let question = json!({"program": "a.rs", "function": "price", "call": 2, "wait_ms": 45_000});
    let traced = server.call("trace", question).await;
    assert_eq!(traced["calls"], 3, "{traced}");
    for (index, result) in ["131", "261"].into_iter().enumerate() {
        let call = &traced["tree"][index];
        assert_eq!(call["function"], "a::price", "{traced}");
        assert_eq!(call["arguments"], json!({"id": (index + 1).to_string()}), "{traced}");
        assert_eq!(call["returned"], result, "{traced}");
    }
    assert_has(&traced["tree"][2]["raised"], "divide by zero");
    let lines = traced["lines"].as_array().unwrap().iter();
    let lines: Vec<_> = lines.map(|line| json!([line["line"], line["changes"]])).collect();
    let expected = json!([[6, {"base": "200"}], [7, {}], [8, {"taxed": "260"}], [9, {}], [10, {}]]);
    assert_eq!(json!(lines), expected);

    let places = json!(["price", "a.rs:10"]);
    let probed = server.call("probe", json!({"program": "a.rs", "at": places})).await;
    assert_eq!([0, 1].map(|index| &probed["places"][index]["hits"]), [3, 2], "{probed}");
}

#[tokio::test]
async fn a_blocked_future_shows_its_await() {
    let project = Project::new(&[("a.rs", SOURCE)]);
    let server = project.serve().await;
    let arguments =
        json!({"program": "a.rs", "args": ["hang"], "breakpoints": ["a.rs:26"], "wait_ms": 45_000});
    server.call("debug", arguments).await;
    let running = server.call("step", json!({"action": "continue", "wait_ms": 300})).await;
    assert_has(&running["look"]["groups"][0]["code"], "pending::<()>().await");
    assert_has(&running, "spawned tasks cannot be seen");
}

#[tokio::test]
async fn erased_types_are_shown_and_a_returned_error_is_followed() {
    let project = Project::new(&[("a.rs", SOURCE)]);
    let server = project.serve().await;
    let arguments =
        json!({"test": "a.rs::returns_err", "breakpoints": ["a.rs:61"], "wait_ms": 45_000});
    let stop = server.call("debug", arguments).await;
    for (name, value) in [
        ("boxed", "Flat { off: 100 }"),
        ("shared", "Flat { off: 7 }"),
        ("text", r#""no tea""#),
        ("missing", r#"Err(Os { code: 2, message: "No such file or directory" })"#),
        ("late_tag", "[Some((5, true)), None]"),
    ] {
        assert_eq!(local(&stop, name), value);
    }
    let failure = server.step("continue").await;
    for part in ["InvalidDigit", "`?` at a.rs:50 in a::parse", "passed on at a.rs:61"] {
        assert_has(&failure["exception"], part);
    }
}

#[tokio::test]
async fn a_pattern_has_no_value_before_it_matches() {
    const SOURCE: &str = "use std::task::{Context, Waker};
fn next(text: &str) -> Option<String> { Some(text.to_owned()) }
async fn find(text: &str) -> usize {
    if let Some(word) = next(text) {
        return word.len();
    }
    0
}
fn main() {
    let _ = std::future::Future::poll(std::pin::pin!(find(\"tea\")), &mut Context::from_waker(Waker::noop()));
}
";
    let project = Project::new(&[("main.rs", SOURCE)]);
    let server = project.serve().await;
    let probe = json!({"program": "main.rs", "at": ["main.rs:4", "main.rs:5"], "wait_ms": 45_000});
    let probed = server.call("probe", probe).await;
    assert_eq!(probed["rows"][0]["values"].get("word"), None, "{probed}");
    assert_eq!(probed["rows"][1]["values"]["word"], "\"tea\"", "{probed}");
}
