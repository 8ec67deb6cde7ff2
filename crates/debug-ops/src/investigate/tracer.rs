//! Answers an inquiry through a language's own tracer, which runs inside the program.
//!
//! The tracer connects to a loopback port, reads the question as one line of JSON, and sends a
//! [`Message`] a line. It need not send the middle of a long series. On `SIGUSR2` it sends all that
//! it holds and where its threads are, because time has run out.

use std::net::Ipv4Addr;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use policies::{CommandLine, Policy, Role};
use process_tree::ProcessTree;
use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::trace::Story;
use super::{Call, CallEnd, Cut, HEAD_ITEMS, Hit, Inquiry, Line, Outing, TAIL_ITEMS};
use crate::live::{RunHost, Sources, list_frames, process_for, with_port};
use crate::output::OutputLog;
use crate::{
    End, Error, Exception, Frame, Look, Result, Stop, StopReason, Thread, Variable, shorten,
};

const MAX_MESSAGE_BYTES: u64 = 16 << 20;
const PREVIEW_BYTES: usize = 1000;

/// How long a tracer gets to send what it holds when time has run out.
const LAST_WORDS_LIMIT: Duration = Duration::from_secs(2);

const NO_ANSWER: &str = "the program did not say where it was, so its last steps may be missing: \
    it is inside native code or handles SIGUSR2 itself; `debug` may see more";

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Message {
    /// The question cannot be asked; the program has not run.
    Refused(String),
    /// Files that the program has loaded.
    Loaded(Vec<PathBuf>),
    /// A hit, with its scene if it is the first counter-example.
    Hit(Hit, Option<Scene>),
    /// The hits so far, by place and in all, and at how many the expectation was false.
    Counts { places: Vec<u64>, total: u64, failures: u64 },
    /// A call that has begun or ended.
    Call(Call),
    /// The call to show line by line, which replaces any earlier choice.
    Story { call: Call, file: PathBuf, lines: Vec<Line> },
    /// An uncaught exception or a failed test.
    Crash(Scene),
    /// The answer to `SIGUSR2`, after all else.
    Threads(Vec<Scene>),
    /// Something that the user should be told.
    Note(String),
    /// The tracer has sent everything. Without this, the counts may be short.
    Done,
    /// In place of `Done`: why the tracer missed part of the run.
    Gap(String),
}

/// A thread at one moment. Its frames are innermost first, and its locals are those of the first
/// frame that is the user's.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Scene {
    thread: Thread,
    exception: Option<Exception>,
    frames: Vec<Frame>,
    locals: Vec<Variable>,
}

/// Returns `false` if the language has no tracer.
pub(super) async fn watch(outing: &mut Outing<'_>, inquiry: &mut Inquiry) -> Result<bool> {
    let settings = outing.debugger.settings();
    let policy = outing.debugger.policy_of(&outing.run)?;
    let host = RunHost::quiet(settings, &outing.folder);
    let request = outing.run.recipe.request(&outing.run.breakpoints);
    let Some(command) = policy.tracer(&host, &request).await? else { return Ok(false) };
    let sources = Sources::at_launch(settings, &outing.run.recipe, &outing.run.breakpoints);
    let output = Arc::new(OutputLog::new(&outing.folder, &outing.masker));
    let gap = Some("it ended abruptly, so its last steps are not known".to_owned());
    let mut listener =
        Listener { outing, inquiry, policy: &*policy, sources, gap, cpu_percent: None };
    let outcome = listener.run(&command, &output).await;
    let (length, _) = output.sync(false);
    let Listener { outing, sources, .. } = listener;
    let printed =
        crate::output::tail(&outing.folder, length, 0, crate::stop::TEST_OUTPUT_BYTES).text;
    outcome.map_err(|error| match error {
        Error::Launch(reason) => {
            Error::Launch(format!("{reason}\n{}", shorten(&printed, 3000)).trim_end().into())
        }
        error => error,
    })?;
    if let Some(end) = &mut outing.course.end {
        end.read_tests(&*policy, &outing.run.recipe.target, &printed);
    }
    outing.sources = sources.hashes_so_far();
    Ok(true)
}

struct Listener<'a, 'b> {
    outing: &'a mut Outing<'b>,
    inquiry: &'a mut Inquiry,
    policy: &'a dyn Policy,
    sources: Sources,
    /// Why the findings are not whole, until the tracer says that they are.
    gap: Option<String>,
    cpu_percent: Option<u32>,
}

