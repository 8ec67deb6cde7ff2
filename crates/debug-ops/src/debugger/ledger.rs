//! The transactions that change runs and add evidence, and the reads of both.

use core_store::{
    RecordQuery, Session, SessionId, StoreExt, Transaction, Versioned, retry_on_conflict,
};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Debugger, Link, Report};
use crate::inputs::TestSet;
use crate::project_files::Before;
use crate::stored::{self, EVIDENCE, LEDGER, LIVE, Ledger, RUN, file_evidence, write_evidence};
use crate::{
    EndCause, Error, Evidence, EvidenceId, Lifecycle, Observation, Recipe, Result, Run, RunId,
    Snapshot, SourceHash, Status, Verdict, output, shorten, verdict,
};

const REPORTED_OUTPUT_BYTES: usize = 16 << 10;
const STORED_OUTPUT_BYTES: usize = 4 << 10;
const LISTED_RUNS: usize = 1000;

/// The id of a run that has not been stored yet.
pub(super) const UNSAVED: RunId = RunId::new(0);

/// One attempt at a change to a run and whatever goes with it.
pub(super) struct Change {
    pub(super) run: Run,
    transaction: Transaction,
    ledger: Ledger,
}

impl Change {
    pub(super) fn journal(&mut self, kind: &str, summary: &str) -> Result<()> {
        let data = json!({"run": self.run.id.to_string(), "summary": summary});
        Ok(self.transaction.append(kind, &data)?)
    }

    pub(super) fn make_current(&mut self) {
        self.ledger.current = Some(self.run.id);
    }
}

impl Debugger {
    /// The session's latest runs as they are now, newest first, without those of an unknown kind.
    pub async fn runs(&self, session: SessionId) -> Result<Vec<Run>> {
        Ok(self.runs_and_unknown(session).await?.0)
    }

    /// The same runs, and the ids of those that this version cannot read.
    #[doc(hidden)]
    pub async fn runs_and_unknown(&self, session: SessionId) -> Result<(Vec<Run>, Vec<String>)> {
        self.query_runs(session, RecordQuery::new(session, RUN).limit(LISTED_RUNS)).await
    }

    /// The session's runs that have a program, newest first.
    pub async fn live_runs(&self, session: SessionId) -> Result<Vec<Run>> {
        let query = RecordQuery::new(session, RUN).group(LIVE);
        let (mut runs, _) = self.query_runs(session, query).await?;
        runs.retain(|run| run.lifecycle == Lifecycle::Active);
        Ok(runs)
    }

    /// How many runs and how much evidence the session has had.
    #[doc(hidden)]
    pub async fn counts(&self, session: SessionId) -> Result<(u64, u64)> {
        let ledger = self.load_ledger(session).await?.value;
        Ok((ledger.runs, ledger.evidence))
    }

    /// Stored evidence. What this version cannot read is [`Observation::Unknown`], and unchecked.
    pub async fn evidence(&self, session: &Session, id: EvidenceId) -> Result<Evidence> {
        match self.dependencies.store.record(&session.id.into(), EVIDENCE, &id.to_string()).await? {
            Some(record) => self.decode_evidence(record),
            None => Err(missing(
                session,
                "evidence",
                id,
                EvidenceId::new(self.counts(session.id).await?.1),
            )),
        }
    }

    /// The session's last `count` pieces of evidence, newest first.
    pub async fn latest_evidence(&self, session: SessionId, count: usize) -> Result<Vec<Evidence>> {
        let query = RecordQuery::new(session, EVIDENCE).newest_first().limit(count);
        let records = self.dependencies.store.records(&query).await?;
        records.into_iter().map(|record| self.decode_evidence(record)).collect()
    }

    pub(super) async fn load_run(&self, session: &Session, id: RunId) -> Result<Versioned<Run>> {
        match self.load(session.id, RUN, &id.to_string()).await? {
            Some(run) => Ok(run),
            None => Err(missing(session, "run", id, RunId::new(self.counts(session.id).await?.0))),
        }
    }

    pub(super) async fn current_run(&self, session: &Session) -> Result<RunId> {
        self.load_ledger(session.id)
            .await?
            .value
            .current
            .ok_or_else(|| Error::NoRun(session.name.clone()))
    }

    pub(super) async fn refreshed(&self, session: SessionId, mut run: Run) -> Result<Run> {
        if run.lifecycle == Lifecycle::Active && self.check_owner(&run).is_ok() {
            run.absorb(&self.link(session, &run)?.peek().await?);
        }
        Ok(run)
    }

