//! Choosing the session of a call, and opening, closing and deleting sessions.

use std::collections::VecDeque;
use std::sync::{MutexGuard, PoisonError};
use std::time::Duration;

use core_store::{
    Session, SessionId, SessionQuery, SessionState, SessionSummary, StoreExt, Timestamp,
};
use debug_ops::Run;

use crate::{Error, Result, SessionManager};

/// A session that has been idle this long is listed as expired. It loses nothing, and any write
/// makes it active again.
const IDLE_LIMIT: Duration = Duration::from_secs(24 * 60 * 60);

const REMEMBERED_DRAFTS: usize = 64;

/// The session of a call that names none.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fallback {
    /// The one that this manager last used; its first write opens a new one. For a server.
    LastUsed,
    /// Likewise, but it starts with the session of the agent that has this id, which the agent's
    /// hooks share.
    Agent(String),
    /// The project's latest unfinished one. For a command that runs once.
    LatestUnfinished,
    /// None: a write opens a new one. For a server with many clients.
    Fresh,
    /// This name or id.
    Named(String),
}

/// What a call will do with its session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Look at it. It must exist.
    Read,
    /// Carry on with something in it. It must exist and not be closed.
    Update,
    /// Add something new. An unknown name gives a draft, which the call's own transaction stores.
    Create,
}

/// A page of the project's sessions, most recently changed first.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SessionList {
    /// The sessions.
    pub sessions: Vec<SessionSummary>,
    /// How many the project has.
    pub total: u64,
    /// When the list was made.
    pub now: Timestamp,
}

/// Figures about one session.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SessionStats {
    /// How many debug runs it has had.
    pub run_count: u64,
    /// How much evidence it holds.
    pub evidence_count: u64,
    /// Its latest runs, newest first.
    pub runs: Vec<Run>,
}

#[derive(Default)]
pub(crate) struct Recent {
    last_used: Option<SessionId>,
    /// The one that the agent's hooks have been told of.
    pub(crate) announced: Option<SessionId>,
    /// A draft handed out since then. Its call may have stored it and still be waiting.
    opening: Option<SessionId>,
    /// Calls that overlap must agree on a session that none of them has stored yet. The flag marks
    /// the one whose name was made up.
    drafts: VecDeque<(Session, bool)>,
}

impl Recent {
    pub(crate) fn forget_announced(&mut self) {
        if self.unannounced().is_none() {
            (self.last_used, self.announced) = (None, None);
        }
    }

    pub(crate) fn unannounced(&self) -> Option<SessionId> {
        self.last_used.filter(|id| Some(*id) != self.announced)
    }
}

impl SessionManager {
    /// The session that `selector`, a name or an id, stands for; without one, the fallback.
    pub async fn session(&self, selector: Option<&str>, access: Access) -> Result<Session> {
        let selector = self.selector(selector);
        let session = match (self.find(selector).await?, selector, access) {
            (Some(session), _, Access::Read) => session,
            (Some(session), ..) if !session.state.is_finished() => session,
            (None, Some(name), _)
                if access != Access::Create || name.parse::<SessionId>().is_ok() =>
            {
                return Err(Error::UnknownSession(name.to_owned()));
            }
            (None, name, Access::Create) | (Some(_), name @ None, Access::Create) => {
                let first = self.unused_first_name().await?;
                let draft = self.draft(name.or(first.as_deref()))?;
                self.recent().opening = Some(draft.id);
                return Ok(draft);
            }
            (Some(session), ..) => return Err(Error::Closed(session.name)),
            (None, ..) => {
                let latest = self.latest_unfinished().await?.map(|session| session.name);
                return Err(Error::NoSession { latest });
            }
        };
        Ok(session)
    }

    /// Notes that a call succeeded in `session`, which later calls then fall back on.
    pub fn used(&self, session: &Session) {
        let mut recent = self.recent();
        (recent.last_used, recent.opening) = (Some(session.id), None);
        recent.drafts.retain(|(draft, _)| draft.id != session.id);
    }

    /// The same for a call that only read. It does not move an agent, or one
    /// look at another's work would mix the two.
    pub fn looked_at(&self, session: &Session) {
        if !matches!(self.fallback, Fallback::Agent(_)) {
            self.used(session);
        }
    }

    /// Creates the session called `name`, or makes it active again. Without a name, a new one.
    pub async fn open_session(&self, name: Option<&str>) -> Result<Session> {
        let store = &self.dependencies.store;
        let name = name.map(str::trim).filter(|name| !name.is_empty());
        let found = if name.is_some() { self.find(name).await? } else { None };
        let session = match (found, name) {
            (Some(session), _) => store.set_session_state(session.id, SessionState::Active).await?,
            (None, Some(id)) if id.parse::<SessionId>().is_ok() => {
                return Err(Error::UnknownSession(id.to_owned()));
            }
            (None, name) => store.create_session(self.draft(name)?).await?,
        };
        self.used(&session);
        Ok(session)
    }

