//! Turns the counts that `coverage.cjs` takes into the lines that a test ran.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use in_target::protocol::{Coverage, Frame, Message, Ran, Scene};
use serde::Deserialize;
use serde_json::{Value, json};

use super::code::{has_word, is_function};
use super::names::Names;
use super::outlines::Outline;
use super::scripts::{Script, is_library, position};
use super::syntax::statement_in;
use super::{Session, items, text};

const MAX_FRAMES: usize = 200;

/// How Jest, Chai and Node's `assert` say that an error was not the one expected, or that none was.
const UNWANTED: [&str; 5] =
    [".not.toThrow", "Received message:", "to not throw", "to throw error", "unwanted exception"];

/// A function's script, whether it is all of that, and its ranges with their counts, outermost first.
#[derive(Deserialize)]
struct Counted(String, bool, Vec<(usize, usize, u64)>);

/// What a test has run of one function.
pub(super) struct Tally {
    pub(super) script: Arc<Script>,
    pub(super) outline: Arc<Outline>,
    /// For each point: how often it ran, and the step in which it first did.
    points: Vec<(u64, u64)>,
    /// The ranges of every step, as offsets.
    windows: Vec<Vec<(usize, usize, u64)>>,
    last_step: u64,
    /// The failure is in its parameters.
    has_failed_in_head: bool,
}

impl Session {
    pub(super) async fn start_coverage(&mut self) {
        let Some(wanted) = self.watch.as_ref().and_then(|watch| watch.coverage.as_ref()) else {
            return;
        };
        match self.inspector.call("Casebook.coverage", json!(wanted)).await {
            Ok(answer) => self.is_covering = answer["isOn"] == true,
            Err(error) => self.tell(&format!("Node gives no coverage: {error}")).await,
        }
    }

    pub(super) async fn report_passed(&mut self, passed: &Value) {
        let mut files: BTreeMap<PathBuf, BTreeSet<u32>> = BTreeMap::new();
        for tally in self.tallies(items(&passed["windows"])) {
            let lines = tally.lines().map(|(line, _)| line);
            files.entry(tally.outline.file.clone()).or_default().extend(lines);
        }
        let mut coverage = Coverage::default();
        coverage.test = passed["test"].as_str().map(str::to_owned);
        for (file, lines) in files {
            let mut ran = Ran::default();
            ran.file = file;
            ran.lines = lines.into_iter().map(|line| (line, 0)).collect();
            coverage.functions.push(ran);
        }
        self.client.report(Message::Covered(Box::new(coverage))).await;
    }

    /// `failed` is what the hook has taken at the failure that the thread is paused for.
    pub(super) async fn report_failed(&mut self, failed: &Value, mut scene: Scene) {
        let test_file = failed["file"].as_str().map(Path::new);
        let mut tallies = self.tallies(items(&failed["windows"]));
        let is_tests = |tally: &Tally| Some(&*tally.outline.file) == test_file;
        // Such a test only looks at what a hook or its `describe` has made.
        let is_idle = tallies.iter().all(is_tests);
        if is_idle {
            let mut earlier = self.tallies(items(&failed["setUp"]));
            earlier.retain(|tally| !is_tests(tally));
            tallies.extend(earlier.into_iter().map(Tally::before_the_test));
        }
        let stack = self.cut_at_throw(&mut tallies);
        self.add_unwanted_error(&mut tallies, items(&failed["throws"]), &mut scene);
        let is_entry = |index: usize| match test_file {
            Some(_) if tallies[index].outline.is_runners => true,
            _ => stack.last() == Some(&index) && (test_file.is_none() || is_tests(&tallies[index])),
        };
        let entries: Vec<_> = (0..tallies.len()).filter(|index| is_entry(*index)).collect();

        // A line belongs to the outermost function on it, so that a short callback is no suspect.
        let mut order: Vec<_> = (0..tallies.len()).collect();
        order.retain(|index| !tallies[*index].outline.is_module || stack.contains(index));
        order.sort_by_key(|index| {
            (tallies[*index].outline.is_module, tallies[*index].outline.span.0)
        });
        let mut claimed = HashSet::new();
        let mut coverage = Coverage::default();
        for index in order {
            let Tally { outline, .. } = &tallies[index];
            let mut ran = tallies[index].ran();
            ran.lines.retain(|(line, _)| claimed.insert((&outline.file, *line)));
            ran.made = self.made_by(outline, items(&failed["stories"]["made"]));
            ran.is_entry = entries.contains(&index);
            let own_name = outline.name.rsplit('.').next().unwrap_or_default();
            ran.is_called_directly =
                entries.iter().any(|entry| has_word(tallies[*entry].text(), own_name));
            if !ran.lines.is_empty() {
                coverage.functions.push(ran);
            }
        }
        scene.frames.truncate(MAX_FRAMES);
        scene.locals.clear();
        coverage.test = failed["test"].as_str().map(str::to_owned);
        coverage.compared =
            items(&failed["compared"]).iter().map(|side| text(side).into()).collect();
        coverage.returned = failed["returned"].as_str().map(str::to_owned);
        coverage.logs = self.logs(items(&failed["logs"]));
        coverage.swallowed = self.swallowed(&tallies, items(&failed["throws"]));
        coverage.failure = Some(scene);
        let mut kept = items(&failed["stories"]["inside"]).to_vec();
        if kept.is_empty() && (is_idle || test_file.is_none()) {
            kept = items(&failed["stories"]["outside"]).to_vec();
        }
        let stories = self.stories(&kept, &tallies, &coverage);
        self.client.report(Message::Covered(Box::new(coverage))).await;
        for message in stories {
            self.client.pass_on(message).await;
        }
    }

