//! A writer for hot loops, which trades the last moments before a crash for fewer syncs.

use std::sync::Arc;
use std::time::Duration;

use core_store::Session;
use tokio::sync::{Mutex, mpsc};

use crate::{Entry, Error, Recovery, Result};

/// Past this many waiting entries, a push flushes, so that a broken store cannot fill the memory.
const MAX_WAITING: usize = 1000;

/// Gathers the entries of one session, and stores them together a moment after the first.
///
/// Entries that fail to be stored stay, and are tried again. End with [`shutdown`](Self::shutdown):
/// a drop also flushes, but only while the runtime lives, and cannot report an error.
pub struct Debounced {
    shared: Arc<Shared>,
    alarm: mpsc::Sender<()>,
}

struct Shared {
    recovery: Recovery,
    session: Session,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    waiting: Vec<Entry>,
    /// Why the last flush in the background failed, until someone has been told.
    error: Option<Error>,
}

impl Debounced {
    /// The usual delay: 3 seconds.
    pub const DELAY: Duration = Duration::from_secs(3);

    /// A writer for `session`. It starts a task of the Tokio runtime.
    pub fn new(recovery: Recovery, session: Session, delay: Duration) -> Self {
        let shared = Arc::new(Shared { recovery, session, state: Mutex::default() });
        let (alarm, mut alarms) = mpsc::channel(1);
        let own = shared.clone();
        tokio::spawn(async move {
            let mut is_open = true;
            while is_open && (own.state.lock().await.has_waiting() || alarms.recv().await.is_some())
            {
                let closed = async { while alarms.recv().await.is_some() {} };
                is_open = tokio::time::timeout(delay, closed).await.is_err();
                let mut state = own.state.lock().await;
                if state.has_waiting() {
                    state.error = own.flush(&mut state).await.err();
                }
            }
        });
        Self { shared, alarm }
    }

    /// Adds an entry; a rotation flushes at once. An error other than [`Error::Invalid`] is that of
    /// a flush, and the entry is kept unless 1,000 are waiting.
    pub async fn push(&self, entry: Entry) -> Result<()> {
        let entry = entry.cleaned(&self.shared.recovery.dependencies.masker)?;
        let mut state = self.shared.state.lock().await;
        if state.waiting.len() >= MAX_WAITING {
            self.shared.flush(&mut state).await?;
        }
        let is_urgent = entry == Entry::Rotation;
        state.waiting.push(entry);
        let _ = self.alarm.try_send(());
        match is_urgent {
            true => self.shared.flush(&mut state).await,
            false => state.error.take().map_or(Ok(()), Err),
        }
    }

    /// Stores all that is waiting, and the session if it is a draft.
    pub async fn flush(&self) -> Result<()> {
        self.shared.flush(&mut *self.shared.state.lock().await).await
    }

    /// Flushes, and ends the writer.
    pub async fn shutdown(self) -> Result<()> {
        self.flush().await
    }
}

impl State {
    fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }
}

impl Shared {
    async fn flush(&self, state: &mut State) -> Result<()> {
        state.error = None;
        self.recovery.store_clean(&self.session, &state.waiting).await?;
        state.waiting.clear();
        Ok(())
    }
}
