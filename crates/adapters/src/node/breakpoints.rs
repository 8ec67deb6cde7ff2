//! Breakpoints, bound script by script.
//!
//! Where one belongs is known only once a script and its source map have been read. So Node is made
//! to pause between compiling each of the user's scripts and running it.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::libraries::qualifier_in;
use super::scripts::{Position, Script, is_library, position, url_pattern};
use super::syntax::{Rounds, Tokens};
use super::{Session, items, number, text};

/// Node's CommonJS loader calls `path.dirname` between compiling a module and running it. The
/// loader's own lines cannot take a breakpoint, because they come from the start-up snapshot.
const AFTER_COMPILING: &str = "Object.defineProperty(globalThis, Symbol.for('casebook.modules'), {
    value: require('module')._cache, configurable: true,
}), require('path').dirname";
const IS_LOADING: &str =
    "globalThis[Symbol.for('casebook.modules')][arguments[0]]?.loaded === false";

/// The loops that have had a hit at their start, which stands for their first round.
const BEGUN: &str = "(globalThis[Symbol.for('casebook.loops')] ??= {})";

/// Where a condition leaves what it threw.
const THROWN: &str = "globalThis[Symbol.for('casebook.thrown')]";

#[derive(Default)]
pub(super) struct Breakpoints {
    all: Vec<Breakpoint>,
    last_id: u32,
    /// The inspector's id for the breakpoint in the CommonJS loader.
    pub(super) loader: Option<Value>,
}

#[derive(Clone, PartialEq)]
enum Place {
    /// The line counts from zero.
    Line(PathBuf, u32),
    Function(String),
}

struct Breakpoint {
    id: u32,
    place: Place,
    condition: Option<String>,
    /// The inspector's ids, one for each place where it is bound.
    bindings: Vec<Value>,
    /// The file and the line where it was first bound.
    bound: Option<(PathBuf, u32)>,
}

impl Breakpoint {
    fn file(&self) -> Option<&Path> {
        match &self.place {
            Place::Line(file, _) => Some(file),
            Place::Function(_) => None,
        }
    }

    fn describe(&self) -> Value {
        let message = match (&self.bound, &self.place) {
            (Some((file, line)), _) => {
                let source = json!({"path": file.to_string_lossy()});
                return json!({"id": self.id, "verified": true, "source": source, "line": line + 1});
            }
            (_, Place::Line(..)) => {
                "no code for that line has been loaded, directly or by a source map"
            }
            (_, Place::Function(_)) => "no script loaded so far defines a function of that name",
        };
        json!({"id": self.id, "verified": false, "message": message})
    }

    /// V8 takes a condition that throws as false, and says nothing.
    fn guarded_condition(&self) -> String {
        self.condition.as_ref().map_or_else(String::new, |condition| {
            format!(
                "try {{ !!({condition}\n) }} catch (error) {{ {THROWN} = String(error); true }}"
            )
        })
    }
}

impl Breakpoints {
    /// The names of the functions, and whether each has been found.
    pub(super) fn functions(&self) -> impl Iterator<Item = (&str, bool)> {
        self.all.iter().filter_map(|one| match &one.place {
            Place::Function(name) => Some((name.as_str(), one.bound.is_some())),
            Place::Line(..) => None,
        })
    }

    /// Our ids for the inspector's.
    pub(super) fn hit(&self, bindings: &[Value]) -> Vec<u32> {
        let is_hit = |one: &&Breakpoint| one.bindings.iter().any(|own| bindings.contains(own));
        self.all.iter().filter(is_hit).map(|one| one.id).collect()
    }
}

impl Session {
    /// V8's own pause before a script covers ES modules, but not CommonJS, which Node compiles as
    /// a function.
    pub(super) async fn watch_commonjs(&mut self) {
        let call = json!({"expression": AFTER_COMPILING, "includeCommandLineAPI": true, "disableBreaks": true});
        let found = self.inspector.call("Runtime.evaluate", call).await.unwrap_or_default();
        let patterns = self.named_libraries().into_iter().map(Value::from);
        let named: String = patterns
            .map(|pattern| format!(" || new RegExp({pattern}).test(arguments[0])"))
            .collect();
        let condition =
            format!("(!arguments[0].includes('/node_modules/'){named}) && {IS_LOADING}");
        let wanted = json!({"objectId": found["result"]["objectId"], "condition": condition});
        match self.inspector.call("Debugger.setBreakpointOnFunctionCall", wanted).await {
            Ok(set) => self.breakpoints.loader = Some(set["breakpointId"].clone()),
            Err(_) => self.tell("a breakpoint may be missed while its CommonJS file loads").await,
        }
    }

