//! Holds each statement to its index, so that its cost does not grow with the store.

use rusqlite::Connection;

use super::failure::Outcome;
use super::{read, schema, search, write};
use crate::{EventQuery, RecordQuery, SequentialIds, SessionId, SessionQuery};

fn plan(sql: &str) -> Outcome<String> {
    let mut db = Connection::open_in_memory()?;
    db.pragma_update(None, "foreign_keys", true)?;
    schema::migrate(&mut db)?;
    let mut statement = db.prepare(&format!("EXPLAIN QUERY PLAN {sql}"))?;
    let steps = statement.raw_query().mapped(|row| row.get::<_, String>(3));
    Ok(steps.collect::<Result<Vec<_>, _>>()?.join("; "))
}

#[track_caller]
fn check(sql: &str, index: &str) -> Outcome<()> {
    let plan = plan(sql)?;
    assert!(plan.contains(&format!("INDEX {index}")), "{sql}: {plan}");
    assert!(!plan.contains("TEMP B-TREE"), "{sql} sorts: {plan}");
    Ok(())
}

#[test]
fn session_listings_walk_an_index_of_only_their_matches() -> Outcome<()> {
    let (all, project) = (SessionQuery::all, || SessionQuery::project("p"));
    for (query, index) in [
        (all(), "sessions_by_recency"),
        (all().unfinished(), "unfinished_by_recency"),
        (project(), "sessions_by_project (project=?)"),
        (project().unfinished(), "unfinished_by_project (project=?)"),
    ] {
        check(&read::sessions_sql(&query), index)?;
    }
    Ok(())
}

#[test]
fn record_and_event_pages_seek_to_their_first_row() -> Outcome<()> {
    let id = SessionId::generate(&SequentialIds::new());
    let (records, events) = (RecordQuery::new(id, "k"), EventQuery::new(id));
    for query in [records.clone(), records.newest_first()] {
        let index = "records_by_position (scope=? AND kind=? AND position>?)";
        check(&read::records_sql(&query), index)?;
        let index = "records_by_group (scope=? AND kind=? AND group_name=? AND position>?)";
        check(&read::records_sql(&query.group("g")), index)?;
    }
    for query in [events.clone(), events.newest_first()] {
        let index = "events_by_seq (session=? AND seq>?)";
        check(&read::events_sql(&query), index)?;
        let index = "events_by_kind (session=? AND kind=? AND seq>?)";
        check(&read::events_sql(&query.kind("k")), index)?;
    }
    Ok(())
}

#[test]
fn the_search_backlog_is_read_through_its_own_index() -> Outcome<()> {
    search::backlog_statements().iter().try_for_each(|sql| check(sql, "search_backlog"))
}

#[test]
fn no_write_scans_a_table() -> Outcome<()> {
    for sql in write::STATEMENTS {
        let plan = plan(sql)?;
        assert!(!plan.contains("SCAN"), "{sql}: {plan}");
    }
    Ok(())
}
