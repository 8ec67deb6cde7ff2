//! How runs are laid out in a store.
//!
//! They are records of the project, owned by the session that started them. Every change writes
//! the [`RUN`] record, so its version check alone keeps rival writers in order.

use core_store::{Record, RecordQuery, Scope, Store, StoreExt, Versioned, shorten};
use serde::de::DeserializeOwned;

use crate::{Blueprint, Error, Exchange, Result, Run, RunId};

/// Keyed by id, and grouped by chain.
pub(crate) const RUN: &str = "chain_run";
/// The id of each unfinished run, keyed and grouped likewise.
pub(crate) const OPEN: &str = "chain_open";
/// The id of each run, in the scope of its session.
pub(crate) const MEMBER: &str = "chain_member";
/// The last number of each chain. It has no owner, so it outlives every run.
pub(crate) const COUNTER: &str = "chain_counter";
/// The id of each imported run, keyed by what its source called it.
pub(crate) const ORIGIN: &str = "chain_origin";
/// These three are grouped by run.
pub(crate) const BLUEPRINT: &str = "chain_blueprint";
pub(crate) const EXCHANGE: &str = "chain_exchange";
pub(crate) const ATTEMPT: &str = "chain_attempt";

pub(crate) fn part_key(run: &RunId, number: impl std::fmt::Display) -> String {
    format!("{run}/{number}")
}

/// Typed reads of one project's records.
#[derive(Clone, Copy)]
pub(crate) struct Records<'a> {
    pub(crate) store: &'a dyn Store,
    pub(crate) project: &'a str,
}

impl Records<'_> {
    pub(crate) fn query(self, kind: &str) -> RecordQuery {
        RecordQuery::new(Scope::Project(self.project.to_owned()), kind)
    }

    pub(crate) async fn load<T: DeserializeOwned>(
        self,
        kind: &str,
        key: &str,
    ) -> Result<Option<Versioned<T>>> {
        Ok(self.store.load(Scope::Project(self.project.to_owned()), kind, key).await?)
    }

    pub(crate) async fn list<T: DeserializeOwned>(self, query: &RecordQuery) -> Result<Vec<T>> {
        Ok(self.store.records(query).await?.iter().map(Record::decode).collect::<Result<_, _>>()?)
    }

    pub(crate) async fn run(self, id: &RunId) -> Result<Versioned<Run>> {
        match self.load(RUN, &id.to_string()).await? {
            Some(run) => Ok(run),
            None => Err(self.missing(&format!("run {id}"), &id.chain).await?),
        }
    }

    /// `NAME#N` exactly, or the latest unfinished run of `NAME`.
    pub(crate) async fn resolve(self, selector: &str) -> Result<RunId> {
        let selector = shorten(selector.trim(), 300).replace('\0', "").to_lowercase();
        if let Some((chain, number)) = selector.split_once('#') {
            let id = number.parse().ok().map(|number| RunId { chain: chain.into(), number });
            return id.filter(|id| id.to_string() == selector).ok_or_else(|| {
                Error::Invalid(format!("`{selector}` is no run's id; write it as NAME#1, or NAME"))
            });
        }
        match self.list(&self.query(OPEN).group(&selector).newest_first().limit(1)).await?.pop() {
            Some(id) => Ok(id),
            None => {
                Err(self.missing(&format!("unfinished run of `{selector}`"), &selector).await?)
            }
        }
    }

    pub(crate) async fn blueprint(self, id: &RunId) -> Result<Versioned<Blueprint>> {
        self.load(BLUEPRINT, &id.to_string()).await?.ok_or_else(|| damaged(id, "its blueprint"))
    }

    pub(crate) async fn exchange(self, id: &RunId, step: usize) -> Result<Versioned<Exchange>> {
        let exchange = self.load(EXCHANGE, &part_key(id, step)).await?;
        exchange.ok_or_else(|| damaged(id, &format!("step {step}")))
    }

    async fn missing(self, what: &str, chain: &str) -> Result<Error> {
        let latest =
            self.store.records(&self.query(RUN).group(chain).newest_first().limit(1)).await?;
        let known = latest.first().map_or("that chain has no run".into(), |latest| {
            format!("the latest is {}", latest.key)
        });
        Ok(Error::NotFound(format!("this project has no {what}; {known}")))
    }
}

pub(crate) fn damaged(id: &RunId, part: &str) -> Error {
    Error::Refused(format!("{id} is damaged: {part} is missing from the store; start another run"))
}
