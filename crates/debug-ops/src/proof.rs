//! What it takes to believe that a fault has been fixed.
//!
//! When a reproduction is accepted, it is confirmed, and a [`Baseline`] of the project's files and of
//! the neighbouring tests is stored. The proof then runs all of that again, and compares. This file
//! does the running; the modules that judge have no processes, and are tested without any.

mod changes;
mod fix;
mod loading;
mod luck;
mod neighbours;
mod outline;
mod question;
mod secrets;
mod showing;
mod snapshot;
mod special_cases;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use core_store::{Session, StoreExt, Verdict};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use self::changes::Change;
pub use self::fix::{FileChange, FileChangeKind, Fix};
use self::luck::Odds;
use self::neighbours::Neighbours;
pub(crate) use self::secrets::Secrets;
use self::showing::Showing;
use self::snapshot::Snapshot;
use crate::project_files::Before;
use crate::{Debugger, Evidence, EvidenceId, Result, Settings, Target};

const BASELINE: &str = "baseline";

/// What is asked of a reproduction and of its fix.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Terms {
    /// Names the baseline, where several may be taken of one piece of evidence.
    pub owner: String,
    /// Tests that must not break, besides the project's setting: a test path, or a shell line.
    pub suite: Option<String>,
    /// Without either, all the project's tests are the suite.
    pub needs_suite: bool,
    /// The tests may import code that is yet to be written.
    pub expects_new_code: bool,
    /// Why the test or the reproduction itself had to be changed.
    pub excuse: Option<String>,
    /// The secrets that the evidence does not hold.
    pub env: BTreeMap<String, String>,
    /// Evidence that may stand for the recheck, if that cannot be run for want of a secret.
    pub offered: Vec<EvidenceId>,
    /// How long one run may take.
    pub limit: Duration,
}

/// Whether a reproduction or a fix is to be believed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ruling {
    /// What was seen, in a line.
    pub summary: String,
    /// Why not, each with the way out. With none, it holds.
    pub objections: Vec<String>,
    /// What a reviewer should know all the same.
    pub cautions: Vec<String>,
    /// The objections that [`Terms::excuse`] has set aside.
    pub excused: Vec<String>,
    /// An excuse would set some of the objections aside.
    pub may_be_excused: bool,
    /// The recheck.
    pub evidence: Option<EvidenceId>,
}

/// How things stood when a reproduction was accepted.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Baseline {
    snapshot: Snapshot,
    /// What the reproduction and its neighbours loaded or read.
    involved: BTreeSet<PathBuf>,
    showing: Showing,
    odds: Odds,
    neighbours: Vec<Neighbours>,
    /// A package that the tests lacked, and that the project was going to provide.
    awaited_module: Option<String>,
    cautions: Vec<String>,
    /// None was taken, and this is what the evidence itself tells.
    #[serde(skip)]
    is_inferred: bool,
}

/// One reason not to believe a fix.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Doubt {
    /// Only another fix removes it.
    Broken(String),
    /// The question is no longer the same, which an excuse can admit.
    Changed(String),
    /// It is for the reviewer to weigh.
    Caution(String),
}

impl Debugger {
    /// Confirms evidence as what a later [`prove`](Self::prove) starts from, and stores its baseline.
    pub async fn accept(&self, session: &Session, id: EvidenceId, terms: &Terms) -> Result<Ruling> {
        let evidence = self.evidence(session, id).await?;
        let (target, lost) = self.unmasked_target(session, &evidence, terms);
        let mut baseline = Baseline { showing: Showing::of(&evidence), ..Baseline::default() };
        let mut ruling = Ruling::default();
        let (kept, masker) = (self.kept_folder(session.id), self.settings().masker(&target));
        let sources: Vec<_> = evidence.sources.iter().map(|one| one.path.clone()).collect();
        baseline.involved.extend(sources.iter().cloned());
        let take =
            move |settings: &_| Snapshot::take(settings, &sources).kept(settings, &kept, &masker);
        baseline.snapshot = self.in_background(take).await?;

        if let Some(lost) = &lost {
            baseline.cautions.push(format!("{id} was not confirmed by a second run: {lost}"));
        } else if evidence.verdict == Some(Verdict::Failed) {
            let again = self.confirm(&evidence, &target, terms.limit, &mut baseline.odds).await?;
            if let Some(again) = again {
                baseline.involved.extend(again.sources.iter().map(|one| one.path.clone()));
                baseline.showing = Showing::of(&again);
            }
            ruling.objections.extend(baseline.odds.objection());
        }
        let lacked =
            loading::lacked_package(self.settings(), &baseline.showing, terms.expects_new_code);
        match lacked {
            Ok(awaited) => baseline.awaited_module = awaited,
            Err(objection) => ruling.objections.push(objection),
        }
        if !ruling.objections.is_empty() {
            return Ok(ruling);
        }
        if let Err(objection) = self.survey_neighbours(&target, terms, &mut baseline).await {
            return Ok(Ruling { objections: vec![objection], ..ruling });
        }
        let mut snapshot = std::mem::take(&mut baseline.snapshot);
        baseline.snapshot = self
            .in_background(move |settings| {
                snapshot.note_outputs(settings);
                snapshot
            })
            .await?;
        self.allow_for_outputs(session, evidence, &baseline.snapshot).await?;
        ruling.summary = baseline.summary();
        ruling.cautions.clone_from(&baseline.cautions);
        self.put_record(session, BASELINE, &baseline_key(id, terms), &baseline).await?;
        Ok(ruling)
    }

