//! Evidence: the result of a probe or trace, and any evidence read back.

use std::path::Path;

use core_store::shorten;
use debug_ops::policies::without_colours;
use debug_ops::{Course, Cut, Evidence, Observation, Stop, TestCounts, Verdict};
use serde::Serialize;
use serde_json::json;

use super::probe::ProbeView;
use super::process::ProcessView;
use super::report::last_lines;
use super::runner_output;
use super::stop::{LookView, StopView};
use super::tests::TestView;
use super::trace::TraceView;
use super::why::WhyView;
use crate::reply::{More, Room, Text, View};

const NAMED_FILES: usize = 5;
const WHY_BYTES: usize = 4999;

/// Why evidence is shown. The paths are the files that have changed since it, or since the
/// evidence that it rechecks, was stored.
#[derive(Clone, Copy)]
pub(crate) enum Reading<'a> {
    New,
    Recheck(&'a Evidence, &'a [&'a Path]),
    /// From an offset on.
    Stored(usize, &'a [&'a Path]),
}

#[derive(Serialize)]
pub(crate) struct EvidenceView {
    evidence: String,
    kind: &'static str,
    /// Given while there is no result.
    state: Option<&'static str>,
    verdict: Option<Verdict>,
    summary: String,
    tests: Option<TestCounts>,
    /// The verdict that stale evidence had.
    was: Option<Verdict>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    changed_files: Vec<String>,
    before: Option<Box<EvidenceView>>,
    #[serde(flatten)]
    probe: Option<ProbeView>,
    #[serde(flatten)]
    trace: Option<TraceView>,
    #[serde(flatten)]
    why: Option<WhyView>,
    /// Those that the rows name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    processes: Vec<ProcessView>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    test_results: Vec<TestView>,
    stop: Option<StopView>,
    look: Option<LookView>,
    exit_code: Option<i64>,
    /// What became of the program.
    program: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    output: String,
    earlier_output: Option<More>,
    /// Those two for the text of a crash, without the frames that repeat the stop. A program that
    /// reads the JSON gets what was printed.
    #[serde(skip)]
    own_output: Option<(String, Option<More>)>,
    more: Option<More>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    next: Option<String>,
}

impl EvidenceView {
    pub(crate) fn new(room: &Room, evidence: &Evidence, reading: Reading) -> Self {
        let id = evidence.id.to_string();
        let (page, changed) = match reading {
            Reading::New => (None, &[][..]),
            Reading::Recheck(_, changed) => (None, changed),
            Reading::Stored(offset, changed) => (Some(offset), changed),
        };
        let mut view = Self::headline(room, evidence);
        view.changed_files = changed.iter().take(NAMED_FILES).map(|file| room.path(file)).collect();
        view.changed_files.extend(
            (changed.len() > NAMED_FILES)
                .then(|| format!("and {} more", changed.len() - NAMED_FILES)),
        );
        let recheck = || room.hints.call("probe", &json!({"recheck": id}));
        match reading {
            _ if evidence.is_running() => {
                let recall = room.hints.call("recall", &json!({"id": id}));
                let stop = room.hints.call("step", &json!({"action": "stop", "run": id}));
                view.next = Some(format!("{recall} waits for the result; {stop} cancels it"));
            }
            Reading::Stored(..) if !changed.is_empty() => {
                (view.was, view.verdict, view.next) =
                    (view.verdict, Some(Verdict::Stale), Some(recheck()));
            }
            Reading::Stored(..) => view.verdict = view.verdict.or(Some(Verdict::Unchecked)),
            _ if view.verdict == Some(Verdict::Failed) => {
                view.next = Some(format!("after a fix, {}", recheck()))
            }
            _ => {}
        }
        if let Reading::Recheck(before, _) = reading {
            let mut old = Self::headline(room, before);
            if let Observation::Probe(probed) = &before.observation {
                old.probe = Some(ProbeView::brief(room, &old.evidence, probed));
            }
            view.before = Some(Box::new(old));
        }

        // Stored evidence is a list of rows, tests and then output, so one offset pages through all.
        let (mut rows, mut shown) = view.add_rows(room, evidence, page);
        // The runner's own words would tell the failure a second time.
        let is_told = view.why.is_some() && view.stop.is_some() && page.is_none();
        if let Some(first) = view.why.as_ref().and_then(WhyView::first).filter(|_| page.is_none()) {
            let rest = view.next.take().map(|next| format!("; {next}")).unwrap_or_default();
            view.next = Some(format!("{first}{rest}"));
        }
        if let Some(tests) = evidence.tests() {
            view.test_results =
                match page.map(|offset| offset.saturating_add(shown).checked_sub(rows)) {
                    None if is_told => Vec::new(),
                    None => TestView::failures(room, tests),
                    Some(Some(first)) => {
                        TestView::page(room, tests, first, if shown == 0 { 40 } else { 10 })
                    }
                    Some(None) => Vec::new(),
                };
            rows += tests.cases.len();
            shown += view.test_results.len();
        }
        let recall = |offset: usize| json!({"id": id, "offset": offset});
        let lines: Vec<_> = evidence.output.split_inclusive('\n').collect();
        let Some(offset) = page else {
            let share = room.percent(match view.verdict {
                _ if is_told => 0,
                Some(Verdict::Passed) => 5,
                _ => 15,
            });
            let end_of = |text: &str, what| {
                let output = last_lines(text, share).to_owned();
                let rest = evidence.output.len().saturating_sub(output.len()) as u64;
                (output, room.more(rest, what, "recall", &recall(rows)))
            };
            let crash = crash_of(evidence);
            let own = crash.and_then(|stop| runner_output::own(&evidence.output, stop));
            let own = own.or_else(|| runner_output::without_library_frames(&evidence.output));
            view.own_output = own.map(|own| end_of(&own, "more bytes"));
            // The JSON of a probe or a trace has always had the runner's report.
            let is_told_once =
                view.why.is_some() && crash.is_some_and(|stop| stop.failed_test.is_some());
            (view.output, view.earlier_output) = view
                .own_output
                .take_if(|_| is_told_once)
                .unwrap_or_else(|| end_of(&evidence.output, "earlier bytes"));
            view.tell_failure_once(evidence);
            return view;
        };
        let mut next = offset.saturating_add(shown);
        if next >= rows {
            let rest = lines.iter().skip(next - rows).map(|line| shorten(line, room.percent(25)));
            let page = room.take(if shown == 0 { 60 } else { 20 }, rest, |line| line.len() + 2);
            (next, view.output) = (next.saturating_add(page.len()), page.concat());
        }
        view.more = room.more(
            (rows + lines.len()).saturating_sub(next) as u64,
            "more rows",
            "recall",
            &recall(next),
        );
        view
    }

