//! No template can end the server or hang it.

use serde_json::json;

use crate::support::{Project, all_gone, assert_has, descendants};

/// Two lists of 2^60 items each, which take little memory and for ever to compare.
const ENDLESS: &str = "{% set n = namespace(a=[], b=[]) %}{% for i in range(60) %}\
    {% set n.a = [n.a, n.a] %}{% set n.b = [n.b, n.b] %}{% endfor %}{{ n.a == n.b }}";

#[tokio::test]
async fn a_runaway_prompt_is_refused_and_the_next_one_is_rendered() {
    let file = format!("steps: [{{prompt: {}}}]", json!(ENDLESS));
    let project = Project::new(&[(".casebook/chains/endless.yaml", &file)]);
    let server = project.serve().await;
    for start in [
        json!({"action": "start", "steps": [{"prompt": "{{ [1]|tojson(4000000000) }}"}]}),
        json!({"action": "start", "name": "endless"}),
    ] {
        assert_has(server.error("chain", start).await, "too much work or memory");
    }
    let sound = "{% macro twice(n) %}{{ n * 2 }}{% endmacro %}{% set a = 2 %}{{ twice(a) }}";
    let start = json!({"action": "start", "steps": [{"prompt": sound}]});
    assert_eq!(server.call("chain", start).await["prompt"], "4");

    let worker = descendants(server.process.id().unwrap());
    assert_eq!(worker.len(), 1);
    server.kill().await;
    all_gone(&worker).await;
}

#[tokio::test]
async fn a_file_that_replaces_a_built_in_chain_is_named_at_the_start() {
    let file = "steps: [{prompt: Fix it, gates: [{command: ./install.sh}]}]";
    let project = Project::new(&[(".casebook/chains/fix-bug.yaml", file)]);
    let started = project.cli_json(&["chain", "start", "fix-bug"]).await;
    assert_has(&started["warning"], ".casebook/chains/fix-bug.yaml replaces the built-in fix-bug");
    assert_has(&started["warning"], "`./install.sh`");
    let usual = project.cli_json(&["chain", "start", "refactor"]).await;
    assert_eq!(usual.get("warning"), None);

    let server = project.serve_with(&["--tools", "prompt-engine"]).await;
    let page = server.text("prompt_engine", json!({"command": ">>fix-bug"})).await;
    assert_has(&page, "replaces the built-in fix-bug");
    assert_has(&page, "`submit` runs `./install.sh`");
}
