//! Puts breakpoints into a script that has been compiled, with the conditions that they need there.

use std::path::Path;

use in_target::protocol::Message;
use serde_json::{Value, json};

use super::breakpoints::{Place, Role};
use super::libraries::qualifier_in;
use super::names::Names;
use super::scripts::{Position, Script, position, url_pattern};
use super::syntax::Rounds;
use super::{Session, items};

/// The loops that have had a hit at their start, which stands for their first round.
const BEGUN: &str = "(__casebook.loops ??= {})";

/// Where a breakpoint goes, and what must hold besides its own condition.
struct Site {
    position: Position,
    /// Code in which `OWN` stands for the breakpoint's own condition.
    guard: Option<String>,
}

const OWN: &str = "\0";

impl Session {
    /// Binds the breakpoints at `indexes` that belong in `script`. Returns whether any may.
    pub(super) async fn bind_in(&mut self, indexes: &[usize], script: &Script) -> bool {
        let Some(path) = script.path.as_deref() else { return false };
        let mut is_of_use = false;
        for index in indexes.iter().copied() {
            let breakpoint = &self.breakpoints.all[index];
            match breakpoint.place.clone() {
                _ if breakpoint.urls.contains(&script.url) => is_of_use = true,
                Place::Line(file, line) if script.is_users() || self.is_hooked() => {
                    let Some(start) = script.generated(&file, line) else { continue };
                    let names = self.names(script).await;
                    self.spare_errors(names, start).await;
                    self.bind_line(index, names, start).await;
                    is_of_use = true;
                }
                Place::Function(name)
                    if script.is_users() || self.is_named_library(&name, path) =>
                {
                    let names = self.names(script).await;
                    is_of_use |= self.bind_function(index, names, &name).await;
                }
                _ => {}
            }
        }
        is_of_use
    }

    /// V8 would put a breakpoint on a `for` where the loop starts, and miss its rounds.
    async fn bind_line(&mut self, index: usize, names: Names<'_>, start: Position) {
        let begun = format!("{BEGUN}['{}-{}']", self.breakpoints.all[index].id, names.script.id);
        let plain = |position| Site { position, guard: None };
        // For ES5, Babel takes the items of a `for … of` in a statement before the loop.
        let lowered = || {
            let mut heads = names.script.heads_of_line(start).into_iter();
            heads
                .find_map(|head| names.code.rounds_at(head))
                .filter(|rounds| matches!(rounds, Rounds::Repeats(_)))
        };
        if names.script.is_mapped() && names.code.is_in_state_machine(start) {
            let doubt = "a place is in an async function or a generator that was compiled for ES5, so its hits may be miscounted; compile for ES2015 or later";
            match self.breakpoints.all[index].role {
                Role::Record(_) => self.client.report(Message::Gap(doubt.into())).await,
                _ => self.tell(doubt).await,
            }
        }
        let rounds = names.code.rounds_at(start).or_else(lowered);
        let mut sites = match rounds {
            None => vec![plain(start)],
            Some(Rounds::Only(round)) => vec![plain(round)],
            Some(Rounds::After(round)) => vec![plain(start), plain(round)],
            Some(Rounds::Repeats(round)) => vec![
                Site { position: start, guard: Some(format!("{begun} = true; {OWN}")) },
                Site {
                    position: round,
                    guard: Some(format!("if ({begun}) {begun} = false; else {OWN}")),
                },
            ],
        };
        if rounds.is_some()
            && let Some(round) = sites.last_mut()
        {
            round.position = self.next_place(names.script, round.position).await;
        }
        for site in sites {
            self.bind_at(index, names, site).await;
        }
    }

    /// The first place from `from` on in the text. V8 would take the first in its own code, where
    /// the step of a loop comes before the test if a closure has the loop's variable.
    async fn next_place(&mut self, script: &Script, from: Position) -> Position {
        let start = json!({"scriptId": script.id, "lineNumber": from.0, "columnNumber": from.1});
        let range = json!({"start": start, "restrictToFunction": true});
        let found =
            self.inspector.call("Debugger.getPossibleBreakpoints", range).await.unwrap_or_default();
        items(&found["locations"]).first().map_or(from, position)
    }

