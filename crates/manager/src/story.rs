//! All that a session holds, as it stands today, for a person who reviews the work.

use chain_runs::{Attempt, Blueprint, Exchange, Run, Selection};
use core_store::{Event, EventQuery, Session, Timestamp};
use debug_ops::{Evidence, EvidenceId, Fix};
use recovery::{Note, PlanItem, TouchedFile};
use thoughts::{Branch, Reading};

use crate::unknown::{if_known, notice};
use crate::{Claim, Repair, Result, SessionManager};

/// How many of the latest of each a story holds.
const STEPS: u64 = 2000;
const CHAIN_RUNS: usize = 50;
const ATTEMPTS: u64 = 500;
const NOTES: u64 = 500;
const EVENTS: usize = 20_000;
const EVIDENCE: usize = 500;
/// One probe can hold megabytes, so evidence has a limit of size too.
const EVIDENCE_BYTES: usize = 16 << 20;

/// What was suspected, observed, ruled out and checked in a session.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Story {
    /// The session.
    pub session: Session,
    /// When the verdicts were read.
    pub told_at: Timestamp,
    /// The noted goal, else the question of the reasoning log.
    pub goal: Option<String>,
    /// The step that is the answer.
    pub conclusion: Option<Reading>,
    /// Each thought that stands and each gate that was decided, with what it rests on.
    pub claims: Vec<Claim>,
    /// The rechecks that passed: for each reproduction, the last of its run, else the latest.
    pub repairs: Vec<Repair>,
    /// The user's corrections, as the agent noted them.
    pub corrections: Vec<Note>,
    /// The steps of reasoning, oldest first, as are all the lists here. Evidence that is history
    /// does not make one stale.
    pub steps: Vec<Reading>,
    /// The branches of those steps.
    pub branches: Vec<Branch>,
    /// What the debugger saw.
    pub exhibits: Vec<Exhibit>,
    /// The chain runs that were started in the session.
    pub chains: Vec<ChainRecord>,
    /// The plan.
    pub plan: Vec<PlanItem>,
    /// The notes.
    pub notes: Vec<Note>,
    /// The latest files that the agent was seen to write.
    pub files: Vec<TouchedFile>,
    /// The journal.
    pub events: Vec<Event>,
    /// What is missing from the lists, a phrase for each, such as `12 earlier thoughts`.
    pub left_out: Vec<String>,
}

/// A piece of evidence, and whether it still holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exhibit {
    /// The evidence.
    pub evidence: Evidence,
    /// Its sources that have changed since. If there is one, it is stale.
    pub changed_files: Vec<String>,
    /// It is stale only because of a fix that has passed on today's source.
    pub is_history: bool,
}

/// A chain run with all that was asked, answered and decided in it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ChainRecord {
    /// Where it stands.
    pub run: Run,
    /// What it was started from.
    pub blueprint: Blueprint,
    /// One for each step that it has reached.
    pub exchanges: Vec<Exchange>,
    /// The decisions about its gates.
    pub attempts: Vec<Attempt>,
}

impl SessionManager {
    /// The story of `session`. It changes nothing and runs nothing.
    pub async fn story(&self, session: &Session) -> Result<Story> {
        let reasoning = if_known(self.thoughts.summary(session).await)?;
        let work = self.recovery.summary(session).await?;
        let earlier_notes = work.notes.saturating_sub(NOTES);
        let latest_events = EventQuery::new(session.id).newest_first().limit(EVENTS);
        let mut story = Story {
            session: session.clone(),
            told_at: self.dependencies.clock.now(),
            goal: work.goal.as_ref().map(Note::text),
            conclusion: None,
            claims: Vec::new(),
            repairs: Vec::new(),
            corrections: work.corrections,
            steps: Vec::new(),
            branches: Vec::new(),
            exhibits: Vec::new(),
            chains: Vec::new(),
            plan: work.plan,
            notes: self.recovery.notes(session, 0, NOTES as usize).await?.0,
            files: work.files,
            events: self.dependencies.store.events(&latest_events).await?,
            left_out: Vec::new(),
        };
        story.events.reverse();
        story.notes.sort_by_key(|note| note.id);
        story.corrections.sort_by_key(|note| note.id);
        let mut added = None;
        if let Some(reasoning) = reasoning {
            story.goal = story.goal.or(reasoning.question);
            story.conclusion = reasoning.conclusion;
            added = if_known(self.add_reasoning(&mut story, reasoning.statistics.steps).await)?;
        }
        if added.is_none() {
            // Steps refer to each other and to branches, so a part of them would mislead.
            story.conclusion = None;
            story.steps.clear();
            story.branches.clear();
            story.left_out.push(notice("the reasoning log, for a record in it"));
        }
        self.add_chains(&mut story).await?;
        let fixes = self.debugger.fixes(session.id).await?;
        self.add_exhibits(&mut story, &fixes).await?;
        story.add_repairs(fixes);
        story.leave_out(earlier_notes, "earlier notes");
        let earlier_events = session.event_count.saturating_sub(story.events.len() as u64);
        story.leave_out(earlier_events, "earlier events");
        story.claims = self.claims(&story).await?;
        Ok(story)
    }

