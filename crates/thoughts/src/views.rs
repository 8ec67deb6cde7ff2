//! The calls that read. Each costs the size of its answer.

use std::collections::BTreeSet;

use core_store::{Session, SessionQuery, SessionSummary, StoreExt, estimate_tokens, shorten};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::records::{self, Ledger, RATING_UNIT, Topic, branch_key};
use crate::{Branch, Reading, Result, Standing, Step, StepId, Thoughts};

/// A step's share of the line of reasoning.
const LINE_STEP_BYTES: usize = 280;
/// What an id and a verdict add to it.
const LINE_STEP_TOKENS: usize = 8;
/// How far back the line of reasoning looks.
const LINE_SCANNED_STEPS: usize = 5000;
const LINE_BATCH: usize = 250;
const MAX_CHAIN: usize = 2000;

/// Part of a list, oldest first.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Page<T> {
    /// At most a history window of items.
    pub items: Vec<T>,
    /// How many come before the first.
    pub offset: u64,
    /// How many there are in all.
    pub total: u64,
}

/// The reasoning as it stands, without what was withdrawn.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Line {
    /// The latest current steps that fit the budget, oldest first, with long texts shortened.
    pub steps: Vec<Reading>,
    /// How many steps among them are left out as revised, failed or on a branch that was ruled out.
    pub withdrawn: u64,
    /// How many earlier steps did not fit.
    pub earlier: u64,
}

/// Figures about a log. Token counts are estimates.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Statistics {
    /// How many steps it has.
    pub steps: u64,
    /// How many of them are current.
    pub current_steps: u64,
    /// How many branches it has besides main.
    pub branches: u64,
    /// The branch that the next step goes on.
    pub branch: String,
    /// The step that the next one follows.
    pub current_step: Option<StepId>,
    /// The id that the next one gets.
    pub next_step: StepId,
    /// The steps that failed and await a decision.
    pub pending: Vec<StepId>,
    /// The mean of the ratings of current steps.
    pub average_confidence: Option<f64>,
    /// The tokens in the text of all steps.
    pub tokens: u64,
    /// The sum of the steps' compression figures.
    pub bytes_saved: u64,
    /// Likewise.
    pub tokens_saved: u64,
}

/// A log at a glance.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// The original question.
    pub question: Option<String>,
    /// The latest conclusion, or the revision that has replaced it.
    pub conclusion: Option<Reading>,
    /// The session's free metadata.
    pub metadata: Map<String, Value>,
    /// Every tool that a step has named.
    pub tools: BTreeSet<String>,
    /// The figures.
    pub statistics: Statistics,
}

impl Thoughts {
    /// One step.
    pub async fn step(&self, session: &Session, id: StepId) -> Result<Reading> {
        self.reader(session).read_id(id).await
    }

    /// Whether the session has this step.
    pub async fn has_step(&self, session: &Session, id: StepId) -> Result<bool> {
        let (scope, key) = (session.id.into(), id.to_string());
        Ok(self.dependencies.store.record(&scope, records::STEP, &key).await?.is_some())
    }

    /// One branch.
    pub async fn branch(&self, session: &Session, name: &str) -> Result<Branch> {
        Ok(self.records(session).existing_branch(name).await?.value)
    }

    /// The steps of one branch or of all, from `offset` on; by default, the latest.
    pub async fn history(
        &self,
        session: &Session,
        branch: Option<&str>,
        offset: Option<u64>,
    ) -> Result<Page<Reading>> {
        let records = self.records(session);
        let (query, total) = match branch {
            Some(name) => {
                let total = records.existing_branch(name).await?.value.steps;
                (records.query(records::STEP).group(branch_key(name)), total)
            }
            None => (records.query(records::STEP), records.ledger().await?.steps),
        };
        let Page { items, offset, total } = self.page(session, query, offset, total).await?;
        Ok(Page { items: self.reader(session).read_all(items).await?, offset, total })
    }

    /// The branches in the order in which they were opened, from `offset` on; by default, the
    /// latest. Their parents make them a tree.
    pub async fn branches(&self, session: &Session, offset: Option<u64>) -> Result<Page<Branch>> {
        let records = self.records(session);
        let ledger = records.ledger().await?;
        let total = ledger.branches + u64::from(ledger.steps > 0);
        self.page(session, records.query(records::BRANCH), offset, total).await
    }

    /// The latest branches that were refuted or abandoned.
    pub async fn ruled_out(&self, session: &Session) -> Result<Vec<Branch>> {
        let records = self.records(session);
        let query = records.query(records::BRANCH).group(records::RULED_OUT);
        records.latest(query, self.settings.history_window).await
    }

    /// The latest `limit` current steps that cite evidence or depend on others.
    pub async fn supported_steps(&self, session: &Session, limit: usize) -> Result<Vec<Reading>> {
        self.notable(session, records::PERISHABLE, limit).await
    }

    /// The steps from the root to `id`. A long path starts later; ask again for its first parent.
    pub async fn path(&self, session: &Session, id: StepId) -> Result<Page<Reading>> {
        let (mut reader, mut items, mut next) = (self.reader(session), Vec::new(), Some(id));
        while let Some(id) = next.filter(|_| items.len() < self.settings.history_window) {
            let reading = reader.read_id(id).await?;
            next = reading.step.parent;
            items.push(reading);
        }
        items.reverse();
        let offset = items.first().map_or(0, |first| first.step.height);
        Ok(Page { total: offset + items.len() as u64, items, offset })
    }

