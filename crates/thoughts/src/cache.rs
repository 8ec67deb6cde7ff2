//! The head of each busy session's log, so that adding a step needs no read.
//!
//! An entry may be out of date. The commit's version check finds that out, so nothing depends on it.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use core_store::{SessionId, Timestamp, Versioned};

use crate::records::{Ledger, Topic};
use crate::{Branch, Settings};

/// What nearly every change starts from.
pub(crate) struct Head {
    pub(crate) ledger: Versioned<Ledger>,
    pub(crate) topic: Versioned<Topic>,
    /// The current branch, if it is known.
    pub(crate) branch: Option<Versioned<Branch>>,
}

/// The most recently used come first.
#[derive(Default)]
pub(crate) struct Cache(Mutex<VecDeque<(SessionId, Timestamp, Head)>>);

impl Cache {
    pub(crate) fn take(&self, id: SessionId, now: Timestamp, settings: &Settings) -> Option<Head> {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        entries.retain(|(_, used, _)| now.since(*used) <= settings.idle_timeout);
        let index = entries.iter().position(|(session, ..)| *session == id)?;
        entries.remove(index).map(|(.., head)| head)
    }

    pub(crate) fn put(&self, id: SessionId, head: Head, now: Timestamp, settings: &Settings) {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        entries.retain(|(session, ..)| *session != id);
        entries.push_front((id, now, head));
        entries.truncate(settings.max_sessions);
    }
}

#[cfg(test)]
mod tests {
    use core_store::SequentialIds;

    use super::*;

    #[test]
    fn idle_and_surplus_sessions_leave() {
        let (cache, ids) = (Cache::default(), SequentialIds::new());
        let settings = Settings { max_sessions: 2, ..Settings::default() };
        let sessions = [(); 3].map(|()| SessionId::generate(&ids));
        let minute = |count: i64| Timestamp::from_millis(count * 60_000);
        for id in sessions {
            let head =
                Head { ledger: Versioned::default(), topic: Versioned::default(), branch: None };
            cache.put(id, head, minute(0), &settings);
        }
        assert!(cache.take(sessions[0], minute(0), &settings).is_none());
        assert!(cache.take(sessions[1], minute(30), &settings).is_some());
        assert!(cache.take(sessions[2], minute(31), &settings).is_none());
    }
}
