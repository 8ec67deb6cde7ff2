//! The tools over MCP, on standard input and output.

mod callers;
mod library;
pub(crate) mod lines;
mod listing;
mod resources;

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, GetPromptRequestParams,
    GetPromptResponse, GetPromptResult, Implementation, ListPromptsResult,
    ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
    ProgressNotificationParam, Prompt, PromptMessage, ReadResourceRequestParams,
    ReadResourceResponse, ReadResourceResult, ResourceContents, Role, ServerCapabilities,
    ServerConfig, SubscribeRequestParams, UnsubscribeRequestParams,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::io::{AsyncRead, ReadBuf};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use self::callers::Callers;
use self::lines::Lines;
use self::resources::Resources;
use crate::app::App;
use crate::dropins::{DropIn, FixedPrompt};
use crate::failure::{Failure, Outcome};
use crate::offer::Offer;
use crate::order::{Order, Place};
use crate::reply::Hints;
use crate::tool::{Call, Definition};
use crate::{prompts, reply, tools};

const HEARTBEAT: Duration = Duration::from_secs(1);

/// How long calls in flight get once input has ended. The MCP library would give them 5 s, and
/// programs must be gone within 2.
const LAST_CALLS_LIMIT: Duration = Duration::from_secs(1);

/// Some hosts show only the first line.
const INSTRUCTIONS: &str = "Use casebook for a failing test, a crash, a wrong value or a hang (start \
    with `why`), and to pick up work after a restart or a compaction (`resume`).
\
    It is a real debugger, so use it instead of print statements; each of these answers in one call. A failing test or a crash: \
    `why`, and then edit. A wrong value: `why` with `value`, or `at` and `expression`. A hang: `debug`, \
    with no breakpoints. To look closer: `trace` a function, or `probe` a line with `expect`. After a fix: `probe` with `recheck`.
\
    Its memory survives a crash. Call `resume` when you start on work that may have been begun \
    before. `note` the goal, the plan and each correction by the user as they come.
\
    What is seen is stored as evidence (e1). Cite it in `think`, which checks it. `chain` with \
    fix-bug enforces reproduce, diagnose, fix. `recall` reads back or searches anything stored.";

pub(crate) struct Server {
    app: Arc<App>,
    callers: Callers,
    tools: Vec<Definition>,
    drop_ins: Vec<Arc<dyn DropIn>>,
    resources: Resources,
    /// `None` over HTTP, where requests have no order and come from many clients.
    order: Option<Arc<Order>>,
}

/// Serves until standard input ends.
pub(crate) async fn serve(app: Arc<App>, offer: Offer) -> Outcome<()> {
    let failed =
        |error: &dyn std::error::Error| Failure::new(format!("the MCP connection failed: {error}"));
    let (reader, output) = rmcp::transport::io::stdio_pipes();
    let ended = CancellationToken::new();
    let input = Input { reader, ended: ended.clone() };
    let stands_in = !offer.drop_ins.is_empty();
    let serving = async {
        match (Server { order: Some(Arc::default()), ..Server::new(app, offer) })
            .serve(Lines::new(input, output))
            .await
        {
            Ok(service) => service.waiting().await.map(drop).map_err(|error| failed(&error)),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(failed(&error)),
        }
    };
    let abandoned = async {
        ended.cancelled().await;
        tokio::time::sleep(LAST_CALLS_LIMIT).await;
    };
    tokio::select! {
        outcome = serving => outcome,
        () = abandoned => Ok(()),
        // The peers take these signals for a request to leave, and exit with code 0.
        Some(()) = asked_to_leave(), if stands_in => Ok(()),
    }
}

async fn asked_to_leave() -> Option<()> {
    let mut terminate = signal(SignalKind::terminate()).ok()?;
    let mut interrupt = signal(SignalKind::interrupt()).ok()?;
    tokio::select! {
        asked = terminate.recv() => asked,
        asked = interrupt.recv() => asked,
    }
}

/// A reader that tells when it has ended.
struct Input<R> {
    reader: R,
    ended: CancellationToken,
}

impl<R: AsyncRead + Unpin> AsyncRead for Input<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<std::io::Result<()>> {
        let room = buffer.remaining();
        let outcome = ready!(Pin::new(&mut self.reader).poll_read(context, buffer));
        if room > 0 && buffer.remaining() == room {
            self.ended.cancel();
        }
        Poll::Ready(outcome)
    }
}

impl Server {
    pub(crate) fn new(app: Arc<App>, Offer { tools, drop_ins }: Offer) -> Self {
        let drop_ins: Vec<Arc<dyn DropIn>> = drop_ins.into_iter().map(Arc::from).collect();
        let callers = Callers::new(app.clone());
        Self {
            resources: Resources::new(app.clone(), &drop_ins),
            app,
            callers,
            tools,
            drop_ins,
            order: None,
        }
    }

    async fn answer(
        &self,
        request: CallToolRequestParams,
        call: &Call,
    ) -> Result<CallToolResult, ErrorData> {
        let (name, arguments) = (&*request.name, request.arguments.unwrap_or_default());
        let has_tool = |set: &&Arc<dyn DropIn>| set.tools().iter().any(|tool| tool.name == name);
        if let Some(set) = self.drop_ins.iter().find(has_tool) {
            let result = set.call(name, arguments, call).await;
            call.app.announce_session().await;
            return result;
        }
        let tool = tools::find(&self.tools, name).map_err(|failure| {
            let peers = self.drop_ins.iter().find_map(|set| set.unknown_tool(name));
            peers.unwrap_or_else(|| ErrorData::invalid_params(failure.describe(Hints::Mcp), None))
        })?;
        Ok(match tool.call(arguments.into(), call).await {
            Ok(reply) => CallToolResult::success(vec![ContentBlock::text(reply.body)]),
            Err(message) => CallToolResult::error(vec![ContentBlock::text(message)]),
        })
    }

