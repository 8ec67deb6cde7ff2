//! `recall`: read back what a session holds.

use core_store::Session;
use manager::{Access, SessionManager};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use thoughts::StepId;

use super::note;
use super::shared::given;
use crate::failure::{Failure, Outcome};
use crate::reply::Reply;
use crate::tool::{About, Call, Effect, Tool};
use crate::views::{
    BranchesView, EvidenceView, ExchangeView, Reading, RecordView, SearchView, StepView, StepsView,
    SummaryView,
};

const LISTED_ATTEMPTS: usize = 100;
const LISTED_HITS: usize = 10;
const LINE_TOKENS: usize = 1500;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Recall {
    /// e1, t1, n1, NAME#1, NAME#1/2
    id: Option<String>,
    /// Words to find in any session
    query: Option<String>,
    /// ~Default: history. path and revisions take an id
    view: Option<Aspect>,
    /// ~For history: only this branch
    branch: Option<String>,
    /// ~For line: the most tokens. Default: 1500
    budget: Option<usize>,
    /// ~Where the page starts
    offset: Option<usize>,
    /// How long to wait for evidence that is still running
    wait_ms: Option<u64>,
    /// ~Name or id
    session: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Aspect {
    History,
    Branches,
    Path,
    Revisions,
    Summary,
    Line,
    Stats,
    Notes,
    Files,
}

impl Tool for Recall {
    const ABOUT: About = About {
        name: "recall",
        set: None,
        effect: Effect::Reads,
        description: "Read back or search what is stored. Evidence is stale once its source has changed.",
        positional: &["id"],
        trailing: None,
        aliases: &[],
        examples: &[
            "recall e3 --offset 200",
            "recall t4 --view path",
            "recall --query 'coupon case'",
        ],
    };

    async fn run(mut self, call: &Call) -> Outcome<Reply> {
        (self.id, self.branch) = (given(self.id), given(self.branch));
        let offset = self.offset.unwrap_or(0);
        if let Some(query) = given(self.query.take()) {
            if self.id.is_some() || self.view.is_some() {
                return Err(Failure::new("give `query` without an `id` or a `view`"));
            }
            let page = call.app.manager().await?.search(&query, offset, LISTED_HITS).await?;
            return Ok(call.reply(None, |room| SearchView::new(room, &query, &page, offset)));
        }
        if let Some(id) = self.id.as_deref().filter(|id| id.contains('#')) {
            return chain_run(call, id, offset).await;
        }
        let (manager, session) = call.session(self.session.as_deref(), Access::Read).await?;
        match (self.id.as_deref().map(str::trim), self.view) {
            (Some(id), None) if id.starts_with(['t', 'T']) => {
                let reading = manager.thoughts().step(&session, id.parse()?).await?;
                Ok(call.reply(Some(&session), |room| StepView::new(room, &reading, offset)))
            }
            (Some(id), None) if id.starts_with(['n', 'N']) => {
                note::recall(call, manager, &session, id, offset).await
            }
            (Some(id), None) => {
                let (debugger, id) = (manager.debugger(), id.parse()?);
                let mut evidence = debugger.evidence(&session, id).await?;
                if evidence.is_running() {
                    // No host gives up on a command, so it waits for the result.
                    let wait = call.wait(self.wait_ms.or(Some(u64::MAX)));
                    evidence = debugger.await_evidence(&session, id, &wait).await?;
                }
                let changed = evidence.changed_files(&call.app.config.debug.project);
                let reading = Reading::Stored(offset, &changed);
                Ok(call.reply(Some(&session), |room| EvidenceView::new(room, &evidence, reading)))
            }
            (_, view) => self.view(call, manager, &session, view).await,
        }
    }
}

impl Recall {
    async fn view(
        &self,
        call: &Call,
        manager: &SessionManager,
        session: &Session,
        view: Option<Aspect>,
    ) -> Outcome<Reply> {
        let (thoughts, view) = (manager.thoughts(), view.unwrap_or(Aspect::History));
        let (offset, shown) = (self.offset.map(|offset| offset as u64), Some(session));
        let id: Option<StepId> = self.id.as_deref().map(str::parse).transpose()?;
        Ok(match (view, id) {
            (Aspect::History, None) => {
                let page = thoughts.history(session, self.branch.as_deref(), offset).await?;
                let again = json!({"view": "history", "branch": self.branch});
                call.reply(shown, |room| StepsView::history(room, &page, offset.is_none(), &again))
            }
            (Aspect::Branches, None) => {
                let page = thoughts.branches(session, offset.or(Some(0))).await?;
                let current = thoughts.statistics(session).await?.branch;
                call.reply(shown, |room| BranchesView::new(room, &page, &current))
            }
            (Aspect::Path, id) => {
                let id = id.or(thoughts.statistics(session).await?.current_step);
                let id = id.ok_or_else(|| Failure::new("there is no step yet, so no path"))?;
                let page = thoughts.path(session, id).await?;
                call.reply(shown, |room| StepsView::path(room, &page))
            }
            (Aspect::Revisions, Some(id)) => {
                let chain = thoughts.revisions(session, id).await?;
                let offset = self.offset.unwrap_or(0);
                call.reply(shown, |room| StepsView::revisions(room, &chain, id, offset))
            }
            (Aspect::Line, None) => {
                let line = thoughts.line(session, self.budget.unwrap_or(LINE_TOKENS)).await?;
                call.reply(shown, |room| StepsView::line(room, &line))
            }
            (Aspect::Summary | Aspect::Stats, None) => {
                let summary = thoughts.summary(session).await?;
                let ends = match view {
                    Aspect::Summary => Some(thoughts.loose_ends(session).await?),
                    _ => None,
                };
                call.reply(shown, |room| SummaryView::new(room, &summary, ends.as_ref()))
            }
            (Aspect::Notes, None) => {
                note::recall_all(call, manager, session, self.offset.unwrap_or(0)).await?
            }
            (Aspect::Files, None) => {
                note::recall_files(call, manager, session, self.offset.unwrap_or(0)).await?
            }
            (Aspect::Revisions, None) => return Err(Failure::new("give the `id` of a step")),
            (_, Some(_)) => {
                return Err(Failure::new("only the views `path` and `revisions` take an `id`"));
            }
        })
    }
}

/// Runs belong to the project, so this needs no session.
async fn chain_run(call: &Call, id: &str, offset: usize) -> Outcome<Reply> {
    let manager = call.app.manager().await?;
    let chains = manager.chains();
    let (id, step) = id.split_once('/').map_or((id, None), |(id, step)| (id, Some(step.trim())));
    let run = chains.find(id).await?;
    let session = manager.session(Some(&run.session.to_string()), Access::Read).await?;
    if let Some(step) = step {
        let named = || run.steps.iter().position(|own| own.name == step).map(|index| index + 1);
        let number = step.parse().ok().or_else(named).unwrap_or(0);
        let exchange = chains.exchange(&run.id, number).await?;
        let id = format!("{}/{number}", run.id);
        return Ok(call
            .reply(Some(&session), |room| ExchangeView::new(room, id.clone(), &exchange, offset)));
    }
    let mut exchanges = Vec::new();
    for step in 1..=run.step {
        exchanges.push(chains.exchange(&run.id, step).await?);
    }
    let args = chains.blueprint(&run.id).await?.args.into();
    let attempts = chains.attempts(&run.id, offset, LISTED_ATTEMPTS).await?;
    Ok(call.reply(Some(&session), |room| {
        RecordView::new(room, &run, &args, &exchanges, &attempts, offset)
    }))
}
