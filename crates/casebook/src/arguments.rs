//! Makes what callers really send fit a schema, or says what is wrong with it.
//!
//! Hosts send numbers, lists and objects as strings, models send one value for a list and `null`
//! for nothing, and a command line has only strings.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::failure::{Failure, Outcome};
use crate::schema::{choices, kind, properties};

/// No argument is a count of anything near this large.
const MAX_INTEGER: f64 = u32::MAX as f64;
const MAX_ITEMS: usize = 10_000;

pub(crate) fn parse<T: DeserializeOwned>(schema: &Value, arguments: Value) -> Outcome<T> {
    serde_json::from_value(fit(schema, arguments, "")?)
        .map_err(|error| Failure::new(format!("the arguments do not fit: {error}")))
}

/// `value` in the form that `schema` asks for. `path` names it in messages.
pub(crate) fn fit(schema: &Value, value: Value, path: &str) -> Outcome<Value> {
    // The value itself is not quoted: it may be a secret, or megabytes long.
    let wrong = |wanted: &str| match path {
        "" => Failure::new(format!("the arguments must be {wanted}")),
        path => Failure::new(format!("`{path}` must be {wanted}")),
    };
    let text = match &value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    };
    match kind(schema) {
        "string" if choices(schema).is_empty() => {
            text.map(Value::from).ok_or_else(|| wrong("a string"))
        }
        "string" => {
            let choices = choices(schema);
            let given = normal(&text.unwrap_or_default());
            let found = choices.iter().find(|choice| normal(choice) == given);
            found.map(|choice| json!(choice)).ok_or_else(|| {
                wrong(&format!("one of: {}{}", choices.join(", "), suggestion(&given, &choices)))
            })
        }
        "boolean" => match text.as_deref().map(normal).as_deref() {
            Some("true" | "yes" | "on" | "1") => Ok(true.into()),
            Some("false" | "no" | "off" | "0") => Ok(false.into()),
            _ => Err(wrong("true or false")),
        },
        "integer" => {
            let number = text.and_then(|text| text.trim().parse::<f64>().ok());
            let least = schema["minimum"].as_f64().unwrap_or(0.0).min(0.0);
            let fits =
                |number: &f64| number.fract() == 0.0 && (least..=MAX_INTEGER).contains(number);
            let number = number.filter(fits).map(|number| json!(number as i64));
            number.ok_or_else(|| wrong(&format!("a whole number from {least} to {MAX_INTEGER}")))
        }
        "number" => {
            let number = text.and_then(|text| text.trim().parse::<f64>().ok());
            number
                .filter(|number| number.is_finite())
                .map(Value::from)
                .ok_or_else(|| wrong("a number"))
        }
        "array" => {
            let items = match value {
                Value::Array(items) => items,
                Value::String(text) => as_list(text),
                one => vec![one],
            };
            if items.len() > MAX_ITEMS {
                return Err(wrong(&format!("a list of at most {MAX_ITEMS} items")));
            }
            let items = items.into_iter().filter(|item| !item.is_null());
            items.map(|item| fit(&schema["items"], item, path)).collect()
        }
        "object" => {
            let members = as_object(schema, value).ok_or_else(|| wrong("an object"))?;
            fit_members(schema, members, path)
        }
        _ => Ok(value),
    }
}

/// `["a", "b"]` is a list sent as a string, but `[1, 2]` or `[x]` may well be one expression.
fn as_list(text: String) -> Vec<Value> {
    match serde_json::from_str::<Vec<Value>>(&text) {
        Ok(items) if items.iter().all(|item| item.is_string() || item.is_object()) => items,
        _ => vec![text.into()],
    }
}

