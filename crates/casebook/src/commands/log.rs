//! `casebook log`: a session's events, also as another process writes them.

use std::io::{ErrorKind, Write};
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use core_store::{Event, EventQuery, Session, shorten};
use manager::{Access, Error};
use serde_json::{Value, json};

use crate::failure::{Failure, Outcome};
use crate::reply::{Format, Text};
use crate::terminal;
use crate::tool::Call;

const POLL: Duration = Duration::from_millis(100);
const BATCH: usize = 500;
const FIELD_BYTES: usize = 200;

pub(crate) fn command() -> Command {
    Command::new("log")
        .about("Show a session's events, one a line")
        .after_help("Examples:\n  casebook log\n  casebook log flaky-checkout --follow")
        .args([
            Arg::new("session")
                .value_name("SESSION")
                .help("Name or id [default: the latest unfinished one]"),
            Arg::new("follow").long("follow").short('f').action(ArgAction::SetTrue).help(
                "Go on showing events as they happen; wait for the session if it is not there yet",
            ),
            Arg::new("lines")
                .long("lines")
                .short('n')
                .value_name("N")
                .value_parser(value_parser!(u64))
                .help("Start with only the last N [default: all]"),
        ])
}

pub(crate) async fn run(call: &Call, matches: &ArgMatches) -> Outcome<()> {
    let (manager, follows) = (call.app.manager().await?, matches.get_flag("follow"));
    let selector = matches.get_one::<String>("session").map(String::as_str);
    let session = loop {
        match manager.session(selector, Access::Read).await {
            Err(Error::NoSession { .. } | Error::UnknownSession(_)) if follows => {
                tokio::time::sleep(POLL).await
            }
            found => break found?,
        }
    };
    let mut seen =
        matches.get_one::<u64>("lines").map_or(0, |last| session.event_count.saturating_sub(*last));
    loop {
        let query = EventQuery::new(session.id).after(seen).limit(BATCH);
        let events = manager.store().events(&query).await?;
        for event in &events {
            match writeln!(std::io::stdout(), "{}", line(&session, event, call.app.format)) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
                Err(error) => return Err(Failure::new(format!("cannot write the log: {error}"))),
                Ok(()) => seen = event.seq,
            }
        }
        match events.is_empty() {
            true if follows => tokio::time::sleep(POLL).await,
            true => return Ok(()),
            false => {}
        }
    }
}

fn line(session: &Session, Event { seq, at, kind, data, .. }: &Event, format: Format) -> String {
    if format == Format::Json {
        let event = json!({"session": session.name, "seq": seq, "at": at.to_string(), "kind": kind, "data": data});
        return event.to_string();
    }
    let plain = |value: &Value| {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        shorten(&text.split_whitespace().collect::<Vec<_>>().join(" "), FIELD_BYTES).into_owned()
    };
    let (mut marks, mut words) = (Vec::new(), Vec::new());
    for (name, value) in
        data.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null() && *value != "")
    {
        match name.as_str() {
            "text" | "summary" | "reason" | "output" | "hypothesis" | "subject" | "result" => {
                words.push(plain(value))
            }
            _ if value.is_string() => marks.push(plain(value)),
            _ => marks.push(format!("{name}={}", plain(value))),
        }
    }
    words.extend((!data.is_object()).then(|| plain(data)));
    let (mut text, time) = (Text::default(), at.to_string());
    let (head, tail) = (
        format!("{}Z  {kind:<18} {}", time.get(..19).unwrap_or(&time), marks.join(" ")),
        words.join(" · "),
    );
    text.line(0, if tail.is_empty() { head } else { format!("{head}: {tail}") });
    terminal::dress(text.finish())
}
