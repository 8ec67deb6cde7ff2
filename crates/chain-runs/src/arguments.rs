//! Fitting the arguments of a call to those that a chain declares.

use core_store::shorten;
use serde_json::{Map, Value};

use crate::content::{compile_for_value, length_breach};
use crate::definition::{Argument, ArgumentKind, Definition};
use crate::fault::unknown;

const MAX_BYTES: usize = 64 * 1024;

impl Definition {
    /// The arguments of a run: `given` in their declared types, with defaults filled in. A chain
    /// that declares no arguments takes any. The error names every argument that does not fit.
    #[doc(hidden)]
    pub fn bind(&self, given: Map<String, Value>) -> Result<Map<String, Value>, String> {
        within_limit(&given)?;
        if self.args.is_empty() {
            return Ok(given);
        }
        let names: Vec<_> = self.args.iter().map(|argument| argument.name.as_str()).collect();
        let mut errors = Vec::new();
        let mut values = Map::new();
        for (name, value) in given {
            let key = canonical(&name);
            if !names.iter().any(|known| canonical(known) == key) {
                errors.push(unknown("argument", &name, &names));
            } else if values.insert(key, value).is_some() {
                errors.push(format!("argument `{name}` is given twice"));
            }
        }
        let mut bound = Map::new();
        for argument in &self.args {
            let name = &argument.name;
            let value = values.remove(&canonical(name)).filter(|value| !argument.is_blank(value));
            match value.or_else(|| argument.default.clone()).map(|value| argument.accept(value)) {
                Some(Ok(value)) => drop(bound.insert(name.clone(), value)),
                Some(Err(error)) => errors.push(format!("argument `{name}`: {error}")),
                None if argument.required => {
                    let meaning = argument.description.as_ref().map(|text| format!(" ({text})"));
                    errors.push(format!(
                        "argument `{name}` is required{}",
                        meaning.unwrap_or_default()
                    ));
                }
                None => {}
            }
        }
        if !errors.is_empty() {
            return Err(shorten(&errors.join("; "), 2000).into_owned());
        }
        within_limit(&bound).map(|()| bound)
    }
}

impl Argument {
    /// `value` in this argument's type, if it meets the constraints.
    pub(crate) fn accept(&self, value: Value) -> Result<Value, String> {
        let mut value = convert(self.kind, value)?;
        if !self.choices.is_empty() {
            let text = text_of(&value);
            let choices = || self.choices.iter();
            let choice = choices()
                .find(|choice| text_of(choice) == text)
                .or_else(|| choices().find(|choice| same_choice(choice, &value)))
                .ok_or_else(|| {
                    let choices = choices().map(text_of).collect::<Vec<_>>().join(", ");
                    format!("wanted one of {choices}, found `{}`", shorten(&text, 80))
                })?;
            value = convert(self.kind, choice.clone())?;
        }
        let text = text_of(&value);
        if let Some(breach) = length_breach(&text, self.min_length, self.max_length) {
            return Err(breach);
        }
        match &self.pattern {
            Some(pattern) if !compile_for_value(pattern)?.is_match(&text) => {
                Err(format!("wanted a match for `{pattern}`, found `{}`", shorten(&text, 80)))
            }
            _ => Ok(value),
        }
    }

    /// Forms send empty text for a field that was left alone. Only optional free text can mean it.
    fn is_blank(&self, value: &Value) -> bool {
        let free_text = !self.required
            && matches!(self.kind, None | Some(ArgumentKind::String))
            && self.choices.is_empty()
            && self.pattern.is_none()
            && self.min_length.is_none();
        value.is_null() || !free_text && value.as_str().is_some_and(|text| text.trim().is_empty())
    }
}

/// The spelling under which two names are the same.
pub(crate) fn canonical(name: &str) -> String {
    name.trim().to_lowercase().replace(['-', ' '], "_")
}

