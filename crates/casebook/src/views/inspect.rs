//! The results of `inspect`.

use debug_ops::{Excerpt, OutputPage, RunId, Stack, Thread, Variable};
use serde::Serialize;
use serde_json::{Value, json};

use super::code::{self, FrameView, LineView, StackView};
use super::values::{self, ValueView};
use super::{counted, with};
use crate::reply::{More, Room, Text, View};

/// What was fetched. A number is the offset at which the page starts.
pub(crate) enum Inspection {
    Values { values: Vec<Variable>, always_expand: bool },
    Locals(Variable),
    Scopes(Vec<Variable>),
    Stack(Stack, usize),
    Threads(Vec<Thread>, usize),
    Source(Excerpt),
    Output(OutputPage),
}

#[derive(Serialize)]
pub(crate) struct InspectView {
    run: String,
    #[serde(flatten)]
    content: Content,
    more: Option<More>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content {
    Values { values: Vec<ValueView> },
    Locals { locals: Vec<ValueView> },
    Scopes { scopes: Vec<ScopeView> },
    Stack(StackView),
    Threads { total: u64, threads: Vec<ThreadView> },
    Source { file: String, source: Vec<LineView> },
    Output { offset: u64, end: u64, total: u64, output: String },
}

#[derive(Serialize)]
struct ScopeView {
    name: String,
    /// Absent for a scope that is too slow to list.
    #[serde(skip_serializing_if = "Option::is_none")]
    variables: Option<Vec<ValueView>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    more: Option<More>,
}

#[derive(Serialize)]
struct ThreadView {
    id: i64,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    location: Option<FrameView>,
}

impl InspectView {
    /// `again` holds the arguments that the call for the next page must repeat.
    pub(crate) fn new(room: &Room, run: RunId, inspection: &Inspection, again: &Value) -> Self {
        let view = |name: &str| with(json!({"view": name}), again);
        let rest = |name, what, next: u64, total: u64| {
            room.more(
                total.saturating_sub(next),
                what,
                "inspect",
                &with(view(name), &json!({"offset": next})),
            )
        };
        let (content, more) = match inspection {
            Inspection::Values { values, always_expand } => {
                let budget = room.percent(90) / values.len().max(1);
                let values = values
                    .iter()
                    .map(|one| ValueView::expression(room, one, *always_expand, budget, again));
                (Content::Values { values: values.collect() }, None)
            }
            Inspection::Locals(list) => {
                let (locals, more) = values::page(room, list, room.percent(90), &view("locals"));
                (Content::Locals { locals }, more)
            }
            Inspection::Scopes(scopes) => {
                let budget = room.percent(90) / scopes.len().max(1);
                let scopes = scopes.iter().map(|scope| {
                    let (variables, more) = values::page(room, scope, budget, &view("scopes"));
                    ScopeView {
                        name: scope.name.clone(),
                        variables: scope.length.map(|_| variables),
                        more,
                    }
                });
                (Content::Scopes { scopes: scopes.collect() }, None)
            }
            Inspection::Stack(stack, offset) => {
                (Content::Stack(StackView::new(room, 90, stack, *offset, Some(again))), None)
            }
            Inspection::Threads(all, offset) => {
                let threads = all.iter().skip(*offset).map(|thread| ThreadView {
                    id: thread.id,
                    name: thread.name.clone(),
                    location: thread.at.as_ref().map(|frame| FrameView::new(room, frame)),
                });
                let threads = room.take(90, threads, |thread| thread.line().len() + 3);
                let (next, total) = ((offset + threads.len()) as u64, all.len() as u64);
                (Content::Threads { total, threads }, rest("threads", "more threads", next, total))
            }
            Inspection::Source(excerpt) => {
                let source = code::lines(room, 90, excerpt);
                let next = source.last().map_or(u64::MAX, |last| u64::from(last.line) + 1);
                let more = rest("source", "more lines", next, u64::from(excerpt.total) + 1);
                (Content::Source { file: room.path(&excerpt.file), source }, more)
            }
            Inspection::Output(OutputPage { offset, text, total, .. }) => {
                let output = first_lines(text, room.percent(90).max(8)).to_owned();
                let end = offset + output.len() as u64;
                (
                    Content::Output { offset: *offset, end, total: *total, output },
                    rest("output", "more bytes", end, *total),
                )
            }
        };
        Self { run: run.to_string(), content, more }
    }
}

impl View for InspectView {
    fn write(&self, text: &mut Text) {
        let run = &self.run;
        match &self.content {
            Content::Values { values } => {
                text.line(0, format!("{run} values"));
                values.iter().for_each(|value| value.write(text, 2));
            }
            Content::Locals { locals } => {
                text.line(
                    0,
                    format!("{run} locals{}", if locals.is_empty() { ": none" } else { "" }),
                );
                locals.iter().for_each(|value| value.write(text, 2));
            }
            Content::Scopes { scopes } => {
                text.line(0, format!("{run} scopes"));
                for ScopeView { name, variables, more } in scopes {
                    match variables {
                        Some(variables) => values::write_all(text, name, variables, more.as_ref()),
                        None => text
                            .line(0, format!("{name}: too large to list; evaluate a name from it")),
                    }
                }
            }
            Content::Stack(stack) => {
                text.line(0, run);
                stack.write(text);
            }
            Content::Threads { total, threads } => {
                text.line(0, format!("{run} has {}", counted(*total, "thread")));
                threads.iter().for_each(|thread| text.line(2, thread.line()));
            }
            Content::Source { file, source } => {
                text.line(
                    0,
                    format!(
                        "{run} {file}{}",
                        if source.is_empty() { " ends before that line" } else { "" }
                    ),
                );
                code::write_lines(text, source);
            }
            Content::Output { offset, end, total, output } => {
                text.line(0, format!("{run} output, bytes {offset} to {end} of {total}"));
                output.lines().for_each(|line| text.line(2, line));
            }
        }
        text.more(2, self.more.as_ref());
    }
}

impl ThreadView {
    fn line(&self) -> String {
        let place = self.location.iter().map(|frame| format!(" at {frame}")).collect::<String>();
        format!("{} {}{place}", self.id, self.name)
    }
}

/// The start of `text` within `limit` bytes, to the end of a line where that loses little.
fn first_lines(text: &str, limit: usize) -> &str {
    let head = &text[..text.floor_char_boundary(limit)];
    let whole = head.rfind('\n').filter(|end| head.len() < text.len() && *end > limit / 2);
    whole.map_or(head, |end| &head[..=end])
}