    /// Applies `edit` to the stored form of `run` in one transaction, again if another writer got
    /// in between. An unsaved run gets its id here. If nothing changes, nothing is written.
    pub(super) async fn change<T>(
        &self,
        session: &Session,
        run: &Run,
        edit: impl Fn(&mut Change) -> Result<T>,
    ) -> Result<(Run, T)> {
        retry_on_conflict(|| async {
            let ledger = self.load_ledger(session.id).await?;
            let stored = match run.id {
                UNSAVED => None,
                id => Some(self.load_run(session, id).await?),
            };
            let mut change = Change {
                run: stored.as_ref().map_or(run, |stored| &stored.value).clone(),
                transaction: Transaction::new(session),
                ledger: ledger.value.clone(),
            };
            if stored.is_none() {
                change.ledger.runs += 1;
                change.run.id = RunId::new(change.ledger.runs);
                change.make_current();
            }
            let outcome = edit(&mut change)?;

            let Change { run, mut transaction, ledger: counters } = change;
            if counters != ledger.value {
                transaction.put(LEDGER.0, LEDGER.1, ledger.version, &counters)?;
            }
            if stored.as_ref().is_none_or(|stored| stored.value != run) {
                let version = stored.map_or(0, |stored| stored.version);
                stored::write_run(&mut transaction, &run, version)?;
            }
            if !transaction.is_empty() {
                self.dependencies.store.commit(transaction).await?;
            }
            Ok((run, outcome))
        })
        .await
    }

    /// Stores what `snapshot` shows and reports what is new in it.
    pub(super) async fn report(
        &self,
        session: &Session,
        run: &Run,
        link: &Link,
        snapshot: &Snapshot,
    ) -> Result<Report> {
        let report =
            self.change(session, run, |change| self.take_in(change, link, snapshot)).await?.1;
        if let Some(end) = &report.run.end {
            end.check(&report.run.recipe.target)?;
        }
        if let Some(id) = report.evidence.filter(|_| report.verdict == Some(Verdict::Failed)) {
            let evidence = self.evidence(session, id).await?;
            self.keep_sources(session.id, &evidence).await?;
            let unmasked = self.unmasked.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
            if let Some((recipe, _)) = unmasked.get(&run.uuid) {
                self.secrets.remember(session.id, &evidence, recipe.target.clone());
            }
        }
        Ok(report)
    }

    pub(super) fn take_in(
        &self,
        change: &mut Change,
        link: &Link,
        snapshot: &Snapshot,
    ) -> Result<Report> {
        let progress = change.run.launch.clone().filter(|progress| progress.id == link.launch);
        let mut progress = progress.ok_or_else(|| {
            Error::Ended(format!("{} was restarted by another call", change.run.id))
        })?;
        let was_live = change.run.lifecycle != Lifecycle::Terminated;
        change.run.absorb(snapshot);
        change.make_current();
        let status = match (&change.run.end, &snapshot.status) {
            // The run's own copy leaves out each test's result.
            (Some(end), Status::Ended(whole)) if *end == whole.brief() => snapshot.status.clone(),
            (Some(end), _) => Status::Ended(end.clone()),
            (None, status) => status.clone(),
        };
        let total = snapshot.output_length;

        let mut notes: Vec<_> = snapshot.notes.iter().skip(progress.notes).cloned().collect();
        notes.dedup();
        let evidence = match &status {
            Status::Paused(stop) => {
                if stop.number > progress.stop {
                    let observation = Observation::Stop(stop.clone());
                    progress.stop = stop.number;
                    notes.extend(stop.condition_error.as_ref().map(|error| {
                        format!("the breakpoint's condition raised {error}, so the program stopped there")
                    }));
                    progress.stop_evidence =
                        Some(self.add_evidence(change, link, snapshot, observation)?);
                }
                progress.stop_evidence.filter(|_| stop.number == progress.stop)
            }
            Status::Ended(end)
                if matches!(end.cause, EndCause::Exited | EndCause::TimedOut)
                    && (end.tests.is_some() || end.check(&change.run.recipe.target).is_ok()) =>
            {
                if progress.exit_evidence.is_none() {
                    let observation = Observation::Exit(end.clone());
                    progress.exit_evidence =
                        Some(self.add_evidence(change, link, snapshot, observation)?);
                }
                progress.exit_evidence
            }
            Status::Ended(end) if was_live => {
                change.journal("debug.ended", &end.to_string())?;
                None
            }
            Status::Running => {
                let look = snapshot.look.clone().map(Observation::Look);
                look.map(|look| self.add_evidence(change, link, snapshot, look)).transpose()?
            }
            _ => None,
        };
        let output_since = progress.output.min(total);
        progress.output = progress.output.max(total);
        progress.notes = progress.notes.max(snapshot.notes.len());
        change.run.launch = Some(progress);
        Ok(Report {
            run: change.run.clone(),
            verdict: match &status {
                Status::Paused(stop) => verdict::of_stop(&change.run.recipe, stop),
                Status::Ended(end) => verdict::of_end(&change.run.recipe.target, end),
                _ => None,
            },
            look: match &status {
                Status::Running => snapshot.look.clone(),
                Status::Ended(end) => end.look.as_deref().cloned(),
                _ => None,
            },
            status,
            evidence,
            output: output::tail(&link.folder, total, output_since, REPORTED_OUTPUT_BYTES),
            output_since,
            notes,
        })
    }

