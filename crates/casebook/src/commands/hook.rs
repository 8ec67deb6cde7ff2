//! `casebook hook`: takes one event from an agent's host on standard input.
//!
//! A hook that fails gets in the agent's way, so this one always exits with 0, and soon.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use clap::{Arg, ArgMatches, Command};
use core_store::{Session, retry_on_conflict};
use manager::{Access, SessionManager};
use recovery::{Budget, Dossier, Entry, ToolCall};
use serde_json::{Value, json};

use crate::app::{App, Front};
use crate::checkouts;
use crate::config::Config;
use crate::failure::{Failure, Outcome};
use crate::hosts::{Event, HOSTS, Host, Kind, Start};
use crate::reply::Hints;
use crate::whereabouts::{Key, Notes, Whereabouts};

/// A whole file's text can come with its write.
const MAX_EVENT_BYTES: u64 = 32 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(2);
/// The rest of the time is for reading the store.
const FILE_CHECK_LIMIT: Duration = Duration::from_secs(1);
/// Claude Code cuts what a hook adds at 10,000 characters.
const BRIEFING_BYTES: usize = 9000;

const STORE_IS_SLOW: &str = "casebook could not read its record of this project in time. Its \
    `resume` tool gives any unfinished work.";
const NOTES_ONLY: &str = "There was no time to add its evidence, reasoning and chain runs, which \
    the `resume` tool gives.";

/// The tools that leave the server in the session that their result names.
const WRITING_TOOLS: [&str; 7] = ["debug", "probe", "trace", "why", "think", "note", "resume"];

/// The best answer so far, which is printed when the work ends or the time does.
static ANSWER: Mutex<String> = Mutex::new(String::new());

pub(crate) fn command() -> Command {
    Command::new("hook")
        .about("Take one event from an agent's host on standard input; `setup` registers it")
        .after_help("Example:\n  echo '{\"hook_event_name\": \"SessionStart\"}' | casebook hook")
        .arg(
            Arg::new("host")
                .long("host")
                .value_name("HOST")
                .value_parser(HOSTS.map(|host| host.name))
                .ignore_case(true)
                .help("Who sends it [default: claude, codex or gemini, by the event]"),
        )
}

/// Never returns. It leaves without closing the store, whose commits are synced already.
pub(crate) async fn run(matches: Option<&ArgMatches>) -> ! {
    std::thread::spawn(|| {
        std::thread::sleep(TIME_LIMIT);
        leave()
    });
    let handled = match matches {
        Some(matches) => handle(matches).await,
        None => Err(Failure::new(format!(
            "it takes only the global options, and --host with one of {}",
            HOSTS.map(|host| host.name).join(", ")
        ))),
    };
    if let Err(failure) = handled {
        complain(&failure.describe(Hints::Cli));
    }
    leave()
}

fn answer_with(text: impl Into<String>) {
    *ANSWER.lock().unwrap_or_else(PoisonError::into_inner) = text.into();
}

fn leave() -> ! {
    // The lock is held to the end, so that only one thread prints.
    let answer = ANSWER.lock().unwrap_or_else(PoisonError::into_inner);
    if !answer.is_empty() {
        let _ = writeln!(std::io::stdout(), "{answer}");
    }
    std::process::exit(0)
}

fn complain(message: &str) {
    let _ = writeln!(std::io::stderr(), "casebook hook: {message}");
}

async fn handle(matches: &ArgMatches) -> Outcome<()> {
    let deadline = Instant::now() + FILE_CHECK_LIMIT;
    let named = matches.get_one::<String>("host").and_then(|name| Host::named(name));
    answer_with(named.map_or("", |host| host.silence));
    let mut bytes = Vec::new();
    let _ = std::io::stdin().take(MAX_EVENT_BYTES).read_to_end(&mut bytes);
    let event: Value = serde_json::from_str(&core_store::decode_text(&bytes))
        .map_err(|error| Failure::new(format!("standard input is no JSON event: {error}")))?;
    let host = named.unwrap_or_else(|| Host::that_sent(&event));
    let event = (host.read)(&event);
    if matches!(event.kind, Kind::Other) {
        return Ok(());
    }
    // The project is found from the agent's folder, unless a flag or a variable names it.
    if let Some(folder) = &event.folder {
        let _ = std::env::set_current_dir(folder);
    }
    let mut app = crate::cli::app(matches, Front::Cli, false)?;
    let notes = Notes::new(&app.config.debug.state);
    let previous = notes.read(Key::Host);
    let agent = event.agent.as_deref();
    if let Some(agent) = agent {
        let note = locate(&app.config, agent, notes.read(Key::Agent(agent)));
        if let Err(error) = tell_server(&notes, &event, &note) {
            complain(&format!("cannot tell the server which agent calls it: {error}"));
        }
        app = app.for_agent(agent, &note.home, &note.checkout);
    }

    match event.kind {
        Kind::Start(start) => {
            let cleared = previous.filter(|_| start == Start::Cleared).map(|note| note.agent);
            brief(&app, host, start, agent.zip(cleared), deadline).await?;
            notes.remove_old();
            Ok(())
        }
        Kind::Prompt(text) => record(&app, Entry::Prompt(text), None).await,
        Kind::Called(call) => {
            let call = with_project_paths(call, &app.config.debug.project);
            record(&app, Entry::Tool(call), None).await
        }
        Kind::Answered { call, tool, reply } => {
            record(&app, Entry::Tool(call), session_in_reply(&tool, &reply)).await
        }
        Kind::Compaction => record(&app, Entry::Rotation, None).await,
        Kind::Summarising => {
            record(&app, Entry::Rotation, None).await?;
            brief(&app, host, Start::Continued, None, deadline).await
        }
        Kind::Calling { .. } | Kind::Other => Ok(()),
    }
}

