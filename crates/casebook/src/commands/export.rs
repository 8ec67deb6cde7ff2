//! `casebook export`: one session as JSON Lines.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind};
use std::path::{Path, PathBuf};

use clap::{ArgMatches, Command};
use manager::Access;

use crate::failure::{Failure, Outcome};
use crate::reply::Reply;
use crate::tool::Call;
use crate::views::Notice;

pub(crate) fn command() -> Command {
    Command::new("export")
        .about("Write a session as JSON Lines")
        .after_help("Example:\n  casebook export flaky-checkout -o flaky-checkout.jsonl")
        .args(super::session_and_output("A file that does not exist yet"))
}

/// There is no reply when the export itself goes to standard output.
pub(crate) async fn run(call: &Call, matches: &ArgMatches) -> Outcome<Option<Reply>> {
    let selector = matches.get_one::<String>("session").map(String::as_str);
    let (manager, session) = call.session(selector, Access::Read).await?;
    let archive = manager.export_session(&session).await?;
    let Some(path) = matches.get_one::<PathBuf>("output").filter(|path| *path != "-") else {
        return match archive.write_lines(BufWriter::new(io::stdout().lock())) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Failure::new(format!("cannot write the export: {error}")))
            }
            _ => Ok(None),
        };
    };
    let failed = |error: io::Error| {
        Failure::new(format!("cannot write {}: {error}; choose another file", path.display()))
    };
    let file = create_private(path).map_err(failed)?;
    if let Err(error) = archive.write_lines(BufWriter::new(&file)).and_then(|()| file.sync_all()) {
        let _ = std::fs::remove_file(path);
        return Err(failed(error));
    }
    let count = archive.session.event_count;
    Ok(Some(call.reply(Some(&session), |_| Notice::counting("exported", count, "event"))))
}

/// Never replaces a file, which might be the only other copy, or the store itself.
fn create_private(path: &Path) -> io::Result<File> {
    process_tree::os::private_file().write(true).create_new(true).open(path)
}