    fn add_evidence(
        &self,
        change: &mut Change,
        link: &Link,
        snapshot: &Snapshot,
        observation: Observation,
    ) -> Result<EvidenceId> {
        let sources = match &observation {
            Observation::Stop(stop) => stop.sources.clone(),
            Observation::Look(look) => look.sources(),
            _ => snapshot.sources.clone(),
        };
        let output =
            output::tail(&link.folder, snapshot.output_length, 0, STORED_OUTPUT_BYTES).text;
        let mut evidence = self.draft_evidence(
            Some(change.run.id),
            change.run.recipe.clone(),
            observation,
            output,
            sources,
        );
        if evidence.recipe.target.subject.is_command() && evidence.verdict.is_some() {
            evidence.cover_project(&self.settings, &Before::default());
        }
        file_evidence(&self.settings, &mut change.transaction, &mut change.ledger, &mut evidence)?;
        Ok(evidence.id)
    }

    /// Evidence that has its summary and verdict, but no id yet.
    pub(crate) fn draft_evidence(
        &self,
        run: Option<RunId>,
        recipe: Recipe,
        observation: Observation,
        output: String,
        sources: Vec<SourceHash>,
    ) -> Evidence {
        let (verdict, summary) = match &observation {
            Observation::Stop(stop) => {
                let cause =
                    stop.exception.as_ref().map_or(stop.reason.to_string(), ToString::to_string);
                let place = stop.stack.frames.first().map(|frame| frame.describe(&self.settings));
                let summary = format!(
                    "{} at {}",
                    shorten(&cause, 160),
                    place.as_deref().unwrap_or("an unknown place")
                );
                (verdict::of_stop(&recipe, stop), summary)
            }
            Observation::Exit(end) => (verdict::of_end(&recipe.target, end), end.to_string()),
            Observation::Look(look) => (None, format!("still running: {}", look.summary())),
            Observation::Probe(probed) => {
                let (verdict, reason) = probed.judge(&recipe.target);
                (Some(verdict), reason)
            }
            Observation::Trace(traced) => {
                (traced.course.lateness().map(|_| Verdict::Failed), traced.summary())
            }
            Observation::Why(explained) => {
                let (verdict, reason) = explained.judge(&recipe.target);
                (Some(verdict), reason)
            }
            Observation::Pending(pending) if pending.is_search => {
                (None, "still running, since it takes many runs".to_owned())
            }
            Observation::Pending(_) => {
                let ms = recipe.target.timeout_ms.unwrap_or_default();
                (None, format!("still running, with {ms} ms in all to end"))
            }
            Observation::Unknown => (None, String::new()),
        };
        let subject = &recipe.target.subject;
        let expectation = match &observation {
            Observation::Probe(probed)
                if probed.course.lateness().is_some()
                    && !probed.probe.at.is_empty()
                    && probed.counter_example.is_none() =>
            {
                let ms = recipe.target.timeout_ms.unwrap_or_default();
                Some(format!("`{}` ends within {ms} ms", self.settings.describe(subject)))
            }
            Observation::Probe(probed) if !probed.probe.at.is_empty() => {
                probed.probe.expect.as_ref().map(|expect| {
                    let places: Vec<_> = probed
                        .probe
                        .at
                        .iter()
                        .map(|at| self.settings.describe_location(at))
                        .collect();
                    format!("`{expect}` at {}", places.join(", "))
                })
            }
            _ if verdict.is_none() => None,
            _ if !recipe.target.only.is_empty() => {
                Some(format!("{} pass together", shorten(&recipe.target.only.join(" and "), 300)))
            }
            _ if subject.is_test() => {
                Some(format!("the tests in {} pass", self.settings.describe(subject)))
            }
            _ if verdict == Some(Verdict::Unchecked)
                && !verdict::is_judged_by_exit(&recipe.target) =>
            {
                None
            }
            _ => Some(format!("`{}` succeeds", self.settings.describe(subject))),
        };
        let test_set = verdict.and_then(|_| TestSet::of(&self.settings.project, subject));
        let (id, at) = (EvidenceId::new(0), self.dependencies.clock.now());
        Evidence {
            id,
            at,
            run,
            summary,
            verdict,
            expectation,
            recipe,
            observation,
            output,
            sources,
            folders: None,
            test_set,
        }
    }

