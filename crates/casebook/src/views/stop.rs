//! A stopped thread, and a look at all the threads of a running program.

use core_store::shorten;
use debug_ops::{Group, Look, Stop, StopReason};
use serde::Serialize;
use serde_json::{Value, json};

use super::code::{self, FrameView, LineView, StackView};
use super::process::ProcessView;
use super::runner_output::without_filler;
use super::values::{self, ValueView};
use super::{counted, with};
use crate::reply::{More, Room, Text};

const TERSE_MESSAGE_BYTES: usize = 200;

#[derive(Serialize)]
pub(super) struct StopView {
    reason: StopReason,
    #[serde(skip_serializing_if = "Option::is_none")]
    exception: Option<ExceptionView>,
    thread: Value,
    /// Given unless it is the run's first.
    #[serde(skip_serializing_if = "Option::is_none")]
    process: Option<ProcessView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    test: Option<String>,
    location: Option<FrameView>,
    source: Vec<LineView>,
    locals: Vec<ValueView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    more_locals: Option<More>,
    /// Locals of a program that has gone, so that no call can fetch them.
    #[serde(skip_serializing_if = "Option::is_none")]
    unlisted_locals: Option<usize>,
    #[serde(skip_serializing_if = "super::is_false")]
    locals_unknown: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    watch: Vec<ValueView>,
    #[serde(flatten)]
    stack: StackView,
    /// Only the place and the exception are worth the room.
    #[serde(skip)]
    is_brief: bool,
    /// Only the failing statement and its callers are, beside the story of a call.
    #[serde(skip)]
    is_terse: bool,
    /// Other lines of the answer tell these.
    #[serde(skip)]
    is_exception_told: bool,
    #[serde(skip)]
    is_test_told: bool,
    #[serde(skip)]
    is_process_told: bool,
}

#[derive(Serialize)]
struct ExceptionView {
    #[serde(rename = "type")]
    type_name: String,
    message: String,
}

impl StopView {
    /// The stop of a live run, which `this_run` names.
    pub(super) fn live(room: &Room, stop: &Stop, this_run: &Value) -> Self {
        let again = with(json!({"view": "locals"}), this_run);
        let (locals, more_locals) = values::page(room, &stop.locals, room.percent(40), &again);
        Self { locals, more_locals, ..Self::frame(room, stop, Some(this_run)) }
    }

    /// A stop in evidence, with `percent` of the room for its locals from `offset` on.
    pub(super) fn stored(room: &Room, stop: &Stop, percent: usize, offset: usize) -> Self {
        let rest = stop.locals.children.get(offset..).unwrap_or_default();
        let locals = ValueView::list(room, rest, &mut room.percent(percent));
        let unlisted_locals = Some(rest.len() - locals.len()).filter(|count| *count > 0);
        Self { locals, unlisted_locals, is_brief: percent == 0, ..Self::frame(room, stop, None) }
    }

    fn frame(room: &Room, stop: &Stop, this_run: Option<&Value>) -> Self {
        let watch = |one| ValueView::list(room, std::slice::from_ref(one), &mut 1);
        Self {
            reason: stop.reason,
            exception: stop.exception.as_ref().map(|exception| ExceptionView {
                type_name: shorten(&exception.type_name, 100).into_owned(),
                message: shorten(&exception.message, room.percent(15)).into_owned(),
            }),
            thread: json!({"id": stop.thread.id, "name": stop.thread.name}),
            process: child_process(room, stop),
            test: stop.failed_test.clone().or_else(|| stop.test.clone()),
            location: stop.stack.frames.first().map(|frame| FrameView::new(room, frame)),
            source: stop
                .source
                .as_ref()
                .map(|source| code::lines(room, 30, source))
                .unwrap_or_default(),
            locals: Vec::new(),
            more_locals: None,
            unlisted_locals: None,
            locals_unknown: stop.locals.length.is_none() && stop.locals.children.is_empty(),
            watch: stop
                .watches
                .iter()
                .filter(|_| this_run.is_some() || stop.exception.is_none())
                .flat_map(watch)
                .collect(),
            stack: StackView::new(room, 8, &stop.stack, 0, this_run),
            is_brief: false,
            is_terse: false,
            is_exception_told: false,
            is_test_told: false,
            is_process_told: false,
        }
    }

    /// Has its text leave out what `others`, the other lines of the answer, tell.
    pub(super) fn leave_out(&mut self, others: &str) {
        self.is_exception_told = self.exception().is_some_and(|text| others.contains(&text));
        self.is_test_told = self.test.as_ref().is_some_and(|test| others.contains(test));
        self.is_process_told =
            self.process.as_ref().is_some_and(|one| others.contains(&one.to_string()));
    }

    pub(super) fn is_of_test(&self) -> bool {
        self.test.is_some()
    }

    pub(super) fn make_terse(&mut self) {
        self.is_terse = true;
    }

    fn exception(&self) -> Option<String> {
        let ExceptionView { type_name, message } = self.exception.as_ref()?;
        Some(format!("{type_name}: {message}").trim_end_matches([':', ' ']).to_owned())
    }

    /// How many locals are listed.
    pub(super) fn shown(&self) -> usize {
        self.locals.len()
    }

    /// The table above it already shows them.
    pub(super) fn without_watches(self) -> Self {
        Self { watch: Vec::new(), ..self }
    }

    pub(super) fn write_titled(&self, text: &mut Text, title: &str) {
        text.line(
            0,
            format!(
                "{title} {}",
                self.location.as_ref().map_or("an unknown place".into(), ToString::to_string)
            ),
        );
        self.write(text);
    }

