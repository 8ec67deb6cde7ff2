//! The answer, and what it still rests on.

use core_store::{Session, Timestamp, Verdict};
use serde::{Deserialize, Serialize};

use crate::log::Write;
use crate::records::{self, Topic};
use crate::{Reading, Recorded, Result, StepId, Thought, Thoughts};

/// How many of the latest steps or branches of each sort are looked at.
const EXAMINED: usize = 1000;

/// Which step is the answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Conclusion {
    pub(crate) step: StepId,
    pub(crate) at: Timestamp,
}

/// The result of concluding.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Concluded {
    /// The original question.
    pub question: Option<String>,
    /// The answer, which is a step and is checked like one.
    pub answer: Recorded,
    /// What is still unsettled.
    pub loose_ends: LooseEnds,
}

/// What a conclusion should not be trusted beyond.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LooseEnds {
    /// Branches that were never resolved.
    pub open_branches: Vec<String>,
    /// Steps that failed and await a decision.
    pub pending: Vec<StepId>,
    /// Current steps that failed and were kept.
    pub overridden: Vec<StepId>,
    /// Current steps whose evidence is stale.
    pub stale: Vec<StepId>,
    /// Current steps that depend on a revised, failed or stale one.
    pub flagged: Vec<StepId>,
    /// How many steps a caller has cut from these lists.
    #[serde(skip_serializing_if = "is_zero")]
    pub unlisted: usize,
}

impl Thoughts {
    /// Adds `answer` as a step and stores it as the conclusion, in place of any earlier one.
    pub async fn conclude(&self, session: &Session, answer: Thought) -> Result<Concluded> {
        let (thought, findings) = self.examine(session, answer).await?;
        // Read first: once the commit is made, the call must not fail.
        let topic: Topic = self.records(session).single(records::TOPIC).await?.value;
        let mut loose_ends = self.loose_ends(session).await?;
        let answer = self.write(session, Write::Conclude(&thought, &findings)).await?;

        let LooseEnds { open_branches, pending, overridden, stale, flagged, .. } = &mut loose_ends;
        pending.clone_from(&answer.pending);
        if answer.reading.verdict != Verdict::Failed {
            for steps in [overridden, stale, flagged] {
                steps.retain(|id| Some(*id) != thought.revises);
            }
        }
        if answer.branch.is_open() && !open_branches.contains(&answer.branch.name) {
            open_branches.push(answer.branch.name.clone());
        }
        loose_ends.note(&answer.reading);
        Ok(Concluded { question: topic.question.or(thought.question), answer, loose_ends })
    }

    /// What is unsettled, among the latest 1,000 of each sort.
    pub async fn loose_ends(&self, session: &Session) -> Result<LooseEnds> {
        let records = self.records(session);
        let open = records.query(records::BRANCH).group(records::OPEN);
        let open: Vec<crate::Branch> = records.latest(open, EXAMINED).await?;
        let mut ends = LooseEnds {
            open_branches: open.into_iter().map(|branch| branch.name).collect(),
            pending: records.ledger().await?.pending,
            ..LooseEnds::default()
        };
        for group in [records::OVERRIDDEN, records::PERISHABLE] {
            self.notable(session, group, EXAMINED).await?.iter().for_each(|one| ends.note(one));
        }
        Ok(ends)
    }
}

impl LooseEnds {
    fn note(&mut self, Reading { step, verdict, flags }: &Reading) {
        self.overridden.extend(step.overridden.as_ref().map(|_| step.id));
        self.stale.extend((*verdict == Verdict::Stale).then_some(step.id));
        self.flagged.extend(flags.first().map(|_| step.id));
    }
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}
