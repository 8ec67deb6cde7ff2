//! `trace`: the story of a function.

use debug_ops::Wait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::outlasting;
use super::shared::{self, TargetArguments};
use crate::failure::Outcome;
use crate::reply::Reply;
use crate::tool::{About, Call, Tool};
use crate::views::{EvidenceView, Reading};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Trace {
    #[serde(flatten)]
    target: TargetArguments,
    /// NAME, Type.NAME or FILE:NAME
    function: String,
    /// Show the first call that starts with this true
    #[serde(rename = "if")]
    condition: Option<String>,
    /// Or this call, from 1. Default: a failed test's last, else the one that raised, else the first
    call: Option<u64>,
    /// How long to let it run
    wait_ms: Option<u64>,
    /// ~Name or id
    session: Option<String>,
}

impl Tool for Trace {
    const ABOUT: About = About {
        name: "trace",
        set: Some("debug"),
        description: "Run a program, test or command to its end, and tell the story of a function. Returns \
            its calls with arguments and results, and one call line by line with what changed.",
        positional: &["program"],
        trailing: Some("args"),
        aliases: &[("f", "function"), ("m", "module")],
        examples: &[
            "trace app.py --function parse",
            "trace --test tests/ --function Cart.add --if 'price < 0'",
        ],
    };

    async fn run(self, call: &Call) -> Outcome<Reply> {
        let target = self.target.target(None)?;
        let mut trace = debug_ops::Trace::of(&self.function)?;
        (trace.condition, trace.call) = (shared::given(self.condition), self.call);
        let (_, session, _turn) = call.session_to_add_to(self.session.as_deref()).await?;
        let asked = session.clone();
        let trace = |call: Call, wait: Wait| async move {
            let debugger = call.app.manager().await?.debugger();
            let evidence = debugger.trace(&asked, target, trace, &wait).await?;
            Ok(call.reply(Some(&asked), |room| EvidenceView::new(room, &evidence, Reading::New)))
        };
        outlasting::investigate(call, &session, self.wait_ms, trace).await
    }
}
