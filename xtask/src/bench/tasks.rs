//! The calls and reply bytes that each server needs to show the cause of four bugs.
//!
//! The peer gets the shortest script that we could find, and its closing call is not counted.

use anyhow::Result;
use serde_json::{Value, json};

use super::table::Table;
use super::{Bench, Client, launch};

struct Task {
    name: &'static str,
    file: &'static str,
    /// What the replies of both must show.
    facts: &'static [&'static str],
    ours: (&'static str, Value),
    /// The calls after `create_debug_session`, each of which also gets the session and the file.
    peer: Vec<(&'static str, Value)>,
}

fn tasks() -> [Task; 4] {
    let plain = |tool| (tool, json!({}));
    [
        Task {
            name: "A logic bug: the values at each turn of a loop",
            file: "overdraft.py",
            facts: &["37", "-23"],
            ours: (
                "probe",
                json!({"program": "overdraft.py", "at": "overdraft.py:6", "expressions": ["amount", "balance"]}),
            ),
            peer: vec![
                ("set_breakpoint", json!({"line": 6, "logMessage": "{amount} {balance}"})),
                plain("start_debugging"),
                plain("get_output"),
            ],
        },
        Task {
            name: "A failing test: the error, its place and the locals",
            file: "test_fees.py",
            facts: &["AssertionError", "test_a_small_order", "19.5"],
            ours: ("debug", json!({"test": "test_fees.py", "once": true})),
            peer: vec![
                ("start_debugging", json!({"breakOnExceptions": "all"})),
                plain("get_stack_trace"),
                plain("get_local_variables"),
            ],
        },
        Task {
            name: "A crash: the error, the stack and the locals",
            file: "coupon.py",
            facts: &["TypeError", "checkout", "'bulk'"],
            ours: ("debug", json!({"program": "coupon.py", "once": true})),
            peer: ["start_debugging", "get_stack_trace", "get_local_variables"].map(plain).into(),
        },
        Task {
            name: "A hang: the stack and the locals",
            file: "search.py",
            facts: &["bisect", "find_order", "4711"],
            ours: ("debug", json!({"program": "search.py", "wait_ms": 2000, "once": true})),
            peer: ["start_debugging", "pause_execution", "get_stack_trace", "get_local_variables"]
                .map(plain)
                .into(),
        },
    ]
}

pub(super) fn measure(bench: &Bench) -> Result<Table> {
    let (mut ours, mut peer) = bench.rivals("tasks")?;
    let mut table = Table::new(&["Task", "casebook", "mcp-debugger"]);
    for task in tasks() {
        let our_cost = ours.measure(task.facts, |ours| ours.call(task.ours.0, task.ours.1))?;
        let (file, mut session) = (bench.project.join(task.file), Value::Null);
        let peer_cost = peer.measure(task.facts, |peer: &mut Client| {
            session = launch::open(peer, "python")?;
            task.peer.into_iter().try_for_each(|(tool, mut arguments)| {
                arguments["sessionId"] = session.clone();
                match tool {
                    "set_breakpoint" => arguments["file"] = json!(file),
                    "start_debugging" => arguments["scriptPath"] = json!(file),
                    _ => {}
                }
                peer.call(tool, arguments).map(drop)
            })
        })?;
        launch::close(&mut peer, &session)?;
        let [ours, peer] = [our_cost, peer_cost].map(|cost| {
            let calls = if cost.calls == 1 { "call" } else { "calls" };
            format!("{} {calls}, {} bytes", cost.calls, cost.text.len())
        });
        table.row(&[task.name, &ours, &peer]);
    }
    Ok(table)
}
