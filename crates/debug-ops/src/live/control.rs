//! The conversation with one adapter, and the commands that need it.

use std::collections::VecDeque;
use std::fmt::Write;
use std::sync::Arc;

use dap_client::{Capabilities, Client, Event};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Shared;
use super::peer::{Peer, Signal};
use super::sites::Sites;
use super::starts::Starts;
use super::stepping::{Halt, Journey};
use super::values::History;
use crate::{Command, Error, Reply, Result, Scope};

pub(super) struct Control {
    pub(super) shared: Arc<Shared>,
    pub(super) peer: Arc<Peer>,
    pub(super) client: Client,
    pub(super) capabilities: Capabilities,
    pub(super) sites: Sites,
    pub(super) starts: Starts,
    pub(super) history: History,
    /// The stop that the program is at.
    pub(super) halt: Option<Halt>,
    /// Other threads that hit a breakpoint at the same moment. Each gets its turn.
    pub(super) queued: VecDeque<Halt>,
    /// What the program was last asked to do.
    pub(super) journey: Journey,
    /// What it has said while another process had the turn.
    pub(super) signals: VecDeque<Signal>,
    /// The type of the exception that the program last stopped for.
    pub(super) last_exception: Option<String>,
    pub(super) resumes_to_detach: bool,
    /// The adapter reports each thread of one stop by itself, so one that passes waits for the rest.
    pub(super) defers_passes: bool,
    /// Such a thread.
    pub(super) passing: Option<i64>,
}

impl Control {
    pub(super) fn new(
        shared: Arc<Shared>,
        peer: Arc<Peer>,
        client: Client,
        capabilities: Capabilities,
    ) -> Self {
        Self {
            shared,
            peer,
            client,
            capabilities,
            sites: Sites::default(),
            starts: Starts::default(),
            history: History::default(),
            halt: None,
            queued: VecDeque::new(),
            journey: Journey::default(),
            signals: VecDeque::new(),
            last_exception: None,
            resumes_to_detach: false,
            defers_passes: false,
            passing: None,
        }
    }

    pub(super) async fn execute(&mut self, command: Command) -> Result<Reply> {
        Ok(match command {
            Command::Resume { motion, thread, count, until, after } => {
                let resumed = self.resume(motion, thread, count, until, after).await;
                // A process can run to its end before it has answered.
                self.halt.take_if(|_| matches!(resumed, Err(Error::Ended(_))));
                resumed?;
                Reply::Done
            }
            Command::Pause { thread } => {
                self.pause(thread).await?;
                Reply::Done
            }
            Command::Breakpoints { add, remove } => {
                self.edit_breakpoints(add, &remove).await?;
                Reply::Snapshot(Box::new(self.shared.snapshot()))
            }
            Command::Threads => Reply::Threads(self.threads().await?),
            Command::Stack { thread, offset, all } => {
                let frames = self.frames_of(thread).await?;
                Reply::Stack(super::frames::list(&frames, offset, all))
            }
            Command::Scopes { focus } => {
                let frame = self.frame(focus).await?;
                let scopes = self.client.scopes(frame.id).await?.into_iter().map(|scope| Scope {
                    name: scope.name,
                    reference: scope.variables_reference,
                    expensive: scope.expensive,
                });
                Reply::Scopes(scopes.collect())
            }
            Command::Variables { reference, window } => {
                self.halt()?;
                Reply::Value(self.variables(&[reference], window, None).await?)
            }
            Command::Locals { focus, window } => {
                let frame = self.frame(focus).await?;
                Reply::Value(self.locals(&frame, window, None).await?)
            }
            Command::Evaluate { focus, expression, window } => {
                let frame = self.frame(focus).await?;
                Reply::Value(self.inspect(&frame, &expression, window).await?)
            }
            Command::Holds { condition } => {
                let frame = self.frame(crate::Focus::default()).await?;
                let truth = self.holds(&frame, &condition).await?;
                if let Err(error) = &truth
                    && self.peer.policy.is_syntax_error(error)
                {
                    return Err(Error::Invalid(format!("`{condition}` does not parse: {error}")));
                }
                if truth.as_ref().is_err_and(|why| self.peer.policy.workarounds().is_uncalled(why))
                {
                    return Err(Error::Invalid(format!("`{condition}` names a function; call it")));
                }
                self.peer.recording().has_failed |= truth == Ok(false);
                Reply::Truth(truth.map_err(|error| {
                    crate::shorten(&self.shared.masker.text(&error), 1000).into_owned()
                }))
            }
            Command::Source { focus, first, count } => {
                let frame = self.frame(focus).await?;
                Reply::Source(self.excerpt(&frame, first, count).ok_or_else(|| {
                    Error::Refused(format!(
                        "the source of {} is not on this machine",
                        frame.function
                    ))
                })?)
            }
            Command::Redefine { folder, since_ms, limit } => {
                let arguments = serde_json::json!({
                    "classesDir": folder.to_string_lossy(), "sinceTimestamp": since_ms,
                });
                let answer = self.client.send("redefineClasses", arguments)?.response(limit);
                Reply::Redefined(answer.await?)
            }
            Command::Wait { .. }
            | Command::Watch { .. }
            | Command::Look
            | Command::Spec
            | Command::Keep
            | Command::Transcript { .. }
            | Command::End { .. } => Reply::Done,
        })
    }

    pub(super) async fn react(&mut self, signal: Signal) -> Result<()> {
        let outdated = self.peer.is_outdated(&signal);
        match signal.0 {
            Event::Stopped(stopped) if !outdated => self.on_stopped(stopped).await?,
            Event::Breakpoint(answer) => self.on_breakpoint_changed(&answer),
            _ => {}
        }
        Ok(())
    }

    /// Runs a command of the debugger's script. It takes JSON in hex, and prints a line of JSON.
    pub(super) async fn run_script<T: DeserializeOwned>(
        &self,
        command: &str,
        request: Option<&Value>,
    ) -> Result<Option<T>> {
        let mut command = format!("{command} ");
        for byte in request.map(Value::to_string).unwrap_or_default().bytes() {
            let _ = write!(command, "{byte:02x}");
        }
        let printed = optional(self.client.evaluate(&command, None, "repl").await)?;
        Ok(printed
            .unwrap_or_default()
            .result
            .lines()
            .find_map(|line| serde_json::from_str(line).ok()))
    }

    pub(super) fn halt(&self) -> Result<&Halt> {
        self.halt.as_ref().ok_or(Error::Running)
    }
}

/// Turns a refusal into `None`, for parts of a stop that the rest can do without.
pub(super) fn optional<T>(outcome: std::result::Result<T, impl Into<Error>>) -> Result<Option<T>> {
    match outcome.map_err(Into::into) {
        Ok(value) => Ok(Some(value)),
        Err(Error::Refused(_)) => Ok(None),
        Err(error) => Err(error),
    }
}