impl Listener<'_, '_> {
    async fn run(&mut self, command: &CommandLine, output: &Arc<OutputLog>) -> Result<()> {
        let failed = |error: std::io::Error| {
            Error::Launch(format!("cannot start {}: {error}", command.program.display()))
        };
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(failed)?;
        let command = with_port(command, port.local_addr().map_err(failed)?.port());
        let (tree, mut tasks) = (ProcessTree::new(Duration::ZERO), JoinSet::new());
        let (printed, printer) = std::io::pipe().map_err(failed)?;
        let mut process = process_for(&command, self.outing.debugger.settings());
        process.stdin(Stdio::piped()).stdout(printer.try_clone().map_err(failed)?).stderr(printer);
        let mut child = tree.spawn(&mut process).map_err(failed)?;
        drop(process);
        tasks.spawn(output.follow(crate::Stream::Stdout, printed.into()).map_err(failed)?);
        if let (Some(mut pipe), Some(input)) =
            (child.stdin.take(), self.outing.run.recipe.target.stdin.clone())
        {
            tasks.spawn(async move { drop(pipe.write_all(input.as_bytes()).await) });
        }

        let mut stream = tokio::select! {
            biased;
            accepted = port.accept() => accepted.map_err(failed)?.0,
            _ = child.wait() => return Err(Error::Launch("the program exited before its tracer started".into())),
            () = tokio::time::sleep(self.outing.start_limit()) => return Err(Error::Launch("the tracer did not start in time".into())),
        };
        stream.write_all(format!("{}\n", self.question()).as_bytes()).await.map_err(failed)?;
        let mut messages = Messages { stream: BufReader::new(stream), line: Vec::new() };
        let (deadline, cancel) = (self.outing.wait.deadline(), self.outing.wait.cancel.clone());
        let mut is_open = true;
        let status = loop {
            tokio::select! {
                biased;
                () = cancel.cancelled() => break None,
                () = tokio::time::sleep_until(deadline) => break None,
                message = messages.next(), if is_open => match message? {
                    Some(message) => self.take_in(message)?,
                    None => is_open = false,
                },
                status = child.wait() => break Some(status.map_err(failed)?),
            }
            if matches!(self.inquiry, Inquiry::Probe(probed) if probed.is_full())
                && self.gap.is_none()
            {
                self.outing.course.cut = Some(Cut::MaxHits);
                return Ok(());
            }
        };

        match status {
            // A forked child may still hold the connection open.
            Some(_) => tree.kill(),
            None => {
                self.outing.course.cut = Some(Cut::TimeUp);
                self.cpu_percent = tree.cpu_percent().await;
                let pid = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
                let _ = pid.map(|pid| kill_process(pid, Signal::USR2));
            }
        }
        let limit = Instant::now() + LAST_WORDS_LIMIT;
        while is_open && self.outing.course.look.is_none() {
            match timeout(limit.saturating_duration_since(Instant::now()), messages.next()).await {
                Ok(Ok(Some(message))) => self.take_in(message)?,
                _ => is_open = false,
            }
        }
        if matches!(self.inquiry, Inquiry::Probe(probed) if probed.is_full()) {
            self.outing.course.cut = Some(Cut::MaxHits);
        } else if let Some(status) = status {
            let mut end = End::exited(status.code(), status.signal());
            end.detail = match (end.detail, self.gap.take()) {
                (Some(signal), Some(gap)) => Some(format!("{signal}; {gap}")),
                (signal, gap) => signal.or(gap),
            };
            self.outing.course.end = Some(end);
        } else if self.outing.course.look.is_none() && self.gap.is_some() {
            self.outing.course.notes.push(NO_ANSWER.into());
        }
        Ok(())
    }

    fn question(&self) -> serde_json::Value {
        let mut question = match &*self.inquiry {
            Inquiry::Probe(probed) => {
                let place = |place: &crate::Breakpoint| match &place.file {
                    Some(file) => json!({"file": file, "line": place.line}),
                    None => json!({"function": place.spec.at.to_string()}),
                };
                let probe = &probed.probe;
                json!({"probe": {
                    "places": self.outing.run.breakpoints.iter().map(place).collect::<Vec<_>>(),
                    "expressions": probe.expressions, "condition": probe.condition,
                    "expect": probe.expect, "max_hits": probe.max_hits,
                }})
            }
            Inquiry::Trace(traced) => json!({"trace": traced.trace}),
        };
        question["project"] = self.outing.debugger.settings().project.to_string_lossy().into();
        (question["head"], question["tail"]) = (HEAD_ITEMS.into(), TAIL_ITEMS.into());
        question
    }

