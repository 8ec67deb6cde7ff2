//! How the log is laid out in a store.
//!
//! Every change writes the [`Ledger`], so its version check alone keeps rival writers in order.

use std::collections::BTreeSet;

use core_store::{RecordQuery, Session, Store, StoreExt, Versioned, shorten};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::conclusion::Conclusion;
use crate::{Branch, Error, MAIN, Result, Standing, Step, StepId};

/// Keyed by id, and grouped by the key of the branch.
pub(crate) const STEP: &str = "thought";
/// Keyed by the name in lower case, and grouped as [`OPEN`], [`RULED_OUT`] or neither.
pub(crate) const BRANCH: &str = "thought_branch";
/// The id of each current step that was overridden, cites evidence or depends on another.
pub(crate) const NOTABLE: &str = "thought_notable";
/// The records of which a session has one.
pub(crate) const SINGLE: &str = "thoughts";
pub(crate) const LEDGER: &str = "ledger";
pub(crate) const TOPIC: &str = "topic";
pub(crate) const HINT: &str = "hint";

pub(crate) const OPEN: &str = "open";
pub(crate) const RULED_OUT: &str = "ruled_out";
/// Groups of [`NOTABLE`].
pub(crate) const OVERRIDDEN: &str = "overridden";
pub(crate) const PERISHABLE: &str = "perishable";

/// Ratings are summed as whole millionths, so that taking one back leaves no residue.
pub(crate) const RATING_UNIT: f64 = 1e6;

/// The running totals.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Ledger {
    /// The number of the latest step, which clearing keeps.
    pub(crate) last: u64,
    pub(crate) steps: u64,
    pub(crate) branch: Option<String>,
    pub(crate) branches: u64,
    pub(crate) pending: Vec<StepId>,
    pub(crate) current: u64,
    pub(crate) rated: u64,
    pub(crate) ratings: u64,
    pub(crate) tokens: u64,
    pub(crate) bytes_saved: u64,
    pub(crate) tokens_saved: u64,
    pub(crate) conclusion: Option<Conclusion>,
}

/// What the session is about. It is apart from the ledger because it seldom changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Topic {
    pub(crate) question: Option<String>,
    pub(crate) metadata: Map<String, Value>,
    pub(crate) tools: BTreeSet<String>,
}

impl Ledger {
    pub(crate) fn branch(&self) -> &str {
        self.branch.as_deref().unwrap_or(MAIN)
    }

    /// Counts a step in or out of the totals that its standing belongs to.
    pub(crate) fn count(&mut self, step: &Step, sign: i64) {
        let add =
            |total: &mut u64, amount: i64| *total = total.saturating_add_signed(sign * amount);
        match step.standing {
            Standing::Current => {
                add(&mut self.current, 1);
                if let Some(rating) = step.details.confidence {
                    add(&mut self.rated, 1);
                    add(&mut self.ratings, (rating * RATING_UNIT).round() as i64);
                }
            }
            Standing::Pending if sign > 0 => self.pending.push(step.id),
            Standing::Pending => self.pending.retain(|id| *id != step.id),
            Standing::Revised | Standing::SetAside => {}
        }
    }
}

pub(crate) fn branch_key(name: &str) -> String {
    name.trim().to_lowercase()
}

/// Typed reads of one session's records.
#[derive(Clone, Copy)]
pub(crate) struct Records<'a> {
    pub(crate) store: &'a dyn Store,
    pub(crate) session: &'a Session,
}

impl Records<'_> {
    pub(crate) async fn single<T: DeserializeOwned + Default>(
        self,
        key: &str,
    ) -> Result<Versioned<T>> {
        Ok(self.store.load(self.session.id, SINGLE, key).await?.unwrap_or_default())
    }

    pub(crate) async fn ledger(self) -> Result<Ledger> {
        Ok(self.single(LEDGER).await?.value)
    }

    pub(crate) async fn step(self, id: StepId) -> Result<Versioned<Step>> {
        if let Some(step) = self.store.load(self.session.id, STEP, &id.to_string()).await? {
            return Ok(step);
        }
        let known = match self.ledger().await? {
            Ledger { steps: 0, .. } => "it has none yet".into(),
            Ledger { last, .. } => format!("its latest is {}", StepId::new(last)),
        };
        Err(Error::NotFound(format!("session {} has no step {id}; {known}", self.session.name)))
    }

    pub(crate) async fn branch(self, name: &str) -> Result<Option<Versioned<Branch>>> {
        let key = branch_key(name);
        let stored = self.store.load(self.session.id, BRANCH, &key).await?;
        Ok(stored.or_else(|| (key == MAIN).then(|| Versioned::new(Branch::main(), 0))))
    }

    pub(crate) async fn existing_branch(self, name: &str) -> Result<Versioned<Branch>> {
        if let Some(branch) = self.branch(name).await? {
            return Ok(branch);
        }
        let latest: Vec<Branch> = self.list(self.query(BRANCH).newest_first().limit(10)).await?;
        let names: Vec<_> = latest.iter().map(|branch| &*branch.name).collect();
        Err(Error::NotFound(format!(
            "there is no branch `{}`; the latest are: {}",
            shorten(name, 60),
            if names.is_empty() { MAIN.into() } else { names.join(", ") }
        )))
    }

    pub(crate) fn query(self, kind: &str) -> RecordQuery {
        RecordQuery::new(self.session.id, kind)
    }

    pub(crate) async fn list<T: DeserializeOwned>(self, query: RecordQuery) -> Result<Vec<T>> {
        let records = self.store.records(&query).await?;
        Ok(records.iter().map(|record| record.decode()).collect::<Result<_, _>>()?)
    }

    /// The last `limit` matches, oldest first.
    pub(crate) async fn latest<T: DeserializeOwned>(
        self,
        query: RecordQuery,
        limit: usize,
    ) -> Result<Vec<T>> {
        let mut found = self.list(query.newest_first().limit(limit)).await?;
        found.reverse();
        Ok(found)
    }
}
