//! Turns the messages of a run's processes into events: numbered as one series, cleaned and masked.

use std::path::{Path, PathBuf};

use core_store::mask::Masker;
use in_target::protocol::{self, Counts, Hello, Message, Scene, Watch};
use policies::{Policies, Policy, Role};

use super::{Covered, Event, escapes};
use crate::live::{Sources, list_frames};
use crate::test_recorder::TestRecorder;
use crate::{
    Call, CallEnd, Exception, Frame, Hit, Line, Process, Stop, StopReason, Thread, Variable,
    shorten,
};

const PREVIEW_BYTES: usize = 1000;
const SIDE_BYTES: usize = 20_000;

/// How many calls of one process are remembered for the sake of their later lines and ends.
const MAX_OPEN_CALLS: usize = 5000;

/// How many lines of one statement its text has.
const MAX_STATEMENT_LINES: usize = 12;

/// What decoding borrows from the run.
pub(crate) struct Context<'a> {
    pub(crate) policies: &'a Policies,
    /// That of the process that the message is from.
    pub(crate) policy: &'a dyn Policy,
    pub(crate) sources: &'a mut Sources,
    pub(crate) masker: &'a Masker,
    pub(crate) tests: &'a TestRecorder,
}

#[derive(Default)]
pub(crate) struct Decoder {
    asked_expressions: Vec<String>,
    asked_files: Vec<PathBuf>,
    is_tree: bool,
    senders: Vec<Sender>,
    total: u64,
    failures: u64,
    places: Vec<u64>,
}

/// What is known of one process.
#[derive(Default)]
struct Sender {
    process: Option<Process>,
    command: Vec<String>,
    /// The highest number that it has used.
    last: u64,
    /// From each of these numbers of its own on, the run's number is that much higher.
    offsets: Vec<(u64, u64)>,
    counts: Counts,
    /// The function and the file of each call that has not ended.
    open: std::collections::BTreeMap<u64, (String, Option<String>)>,
    /// The call that ended last and its file, since its lines follow if its test fails.
    last_left: Option<(u64, Option<String>)>,
}

impl Decoder {
    /// In a tree each process keeps its own numbers, plus its index times this.
    pub(crate) const TREE_STRIDE: u64 = 1 << 40;

    pub(crate) fn new(watch: &Watch) -> Self {
        let hits = watch.hits.clone().unwrap_or_default();
        let files = hits.places.into_iter().filter_map(|place| match place {
            protocol::Place::Line(file, _) => Some(file),
            _ => None,
        });
        let calls = watch.calls.clone().unwrap_or_default();
        Self {
            is_tree: calls.is_tree,
            asked_expressions: [hits.expressions, calls.expressions].concat(),
            asked_files: files.collect(),
            ..Self::default()
        }
    }

    /// Adds a process, or with no hello an adapter. Returns its index, and the process if that is
    /// new. A worker thread joins by itself, as part of its process.
    pub(crate) fn join(
        &mut self,
        hello: Option<&Hello>,
        masker: &Masker,
    ) -> (usize, Option<Process>) {
        let is_own = |sender: &&Sender| {
            hello
                .zip(sender.process.as_ref())
                .is_some_and(|(hello, known)| hello.thread > 0 && hello.pid == known.pid)
        };
        if let Some(main) = self.senders.iter().rfind(is_own) {
            let (process, command) = (main.process.clone(), main.command.clone());
            self.senders.push(Sender { process, command, ..Sender::default() });
            return (self.senders.len() - 1, None);
        }
        let process = hello.map(|hello| Process {
            is_child: !self.senders.is_empty(),
            ..Process::new(hello.pid, &hello.command, masker)
        });
        let command = hello.map(|hello| hello.command.clone()).unwrap_or_default();
        self.senders.push(Sender { process: process.clone(), command, ..Sender::default() });
        (self.senders.len() - 1, process)
    }

    pub(crate) fn process(&self, index: usize) -> Option<Process> {
        self.senders.get(index)?.process.clone()
    }

