//! Claude Code. Several other hosts have copied the outline of its events and its answer.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::calls::{self, string};
use super::{Event, Host, Kind, Start};
use crate::config::var;

pub(super) const HOST: Host = Host { name: "claude", read, tell, silence: "" };

/// The id that a server is started with. After `--continue` or `/clear` the hooks have another.
pub(crate) fn agent_of_server() -> Option<String> {
    var("CLAUDE_CODE_SESSION_ID")
}

/// The folder where the user started it, which it tells both hooks and servers.
pub(crate) fn starting_folder() -> Option<PathBuf> {
    // Gemini CLI imitates this for its hooks alone, which would part them from its server.
    let folder = var("CLAUDE_PROJECT_DIR").filter(|_| var("GEMINI_PROJECT_DIR").is_none())?;
    std::fs::canonicalize(folder).ok()
}

fn read(event: &Value) -> Event {
    let mut read = outline(event, tool_call);
    read.is_from_subagent = event["agent_id"].is_string();
    read
}

/// Reads an event that has Claude Code's names, leaving a finished call to `tool_call`.
pub(super) fn outline(event: &Value, tool_call: fn(&Value) -> Kind) -> Event {
    let kind = match string(&event["hook_event_name"]) {
        "SessionStart" => start(&event["source"]),
        "UserPromptSubmit" => Kind::Prompt(string(&event["prompt"]).into()),
        "PreToolUse" => calls::before(string(&event["tool_name"]), &event["tool_input"]),
        "PostToolUse" | "PostToolUseFailure" => tool_call(event),
        "PreCompact" => Kind::Compaction,
        _ => Kind::Other,
    };
    Event::new(&event["session_id"], &event["cwd"], kind)
}

pub(super) fn start(source: &Value) -> Kind {
    Kind::Start(match string(source) {
        "startup" => Start::New,
        "clear" => Start::Cleared,
        _ => Start::Continued,
    })
}

pub(super) fn tell(context: &str) -> String {
    let output = json!({"hookEventName": "SessionStart", "additionalContext": context});
    json!({"hookSpecificOutput": output}).to_string()
}

fn tool_call(event: &Value) -> Kind {
    let (tool, input) = (string(&event["tool_name"]), &event["tool_input"]);
    let response = &event["tool_response"];
    let succeeded = event["hook_event_name"] == "PostToolUse"
        && response["success"] != false
        && response["interrupted"] != true
        && response["error"].is_null();
    // Its first line has the exit code.
    let error = event["error"].as_str().map(|error| {
        let (first, rest) = error.split_once('\n').unwrap_or((error, ""));
        calls::with_ending(rest, first)
    });
    match tool {
        "Edit" | "Write" | "MultiEdit" | "NotebookEdit" => {
            let file = input["file_path"].as_str().or(input["notebook_path"].as_str());
            calls::edit(tool, file, Some(succeeded), &error.unwrap_or_default())
        }
        "Bash" | "PowerShell" => {
            let goes_on = succeeded
                && (input["run_in_background"] == true || response["backgroundTaskId"].is_string());
            let printed = [response, &response["stdout"], &response["stderr"]].map(string);
            let output = error.unwrap_or_else(|| printed.join("\n"));
            calls::command(tool, &input["command"], (!goes_on).then_some(succeeded), &output)
        }
        _ => calls::other(tool, Some(succeeded), response),
    }
}
