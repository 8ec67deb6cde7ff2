//! A run of several processes, each with a debugger of its own inside it.
//!
//! One process is current, and commands are about that one. The others run on while it is paused.
//! If one of them stops too, its stop waits until the current one has been resumed.

use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use dap_client::{Event, PromptStream};
use in_target::protocol::{Hello, Welcome};
use policies::{CommandLine, Plan};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::control::Control;
use super::launch;
use super::pausing::PauseSearch;
use super::peer::{Peer, Signal};
use super::{Live, Shared};
use crate::listener::{self, Doorbells, EMBEDDED_BUFFER_BYTES, Listener};
use crate::observe::{Escapes, POLL_INTERVAL, STRAGGLER_LIMIT};
use crate::{Command, End, Error, Motion, Reply, Result, Status};

/// How long a step may hold back the stop of another process, which it may be waiting for.
const SOLO_STEP: Duration = Duration::from_millis(250);

/// How often stops that wait, and processes that linger, are looked at.
const TICK: Duration = Duration::from_millis(20);

const QUEUED_NEWS: usize = 256;

/// The conversations of a run. Unless its target is hooked, there is one.
#[derive(Default)]
pub(super) struct Controls {
    /// The first is the current one.
    pub(super) all: Vec<Control>,
    pub(super) pause_search: Option<PauseSearch>,
    last_resumed: Option<Instant>,
}

enum News {
    Joined(Box<Control>),
    Signal(usize, Signal),
    /// A process that had connected has gone, or could not be set up.
    Left(usize, Result<()>),
}

/// Reports an escape however the run ends, which for a server is from outside.
struct Lookout<'a>(&'a Shared, Option<Escapes>);

impl Drop for Lookout<'_> {
    fn drop(&mut self) {
        if let Some(reason) = self.1.as_ref().and_then(Escapes::first) {
            self.0.gap(reason);
        }
    }
}

/// Whether a process that is still running may be about to connect.
fn is_awaited(escapes: &mut Option<Escapes>) -> bool {
    escapes.as_mut().is_some_and(|escapes| {
        escapes.poll();
        escapes.has_surviving_runtime()
    })
}

impl Controls {
    pub(super) fn current(&mut self) -> Option<&mut Control> {
        self.all.first_mut()
    }

    pub(super) fn is_paused(&self) -> bool {
        self.all.first().is_some_and(|control| control.halt.is_some())
    }

    pub(super) fn find(&mut self, peer: usize) -> Option<&mut Control> {
        self.all.iter_mut().find(|control| control.peer.index == peer)
    }

    pub(super) async fn execute(&mut self, shared: &Shared, command: Command) -> Result<Reply> {
        if matches!(command, Command::Pause { thread: None })
            && self.all.len() > 1
            && !self.is_paused()
        {
            self.start_pause_search(shared);
            return self.advance_pause_search().await.map(|()| Reply::Done);
        }
        if matches!(command, Command::Resume { .. }) {
            self.last_resumed = Some(Instant::now());
        }
        let Some(control) = self.all.first_mut() else { return without_process(shared, command) };
        let reply = control.execute(command).await?;
        self.share_breakpoints().await?;
        Ok(reply)
    }

    async fn share_breakpoints(&mut self) -> Result<()> {
        for control in &mut self.all {
            ignore_departure(control.catch_up().await)?;
        }
        Ok(())
    }

    /// Reacts to the signals of each process whose turn it can be.
    async fn react(&mut self) -> Result<()> {
        for index in 0..self.all.len() {
            while !self.all[index].signals.is_empty() {
                let is_stepping = self.all[0].journey.is_stepping()
                    && self.last_resumed.is_some_and(|time| time.elapsed() < SOLO_STEP);
                if index > 0 && (self.is_paused() || is_stepping) {
                    break;
                }
                let control = &mut self.all[index];
                let Some(signal) = control.signals.pop_front() else { break };
                ignore_departure(control.react(signal).await)?;
                if control.halt.is_some() {
                    self.all.swap(0, index);
                    self.share_breakpoints().await?;
                }
            }
        }
        self.advance_pause_search().await
    }
}

