//! [`Recovery`], and how entries are stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use core_store::mask::Masker;
use core_store::{
    Clock, RecordWrite, Scope, Session, SessionId, Store, StoreExt, SystemClock, Timestamp,
    Transaction, Versioned, retry_on_conflict, shorten,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    BriefingSource, Entry, GuideSession, Note, NoteId, NoteKind, PlanItem, Result, TouchedFile,
};

/// Keyed by id, and grouped by kind.
pub(crate) const NOTE: &str = "note";
/// Keyed by path.
pub(crate) const FILE: &str = "touched_file";
/// The event of a tool call that has a subject.
pub(crate) const TOOL: &str = "tool";
/// Every write goes through the tally, so its version check alone keeps rivals in order.
const TALLY: (&str, &str) = ("summary", "tally");
pub(crate) const PLAN: (&str, &str) = ("summary", "plan");
/// The id of each imported session, in the project, keyed by the name that its source gives.
const ORIGIN: &str = "session_origin";

const SEARCHED_BYTES: usize = 64 << 10;

/// The collaborators of [`Recovery`].
#[derive(Clone)]
#[non_exhaustive]
pub struct Dependencies {
    /// Where everything is kept.
    pub store: Arc<dyn Store>,
    /// The time; the system's by default.
    pub clock: Arc<dyn Clock>,
    /// What else has something to say in a briefing.
    pub sources: Vec<Arc<dyn BriefingSource>>,
    /// What takes secrets out of entries.
    pub masker: Masker,
}

impl Dependencies {
    /// The usual collaborators for a store.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store, clock: Arc::new(SystemClock), sources: Vec::new(), masker: Masker::new() }
    }
}

/// The summaries of the sessions in a store. Any number of these may share the store.
#[derive(Clone)]
pub struct Recovery {
    pub(crate) dependencies: Dependencies,
}

/// True counts, however short the views are.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Tally {
    /// By the kind's name, so that the counts of a later version's kinds are written back.
    pub(crate) notes: BTreeMap<String, u64>,
    /// The goal is only the user's first prompt.
    pub(crate) is_goal_implied: bool,
    pub(crate) tool_calls: u64,
    pub(crate) results: u64,
    pub(crate) files: u64,
    pub(crate) rotations: u64,
}

impl Tally {
    pub(crate) fn count(&self, kind: NoteKind) -> u64 {
        self.notes.get(kind.as_str()).copied().unwrap_or(0)
    }

    /// The kinds of note that this version does not know, each with its count.
    pub(crate) fn unknown_notes(&self) -> impl Iterator<Item = (&String, &u64)> {
        self.notes.iter().filter(|(name, _)| {
            matches!(serde_json::from_value(name.as_str().into()), Ok(NoteKind::Unknown))
        })
    }
}

impl Recovery {
    /// Recovery over the store in `dependencies`.
    pub fn new(dependencies: Dependencies) -> Self {
        Self { dependencies }
    }

    /// Stores `entries` at once and together, and returns the notes that they made. Even with no
    /// entry, a draft session is stored.
    pub async fn record(&self, session: &Session, entries: Vec<Entry>) -> Result<Vec<Note>> {
        let entries = entries.into_iter().map(|entry| entry.cleaned(&self.dependencies.masker));
        self.store_clean(session, &entries.collect::<Result<Vec<_>>>()?).await
    }

    /// The name of the session of `project` that `old` was imported as, if it was.
    #[doc(hidden)]
    pub async fn imported_as(&self, project: &str, old: &GuideSession) -> Result<Option<String>> {
        let store = &self.dependencies.store;
        match store.load::<SessionId>(Scope::Project(project.into()), ORIGIN, &old.name).await? {
            Some(id) => Ok(store.session(id.value).await?.map(|session| session.name)),
            None => Ok(None),
        }
    }

    /// Stores all of `old` in `session`, or nothing. A project takes each only once.
    #[doc(hidden)]
    pub async fn import(&self, session: &Session, old: &GuideSession) -> Result<()> {
        let mut batch = self.batch(session).await?;
        for entry in &old.entries {
            batch.add(&entry.clone().cleaned(&self.dependencies.masker)?).await?;
        }
        (batch.tally.value.tool_calls, batch.tally.value.rotations) =
            (old.tool_calls, old.rotations);
        let origin = RecordWrite::put(ORIGIN, &old.name, 0, &session.id)?;
        batch.transaction.write(origin.in_project().owned_by_session())?;
        batch.commit().await.map(drop)
    }

    async fn batch(&self, session: &Session) -> Result<Batch<'_>> {
        Ok(Batch {
            store: &*self.dependencies.store,
            now: self.dependencies.clock.now(),
            transaction: Transaction::new(session),
            tally: self.tally(session.id).await?,
            plan: None,
            files: Vec::new(),
            notes: Vec::new(),
        })
    }

    pub(crate) async fn store_clean(
        &self,
        session: &Session,
        entries: &[Entry],
    ) -> Result<Vec<Note>> {
        retry_on_conflict(|| async {
            let mut batch = self.batch(session).await?;
            for entry in entries {
                batch.add(entry).await?;
            }
            batch.commit().await
        })
        .await
    }

    pub(crate) async fn tally(&self, session: SessionId) -> Result<Versioned<Tally>> {
        Ok(self.dependencies.store.load(session, TALLY.0, TALLY.1).await?.unwrap_or_default())
    }
}

