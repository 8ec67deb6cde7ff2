//! Reading a chain's arguments and steps, and placing its faults on lines.

use std::collections::HashMap;

use super::gates::Shared;
use super::tree::{Node, Shape};
use super::values::{Lines, Reader, spells};
use crate::arguments::convert;
use crate::definition::{Argument, ArgumentKind, Definition, Rule, StepDefinition};
use crate::fault::Fault;
use crate::validate::{Part, breaches, check_gate};

/// Bounds the copies that are made of shared gates.
const MAX_GATE_BYTES: usize = 4 * super::MAX_BYTES;

const KINDS: [(&str, ArgumentKind); 12] = [
    ("string", ArgumentKind::String),
    ("integer", ArgumentKind::Integer),
    ("number", ArgumentKind::Number),
    ("boolean", ArgumentKind::Boolean),
    ("array", ArgumentKind::Array),
    ("object", ArgumentKind::Object),
    ("text", ArgumentKind::String),
    ("int", ArgumentKind::Integer),
    ("float", ArgumentKind::Number),
    ("bool", ArgumentKind::Boolean),
    ("list", ArgumentKind::Array),
    ("map", ArgumentKind::Object),
];

#[derive(Default)]
struct ChainReader<'a> {
    reader: Reader,
    shared: Vec<Shared>,
    lines: HashMap<Part, Lines>,
    prompts: HashMap<Part, &'a Node>,
    gate_bytes: usize,
}

/// As much of the chain as can be read, and every fault. `source` is the text that `root` came from.
pub(super) fn read(root: &Node, source: &str, default_name: &str) -> (Definition, Vec<Fault>) {
    let mut chain = ChainReader::default();
    let definition = chain.definition(root, default_name);
    let mut faults = chain.reader.faults;
    if !matches!(root.shape, Shape::Map(_)) {
        return (definition, faults);
    }
    for breach in breaches(&definition) {
        let in_prompt = breach
            .offset
            .and_then(|offset| line_within(chain.prompts.get(&breach.part)?, offset, source));
        let line = in_prompt.or_else(|| line_of(chain.lines.get(&breach.part)?, &breach.key));
        faults.push(Fault::new(line, breach.message));
    }
    for Shared { name, gate, .. } in chain.shared.iter().filter(|shared| !shared.used) {
        let Some((gate, lines)) = gate else { continue };
        for (key, message) in check_gate(gate) {
            faults.push(Fault::new(line_of(lines, &key), format!("gate `{name}`: {message}")));
        }
    }
    (definition, faults)
}

impl<'a> ChainReader<'a> {
    fn definition(&mut self, root: &'a Node, default_name: &str) -> Definition {
        let fields = self.reader.fields(
            root,
            "a chain",
            &["name", "description", "args", "steps", "gates", "metadata"],
        );
        self.lines.insert(Part::Chain, fields.lines());
        let mut definition = Definition {
            replaces_built_in: false,
            name: self
                .reader
                .name(&fields, "name")
                .unwrap_or_else(|| default_name.into())
                .to_lowercase(),
            description: self.reader.text(&fields, "description"),
            metadata: self.reader.data(&fields, "metadata"),
            ..Definition::default()
        };
        for item in fields.get("args").into_iter().flat_map(Node::items) {
            self.arguments(item, &mut definition.args);
        }
        self.shared =
            fields.get("gates").map(|node| self.reader.shared_gates(node)).unwrap_or_default();
        for node in fields.get("steps").into_iter().flat_map(Node::items) {
            let step = self.step(node, &definition.steps);
            definition.steps.push(step);
        }
        definition
    }

