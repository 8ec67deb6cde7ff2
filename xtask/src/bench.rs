//! Times the release binary against mcp-debugger, turn by turn in one run.

mod client;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use xshell::{Shell, cmd};

pub(crate) use self::client::Client;

const ROUNDS: usize = 9;
const STEPS: usize = 3;
const BREAK_LINE: u32 = 5;

const LEDGER: &str = "\
def total(entries):
    balance = 0
    for entry in entries:
        amount = entry['amount']
        balance += amount
    return balance


print(total([{'amount': 3}, {'amount': 4}, {'amount': 5}]))
";

const LOOP: &str = "\
balance = 0
for amount in range(100_000):
    balance += amount
";

#[derive(Default)]
struct Timings {
    probes: Vec<Duration>,
    long_probes: Vec<Duration>,
    launches: Vec<Duration>,
    steps: Vec<Duration>,
}

/// Builds the release binary, and returns the target folder.
pub(crate) fn build(sh: &Shell) -> Result<PathBuf> {
    cmd!(sh, "cargo build --release --locked --package casebook").run()?;
    Ok(crate::metadata(sh)?["target_directory"].as_str().unwrap_or("target").into())
}

/// A server whose project and state are in `folder`.
pub(crate) fn serve(target: &Path, folder: &Path) -> Result<Client> {
    let mut command = Command::new(target.join("release/casebook"));
    command.args(["serve", "--format", "json", "--project"]).arg(folder.join("project"));
    command.env("CASEBOOK_HOME", folder.join("state"));
    Client::start(command)
}

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let target = build(sh)?;
    let folder = target.join("bench");
    let program = folder.join("project/ledger.py");
    sh.write_file(&program, LEDGER)?;
    sh.write_file(folder.join("project/loop.py"), LOOP)?;

    let mut peer = Client::start(crate::peers::debugger(sh, &folder)?)?;
    let mut ours = serve(&target, &folder)?;

    // The first round installs debugpy and fills the caches.
    time_ours(&mut ours, &mut Timings::default())?;
    time_peer(&mut peer, &program, &mut Timings::default())?;
    let (mut our_times, mut peer_times) = (Timings::default(), Timings::default());
    for _ in 0..ROUNDS {
        time_ours(&mut ours, &mut our_times)?;
        time_peer(&mut peer, &program, &mut peer_times)?;
    }
    println!("| Work | casebook | mcp-debugger | Ratio |\n|---|---|---|---|");
    print_row("Launch to first locals, Python", &our_times.launches, &peer_times.launches);
    print_row("The same, by `probe`", &our_times.probes, &peer_times.launches);
    print_row("Step with locals, Python", &our_times.steps, &peer_times.steps);
    println!("| A probe with 100,000 hits | {:.0} ms | | |", median_ms(&our_times.long_probes));
    Ok(())
}

fn time_ours(client: &mut Client, timings: &mut Timings) -> Result<()> {
    let arguments =
        json!({"program": "ledger.py", "breakpoints": [format!("ledger.py:{BREAK_LINE}")]});
    timings.launches.push(time_to_locals(|| client.call("debug", arguments))?);
    for _ in 0..STEPS {
        timings.steps.push(time_to_locals(|| client.call("step", json!({"action": "over"})))?);
    }
    client.call("step", json!({"action": "stop"}))?;

    let mut probe = |program: &str, line: u32, hits: u64| {
        let at = format!("{program}:{line}");
        let start = Instant::now();
        let result = client
            .call("probe", json!({"program": program, "at": at, "expect": "balance >= 0"}))?;
        let elapsed = start.elapsed();
        let is_whole = result["hits"] == hits && result["rows"][0]["values"]["balance"] == "0";
        ensure!(is_whole && result["verdict"] == "passed", "a wrong answer: {result}");
        Ok(elapsed)
    };
    timings.probes.push(probe("ledger.py", BREAK_LINE, 3)?);
    timings.long_probes.push(probe("loop.py", 3, 100_000)?);
    Ok(())
}

fn time_peer(client: &mut Client, program: &Path, timings: &mut Timings) -> Result<()> {
    let mut id = Value::Null;
    timings.launches.push(time_to_locals(|| {
        id =
            client.call("create_debug_session", json!({"language": "python"}))?["sessionId"].take();
        client.call(
            "set_breakpoint",
            json!({"sessionId": id, "file": program, "line": BREAK_LINE}),
        )?;
        client.call("start_debugging", json!({"sessionId": id, "scriptPath": program}))?;
        client.call("get_local_variables", json!({"sessionId": id}))
    })?);
    for _ in 0..STEPS {
        timings.steps.push(time_to_locals(|| {
            client.call("step_over", json!({"sessionId": id}))?;
            client.call("get_local_variables", json!({"sessionId": id}))
        })?);
    }
    client.call("close_debug_session", json!({"sessionId": id})).map(drop)
}

/// A time counts only if the result really holds the locals.
fn time_to_locals(work: impl FnOnce() -> Result<Value>) -> Result<Duration> {
    let start = Instant::now();
    let result = work()?;
    let elapsed = start.elapsed();
    ensure!(result.to_string().contains(r#""name":"balance""#), "no locals in {result}");
    Ok(elapsed)
}

pub(crate) fn median_ms(times: &[Duration]) -> f64 {
    let mut times = times.to_vec();
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}

fn print_row(work: &str, ours: &[Duration], peer: &[Duration]) {
    let (ours, peer) = (median_ms(ours), median_ms(peer));
    println!("| {work} | {ours:.1} ms | {peer:.0} ms | {:.1} |", peer / ours);
}
