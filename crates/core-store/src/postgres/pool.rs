//! Lends connections, and replaces those that break.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::connection::Connection;
use super::failure::{Failure, Outcome, describe};
use super::settings::{Server, Settings};
use super::tls;
use crate::Result;

const CONNECTIONS: usize = 8;
const CHECKOUT_LIMIT: Duration = Duration::from_secs(30);
/// Firewalls forget a quiet connection without telling either end.
const IDLE_LIMIT: Duration = Duration::from_secs(180);

pub(super) struct Pool {
    settings: Settings,
    tls: MakeRustlsConnect,
    permits: Semaphore,
    idle: Mutex<Vec<(Arc<Connection>, Instant)>>,
}

impl Pool {
    pub(super) fn new(settings: Settings) -> Result<Self> {
        let tls = tls::connector(settings.mode, &settings.roots, settings.identity.as_ref())?;
        Ok(Self { settings, tls, permits: Semaphore::new(CONNECTIONS), idle: Mutex::default() })
    }

    pub(super) fn location(&self) -> &str {
        &self.settings.location
    }

    /// Runs `work`, and once more on a new connection if it was cut off before it could commit.
    /// Dropping the future closes the connection, which rolls back.
    pub(super) async fn run<T, F>(&self, work: impl Fn(Arc<Connection>) -> F) -> Result<T>
    where
        F: Future<Output = Outcome<T>>,
    {
        let outcome = async {
            let _permit = timeout(CHECKOUT_LIMIT, self.permits.acquire()).await.map_err(|_| {
                let seconds = CHECKOUT_LIMIT.as_secs();
                Failure::Unavailable(format!("every connection was busy for {seconds} s"))
            })?;
            let mut is_repeat = false;
            loop {
                let db = match if is_repeat { None } else { self.take_idle() } {
                    Some(db) => db,
                    None => Arc::new(self.open().await?),
                };
                let outcome = work(Arc::clone(&db)).await;
                if let Err(Failure::Disconnected(reason)) = &outcome {
                    tracing::debug!(reason, "lost a connection to the store");
                    // Whatever broke this one has probably broken the rest.
                    self.idle().clear();
                    if !std::mem::replace(&mut is_repeat, true) {
                        continue;
                    }
                } else if db.reset().await {
                    self.idle().push((db, Instant::now()));
                }
                return outcome;
            }
        };
        outcome.await.map_err(|failure: Failure| failure.at(self.location()))
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Arc<Connection>, Instant)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take_idle(&self) -> Option<Arc<Connection>> {
        let mut idle = self.idle();
        idle.retain(|(_, since)| since.elapsed() < IDLE_LIMIT);
        idle.pop().map(|(db, _)| db)
    }

    async fn open(&self) -> Outcome<Connection> {
        let limit = self.settings.connect_limit;
        let mut reasons = Vec::new();
        for server in &self.settings.servers {
            match timeout(limit, self.negotiate(server, &mut reasons)).await {
                Ok(Some(connection)) => return Ok(connection),
                Ok(None) => {}
                Err(_) => reasons.push(format!(
                    "no connection in {} s; check the host and port",
                    limit.as_secs()
                )),
            }
        }
        reasons.dedup();
        Err(Failure::Unavailable(reasons.join("; then ")))
    }

    async fn negotiate(&self, server: &Server, reasons: &mut Vec<String>) -> Option<Connection> {
        for attempt in server.mode.attempts() {
            let mut config = server.config.clone();
            match config.ssl_mode(*attempt).connect(self.tls.clone()).await {
                Ok((client, driver)) => {
                    return Some(Connection::new(client, tokio::spawn(driver).abort_handle()));
                }
                Err(error) => reasons.push(describe(&error)),
            }
        }
        None
    }
}
