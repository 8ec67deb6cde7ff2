//! Breakpoints as the adapter knows them, and the emulation of what it lacks.
//!
//! An adapter keeps one breakpoint at a place, so ours are grouped into sites. A site with one
//! member leaves the condition and the count to the adapter where it can, since that is hundreds
//! of times faster. Otherwise the program stops at every pass and [`Control::judge`] decides. Log
//! messages are always ours: that keeps them masked, counted and in order with the output.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use dap_client::Stopped;
use policies::{Detail, Plan};

use super::control::{Control, optional};
use super::sources::translate;
use crate::{Breakpoint, BreakpointId, BreakpointSpec, Error, Frame, Location, Result};

/// The id of the breakpoint behind "run until", which is never shown.
pub(crate) const UNTIL: BreakpointId = BreakpointId::new(0);

const MAX_WITHDRAWN: usize = 1000;

/// Pieces of one line lie no further apart than this.
const LINE_CODE_BYTES: u64 = 4096;

#[derive(Default)]
pub(super) struct Sites {
    /// By file; functions are under `None`.
    by_file: BTreeMap<Option<PathBuf>, Vec<Site>>,
    /// How often each breakpoint's condition has held, where we do the counting.
    passes: HashMap<BreakpointId, u64>,
    /// The function and address at which each thread last hit each breakpoint.
    addresses: HashMap<(BreakpointId, Option<i64>), (String, u64)>,
    /// Breakpoints that were removed while the program ran, and whose hits may still be on their way.
    pub(super) withdrawn: Vec<Breakpoint>,
    /// Functions where a stop is a crash, and the adapter's ids for them.
    traps: Vec<String>,
    trap_ids: Vec<i64>,
    shuffles_functions: bool,
    /// The run's breakpoints when this adapter was last told of them.
    sent: Vec<Breakpoint>,
}

#[derive(Clone, Default)]
struct Site {
    members: Vec<BreakpointId>,
    adapter_id: Option<i64>,
    adapter_tests: bool,
    adapter_counts: bool,
}

/// What a stop at a breakpoint comes to.
pub(super) enum Judgement {
    /// It stands. Without ids it is the program's own, such as a `debugger` statement.
    Stop(Vec<BreakpointId>),
    /// No breakpoint wants the program to stay.
    Pass,
    /// The program is crashing.
    Trap,
}

impl Sites {
    /// Compilers split a line such as a `println!` into pieces, and lldb stops at each. Going on to a
    /// later piece is no new hit.
    fn is_same_pass(&mut self, id: BreakpointId, thread: Option<i64>, top: &Frame) -> bool {
        let Some(address) = top.address else { return false };
        let last = self.addresses.insert((id, thread), (top.function.clone(), address));
        last.is_some_and(|(function, last)| {
            function == top.function && (1..LINE_CODE_BYTES).contains(&address.saturating_sub(last))
        })
    }

    pub(super) fn is_in(&self, file: &Path) -> bool {
        self.by_file.keys().flatten().any(|known| known == file)
    }
}

impl Control {
    pub(super) async fn set_first_breakpoints(&mut self, plan: &Plan) -> Result<()> {
        if let Some(function) = plan.entry_function.clone() {
            self.journey.is_entering = true;
            let entry = Breakpoint::unplaced(UNTIL, Location::Function(function).into(), None);
            self.update(|breakpoints| breakpoints.push(entry));
        }
        self.sites.traps.clone_from(&plan.traps);
        self.sites.shuffles_functions = plan.shuffles_functions;
        let breakpoints = self.breakpoints();
        self.check(&breakpoints).await?;
        // Another process of the run may have had them edited in the meantime.
        let files = self.breakpoints().into_iter().map(|breakpoint| breakpoint.file);
        self.send(files.chain(plan.traps.first().map(|_| None)).collect()).await
    }

