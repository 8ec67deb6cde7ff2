//! `sessions`: list, open, close and delete the project's sessions.

use manager::Access;
use schemars::JsonSchema;
use serde::Deserialize;

use super::shared;
use crate::failure::{Failure, Outcome};
use crate::reply::Reply;
use crate::tool::{About, Call, Effect, Tool};
use crate::views::{SessionChangeView, SessionListView, StatsView};

const LISTED_SESSIONS: usize = 100;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Sessions {
    /// Default: list
    action: Option<Action>,
    /// ~Name or id
    session: Option<String>,
    /// ~Where the list starts
    offset: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    List,
    Open,
    Close,
    Delete,
    Stats,
}

impl Tool for Sessions {
    const ABOUT: About = About {
        name: "sessions",
        set: None,
        effect: Effect::Erases,
        description: "Manage the project's sessions. close ends a session's runs; delete also \
            erases it; stats lists its runs.",
        positional: &["action", "session"],
        trailing: None,
        aliases: &[],
        examples: &["sessions", "sessions open flaky-checkout", "sessions close"],
    };

    async fn run(self, call: &Call) -> Outcome<Reply> {
        let manager = call.app.manager().await?;
        let named = shared::given(self.session);
        let found = manager.session(named.as_deref(), Access::Read);
        Ok(match self.action.unwrap_or(Action::List) {
            Action::List => {
                let (current, offset) =
                    (call.session_if_any(named.as_deref()).await?, self.offset.unwrap_or(0));
                let list = manager.list_sessions(offset, LISTED_SESSIONS).await?;
                call.reply(current.as_ref(), |room| SessionListView::new(room, &list, offset))
            }
            Action::Open => {
                let session = manager.open_session(named.as_deref()).await?;
                let runs = manager.debugger().live_runs(session.id).await?;
                call.reply(Some(&session), |_| SessionChangeView::new(&session, "active", &runs))
            }
            Action::Close => {
                let session = found.await?;
                let runs = manager.close_session(&session).await?;
                call.reply(Some(&session), |_| SessionChangeView::new(&session, "closed", &runs))
            }
            Action::Delete if named.is_none() => {
                return Err(Failure::new("deleting cannot be undone, so name the `session`"));
            }
            Action::Delete => {
                let session = found.await?;
                let runs = manager.delete_session(&session).await?;
                call.reply(Some(&session), |_| SessionChangeView::new(&session, "deleted", &runs))
            }
            Action::Stats => {
                let session = call.session_if_any(named.as_deref()).await?;
                let own = match &session {
                    Some(session) => Some((session, manager.session_stats(session).await?)),
                    None => None,
                };
                let (total, health) =
                    (manager.list_sessions(0, 0).await?.total, manager.store().health().await?);
                call.reply(session.as_ref(), |room| {
                    StatsView::new(room, own.as_ref(), total, &health)
                })
            }
        })
    }
}