    /// Each of `windows` is a step.
    fn tallies(&self, windows: &[Value]) -> Vec<Tally> {
        let mut tallies: Vec<Tally> = Vec::new();
        // A script that is loaded again shares its outlines with the first.
        let mut indexes = HashMap::new();
        for (window, step) in windows.iter().zip(0..) {
            for Counted(id, is_script, mut ranges) in Vec::deserialize(window).unwrap_or_default() {
                let Some(names) = self.scripts.with_id(&id).and_then(|one| one.names()) else {
                    continue;
                };
                for (start, end, _) in &mut ranges {
                    *start = names.code.offset_of_unit(*start);
                    *end = names.code.offset_of_unit(*end);
                }
                let Some(&(start, end, _)) = ranges.first() else { continue };
                let outline = names.outline_of((!is_script).then_some((start, end)));
                let Some((outline, script)) = outline.zip(self.scripts.with_id(&id)) else {
                    continue;
                };
                if is_library(&outline.file) {
                    continue;
                }
                let index = *indexes.entry(Arc::as_ptr(&outline).addr()).or_insert_with(|| {
                    tallies.push(Tally::new(script.clone(), outline));
                    tallies.len() - 1
                });
                tallies[index].add(ranges, step);
            }
        }
        tallies
    }

    /// V8 counts a block when it begins, so what follows the failing statement of each frame is
    /// taken out. Returns the indexes of those frames' functions, innermost first.
    fn cut_at_throw(&self, tallies: &mut [Tally]) -> Vec<usize> {
        let Some(pause) = &self.pause else { return Vec::new() };
        let live = pause.frames.iter().map(|frame| (&frame["location"], true));
        let frames =
            live.chain(pause.earlier.iter().map(|frame| (frame, frame["hasReturned"] == true)));
        let mut stack = Vec::new();
        for (location, is_cut) in frames.take(MAX_FRAMES) {
            let Some((index, offset)) = self.tally_at(tallies, location) else { continue };
            if is_cut {
                tallies[index].cut_after(offset);
            }
            stack.push(index);
        }
        stack
    }

    /// A test that fails because its code threw has that error's frames above its own.
    fn add_unwanted_error(&self, tallies: &mut [Tally], throws: &[Value], scene: &mut Scene) {
        let message = scene.exception.as_ref().map_or("", |(_, message)| message);
        if !UNWANTED.iter().any(|words| message.contains(words)) {
            return;
        }
        let others = throws.iter().rev().filter(|throw| throw["isFailure"] != true);
        let stacks = others.map(|throw| {
            let places =
                items(&throw["places"]).iter().filter(|place| place["scriptId"].is_string());
            let places = places.filter_map(|place| self.tally_at(tallies, place));
            places.take_while(|(index, _)| !tallies[*index].outline.is_runners).collect::<Vec<_>>()
        });
        let stack = stacks.into_iter().find(|stack| !stack.is_empty()).unwrap_or_default();
        let mut frames = Vec::new();
        for (index, offset) in stack {
            tallies[index].cut_after(offset);
            let Tally { script, outline, .. } = &tallies[index];
            let Some((file, line)) = script.names().and_then(|names| names.line_at(offset)) else {
                continue;
            };
            let mut frame = Frame::default();
            frame.function.clone_from(&outline.name);
            frame.file = Some(file.to_string_lossy().into_owned());
            frame.line = line;
            frames.push(frame);
        }
        scene.frames.splice(..0, frames);
    }

    /// The function that holds a location, by its index, and the offset of the location.
    pub(super) fn tally_at(&self, tallies: &[Tally], location: &Value) -> Option<(usize, usize)> {
        let script =
            self.scripts.at(location).or_else(|| self.scripts.named(location["url"].as_str()?));
        let Names { script, code } = script.filter(|script| script.is_users())?.names()?;
        let offset = code.offset_of(position(location));
        let path = code.path_to(offset);
        let function = path.iter().rfind(|node| is_function(**node)).or(path.first())?;
        let span = (function.start_byte(), function.end_byte());
        let holds = |tally: &Tally| tally.outline.span == span && tally.script.url == script.url;
        Some((tallies.iter().position(holds)?, offset))
    }
}

impl Tally {
    fn new(script: Arc<Script>, outline: Arc<Outline>) -> Self {
        let points = vec![(0, 0); outline.points.len()];
        Self {
            script,
            outline,
            points,
            windows: Vec::new(),
            last_step: 0,
            has_failed_in_head: false,
        }
    }

