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
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    flatten(&mut schema);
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
    let mut short = schema.clone();
    shorten(&mut short);
    short
}

fn shorten(schema: &mut Value) {
    let Value::Object(members) = schema else { return };
    members.retain(|name, value| match name.as_str() {
        "description" => !value.as_str().is_some_and(|text| text.starts_with(FOR_PEOPLE)),
        // Any member is allowed anyway.
        "additionalProperties" => value.as_object().is_none_or(|any| !any.is_empty()),
        "minimum" => value.as_f64().is_none_or(|least| least >= 0.0),
        _ => true,
    });
    members.values_mut().for_each(shorten);
}

/// The values that the schema allows, if it lists them.
pub(crate) fn choices(schema: &Value) -> Vec<&str> {
    schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

/// In place, since a server does this to every tool's schema while its host waits.
fn flatten(schema: &mut Value) {
    let Value::Object(members) = schema else {
        *schema = Map::new().into();
        return;
    };
    // An optional struct is a union with null.
    let mut inner = None;
    members.retain(|key, value| match (key.as_str(), value) {
        ("anyOf", Value::Array(variants)) => {
            inner = variants.drain(..).find(|variant| variant["type"] != "null");
            false
        }
        ("type", value) => {
            if let Value::Array(kinds) = value {
                *value = kinds.iter().find(|kind| *kind != "null").cloned().unwrap_or_default();
            }
            !value.is_null()
        }
        ("enum", Value::Array(all)) => {
            all.retain(|one| !one.is_null());
            true
        }
        ("description", Value::String(text)) => {
            *text = text.replace('\n', " ");
            true
        }
        ("properties", Value::Object(all)) => {
            all.values_mut().for_each(flatten);
            true
        }
        ("items" | "additionalProperties", value @ Value::Object(_))
        | ("additionalProperties", value @ Value::Bool(true)) => {
            flatten(value);
            true
        }
        // Without this, an integer must not be negative.
        ("minimum", value) => value.as_f64().is_some_and(|least| least < 0.0),
        (key, _) => key == "required",
    });
    if let Some(mut inner) = inner {
        flatten(&mut inner);
        if let Value::Object(inner) = inner {
            let own = std::mem::replace(members, inner);
            members.extend(own);
        }
    }
    if members.get("type").is_some_and(|kind| kind == "object") {
        members.entry("properties").or_insert_with(|| Map::new().into());
    }
}