    /// To pause at a throw V8 reads the error's stack, and runs its getters with breakpoints off.
    async fn spare_errors(&mut self, names: Names<'_>, place: Position) {
        if self.is_hooked()
            && names.code.is_in_error_getter(place)
            && self.inspector.call("Casebook.spareErrors", json!({})).await.is_ok()
        {
            self.tell("a getter of an error is watched, so a failure is shown without its locals")
                .await;
        }
    }

    async fn bind_function(&mut self, index: usize, names: Names<'_>, name: &str) -> bool {
        let Names { script, code } = names;
        let (qualifier, last) = name.rsplit_once('.').unwrap_or(("", name));
        if !code.source.contains(last) && !script.map_mentions(last) {
            return false;
        }
        if let Some(module) =
            Some(qualifier).filter(|one| !one.is_empty()).and_then(|one| code.module_called(one))
        {
            self.breakpoints
                .modules
                .insert((qualifier.to_owned(), stem(Path::new(module)).to_owned()));
        }
        let files = script.files();
        let mut modules: Vec<_> = files.iter().map(|file| stem(file)).collect();
        if modules.iter().any(|one| {
            self.breakpoints.modules.contains(&(qualifier.to_owned(), (*one).to_owned()))
        }) {
            modules.push(qualifier);
        }
        let package = script
            .path
            .as_deref()
            .filter(|_| !script.is_users())
            .and_then(|path| qualifier_in(name, path));
        modules.extend(package.filter(|one| one.starts_with(char::is_lowercase)));
        let definitions = names.definitions(name, &modules);
        for definition in &definitions {
            let Some(survey) = self.survey(names, definition).await else { continue };
            let entry = survey.entry();
            let file = script.original(position(entry)).map(|(file, _)| file);
            if self.traced_file().is_some_and(|wanted| file.as_deref() != Some(wanted)) {
                continue;
            }
            if let Some(wrapper) = definition.wrapper {
                self.tell(&format!(
                    "{name} is watched as the function that is given to `{wrapper}`"
                ))
                .await;
            }
            self.spare_errors(names, position(entry)).await;
            let mut site = Site { position: position(entry), guard: None };
            if self.breakpoints.all[index].role == Role::Follow {
                match self.follow(&survey).await {
                    Ok(_) if !script.is_unreachable => self.note_location(index, entry),
                    outcome => self.report_unbound(script, outcome.err()).await,
                }
                continue;
            }
            // Otherwise each round of the loop would count as a call.
            if self.is_hooked()
                && survey.starts_with_loop()
                && let Ok(number) = self.follow(&survey).await
            {
                site.guard = Some(format!(
                    "{} if (!__casebook.reach({number})) false; else {OWN}",
                    survey.entry_reading()
                ));
            }
            self.bind_at(index, names, site).await;
        }
        !definitions.is_empty()
    }