impl Live {
    /// Follows a command, and every process of it that connects, to the end of the command.
    pub(super) async fn run_hooked(
        &self,
        plan: &Plan,
        command: &CommandLine,
        tasks: &mut JoinSet<()>,
    ) -> Result<End> {
        let shared = &self.shared;
        let mut listener = Listener::bind().await?;
        let mut child = launch::spawn_hooked(shared, &mut listener, command, plan, tasks)?;
        let is_watched = shared.spec.watch.is_some() && !shared.spec.breakpoints.is_empty();
        let root = child.id().filter(|_| is_watched);
        let escapes = root.map(|root| Escapes::new(shared.policies.clone(), root));
        let Lookout(_, escapes) = &mut Lookout(shared, escapes);
        // A program is not under way until its debugger is, but a command may never have one.
        if shared.spec.recipe.target.subject.is_command() {
            shared.mark_started();
        }
        let (sender, mut news) = mpsc::channel(QUEUED_NEWS);
        let (mut connected, mut has_had_process) = (0_usize, false);
        let mut exit: Option<(End, Instant)> = None;
        let mut tick = pin!(sleep(Duration::ZERO));
        let interval = if is_watched { POLL_INTERVAL } else { TICK };
        let end = loop {
            if let Some((end, since)) = &exit
                && ((connected == 0 && !is_awaited(escapes)) || since.elapsed() > STRAGGLER_LIMIT)
            {
                break end.clone();
            }
            tokio::select! {
                biased;
                Some(news) = news.recv() => {
                    connected -= usize::from(matches!(news, News::Left(..)));
                    self.take_news(news).await?;
                }
                (hello, stream) = listener.accept() => {
                    if let Some(escapes) = escapes {
                        escapes.connected(hello.pid);
                    }
                    // The first to connect is the program that the plan is for.
                    let own = Some(plan.clone()).filter(|_| !has_had_process && !shared.is_started());
                    if hello.resumes {
                        shared.gap("the program closed the debugger's connection");
                    } else if let Ok(policy) = shared.policies.named(&hello.language) {
                        connected += 1;
                        has_had_process = true;
                        let peer = Peer::join(shared, policy, Some(&hello));
                        let caller = (hello, stream, listener.doorbells.clone());
                        tasks.spawn(converse(shared.clone(), peer, caller, own, sender.clone()));
                    }
                }
                status = child.wait(), if exit.is_none() => {
                    let status = status.map_err(|error| Error::System(error.to_string()))?;
                    exit = Some((End::exited(status.code(), status.signal()), Instant::now()));
                }
                () = &mut tick, if is_watched || connected > 1 || exit.is_some() => {
                    if let Some(escapes) = escapes {
                        escapes.poll();
                    }
                    // A command that holds the lock may take long, and polling must go on.
                    if let Ok(mut controls) = self.controls.try_lock() {
                        controls.react().await?;
                    }
                    // A process that is paused is not lingering.
                    if let (Some((_, since)), true) = (&mut exit, shared.is_paused()) {
                        *since = Instant::now();
                    }
                    tick.as_mut().reset(Instant::now() + interval);
                }
            }
        };
        if !shared.is_started() {
            return Err(launch::with_output(
                shared,
                "the debugger exited before the program started",
            ));
        }
        if connected > 0 || is_awaited(escapes) {
            shared.gap("another process was still running 2 s after the target had ended");
        } else if !has_had_process {
            shared.gap("no process that casebook can watch was started");
        }
        Ok(end)
    }

