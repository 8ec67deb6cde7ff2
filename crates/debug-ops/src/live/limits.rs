//! What ends a run from outside: its time limit, and the end of a server's `drive`.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::{Live, Shared};
use crate::{End, Result, Status, shell_lines};

/// A wait this long is for an installation. Shorter ones count, or a program that starts
/// processes without end would never be late.
const EXCUSED_WAIT: Duration = Duration::from_millis(500);

impl Shared {
    /// Does `work` that the program has to wait for, and that does not count against its limit.
    pub(super) async fn excusing<T>(&self, work: impl Future<Output = T>) -> T {
        let mut excused = self.excused.lock().await;
        let began = Instant::now();
        let outcome = work.await;
        *excused += Some(began.elapsed()).filter(|time| *time > EXCUSED_WAIT).unwrap_or_default();
        outcome
    }
}

impl Live {
    /// Waits until the program has run for its `timeout_ms`. Time at a stop does not count.
    pub(super) async fn overrun(&self) -> End {
        let shared = &self.shared;
        let Some(ms) = shared.spec.recipe.target.timeout_ms else {
            return std::future::pending().await;
        };
        let mut left = Duration::from_millis(ms);
        loop {
            shared.until(|state| state.status == Status::Running).await;
            let began = Instant::now();
            if timeout(left, shared.until(|state| state.status != Status::Running)).await.is_ok() {
                left = left.saturating_sub(began.elapsed());
                continue;
            }
            left = std::mem::take(&mut *shared.excused.lock().await);
            if left.is_zero() {
                break;
            }
        }
        if let Some(note) = shell_lines::why_not_driven(&shared.spec.recipe.target).await {
            shared.note(&note);
        }
        End::timed_out(ms, self.look().await.ok().and_then(|snapshot| snapshot.look))
    }

    /// Drives a server. One that is paused when that is over stays until it is resumed.
    pub(super) async fn drive(&self) -> Result<End> {
        let shared = &self.shared;
        shared.until(|state| state.started).await;
        let spec = &shared.spec;
        let end = shell_lines::drive(&spec.recipe.target, &spec.settings, &shared.output).await?;
        loop {
            shared.until(|state| state.status == Status::Running).await;
            shell_lines::settle(&shared.tree).await;
            if !shared.is_paused() {
                return Ok(end);
            }
        }
    }
}
