//! `resume`: carry on where the work was left.

use recovery::{Budget, Dossier};
use schemars::JsonSchema;
use serde::Deserialize;

use super::shared::given;
use crate::failure::Outcome;
use crate::reply::{Format, Reply};
use crate::tool::{About, Call, Effect, Tool};
use crate::views::BriefingView;

const NOTHING: &str = "There is nothing to resume: this project has no unfinished session.";

#[derive(Deserialize, JsonSchema)]
pub(super) struct Resume {
    /// ~The most tokens. Default: 1500
    budget: Option<usize>,
    /// ~Name or id. Default: the one in use, else the most recent unfinished one
    session: Option<String>,
}

impl Tool for Resume {
    const ABOUT: About = About {
        name: "resume",
        set: Some("recovery"),
        effect: Effect::Records,
        description: "Get a briefing on unfinished work, and carry on in its session. Call it after a \
            restart or a compaction.",
        positional: &[],
        trailing: None,
        aliases: &[],
        examples: &["resume", "resume --budget 400"],
    };

    async fn run(self, call: &Call) -> Outcome<Reply> {
        let manager = call.app.manager().await?;
        let session = manager.resume(given(self.session).as_deref()).await?;
        let dossier = match &session {
            Some(session) => manager.dossier(session, None).await?,
            None => Dossier::new(NOTHING, Vec::new()),
        };
        let budget = self.budget.map_or_else(Budget::default, Budget::tokens);
        // The text names its session itself, within the budget.
        let named = session.as_ref().filter(|_| call.app.format == Format::Json);
        Ok(call.reply(named, |room| BriefingView::new(room, &dossier, budget)))
    }
}
