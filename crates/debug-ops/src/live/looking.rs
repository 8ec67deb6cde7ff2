//! A look at a running program: it is paused, read, and sent on its way.

use super::control::{Control, optional};
use super::frames::{MAX_FRAMES, list};
use super::stepping::SOURCE_LINES;
use crate::{Look, Result, Stop, Window};

/// Enough for a large pool of workers.
const LOOKED_AT_THREADS: usize = 200;

/// How many groups of threads have their locals read.
const DETAILED_GROUPS: usize = 4;

impl Control {
    /// Reads every thread of the program, which has been paused for that in thread `first`.
    pub(super) async fn take_look(&mut self, first: i64, cpu_percent: Option<u32>) -> Result<Look> {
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
                stack: list(&frames, 0, false),
                sources: self.hashes(&frames),
                ..Stop::default()
            });
        }
        let mut look = Look::of(stops, cpu_percent);
        look.other_threads += unseen;
        for (index, stop) in look.groups.iter_mut().map(|group| &mut group.stop).enumerate() {
            let Some(frame) = stop.stack.frames.first().cloned() else { continue };
            stop.source = self.excerpt(&frame, None, SOURCE_LINES);
            if index < DETAILED_GROUPS {
                stop.locals = optional(self.locals(&frame, Window::default(), None).await)?
                    .unwrap_or_default();
            }
        }
        Ok(look)
    }
}
