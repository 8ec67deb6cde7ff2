//! `note`: record what must outlive the agent's context.

use core_store::Session;
use manager::{Access, SessionManager};
use recovery::Entry;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::shared::given;
use crate::app::Front;
use crate::failure::{Failure, Outcome};
use crate::reply::Reply;
use crate::tool::{About, Call, Effect, Tool};
use crate::views::{FilesView, NoteView, NotesView};

const LISTED: usize = 200;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Note {
    /// ~What the work is for
    goal: Option<String>,
    /// ~The steps to take, in place of the plan so far
    #[serde(default)]
    plan: Vec<String>,
    /// ~A choice that was made, and why
    #[serde(default)]
    decision: Vec<String>,
    /// By the user
    #[serde(default)]
    correction: Vec<String>,
    /// Work, or a plan item's number
    #[serde(default)]
    done: Vec<String>,
    /// Any JSON
    checkpoint: Option<Value>,
    /// ~Name or id
    session: Option<String>,
}

impl Tool for Note {
    const ABOUT: About = About {
        name: "note",
        set: Some("recovery"),
        effect: Effect::Records,
        description: "Record what must survive a crash or a compaction.",
        positional: &[],
        trailing: None,
        aliases: &[],
        examples: &[
            "note --goal 'Coupons work in any letter case' --plan Reproduce --plan Fix",
            "note --done 1 --correction 'Leave the database alone'",
            "note --checkpoint '{\"orders_checked\": 120}'",
        ],
    };

    async fn run(self, call: &Call) -> Outcome<Reply> {
        let texts = |items: Vec<String>| items.into_iter().filter(|item| !item.trim().is_empty());
        let plan: Vec<_> =
            self.plan.iter().flat_map(|item| item.lines()).map(without_marker).collect();
        let plan: Vec<_> = texts(plan).collect();
        let mut entries: Vec<_> = given(self.goal).map(Entry::Goal).into_iter().collect();
        entries.extend((!plan.is_empty()).then_some(Entry::Plan(plan)));
        entries.extend(texts(self.decision).map(Entry::Decision));
        entries.extend(texts(self.correction).map(Entry::Correction));
        entries.extend(texts(self.done).map(Entry::Done));
        entries
            .extend(self.checkpoint.map(|value| Entry::Checkpoint(parsed(value, call.app.front))));
        if entries.is_empty() {
            return Err(Failure::new(
                "give `goal`, `plan`, `decision`, `correction`, `done` or `checkpoint`",
            ));
        }
        let (manager, session) = call.session(self.session.as_deref(), Access::Create).await?;
        let notes = manager.recovery().record(&session, entries).await?;
        manager.used(&session);
        Ok(call.reply(Some(&session), |room| NotesView::written(room, &notes)))
    }
}

/// A line of a list without its `-` or `1.`.
fn without_marker(line: &str) -> String {
    let is_marker = |word: &str| {
        matches!(word, "-" | "*")
            || word.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u16>().is_ok())
    };
    let marked = line.trim().split_once(' ').filter(|(word, _)| is_marker(word));
    marked.map_or(line, |(_, rest)| rest).trim().to_owned()
}

/// Hosts send objects and lists as text, and a command line sends everything so.
fn parsed(value: Value, front: Front) -> Value {
    let is_json = |text: &&str| front == Front::Cli || text.trim_start().starts_with(['{', '[']);
    let json = value.as_str().filter(is_json).and_then(|text| serde_json::from_str(text).ok());
    json.unwrap_or(value)
}

pub(super) async fn recall(
    call: &Call,
    manager: &SessionManager,
    session: &Session,
    id: &str,
    offset: usize,
) -> Outcome<Reply> {
    let note = manager.recovery().note(session, id.parse()?).await?;
    Ok(call.reply(Some(session), |room| NoteView::new(room, &note, offset)))
}

pub(super) async fn recall_all(
    call: &Call,
    manager: &SessionManager,
    session: &Session,
    offset: usize,
) -> Outcome<Reply> {
    let (notes, total) = manager.recovery().notes(session, offset, LISTED).await?;
    Ok(call.reply(Some(session), |room| NotesView::stored(room, &notes, offset, total)))
}

pub(super) async fn recall_files(
    call: &Call,
    manager: &SessionManager,
    session: &Session,
    offset: usize,
) -> Outcome<Reply> {
    let (files, total) = manager.recovery().files(session, offset, LISTED).await?;
    Ok(call.reply(Some(session), |room| FilesView::new(room, &files, offset, total)))
}