    /// Reads a bare name, or a map of names to their declarations.
    fn arguments(&mut self, node: &Node, args: &mut Vec<Argument>) {
        if let Some(name) = node.as_text() {
            self.lines
                .insert(Part::Argument(args.len()), Lines::from([(String::new(), node.line)]));
            args.push(Argument { name: name.trim().into(), ..Argument::default() });
            return;
        }
        for pair in self.reader.pairs(node, "`args`") {
            let reader = &mut self.reader;
            reader.context = format!("argument `{}`: ", pair.key);
            let keys = [
                "type",
                "required",
                "default",
                "description",
                "choices",
                "pattern",
                "min_length",
                "max_length",
            ];
            let fields =
                reader.fields(&pair.value, "its declaration, such as `{required: true}`,", &keys);
            let kind = reader.choice(fields.get("type"), "type", &KINDS);
            // A value that does not fit is kept as it is, for validation to report.
            let typed =
                |node: &Node| convert(kind, node.to_json()).unwrap_or_else(|_| node.to_json());
            let mut lines = fields.lines();
            lines.insert(String::new(), pair.line);
            self.lines.insert(Part::Argument(args.len()), lines);
            args.push(Argument {
                name: pair.key.trim().into(),
                description: reader.text(&fields, "description"),
                kind,
                required: reader.flag(&fields, "required").unwrap_or(false),
                default: fields.get("default").map(typed),
                choices: fields
                    .get("choices")
                    .into_iter()
                    .flat_map(Node::items)
                    .map(typed)
                    .collect(),
                pattern: reader.text(&fields, "pattern"),
                min_length: reader.count(&fields, "min_length"),
                max_length: reader.count(&fields, "max_length"),
            });
        }
        self.reader.context.clear();
    }

    fn step(&mut self, node: &'a Node, earlier: &[StepDefinition]) -> StepDefinition {
        let index = earlier.len();
        let name = name_in(node).map_or_else(|| format!("step{}", index + 1), str::to_owned);
        if let Some(prompt) = node.as_text() {
            self.lines.insert(Part::Step(index), Lines::from([(String::new(), node.line)]));
            self.prompts.insert(Part::Step(index), node);
            return StepDefinition { name, prompt: prompt.into(), ..StepDefinition::default() };
        }
        let reader = &mut self.reader;
        reader.context = format!("step `{name}`: ");
        let fields = reader.fields(
            node,
            "a step",
            &["name", "description", "prompt", "args", "output", "gates"],
        );
        self.lines.insert(Part::Step(index), fields.lines());
        self.prompts.extend(fields.get("prompt").map(|prompt| (Part::Step(index), prompt)));
        let mut step = StepDefinition {
            name: reader.name(&fields, "name").unwrap_or(name),
            description: reader.text(&fields, "description"),
            prompt: reader.text(&fields, "prompt").unwrap_or_default(),
            args: reader.data(&fields, "args"),
            outputs: reader
                .texts(&fields, "output")
                .iter()
                .map(|name| name.trim().to_owned())
                .collect(),
            ..StepDefinition::default()
        };
        let mut gates = Vec::new();
        for node in fields.get("gates").into_iter().flat_map(Node::items) {
            if self.gate_bytes > MAX_GATE_BYTES {
                break;
            }
            let Some((gate, lines)) = reader.gate(node, &mut self.shared) else { continue };
            self.gate_bytes += serde_json::to_vec(&gate).map_or(0, |json| json.len());
            if self.gate_bytes > MAX_GATE_BYTES {
                reader.fault(
                    node.line,
                    "the gates are over 4 MiB with shared ones written out; shorten them",
                );
            }
            gates.push((gate, lines));
        }
        // A person should be asked only once everything else has passed.
        gates.sort_by_key(|(gate, _)| matches!(gate.rule, Rule::Approval(_)));
        for (mut gate, lines) in gates {
            if let Rule::Recheck { step: target, .. } = &mut gate.rule
                && let Some(found) =
                    earlier.iter().find(|other| other.name.eq_ignore_ascii_case(target))
            {
                target.clone_from(&found.name);
            }
            self.lines.insert(Part::Gate(index, step.gates.len()), lines);
            step.gates.push(gate);
        }
        step
    }
}

fn name_in(node: &Node) -> Option<&str> {
    let Shape::Map(pairs) = &node.shape else { return None };
    pairs.iter().find(|pair| spells(&pair.key, "name"))?.value.as_text().map(str::trim)
}

fn line_of(lines: &Lines, key: &str) -> Option<u32> {
    *lines.get(key).or_else(|| lines.get(""))?
}

/// The line of the tag at `offset` in a prompt. YAML folds and unescapes line breaks but leaves
/// braces alone, so counting braces finds the place in every style of text.
fn line_within(prompt: &Node, offset: usize, source: &str) -> Option<u32> {
    let wanted = prompt.as_text()?.bytes().take(offset + 1).filter(|byte| *byte == b'{').count();
    let first = prompt.line?;
    let mut seen = 0;
    let (line, _) =
        (1..).zip(source.lines()).skip_while(|(line, _)| *line < first).find(|(line, text)| {
            let start = if *line == first { prompt.column } else { 0 };
            seen += text.chars().skip(start).filter(|c| *c == '{').count();
            seen >= wanted
        })?;
    Some(line)
}
