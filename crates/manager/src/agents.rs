//! Keeping one agent's hooks and server in one session, and choosing the session to resume.
//!
//! An agent's session has a name made from the id that its host gives it, so that both find it
//! without talking. Once the agent moves to another session, a record of the project says where.

use core_store::{
    RecordWrite, Scope, Session, SessionId, SessionState, StoreExt, Transaction, Versioned,
    retry_on_conflict,
};

use crate::{Access, Error, Fallback, Result, SessionManager};

const AGENT: &str = "agent";

/// The name of the session that an agent starts in.
pub(crate) fn first_session_of(agent: &str) -> String {
    // FNV-1a, since the name must come out the same in every release.
    let hash = agent.bytes().fold(0xCBF2_9CE4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01B3)
    });
    format!("case-{:010x}", hash >> 24)
}

impl SessionManager {
    /// The session of the agent with this id, if it has one.
    pub async fn agent_session(&self, agent: &str) -> Result<Option<Session>> {
        let store = &self.dependencies.store;
        Ok(match self.binding(agent).await? {
            Some(bound) => store.session(bound.value).await?,
            None => store.session_named(&self.project, &first_session_of(agent)).await?,
        })
    }

    /// Records that the agent with this id now works in `session`, unless that is known.
    pub async fn bind_agent(&self, agent: &str, session: &Session) -> Result<()> {
        retry_on_conflict(|| async {
            let bound = self.binding(agent).await?;
            let is_first = || session.name == first_session_of(agent);
            if bound.as_ref().map_or_else(is_first, |bound| bound.value == session.id) {
                return Ok(());
            }
            let mut transaction = Transaction::new(session);
            let version = bound.map_or(0, |bound| bound.version);
            transaction
                .write(RecordWrite::put(AGENT, &key(agent), version, &session.id)?.in_project())?;
            Ok(self.dependencies.store.commit(transaction).await.map(drop)?)
        })
        .await
    }

    /// If this manager is an agent's and has moved to another session, has its hooks follow.
    pub async fn announce_session(&self) -> Result<()> {
        let Fallback::Agent(agent) = &self.fallback else { return Ok(()) };
        let Some(id) = self.recent().unannounced() else { return Ok(()) };
        if let Some(session) = self.dependencies.store.session(id).await? {
            self.bind_agent(agent, &session).await?;
        }
        self.recent().announced = Some(id);
        Ok(())
    }

    /// Has this manager look up its agent's session again, since another may have moved the agent.
    pub fn rejoin_agent(&self) {
        self.recent().forget_announced();
    }

    /// The session that `selector` names; else this manager's own, if there is work in it; else the
    /// project's most recent unfinished one, preferring those with work. It changes nothing.
    pub async fn session_to_resume(&self, selector: Option<&str>) -> Result<Option<Session>> {
        let own = match self.session(selector, Access::Read).await {
            Err(Error::NoSession { .. } | Error::UnknownSession(_)) if selector.is_none() => None,
            found if selector.is_some() => return found.map(Some),
            found => Some(found?).filter(|own| !own.state.is_finished()),
        };
        let is_agents = matches!(self.fallback, Fallback::Agent(_));
        match &own {
            // A new agent's prompt opens a session before the agent has had a chance to resume.
            Some(own) if is_agents && !self.recovery.candidate(own.summary()).await?.has_work => {}
            Some(_) => return Ok(own),
            None => {}
        }
        let mut others = self.recovery.candidates(&self.project, None, 10).await?;
        others.retain(|other| {
            own.as_ref().is_none_or(|own| own.id != other.session.id && other.has_work)
        });
        // The latest may hold only the prompt of this very caller, whose id was not passed on.
        others.sort_by_key(|other| !other.has_work);
        Ok(match others.first() {
            Some(latest) => self.dependencies.store.session(latest.session.id).await?,
            None => own,
        })
    }

    /// Makes that session this manager's. An agent's first session is closed if it held no work.
    pub async fn resume(&self, selector: Option<&str>) -> Result<Option<Session>> {
        let Some(session) = self.session_to_resume(selector).await? else { return Ok(None) };
        if let Fallback::Agent(agent) = &self.fallback
            && let Some(left) = self.agent_session(agent).await?
            && (left.id != session.id && left.name == first_session_of(agent))
            && !self.recovery.candidate(left.summary()).await?.has_work
        {
            self.dependencies.store.set_session_state(left.id, SessionState::Closed).await?;
        }
        self.used(&session);
        Ok(Some(session))
    }

    async fn binding(&self, agent: &str) -> Result<Option<Versioned<SessionId>>> {
        Ok(self
            .dependencies
            .store
            .load(Scope::Project(self.project.clone()), AGENT, &key(agent))
            .await?)
    }
}

/// An id may be any text, of any length.
fn key(agent: &str) -> String {
    first_session_of(agent)
}
