//! The result of launching or stepping: a stop, an exit, or a program that still runs.

use core_store::shorten;
use debug_ops::policies::without_colours;
use debug_ops::{Breakpoint, EndCause, Report, Status, TestCounts, Verdict};
use serde::Serialize;
use serde_json::json;

use super::breakpoints::BreakpointView;
use super::code::FrameView;
use super::stop::{LookView, StopView};
use super::{is_false, runner_output, with};
use crate::reply::{More, Room, Text, View};

/// What kind of call a report answers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Occasion {
    Launch,
    /// A launch whose run was ended straight after.
    Once,
    Step,
}

#[derive(Serialize)]
pub(crate) struct ReportView {
    run: String,
    state: &'static str,
    exit_code: Option<i64>,
    evidence: Option<String>,
    verdict: Option<Verdict>,
    summary: String,
    tests: Option<TestCounts>,
    look: Option<LookView>,
    #[serde(flatten)]
    stop: Option<StopView>,
    output: String,
    earlier_output: Option<More>,
    /// Those that moved, cannot be hit, or never were.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    breakpoints: Vec<BreakpointView>,
    more_breakpoints: Option<More>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    #[serde(skip_serializing_if = "is_false")]
    ended: bool,
    next: Option<String>,
}

impl ReportView {
    pub(crate) fn new(room: &Room, report: &Report, occasion: Occasion) -> Self {
        let run = report.run.id.to_string();
        let this_run = json!({"run": run});
        let (stop, end) = match &report.status {
            Status::Paused(stop) => (Some(&**stop), None),
            Status::Ended(end) => (None, Some(end)),
            _ => (None, None),
        };

        let printed = &report.output.text;
        let output = last_lines(
            printed,
            room.percent(if stop.is_some() || report.look.is_some() { 20 } else { 50 }),
        );
        let shown_from = report.output.offset + (printed.len() - output.len()) as u64;
        let output = match stop.filter(|_| report.verdict == Some(Verdict::Failed)) {
            Some(stop) => runner_output::before_stop(output, stop),
            None => output.to_owned(),
        };
        let earlier = with(json!({"view": "output", "offset": report.output_since}), &this_run);

        let has_exited = end.is_some_and(|end| end.cause == EndCause::Exited);
        let is_notable = |one: &&Breakpoint| {
            let is_surprise = one.moved_from.is_some() || one.problem.is_some();
            (has_exited && one.hits == 0) || (occasion != Occasion::Step && is_surprise)
        };
        let notable = report.run.breakpoints.iter().filter(is_notable);
        let views = notable.clone().map(|one| BreakpointView::new(room, one, has_exited));
        let breakpoints = room.take(15, views, |view| view.to_string().len());

        let notes =
            report.notes.iter().map(|note| shorten(note, room.percent(8).max(80)).into_owned());
        let mut notes = room.take(15, notes, String::len);
        let unshown = report.notes.len() - notes.len();
        notes.extend((unshown > 0).then(|| format!("{unshown} more notes were left out")));

        Self {
            state: report.run.state().as_str(),
            exit_code: end.and_then(|end| end.exit_code),
            evidence: report.evidence.map(|id| id.to_string()),
            verdict: report.verdict,
            summary: summary(room, report),
            tests: end.and_then(|end| end.tests.as_ref()?.counts),
            look: report.look.as_ref().map(|look| LookView::new(room, look)),
            stop: stop.map(|stop| StopView::live(room, stop, &this_run)),
            output,
            earlier_output: room.more(
                shown_from.saturating_sub(report.output_since),
                "earlier bytes",
                "inspect",
                &earlier,
            ),
            more_breakpoints: room.more(
                (notable.count() - breakpoints.len()) as u64,
                "more",
                "breakpoints",
                &this_run,
            ),
            breakpoints,
            notes,
            ended: occasion == Occasion::Once,
            next: next(room, &report.status, occasion),
            run,
        }
    }
}

impl View for ReportView {
    fn has_failed(&self) -> bool {
        self.verdict == Some(Verdict::Failed)
    }

    fn write(&self, text: &mut Text) {
        let evidence =
            self.evidence.iter().map(|id| format!(" · evidence {id}")).collect::<String>();
        let (headline, detail) = self.summary.split_once('\n').unwrap_or((&self.summary, ""));
        text.line(0, format!("{} {headline}{evidence}", self.run));
        detail.lines().for_each(|line| text.line(2, line));
        self.stop.iter().for_each(|stop| stop.write(text));
        self.look.iter().for_each(|look| look.write(text));
        if !self.output.is_empty() || self.earlier_output.is_some() {
            text.line(0, "output:");
            text.more(2, self.earlier_output.as_ref());
            self.output.lines().for_each(|line| text.line(2, without_colours(line)));
        }
        self.breakpoints.iter().for_each(|one| text.line(0, format!("breakpoint {one}")));
        text.more(0, self.more_breakpoints.as_ref());
        self.notes.iter().for_each(|note| text.line(0, format!("note: {note}")));
        if self.ended {
            text.line(0, "The run has been ended (once).");
        }
        self.next.iter().for_each(|next| text.line(0, format!("next: {next}")));
    }
}

/// Completes a sentence that starts with the run's id.
fn summary(room: &Room, report: &Report) -> String {
    let stop = match &report.status {
        Status::Paused(stop) => stop,
        Status::Ended(end) => {
            return shorten(&end.to_string(), room.percent(50).max(100)).into_owned();
        }
        Status::Starting => return "is running: still being built or started".into(),
        _ => return "is running".into(),
    };
    let place =
        stop.stack.frames.first().map(|frame| format!(" at {}", FrameView::new(room, frame)));
    let mut reason =
        if report.verdict.is_some() { "test failed".to_owned() } else { stop.reason.to_string() };
    reason.extend(stop.breakpoints.iter().take(5).map(|id| format!(" {id}")));
    if stop.thread_count > 1 {
        reason +=
            &format!("; thread {} {} of {}", stop.thread.id, stop.thread.name, stop.thread_count);
    }
    format!("paused{} ({reason})", place.unwrap_or_default())
}

fn next(room: &Room, status: &Status, occasion: Occasion) -> Option<String> {
    let step = |action| room.hints.call("step", &json!({"action": action}));
    let inspect = || room.hints.call("inspect", &json!({"expressions": ["EXPR"]}));
    Some(match status {
        _ if occasion == Occasion::Once => return None,
        Status::Paused(stop) if stop.exception.is_some() => {
            format!("{}, or after a fix {}", inspect(), step("restart"))
        }
        Status::Paused(_) => format!("{}, {} or {}", step("over"), step("continue"), inspect()),
        Status::Ended(_) => step("restart"),
        _ => format!("{} or {}", step("wait"), step("pause")),
    })
}

/// The end of `text` within `limit` bytes, from the start of a line where that loses little.
pub(super) fn last_lines(text: &str, limit: usize) -> &str {
    let Some(excess @ 1..) = text.len().checked_sub(limit) else { return text };
    let tail = &text[text.ceil_char_boundary(excess)..];
    tail.split_once('\n')
        .map(|(_, rest)| rest)
        .filter(|rest| rest.len() > limit / 2)
        .unwrap_or(tail)
}
