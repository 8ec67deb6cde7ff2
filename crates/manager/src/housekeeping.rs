//! Removing finished sessions that are old.

use std::time::Duration;

use core_store::{SessionQuery, SessionSummary};

use crate::{Result, SessionManager};

/// Which closed sessions to remove.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sweep {
    /// Those last written at least this long ago.
    pub older_than: Duration,
    /// Those of every project in the store.
    pub all_projects: bool,
    /// Only name them.
    pub dry_run: bool,
}

impl Sweep {
    /// This project's closed sessions of at least this age.
    pub fn older_than(older_than: Duration) -> Self {
        Self { older_than, all_projects: false, dry_run: false }
    }
}

impl SessionManager {
    /// Removes closed sessions with their runs' files, and returns them. One that is written to
    /// meanwhile stays. [`Store::compact`](core_store::Store::compact) gives their space back.
    pub async fn sweep(&self, sweep: &Sweep) -> Result<Vec<SessionSummary>> {
        let (store, now) = (&self.dependencies.store, self.dependencies.clock.now());
        let is_due = |session: &SessionSummary| {
            session.state.is_finished() && now.since(session.updated_at) >= sweep.older_than
        };
        let query = match sweep.all_projects {
            true => SessionQuery::all(),
            false => SessionQuery::project(&self.project),
        };
        let mut due = store.sessions(&query).await?;
        due.retain(is_due);
        if sweep.dry_run {
            return Ok(due);
        }
        let mut removed = Vec::new();
        for listed in due {
            // A listing has no versions.
            let session = store.session(listed.id).await?;
            let Some(session) = session.filter(|session| is_due(&session.summary())) else {
                continue;
            };
            match store.remove_session(session.id, Some(session.version)).await {
                Ok(true) => self.debugger.remove_files(session.id)?,
                Ok(false) | Err(core_store::Error::Conflict { .. }) => continue,
                Err(error) => return Err(error.into()),
            }
            removed.push(listed);
        }
        Ok(removed)
    }
}
