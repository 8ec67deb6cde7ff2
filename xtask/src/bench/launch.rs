//! From a launch to the first locals, and from one step to the next.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};

use super::table::{Table, median_ms, ms};
use super::{Bench, Client};

const ROUNDS: usize = 11;
const STEPS: usize = 4;

/// How each server shows the local that every program has.
const OUR_LOCAL: &str = " amount = ";
const PEER_LOCAL: &str = r#""name":"amount""#;

/// A program, and the line at which it adds `amount` to `balance`.
pub(super) struct Program {
    language: &'static str,
    pub(super) file: &'static str,
    line: u32,
}

pub(super) const PYTHON: Program = Program { language: "python", file: "ledger.py", line: 5 };
pub(super) const JAVASCRIPT: Program =
    Program { language: "javascript", file: "ledger.js", line: 5 };
pub(super) const GO: Program = Program { language: "go", file: "ledger.go", line: 11 };

#[derive(Default)]
pub(super) struct Times {
    pub(super) launches: Vec<Duration>,
    pub(super) steps: Vec<Duration>,
    pub(super) probes: Vec<Duration>,
    pub(super) long_probes: Vec<Duration>,
    bare_runs: Vec<Duration>,
}

pub(super) fn measure(bench: &Bench) -> Result<Table> {
    let mut table = Table::new(&["Debugging", "casebook", "mcp-debugger", "Ratio", "Target"]);
    let (ours, peer) = race(bench, &PYTHON)?;
    table.race("Launch to first locals, Python", &ours.launches, &peer.launches, 8.0);
    table.race("The same, by `probe`", &ours.probes, &peer.launches, 40.0);
    table.race("Step with locals", &ours.steps, &peer.steps, 50.0);
    let [long_probe, bare] = [ours.long_probes, ours.bare_runs].map(|times| ms(median_ms(&times)));
    for (name, program, least) in [("JavaScript", JAVASCRIPT, 5.0), ("Go", GO, 3.0)] {
        let (ours, peer) = race(bench, &program)?;
        table.race(
            &format!("Launch to first locals, {name}"),
            &ours.launches,
            &peer.launches,
            least,
        );
    }
    table.row(&["A probe with 100,000 hits", &long_probe, "", "", ""]);
    table.row(&["The Python program alone, with no server", &bare, "", "", ""]);
    Ok(table)
}

fn race(bench: &Bench, program: &Program) -> Result<(Times, Times)> {
    let (mut ours, mut peer) = bench.rivals("launch")?;
    let mut round = |(our_times, peer_times): &mut (Times, Times)| {
        time_ours(&mut ours, bench, program, our_times)?;
        time_peer(&mut peer, bench, program, peer_times)
    };
    // The first round installs debugpy and fills the caches.
    round(&mut Default::default())?;
    let mut times = Default::default();
    (0..ROUNDS).try_for_each(|_| round(&mut times))?;
    Ok(times)
}

pub(super) fn time_ours(
    client: &mut Client,
    bench: &Bench,
    program: &Program,
    times: &mut Times,
) -> Result<()> {
    times.launches.push(client.measure(&[OUR_LOCAL], |client| program.with_ours(client))?.time);
    for _ in 0..program.steps() {
        times.steps.push(client.time("step", json!({"action": "over"}), OUR_LOCAL)?);
    }
    client.call("step", json!({"action": "stop"}))?;
    if program.language == PYTHON.language {
        let mut probe = |file: &str, line: u32, hits: &str| {
            let question =
                json!({"program": file, "at": format!("{file}:{line}"), "expect": "balance >= 0"});
            let facts = ["probe passed", hits, "balance"];
            client.measure(&facts, |client| client.call("probe", question))
        };
        times.probes.push(probe(program.file, program.line, ": 3 hits")?.time);
        times.long_probes.push(probe("long_loop.py", 3, ": 100000 hits")?.time);
        let start = Instant::now();
        bench.sh.cmd(bench.python()).arg(bench.project.join(program.file)).quiet().output()?;
        times.bare_runs.push(start.elapsed());
    }
    Ok(())
}

fn time_peer(
    client: &mut Client,
    bench: &Bench,
    program: &Program,
    times: &mut Times,
) -> Result<()> {
    let mut session = Value::Null;
    let launch = |client: &mut Client| program.with_peer(client, bench).map(|id| session = id);
    times.launches.push(client.measure(&[PEER_LOCAL], launch)?.time);
    for _ in 0..program.steps() {
        let step = |client: &mut Client| {
            client.call("step_over", json!({"sessionId": session}))?;
            client.call("get_local_variables", json!({"sessionId": session}))
        };
        times.steps.push(client.measure(&[PEER_LOCAL], step)?.time);
    }
    close(client, &session)
}

impl Program {
    fn steps(&self) -> usize {
        if self.language == PYTHON.language { STEPS } else { 0 }
    }

    pub(super) fn with_ours(&self, client: &mut Client) -> Result<String> {
        let at = format!("{}:{}", self.file, self.line);
        client.call("debug", json!({"program": self.file, "breakpoints": [at]}))
    }

    /// Returns the id of the peer's session.
    pub(super) fn with_peer(&self, client: &mut Client, bench: &Bench) -> Result<Value> {
        let (session, file) = (open(client, self.language)?, bench.project.join(self.file));
        client.call(
            "set_breakpoint",
            json!({"sessionId": session, "file": file, "line": self.line}),
        )?;
        client.call("start_debugging", json!({"sessionId": session, "scriptPath": file}))?;
        client.call("get_local_variables", json!({"sessionId": session}))?;
        Ok(session)
    }
}

/// Opens a session of the peer's, and returns its id.
pub(super) fn open(peer: &mut Client, language: &str) -> Result<Value> {
    let result = peer.call("create_debug_session", json!({"language": language}))?;
    Ok(serde_json::from_str::<Value>(&result)?["sessionId"].take())
}

pub(super) fn close(peer: &mut Client, session: &Value) -> Result<()> {
    peer.call("close_debug_session", json!({"sessionId": session})).map(drop)
}