    async fn add_reasoning(&self, story: &mut Story, total: u64) -> Result<()> {
        let earlier = total.saturating_sub(STEPS);
        story.leave_out(earlier, "earlier thoughts, which are not in the tally");
        let mut offset = earlier;
        while offset < total {
            let page = self.thoughts.history(&story.session, None, Some(offset)).await?.items;
            offset += page.len().max(1) as u64;
            story.steps.extend(page);
        }
        let mut seen = std::collections::HashSet::new();
        for Reading { step, .. } in story.steps.iter().filter(|one| seen.insert(&one.step.branch)) {
            story.branches.push(self.thoughts.branch(&story.session, &step.branch).await?);
        }
        Ok(())
    }

    async fn add_chains(&self, story: &mut Story) -> Result<()> {
        let own = Selection::Session(story.session.id);
        let found = self.chains.runs(own, 0, Some(CHAIN_RUNS)).await?;
        if found.has_more {
            story.left_out.push(format!("chain runs before the latest {CHAIN_RUNS}"));
        }
        story.left_out.extend(found.damaged.iter().map(notice));
        for run in found.runs.into_iter().rev() {
            let id = run.id.clone();
            let earlier = run.attempts.saturating_sub(ATTEMPTS);
            match if_known(self.chain_record(run, earlier).await)? {
                Some(record) => {
                    story.leave_out(earlier, &format!("earlier attempts of {id}"));
                    story.chains.push(record);
                }
                None => story.left_out.push(notice(id)),
            }
        }
        Ok(())
    }

    async fn chain_record(&self, run: Run, skipped_attempts: u64) -> Result<ChainRecord> {
        let mut exchanges = Vec::new();
        for step in 1..=run.step {
            exchanges.push(self.chains.exchange(&run.id, step).await?);
        }
        let blueprint = self.chains.blueprint(&run.id).await?;
        let attempts =
            self.chains.attempts(&run.id, skipped_attempts as usize, ATTEMPTS as usize).await?;
        Ok(ChainRecord { run, blueprint, exchanges, attempts })
    }

    /// What is cited comes first, so that a limit cuts what nothing rests on.
    async fn add_exhibits(&self, story: &mut Story, fixes: &[Fix]) -> Result<()> {
        let (_, total) = self.debugger.counts(story.session.id).await?;
        let (mut bytes, mut taken) = (0, std::collections::HashSet::new());
        let latest = (1..=total).rev().map(EvidenceId::new);
        let of_fixes = fixes.iter().rev().flat_map(|fix| [fix.after, fix.before]);
        for id in story.cited_evidence().into_iter().chain(of_fixes).chain(latest) {
            if taken.len() == EVIDENCE || bytes >= EVIDENCE_BYTES {
                break;
            }
            if (1..=total).contains(&id.number()) && taken.insert(id) {
                let exhibit = self.exhibit(&story.session, id).await?;
                bytes += serde_json::to_vec(&exhibit.evidence).map_or(0, |json| json.len());
                story.exhibits.push(exhibit);
            }
        }
        story.exhibits.sort_by_key(|exhibit| exhibit.evidence.id);
        story.leave_out(total.saturating_sub(taken.len() as u64), "pieces of evidence");
        Ok(())
    }

    pub(crate) async fn exhibit(&self, session: &Session, id: EvidenceId) -> Result<Exhibit> {
        let (evidence, settings) =
            (self.debugger.evidence(session, id).await?, self.debugger.settings());
        let changed = evidence.changed_files(&settings.project).into_iter();
        let changed_files = changed.map(|file| settings.shown(file).to_string()).collect();
        Ok(Exhibit { evidence, changed_files, is_history: false })
    }
}

impl Story {
    fn leave_out(&mut self, count: u64, what: &str) {
        self.left_out.extend((count > 0).then(|| format!("{count} {what}")));
    }

    /// By the conclusion, then by gates, then by other steps; the latest first.
    fn cited_evidence(&self) -> Vec<EvidenceId> {
        fn of_step(reading: &Reading) -> impl Iterator<Item = &String> {
            reading.step.details.evidence.iter().map(|citation| &citation.id)
        }
        let attempts = self.chains.iter().flat_map(|chain| &chain.attempts).rev();
        let by_gates = attempts.flat_map(|attempt| &attempt.decision.evidence);
        let by_gates = by_gates.filter(|cited| cited.session == self.session.id);
        let ids = self.conclusion.iter().flat_map(of_step).chain(by_gates.map(|cited| &cited.id));
        let ids = ids.chain(self.steps.iter().rev().flat_map(of_step));
        ids.filter_map(|id| id.parse().ok()).collect()
    }
}
