//! Through PgBouncer in transaction mode.

use std::sync::LazyLock;

use core_store::{Result, Store, StoreExt};
use test_postgres::Pooler;

use super::{Postgres, SERVER, connect};
use crate::draft;

static POOLER: LazyLock<Pooler> = LazyLock::new(|| Pooler::start(&SERVER, 2));

mod conformance {
    core_store::conformance_tests!(super::Postgres(
        super::POOLER.through(&super::SERVER.new_database())
    ));
}

#[tokio::test]
async fn another_program_finds_the_connection_as_it_left_it() -> Result<()> {
    const STATE: &str = "
        SELECT pg_backend_pid(), (SELECT count(*) FROM orders),
            (SELECT count(*) FROM pg_prepared_statements),
            (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()),
            (SELECT string_agg(name || '=' || setting, ' ') FROM pg_settings WHERE source = 'session')";
    let pooler = Pooler::start(&SERVER, 1);
    let url = pooler.through(&SERVER.new_database());
    SERVER.sql(&url, "CREATE TABLE orders AS SELECT 1");
    let before = SERVER.sql(&url, STATE);

    let store = connect(&url).await?;
    let session = store.create_session(draft("a")?).await?;
    assert!(store.create_session(draft("a")?).await.is_err());
    assert!(store.export_session(session.id).await?.is_some());
    store.compact().await?;
    assert_eq!(SERVER.sql(&url, STATE), before);
    Ok(())
}
