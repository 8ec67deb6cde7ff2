//! `casebook report`: one session as a web page, or as Markdown.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Command};
use manager::Access;
use serde::Serialize;

use crate::failure::{Failure, Outcome};
use crate::reply::{Reply, Text, View};
use crate::tool::Call;
use crate::{config, report};

/// An opener that is still running after this long is taken to be the browser itself.
const OPENER_WAIT: Duration = Duration::from_secs(2);
/// How far into a report its mark is.
const HEAD_BYTES: u64 = 100;

pub(crate) fn command() -> Command {
    Command::new("report")
        .about("Show what was done in a session, and why to believe it")
        .after_help(
            "Examples:\n  casebook report -o report.html --open\n  casebook report flaky-checkout --format md",
        )
        .args(super::session_and_output("A new file, or an earlier report")).args([
            Arg::new("format")
                .long("format")
                .value_name("FORMAT")
                .value_parser(["html", "md"])
                .ignore_case(true)
                .help("A web page, or Markdown [default: md for a .md file, else html]"),
            Arg::new("open")
                .long("open")
                .action(ArgAction::SetTrue)
                .requires("output")
                .help("Open the file, with $BROWSER if that is set"),
        ])
}

/// There is no reply when the report itself goes to standard output.
pub(crate) async fn run(call: &Call, matches: &ArgMatches) -> Outcome<Option<Reply>> {
    let text = |id: &str| matches.get_one::<String>(id).map(String::as_str);
    let path = matches.get_one::<PathBuf>("output").filter(|path| *path != "-");
    if path.is_none() && matches.get_flag("open") {
        return Err(Failure::new("`--open` needs a file; give one with `-o report.html`"));
    }
    let (manager, session) = call.session(text("session"), Access::Read).await?;
    let settings = manager.debugger().settings();
    let mut story = manager.story(&session).await?;
    report::reword(&mut story, settings);
    let format = text("format").or_else(|| path?.extension()?.to_str());
    let body = match format.map(str::to_lowercase).as_deref() {
        Some("md" | "markdown") => report::markdown(&story, settings),
        _ => report::page(&story, settings),
    };
    let Some(path) = path else {
        return match io::stdout().write_all(body.as_bytes()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Failure::new(format!("cannot write the report: {error}")))
            }
            _ => Ok(None),
        };
    };
    let file = path.display().to_string();
    save(path, &body).map_err(|error| {
        Failure::new(format!("cannot write {file}: {error}; choose another file"))
    })?;
    if matches.get_flag("open") {
        open(path).await.map_err(|error| {
            Failure::new(format!("wrote {file}, but cannot open it: {error}; set BROWSER"))
        })?;
    }
    let (file, left_out) = (&file, &story.left_out);
    Ok(Some(call.reply(Some(&session), |_| Written { file, left_out })))
}

#[derive(Serialize)]
struct Written<'a> {
    file: &'a str,
    left_out: &'a [String],
}

impl View for Written<'_> {
    fn write(&self, text: &mut Text) {
        text.line(0, format!("wrote {}", self.file));
        self.left_out.iter().for_each(|what| text.line(2, format!("left out: {what}")));
    }
}

/// Replaces only a report, so that a slip cannot cost a source file or the store.
fn save(path: &Path, body: &str) -> io::Result<()> {
    if fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() > 0) {
        let mut head = Vec::new();
        File::open(path)?.take(HEAD_BYTES).read_to_end(&mut head)?;
        if !String::from_utf8_lossy(&head).contains(report::MARK) {
            return Err(io::Error::other("it exists, and is not a report"));
        }
    }
    fs::write(path, body)
}

async fn open(path: &Path) -> io::Result<()> {
    let opener = config::var("BROWSER").unwrap_or_else(|| process_tree::os::OPENER.into());
    let mut command = std::process::Command::new(&opener);
    command.arg(std::path::absolute(path)?);
    let started = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let mut child = started.map_err(|error| io::Error::other(format!("{opener}: {error}")))?;
    match tokio::time::timeout(OPENER_WAIT, tokio::task::spawn_blocking(move || child.wait())).await
    {
        Ok(Ok(Ok(status))) if !status.success() => {
            Err(io::Error::other(format!("{opener} ended with {status}")))
        }
        _ => Ok(()),
    }
}
