//! `step`: move a run on, or end it.

use std::collections::BTreeMap;

use debug_ops::{EvidenceId, Motion};
use manager::Access;
use schemars::JsonSchema;
use serde::Deserialize;

use super::shared;
use crate::failure::{Failure, Outcome};
use crate::order::After;
use crate::reply::Reply;
use crate::tool::{About, Call, Effect, Tool};
use crate::views::{EvidenceView, Occasion, Reading, ReportView};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Step {
    /// ~What to do
    action: Action,
    /// Location, for until
    at: Option<String>,
    /// How many times
    count: Option<u32>,
    /// Default: the one that stopped
    thread: Option<i64>,
    /// Variables to set, for restart
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// How long to wait
    wait_ms: Option<u64>,
    /// Default: the latest. stop also takes running evidence
    run: Option<String>,
    /// ~Name or id
    session: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Continue,
    Over,
    Into,
    Out,
    Until,
    Pause,
    Wait,
    Restart,
    Detach,
    Stop,
}

impl Tool for Step {
    const ABOUT: About = About {
        name: "step",
        set: Some("debug"),
        effect: Effect::Runs,
        description: "Move a debug run on and return its next stop, with changed locals marked *. \
            restart runs the edited code with the same breakpoints. stop kills the program; detach lets an \
            attached one run on.",
        positional: &["action", "at"],
        trailing: None,
        aliases: &[("n", "count")],
        examples: &[
            "step over --count 3",
            "step until app.py:40",
            "step restart",
            "step stop --run d2",
        ],
    };

    async fn run(self, call: &Call) -> Outcome<Reply> {
        let at = shared::given(self.at);
        let count = self.count.unwrap_or(1);
        let repeats =
            matches!(self.action, Action::Continue | Action::Over | Action::Into | Action::Out);
        let misfit = match self.action {
            Action::Until if at.is_none() => Some("action `until` needs `at`, a location"),
            action if action != Action::Until && at.is_some() => {
                Some("`at` goes with action `until`")
            }
            action if action != Action::Restart && !self.env.is_empty() => {
                Some("`env` goes with action `restart`")
            }
            _ if count > 1 && !repeats => Some("`count` goes with continue, over, into or out"),
            _ => None,
        };
        if let Some(misfit) = misfit {
            return Err(Failure::new(misfit));
        }

        if self.action == Action::Stop
            && let Some(Ok(id)) = self.run.as_deref().map(|run| run.trim().parse::<EvidenceId>())
        {
            let (manager, session) = call.session(self.session.as_deref(), Access::Update).await?;
            let wait = call.wait(self.wait_ms);
            let evidence = manager.debugger().cancel_evidence(&session, id, &wait).await?;
            let changed = evidence.changed_files(&call.app.config.debug.project);
            let reading = Reading::Stored(0, &changed);
            return Ok(
                call.reply(Some(&session), |room| EvidenceView::new(room, &evidence, reading))
            );
        }

        let after = match self.action {
            Action::Pause | Action::Stop | Action::Detach => After::Nothing,
            _ => After::End,
        };
        let wanted = (self.session.as_deref(), shared::run_id(self.run)?);
        let (manager, session, id) = call.run_in_turn(wanted, Access::Update, after).await?;
        let run = manager.debugger().run(&session, Some(id)).await?;
        let wait = call.wait(self.wait_ms);
        let resume = |motion| run.resume(motion, self.thread, count, &wait);
        let report = match self.action {
            Action::Continue => resume(Motion::Continue).await,
            Action::Over => resume(Motion::Over).await,
            Action::Into => resume(Motion::Into).await,
            Action::Out => resume(Motion::Out).await,
            Action::Until => run.run_to(at.unwrap_or_default().parse()?, &wait).await,
            Action::Pause => run.pause(self.thread, &wait).await,
            Action::Wait => run.wait(&wait).await,
            Action::Restart => run.restart(self.env, &wait).await,
            Action::Detach => run.detach().await,
            Action::Stop => run.kill().await,
        }?;
        let occasion =
            if self.action == Action::Restart { Occasion::Launch } else { Occasion::Step };
        Ok(call.reply(Some(&session), |room| ReportView::new(room, &report, occasion)))
    }
}