    pub(super) async fn edit_breakpoints(
        &mut self,
        add: Vec<Breakpoint>,
        remove: &[BreakpointId],
    ) -> Result<()> {
        self.check(&add).await?;
        let before = self.breakpoints();
        // An id that is added again replaces itself, which makes a repeated edit harmless.
        let goes =
            |old: &Breakpoint| remove.contains(&old.id) || add.iter().any(|new| new.id == old.id);
        let (gone, mut after): (Vec<_>, Vec<_>) = before.iter().cloned().partition(goes);
        let files: BTreeSet<_> = gone.iter().chain(&add).map(|one| one.file.clone()).collect();
        after.extend(add);
        if self.halt.is_none() {
            self.sites.withdrawn.splice(..0, gone);
            self.sites.withdrawn.truncate(MAX_WITHDRAWN);
        }
        self.update(|breakpoints| *breakpoints = after);
        let outcome = self.send(files.clone()).await;
        if matches!(outcome, Err(Error::Refused(_) | Error::Invalid(_))) {
            self.update(|breakpoints| *breakpoints = before);
            self.send(files).await?;
        }
        outcome
    }

    /// Tells this adapter of the edits that were made through another.
    pub(super) async fn catch_up(&mut self) -> Result<()> {
        let now = self.breakpoints();
        let missing_from = |list: &[Breakpoint], one: &Breakpoint| {
            !list.iter().any(|other| other.id == one.id && other.spec == one.spec)
        };
        let sent = &self.sites.sent;
        let gone: Vec<_> = sent.iter().filter(|one| missing_from(&now, one)).cloned().collect();
        let added = now.iter().filter(|one| missing_from(sent, one));
        let files: BTreeSet<_> = added.chain(&gone).map(|one| one.file.clone()).collect();
        if files.is_empty() {
            return Ok(());
        }
        self.sites.withdrawn.splice(..0, gone);
        self.sites.withdrawn.truncate(MAX_WITHDRAWN);
        optional(self.send(files).await).map(drop)
    }

    pub(super) fn on_breakpoint_changed(&mut self, answer: &dap_client::Breakpoint) {
        let mut sites = self.sites.by_file.values().flatten();
        if let Some(site) =
            sites.find(|site| site.adapter_id.is_some() && site.adapter_id == answer.id)
        {
            self.bind(site, answer);
        }
    }

    /// Applies the conditions, counts and log messages of the breakpoints at `top`.
    pub(super) async fn judge(&mut self, stopped: &Stopped, top: &Frame) -> Result<Judgement> {
        let is_trap = |name: &String| self.peer.policy.is_function(name, &top.function, None);
        let has_trap_id =
            stopped.hit_breakpoint_ids.iter().any(|id| self.sites.trap_ids.contains(id));
        if has_trap_id || self.sites.traps.iter().any(is_trap) {
            return Ok(Judgement::Trap);
        }
        let candidates = self.candidates(stopped, top);
        if candidates.is_empty() {
            let was_here = |gone: &Breakpoint| match &gone.spec.at {
                Location::Function(name) => {
                    self.peer.policy.is_function(name, &top.function, top.file.as_deref())
                }
                _ => is_at(gone, top),
            };
            let is_late = self.sites.withdrawn.iter().any(was_here);
            return Ok(if is_late { Judgement::Pass } else { Judgement::Stop(Vec::new()) });
        }
        let mut stopping = Vec::new();
        for (Breakpoint { id, spec, file, .. }, site) in candidates {
            if file.is_some() && self.sites.is_same_pass(id, stopped.thread_id, top) {
                continue;
            }
            if let Location::Function(name) = &spec.at
                && self.is_wider(name)
                && !self.peer.policy.is_function(name, &top.function, top.file.as_deref())
            {
                continue;
            }
            if let Some(condition) = spec.condition.as_ref().filter(|_| !site.adapter_tests) {
                match self.holds(top, condition).await? {
                    Ok(true) => {}
                    Ok(false) => continue,
                    Err(error) => {
                        self.peer.condition_raised(&self.shared, &error);
                        stopping.push(id);
                        continue;
                    }
                }
            }
            let passes = self.sites.passes.entry(id).or_default();
            *passes += 1;
            if spec.hit.is_some_and(|rule| !site.adapter_counts && !rule.admits(*passes)) {
                continue;
            }
            match spec.log {
                Some(_) => {
                    self.log(top, &spec).await?;
                    self.count_hit(id);
                }
                None => stopping.push(id),
            }
        }
        stopping.iter().for_each(|id| self.count_hit(*id));
        Ok(if stopping.is_empty() { Judgement::Pass } else { Judgement::Stop(stopping) })
    }