    /// Runs accepted evidence again on today's code, and judges whether its fault has been fixed. The
    /// recheck is stored, and so is its [`Fix`] if it holds.
    pub async fn prove(&self, session: &Session, id: EvidenceId, terms: &Terms) -> Result<Ruling> {
        let before = self.evidence(session, id).await?;
        let baseline = match self.baseline(session, id, terms).await? {
            Some(baseline) => baseline,
            None => Baseline::of(&before),
        };
        let (target, lost) = self.unmasked_target(session, &before, terms);
        // Before the run, which could put back what was deleted.
        let snapshot = baseline.snapshot.clone();
        let mut now = self.in_background(move |settings| snapshot.again(settings)).await?;
        let after = match &lost {
            Some(lost) => self.stand_in(session, &before, terms, lost).await?,
            None => {
                self.store_evidence(session, self.run_again(&before, &target, terms.limit).await?)
                    .await?
            }
        };
        let verdict = after.verdict.unwrap_or(Verdict::Unchecked);
        let mut ruling = Ruling { evidence: Some(after.id), ..Ruling::default() };
        let outcome = format!("{id} was run again as {}, {verdict}: {}", after.id, after.summary);
        if verdict != Verdict::Passed {
            return Ok(Ruling { objections: vec![outcome], ..ruling });
        }
        now.add_new(&self.settings().project, &after.sources, before.at);
        let changes = self.changes(session, &target, baseline.snapshot.clone(), now).await?;
        let showing = Showing::of(&after);
        let mut doubts = showing.doubts_after(&baseline.showing);
        doubts.extend(question::doubts(self.settings(), &before, &after, &baseline, &changes));
        doubts.extend(special_cases::doubts(&self.settings().project, &baseline, &changes));
        let mut fix = Fix::between(&before, &after, &baseline.showing, &showing, &changes);
        let is_held = |doubt: &Doubt| match doubt {
            Doubt::Changed(_) => terms.excuse.is_none(),
            doubt => matches!(doubt, Doubt::Broken(_)),
        };
        if lost.is_none() && !doubts.iter().any(is_held) {
            doubts.extend(
                self.pass_often(&before, &target, terms.limit, &baseline.odds, &mut fix).await,
            );
        }
        if !doubts.iter().any(is_held) {
            doubts.extend(
                self.compare_neighbours(&target, terms, &baseline, &showing, &mut fix).await,
            );
        }
        ruling.summary = format!("{outcome}{}", fix.remark());
        ruling.cautions = baseline.cautions;
        ruling.weigh(doubts, terms.excuse.is_some());
        if ruling.objections.is_empty() {
            fix.cautions.clone_from(&ruling.cautions);
            self.store_fix(session, &fix).await?;
        }
        Ok(ruling)
    }

    /// Why `suite` is no run of the suite that the baseline of `id` was taken of, if it is not.
    pub async fn doubt_suite(
        &self,
        session: &Session,
        id: EvidenceId,
        suite: &Evidence,
        terms: &Terms,
    ) -> Result<Option<String>> {
        let baseline = self.baseline(session, id, terms).await?.unwrap_or_default();
        let before = self.evidence(session, id).await?;
        let (suite, is_set) =
            (suite.clone(), terms.suite.is_some() || self.settings().suite.is_some());
        self.in_background(move |settings| {
            neighbours::doubt_suite(settings, &before, &suite, &baseline, is_set)
        })
        .await
    }

