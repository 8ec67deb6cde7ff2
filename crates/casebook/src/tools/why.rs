//! `why`: from a failure to the functions that may have caused it.

use debug_ops::{Wait, Why as Question};
use schemars::JsonSchema;
use serde::Deserialize;

use super::outlasting::{self, Limits};
use super::shared::{self, TargetArguments};
use crate::failure::Outcome;
use crate::reply::Reply;
use crate::tool::{About, Call, Effect, Tool};
use crate::views::{EvidenceView, Reading};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Why {
    #[serde(flatten)]
    target: TargetArguments,
    /// Python: find the statement that first made this text or number
    value: Option<String>,
    /// Python: FILE:LINE where `expression` is wrong
    at: Option<String>,
    /// Follow this variable, attribute or item back
    expression: Option<String>,
    /// ~Only hits where this is true
    #[serde(rename = "if")]
    condition: Option<String>,
    /// Git revision where it passed (HEAD: before my edits). Finds the change that broke it
    since: Option<String>,
    /// Run it this many times, to find why it comes and goes
    repeat: Option<u64>,
    /// ~How long a search or `repeat` may take in all. Default: 10 minutes
    budget_ms: Option<u64>,
    /// How long to let it run
    wait_ms: Option<u64>,
    /// ~Name or id
    session: Option<String>,
}

impl Tool for Why {
    const ABOUT: About = About {
        name: "why",
        set: Some("debug"),
        effect: Effect::Runs,
        description: "Start here for a failing test or a crash. Runs it, and returns the failure and the \
            functions likeliest to be at fault, with their lines and values. Finds the cause of a flaky or order-dependent test. Or tells where a value came from.",
        positional: &["program"],
        trailing: Some("args"),
        aliases: &[("e", "expression"), ("expressions", "expression"), ("m", "module")],
        examples: &[
            "why --test tests/test_cart.py::test_total",
            "why app.py",
            "why --command 'make test' --since HEAD",
            "why app.py --value 'n/a'",
            "why app.py --at app.py:12 --expression 'cart.items[0].price'",
        ],
    };

    async fn run(self, call: &Call) -> Outcome<Reply> {
        let target = self.target.target(None)?;
        let mut question = Question::default();
        question.value = self.value.filter(|value| !value.is_empty());
        question.at = shared::given(self.at).map(|at| at.parse()).transpose()?;
        question.expression = shared::given(self.expression);
        question.condition = shared::given(self.condition);
        (question.since, question.repeat) = (shared::given(self.since), self.repeat);
        let (_, session, _turn) = call.session_to_add_to(self.session.as_deref()).await?;
        let asked = session.clone();
        let why = |call: Call, wait: Wait| async move {
            let evidence =
                call.app.manager().await?.debugger().why(&asked, target, question, &wait).await?;
            Ok(call.reply(Some(&asked), |room| EvidenceView::new(room, &evidence, Reading::New)))
        };
        outlasting::investigate(
            call,
            &session,
            Limits { wait_ms: self.wait_ms, budget_ms: self.budget_ms },
            why,
        )
        .await
    }
}
