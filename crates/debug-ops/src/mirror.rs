//! A read-only DAP endpoint through which a person's editor watches a run.
//!
//! It speaks only to the live half, with commands that change nothing. So it stores no evidence,
//! and leaves every stop and all output for the next report.

mod connection;
mod inspection;
mod relay;

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::Duration;

use core_store::Session;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use uuid::Uuid;

use crate::debugger::Link;
use crate::{Command, Debugger, End, Error, Result, RunId, Snapshot, Status};

const MAX_CLIENTS: usize = 8;

/// How often the output of a running program is passed on.
const OUTPUT_INTERVAL: Duration = Duration::from_millis(200);

/// A paused program's children can still print.
const PAUSED_INTERVAL: Duration = Duration::from_secs(2);

/// How long editors get to hear of the end and leave.
const GOODBYE_LIMIT: Duration = Duration::from_secs(2);

/// Keeps a lack of file descriptors from becoming a busy loop.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// An open mirror of one launch. It stops listening when the launch ends, or when it is dropped.
#[non_exhaustive]
pub struct Mirror {
    /// The loopback address that it listens on.
    pub host: IpAddr,
    /// Its port.
    pub port: u16,
    /// What an editor must send as `mirrorToken` in its `attach` request.
    pub token: String,
    state: watch::Receiver<Snapshot>,
    closed: CancellationToken,
    _close: DropGuard,
}

/// What all connections share.
struct Shared {
    link: Link,
    token: String,
    /// Cancelled when the mirror is dropped.
    closing: CancellationToken,
}

impl Debugger {
    /// Opens a mirror of a live run, whichever process launched it.
    pub async fn mirror(&self, session: &Session, run: RunId) -> Result<Mirror> {
        let (_, link) = self.run(session, Some(run)).await?.open().await?;
        let snapshot = link.peek().await?;
        if let Status::Ended(end) = &snapshot.status {
            return Err(Error::Ended(format!("{run} {end}")));
        }
        let failed = |error| Error::System(format!("cannot listen on loopback: {error}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        // Not from the id source, which may be predictable.
        let token = Uuid::new_v4().simple().to_string();
        let (closing, closed) = (CancellationToken::new(), CancellationToken::new());
        let shared = Arc::new(Shared { link, token: token.clone(), closing: closing.clone() });
        let (publisher, state) = watch::channel(snapshot);
        tokio::spawn(serve(listener, shared, publisher, closed.clone().drop_guard()));
        let (host, port) = (address.ip(), address.port());
        Ok(Mirror { host, port, token, state, closed, _close: closing.drop_guard() })
    }
}

impl Mirror {
    /// Waits until the launch has ended and the editors have been told.
    pub async fn ended(&self) -> End {
        self.closed.cancelled().await;
        match &self.state.borrow().status {
            Status::Ended(end) => end.clone(),
            _ => End::failed("the mirror was shut down"),
        }
    }
}

async fn serve(
    listener: TcpListener,
    shared: Arc<Shared>,
    state: watch::Sender<Snapshot>,
    _closed: DropGuard,
) {
    let mut clients = JoinSet::new();
    let accept = async {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                sleep(ACCEPT_RETRY).await;
                continue;
            };
            while clients.try_join_next().is_some() {}
            if clients.len() < MAX_CLIENTS {
                clients.spawn(connection::serve(stream, shared.clone(), state.subscribe()));
            }
        }
    };
    tokio::select! {
        biased;
        () = shared.closing.cancelled() => {}
        () = follow(&shared.link, &state) => {}
        () = accept => {}
    }
    drop(listener);
    let _ = timeout(GOODBYE_LIMIT, async { while clients.join_next().await.is_some() {} }).await;
}

/// Publishes the launch's state, up to and including its end.
async fn follow(link: &Link, state: &watch::Sender<Snapshot>) {
    loop {
        let (stop, limit) = match &state.borrow().status {
            Status::Ended(_) => return,
            Status::Paused(stop) => (Some(stop.number), PAUSED_INTERVAL),
            _ => (None, OUTPUT_INTERVAL),
        };
        match link.snapshot(Command::Watch { stop, limit }).await {
            Ok(snapshot) => drop(state.send_replace(snapshot)),
            Err(error) => state.send_modify(|last| last.status = Status::Ended(End::failed(error))),
        }
    }
}
