//! What is recorded is kept, apart, and found again.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use core_store::{MockStore, SessionState, SqliteStore, StoreExt, SystemClock, Transaction};
use recovery::{Debounced, Dependencies, Entry, NoteId, Recovery};
use serde_json::{Value, json};

use crate::{dependencies, recovery, session, write};

#[tokio::test]
async fn counts_are_true_and_a_failed_write_is_no_progress() {
    let (recovery, case) = (recovery(), session("case"));
    let mut entries = vec![write("a.py", true); 100];
    entries.extend([
        write("b.py", false),
        Entry::Rotation,
        Entry::Prompt("Fix it".into()),
        Entry::Prompt("Go on".into()),
    ]);
    recovery.record(&case, entries).await.unwrap();
    recovery.dossier(&case).await.unwrap();
    let summary = recovery.summary(&case).await.unwrap();
    assert_eq!(
        (summary.tool_calls, summary.rotations, summary.goal.unwrap().text()),
        (101, 1, "Fix it".into())
    );
    assert_eq!(
        (summary.files.len(), summary.files[0].writes, summary.results[0].succeeded),
        (1, 100, false)
    );
}

#[tokio::test]
async fn a_plan_remembers_what_is_done() {
    let (recovery, case) = (recovery(), session("case"));
    let plan = |items: &[&str]| Entry::Plan(items.iter().map(|item| item.to_string()).collect());
    let done = |text: &str| Entry::Done(text.into());
    recovery
        .record(&case, vec![plan(&["Read", "Fix", "Test"]), done("1"), done("test."), done("Tea")])
        .await
        .unwrap();
    recovery.record(&case, vec![plan(&["Test", "Ship", "Read"])]).await.unwrap();
    assert!(recovery.record(&case, vec![done("Ship"), Entry::Goal(" ".into())]).await.is_err());
    let summary = recovery.summary(&case).await.unwrap();
    assert_eq!(
        summary.plan.iter().map(|item| item.is_done).collect::<Vec<_>>(),
        [true, false, true]
    );
    assert_eq!(
        summary.completed.iter().map(|note| note.text()).collect::<Vec<_>>(),
        ["Tea", "Test", "Read"]
    );
}

#[tokio::test]
async fn any_value_is_a_checkpoint_and_like_names_stay_apart() {
    let recovery = recovery();
    let long = "x".repeat(150);
    let names = ["job/1", "job:1", "日本", "中文", &format!("{long}a"), &format!("{long}b")];
    let values = [json!(0), json!(false), Value::Null, json!(""), json!([]), json!({"n": 1.5})];
    let cases = names.map(session);
    for (case, value) in cases.iter().zip(&values) {
        assert_eq!(recovery.checkpoint(case).await.unwrap(), None);
        recovery
            .record(case, vec![Entry::Checkpoint(json!("first")), Entry::Checkpoint(value.clone())])
            .await
            .unwrap();
    }
    for (case, value) in cases.iter().zip(values) {
        assert_eq!(recovery.checkpoint(case).await.unwrap().unwrap().value, value);
        assert_eq!(recovery.note(case, NoteId::new(1)).await.unwrap().value, "first");
    }
    let deep = (0..200).fold(json!(1), |inner, _| json!([inner]));
    assert!(recovery.record(&cases[0], vec![Entry::Checkpoint(deep)]).await.is_err());
}

#[tokio::test]
async fn rivals_on_one_file_keep_both_their_records_and_damage_is_left_alone() {
    let (folder, case) = (tempfile::tempdir().unwrap(), session("case"));
    let open = async |name: &str| {
        let store = SqliteStore::open(folder.path().join(name), Arc::new(SystemClock)).await;
        store.map(|store| Recovery::new(Dependencies::new(Arc::new(store))))
    };
    let (one, other) = (open("a.db").await.unwrap(), open("a.db").await.unwrap());
    let saved = tokio::join!(
        one.record(&case, vec![Entry::Goal("g".into())]),
        other.record(&case, vec![Entry::Checkpoint(json!(1))])
    );
    assert!(saved.0.is_ok() && saved.1.is_ok());
    let found = open("a.db").await.unwrap().candidates("shop", None, 9).await.unwrap().remove(0);
    assert!(found.has_checkpoint && found.goal.as_deref() == Some("g"));

    std::fs::write(folder.path().join("b.db"), "null").unwrap();
    assert!(open("b.db").await.is_err());
    assert_eq!(std::fs::read(folder.path().join("b.db")).unwrap(), b"null");
}

