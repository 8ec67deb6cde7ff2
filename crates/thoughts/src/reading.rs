//! A step as it stands today. Sources and the steps below it may have changed since it was added.

use std::collections::{HashMap, HashSet, VecDeque};

use core_store::Verdict;
use serde::Serialize;

use crate::evidence::{mark_if_stale, mark_if_unknown};
use crate::records::Records;
use crate::step::verdict_of;
use crate::{EvidenceSource, Fact, Result, Standing, Step, StepId};

/// How many direct and indirect dependencies of one step are looked at, the nearest first.
const FOLLOWED_DEPENDENCIES: usize = 200;

/// A step with today's verdict.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reading {
    /// The step. Findings about evidence whose source has changed say so.
    pub step: Step,
    /// What its findings come to.
    pub verdict: Verdict,
    /// The weak steps that it depends on, directly or not.
    pub flags: Vec<Flag>,
}

/// A step that should not be relied on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Flag {
    /// The step.
    pub step: StepId,
    /// What is wrong with it.
    pub weakness: Weakness,
}

/// Why a step should not be relied on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Weakness {
    /// It has been replaced.
    Revised,
    /// It failed a check, even if that was overridden.
    Failed,
    /// The source of its evidence has changed.
    Stale,
}

impl std::fmt::Display for Flag {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let weakness = match self.weakness {
            Weakness::Revised => "was revised",
            Weakness::Failed => "failed",
            Weakness::Stale => "is stale",
        };
        write!(formatter, "depends on {}, which {weakness}", self.step)
    }
}

/// Reads steps for one call, and looks at each piece of evidence and each dependency once.
pub(crate) struct Reader<'a> {
    records: Records<'a>,
    source: Option<&'a dyn EvidenceSource>,
    facts: HashMap<String, Option<Fact>>,
    dependencies: HashMap<StepId, (Option<Weakness>, Vec<StepId>)>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(records: Records<'a>, source: Option<&'a dyn EvidenceSource>) -> Self {
        Self { records, source, facts: HashMap::new(), dependencies: HashMap::new() }
    }

    pub(crate) async fn fact(&mut self, id: &str) -> Result<Option<&Fact>> {
        if let Some(source) = self.source.filter(|_| !self.facts.contains_key(id)) {
            self.facts.insert(id.to_owned(), source.fact(self.records.session, id).await?);
        }
        Ok(self.facts.get(id).and_then(Option::as_ref))
    }

    pub(crate) async fn read_id(&mut self, id: StepId) -> Result<Reading> {
        let step = self.records.step(id).await?.value;
        self.read(step).await
    }

    pub(crate) async fn read_all(&mut self, steps: Vec<Step>) -> Result<Vec<Reading>> {
        let mut readings = Vec::new();
        for step in steps {
            readings.push(self.read(step).await?);
        }
        Ok(readings)
    }

    pub(crate) async fn read(&mut self, mut step: Step) -> Result<Reading> {
        let verdict = self.refresh(&mut step).await?;
        let mut queue = VecDeque::from(step.details.depends_on.clone());
        let (mut seen, mut flags) = (HashSet::new(), Vec::new());
        while let Some(id) = queue.pop_front().filter(|_| seen.len() < FOLLOWED_DEPENDENCIES) {
            if seen.insert(id) {
                match self.dependency(id).await? {
                    (Some(weakness), _) => flags.push(Flag { step: id, weakness }),
                    (None, further) => queue.extend(further),
                }
            }
        }
        Ok(Reading { step, verdict, flags })
    }

    async fn dependency(&mut self, id: StepId) -> Result<(Option<Weakness>, Vec<StepId>)> {
        if let Some(known) = self.dependencies.get(&id) {
            return Ok(known.clone());
        }
        let mut step = self.records.step(id).await?.value;
        let weakness = match self.refresh(&mut step).await? {
            _ if step.standing == Standing::Revised => Some(Weakness::Revised),
            Verdict::Failed => Some(Weakness::Failed),
            Verdict::Stale => Some(Weakness::Stale),
            _ => None,
        };
        Ok(self.dependencies.entry(id).or_insert((weakness, step.details.depends_on)).clone())
    }

    async fn refresh(&mut self, step: &mut Step) -> Result<Verdict> {
        for finding in &mut step.findings {
            let Some(id) = finding.evidence() else { continue };
            if let Some(fact) = self.fact(id).await? {
                mark_if_stale(finding, fact);
                mark_if_unknown(finding, fact);
            }
        }
        Ok(verdict_of(&step.findings))
    }
}