    /// Stores evidence that belongs to no run, and gives it its id.
    pub(crate) async fn store_evidence(
        &self,
        session: &Session,
        evidence: Evidence,
    ) -> Result<Evidence> {
        self.keep_sources(session.id, &evidence).await?;
        retry_on_conflict(|| async {
            let Versioned { value: mut ledger, version, .. } = self.load_ledger(session.id).await?;
            let (mut transaction, mut evidence) = (Transaction::new(session), evidence.clone());
            file_evidence(&self.settings, &mut transaction, &mut ledger, &mut evidence)?;
            transaction.put(LEDGER.0, LEDGER.1, version, &ledger)?;
            self.dependencies.store.commit(transaction).await?;
            Ok(evidence)
        })
        .await
    }

    /// Replaces pending evidence with its result.
    pub(crate) async fn resolve_evidence(
        &self,
        session: &Session,
        evidence: Evidence,
    ) -> Result<Evidence> {
        self.keep_sources(session.id, &evidence).await?;
        let store = &self.dependencies.store;
        let pending = store.record(&session.id.into(), EVIDENCE, &evidence.id.to_string()).await?;
        let pending =
            pending.ok_or_else(|| Error::NotFound(format!("{} has been deleted", evidence.id)))?;
        let mut transaction = Transaction::new(&store.require_session(session.id).await?);
        write_evidence(&self.settings, &mut transaction, &evidence, pending.version)?;
        store.commit(transaction).await?;
        Ok(evidence)
    }

    /// Stores `value` under `key`, in place of whatever is there.
    pub(crate) async fn put_record(
        &self,
        session: &Session,
        kind: &str,
        key: &str,
        value: &(impl serde::Serialize + Sync),
    ) -> Result<()> {
        let store = &self.dependencies.store;
        retry_on_conflict(|| async {
            let version =
                store.record(&session.id.into(), kind, key).await?.map_or(0, |old| old.version);
            let mut transaction = Transaction::new(session);
            transaction.put(kind, key, version, value)?;
            store.commit(transaction).await?;
            Ok(())
        })
        .await
    }

    pub(crate) async fn load<T: DeserializeOwned>(
        &self,
        session: SessionId,
        kind: &str,
        key: &str,
    ) -> Result<Option<Versioned<T>>> {
        let Some(record) = self.dependencies.store.record(&session.into(), kind, key).await? else {
            return Ok(None);
        };
        let version = record.version;
        Ok(Some(Versioned::new(stored::decode(record, &self.settings)?, version)))
    }

    fn decode_evidence(&self, record: core_store::Record) -> Result<Evidence> {
        Ok(self.checked_for_loss(stored::decode_evidence(record, &self.settings)?))
    }

    async fn load_ledger(&self, session: SessionId) -> Result<Versioned<Ledger>> {
        let stored = self.dependencies.store.load(session, LEDGER.0, LEDGER.1).await?;
        Ok(stored.unwrap_or_default())
    }

    /// The runs, and the ids of those that this version cannot read.
    async fn query_runs(
        &self,
        session: SessionId,
        query: RecordQuery,
    ) -> Result<(Vec<Run>, Vec<String>)> {
        let mut runs = Vec::new();
        let mut unknown = Vec::new();
        for record in self.dependencies.store.records(&query.newest_first()).await? {
            let id = record.key.clone();
            match stored::decode(record, &self.settings) {
                Ok(run) => runs.push(self.refreshed(session, run).await?),
                Err(_) => unknown.push(id),
            }
        }
        Ok((runs, unknown))
    }
}

fn missing(
    session: &Session,
    what: &str,
    id: impl std::fmt::Display,
    latest: impl ToString,
) -> Error {
    let latest = latest.to_string();
    let known = if &latest[1..] == "0" {
        "it has none".to_owned()
    } else {
        format!("its latest is {latest}")
    };
    Error::NotFound(format!("session {} has no {what} {id}; {known}", session.name))
}
