//! The one definition of a tool, from which its schema, subcommand and reference page all come.

use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use core_store::{Session, SessionId};
use debug_ops::{RunId, Wait};
use manager::{Access, Error, SessionManager};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::app::{App, Front};
use crate::failure::{Failure, Outcome};
use crate::order::{After, Place, Subject};
use crate::reply::{self, Reply, Room, View};
use crate::turn::Turn;
use crate::{arguments, config, schema};

/// Hosts give up on a call after about a minute.
const MAX_MCP_WAIT: Duration = Duration::from_secs(45);

/// How long, and how often, a call looks for the session that another call is opening.
const TURN_LIMIT: Duration = Duration::from_secs(20);
const TURN_POLL: Duration = Duration::from_millis(10);

/// A tool. The type is its arguments, and their doc comments are what callers read.
pub(crate) trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    const ABOUT: About;

    fn run(self, call: &Call) -> impl Future<Output = Outcome<Reply>> + Send;
}

/// What there is to say about a tool besides its arguments.
#[derive(Clone, Copy)]
pub(crate) struct About {
    pub(crate) name: &'static str,
    /// The set that `--tools` knows it by; `None` if it is always offered.
    pub(crate) set: Option<&'static str>,
    pub(crate) effect: Effect,
    /// Its first sentence stands alone in lists.
    pub(crate) description: &'static str,
    /// The arguments that the command line takes without a flag, in order.
    pub(crate) positional: &'static [&'static str],
    /// The argument that takes everything after `--`.
    pub(crate) trailing: Option<&'static str>,
    /// Further flags, each with its argument. A single letter is a short flag.
    pub(crate) aliases: &'static [(&'static str, &'static str)],
    /// Command lines, without the leading `casebook`.
    pub(crate) examples: &'static [&'static str],
}

/// The most that a call can do. Hosts decide by it whether to ask the user first.
#[derive(Clone, Copy)]
pub(crate) enum Effect {
    Reads,
    /// Adds to the store, and loses nothing.
    Records,
    /// Can erase what is stored.
    Erases,
    /// Runs a program, or evaluates an expression in one, which can do anything.
    Runs,
}

type Running<'a> = Pin<Box<dyn Future<Output = Outcome<Reply>> + Send + 'a>>;

/// A [`Tool`] with its type erased.
pub(crate) struct Definition {
    pub(crate) about: About,
    pub(crate) schema: Value,
    run: for<'a> fn(&'a Value, Value, &'a Call) -> Running<'a>,
}

impl Definition {
    pub(crate) fn of<T: Tool>() -> Self {
        Self {
            about: T::ABOUT,
            schema: schema::of::<T>(),
            run: |schema, given, call| {
                Box::pin(async move { arguments::parse::<T>(schema, given)?.run(call).await })
            },
        }
    }

    /// The reply, or the text of the error.
    pub(crate) async fn call(&self, arguments: Value, call: &Call) -> Result<Reply, String> {
        let start = Instant::now();
        let outcome = match (self.run)(&self.schema, arguments.clone(), call).await {
            Err(Failure { lost_race: true, .. }) => (self.run)(&self.schema, arguments, call).await,
            outcome => outcome,
        };
        call.app.announce_session().await;
        let session =
            outcome.as_ref().ok().and_then(|reply| reply.session).map(tracing::field::display);
        let ms = start.elapsed().as_millis() as u64;
        tracing::info!(tool = self.about.name, session, ok = outcome.is_ok(), ms, "call");
        outcome.map_err(|failure| reply::error(&call.app, &failure))
    }
}

/// The circumstances of one call.
#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) app: Arc<App>,
    pub(crate) cancel: CancellationToken,
    pub(crate) on_progress: Arc<dyn Fn(&str) + Send + Sync>,
    pub(crate) place: Arc<Place>,
}

impl Call {
    pub(crate) async fn session(
        &self,
        selector: Option<&str>,
        access: Access,
    ) -> Outcome<(&SessionManager, Session)> {
        let manager = self.app.manager().await?;
        let session = manager.session(selector, access).await?;
        match access {
            _ if session.is_draft() => {}
            Access::Read => manager.looked_at(&session),
            _ => manager.used(&session),
        }
        Ok((manager, session))
    }

