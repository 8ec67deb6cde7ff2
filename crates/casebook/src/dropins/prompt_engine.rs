//! The `prompt_engine` tool of claude-prompts.

mod page;

use async_trait::async_trait;
use chain_runs::claude_prompts::{parse_command, parse_verdict, run_selector, verdict_in_response};
use chain_runs::{Blueprint, Run, State, Status, Submission};
use manager::{Access, SessionManager};
use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock, Tool};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::DropIn;
use crate::failure::{Failure, Outcome};
use crate::reply::Hints;
use crate::tool::Call;
use crate::tools::chain::{replacement_warning, session_for, settled};

const DESCRIPTION: &str = "Run a stored prompt, or several in a row. Start with `command`, do what \
    the result asks, then send its `chain_id` with your work as `user_response`, and a \
    `gate_verdict` if it lists a review. Runs and their outputs survive a restart.";

#[derive(Default)]
pub(super) struct PromptEngine;

#[derive(Deserialize)]
struct Input {
    command: Option<String>,
    chain_id: Option<String>,
    user_response: Option<String>,
    gate_verdict: Option<Value>,
    gate_action: Option<String>,
    gates: Option<Vec<Value>>,
    force_restart: Option<bool>,
    options: Option<Map<String, Value>>,
}

#[async_trait]
impl DropIn for PromptEngine {
    fn tools(&self) -> Vec<Tool> {
        let text = |about: &str| json!({"type": "string", "description": about});
        let either = json!([{"type": "string"}, {"type": "object"}]);
        let properties = json!({
            "command": text(r#"Starts a run: >>first key="value" --> >>second :: "criteria""#),
            "chain_id": text("The run to carry on with, such as chain-first#1"),
            "user_response": text("What you made of the current step"),
            "gate_verdict": {"anyOf": either, "description": "GATE_REVIEW: PASS - why, or GATE_REVIEW: FAIL - why"},
            "gate_action": {"type": "string", "enum": ["retry", "skip", "abort"], "description": "For a run whose gate has no attempts left"},
            "gates": {"type": "array", "items": {"anyOf": either}, "description": "With command: gate ids, or {name, description}"},
            "force_restart": {"type": "boolean", "description": "Ends the run of chain_id and starts again"},
            "options": {"type": "object", "description": "With command: further arguments"},
        });
        let schema = json!({"type": "object", "properties": properties});
        let tool =
            json!({"name": "prompt_engine", "description": DESCRIPTION, "inputSchema": schema});
        serde_json::from_value(tool).into_iter().collect()
    }

    async fn call(
        &self,
        _name: &str,
        mut arguments: Map<String, Value>,
        call: &Call,
    ) -> Result<CallToolResult, ErrorData> {
        arguments.retain(|_, value| value.as_str().is_none_or(|text| !text.trim().is_empty()));
        let outcome = match serde_json::from_value::<Input>(arguments.into()) {
            Ok(input) => input.run(call).await,
            Err(error) => Err(Failure::new(format!("MCP error -32602: {error}"))),
        };
        Ok(match outcome {
            Ok(page) => CallToolResult::success(vec![ContentBlock::text(page)]),
            Err(failure) => {
                let message = failure.describe(Hints::Mcp);
                let message = call.app.config.debug.own_masker().text(&message).into_owned();
                CallToolResult::error(vec![ContentBlock::text(core_store::shorten(&message, 4000))])
            }
        })
    }
}

impl Input {
    async fn run(self, call: &Call) -> Outcome<String> {
        let manager = call.app.manager().await?;
        let restarts = self.force_restart == Some(true);
        let answers = self.user_response.is_some()
            || self.gate_verdict.is_some()
            || self.gate_action.is_some();
        if self.command.is_none() && self.gates.as_ref().is_some_and(|gates| !gates.is_empty()) {
            return Err(Failure::new(
                "a run's gates are fixed when it starts; send `gates` with `command`",
            ));
        }
        let named = match &self.chain_id {
            Some(id) => Some(manager.chains().find(&run_selector(id)).await?),
            None => None,
        };
        match named {
            _ if restarts && answers => Err(Failure::new(
                "`force_restart` begins again, so it takes no response, verdict or action",
            )),
            Some(run) if restarts => self.start(call, Some(run)).await,
            Some(run) => Ok(page::of(&self.carry_on(call, manager, &run).await?, None)),
            None if answers => {
                Err(Failure::new("a response, verdict or action needs the `chain_id` of its run"))
            }
            None => self.start(call, None).await,
        }
    }

