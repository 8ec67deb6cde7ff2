//! Tool sets that stand in for other servers. Each only translates its peer's contract onto the
//! manager, and answers in that peer's form, not in ours.

mod mcp_debugger;
mod prompt_engine;
mod sequential_thinking;

use async_trait::async_trait;
use rmcp::ErrorData;
use rmcp::model::{CallToolResult, Resource, Tool};
use serde_json::{Map, Value};

use crate::app::App;
use crate::config::Config;
use crate::tool::Call;

#[async_trait]
pub(crate) trait DropIn: Send + Sync {
    fn tools(&self) -> Vec<Tool>;

    /// `name` is that of one of its tools.
    async fn call(
        &self,
        name: &str,
        arguments: Map<String, Value>,
        call: &Call,
    ) -> Result<CallToolResult, ErrorData>;

    /// Applies the peer's own environment variables.
    fn configure(&self, _config: &mut Config) {}

    fn instructions(&self) -> Option<&'static str> {
        None
    }

    /// The peer's error for a tool that nobody offers.
    fn unknown_tool(&self, _name: &str) -> Option<ErrorData> {
        None
    }

    fn prompts(&self) -> &'static [FixedPrompt] {
        &[]
    }

    /// `None` if it never has any.
    fn resources(&self) -> Option<Vec<Resource>> {
        None
    }

    async fn read_resource(&self, _uri: &str, _app: &App) -> Option<String> {
        None
    }

    /// Changes whenever the resource does; `None` once it has gone.
    async fn resource_version(&self, _uri: &str, _app: &App) -> Option<(u64, u64)> {
        None
    }
}

/// A prompt with no arguments and one message.
pub(crate) struct FixedPrompt {
    pub(crate) name: &'static str,
    pub(crate) description: &'static str,
    pub(crate) text: &'static str,
}

type Make = fn() -> Box<dyn DropIn>;

/// Each set by the name that `--tools` knows it by.
pub(crate) const SETS: &[(&str, Make)] = &[
    ("prompt-engine", || Box::<prompt_engine::PromptEngine>::default()),
    ("mcp-debugger", || Box::<mcp_debugger::McpDebugger>::default()),
    ("sequential-thinking", || Box::<sequential_thinking::SequentialThinking>::default()),
];
