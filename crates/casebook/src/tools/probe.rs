//! `probe`: values at every hit of a place, and whether an expectation held.

use debug_ops::{Location, Probe as Question, Wait};
use manager::Access;
use schemars::JsonSchema;
use serde::Deserialize;

use super::outlasting::{self, Limits};
use super::shared::{self, TargetArguments};
use crate::failure::{Failure, Outcome};
use crate::reply::Reply;
use crate::tool::{About, Call, Effect, Tool};
use crate::views::{EvidenceView, Reading};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Probe {
    #[serde(flatten)]
    target: TargetArguments,
    /// FILE:LINE, FILE:TEXT of a statement, or a function
    #[serde(default)]
    at: Vec<String>,
    /// Evaluated before the statement runs. Default: the locals
    #[serde(default)]
    expressions: Vec<String>,
    /// Only hits where this is true
    #[serde(rename = "if")]
    condition: Option<String>,
    /// Should be true at every hit
    expect: Option<String>,
    /// End the program after this many
    max_hits: Option<u64>,
    /// Or evidence to run again, such as e1
    recheck: Option<String>,
    /// Run it this many times, for a flaky failure
    repeat: Option<u64>,
    /// ~How long a search or `repeat` may take in all. Default: 10 minutes
    budget_ms: Option<u64>,
    /// How long to let it run
    wait_ms: Option<u64>,
    /// ~Name or id
    session: Option<String>,
}

impl Tool for Probe {
    const ABOUT: About = About {
        name: "probe",
        set: Some("debug"),
        effect: Effect::Runs,
        description: "Run a program, test or command to its end, and tabulate values at every hit of a place. \
            Use it instead of print statements. With expect, or a test or command alone, the verdict is \
            passed, failed or unchecked.",
        positional: &["program"],
        trailing: Some("args"),
        aliases: &[("e", "expressions"), ("expression", "expressions"), ("m", "module")],
        examples: &[
            "probe app.py --at app.py:12 --expect 'n > 0'",
            "probe --test tests/test_cart.py --at 'cart.py:total +=' -e price -e total",
            "probe --command 'make test' --timeout-ms 600000",
            "probe app.py --port 5000 --drive 'curl -f localhost:5000/cart' --at app.py:12",
            "probe --test tests/test_cart.py --repeat 50",
            "probe --recheck e1",
        ],
    };

    async fn run(self, call: &Call) -> Outcome<Reply> {
        let mut question = Question::default();
        question.at = self.at.iter().map(|at| at.parse::<Location>()).collect::<Result<_, _>>()?;
        question.expressions =
            self.expressions.into_iter().filter_map(|one| shared::given(Some(one))).collect();
        (question.condition, question.expect) =
            (shared::given(self.condition), shared::given(self.expect));
        (question.max_hits, question.repeat) = (self.max_hits, self.repeat);

        if let Some(id) = shared::given(self.recheck) {
            let env = self.target.only_env().filter(|_| question == Question::default());
            let env = env.ok_or_else(|| {
                Failure::new(
                    "`recheck` repeats the stored question, so it takes only `env`, `wait_ms` and `budget_ms`",
                )
            })?;
            let (_, session) = call.session(self.session.as_deref(), Access::Update).await?;
            let asked = session.clone();
            let recheck = |call: Call, wait: Wait| async move {
                let debugger = call.app.manager().await?.debugger();
                let recheck = debugger.recheck(&asked, id.parse()?, env, &wait).await?;
                let changed = recheck.before.changed_files(&call.app.config.debug.project);
                let reading = Reading::Recheck(&recheck.before, &changed);
                Ok(call
                    .reply(Some(&asked), |room| EvidenceView::new(room, &recheck.after, reading)))
            };
            return outlasting::investigate(
                call,
                &session,
                Limits { wait_ms: self.wait_ms, budget_ms: self.budget_ms },
                recheck,
            )
            .await;
        }
        let target = self.target.target(None)?;
        if question.at.is_empty() && !call.app.manager().await?.debugger().can_judge(&target) {
            return Err(Failure::new(
                "give `at`, the place to probe; to judge a program by its exit code, give it as `command`",
            ));
        }
        let (_, session, _turn) = call.session_to_add_to(self.session.as_deref()).await?;
        let asked = session.clone();
        let probe = |call: Call, wait: Wait| async move {
            let debugger = call.app.manager().await?.debugger();
            let evidence = debugger.probe(&asked, target, question, &wait).await?;
            Ok(call.reply(Some(&asked), |room| EvidenceView::new(room, &evidence, Reading::New)))
        };
        outlasting::investigate(
            call,
            &session,
            Limits { wait_ms: self.wait_ms, budget_ms: self.budget_ms },
            probe,
        )
        .await
    }
}
