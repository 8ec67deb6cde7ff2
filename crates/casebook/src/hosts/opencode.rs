//! opencode, which has plug-ins in place of hooks. A plug-in passes on the name of its hook with
//! that hook's `input` and `output`, and takes a briefing as plain text.

use serde_json::Value;

use super::calls::{self, string};
use super::{Event, Host, Kind, Start};

pub(super) const HOST: Host = Host { name: "opencode", read, tell: str::to_owned, silence: "" };

fn read(event: &Value) -> Event {
    let (input, output) = (&event["input"], &event["output"]);
    let kind = match string(&event["hook_event_name"]) {
        "session.created" => Kind::Start(Start::Continued),
        "chat.message" => Kind::Prompt(users_words(&output["parts"])),
        "tool.execute.before" => calls::before(string(&input["tool"]), &output["args"]),
        "tool.execute.after" => tool_call(input, output),
        "experimental.session.compacting" => Kind::Summarising,
        _ => Kind::Other,
    };
    Event::new(&input["sessionID"], &event["cwd"], kind)
}

fn users_words(parts: &Value) -> String {
    let parts = parts.as_array().into_iter().flatten();
    let typed = parts.filter(|part| part["type"] == "text" && part["synthetic"] != true);
    typed.map(|part| string(&part["text"])).collect::<Vec<_>>().join("\n")
}

/// A tool that fails sends no event, but a command that fails does.
fn tool_call(input: &Value, output: &Value) -> Kind {
    let (tool, arguments) = (string(&input["tool"]), &input["args"]);
    match tool {
        "edit" | "write" | "multiedit" => {
            calls::edit(tool, arguments["filePath"].as_str(), Some(true), "")
        }
        "apply_patch" | "patch" => {
            calls::edit(tool, calls::patched_files(&arguments["patchText"]), Some(true), "")
        }
        "bash" => {
            let succeeded = output["metadata"]["exit"].as_i64().map(|code| code == 0);
            calls::command(tool, &arguments["command"], succeeded, string(&output["output"]))
        }
        _ => calls::other(tool, Some(true), output),
    }
}
