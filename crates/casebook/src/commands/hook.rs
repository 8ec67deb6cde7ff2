//! `casebook hook`: takes one event from an agent's host on standard input.
//!
//! A hook that fails gets in the agent's way, so this one always exits with 0, and soon.

use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use clap::{ArgMatches, Command};
use core_store::{Session, retry_on_conflict};
use manager::{Access, Fallback, SessionManager};
use process_tree::ProcessId;
use recovery::{Budget, Entry, ToolCall};
use serde_json::{Value, json};

use crate::app::App;
use crate::failure::{Failure, Outcome};
use crate::reply::Hints;

/// A whole file's text can come with its write.
const MAX_EVENT_BYTES: u64 = 32 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(2);
/// Claude Code cuts what a hook adds at 10,000 characters.
const BRIEFING_BYTES: usize = 9000;
/// Far more than is kept, so that a secret is seldom cut in two before it is masked.
const READ_OUTPUT_BYTES: usize = 64 << 10;

const WRITERS: [&str; 6] = ["Edit", "Write", "MultiEdit", "NotebookEdit", "write_file", "replace"];
const SHELLS: [&str; 3] = ["Bash", "PowerShell", "run_shell_command"];

pub(crate) fn command() -> Command {
    Command::new("hook")
        .about("Take one event from an agent's host on standard input; `setup` registers it")
        .after_help("Example:\n  echo '{\"hook_event_name\": \"SessionStart\"}' | casebook hook")
}

/// Never returns. It leaves without closing the store, whose commits are synced already.
pub(crate) async fn run(matches: Option<&ArgMatches>) -> ! {
    std::thread::spawn(|| {
        std::thread::sleep(TIME_LIMIT);
        std::process::exit(0)
    });
    let handled = match matches {
        Some(matches) => handle(matches).await,
        None => Err(Failure::new("it takes only the global options")),
    };
    if let Err(failure) = handled {
        let _ = writeln!(std::io::stderr(), "casebook hook: {}", failure.describe(Hints::Cli));
    }
    std::process::exit(0)
}

async fn handle(matches: &ArgMatches) -> Outcome<()> {
    let mut bytes = Vec::new();
    let _ = std::io::stdin().take(MAX_EVENT_BYTES).read_to_end(&mut bytes);
    let event: Value = serde_json::from_str(&core_store::decode_text(&bytes))
        .map_err(|error| Failure::new(format!("standard input is no JSON event: {error}")))?;
    // The project is found from the agent's folder, unless a flag or a variable names it.
    if let Some(folder) = event["cwd"].as_str() {
        let _ = std::env::set_current_dir(folder);
    }
    let agent = event["session_id"].as_str().filter(|id| !id.is_empty());
    let mut app = crate::cli::app(matches, crate::app::Front::Cli, false)?;
    app.fallback = agent.map_or(app.fallback, |agent| Fallback::Agent(agent.into()));

    let name = event["hook_event_name"].as_str().unwrap_or_default();
    let entry = match name {
        "SessionStart" => return brief(&app, agent, &event).await,
        "PreCompact" | "PreCompress" => Entry::Rotation,
        "UserPromptSubmit" | "BeforeAgent" => Entry::Prompt(text(&event["prompt"])),
        "PostToolUse" | "PostToolUseFailure" | "AfterTool" => {
            Entry::Tool(tool_call(&event, &app.config.debug.project))
        }
        _ => return Ok(()),
    };
    let manager = app.manager().await?;
    let named = session_in_result(&event);
    let record = || async {
        let session = match &named {
            Some(name) if let Ok(session) = manager.session(Some(name), Access::Update).await => {
                session
            }
            _ => manager.session(None, Access::Create).await?,
        };
        manager.recovery().record(&session, vec![entry.clone()]).await?;
        Ok::<_, manager::Error>(session)
    };
    let session = retry_on_conflict(record).await?;
    if let Some(agent) = agent {
        manager.bind_agent(agent, &session).await?;
        manager.bind_agent(&host(), &session).await?;
    }
    Ok(())
}