    /// A step that lands on a plain breakpoint has reached it, although the adapter does not say so.
    pub(super) fn count_arrival(&self, top: &Frame) {
        let is_plain = |spec: &BreakpointSpec| *spec == BreakpointSpec::from(spec.at.clone());
        self.update(|breakpoints| {
            let here = breakpoints.iter_mut().filter(|one| is_at(one, top) && is_plain(&one.spec));
            here.for_each(|breakpoint| breakpoint.hits = breakpoint.hits.max(1));
        });
    }

    pub(super) fn breakpoints(&self) -> Vec<Breakpoint> {
        self.shared.state.borrow().breakpoints.clone()
    }

    /// By the adapter's ids if it gives any, else by line, else by function.
    fn candidates(&self, stopped: &Stopped, top: &Frame) -> Vec<(Breakpoint, Site)> {
        let policy = &self.peer.policy;
        let state = self.shared.state.borrow();
        let all: Vec<_> = (state.breakpoints.iter())
            .filter_map(|breakpoint| {
                let mut sites = self.sites.by_file.get(&breakpoint.file)?.iter();
                Some((breakpoint, sites.find(|site| site.members.contains(&breakpoint.id))?))
            })
            .collect();
        let by_id = |_: &Breakpoint, site: &Site| {
            site.adapter_id.is_some_and(|id| stopped.hit_breakpoint_ids.contains(&id))
        };
        let by_line = |breakpoint: &Breakpoint, _: &Site| {
            is_at(breakpoint, top) && !stopped.reason.starts_with("function")
        };
        let by_function = |breakpoint: &Breakpoint, _: &Site| match &breakpoint.spec.at {
            Location::Function(name) => policy.is_function(
                &policy.function_symbol(name),
                &top.function,
                top.file.as_deref(),
            ),
            _ => false,
        };
        type Test<'a> = &'a dyn Fn(&Breakpoint, &Site) -> bool;
        let found = [&by_id as Test, &by_line, &by_function].into_iter().map(|test| {
            let matching = all.iter().filter(|(breakpoint, site)| test(breakpoint, site));
            matching.map(|(breakpoint, site)| ((*breakpoint).clone(), (*site).clone())).collect()
        });
        { found }.find(|found: &Vec<_>| !found.is_empty()).unwrap_or_default()
    }

    /// The inner error is the program's: the condition raised it.
    pub(super) async fn holds(
        &self,
        frame: &Frame,
        condition: &str,
    ) -> Result<std::result::Result<bool, String>> {
        let expression = self.peer.policy.boolean(condition);
        let value = self.evaluate(frame, &expression, Detail::Preview).await?;
        Ok(value.map(|value| {
            !matches!(&*value.result.to_lowercase(), "false" | "0" | "nil" | "null" | "none" | "")
        }))
    }

    async fn log(&self, frame: &Frame, spec: &BreakpointSpec) -> Result<()> {
        let mut message = String::new();
        for (text, expression) in spec.log_pieces()? {
            message += &text;
            if let Some(expression) = expression {
                let value = self.glimpse(frame, &expression, Detail::Log).await?;
                message += &if value.failed { format!("<{}>", value.value) } else { value.value };
            }
        }
        self.shared.output.write_to(crate::Stream::Console, &(message + "\n"));
        Ok(())
    }

