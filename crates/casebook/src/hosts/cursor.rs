//! Cursor, from its documentation.

use serde_json::{Value, json};

use super::calls::{self, string};
use super::{Event, Host, Kind, Start};

pub(super) const HOST: Host = Host { name: "cursor", read, tell, silence: "{}" };

fn read(event: &Value) -> Event {
    let kind = match string(&event["hook_event_name"]) {
        "sessionStart" => Kind::Start(Start::New),
        "beforeSubmitPrompt" => Kind::Prompt(string(&event["prompt"]).into()),
        "preToolUse" => calls::before(&tool_name(event), &decoded(&event["tool_input"])),
        "postToolUse" | "postToolUseFailure" => tool_call(event),
        "preCompact" => Kind::Compaction,
        _ => Kind::Other,
    };
    // Only some events have a `cwd`, and the user's own hooks run in `~/.cursor`.
    Event::new(&event["conversation_id"], &event["workspace_roots"][0], kind)
}

fn tell(context: &str) -> String {
    json!({"additional_context": context}).to_string()
}

fn tool_call(event: &Value) -> Kind {
    let (tool, input) = (tool_name(event), decoded(&event["tool_input"]));
    let (output, error) = (decoded(&event["tool_output"]), string(&event["error_message"]));
    let succeeded = event["hook_event_name"] == "postToolUse";
    match &*tool {
        "Write" | "Edit" | "StrReplace" | "Delete" => {
            let file = input["file_path"].as_str().or(input["path"].as_str());
            calls::edit(&tool, file, Some(succeeded), error)
        }
        "Shell" if !succeeded => calls::command(&tool, &input["command"], Some(false), error),
        "Shell" => {
            let parts = [&output, &output["output"], &output["stdout"], &output["stderr"]];
            let (mut printed, code) = (parts.map(string).join("\n"), output["exitCode"].as_i64());
            if let Some(code) = code.filter(|code| *code != 0) {
                printed = calls::with_ending(&printed, &format!("exit code {code}"));
            }
            calls::command(&tool, &input["command"], code.map(|code| code == 0), &printed)
        }
        _ => calls::other(&tool, Some(succeeded), &output),
    }
}

/// An MCP tool is `MCP:NAME` whatever its server, so any may be casebook's.
fn tool_name(event: &Value) -> String {
    string(&event["tool_name"]).replacen("MCP:", "MCP:casebook:", 1)
}

/// Some values come as JSON inside a string.
fn decoded(value: &Value) -> Value {
    serde_json::from_str(string(value)).unwrap_or_else(|_| value.clone())
}
