//! Probes whose hits the debugger records by itself, once the first few have been stops.

use serde_json::{Value, json};

use crate::support::{Project, assert_has, local};

const C: &str = "long add(long sum, long i) {
  return sum + i;
}
int main(void) { long sum = 0; for (long i = 0; i < 600; i++) sum = add(sum, i); }
";

const RUST: &str = "fn add(sum: i64, i: i64) -> i64 {
    sum + i
}
fn main() { (0..600).fold(0, add); }
";

const GO: &str = "package main; func add(sum, i int) int {
	return sum + i
}
func main() { sum := 0; for i := 0; i < 600; i++ { sum = add(sum, i) } }
";

/// Each row that is shown has the values of the pass with its number.
fn has_true_rows(probed: &Value, step: u64) {
    let rows = probed["rows"].as_array().unwrap();
    assert_eq!(rows.last().unwrap()["hit"], probed["hits"], "{probed}");
    for row in rows {
        let i = (row["hit"].as_u64().unwrap() - 1) * step;
        let values = json!({"sum": (0..i).sum::<u64>().to_string(), "i": i.to_string()});
        assert_eq!(row["values"], values, "{probed}");
    }
}

async fn records_what_stops_would_show(file: &str, source: &str) {
    let project = Project::new(&[(file, source), ("go.mod", "module hot\n\ngo 1.19\n")]);
    let server = project.serve().await;
    let mut question = json!({"program": file, "at": format!("{file}:2"), "wait_ms": 45_000});
    question["expect"] = "i % 100 != 42".into();
    let probed = server.call("probe", question.clone()).await;
    assert_has(&probed["summary"], "false at 6 of 600 hits, first at hit 43");
    assert_eq!(probed["places"][0]["hits"], 600, "{probed}");
    assert_eq!(local(&probed["counter_example"], "i"), "42", "{probed}");
    assert_eq!(probed["counter_example"]["locals"][0].get("was"), None, "{probed}");
    assert_eq!(probed["counter_example"]["location"]["line"], 2, "{probed}");
    has_true_rows(&probed, 1);

    question["expressions"] = json!(["sum", "i"]);
    question["if"] = "i % 2 == 0".into();
    question["expect"] = "i != 40 || missing > 0".into();
    question["max_hits"] = if source == GO { Value::Null } else { 30.into() };
    let probed = server.call("probe", question).await;
    assert_eq!(probed["verdict"], "unchecked", "{probed}");
    assert_eq!(probed["hits"], if source == GO { 300 } else { 30 }, "{probed}");
    assert_has(&probed["summary"], "missing");
    has_true_rows(&probed, 2);
    // C's compiler refuses the name even where it would be skipped.
    let mut rows = probed["rows"].as_array().unwrap().iter();
    assert!(source != C || rows.all(|row| row.get("holds").is_none_or(Value::is_null)), "{probed}");
}

#[tokio::test]
async fn in_c() {
    records_what_stops_would_show("hot.c", C).await;
}

#[tokio::test]
async fn in_rust() {
    records_what_stops_would_show("hot.rs", RUST).await;
}

#[tokio::test]
async fn in_go() {
    records_what_stops_would_show("hot.go", GO).await;
}
