//! The peer's breakpoints, which exist before there is a run to put them in.

use std::path::{Path, PathBuf};

use debug_ops::{
    Breakpoint, BreakpointEdit, BreakpointId, BreakpointSpec, Error, Lifecycle, Location, Run,
    RunHandle,
};
use serde_json::{Value, json};

use super::answer::{Answer, Fault, merged};
use super::arguments::missing;
use super::options::Addressing;
use super::session::{DebugSession, new_id};
use super::{Request, source};

const MAX_BREAKPOINTS: usize = 500;

pub(super) struct Point {
    id: String,
    place: Place,
    condition: Option<String>,
    log: Option<String>,
    suspend_policy: Option<String>,
    /// Its breakpoint in the run, which duplicates share, or why the run refused it.
    placed: Option<Result<BreakpointId, String>>,
}

enum Place {
    Line { file: PathBuf, line: i64, anchor: Option<Anchor> },
    Function(String),
}

struct Anchor {
    statement: String,
    near: Option<i64>,
}

impl Point {
    fn file(&self) -> Option<&Path> {
        match &self.place {
            Place::Line { file, .. } => Some(file),
            Place::Function(_) => None,
        }
    }

    fn is_in(&self, file: &Path) -> bool {
        self.file().is_some_and(|own| source::is_same_file(own, file))
    }

    fn run_id(&self) -> Option<BreakpointId> {
        self.placed.clone()?.ok()
    }

    fn in_run<'a>(&self, run: Option<&'a Run>) -> Option<&'a Breakpoint> {
        run?.breakpoints.iter().find(|one| Some(one.id) == self.run_id())
    }

    fn spec(&self) -> BreakpointSpec {
        let mut spec = BreakpointSpec::from(match &self.place {
            Place::Line { file, line, .. } => {
                Location::Line(file.clone(), u32::try_from(*line).unwrap_or(0))
            }
            Place::Function(name) => Location::Function(name.clone()),
        });
        (spec.condition, spec.log) = (self.condition.clone(), self.log.clone());
        spec
    }

    fn problem(&self, run: Option<&Run>) -> Option<String> {
        self.placed.clone()?.err().or_else(|| self.in_run(run)?.problem.clone())
    }

    /// The line that was asked for, and the one where it is.
    fn lines(&self, run: Option<&Run>) -> Option<(i64, i64)> {
        let Place::Line { line, .. } = self.place else { return None };
        Some((line, self.in_run(run).and_then(|one| one.line).map_or(line, i64::from)))
    }

    fn describe(&self, run: Option<&Run>, addressing: Addressing) -> Value {
        let (bound, problem) = (self.in_run(run), self.problem(run));
        let place = match &self.place {
            Place::Line { file, anchor, .. } => {
                let (asked, line) = self.lines(run).unzip();
                let anchor = anchor
                    .as_ref()
                    .map(|own| json!({"statement": own.statement, "nearLine": own.near}));
                json!({
                    "file": file, "line": line, "anchor": anchor,
                    "requestedLine": asked.filter(|_| addressing > Addressing::Line),
                })
            }
            Place::Function(name) => {
                let (file, line) = bound.and_then(|one| one.function_at.clone()).unzip();
                json!({"functionName": name, "boundFile": file, "boundLine": line})
            }
        };
        let rest = json!({
            "id": self.id, "verified": bound.is_some() && problem.is_none(), "message": problem,
            "condition": self.condition, "logMessage": self.log, "suspendPolicy": self.suspend_policy,
            "adapterId": bound.map(|one| one.id.number()),
        });
        merged(place, rest)
    }

    /// Adds it to the run, unless one of `others` is the same.
    async fn place(&mut self, run: &RunHandle<'_>, others: &[Self]) -> debug_ops::Result<()> {
        if let Some(twin) = others.iter().find(|other| other.spec() == self.spec()) {
            self.placed.clone_from(&twin.placed);
            return Ok(());
        }
        let mut edit = BreakpointEdit::default();
        edit.add.push(self.spec());
        self.placed = match run.edit_breakpoints(edit).await {
            Ok(run) => run.breakpoints.last().map(|added| Ok(added.id)),
            Err(Error::Invalid(why) | Error::Refused(why)) => Some(Err(why)),
            Err(error) => return Err(error),
        };
        Ok(())
    }
}

/// Makes `points` the breakpoints of a run that is about to be launched.
pub(super) async fn place_all(run: &RunHandle<'_>, points: &mut [Point]) -> debug_ops::Result<()> {
    if !run.get().await?.breakpoints.is_empty() {
        let mut edit = BreakpointEdit::default();
        edit.clear = true;
        run.edit_breakpoints(edit).await?;
    }
    for count in 1..=points.len() {
        if let [earlier @ .., point] = &mut points[..count] {
            point.place(run, earlier).await?;
        }
    }
    Ok(())
}

