//! Replaces what may differ between two correct replies: ids, times and wording.

use serde_json::{Map, Value};

/// Only their type is compared.
const VOLATILE: &[&str] = &[
    "adapterId",
    "breakpointId",
    "createdAt",
    "id",
    "nextSince",
    "port",
    "sessionId",
    "threadId",
    "timestamp",
    "token",
    "updatedAt",
    "uri",
];

/// Prose, of which only the error code at its start and [`PHRASES`] are compared.
const WORDING: &[&str] =
    &["description", "error", "instructions", "message", "note", "notice", "warning"];

/// Fields that are prose only under a certain parent.
const WORDING_IN: &[(&str, &str)] =
    &[("attach", "reason"), ("content", "text"), ("launch", "reason"), ("resources", "name")];

/// What clients look for in messages.
const PHRASES: &[&str] = &["does not match expectedContent"];

/// Lists whose order means nothing, each with the field that names an item.
const NAMED: &[(&str, &str)] =
    &[("available", "language"), ("languages", "id"), ("tools", "name"), ("variables", "name")];

/// Lists of words whose order means nothing.
const SETS: &[&str] = &["availableLanguages", "enum", "installed", "required"];

pub(super) fn form(reply: Value, project: &str) -> Value {
    field("", reply, project)
}

fn field(key: &str, value: Value, project: &str) -> Value {
    match value {
        Value::Object(mut fields) => {
            if let Some((_, prose)) = WORDING_IN.iter().find(|(parent, _)| *parent == key)
                && let Some(Value::String(text)) = fields.get_mut(*prose)
            {
                *text = gist(text);
            }
            // Which of a tool's parameters are described is wording too.
            if fields.contains_key("type") {
                fields.remove("description");
            }
            let fields = fields.into_iter().map(|(key, value)| (field(&key, value, project), key));
            fields.map(|(value, key)| (key, value)).collect()
        }
        Value::Array(words) if SETS.contains(&key) => {
            words.iter().map(|word| (word.as_str().unwrap_or_default(), true)).collect()
        }
        Value::Array(items) => {
            let Some((_, name)) = NAMED.iter().find(|(list, _)| *list == key) else {
                return items.into_iter().map(|item| field(key, item, project)).collect();
            };
            let mut named = Map::new();
            for item in items {
                let mut name = item[*name].as_str().unwrap_or_default().to_owned();
                while named.contains_key(&name) {
                    name.push('\'');
                }
                named.insert(name, field("", item, project));
            }
            named.into()
        }
        Value::Number(number) if key == "variablesReference" && number.as_u64() != Some(0) => {
            "<handle>".into()
        }
        Value::Number(_) if VOLATILE.contains(&key) => "<number>".into(),
        Value::String(_) if VOLATILE.contains(&key) => "<string>".into(),
        Value::String(text) if WORDING.contains(&key) && !text.is_empty() => gist(&text).into(),
        Value::String(text) => text.replace(project, "<project>").into(),
        other => other,
    }
}

fn gist(text: &str) -> String {
    let code = text.split_once(':').map(|(start, _)| start);
    let code = code.filter(|start| start.starts_with("MCP error "));
    let phrases = PHRASES.iter().copied().filter(|phrase| text.contains(phrase));
    code.into_iter().chain(["<text>"]).chain(phrases).collect::<Vec<_>>().join(" ")
}

#[test]
fn only_volatile_parts_are_replaced() {
    use serde_json::json;
    let reply = json!({
        "id": 7, "file": "/p/a.py", "line": 7, "error": "MCP error -32602: no such file",
        "variables": [{"name": "a", "variablesReference": 0}, {"name": "a", "variablesReference": 9}],
    });
    let stable = json!({
        "id": "<number>", "file": "<project>/a.py", "line": 7, "error": "MCP error -32602 <text>",
        "variables": {
            "a": {"name": "a", "variablesReference": 0},
            "a'": {"name": "a", "variablesReference": "<handle>"},
        },
    });
    assert_eq!(form(reply, "/p"), stable);
}
