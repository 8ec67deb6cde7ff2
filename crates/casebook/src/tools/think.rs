//! `think`: add to the reasoning log.

use manager::Access;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use thoughts::{Compression, StepId, Thought};

use super::shared::given;
use crate::failure::{Failure, Outcome};
use crate::reply::Reply;
use crate::tool::{About, Call, Effect, Tool};
use crate::views::{HintView, RecordedView};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Think {
    /// Default: add
    action: Option<Action>,
    /// ~The step; for resolve, why; for conclude, the answer; for hint, the expression
    text: Option<String>,
    /// e1 claims that it passed, e1:failed that it failed
    #[serde(default)]
    evidence: Vec<String>,
    /// Its parent, such as t1. Default: the branch's tip
    after: Option<String>,
    /// ~The step that it replaces
    revises: Option<String>,
    /// ~Why it revises or overrides
    reason: Option<String>,
    /// To open or continue
    branch: Option<String>,
    /// ~What the branch tests; without `branch`, it opens one
    hypothesis: Option<String>,
    /// ~What would confirm the hypothesis
    criteria: Option<String>,
    /// ~For resolve
    outcome: Option<Ending>,
    /// ~Earlier steps that it relies on
    #[serde(default)]
    depends_on: Vec<String>,
    /// ~Your own rating, from 0 to 1; it never makes a step pass
    confidence: Option<f64>,
    /// ~What the session is about; the first is kept
    question: Option<String>,
    /// The pending step to override
    id: Option<String>,
    /// ~Start the hint again
    #[serde(default)]
    reset: bool,
    /// ~What the step is about
    #[serde(default)]
    concepts: Vec<String>,
    /// ~What it takes for granted
    #[serde(default)]
    preconditions: Vec<String>,
    /// ~The tools used for it
    #[serde(default)]
    tools: Vec<String>,
    /// ~Outside material that it draws on
    context: Option<String>,
    /// ~By shortening its input
    bytes_saved: Option<u64>,
    /// ~By shortening its input
    tokens_saved: Option<u64>,
    /// ~Members to set in the session's free metadata
    #[serde(default)]
    metadata: Map<String, Value>,
    /// ~Name or id
    session: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Add,
    Override,
    Resolve,
    Hint,
    Conclude,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Ending {
    Confirmed,
    Refuted,
    Abandoned,
}

impl Tool for Think {
    const ABOUT: About = About {
        name: "think",
        set: Some("thoughts"),
        effect: Effect::Records,
        description: "Log a step of reasoning. Its arithmetic and cited evidence are checked; one \
            that fails is pending until you revise it, branch, or override with a reason. resolve \
            ends a branch with an outcome; hint works out an expression.",
        positional: &["text"],
        trailing: None,
        aliases: &[("e", "evidence")],
        examples: &[
            "think 'The total is wrong only with a coupon' --evidence e1:failed",
            "think 'Probe the lookup' --branch case --hypothesis 'The lookup is case-sensitive'",
            "think 'It is' --action resolve --outcome confirmed --evidence e2",
            "think 'Coupons are looked up by exact case' --action conclude",
        ],
    };

    async fn run(self, call: &Call) -> Outcome<Reply> {
        let action = self.action.unwrap_or(Action::Add);
        let misplaced = [
            (self.outcome.is_some(), Action::Resolve, "`outcome` needs the action `resolve`"),
            (self.reset, Action::Hint, "`reset` needs the action `hint`"),
            (
                given(self.id.clone()).is_some(),
                Action::Override,
                "`id` needs the action `override`",
            ),
        ];
        if let Some((.., message)) = misplaced.iter().find(|(is, own, _)| *is && *own != action) {
            return Err(Failure::new(*message));
        }
        let access = match action {
            Action::Override | Action::Resolve => Access::Update,
            _ => Access::Create,
        };
        let (manager, session) = call.session(self.session.as_deref(), access).await?;
        let thoughts = manager.thoughts();
        let (recorded, conclusion) = match action {
            Action::Add => (thoughts.add(&session, self.thought()?).await?, None),
            Action::Conclude => {
                let concluded = thoughts.conclude(&session, self.thought()?).await?;
                (concluded.answer, Some((concluded.question, concluded.loose_ends)))
            }
            Action::Override => {
                let reason = given(self.reason).or(self.text).unwrap_or_default();
                (thoughts.override_step(&session, step_id(self.id)?, &reason).await?, None)
            }
            Action::Resolve => {
                let outcome = match self.outcome {
                    Some(Ending::Confirmed) => thoughts::Outcome::Confirmed,
                    Some(Ending::Refuted) => thoughts::Outcome::Refuted,
                    Some(Ending::Abandoned) => thoughts::Outcome::Abandoned,
                    None => {
                        return Err(Failure::new(
                            "give `outcome`: confirmed, refuted or abandoned",
                        ));
                    }
                };
                let mut why = self.thought()?;
                if why.text.trim().is_empty() {
                    why.text = given(why.details.reason.take()).unwrap_or(outcome.to_string());
                }
                (thoughts.resolve(&session, outcome, why).await?, None)
            }
            Action::Hint => {
                let hint = thoughts.hint(&session, self.text.as_deref(), self.reset).await?;
                manager.used(&session);
                return Ok(call.reply(Some(&session), |room| HintView::new(room, &hint)));
            }
        };
        manager.used(&session);
        Ok(call
            .reply(Some(&session), |room| RecordedView::new(room, &recorded, conclusion.as_ref())))
    }
}

impl Think {
    fn thought(self) -> Outcome<Thought> {
        let mut thought = Thought::new(self.text.unwrap_or_default());
        (thought.after, thought.revises) = (step_id(self.after)?, step_id(self.revises)?);
        (thought.branch, thought.hypothesis) = (self.branch, self.hypothesis);
        (thought.criteria, thought.question) = (self.criteria, self.question);
        thought.metadata = self.metadata;
        let details = &mut thought.details;
        details.evidence = ids(&self.evidence).map(str::parse).collect::<Result<_, _>>()?;
        details.depends_on = ids(&self.depends_on).map(str::parse).collect::<Result<_, _>>()?;
        (details.confidence, details.reason) = (self.confidence, self.reason);
        (details.concepts, details.preconditions) = (self.concepts, self.preconditions);
        (details.tools, details.context) = (self.tools, self.context);
        details.compression = self.bytes_saved.or(self.tokens_saved).map(|_| {
            Compression::new(self.bytes_saved.unwrap_or(0), self.tokens_saved.unwrap_or(0))
        });
        Ok(thought)
    }
}

fn step_id(text: Option<String>) -> Outcome<Option<StepId>> {
    Ok(given(text).map(|text| text.parse()).transpose()?)
}

/// `e1, e2` in one item is two ids.
pub(super) fn ids(items: &[String]) -> impl Iterator<Item = &str> {
    items.iter().flat_map(|item| item.split(',')).map(str::trim).filter(|id| !id.is_empty())
}