/// Why each breakpoint that cannot be hit cannot.
pub(super) fn problems(points: &[Point], run: &Run) -> Vec<String> {
    let problem = |point: &Point| {
        Some(format!(
            "the breakpoint at {} is not verified: {}",
            point.spec().at,
            point.problem(Some(run))?
        ))
    };
    points.iter().filter_map(problem).collect()
}

/// Moves breakpoints to where their statements are now, and tells of any that moved or are lost.
pub(super) fn find_anchors_again(points: &mut [Point]) -> Option<Value> {
    let (mut moved, mut stale, mut has_anchors) = (Vec::new(), Vec::new(), false);
    for Point { id, place, .. } in points {
        let Place::Line { file, line, anchor: Some(Anchor { statement, .. }) } = place else {
            continue;
        };
        has_anchors = true;
        let found = source::matches(&debug_ops::source_lines(file).unwrap_or_default(), statement);
        let which = json!({"breakpointId": id, "file": file, "statement": statement});
        match source::nearest(&found, *line) {
            Some(now) if now == *line => {}
            Some(now) => {
                let candidates = (found.len() > 1).then_some(found);
                moved.push(merged(
                    which,
                    json!({"from": line, "to": now, "candidates": candidates}),
                ));
                *line = now;
            }
            None => {
                stale.push(merged(which, json!({"line": line, "reason": "statement not found"})))
            }
        }
    }
    has_anchors.then(|| json!({"moved": moved, "stale": stale}))
}

