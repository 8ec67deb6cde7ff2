//! What the readers of printed results share.

use in_target::protocol::{TestCase, TestEvent, TestOutcome};

/// More than is stored, so that secrets are masked before a text is cut.
const MAX_TEXT_BYTES: usize = 1000;

/// Adds a whole line to the text of a failure, unless that is long enough.
pub(super) fn add_line(text: &mut String, line: &str) {
    if text.len() < MAX_TEXT_BYTES {
        if !text.is_empty() {
            text.push('\n');
        }
        text.push_str(line);
    }
}

pub(super) fn failed(id: impl Into<String>, failure: &str) -> TestCase {
    let mut case = TestCase::new(id, TestOutcome::Failed);
    case.failure = Some(failure.trim().to_owned()).filter(|text| !text.is_empty());
    case
}

/// Says that a process ended `when`, with what it printed last.
pub(super) fn ended(exit_code: Option<i64>, when: &str, last_words: &str) -> String {
    let ending = match exit_code {
        Some(code) => format!("the process exited with code {code} {when}"),
        None => format!("the process ended {when}"),
    };
    match last_words.trim() {
        "" => ending,
        words => format!("{ending}: {words}"),
    }
}

/// Counts as skipped the selected tests that a binary ended without finishing.
pub(super) fn unfinished(ids: Vec<String>) -> Vec<TestEvent> {
    let mut events = Vec::new();
    if !ids.is_empty() {
        events.push(TestEvent::Remark("tests not reached count as skipped".into()));
    }
    for id in ids {
        events.push(TestEvent::Finished(TestCase::new(id, TestOutcome::Skipped)));
    }
    events
}

/// What a reader makes of `output`, as one line for each event.
#[cfg(test)]
pub(super) fn read(format: &dyn super::TestFormat, output: &str, exit_code: i64) -> Vec<String> {
    let mut reader = format.reader();
    let mut events: Vec<_> = output.lines().flat_map(|line| reader.line(line)).collect();
    events.extend(reader.end(Some(exit_code)));
    let describe = |event| match event {
        TestEvent::Finished(TestCase { id, outcome, failure: Some(failure), .. }) => {
            Some(format!("{outcome:?} {id}: {failure}"))
        }
        TestEvent::Finished(case) => Some(format!("{:?} {}", case.outcome, case.id)),
        TestEvent::NoneRan(reason) => Some(reason),
        _ => None,
    };
    events.into_iter().filter_map(describe).collect()
}