    /// Ends the session's debug runs and marks it finished. Returns the runs that were live.
    pub async fn close_session(&self, session: &Session) -> Result<Vec<Run>> {
        let runs = self.debugger.close_all(session).await?;
        self.dependencies.store.set_session_state(session.id, SessionState::Closed).await?;
        Ok(runs)
    }

    /// Ends the session's debug runs and removes it for good. Returns the runs that were live.
    pub async fn delete_session(&self, session: &Session) -> Result<Vec<Run>> {
        let runs = self.debugger.close_all(session).await?;
        self.dependencies.store.remove_session(session.id, None).await?;
        self.debugger.remove_files(session.id)?;
        Ok(runs)
    }

    /// Up to `limit` of the project's sessions, from `offset` on.
    pub async fn list_sessions(&self, offset: usize, limit: usize) -> Result<SessionList> {
        let store = &self.dependencies.store;
        let query = SessionQuery::project(&self.project).offset(offset).limit(limit);
        let now = self.dependencies.clock.now();
        let mut sessions = store.sessions(&query).await?;
        for session in &mut sessions {
            if session.state == SessionState::Active && now.since(session.updated_at) > IDLE_LIMIT {
                session.state = SessionState::Expired;
            }
        }
        Ok(SessionList { sessions, total: store.count_sessions(&query).await?, now })
    }

    /// Figures about a session.
    pub async fn session_stats(&self, session: &Session) -> Result<SessionStats> {
        let (run_count, evidence_count) = self.debugger.counts(session.id).await?;
        Ok(SessionStats { run_count, evidence_count, runs: self.debugger.runs(session.id).await? })
    }

    /// Succeeds if the store answers.
    pub async fn ping(&self) -> Result<()> {
        self.latest_unfinished().await.map(drop)
    }

    fn selector<'a>(&'a self, given: Option<&'a str>) -> Option<&'a str> {
        let fallback = match &self.fallback {
            Fallback::Named(name) => Some(name.as_str()),
            _ => None,
        };
        given.into_iter().chain(fallback).map(str::trim).find(|name| !name.is_empty())
    }

    async fn find(&self, selector: Option<&str>) -> Result<Option<Session>> {
        let store = &self.dependencies.store;
        let id = match selector.map(|name| (name, name.parse())) {
            Some((_, Ok(id))) => Some(id),
            Some((name, Err(_))) => return Ok(store.session_named(&self.project, name).await?),
            None if matches!(self.fallback, Fallback::LastUsed | Fallback::Agent(_)) => {
                let opening = self.recent().opening;
                let id = match opening {
                    Some(id) if store.session(id).await?.is_some() => Some(id),
                    _ => self.recent().last_used,
                };
                match (id, &self.fallback) {
                    (None, Fallback::Agent(agent)) => return self.agent_session(agent).await,
                    _ => id,
                }
            }
            None if self.fallback == Fallback::Fresh => None,
            None => self.latest_unfinished().await?.map(|session| session.id),
        };
        let Some(id) = id else { return Ok(None) };
        Ok(store.session(id).await?.filter(|session| session.project == self.project))
    }

    async fn unused_first_name(&self) -> Result<Option<String>> {
        let Fallback::Agent(agent) = &self.fallback else { return Ok(None) };
        let name = crate::agents::first_session_of(agent);
        let holder = self.dependencies.store.session_named(&self.project, &name).await?;
        Ok(holder.is_none().then_some(name))
    }

    async fn latest_unfinished(&self) -> Result<Option<SessionSummary>> {
        let query = SessionQuery::project(&self.project).unfinished().limit(1);
        Ok(self.dependencies.store.sessions(&query).await?.pop())
    }

    fn draft(&self, name: Option<&str>) -> Result<Session> {
        if name.is_some_and(|name| self.debugger.settings().own_masker().text(name) != name) {
            return Err(Error::SecretName);
        }
        let mut recent = self.recent();
        let is_wanted = |(draft, is_made_up): &&(Session, bool)| {
            name.map_or(*is_made_up && self.fallback != Fallback::Fresh, |name| draft.name == name)
        };
        if let Some((draft, _)) = recent.drafts.iter().find(is_wanted) {
            return Ok(draft.clone());
        }
        let id = SessionId::generate(&*self.dependencies.ids);
        let made_up = || format!("case-{:06x}", id.as_uuid().as_u128() & 0xFF_FFFF);
        let now = self.dependencies.clock.now();
        let draft =
            Session::draft(id, &self.project, name.map_or_else(made_up, str::to_owned), now)?;
        recent.drafts.truncate(REMEMBERED_DRAFTS - 1);
        recent.drafts.push_front((draft.clone(), name.is_none()));
        Ok(draft)
    }

    pub(crate) fn recent(&self) -> MutexGuard<'_, Recent> {
        self.recent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
