//! What thoughts, chains and the debugger add to a briefing.

use std::sync::Arc;

use async_trait::async_trait;
use chain_runs::{Chains, Selection, Status};
use core_store::{Session, Verdict, shorten};
use debug_ops::{Debugger, Run, State};
use recovery::{BriefingSource, Section, Topic};
use serde_json::json;
use thoughts::{Branch, Outcome, Reading, Thoughts};

use crate::unknown::{if_known, notice};
use crate::{Error, Result, staleness};

/// How many of the latest of each are looked at. Evidence costs the hashing of its sources.
const CHAIN_RUNS: usize = 20;
const OPEN_CHAIN_RUNS: usize = 5;
const PENDING: usize = 5;
const FINDINGS: usize = 20;
const EVIDENCE: usize = 6;
const DEBUG_RUNS: usize = 4;
const LAST_THOUGHTS: usize = 3;

pub(crate) struct Work {
    pub(crate) debugger: Arc<Debugger>,
    pub(crate) thoughts: Arc<Thoughts>,
    pub(crate) chains: Chains,
}

#[async_trait]
impl BriefingSource for Work {
    async fn sections(&self, session: &Session) -> recovery::Result<Vec<Section>> {
        let all = async {
            let chains = self.chains(session).await?;
            let thoughts = if_known(self.thoughts(session).await)?.unwrap_or_else(|| {
                let items = vec![notice("part of the reasoning log")];
                vec![Section::new(Topic::Findings, items, "recall", json!({"id": "tN"}))]
            });
            Ok([chains, thoughts, self.debugging(session).await?].concat())
        };
        all.await.map_err(|error| match error {
            Error::Store(error) => error.into(),
            error => recovery::Error::Source(error.to_string()),
        })
    }
}

impl Work {
    async fn chains(&self, session: &Session) -> Result<Vec<Section>> {
        let (mut open, mut finished) = (Vec::new(), Vec::new());
        for offset in (0..CHAIN_RUNS).step_by(OPEN_CHAIN_RUNS) {
            let selection = Selection::Session(session.id);
            let page = self.chains.runs(selection, offset, Some(OPEN_CHAIN_RUNS)).await?;
            open.extend(page.damaged.iter().map(|id| notice(format!("chain run {id}"))));
            for run in page.runs {
                if run.state.is_final() {
                    finished.push(format!("chain run {} is {}", run.id, run.state));
                    continue;
                }
                open.push(match if_known(self.chains.status(&run.id).await)? {
                    Some(status) => describe_step(&status),
                    None => notice(format!("chain run {}", run.id)),
                });
            }
            if !page.has_more {
                break;
            }
            if open.len() >= OPEN_CHAIN_RUNS {
                open.push("older chain runs may be open too; `chain` lists them".to_owned());
                break;
            }
        }
        finished.truncate(2);
        let section = |topic, items| Section::new(topic, items, "chain", json!({}));
        Ok(vec![section(Topic::Next, open), section(Topic::Recent, finished)])
    }

    async fn thoughts(&self, session: &Session) -> Result<Vec<Section>> {
        let thoughts = &self.thoughts;
        let summary = thoughts.summary(session).await?;
        let mut next = Vec::new();
        for id in summary.statistics.pending.iter().rev().take(PENDING) {
            let step = thoughts.step(session, *id).await?.step;
            let issue = step.findings.iter().find(|finding| finding.verdict == Verdict::Failed);
            let issue = issue.map_or("", |finding| &finding.detail);
            next.push(format!(
                "{id} failed and is pending ({issue}): {}",
                shorten(&step.text, 200)
            ));
        }
        let mut findings: Vec<_> =
            summary.conclusion.iter().map(|one| format!("conclusion {}", describe(one))).collect();
        for branch in thoughts.branches(session, None).await?.items.iter().rev() {
            match &branch.resolution {
                None if branch.is_open() => next.push(format!("being tested: {}", claim(branch))),
                Some(end) if end.outcome == Outcome::Confirmed => {
                    findings.push(format!("confirmed by {}: {}", end.step, claim(branch)))
                }
                _ => {}
            }
        }
        let supported = thoughts.supported_steps(session, FINDINGS).await?;
        let is_new = |one: &&Reading| {
            !one.step.details.evidence.is_empty() && Some(*one) != summary.conclusion.as_ref()
        };
        findings.extend(supported.iter().rev().filter(is_new).map(describe));
        let ruled_out = thoughts.ruled_out(session).await?;
        let ruled_out = ruled_out.iter().rev().filter_map(|branch| {
            let end = branch.resolution.as_ref()?;
            Some(format!("{} by {}: {}", end.outcome, end.step, claim(branch)))
        });
        let mut last = Vec::new();
        let mut earlier = summary.statistics.current_step;
        while let Some(id) = earlier.filter(|_| last.len() < LAST_THOUGHTS) {
            let reading = thoughts.step(session, id).await?;
            earlier = reading.step.parent;
            last.push(describe(&reading));
        }
        let section =
            |topic, items, view| Section::new(topic, items, "recall", json!({"view": view}));
        let question =
            summary.question.iter().map(|question| format!("the question is: {question}"));
        Ok(vec![
            section(Topic::Goal, question.collect(), "summary"),
            section(Topic::Next, next, "branches"),
            section(Topic::Findings, findings, "line"),
            section(Topic::RuledOut, ruled_out.collect(), "branches"),
            section(Topic::Recent, last, "line"),
        ])
    }

