//! The one definition of a tool, from which its schema, subcommand and reference page all come.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use core_store::Session;
use debug_ops::Wait;
use manager::{Access, SessionManager};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::app::{App, Front};
use crate::failure::{Failure, Outcome};
use crate::reply::{self, Reply, Room, View};
use crate::{arguments, schema};

/// Hosts give up on a call after about a minute.
const MAX_MCP_WAIT: Duration = Duration::from_secs(45);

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
        let outcome = match (self.run)(&self.schema, arguments.clone(), call).await {
            Err(Failure { lost_race: true, .. }) => (self.run)(&self.schema, arguments, call).await,
            outcome => outcome,
        };
        tracing::debug!(tool = self.about.name, ok = outcome.is_ok(), "call");
        outcome.map_err(|failure| reply::error(&call.app, &failure))
    }
}

/// The circumstances of one call.
pub(crate) struct Call {
    pub(crate) app: Arc<App>,
    pub(crate) cancel: CancellationToken,
    pub(crate) on_progress: Arc<dyn Fn(&str) + Send + Sync>,
}

impl Call {
    pub(crate) async fn session(
        &self,
        selector: Option<&str>,
        access: Access,
    ) -> Outcome<(&SessionManager, Session)> {
        let manager = self.app.manager().await?;
        let session = manager.session(selector, access).await?;
        if !session.is_draft() {
            manager.used(&session);
        }
        Ok((manager, session))
    }

    pub(crate) fn wait(&self, wait_ms: Option<u64>) -> Wait {
        let limit = wait_ms.map_or(self.app.config.wait, Duration::from_millis);
        let mut wait = Wait::up_to(match self.app.front {
            Front::Mcp => limit.min(MAX_MCP_WAIT),
            Front::Cli => limit,
        });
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
        reply::fit(&self.app, session.map(|session| session.name.as_str()), view)
    }
}
