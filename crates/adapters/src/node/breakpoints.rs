//! Breakpoints, bound script by script.
//!
//! Where one belongs is known only once a script and its source map have been read. So Node is held
//! between compiling each of the user's scripts and running it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use in_target::protocol::{self, Watch};
use serde_json::{Value, json};

use super::scripts::{Script, is_library, position, url_pattern};
use super::{Session, items, number, text};

/// Node's CommonJS loader calls `path.dirname` between compiling a module and running it. The
/// loader's own lines cannot take a breakpoint, because they come from the start-up snapshot.
const AFTER_COMPILING: &str = "Object.defineProperty(globalThis, Symbol.for('casebook.modules'), {
    value: require('module')._cache, configurable: true,
}), require('path').dirname";
const IS_LOADING: &str =
    "globalThis[Symbol.for('casebook.modules')][arguments[0]]?.loaded === false";

/// Where a condition leaves what it threw.
const THROWN: &str = "__casebook.thrown";

#[derive(Default)]
pub(super) struct Breakpoints {
    pub(super) all: Vec<Breakpoint>,
    last_id: u32,
    /// The inspector's id for the breakpoint in the CommonJS loader.
    pub(super) loader: Option<Value>,
    /// The inspector's ids for breakpoints that have been removed, but that it still has.
    discarded: Vec<Value>,
    /// An edit has yet to reach the thread.
    pub(super) is_edited: bool,
    /// Each name under which a module is imported whole, with the name of that module.
    pub(super) modules: HashSet<(String, String)>,
    /// The hook has been told of the watch's hits.
    pub(super) has_recorder: bool,
    /// And of its calls.
    pub(super) has_follower: bool,
}

#[derive(Clone, PartialEq)]
pub(super) enum Place {
    /// The line counts from zero.
    Line(PathBuf, u32),
    Function(String),
}

/// What happens when the program gets to a breakpoint.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Stop,
    /// The hook records a hit of the watch's place with this index.
    Record(usize),
    /// The hook follows the call.
    Follow,
}

