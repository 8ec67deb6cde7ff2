//! Which machine a live run belongs to, and how many one debugger may have.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use core_store::{Session, StoreExt, Timestamp, Transaction};
use process_tree::ProcessId;
use serde::{Deserialize, Serialize};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Debugger, Link};
use crate::stored::{RUN, write_run};
use crate::{Command, Error, Lifecycle, Reply, Result, Run, RunProxy, Status};

/// Who started a launch. Only a process with the same machine and state folder can reach it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Owner {
    process: ProcessId,
    state: PathBuf,
    /// Past this, others take it for gone.
    until: Timestamp,
}

/// Room for programs that are running.
pub(super) struct Slots {
    free: Arc<Semaphore>,
    /// Launches keep theirs until they are found to have ended.
    taken: Mutex<Vec<(Arc<dyn RunProxy>, OwnedSemaphorePermit)>>,
}

impl Slots {
    pub(super) fn new(count: usize) -> Self {
        Self {
            free: Arc::new(Semaphore::new(count.min(Semaphore::MAX_PERMITS))),
            taken: Mutex::default(),
        }
    }

    fn taken(&self) -> std::sync::MutexGuard<'_, Vec<(Arc<dyn RunProxy>, OwnedSemaphorePermit)>> {
        self.taken.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Debugger {
    pub(crate) async fn take_slot(&self) -> Result<OwnedSemaphorePermit> {
        if self.slots.free.available_permits() == 0 {
            let proxies: Vec<_> =
                self.slots.taken().iter().map(|(proxy, _)| proxy.clone()).collect();
            for proxy in proxies {
                if has_ended(&*proxy).await {
                    self.slots.taken().retain(|(own, _)| !Arc::ptr_eq(own, &proxy));
                }
            }
        }
        self.slots.free.clone().try_acquire_owned().map_err(|_| {
            Error::Refused(format!(
                "{} programs are being debugged here, which is the limit; stop one, or raise `max_runs`",
                self.settings.max_runs
            ))
        })
    }

    pub(super) fn owner(&self, run: &Run) -> Owner {
        // Nothing stays to renew the claim on a kept run.
        let lease =
            self.settings.lease.map(|lease| if run.keep { self.settings.keep_idle } else { lease });
        let until = after(self.dependencies.clock.now(), lease.unwrap_or_default());
        Owner { process: ProcessId::current(), state: self.settings.state.clone(), until }
    }

    /// Fails if the run is live where this process cannot reach it.
    pub(super) fn check_owner(&self, run: &Run) -> Result<()> {
        let owner = run.launch.as_ref().and_then(|launch| launch.owner.as_ref());
        let Some(Owner { process, state, until }) =
            owner.filter(|_| run.lifecycle == Lifecycle::Active)
        else {
            return Ok(());
        };
        let is_leased = self.dependencies.clock.now() < *until;
        let is_theirs = match process.is_alive() {
            Some(_) if *state == self.settings.state => false,
            Some(is_alive) => is_alive || (run.keep && is_leased),
            None => is_leased,
        };
        match is_theirs {
            true => Err(Error::Elsewhere(format!(
                "{} is live on {process}; call the server there, or restart the run once that has gone",
                run.id
            ))),
            false => Ok(()),
        }
    }

    /// Keeps the launch's slot, and renews its claim for as long as it is live.
    pub(super) fn hold(
        &self,
        session: &Session,
        run: &Run,
        link: &Link,
        slot: OwnedSemaphorePermit,
    ) {
        let Some(proxy) = link.proxy.clone().filter(|_| run.lifecycle == Lifecycle::Active) else {
            return;
        };
        let weak = Arc::downgrade(&proxy);
        self.slots.taken().push((proxy, slot));
        let Some(lease) = self.settings.lease.filter(|_| !run.keep) else { return };
        let (store, clock) = (self.dependencies.store.clone(), self.dependencies.clock.clone());
        let (session, key, launch) = (session.id, run.id.to_string(), link.launch);
        let renew = async move || {
            let Some(mut stored) = store.load::<Run>(session, RUN, &key).await? else {
                return Ok(false);
            };
            let is_live = stored.value.lifecycle == Lifecycle::Active;
            let progress =
                stored.value.launch.as_mut().filter(|progress| is_live && progress.id == launch);
            let Some(owner) = progress.and_then(|progress| progress.owner.as_mut()) else {
                return Ok(false);
            };
            owner.until = after(clock.now(), lease);
            let mut transaction = Transaction::new(&store.require_session(session).await?);
            write_run(&mut transaction, &stored.value, stored.version)?;
            store.commit(transaction).await.map(|_| true)
        };
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(lease / 4).await;
                let Some(proxy) = weak.upgrade() else { return };
                if has_ended(&*proxy).await {
                    return;
                }
                // After an error, the next turn comes before the lease ends.
                if let Ok(false) = renew().await {
                    // Another machine has taken the run over.
                    let _ = proxy.call(Command::End { cause: crate::EndCause::Stopped }).await;
                    return;
                }
            }
        });
    }
}

async fn has_ended(proxy: &dyn RunProxy) -> bool {
    match proxy.call(Command::Wait { limit: Duration::ZERO, starting_notes: None }).await {
        Ok(Reply::Snapshot(snapshot)) => matches!(snapshot.status, Status::Ended(_)),
        outcome => matches!(outcome, Err(Error::Ended(_))),
    }
}

fn after(now: Timestamp, span: Duration) -> Timestamp {
    Timestamp::from_millis(
        now.as_millis().saturating_add(span.as_millis().try_into().unwrap_or(i64::MAX)),
    )
}
