//! The results of `sessions`.

use std::time::Duration;

use core_store::{Session, StoreHealth, shorten};
use debug_ops::Run;
use manager::{SessionList, SessionStats};
use serde::Serialize;
use serde_json::json;

use super::counted;
use crate::reply::{More, Room, Text, View};

#[derive(Serialize)]
pub(crate) struct SessionListView {
    total: u64,
    sessions: Vec<SessionView>,
    more: Option<More>,
}

#[derive(Serialize)]
struct SessionView {
    name: String,
    id: String,
    state: &'static str,
    events: u64,
    created_at: String,
    updated_at: String,
    #[serde(skip)]
    idle: Duration,
}

impl SessionListView {
    pub(crate) fn new(room: &Room, list: &SessionList, offset: usize) -> Self {
        let sessions = list.sessions.iter().map(|session| SessionView {
            name: session.name.clone(),
            id: session.id.to_string(),
            state: session.state.as_str(),
            events: session.event_count,
            created_at: session.created_at.to_string(),
            updated_at: session.updated_at.to_string(),
            idle: list.now.since(session.updated_at),
        });
        let sessions = room.take(90, sessions, |session| session.name.len() + 50);
        let next = (offset + sessions.len()) as u64;
        let more = room.more(
            list.total.saturating_sub(next),
            "more",
            "sessions",
            &json!({"action": "list", "offset": next}),
        );
        Self { total: list.total, sessions, more }
    }
}

impl View for SessionListView {
    fn write(&self, text: &mut Text) {
        text.line(0, format!("This project has {}", counted(self.total, "session")));
        for SessionView { name, state, events, idle, .. } in &self.sessions {
            text.line(
                2,
                format!(
                    "{name} · {state} · {} · {} ago",
                    counted(*events, "event"),
                    core_store::describe_age(*idle)
                ),
            );
        }
        text.more(2, self.more.as_ref());
    }
}

/// A session that was opened, closed or deleted.
#[derive(Serialize)]
pub(crate) struct SessionChangeView {
    id: String,
    state: &'static str,
    /// Its runs that are live, or were until now.
    runs: Vec<String>,
}

impl SessionChangeView {
    pub(crate) fn new(session: &Session, state: &'static str, runs: &[Run]) -> Self {
        let runs = runs.iter().map(|run| run.id.to_string()).collect();
        Self { id: session.id.to_string(), state, runs }
    }
}

impl View for SessionChangeView {
    fn write(&self, text: &mut Text) {
        text.line(0, format!("Now {}", self.state));
        if !self.runs.is_empty() {
            let title = if self.state == "active" { "live runs" } else { "ended" };
            text.line(0, format!("{title}: {}", self.runs.join(", ")));
        }
    }
}

#[derive(Serialize)]
pub(crate) struct StatsView {
    #[serde(flatten)]
    own: Option<OwnStats>,
    sessions: u64,
    store: StoreView,
}

#[derive(Serialize)]
struct OwnStats {
    id: String,
    state: &'static str,
    events: u64,
    evidence_count: u64,
    run_count: u64,
    runs: Vec<RunView>,
}

#[derive(Serialize)]
struct RunView {
    run: String,
    state: &'static str,
    language: String,
    target: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_code: Option<i64>,
}

#[derive(Serialize)]
struct StoreView {
    backend: String,
    location: String,
    schema_version: u32,
    bytes: u64,
}

impl StatsView {
    pub(crate) fn new(
        room: &Room,
        own: Option<&(&Session, SessionStats)>,
        sessions: u64,
        health: &StoreHealth,
    ) -> Self {
        let run = |run: &Run| RunView {
            run: run.id.to_string(),
            state: run.state().as_str(),
            language: run.language.clone(),
            target: shorten(&room.settings.describe(&run.recipe.target.subject), 200).into_owned(),
            name: run.name.clone(),
            exit_code: run.end.as_ref().and_then(|end| end.exit_code),
        };
        let own = own.map(|(session, stats)| OwnStats {
            id: session.id.to_string(),
            state: session.state.as_str(),
            events: session.event_count,
            evidence_count: stats.evidence_count,
            run_count: stats.run_count,
            runs: room.take(70, stats.runs.iter().map(run), |run| run.target.len() + 40),
        });
        let store = StoreView {
            backend: health.backend.to_string(),
            location: health.location.clone(),
            schema_version: health.schema_version,
            bytes: health.bytes,
        };
        Self { own, sessions, store }
    }
}

impl View for StatsView {
    fn write(&self, text: &mut Text) {
        if let Some(OwnStats { state, events, evidence_count, run_count, runs, .. }) = &self.own {
            let counts = [counted(*events, "event"), counted(*run_count, "run")].join(" · ");
            text.line(0, format!("{state} · {counts} · {evidence_count} evidence"));
            for RunView { run, state, target, name, exit_code, .. } in runs {
                let name = name.iter().map(|name| format!(" ({name})")).collect::<String>();
                let code =
                    exit_code.iter().map(|code| format!(" with code {code}")).collect::<String>();
                text.line(2, format!("{run} {target}{name} · {state}{code}"));
            }
            if let older @ 1.. = run_count.saturating_sub(runs.len() as u64) {
                text.line(2, format!("… and {older} older"));
            }
        }
        let StoreView { backend, location, schema_version, bytes } = &self.store;
        text.line(0, format!("project: {}", counted(self.sessions, "session")));
        text.line(
            0,
            format!("store: {backend} at {location}, schema {schema_version}, {bytes} bytes"),
        );
    }
}
