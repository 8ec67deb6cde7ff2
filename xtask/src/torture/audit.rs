//! Compares what writers were told with what their sessions' exports hold.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::rig::Site;

/// One call that wrote, or tried to.
#[derive(Clone, Debug)]
pub(super) struct Write {
    pub(super) session: String,
    /// A text that no other call wrote.
    pub(super) mark: String,
    /// How many records hold the mark if the whole call was applied.
    pub(super) copies: usize,
    pub(super) fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fate {
    Acknowledged,
    /// The caller was told that nothing changed.
    Declined,
    /// Cut off, so it may be there or not.
    Unknown,
}

/// Each kind of record that holds a mark, and where.
const MARKS: [(&str, &str); 4] = [
    ("thought", "/text"),
    ("note", "/value"),
    ("chain_exchange", "/output"),
    ("chain_blueprint", "/definition/steps/0/description"),
];

struct Export(Vec<Value>);

pub(super) fn check(site: &Site, writes: &[Write]) -> Result<String> {
    let mut applied_unknown = 0;
    for session in writes.iter().map(|write| &write.session).collect::<BTreeSet<_>>() {
        let own: Vec<_> = writes.iter().filter(|write| write.session == *session).collect();
        let output = site.command(&["export", session]).output()?;
        let said = String::from_utf8_lossy(&output.stderr);
        let may_be_absent = own.iter().all(|write| write.fate == Fate::Unknown);
        if may_be_absent && said.contains("no session") {
            continue;
        }
        ensure!(output.status.success(), "cannot export {session}: {said}");
        let lines = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
        let export = Export(lines.collect::<Result<_, _>>()?);
        export.check_log().and_then(|()| export.check_chains()).context(session.clone())?;
        applied_unknown += export.check_writes(&own)?;
    }
    let [acknowledged, declined, unknown] = [Fate::Acknowledged, Fate::Declined, Fate::Unknown]
        .map(|fate| writes.iter().filter(|write| write.fate == fate).count());
    ensure!(acknowledged > 0, "no write was acknowledged");
    Ok(format!(
        "writes: {acknowledged} acknowledged, {declined} declined, {unknown} in doubt \
         ({applied_unknown} of them applied)"
    ))
}

impl Export {
    /// Returns how many calls of unknown fate were applied.
    fn check_writes(&self, writes: &[&Write]) -> Result<usize> {
        let mut counts = HashMap::<&str, usize>::new();
        for (kind, place) in MARKS {
            for mark in self.records(kind).filter_map(|value| value.pointer(place)?.as_str()) {
                *counts.entry(mark).or_default() += 1;
            }
        }
        let mut applied_unknown = 0;
        for write in writes {
            let found = counts.remove(&*write.mark).unwrap_or(0);
            let is_right = match write.fate {
                Fate::Acknowledged => found == write.copies,
                Fate::Declined => found == 0,
                Fate::Unknown => found == 0 || found == write.copies,
            };
            ensure!(is_right, "{found} records hold {write:?}");
            applied_unknown += usize::from(write.fate == Fate::Unknown && found > 0);
        }
        ensure!(counts.is_empty(), "nobody wrote these to this session: {counts:?}");
        Ok(applied_unknown)
    }

    /// Records, events and counters agree, and are numbered without gaps.
    fn check_log(&self) -> Result<()> {
        let events = self.0.iter().filter(|line| line["type"] == "event");
        ensure!(events.zip(1..).all(|(event, seq)| event["seq"] == seq), "the journal has a gap");
        for (kind, prefix, field) in [("thought", 't', "text"), ("note", 'n', "value")] {
            ensure!(self.records(kind).count() == self.events(kind).count(), "a lone {kind}");
            for ((record, event), number) in self.records(kind).zip(self.events(kind)).zip(1..) {
                let id = format!("{prefix}{number}");
                let agree =
                    record["id"] == id && event["id"] == id && record[field] == event["text"];
                ensure!(agree, "{id} is the record {record} and the event {event}");
            }
        }
        let counted = self.records("thoughts").find_map(|ledger| ledger["steps"].as_u64());
        ensure!(counted.unwrap_or(0) == self.records("thought").count() as u64, "miscounted steps");
        let tallies = self.records("summary").filter_map(|tally| tally["notes"].as_object());
        let counted: u64 = tallies.flatten().filter_map(|(_, count)| count.as_u64()).sum();
        ensure!(counted == self.records("note").count() as u64, "miscounted notes");
        Ok(())
    }

    /// Each step that is done was captured once and passed once, in order.
    fn check_chains(&self) -> Result<()> {
        let runs = self.events("chain.started").count();
        for kind in ["chain_run", "chain_blueprint", "chain_member"] {
            ensure!(self.records(kind).count() == runs, "{runs} runs, but not as many of {kind}");
        }
        for run in self.records("chain_run") {
            let name =
                format!("{}#{}", run["id"]["chain"].as_str().unwrap_or(""), run["id"]["number"]);
            let steps = run["steps"].as_array().context("a run has no steps")?;
            let done = steps.iter().filter(|step| step["state"] == "completed").count();
            let is_placed = match done == steps.len() {
                true => run["state"] == "completed",
                false => run["step"] == done + 1,
            };
            ensure!(is_placed, "{name} has done {done} steps, but is {run}");
            for kind in ["chain.captured", "chain.passed"] {
                let own = self.events(kind).filter(|event| event["run"] == name);
                let seen: Vec<_> = own.map(|event| &event["step"]).collect();
                let expected: Vec<_> = (1..=done).collect();
                ensure!(
                    json!(seen) == json!(expected),
                    "{name} did {done} steps; {kind}: {seen:?}"
                );
            }
        }
        Ok(())
    }

    fn records(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.of("record", kind).map(|line| &line["value"])
    }

    fn events(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.of("event", kind).map(|line| &line["data"])
    }

    fn of(&self, sort: &str, kind: &str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |line| line["type"] == sort && line["kind"] == kind)
    }
}
