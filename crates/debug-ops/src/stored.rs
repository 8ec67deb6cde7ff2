//! The stored records: their kinds and groups, and how each is written and read back.
//!
//! A record's value is the serde form of its type, so a new field needs a default.

mod unknown;

use std::path::Path;

use core_store::{Record, RecordWrite, Transaction};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Evidence, EvidenceId, Lifecycle, Observation, Result, Run, RunId, Settings};

pub(crate) const LEDGER: (&str, &str) = ("debug", "ledger");
pub(crate) const RUN: &str = "debug_run";
pub(crate) const EVIDENCE: &str = "evidence";
pub(crate) const LIVE: &str = "live";
const OVER: &str = "over";

const SEARCHED_OUTPUT_BYTES: usize = 2 << 10;

/// The session's counters.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ledger {
    pub(crate) runs: u64,
    pub(crate) evidence: u64,
    pub(crate) current: Option<RunId>,
}

pub(crate) fn decode<T: DeserializeOwned>(mut record: Record, settings: &Settings) -> Result<T> {
    rebase(&mut record.value, &settings.project);
    Ok(record.decode()?)
}

/// What this version cannot read becomes a stand-in.
pub(crate) fn decode_evidence(mut record: Record, settings: &Settings) -> Result<Evidence> {
    rebase(&mut record.value, &settings.project);
    Evidence::deserialize(&record.value)
        .or_else(|error| unknown::stand_in(&record, &error.to_string()))
}

pub(crate) fn write_run(
    transaction: &mut Transaction,
    run: &Run,
    version: u64,
) -> core_store::Result<()> {
    let group = if run.lifecycle == Lifecycle::Active { LIVE } else { OVER };
    transaction.write(RecordWrite::put(RUN, &run.id.to_string(), version, run)?.group(group))?;
    Ok(())
}

/// Gives `evidence` the next id, and writes it.
pub(crate) fn file_evidence(
    settings: &Settings,
    transaction: &mut Transaction,
    ledger: &mut Ledger,
    evidence: &mut Evidence,
) -> Result<()> {
    ledger.evidence += 1;
    evidence.id = EvidenceId::new(ledger.evidence);
    write_evidence(settings, transaction, evidence, 0)
}

pub(crate) fn write_evidence(
    settings: &Settings,
    transaction: &mut Transaction,
    evidence: &Evidence,
    version: u64,
) -> Result<()> {
    let id = evidence.id.to_string();
    let event = json!({
        "id": id, "kind": evidence.observation.kind(), "run": evidence.run.map(|run| run.to_string()),
        "verdict": evidence.verdict, "summary": evidence.summary,
    });
    let write = RecordWrite::put(EVIDENCE, &id, version, evidence)?;
    transaction.write(write.searchable(search_text(settings, evidence)))?;
    Ok(transaction.append(EVIDENCE, &event)?)
}

fn search_text(settings: &Settings, evidence: &Evidence) -> String {
    let stop = match &evidence.observation {
        Observation::Stop(stop) => Some(stop),
        Observation::Probe(probed) => probed.course.crash.as_ref(),
        Observation::Trace(traced) => traced.course.crash.as_ref(),
        Observation::Why(explained) => explained.course.crash.as_ref(),
        _ => None,
    };
    let output = &evidence.output;
    let start = output.floor_char_boundary(output.len().saturating_sub(SEARCHED_OUTPUT_BYTES));
    [
        evidence.summary.clone(),
        evidence.expectation.clone().unwrap_or_default(),
        stop.and_then(|stop| stop.exception.as_ref()).map(ToString::to_string).unwrap_or_default(),
        settings.describe(&evidence.recipe.target.subject),
        output[start..].to_owned(),
    ]
    .join("\n")
}

/// Moves the paths in a stored run or evidence from the checkout that it was made in to `project`.
fn rebase(stored: &mut Value, project: &Path) {
    fn walk(value: &mut Value, from: &str, to: &str) {
        match value {
            Value::String(text) => {
                if let Some(rest) =
                    text.strip_prefix(from).filter(|rest| rest.is_empty() || rest.starts_with('/'))
                {
                    *text = format!("{to}{rest}");
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| walk(item, from, to)),
            // What the program printed or held is not ours to change.
            Value::Object(members) => members
                .iter_mut()
                .filter(|(name, _)| {
                    !matches!(name.as_str(), "output" | "value" | "stdin" | "message")
                })
                .for_each(|(_, member)| walk(member, from, to)),
            _ => {}
        }
    }
    let (from, to) =
        (stored["recipe"]["checkout"].as_str().map(str::to_owned), project.to_string_lossy());
    if let Some(from) = from.filter(|from| *from != to && from.len() > 1) {
        walk(stored, &from, &to);
    }
}
