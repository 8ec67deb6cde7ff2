//! `casebook import`: adds an exported session, or the stored work of another tool, to the project.

mod peers;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::{Arg, ArgMatches, Command, value_parser};
use core_store::Archive;

use crate::failure::{Failure, Outcome};
use crate::reply::Reply;
use crate::tool::Call;
use crate::views::Notice;

const MAX_FILE_BYTES: u64 = 1 << 30;

pub(crate) fn command() -> Command {
    Command::new("import")
        .about("Add an exported session, the runs of claude-prompts or the sessions of guIDE")
        .after_help("Example:\n  casebook import flaky-checkout.jsonl --name from-ci")
        .args([
            Arg::new("path")
                .value_name("PATH")
                .required(true)
                .value_parser(value_parser!(PathBuf))
                .help("A file, a folder of either tool, or - for standard input"),
            Arg::new("name").long("name").value_name("NAME").help("Another name for the session"),
        ])
}

pub(crate) async fn run(call: &Call, matches: &ArgMatches) -> Outcome<Reply> {
    let project = &call.app.config.debug.project;
    let path = matches.get_one::<PathBuf>("path").map_or(Path::new("-"), PathBuf::as_path);
    let name = matches.get_one::<String>("name").map(|name| name.trim());
    if path != "-" && path.is_dir() {
        return peers::folder(call, path, name).await;
    }
    let bytes = read(path)?;
    if let Some(reply) = peers::file(call, path, &bytes, name).await? {
        return Ok(reply);
    }
    let mut archive = Archive::read_lines(&bytes, &project.to_string_lossy())?;
    if let Some(name) = name {
        name.clone_into(&mut archive.session.name);
    }
    let imported = match call.app.manager().await?.import_session(archive).await {
        Err(manager::Error::Store(core_store::Error::NameTaken { name, .. })) => {
            return Err(Failure::new(format!(
                "this project has another session called `{name}`; give this one a `--name`"
            )));
        }
        outcome => outcome?,
    };
    let verb = if imported.is_new { "imported" } else { "already here, with" };
    let session = &imported.session;
    Ok(call.reply(Some(session), |_| Notice::counting(verb, session.event_count, "event")))
}

fn read(path: &Path) -> Outcome<Vec<u8>> {
    let failed = |reason: String| Failure::new(format!("cannot read {}: {reason}", path.display()));
    let input: Box<dyn Read> = match path == "-" {
        true => Box::new(io::stdin()),
        false => Box::new(File::open(path).map_err(|error| failed(error.to_string()))?),
    };
    let mut bytes = Vec::new();
    match input.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes) {
        Ok(length) if length as u64 <= MAX_FILE_BYTES => Ok(bytes),
        Ok(_) => Err(failed("it is over the limit of 1 GiB".into())),
        Err(error) => Err(failed(error.to_string())),
    }
}
