//! A server is killed while it runs a command that has children. None may outlive it, no output may
//! stay behind, and the session must go on.

use std::fs;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use process_tree::os::{Presence, presence};
use serde_json::{Value, json};

use super::{Store, Torture, in_parallel};
use crate::rig::{PATIENCE, Site, tool_call};

const WORKERS: usize = 2;
/// A shell, its child, a Python process, and a grandchild in a session of its own.
const PROCESSES: usize = 4;
const COMMAND: &str = "echo $$ >> pids; sleep 600 & echo $! >> pids; python3 family.py";
const FAMILY: &str = "\
import os, subprocess, time
away = subprocess.Popen(['sleep', '600'], start_new_session=True)
with open('pids', 'a') as pids:
    print(os.getpid(), away.pid, sep='\\n', file=pids)
while True:
    print('working', flush=True)
    time.sleep(0.01)
";

pub(super) fn kills(torture: &Torture, store: Store) -> Result<String> {
    let kills = if torture.is_short { 2 } else { 100 };
    let slowest = in_parallel(0..WORKERS, |worker| {
        let site = torture.site(store)?;
        fs::write(site.project.join("family.py"), FAMILY)?;
        let turns = (0..kills / WORKERS).map(|turn| turn + worker + 2 * store as usize);
        let times: Result<Vec<_>> = turns.map(|turn| kill_one(&site, turn)).collect();
        let probe = json!({"command": "true", "session": "kills"});
        ensure!(site.serve()?.call("probe", &probe)?["verdict"] == "passed", "no probe passes");
        let left = fs::read_dir(site.state.join("scratch"))?.count();
        ensure!(left == 0, "{left} folders of killed probes are left");
        Ok(times?.into_iter().max().unwrap_or_default())
    })?;
    let slowest = slowest.into_iter().max().unwrap_or_default().as_secs_f64();
    Ok(format!("kills: {kills}; every child ended, the last after {slowest:.1} s"))
}

/// Returns how long the last child outlived the server.
fn kill_one(site: &Site, turn: usize) -> Result<Duration> {
    let file = site.project.join("pids");
    fs::write(&file, "")?;
    let mut command = site.command(&["--allow-commands"]);
    command.args(crate::rig::Server::ARGUMENTS);
    let mut server = crate::rig::Server::start(command)?;
    let (tool, mut arguments): (_, Value) = match turn % 4 {
        0 => ("probe", json!({"command": COMMAND, "at": ["family.py:7"]})),
        1 => ("why", json!({"command": COMMAND})),
        2 => ("probe", json!({"command": COMMAND, "timeout_ms": 600_000, "wait_ms": 1})),
        _ => {
            let steps = json!([{"prompt": "Go on", "gates": [{"command": COMMAND}]}]);
            let start = json!({"action": "start", "steps": steps, "session": "kills"});
            ("chain", json!({"action": "submit", "run": server.call("chain", &start)?["run"]}))
        }
    };
    arguments["session"] = "kills".into();
    server.send(tool_call(100, tool, &arguments))?;
    let pids = || {
        let text = fs::read_to_string(&file).unwrap_or_default();
        Vec::from_iter(text.lines().filter_map(|line| line.parse::<u32>().ok()))
    };
    ensure!(eventually(|| pids().len() >= PROCESSES), "{tool} did not start its command");
    drop(server);
    let killed = Instant::now();
    let have_ended = || pids().into_iter().all(|pid| presence(pid) == Presence::Absent);
    ensure!(eventually(have_ended), "a child of {tool} outlived its server: {:?}", pids());
    Ok(killed.elapsed())
}

fn eventually(holds: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !holds() && start.elapsed() < PATIENCE {
        thread::sleep(Duration::from_millis(10));
    }
    holds()
}