/// A conversation keeps the project where it began, in whichever of its worktrees it goes on.
fn locate(config: &Config, agent: &str, earlier: Option<Whereabouts>) -> Whereabouts {
    let (agent, project) = (agent.to_owned(), config.debug.project.clone());
    let identity = checkouts::identity(&project);
    if config.is_pinned {
        return Whereabouts { agent, home: project.clone(), checkout: project, identity };
    }
    let earlier = earlier.filter(|note| note.identity == identity);
    let home = earlier.as_ref().map_or(&project, |note| &note.home).clone();
    // A visit to a folder outside the repository is no move.
    let checkout = checkouts::counterpart(&project, Path::new("."))
        .or(earlier.map(|note| note.checkout).filter(|checkout| checkout.is_dir()));
    Whereabouts { agent, home, checkout: checkout.unwrap_or(project), identity }
}

fn tell_server(notes: &Notes, event: &Event, note: &Whereabouts) -> std::io::Result<()> {
    if let Kind::Calling { tool, arguments } = &event.kind {
        notes.write(Key::Call { tool, arguments }, note)?;
    }
    if !event.is_from_subagent {
        notes.write(Key::Host, note)?;
        notes.write(Key::Agent(&note.agent), note)?;
    }
    Ok(())
}

/// With `moved_to`, the agent follows a server that has not heard from its hooks.
async fn record(app: &App, entry: Entry, moved_to: Option<String>) -> Outcome<()> {
    let manager = app.manager().await?;
    let record = || async {
        let session = match &moved_to {
            Some(name) if let Ok(session) = manager.session(Some(name), Access::Update).await => {
                session
            }
            _ => manager.session(None, Access::Create).await?,
        };
        manager.recovery().record(&session, vec![entry.clone()]).await?;
        Ok::<_, manager::Error>(session)
    };
    manager.used(&retry_on_conflict(record).await?);
    Ok(manager.announce_session().await?)
}

/// `renamed` has the agent's id and the one that it had before its context was cleared.
async fn brief(
    app: &App,
    host: &Host,
    start: Start,
    renamed: Option<(&str, String)>,
    deadline: Instant,
) -> Outcome<()> {
    answer_with((host.tell)(STORE_IS_SLOW));
    let found = async {
        let manager = app.manager().await?;
        if let Some((agent, old)) = renamed
            && let Some(session) = manager.agent_session(&old).await?
        {
            manager.bind_agent(agent, &session).await?;
        }
        Ok::<_, Failure>(session_to_tell_of(manager, start).await?.map(|one| (manager, one)))
    };
    let (manager, session) = match found.await {
        Ok(Some(found)) => found,
        nothing => {
            answer_with(host.silence);
            return nothing.map(drop);
        }
    };
    let is_own = manager.session(None, Access::Read).await.is_ok_and(|own| own.id == session.id);
    let opening = match is_own {
        true => "casebook holds this record of the work so far.".to_owned(),
        false => format!(
            "casebook holds unfinished work in this project. It may be another agent's; the call \
             {} carries it on.",
            Hints::Mcp.call("resume", &json!({"session": session.name}))
        ),
    };
    let offer = |opening: &str, dossier: Dossier| {
        let mut budget = Budget::default();
        budget.bytes = BRIEFING_BYTES;
        let briefing = dossier.brief(budget, &|tool, arguments| Hints::Mcp.call(tool, arguments));
        answer_with((host.tell)(&format!("{opening}\n{}", briefing.text)));
    };
    offer(&format!("{opening} {NOTES_ONLY}"), manager.recovery().own_dossier(&session).await?);
    offer(&opening, manager.dossier(&session, Some(deadline)).await?);
    Ok(())
}

/// An agent that goes on is told of its own session, however little that holds.
async fn session_to_tell_of(manager: &SessionManager, start: Start) -> Outcome<Option<Session>> {
    match manager.session(None, Access::Update).await {
        Ok(own) if start != Start::New => Ok(Some(own)),
        _ => Ok(manager.session_to_resume(None).await?),
    }
}

/// A host's paths are absolute, or start at the agent's folder.
fn with_project_paths(mut call: ToolCall, project: &Path) -> ToolCall {
    if call.writes {
        for file in call.subject.iter_mut().chain(&mut call.more_files) {
            // A file that was deleted has no real path.
            if let Ok(path) = std::fs::canonicalize(&*file).or_else(|_| std::path::absolute(&*file))
                && let Ok(inner) = path.strip_prefix(project)
            {
                *file = inner.display().to_string();
            }
        }
    }
    call
}

/// The session that one of casebook's own tools has just written to.
fn session_in_reply(tool: &str, reply: &str) -> Option<String> {
    if !WRITING_TOOLS.contains(&tool) {
        return None;
    }
    if let Ok(result) = serde_json::from_str::<Value>(reply) {
        return result["session"].as_str().map(str::to_owned);
    }
    let first = reply.lines().next()?;
    let resumed = || Some(first.strip_prefix("Session ")?.split_once(", active, ")?.0);
    first.rsplit_once(" · session ").map(|(_, name)| name).or_else(resumed).map(str::to_owned)
}
