//! The fixes of a story, and the evidence that they have turned into history.

use std::collections::HashMap;
use std::path::Path;

use chain_runs::{Attempt, Cited, Outcome, Rule, RunId, Source};
use core_store::Verdict;
use debug_ops::{EvidenceId, Fix};
use thoughts::{Flag, Reading, StepId, Weakness};

use crate::claims::last_decisions;
use crate::{ChainRecord, Exhibit, Story};

/// A recheck that passed, with what was changed for it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Repair {
    /// The reproduction, or for a refactoring the run that passed before it.
    pub before: EvidenceId,
    /// The recheck.
    pub after: EvidenceId,
    /// The diff and the tests. A recheck by an earlier release has none.
    pub fix: Option<Fix>,
    /// The gate that demanded it, if one did.
    pub gate: Option<RepairGate>,
    /// What has passed on today's source: the recheck, or the whole suite at a later gate.
    pub fresh: Option<EvidenceId>,
}

/// Where in a chain run a repair was made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RepairGate {
    /// The run.
    pub run: RunId,
    /// The number of the step whose evidence was rechecked.
    pub from: usize,
    /// The number of the step that rechecked it.
    pub step: usize,
    /// The agent's reason for having changed the test.
    pub excuse: Option<String>,
}

impl ChainRecord {
    pub(crate) fn rule_of(&self, attempt: &Attempt) -> Option<&Rule> {
        let step = self.blueprint.definition.steps.get(attempt.step.wrapping_sub(1))?;
        Some(&step.gates.get(attempt.gate.wrapping_sub(1))?.rule)
    }
}

impl Story {
    /// The evidence `id`, if the story holds it.
    pub fn exhibit(&self, id: EvidenceId) -> Option<&Exhibit> {
        let index = self.exhibits.binary_search_by_key(&id, |one| one.evidence.id).ok()?;
        self.exhibits.get(index)
    }

    /// The thought `id`, if the story holds it.
    pub fn step(&self, id: StepId) -> Option<&Reading> {
        self.steps.iter().find(|one| one.step.id == id)
    }

    pub(crate) fn own_evidence(&self, cited: &Cited) -> Option<EvidenceId> {
        if cited.session == self.session.id { cited.id.parse().ok() } else { None }
    }

    /// `fixes` are the session's, oldest first.
    pub(crate) fn add_repairs(&mut self, fixes: Vec<Fix>) {
        let mut repairs: Vec<_> =
            self.chains.iter().flat_map(|chain| self.gated_repairs(chain, &fixes)).collect();
        for fix in fixes.into_iter().rev() {
            // A gate's recheck says more than the agent's own, until the source moves on.
            let is_told = repairs.iter().any(|known| match known.gate {
                Some(_) => {
                    (known.before..known.after).contains(&fix.before)
                        && (fix.after <= known.after || known.fresh.is_some())
                }
                None => known.before == fix.before,
            });
            if !is_told {
                let (before, after) = (fix.before, fix.after);
                let fresh = self.is_fresh(after).then_some(after);
                repairs.push(Repair { before, after, fix: Some(fix), gate: None, fresh });
            }
        }
        repairs.sort_by_key(|repair| repair.after);
        self.repairs = repairs;

        let is_history = |one| self.repairs.iter().any(|repair| self.is_outdated_by(one, repair));
        let marks: Vec<_> = self.exhibits.iter().map(is_history).collect();
        for (exhibit, is_history) in self.exhibits.iter_mut().zip(marks) {
            exhibit.is_history = is_history;
        }
        self.restore_verdicts();
    }

    fn is_fresh(&self, id: EvidenceId) -> bool {
        self.exhibit(id).is_some_and(|one| one.changed_files.is_empty())
    }

