//! Investigations, which may outlast their call if they have `timeout_ms` or take many runs.

use std::sync::Arc;
use std::time::Duration;

use core_store::Session;
use debug_ops::Wait;
use tokio::sync::mpsc;

use crate::failure::Outcome;
use crate::reply::{Hints, Reply};
use crate::tool::Call;
use crate::views::{EvidenceView, Reading};

pub(super) struct Limits {
    pub(super) wait_ms: Option<u64>,
    pub(super) budget_ms: Option<u64>,
}

/// The reply of `work`, or the pending evidence if that comes first. Then `work` goes on alone.
pub(super) async fn investigate<F>(
    call: &Call,
    session: &Session,
    Limits { wait_ms, budget_ms }: Limits,
    work: impl FnOnce(Call, Wait) -> F,
) -> Outcome<Reply>
where
    F: Future<Output = Outcome<Reply>> + Send + 'static,
{
    let (sender, mut pending) = mpsc::channel(1);
    let mut wait = call.wait(wait_ms);
    // Where nothing goes on after the reply, a wait that was given is all the time there is.
    if let Some(ms) = budget_ms.or(wait_ms.filter(|_| !call.app.can_outlast_calls)) {
        wait.search_limit = Duration::from_millis(ms);
    }
    if call.app.can_outlast_calls {
        wait.on_running = Some(Arc::new(move |evidence| drop(sender.try_send(evidence.clone()))));
    }
    let mut work = Box::pin(work(call.clone(), wait));
    let reply = tokio::select! {
        reply = &mut work => reply?,
        Some(evidence) = pending.recv() => {
            call.app.work_in_background(async {
                // An error is stored with the evidence, unless it is the store's own.
                if let Err(failure) = work.await {
                    let error = failure.describe(Hints::Mcp);
                    tracing::warn!(error, "a probe or trace ended without a result");
                }
            });
            call.reply(Some(session), |room| EvidenceView::new(room, &evidence, Reading::New))
        }
    };
    call.app.manager().await?.used(session);
    Ok(reply)
}
