//! VS Code's agent, from its documentation.

use serde_json::Value;

use super::calls::{self, string};
use super::{Event, Host, Kind, claude};

pub(super) const HOST: Host = Host { name: "vscode", read, tell: claude::tell, silence: "" };

fn read(event: &Value) -> Event {
    // Its documentation has spelled these two both ways.
    let mut event = event.clone();
    for (usual, other) in [("session_id", "sessionId"), ("hook_event_name", "hookEventName")] {
        if let Some(value) = event.get(other).cloned() {
            event[usual] = value;
        }
    }
    claude::outline(&event, tool_call)
}

/// A tool that could not do its job says so only in prose, so no outcome is known.
fn tool_call(event: &Value) -> Kind {
    let (tool, input) = (string(&event["tool_name"]), &event["tool_input"]);
    let response = &event["tool_response"];
    let list = |name: &str| input[name].as_array().into_iter().flatten();
    match tool {
        "create_file"
        | "replace_string_in_file"
        | "insert_edit_into_file"
        | "edit_notebook_file" => calls::edit(tool, input["filePath"].as_str(), None, ""),
        "multi_replace_string_in_file" => {
            calls::edit(tool, list("replacements").map(|one| string(&one["filePath"])), None, "")
        }
        "editFiles" => calls::edit(tool, list("files").map(string), None, ""),
        "apply_patch" => calls::edit(tool, calls::patched_files(&input["input"]), None, ""),
        "run_in_terminal" | "runTerminalCommand" => {
            calls::command(tool, &input["command"], None, string(response))
        }
        _ => calls::other(tool, None, response),
    }
}
