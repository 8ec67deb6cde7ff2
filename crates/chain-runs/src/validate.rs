//! The rules that a definition must keep, however it was made.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::arguments::{canonical, convert};
use crate::content::{compile, compile_for_value};
use crate::definition::{Argument, Definition, Gate, Mode, Rule, Source, StepDefinition};
use crate::fault::{Fault, unknown};
use crate::template;

const MAX_STEPS: usize = 100;
const MAX_ARGUMENTS: usize = 100;
const MAX_GATES: usize = 20;
const MAX_PATTERNS: usize = 50;
const MAX_ATTEMPTS: u32 = 100;
const MAX_TIMEOUT_SECONDS: u64 = 3600;
const MAX_NAME: usize = 64;

/// A template tag that uses one of our namespaces. Other tools' `{{.Id}}` does not match.
static SPLICE: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    Regex::new(
        r"\{[{%](?:[^}]*[^}\w.$])?(?:(?:args|steps|outputs|previous|step|chain)[.\[]|(?:args|order)\s*[|}])",
    )
});

/// The part of a definition that a breach is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    Chain,
    Argument(usize),
    Step(usize),
    Gate(usize, usize),
}

/// A broken rule, in terms that the parser can turn into a line.
#[derive(Debug)]
pub(crate) struct Breach {
    pub(crate) part: Part,
    /// The key within the part; `required.1` for an item of a list.
    pub(crate) key: String,
    /// For a prompt, the byte at which it goes wrong.
    pub(crate) offset: Option<usize>,
    pub(crate) message: String,
}

/// Keys, each with what is wrong under it.
type Findings = Vec<(String, String)>;

impl Definition {
    /// What is wrong with a definition that was built or edited in code.
    pub(crate) fn faults(&self) -> Vec<Fault> {
        breaches(self).into_iter().map(|breach| Fault::new(None, breach.message)).collect()
    }
}

pub(crate) fn breaches(definition: &Definition) -> Vec<Breach> {
    let mut all = Vec::new();
    let mut in_prompts = Vec::new();
    let mut add = |part, context: &str, findings: Findings| {
        all.extend(findings.into_iter().map(|(key, message)| Breach {
            part,
            key,
            offset: None,
            message: format!("{context}{message}"),
        }));
    };
    add(Part::Chain, "", check_chain(definition));
    for (index, argument) in definition.args.iter().enumerate().take(MAX_ARGUMENTS) {
        let context = format!("argument `{}`: ", argument.name);
        add(
            Part::Argument(index),
            &context,
            check_argument(argument, definition.args.split_at(index).0),
        );
    }
    let mut has_runaway = false;
    for (index, step) in definition.steps.iter().enumerate().take(MAX_STEPS) {
        let earlier = definition.steps.split_at(index).0;
        let context = format!("step `{}`: ", step.name);
        add(Part::Step(index), &context, check_step(step, earlier));
        for (position, gate) in step.gates.iter().enumerate().take(MAX_GATES) {
            add(Part::Gate(index, position), &context, check_gate(gate));
            let recheck = check_recheck(gate, earlier).map(|message| ("rule".into(), message));
            add(Part::Gate(index, position), &context, Vec::from_iter(recheck));
        }
        // Each prompt over the limit costs all of its time, so only the first is found.
        let findings = match has_runaway {
            true => Vec::new(),
            false => template::check(definition, step, earlier).unwrap_or_else(|cause| {
                has_runaway = true;
                vec![(None, cause)]
            }),
        };
        in_prompts.extend(findings.into_iter().map(|(offset, message)| Breach {
            part: Part::Step(index),
            key: "prompt".into(),
            offset,
            message: format!("{context}{message}"),
        }));
    }
    all.extend(in_prompts);
    all
}

fn check_chain(definition: &Definition) -> Findings {
    let mut found = Findings::new();
    let name = &definition.name;
    if !is_name(name) || *name != name.to_lowercase() {
        let rule = format!("up to {MAX_NAME} lower-case letters, digits, `_` and `-`");
        found.push(("name".into(), format!("`{name}` cannot name a chain; set `name` to {rule}")));
    }
    match definition.steps.len() {
        0 => found.push(("steps".into(), "a chain needs `steps`, with at least one step".into())),
        1..=MAX_STEPS => {}
        count => found.push((
            "steps".into(),
            format!("there are {count} steps, and the limit is {MAX_STEPS}"),
        )),
    }
    if definition.args.len() > MAX_ARGUMENTS {
        found.push((
            "args".into(),
            format!("there are too many arguments; the limit is {MAX_ARGUMENTS}"),
        ));
    }
    found
}

fn check_argument(argument: &Argument, earlier: &[Argument]) -> Findings {
    let mut found = Findings::new();
    // It becomes part of an environment variable's name.
    if !is_name(&argument.name) || !argument.name.is_ascii() {
        found.push((
            "name".into(),
            format!("a name is up to {MAX_NAME} ASCII letters, digits, `_` and `-`"),
        ));
    }
    if earlier.iter().any(|other| canonical(&other.name) == canonical(&argument.name)) {
        found.push(("name".into(), "it is declared twice".into()));
    }
    if let Some(Err(error)) = argument.pattern.as_deref().map(compile_for_value) {
        found.push(("pattern".into(), error));
    }
    found.extend(check_lengths(argument.min_length, argument.max_length));
    let misfits =
        argument.choices.iter().filter_map(|choice| convert(argument.kind, choice.clone()).err());
    found
        .extend(misfits.map(|error| ("choices".into(), format!("a choice does not fit: {error}"))));
    if found.is_empty()
        && let Some(Err(error)) = argument.default.clone().map(|default| argument.accept(default))
    {
        found.push(("default".into(), format!("the default does not fit: {error}")));
    }
    found
}

