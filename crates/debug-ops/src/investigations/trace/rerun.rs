//! Runs a target again for the lines of a call that is known only once a run is over.

use core_store::mask::is_masked;
use tokio::time::Instant;

use super::{Traced, Tracing};
use crate::debugger::Debugger;
use crate::investigations::Fold;
use crate::{Evidence, Launch, Observation, Result, Wait};

impl Debugger {
    /// Like `gather`. A second run is made if a trace needs one and there is time for it.
    pub(in crate::investigations) async fn gather_enough(
        &self,
        launch: Launch,
        fold: Fold,
        wait: &Wait,
    ) -> Result<Evidence> {
        let began = Instant::now();
        let first = self.gather(launch.clone(), fold, wait).await?;
        let Observation::Trace(counted) = &first.observation else { return Ok(first) };
        let left = wait.limit.saturating_sub(began.elapsed());
        let has_time = left > began.elapsed() && !wait.cancel.is_cancelled();
        let is_test = launch.recipe.target.subject.is_test();
        let Some(number) = counted.call_to_fetch(is_test).filter(|_| has_time) else {
            return Ok(first);
        };
        let tracing = Tracing { number: Some(number), ..Tracing::new(counted.trace.clone())? };
        let mut second =
            Box::pin(self.gather(launch, Fold::of(tracing), &wait.within(left))).await?;
        let Observation::Trace(traced) = &mut second.observation else { return Ok(first) };
        if traced.lines.is_empty() || traced.course.cut.is_some() {
            return Ok(first);
        }
        if traced.total != counted.total && !traced.trace.is_tree() {
            traced.course.notes.push(format!(
                "call {number} was chosen in an earlier run, which had {} calls, so it may not be \
                 the one that was meant",
                counted.total
            ));
        }
        Ok(second)
    }
}

impl Traced {
    /// A program may do what should not be done twice, so unless asked only tests are run again.
    pub(super) fn call_to_fetch(&self, is_test: bool) -> Option<u64> {
        let trace = &self.trace;
        let may_run_again = trace.call_from_end.is_some() || (is_test && trace.picks() == 0);
        let is_whole = self.course.cut.is_none()
            && self.course.lateness().is_none()
            && !trace.expressions.iter().any(|text| is_masked(text));
        self.shown.filter(|_| self.lines.is_empty() && may_run_again && is_whole)
    }
}
