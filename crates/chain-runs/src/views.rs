//! The calls that read.

use core_store::{RecordQuery, SessionId};

use crate::records;
use crate::{Attempt, Blueprint, Chains, Error, Exchange, Result, Run, RunId, Status};

const RECENT_ATTEMPTS: usize = 20;

/// Runs, newest first.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Runs {
    /// The runs.
    pub runs: Vec<Run>,
    /// The ids of those that cannot be read. They hide no other.
    pub damaged: Vec<String>,
    /// Whether there are older ones.
    pub has_more: bool,
}

/// Which runs to list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Selection<'a> {
    /// Those of the project that can be resumed.
    Unfinished,
    /// Those of one chain.
    Chain(&'a str),
    /// Those that were started in one session.
    Session(SessionId),
}

impl Chains {
    /// The run as it stands, with its latest attempts. It changes nothing.
    pub async fn status(&self, id: &RunId) -> Result<Status> {
        self.with_recent_attempts(self.status_of(self.load(id).await?, false).await?).await
    }

    pub(crate) async fn with_recent_attempts(&self, mut status: Status) -> Result<Status> {
        let query = self.records().query(records::ATTEMPT).group(status.run.id.to_string());
        let mut stored: Vec<Attempt> =
            self.records().list(&query.newest_first().limit(RECENT_ATTEMPTS)).await?;
        // Another process may have added more since the run was read.
        stored
            .retain(|attempt| attempt.number + status.attempts.len() as u64 <= status.run.attempts);
        status.attempts.splice(..0, stored.into_iter().rev());
        Ok(status)
    }

    /// What the run was started from.
    pub async fn blueprint(&self, id: &RunId) -> Result<Blueprint> {
        Ok(self.load(id).await?.blueprint.value)
    }

    /// The prompt and output of a step that the run has reached.
    pub async fn exchange(&self, id: &RunId, step: usize) -> Result<Exchange> {
        match self.records().run(id).await?.value.step {
            at if (1..=at).contains(&step) => Ok(self.records().exchange(id, step).await?.value),
            at => Err(Error::NotFound(format!("{id} has reached steps 1 to {at}, not {step}"))),
        }
    }

    /// Up to `limit` of the run's attempts from `offset` on, oldest first.
    pub async fn attempts(&self, id: &RunId, offset: usize, limit: usize) -> Result<Vec<Attempt>> {
        let query = self.records().query(records::ATTEMPT).group(id.to_string());
        self.records().list(&query.offset(offset).limit(limit)).await
    }

    /// Up to `limit` runs from `offset` on; by default, as many as the `history` setting says.
    pub async fn runs(
        &self,
        selection: Selection<'_>,
        offset: usize,
        limit: Option<usize>,
    ) -> Result<Runs> {
        let (records, limit) = (self.records(), limit.unwrap_or(self.0.settings.history));
        let query = match selection {
            Selection::Unfinished => records.query(records::OPEN),
            Selection::Chain(name) => records.query(records::RUN).group(name.trim().to_lowercase()),
            Selection::Session(session) => RecordQuery::new(session, records::MEMBER),
        };
        let query = query.newest_first().offset(offset).limit(limit.saturating_add(1));
        let found = records.store.records(&query).await?;
        let mut list = Runs { has_more: found.len() > limit, ..Runs::default() };
        for key in found.into_iter().take(limit).map(|record| record.key) {
            let run = match records.load::<Run>(records::RUN, &key).await {
                Ok(Some(run)) if run.value.lease.is_some() => {
                    self.load(&run.value.id).await.map(|change| Some(change.run))
                }
                loaded => loaded.map(|run| run.map(|run| run.value)),
            };
            match run {
                Ok(run) => list.runs.extend(run),
                Err(Error::Store(core_store::Error::Undecodable { .. })) => list.damaged.push(key),
                Err(error) => return Err(error),
            }
        }
        Ok(list)
    }
}
