//! The stored record of a fix: what was changed between a failure and the recheck that passed.

use std::path::PathBuf;

use core_store::{RecordQuery, Session, SessionId, Verdict};
use serde::{Deserialize, Serialize};

use super::changes::Change;
use super::showing::Showing;
use super::snapshot::Snapshot;
use crate::{Debugger, Evidence, EvidenceId, Result};

const FIX: &str = "fix";
const LISTED_FIXES: usize = 200;

const MAX_FILES: usize = 200;
const MAX_FILE_BYTES: usize = 64 << 10;
const MAX_BYTES: usize = 512 << 10;
const MAX_TESTS: usize = 200;

/// What was changed between two pieces of evidence about one question, and what came of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fix {
    /// The reproduction, or for a refactoring the run that passed before it.
    pub before: EvidenceId,
    /// The recheck that passed.
    pub after: EvidenceId,
    /// The first 200 files that were changed, code first.
    pub changes: Vec<FileChange>,
    /// How many were.
    pub changed_files: u64,
    /// The first 200 tests that went from failing to passing.
    pub fixed_tests: Vec<String>,
    /// How many other tests passed both before and after.
    pub still_passing: u64,
    /// How many times the recheck was run. It passed each time.
    pub passes: u64,
    /// What a reviewer should know before trusting it.
    pub cautions: Vec<String>,
}

/// One changed file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileChange {
    /// Relative to the project.
    pub path: PathBuf,
    /// What became of it.
    pub kind: FileChangeKind,
    /// Its masked hunks in the unified format. There are none if it is no text, if its earlier text
    /// was not kept, or past 512 KiB in all.
    pub hunks: Option<String>,
    /// The hunks were cut at 64 KiB.
    pub is_cut: bool,
    /// How many lines it gained.
    pub added: u64,
    /// How many it lost.
    pub removed: u64,
}

/// What became of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FileChangeKind {
    /// It is new.
    Added,
    /// Its contents differ.
    Edited,
    /// It has gone.
    Removed,
}

impl Fix {
    pub(super) fn between(
        before: &Evidence,
        after: &Evidence,
        old: &Showing,
        new: &Showing,
        changes: &[Change],
    ) -> Self {
        let mut room = MAX_BYTES;
        let mut fix = Self {
            before: before.id,
            after: after.id,
            changes: changes
                .iter()
                .take(MAX_FILES)
                .map(|change| FileChange::of(change, &mut room))
                .collect(),
            changed_files: changes.len() as u64,
            fixed_tests: Vec::new(),
            still_passing: old.passed.intersection(&new.passed).count() as u64,
            passes: 1,
            cautions: Vec::new(),
        };
        fix.add_fixed(old, new);
        fix
    }

    pub(super) fn add_fixed(&mut self, old: &Showing, new: &Showing) {
        // The tests of a file that did not load have failed with it.
        let has_failed = |id: &&String| {
            old.failed.contains_key(*id)
                || id.split_once("::").is_some_and(|(file, _)| old.failed.contains_key(file))
        };
        for id in new.passed.iter().filter(has_failed) {
            if self.fixed_tests.len() < MAX_TESTS && !self.fixed_tests.contains(id) {
                self.fixed_tests.push(id.clone());
            }
        }
    }

    /// Continues a sentence about the recheck.
    pub(super) fn remark(&self) -> String {
        let passes = (self.passes > 1).then(|| format!("; it passed {} times", self.passes));
        let others = match self.still_passing {
            0 => None,
            1 => Some("; 1 test that passed still does".to_owned()),
            count => Some(format!("; {count} tests that passed still do")),
        };
        passes.into_iter().chain(others).collect()
    }
}

impl FileChange {
    fn of(change: &Change, room: &mut usize) -> Self {
        let mut hunks = change.diff().map(|diff| diff.unified_diff().context_radius(3).to_string());
        let is_cut = hunks.as_ref().is_some_and(|hunks| hunks.len() > MAX_FILE_BYTES);
        if let Some(hunks) = hunks.as_mut().filter(|_| is_cut) {
            let start = &hunks[..hunks.floor_char_boundary(MAX_FILE_BYTES)];
            hunks.truncate(start.rfind('\n').map_or(0, |end| end + 1));
        }
        let hunks = hunks.filter(|hunks| hunks.len() <= *room);
        *room -= hunks.as_ref().map_or(0, String::len);
        Self {
            path: change.path.clone(),
            kind: change.kind,
            hunks,
            is_cut,
            added: change.added().len() as u64,
            removed: change.removed_count() as u64,
        }
    }
}

impl Debugger {
    /// The session's latest 200 fixes, the oldest first. One that this version cannot read is left out.
    pub async fn fixes(&self, session: SessionId) -> Result<Vec<Fix>> {
        let query = RecordQuery::new(session, FIX).newest_first().limit(LISTED_FIXES);
        let records = self.store().records(&query).await?;
        Ok(records.into_iter().rev().filter_map(|record| record.decode().ok()).collect())
    }

    pub(super) async fn store_fix(&self, session: &Session, fix: &Fix) -> Result<()> {
        self.put_record(session, FIX, &fix.after.to_string(), fix).await
    }

    /// Keeps the text of the files behind a failure, for the diff of its fix.
    pub(crate) async fn keep_sources(&self, session: SessionId, evidence: &Evidence) -> Result<()> {
        if evidence.verdict != Some(Verdict::Failed) {
            return Ok(());
        }
        let (snapshot, folder) = (Snapshot::of(evidence), self.kept_folder(session));
        let masker = self.settings().masker(&evidence.recipe.target);
        self.in_background(move |settings| drop(snapshot.kept(settings, &folder, &masker))).await
    }

    /// Stores the fix, if `after` is a pass of the failure `before`.
    pub(crate) async fn note_fix(
        &self,
        session: &Session,
        before: &Evidence,
        after: &Evidence,
    ) -> Result<()> {
        if (before.verdict, after.verdict) != (Some(Verdict::Failed), Some(Verdict::Passed)) {
            return Ok(());
        }
        let (baseline, showing) = (super::Baseline::of(before), Showing::of(after));
        let old = baseline.snapshot.clone();
        let mut now = self.in_background(move |settings| old.again(settings)).await?;
        now.add_new(&self.settings().project, &after.sources, before.at);
        let changes =
            self.changes(session, &after.recipe.target, baseline.snapshot.clone(), now).await?;
        let mut fix = Fix::between(before, after, &baseline.showing, &showing, &changes);
        let mut doubts = showing.doubts_after(&baseline.showing);
        doubts.extend(super::question::doubts(self.settings(), before, after, &baseline, &changes));
        doubts.extend(super::special_cases::doubts(&self.settings().project, &baseline, &changes));
        // With no gate to hold, every doubt is for the reviewer.
        let text = |doubt| match doubt {
            super::Doubt::Broken(text)
            | super::Doubt::Changed(text)
            | super::Doubt::Caution(text) => text,
        };
        fix.cautions = doubts.into_iter().map(text).collect();
        self.store_fix(session, &fix).await
    }
}
