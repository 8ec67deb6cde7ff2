//! What each release stored must open whole in every later version. The scripts in `stores` wrote it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use core_store::{
    Archive, RecordQuery, Scope, SessionId, SessionQuery, SqliteStore, Store, SystemClock,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::support::{Project, assert_has, local};

const RECORDS: &str = "agent chain_attempt chain_blueprint chain_counter chain_exchange \
    chain_member chain_open chain_origin chain_run debug debug_run evidence note session_origin \
    summary thought thought_branch thought_notable thoughts touched_file";
const EVENTS: &str = "chain.aborted chain.captured chain.cleared chain.completed chain.gate \
    chain.passed chain.resumed chain.started debug.breakpoints debug.created debug.ended \
    debug.started evidence note rotation thought thought.concluded thought.overridden \
    thought.reopened thought.resolved thought.set_aside tool";
/// Something that each piece of evidence in `format-2.db` shows.
const SECOND_EVIDENCE: [&str; 12] = [
    "1. till.py:6 in pay",
    "broken by till.py:6",
    "`19.5` comes from till.py:6",
    "`total` comes from till.py:5",
    "fails after test_till.Till.test_taxed",
    "PYTHONHASHSEED=2",
    "all 3 runs passed",
    "test_till.Till.test_discount",
    "did not end within 1000 ms",
    "#2 pay(prices=[12, 8], rate=0.5)",
    "total * 2 = 40",
    "till.py:6 in pay",
];
const CART: &str = include_str!("../stores/shop/cart.py");

/// A checkout at another path than the store's, and without its chain's definition.
fn checkout() -> Project {
    let config = include_str!("../stores/shop/.casebook/config.toml");
    Project::new(&[("cart.py", CART), (".casebook/config.toml", config)])
}

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stores").join(name)
}

fn frozen() -> Project {
    let project = checkout();
    std::fs::copy(sample("format-1.db"), project.home.join("casebook.db")).unwrap();
    project
}

async fn contents(project: &Project) -> (SqliteStore, Vec<Archive>) {
    let file = project.home.join("casebook.db");
    let store = SqliteStore::open(file, Arc::new(SystemClock)).await.unwrap();
    let mut archives = Vec::new();
    for session in store.sessions(&SessionQuery::all()).await.unwrap() {
        archives.push(store.export_session(session.id).await.unwrap().unwrap());
    }
    (store, archives)
}

#[track_caller]
fn decodes<T: DeserializeOwned>(value: &Value) {
    T::deserialize(value).unwrap_or_else(|error| panic!("{error}: {value}"));
}

#[tokio::test]
async fn it_holds_every_kind_of_record_and_event() {
    let project = frozen();
    let (store, archives) = contents(&project).await;
    store.health().await.unwrap();
    assert_eq!(archives.len(), 6);
    let events = archives.iter().flat_map(|archive| &archive.events).map(|event| &*event.kind);
    assert_eq!(events.collect::<BTreeSet<_>>(), EVENTS.split(' ').collect());

    let sessions = archives.iter().map(|archive| Scope::from(archive.session.id));
    let scopes: Vec<_> = sessions.chain([Scope::Project("name:shop".into())]).collect();
    for kind in RECORDS.split(' ') {
        let mut records = Vec::new();
        for scope in &scopes {
            records.extend(store.records(&RecordQuery::new(scope.clone(), kind)).await.unwrap());
        }
        assert!(!records.is_empty(), "no {kind}");
        let check = match kind {
            "agent" | "session_origin" => decodes::<SessionId>,
            "chain_attempt" => decodes::<chain_runs::Attempt>,
            "chain_blueprint" => decodes::<chain_runs::Blueprint>,
            "chain_exchange" => decodes::<chain_runs::Exchange>,
            "chain_member" | "chain_open" | "chain_origin" => decodes::<chain_runs::RunId>,
            "chain_run" => decodes::<chain_runs::Run>,
            "debug_run" => decodes::<debug_ops::Run>,
            "evidence" => decodes::<debug_ops::Evidence>,
            "note" => decodes::<recovery::Note>,
            "thought" => decodes::<thoughts::Step>,
            "thought_branch" => decodes::<thoughts::Branch>,
            "touched_file" => decodes::<recovery::TouchedFile>,
            // The others have private types, which `reads_whole` and `goes_on` reach.
            _ => continue,
        };
        records.iter().for_each(|record| check(&record.value));
    }
}

#[tokio::test]
async fn it_reads_whole_and_its_work_goes_on() {
    let project = frozen().with_env("CASEBOOK_SESSION", "cart");
    reads_whole(&project).await;
    goes_on(&project).await;
}

#[tokio::test]
async fn it_moves_whole_into_postgres() {
    let postgres = test_postgres::Server::start();
    let (old, new) = (frozen(), checkout().with_env("CASEBOOK_STORE", &postgres.url()));
    let file = new.root.join("export.jsonl");
    for Archive { session, .. } in contents(&old).await.1 {
        let export = old.cli(&["export", &session.name]).await.stdout;
        std::fs::write(&file, &export).unwrap();
        new.cli_json(&["import", file.to_str().unwrap()]).await;
        assert_eq!(new.cli(&["export", &session.name]).await.stdout, export);
    }
    let new = new.with_env("CASEBOOK_SESSION", "cart");
    reads_whole(&new).await;
    goes_on(&new).await;
}