fn check_step(step: &StepDefinition, earlier: &[StepDefinition]) -> Findings {
    let mut found = Findings::new();
    // A call may give a step by its number, so a name must not look like one.
    if !is_name(&step.name) || step.name.chars().all(|c| c.is_ascii_digit()) {
        let message =
            format!("a name is up to {MAX_NAME} letters, digits, `_` and `-`, and not a number");
        found.push(("name".into(), message));
    }
    if earlier.iter().any(|other| other.name.to_lowercase() == step.name.to_lowercase()) {
        found.push(("name".into(), "an earlier step has the same name; rename one".into()));
    }
    if step.prompt.trim().is_empty() {
        found.push(("prompt".into(), "it needs a `prompt`".into()));
    }
    let mut taken: HashSet<_> = earlier.iter().flat_map(|other| &other.outputs).collect();
    for output in &step.outputs {
        if !is_name(output) {
            found.push((
                "output".into(),
                format!("`{output}` cannot name an output; use letters, digits, `_` and `-`"),
            ));
        } else if !taken.insert(output) {
            found.push((
                "output".into(),
                format!("the output name `{output}` is used twice; rename one"),
            ));
        }
    }
    if step.gates.len() > MAX_GATES {
        found.push((
            "gates".into(),
            format!("it has {} gates, and the limit is {MAX_GATES}", step.gates.len()),
        ));
    }
    let mut names = HashSet::new();
    for name in step.gates.iter().filter_map(|gate| gate.name.as_ref()) {
        if !names.insert(name.to_lowercase()) {
            found.push((
                "gates".into(),
                format!("it has two gates named `{name}`; rename or remove one"),
            ));
        }
    }
    if !step.gates.is_sorted_by_key(|gate| matches!(gate.rule, Rule::Approval(_))) {
        found.push(("gates".into(), "approvals must come after its other gates".into()));
    }
    found
}

/// The rules for a gate that hold wherever it is used.
pub(crate) fn check_gate(gate: &Gate) -> Findings {
    let mut found = Findings::new();
    let mut add = |key: &str, message: &str| found.push((key.to_owned(), message.to_owned()));
    if !(1..=MAX_ATTEMPTS).contains(&gate.attempts) {
        add("attempts", &format!("`attempts` must be from 1 to {MAX_ATTEMPTS}"));
    }
    if let Rule::Command { timeout_seconds, .. } | Rule::Recheck { timeout_seconds, .. } =
        &gate.rule
        && !(1..=MAX_TIMEOUT_SECONDS).contains(timeout_seconds)
    {
        add("timeout", "`timeout` must be from 1 second to 1 hour");
    }
    match &gate.rule {
        Rule::Review(text) | Rule::Command { line: text, .. } if text.trim().is_empty() => {
            add("rule", &format!("`{}` is empty; say what is to be checked", gate.rule.kind()));
        }
        Rule::Command { line, .. } if line.contains('\0') => {
            add("rule", "a command cannot hold a NUL character")
        }
        Rule::Command { line, .. } if SPLICE.as_ref().is_ok_and(|splice| splice.is_match(line)) => {
            add(
                "rule",
                "a command is not a template; use \"$CASEBOOK_ARG_NAME\", \"$CASEBOOK_OUTPUT\" or stdin",
            );
        }
        Rule::Content(content) => {
            if *content == Default::default() {
                add(
                    "rule",
                    "`content` needs `min_length`, `max_length`, `required` or `forbidden`",
                );
            }
            for (key, patterns) in
                [("required", &content.required), ("forbidden", &content.forbidden)]
            {
                if patterns.len() > MAX_PATTERNS {
                    add(
                        "rule",
                        &format!("`{key}` has too many patterns; the limit is {MAX_PATTERNS}"),
                    );
                }
                for (index, pattern) in patterns.iter().enumerate().take(MAX_PATTERNS) {
                    let empty = pattern
                        .is_empty()
                        .then(|| "an empty pattern matches anything; remove it".into());
                    if let Some(error) = empty.or_else(|| compile(pattern).err()) {
                        add(&format!("{key}.{index}"), &error);
                    }
                }
            }
            found.extend(check_lengths(content.min_length, content.max_length));
        }
        Rule::Approval(_) => {
            if gate.mode != Mode::Blocking {
                add("mode", "an approval is always blocking; remove `mode`");
            }
            if gate.skippable {
                add("skippable", "an approval cannot be skipped; remove `skippable`");
            }
        }
        _ => {}
    }
    found
}

fn check_recheck(gate: &Gate, earlier: &[StepDefinition]) -> Option<String> {
    let Rule::Recheck { step, .. } = &gate.rule else { return None };
    let Some(target) = earlier.iter().find(|other| other.name == *step) else {
        let names: Vec<_> = earlier.iter().map(|other| other.name.as_str()).collect();
        return Some(format!("`recheck` names an {}", unknown("earlier step", step, &names)));
    };
    let takes_runs = |gate: &Gate| {
        gate.mode == Mode::Blocking
            && matches!(gate.rule, Rule::Evidence { source: Source::Any | Source::Run, .. })
    };
    (!target.gates.iter().any(takes_runs))
        .then(|| format!("step `{step}` has nothing to recheck; give it a blocking `evidence` gate for a probe or test"))
}

fn check_lengths(min: Option<usize>, max: Option<usize>) -> Option<(String, String)> {
    (min? > max?).then(|| ("min_length".into(), "`min_length` is greater than `max_length`".into()))
}

fn is_name(name: &str) -> bool {
    (1..=MAX_NAME).contains(&name.chars().count())
        && !name.starts_with('-')
        && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'))
}