/// Reads the usual words for true and false.
pub(crate) fn truth(text: &str) -> Option<bool> {
    match text.trim().to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// `value` as a `kind`, where that loses nothing.
pub(crate) fn convert(kind: Option<ArgumentKind>, value: Value) -> Result<Value, String> {
    let Some(kind) = kind else { return Ok(value) };
    let text = text_of(&value);
    let json = || serde_json::from_str::<Value>(&text).ok();
    let integer = || text.trim().parse::<i64>().ok().map(Value::from);
    let float = || text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
    // Beyond this a float no longer holds every whole number.
    let whole = |number: &f64| number.fract() == 0.0 && number.abs() < 9e15;
    let (wanted, converted) = match kind {
        ArgumentKind::String => {
            ("text", (!value.is_array() && !value.is_object()).then(|| text.as_str().into()))
        }
        ArgumentKind::Integer => (
            "a whole number",
            integer().or_else(|| float().filter(whole).map(|number| (number as i64).into())),
        ),
        ArgumentKind::Number => ("a number", integer().or_else(|| float().map(Value::from))),
        ArgumentKind::Boolean => ("true or false", truth(&text).map(Value::from)),
        ArgumentKind::Array if text.trim_start().starts_with('[') => ("a JSON list", json()),
        ArgumentKind::Array => ("a list", Some(Value::Array(vec![value]))),
        ArgumentKind::Object => ("a JSON object", json().filter(Value::is_object)),
    };
    converted.ok_or_else(|| format!("wanted {wanted}, found `{}`", shorten(&text, 80)))
}

fn same_choice(choice: &Value, value: &Value) -> bool {
    choice.as_f64().is_some_and(|number| value.as_f64() == Some(number))
        || text_of(choice).to_lowercase() == text_of(value).trim().to_lowercase()
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn within_limit(args: &Map<String, Value>) -> Result<(), String> {
    let size = serde_json::to_vec(args).map_err(|error| error.to_string())?.len();
    if size > MAX_BYTES {
        return Err(format!(
            "the arguments take {size} bytes, and the limit is 64 KiB; pass a file's path instead"
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const ARGS: &str = "{version: {type: string, required: yes, pattern: '^[0-9.]+$'}, count: {type: int, default: 2},
        dry_run: {type: bool}, tags: {type: list}, env: {type: object}, level: {choices: [low, high]},
        note: {max_length: 3}}";

    fn bind(args: &str, given: Value) -> Result<Value, String> {
        let definition = Definition::from_yaml(&format!("args: {args}\nsteps: [Go]"), "c").unwrap();
        definition.bind(given.as_object().unwrap().clone()).map(Value::Object)
    }

    #[test]
    fn values_are_converted_and_defaults_filled_in() {
        assert_eq!(
            bind(ARGS, json!({"version": 2, "count": ""})),
            Ok(json!({"version": "2", "count": 2}))
        );
        let given = json!({"Version": "1.10", "count": "3", "dry-run": "True", "tags": "[1]", "env": "{\"a\":1}",
            "level": "HIGH", "note": null});
        let bound = json!({"version": "1.10", "count": 3, "dry_run": true, "tags": [1], "env": {"a": 1},
            "level": "high"});
        assert_eq!(bind(ARGS, given), Ok(bound));
    }

    #[test]
    fn every_misfit_is_named() {
        let error =
            bind(ARGS, json!({"verison": "1", "count": 1.5, "level": "mid", "note": "long"}))
                .unwrap_err();
        for part in
            ["mean `version`", "is required", "a whole number", "one of low, high", "at most 3"]
        {
            assert!(error.contains(part), "{part}: {error}");
        }
        assert!(bind(ARGS, json!({"version": "1\nmore"})).unwrap_err().contains("wanted a match"));
    }

    #[test]
    fn a_chain_without_declarations_takes_anything_within_the_limit() {
        assert_eq!(bind("", json!({"x": 1})), Ok(json!({"x": 1})));
        assert!(bind("", json!({"x": "y".repeat(MAX_BYTES)})).unwrap_err().contains("64 KiB"));
    }
}
