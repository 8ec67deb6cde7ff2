use super::*;

pub(crate) fn render_now(
    definition: &Definition,
    run: &str,
    args: &Map<String, Value>,
    outputs: &[String],
) -> Result<String, String> {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(render(definition, run, args, outputs))
}

fn render_last(prompt: &str, args: Value, output: &str) -> Result<String, String> {
    let steps = json!([{"name": "a", "prompt": "x", "output": "notes"}, {"name": "b", "prompt": "x", "args": {"k": 1}}]);
    let mut chain =
        Definition::from_json(json!({"metadata": {"team": "core"}, "steps": steps}), "demo")
            .unwrap();
    chain.steps[1].prompt = prompt.into();
    render_now(&chain, "demo#1", args.as_object().unwrap(), &[output.into()])
}

#[test]
fn arguments_overwrite_no_namespace() {
    let prompt = "{{ args.step }} {{ args.chain }} {{ step.number }}/{{ step.total }} {{ step.name }} \
        {{ step.args.k }} {{ chain.name }} {{ chain.run }} {{ chain.total_steps }} {{ chain.metadata.team }} \
        {{ order | join }} {{ previous.name }} {{ steps.a.number }}";
    let rendered = render_last(prompt, json!({"step": 42, "chain": "other", "order": []}), "");
    assert_eq!(rendered.unwrap(), "42 other 2/2 b 1 demo demo#1 2 core a a 1");
}

#[test]
fn outputs_and_arguments_are_data() {
    let data = "<{{ 7 * 7 }}&{% if";
    let prompt = "{{ steps.a.output }}{{ outputs.notes }}{{ previous.output }}{{ args.x }}";
    assert_eq!(render_last(prompt, json!({"x": data}), data).unwrap(), data.repeat(4));
}

#[test]
fn a_missing_argument_is_empty_and_false() {
    let prompt = "[{{ args.x }}{{ args.x.y }}{{ args.x | upper }}{{ args.x | join }}{{ none }}] {{ not args.x }} \
        {{ args.x | length }} {{ args.x | default('d') }}";
    assert_eq!(render_last(prompt, json!({}), "").unwrap(), "[] true 0 d");
}

#[test]
fn locals_and_raw_blocks_are_not_faults() {
    let prompt = "{% set n = 2 %}{% for i in range(n) %}{{ i }}{{ loop.index }}{% endfor %}\
        {% macro m(x) %}{{ x }}{% endmacro %}{{ m(1) | replace('|z', '') | length }}{% raw %}{{ steps['z'] }}{% endraw %}{{ steps['step1'].output }}";
    assert!(Definition::from_json(json!({"steps": ["a", prompt]}), "c").is_ok());
}

#[test]
fn fuel_ends_plain_runaways_without_a_worker() {
    for prompt in [
        "{{ 'x' * 10**12 }}",
        "{{ 'x' * 2000000 }}",
        "{{ 'a\nb' | indent(10**12) }}",
        "{{ '%999999999999s' | format('a') }}",
        "{% set n = namespace(s='x') %}{% for i in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
        "{% set n = namespace(s=[]) %}{% for i in range(99999) %}{% set n.s = [n.s] %}{% endfor %}",
        "{% for i in range(9999) %}{% for j in range(9999) %}{% endfor %}{% endfor %}",
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        "{% include 'Cargo.toml' %}",
    ] {
        assert!(render_last(prompt, json!({}), "").is_err(), "{prompt}");
    }
}
