use serde_json::{Value, json};

use super::*;
use crate::{Definition, template};

fn render(source: &str, args: &Value) -> String {
    let spec = json!({"userMessageTemplate": source});
    let chain: Definition = Library::default().definition("p", &spec, false).unwrap();
    assert_eq!(chain.faults(), []);
    template::tests::render_now(&chain, "p#1", args.as_object().unwrap(), &[]).unwrap()
}

#[test]
fn templates_behave_as_nunjucks_does() {
    let args =
        json!({"none": null, "empty": [], "tags": ["a", "b"], "word": " Hi ", "map": {"k": "<"}});
    for (source, expected) in [
        ("{{ gone }}{{ gone.deeper }}{{ gone | trim }}{{ gone | length }}", "0"),
        ("{{ previous_step_output | default('first') }} {{ '' | default('x', true) }}", "first x"),
        ("{% if empty %}yes{% endif %} {{ empty.length }} {{ empty | dump }}", "yes 0 []"),
        ("{% if tags.length === 1 %}1{% elseif tags.length !== 3 %}2{% endif %}", "2"),
        ("{{ tags }} {{ 1 < 2 }} {{ null }}{{ map | dump }}", r#"a,b true {"k":"<"}"#),
        (
            "{{ word.trim().toUpperCase() }} {{ tags.includes('a') }} {{ tags.join('+') }}",
            "HI true a+b",
        ),
        (
            "{% raw %}{{ref:x}} {{ a.length }}{% endraw %} {{ '===' }}",
            "{{ref:x}} {{ a.length }} ===",
        ),
        (
            "{% for tag in tags %}{{ loop.index }}{{ tag }}{% endfor %} {{ chain_id }}",
            "1a2b chain-p#1",
        ),
    ] {
        assert_eq!(render(source, &args), expected, "{source}");
    }
}

#[test]
fn a_command_is_read_whole_and_every_prefix_of_it_without_a_panic() {
    let text = r#">>a k="x --> \"é\"" n=3 free words-->>>b {"j": [1]} :: brief:'short' = tidy :: verify:"make" :fast"#;
    let Command { calls, gates } = parse_command(text).unwrap();
    assert_eq!(json!(calls[0].args), json!({"k": "x --> \"é\"", "n": "3"}));
    assert_eq!(
        (&*calls[0].text, &*calls[1].id, &calls[1].args["j"]),
        ("free words", "b", &json!([1]))
    );
    let verify =
        CommandGate::Verify { line: "make".into(), call: 1, attempts: 1, timeout_seconds: 30 };
    assert_eq!(
        gates,
        [
            CommandGate::Criteria("brief: short".into()),
            CommandGate::Registered("tidy".into()),
            verify
        ]
    );
    for (at, _) in text.char_indices() {
        assert!(parse_command(&text[..at]).map_or(true, |command| !command.calls.is_empty()));
    }
}

#[test]
fn syntax_that_is_not_implemented_is_named() {
    for (text, name) in [
        ("@CAGEERF >>a", "frameworks"),
        (">>a #terse", "styles"),
        ("%judge >>a", "%judge"),
        (">>a + >>b", "parallel"),
        (">>a ? \"x\" : >>b", "conditional"),
        (">>a * 3", "repetition"),
        (">>a ==> >>b", "delegation"),
        (">>a :: verify:'x' rollback:true", "rollback"),
        (">>a -->", "missing"),
        (">>a k=\"open", "never closed"),
    ] {
        assert!(parse_command(text).unwrap_err().contains(name), "{text}");
    }
}

#[test]
fn every_spelling_of_a_verdict_is_read() {
    for lead in [
        "GATE_REVIEW: PASS -",
        "gate_review: pass:",
        "GATE PASS -",
        "Gate Pass:",
        "PASS -",
        "PASS:",
    ] {
        let text = format!("{lead} why");
        assert_eq!(parse_verdict(&json!(text)), Ok(crate::Review::new(true, "why")));
        assert_eq!(verdict_in_response(&text).is_some(), !lead.starts_with("PASS"));
        assert!(parse_verdict(&json!(lead)).is_err());
    }
    let mixed = json!({"overall": "PASS", "rationale": "mostly", "per_gate": [{"index": 1, "passed": false}]});
    assert!(!parse_verdict(&mixed).unwrap().passed);
}
