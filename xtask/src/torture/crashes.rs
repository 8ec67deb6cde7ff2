//! Eight servers write to shared and separate sessions while they, or PostgreSQL, are killed.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::audit::{self, Fate, Write};
use super::{Store, Torture, in_parallel};
use crate::random::Random;
use crate::rig::{Answer, PATIENCE, Server};

const WRITERS: usize = 8;
const SHARED_SESSIONS: usize = 2;
const STEPS: usize = 6;
const WRITES_BETWEEN_RESTARTS: usize = 50;
const PAUSE: Duration = Duration::from_millis(20);

/// Each session's chain run and its step, as last seen. Writers race to submit that step.
type Positions = Mutex<HashMap<String, (String, u64)>>;

struct Writer<'a> {
    number: usize,
    random: Random,
    positions: &'a Positions,
    writes: Vec<Write>,
}

pub(super) fn kills(torture: &Torture, store: Store) -> Result<String> {
    let kills = if torture.is_short { 40 } else { 1000 };
    let (site, positions) = (torture.site(store)?, Positions::default());
    let writes = in_parallel(0..WRITERS, |number| {
        let mut writer = Writer::new(torture, number, &positions);
        // Kills are timed by how long calls take, so that they land inside one on any machine.
        let mut usual = Duration::from_millis(50);
        for _ in 0..kills / WRITERS {
            let (mut server, spared) = (site.serve()?, writer.random.below(10));
            for call in 0.. {
                let is_spared = call < spared;
                let limit =
                    if is_spared { PATIENCE } else { usual.mul_f64(writer.random.fraction()) };
                let start = Instant::now();
                match writer.write(&mut server, limit)? {
                    Some(Ok(_)) => usual = (usual + start.elapsed()) / 2,
                    Some(Err(refusal)) => bail!("a write was refused: {refusal}"),
                    None if is_spared => bail!("a write got no answer"),
                    None => break,
                }
            }
        }
        Ok(writer.writes)
    })?;
    Ok(format!("kills: {kills}; {}", audit::check(&site, &writes.concat())?))
}

pub(super) fn restarts(torture: &Torture, store: Store) -> Result<String> {
    let restarts = if torture.is_short { 1 } else { 10 };
    let (site, positions) = (torture.site(store)?, Positions::default());
    let (written, is_over) = (AtomicUsize::new(0), AtomicBool::new(false));
    let write = |number| {
        let (mut writer, mut server) = (Writer::new(torture, number, &positions), site.serve()?);
        loop {
            let is_last = is_over.load(Relaxed);
            match writer.write(&mut server, PATIENCE)? {
                Some(Ok(_)) if is_last => return Ok(writer.writes),
                Some(Ok(_)) => drop(written.fetch_add(1, Relaxed)),
                Some(Err(refusal)) => {
                    ensure!(!is_last, "service did not return: {refusal}");
                    let is_clear = refusal.contains("is unavailable")
                        && !refusal.contains(test_postgres::PASSWORD);
                    ensure!(is_clear, "an unclear error: {refusal}");
                    thread::sleep(PAUSE);
                }
                None => bail!("a write got no answer"),
            }
        }
    };
    let writes = thread::scope(|scope| {
        let writers = scope.spawn(|| in_parallel(0..WRITERS, write));
        for _ in 0..restarts {
            let (goal, start) = (written.load(Relaxed) + WRITES_BETWEEN_RESTARTS, Instant::now());
            while written.load(Relaxed) < goal
                && !writers.is_finished()
                && start.elapsed() < PATIENCE
            {
                thread::sleep(PAUSE);
            }
            torture.postgres.restart();
        }
        // A pooler goes on refusing for a while after its server is back.
        let (url, start) = (site.store.as_deref().unwrap_or_default(), Instant::now());
        while !torture.postgres.answers(url) && start.elapsed() < PATIENCE {
            thread::sleep(PAUSE);
        }
        is_over.store(true, Relaxed);
        writers.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    Ok(format!("crashes: {restarts}; {}", audit::check(&site, &writes.concat())?))
}

impl<'a> Writer<'a> {
    fn new(torture: &Torture, number: usize, positions: &'a Positions) -> Self {
        Self { number, random: Random::new(torture.seed, number), positions, writes: Vec::new() }
    }

    fn write(&mut self, server: &mut Server, limit: Duration) -> Result<Option<Answer>> {
        let session = match self.random.below(SHARED_SESSIONS + 1) {
            0 => format!("own{}", self.number),
            shared => format!("shared{shared}"),
        };
        let mark = format!("writer{}call{}", self.number, self.writes.len());
        let position = self.positions().get(&session).cloned();
        let (tool, mut arguments) = match (self.random.below(4), &position) {
            (0, _) => ("think", json!({"text": mark})),
            (1, _) => ("note", json!({"decision": mark, "correction": mark})),
            (_, Some((run, step))) => {
                ("chain", json!({"action": "submit", "run": run, "step": step, "output": mark}))
            }
            (_, None) => {
                let mut steps = vec![json!({"prompt": "Go on"}); STEPS];
                steps[0]["description"] = json!(mark);
                ("chain", json!({"action": "start", "name": "relay", "steps": steps}))
            }
        };
        arguments["session"] = json!(session);
        let answer = server.ask_within(limit, tool, &arguments)?;
        let fate = match &answer {
            Some(Ok(reply)) if reply["repeat"] == true => Fate::Declined,
            Some(Ok(_)) => Fate::Acknowledged,
            _ => Fate::Unknown,
        };
        if let Some(Ok(reply)) = &answer
            && let Some(run) = reply["run"].as_str()
        {
            let mut positions = self.positions();
            // Another writer may have seen further in the meantime.
            if positions.get(&session) == position.as_ref() {
                match reply["step"].as_u64().filter(|_| reply["state"] != "completed") {
                    Some(step) => positions.insert(session.clone(), (run.to_owned(), step)),
                    None => positions.remove(&session),
                };
            }
        }
        self.writes.push(Write { session, mark, copies: if tool == "note" { 2 } else { 1 }, fate });
        Ok(answer)
    }

    fn positions(&self) -> MutexGuard<'a, HashMap<String, (String, u64)>> {
        self.positions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
