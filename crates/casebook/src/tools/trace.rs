//! `trace`: the story of a function.

use debug_ops::Wait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::outlasting::{self, Limits};
use super::shared::{self, TargetArguments};
use crate::failure::Outcome;
use crate::reply::Reply;
use crate::tool::{About, Call, Effect, Tool};
use crate::views::{EvidenceView, Reading};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Trace {
    #[serde(flatten)]
    target: TargetArguments,
    /// NAME, Type.NAME or FILE:NAME. Default: all, as a tree
    function: Option<String>,
    /// Show the first call that starts with this true
    #[serde(rename = "if")]
    condition: Option<String>,
    /// Or this call; -1 is the last. Default: the one before a failure
    #[schemars(range(min = i32::MIN))]
    call: Option<i64>,
    /// Shown as they change
    #[serde(default)]
    expressions: Vec<String>,
    /// How long to let it run
    wait_ms: Option<u64>,
    /// ~Name or id
    session: Option<String>,
}

impl Tool for Trace {
    const ABOUT: About = About {
        name: "trace",
        set: Some("debug"),
        effect: Effect::Runs,
        description: "Run a program, test or command to its end, and tell the story of a function. Returns \
            its calls with arguments and results, and one call line by line with what changed.",
        positional: &["program"],
        trailing: Some("args"),
        aliases: &[
            ("e", "expressions"),
            ("expression", "expressions"),
            ("f", "function"),
            ("m", "module"),
        ],
        examples: &[
            "trace app.py --function parse",
            "trace --test tests/ --function Cart.add --if 'price < 0'",
            "trace app.py --function total --call -1 -e 'len(items)'",
            "trace --test tests/test_cart.py::test_total",
        ],
    };

    async fn run(self, call: &Call) -> Outcome<Reply> {
        let target = self.target.target(None)?;
        let mut trace = match shared::given(self.function) {
            Some(function) => debug_ops::Trace::of(&function)?,
            None => debug_ops::Trace::default(),
        };
        trace.condition = shared::given(self.condition);
        match self.call {
            Some(number @ ..0) => trace.call_from_end = Some(number.unsigned_abs()),
            number => trace.call = number.map(i64::unsigned_abs),
        }
        trace.expressions = self.expressions;
        trace.expressions.retain(|text| !text.trim().is_empty());
        let (_, session, _turn) = call.session_to_add_to(self.session.as_deref()).await?;
        let asked = session.clone();
        let trace = |call: Call, wait: Wait| async move {
            let debugger = call.app.manager().await?.debugger();
            let evidence = debugger.trace(&asked, target, trace, &wait).await?;
            Ok(call.reply(Some(&asked), |room| EvidenceView::new(room, &evidence, Reading::New)))
        };
        outlasting::investigate(
            call,
            &session,
            Limits { wait_ms: self.wait_ms, budget_ms: None },
            trace,
        )
        .await
    }
}