    /// Steps pass through Node's own code, and through library files that hold no breakpoint.
    pub(super) async fn skip_libraries(&mut self) {
        let files = self.breakpoints.all.iter().filter_map(Breakpoint::file);
        let wanted = files.filter(|file| is_library(file));
        let wanted = wanted.map(url_pattern).chain(self.named_libraries());
        let except: String = wanted.map(|pattern| format!("(?!.*{pattern})")).collect();
        let mut patterns = vec!["^node:".to_owned(), format!("^{except}.*/node_modules/")];
        // V8 would also pass over what they throw, such as a failed assertion.
        if self.awaits_failure() || self.tracing.is_some() {
            patterns.clear();
        }
        self.inspector.post("Debugger.setBlackboxPatterns", json!({"patterns": patterns})).await;
    }

    /// Replaces the breakpoints of a file or, without one, those on functions.
    pub(super) async fn set_breakpoints(&mut self, arguments: &Value) -> Value {
        let file = arguments["source"]["path"].as_str().map(Path::new);
        let old: Vec<_> = self.breakpoints.all.extract_if(.., |one| one.file() == file).collect();
        for binding in old.into_iter().flat_map(|one| one.bindings) {
            self.inspector
                .post("Debugger.removeBreakpoint", json!({"breakpointId": binding}))
                .await;
        }
        let first = self.breakpoints.all.len();
        for wanted in items(&arguments["breakpoints"]) {
            self.breakpoints.last_id += 1;
            self.breakpoints.all.push(Breakpoint {
                id: self.breakpoints.last_id,
                place: match file {
                    Some(file) => {
                        Place::Line(file.into(), number(&wanted["line"]).saturating_sub(1))
                    }
                    None => Place::Function(text(&wanted["name"]).to_owned()),
                },
                condition: wanted["condition"].as_str().map(str::to_owned),
                bindings: Vec::new(),
                bound: None,
            });
        }
        if file.is_some_and(is_library) {
            self.skip_libraries().await;
            for index in first..self.breakpoints.all.len() {
                if let Place::Line(file, line) = self.breakpoints.all[index].place.clone() {
                    self.bind_in_library(index, &file, (line, 0)).await;
                }
            }
        } else {
            if file.is_none() {
                self.skip_libraries().await;
            }
            for script in self.scripts.all().cloned().collect::<Vec<_>>() {
                self.bind_from(first, &script).await;
            }
        }
        let answers = self.breakpoints.all[first..].iter().map(Breakpoint::describe);
        json!({"breakpoints": answers.collect::<Vec<_>>()})
    }

    /// Forgets the bindings of a process that has gone. Those outside libraries return as their
    /// scripts load.
    pub(super) async fn rebind(&mut self) {
        self.breakpoints.loader = None;
        self.breakpoints.all.iter_mut().for_each(|one| one.bindings.clear());
        let places: Vec<_> = self.breakpoints.all.iter().map(|one| one.place.clone()).collect();
        for (index, place) in places.into_iter().enumerate() {
            if let Place::Line(file, line) = place
                && is_library(&file)
            {
                self.bind_in_library(index, &file, (line, 0)).await;
            }
        }
    }

    /// Binds what belongs in a script that has just been compiled.
    pub(super) async fn bind_in(&mut self, script: &Script) {
        let all = &self.breakpoints.all;
        let unbound: Vec<_> = (0..all.len()).filter(|index| all[*index].bound.is_none()).collect();
        self.bind_from(0, script).await;
        for index in unbound {
            self.announce(index).await;
        }
    }

    pub(super) async fn on_resolved(&mut self, event: &Value) {
        let is_news =
            |one: &Breakpoint| one.bound.is_none() && one.bindings.contains(&event["breakpointId"]);
        if let Some(index) = self.breakpoints.all.iter().position(is_news) {
            self.note_location(index, &event["location"]);
            self.announce(index).await;
        }
    }

