use serde_json::json;

use crate::definition::{Definition, Gate, Mode, Rule, Source};

const RELEASE: &str = r#"name: release
args: {version: {required: true}}
steps:
  - name: notes
    prompt: "Write the notes for {{ args.version }}."
    gates: [{review: "Names every breaking change"}]
  - name: ship
    prompt: "Publish these: {{ steps.notes.output }}"
    gates: [{command: "make check", attempts: 3, mode: blocking}]
"#;

fn read(text: &str) -> Definition {
    Definition::from_yaml(text, "sample").unwrap()
}

#[track_caller]
fn assert_faults(text: &str, expected: &[(u32, &str)]) {
    let faults = Definition::from_yaml(text, "sample").unwrap_err();
    assert_eq!(faults.len(), expected.len(), "{faults:#?}");
    for (fault, (line, part)) in faults.iter().zip(expected) {
        assert!(
            fault.line == Some(*line) && fault.message.contains(part),
            "wanted {line}: {part}, found {fault}"
        );
    }
}

#[test]
fn yaml_and_json_give_the_same_chain() {
    let release = read(RELEASE);
    assert!(release.args[0].required && release.has_commands());
    assert_eq!((release.steps[0].gates[0].attempts, release.steps[1].gates[0].attempts), (2, 3));
    let inline = json!({"args": {"version": {"required": true}}, "steps": [
        {"name": "notes", "prompt": release.steps[0].prompt, "gates": {"review": "Names every breaking change"}},
        {"name": "ship", "prompt": release.steps[1].prompt, "gates": [{"command": "make check", "attempts": "3"}]}]});
    assert_eq!(Definition::from_json(inline, "Release").unwrap(), release);
    assert_eq!(read(&format!("\u{feff}{}---\n", RELEASE.replace('\n', "\r\n"))), release);
}

#[test]
fn every_form_of_gate_is_read() {
    let chain = read(
        "GATES: {lint: {command: 'docker inspect -f {{.Id}} {{ .args.x }}', timeout: 5m, hint: Look}}
Steps:
  - {Prompt: a, gates: [approval, LINT, {Evidence: FAILED}, {content: {minLength: 3, required: x}, Mode: Advisory}]}
  - {prompt: b, gates: [{use: lint, attempts: 3, timeout: 90s}, {evidence: {recheck: STEP1}, timeout: 7}]}
  - {prompt: c, gates: [&g {evidence: {of: thought}, skippable: no}, {<<: *g, attempts: 9}, {approval: Ship it}]}",
    );
    let [first, second, third] = [0, 1, 2].map(|index| &chain.steps[index].gates);
    let kinds: Vec<_> = first.iter().map(|gate| gate.rule.kind()).collect();
    assert_eq!(kinds, ["command", "evidence", "content", "approval"]);
    assert!(matches!(first[0].rule, Rule::Command { timeout_seconds: 300, .. }));
    assert_eq!(first[1].rule, Rule::Evidence { source: Source::Any, passed: false });
    assert_eq!(
        first[2].describe(),
        "the output must have at least 3 characters, a match for `x` (advisory)"
    );
    assert!(!first[3].skippable);
    assert!(matches!(second[0].rule, Rule::Command { timeout_seconds: 90, .. }));
    assert_eq!(
        (second[0].name.as_deref(), second[0].attempts, &*second[0].hints[0]),
        (Some("lint"), 3, "Look")
    );
    assert_eq!(second[1].rule, Rule::Recheck { step: "step1".into(), timeout_seconds: 7 });
    assert_eq!(third[1], Gate { attempts: 9, ..third[0].clone() });
    assert_eq!(third[2].describe(), "a person must approve: Ship it");
}

#[test]
fn values_keep_their_spelling() {
    let chain = read(
        "args: {a: {type: string, default: 1.10}, b: {default: 1.10}, c: {type: number, default: 1.10}, \
         d: {default: no}, e: }\nsteps: Go",
    );
    let defaults: Vec<_> = chain.args.iter().map(|argument| &argument.default).collect();
    assert_eq!(json!(defaults), json!(["1.10", "1.10", 1.1, "no", null]));
    assert_eq!(read("args: [a, b]\nsteps: Go").args[1].name, "b");
}

