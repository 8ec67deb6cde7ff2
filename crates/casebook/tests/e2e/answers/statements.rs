//! Statements whose starts are hard to count, under the tracer and under the debugger.

use std::path::Path;

use serde_json::{Value, json};

use crate::fast_path::pythons;
use crate::support::{Project, assert_has, place};

/// A probe of `lines` on each Python, with the tracer and with the debugger.
async fn probes(source: &str, lines: &[u32]) -> Vec<(&'static Path, Value)> {
    let mut results = Vec::new();
    for (python, fast_path) in pythons().iter().flat_map(|one| [(one, "1"), (one, "0")]) {
        let project = Project::new(&[("app.py", source)]).with_env("CASEBOOK_FAST_PATH", fast_path);
        let at: Vec<_> = lines.iter().map(|line| format!("app.py:{line}")).collect();
        let env = json!({"PYTHONWARNINGS": "always"});
        let ask = json!({"program": "app.py", "at": at, "expect": "1 > 0", "runtime": python, "env": env});
        results.push((python.as_path(), project.serve().await.call("probe", ask).await));
    }
    results
}

fn hits(result: &Value) -> Vec<&Value> {
    result["places"].as_array().unwrap().iter().map(|place| &place["hits"]).collect()
}

#[tokio::test]
async fn a_line_that_its_own_comprehension_reaches_again_is_hit_each_time() {
    let source = "\
def walk(tree):
    [walk(branch) for branch in tree]
def joined(words):
    return ''.join(word for word in words)
walk([[], [[], []], []]), joined('ab'), joined('cd'), joined('ef')
";
    for (python, result) in probes(source, &[2, 4]).await {
        assert_eq!(hits(&result), [6, 3], "{python:?}");
    }
}

#[tokio::test]
async fn a_jump_between_lines_is_no_second_hit() {
    let source = "\
n = 0
while n < 3:
    n += 1
for n in range(4):
    continue
";
    for (python, result) in probes(source, &[2, 3, 4, 5]).await {
        assert_eq!(hits(&result), [4, 3, 5, 4], "{python:?}");
    }
}

#[tokio::test]
async fn a_constant_test_is_hit_although_it_has_no_code() {
    let source = "\
def drain(rows):
    while True:
        for row in rows:
            pass
        rows.pop()
        if not rows:
            break
    if __debug__:
        return rows
drain([1, 2, 3]), drain([4])
";
    for (python, result) in probes(source, &[2, 4, 7, 8]).await {
        assert_eq!(hits(&result), [4, 7, 2, 2], "{python:?}");
        assert_eq!(result["verdict"], "passed", "{python:?}");
    }
    let project = Project::new(&[("app.py", source)]);
    let ask = json!({"program": "app.py", "breakpoints": ["app.py:2"], "runtime": pythons()[0]});
    assert_eq!(place(&project.serve().await.call("debug", ask).await), "app.py:2");
}

#[tokio::test]
async fn a_jump_that_python_skips_is_counted_or_said_to_be_missed() {
    let source = "\
for n in range(4):
    if n < 3:
        if n == 0:
            print(n)
        continue
    print(n)
";
    for (python, result) in probes(source, &[5]).await {
        if python.ends_with("python3.9") {
            assert_eq!(result["verdict"], "unchecked", "{result}");
            assert_has(result.to_string(), "can pass app.py:5 unseen");
        } else {
            assert_eq!(hits(&result), [3], "{python:?}");
        }
    }
}

#[tokio::test]
async fn reading_the_source_repeats_none_of_its_warnings() {
    for (python, result) in probes("pattern = '\\d'\nprint(pattern)\n", &[2]).await {
        let output = result["output"].as_str().unwrap();
        assert_eq!(output.matches("invalid escape").count(), 1, "{python:?} {output}");
    }
}