    fn take_in(&mut self, message: Message) -> Result<()> {
        match message {
            Message::Refused(reason) => return Err(Error::Invalid(reason)),
            Message::Loaded(files) => {
                files.iter().for_each(|file| self.sources.loaded(self.policy, file))
            }
            Message::Hit(mut hit, scene) => {
                self.clean(&mut hit.values);
                hit.frame = self.frame(hit.frame);
                hit.error = hit.error.map(|error| self.text("", &error));
                let stop = scene.map(|scene| self.stop(scene)).unwrap_or_default();
                if let Inquiry::Probe(probed) = self.inquiry {
                    probed.add(hit, || stop);
                }
            }
            Message::Counts { places, total, failures } => {
                for (place, hits) in self.outing.run.breakpoints.iter_mut().zip(places) {
                    place.hits = hits;
                }
                match self.inquiry {
                    Inquiry::Probe(probed) => (probed.total, probed.failures) = (total, failures),
                    Inquiry::Trace(traced) => traced.total = total,
                }
            }
            Message::Call(call) => {
                let call = self.call(call);
                if let Inquiry::Trace(traced) = self.inquiry {
                    traced.add(call);
                }
            }
            Message::Story { call, file, lines } => {
                let (call, story) = (self.call(call), self.story(&file, lines));
                if let Inquiry::Trace(traced) = self.inquiry {
                    traced.show(call, story);
                }
            }
            Message::Crash(scene) => {
                let stop = Box::new(self.stop(scene));
                self.outing.course.crash.get_or_insert(stop);
            }
            Message::Threads(scenes) => {
                let stops = scenes.into_iter().map(|scene| self.stop(scene)).collect();
                self.outing.course.look = Some(Look::of(stops, self.cpu_percent));
            }
            Message::Note(note) if self.outing.course.notes.len() < 20 => {
                let note = self.text("", &note);
                self.outing.course.notes.push(note);
            }
            Message::Note(_) => {}
            Message::Done => self.gap = None,
            Message::Gap(reason) => self.gap = Some(self.text("", &reason)),
        }
        Ok(())
    }

    fn stop(&mut self, Scene { thread, exception, frames, mut locals }: Scene) -> Stop {
        self.clean(&mut locals);
        let frames: Vec<_> = frames.into_iter().map(|frame| self.frame(frame)).collect();
        let stack = list_frames(&frames, 0, false);
        let exception = exception.map(|raised| Exception {
            type_name: self.text("", &raised.type_name),
            message: self.text("", &raised.message),
        });
        Stop {
            reason: if exception.is_some() {
                StopReason::Exception
            } else {
                StopReason::Breakpoint
            },
            exception,
            thread: Thread { name: self.text("", &thread.name), ..thread },
            source: stack
                .frames
                .first()
                .and_then(|frame| self.sources.excerpt(&self.outing.masker, frame, None, 7)),
            stack,
            locals: Variable {
                length: Some(locals.len() as u64),
                children: locals,
                ..Variable::default()
            },
            ..Stop::default()
        }
    }

    fn frame(&mut self, frame: Frame) -> Frame {
        let path = frame.file.as_deref().and_then(Path::to_str);
        let places = &self.outing.run.breakpoints;
        let is_probed = |file: &Path| places.iter().any(|one| one.file.as_deref() == Some(file));
        self.sources.frame(self.policy, &frame.function, path, frame.line, is_probed)
    }

    fn call(&self, mut call: Call) -> Call {
        self.clean(&mut call.arguments);
        if let CallEnd::Returned(Some(text)) | CallEnd::Raised(text) = &mut call.end {
            // What `get_password` returns is as secret as a variable of that name.
            *text = self.text(&call.function, text);
        }
        call
    }

    fn story(&mut self, file: &Path, lines: Vec<Line>) -> Story {
        let mut frame = self.frame(Frame { file: Some(file.to_owned()), ..Frame::default() });
        let mut story = Story::default();
        story.file.clone_from(&frame.file);
        for mut line in lines {
            frame.line = line.line;
            let excerpt = self.sources.excerpt(&self.outing.masker, &frame, Some(line.line), 1);
            line.text = excerpt
                .as_ref()
                .and_then(|one| one.current_line())
                .unwrap_or_default()
                .trim()
                .to_owned();
            self.clean(&mut line.changes);
            story.add(line);
        }
        story
    }

    /// Drops noise from locals and masks the rest, as the live half does with a debugger's.
    fn clean(&self, values: &mut Vec<Variable>) {
        let asked = match &*self.inquiry {
            Inquiry::Probe(probed) => &probed.probe.expressions[..],
            Inquiry::Trace(_) => &[],
        };
        values.retain(|one| {
            let type_name = one.type_name.as_deref().unwrap_or_default();
            asked.contains(&one.name)
                || self.policy.role(&one.name, type_name, &one.value, false) == Role::Data
        });
        for one in values {
            (one.value, one.name) = (
                self.text(if one.failed { "" } else { &one.name }, &one.value),
                self.text("", &one.name),
            );
        }
    }

    fn text(&self, name: &str, text: &str) -> String {
        shorten(&self.outing.masker.named(name, text), PREVIEW_BYTES).into_owned()
    }
}

struct Messages {
    stream: BufReader<TcpStream>,
    /// Kept here so that a cancelled read loses nothing.
    line: Vec<u8>,
}

impl Messages {
    /// `None` when the tracer has gone, even in the middle of a line.
    async fn next(&mut self) -> Result<Option<Message>> {
        let room = MAX_MESSAGE_BYTES.saturating_sub(self.line.len() as u64);
        let read = (&mut self.stream).take(room).read_until(b'\n', &mut self.line).await;
        if read.is_err() || !self.line.ends_with(b"\n") {
            return Ok(None);
        }
        let message = serde_json::from_slice(&std::mem::take(&mut self.line));
        message.map(Some).map_err(|error| {
            Error::Adapter(format!(
                "the tracer sent something unreadable ({error}); set `fast_path` to false"
            ))
        })
    }
}