    /// The event for a message of the process at `index`. Results of tests and loaded files go
    /// straight to `context`.
    pub(crate) fn decode(
        &mut self,
        index: usize,
        message: Message,
        context: &mut Context<'_>,
    ) -> Option<Event> {
        let pid = self.senders.get(index)?.process.as_ref().map(|process| process.pid);
        Some(match message {
            Message::Hit(hit) => {
                let stop = hit.scene.map(|scene| Box::new(self.stop(index, scene, context)));
                let hit = Hit {
                    number: self.number(index, hit.number)?,
                    frame: self.frame(&hit.frame, context),
                    values: self.values(hit.values, context),
                    holds: hit.holds,
                    error: hit.error.map(|error| context.text("", &error)),
                    process: pid,
                    test: hit.test.map(|test| context.text("", &test)),
                };
                Event::Hit(Box::new(hit), stop)
            }
            Message::Enter(enter) => {
                let open = &mut self.senders.get_mut(index)?.open;
                if open.len() == MAX_OPEN_CALLS {
                    open.pop_last();
                }
                open.insert(enter.call, (enter.function.clone(), enter.file.clone()));
                let call = Call {
                    number: self.number(index, enter.call)?,
                    depth: enter.depth,
                    inside: enter.inside,
                    function: context.text("", &enter.function),
                    arguments: self.values(enter.arguments, context),
                    end: CallEnd::Unfinished,
                    process: pid,
                    test: enter.test.map(|test| context.text("", &test)),
                };
                let file = context.file(enter.file.as_deref()).file;
                Event::Enter { call, file, is_asked_for: enter.is_asked_for }
            }
            Message::Line(line) => {
                let Sender { open, last_left, .. } = self.senders.get(index)?;
                let left = last_left.as_ref().filter(|(call, _)| *call == line.call);
                let file = open.get(&line.call).map(|open| &open.1).or(left.map(|left| &left.1))?;
                let frame = Frame { line: line.line, ..context.file(file.as_deref()) };
                let more = line.last_line.saturating_sub(line.line) as usize;
                let count = more.min(MAX_STATEMENT_LINES - 1) + 1;
                let excerpt =
                    context.sources.excerpt(context.masker, &frame, Some(line.line), count);
                let own = excerpt.filter(|one| one.first == line.line);
                let mut text = own.map(|one| joined(&one.lines)).unwrap_or_default();
                // A name and its secret may have been on different lines.
                text = context.masker.text(&text).into_owned();
                if more >= count {
                    text += " …";
                }
                let decoded = Line {
                    step: line.step,
                    line: line.line,
                    last_line: (line.last_line > line.line).then_some(line.last_line),
                    visit: line.visit,
                    text,
                    changes: self.values(line.changes, context),
                };
                Event::Line(self.number(index, line.call)?, decoded)
            }
            Message::Leave(leave) => {
                let sender = self.senders.get_mut(index)?;
                let (function, file) = sender.open.remove(&leave.call).unwrap_or_default();
                sender.last_left = Some((leave.call, file));
                // What `get_password` returns is as secret as a variable of that name.
                let text = |text: String| context.text(&function, &text);
                let end = match leave.raised {
                    Some(error) => CallEnd::Raised(text(error)),
                    None => CallEnd::Returned(leave.returned.map(text)),
                };
                Event::Leave(self.number(index, leave.call)?, end)
            }
            Message::Covered(covered) => {
                Event::Covered(Box::new(self.covered(index, *covered, context)))
            }
            Message::Origin(mut origin) => {
                context.clean_origin(&mut origin);
                Event::Origin(origin)
            }
            Message::Counts(counts) => self.count(index, counts)?,
            Message::Raised(scene) => Event::Raised(Box::new(self.stop(index, *scene, context))),
            Message::Spawn(spawn) => {
                let parent = &self.senders.get(index)?.command;
                Event::Gap(context.text("", &escapes::explain(context.policies, &spawn, parent)?))
            }
            Message::Gap(reason) => Event::Gap(context.text("", &reason)),
            Message::Unseen(reason) => Event::Unseen(context.text("", &reason)),
            Message::Note(note) => Event::Note(context.text("", &note)),
            Message::Refused(reason) => Event::Refused(context.text("", &reason)),
            Message::Test(event) => {
                context.tests.add(event);
                return None;
            }
            Message::Loaded(files) => {
                for file in files {
                    context.sources.loaded(context.policy, &file);
                }
                return None;
            }
            _ => return None,
        })
    }

