//! An archive as JSON Lines: a header, the session, its events, its records, and their counts.

use std::io::{self, Write};

use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Archive, ArchivedRecord, invalid};
use crate::{
    Error, Event, Result, Session, SessionId, SessionState, Timestamp, decode_text, shorten,
};

const FORMAT: &str = "casebook-session";
const VERSION: u64 = 1;

/// Unknown fields are refused, because dropping them would lose something.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
enum Line {
    Session {
        id: SessionId,
        name: String,
        state: SessionState,
        created_at: Timestamp,
        updated_at: Timestamp,
        version: u64,
        metadata: Map<String, Value>,
    },
    Event {
        seq: u64,
        at: Timestamp,
        kind: String,
        data: Value,
    },
    Record(ArchivedRecord),
    End {
        events: usize,
        records: usize,
    },
}

impl Archive {
    /// Writes the archive as JSON Lines. The bytes do not depend on the store or the project.
    pub fn write_lines(&self, mut output: impl Write) -> io::Result<()> {
        writeln!(output, "{}", json!({"format": FORMAT, "version": VERSION}))?;
        let Session { id, name, state, created_at, updated_at, version, metadata, .. } =
            self.session.clone();
        let session = Line::Session { id, name, state, created_at, updated_at, version, metadata };
        let events = self.events.iter().cloned();
        let events =
            events.map(|Event { seq, at, kind, data }| Line::Event { seq, at, kind, data });
        let records = self.records.iter().cloned().map(Line::Record);
        let end = Line::End { events: self.events.len(), records: self.records.len() };
        for line in [session].into_iter().chain(events).chain(records).chain([end]) {
            serde_json::to_writer(&mut output, &line)?;
            output.write_all(b"\n")?;
        }
        output.flush()
    }

    /// Reads what [`write_lines`](Self::write_lines) wrote, as a session of `project`. UTF-16, a
    /// byte-order mark, any line ends and blank lines are accepted.
    pub fn read_lines(bytes: &[u8], project: &str) -> Result<Self> {
        let text = decode_text(bytes);
        let lines = (1_usize..).zip(text.lines().map(str::trim));
        let mut lines = lines.filter(|(_, line)| !line.is_empty()).peekable();
        check_header(lines.next().map_or("", |(_, line)| line))?;
        // An export that is cut short may end within a character.
        let is_damaged = str::from_utf8(bytes).is_err_and(|error| error.error_len().is_some());
        if is_damaged && Encoding::for_bom(bytes).is_none_or(|(found, _)| found == UTF_8) {
            return Err(invalid("it is not UTF-8"));
        }
        let (mut session, mut events, mut records) = (None, Vec::new(), Vec::new());
        while let Some((number, line)) = lines.next() {
            let is_last = lines.peek().is_none();
            let line = match serde_json::from_str(line) {
                Ok(line) => line,
                Err(error) if error.is_eof() && is_last => break,
                Err(error) => {
                    let error = error.to_string();
                    let cause = error.rsplit_once(" at line ").map_or(&*error, |(cause, _)| cause);
                    return Err(invalid(format!("line {number}: {}", shorten(cause, 200))));
                }
            };
            session = match (line, session) {
                (
                    Line::Session { id, name, state, created_at, updated_at, version, metadata },
                    None,
                ) => {
                    let draft = Session::draft(id, project, name, created_at)?;
                    Some(Session { state, updated_at, version, metadata, ..draft })
                }
                (Line::Event { seq, at, kind, data }, session @ Some(_)) => {
                    events.push(Event { seq, at, kind, data });
                    session
                }
                (Line::Record(record), session @ Some(_)) => {
                    records.push(record);
                    session
                }
                (Line::End { .. }, Some(_)) if !is_last => {
                    return Err(invalid(format!("it goes on after its end, on line {number}")));
                }
                (Line::End { events: event_count, records: record_count }, Some(session)) => {
                    if (event_count, record_count) != (events.len(), records.len()) {
                        return Err(invalid("lines are missing from it, or were added"));
                    }
                    let session = Session { event_count: event_count as u64, ..session };
                    return Ok(Self { session, events, records });
                }
                _ => return Err(invalid(format!("line {number} is out of place"))),
            };
        }
        Err(invalid("it is cut short"))
    }
}

fn check_header(line: &str) -> Result<()> {
    let header: Value = serde_json::from_str(line).unwrap_or_default();
    let reason = match header["version"].as_u64().filter(|_| header["format"] == FORMAT) {
        Some(VERSION) => return Ok(()),
        Some(other) => format!("it has version {other}, but this release reads {VERSION}; upgrade"),
        None => "it does not start with the header of an exported session".to_owned(),
    };
    Err(Error::invalid("export", reason))
}
