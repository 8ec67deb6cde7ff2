//! Recognising the files of claude-prompts and guIDE, and saying what became of their records.

use std::path::{Path, PathBuf};

use manager::Arrival;
use serde::Serialize;
use serde_json::{Map, Value};

use super::read;
use crate::failure::{Failure, Outcome};
use crate::reply::{Reply, Text, View};
use crate::tool::Call;

/// In the order in which claude-prompts looks for them.
const REGISTRIES: [&str; 3] =
    ["chain-run-registry.json", "chain-run-history.json", "chain-sessions.json"];
const MAX_FILES: usize = 10_000;
const NO_OUTPUTS: &str = "imported runs have no step outputs, because claude-prompts stores none";

/// Imports `bytes` if they are a peer's.
pub(super) async fn file(
    call: &Call,
    path: &Path,
    bytes: &[u8],
    name: Option<&str>,
) -> Outcome<Option<Reply>> {
    let text = core_store::decode_text(bytes);
    let mut objects = serde_json::Deserializer::from_str(&text).into_iter::<Map<String, Value>>();
    let keys = match objects.next() {
        Some(Ok(keys)) => keys,
        Some(Err(error)) if is_json(path) => {
            return Err(Failure::new(format!(
                "{} is not a valid JSON object: {error}",
                path.display()
            )));
        }
        _ => return Ok(None),
    };
    let has = |wanted: &str| keys.keys().any(|key| key.trim().eq_ignore_ascii_case(wanted));
    if has("runs") || has("sessions") || REGISTRIES.iter().any(|known| path.ends_with(known)) {
        return registry(call, bytes, name).await.map(Some);
    }
    if !has("sessionId") {
        return Ok(None);
    }
    let arrival = call.app.manager().await?.import_guide_session(&label(path), bytes, name).await?;
    match &arrival.outcome {
        Ok(_) => Ok(Some(report(call, &[arrival], None))),
        Err(fault) => Err(Failure::new(format!("cannot import {}: {fault}", path.display()))),
    }
}

/// Imports a folder that holds a registry or session files, itself or in the peer's subfolder.
pub(super) async fn folder(call: &Call, path: &Path, name: Option<&str>) -> Outcome<Reply> {
    let places = [path.to_owned(), path.join("runtime-state")];
    let mut registries = places.iter().flat_map(|place| REGISTRIES.map(|file| place.join(file)));
    if let Some(file) = registries.find(|file| file.is_file()) {
        return registry(call, &read(&file)?, name).await;
    }
    let folder =
        Some(path.join("sessions")).filter(|inner| inner.is_dir()).unwrap_or(path.to_owned());
    let refused = |why: &str| Failure::new(format!("cannot import {}: {why}", folder.display()));
    let entries = folder.read_dir().map_err(|error| refused(&error.to_string()))?.flatten();
    let files = entries.map(|entry| entry.path()).filter(|file| is_json(file) && file.is_file());
    let mut files: Vec<PathBuf> = files.take(MAX_FILES + 1).collect();
    match files.len() {
        0 => return Err(refused("it holds no registry of claude-prompts and no session of guIDE")),
        2.. if name.is_some() => return Err(refused("`--name` names one session; give one file")),
        count if count > MAX_FILES => return Err(refused("it holds over 10,000 files; split it")),
        _ => files.sort(),
    }
    let (manager, mut arrivals, mut unread) = (call.app.manager().await?, Vec::new(), Vec::new());
    for file in files {
        match read(&file) {
            Ok(bytes) => {
                arrivals.push(manager.import_guide_session(&label(&file), &bytes, name).await?)
            }
            Err(failure) => unread.push(failure.describe(call.app.hints())),
        }
    }
    Ok(report_with(call, &arrivals, &unread, None))
}

async fn registry(call: &Call, bytes: &[u8], name: Option<&str>) -> Outcome<Reply> {
    let (manager, config) = (call.app.manager().await?, &call.app.config);
    let name = name.unwrap_or("claude-prompts");
    let arrivals =
        manager.import_registry(bytes, name, &config.catalog, config.allow_commands).await?;
    Ok(report(call, &arrivals, Some(NO_OUTPUTS)))
}

fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json"))
}

fn label(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

#[derive(Serialize)]
struct ImportView {
    imported: usize,
    already_here: usize,
    skipped: usize,
    faults: Vec<String>,
    records: Vec<String>,
    note: Option<&'static str>,
}

fn report(call: &Call, arrivals: &[Arrival], note: Option<&'static str>) -> Reply {
    report_with(call, arrivals, &[], note)
}

fn report_with(
    call: &Call,
    arrivals: &[Arrival],
    unread: &[String],
    note: Option<&'static str>,
) -> Reply {
    let (mut records, mut faults) = (Vec::new(), unread.to_vec());
    for Arrival { source, outcome, .. } in arrivals {
        match outcome {
            Ok(name) => records.push(format!("{source} is {name}")),
            Err(fault) => faults.push(format!("{source}: {fault}")),
        }
    }
    let imported = arrivals.iter().filter(|arrival| arrival.is_new).count();
    call.reply(None, |room| ImportView {
        imported,
        already_here: records.len() - imported,
        skipped: faults.len(),
        faults: room.take(55, faults.iter().map(|fault| room.shorten(10, fault)), String::len),
        records: room.take(35, records.iter().cloned(), String::len),
        note,
    })
}

impl View for ImportView {
    fn write(&self, text: &mut Text) {
        let Self { imported, already_here, skipped, faults, records, note } = self;
        text.line(
            0,
            format!("imported {imported}, already here {already_here}, skipped {skipped}"),
        );
        records.iter().for_each(|record| text.line(2, record));
        faults.iter().for_each(|fault| text.line(2, format!("skipped {fault}")));
        match imported + already_here + skipped - records.len() - faults.len() {
            0 => {}
            rest => text.line(2, format!("and {rest} more")),
        }
        text.field("note", *note);
    }
}
