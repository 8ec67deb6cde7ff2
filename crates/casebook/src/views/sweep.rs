//! The result of `casebook gc`.

use core_store::SessionSummary;
use manager::Sweep;
use serde::Serialize;

use super::counted;
use crate::reply::{Room, Text, View};

#[derive(Serialize)]
pub(crate) struct SweepView {
    dry_run: bool,
    count: usize,
    freed_bytes: Option<u64>,
    sessions: Vec<SweptView>,
}

#[derive(Serialize)]
struct SweptView {
    name: String,
    updated_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    project: Option<String>,
}

impl SweepView {
    pub(crate) fn new(
        room: &Room,
        sweep: &Sweep,
        sessions: &[SessionSummary],
        freed_bytes: Option<u64>,
    ) -> Self {
        let listed = sessions.iter().map(|session| SweptView {
            name: session.name.clone(),
            updated_at: session.updated_at.to_string(),
            project: sweep.all_projects.then(|| session.project.clone()),
        });
        let listed = room.take(90, listed, |session| session.name.len() + 40);
        Self { dry_run: sweep.dry_run, count: sessions.len(), freed_bytes, sessions: listed }
    }
}

impl View for SweepView {
    fn write(&self, text: &mut Text) {
        let verb = if self.dry_run { "would remove" } else { "removed" };
        text.line(0, format!("{verb} {}", counted(self.count as u64, "closed session")));
        for SweptView { name, updated_at, project } in &self.sessions {
            let project = project.as_ref().map(|path| format!(" · {path}")).unwrap_or_default();
            text.line(2, format!("{name} · last written {updated_at}{project}"));
        }
        if self.count > self.sessions.len() {
            text.line(2, format!("… {} more", self.count - self.sessions.len()));
        }
        text.field("freed", self.freed_bytes.map(|bytes| counted(bytes, "byte")));
    }
}