impl Request<'_> {
    pub(super) async fn set_breakpoint(&self, session: &DebugSession) -> Answer {
        let mut points = session.points.lock().await;
        let found = session.refresh(self.debugger).await?;
        session.check_not_over()?;
        let (place, lines) = self.read_place()?;
        if points.len() >= MAX_BREAKPOINTS {
            return Err(Fault::failed(format!(
                "a session can have {MAX_BREAKPOINTS} breakpoints; remove some"
            )));
        }
        let mut point = Point {
            id: new_id(),
            place,
            condition: self.arguments.words("condition"),
            log: self.arguments.words("logMessage"),
            suspend_policy: self.arguments.words("suspendPolicy"),
            placed: None,
        };
        let mut run = None;
        if let Some((live, _)) =
            found.filter(|(_, report)| report.run.lifecycle == Lifecycle::Active)
        {
            point.place(&live, &points).await?;
            run = Some(live.get().await?);
        }
        let answer = self.describe_new(&point, run.as_ref(), &lines);
        points.push(point);
        Ok(answer)
    }

    pub(super) async fn list_breakpoints(&self, session: &DebugSession) -> Answer {
        let file = self.file_filter()?;
        let points = session.points.lock().await;
        let run = session.refresh(self.debugger).await?.map(|(_, report)| report.run);
        let listed = |is_wanted: &dyn Fn(&Point) -> bool| -> Vec<_> {
            let mut wanted: Vec<_> = points.iter().filter(|point| is_wanted(point)).collect();
            wanted.sort_by_key(|point| (point.file(), point.lines(run.as_ref())));
            wanted
                .into_iter()
                .map(|point| point.describe(run.as_ref(), self.options.addressing))
                .collect()
        };
        let lines =
            listed(&|point| file.as_ref().map_or(point.file().is_some(), |file| point.is_in(file)));
        let functions = file.is_none().then(|| listed(&|point| point.file().is_none()));
        Ok(json!({
            "count": lines.len(), "breakpoints": lines,
            "functionCount": functions.as_ref().map(Vec::len), "functionBreakpoints": functions,
        }))
    }

    pub(super) async fn remove_breakpoint(&self, session: &DebugSession) -> Answer {
        let (id, function) =
            (self.arguments.words("breakpointId"), self.arguments.words("function"));
        let removed = match (id, function, self.file_filter()?.zip(self.arguments.number("line")?))
        {
            (Some(id), ..) => self.remove(session, |point, _| point.id == id).await?,
            (_, Some(name), _) => {
                let is_named = |point: &Point, _: Option<&Run>| matches!(&point.place, Place::Function(own) if *own == name);
                self.remove(session, is_named).await?
            }
            (.., Some((file, line))) => {
                let is_there = |point: &Point, run: Option<&Run>| {
                    point.is_in(&file)
                        && point.lines(run).is_some_and(|(asked, now)| asked == line || now == line)
                };
                self.remove(session, is_there).await?
            }
            _ => {
                return Err(Fault::invalid(
                    "give `breakpointId`, `function`, or `file` with `line`",
                ));
            }
        };
        if removed.is_empty() {
            return Err(Fault::failed(
                "No breakpoint found there; list_breakpoints shows them all",
            ));
        }
        Ok(
            json!({"message": format!("Removed {} breakpoint(s)", removed.len()), "removed": removed}),
        )
    }

    pub(super) async fn clear_breakpoints(&self, session: &DebugSession) -> Answer {
        let file = self.file_filter()?;
        let removed = self
            .remove(session, |point, _| file.as_ref().is_none_or(|file| point.is_in(file)))
            .await?;
        let files: std::collections::BTreeSet<_> =
            removed.iter().filter_map(|one| one["file"].as_str()).collect();
        let cleared = removed.len();
        Ok(
            json!({"cleared": cleared, "files": files, "message": format!("Cleared {cleared} breakpoint(s)")}),
        )
    }

    async fn remove(
        &self,
        session: &DebugSession,
        is_doomed: impl Fn(&Point, Option<&Run>) -> bool,
    ) -> Answer<Vec<Value>> {
        let mut points = session.points.lock().await;
        let found = session.refresh(self.debugger).await?;
        let run = found.as_ref().map(|(_, report)| &report.run);
        let (doomed, kept): (Vec<_>, Vec<_>) =
            points.iter().partition(|point| is_doomed(point, run));
        let ids = doomed.iter().filter_map(|point| point.in_run(run)).map(|one| one.id);
        let unshared = ids.filter(|id| kept.iter().all(|point| point.run_id() != Some(*id)));
        let mut edit = BreakpointEdit::default();
        edit.remove = unshared.map(|id| id.to_string()).collect();
        if let Some((handle, _)) = found.as_ref().filter(|_| !edit.remove.is_empty()) {
            handle.edit_breakpoints(edit).await?;
        }
        let removed = points.extract_if(.., |point| is_doomed(point, run));
        Ok(removed.map(|point| point.describe(run, self.options.addressing)).collect())
    }

    fn file_filter(&self) -> Answer<Option<PathBuf>> {
        self.arguments.words("file").map(|file| self.path(&file)).transpose()
    }

    /// Where the arguments say, with the lines of that file.
    fn read_place(&self) -> Answer<(Place, Vec<String>)> {
        let arguments = &self.arguments;
        let refuse = |names: &[&str], why: &str| match names
            .iter()
            .find(|name| arguments.words(name).is_some())
        {
            Some(name) => Err(Fault::invalid(format!("`{name}` {why}; leave it out"))),
            None => Ok(()),
        };
        refuse(self.options.withdrawn_parameters(), "is turned off by DEBUG_MCP_BP_ADDRESSING")?;
        if let Some(name) = arguments.words("function") {
            let others = [
                "file",
                "line",
                "statement",
                "nearLine",
                "expectedContent",
                "logMessage",
                "suspendPolicy",
            ];
            refuse(&others, "cannot be combined with `function`")?;
            return Ok((Place::Function(name), Vec::new()));
        }
        let file = self.existing_path("Breakpoint file", &arguments.required_text("file")?)?;
        let lines =
            debug_ops::source_lines(&file).map_err(|error| Fault::invalid(error.to_string()))?;
        let (line, anchor) = match arguments.words("statement") {
            Some(statement) => {
                refuse(&["line"], "cannot be combined with `statement`")?;
                let near = arguments.number("nearLine")?;
                (self.locate(&lines, &statement, near)?, Some(Anchor { statement, near }))
            }
            None => {
                refuse(&["nearLine"], "needs `statement`")?;
                (arguments.number("line")?.ok_or_else(|| missing("line"))?, None)
            }
        };
        if let Some(expected) = arguments.words("expectedContent") {
            self.check_content(&lines, line, &expected)?;
        }
        Ok((Place::Line { file, line, anchor }, lines))
    }

    fn describe_new(&self, point: &Point, run: Option<&Run>, lines: &[String]) -> Value {
        let mut fields = point.describe(run, self.options.addressing);
        let (mut warning, mut context) = (point.problem(run), None);
        let mut at = point.spec().at.to_string();
        if let Some(((asked, line), file)) = point.lines(run).zip(point.file()) {
            at = format!("{}:{line}", file.display());
            context = self.context(lines, line, 2);
            let text =
                self.arguments.words("statement").or(self.arguments.words("expectedContent"));
            if let Some((text, index)) = text.zip(source::index_of(lines, asked))
                && !source::is_whole(&lines[index], &text)
            {
                warning.get_or_insert(format!(
                    "the text is only part of line {asked}; check `content`"
                ));
            }
            if asked != line {
                warning =
                    Some(format!("requested line {asked} has no code, so it is on line {line}"));
            }
            if let Place::Line { anchor: Some(anchor), .. } = &point.place
                && let count @ 2.. = source::matches(lines, &anchor.statement).len()
            {
                warning = Some(format!(
                    "{count} lines match the statement, and line {asked} is the nearest"
                ));
            }
            if context.is_none() {
                warning = Some(format!(
                    "the file has {} lines, so line {line} cannot be hit",
                    lines.len()
                ));
            }
            fields["condition"] = Value::Null;
        }
        let remark = warning.as_ref().map(|warning| format!("; {warning}")).unwrap_or_default();
        let own = json!({
            "id": null, "adapterId": null, "suspendPolicy": null, "breakpointId": point.id,
            "message": format!("Breakpoint set at {at}{remark}"), "warning": warning,
            "content": context.as_ref().map(|context| &context["lineContent"]), "context": context,
        });
        merged(fields, own)
    }
}
