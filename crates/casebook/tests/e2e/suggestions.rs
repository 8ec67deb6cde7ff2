//! Every call that casebook shows to a model is valid as it stands. The server would forgive one
//! value for a list, but Gemini CLI checks the schema first and does not.

use std::collections::HashMap;

use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::support::Project;

const SKILL: &str = include_str!("../../src/commands/setup/SKILL.md");

/// Checks each call in a reply, which may be text or JSON, and counts them.
pub(crate) async fn check(reply: &str) -> usize {
    static SCHEMAS: OnceCell<HashMap<String, Value>> = OnceCell::const_new();
    let schemas = SCHEMAS.get_or_init(schemas).await;
    let mut values = vec![serde_json::from_str(reply).unwrap_or_else(|_| json!(reply))];
    let mut count = 0;
    while let Some(value) = values.pop() {
        match value {
            Value::Array(items) => values.extend(items),
            Value::Object(members) => values.extend(members.into_values()),
            Value::String(text) => {
                for (tool, arguments) in calls(&text) {
                    let Some(schema) = schemas.get(tool) else { continue };
                    assert!(fits(schema, &arguments), "invalid call: {tool} {arguments}");
                    count += 1;
                }
            }
            _ => {}
        }
    }
    count
}

async fn schemas() -> HashMap<String, Value> {
    let project = Project::without_tools(&[]);
    let tools = project.serve().await.client.list_all_tools().await.unwrap();
    tools.iter().map(|tool| (tool.name.to_string(), tool.schema_as_json_value())).collect()
}

/// Each word that a JSON object follows.
fn calls(text: &str) -> impl Iterator<Item = (&str, Value)> {
    text.match_indices(" {").filter_map(|(place, _)| {
        let word = text[..place].rsplit([' ', '\n', '`', '(']).next()?;
        let mut rest = serde_json::Deserializer::from_str(&text[place..]).into_iter();
        Some((word, rest.next()?.ok()?))
    })
}

/// Covers every keyword that the schemas use. An unknown argument does not fit either.
fn fits(schema: &Value, value: &Value) -> bool {
    let list = |keyword: &str| schema[keyword].as_array().cloned().unwrap_or_default();
    match (schema["type"].as_str(), value) {
        (None, _) | (Some("boolean"), Value::Bool(_)) | (Some("number"), Value::Number(_)) => true,
        (Some("integer"), Value::Number(number)) => !number.is_f64(),
        (Some("string"), Value::String(_)) => {
            list("enum").is_empty() || list("enum").contains(value)
        }
        (Some("array"), Value::Array(items)) => {
            items.iter().all(|item| fits(&schema["items"], item))
        }
        (Some("object"), Value::Object(members)) => {
            let is_open = schema["properties"] == json!({});
            let member_fits = |(name, value)| match schema["properties"].get(name) {
                Some(own) => fits(own, value),
                None => is_open && fits(&schema["additionalProperties"], value),
            };
            list("required").iter().all(|name| members.contains_key(name.as_str().unwrap()))
                && members.iter().all(member_fits)
        }
        _ => false,
    }
}

#[tokio::test]
async fn every_example_in_the_skill_is_valid() {
    assert_eq!(check(SKILL).await, SKILL.matches(" {\"").count());
}

#[tokio::test]
#[should_panic(expected = "invalid call: probe")]
async fn one_value_for_a_list_is_caught() {
    check(r#"{"next": ["then probe {\"at\": \"app.py:1\"}"]}"#).await;
}

/// `Server::try_call` checks the replies of every other test too.
#[tokio::test]
async fn the_calls_in_chains_and_errors_are_valid() {
    let project = Project::without_tools(&[]);
    let server = project.serve_with(&[]).await;
    assert_eq!(check(&server.error("step", json!({"action": "over"})).await).await, 1);
    for name in ["fix-bug", "add-feature", "refactor"] {
        let started = server.text("chain", json!({"action": "start", "name": name})).await;
        assert!(check(&started).await > 0, "{started}");
    }
}