async fn brief(app: &App, agent: Option<&str>, event: &Value) -> Outcome<()> {
    let manager = app.manager().await?;
    // After `/clear` hooks get a new id and the server keeps its old one, but the host is the same.
    if let Some(agent) = agent.filter(|_| event["source"] == "clear")
        && let Some(session) = manager.agent_session(&host()).await?
    {
        manager.bind_agent(agent, &session).await?;
    }
    let Some(session) = session_to_tell_of(manager, event).await? else { return Ok(()) };
    let is_own = manager.session(None, Access::Read).await.is_ok_and(|own| own.id == session.id);
    let opening = match is_own {
        true => "casebook holds this record of the work so far.".to_owned(),
        false => format!(
            "casebook holds unfinished work in this project. It may be another agent's; the call \
             {} carries it on.",
            Hints::Mcp.call("resume", &json!({"session": session.name}))
        ),
    };
    let mut budget = Budget::default();
    budget.bytes = BRIEFING_BYTES;
    let dossier = manager.recovery().dossier(&session).await?;
    let briefing = dossier.brief(budget, &|tool, arguments| Hints::Mcp.call(tool, arguments));
    let context = format!("{opening}\n{}", briefing.text);
    let output = json!({"hookEventName": "SessionStart", "additionalContext": context});
    let _ = writeln!(std::io::stdout(), "{}", json!({"hookSpecificOutput": output}));
    Ok(())
}

/// An agent that goes on is told of its own session, however little that holds.
async fn session_to_tell_of(manager: &SessionManager, event: &Value) -> Outcome<Option<Session>> {
    match manager.session(None, Access::Update).await {
        Ok(own) if event["source"] != "startup" => Ok(Some(own)),
        _ => Ok(manager.session_to_resume(None).await?),
    }
}

/// An id for the process that runs the agent.
fn host() -> String {
    format!("{:?}", ProcessId::of_caller())
}

fn tool_call(event: &Value, project: &Path) -> ToolCall {
    let (tool, input, response) =
        (text(&event["tool_name"]), &event["tool_input"], &event["tool_response"]);
    let has_failed = event["hook_event_name"] == "PostToolUseFailure"
        || response["success"] == false
        || response["interrupted"] == true
        || !response["error"].is_null();
    let mut call = ToolCall::new(&tool, !has_failed);
    if WRITERS.contains(&&*tool) {
        let path = input["file_path"].as_str().or(input["notebook_path"].as_str()).map(Path::new);
        let shown = |path: &Path| {
            let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
            real.strip_prefix(project).unwrap_or(path).display().to_string()
        };
        (call.subject, call.writes) = (path.map(shown), true);
    } else if SHELLS.contains(&&*tool) {
        call.subject = input["command"].as_str().map(str::to_owned);
        let parts = [response, &response["stdout"], &response["stderr"], &response["llmContent"]];
        call.result = parts.map(text).join("\n");
    }
    if let Some(error) = event["error"].as_str() {
        // Its first line has the exit code, and only the end of a result is kept.
        let (first, rest) = error.split_once('\n').unwrap_or((error, ""));
        call.result = format!("{} ({first})", text(&rest.trim_end().into()));
    }
    call
}

/// The session that one of casebook's own tools has just written to.
fn session_in_result(event: &Value) -> Option<String> {
    let tool = event["tool_name"].as_str().filter(|name| name.contains("casebook"))?;
    let writes = ["debug", "probe", "trace", "why", "think", "note", "resume"]
        .iter()
        .any(|own| tool.ends_with(own));
    let response = Some(&event["tool_response"]).filter(|_| writes)?;
    let places =
        [response, &response[0]["text"], &response["content"][0]["text"], &response["llmContent"]];
    let body = places.into_iter().find_map(Value::as_str)?;
    if let Ok(result) = serde_json::from_str::<Value>(body) {
        return result["session"].as_str().map(str::to_owned);
    }
    let first = body.lines().next()?;
    let resumed = || Some(first.strip_prefix("Session ")?.split_once(", active, ")?.0);
    first.rsplit_once(" · session ").map(|(_, name)| name).or_else(resumed).map(str::to_owned)
}

/// The end of a text, from the start of a line.
fn text(value: &Value) -> String {
    let whole = value.as_str().unwrap_or_default();
    match whole.ceil_char_boundary(whole.len().saturating_sub(READ_OUTPUT_BYTES)) {
        0 => whole.to_owned(),
        start => {
            whole[start..].split_once(char::is_whitespace).map_or("", |(_, rest)| rest).to_owned()
        }
    }
}
