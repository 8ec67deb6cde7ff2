//! No restart, rival, limit or fault loses a run or mixes two up.

use std::sync::Arc;
use std::time::Duration;

use chain_runs::{Activity, Awaited, Chains, Dependencies, Selection, Settings, Submission};
use core_store::{MockStore, RecordWrite, SqliteStore, SystemClock, Transaction};
use serde_json::json;

use crate::{Shop, assert_refused, definition, reviewed, session};

#[tokio::test]
async fn a_restart_finds_the_run_dormant_and_whole() {
    let shop = Shop::new();
    let id = shop.start(json!([{"review": "Is short"}])).await;
    shop.submit(&id, "long", Some(false)).await;
    shop.submit(&id, "short", None).await;
    // There is nothing to save at a shutdown, so any number of them is harmless.
    drop((shop.rival(), shop.rival()));
    let chains = shop.rival();
    let listed = chains.runs(Selection::Unfinished, 0, None).await.unwrap().runs;
    assert_eq!(chains.activity(&listed[0]), Some(Activity::Dormant));
    let status = chains.resume(&id).await.unwrap();
    assert_eq!((status.activity, status.run.awaits), (Some(Activity::Live), Some(Awaited::Review)));
    assert_eq!(
        (status.run.gates[0].failures, status.exchange.output.as_deref()),
        (1, Some("short"))
    );
    let next = chains.submit(&id, reviewed("", Some(true))).await.unwrap();
    assert_eq!(next.exchange.prompt, "2: short on tides; $(id)");
}

#[tokio::test]
async fn ids_match_exactly_and_history_limits_only_the_view() {
    let shop = Shop::new();
    for _ in 0..12 {
        shop.start(json!([])).await;
    }
    let find = async |selector| shop.chains.find(selector).await.map(|run| run.id);
    assert_eq!(shop.submit(&find("Essay#1").await.unwrap(), "a", None).await.run.id.number, 1);
    assert_refused(find("essay#777").await, "the latest is essay#12");
    assert_refused(find("essay#01").await, "no run's id");
    shop.chains.abort(&find("essay").await.unwrap(), None).await.unwrap();
    assert_eq!(find("essay").await.unwrap().number, 11);
    let history = shop.chains.runs(Selection::Chain("essay"), 0, None).await.unwrap();
    assert_eq!((history.runs.len(), history.has_more), (10, true));
    let figures = shop.chains.statistics().await.unwrap();
    assert_eq!(
        (figures.active, figures.mean_steps, figures.mean_steps_passed),
        (11, 2.0, 1.0 / 12.0)
    );
}

#[tokio::test]
async fn sessions_and_chains_keep_their_own_runs() {
    let shop = Shop::new();
    let (mine, other) = (shop.start(json!([])).await, session("other"));
    let mut poem = definition(json!([]));
    let theirs = shop.chains.start(&other, poem.clone(), Default::default()).await.unwrap().run.id;
    poem.name = "poem".into();
    let poem = shop.chains.start(&other, poem, Default::default()).await.unwrap().run.id;
    shop.submit(&mine, "mine", None).await;
    shop.submit(&theirs, "theirs", None).await;
    assert_eq!(shop.chains.exchange(&mine, 1).await.unwrap().output.unwrap(), "mine");
    assert_eq!(shop.chains.clear_chain("essay").await.unwrap(), 2);
    let left = shop.chains.runs(Selection::Session(other.id), 0, None).await.unwrap().runs;
    assert_eq!((left.len(), &left[0].id), (1, &poem));
    shop.dependencies.store.remove_session(other.id, None).await.unwrap();
    assert_refused(shop.chains.find("poem").await, "has no run");
    assert_eq!(shop.start(json!([])).await.number, 3);
}

