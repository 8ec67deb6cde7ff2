//! `recall`: read back what a session holds.

use manager::Access;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::failure::Outcome;
use crate::reply::Reply;
use crate::tool::{About, Call, Tool};
use crate::views::{EvidenceView, Reading};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Recall {
    /// Such as e1
    id: String,
    /// Where the page starts
    offset: Option<usize>,
    /// Name or id
    session: Option<String>,
}

impl Tool for Recall {
    const ABOUT: About = About {
        name: "recall",
        set: None,
        description: "Read stored evidence page by page. It is stale once its source has changed.",
        positional: &["id"],
        trailing: None,
        aliases: &[],
        examples: &["recall e3", "recall e3 --offset 200"],
    };

    async fn run(self, call: &Call) -> Outcome<Reply> {
        let (manager, session) = call.session(self.session.as_deref(), Access::Read).await?;
        let evidence = manager.debugger().evidence(&session, self.id.parse()?).await?;
        let changed = evidence.changed_files(&call.app.config.debug.project);
        let reading = Reading::Stored(self.offset.unwrap_or(0), &changed);
        Ok(call.reply(Some(&session), |room| EvidenceView::new(room, &evidence, reading)))
    }
}