    /// The first version of step `id` and all its revisions, direct or not, up to 2,000.
    pub async fn revisions(&self, session: &Session, id: StepId) -> Result<Vec<Reading>> {
        let mut reader = self.reader(session);
        let (mut wanted, mut chain) = (vec![id], std::collections::BTreeMap::new());
        while let Some(id) = wanted.pop().filter(|_| chain.len() < MAX_CHAIN) {
            if let std::collections::btree_map::Entry::Vacant(entry) = chain.entry(id) {
                let Reading { step, .. } = entry.insert(reader.read_id(id).await?);
                wanted.extend(step.revised_by.iter().chain(&step.revises));
            }
        }
        Ok(chain.into_values().collect())
    }

    /// The current steps within `budget` tokens, the latest first to be kept.
    pub async fn line(&self, session: &Session, budget: usize) -> Result<Line> {
        let records = self.records(session);
        let total = records.ledger().await?.steps;
        let mut is_dead = std::collections::HashMap::new();
        let (mut kept, mut withdrawn, mut room) = (Vec::new(), 0, budget);
        'scan: for offset in (0..LINE_SCANNED_STEPS.min(total as usize)).step_by(LINE_BATCH) {
            let query = records.query(records::STEP).newest_first().offset(offset);
            for mut step in records.list::<Step>(query.limit(LINE_BATCH)).await? {
                if !is_dead.contains_key(&step.branch) {
                    let branch = records.existing_branch(&step.branch).await?.value;
                    // The step that rules a branch out is what was learnt from it.
                    let last = branch.resolution.as_ref().map(|end| end.step);
                    is_dead.insert(step.branch.clone(), last.filter(|_| branch.is_ruled_out()));
                }
                let last = is_dead.get(&step.branch).copied().flatten();
                if step.standing != Standing::Current || last.is_some_and(|last| last != step.id) {
                    withdrawn += 1;
                    continue;
                }
                let words = step.text.split_whitespace().collect::<Vec<_>>().join(" ");
                step.text = shorten(&words, LINE_STEP_BYTES).into_owned();
                let cost = estimate_tokens(&step.text) + LINE_STEP_TOKENS;
                let Some(left) = room.checked_sub(cost) else { break 'scan };
                room = left;
                kept.push(step);
            }
        }
        kept.reverse();
        let earlier = total.saturating_sub(kept.len() as u64 + withdrawn);
        Ok(Line { steps: self.reader(session).read_all(kept).await?, withdrawn, earlier })
    }

    /// The figures of a log.
    pub async fn statistics(&self, session: &Session) -> Result<Statistics> {
        let ledger = self.records(session).ledger().await?;
        self.statistics_of(session, ledger).await
    }

    /// The question, the conclusion and the figures.
    pub async fn summary(&self, session: &Session) -> Result<Summary> {
        let records = self.records(session);
        let ledger = records.ledger().await?;
        let Topic { question, metadata, tools } = records.single(records::TOPIC).await?.value;
        let mut conclusion = None;
        if let Some(id) = ledger.conclusion.as_ref().map(|conclusion| conclusion.step) {
            let versions = self.revisions(session, id).await?.into_iter();
            let is_live = |one: &Reading| one.step.standing == Standing::Current;
            let later = versions.filter(|one| one.step.id >= id);
            conclusion = later.reduce(|kept, one| match is_live(&kept) || !is_live(&one) {
                true => kept,
                false => one,
            });
        }
        let statistics = self.statistics_of(session, ledger).await?;
        Ok(Summary { question, conclusion, metadata, tools, statistics })
    }

    /// Those of the matching sessions that have steps, each with their number.
    pub async fn sessions(&self, query: &SessionQuery) -> Result<Vec<(SessionSummary, u64)>> {
        let (store, mut found) = (&self.dependencies.store, Vec::new());
        for session in store.sessions(query).await? {
            let ledger = store.load::<Ledger>(session.id, records::SINGLE, records::LEDGER).await?;
            let steps = ledger.map(|ledger| ledger.value.steps).filter(|steps| *steps > 0);
            found.extend(steps.map(|steps| (session, steps)));
        }
        Ok(found)
    }

    pub(crate) async fn notable(
        &self,
        session: &Session,
        group: &str,
        limit: usize,
    ) -> Result<Vec<Reading>> {
        let (records, mut reader, mut found) =
            (self.records(session), self.reader(session), Vec::new());
        for id in records.latest(records.query(records::NOTABLE).group(group), limit).await? {
            found.push(reader.read_id(id).await?);
        }
        Ok(found)
    }

    async fn page<T: serde::de::DeserializeOwned>(
        &self,
        session: &Session,
        query: core_store::RecordQuery,
        offset: Option<u64>,
        total: u64,
    ) -> Result<Page<T>> {
        let (records, window) = (self.records(session), self.settings.history_window);
        let items = match offset {
            Some(offset) => records.list(query.offset(offset as usize).limit(window)).await?,
            None => records.latest(query, window).await?,
        };
        let offset = offset.unwrap_or(total.saturating_sub(items.len() as u64));
        Ok(Page { items, offset, total })
    }

    async fn statistics_of(&self, session: &Session, ledger: Ledger) -> Result<Statistics> {
        let branch = self.records(session).existing_branch(ledger.branch()).await?.value;
        let mean = || (ledger.ratings / ledger.rated) as f64 / RATING_UNIT;
        Ok(Statistics {
            steps: ledger.steps,
            current_steps: ledger.current,
            branches: ledger.branches,
            branch: branch.name,
            current_step: branch.tip,
            next_step: StepId::new(ledger.last + 1),
            average_confidence: (ledger.rated > 0).then(mean),
            tokens: ledger.tokens,
            bytes_saved: ledger.bytes_saved,
            tokens_saved: ledger.tokens_saved,
            pending: ledger.pending,
        })
    }
}
