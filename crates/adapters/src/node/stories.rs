//! The functions of which `stories.cjs` keeps one call, and those calls as messages.

use std::collections::HashSet;

use in_target::protocol::{Coverage, StoryWatch};
use serde_json::{Value, json};
use tree_sitter::Node;

use super::code::is_function;
use super::coverage::Tally;
use super::names::Names;
use super::outlines::Outline;
use super::scripts::Script;
use super::syntax::statement_in;
use super::{Session, items, number, text};

impl Session {
    /// The stories, and then the functions of which only the results are wanted.
    pub(super) fn followed(&self) -> impl Iterator<Item = &StoryWatch> {
        let coverage = self.watch.iter().flat_map(|watch| &watch.coverage);
        coverage.flat_map(|wanted| {
            let others = wanted.others.iter().flatten().filter(|_| !wanted.compared.is_empty());
            wanted.stories.iter().chain(others)
        })
    }

    /// The piece of the wrong value that a function was the first to return, if it is among `made`.
    pub(super) fn made_by(&self, outline: &Outline, made: &[Value]) -> Option<String> {
        let is_own = |one: &&Value| {
            let wanted = self.followed().nth(number(&one["story"]) as usize);
            wanted.is_some_and(|wanted| is_story(outline, wanted))
        };
        made.iter().find(is_own).map(|one| text(&one["piece"]).to_owned())
    }

    /// Has the hook follow those that are in `script`. Returns whether any is.
    pub(super) async fn bind_stories(&mut self, script: &Script) -> bool {
        // The counts come when the thread is no longer there to be asked.
        let names = self.names(script).await;
        let files = script.files();
        let mut wanted: Vec<_> = self.followed().cloned().enumerate().collect();
        wanted.retain(|(_, story)| files.contains(&&story.file));
        if script.is_unreachable || wanted.is_empty() {
            return false;
        }
        let functions = functions(names);
        let mut is_of_use = false;
        let mut followed = HashSet::new();
        for (index, story) in wanted {
            let found = functions.iter().find(|(_, outline)| is_story(outline, &story));
            let Some((path, outline)) = found else { continue };
            let Some((function, ancestors)) = path.split_last() else { continue };
            let Some(definition) = names.definition_of(*function, ancestors) else { continue };
            let is_whole =
                !names.code.is_in_state_machine(names.code.position_of(function.end_byte() - 1));
            if !is_whole || !followed.insert(outline.span) {
                continue;
            }
            let Some(survey) = self.survey(names, &definition).await else { continue };
            let mut owner = survey.describe(None);
            let placed =
                items(&owner["places"]).iter().map(|place| number(&place["line"])).collect();
            owner["story"] = index.into();
            owner["calls"] = story.calls.into();
            owner["keyLine"] = anchor(names, outline, story.key_line, &placed).into();
            is_of_use |= self.inspector.call("Casebook.follow", owner).await.is_ok();
        }
        is_of_use
    }

    /// The messages for the calls that were `kept`, at the first failure that has any.
    pub(super) fn stories(
        &mut self,
        kept: &[Value],
        tallies: &[Tally],
        coverage: &Coverage,
    ) -> Vec<Value> {
        let mut messages = Vec::new();
        if kept.is_empty() || std::mem::replace(&mut self.course.has_told_stories, true) {
            return messages;
        }
        for (story, call) in kept.iter().zip(1..) {
            let Some(wanted) = self.followed().nth(number(&story["story"]) as usize) else {
                continue;
            };
            let is_own = |tally: &&Tally| is_story(&tally.outline, wanted);
            let Some(tally) = tallies.iter().filter(is_own).min_by_key(|one| one.outline.span.0)
            else {
                continue;
            };
            let (outline, Some(names)) = (&*tally.outline, tally.script.names()) else { continue };
            messages.push(json!({"enter": {
                "call": call, "function": outline.name, "file": outline.file,
                "arguments": story["arguments"], "test": coverage.test,
            }}));
            if story["isEarly"] == true {
                let note = "ran too many lines to be followed to the failure, so the call shown is an early one";
                messages.push(json!({"note": format!("{} {note}", outline.name)}));
            }
            let mut lines = items(&story["lines"]).to_vec();
            let visited: HashSet<_> = lines.iter().map(|line| number(&line["line"])).collect();
            let placed = items(&story["placed"]).iter().map(number).collect();
            lines.retain(|line| outline.points.iter().any(|(_, own)| line["line"] == *own));
            let mut told = visited.clone();
            for (line, _) in tally.lines() {
                if visited.contains(&anchor(names, outline, line, &placed)) && told.insert(line) {
                    lines.push(json!({"line": line, "visit": 1}));
                }
            }
            for (mut line, step) in lines.into_iter().zip(1..) {
                if let Some(fields) = line.as_object_mut() {
                    fields.extend([("call".into(), call.into()), ("step".into(), step.into())]);
                    fields.remove("last_line");
                }
                messages.push(json!({"line": line}));
            }
            let end = &story["leave"];
            messages.push(json!({"leave": {"call": call, "returned": end["returned"], "raised": end["raised"]}}));
        }
        messages
    }
}

fn is_story(outline: &Outline, story: &StoryWatch) -> bool {
    !outline.is_module
        && outline.file == story.file
        && outline.first_line == story.first_line
        && outline.points.iter().any(|(_, line)| *line == story.key_line)
}

/// Each function with its ancestors, and before those that are in it.
fn functions(names: Names<'_>) -> Vec<(Vec<Node<'_>>, Outline)> {
    let mut found = Vec::new();
    names.code.walk(|node, ancestors| {
        if is_function(node) {
            let path = [ancestors, &[node]].concat();
            found.extend(names.outline(&path).map(|outline| (path, outline)));
        }
        true
    });
    found
}

/// The line with a breakpoint that stands for `line`. For the rest of a statement that is its first
/// line, and for a `case` or a `catch` the next.
fn anchor(names: Names<'_>, outline: &Outline, line: u32, placed: &HashSet<u32>) -> u32 {
    let Some(at) = outline.points.iter().position(|(_, own)| *own == line) else { return line };
    let statement = statement_in(&names.code.path_to(outline.points[at].0));
    let first = match statement {
        _ if placed.contains(&line) => return line,
        Some(one) if matches!(one.kind(), "switch_statement" | "try_statement") => None,
        Some(one) => names.line_at(one.start_byte()).map(|(_, line)| line),
        // The body of an arrow function is one expression.
        None => placed.iter().min().copied(),
    };
    let next = || outline.points[at..].iter().map(|(_, own)| *own).find(|own| placed.contains(own));
    first.filter(|first| placed.contains(first)).or_else(next).unwrap_or(line)
}