    fn fixed_prompts(&self) -> impl Iterator<Item = &'static FixedPrompt> {
        self.drop_ins.iter().flat_map(|set| set.prompts())
    }

    /// The chains, if the tool that runs them is offered.
    fn catalog(&self) -> Option<&chain_runs::Catalog> {
        self.tools.iter().any(|tool| tool.about.name == "chain").then_some(&self.app.config.catalog)
    }
}

// The library copies the largest of these futures a dozen times a request, so large parts are boxed.
impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let usual = ServerCapabilities::builder().enable_prompts().enable_tools();
        let capabilities = match self.resources.are_offered() {
            true => usual
                .enable_resources()
                .enable_resources_subscribe()
                .enable_resources_list_changed()
                .build(),
            false if self.tools.is_empty() => usual.build(),
            false => usual.enable_resources().build(),
        };
        let own = (!self.tools.is_empty()).then_some(INSTRUCTIONS);
        let peers = self.drop_ins.iter().filter_map(|set| set.instructions());
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("casebook", env!("CARGO_PKG_VERSION")))
            .with_instructions(own.into_iter().chain(peers).collect::<Vec<_>>().join("\n"))
    }

    async fn list_resources(
        &self,
        _request: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let mut resources = self.resources.list();
        if !self.tools.is_empty() {
            let own = Box::pin(library::list(&self.callers.latest())).await;
            resources.extend(own.map_err(|failure| {
                ErrorData::internal_error(reply::error(&self.app, &failure), None)
            })?);
        }
        Ok(ListResourcesResult::with_all_items(resources))
    }

    async fn list_resource_templates(
        &self,
        _request: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        match self.tools.is_empty() {
            true => Err(ErrorData::method_not_found::<
                rmcp::model::ListResourceTemplatesRequestMethod,
            >()),
            false => Ok(ListResourceTemplatesResult::with_all_items(library::templates())),
        }
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        // The protocol asks for the URI in a refusal, but the peer of the drop-in set gives none.
        let data = (!self.tools.is_empty())
            .then(|| serde_json::json!({"uri": core_store::shorten(&request.uri, 4096)}));
        let text =
            match request.uri.strip_prefix(library::ROOT).filter(|_| !self.tools.is_empty()) {
                Some(path) => Box::pin(library::read(&self.callers.latest(), path)).await.map_err(
                    |failure| ErrorData::invalid_params(reply::error(&self.app, &failure), data),
                )?,
                None => {
                    let read = self.resources.read(&request.uri).await;
                    read.map_err(|error| ErrorData::new(error.code, error.message, data))?
                }
            };
        Ok(ReadResourceResult::new(vec![ResourceContents::text(text, request.uri)]).into())
    }

    async fn subscribe(
        &self,
        request: SubscribeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.resources.subscribe(request.uri, context.peer).await
    }

    async fn unsubscribe(
        &self,
        request: UnsubscribeRequestParams,
        _context: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.resources.unsubscribe(&request.uri);
        Ok(())
    }

    async fn list_tools(
        &self,
        _request: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.tools.iter().map(listing::entry);
        Ok(ListToolsResult::with_all_items(
            tools.chain(self.drop_ins.iter().flat_map(|set| set.tools())).collect(),
        ))
    }

    async fn list_prompts(
        &self,
        _request: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        let chains = self.catalog().into_iter().flat_map(|catalog| catalog.load().entries);
        let fixed =
            self.fixed_prompts().map(|one| Prompt::new(one.name, Some(one.description), None));
        Ok(ListPromptsResult::with_all_items(
            chains.map(|one| prompts::describe(&one.definition)).chain(fixed).collect(),
        ))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _context: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        if let Some(fixed) = self.fixed_prompts().find(|one| one.name == request.name) {
            let mut prompt =
                GetPromptResult::new(vec![PromptMessage::new_text(Role::User, fixed.text)]);
            prompt.description = Some(fixed.description.to_owned());
            return Ok(prompt.into());
        }
        let catalog = self
            .catalog()
            .ok_or_else(|| "there is no such prompt, and this server offers no chains".to_owned());
        let chain = catalog
            .and_then(|catalog| catalog.find(&request.name).map_err(|error| error.to_string()));
        let prompt =
            chain.and_then(|chain| prompts::get(&chain, request.arguments.unwrap_or_default()));
        let code = if self.tools.is_empty() { "MCP error -32602: " } else { "" };
        prompt
            .map(Into::into)
            .map_err(|message| ErrorData::invalid_params(format!("{code}{message}"), None))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (sender, messages) = mpsc::channel(16);
        let on_progress = Arc::new(move |message: &str| drop(sender.try_send(message.to_owned())));
        let app = self.callers.of_call(&request, &context.meta);
        let resources = self.resources.list();
        let in_turn = Box::pin(async {
            let place = Arc::new(match &self.order {
                Some(order) => order.enter(&context.ct).await.map_err(|failure| {
                    ErrorData::invalid_request(failure.describe(Hints::Mcp), None)
                })?,
                None => Place::default(),
            });
            let _leaving = place.leaving();
            let call = Call { app, cancel: context.ct.clone(), on_progress, place: place.clone() };
            self.answer(request, &call).await
        });
        let outcome = tokio::select! {
            outcome = in_turn => outcome.map(Into::into),
            never = send_progress(&context, messages) => match never {},
        };
        if resources != self.resources.list() {
            // A client that has gone needs no news.
            let _ = context.peer.notify_resource_list_changed().await;
        }
        outcome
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