    async fn take_news(&self, news: News) -> Result<()> {
        let shared = &self.shared;
        let mut controls = self.controls.lock().await;
        match news {
            News::Joined(mut control) => {
                ignore_departure(control.catch_up().await)?;
                controls.all.push(*control);
                shared.mark_started();
            }
            News::Signal(peer, signal) => {
                if let Some(control) = controls.find(peer) {
                    control.signals.push_back(signal);
                }
            }
            News::Left(peer, outcome) => {
                ignore_departure(outcome)?;
                if controls.find(peer).is_some_and(|control| control.halt.is_some()) {
                    shared.note("the process that was paused has been ended by another");
                    shared.set_status(Status::Running);
                }
                controls.all.retain(|control| control.peer.index != peer);
            }
        }
        controls.react().await
    }
}

/// Sets a process up, and passes its signals on until it has gone.
async fn converse(
    shared: Arc<Shared>,
    peer: Arc<Peer>,
    (hello, mut stream, doorbells): (Hello, TcpStream, Doorbells),
    own: Option<Plan>,
    news: mpsc::Sender<News>,
) {
    let mut tasks = JoinSet::new();
    let conversation = async {
        let admitted = shared.excusing(launch::admit(&shared, &peer, &hello)).await;
        let (folder, plan) = match admitted {
            Ok((folder, plan)) => (folder, own.unwrap_or(plan)),
            // Unwelcomed, the process runs on by itself.
            Err(error) if shared.is_started() => {
                shared.gap(&format!("process {} was not debugged: {error}", hello.pid));
                return Ok(());
            }
            Err(error) => return Err(error),
        };
        listener::welcome(&mut stream, &Welcome::Debug(folder)).await.map_err(|_| Error::gone())?;
        let streams = if peer.policy.hook().is_some_and(|hook| hook.lends_inspector()) {
            let (ours, theirs) = tokio::io::duplex(EMBEDDED_BUFFER_BYTES);
            tasks.spawn(doorbells.connection(&hello, stream).serve(theirs));
            launch::split(ours)
        } else {
            launch::split(PromptStream::new(stream))
        };
        let (control, mut signals) =
            launch::open(&shared, peer.clone(), streams, &plan, &mut tasks).await?;
        let _ = news.send(News::Joined(Box::new(control))).await;
        while let Some(signal) = signals.recv().await {
            if matches!(signal.0, Event::Stopped(_) | Event::Breakpoint(_)) {
                let _ = news.send(News::Signal(peer.index, signal)).await;
            }
        }
        if shared.spec.watch.is_some() && peer.is_holding.load(Ordering::Relaxed) {
            shared.gap(&format!("process {} ended abruptly, so its end was not seen", hello.pid));
        }
        Ok(())
    };
    let outcome = conversation.await;
    let _ = news.send(News::Left(peer.index, outcome)).await;
}

/// A process may end at any moment, which is no fault of the run's.
pub(super) fn ignore_departure(outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(Error::Ended(_)) => Ok(()),
        outcome => outcome,
    }
}

/// What can be done before the program has started, or while a command has no process to debug.
fn without_process(shared: &Shared, command: Command) -> Result<Reply> {
    let edit = |add: Vec<crate::Breakpoint>, remove: &[crate::BreakpointId]| {
        shared.state.send_modify(|state| {
            let all = &mut state.breakpoints;
            all.retain(|old| !remove.contains(&old.id) && add.iter().all(|new| new.id != old.id));
            all.extend(add);
        });
    };
    match command {
        Command::Resume { motion: Motion::Continue, until: None, .. } => Ok(Reply::Done),
        _ if !shared.is_started() => Err(Error::Refused(
            "the program is still being built or started; wait for it first".into(),
        )),
        Command::Breakpoints { add, remove } => {
            edit(add, &remove);
            Ok(Reply::Snapshot(Box::new(shared.snapshot())))
        }
        Command::Resume { motion: Motion::Continue, until: Some(until), .. } => {
            edit(vec![until], &[]);
            Ok(Reply::Done)
        }
        _ => Err(Error::Refused(
            "none of the run's processes is under the debugger now; wait for it, or stop it".into(),
        )),
    }
}

impl Shared {
    pub(super) fn next_stop_number(&self) -> u64 {
        self.stops.fetch_add(1, Ordering::Relaxed) + 1
    }
}
