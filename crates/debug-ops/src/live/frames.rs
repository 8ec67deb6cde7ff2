//! Threads and their stacks.

use super::control::{Control, optional};
use crate::{Error, Excerpt, Focus, Frame, Result, SourceHash, Stack, Thread, shorten};

/// Deeper than any stack but a runaway recursion's.
pub(super) const MAX_FRAMES: usize = 1200;
/// An interpreter has its whole stack at hand, where machine code has to be unwound.
const MAX_INTERPRETED_FRAMES: usize = 20_000;
const LISTED_FRAMES: usize = 100;
const OUTERMOST_FRAMES: usize = 4;
const MAX_THREADS: usize = 1000;
pub(super) const LOCATED_THREADS: usize = 32;
const MAX_NAME_BYTES: usize = 200;

impl Control {
    /// Up to `levels` frames of a thread, the user's and others alike.
    pub(super) async fn fetch_frames(&mut self, thread: i64, levels: usize) -> Result<Vec<Frame>> {
        let (mut reported, mut levels) = (self.client.stack_trace(thread, levels).await?, levels);
        if reported.len() >= MAX_FRAMES
            && reported.iter().all(|frame| frame.instruction_pointer_reference.is_none())
        {
            levels = MAX_INTERPRETED_FRAMES;
            reported = self.client.stack_trace(thread, levels).await?;
        }
        let reported = reported.into_iter().take(levels);
        let function_files: Vec<_> = (self.shared.state.borrow().breakpoints.iter())
            .filter_map(|one| Some(one.function_at.clone()?.0))
            .collect();
        let mut sources = self.shared.sources();
        let frames = reported
            .filter(|frame| frame.presentation_hint.as_deref() != Some("label"))
            .map(|frame| {
                let (path, line) = (
                    frame.source.and_then(|source| source.path),
                    u32::try_from(frame.line).unwrap_or(0),
                );
                // A breakpoint in a library makes that file the user's business.
                let named =
                    sources.frame(&*self.peer.policy, &frame.name, path.as_deref(), line, |file| {
                        self.sites.is_in(file) || function_files.iter().any(|one| one == file)
                    });
                let address = (frame.instruction_pointer_reference)
                    .and_then(|hex| u64::from_str_radix(hex.strip_prefix("0x")?, 16).ok());
                let column = u32::try_from(frame.column).unwrap_or(0);
                let user = named.user || self.sites.is_traced(&named.function);
                Frame { id: frame.id, user, column, address, ..named }
            });
        Ok(frames.collect())
    }

    /// All frames of a thread of the paused program; by default, of the one that stopped.
    pub(super) async fn frames_of(&mut self, thread: Option<i64>) -> Result<Vec<Frame>> {
        let halt = self.halt()?;
        let Some(thread) = thread.filter(|thread| *thread != halt.thread) else {
            return Ok(halt.frames.clone());
        };
        self.check_thread(thread).await?;
        self.fetch_frames(thread, MAX_FRAMES).await
    }

    pub(super) async fn check_thread(&self, thread: i64) -> Result<()> {
        let threads = self.client.threads().await?;
        if threads.iter().any(|known| known.id == thread) {
            return Ok(());
        }
        let ids: Vec<_> = threads.iter().take(20).map(|known| known.id.to_string()).collect();
        Err(Error::Invalid(format!("there is no thread {thread}; use one of: {}", ids.join(", "))))
    }

    pub(super) async fn frame(&mut self, focus: Focus) -> Result<Frame> {
        if let Some(id) = focus.id {
            let found = self.frames_of(focus.thread).await?.into_iter().find(|one| one.id == id);
            return found.ok_or_else(|| {
                Error::Invalid(format!(
                    "no frame has the id {id} at this stop; list the stack again"
                ))
            });
        }
        let stack = list(&self.frames_of(focus.thread).await?, focus.frame, false);
        stack.frames.into_iter().next().ok_or_else(|| {
            Error::Invalid(format!(
                "there is no frame {}; the thread has {}, counted from 0",
                focus.frame, stack.total
            ))
        })
    }

    pub(super) async fn thread_names(&self) -> Result<Vec<Thread>> {
        let threads = self.client.threads().await?.into_iter().take(MAX_THREADS).map(|thread| {
            let name = shorten(&self.shared.masker.text(&thread.name), MAX_NAME_BYTES).into_owned();
            Thread { id: thread.id, name, at: None }
        });
        Ok(threads.collect())
    }

    pub(super) async fn threads(&mut self) -> Result<Vec<Thread>> {
        let mut threads = self.thread_names().await?;
        if self.halt.is_some() {
            for thread in threads.iter_mut().take(LOCATED_THREADS) {
                let frames = optional(self.fetch_frames(thread.id, MAX_FRAMES).await)?;
                thread.at = list(&frames.unwrap_or_default(), 0, false).frames.into_iter().next();
            }
        }
        Ok(threads)
    }

    pub(super) fn excerpt(
        &self,
        frame: &Frame,
        first: Option<u32>,
        count: usize,
    ) -> Option<Excerpt> {
        self.shared.sources().excerpt(&self.shared.masker, frame, first, count)
    }

    /// The hashes of the files that `frames` are in, or for tests of all that they have loaded. The
    /// user is told once of each file that has been edited, since the program still runs the old code.
    pub(super) fn hashes(&self, frames: &[Frame]) -> Vec<SourceHash> {
        let users = frames.iter().filter(|frame| frame.user);
        let files: std::collections::BTreeSet<_> =
            users.filter_map(|frame| frame.file.as_deref()).collect();
        let mut sources = self.shared.sources();
        for file in files.iter().filter(|file| sources.is_newly_edited(file)) {
            let file = self.shared.spec.settings.shown(file);
            self.shared
                .note(&format!("{file} was edited after the launch; restart to run the new code"));
        }
        let is_in_test = self.peer.next_stop().test.is_some();
        match is_in_test || self.shared.spec.recipe.target.subject.is_test() {
            true => sources.hashes_so_far(&*self.peer.policy),
            false => files.into_iter().filter_map(|file| sources.hash(file)).collect(),
        }
    }
}

/// A page of the user's frames. A thread that has none shows all that it has.
pub(crate) fn list(frames: &[Frame], offset: usize, all: bool) -> Stack {
    let all = all || !frames.iter().any(|frame| frame.user);
    let shown = frames.iter().filter(|frame| all || frame.user);
    let total = shown.clone().count();
    let library = &frames[..frames.iter().position(|frame| all || frame.user).unwrap_or(0)];
    let mut inside: Vec<_> = library
        .last()
        .into_iter()
        .chain(library.first())
        .map(|frame| frame.function.clone())
        .collect();
    inside.dedup();
    let unlisted = offset.saturating_add(LISTED_FRAMES).max(total.saturating_sub(OUTERMOST_FRAMES));
    Stack {
        // A debugger that gave all that was asked for may have had more.
        outermost: shown
            .clone()
            .skip(unlisted)
            .filter(|_| ![MAX_FRAMES, MAX_INTERPRETED_FRAMES].contains(&frames.len()))
            .cloned()
            .collect(),
        frames: shown.skip(offset).take(LISTED_FRAMES).cloned().collect(),
        total,
        hidden: frames.len() - total,
        inside,
    }
}
