//! A client sends what is not a request, on standard input and over HTTP.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{MAX_PEAK_MB, Store, Torture};
use crate::random::Random;
use crate::rig::{PATIENCE, Web};

const ID: u32 = 77_777;

struct Case {
    name: &'static str,
    line: Vec<u8>,
    /// Whether the refusal must carry the id, without which a client would wait for ever.
    has_id: bool,
}

pub(super) fn run(torture: &Torture, store: Store) -> Result<String> {
    let site = torture.site(store)?;
    let (mut server, web) = (site.serve()?, Web::start(&site)?);
    let (cases, mut slowest) = (cases(torture), Duration::ZERO);
    let thought = json!({"text": "Still here", "session": "clients"});
    for Case { name, line, has_id } in &cases {
        let start = Instant::now();
        server.send(line.clone())?;
        let reply = server.receive(PATIENCE)?.context(format!("{name}: no answer"))?;
        slowest = slowest.max(start.elapsed());
        ensure!(is_refusal(&reply) && (!has_id || reply["id"] == ID), "{name}: {reply}");
        server.call("think", &thought).context(*name)?;

        let start = Instant::now();
        let (status, body) = web.connect()?.post(line).context(*name)?;
        slowest = slowest.max(start.elapsed());
        let is_refused = (400..500).contains(&status) || is_refusal(&serde_json::from_str(&body)?);
        ensure!(is_refused, "{name}, over HTTP: {status} {body}");
        web.connect()?.call("think", &thought).context(*name)?;
    }
    let peak = server.process.peak_mb()?.max(web.process.peak_mb()?);
    ensure!(peak < MAX_PEAK_MB, "a server held {peak:.0} MB");
    let count = cases.len();
    Ok(format!("{count} bad messages; slowest refusal {slowest:.1?}, peak memory {peak:.0} MB"))
}

fn is_refusal(reply: &Value) -> bool {
    reply["error"].is_object() || reply["result"]["isError"] == true
}

fn cases(torture: &Torture) -> Vec<Case> {
    let note = |checkpoint: &str| {
        let params = format!(r#"{{"name":"note","arguments":{{"checkpoint":{checkpoint}}}}}"#);
        format!(r#"{{"jsonrpc":"2.0","id":{ID},"method":"tools/call","params":{params}}}"#)
    };
    let nested = |open: &str, close: &str, depth| open.repeat(depth) + "1" + &close.repeat(depth);
    let case = |name, line: String, has_id| Case { name, line: line.into(), has_id };
    let mut cases = vec![
        case("plain text", "hello".into(), false),
        case("JSON that is no message", "[1, 2]".into(), false),
        case("a syntax error", note("{,}"), true),
        case("half of a surrogate pair", note(r#""\ud83d""#), true),
        case("lists 10,000 deep", note(&nested("[", "]", 10_000)), true),
        case("objects 10,000 deep", note(&nested(r#"{"a":"#, "}", 10_000)), true),
        case("lists deeper than the store takes", note(&nested("[", "]", 110)), true),
        case(
            "an id that comes last",
            r#"{"method":"ping","params":{"a":"}\"" 1},"id":77777}"#.into(),
            true,
        ),
        case("3 million values", note(&format!("[{}0]", "0,".repeat(3_000_000))), true),
        case("a 100 MB request", note(&format!("\"{}\"", "x".repeat(100_000_000))), true),
        Case { name: "not UTF-8", line: vec![b'"', 0xFF, 0, 0xFE, b'"'], has_id: false },
    ];
    let mut random = Random::new(torture.seed, 0);
    for _ in 0..if torture.is_short { 5 } else { 100 } {
        let mut line = note("[1]");
        line.truncate(1 + random.below(line.len() - 1));
        cases.push(case("a request cut short", line, false));
    }
    cases
}
