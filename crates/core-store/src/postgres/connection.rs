//! One connection, which sends statements in batches without waiting for each answer.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::Mutex;
use tokio::task::AbortHandle;
use tokio_postgres::types::{FromSql, ToSql};
use tokio_postgres::{Client, Row, Statement};

use super::failure::{Failure, Outcome};

/// A little over the server's own limit, whose error says more.
const ANSWER_LIMIT: Duration = Duration::from_secs(35);
const STATEMENTS_PER_TRIP: usize = 256;

/// Plans are made once, perhaps while the tables are empty, so scans are ruled out by hand. A
/// stricter `synchronous_commit` than `on` is kept.
const SET_UP: &str = "
    SET search_path = casebook;
    SET statement_timeout = '30s';
    SET lock_timeout = '10s';
    SET idle_in_transaction_session_timeout = '30s';
    SET default_transaction_isolation = 'read committed';
    SET plan_cache_mode = force_generic_plan;
    SET enable_seqscan = off;
    SET enable_sort = off;
    SET enable_hashjoin = off;
    SET enable_mergejoin = off;
    SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";

/// A statement with its parameters.
pub(super) struct Call<'a> {
    sql: Cow<'static, str>,
    values: Vec<Box<dyn ToSql + Send + Sync + 'a>>,
}

impl<'a> Call<'a> {
    pub(super) fn new(sql: impl Into<Cow<'static, str>>) -> Self {
        Self { sql: sql.into(), values: Vec::new() }
    }

    /// Binds the next parameter.
    pub(super) fn with(mut self, value: impl ToSql + Send + Sync + 'a) -> Self {
        self.values.push(Box::new(value));
        self
    }
}

pub(super) struct Connection {
    client: Client,
    driver: AbortHandle,
    prepared: Mutex<HashMap<String, Statement>>,
    in_transaction: AtomicBool,
    /// Stays set if a wait is given up, since the server may still be working.
    is_waiting: AtomicBool,
}

impl Connection {
    pub(super) async fn set_up(client: Client, driver: AbortHandle) -> Outcome<Self> {
        let db = Self {
            client,
            driver,
            prepared: Mutex::default(),
            in_transaction: AtomicBool::new(false),
            is_waiting: AtomicBool::new(false),
        };
        db.script(SET_UP).await?;
        Ok(db)
    }

    pub(super) async fn script(&self, sql: &str) -> Outcome<()> {
        self.script_within(ANSWER_LIMIT, sql).await
    }

    pub(super) async fn script_within(&self, limit: Duration, sql: &str) -> Outcome<()> {
        self.wait(limit, self.client.batch_execute(sql)).await
    }

    pub(super) async fn rows(&self, call: Call<'_>) -> Outcome<Vec<Row>> {
        Ok(self.batch(vec![call]).await?.pop().unwrap_or_default())
    }

    /// Runs `calls` in order, and returns the rows of each.
    pub(super) async fn batch(&self, calls: Vec<Call<'_>>) -> Outcome<Vec<Vec<Row>>> {
        let mut answers = Vec::new();
        for calls in calls.chunks(STATEMENTS_PER_TRIP) {
            answers.extend(self.wait(ANSWER_LIMIT, self.trip(calls)).await?);
        }
        Ok(answers)
    }

    /// Starts a transaction in which each statement sees the latest commits.
    pub(super) fn begin(&self) -> Call<'static> {
        self.in_transaction.store(true, Ordering::Relaxed);
        Call::new("BEGIN")
    }

    /// Starts a transaction that reads one snapshot. The pool ends it.
    pub(super) fn begin_snapshot(&self) -> Call<'static> {
        self.in_transaction.store(true, Ordering::Relaxed);
        Call::new("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")
    }

    /// Has a round trip to itself, so that a connection lost any earlier has surely applied nothing.
    pub(super) async fn commit(&self) -> Outcome<()> {
        self.script("COMMIT").await.map_err(|failure| match failure {
            Failure::Disconnected(reason) | Failure::Unavailable(reason) => Failure::Unavailable(
                format!("{reason}; the change may have been made, so read before repeating it"),
            ),
            other => other,
        })?;
        self.in_transaction.store(false, Ordering::Relaxed);
        Ok(())
    }

    /// Rolls back an open transaction, and says whether the connection can serve another call.
    pub(super) async fn reset(&self) -> bool {
        if self.is_waiting.load(Ordering::Relaxed) || self.client.is_closed() {
            return false;
        }
        !self.in_transaction.swap(false, Ordering::Relaxed) || self.script("ROLLBACK").await.is_ok()
    }

    async fn trip(&self, calls: &[Call<'_>]) -> Result<Vec<Vec<Row>>, tokio_postgres::Error> {
        let mut prepared = self.prepared.lock().await;
        let mut requests = Vec::new();
        for call in calls {
            let statement = match prepared.get(&*call.sql) {
                Some(statement) => statement.clone(),
                None => {
                    let statement = self.client.prepare(&call.sql).await?;
                    prepared.insert(call.sql.to_string(), statement.clone());
                    statement
                }
            };
            let values: Vec<_> =
                call.values.iter().map(|value| &**value as &(dyn ToSql + Sync)).collect();
            requests.push(async move { self.client.query(&statement, &values).await });
        }
        // The driver sends a request when it is first polled, which is in this order. The first
        // error is the cause of those that follow it.
        join_all(requests).await.into_iter().collect()
    }

    async fn wait<T>(
        &self,
        limit: Duration,
        answer: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Outcome<T> {
        self.is_waiting.store(true, Ordering::Relaxed);
        let answer = tokio::time::timeout(limit, answer).await.map_err(|_| {
            Failure::Unavailable(format!("the server did not answer in {} s", limit.as_secs()))
        })?;
        self.is_waiting.store(false, Ordering::Relaxed);
        Ok(answer?)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // Otherwise the driver says goodbye, which it would put off until it had every answer.
        if *self.is_waiting.get_mut() {
            self.driver.abort();
        }
    }
}

pub(super) fn column<'row, T: FromSql<'row>>(row: &'row Row, index: usize) -> Outcome<T> {
    row.try_get(index).map_err(Failure::damaged)
}

pub(super) fn unsigned(row: &Row, index: usize) -> Outcome<u64> {
    u64::try_from(column::<i64>(row, index)?).map_err(Failure::damaged)
}

/// Decodes the row of a statement that gives at most one.
pub(super) fn only<T>(rows: &[Row], decode: impl Fn(&Row) -> Outcome<T>) -> Outcome<Option<T>> {
    rows.first().map(decode).transpose()
}