    pub(super) fn write(&self, text: &mut Text) {
        if let Some(exception) = self.exception().filter(|_| !self.is_exception_told) {
            let message = without_filler(&exception);
            text.line(0, if self.is_terse { first_lines(&message) } else { message });
        }
        if let Some(test) = self.test.as_ref().filter(|_| !self.is_test_told) {
            text.line(0, format!("in test {test}"));
        }
        if let Some(process) = self.process.as_ref().filter(|_| !self.is_process_told) {
            text.line(0, format!("in {process}"));
        }
        if self.is_brief {
            return;
        }
        if self.is_terse {
            let line = self.location.as_ref().map(FrameView::line);
            let at = self.source.iter().position(|one| Some(one.line) == line);
            if let Some(at) = at {
                text.line(0, self.source[at].alone());
            }
            return self.stack.write_callers(text);
        }
        code::write_lines(text, &self.source);
        match self.locals_unknown {
            true => text.line(0, "locals: not known"),
            false => values::write_all(text, "locals", &self.locals, self.more_locals.as_ref()),
        }
        self.unlisted_locals.inspect(|count| text.line(2, format!("… {count} more")));
        if !self.watch.is_empty() {
            values::write_all(text, "watch", &self.watch, None);
        }
        if self.stack.has_callers() {
            self.stack.write(text);
        }
    }
}

#[derive(Serialize)]
pub(super) struct LookView {
    summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    cpu_percent: Option<u32>,
    groups: Vec<GroupView>,
    other_threads: usize,
    /// Those whose threads cannot be seen.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    processes: Vec<ProcessView>,
}

#[derive(Serialize)]
struct GroupView {
    count: usize,
    /// The first few.
    threads: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    process: Option<ProcessView>,
    /// The text of the line where they are.
    code: String,
    /// The library calls that they are in, outermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    inside: Vec<String>,
    stack: Vec<FrameView>,
    outer_frames: usize,
    locals: Vec<ValueView>,
}

impl LookView {
    pub(super) fn new(room: &Room, look: &Look) -> Self {
        let share = 40 / look.groups.len().clamp(1, 4);
        let groups = look.groups.iter().map(|group| GroupView::new(room, group, share));
        let groups = room.take(70, groups, |group| json!(group).to_string().len());
        let unlisted: usize =
            look.groups[groups.len()..].iter().map(|group| group.threads.len()).sum();
        Self {
            summary: look.summary(),
            cpu_percent: look.cpu_percent,
            groups,
            other_threads: look.other_threads + unlisted,
            processes: room.take(
                10,
                look.processes.iter().map(|one| ProcessView::new(room, one)),
                |one| one.to_string().len(),
            ),
        }
    }

    pub(super) fn write(&self, text: &mut Text) {
        text.line(0, format!("a look at it: {}", self.summary));
        for GroupView { count, threads, process, code, inside, stack, outer_frames, locals } in
            &self.groups
        {
            let others = if *count > threads.len() { ", …" } else { "" };
            text.line(
                0,
                format!("{} ({}{others})", counted(*count as u64, "thread"), threads.join(", ")),
            );
            if let Some(process) = process {
                text.line(2, format!("in {process}"));
            }
            if !inside.is_empty() {
                text.line(2, format!("inside {}", inside.join(" → ")));
            }
            for (index, frame) in stack.iter().enumerate() {
                let code = if index == 0 && !code.is_empty() {
                    format!(": {code}")
                } else {
                    String::new()
                };
                text.line(2, format!("#{index} {frame}{code}"));
            }
            if *outer_frames > 0 {
                text.line(2, format!("… {outer_frames} more frames"));
            }
            locals.iter().for_each(|local| local.write(text, 4));
        }
        for process in &self.processes {
            text.line(0, format!("still running: {process}"));
        }
        if self.other_threads > 0 {
            text.line(0, format!("and {} elsewhere", counted(self.other_threads as u64, "thread")));
        }
    }
}

impl GroupView {
    fn new(room: &Room, Group { threads, stop, .. }: &Group, percent: usize) -> Self {
        let frames = stop.stack.frames.iter().map(|frame| FrameView::new(room, frame));
        let stack = room.take(5, frames, |frame| frame.to_string().len());
        let code =
            stop.source.as_ref().and_then(|source| source.current_line()).unwrap_or_default();
        Self {
            count: threads.len(),
            threads: threads
                .iter()
                .take(3)
                .map(|thread| shorten(&thread.name, 160).into_owned())
                .collect(),
            process: child_process(room, stop),
            code: shorten(code.trim(), room.percent(2).max(60)).into_owned(),
            inside: stop.stack.inside.iter().map(|name| shorten(name, 80).into_owned()).collect(),
            outer_frames: stop.stack.total.saturating_sub(stack.len()),
            stack,
            locals: ValueView::list(room, &stop.locals.children, &mut room.percent(percent)),
        }
    }
}

/// As many whole lines as a terse stop has room for, and at least the first.
fn first_lines(message: &str) -> String {
    let mut lines = message.lines();
    let mut kept = shorten(lines.next().unwrap_or_default(), TERSE_MESSAGE_BYTES).into_owned();
    for line in lines {
        if kept.len() + line.len() > TERSE_MESSAGE_BYTES {
            return kept + " …";
        }
        kept = format!("{kept}\n{line}");
    }
    kept
}

fn child_process(room: &Room, stop: &Stop) -> Option<ProcessView> {
    let process = stop.process.as_ref().filter(|process| process.is_child)?;
    Some(ProcessView::new(room, process))
}