fn as_object(schema: &Value, value: Value) -> Option<Map<String, Value>> {
    let is_map = schema["additionalProperties"].is_object();
    match value {
        Value::Object(members) => Some(members),
        Value::Null => Some(Map::new()),
        Value::String(text) if text.trim_start().starts_with('{') => {
            serde_json::from_str(&text).ok()
        }
        Value::String(text) if is_map => {
            let (name, value) = text.split_once('=')?;
            Some(Map::from_iter([(name.to_owned(), value.into())]))
        }
        Value::Array(parts) if is_map => {
            let parts: Option<Vec<_>> =
                parts.into_iter().map(|part| as_object(schema, part)).collect();
            Some(parts?.into_iter().flatten().collect())
        }
        // A bare value stands for the one member that is required, as a location for a breakpoint.
        Value::String(text) => match schema["required"].as_array()?.as_slice() {
            [Value::String(only)] => Some(Map::from_iter([(only.clone(), text.into())])),
            _ => None,
        },
        _ => None,
    }
}

fn fit_members(schema: &Value, members: Map<String, Value>, path: &str) -> Outcome<Value> {
    let inside =
        |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    let mut fitted = Map::new();
    for (given, value) in members {
        let exact = schema["properties"].get(&given).map(|member| (given.as_str(), member));
        let known =
            exact.or_else(|| properties(schema).find(|(name, _)| normal(name) == normal(&given)));
        let (name, member) = match (known, &schema["additionalProperties"]) {
            (Some(known), _) => known,
            (None, any @ Value::Object(_)) => (given.as_str(), any),
            (None, _) => {
                let names: Vec<_> = properties(schema).map(|(name, _)| name).collect();
                return Err(Failure::new(format!(
                    "unknown name `{}`{}; the names are: {}",
                    core_store::shorten(&inside(&given), 80),
                    suggestion(&given, &names),
                    names.join(", ")
                )));
            }
        };
        let is_plain_text = matches!(kind(member), "string" | "any") && choices(member).is_empty();
        if value.is_null() || (!is_plain_text && (value == "" || value == "null")) {
            continue;
        }
        if fitted.insert(name.to_owned(), fit(member, value, &inside(name))?).is_some() {
            return Err(Failure::new(format!("`{}` is given twice; keep one", inside(name))));
        }
    }
    let mut required =
        schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    match required.find(|name| !fitted.contains_key(*name)) {
        Some(name) => {
            let choices = choices(&schema["properties"][name]).join(", ");
            let hint = if choices.is_empty() {
                String::new()
            } else {
                format!("; give one of: {choices}")
            };
            Err(Failure::new(format!("`{}` is required{hint}", inside(name))))
        }
        None => Ok(fitted.into()),
    }
}

/// Takes out the members that `schema` lacks, and names each with the nearest that it has.
pub(crate) fn remove_unknown(schema: &Value, members: &mut Map<String, Value>) -> Vec<String> {
    let names: Vec<_> = properties(schema).map(|(name, _)| name).collect();
    let mut unknown = Vec::new();
    members.retain(|given, _| {
        let is_known = names.iter().any(|name| normal(name) == normal(given));
        if !is_known {
            let shown = core_store::shorten(given, 80);
            unknown.push(format!("`{}`{}", shown.escape_debug(), suggestion(given, &names)));
        }
        is_known
    });
    unknown
}

/// `waitMs`, `wait-ms` and `WAIT_MS` are all `wait_ms`.
fn normal(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', '-'], "")
}

/// ` (did you mean …?)`, or nothing if no name is near.
pub(crate) fn suggestion(given: &str, names: &[&str]) -> String {
    let given: String = normal(given).chars().take(64).collect();
    let likeness = |name: &str| {
        let name = normal(name);
        let overlaps = given.len() > 2 && (given.contains(&name) || name.contains(&given));
        strsim::jaro_winkler(&given, &name) + if overlaps { 0.75 } else { 0.0 }
    };
    let nearest = names.iter().max_by(|one, other| likeness(one).total_cmp(&likeness(other)));
    let nearest = nearest.filter(|name| likeness(name) > 0.7);
    nearest.map(|name| format!(" (did you mean `{name}`?)")).unwrap_or_default()
}
