//! Each host's set-up as it stands, for `doctor`.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde::Serialize;
use serde_json::Value;

use super::hosts::{Host, Layout, ServerFormat};
use super::{NAME, Server, edit_settings, edit_skill, files, json_entries, program, toml_entry};
use crate::reply::Hints;

/// A host that has an entry for casebook.
#[derive(Serialize)]
pub(crate) struct Checkup {
    pub(crate) host: &'static str,
    /// `project` or `user`.
    pub(crate) scope: &'static str,
    pub(crate) file: String,
    /// Each with its fix.
    pub(crate) problems: Vec<String>,
}

pub(crate) fn check_hosts(project: &Path) -> Vec<Checkup> {
    let project = project.canonicalize().unwrap_or_else(|_| project.to_owned());
    let mut checkups: Vec<Checkup> = Vec::new();
    for host in Host::value_variants() {
        for (scope, flag) in [("user", " --user"), ("project", "")] {
            let Ok(layout) = host.layout(&project, scope == "user") else { continue };
            let file = layout.server.0.display().to_string();
            // The two are one for Claude Desktop, and when the project is the home folder.
            if checkups.iter().any(|earlier| earlier.file == file) {
                continue;
            }
            let fix = format!("run `casebook setup {}{flag}`", host.name());
            let mut problems = match registered_program(&layout) {
                Ok(None) => continue,
                Ok(Some(program)) => compare(&layout, program, &fix),
                Err(cause) => vec![format!("cannot read {file}: {cause}")],
            };
            if *host == Host::Codex {
                problems.extend(codex_distrust(&layout, &project, scope == "user"));
            }
            checkups.push(Checkup { host: host.name(), scope, file, problems });
        }
    }
    checkups
}

fn registered_program(layout: &Layout) -> Result<Option<String>, String> {
    let (path, format) = &layout.server;
    let text = files::read_text(path).map_err(|error| error.to_string())?;
    match format {
        // A broken file that does not mention casebook is not our concern.
        _ if !text.contains(NAME) => Ok(None),
        ServerFormat::Json(entry) => json_entries::program(&text, entry),
        ServerFormat::Toml => toml_entry::program(&text),
    }
}

/// How the files differ from what setup would write for the program that they name.
fn compare(layout: &Layout, program: String, fix: &str) -> Vec<String> {
    let mut problems = Vec::new();
    let (place, absence) = match program.contains('/') {
        true => (Some(PathBuf::from(&program)), "does not exist"),
        false => (program::on_path(&program), "is not on PATH"),
    };
    // Only the host knows what its variables stand for.
    if !program.contains('$') && !place.is_some_and(|place| place.is_file()) {
        problems.push(format!("its command `{program}` {absence}; {fix}"));
    }
    let mut drafts = Vec::new();
    if let Err(failure) =
        edit_settings(&mut drafts, layout, &Server { program, project: None }, false)
    {
        problems.push(failure.describe(Hints::Cli));
    }
    // This fails for a skill that the user has taken over, which is no fault.
    let _ = edit_skill(&mut drafts, layout, false);
    for draft in drafts {
        let state = match draft.change() {
            "unchanged" => continue,
            "created" => "missing",
            _ => "out of date",
        };
        let (path, holds) = (draft.path.display(), draft.holds.join(", "));
        problems.push(format!("{path} ({holds}) is {state}; {fix}"));
    }
    problems
}

/// Codex passes over a project and hooks that the user has not trusted, and says nothing.
fn codex_distrust(layout: &Layout, project: &Path, for_user: bool) -> Vec<String> {
    let read = || {
        let text = files::read_text(&Host::Codex.layout(project, true).ok()?.server.0).ok()?;
        toml::from_str::<Value>(&text).ok()
    };
    let Some(config) = read() else { return Vec::new() };
    let mut problems = Vec::new();
    let is_trusted = |folder: &Path| {
        config["projects"][folder.to_string_lossy().as_ref()]["trust_level"] == "trusted"
    };
    // A worktree has the trust of its main checkout, which is not looked for here.
    if !for_user && !project.ancestors().any(is_trusted) && !project.join(".git").is_file() {
        problems.push("Codex does not trust this project; start it here and answer yes".to_owned());
    }
    let file = layout.hooks.as_ref().map(|(file, _)| format!("{}:", file.display()));
    let mut trusted = config["hooks"]["state"].as_object().into_iter().flatten();
    if file.is_some_and(|file| !trusted.any(|(key, _)| key.starts_with(&file))) {
        problems.push("Codex has no record of trusting the hooks; open /hooks in it".to_owned());
    }
    problems
}
