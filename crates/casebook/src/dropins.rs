//! Tool sets that stand in for other servers. Each only translates its peer's contract onto the
//! manager, and answers in that peer's form, not in ours.

mod sequential_thinking;

use async_trait::async_trait;
use rmcp::ErrorData;
use rmcp::model::{CallToolResult, Tool};
use serde_json::{Map, Value};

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
}

type Make = fn() -> Box<dyn DropIn>;

/// Each set by the name that `--tools` knows it by.
pub(crate) const SETS: &[(&str, Make)] =
    &[("sequential-thinking", || Box::<sequential_thinking::SequentialThinking>::default())];