    /// What the confirming runs have written must not make the evidence that they confirm stale.
    async fn allow_for_outputs(
        &self,
        session: &Session,
        mut evidence: Evidence,
        snapshot: &Snapshot,
    ) -> Result<()> {
        let outputs = snapshot.outputs.clone();
        let is_affected = evidence.sources.iter().any(|one| outputs.contains(&one.path));
        if outputs.is_empty() || !(is_affected || evidence.folders.is_some()) {
            return Ok(());
        }
        let refresh = move |settings: &Settings| {
            evidence.sources.retain(|one| !outputs.contains(&one.path));
            if evidence.folders.is_some() {
                evidence.cover_project(settings, &Before::default());
            }
            evidence
        };
        self.resolve_evidence(session, self.in_background(refresh).await?).await.map(drop)
    }

    async fn baseline(
        &self,
        session: &Session,
        id: EvidenceId,
        terms: &Terms,
    ) -> Result<Option<Baseline>> {
        let stored = self.store().load(session.id, BASELINE, &baseline_key(id, terms)).await?;
        Ok(stored.map(|stored| stored.value))
    }

    async fn changes(
        &self,
        session: &Session,
        target: &Target,
        old: Snapshot,
        new: Snapshot,
    ) -> Result<Vec<Change>> {
        let (kept, masker) = (self.kept_folder(session.id), self.settings().masker(target));
        self.in_background(move |settings| {
            changes::between(&settings.project, &kept, &masker, &old, &new)
        })
        .await
    }

    /// Runs a failure again until its odds are known. Returns the first run that failed.
    async fn confirm(
        &self,
        evidence: &Evidence,
        target: &Target,
        limit: Duration,
        odds: &mut Odds,
    ) -> Result<Option<Evidence>> {
        let (began, mut first) = (Instant::now(), None);
        while odds.wants_another(began.elapsed()) {
            let again = self.run_again(evidence, target, limit).await?;
            let has_failed = again.verdict == Some(Verdict::Failed);
            odds.add(has_failed);
            first = first.or(has_failed.then_some(again));
        }
        Ok(first)
    }

    /// Runs the reproduction as often as its odds demand. It has passed once.
    async fn pass_often(
        &self,
        before: &Evidence,
        target: &Target,
        limit: Duration,
        odds: &Odds,
        fix: &mut Fix,
    ) -> Option<Doubt> {
        let began = Instant::now();
        while odds.wants_another_pass(fix.passes, began.elapsed()) {
            let outcome = match self.run_again(before, target, limit).await {
                Ok(again) if again.verdict == Some(Verdict::Passed) => None,
                Ok(again) => Some(again.summary),
                Err(error) => Some(error.to_string()),
            };
            if let Some(outcome) = outcome {
                let run = fix.passes + 1;
                return Some(Doubt::Broken(format!(
                    "it comes and goes: run {run} did not pass ({outcome})"
                )));
            }
            fix.passes += 1;
        }
        None
    }
}

fn baseline_key(id: EvidenceId, terms: &Terms) -> String {
    format!("{id} {}", terms.owner)
}

impl Baseline {
    /// All that is known of evidence that was accepted without one.
    fn of(evidence: &Evidence) -> Self {
        Self {
            snapshot: Snapshot::of(evidence),
            involved: evidence.sources.iter().map(|one| one.path.clone()).collect(),
            showing: Showing::of(evidence),
            is_inferred: true,
            ..Self::default()
        }
    }

    fn summary(&self) -> String {
        let passing =
            self.neighbours.iter().flat_map(Neighbours::passed).chain(&self.showing.passed);
        let passing = match passing.collect::<BTreeSet<_>>().len() {
            0 => None,
            1 => Some("1 test passes, and must go on passing".to_owned()),
            count => Some(format!("{count} tests pass, and must go on passing")),
        };
        self.odds.summary().into_iter().chain(passing).collect::<Vec<_>>().join("; ")
    }
}

impl Ruling {
    fn weigh(&mut self, doubts: Vec<Doubt>, has_excuse: bool) {
        for doubt in doubts {
            match doubt {
                Doubt::Changed(text) if has_excuse => self.excused.push(text),
                Doubt::Broken(text) => self.objections.push(text),
                Doubt::Changed(text) => {
                    self.objections.push(text);
                    self.may_be_excused = true;
                }
                Doubt::Caution(text) => self.cautions.push(text),
            }
        }
    }
}

/// The first few of `names`, and how many more there are.
fn some_of<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    const NAMED: usize = 3;
    let names: Vec<_> = names.into_iter().collect();
    let first =
        names.iter().take(NAMED).map(|name| crate::shorten(name.as_ref(), 150).into_owned());
    let first = first.collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(NAMED) {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
