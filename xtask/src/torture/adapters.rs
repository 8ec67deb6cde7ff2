//! An adapter breaks in the middle of each request of a debug run.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::{MAX_PEAK_MB, Store, Torture, in_parallel};
use crate::random::Random;
use crate::rig::{PATIENCE, Server, Site};

const FAULTS: [&str; 6] = ["garbage", "nested", "flood", "huge", "stall", "death"];
const REQUESTS: [&str; 13] = [
    "initialize",
    "launch",
    "setBreakpoints",
    "setExceptionBreakpoints",
    "configurationDone",
    "threads",
    "stackTrace",
    "scopes",
    "variables",
    "evaluate",
    "next",
    "continue",
    "disconnect",
];
const TIMEOUT_MS: u32 = 2000;

pub(super) fn run(torture: &Torture, store: Store) -> Result<String> {
    let outcomes = in_parallel(FAULTS.into_iter().enumerate(), |(number, fault)| {
        let site = torture.site(store)?;
        let script = site.project.join("adapter.py");
        fs::write(&script, include_str!("adapter.py"))?;
        fs::write(site.project.join("program.toy"), "n = 42\n")?;
        let command = json!(["python3", "-S", script, site.project]);
        let settings = format!(
            "adapter_timeout_ms = {TIMEOUT_MS}\n[adapters.toy]\ncommand = {command}\nextensions = ['toy']\n"
        );
        fs::write(site.state.join("config.toml"), settings)?;

        let mut random = Random::new(torture.seed, number * 3 + store as usize);
        let requests = match torture.is_short {
            true => vec![REQUESTS[random.below(REQUESTS.len())]],
            false => REQUESTS.to_vec(),
        };
        let (mut server, mut slowest) = (site.serve()?, Duration::ZERO);
        for request in &requests {
            fs::write(site.project.join("plan"), format!("{fault} {request} {}", torture.seed))?;
            let time = broken_run(&site, &mut server, request);
            slowest = slowest.max(time.context(format!("{fault} at {request}"))?);
        }
        fs::write(site.project.join("plan"), "none none 0")?;
        let (said, _) = debug_run(&mut server)?;
        ensure!(said.contains("\"42\"") && !said.contains("Err("), "after {fault}: {said}");
        Ok((requests.len(), slowest, server.process.peak_mb()?))
    })?;
    let cases: usize = outcomes.iter().map(|one| one.0).sum();
    let slowest = outcomes.iter().map(|one| one.1).max().unwrap_or_default();
    let peak = outcomes.iter().map(|one| one.2).fold(0.0, f64::max);
    ensure!(peak < MAX_PEAK_MB, "a server held {peak:.0} MB");
    Ok(format!("{cases} faults; slowest answer {slowest:.1?}, peak memory {peak:.0} MB"))
}

/// Returns the time of the slowest answer.
fn broken_run(site: &Site, server: &mut Server, request: &str) -> Result<Duration> {
    let (said, slowest) = debug_run(server)?;
    let struck = site.project.join("struck");
    let pid = fs::read_to_string(&struck).context(format!("it was never requested: {said}"))?;
    fs::remove_file(struck)?;
    let is_told = ["adapter", "debugger"].iter().any(|word| said.contains(word));
    ensure!(is_told || request == "disconnect", "no answer names the fault: {said}");
    let (pid, start) = (pid.parse()?, Instant::now());
    while process_tree::Program::of(pid).is_some() {
        ensure!(start.elapsed() < PATIENCE, "the adapter outlived its run");
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(slowest)
}

/// Every answer as text, and the time of the slowest.
fn debug_run(server: &mut Server) -> Result<(String, Duration)> {
    let (mut said, mut slowest) = (String::new(), Duration::ZERO);
    for (tool, arguments) in [
        ("debug", json!({"program": "program.toy", "breakpoints": ["program.toy:1"]})),
        ("inspect", json!({"expressions": ["n"]})),
        ("inspect", json!({"view": "threads"})),
        ("step", json!({"action": "over"})),
        ("step", json!({"action": "continue"})),
        ("step", json!({"action": "stop"})),
    ] {
        let start = Instant::now();
        let answer = server.ask(tool, &arguments)?;
        slowest = slowest.max(start.elapsed());
        said += &answer
            .map_or_else(|refusal| format!("Err({refusal})\n"), |reply| format!("{reply}\n"));
    }
    Ok((said, slowest))
}
