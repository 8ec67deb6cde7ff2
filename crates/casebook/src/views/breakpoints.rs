//! Breakpoints, and the description of a launch that was only rehearsed.

use std::fmt;

use core_store::shorten;
use debug_ops::{Breakpoint, DryRun, Location, Run};
use serde::Serialize;
use serde_json::json;

use super::counted;
use crate::reply::{More, Room, Text, View};

#[derive(Serialize)]
pub(super) struct BreakpointView {
    id: String,
    /// Where it is now.
    at: String,
    hits: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(rename = "if", skip_serializing_if = "Option::is_none")]
    condition: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    log: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    moved_from: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    never_hit: Option<String>,
}

impl BreakpointView {
    pub(super) fn new(room: &Room, breakpoint: &Breakpoint, has_exited: bool) -> Self {
        let short = |text: &str| shorten(text, room.percent(4).max(40)).into_owned();
        let spec = &breakpoint.spec;
        let place = breakpoint.file.as_deref().zip(breakpoint.line);
        let never_hit =
            (has_exited && breakpoint.hits == 0).then(|| short(&breakpoint.why_never_hit()));
        Self {
            id: breakpoint.id.to_string(),
            at: place.map_or_else(
                || short(&spec.at.to_string()),
                |(file, line)| format!("{}:{line}", room.path(file)),
            ),
            hits: breakpoint.hits,
            text: match (&spec.at, place) {
                (Location::Text(_, text), Some(_)) => Some(short(text)),
                _ => None,
            },
            condition: spec.condition.as_deref().map(short),
            hit: spec.hit.map(|hit| hit.to_string()),
            log: spec.log.as_deref().map(short),
            moved_from: breakpoint.moved_from,
            problem: breakpoint.problem.as_deref().filter(|_| never_hit.is_none()).map(short),
            never_hit,
        }
    }
}

impl fmt::Display for BreakpointView {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.id, self.at)?;
        let parts = [
            self.text.as_ref().map(|text| format!(" `{text}`")),
            self.condition.as_ref().map(|condition| format!(" if {condition}")),
            self.hit.as_ref().map(|hit| format!(" hit {hit}")),
            self.log.as_ref().map(|log| format!(" log `{log}`")),
            self.moved_from.map(|line| format!(" (moved from line {line}, where no code runs)")),
            (self.hits > 0).then(|| format!(" · {}", counted(self.hits, "hit"))),
            self.problem.as_ref().map(|problem| format!(" · not set: {problem}")),
            self.never_hit.as_ref().map(|reason| format!(" · never hit: {reason}")),
        ];
        parts.into_iter().flatten().try_for_each(|part| formatter.write_str(&part))
    }
}

#[derive(Serialize)]
pub(crate) struct BreakpointsView {
    run: String,
    state: &'static str,
    total: u64,
    breakpoints: Vec<BreakpointView>,
    more: Option<More>,
}

impl BreakpointsView {
    pub(crate) fn new(room: &Room, run: &Run, offset: usize) -> Self {
        let views =
            run.breakpoints.iter().skip(offset).map(|one| BreakpointView::new(room, one, false));
        let breakpoints = room.take(90, views, |view| view.to_string().len() + 3);
        let (total, next) = (run.breakpoints.len() as u64, (offset + breakpoints.len()) as u64);
        let arguments = json!({"run": run.id.to_string(), "offset": next});
        let more = room.more(total.saturating_sub(next), "more", "breakpoints", &arguments);
        Self { run: run.id.to_string(), state: run.state().as_str(), total, breakpoints, more }
    }
}

impl View for BreakpointsView {
    fn write(&self, text: &mut Text) {
        text.line(
            0,
            format!("{} ({}) has {}", self.run, self.state, counted(self.total, "breakpoint")),
        );
        self.breakpoints.iter().for_each(|one| text.line(2, one.to_string()));
        text.more(2, self.more.as_ref());
    }
}

#[derive(Serialize)]
pub(crate) struct DryRunView {
    dry_run: bool,
    language: String,
    runtime: String,
    version: String,
    debugger: String,
    debugger_folder: Option<String>,
    command: Option<String>,
    breakpoints: Vec<BreakpointView>,
    unlisted_breakpoints: usize,
    warnings: Vec<String>,
}

impl DryRunView {
    pub(crate) fn new(room: &Room, dry_run: &DryRun) -> Self {
        let views = dry_run.breakpoints.iter().map(|one| BreakpointView::new(room, one, false));
        let breakpoints = room.take(50, views, |view| view.to_string().len());
        Self {
            dry_run: true,
            language: dry_run.language.clone(),
            runtime: room.path(&dry_run.toolchain.executable),
            version: dry_run.toolchain.version.clone(),
            debugger: dry_run.toolchain.debugger.clone(),
            debugger_folder: dry_run.debugger_folder.as_deref().map(|folder| room.path(folder)),
            command: dry_run
                .command
                .as_deref()
                .map(|command| shorten(command, room.percent(30)).into_owned()),
            unlisted_breakpoints: dry_run.breakpoints.len() - breakpoints.len(),
            breakpoints,
            warnings: dry_run.toolchain.warnings.clone(),
        }
    }
}

impl View for DryRunView {
    fn write(&self, text: &mut Text) {
        text.line(0, "Dry run: nothing was started or stored");
        text.line(
            0,
            format!(
                "{}: {} ({}) with {}",
                self.language, self.runtime, self.version, self.debugger
            ),
        );
        text.field("debugger", self.debugger_folder.as_ref());
        self.command.iter().for_each(|command| text.line(0, format!("command: {command}")));
        self.breakpoints.iter().for_each(|one| text.line(0, format!("breakpoint {one}")));
        if self.unlisted_breakpoints > 0 {
            text.line(0, format!("… and {} more", self.unlisted_breakpoints));
        }
        self.warnings.iter().for_each(|warning| text.line(0, format!("warning: {warning}")));
    }
}
