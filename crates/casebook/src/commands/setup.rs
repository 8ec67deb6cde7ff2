//! `casebook setup`: registers the server, the hooks and the skill with an MCP host.

mod environment;
mod files;
mod hosts;
mod json;
mod json_entries;
mod toml_entry;

use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Command, builder::EnumValueParser};
use serde_json::{Map, json};

use self::files::Draft;
use self::hosts::{Host, ServerFormat};
use crate::config::Config;
use crate::failure::{Failure, Outcome};

/// The name of the program, and of its entry in a host's list of servers.
const NAME: &str = "casebook";
const SKILL: &str = include_str!("setup/SKILL.md");
/// Tells the skill that was written here from one of the user's with the same name.
const SKILL_MARK: &str = "<!-- Written by `casebook setup`";

/// What is wrong with a file's text, for a message that goes on to name the file.
type Edited<T> = Result<T, String>;

/// How a host starts the server.
struct Server {
    program: String,
    args: Vec<String>,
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
    let project = Config::load(project, Map::new())?.debug.project;
    let project = project.canonicalize().unwrap_or(project);
    let layout = host.layout(&project, matches.get_flag("user"))?;
    let server = server_for(host, &project)?;

    let mut drafts = Vec::new();
    let (path, format) = &layout.server;
    files::edit(&mut drafts, path, "server", |text| match (format, removes) {
        (ServerFormat::Toml, false) => toml_entry::add(text, &server),
        (ServerFormat::Toml, true) => toml_entry::remove(text),
        (ServerFormat::Json { key, is_typed }, false) => {
            json_entries::add_server(text, key, *is_typed, &server)
        }
        (ServerFormat::Json { key, .. }, true) => json_entries::remove_server(text, key),
    })?;
    if let Some((path, hooks)) = &layout.hooks {
        files::edit(&mut drafts, path, "hooks", |text| match removes {
            false => json_entries::add_hooks(text, hooks, &server.program),
            true => json_entries::remove_hooks(text, hooks, &server.program),
        })?;
    }
    if let Some(folder) = &layout.skills {
        let path = folder.join(NAME).join("SKILL.md");
        files::edit(&mut drafts, &path, "skill", |text| edit_skill(text, removes))?;
    }
    if !is_dry {
        files::save(&drafts)?;
    }
    let notes = if removes { &[] } else { layout.notes };
    Ok(report(&drafts, notes, is_dry, matches.get_flag("json")))
}

fn server_for(host: Host, project: &Path) -> Outcome<Server> {
    let text = |path: &Path| {
        path.to_str().map(str::to_owned).ok_or_else(|| {
            Failure::new(format!("the path {} is not UTF-8; rename it", path.display()))
        })
    };
    let own = std::env::current_exe().and_then(|path| path.canonicalize());
    let own = own.map_err(|error| Failure::new(format!("cannot find this program: {error}")))?;
    let search = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&search)
        .map(|folder| folder.join(NAME).with_extension(std::env::consts::EXE_EXTENSION))
        .find(|path| path.is_file())
        .filter(|path| path.is_absolute() && path.canonicalize().is_ok_and(|path| path == own));
    let mut args = vec!["serve".to_owned()];
    if host == Host::ClaudeDesktop {
        // It is not started from a shell, so it has neither the project's folder nor this PATH.
        args.extend(["--project".to_owned(), text(project)?]);
        return Ok(Server { program: text(&on_path.unwrap_or(own))?, args });
    }
    Ok(Server { program: if on_path.is_some() { NAME.to_owned() } else { text(&own)? }, args })
}

fn edit_skill(text: &str, removes: bool) -> Edited<String> {
    match (text.is_empty() || text.contains(SKILL_MARK), removes) {
        (true, true) => Ok(String::new()),
        (true, false) => Ok(SKILL.replace('\n', line_end(text))),
        (false, true) => Ok(text.to_owned()),
        (false, false) => Err("it is a skill that casebook did not write".to_owned()),
    }
}

fn line_end(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

fn report(drafts: &[Draft], notes: &[&str], is_dry: bool, wants_json: bool) -> String {
    if wants_json {
        let file = |draft: &Draft| {
            let path = draft.path.to_string_lossy();
            json!({"path": path, "holds": draft.holds, "change": draft.change()})
        };
        let files: Vec<_> = drafts.iter().map(file).collect();
        return json!({"dry_run": is_dry, "files": files, "notes": notes}).to_string();
    }
    let files = drafts.iter().map(|draft| {
        format!("{:<9} {} ({})", draft.change(), draft.path.display(), draft.holds.join(", "))
    });
    let heading = is_dry.then(|| "dry run, so nothing is written:".to_owned());
    let notes = notes.iter().map(|note| format!("note: {note}"));
    heading.into_iter().chain(files).chain(notes).collect::<Vec<_>>().join("\n")
}
