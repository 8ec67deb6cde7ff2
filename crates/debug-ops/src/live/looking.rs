//! A look at a running program: it is paused, read, and sent on its way.

use std::time::Duration;

use in_target::protocol::Message;
use tokio::time::{Instant, timeout_at};

use super::Live;
use super::control::{Control, optional};
use super::frames::{MAX_FRAMES, list};
use super::stepping::SOURCE_LINES;
use crate::{End, Error, Look, Result, Snapshot, Stop, Window};

/// Enough for a large pool of workers.
const LOOKED_AT_THREADS: usize = 200;

/// How many groups of threads have their locals read.
const DETAILED_GROUPS: usize = 4;

/// With the longest wait over MCP, this stays under the minute that hosts allow.
const LOOK_LIMIT: Duration = Duration::from_secs(8);

impl Live {
    /// A snapshot with a look at each process in turn, for as many as there is time.
    pub(super) async fn look(&self) -> Result<Snapshot> {
        let shared = &self.shared;
        let is_attached = shared.spec.recipe.target.subject.is_attach();
        let cpu_percent = if is_attached { None } else { shared.tree.cpu_percent().await };
        let deadline = Instant::now() + LOOK_LIMIT;
        let peers: Vec<_> =
            self.controls.lock().await.all.iter().map(|one| one.peer.index).collect();
        let is_command = shared.spec.recipe.target.subject.is_command();
        let mut whole = is_command.then(|| Look::of(Vec::new(), cpu_percent));
        for peer in peers {
            if Instant::now() >= deadline || shared.state.borrow().status.is_settled() {
                break;
            }
            match (self.look_at(peer, cpu_percent, deadline).await, &mut whole) {
                (Some(look), Some(whole)) => whole.merge(look),
                (look, None) => whole = look,
                (None, _) => {}
            }
        }
        if let Some(look) = &mut whole
            && is_command
        {
            look.name_processes(&shared.tree.programs(), &shared.masker);
        }
        Ok(Snapshot { look: whole, ..shared.snapshot() })
    }

    async fn look_at(
        &self,
        peer: usize,
        cpu_percent: Option<u32>,
        deadline: Instant,
    ) -> Option<Look> {
        let shared = &self.shared;
        shared.state.send_modify(|state| state.look = None);
        // An adapter that cannot pause its program says so in a note.
        let notes = shared.state.borrow().notes.len();
        let asked = self.controls.lock().await.find(peer)?.ask_for_look(cpu_percent).await;
        let has_answered = |state: &Snapshot| {
            state.look.is_some() || state.status.is_settled() || state.notes.len() > notes
        };
        match asked {
            Ok(true) => drop(timeout_at(deadline, shared.until(has_answered)).await),
            Err(Error::Adapter(reason)) => {
                self.request_end(End::failed(reason));
                self.ended().await;
            }
            _ => {}
        }
        let mut look = None;
        shared.state.send_modify(|state| look = state.look.take());
        look
    }
}

impl Control {
    /// Reads every thread of the program, which has been paused for that in thread `first`. The
    /// notes must be published with the look, since one that came first would end the wait for it.
    pub(super) async fn take_look(
        &mut self,
        first: i64,
        cpu_percent: Option<u32>,
    ) -> Result<(Look, Vec<String>)> {
        let mut threads = optional(self.thread_names().await)?.unwrap_or_default();
        // The thread that answers a pause is the one that was running, if any was.
        threads.sort_by_key(|thread| thread.id != first);
        let unseen = threads.len().saturating_sub(LOOKED_AT_THREADS);
        let mut stops = Vec::new();
        for thread in threads.into_iter().take(LOOKED_AT_THREADS) {
            let frames =
                optional(self.fetch_frames(thread.id, MAX_FRAMES).await)?.unwrap_or_default();
            stops.push(Stop {
                thread,
                process: self.peer.process.clone(),
                stack: list(&frames, 0, false),
                sources: self.hashes(&frames),
                ..Stop::default()
            });
        }
        let mut notes = Vec::new();
        if let Some(command) = self.peer.policy.workarounds().tasks_command() {
            for message in self.run_script::<Vec<_>>(command, None).await?.unwrap_or_default() {
                match message {
                    Message::Note(note) => notes.push(self.shared.masker.text(&note).into_owned()),
                    message => self.peer.take(&self.shared, message),
                }
            }
        }
        stops.append(&mut self.peer.next_stop().tasks);
        let mut look = Look::of(stops, cpu_percent);
        look.other_threads += unseen;
        for (index, stop) in look.groups.iter_mut().map(|group| &mut group.stop).enumerate() {
            // A task has come with both.
            let top = stop.stack.frames.first().filter(|_| stop.source.is_none());
            let Some(frame) = top.cloned() else { continue };
            stop.source = self.excerpt(&frame, None, SOURCE_LINES);
            if index < DETAILED_GROUPS {
                stop.locals = optional(self.locals(&frame, Window::default(), None).await)?
                    .unwrap_or_default();
            }
        }
        Ok((look, notes))
    }
}
