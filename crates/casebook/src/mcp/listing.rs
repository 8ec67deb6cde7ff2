//! A tool as the tool list gives it.

use rmcp::model::{MetaObject, Tool, ToolAnnotations, object};
use serde_json::json;

use crate::schema;
use crate::tool::{Definition, Effect};

/// Claude Code shows only the names of the other tools, until the agent asks for one.
const ALWAYS_LOADED: &str = "why";

pub(super) fn entry(Definition { about, schema, .. }: &Definition) -> Tool {
    let hints = ToolAnnotations::new();
    let hints = match about.effect {
        Effect::Reads => hints.read_only(true).open_world(false),
        Effect::Records => hints.destructive(false).open_world(false),
        Effect::Erases => hints.destructive(true).open_world(false),
        Effect::Runs => hints.destructive(true).open_world(true),
    };
    let mut tool = Tool::new(about.name, about.description, object(schema::for_models(schema)));
    if about.name == ALWAYS_LOADED {
        tool = tool.with_meta(MetaObject(object(json!({"anthropic/alwaysLoad": true}))));
    }
    tool.with_annotations(hints)
}