    /// The session of a call that is of use without one, unless it names one that is not there.
    pub(crate) async fn session_if_any(&self, selector: Option<&str>) -> Outcome<Option<Session>> {
        let is_named = selector.is_some_and(|name| !name.trim().is_empty());
        match self.app.manager().await?.session(selector, Access::Read).await {
            Err(Error::NoSession { .. } | Error::UnknownSession(_)) if !is_named => Ok(None),
            found => Ok(Some(found?)),
        }
    }

    /// The session for a call that runs a program before it stores anything. Such calls take
    /// turns to open a session, because the loser of that race would run its program twice.
    pub(crate) async fn session_to_add_to(
        &self,
        selector: Option<&str>,
    ) -> Outcome<(&SessionManager, Session, Option<Turn>)> {
        let named = selector.map(str::to_owned).or_else(|| config::var("CASEBOOK_SESSION"));
        // A server's unnamed session is its own.
        let is_shared =
            self.app.is_durable() && (selector.is_some() || self.app.front == Front::Cli);
        let deadline = Instant::now() + TURN_LIMIT;
        let mut turn = None;
        loop {
            let (manager, session) = self.session(selector, Access::Create).await?;
            let is_late = self.cancel.is_cancelled() || Instant::now() >= deadline;
            if !is_shared || !session.is_draft() || turn.is_some() || is_late {
                return Ok((manager, session, turn));
            }
            turn = Turn::try_take(&self.app.config.debug, named.as_deref().unwrap_or_default());
            if turn.is_none() {
                self.place.let_others_pass();
                tokio::time::sleep(TURN_POLL).await;
            }
        }
    }

    /// The session and id of a run, or of the latest, once the earlier calls to it allow.
    pub(crate) async fn run_in_turn(
        &self,
        (selector, id): (Option<&str>, Option<RunId>),
        access: Access,
        after: After,
    ) -> Outcome<(&SessionManager, Session, RunId)> {
        self.place.join(None)?;
        let (manager, session, latest) = loop {
            let launches = self.place.earlier_launches();
            let found = async {
                let (manager, session) = self.session(selector, access).await?;
                let latest = manager.debugger().run(&session, None).await?.id();
                Outcome::Ok((manager, session, latest))
            };
            let found = found.await;
            // A launch gets its id once the program has started, and then waits for it to stop.
            let is_awaited = |&(theirs, last): &(SessionId, Option<RunId>)| match &found {
                Ok((_, session, latest)) => {
                    let may_make_it = session.id == theirs && (id.is_none() || id > last);
                    may_make_it && (after == After::End || Some(*latest) == last)
                }
                Err(_) => true,
            };
            if !launches.iter().any(is_awaited) {
                break found?;
            }
            self.place.pause().await?;
        };
        let id = id.unwrap_or(latest);
        self.place.follow(Subject::Run(session.id, id), after).await?;
        Ok((manager, session, id))
    }

    pub(crate) fn wait_limit(&self, wait_ms: Option<u64>) -> Duration {
        let limit = wait_ms.map_or(self.app.config.wait, Duration::from_millis);
        match self.app.front {
            Front::Mcp => limit.min(MAX_MCP_WAIT),
            Front::Cli => limit,
        }
    }

    /// For a wait that is about to begin, and that later calls need not sit out.
    pub(crate) fn wait(&self, wait_ms: Option<u64>) -> Wait {
        self.place.let_others_pass();
        let mut wait = Wait::up_to(self.wait_limit(wait_ms));
        if self.app.front == Front::Mcp {
            wait.build_limit = MAX_MCP_WAIT;
        }
        wait.cancel = self.cancel.clone();
        wait.on_progress = Some(self.on_progress.clone());
        wait
    }

    /// The fullest form of a view that is within the size limit.
    pub(crate) fn reply<V: View>(
        &self,
        session: Option<&Session>,
        view: impl Fn(&Room) -> V,
    ) -> Reply {
        let reply = reply::fit(&self.app, session.map(|session| session.name.as_str()), view);
        Reply { session: session.map(|session| session.id), ..reply }
    }
}
