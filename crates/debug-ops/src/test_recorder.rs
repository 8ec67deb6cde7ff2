//! Gathers the results of a launch's tests, from reporters and from readers of its output.

use std::sync::{Mutex, MutexGuard, PoisonError};

use core_store::mask::Masker;
use in_target::protocol::TestEvent;
use policies::{TestLog, TestReader};

use crate::TestResult;

/// No runner's own line is longer, so the rest of one that is can be dropped.
const MAX_LINE_BYTES: usize = 64 << 10;

pub(crate) struct TestRecorder {
    masker: Masker,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    log: TestLog,
    reader: Option<Box<dyn TestReader>>,
    line: Vec<u8>,
}

impl TestRecorder {
    pub(crate) fn new(masker: Masker) -> Self {
        Self { masker, state: Mutex::default() }
    }

    pub(crate) fn add(&self, event: TestEvent) {
        self.record(&mut self.lock().log, vec![event]);
    }

    /// Has `reader` read the output from here on.
    pub(crate) fn start_reading(&self, reader: Box<dyn TestReader>) {
        self.lock().reader = Some(reader);
    }

    /// Takes output as the program printed it, since masking could change a test's line.
    pub(crate) fn printed(&self, bytes: &[u8]) {
        let State { log, reader: Some(reader), line } = &mut *self.lock() else { return };
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            line.extend(piece.iter().take(MAX_LINE_BYTES.saturating_sub(line.len())));
            if piece.ends_with(b"\n") {
                let text = String::from_utf8_lossy(line);
                self.record(log, reader.line(text.trim_end_matches(['\r', '\n'])));
                line.clear();
            }
        }
    }

    /// The program whose output was being read has ended.
    pub(crate) fn end_reading(&self, exit_code: Option<i64>) {
        if !self.lock().line.is_empty() {
            self.printed(b"\n");
        }
        let mut state = self.lock();
        if let Some(mut reader) = state.reader.take() {
            self.record(&mut state.log, reader.end(exit_code));
        }
    }

    /// `None` if no runner took part.
    pub(crate) fn finish(&self, exit_code: Option<i64>) -> Option<TestResult> {
        std::mem::take(&mut self.lock().log).finish(exit_code)
    }

    fn record(&self, log: &mut TestLog, events: Vec<TestEvent>) {
        let mask = |text: &mut String| *text = self.masker.text(text).into_owned();
        for mut event in events {
            match &mut event {
                TestEvent::Finished(case) => {
                    mask(&mut case.id);
                    case.failure.iter_mut().chain(&mut case.left).for_each(mask);
                }
                TestEvent::Started(text) | TestEvent::Remark(text) | TestEvent::NoneRan(text) => {
                    mask(text);
                }
                _ => {}
            }
            log.add(event);
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