    /// Refuses what the adapter would accept and then never act on.
    async fn check(&self, breakpoints: &[Breakpoint]) -> Result<()> {
        for Breakpoint { spec, file, .. } in breakpoints {
            if file.is_none() && !self.capabilities.supports_function_breakpoints {
                return Err(Error::Invalid(format!(
                    "the debugger for {} cannot stop at function `{}` by name; use FILE:LINE or FILE:TEXT",
                    self.peer.policy.language(),
                    spec.at
                )));
            }
            let logged = spec.log_pieces()?.into_iter().filter_map(|(_, expression)| expression);
            let conditions =
                spec.condition.iter().map(|condition| ("condition", condition.clone()));
            for (what, expression) in conditions.chain(logged.map(|one| ("log expression", one))) {
                let Some(check) = self.peer.policy.syntax_check(&expression) else { continue };
                match self.client.evaluate(&check, None, "repl").await {
                    Err(dap_client::Error::Refused { message, .. }) => {
                        return Err(self.does_not_parse(what, &expression, spec, &message));
                    }
                    outcome => drop(outcome?),
                }
            }
        }
        Ok(())
    }

    fn does_not_parse(
        &self,
        what: &str,
        expression: &str,
        spec: &BreakpointSpec,
        message: &str,
    ) -> Error {
        Error::Invalid(format!(
            "{what} `{expression}` at {} does not parse ({}); write a {} expression",
            spec.at,
            message.lines().last().unwrap_or_default(),
            self.peer.policy.language()
        ))
    }

    /// Tells the adapter all the breakpoints of each of `files`.
    async fn send(&mut self, files: BTreeSet<Option<PathBuf>>) -> Result<()> {
        let breakpoints = self.breakpoints();
        self.sites.sent.clone_from(&breakpoints);
        for file in files {
            let own = breakpoints.iter().filter(|breakpoint| breakpoint.file == file);
            let (mut sites, answers) = match &file {
                Some(path) => {
                    let (sites, lines) = self.group(own, |breakpoint| breakpoint.line);
                    let path = translate(path, self.shared.spec.recipe.target.path_map.iter());
                    (sites, self.client.set_breakpoints(&path.to_string_lossy(), &lines).await?)
                }
                None => {
                    let symbol = |one: &Breakpoint| {
                        Some(self.peer.policy.function_symbol(&one.spec.at.to_string()))
                    };
                    let (sites, mut functions) = self.group(own, symbol);
                    functions.extend(self.sites.traps.iter().map(|trap| (trap.clone(), None)));
                    let answers = self.send_functions(&functions).await?;
                    self.sites.trap_ids =
                        answers.iter().skip(sites.len()).filter_map(|trap| trap.id).collect();
                    (sites, answers)
                }
            };
            for (site, answer) in sites.iter_mut().zip(&answers) {
                let own = breakpoints.iter().find(|one| site.members == [one.id]);
                if let Some((spec, message)) =
                    own.map(|one| &one.spec).zip(answer.message.as_deref())
                    && let Some(condition) = &spec.condition
                    && self.peer.policy.is_syntax_error(message)
                {
                    return Err(self.does_not_parse("condition", condition, spec, message));
                }
                site.adapter_id = answer.id;
                self.bind(site, answer);
            }
            self.sites.by_file.insert(file, sites);
        }
        Ok(())
    }

    /// The answers are in the order of `functions`.
    async fn send_functions(
        &self,
        functions: &[(String, Option<String>)],
    ) -> Result<Vec<dap_client::Breakpoint>> {
        let mut answers = Vec::new();
        if self.sites.shuffles_functions {
            // One more at a time, so that the answer with a new id is that one's.
            self.client.set_function_breakpoints(&[]).await?;
            for count in 1..=functions.len() {
                let all = self.client.set_function_breakpoints(&functions[..count]).await?;
                let is_new = |one: &dap_client::Breakpoint| {
                    answers.iter().all(|old: &dap_client::Breakpoint| old.id != one.id)
                };
                answers.push(all.into_iter().find(is_new).unwrap_or_default());
            }
        } else {
            answers = self.client.set_function_breakpoints(functions).await?;
        }
        let symbols: Vec<_> = functions.iter().map(|(symbol, _)| symbol.clone()).collect();
        if let Some(command) = self.peer.policy.workarounds().bind_functions(&symbols) {
            let bound = optional(self.client.evaluate(&command, None, "repl").await)?
                .unwrap_or_default()
                .result;
            for (symbol, answer) in symbols.iter().zip(&mut answers) {
                answer.verified |= bound.lines().any(|line| line == symbol);
            }
        }
        Ok(answers)
    }

