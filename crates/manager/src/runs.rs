//! Choosing the chain run of a call.

use chain_runs::{Run, Selection};
use core_store::Session;

use crate::{Result, SessionManager};

/// How many of the project's latest unfinished runs a call that names none can mean.
const CANDIDATES: usize = 20;
/// Among how many of them a session's own is looked for.
const SEARCHED: usize = 1000;

impl SessionManager {
    /// The run that `selector` names. A chain's bare name means the latest unfinished run of it in
    /// `session`, and no selector the only one of any chain. Without a session, any will do.
    pub async fn find_run(&self, selector: Option<&str>, session: Option<&Session>) -> Result<Run> {
        if let Some(selector) = selector {
            let found = self.chains.find(selector).await?;
            return match session.filter(|own| own.id != found.session && !selector.contains('#')) {
                Some(session) => self.own_run(found, session).await,
                None => Ok(found),
            };
        }
        let open = self.chains.runs(Selection::Unfinished, 0, Some(CANDIDATES)).await?.runs;
        let mut own = open.iter().filter(|run| session.is_none_or(|own| own.id == run.session));
        if let (Some(only), None) = (own.next(), own.next()) {
            return Ok(only.clone());
        }
        let ids: Vec<_> = open.iter().map(|run| run.id.to_string()).collect();
        Err(chain_runs::Error::NotFound(match ids.is_empty() {
            true => "no run is unfinished; give `run`, or `start` a chain".into(),
            false => format!("give `run`; these are unfinished: {}", ids.join(", ")),
        })
        .into())
    }

    /// The session's latest unfinished run of the same chain as `other`.
    async fn own_run(&self, other: Run, session: &Session) -> Result<Run> {
        let open = self.chains.runs(Selection::Unfinished, 0, Some(SEARCHED)).await?.runs;
        let own = open
            .into_iter()
            .filter(|run| run.session == session.id && run.id.chain == other.id.chain);
        own.max_by_key(|run| run.id.number).ok_or_else(|| {
            chain_runs::Error::NotFound(format!(
                "session {} has no unfinished run of `{}`; `start` one, or to take over another session's, give `run` as {}",
                session.name, other.id.chain, other.id
            ))
            .into()
        })
    }
}
