//! `casebook setup`: registers the server, the hooks and the skill with an MCP host.

mod check;
mod environment;
mod files;
mod hooks;
mod hosts;
mod json;
mod json_entries;
mod program;
mod toml_entry;

use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Command, builder::EnumValueParser};
use serde_json::{Map, json};

pub(crate) use self::check::{Checkup, check_hosts};
use self::files::Draft;
use self::hooks::Hooks;
use self::hosts::{Host, Layout, ServerFormat};
use self::program::Program;
use crate::config::Config;
use crate::failure::{Failure, Outcome};

/// The name of the program, and of its entry in a host's list of servers.
const NAME: &str = "casebook";
const SKILL: &str = include_str!("setup/SKILL.md");
const OPENCODE_PLUGIN: &str = include_str!("setup/opencode.mjs");
/// Tells a file that was written here from one of the user's with the same name.
const MARK: &str = "Written by `casebook setup`";

/// What is wrong with a file's text, for a message that goes on to name the file.
type Edited<T> = Result<T, String>;

/// How a host starts the server.
struct Server {
    program: String,
    /// For a host that has no project of its own.
    project: Option<String>,
}

pub(crate) fn command() -> Command {
    let flag = |name: &'static str| Arg::new(name).long(name).action(ArgAction::SetTrue);
    let host = Arg::new("host").value_name("HOST").required(true).ignore_case(true);
    Command::new("setup")
        .about("Register the server, its hooks and a debugging skill with a host")
        .after_help("Example:\n  casebook setup claude-code")
        .args([
            host.value_parser(EnumValueParser::<Host>::new()).help("The agent or editor"),
            flag("user").help("Write the user's files, not the project's"),
            flag("dry-run").help("Say what would change, and change nothing"),
            flag("remove").help("Take out what setup put in"),
        ])
}

/// Does the job, and returns the report to print.
pub(crate) fn run(matches: &ArgMatches) -> Outcome<String> {
    let host = *matches.get_one::<Host>("host").ok_or_else(|| Failure::new("name a host"))?;
    let (removes, is_dry) = (matches.get_flag("remove"), matches.get_flag("dry-run"));
    let project = matches.get_one::<PathBuf>("project").map(PathBuf::as_path);
    let settings = Config::load(project, Map::new())?.debug;
    let project = settings.project.canonicalize().unwrap_or(settings.project);
    let layout = host.layout(&project, matches.get_flag("user"))?;
    // It is not started from a shell, so it has neither the project's folder nor this PATH.
    let has_shell = host != Host::ClaudeDesktop;
    let program = Program::find(&settings.state, has_shell)?;
    let project = if has_shell { None } else { Some(utf8(&project)?) };
    let server = Server { program: utf8(&program.command)?, project };

    let mut drafts = Vec::new();
    edit_settings(&mut drafts, &layout, &server, removes)?;
    edit_skill(&mut drafts, &layout, removes)?;
    if !is_dry {
        if !removes {
            program.make_lasting()?;
        }
        files::save(&drafts)?;
    }
    let mut report = Report { drafts, notes: Vec::new(), todo: Vec::new(), is_dry };
    if !removes {
        report.notes.extend(layout.notes.iter().map(|note| note.to_string()).chain(program.note()));
        report.todo = layout.todo;
    }
    Ok(if matches.get_flag("json") { report.json() } else { report.text() })
}

/// Drafts the server's entry and the hooks.
fn edit_settings(
    drafts: &mut Vec<Draft>,
    layout: &Layout,
    server: &Server,
    removes: bool,
) -> Outcome<()> {
    let (path, format) = &layout.server;
    files::edit(drafts, path, "server", |text| match (format, removes) {
        (ServerFormat::Toml, false) => toml_entry::add(text, server),
        (ServerFormat::Toml, true) => toml_entry::remove(text),
        (ServerFormat::Json(entry), false) => json_entries::add_server(text, entry, server),
        (ServerFormat::Json(entry), true) => json_entries::remove_server(text, entry),
    })?;
    let Some((path, hooks)) = &layout.hooks else { return Ok(()) };
    files::edit(drafts, path, "hooks", |text| match hooks {
        Hooks::Commands(hooks) if removes => hooks.remove(text, &server.program),
        Hooks::Commands(hooks) => hooks.add(text, &server.program),
        Hooks::OpencodePlugin => {
            let program = format!("PROGRAM = {}", json!(server.program));
            let plugin = OPENCODE_PLUGIN.replace("PROGRAM = \"casebook\"", &program);
            edit_own_file(text, &plugin, removes)
        }
    })
}

fn edit_skill(drafts: &mut Vec<Draft>, layout: &Layout, removes: bool) -> Outcome<()> {
    let Some(folder) = &layout.skills else { return Ok(()) };
    let path = folder.join(NAME).join("SKILL.md");
    files::edit(drafts, &path, "skill", |text| edit_own_file(text, SKILL, removes))
}

/// The new text of a file that is wholly setup's, unless the user has taken it over.
fn edit_own_file(text: &str, own: &str, removes: bool) -> Edited<String> {
    match (text.is_empty() || text.contains(MARK), removes) {
        (true, true) => Ok(String::new()),
        (true, false) => Ok(own.replace('\n', line_end(text))),
        (false, true) => Ok(text.to_owned()),
        (false, false) => Err("it is a file that casebook did not write".to_owned()),
    }
}

fn utf8(path: &Path) -> Outcome<String> {
    let text = path.to_str().map(str::to_owned);
    text.ok_or_else(|| Failure::new(format!("the path {} is not UTF-8; rename it", path.display())))
}

fn line_end(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

struct Report {
    drafts: Vec<Draft>,
    notes: Vec<String>,
    todo: Vec<String>,
    is_dry: bool,
}

impl Report {
    fn json(&self) -> String {
        let file = |draft: &Draft| {
            let path = draft.path.to_string_lossy();
            json!({"path": path, "holds": draft.holds, "change": draft.change()})
        };
        let files: Vec<_> = self.drafts.iter().map(file).collect();
        json!({"dry_run": self.is_dry, "files": files, "notes": self.notes, "todo": self.todo})
            .to_string()
    }

    fn text(&self) -> String {
        let mut lines = Vec::new();
        if self.is_dry {
            lines.push("dry run, so nothing is written:".to_owned());
        }
        for draft in &self.drafts {
            let (path, holds) = (draft.path.display(), draft.holds.join(", "));
            lines.push(format!("{:<9} {path} ({holds})", draft.change()));
        }
        lines.extend(self.notes.iter().map(|note| format!("note: {note}")));
        if !self.todo.is_empty() {
            lines.push("still to do:".to_owned());
        }
        lines.extend((1..).zip(&self.todo).map(|(number, step)| format!("  {number}. {step}")));
        lines.join("\n")
    }
}
