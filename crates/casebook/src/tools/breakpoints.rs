//! `breakpoints`: change and list a run's breakpoints.

use debug_ops::BreakpointEdit;
use manager::Access;
use schemars::JsonSchema;
use serde::Deserialize;

use super::shared::{self, BreakpointArguments};
use crate::failure::Outcome;
use crate::order::After;
use crate::reply::Reply;
use crate::tool::{About, Call, Effect, Tool};
use crate::views::BreakpointsView;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Breakpoints {
    /// ~Breakpoints to add
    #[serde(default)]
    add: Vec<BreakpointArguments>,
    /// Ids or locations
    #[serde(default)]
    remove: Vec<String>,
    /// Remove all first
    #[serde(default)]
    clear: bool,
    /// ~Where the list starts
    offset: Option<usize>,
    /// Default: the latest
    run: Option<String>,
    /// ~Name or id
    session: Option<String>,
}

impl Tool for Breakpoints {
    const ABOUT: About = About {
        name: "breakpoints",
        set: Some("debug"),
        effect: Effect::Runs,
        description: "Change a run's breakpoints, and list them.",
        positional: &[],
        trailing: None,
        aliases: &[],
        examples: &["breakpoints --add app.py:30 --log 'row {row}'", "breakpoints --remove b1"],
    };

    async fn run(self, call: &Call) -> Outcome<Reply> {
        let mut edit = BreakpointEdit::default();
        (edit.add, edit.remove, edit.clear) =
            (shared::breakpoints(self.add)?, self.remove, self.clear);
        let is_edit = edit.clear || !edit.add.is_empty() || !edit.remove.is_empty();
        let access = if is_edit { Access::Update } else { Access::Read };
        let wanted = (self.session.as_deref(), shared::run_id(self.run)?);
        let (manager, session, id) = call.run_in_turn(wanted, access, After::Start).await?;
        let run = manager.debugger().run(&session, Some(id)).await?;
        let run = if is_edit { run.edit_breakpoints(edit).await? } else { run.get().await? };
        Ok(call.reply(Some(&session), |room| {
            BreakpointsView::new(room, &run, self.offset.unwrap_or(0))
        }))
    }
}
