//! What a server costs before it does any work: its start, its memory and its tool list.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;
use xshell::cmd;

use super::table::{Table, Target, median};
use super::{Bench, Client, launch};

const ROUNDS: usize = 15;

#[derive(Default)]
struct Samples {
    starts: Vec<Duration>,
    kibibytes: Vec<u64>,
    list_bytes: usize,
}

pub(super) fn measure(bench: &Bench) -> Result<Table> {
    let store = bench.new_store("footprint")?;
    let (mut ours, mut peer) = (Samples::default(), Samples::default());
    for _ in 0..ROUNDS {
        // One call, so that our store is open when the memory is read.
        let mut client = ours.start(bench.casebook(&store))?;
        client.call("think", json!({"text": "The store is open"}))?;
        ours.kibibytes.push(private_memory(bench, client.pid())?);
        drop(client);
        let mut client = peer.start(bench.debugger_peer()?)?;
        client.call("list_debug_sessions", json!({}))?;
        peer.kibibytes.push(private_memory(bench, client.pid())?);
    }
    let mut table = Table::new(&["Footprint", "casebook", "mcp-debugger", "Ratio", "Target"]);
    table.race("Start to tool list", &ours.starts, &peer.starts, 40.0);

    let (cells, _, ratio) = memory(median(&ours.kibibytes), median(&peer.kibibytes));
    table.judge(&["Idle private memory", &cells], ratio, Target::AtLeast(10.0), "");
    let (keeper, proxy) = memory_of_a_run(bench)?;
    let (cells, keeper, _) = memory(keeper, proxy);
    table.judge(&["Private memory for each run", &cells], keeper, Target::AtMost(4.0), " MiB");

    let (ours, peer) = (ours.list_bytes as f64, peer.list_bytes as f64);
    let cells = format!("{ours} bytes | {peer} bytes | {:.1}", peer / ours);
    table.judge(&["Tool list", &cells], ours, Target::AtMost(16_000.0), " bytes");
    Ok(table)
}

impl Samples {
    fn start(&mut self, server: Command) -> Result<Client> {
        let mut client = Client::start(server)?;
        let (list, time) = client.tool_list()?;
        self.starts.push(time);
        self.list_bytes = list.to_string().len();
        Ok(client)
    }
}

/// Three cells, our MiB, and the ratio.
fn memory(ours: u64, peer: u64) -> (String, f64, f64) {
    let (ours, peer) = (ours as f64 / 1024.0, peer as f64 / 1024.0);
    (format!("{ours:.1} MiB | {peer:.1} MiB | {:.1}", peer / ours), ours, peer / ours)
}

/// The process that each server starts for a paused run, without the debugger and the program.
fn memory_of_a_run(bench: &Bench) -> Result<(u64, u64)> {
    let (mut ours, mut peer) = bench.rivals("footprint")?;
    launch::PYTHON.with_ours(&mut ours)?;
    let session = launch::PYTHON.with_peer(&mut peer, bench)?;
    let sizes = (child_memory(bench, &ours, "keeper")?, child_memory(bench, &peer, "proxy")?);
    launch::close(&mut peer, &session)?;
    Ok(sizes)
}

fn child_memory(bench: &Bench, parent: &Client, word: &str) -> Result<u64> {
    let parent = parent.pid().to_string();
    let child = cmd!(bench.sh, "pgrep -P {parent} -f {word}").read()?;
    private_memory(bench, child.parse().with_context(|| format!("not one {word}: {child}"))?)
}

/// The heap, stacks and data that only this process holds, in KiB. Its code is shared, and the
/// system can drop it at any time.
fn private_memory(bench: &Bench, pid: u32) -> Result<u64> {
    let status = bench.sh.read_file(format!("/proc/{pid}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:"));
    Ok(line.context("no RssAnon in /proc")?.trim_end_matches("kB").trim().parse()?)
}
