//! Checking that the names in a template will exist when it is rendered.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::Finding;
use crate::definition::{Definition, StepDefinition};
use crate::fault::unknown;

const NAMESPACES: [&str; 7] = ["args", "steps", "outputs", "previous", "step", "order", "chain"];

/// Raw blocks and comments, or else a tag, which is captured.
static TAG: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    Regex::new(r"(?s)\{%[-+\s]*raw\b.*?endraw[-+\s]*%\}|\{#.*?#\}|(\{\{.*?\}\}|\{%.*?%\})")
});
/// A string, or else a path such as `steps["write-notes"].output`, which is captured.
static PATH: LazyLock<Result<Regex, regex::Error>> =
    LazyLock::new(|| Regex::new(r#""[^"]*"|'[^']*'|(\w+(?:\.\w+|\["[\w-]+"\]|\['[\w-]+'\])*)"#));
/// A string, or else the name of a filter, which is captured.
static FILTER: LazyLock<Result<Regex, regex::Error>> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\|\s*(\w+)"#));

/// `paths` are the template's free variables as the engine reports them: dotted, without
/// positions, and ending at the first subscript. The text supplies the rest.
pub(super) fn check(
    definition: &Definition,
    step: &StepDefinition,
    earlier: &[StepDefinition],
    paths: HashSet<String>,
) -> Vec<Finding> {
    let mut places: BTreeMap<String, Vec<Option<usize>>> = BTreeMap::new();
    for (offset, written) in find_in_tags(&PATH, &step.prompt) {
        if written.split('[').next().is_some_and(|dotted| paths.contains(dotted)) {
            let path = written.replace('[', ".").replace(['"', '\'', ']'], "");
            places.entry(path).or_default().push(Some(offset));
        }
    }
    for path in paths {
        places.entry(path).or_insert_with(|| vec![None]);
    }
    let mut findings = Vec::new();
    for (path, offsets) in places {
        if let Some(message) = misnomer(definition, step, earlier, &path) {
            findings.extend(offsets.into_iter().map(|offset| (offset, message.clone())));
        }
    }
    findings
}

pub(super) fn tags(prompt: &str) -> impl Iterator<Item = regex::Match<'_>> {
    TAG.iter().flat_map(move |tag| tag.captures_iter(prompt)).filter_map(|found| found.get(1))
}

pub(super) fn filters(prompt: &str) -> Vec<(usize, &str)> {
    find_in_tags(&FILTER, prompt)
}

fn find_in_tags<'a>(
    pattern: &Result<Regex, regex::Error>,
    prompt: &'a str,
) -> Vec<(usize, &'a str)> {
    let Ok(pattern) = pattern else { return Vec::new() };
    tags(prompt)
        .flat_map(|tag| {
            let names = pattern.captures_iter(tag.as_str()).filter_map(|found| found.get(1));
            names.map(move |name| (tag.start() + name.start(), name.as_str()))
        })
        .collect()
}

fn misnomer(
    definition: &Definition,
    step: &StepDefinition,
    earlier: &[StepDefinition],
    path: &str,
) -> Option<String> {
    let parts: Vec<_> = path.split('.').collect();
    let among = |what: &str, name: &str, known: &[&str]| {
        if known.contains(&name) {
            return None;
        }
        let hyphenated = known
            .iter()
            .find(|known| known.strip_prefix(name).is_some_and(|rest| rest.starts_with('-')));
        Some(match hyphenated {
            Some(full) => {
                format!("a template reads `-` as minus; write `[\"{full}\"]` in place of `.{full}`")
            }
            None => format!("`{path}`: {}", unknown(what, name, known)),
        })
    };
    let args: Vec<_> = definition.args.iter().map(|argument| argument.name.as_str()).collect();
    match *parts.as_slice() {
        ["args", name, ..] if !args.is_empty() => among("argument", name, &args),
        ["steps", name, ref rest @ ..] => {
            let names: Vec<_> = earlier.iter().map(|step| step.name.as_str()).collect();
            if !names.contains(&name) && definition.steps.iter().any(|step| step.name == name) {
                return Some(format!(
                    "`{path}`: step `{name}` is not earlier, so it has no output yet"
                ));
            }
            among("earlier step", name, &names)
                .or_else(|| among("field", rest.first()?, &["output", "number"]))
        }
        ["outputs", name, ..] => {
            let names: Vec<_> =
                earlier.iter().flat_map(|step| &step.outputs).map(String::as_str).collect();
            among("earlier output", name, &names)
        }
        ["previous", field, ..] => among("field", field, &["output", "name"]),
        ["step", "args", name, ..] => {
            among("step argument", name, &step.args.keys().map(String::as_str).collect::<Vec<_>>())
        }
        ["step", field, ..] => among("field", field, &["number", "name", "args", "total"]),
        ["chain", field, ..] => {
            among("field", field, &["name", "run", "description", "total_steps", "metadata"])
        }
        [name, ..] if !NAMESPACES.contains(&name) && args.contains(&name) => {
            Some(format!("`{name}` is an argument; write `args.{name}`"))
        }
        [name, ..] => among("namespace", name, &NAMESPACES),
        [] => None,
    }
}
