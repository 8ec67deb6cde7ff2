//! A durable thought, against the least that it could cost: one commit and one in-memory call.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use super::table::{Table, Target, median_ms, ms};
use super::{Bench, Client};
use crate::peers;

const CALLS: usize = 1000;

pub(super) fn measure(bench: &Bench) -> Result<Table> {
    let mut ours = Client::start(bench.casebook(&bench.new_store("thought")?))?;
    let mut peer = Client::start(peers::thinking(bench.sh, &bench.folder)?)?;
    let mut python = Command::new(bench.python());
    python.arg(bench.project.join("bare_commit.py")).arg(bench.new_store("bare")?);
    let mut bare = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut rows = bare.stdin.take().context("no pipe")?;
    let mut durations = BufReader::new(bare.stdout.take().context("no pipe")?).lines();

    let mut times: [Vec<Duration>; 3] = Default::default();
    for number in 1..=CALLS {
        let text = format!("Row {number} of the ledger adds 3, and {number} + 3 = {}", number + 3);
        times[0].push(ours.time("think", json!({"text": text}), &format!("t{number} passed"))?);
        let thought = json!({
            "thought": text, "thoughtNumber": number, "totalThoughts": CALLS, "nextThoughtNeeded": true,
        });
        times[1].push(peer.time("sequentialthinking", thought, "thoughtHistoryLength")?);
        writeln!(rows, "{text}")?;
        times[2].push(Duration::from_nanos(durations.next().context("no commit")??.parse()?));
    }
    drop(rows);
    bare.wait()?;

    let [ours, peer, bare] = times.map(|times| median_ms(&times));
    let mut table = Table::new(&[
        "Reasoning",
        "casebook",
        "sequential-thinking",
        "A bare commit",
        "Ratio to the sum",
        "Target",
    ]);
    let ratio = ours / (peer + bare);
    let cells =
        ["A thought, synced to disk", &ms(ours), &ms(peer), &ms(bare), &format!("{ratio:.2}")];
    table.judge(&cells, ratio, Target::AtMost(1.0), "");
    Ok(table)
}
