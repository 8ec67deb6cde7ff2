//! The part of Nunjucks that claude-prompts' templates use, and their variables.

use std::sync::{Arc, LazyLock};

use minijinja::value::{Enumerator, Object, ObjectRepr, Serde, ValueKind};
use minijinja::{Environment, Error, ErrorKind, Value as Datum};
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{MAX_TEMPLATE_BYTES, references};
use crate::definition::{Definition, StepDefinition};

/// A string, which stays as it is, or something that MiniJinja spells otherwise.
static SPELLING: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    Regex::new(r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[=!]==|\.length\b|\.?\b(?:elseif|null)\b"#)
});

/// What a Nunjucks step sees besides arguments and numbered results.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Bindings {
    /// The values of arguments that nobody gave.
    pub(crate) defaults: Map<String, Value>,
    /// New names, each with the variable that it stands for.
    pub(crate) inputs: Vec<(String, String)>,
    /// The names under which later steps see this one's output.
    pub(crate) outputs: Vec<String>,
}

/// `source` in MiniJinja's spelling. `include` gives the finished text for a `{{ref:id}}`.
pub(crate) fn translate(
    source: &str,
    include: &mut dyn FnMut(&str) -> Result<String, String>,
) -> Result<String, String> {
    let spelling = SPELLING.as_ref().map_err(ToString::to_string)?;
    let (mut text, mut done) = (String::new(), 0);
    for tag in references::tags(source) {
        text.push_str(source.get(done..tag.start()).unwrap_or_default());
        done = tag.end();
        let body = tag.as_str().trim_matches(['{', '}']).split_once(':');
        match body.map(|(kind, id)| (kind.trim(), id.trim())) {
            Some(("ref", id)) => text.push_str(&include(id)?),
            Some(("script", id)) => {
                return Err(format!(
                    "`{{{{script:{id}}}}}` needs script tools, which casebook does not run; pass the value as an argument"
                ));
            }
            _ => text.push_str(&spelling.replace_all(tag.as_str(), respell)),
        }
        if text.len() > MAX_TEMPLATE_BYTES {
            return Err("the prompt is over 64 KiB with what it includes; shorten it".into());
        }
    }
    Ok(text + source.get(done..).unwrap_or_default())
}

fn respell(found: &Captures<'_>) -> String {
    match found.get_match().as_str() {
        "===" => "==",
        "!==" => "!=",
        ".length" => "|length",
        "elseif" => "elif",
        "null" => "none",
        other => other,
    }
    .into()
}

pub(super) fn context(
    definition: &Definition,
    (step, bindings): (&StepDefinition, &Bindings),
    run: &str,
    args: &Map<String, Value>,
    outputs: &[String],
) -> Value {
    let mut own = bindings.defaults.clone();
    own.extend(args.clone());
    own.extend(step.args.clone());
    let results: Map<_, _> =
        (1..).zip(outputs).map(|(number, text)| (format!("{number}"), json!(text))).collect();
    let mut all = json!({
        "input": own, "currentStepArgs": own,
        "previous_step_output": outputs.last(), "previous_step_result": outputs.last(),
        "step_results": results, "previous_step_results": results,
        "chain_id": format!("chain-{run}"), "chain_run_id": run,
        "current_step": outputs.len() + 1, "total_steps": definition.steps.len(),
        "execution_order": Vec::from_iter(1..=outputs.len()),
        "chain_metadata": {
            "name": definition.name, "description": definition.description,
            "totalSteps": definition.steps.len(), "currentStep": outputs.len() + 1,
        },
    })
    .as_object()
    .cloned()
    .unwrap_or_default();
    // At the first step `default` must find these undefined.
    all.retain(|_, value| !value.is_null());
    all.extend(own);
    for (number, (done, output)) in (1..).zip(definition.steps.iter().zip(outputs)) {
        let names = done.nunjucks.iter().flat_map(|earlier| earlier.outputs.clone());
        all.extend(names.chain([format!("step{number}_result")]).map(|name| (name, json!(output))));
    }
    let mapped = bindings.inputs.iter();
    let mapped: Vec<_> = mapped
        .filter_map(|(name, source)| Some((name.clone(), all.get(source)?.clone())))
        .collect();
    all.extend(mapped);
    Value::Object(all)
}

/// An empty list or map, which JavaScript holds to be true.
#[derive(Debug)]
struct Empty(ObjectRepr);

impl Object for Empty {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        self.0
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Empty
    }

    fn is_true(self: &Arc<Self>) -> bool {
        true
    }
}

pub(super) fn datum(value: &Value) -> Datum {
    match value {
        Value::Array(items) if items.is_empty() => Datum::from_object(Empty(ObjectRepr::Seq)),
        Value::Object(map) if map.is_empty() => Datum::from_object(Empty(ObjectRepr::Map)),
        Value::Array(items) => Datum::from(items.iter().map(datum).collect::<Vec<_>>()),
        Value::Object(map) => {
            Datum::from_pairs(map.iter().map(|(key, value)| (key.as_str(), datum(value))))
        }
        scalar => Datum::from(Serde(scalar)),
    }
}

pub(super) fn extend(environment: &mut Environment<'static>) {
    environment.set_formatter(|output, state, value| {
        minijinja::escape_formatter(output, state, &printed(value).into())
    });
    environment.add_filter("length", |value: &Datum| value.len().unwrap_or(0));
    environment.add_filter("trim", |value: &Datum| printed(value).trim().to_owned());
    environment.add_filter("dump", dump);
    environment.set_unknown_method_callback(|state, value, method, args| {
        let part = args.first().and_then(Datum::as_str);
        Ok(match (method, value.as_str(), part) {
            ("toUpperCase", Some(text), _) => text.to_uppercase().into(),
            ("toLowerCase", Some(text), _) => text.to_lowercase().into(),
            ("trim", Some(text), _) => text.trim().into(),
            ("includes", Some(text), Some(part)) => text.contains(part).into(),
            ("startsWith", Some(text), Some(part)) => text.starts_with(part).into(),
            ("endsWith", Some(text), Some(part)) => text.ends_with(part).into(),
            ("includes", None, _) => {
                value.try_iter()?.any(|item| Some(&item) == args.first()).into()
            }
            ("split" | "join", ..) => {
                state.apply_filter(method, &[value.clone(), part.unwrap_or(",").into()])?
            }
            _ => return Err(ErrorKind::UnknownMethod.into()),
        })
    });
}

fn dump(value: &Datum, indent: Option<usize>) -> Result<String, Error> {
    let json = match indent {
        _ if value.is_undefined() => Ok(String::new()),
        None | Some(0) => serde_json::to_string(value),
        Some(_) => serde_json::to_string_pretty(value),
    };
    json.map_err(|error| Error::new(ErrorKind::InvalidOperation, error.to_string()))
}

/// As JavaScript prints it, except that a map shows its members.
fn printed(value: &Datum) -> String {
    match value.kind() {
        ValueKind::None | ValueKind::Undefined => String::new(),
        ValueKind::Bool => value.is_true().to_string(),
        ValueKind::Seq | ValueKind::Iterable => {
            let items = value.try_iter().into_iter().flatten();
            items.map(|item| printed(&item)).collect::<Vec<_>>().join(",")
        }
        ValueKind::Map => serde_json::to_string(value).unwrap_or_default(),
        _ => value.to_string(),
    }
}
