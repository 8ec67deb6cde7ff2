//! One connection, which sends statements in batches without waiting for each answer. A pooler may
//! lend the server's end to another program between transactions, so nothing outlives one: settings
//! are local, and statements have no names.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::task::AbortHandle;
use tokio_postgres::types::{FromSql, ToSql, Type};
use tokio_postgres::{Client, Row};

use super::failure::{Failure, Outcome};
use super::parameter::Parameter;

/// A little over the server's own limit, whose error says more.
const ANSWER_LIMIT: Duration = Duration::from_secs(35);
const STATEMENTS_PER_TRIP: usize = 256;

/// Statistics may date from when the tables were empty, so scans are ruled out by hand.
const SETTINGS: &str = "
    SET LOCAL search_path = casebook;
    SET LOCAL statement_timeout = '30s';
    SET LOCAL lock_timeout = '10s';
    SET LOCAL idle_in_transaction_session_timeout = '30s';
    SET LOCAL enable_seqscan = off;
    SET LOCAL enable_sort = off;
    SET LOCAL enable_hashjoin = off;
    SET LOCAL enable_mergejoin = off;
    SET LOCAL jit = off";
/// A stricter setting than `on` is kept.
const SYNC_COMMITS: &str = "
    SELECT set_config('synchronous_commit', 'on', true)
    WHERE current_setting('synchronous_commit') = 'off'";

/// A statement with its parameters.
pub(super) struct Call<'a> {
    sql: Cow<'static, str>,
    values: Vec<(Box<dyn ToSql + Send + Sync + 'a>, Type)>,
    /// It may hold several statements, and gives no rows.
    is_script: bool,
}

impl<'a> Call<'a> {
    pub(super) fn new(sql: impl Into<Cow<'static, str>>) -> Self {
        Self { sql: sql.into(), values: Vec::new(), is_script: false }
    }

    fn script(sql: String) -> Self {
        Self { is_script: true, ..Self::new(sql) }
    }

    /// Binds the next parameter.
    pub(super) fn with<T: Parameter + ToSql + Send + Sync + 'a>(mut self, value: T) -> Self {
        self.values.push((Box::new(value), T::TYPE));
        self
    }
}

pub(super) struct Connection {
    client: Client,
    driver: AbortHandle,
    in_transaction: AtomicBool,
    /// Stays set if a wait is given up, since the server may still be working.
    is_waiting: AtomicBool,
}

impl Connection {
    pub(super) fn new(client: Client, driver: AbortHandle) -> Self {
        let (in_transaction, is_waiting) = Default::default();
        Self { client, driver, in_transaction, is_waiting }
    }

    pub(super) async fn script(&self, sql: &str) -> Outcome<()> {
        self.script_within(ANSWER_LIMIT, sql).await
    }

    pub(super) async fn script_within(&self, limit: Duration, sql: &str) -> Outcome<()> {
        self.wait(limit, self.client.batch_execute(sql)).await
    }

    /// Outside a transaction, it reads in one of its own, in the same round trip.
    pub(super) async fn rows(&self, call: Call<'_>) -> Outcome<Vec<Row>> {
        if self.in_transaction.load(Ordering::Relaxed) {
            return Ok(self.batch(vec![call]).await?.pop().unwrap_or_default());
        }
        let calls = vec![self.begin_snapshot(), call, Call::script("COMMIT".to_owned())];
        let answers = self.batch(calls).await?;
        self.in_transaction.store(false, Ordering::Relaxed);
        Ok(answers.into_iter().nth(1).unwrap_or_default())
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
        Call::script(format!("BEGIN ISOLATION LEVEL READ COMMITTED; {SETTINGS}; {SYNC_COMMITS}"))
    }

    /// Starts a transaction that reads one snapshot. The pool ends it.
    pub(super) fn begin_snapshot(&self) -> Call<'static> {
        self.in_transaction.store(true, Ordering::Relaxed);
        Call::script(format!("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; {SETTINGS}"))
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
        let requests = calls.iter().map(|call| async move {
            if call.is_script {
                return self.client.batch_execute(&call.sql).await.map(|()| Vec::new());
            }
            let values: Vec<_> = (call.values.iter())
                .map(|(value, kind)| (&**value as &(dyn ToSql + Sync), kind.clone()))
                .collect();
            self.client.query_typed(&call.sql, &values).await
        });
        let requests = Vec::from_iter(requests);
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