    fn tell_failure_once(&mut self, evidence: &Evidence) {
        if let Observation::Trace(traced) = &evidence.observation {
            self.stop.iter_mut().for_each(StopView::make_terse);
            let call = self.trace.as_ref().and_then(TraceView::call_to_open);
            if let Some(call) = call.filter(|_| traced.trace.is_tree() && self.next.is_none()) {
                self.next =
                    Some(format!("to open a call, trace again with `call`, such as {call}"));
            }
        }
        let (None, Some(program), Some(stop)) = (&self.why, &self.program, &mut self.stop) else {
            return;
        };
        let processes = self.processes.iter().map(ToString::to_string);
        let others: Vec<_> = processes.chain([self.summary.clone(), program.clone()]).collect();
        stop.leave_out(&others.join("\n"));
    }

    /// What became of the program, without the results of tests if the first line has them. Under
    /// a trace of one test, its failure says it all.
    fn fate(&self) -> Option<&str> {
        let fate = self.program.as_deref().filter(|_| self.why.is_none())?;
        let is_one_failure =
            self.tests.is_some_and(|all| (all.passed, all.failed, all.skipped) == (0, 1, 0));
        let is_shown = self.stop.as_ref().is_some_and(StopView::is_of_test);
        if self.trace.is_some() && is_one_failure && is_shown && self.exit_code == Some(1) {
            return None;
        }
        match fate.split_once(": ") {
            Some((end, tests)) if self.tests.is_some() && self.summary.contains(tests) => Some(end),
            _ => Some(fate),
        }
    }

    fn headline(room: &Room, evidence: &Evidence) -> Self {
        Self {
            evidence: evidence.id.to_string(),
            kind: evidence.observation.kind(),
            state: evidence.is_running().then_some("running"),
            verdict: evidence.verdict,
            tests: evidence.tests().and_then(|tests| tests.counts),
            summary: shorten(&evidence.summary, room.percent(10).max(80)).into_owned(),
            was: None,
            changed_files: Vec::new(),
            before: None,
            probe: None,
            trace: None,
            why: None,
            processes: Vec::new(),
            test_results: Vec::new(),
            stop: None,
            look: None,
            exit_code: None,
            program: None,
            output: String::new(),
            earlier_output: None,
            own_output: None,
            more: None,
            notes: Vec::new(),
            next: None,
        }
    }

