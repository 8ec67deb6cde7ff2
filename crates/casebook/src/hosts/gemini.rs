//! Gemini CLI.

use serde_json::Value;

use super::calls::{self, string};
use super::{Event, Host, Kind, claude};

pub(super) const HOST: Host = Host { name: "gemini", read, tell: claude::tell, silence: "" };

/// The lines that may follow a command's output, in their order. The first two mean a failure.
const TRAILER: [&str; 4] = ["Exit Code: ", "Signal: ", "Background PIDs: ", "Process Group PGID: "];

pub(super) fn has_sent(event: &Value) -> bool {
    matches!(string(&event["hook_event_name"]), "BeforeAgent" | "AfterTool" | "PreCompress")
}

fn read(event: &Value) -> Event {
    let kind = match string(&event["hook_event_name"]) {
        "SessionStart" => claude::start(&event["source"]),
        "BeforeAgent" => Kind::Prompt(users_words(string(&event["prompt"])).into()),
        "AfterTool" => tool_call(event),
        // With `auto` it comes before every request to the model, and mostly nothing follows.
        "PreCompress" if event["trigger"] == "manual" => Kind::Compaction,
        _ => Kind::Other,
    };
    Event::new(&event["session_id"], &event["cwd"], kind)
}

/// What hooks have told the agent is put before the prompt.
fn users_words(mut prompt: &str) -> &str {
    while let Some(inside) = prompt.trim_start().strip_prefix("<hook_context>")
        && let Some((_, rest)) = inside.split_once("</hook_context>")
    {
        prompt = rest;
    }
    prompt
}

fn tool_call(event: &Value) -> Kind {
    let (tool, input) = (string(&event["tool_name"]), &event["tool_input"]);
    let response = &event["tool_response"];
    let (succeeded, error) = (response["error"].is_null(), string(&response["error"]["message"]));
    match tool {
        "write_file" | "replace" => {
            calls::edit(tool, input["file_path"].as_str(), Some(succeeded), error)
        }
        "run_shell_command" if !succeeded => {
            calls::command(tool, &input["command"], Some(false), error)
        }
        "run_shell_command" => {
            let (succeeded, output) = outcome_of_command(response);
            calls::command(tool, &input["command"], succeeded, &output)
        }
        _ => calls::other(tool, Some(succeeded), &response["returnDisplay"]),
    }
}

/// Only the text for the model says how a command ended.
fn outcome_of_command(response: &Value) -> (Option<bool>, String) {
    let text = unwrapped(string(&response["llmContent"]));
    // Otherwise it was cancelled or goes on in the background, or a model has summarised it.
    let Some(mut output) = text.strip_prefix("Output: ") else { return (None, text.into()) };
    let shown = string(&response["returnDisplay"]).trim_end();
    let mut failure = None;
    for label in TRAILER.iter().rev() {
        // What the user is shown is the output alone, whose own last line may look like these.
        if output.trim_end() != shown
            && let Some((rest, last)) = output.rsplit_once('\n')
            && last.starts_with(label)
        {
            output = rest;
            if TRAILER[..2].contains(label) {
                failure = Some(last);
            }
        }
    }
    let output = if output == "(empty)" { "" } else { output };
    match failure {
        Some(ending) => (Some(false), calls::with_ending(output, ending)),
        None => (Some(true), output.into()),
    }
}

fn unwrapped(text: &str) -> &str {
    let inside = || {
        let (_, rest) = text.strip_prefix("<untrusted_context")?.split_once('\n')?;
        Some(rest.rsplit_once("\n</untrusted_context>")?.0)
    };
    inside().unwrap_or(text)
}