    /// The client shows a library's frame only if a breakpoint is known to be in its file.
    pub(super) async fn announce_library(&mut self, hit: &[u32], location: &Value) {
        let place = self.scripts.original(location).filter(|(file, _)| is_library(file));
        let Some((file, (line, _))) = place else { return };
        for index in 0..self.breakpoints.all.len() {
            let breakpoint = &mut self.breakpoints.all[index];
            if breakpoint.file().is_none() && hit.contains(&breakpoint.id) {
                breakpoint.bound = Some((file.clone(), line));
                self.announce(index).await;
            }
        }
    }

    /// Says so if the program stopped at `hit` because a condition threw.
    pub(super) async fn report_thrown(&mut self, hit: &[u32]) {
        let mut all = self.breakpoints.all.iter();
        if all.any(|one| hit.contains(&one.id) && one.condition.is_some())
            && let Ok(thrown) = self.run_script(&format!("[{THROWN}, delete {THROWN}][0]")).await
            && let Some(error) = thrown["value"].as_str()
        {
            self.client.event("output", json!({"category": "condition", "output": error})).await;
        }
    }

    pub(super) async fn source(&mut self, script: &Script) -> String {
        let source =
            self.inspector.call("Debugger.getScriptSource", json!({"scriptId": script.id}));
        text(&source.await.unwrap_or_default()["scriptSource"]).to_owned()
    }

    async fn bind_from(&mut self, first: usize, script: &Script) {
        let Some(path) = script.path.as_deref() else { return };
        let is_candidate = |index: &usize| match &self.breakpoints.all[*index].place {
            Place::Line(file, line) => script.is_users() && script.generated(file, *line).is_some(),
            Place::Function(name) => script.is_users() || self.is_named_library(name, path),
        };
        let candidates: Vec<_> = (first..self.breakpoints.all.len()).filter(is_candidate).collect();
        if candidates.is_empty() {
            return;
        }
        let source = self.source(script).await;
        let tokens = Tokens::of(&source);
        for index in candidates {
            match self.breakpoints.all[index].place.clone() {
                Place::Line(file, line) => {
                    if let Some(start) = script.generated(&file, line) {
                        self.bind_line(index, script, start, tokens.rounds_at(start)).await;
                    }
                }
                Place::Function(name)
                    if name.rsplit('.').take(1).any(|last| source.contains(last)) =>
                {
                    let module = path.file_stem().unwrap_or_default().to_string_lossy();
                    let package =
                        qualifier_in(&name, path).filter(|one| one.starts_with(char::is_lowercase));
                    let module = package.filter(|_| !script.is_users()).unwrap_or(&module);
                    for body in tokens.bodies(&name, module) {
                        if let Some(start) = self.first_statement(script, body).await
                            && self.is_in_wanted_file(script, start)
                        {
                            let condition = self.breakpoints.all[index].guarded_condition();
                            self.bind_at(index, script, start, condition).await;
                        }
                    }
                }
                Place::Function(_) => {}
            }
        }
    }

    /// A trace may ask only for the function in one file.
    fn is_in_wanted_file(&self, script: &Script, start: Position) -> bool {
        let Some(wanted) = self.tracing.as_ref().and_then(|tracing| tracing.file.as_ref()) else {
            return true;
        };
        script.original(start).is_some_and(|(file, _)| file == *wanted)
    }

    async fn first_statement(
        &mut self,
        script: &Script,
        (line, column): Position,
    ) -> Option<Position> {
        let start = json!({"scriptId": script.id, "lineNumber": line, "columnNumber": column});
        let range = json!({"start": start, "restrictToFunction": true});
        let found = self.inspector.call("Debugger.getPossibleBreakpoints", range).await.ok()?;
        items(&found["locations"]).first().map(position)
    }

