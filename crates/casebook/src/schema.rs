//! JSON Schemas that every MCP host accepts.
//!
//! Hosts variously refuse `$ref`, unions, type lists with `null`, integer formats and objects
//! without `properties`, so what schemars derives is reduced to a few plain keywords.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

/// Starts the description of an argument whose name says enough to a model. People still get it in
/// the help and the reference, but the tool list, which costs tokens in every conversation, does not.
const FOR_PEOPLE: char = '~';

/// The flat schema of `T`.
pub(crate) fn of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut schema = flatten(settings.into_generator().into_root_schema_for::<T>().as_value());
    schema.as_object_mut().map(|root| root.shift_remove("description"));
    schema
}

/// The schema's properties, each a name and its own schema.
pub(crate) fn properties(schema: &Value) -> impl Iterator<Item = (&str, &Value)> + Clone {
    let properties: Vec<_> = schema["properties"].as_object().into_iter().flatten().collect();
    properties.into_iter().map(|(name, schema)| (name.as_str(), schema))
}

pub(crate) fn kind(schema: &Value) -> &str {
    schema["type"].as_str().unwrap_or("any")
}

pub(crate) fn description(schema: &Value) -> &str {
    schema["description"].as_str().unwrap_or_default().trim_start_matches(FOR_PEOPLE)
}

/// The schema as the tool list gives it.
pub(crate) fn for_models(schema: &Value) -> Value {
    let Value::Object(members) = schema else { return schema.clone() };
    let is_kept = |(name, value): &(&String, &Value)| match name.as_str() {
        "description" => !value.as_str().is_some_and(|text| text.starts_with(FOR_PEOPLE)),
        // Any member is allowed anyway.
        "additionalProperties" => value.as_object().is_none_or(|any| !any.is_empty()),
        "minimum" => value.as_f64().is_none_or(|least| least >= 0.0),
        _ => true,
    };
    members.iter().filter(is_kept).map(|(name, value)| (name.clone(), for_models(value))).collect()
}

/// The values that the schema allows, if it lists them.
pub(crate) fn choices(schema: &Value) -> Vec<&str> {
    schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

fn flatten(schema: &Value) -> Value {
    // An optional struct is a union with null.
    let mut variants = schema["anyOf"].as_array().into_iter().flatten();
    let inner = variants.find(|variant| variant["type"] != "null").map(flatten);
    let mut flat = inner.and_then(|inner| inner.as_object().cloned()).unwrap_or_default();
    for (key, value) in schema.as_object().into_iter().flatten() {
        let value = match (key.as_str(), value) {
            ("type", Value::Array(kinds)) => kinds.iter().find(|kind| *kind != "null").cloned(),
            ("enum", Value::Array(all)) => {
                Some(all.iter().filter(|one| !one.is_null()).cloned().collect())
            }
            ("description", Value::String(text)) => Some(text.replace('\n', " ").into()),
            ("properties", Value::Object(all)) => {
                Some(all.iter().map(|(name, schema)| (name.clone(), flatten(schema))).collect())
            }
            ("items" | "additionalProperties", Value::Object(_)) => Some(flatten(value)),
            ("additionalProperties", Value::Bool(true)) => Some(Map::new().into()),
            // Without this, an integer must not be negative.
            ("minimum", _) if value.as_f64().is_some_and(|least| least < 0.0) => {
                Some(value.clone())
            }
            ("type" | "required", _) => Some(value.clone()),
            _ => None,
        };
        flat.extend(value.map(|value| (key.clone(), value)));
    }
    if flat.get("type").is_some_and(|kind| kind == "object") {
        flat.entry("properties").or_insert(Map::new().into());
    }
    flat.into()
}