struct Batch<'a> {
    store: &'a dyn Store,
    now: Timestamp,
    transaction: Transaction,
    tally: Versioned<Tally>,
    plan: Option<Versioned<Vec<PlanItem>>>,
    files: Vec<Versioned<TouchedFile>>,
    notes: Vec<Note>,
}

impl Batch<'_> {
    async fn add(&mut self, entry: &Entry) -> Result<()> {
        let tally = &mut self.tally.value;
        match entry {
            Entry::Prompt(text) if text.is_empty() || tally.count(NoteKind::Goal) > 0 => Ok(()),
            Entry::Goal(text) | Entry::Prompt(text) => {
                tally.is_goal_implied = matches!(entry, Entry::Prompt(_));
                self.note(NoteKind::Goal, json!(text))
            }
            Entry::Decision(text) => self.note(NoteKind::Decision, json!(text)),
            Entry::Correction(text) => self.note(NoteKind::Correction, json!(text)),
            Entry::Checkpoint(value) => self.note(NoteKind::Checkpoint, value.clone()),
            Entry::Plan(texts) => {
                let plan = self.plan().await?;
                let was_done = |text: &str| plan.iter().any(|old| old.is_done && old.text == text);
                *plan = texts
                    .iter()
                    .map(|text| PlanItem { text: text.clone(), is_done: was_done(text) })
                    .collect();
                self.note(NoteKind::Plan, json!(texts))
            }
            Entry::Done(text) => {
                let text = match item_named(self.plan().await?, text) {
                    Some(item) => {
                        item.is_done = true;
                        item.text.clone()
                    }
                    None => text.clone(),
                };
                self.note(NoteKind::Done, json!(text))
            }
            Entry::Rotation => {
                tally.rotations += 1;
                Ok(self.transaction.append("rotation", &json!({"count": tally.rotations}))?)
            }
            Entry::Tool(call) => {
                tally.tool_calls += 1;
                let Some(subject) = &call.subject else { return Ok(()) };
                tally.results += 1;
                if call.writes && call.succeeded {
                    for file in std::iter::once(subject).chain(&call.more_files) {
                        self.touch(file).await?;
                    }
                }
                Ok(self.transaction.append(TOOL, call)?)
            }
        }
    }

    fn note(&mut self, kind: NoteKind, value: Value) -> Result<()> {
        let counts = &mut self.tally.value.notes;
        *counts.entry(kind.as_str().into()).or_default() += 1;
        let note = Note { id: NoteId::new(counts.values().sum()), at: self.now, kind, value };
        let text = note.text();
        let write = RecordWrite::put(NOTE, &note.id.to_string(), 0, &note)?.group(kind.as_str());
        self.transaction.write(write.searchable(shorten(&text, SEARCHED_BYTES)))?;
        self.transaction
            .append(NOTE, &json!({"id": note.id, "kind": kind, "text": shorten(&text, 200)}))?;
        self.notes.push(note);
        Ok(())
    }

    async fn plan(&mut self) -> Result<&mut Vec<PlanItem>> {
        if self.plan.is_none() {
            self.plan = self.store.load(self.transaction.session().id, PLAN.0, PLAN.1).await?;
        }
        Ok(&mut self.plan.get_or_insert_default().value)
    }

    async fn touch(&mut self, path: &str) -> Result<()> {
        if !self.files.iter().any(|file| file.value.path == path) {
            let stored = self.store.load(self.transaction.session().id, FILE, path).await?;
            self.tally.value.files += u64::from(stored.is_none());
            let untouched =
                || Versioned::new(TouchedFile { path: path.into(), writes: 0, at: self.now }, 0);
            self.files.push(stored.unwrap_or_else(untouched));
        }
        for file in self.files.iter_mut().filter(|file| file.value.path == path) {
            (file.value.writes, file.value.at) = (file.value.writes + 1, self.now);
        }
        Ok(())
    }

    async fn commit(mut self) -> Result<Vec<Note>> {
        for file in &self.files {
            self.transaction.put(FILE, &file.value.path, file.version, &file.value)?;
        }
        if let Some(plan) = &self.plan {
            self.transaction.put(PLAN.0, PLAN.1, plan.version, &plan.value)?;
        }
        self.transaction.put(TALLY.0, TALLY.1, self.tally.version, &self.tally.value)?;
        self.store.commit(self.transaction).await?;
        Ok(self.notes)
    }
}

/// The item with this number, or the first open one with this text in any letter case.
fn item_named<'a>(plan: &'a mut [PlanItem], name: &str) -> Option<&'a mut PlanItem> {
    let plain = |text: &str| text.trim().trim_end_matches('.').to_lowercase();
    match plain(name).trim_start_matches('#').parse::<usize>() {
        Ok(number) => plan.get_mut(number.checked_sub(1)?),
        Err(_) => plan.iter_mut().find(|item| !item.is_done && plain(&item.text) == plain(name)),
    }
}
