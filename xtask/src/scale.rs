//! Times the release binary on a small and a large store, turn by turn in one run.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use xshell::Shell;

use crate::bench::{self, Client, median_ms};

/// Each round times a fresh small store, so that it stays small.
const ROUNDS: usize = 20;
const CALLS: usize = 10;
const MAX_RATIO: f64 = 1.5;

/// A tool and its arguments, from the number of the call and the size of the store.
type Call = fn(usize, usize) -> (&'static str, Value);

struct Subject {
    name: &'static str,
    unit: &'static str,
    small: usize,
    large: usize,
    fill: Call,
    work: &'static [(&'static str, Call)],
}

fn think(number: usize, _size: usize) -> (&'static str, Value) {
    ("think", json!({"text": format!("Row {number} adds 3, and {number} + 3 = {}", number + 3)}))
}

const SUBJECTS: &[Subject] = &[
    Subject {
        name: "thoughts",
        unit: "steps",
        small: 100,
        large: 100_000,
        fill: think,
        work: &[
            ("Add a step", think),
            ("Look up a step", |number, size| {
                ("recall", json!({"id": format!("t{}", 1 + number * 7919 % size)}))
            }),
        ],
    },
    Subject {
        name: "chains",
        unit: "runs",
        small: 10,
        large: 10_000,
        fill: |_, _| {
            let step = json!({"prompt": "Go on from {{ previous.output }}", "gates": [{"content": {"min_length": 3}}]});
            ("chain", json!({"action": "start", "name": "bench", "steps": [step, step, step]}))
        },
        work: &[("Submit a step", |number, size| {
            let run = format!("bench#{}", 1 + number * 7919 % size);
            (
                "chain",
                json!({"action": "submit", "run": run, "step": 1, "output": "Done, and checked."}),
            )
        })],
    },
    Subject {
        name: "recovery",
        unit: "events",
        small: 100,
        large: 100_000,
        fill: |number, size| match number % 10 {
            0 => ("note", json!({"decision": format!("Keep row {number} as it is")})),
            1 => ("note", json!({"done": format!("Checked row {number}")})),
            _ => think(number, size),
        },
        work: &[
            ("`resume`", |_, _| ("resume", json!({}))),
            ("Add a note", |number, _| ("note", json!({"checkpoint": {"row": number}}))),
        ],
    },
];

/// Runs the subjects in `names`, or all.
pub(crate) fn run(sh: &Shell, names: &[&str]) -> Result<()> {
    let known: Vec<_> = SUBJECTS.iter().map(|subject| subject.name).collect();
    ensure!(names.iter().all(|name| known.contains(name)), "choose from: {}", known.join(", "));
    let target = bench::build(sh)?;
    let mut is_flat = true;
    println!("| Work | Small | Large | Ratio |\n|---|---|---|---|");
    for subject in SUBJECTS.iter().filter(|one| names.is_empty() || names.contains(&one.name)) {
        let filled = |name: &str, size: usize| {
            let folder = target.join("scale").join(name);
            sh.remove_path(&folder)?;
            sh.create_dir(folder.join("project"))?;
            let mut client = bench::serve(&target, &folder)?;
            for (tool, arguments) in (0..size).map(|number| (subject.fill)(number, size)) {
                client.call(tool, arguments)?;
            }
            anyhow::Ok(client)
        };
        let mut large = filled("large", subject.large)?;
        let mut times = vec![[Vec::new(), Vec::new()]; subject.work.len()];
        for round in 0..ROUNDS {
            let mut small = filled("small", subject.small)?;
            for ((_, call), times) in subject.work.iter().zip(&mut times) {
                for number in 0..CALLS.min(subject.small) {
                    let sides: [(&mut Client, _); 2] =
                        [(&mut small, subject.small), (&mut large, subject.large)];
                    for ((client, size), times) in sides.into_iter().zip(&mut *times) {
                        let (tool, arguments) = call(round * CALLS + number, size);
                        let start = Instant::now();
                        client.call(tool, arguments)?;
                        times.push(start.elapsed());
                    }
                }
            }
        }
        let Subject { unit, small, large, .. } = subject;
        for ((work, _), times) in subject.work.iter().zip(times) {
            let [few, many] = times.map(|times| median_ms(&times));
            is_flat &= many / few <= MAX_RATIO;
            println!(
                "| {work} | {few:.2} ms at {small} {unit} | {many:.2} ms at {large} | {:.2} |",
                many / few
            );
        }
    }
    sh.remove_path(target.join("scale"))?;
    ensure!(is_flat, "a ratio is over {MAX_RATIO}");
    Ok(())
}