    /// The run that is `replaced` ends only once the new one has started.
    async fn start(self, call: &Call, replaced: Option<Run>) -> Outcome<String> {
        let config = &call.app.config;
        let (manager, session) = call.session(None, Access::Create).await?;
        let Blueprint { definition, args, .. } = match (&self.command, &replaced) {
            (Some(command), _) => {
                let mut command = parse_command(command).map_err(Failure::new)?;
                if let Some(first) = command.calls.first_mut() {
                    for (name, value) in self.options.unwrap_or_default() {
                        first.args.entry(name).or_insert(value);
                    }
                }
                let gates = self.gates.unwrap_or_default();
                config
                    .catalog
                    .compose(&command, &gates, config.allow_commands)
                    .map_err(Failure::new)?
            }
            (None, Some(run)) => match manager.chains().blueprint(&run.id).await? {
                old if old.definition.has_commands() && !config.allow_commands => {
                    return Err(Failure::new(
                        "this run has a command gate; to restart it, send its `command` too",
                    ));
                }
                old => old,
            },
            (None, None) => {
                return Err(Failure::new(
                    "give a `command` such as `>>ID`, or the `chain_id` of a run",
                ));
            }
        };
        let status = manager.chains().start(&session, definition, args).await?;
        manager.used(&session);
        if let Some(old) = replaced.filter(|run| !run.state.is_final()) {
            manager
                .chains()
                .abort(&old.id, Some(&format!("restarted as {}", status.run.id)))
                .await?;
        }
        let started = manager.chains().blueprint(&status.run.id).await?.definition;
        Ok(page::of(&status, replacement_warning(call, &started)))
    }

    async fn carry_on(self, call: &Call, manager: &SessionManager, run: &Run) -> Outcome<Status> {
        if self.command.is_some() {
            return Err(Failure::new(
                "`command` starts a run and `chain_id` resumes one; leave one out, or set `force_restart`",
            ));
        }
        let chains = manager.chains();
        let mut submission = Submission::default();
        submission.review =
            self.gate_verdict.as_ref().map(parse_verdict).transpose().map_err(Failure::new)?;
        match self.user_response.as_deref().and_then(verdict_in_response) {
            Some(review) => drop(submission.review.get_or_insert(review)),
            None => submission.output = self.user_response,
        }
        let submits = submission.output.is_some() || submission.review.is_some();
        let action = self.gate_action.map(|action| action.trim().to_lowercase());
        session_for(call, None, run, !submits && action.is_none()).await?;
        let status = match action.as_deref() {
            Some("abort") => chains.abort(&run.id, None).await?,
            Some("skip") if submits => {
                return Err(Failure::new("`skip` goes on with the stored response; send it alone"));
            }
            Some("skip") => chains.skip(&run.id, "gate_action was skip").await?,
            Some("retry") if submits => {
                chains.retry(&run.id, None).await?;
                chains.submit(&run.id, submission).await?
            }
            Some("retry") => chains.retry(&run.id, None).await?,
            Some(_) => return Err(Failure::new("`gate_action` must be retry, skip or abort")),
            None if !submits => chains.resume(&run.id).await?,
            None if run.state == State::Blocked => {
                return Err(Failure::new(
                    "a gate has no attempts left; send `gate_action`: retry, skip or abort",
                ));
            }
            None if submission.output.is_none()
                && chains.exchange(&run.id, run.step).await?.output.is_none() =>
            {
                return Err(Failure::new(format!(
                    "step {} has no output to judge; send it as `user_response`",
                    run.step
                )));
            }
            None => chains.submit(&run.id, submission).await?,
        };
        settled(call, manager, status, call.wait_limit(None)).await
    }
}