    /// Returns how many rows the evidence has, and how many of them a page shows.
    fn add_rows(
        &mut self,
        room: &Room,
        evidence: &Evidence,
        page: Option<usize>,
    ) -> (usize, usize) {
        let is_first_page = page.is_none_or(|offset| offset == 0);
        let (rows, shown, course) = match &evidence.observation {
            Observation::Probe(probed) => {
                let view = self.probe.insert(ProbeView::new(room, &self.evidence, probed, page));
                (probed.hits.len(), view.shown(), &probed.course)
            }
            Observation::Trace(traced) => {
                let view = self.trace.insert(TraceView::new(room, &self.evidence, traced, page));
                (traced.calls.len() + traced.lines.len(), view.shown(), &traced.course)
            }
            Observation::Why(explained) => {
                self.why = is_first_page.then(|| WhyView::new(room, explained));
                (0, 0, &explained.course)
            }
            Observation::Stop(stop) => {
                let view = self.stop.insert(StopView::stored(room, stop, 50, page.unwrap_or(0)));
                return (stop.locals.children.len(), view.shown());
            }
            Observation::Look(look) => {
                self.look = is_first_page.then(|| LookView::new(room, look));
                return (0, 0);
            }
            Observation::Exit(end) => {
                self.exit_code = end.exit_code;
                if is_first_page {
                    self.look = end.look.as_ref().map(|look| LookView::new(room, look));
                }
                return (0, 0);
            }
            _ => return (0, 0),
        };
        self.exit_code = course.end.as_ref().and_then(|end| end.exit_code);
        let mut named: Vec<_> = self.probe.iter().flat_map(ProbeView::processes).collect();
        named.extend(self.trace.iter().flat_map(TraceView::processes));
        let processes = course.processes.iter().filter(|process| named.contains(&process.pid));
        let processes = processes.map(|process| ProcessView::new(room, process));
        self.processes = room.take(8, processes, |process| process.to_string().len());
        if is_first_page {
            self.add_course(room, course);
        }
        (rows, shown)
    }

    fn add_course(&mut self, room: &Room, course: &Course) {
        self.program = Some(match (&course.end, course.cut) {
            (Some(end), _) => shorten(&end.to_string(), room.percent(10)).into_owned(),
            (_, Some(Cut::MaxHits)) => "was stopped at `max_hits`".to_owned(),
            _ => "was still running when time ran out, and was stopped".to_owned(),
        });
        // Beside a counter-example, a second whole stop would crowd out both.
        let share = match &self.probe {
            Some(probe) if probe.has_counter_example() => 0,
            _ if self.why.is_some() => 6,
            _ => 15,
        };
        self.stop = course.crash.as_deref().map(|crash| StopView::stored(room, crash, share, 0));
        self.look = course.look.as_ref().map(|look| LookView::new(room, look));
        let gaps = course.gaps.iter().filter(|gap| !self.summary.contains(*gap));
        self.notes = room.take(10, gaps.chain(&course.notes).cloned(), String::len);
    }

    fn title(&self) -> String {
        let verdict = self.verdict.map(|verdict| format!(" {verdict}")).unwrap_or_default();
        format!("{} {}{verdict}: {}", self.evidence, self.kind, self.summary)
    }
}

fn crash_of(evidence: &Evidence) -> Option<&Stop> {
    match &evidence.observation {
        Observation::Probe(probed) => probed.course.crash.as_deref(),
        Observation::Trace(traced) => traced.course.crash.as_deref(),
        _ => None,
    }
}

impl View for EvidenceView {
    fn has_failed(&self) -> bool {
        self.verdict == Some(Verdict::Failed)
    }

    fn most_bytes(&self) -> usize {
        if self.why.is_some() { WHY_BYTES } else { usize::MAX }
    }

    fn write(&self, text: &mut Text) {
        text.line(0, runner_output::without_filler(&self.title()));
        let changed = self.changed_files.join(", ");
        match &self.before {
            Some(before) => {
                text.line(0, format!("before: {}", before.title()));
                before.probe.iter().for_each(|probe| probe.write_table(text));
                text.line(
                    0,
                    format!(
                        "changed since: {}",
                        if changed.is_empty() { "nothing" } else { &changed }
                    ),
                );
            }
            None if !changed.is_empty() => {
                let was = self.was.map(|was| format!("; it was {was}")).unwrap_or_default();
                text.line(0, format!("stale: {changed} changed since this was seen{was}"));
            }
            None => {}
        }
        self.probe.iter().for_each(|probe| probe.write(text));
        self.trace.iter().for_each(|trace| trace.write(text));
        for process in &self.processes {
            text.line(0, process.to_string());
        }
        TestView::write_all(&self.test_results, text);
        if let Some(stop) = &self.stop {
            stop.write_titled(text, if self.program.is_some() { "raised at" } else { "at" });
        }
        self.why.iter().for_each(|why| why.write(text));
        self.fate().iter().for_each(|fate| text.line(0, format!("program {fate}")));
        self.look.iter().for_each(|look| look.write(text));
        let is_recall_named = self.trace.as_ref().is_some_and(TraceView::names_recall);
        let (output, rest) = match &self.own_output {
            Some((output, rest)) => (output, rest),
            None => (&self.output, &self.earlier_output),
        };
        if !output.is_empty() || (rest.is_some() && !is_recall_named) {
            text.line(0, "output:");
            text.more(2, rest.as_ref());
            output.lines().for_each(|line| text.line(2, without_colours(line)));
        }
        text.more(0, self.more.as_ref());
        self.notes.iter().for_each(|note| text.line(0, format!("note: {note}")));
        self.next.iter().for_each(|next| text.line(0, format!("next: {next}")));
    }
}