    fn covered(
        &self,
        index: usize,
        mut covered: protocol::Coverage,
        context: &mut Context<'_>,
    ) -> Covered {
        covered.functions.retain_mut(|ran| {
            ran.file = context.file(ran.file.to_str()).file.unwrap_or_default();
            ran.made = ran.made.take().map(|made| context.text(&ran.function, &made));
            ran.file.is_absolute() && context.policy.is_user_file(&ran.file)
        });
        for aside in covered.swallowed.iter_mut().chain(&mut covered.logs) {
            aside.file = context.file(aside.file.to_str()).file.unwrap_or_default();
            aside.text = context.text("", &aside.text);
        }
        let side = |side: &String| shorten(&context.masker.text(side), SIDE_BYTES).into_owned();
        Covered {
            compared: covered.compared.iter().take(2).map(side).collect(),
            returned: covered.returned.map(|call| context.text("", &call)),
            test: covered.test.map(|test| context.text("", &test)),
            failure: covered.failure.map(|scene| self.stop(index, scene, context)),
            functions: covered.functions,
            swallowed: covered.swallowed,
            logs: covered.logs,
        }
    }

    pub(crate) fn stop(&self, index: usize, scene: Scene, context: &mut Context<'_>) -> Stop {
        let frames: Vec<_> = scene.frames.iter().map(|frame| self.frame(frame, context)).collect();
        let stack = list_frames(&frames, 0, false);
        let exception = scene.exception.map(|(type_name, message)| Exception {
            type_name: context.text("", &type_name),
            message: context.text("", &message),
        });
        let locals = self.values(scene.locals, context);
        let top = stack.frames.first();
        Stop {
            reason: match exception {
                Some(_) => StopReason::Exception,
                None => StopReason::Breakpoint,
            },
            exception,
            failed_test: scene.failed_test.map(|test| context.text("", &test)),
            process: self.process(index),
            thread: Thread {
                id: scene.thread,
                name: context.text("", &scene.thread_name),
                at: None,
            },
            source: top.and_then(|top| context.sources.excerpt(context.masker, top, None, 7)),
            stack,
            locals: Variable {
                length: (!scene.are_locals_unknown).then_some(locals.len() as u64),
                children: locals,
                ..Variable::default()
            },
            ..Stop::default()
        }
    }

    /// The run's number for one of a process's own. Numbers are given out in the order of arrival,
    /// also to what the process has left out.
    fn number(&mut self, index: usize, own: u64) -> Option<u64> {
        if self.is_tree {
            let start = Self::TREE_STRIDE.checked_mul(index as u64)?;
            return (own < Self::TREE_STRIDE).then_some(start)?.checked_add(own);
        }
        let sender = self.senders.get_mut(index)?;
        if own > sender.last {
            let offset = self.total - sender.last;
            if sender.offsets.last().is_none_or(|(_, last)| *last != offset) {
                sender.offsets.push((sender.last + 1, offset));
            }
            self.total = own.checked_add(offset)?;
            sender.last = own;
        }
        let position = sender.offsets.partition_point(|(first, _)| *first <= own).checked_sub(1)?;
        Some(own + sender.offsets.get(position)?.1)
    }

    fn count(&mut self, index: usize, counts: Counts) -> Option<Event> {
        self.number(index, counts.total);
        let before = &mut self.senders.get_mut(index)?.counts;
        self.failures =
            self.failures.saturating_add(counts.failures.saturating_sub(before.failures));
        self.places.resize(self.places.len().max(counts.places.len()), 0);
        for (place, (sum, hits)) in self.places.iter_mut().zip(&counts.places).enumerate() {
            let known = before.places.get(place).copied().unwrap_or(0);
            *sum = sum.saturating_add(hits.saturating_sub(known));
        }
        *before = counts;
        Some(Event::Counts {
            total: self.total,
            failures: self.failures,
            places: self.places.clone(),
        })
    }