    /// How often the code at `offset` ran.
    pub(super) fn count_at(&self, offset: usize) -> u64 {
        let counts =
            self.windows.iter().filter_map(|ranges| Some(ranges[innermost(ranges, offset)?].2));
        counts.fold(0, u64::saturating_add)
    }

    /// The lines that ran, each with its first step.
    pub(super) fn lines(&self) -> impl Iterator<Item = (u32, u64)> {
        let points = self.outline.points.iter().zip(&self.points);
        points.filter(|(_, (count, _))| *count > 0).map(|((_, line), (_, step))| (*line, *step))
    }

    fn add(&mut self, ranges: Vec<(usize, usize, u64)>, step: u64) {
        let offsets = &self.outline.points;
        let mut counts = vec![0; offsets.len()];
        for (start, end, count) in &ranges {
            let [first, last] = [start, end].map(|at| offsets.partition_point(|(own, _)| own < at));
            counts[first..last.max(first)].fill(*count);
        }
        for ((total, first_step), count) in self.points.iter_mut().zip(counts) {
            if *total == 0 {
                *first_step = step;
            }
            *total = total.saturating_add(count);
        }
        self.last_step = step;
        self.windows.push(ranges);
    }

    fn before_the_test(mut self) -> Self {
        self.last_step = 0;
        for (_, step) in &mut self.points {
            *step = 0;
        }
        self
    }

    /// The statements after the one at `offset` have been counted once too often, if they share its range.
    fn cut_after(&mut self, offset: usize) -> Option<()> {
        let path = self.script.code()?.path_to(offset);
        if self.outline.points.first().is_some_and(|(first, _)| offset < *first)
            && path.iter().any(|node| node.kind() == "formal_parameters")
        {
            self.has_failed_in_head = true;
            return self.cut_between(offset, offset..self.outline.span.1);
        }
        let statement = statement_in(&path)?;
        let block = path[path.iter().position(|node| *node == statement)?.checked_sub(1)?];
        if !matches!(block.kind(), "statement_block" | "program" | "switch_case" | "switch_default")
        {
            return None;
        }
        let (start, end) = (statement.end_byte(), block.end_byte());
        self.cut_between(offset, start..end)
    }

    fn cut_between(&mut self, offset: usize, skipped: Range<usize>) -> Option<()> {
        let counted = |ranges: &&Vec<(usize, usize, u64)>| {
            innermost(ranges, offset).is_some_and(|at| ranges[at].2 > 0)
        };
        let ranges = self.windows.iter().rfind(counted)?;
        let own = innermost(ranges, offset);
        for ((at, _), (count, _)) in self.outline.points.iter().zip(&mut self.points) {
            if skipped.contains(at) && innermost(ranges, *at) == own {
                *count = count.saturating_sub(1);
            }
        }
        Some(())
    }

    fn text(&self) -> &str {
        let (start, end) = self.outline.span;
        self.script.code().and_then(|code| code.source.get(start..end)).unwrap_or_default()
    }

    fn ran(&self) -> Ran {
        let Outline { name, file, first_line, points, .. } = &*self.outline;
        let mut lines = BTreeMap::new();
        for (line, step) in self.lines() {
            lines.entry(line).or_insert(step);
        }
        if self.has_failed_in_head {
            lines.entry(*first_line).or_insert(self.last_step);
        }
        let code_lines: BTreeSet<_> =
            points.iter().map(|(_, line)| *line).chain([*first_line]).collect();
        let calls = self.windows.iter().filter_map(|ranges| Some(ranges.first()?.2));
        let mut ran = Ran::default();
        ran.file.clone_from(file);
        ran.function.clone_from(name);
        ran.first_line = *first_line;
        ran.lines = lines.into_iter().collect();
        ran.code_lines = code_lines.into_iter().collect();
        ran.last_step = self.last_step;
        ran.calls = calls.fold(0, u64::saturating_add);
        ran
    }
}

/// The index of the narrowest range that holds `offset`.
fn innermost(ranges: &[(usize, usize, u64)], offset: usize) -> Option<usize> {
    ranges.iter().rposition(|(start, end, _)| (*start..*end).contains(&offset))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_follows_a_throw_has_run_only_if_an_earlier_call_ran_it() {
        let source = "function f(x) {\nif (x) {\nskip();\n}\nboom();\nafter();\n}";
        let at = |word: &str| source.find(word).unwrap();
        for (calls, expected) in [(1, vec![2, 5]), (2, vec![2, 5, 6])] {
            let script = Arc::new(Script::of(&json!({"url": "/a.js"}), None));
            script.set_source(source.into());
            let outline = script.names().unwrap().outline_of(Some((0, source.len()))).unwrap();
            let mut tally = Tally::new(script, outline);
            tally.add(vec![(0, source.len(), calls), (at("{\nskip"), at("\nboom"), 0)], 0);
            tally.cut_after(at("boom"));
            assert_eq!(tally.lines().map(|(line, _)| line).collect::<Vec<_>>(), expected);
        }
    }
}
