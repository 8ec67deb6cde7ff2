//! One series of hits, from the stops and from what the debugger recorded between them.

use in_target::protocol::HitWatch;

use super::holds;
use crate::debugger::Link;
use crate::live::Recorded;
use crate::observe::{Event, Sink};
use crate::{Hit, Result, Stop};

#[derive(Default)]
pub(super) struct Hits {
    stopped: u64,
    stopped_failures: u64,
    /// The number of the last recorded hit that has been passed on.
    recorded: u64,
}

impl Hits {
    pub(super) fn take_recorded(&mut self, recorded: Recorded, sink: &mut dyn Sink) -> Result<()> {
        let known = self.recorded;
        for hit in recorded.hits.into_iter().filter(|hit| hit.number > known) {
            self.recorded = hit.number;
            let number = self.stopped + hit.number;
            sink.take(Event::Hit(Box::new(Hit { number, ..hit }), None))?;
        }
        if self.recorded == known {
            return Ok(());
        }
        sink.take(Event::Counts {
            total: self.stopped + self.recorded,
            failures: self.stopped_failures + recorded.failures,
            places: Vec::new(),
        })
    }

    pub(super) async fn take_stop(
        &mut self,
        link: &Link,
        watch: &HitWatch,
        stop: &Stop,
    ) -> Result<Event> {
        self.stopped += 1;
        let mut hit = Hit { number: self.stopped + self.recorded, ..Hit::at(stop, watch) };
        if let Some(error) = &stop.condition_error {
            hit.error = Some(format!("`if` raised {error}"));
        } else if let Some(expect) = &watch.expect {
            match holds(link, expect).await? {
                Ok(holds) => hit.holds = Some(holds),
                Err(error) => hit.error = Some(format!("`expect` raised {error}")),
            }
        }
        let has_failed = hit.holds == Some(false);
        self.stopped_failures += u64::from(has_failed);
        let mut shown = has_failed.then(|| Box::new(stop.clone()));
        // Changes are counted from the last stop, which is then not the last hit.
        if let Some(stop) = shown.as_mut().filter(|_| self.recorded > 0) {
            stop.locals
                .children
                .iter_mut()
                .chain(&mut stop.watches)
                .for_each(|one| one.change = None);
        }
        Ok(Event::Hit(Box::new(hit), shown))
    }
}
