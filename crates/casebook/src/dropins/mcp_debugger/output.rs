//! A session's output, as a tool and as a resource.

use core_store::mask::is_masked;
use debug_ops::Stream;
use rmcp::model::Resource;
use serde_json::json;

use super::Request;
use super::answer::{Answer, only_if};
use super::inspection::redaction;
use super::session::DebugSession;

const MAX_ENTRIES: i64 = 1000;

impl Request<'_> {
    pub(super) async fn output(&self, session: &DebugSession) -> Answer {
        let since = self.arguments.number("since")?.unwrap_or(0).max(0).unsigned_abs();
        let limit = self.arguments.number("limit")?.unwrap_or(100).clamp(1, MAX_ENTRIES);
        session.refresh(self.debugger).await?;
        let page = session.transcript(self.debugger, since, limit as usize).await?;
        let entries = page.entries.iter().map(|entry| {
            // The peer's real debuggers report a logpoint's message as standard output.
            let is_logged = entry.stream == Stream::Console && session.language.id != "mock";
            let category = if is_logged { Stream::Stdout } else { entry.stream };
            json!({
                "seq": entry.number, "category": category, "output": entry.text,
                "timestamp": entry.at.as_millis(), "truncated": only_if(entry.is_cut),
                "redacted": only_if(is_masked(&entry.text)),
            })
        });
        let next = page.entries.back().map_or(since, |last| last.number);
        Ok(json!({
            "sessionId": session.id, "entries": entries.collect::<Vec<_>>(), "nextSince": next,
            "hasMore": next < page.total, "dropped": page.dropped(),
            "redaction": redaction(page.entries.iter().map(|entry| &*entry.text)),
        }))
    }
}

pub(super) fn uri(session: &DebugSession) -> String {
    format!("debug://sessions/{}/output", session.id)
}

pub(super) fn resource(session: &DebugSession) -> Option<Resource> {
    let resource = json!({
        "uri": uri(session), "name": format!("Output of {}", session.name), "mimeType": "text/plain",
        "description": format!("What the {} program has printed", session.language.id),
    });
    serde_json::from_value(resource).ok()
}