pub(super) struct Breakpoint {
    pub(super) id: u32,
    pub(super) place: Place,
    pub(super) role: Role,
    condition: Option<String>,
    /// The inspector's ids, one for each place where it is bound, with the condition that can only
    /// be evaluated once the program has paused there.
    pub(super) bindings: Vec<(Value, String)>,
    /// Those of the stops that it needs before a `return`.
    pub(super) hidden: Vec<Value>,
    /// The URLs in whose scripts V8 binds it by itself.
    pub(super) urls: Vec<String>,
    /// The file and the line where it was first bound.
    bound: Option<(PathBuf, u32)>,
    is_new: bool,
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
    pub(super) fn guarded_condition(&self, translate: impl Fn(&str) -> String) -> String {
        self.condition.as_deref().map(translate).map_or_else(String::new, |condition| {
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

    /// Whether one of them is in `file`.
    pub(super) fn is_in(&self, file: &Path) -> bool {
        self.all.iter().any(|one| {
            one.file() == Some(file) || one.bound.as_ref().is_some_and(|(own, _)| own == file)
        })
    }

    /// One for each place of a watch, or for its function.
    pub(super) fn add_watched(&mut self, watch: &Watch) {
        for (index, place) in watch.hits.iter().flat_map(|hits| &hits.places).enumerate() {
            let place = match place {
                protocol::Place::Line(file, line) => {
                    Place::Line(file.clone(), line.saturating_sub(1))
                }
                protocol::Place::Function(name) => Place::Function(name.clone()),
                _ => continue,
            };
            self.add(place, Role::Record(index), None);
        }
        if let Some(calls) = watch.calls.as_ref().filter(|calls| !calls.is_tree) {
            self.add(Place::Function(calls.function.clone()), Role::Follow, None);
        }
    }

    fn add(&mut self, place: Place, role: Role, condition: Option<String>) {
        self.last_id += 1;
        self.is_edited = true;
        self.all.push(Breakpoint {
            id: self.last_id,
            place,
            role,
            condition,
            bindings: Vec::new(),
            hidden: Vec::new(),
            urls: Vec::new(),
            bound: None,
            is_new: true,
        });
    }
}

impl Session {
    /// Without the hook: V8's own pause before a script covers ES modules, but not CommonJS, which
    /// Node compiles as a function. This slows `path.dirname`, so it is there only while needed.
    pub(super) async fn watch_commonjs(&mut self) {
        if let Some(id) = self.breakpoints.loader.take() {
            self.inspector.post("Debugger.removeBreakpoint", json!({"breakpointId": id})).await;
        }
        if self.is_hooked()
            || !(self.course.is_entering
                || self
                    .breakpoints
                    .all
                    .iter()
                    .any(|one| one.bound.is_none() || one.file().is_none()))
        {
            return;
        }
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
        let wanted: Vec<_> = wanted.map(url_pattern).chain(self.named_libraries()).collect();
        let except: String = wanted.iter().map(|pattern| format!("(?!.*{pattern})")).collect();
        let mut patterns = vec!["^node:".to_owned(), format!("^{except}.*/node_modules/")];
        // V8 would also pass over what they throw, such as a failed assertion.
        if self.is_hooked() || self.course.filter == "all" {
            patterns.clear();
        }
        self.inspector.post("Debugger.setBlackboxPatterns", json!({"patterns": patterns})).await;
        if self.is_hooked() {
            self.inspector.post("Casebook.holdFor", json!({"patterns": wanted})).await;
        }
    }

    /// Replaces the breakpoints of a file or, without one, those on functions.
    pub(super) async fn set_breakpoints(&mut self, arguments: &Value) -> Value {
        let file = arguments["source"]["path"].as_str().map(Path::new);
        let is_traced = self.watch.as_ref().is_some_and(|watch| watch.calls.is_some());
        let breakpoints = &mut self.breakpoints;
        for old in breakpoints.all.extract_if(.., |one| one.file() == file) {
            breakpoints
                .discarded
                .extend(old.bindings.into_iter().map(|(id, _)| id).chain(old.hidden));
            breakpoints.is_edited = true;
        }
        let first = breakpoints.all.len();
        for wanted in items(&arguments["breakpoints"]) {
            let (place, role) = match file {
                Some(file) => (
                    Place::Line(file.into(), number(&wanted["line"]).saturating_sub(1)),
                    Role::Stop,
                ),
                None => (
                    Place::Function(text(&wanted["name"]).to_owned()),
                    if is_traced { Role::Follow } else { Role::Stop },
                ),
            };
            breakpoints.add(place, role, wanted["condition"].as_str().map(str::to_owned));
        }
        // A thread that is blocked gets them when it can, and must not hold up the others.
        if self.breakpoints.is_edited && self.inspector.reach_soon().await {
            self.apply_breakpoints().await;
        }
        let answers = self.breakpoints.all[first..].iter().map(Breakpoint::describe);
        json!({"breakpoints": answers.collect::<Vec<_>>()})
    }

    /// Tells the inspector of the edits, and returns the indexes of the new breakpoints.
    pub(super) async fn apply_breakpoints(&mut self) -> Vec<usize> {
        self.breakpoints.is_edited = false;
        for id in std::mem::take(&mut self.breakpoints.discarded) {
            self.inspector.post("Debugger.removeBreakpoint", json!({"breakpointId": id})).await;
        }
        let all = self.breakpoints.all.iter_mut().enumerate();
        let new: Vec<_> = all
            .filter_map(|(index, one)| std::mem::take(&mut one.is_new).then_some(index))
            .collect();
        self.skip_libraries().await;
        self.follow_awaits().await;
        for index in new.iter().copied() {
            if let Place::Line(file, line) = self.breakpoints.all[index].place.clone()
                && is_library(&file)
                && !self.is_hooked()
            {
                self.bind_in_library(index, &file, line).await;
            }
        }
        for script in self.scripts.all().cloned().collect::<Vec<_>>() {
            self.bind_in(&new, &script).await;
        }
        if self.course.is_prepared {
            self.watch_commonjs().await;
        }
        new
    }

    /// Binds what belongs in a script that has just been compiled. Returns whether anything may.
    pub(super) async fn on_script(&mut self, script: &Script) -> bool {
        let all = &self.breakpoints.all;
        let known: Vec<_> = (0..all.len()).filter(|index| !all[*index].is_new).collect();
        let unbound: Vec<_> =
            known.iter().copied().filter(|index| all[*index].bound.is_none()).collect();
        let is_of_use = self.bind_in(&known, script).await;
        self.announce(&unbound).await;
        is_of_use
    }

    /// Our ids for the breakpoints that a pause is for. It is `None` at a pause that only looks so.
    pub(super) async fn hit(&mut self, bindings: &[Value], frames: &[Value]) -> Option<Vec<u32>> {
        let mut is_ours = self
            .breakpoints
            .all
            .iter()
            .any(|one| one.hidden.iter().any(|id| bindings.contains(id)));
        if is_ours {
            self.remember_blocks(frames).await;
        }
        let all = self.breakpoints.all.iter();
        let reached =
            all.flat_map(|one| one.bindings.iter().map(|(id, deferred)| (one.id, id, deferred)));
        let reached: Vec<_> = reached
            .filter(|(_, id, _)| bindings.contains(id))
            .map(|(own, _, deferred)| (own, deferred.clone()))
            .collect();
        let mut hit = Vec::new();
        for (id, deferred) in reached {
            is_ours = true;
            if deferred.is_empty()
                || self
                    .run_in_frame(frames.first()?, &deferred)
                    .await
                    .is_ok_and(|holds| holds["value"] == true)
            {
                hit.push(id);
            }
        }
        hit.dedup();
        Some(hit).filter(|hit| !(is_ours && hit.is_empty()))
    }

    pub(super) async fn on_resolved(&mut self, event: &Value) {
        let is_news = |one: &Breakpoint| {
            one.bound.is_none() && one.bindings.iter().any(|(id, _)| *id == event["breakpointId"])
        };
        if let Some(index) = self.breakpoints.all.iter().position(is_news) {
            self.note_location(index, &event["location"]);
            self.announce(&[index]).await;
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
                self.announce(&[index]).await;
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

    /// Without the hook Node does not wait for us before a library, so V8 has to find the file.
    async fn bind_in_library(&mut self, index: usize, file: &Path, line: u32) {
        let _ = self.helper(0).await;
        let condition = self.breakpoints.all[index].guarded_condition(str::to_owned);
        let pattern = format!("^(?:file://)?{}", url_pattern(file));
        let wanted = json!({"urlRegex": pattern, "lineNumber": line, "columnNumber": 0, "condition": condition});
        if let Ok(mut set) = self.inspector.call("Debugger.setBreakpointByUrl", wanted).await {
            self.breakpoints.all[index].bindings.push((set["breakpointId"].take(), String::new()));
            self.note_location(index, &set["locations"][0]);
        }
    }

    pub(super) fn note_location(&mut self, index: usize, location: &Value) {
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

    pub(super) async fn announce(&self, indexes: &[usize]) {
        let breakpoints = indexes.iter().map(|index| &self.breakpoints.all[*index]);
        for breakpoint in breakpoints.filter(|one| one.bound.is_some()) {
            let body = json!({"reason": "changed", "breakpoint": breakpoint.describe()});
            self.client.event("breakpoint", body).await;
        }
    }

    pub(super) async fn tell(&self, note: &str) {
        self.client.note(note).await;
    }
}
