//! Notes, written files and briefings.

use recovery::{Budget, Dossier, Note, NoteId, NoteKind, Omission, TouchedFile};
use serde::Serialize;
use serde_json::{Value, json};

use super::{counted, one_line, page_of};
use crate::reply::{More, Room, Text, View};

#[derive(Serialize)]
pub(crate) struct NotesView {
    #[serde(skip)]
    title: String,
    notes: Vec<Row>,
    more: Option<More>,
}

#[derive(Serialize)]
struct Row {
    id: NoteId,
    kind: NoteKind,
    text: String,
}

impl NotesView {
    pub(crate) fn written(room: &Room, notes: &[Note]) -> Self {
        Self {
            title: format!("{} stored", counted(notes.len() as u64, "note")),
            notes: rows(room, notes, 60),
            more: None,
        }
    }

    pub(crate) fn stored(room: &Room, notes: &[Note], offset: usize, total: u64) -> Self {
        let notes = rows(room, notes, 400);
        let next = offset + notes.len();
        let rest = json!({"view": "notes", "offset": next});
        let more = room.more(total.saturating_sub(next as u64), "earlier", "recall", &rest);
        Self { title: format!("{}, the latest first", counted(total, "note")), notes, more }
    }
}

fn rows(room: &Room, notes: &[Note], bytes: usize) -> Vec<Row> {
    let row = |note: &Note| Row {
        id: note.id,
        kind: note.kind,
        text: one_line(&note.text().replace('\n', "; "), bytes),
    };
    room.take(90, notes.iter().map(row), |row| row.text.len() + 25)
}

impl View for NotesView {
    fn write(&self, text: &mut Text) {
        text.line(0, &self.title);
        for row in &self.notes {
            text.line(2, format!("{} {}: {}", row.id, row.kind.as_str(), row.text));
        }
        text.more(2, self.more.as_ref());
    }
}

/// One note, paged by bytes.
#[derive(Serialize)]
pub(crate) struct NoteView {
    id: NoteId,
    kind: NoteKind,
    at: String,
    text: String,
    /// A checkpoint as it was given, if it fits.
    value: Option<Value>,
    more: Option<More>,
}

impl NoteView {
    pub(crate) fn new(room: &Room, note: &Note, offset: usize) -> Self {
        let whole = note.text();
        let text = page_of(&whole, offset, room.percent(90));
        let next = offset.saturating_add(text.len());
        let rest = json!({"id": note.id, "offset": next});
        Self {
            id: note.id,
            kind: note.kind,
            at: note.at.to_string(),
            value: (note.kind == NoteKind::Checkpoint && text.len() == whole.len())
                .then(|| note.value.clone()),
            text: text.to_owned(),
            more: room.more(whole.len().saturating_sub(next) as u64, "more bytes", "recall", &rest),
        }
    }
}

impl View for NoteView {
    fn write(&self, text: &mut Text) {
        text.line(0, format!("{} · {}", self.id, self.at));
        text.block(self.kind.as_str(), Some(&self.text));
        text.more(0, self.more.as_ref());
    }
}

#[derive(Serialize)]
pub(crate) struct FilesView {
    total: u64,
    files: Vec<TouchedFile>,
    more: Option<More>,
}

impl FilesView {
    pub(crate) fn new(room: &Room, files: &[TouchedFile], offset: usize, total: u64) -> Self {
        let files = room.take(90, files.iter().cloned(), |file| file.path.len() + 20);
        let next = offset + files.len();
        let rest = json!({"view": "files", "offset": next});
        Self {
            total,
            files,
            more: room.more(total.saturating_sub(next as u64), "more", "recall", &rest),
        }
    }
}

impl View for FilesView {
    fn write(&self, text: &mut Text) {
        text.line(0, format!("{} changed", counted(self.total, "file")));
        for file in &self.files {
            text.line(2, format!("{} · {}", file.path, counted(file.writes, "write")));
        }
        text.more(2, self.more.as_ref());
    }
}

#[derive(Serialize)]
pub(crate) struct BriefingView {
    briefing: String,
    tokens: usize,
    omitted: Vec<Omission>,
}

impl BriefingView {
    pub(crate) fn new(room: &Room, dossier: &Dossier, mut budget: Budget) -> Self {
        budget.bytes = room.percent(100);
        let briefing = dossier.brief(budget, &|tool, arguments| room.hints.call(tool, arguments));
        Self { briefing: briefing.text, tokens: briefing.tokens, omitted: briefing.omitted }
    }
}

impl View for BriefingView {
    fn write(&self, text: &mut Text) {
        self.briefing.lines().for_each(|line| text.line(0, line));
    }
}