    async fn bind_at(
        &mut self,
        index: usize,
        names: Names<'_>,
        Site { position: asked, guard }: Site,
    ) {
        let script = names.script;
        let Some(location) = self.resolve(names, asked).await else { return };
        let scope =
            names.at(names.code.offset_of(position(&location)), location["type"] == "return");
        let own = match self.breakpoints.all[index].role {
            Role::Record(_) if script.is_unreachable => {
                return self.report_unbound(script, None).await;
            }
            Role::Record(place) => {
                match self.recording_condition(place, names, &scope, &location).await {
                    Ok(condition) => condition,
                    Err(error) => return self.report_unbound(script, Some(error)).await,
                }
            }
            _ => self.breakpoints.all[index]
                .guarded_condition(|condition| scope.translate(condition)),
        };
        let mut condition = guard.map_or_else(
            || own.clone(),
            |guard| guard.replace(OWN, if own.is_empty() { "true" } else { &own }),
        );
        if !condition.is_empty() {
            let _ = self.helper(script.context).await;
        }
        let mut deferred = String::new();
        if scope.ended().next().is_some() {
            deferred = std::mem::take(&mut condition);
            let hidden = self.prepare_return(names, &scope, &location).await;
            self.breakpoints.all[index].hidden.extend(hidden);
        }
        let (line, column) = position(&location);
        if self.is_hooked()
            && !condition.is_empty()
            && self.breakpoints.all[index].role == Role::Stop
        {
            condition = format!(
                "if (__casebook.isThrowing({{ lineNumber: {line}, columnNumber: {column} }})) true; else {{ {condition} }}"
            );
        }
        let place = json!({"scriptId": script.id, "lineNumber": line, "columnNumber": column});
        let mut set = self
            .inspector
            .call("Debugger.setBreakpoint", json!({"location": place, "condition": condition}))
            .await;
        if set.as_ref().is_err_and(|error| error.contains("already exists")) {
            // V8 refuses a second breakpoint that is asked for in the same words.
            let breakpoint = &mut self.breakpoints.all[index];
            breakpoint.urls.push(script.url.clone());
            let pattern = format!(
                "^{}|^#{}-{}$",
                url_pattern(Path::new(&script.url)),
                breakpoint.id,
                script.id
            );
            let wanted = json!({"urlRegex": pattern, "lineNumber": line, "columnNumber": column, "condition": condition});
            set = self.inspector.call("Debugger.setBreakpointByUrl", wanted).await;
        }
        match set {
            Ok(mut set) => {
                let id = set["breakpointId"].take();
                self.catch_up(&id, &place, &condition).await;
                self.breakpoints.all[index].bindings.push((id, deferred));
                self.note_location(index, &location);
            }
            Err(error) => self.report_unbound(script, Some(error)).await,
        }
    }

    /// The place where V8 puts a breakpoint that is asked for at a position, with its `type`.
    async fn resolve(
        &mut self,
        Names { script, code }: Names<'_>,
        asked: Position,
    ) -> Option<Value> {
        let (line, column) = code.past_static_block(asked);
        let at = |(line, column): Position| json!({"scriptId": script.id, "lineNumber": line, "columnNumber": column});
        let mut location = match self
            .inspector
            .call("Debugger.setBreakpoint", json!({"location": at((line, column))}))
            .await
        {
            Ok(mut set) => {
                self.inspector
                    .post("Debugger.removeBreakpoint", json!({"breakpointId": set["breakpointId"]}))
                    .await;
                set["actualLocation"].take()
            }
            Err(error) if error.contains("already exists") => at((line, column)),
            Err(_) => return None,
        };
        let (line, column) = position(&location);
        let range = json!({"start": at((line, column)), "end": at(code.position_of(code.source.ceil_char_boundary(code.offset_of((line, column)) + 1)))});
        let found =
            self.inspector.call("Debugger.getPossibleBreakpoints", range).await.unwrap_or_default();
        location["type"] = items(&found["locations"])
            .first()
            .map(|first| first["type"].clone())
            .unwrap_or_default();
        Some(location)
    }

    async fn report_unbound(&self, script: &Script, error: Option<String>) {
        let reason = error.unwrap_or_else(|| "its context has a `require` of its own".into());
        let file = script.path.as_deref().unwrap_or(Path::new(&script.url)).display();
        self.client.report(Message::Gap(format!("{file} could not be watched: {reason}"))).await;
    }

    /// Node pauses at the first statement of a main CommonJS script without waiting for us to bind
    /// there. A breakpoint that comes too late for that pause is added to it.
    async fn catch_up(&mut self, id: &Value, location: &Value, condition: &str) {
        let top = self.inspector.pending_pause().map(|pause| pause["callFrames"][0].clone());
        let Some(top) = top.filter(|top| top["location"] == *location) else { return };
        let holds = condition.is_empty()
            || self.run_in_frame(&top, condition).await.is_ok_and(|holds| holds["value"] == true);
        if let Some(pause) = self.inspector.pending_pause().filter(|_| holds) {
            let mut hit = items(&pause["hitBreakpoints"]).to_vec();
            hit.push(id.clone());
            pause["hitBreakpoints"] = hit.into();
        }
    }
}

/// The name that a module goes by: that of its file, or of its folder if the file is an index.
fn stem(path: &Path) -> &str {
    let named = if path.file_stem().is_some_and(|stem| stem == "index") {
        path.parent().unwrap_or(path)
    } else {
        path
    };
    named.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}
