//! `why`: from a failure to the functions that may have caused it.

use debug_ops::Wait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::outlasting;
use super::shared::TargetArguments;
use crate::failure::Outcome;
use crate::reply::Reply;
use crate::tool::{About, Call, Tool};
use crate::views::{EvidenceView, Reading};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Why {
    #[serde(flatten)]
    target: TargetArguments,
    /// How long to let it run
    wait_ms: Option<u64>,
    /// ~Name or id
    session: Option<String>,
}

impl Tool for Why {
    const ABOUT: About = About {
        name: "why",
        set: Some("debug"),
        description: "Start here for a failing test or a crash. Runs it, and returns the failure. For Python it \
            also ranks the functions likeliest to be at fault, with their lines and values.",
        positional: &["program"],
        trailing: Some("args"),
        aliases: &[("m", "module")],
        examples: &["why --test tests/test_cart.py::test_total", "why app.py"],
    };

    async fn run(self, call: &Call) -> Outcome<Reply> {
        let target = self.target.target(None)?;
        let (_, session, _turn) = call.session_to_add_to(self.session.as_deref()).await?;
        let asked = session.clone();
        let why = |call: Call, wait: Wait| async move {
            let evidence = call.app.manager().await?.debugger().why(&asked, target, &wait).await?;
            Ok(call.reply(Some(&asked), |room| EvidenceView::new(room, &evidence, Reading::New)))
        };
        outlasting::investigate(call, &session, self.wait_ms, why).await
    }
}