    fn gated_repairs(&self, chain: &ChainRecord, fixes: &[Fix]) -> Vec<Repair> {
        let (mut repairs, mut suite) = (Vec::<Repair>::new(), None);
        let passed = last_decisions(chain).filter(|one| one.decision.outcome == Outcome::Passed);
        for attempt in passed.rev() {
            let cited = &attempt.decision.evidence;
            let name = match chain.rule_of(attempt) {
                Some(Rule::Recheck { step, .. }) => step,
                Some(Rule::Evidence { source: Source::Suite, passed: true, .. }) => {
                    let mut own = cited.iter().filter_map(|one| self.own_evidence(one));
                    suite = suite.or(own.find(|id| self.is_fresh(*id)));
                    continue;
                }
                _ => continue,
            };
            let Some(index) = chain.run.steps.iter().position(|step| step.name == *name) else {
                continue;
            };
            let accepted = chain.exchanges.get(index).into_iter().flat_map(|one| &one.accepted);
            for (before, after) in accepted.zip(cited) {
                let (Some(before), Some(after)) =
                    (self.own_evidence(before), self.own_evidence(after))
                else {
                    continue;
                };
                // A run may recheck twice, and its last recheck has the whole diff.
                if repairs.iter().any(|later| later.before == before) {
                    continue;
                }
                repairs.push(Repair {
                    before,
                    after,
                    fix: fixes.iter().find(|fix| fix.after == after).cloned(),
                    gate: Some(RepairGate {
                        run: chain.run.id.clone(),
                        from: index + 1,
                        step: attempt.step,
                        excuse: attempt.decision.excuse.clone(),
                    }),
                    fresh: self.is_fresh(after).then_some(after).or(suite),
                });
            }
        }
        repairs
    }

    /// Whether `exhibit` is stale for no other reason than `repair`.
    fn is_outdated_by(&self, exhibit: &Exhibit, repair: &Repair) -> bool {
        let Exhibit { evidence, changed_files, .. } = exhibit;
        if changed_files.is_empty() || repair.fresh.is_none_or(|fresh| evidence.id >= fresh) {
            return false;
        }
        // One fix can undo another, so the other's recheck says nothing about today.
        if self.repairs.iter().any(|other| other.after == evidence.id && other.fresh.is_none()) {
            return false;
        }
        let was_stale = evidence.id < repair.before
            && self.exhibit(repair.before).is_none_or(|before| {
                let hashes: HashMap<_, _> =
                    before.evidence.sources.iter().map(|one| (&one.path, &one.sha256)).collect();
                let mut sources = evidence.sources.iter();
                sources.any(|one| hashes.get(&one.path).is_some_and(|hash| **hash != one.sha256))
            });
        let listed = repair.fix.as_ref().filter(|fix| {
            repair.fresh == Some(repair.after) && fix.changes.len() as u64 == fix.changed_files
        });
        // A changed "file" may be a folder that has gained one.
        let is_of_fix = |file: &String| {
            let path = Path::new(file).strip_prefix(".").unwrap_or(Path::new(file));
            listed.is_none_or(|fix| fix.changes.iter().any(|one| one.path.starts_with(path)))
        };
        !was_stale && (evidence.id == repair.before || changed_files.iter().all(is_of_fix))
    }

    /// Gives each thought the verdict that it had before a fix outdated its evidence.
    fn restore_verdicts(&mut self) {
        let mut steps = std::mem::take(&mut self.steps);
        let mut conclusion = self.conclusion.take();
        // What a step depends on comes before it.
        let mut restored: HashMap<StepId, Vec<Flag>> = HashMap::new();
        for reading in steps.iter_mut().chain(&mut conclusion) {
            for flag in std::mem::take(&mut reading.flags) {
                let further = restored.get(&flag.step).filter(|_| flag.weakness == Weakness::Stale);
                for flag in further.cloned().unwrap_or_else(|| vec![flag]) {
                    if !reading.flags.contains(&flag) {
                        reading.flags.push(flag);
                    }
                }
            }
            if reading.verdict == Verdict::Stale {
                self.restore(reading);
                if !matches!(reading.verdict, Verdict::Stale | Verdict::Failed) {
                    restored.insert(reading.step.id, reading.flags.clone());
                }
            }
        }
        self.steps = steps;
        self.conclusion = conclusion;
    }

    fn restore(&self, Reading { step, verdict, .. }: &mut Reading) {
        for finding in &mut step.findings {
            let exhibit = finding.evidence().and_then(|id| self.exhibit(id.parse().ok()?));
            let Some(Exhibit { evidence, is_history: true, .. }) = exhibit else { continue };
            finding.verdict = match evidence.verdict {
                Some(seen @ (Verdict::Passed | Verdict::Failed))
                    if evidence.expectation.is_some() =>
                {
                    Verdict::of((seen == Verdict::Failed) == finding.claim.ends_with(":failed"))
                }
                _ => Verdict::Unchecked,
            };
            finding.suggestion = None;
            if finding.detail.ends_with(" changed since")
                && let Some(end) = finding.detail.rfind(", but ")
            {
                finding.detail.truncate(end);
            }
        }
        *verdict = [Verdict::Failed, Verdict::Stale, Verdict::Passed]
            .into_iter()
            .find(|verdict| step.findings.iter().any(|finding| finding.verdict == *verdict))
            .unwrap_or(Verdict::Unchecked);
    }
}