    /// V8 would put a breakpoint on a `for` where the loop starts, and miss its rounds.
    async fn bind_line(
        &mut self,
        index: usize,
        script: &Script,
        start: Position,
        rounds: Option<Rounds>,
    ) {
        let breakpoint = &self.breakpoints.all[index];
        let condition = breakpoint.guarded_condition();
        let begun = format!("{BEGUN}['{}-{}']", breakpoint.id, script.id);
        let own = if condition.is_empty() { "true" } else { &condition };
        let places = match rounds {
            None => vec![(start, condition)],
            Some(Rounds::Only(round)) => vec![(round, condition)],
            Some(Rounds::After(round)) => vec![(start, condition.clone()), (round, condition)],
            Some(Rounds::Repeats(round)) => vec![
                (start, format!("{begun} = true; {own}")),
                (round, format!("if ({begun}) {begun} = false; else {own}")),
            ],
        };
        for (place, condition) in places {
            self.bind_at(index, script, place, condition).await;
        }
    }

    async fn bind_at(
        &mut self,
        index: usize,
        script: &Script,
        (line, column): Position,
        condition: String,
    ) {
        // V8 refuses a second breakpoint that is asked for in the same words, so each has its own.
        let pattern = format!("^#{}-{}$", self.breakpoints.all[index].id, script.id);
        let location = json!({"scriptId": script.id, "lineNumber": line, "columnNumber": column});
        let wanted = json!({"location": location, "condition": condition});
        match self.inspector.call("Debugger.setBreakpoint", wanted).await {
            Ok(set) => {
                self.breakpoints.all[index].bindings.push(set["breakpointId"].clone());
                self.note_location(index, &set["actualLocation"]);
                self.catch_up(&set, &condition).await;
            }
            Err(error) if error.contains("already exists") => {
                let own = url_pattern(Path::new(&script.url));
                self.bind_by_url(index, format!("^{own}|{pattern}"), (line, column), condition)
                    .await;
            }
            Err(_) => {}
        }
    }

    /// Node pauses at the first statement of a main CommonJS script without waiting for us to bind
    /// there. A breakpoint that comes too late for that pause is added to it.
    async fn catch_up(&mut self, set: &Value, condition: &str) {
        let top = self.inspector.pending_pause().map(|pause| pause["callFrames"][0].clone());
        let Some(top) = top.filter(|top| top["location"] == set["actualLocation"]) else { return };
        let holds = condition.is_empty()
            || self.run_in_frame(&top, condition).await.is_ok_and(|holds| holds["value"] == true);
        if let Some(pause) = self.inspector.pending_pause().filter(|_| holds) {
            let mut hit = items(&pause["hitBreakpoints"]).to_vec();
            hit.push(set["breakpointId"].clone());
            pause["hitBreakpoints"] = hit.into();
        }
    }

    /// Node does not pause for us before a library, so V8 has to find the file by itself.
    async fn bind_in_library(&mut self, index: usize, file: &Path, start: Position) {
        let condition = self.breakpoints.all[index].guarded_condition();
        self.bind_by_url(index, format!("^(?:file://)?{}", url_pattern(file)), start, condition)
            .await;
    }

    async fn bind_by_url(
        &mut self,
        index: usize,
        pattern: String,
        (line, column): Position,
        condition: String,
    ) {
        let wanted = json!({"urlRegex": pattern, "lineNumber": line, "columnNumber": column, "condition": condition});
        if let Ok(set) = self.inspector.call("Debugger.setBreakpointByUrl", wanted).await {
            self.breakpoints.all[index].bindings.push(set["breakpointId"].clone());
            self.note_location(index, &set["locations"][0]);
        }
    }

    fn note_location(&mut self, index: usize, location: &Value) {
        let breakpoint = &mut self.breakpoints.all[index];
        let Some(script) = self.scripts.at(location).filter(|_| breakpoint.bound.is_none()) else {
            return;
        };
        let original = script.original(position(location)).map(|(file, (line, _))| (file, line));
        breakpoint.bound = match &breakpoint.place {
            Place::Function(_) => original,
            Place::Line(asked, line) => original.filter(|(file, _)| file == asked).or_else(|| {
                let is_script = script.path.as_ref() == Some(asked);
                Some((asked.clone(), if is_script { position(location).0 } else { *line }))
            }),
        };
    }

    async fn announce(&self, index: usize) {
        let breakpoint = &self.breakpoints.all[index];
        if breakpoint.bound.is_some() {
            let body = json!({"reason": "changed", "breakpoint": breakpoint.describe()});
            self.client.event("breakpoint", body).await;
        }
    }

    pub(super) async fn tell(&self, note: &str) {
        self.client.event("output", json!({"category": "important", "output": note})).await;
    }
}