#[tokio::test]
async fn crashed_sessions_are_offered_however_old_and_closed_ones_never() {
    let (dependencies, clock) = dependencies();
    let (recovery, store) = (Recovery::new(dependencies.clone()), dependencies.store);
    let cases = ["old", "closed", "damaged"].map(session);
    for case in &cases {
        clock.advance(Duration::from_hours(24 * 200));
        recovery.record(case, vec![Entry::Goal("g".into())]).await.unwrap();
    }
    store.set_session_state(cases[1].id, SessionState::Closed).await.unwrap();
    let mut damage = Transaction::new(&cases[2]);
    damage.put("summary", "tally", 1, &Value::Null).unwrap();
    store.commit(damage).await.unwrap();
    let all = recovery.candidates("shop", None, 9).await.unwrap();
    let seen: Vec<_> = all
        .iter()
        .map(|one| (&*one.session.name, one.has_summary, one.age.as_secs() / 86_400))
        .collect();
    assert_eq!(seen, [("damaged", false, 0), ("old", true, 400)]);
    assert_eq!(
        recovery.candidates("shop", Some(Duration::from_mins(30)), 9).await.unwrap().len(),
        1
    );
    assert!(recovery.record(&cases[2], vec![Entry::Rotation]).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_debounced_writer_saves_after_its_delay_on_rotation_and_at_its_end() {
    let (recovery, cases) = (recovery(), ["a", "b", "empty"].map(session));
    let [one, other, empty] =
        cases.clone().map(|case| Debounced::new(recovery.clone(), case, Debounced::DELAY));
    let calls = async |index: usize| recovery.summary(&cases[index]).await.unwrap().tool_calls;
    let mut state = json!({"n": 1});
    one.push(Entry::Checkpoint(state.clone())).await.unwrap();
    state["n"] = 2.into();
    for writer in [&one, &one, &other] {
        writer.push(write("a.py", true)).await.unwrap();
    }
    assert_eq!(calls(0).await, 0);
    tokio::time::sleep(Debounced::DELAY + Duration::from_millis(1)).await;
    assert_eq!((calls(0).await, calls(1).await), (2, 1));
    assert_ne!(recovery.checkpoint(&cases[0]).await.unwrap().unwrap().value, state);

    one.push(write("a.py", true)).await.unwrap();
    one.push(Entry::Rotation).await.unwrap();
    other.push(write("a.py", true)).await.unwrap();
    other.shutdown().await.unwrap();
    empty.flush().await.unwrap();
    assert_eq!((calls(0).await, calls(1).await), (3, 2));
    assert_eq!(recovery.candidates("shop", None, 9).await.unwrap().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_debounced_writer_reports_a_failure_and_loses_nothing() {
    let (mut store, commits) = (MockStore::new(), Arc::new(AtomicUsize::new(0)));
    let count = commits.clone();
    store.expect_record().returning(|_, _, _| Ok(None));
    store.expect_commit().returning(move |transaction| {
        match count.fetch_add(1, Ordering::SeqCst) {
            0 | 1 => Err(core_store::Error::Unavailable {
                location: "disk".into(),
                reason: "full".into(),
            }),
            _ => {
                let commit = transaction.prepare(None, Default::default())?;
                assert_eq!(commit.events.len(), 2);
                Ok(commit.session)
            }
        }
    });
    let writer = Debounced::new(
        Recovery::new(Dependencies::new(Arc::new(store))),
        session("a"),
        Debounced::DELAY,
    );
    writer.push(Entry::Goal("g".into())).await.unwrap();
    tokio::time::sleep(Debounced::DELAY + Duration::from_millis(1)).await;
    assert!(writer.push(Entry::Done("d".into())).await.unwrap_err().to_string().contains("full"));
    assert!(writer.flush().await.is_err());
    writer.shutdown().await.unwrap();
    assert_eq!(commits.load(Ordering::SeqCst), 3);
}
