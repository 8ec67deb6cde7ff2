//! The same calls on a short session and on a very long one.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::table::{Table, Target, median_ms, ms, turns};
use super::{Bench, Client};

pub(super) const SMALL: usize = 100;
const LARGE: usize = 100_000;
/// Each round times a fresh small store, so that it stays small.
const ROUNDS: usize = 40;
const CALLS: usize = 3;

/// A tool and its arguments, from the number of the call and the size of the session.
type Call = fn(usize, usize) -> (&'static str, Value);

/// The times of two sides.
pub(super) type Pair = [Vec<Duration>; 2];

/// Each with a part of its result.
const WORK: &[(&str, Call, &str)] = &[
    ("`resume`", |_, _| ("resume", json!({})), "Keep row"),
    ("Look up a thought", look_up, "adds 3"),
    ("Look up evidence", |_, _| ("recall", json!({"id": "e1"})), "3 hits"),
    ("Look up a chain run", status, "bench#"),
    ("Search for a rare word", search, "adds 3"),
    ("List the sessions", |_, _| ("sessions", json!({"action": "list"})), "case-"),
    ("Add a thought", think, "passed"),
    ("Add a note", |number, _| ("note", json!({"checkpoint": {"row": number}})), "checkpoint"),
    ("Submit a step of a chain", submit, "step 2"),
    ("Store a probe", probe, "3 hits"),
];

/// Of ten events, seven are thoughts, two are notes and one starts a chain run.
fn fill(number: usize, size: usize) -> (&'static str, Value) {
    match number % 10 {
        _ if number == 0 => probe(number, size),
        0 => ("note", json!({"decision": format!("Keep row {number} as it is")})),
        1 => ("note", json!({"done": format!("Checked row {number}")})),
        2 => {
            let gates = json!([{"content": {"min_length": 3}}]);
            let step = json!({"prompt": "Go on from {{ previous.output }}", "gates": gates});
            ("chain", json!({"action": "start", "name": "bench", "steps": [step, step, step]}))
        }
        _ => think(number, size),
    }
}

/// Spreads calls over the `count` items that there are, with no repeat among neighbours.
fn pick(number: usize, count: usize) -> usize {
    1 + number * 7919 % count
}

fn think(number: usize, _size: usize) -> (&'static str, Value) {
    ("think", json!({"text": format!("Entry n{number} adds 3, and {number} + 3 = {}", number + 3)}))
}

fn look_up(number: usize, size: usize) -> (&'static str, Value) {
    ("recall", json!({"id": format!("t{}", pick(number, size * 7 / 10))}))
}

fn search(number: usize, size: usize) -> (&'static str, Value) {
    ("recall", json!({"query": format!("n{}", pick(number, size / 10) * 10 - 1)}))
}

fn status(number: usize, size: usize) -> (&'static str, Value) {
    ("chain", json!({"action": "status", "run": format!("bench#{}", pick(number, size / 10))}))
}

fn submit(number: usize, size: usize) -> (&'static str, Value) {
    let run = format!("bench#{}", pick(number, size / 10));
    ("chain", json!({"action": "submit", "run": run, "step": 1, "output": "Done, and checked."}))
}

fn probe(_number: usize, _size: usize) -> (&'static str, Value) {
    ("probe", json!({"program": "ledger.py", "at": "ledger.py:5"}))
}

pub(super) fn measure(bench: &Bench) -> Result<Table> {
    let mut table = Table::new(&["Growth", "At 100 events", "At 100,000", "Ratio", "Target"]);
    for (work, times) in race([(bench, SMALL), (bench, LARGE)])? {
        let [few, many] = times.map(|times| median_ms(&times));
        let cells = [work, &ms(few), &ms(many), &format!("{:.2}", many / few)];
        table.judge(&cells, many / few, Target::AtMost(1.5), "");
    }
    Ok(table)
}

/// Times each call on two sides in turn. A side is a build and the size of its session.
pub(super) fn race(sides: [(&Bench, usize); 2]) -> Result<Vec<(&'static str, Pair)>> {
    let mut clients = [filled(sides[0])?, filled(sides[1])?];
    let mut times: Vec<_> = WORK.iter().map(|(work, ..)| (*work, [vec![], vec![]])).collect();
    for round in 0..ROUNDS {
        for ((_, call, fact), (_, times)) in WORK.iter().zip(&mut times) {
            for number in round * CALLS..(round + 1) * CALLS {
                for side in turns(round) {
                    let (tool, arguments) = call(number, sides[side].1);
                    times[side].push(clients[side].time(tool, arguments, fact)?);
                }
            }
        }
        for (client, side) in clients.iter_mut().zip(sides).filter(|(_, (_, size))| *size == SMALL)
        {
            *client = filled(side)?;
        }
    }
    Ok(times)
}

fn filled((bench, size): (&Bench, usize)) -> Result<Client> {
    // Named apart, since the store that this one replaces is still open.
    static STORES: AtomicUsize = AtomicUsize::new(0);
    let name = format!("growth-{}", STORES.fetch_add(1, Ordering::Relaxed));
    let mut client = Client::start(bench.casebook(&bench.new_store(&name)?))?;
    for (tool, arguments) in (0..size).map(|number| fill(number, size)) {
        client.call(tool, arguments)?;
    }
    Ok(client)
}
