//! The calls that read. Each costs the size of its answer.

use std::time::Duration;

use core_store::{
    EventQuery, Record, RecordQuery, Session, SessionId, SessionQuery, SessionSummary, StoreExt,
    Timestamp,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::recorder::{FILE, NOTE, PLAN, TOOL};
use crate::{Error, Note, NoteId, NoteKind, Recovery, Result, ToolCall};

const CORRECTIONS: usize = 200;
const FILES: usize = 200;
const DECISIONS: usize = 50;
const RECENT: usize = 20;

/// The state of the work. Its lists hold the latest items, newest first.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// The latest goal.
    pub goal: Option<Note>,
    /// The goal is only the user's first prompt.
    pub is_goal_implied: bool,
    /// The latest plan, in its order.
    pub plan: Vec<PlanItem>,
    /// Up to 200 corrections.
    pub corrections: Vec<Note>,
    /// Up to 50 decisions.
    pub decisions: Vec<Note>,
    /// Up to 20 pieces of completed work.
    pub completed: Vec<Note>,
    /// Up to 200 files that were written.
    pub files: Vec<TouchedFile>,
    /// Up to 20 commands and writes, with their results.
    pub results: Vec<ToolCall>,
    /// How many notes there are of all kinds.
    pub notes: u64,
    /// How many tool calls were recorded.
    pub tool_calls: u64,
    /// How often the context was compacted.
    pub rotations: u64,
}

/// One step of a plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlanItem {
    /// What to do.
    pub text: String,
    /// Whether it is done.
    pub is_done: bool,
}

/// A file that was written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TouchedFile {
    /// Its path.
    pub path: String,
    /// How often it was written.
    pub writes: u64,
    /// When last.
    pub at: Timestamp,
}

/// A session that can be resumed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Candidate {
    /// The session.
    pub session: SessionSummary,
    /// Its goal.
    pub goal: Option<String>,
    /// The time since its last write.
    pub age: Duration,
    /// How many tool calls were recorded.
    pub tool_calls: u64,
    /// How often its context was compacted.
    pub rotations: u64,
    /// Whether anything was recorded in its summary.
    pub has_summary: bool,
    /// Whether it has a checkpoint.
    pub has_checkpoint: bool,
    /// Whether it holds more than a prompt and calls that changed nothing.
    pub has_work: bool,
}

impl Recovery {
    /// The rolling summary.
    pub async fn summary(&self, session: &Session) -> Result<Summary> {
        let (store, id) = (&self.dependencies.store, session.id);
        let tally = self.tally(id).await?.value;
        let mut files: Vec<TouchedFile> = self.latest(RecordQuery::new(id, FILE), FILES).await?;
        files.sort_by_key(|file| std::cmp::Reverse(file.at));
        let results =
            store.events(&EventQuery::new(id).kind(TOOL).newest_first().limit(RECENT)).await?;
        Ok(Summary {
            goal: self.latest_notes(id, NoteKind::Goal, 1).await?.pop(),
            is_goal_implied: tally.is_goal_implied,
            plan: store.load(id, PLAN.0, PLAN.1).await?.unwrap_or_default().value,
            corrections: self.latest_notes(id, NoteKind::Correction, CORRECTIONS).await?,
            decisions: self.latest_notes(id, NoteKind::Decision, DECISIONS).await?,
            completed: self.latest_notes(id, NoteKind::Done, RECENT).await?,
            files,
            // What a later version wrote in another form is still shown by the journal.
            results: results.iter().filter_map(|event| event.decode().ok()).collect(),
            notes: tally.notes.values().sum(),
            tool_calls: tally.tool_calls,
            rotations: tally.rotations,
        })
    }

    /// The latest checkpoint. Earlier ones are among the notes.
    pub async fn checkpoint(&self, session: &Session) -> Result<Option<Note>> {
        Ok(self.latest_notes(session.id, NoteKind::Checkpoint, 1).await?.pop())
    }

    /// One note.
    pub async fn note(&self, session: &Session, id: NoteId) -> Result<Note> {
        let note = self.dependencies.store.load(session.id, NOTE, &id.to_string()).await?;
        let missing = || Error::NotFound(format!("session {} has no note {id}", session.name));
        note.map(|note| note.value).ok_or_else(missing)
    }

    /// Up to `limit` notes from `offset` on, newest first, and how many there are.
    pub async fn notes(
        &self,
        session: &Session,
        offset: usize,
        limit: usize,
    ) -> Result<(Vec<Note>, u64)> {
        let notes = self.latest(RecordQuery::new(session.id, NOTE).offset(offset), limit).await?;
        Ok((notes, self.tally(session.id).await?.value.notes.values().sum()))
    }

    /// Up to `limit` written files from `offset` on, by their first write and the latest first, and
    /// how many there are.
    pub async fn files(
        &self,
        session: &Session,
        offset: usize,
        limit: usize,
    ) -> Result<(Vec<TouchedFile>, u64)> {
        let files = self.latest(RecordQuery::new(session.id, FILE).offset(offset), limit).await?;
        Ok((files, self.tally(session.id).await?.value.files))
    }

    /// Up to `limit` of a project's unfinished sessions, the most recent first. One whose summary
    /// cannot be read is listed without it.
    pub async fn candidates(
        &self,
        project: &str,
        max_age: Option<Duration>,
        limit: usize,
    ) -> Result<Vec<Candidate>> {
        let query = SessionQuery::project(project).unfinished().limit(limit);
        let mut candidates = Vec::new();
        for session in self.dependencies.store.sessions(&query).await? {
            let candidate = self.candidate(session).await?;
            candidates
                .extend(max_age.is_none_or(|limit| candidate.age <= limit).then_some(candidate));
        }
        Ok(candidates)
    }

    /// What there is to say about one session, at a glance.
    pub async fn candidate(&self, session: SessionSummary) -> Result<Candidate> {
        let tally = readable(self.tally(session.id).await)?;
        let goal = readable(self.latest_notes(session.id, NoteKind::Goal, 1).await)?.pop();
        let (has_summary, tally) = (tally.version > 0, tally.value);
        // Whatever else is in the journal was put there on purpose, here or by another crate.
        let overheard = tally.results + u64::from(tally.is_goal_implied);
        Ok(Candidate {
            goal: goal.map(|goal| goal.text()),
            age: self.dependencies.clock.now().since(session.updated_at),
            tool_calls: tally.tool_calls,
            rotations: tally.rotations,
            has_summary,
            has_checkpoint: tally.count(NoteKind::Checkpoint) > 0,
            has_work: tally.files > 0 || session.event_count > overheard,
            session,
        })
    }

    async fn latest_notes(
        &self,
        session: SessionId,
        kind: NoteKind,
        limit: usize,
    ) -> Result<Vec<Note>> {
        self.latest(RecordQuery::new(session, NOTE).group(kind.as_str()), limit).await
    }

    async fn latest<T: DeserializeOwned>(
        &self,
        query: RecordQuery,
        limit: usize,
    ) -> Result<Vec<T>> {
        let records = self.dependencies.store.records(&query.newest_first().limit(limit)).await?;
        Ok(records.iter().map(Record::decode).collect::<Result<_, _>>()?)
    }
}

fn readable<T: Default>(outcome: Result<T>) -> Result<T> {
    match outcome {
        Err(Error::Store(core_store::Error::Undecodable { .. })) => Ok(T::default()),
        outcome => outcome,
    }
}
