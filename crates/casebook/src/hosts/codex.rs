//! Codex.

use serde_json::{Map, Value};

use super::calls::{self, string};
use super::{Event, Host, Kind, Start, claude};

pub(super) const HOST: Host = Host { name: "codex", read, tell: claude::tell, silence: "" };

/// The conversation's id, which comes in the `_meta` of each call to a server.
pub(crate) fn agent_of_call(meta: &Map<String, Value>) -> Option<&str> {
    meta.get("sessionId")?.as_str().filter(|id| !id.is_empty())
}

pub(super) fn has_sent(event: &Value) -> bool {
    event["turn_id"].is_string()
}

fn read(event: &Value) -> Event {
    let mut read = claude::outline(event, tool_call);
    // One process can hold many conversations, so the one that was cleared is not known.
    if matches!(read.kind, Kind::Start(Start::Cleared)) {
        read.kind = Kind::Start(Start::New);
    }
    read
}

fn tool_call(event: &Value) -> Kind {
    let (tool, given) = (string(&event["tool_name"]), &event["tool_input"]["command"]);
    let response = &event["tool_response"];
    match tool {
        // A patch that fails sends no event.
        "apply_patch" => calls::edit(tool, calls::patched_files(given), Some(true), ""),
        // The event is the same whatever the exit code.
        "Bash" => calls::command(tool, given, None, string(response)),
        _ => calls::other(tool, Some(response["isError"] != true), response),
    }
}