    fn frame(&self, frame: &protocol::Frame, context: &mut Context<'_>) -> Frame {
        let is_asked = |file: &Path| self.asked_files.iter().any(|asked| asked == file);
        let file = frame.file.as_deref();
        context.sources.frame(context.policy, &frame.function, file, frame.line, is_asked)
    }

    /// Drops noise and masks the rest, as the live half does with a debugger's variables.
    fn values(&self, values: Vec<protocol::Value>, context: &Context<'_>) -> Vec<Variable> {
        let is_kept = |one: &protocol::Value| {
            let type_name = one.type_name.as_deref().unwrap_or_default();
            self.asked_expressions.contains(&one.name)
                || context.policy.role(&one.name, type_name, &one.value, false) == Role::Data
        };
        let clean = |one: protocol::Value| Variable {
            value: context.text(if one.failed { "" } else { &one.name }, &one.value),
            name: context.text("", &one.name),
            failed: one.failed,
            type_name: one.type_name,
            ..Variable::default()
        };
        values.into_iter().filter(is_kept).map(clean).collect()
    }
}

impl Context<'_> {
    fn text(&self, name: &str, text: &str) -> String {
        shorten(&self.masker.named(name, text), PREVIEW_BYTES).into_owned()
    }

    fn clean_origin(&mut self, origin: &mut protocol::Origin) {
        for text in origin.test.iter_mut().chain(&mut origin.gap) {
            *text = self.text("", text);
        }
        // A secret is known by its name, which may be that of any link of the chain.
        let names: Vec<_> = origin
            .writes
            .iter()
            .map(|write| format!("{} {}", write.value.name, write.how))
            .collect();
        let names = || names.iter().flat_map(|text| text.split([' ', '.', '[', ']', '\'']));
        for write in &mut origin.writes {
            let file = self.file(write.frame.file.as_deref()).file;
            write.frame.file = file.map(|file| file.to_string_lossy().into_owned());
            write.how = self.text("", &write.how);
            write.value.value = names()
                .fold(std::mem::take(&mut write.value.value), |value, name| {
                    self.text(name, &value)
                });
            for operand in &mut write.operands {
                operand.value = self.text(&operand.name, &operand.value);
                operand.name = self.text("", &operand.name);
            }
        }
    }

    fn file(&mut self, path: Option<&str>) -> Frame {
        self.sources.frame(self.policy, "", path, 0, |_| false)
    }
}

/// The lines of a statement as one, without those that are only a comment.
fn joined(lines: &[String]) -> String {
    let mut text = String::new();
    for line in lines.iter().map(|line| line.trim()) {
        if text.is_empty() {
            text += line;
        } else if !(line.is_empty() || line.starts_with("# ") || line.starts_with("// ")) {
            if !(text.ends_with(['(', '[', '{']) || line.starts_with([')', ']', '}', '.'])) {
                text.push(' ');
            }
            text += line;
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_numbers_of_several_processes_make_one_series() {
        let mut decoder = Decoder::default();
        let (first, _) = decoder.join(None, &Masker::disabled());
        let (second, _) = decoder.join(None, &Masker::disabled());
        // The second leaves out its 2 to 9, and both come back to earlier numbers.
        let own = [
            (first, 1),
            (second, 1),
            (first, 2),
            (second, 10),
            (first, 3),
            (second, 5),
            (first, 1),
        ];
        let numbers = own.map(|(index, number)| decoder.number(index, number).unwrap());
        assert_eq!(numbers, [1, 2, 3, 12, 13, 7, 1]);
        assert_eq!(decoder.number(first, 0), None);
        assert_eq!(decoder.number(second, u64::MAX), None);
    }
}
