//! No limit, pause, rival or fault loses a step.

use std::sync::Arc;
use std::time::Duration;

use core_store::{MockStore, SessionQuery, SqliteStore, SystemClock};
use thoughts::{Dependencies, Settings, Thought, Thoughts};

use crate::{Log, numbers, on, session, t};

#[tokio::test]
async fn the_window_limits_the_view_and_not_the_log() {
    let log = Log::new();
    log.add("root", |_| {}).await;
    log.add("side", |one| (one.branch, one.hypothesis) = (Some("a".into()), Some("why".into())))
        .await;
    log.add("back", on("main")).await;
    log.add_plain(147).await;
    let history = |offset| log.thoughts.history(&log.session, None, offset);
    let latest = history(None).await.unwrap();
    assert_eq!((latest.offset, latest.total, latest.items[0].step.id), (50, 150, t(51)));
    assert_eq!(numbers(&history(Some(0)).await.unwrap().items[..3]), [1, 2, 3]);
    assert_eq!(log.thoughts.path(&log.session, t(150)).await.unwrap().offset, 49);
    let branch = log.add("side again", on("a")).await.branch;
    assert_eq!((branch.depth, branch.hypothesis.as_deref()), (1, Some("why")));
    assert_eq!(log.path(151).await, [1, 2, 151]);
}

#[tokio::test]
async fn idle_and_evicted_sessions_keep_their_own_steps() {
    let log = Log::new();
    log.add("mine", |_| {}).await;
    let held = log.thoughts.history(&log.session, None, None).await.unwrap();
    log.clock.advance(Duration::from_secs(3600));
    log.add("still mine", |_| {}).await;
    for number in 0..101 {
        let added = log.thoughts.add(&session(&format!("s{number}")), Thought::new("theirs")).await;
        assert_eq!(added.unwrap().reading.step.id, t(1));
    }
    log.add("mine too", |_| {}).await;
    assert_eq!((log.path(3).await, &*held.items[0].step.text), (vec![1, 2, 3], "mine"));
    assert_eq!(log.thoughts.sessions(&SessionQuery::all()).await.unwrap().len(), 102);
}

#[tokio::test]
async fn rivals_on_one_file_make_one_line() {
    let (folder, case) = (tempfile::tempdir().unwrap(), session("case"));
    let open = async || {
        let store = SqliteStore::open(folder.path().join("log.db"), Arc::new(SystemClock)).await;
        Thoughts::new(Dependencies::new(Arc::new(store.unwrap())), Settings::default())
    };
    let write = async |thoughts: Thoughts| {
        for _ in 0..25 {
            thoughts.add(&case, Thought::new("idea")).await.unwrap();
        }
    };
    let (one, other) = (open().await, open().await);
    tokio::join!(write(one), write(other));
    let path = open().await.path(&case, t(50)).await.unwrap();
    assert_eq!(numbers(&path.items), (1..=50).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_cached_head_never_refuses_what_a_rival_made_right() {
    let log = Log::new();
    log.add("idea", |_| {}).await;
    log.rival().add(&log.session, Thought::new("1 + 1 = 3")).await.unwrap();
    assert_eq!(
        log.thoughts.override_step(&log.session, None, "why").await.unwrap().settled,
        [t(2)]
    );
}

#[tokio::test]
async fn a_failed_commit_fails_the_call() {
    let mut store = MockStore::new();
    store.expect_record().returning(|_, _, _| Ok(None));
    store.expect_commit().returning(|_| {
        Err(core_store::Error::Unavailable { location: "disk".into(), reason: "full".into() })
    });
    let log = Log::with(|dependencies| dependencies.store = Arc::new(store));
    assert!(log.try_add("idea", |_| {}).await.unwrap_err().contains("full"));
}

#[tokio::test]
async fn clearing_keeps_ids_unused_and_secrets_are_masked() {
    let log = Log::new();
    log.add("it sets password=\"hunter2-x9\"", on("side")).await;
    assert!(!log.step(1).await.step.text.contains("hunter2"));
    assert_eq!(log.thoughts.clear(&log.session).await.unwrap(), 1);
    assert!(!log.thoughts.has_step(&log.session, t(1)).await.unwrap());
    let step = log.add("afresh", |_| {}).await.reading.step;
    assert_eq!((step.id, step.parent, &*step.branch), (t(2), None, "main"));
}