    async fn debugging(&self, session: &Session) -> Result<Vec<Section>> {
        let (settings, (runs, count)) =
            (self.debugger.settings(), self.debugger.counts(session.id).await?);
        let mut seen = Vec::new();
        for evidence in self.debugger.latest_evidence(session.id, EVIDENCE).await? {
            let verdict = evidence.verdict.map(|verdict| format!(" {verdict}")).unwrap_or_default();
            let changed = staleness::changed_files(&evidence, &settings.project);
            let tell = |file| format!(", now stale as {} changed", settings.shown(file));
            let stale = changed.first().copied().map(tell).unwrap_or_default();
            let (id, kind) = (evidence.id, evidence.observation.kind());
            seen.push(format!("{id} {kind}{verdict}{stale}: {}", evidence.summary));
        }
        let (mut latest, unknown) = self.debugger.runs_and_unknown(session.id).await?;
        latest.sort_by_key(|run| run.end.is_some());
        let latest = latest.iter().take(DEBUG_RUNS).map(|run| self.describe_run(run));
        let latest = latest.chain(unknown.iter().take(DEBUG_RUNS).map(notice)).collect();
        Ok(vec![
            Section::new(Topic::Findings, seen, "recall", json!({"id": "eN"})).of(count),
            Section::new(Topic::Runs, latest, "sessions", json!({"action": "stats"})).of(runs),
        ])
    }

    fn describe_run(&self, run: &Run) -> String {
        let settings = self.debugger.settings();
        let way = match run.state() {
            State::Paused | State::Running => "`inspect` and `step` rejoin it",
            _ => "`step` with `restart` runs it again",
        };
        let places: Vec<_> = run
            .breakpoints
            .iter()
            .map(|one| {
                let condition =
                    one.spec.condition.iter().map(|condition| format!(" if {condition}"));
                settings.describe_location(&one.spec.at) + &condition.collect::<String>()
            })
            .collect();
        let places = if places.is_empty() {
            String::new()
        } else {
            format!("; breakpoints: {}", places.join(", "))
        };
        let target = settings.describe(&run.recipe.target.subject);
        format!("{} {target} is {}, and {way}{places}", run.id, run.state().as_str())
    }
}

fn describe_step(Status { run, exchange, .. }: &Status) -> String {
    let awaits = run.awaits.map(|what| format!(", awaiting {what}")).unwrap_or_default();
    let (step, steps) = (run.step, run.steps.len());
    format!(
        "chain run {} is {} at step {step} of {steps}{awaits}; its prompt: {}",
        run.id, run.state, exchange.prompt
    )
}

fn describe(Reading { step, verdict, flags, .. }: &Reading) -> String {
    let mut marks = vec![verdict.to_string()];
    marks.extend(step.overridden.as_ref().map(|_| "overridden".into()));
    marks.extend(step.details.evidence.iter().map(ToString::to_string));
    marks.extend(flags.first().map(ToString::to_string));
    format!("{} ({}) {}", step.id, marks.join(", "), step.text)
}

fn claim(branch: &Branch) -> &str {
    branch.hypothesis.as_ref().unwrap_or(&branch.name)
}
