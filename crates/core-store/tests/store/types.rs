//! The rules that sit above the back ends.

use std::time::Duration;

use core_store::limits::{MAX_KEY_BYTES, MAX_NAME_CHARS};
use core_store::{
    Error, MockStore, Result, SessionState, StoreExt, Timestamp, Transaction, retry_on_conflict,
};

use crate::draft;

#[test]
fn timestamps_display_as_rfc_3339() {
    for (millis, text) in [
        (0, "1970-01-01T00:00:00.000Z"),
        (-1, "1969-12-31T23:59:59.999Z"),
        (951_782_400_000, "2000-02-29T00:00:00.000Z"),
        (4_107_542_400_000, "2100-03-01T00:00:00.000Z"),
        (1_735_689_599_001, "2024-12-31T23:59:59.001Z"),
    ] {
        assert_eq!(Timestamp::from_millis(millis).to_string(), text);
    }
}

#[test]
fn extreme_timestamps_do_not_overflow() {
    let [first, last] = [i64::MIN, i64::MAX].map(Timestamp::from_millis);
    assert_eq!(first.since(last), Duration::ZERO);
    assert_eq!(last.since(first), Duration::from_millis(u64::MAX));
    assert!(first.to_string().ends_with('Z') && last.to_string().ends_with('Z'));
}

#[test]
fn unusable_names_are_refused() -> Result<()> {
    let longest = "é".repeat(MAX_NAME_CHARS);
    let (id, too_long) = (draft(&longest)?.id.to_string(), format!("{longest}x"));
    for name in ["", " \u{a0}", "a\nb", "a\0", "\u{1b}[0m", &id, &too_long] {
        let outcome = draft(name);
        assert!(matches!(outcome, Err(Error::Invalid { .. })), "{name:?}");
    }
    Ok(())
}

#[test]
fn a_refused_change_leaves_the_transaction_as_it_was() -> Result<()> {
    let mut transaction = Transaction::new(&draft("a")?);
    let too_long = "k".repeat(MAX_KEY_BYTES + 1);
    let not_json = std::collections::BTreeMap::from([((1, 2), 3)]);
    assert!(transaction.put("note", &too_long, 0, &1).is_err());
    assert!(transaction.put("note", "k\0", 0, &1).is_err());
    assert!(transaction.append("seen", &not_json).is_err());
    assert!(transaction.is_empty());

    transaction.put("note", "k", 0, &1)?;
    let again = transaction.put("note", "k", 0, &2);
    assert!(matches!(again, Err(Error::Invalid { .. })));
    Ok(())
}

#[tokio::test]
async fn only_conflicts_are_retried() {
    let mut attempts = 0;
    let outcome: Result<()> = retry_on_conflict(|| {
        attempts += 1;
        std::future::ready(Err(match attempts {
            1 | 2 => Error::Conflict { what: "it".into() },
            _ => draft("").unwrap_err(),
        }))
    })
    .await;
    assert!(matches!(outcome, Err(Error::Invalid { .. })));
    assert_eq!(attempts, 3);
}

#[tokio::test]
async fn setting_the_state_outlasts_a_rival_write() -> Result<()> {
    let session = draft("a")?;
    let id = session.id;
    let mut store = MockStore::new();
    let read = move |_| Ok(Some(session.clone()));
    store.expect_session().times(2).returning(read);
    let conflict = |_| Err(Error::Conflict { what: "it".into() });
    store.expect_commit().once().returning(conflict);
    let apply = |change: Transaction| Ok(change.prepare(None, Timestamp::default())?.session);
    store.expect_commit().once().returning(apply);

    let closed = store.set_session_state(id, SessionState::Closed).await?;
    assert_eq!(closed.state, SessionState::Closed);
    Ok(())
}
