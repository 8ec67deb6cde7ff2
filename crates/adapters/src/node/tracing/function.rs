//! What has to be known of a traced function's code, and the breakpoints inside it.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::node::inspector::Inspector;
use crate::node::scripts::{Position, position};
use crate::node::syntax::{Tokens, is_word};
use crate::node::{Session, items};

/// Past this many places in a function, each is shown at its own line.
const MAX_STATEMENTS: usize = 2000;

pub(super) struct Function {
    /// As in the `functionLocation` of its frames.
    pub(super) location: Value,
    pub(super) is_async: bool,
    pub(super) can_suspend: bool,
    /// Its first statement can run more than once in a call.
    pub(super) starts_with_loop: bool,
    /// Its lines can run while an error is passing through.
    pub(super) only_cleans_up: bool,
    /// Where it can pause, but for its returns.
    places: Vec<Value>,
    /// The inspector's ids for the breakpoints on `places`, which are set only while needed.
    bindings: Vec<Value>,
    end: Position,
    /// For each place past the first line of its statement, that line in the source file.
    statements: HashMap<Position, u32>,
    /// Those of its source file.
    lines: Vec<String>,
    /// The index in `lines` of its head.
    first_line: usize,
}

impl Function {
    pub(super) fn holds(&self, location: &Value) -> bool {
        location["scriptId"] == self.location["scriptId"]
            && (position(&self.location)..self.end).contains(&position(location))
    }

    /// The line that a trace shows for `place`, which is on `line`.
    pub(super) fn statement_line(&self, place: Position, line: u32) -> u32 {
        self.statements.get(&place).copied().unwrap_or(line)
    }

    pub(super) fn line_has(&self, line: u32, word: &str) -> bool {
        self.lines.get(line as usize).is_some_and(|line| line.contains(word))
    }

    /// Whether `name` is in its head, or in its lines above `line`.
    pub(super) fn mentions_before(&self, line: u32, name: &str) -> bool {
        let above = self.lines.iter().take((line as usize).max(self.first_line + 1));
        let mut words =
            above.skip(self.first_line).flat_map(|line| line.split(|letter| !is_word(letter)));
        words.any(|word| word == name)
    }

    pub(super) async fn pause_everywhere(&mut self, inspector: &mut Inspector) {
        if self.bindings.is_empty() {
            for place in &self.places {
                let set = inspector.call("Debugger.setBreakpoint", json!({"location": place}));
                self.bindings.extend(set.await.ok().map(|set| set["breakpointId"].clone()));
            }
        }
    }

    pub(super) async fn pause_only_at_ends(&mut self, inspector: &mut Inspector) {
        for id in self.bindings.drain(..) {
            inspector.post("Debugger.removeBreakpoint", json!({"breakpointId": id})).await;
        }
    }
}

impl Session {
    /// Reads the function whose first statement `top` is at, and sets breakpoints on its returns.
    pub(super) async fn survey(&mut self, top: &Value) -> Option<Function> {
        let range = json!({"start": top["location"], "restrictToFunction": true});
        let found = self.inspector.call("Debugger.getPossibleBreakpoints", range).await.ok()?;
        let scope = items(&top["scopeChain"]).iter().find(|scope| scope["type"] == "local")?;
        let (start, end) = (position(&top["functionLocation"]), position(&scope["endLocation"]));
        let mut places = items(&found["locations"]).to_vec();
        // The variable of a leading `for (x of xs)` comes before the place that runs first.
        let head = json!({"start": top["functionLocation"], "end": top["location"], "restrictToFunction": true});
        let head =
            self.inspector.call("Debugger.getPossibleBreakpoints", head).await.unwrap_or_default();
        places.extend(
            items(&head["locations"]).iter().filter(|place| position(place) > start).cloned(),
        );
        let positions: Vec<_> = places.iter().map(position).take(MAX_STATEMENTS).collect();
        for place in places.extract_if(.., |place| place["type"] == "return").collect::<Vec<_>>() {
            self.inspector.post("Debugger.setBreakpoint", json!({"location": place})).await;
        }
        let script = self.scripts.at(&top["location"])?.clone();
        let source = self.source(&script).await;
        let tokens = Tokens::of(&source);
        let has = |word, end| tokens.has_between(word, start, end);
        let (file, line) = self.line_of(top)?;
        let written = std::fs::read(file).unwrap_or_default();
        let statement = |place: Position| {
            // A function returns at the end of its statement, which is just outside it.
            let before = (place.0, place.1.saturating_sub(1));
            let is_at_end =
                tokens.statement_at(place).is_none() && !tokens.has_between("}", place, place);
            let start = tokens.statement_at(if is_at_end { before } else { place })?;
            let (_, (line, _)) = script.original(start).filter(|_| start.0 < place.0)?;
            Some((place, line))
        };
        let statements = positions.into_iter().filter_map(statement).collect();
        let entry = position(&top["location"]);
        Some(Function {
            location: top["functionLocation"].clone(),
            places,
            bindings: Vec::new(),
            end,
            statements,
            lines: String::from_utf8_lossy(&written).lines().map(str::to_owned).collect(),
            first_line: self
                .scripts
                .original(&top["functionLocation"])
                .map_or(line, |(_, head)| head.0) as usize,
            is_async: tokens.is_async(start),
            can_suspend: has("await", end) || has("yield", end),
            starts_with_loop: ["while", "do", "for"].into_iter().any(|word| has(word, entry))
                && !["of", "in"].into_iter().any(|word| has(word, entry)),
            only_cleans_up: has("finally", end) && !has("catch", end),
        })
    }
}