    /// One site for each place, and what to send for it.
    fn group<'a, P: Ord>(
        &self,
        breakpoints: impl Iterator<Item = &'a Breakpoint>,
        place: impl Fn(&Breakpoint) -> Option<P>,
    ) -> (Vec<Site>, Vec<(P, Option<String>)>) {
        let mut places: BTreeMap<P, Vec<&Breakpoint>> = BTreeMap::new();
        for (place, breakpoint) in breakpoints.filter_map(|one| Some((place(one)?, one))) {
            places.entry(place).or_default().push(breakpoint);
        }
        let sites = places.into_iter().map(|(place, members)| {
            let mut site =
                Site { members: members.iter().map(|one| one.id).collect(), ..Site::default() };
            let condition = match members[..] {
                [only] => self.delegate(only, &mut site),
                _ => None,
            };
            (site, (place, condition))
        });
        sites.unzip()
    }

    /// The condition with which the adapter can do as much of the deciding as possible.
    fn delegate(&self, breakpoint: &Breakpoint, site: &mut Site) -> Option<String> {
        let (policy, spec) = (&self.peer.policy, &breakpoint.spec);
        // The adapter's breakpoint may cover other functions of the same bare name.
        let is_wider = matches!(&spec.at, Location::Function(name) if self.is_wider(name));
        if is_wider || !self.capabilities.supports_conditional_breakpoints {
            return None;
        }
        let condition = match &spec.condition {
            Some(condition) => Some(policy.native_condition(condition)?),
            None => None,
        };
        let counting = spec.hit.and_then(|rule| {
            policy.counting_condition(
                condition.as_deref(),
                &breakpoint.id.to_string(),
                &rule.test(),
            )
        });
        (site.adapter_tests, site.adapter_counts) = (true, counting.is_some());
        counting.or(condition)
    }

    fn bind(&self, site: &Site, answer: &dap_client::Breakpoint) {
        let line = answer.line.and_then(|line| u32::try_from(line).ok()).filter(|line| *line > 0);
        let reason = answer.message.as_deref().and_then(|message| message.lines().next());
        let problem = (!answer.verified).then(|| match reason {
            Some(reason) => {
                format!("the debugger has not bound it: {}", crate::shorten(reason, 300))
            }
            None => "the debugger has found no code for it".to_owned(),
        });
        self.update(|breakpoints| {
            for breakpoint in breakpoints.iter_mut().filter(|one| site.members.contains(&one.id)) {
                // An earlier program of the same run may have had the code.
                breakpoint.problem = problem.clone().filter(|_| breakpoint.hits == 0);
                if breakpoint.file.is_none() {
                    let file = answer.source.as_ref().and_then(|source| source.path.as_ref());
                    breakpoint.function_at = file.map(PathBuf::from).zip(line);
                }
                if let Some(line) = line.filter(|_| answer.verified && breakpoint.file.is_some()) {
                    breakpoint.move_to(line);
                }
            }
        });
    }

    fn is_wider(&self, function: &str) -> bool {
        let policy = &self.peer.policy;
        let known = policy.workarounds().is_wider(function);
        known.unwrap_or_else(|| policy.function_symbol(function) != function)
    }

    fn count_hit(&self, id: BreakpointId) {
        self.update(|breakpoints| {
            for breakpoint in breakpoints.iter_mut().filter(|breakpoint| breakpoint.id == id) {
                (breakpoint.hits, breakpoint.problem) = (breakpoint.hits + 1, None);
            }
        });
    }

    /// Nobody waits for a change of breakpoints, so nobody is woken.
    fn update(&self, change: impl FnOnce(&mut Vec<Breakpoint>)) {
        self.shared.state.send_if_modified(|state| {
            change(&mut state.breakpoints);
            false
        });
    }
}

fn is_at(breakpoint: &Breakpoint, frame: &Frame) -> bool {
    breakpoint.line == Some(frame.line) && breakpoint.file == frame.file
}
