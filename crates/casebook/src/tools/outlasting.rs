//! Probes and traces, which with `timeout_ms` may outlast their call.

use std::sync::Arc;

use core_store::Session;
use debug_ops::Wait;
use tokio::sync::mpsc;

use crate::failure::Outcome;
use crate::reply::{Hints, Reply};
use crate::tool::Call;
use crate::views::{EvidenceView, Reading};

/// The reply of `work`, or the pending evidence if that comes first. Then `work` goes on alone.
pub(super) async fn investigate<F>(
    call: &Call,
    session: &Session,
    wait_ms: Option<u64>,
    work: impl FnOnce(Call, Wait) -> F,
) -> Outcome<Reply>
where
    F: Future<Output = Outcome<Reply>> + Send + 'static,
{
    let (sender, mut pending) = mpsc::channel(1);
    let mut wait = call.wait(wait_ms);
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
