//! The tools over Streamable HTTP. The server keeps nothing between requests, so any one of a fleet
//! can answer any call.

mod token;

use std::convert::Infallible;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use hyper::{Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;

use self::token::Token;
use crate::app::App;
use crate::failure::{Failure, Outcome};
use crate::mcp::{Server, lines};
use crate::offer::Offer;

const DEFAULT_PORT: &str = "7357";
const MAX_BODY_BYTES: usize = 8 << 20;
const MAX_CONNECTIONS: usize = 512;
/// For a request's head, and again for its body. It also closes idle connections.
const READ_LIMIT: Duration = Duration::from_secs(30);
/// Longer than the longest call.
const DRAIN_LIMIT: Duration = Duration::from_secs(60);
const HEALTH_LIMIT: Duration = Duration::from_secs(3);
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

type Response = hyper::Response<BoxBody<Bytes, Infallible>>;

pub(crate) fn arguments() -> [Arg; 3] {
    let list =
        |name: &'static str| Arg::new(name).long(name).action(ArgAction::Append).requires("http");
    [
        Arg::new("http")
            .long("http")
            .value_name("ADDR")
            .num_args(0..=1)
            .default_missing_value(DEFAULT_PORT)
            .help("Serve HTTP at /mcp instead: a PORT on loopback, or IP:PORT [default: 7357]"),
        list("allow-host")
            .value_name("HOST")
            .help("A name besides loopback by which clients reach the server"),
        list("allow-origin")
            .value_name("ORIGIN")
            .help("A web page's origin, with its port, that may call it"),
    ]
}

struct Site {
    app: Arc<App>,
    token: Token,
    mcp: StreamableHttpService<Arc<Server>, NeverSessionManager>,
}

/// Serves until SIGTERM or SIGINT, and then until the calls in flight have ended.
pub(crate) async fn serve(app: Arc<App>, offer: Offer, matches: &ArgMatches) -> Outcome<()> {
    if !offer.drop_ins.is_empty() {
        return Err(Failure::new(
            "a drop-in set has no `session` argument, so it needs a server of its own: leave out --http",
        ));
    }
    let address =
        parse_address(matches.get_one::<String>("http").map_or(DEFAULT_PORT, String::as_str))?;
    let failed =
        |error: std::io::Error| Failure::new(format!("cannot listen on {address}: {error}"));
    let (token, source) = Token::load(&app.config.debug.state)?;
    let listener = TcpListener::bind(address).await.map_err(failed)?;
    let address = listener.local_addr().map_err(failed)?;
    let mut terminate = signal(SignalKind::terminate()).map_err(failed)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(failed)?;

    let server = Arc::new(Server::new(app.clone(), offer));
    let mcp = StreamableHttpService::new(
        move || Ok(server.clone()),
        Arc::default(),
        config(address, matches),
    );
    let site = Arc::new(Site { app, token, mcp });
    let (connections, graceful) =
        (Arc::new(Semaphore::new(MAX_CONNECTIONS)), GracefulShutdown::new());
    tracing::info!(url = %format!("http://{address}/mcp"), token = %source, "listening");
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
        };
        let Ok((stream, _)) = accepted else {
            // Out of descriptors, most likely, until some connection ends.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let (site, permit) = (site.clone(), connections.clone().try_acquire_owned().ok());
        let has_room = permit.is_some();
        let service = hyper::service::service_fn(move |request| {
            let site = site.clone();
            async move {
                Ok::<_, Infallible>(if has_room { site.answer(request).await } else { busy() })
            }
        });
        let mut http = hyper::server::conn::http1::Builder::new();
        let patience = if has_room { READ_LIMIT } else { Duration::from_secs(1) };
        http.timer(TokioTimer::new()).header_read_timeout(patience).keep_alive(has_room);
        let connection = graceful.watch(http.serve_connection(TokioIo::new(stream), service));
        tokio::spawn(async move { drop((connection.await, permit)) });
    }
    drop(listener);
    tracing::info!("draining");
    let _ = tokio::time::timeout(DRAIN_LIMIT, graceful.shutdown()).await;
    Ok(())
}

impl Site {
    async fn answer(&self, request: Request<Incoming>) -> Response {
        match request.uri().path() {
            "/health" => return self.health().await,
            "/mcp" => {}
            _ => return refusal(StatusCode::NOT_FOUND, "there are only /mcp and /health"),
        }
        if !request
            .headers()
            .get(AUTHORIZATION)
            .is_some_and(|header| self.token.admits(header.as_bytes()))
        {
            let mut response = refusal(
                StatusCode::UNAUTHORIZED,
                "send the server's token as `Authorization: Bearer TOKEN`",
            );
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            return response;
        }
        let too_large = || refusal(StatusCode::PAYLOAD_TOO_LARGE, "a request holds at most 8 MiB");
        let (head, body) = request.into_parts();
        if hyper::body::Body::size_hint(&body).lower() > MAX_BODY_BYTES as u64 {
            return too_large();
        }
        match tokio::time::timeout(READ_LIMIT, Limited::new(body, MAX_BODY_BYTES).collect()).await {
            Ok(Ok(body)) => {
                let body = body.to_bytes();
                if lines::has_too_many_values(&body) {
                    return refusal(StatusCode::PAYLOAD_TOO_LARGE, lines::TOO_MANY_VALUES);
                }
                self.mcp.handle(Request::from_parts(head, Full::new(body))).await
            }
            Ok(Err(error)) if error.is::<LengthLimitError>() => too_large(),
            Ok(Err(_)) => refusal(StatusCode::BAD_REQUEST, "the body was cut off"),
            Err(_) => refusal(StatusCode::REQUEST_TIMEOUT, "the body took over 30 s"),
        }
    }

    /// It needs no token, so it says nothing but whether the store answers.
    async fn health(&self) -> Response {
        let ask = async { Ok::<_, Failure>(self.app.manager().await?.ping().await?) };
        match tokio::time::timeout(HEALTH_LIMIT, ask).await {
            Ok(Ok(())) => reply(StatusCode::OK, &json!({"status": "ok"})),
            _ => reply(
                StatusCode::SERVICE_UNAVAILABLE,
                &json!({"status": "the store does not answer"}),
            ),
        }
    }
}

fn config(address: SocketAddr, matches: &ArgMatches) -> StreamableHttpServerConfig {
    let given = |name: &str| matches.get_many::<String>(name).into_iter().flatten().cloned();
    let own = (!address.ip().is_unspecified()).then(|| address.to_string());
    StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_BODY_BYTES)
        .with_allowed_hosts(
            LOOPBACK.map(String::from).into_iter().chain(own).chain(given("allow-host")),
        )
        .with_allowed_origins(
            LOOPBACK
                .map(|host| format!("http://{host}:*"))
                .into_iter()
                .chain(given("allow-origin")),
        )
}

fn parse_address(text: &str) -> Outcome<SocketAddr> {
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text);
    let local = port.parse().map(|port| SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), port));
    local
        .or_else(|_| text.parse())
        .map_err(|_| Failure::new("--http takes a PORT or IP:PORT, such as 127.0.0.1:7357"))
}

fn busy() -> Response {
    let mut response = refusal(
        StatusCode::SERVICE_UNAVAILABLE,
        "the server has 512 connections, its limit; try again",
    );
    response.headers_mut().insert(RETRY_AFTER, HeaderValue::from(1));
    response
}

fn refusal(status: StatusCode, message: &str) -> Response {
    reply(status, &json!({"error": message}))
}

fn reply(status: StatusCode, body: &serde_json::Value) -> Response {
    let mut response = Response::new(Full::from(body.to_string()).boxed());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
