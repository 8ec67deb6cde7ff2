//! Many HTTP clients at once against one server on PostgreSQL.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use xshell::Shell;

use crate::rig::{Connection, Profile, Rig, Web};
use crate::torture::in_parallel;

const CLIENTS: usize = 64;
const CALLS: usize = 50_000;
/// By this call, pools and caches have filled.
const WARM: usize = CALLS / 5;
/// Room for the allocator's noise. A leak of 53 bytes a call exceeds it.
const MAX_GROWTH_MB: f64 = 2.0;
const TOOLS: [&str; 5] = ["think", "note", "recall", "chain", "resume"];
const STEPS: usize = 20;

struct Client {
    connection: Connection,
    session: String,
    /// The unfinished run, and its step.
    run: Option<(String, usize)>,
}

pub(crate) fn run(sh: &Shell, arguments: &[&str]) -> Result<()> {
    let binary = match arguments {
        [] => None,
        ["--binary", path] => Some(*path),
        _ => bail!("usage: cargo xtask load [--binary PATH]"),
    };
    let rig = Rig::new(sh, binary, Profile::Release)?;
    let postgres = test_postgres::Server::start();
    let site = rig.site(Some(postgres.url()))?;
    let web = Web::start(&site)?;
    let (begun, warm, start) = (AtomicUsize::new(0), OnceLock::new(), Instant::now());
    let clients = in_parallel(0..CLIENTS, |number| {
        let session = format!("client{number}");
        let mut client = Client { connection: web.connect()?, session, run: None };
        let mut times = Vec::new();
        while let call @ ..CALLS = begun.fetch_add(1, Ordering::Relaxed) {
            if call == WARM {
                let _ = warm.set(web.process.resident_mb()?);
            }
            let (round, tool) = (times.len() / TOOLS.len() + 1, TOOLS[times.len() % TOOLS.len()]);
            let start = Instant::now();
            client.call(tool, round).inspect_err(|_| begun.store(CALLS, Ordering::Relaxed))?;
            times.push((tool, start.elapsed()));
        }
        // The connection stays open, so that both measures of memory include it.
        Ok((times, client))
    })?;
    let (seconds, end) = (start.elapsed().as_secs_f64(), web.process.resident_mb()?);
    let warm = *warm.get().context("memory was not measured")?;

    let rate = CALLS as f64 / seconds;
    println!("{CLIENTS} clients, {CALLS} calls, no error: {seconds:.1} s, {rate:.0} calls/s\n");
    println!("| Tool | Median | 99th percentile | Slowest |\n|---|---|---|---|");
    for tool in TOOLS {
        let all = clients.iter().flat_map(|(times, _)| times);
        let mut times: Vec<_> = all.filter(|one| one.0 == tool).map(|one| one.1).collect();
        times.sort();
        let [median, high, most] =
            [50, 99, 100].map(|percent| times[(times.len() - 1) * percent / 100].as_millis());
        println!("| `{tool}` | {median} ms | {high} ms | {most} ms |");
    }
    println!("\nResident memory: {warm:.1} MB after {WARM} calls, {end:.1} MB at the end");
    ensure!(end - warm <= MAX_GROWTH_MB, "memory grew by more than {MAX_GROWTH_MB} MB");
    Ok(())
}

impl Client {
    /// Makes one call, and checks that the answer follows from this client's earlier ones.
    fn call(&mut self, tool: &str, round: usize) -> Result<()> {
        let text = format!("Row {round} of {} is sound", self.session);
        let mut arguments = match (tool, &self.run) {
            ("think", _) => json!({"text": text}),
            ("note", _) => json!({"decision": text}),
            ("recall", _) => json!({"id": format!("t{round}")}),
            ("chain", Some((run, step))) => {
                json!({"action": "submit", "run": run, "step": step, "output": text})
            }
            ("chain", None) => {
                let step = json!({"prompt": "Go on", "gates": [{"content": {"min_length": 3}}]});
                json!({"action": "start", "name": "load", "steps": vec![step; STEPS]})
            }
            _ => json!({}),
        };
        arguments["session"] = json!(self.session);
        let reply = self.connection.call(tool, &arguments)?;
        let is_right = match tool {
            "think" => reply["id"] == format!("t{round}"),
            "note" => reply["notes"][0]["id"] == format!("n{round}"),
            "recall" => reply["text"] == text,
            "chain" => {
                let step = self.run.take().map_or(1, |(_, step)| step + 1);
                self.run = reply["run"].as_str().map(|run| (run.to_owned(), step));
                self.run.take_if(|_| step > STEPS);
                if step > STEPS { reply["state"] == "completed" } else { reply["step"] == step }
            }
            _ => reply.to_string().contains(&text),
        };
        ensure!(is_right, "{tool} {arguments} was answered with {reply}");
        Ok(())
    }
}
