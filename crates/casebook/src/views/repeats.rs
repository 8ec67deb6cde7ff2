//! What many runs of one target came to.

use debug_ops::Repeats;
use serde::Serialize;

use crate::reply::{Room, Text};

#[derive(Serialize)]
pub(super) struct RepeatsView {
    runs: Runs,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    failures: Vec<FailureView>,
}

#[derive(Serialize)]
struct Runs {
    passed: u64,
    failed: u64,
}

#[derive(Serialize)]
struct FailureView {
    failure: String,
    count: u64,
}

impl RepeatsView {
    pub(super) fn new(room: &Room, repeats: &Repeats) -> Self {
        let mut failures: Vec<_> = repeats.failures.iter().collect();
        failures.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        let failures = failures.into_iter().map(|(text, count)| FailureView {
            failure: room.shorten(3, text).replace('\n', " "),
            count: *count,
        });
        Self {
            runs: Runs { passed: repeats.passed, failed: repeats.failed },
            failures: room.take(15, failures, |one| one.failure.len() + 8),
        }
    }

    pub(super) fn write(&self, text: &mut Text) {
        // The first line has told a failure that is the only one.
        if self.failures.iter().all(|one| one.count == self.runs.failed) {
            return;
        }
        text.line(0, "failures:");
        for FailureView { failure, count } in &self.failures {
            text.line(2, format!("{count} × {failure}"));
        }
        let others =
            self.runs.failed.saturating_sub(self.failures.iter().map(|one| one.count).sum());
        if others > 0 {
            text.line(2, format!("{others} × others"));
        }
    }

    pub(super) fn rate(&self) -> String {
        format!("{} of {} runs failed", self.runs.failed, self.runs.passed + self.runs.failed)
    }
}
