//! Choosing the chain run of a call.

use chain_runs::{Run, Selection};
use core_store::Session;

use crate::{Result, SessionManager};

/// How many of the project's latest unfinished runs a call that names none can mean.
const CANDIDATES: usize = 20;

impl SessionManager {
    /// The run that `selector` names. Without one, it is the only unfinished run of `session`, or
    /// of the project if there is no session.
    pub async fn find_run(&self, selector: Option<&str>, session: Option<&Session>) -> Result<Run> {
        if let Some(selector) = selector {
            return Ok(self.chains.find(selector).await?);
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
}