async fn reads_whole(project: &Project) {
    let views: &[(&str, &[&str])] = &[
        ("recall e1", &["probe failed", "`price > 0` was false at 1 of 2 hits", "amount = 3"]),
        ("recall e2", &["probe passed", "held at every hit (2)"]),
        ("recall e3", &["total(prices=[3, 0]) → 3", "⇒ amount = 3"]),
        ("recall e4", &["cart.py:4 in total", "amount * 2 = 6"]),
        ("recall e5", &["exited with code 0", "sum 3"]),
        ("recall e6", &["KeyError: 'voucher'", "stale: crash.py"]),
        ("recall e7", &["hang.py:2"]),
        ("recall --view history", &["14 steps", "revises t2: A slip", "set aside", "pending"]),
        ("recall t4", &["1 + 1 is 2, not 3", "The third is free"]),
        ("recall --view branches", &["refuted by t7", "confirmed by t11", "A lost cent"]),
        ("recall --view summary", &["Why is the total low?", "sends a zero price", "0.75"]),
        ("recall --view notes", &["façade alone 🛒", r#"{"orders":120}"#, "Keep cents"]),
        ("recall --view files", &["cart.py"]),
        ("recall release#1", &["completed", "passed by a person", "| untidy", "content gate"]),
        ("recall release#3", &["aborted", "Once more", "Too thin", "Good enough"]),
        ("recall fix-bug#1", &["t1 is passed", "e1 was run again as e8"]),
        ("recall --query giftwrap", &["3 hits", "release#4/1"]),
        ("recall --query voucher", &["e6"]),
        ("recall --query invoices", &["guide-"]),
        ("recall --query rounding", &["t6"]),
        ("resume --budget 4000", &["Every price counts", "(done) Reproduce", "make lint"]),
    ];
    for (command, parts) in views {
        let ran = project.cli(&command.split(' ').collect::<Vec<_>>()).await;
        assert_eq!(ran.stderr, "", "{command}");
        parts.iter().for_each(|part| assert_has(&ran.stdout, part));
    }
    let stats = project.cli_json(&["chain", "stats"]).await;
    let counts = ["active", "blocked", "completed", "aborted", "attempts"].map(|key| &stats[key]);
    assert_eq!(counts, [4, 1, 1, 1, 23]);
    assert_eq!(stats["faults"], json!([]));
}

/// Counters carry on, and each unfinished thing can be finished.
async fn goes_on(project: &Project) {
    let run = async |command: &str| project.cli_json(&command.split(' ').collect::<Vec<_>>()).await;
    assert_has(run("think --action hint").await, "5 * 4 = 20");
    assert_has(run("think Forty --revises t14").await, "t15");
    assert_has(run("note --done 2").await, "n7");
    assert_eq!(run("chain approve release#4").await["state"], "completed");
    assert_eq!(run("chain retry release#2").await["state"], "active");
    assert_has(run("chain submit release#5 --verdict passed --reason Read").await, "Adds labels");

    let server = project.serve().await;
    let restart = json!({"action": "restart", "run": "d1", "session": "cart"});
    assert_eq!(local(&server.call("step", restart).await, "amount"), "3");
    project.write("cart.py", CART.replace("[3, 0]", "[3, 1]"));
    assert_eq!(run("chain submit fix-bug#1 --step 3").await["state"], "completed");
    assert_has(run("chain start fix-bug").await, "fix-bug#2");
}

#[tokio::test]
async fn the_export_of_the_first_release_opens_whole_and_its_evidence_is_rechecked() {
    let project = checkout();
    let file = sample("format-1.jsonl");
    project.cli_json(&["import", file.to_str().unwrap()]).await;
    let project = project.with_env("CASEBOOK_SESSION", "cart");
    assert_eq!(project.cli(&["export"]).await.stdout, std::fs::read_to_string(file).unwrap());
    assert_has(project.cli(&["probe", "--recheck", "e1"]).await.stdout, "false at 1 of 2 hits");
    project.write("cart.py", CART.replace("[3, 0]", "[3, 1]"));
    assert_eq!(project.cli_json(&["probe", "--recheck", "e1"]).await["verdict"], "passed");
}

#[tokio::test]
async fn the_second_format_reads_whole_and_its_work_goes_on_in_both_stores() {
    const TILL: &str = include_str!("../stores/till/till.py");
    let checkout = || {
        let project = checkout().with_env("CASEBOOK_SESSION", "till");
        project.write("till.py", TILL);
        project.write("test_till.py", include_str!("../stores/till/test_till.py"));
        project
    };
    let postgres = test_postgres::Server::start();
    let (old, new) = (checkout(), checkout().with_env("CASEBOOK_STORE", &postgres.url()));
    std::fs::copy(sample("format-2.db"), old.home.join("casebook.db")).unwrap();
    let file = new.home.join("export.jsonl");
    std::fs::write(&file, old.cli(&["export"]).await.stdout).unwrap();
    new.cli_json(&["import", file.to_str().unwrap()]).await;

    for project in [old, new] {
        for (number, part) in (1..).zip(SECOND_EVIDENCE) {
            assert_has(project.cli(&["recall", &format!("e{number}")]).await.stdout, part);
        }
        assert_has(
            project.cli(&["report", "--format", "md"]).await.stdout,
            "The discount is too small",
        );
        project.write("till.py", TILL.replace("total - rate", "total * (1 - rate)"));
        let fixed = project.cli_json(&["probe", "--recheck", "e1"]).await;
        assert_eq!(fixed["verdict"], "passed", "{fixed}");
    }
}