#[tokio::test]
async fn expiry_deletes_nothing() {
    let shop = Shop::new();
    let (idle, waiting) = (shop.start(json!([])).await, shop.start(json!([{"review": "a"}])).await);
    shop.submit(&waiting, "draft", None).await;
    let activity = async |id| shop.chains.status(id).await.unwrap().activity.unwrap();
    shop.clock.advance(Duration::from_mins(31));
    assert_eq!(
        [activity(&idle).await, activity(&waiting).await],
        [Activity::Live, Activity::Expired]
    );
    shop.clock.advance(Duration::from_hours(24));
    assert_eq!(shop.chains.resume(&waiting).await.unwrap().exchange.output.unwrap(), "draft");
    assert_eq!(
        [activity(&idle).await, activity(&waiting).await],
        [Activity::Expired, Activity::Live]
    );
    assert_eq!(shop.submit(&idle, "late", None).await.run.step, 2);
}

#[tokio::test]
async fn a_damaged_run_hides_no_other_and_is_left_as_it_is() {
    let shop = Shop::new();
    for _ in 0..3 {
        shop.start(json!([])).await;
    }
    let mut damage = Transaction::new(&shop.session);
    let write = RecordWrite::put("chain_run", "essay#2", 1, &json!({})).unwrap();
    damage.write(write.in_project().group("essay")).unwrap();
    shop.dependencies.store.commit(damage).await.unwrap();
    shop.start(json!([])).await;
    let list = shop.rival().runs(Selection::Unfinished, 0, None).await.unwrap();
    assert_eq!((list.runs.len(), list.damaged), (3, vec!["essay#2".to_owned()]));
    let faults = shop.chains.check_integrity().await.unwrap();
    assert!(faults.len() == 1 && faults[0].contains("essay#2"), "{faults:?}");
}

#[tokio::test]
async fn a_submit_writes_once_and_fails_if_that_fails() {
    let shop = Shop::new();
    let id = shop.start(json!([{"review": "a"}])).await;
    let version = shop.version().await;
    let (real, mut store) = (shop.dependencies.store.clone(), MockStore::new());
    let mut records = Vec::new();
    for kind in ["chain_run", "chain_blueprint", "chain_exchange"] {
        let query = core_store::RecordQuery::new(core_store::Scope::Project("shop".into()), kind);
        records.extend(real.records(&query).await.unwrap());
    }
    store
        .expect_record()
        .returning(move |_, kind, _| Ok(records.iter().find(|one| one.kind == kind).cloned()));
    let session = shop.session.clone();
    store.expect_session().returning(move |_| Ok(Some(session.clone())));
    store.expect_commit().once().returning(|_| {
        Err(core_store::Error::Unavailable { location: "disk".into(), reason: "full".into() })
    });
    let broken = Chains::new(Dependencies::new(Arc::new(store)), "shop", Settings::default());
    assert_refused(broken.submit(&id, reviewed("a", Some(true))).await, "full");
    shop.submit(&id, "a", Some(true)).await;
    assert_eq!(shop.version().await, version + 1);
}

#[tokio::test]
async fn rivals_on_one_file_lose_no_run_and_pass_a_step_once() {
    let (folder, case) = (tempfile::tempdir().unwrap(), session("case"));
    let open = async || {
        let store = SqliteStore::open(folder.path().join("runs.db"), Arc::new(SystemClock)).await;
        Chains::new(Dependencies::new(Arc::new(store.unwrap())), "shop", Settings::default())
    };
    let start = async |chains: &Chains| {
        let gates = definition(json!([{"command": "true"}]));
        chains.start(&case, gates, Default::default()).await.unwrap().run.id
    };
    let (one, other) = (open().await, open().await);
    let (first, second) = tokio::join!(start(&one), start(&other));
    assert_eq!((first.number + second.number, start(&open().await).await.number), (3, 3));
    let submit = async |chains: &Chains| {
        chains.submit(&first, Submission::new(1, "a")).await.unwrap();
        chains.wait(&first, 0).await.unwrap().run
    };
    let runs = tokio::join!(submit(&one), submit(&other));
    assert_eq!((runs.0.step, runs.0.attempts, &runs.0), (2, 1, &runs.1));
}
