//! The tools over MCP, on standard input and output.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities,
    ServerConfig, Tool,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::sync::mpsc;

use crate::app::App;
use crate::failure::{Failure, Outcome};
use crate::reply::Hints;
use crate::tool::{Call, Definition};
use crate::tools;

const HEARTBEAT: Duration = Duration::from_secs(1);

const INSTRUCTIONS: &str = "casebook is a real debugger. Use it instead of print statements. \
    `debug` runs a program and returns the whole stop in one call: with no breakpoints it stops \
    at a crash, with the locals. Then `inspect` values or `step`. Every stop is stored as \
    evidence in a session that survives this server; after a restart, pass the `session` that \
    results named.";

struct Server {
    app: Arc<App>,
    tools: Vec<Definition>,
}

/// Serves until standard input ends.
pub(crate) async fn serve(app: Arc<App>, tools: Vec<Definition>) -> Outcome<()> {
    let failed =
        |error: &dyn std::error::Error| Failure::new(format!("the MCP connection failed: {error}"));
    match (Server { app, tools }).serve(rmcp::transport::io::stdio_pipes()).await {
        Ok(service) => service.waiting().await.map(drop).map_err(|error| failed(&error)),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(failed(&error)),
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("casebook", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _request: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.tools.iter().map(|tool| {
            let schema = tool.schema.as_object().cloned().unwrap_or_default();
            Tool::new(tool.about.name, tool.about.description, schema)
        });
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = tools::find(&self.tools, &request.name)
            .map_err(|failure| ErrorData::invalid_params(failure.describe(Hints::Mcp), None))?;
        let (sender, messages) = mpsc::channel(16);
        let on_progress = Arc::new(move |message: &str| drop(sender.try_send(message.to_owned())));
        let call = Call { app: self.app.clone(), cancel: context.ct.clone(), on_progress };
        let outcome = tokio::select! {
            outcome = tool.call(request.arguments.unwrap_or_default().into(), &call) => outcome,
            never = send_progress(&context, messages) => match never {},
        };
        Ok(match outcome {
            Ok(reply) => CallToolResult::success(vec![ContentBlock::text(reply.body)]),
            Err(message) => CallToolResult::error(vec![ContentBlock::text(message)]),
        }
        .into())
    }
}

/// If the client asked for progress, passes on each message, and says in between that we wait.
async fn send_progress(
    context: &RequestContext<RoleServer>,
    mut messages: mpsc::Receiver<String>,
) -> std::convert::Infallible {
    let Some(token) = context.meta.get_progress_token() else {
        return std::future::pending().await;
    };
    let mut count = 0.0;
    loop {
        let message = tokio::time::timeout(HEARTBEAT, messages.recv()).await.ok().flatten();
        count += 1.0;
        let progress = ProgressNotificationParam::new(token.clone(), count)
            .with_message(message.unwrap_or_else(|| "waiting for the program".into()));
        // A client that has gone cancels the call by itself.
        let _ = context.peer.notify_progress(progress).await;
    }
}
