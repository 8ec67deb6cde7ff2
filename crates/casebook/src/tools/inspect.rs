//! `inspect`: look at a run without moving it.

use debug_ops::{Focus, RunHandle, Window};
use manager::Access;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::shared;
use crate::failure::{Failure, Outcome};
use crate::order::After;
use crate::reply::Reply;
use crate::tool::{About, Call, Effect, Tool};
use crate::views::{InspectView, Inspection};

const MAX_EXPRESSIONS: usize = 50;
const SOURCE_LINES: usize = 41;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Inspect {
    /// Expressions to evaluate in the frame
    #[serde(default)]
    expressions: Vec<String>,
    /// Or what to show. Default: locals
    view: Option<Subject>,
    /// Stack frame, from 0
    frame: Option<usize>,
    /// Default: the one that stopped
    thread: Option<i64>,
    /// Levels of contents to list, up to 6
    depth: Option<u32>,
    /// Where the page starts
    offset: Option<u64>,
    /// Default: the latest
    run: Option<String>,
    /// ~Name or id
    session: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Subject {
    Locals,
    Scopes,
    Stack,
    Threads,
    Source,
    Output,
}

impl Tool for Inspect {
    const ABOUT: About = About {
        name: "inspect",
        set: Some("debug"),
        effect: Effect::Runs,
        description: "Evaluate expressions in a paused run, or page through its variables, stack, \
            threads, source or output.",
        positional: &["expressions"],
        trailing: None,
        aliases: &[],
        examples: &[
            "inspect 'rows[3]' 'len(rows)'",
            "inspect cart --depth 3 --frame 1",
            "inspect --view output --offset 8000",
        ],
    };

    async fn run(mut self, call: &Call) -> Outcome<Reply> {
        if self.view.is_some() && !self.expressions.is_empty() {
            return Err(Failure::new("give `expressions` or `view`, not both"));
        }
        if self.expressions.len() > MAX_EXPRESSIONS {
            return Err(Failure::new(format!(
                "give at most {MAX_EXPRESSIONS} expressions in one call"
            )));
        }
        let wanted = (self.session.as_deref(), shared::run_id(self.run.take())?);
        let (manager, session, id) = call.run_in_turn(wanted, Access::Read, After::End).await?;
        let run = manager.debugger().run(&session, Some(id)).await?;
        let inspection = self.look(call, &run).await?;
        let again = json!({"run": run.id().to_string(), "thread": self.thread, "frame": self.frame, "depth": self.depth});
        Ok(call.reply(Some(&session), |room| InspectView::new(room, run.id(), &inspection, &again)))
    }
}

impl Inspect {
    async fn look(&self, call: &Call, run: &RunHandle<'_>) -> Outcome<Inspection> {
        let focus = Focus::new(self.thread, self.frame.unwrap_or(0));
        let offset = self.offset.unwrap_or(0);
        let index = usize::try_from(offset).unwrap_or(usize::MAX);
        let window = |default| {
            Window::new(
                self.depth.map_or(default, |depth| u8::try_from(depth).unwrap_or(u8::MAX)),
                offset,
            )
        };
        Ok(match self.view {
            None if !self.expressions.is_empty() => {
                let mut values = Vec::new();
                for expression in
                    self.expressions.iter().take_while(|_| !call.cancel.is_cancelled())
                {
                    values.push(run.evaluate(focus, expression, window(1)).await?);
                }
                Inspection::Values { values, always_expand: self.depth.is_some() }
            }
            None | Some(Subject::Locals) => Inspection::Locals(run.locals(focus, window(0)).await?),
            Some(Subject::Scopes) => {
                let mut scopes = Vec::new();
                for scope in run.scopes(focus).await? {
                    let mut variables = match scope.expensive {
                        true => debug_ops::Variable::default(),
                        false => run.variables(scope.reference, window(0)).await?,
                    };
                    variables.name = scope.name;
                    scopes.push(variables);
                }
                Inspection::Scopes(scopes)
            }
            Some(Subject::Stack) => Inspection::Stack(run.stack(self.thread, index).await?, index),
            Some(Subject::Threads) => Inspection::Threads(run.threads().await?, index),
            Some(Subject::Source) => {
                let first = self.offset.map(|line| u32::try_from(line).unwrap_or(u32::MAX));
                let count = if first.is_some() { SOURCE_LINES * 5 } else { SOURCE_LINES };
                Inspection::Source(run.source(focus, first, count).await?)
            }
            Some(Subject::Output) => {
                Inspection::Output(run.output(offset, call.app.config.reply_bytes).await?)
            }
        })
    }
}
