//! The `sequentialthinking` tool of `@modelcontextprotocol/server-sequential-thinking`.

mod input;

use std::collections::HashMap;

use async_trait::async_trait;
use core_store::SessionId;
use manager::Access;
use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock, Tool};
use serde_json::{Map, Value, json};
use thoughts::{StepId, Thought};
use tokio::sync::Mutex;

use self::input::Input;
use super::DropIn;
use crate::failure::Outcome;
use crate::reply::Hints;
use crate::tool::Call;

const DESCRIPTION: &str = "Think a problem through one numbered thought at a time. You may change \
    the expected total, revise an earlier thought or branch from one. Set nextThoughtNeeded to false \
    when you have the answer. Each thought is stored, and survives a restart.";

/// The peer counts and lists over the life of its process.
#[derive(Default)]
pub(super) struct SequentialThinking(Mutex<History>);

#[derive(Default)]
struct History {
    length: u64,
    branches: Vec<String>,
    /// The latest step that was given each number, in each session.
    steps: HashMap<(SessionId, u64), StepId>,
}

#[async_trait]
impl DropIn for SequentialThinking {
    fn tools(&self) -> Vec<Tool> {
        let number = json!({"type": "number"});
        let result = json!({
            "thoughtNumber": number, "totalThoughts": number, "nextThoughtNeeded": {"type": "boolean"},
            "branches": {"type": "array", "items": {"type": "string"}}, "thoughtHistoryLength": number,
        });
        let required: Vec<_> = result.as_object().into_iter().flat_map(Map::keys).collect();
        let tool = json!({
            "name": "sequentialthinking",
            "title": "Sequential Thinking",
            "description": DESCRIPTION,
            "inputSchema": input::schema(),
            "outputSchema": {"type": "object", "properties": result, "required": required, "additionalProperties": false},
            // Users' permission rules rest on these, and it changes nothing but casebook's own log.
            "annotations": {
                "readOnlyHint": true, "idempotentHint": true, "destructiveHint": false, "openWorldHint": false,
            },
        });
        serde_json::from_value(tool).into_iter().collect()
    }

    async fn call(
        &self,
        _name: &str,
        arguments: Map<String, Value>,
        call: &Call,
    ) -> Result<CallToolResult, ErrorData> {
        let failed = |text: String| Ok(CallToolResult::error(vec![ContentBlock::text(text)]));
        let input = match Input::read(&arguments) {
            Ok(input) => input,
            Err(fault) => return failed(format!("MCP error -32602: {fault}")),
        };
        let mut history = self.0.lock().await;
        if let Err(failure) = history.add(&input, call).await {
            return failed(format!(
                "{:#}",
                json!({"error": failure.describe(Hints::Mcp), "status": "failed"})
            ));
        }
        let state = json!({
            "thoughtNumber": input.number,
            "totalThoughts": input.total.max(input.number),
            "nextThoughtNeeded": input.goes_on,
            "branches": history.branches,
            "thoughtHistoryLength": history.length,
        });
        let mut result = CallToolResult::success(vec![ContentBlock::text(format!("{state:#}"))]);
        (result.structured_content, result.is_error) = (Some(state), None);
        Ok(result)
    }
}

impl History {
    async fn add(&mut self, input: &Input, call: &Call) -> Outcome<()> {
        let (manager, session) = call.session(None, Access::Create).await?;
        let known = |number: Option<u64>| self.steps.get(&(session.id, number?)).copied();
        let mut plain =
            Thought::new(if input.text.trim().is_empty() { "(empty)" } else { &input.text });
        // This tool has no way to revise or override a step that fails.
        plain.skips_checks = true;
        plain.branch = Some(thoughts::MAIN.into());
        let mut linked = plain.clone();
        linked.revises = known(input.revises);
        if let Some(name) = &input.branch {
            linked.after = known(input.branch_from).filter(|_| !self.branches.contains(name));
            linked.branch = Some(name.clone());
        }
        // The peer accepts any link, so one that the log refuses is dropped and the thought is kept.
        let recorded = match manager.thoughts().add(&session, linked).await {
            Err(thoughts::Error::Invalid(_) | thoughts::Error::NotFound(_)) => {
                manager.thoughts().add(&session, plain).await?
            }
            recorded => recorded?,
        };
        manager.used(&session);
        self.steps.insert((session.id, input.number), recorded.reading.step.id);
        self.length += 1;
        let opened = input
            .branch
            .as_ref()
            .filter(|name| input.branch_from.is_some() && !self.branches.contains(name));
        self.branches.extend(opened.cloned());
        // The peer lists the keys of a JavaScript object, where array indexes come first.
        self.branches.sort_by_key(|name| {
            name.parse::<u32>().ok().filter(|index| index.to_string() == *name).unwrap_or(u32::MAX)
        });
        Ok(())
    }
}