#[test]
fn every_fault_is_reported_on_its_line() {
    let text = "descripton: x
args:
  n: {type: integer, default: many}
gates:
  idle: {review: x, attempts: 0}
steps:
  - name: a
    prompt: |
      Fine {{ args.n }}, and args.m is prose.

      {{ args.m }}
      {{ steps.b.output }}
    gates:
      - {approval: true, mode: advisory, skippable: true}
      - content:
          required:
            - ok
            - (
      - command: echo {{ args.n }}
        timeout: 2h
      - command: ! grep x
  - name: b
    prompt: >
      Folded {{ n }}
      text {{ secrets.key }}
      {{ steps['c'].output }}
    gates: [{evidence: {recheck: a}}, {evidence: {recheck: b}}]
  - name: A
    prompt: \"one\\n{{ 1 }}
      {% if %}\"
    prompt: again
  - prompt: '{{ 1 | nosuch }}'
    gates: [idel, {review: x, command: y}]
";
    let expected = [
        (1, "did you mean `description`"),
        (3, "default does not fit"),
        (5, "from 1 to 100"),
        (11, "unknown argument `m`"),
        (12, "not earlier"),
        (14, "always blocking"),
        (14, "cannot be skipped"),
        (18, "not a regular expression"),
        (19, "$CASEBOOK_ARG_NAME"),
        (20, "1 second to 1 hour"),
        (21, "leading `!`"),
        (24, "write `args.n`"),
        (25, "unknown namespace `secrets`"),
        (26, "unknown earlier step `c`"),
        (27, "nothing to recheck"),
        (27, "unknown earlier step `b`"),
        (28, "same name"),
        (30, "syntax error"),
        (31, "given twice"),
        (32, "unknown filter"),
        (33, "did you mean `idle`"),
        (33, "two gates"),
    ];
    assert_faults(text, &expected);
}

#[test]
fn common_slips_name_their_fix() {
    assert_faults("steps:\n  - prompt: {{ args.x }}", &[(2, "in quotes")]);
    assert_faults("steps:\n  - prompt: a: b", &[(2, "not valid YAML")]);
    assert_faults("steps: a\n---\nsteps: b", &[(3, "one chain")]);
    assert_faults("name:\u{a0}a\nsteps: b", &[(2, "no-break spaces")]);
    assert_faults("# nothing", &[(1, "empty")]);
    assert_faults("steps:\n- {name: a-b, prompt: x}\n- '{{ steps.a-1 }}'", &[(3, "[\"a-b\"]")]);
}

#[test]
fn sizes_are_limited() {
    assert_faults(&format!("steps: [{}]", "a,".repeat(101)), &[(1, "limit is 100")]);
    assert_faults(
        &format!("steps: {{prompt: a, gates: [{}]}}", "approval,".repeat(21)),
        &[(1, "limit is 20")],
    );
    assert_faults(&format!("steps: {}{}", "[".repeat(40), "]".repeat(40)), &[(1, "nested")]);
    let levels: String =
        (1..12).map(|n| format!("&a{n} [{}], ", format!("*a{} ,", n - 1).repeat(9))).collect();
    assert_faults(&format!("steps: [&a0 x, {levels}]"), &[(1, "aliases")]);
    assert!(
        Definition::from_yaml(&"#".repeat(1 << 21), "a").unwrap_err()[0].message.contains("1 MiB")
    );
}

#[test]
fn an_edited_definition_is_checked_again() {
    let mut chain = read("steps: {prompt: a, gates: [{review: b}, approval]}");
    assert_eq!(chain.faults(), []);
    chain.steps[0].gates.reverse();
    chain.steps[0].gates[0].mode = Mode::Advisory;
    assert_eq!(chain.faults().len(), 2);
}
