//! Breakpoints as the adapter knows them, and the emulation of what it lacks.
//!
//! An adapter keeps one breakpoint at a place, so ours are grouped into sites. A site with one
//! member leaves the condition and the count to the adapter where it can, since that is hundreds
//! of times faster. Otherwise the program stops at every pass and [`Control::judge`] decides. Log
//! messages are always ours: that keeps them masked, counted and in order with the output.

mod sending;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use dap_client::Stopped;
use policies::{Detail, Plan, Statement, Subject};

use super::control::{Control, optional};
use super::starts::Placement;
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
    /// The executable that is being debugged, where there is one.
    binary: Option<PathBuf>,
    /// The run's breakpoints when this adapter was last told of them.
    sent: Vec<Breakpoint>,
    /// The files of the libraries' functions that have been stopped in by name.
    named_files: BTreeSet<PathBuf>,
    /// The threads that have passed a gate, and the point that each is on its way to.
    let_in: BTreeSet<(Option<i64>, String)>,
    /// The adapter's names for the files that it knows only through a link.
    links: HashMap<PathBuf, String>,
    /// The traced functions that have no source here.
    traced: BTreeSet<String>,
}

#[derive(Clone, Default)]
struct Site {
    members: Vec<BreakpointId>,
    adapter_id: Option<i64>,
    adapter_tests: bool,
    adapter_counts: bool,
    placement: Option<Placement>,
    /// The statement that starts there, if the adapter's stops on its lines have to be sifted.
    sifted: Option<Statement>,
}

impl Site {
    fn points(&self) -> impl Iterator<Item = &(i64, String)> {
        self.placement.iter().flat_map(|placement| &placement.points)
    }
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

    fn gates(&self) -> impl Iterator<Item = &(i64, String)> {
        let functions = self.by_file.get(&None).into_iter().flatten();
        functions.flat_map(|site| &site.placement).flat_map(|placement| &placement.gates)
    }

    /// Whether a stop is at a gate, which is then open to its thread.
    fn opens_gate(&mut self, stopped: &Stopped) -> bool {
        let gate = self.gates().find(|(id, _)| stopped.hit_breakpoint_ids.contains(id)).cloned();
        gate.map(|(_, point)| self.let_in.insert((stopped.thread_id, point))).is_some()
    }

    /// Whether a stop at the start of a function's body is only a later round of a loop there.
    fn is_later_round(&mut self, stopped: &Stopped) -> bool {
        let is_hit = |(id, _): &&(i64, String)| stopped.hit_breakpoint_ids.contains(id);
        let point = self.by_file.values().flatten().flat_map(Site::points).find(is_hit).cloned();
        point.is_some_and(|(_, point)| {
            self.gates().any(|(_, gated)| *gated == point)
                && !self.let_in.remove(&(stopped.thread_id, point))
        })
    }

    pub(super) fn is_in(&self, file: &Path) -> bool {
        self.by_file.keys().flatten().chain(&self.named_files).any(|known| known == file)
    }

    pub(super) fn is_traced(&self, function: &str) -> bool {
        self.traced.contains(function)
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
        self.sites.binary = match self.shared.spec.recipe.target.subject {
            Subject::Process(pid) => process_tree::os::executable_of(pid),
            _ => plan.arguments["program"].as_str().map(PathBuf::from),
        };
        let breakpoints = self.breakpoints();
        self.check(&breakpoints).await?;
        // Another process of the run may have had them edited in the meantime.
        let files = self.breakpoints().into_iter().map(|breakpoint| breakpoint.file);
        self.send(files.chain(plan.traps.first().map(|_| None)).collect()).await
    }

    pub(super) async fn remove_traps(&mut self) -> Result<()> {
        if std::mem::take(&mut self.sites.traps).is_empty() {
            return Ok(());
        }
        self.send([None].into()).await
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
            && site.placement.is_none()
        {
            self.bind(site, answer);
        }
    }

    /// The function whose breakpoint a stop is at, if a script has placed that.
    pub(super) fn entered(&self, stopped: &Stopped) -> Option<String> {
        let is_hit =
            |site: &&Site| site.points().any(|(id, _)| stopped.hit_breakpoint_ids.contains(id));
        let site = self.sites.by_file.get(&None)?.iter().find(is_hit)?;
        let own = self.sites.sent.iter().find(|one| site.members.contains(&one.id))?;
        Some(self.peer.policy.function_symbol(&own.spec.at.to_string()))
    }

    /// Applies the conditions, counts and log messages of the breakpoints at `top`.
    pub(super) async fn judge(&mut self, stopped: &Stopped, top: &Frame) -> Result<Judgement> {
        if let Some(expression) = self.peer.policy.workarounds().child_expression(&top.function)
            && self.sites.traps.contains(&top.function)
        {
            let value = self.evaluate(top, expression, Detail::Preview).await?.ok();
            let value = value.as_ref().map(|value| &*value.result);
            if let Some(child) = self.peer.policy.workarounds().unwatched_child(value) {
                self.shared.gap(&format!("a child process was not watched: {child}"));
            }
            return Ok(Judgement::Pass);
        }
        let is_trap = |name: &String| self.peer.policy.is_function(name, &top.function, None);
        let has_trap_id =
            stopped.hit_breakpoint_ids.iter().any(|id| self.sites.trap_ids.contains(id));
        let is_debuggers = self.peer.policy.workarounds().traps_by_itself(&top.function);
        if has_trap_id || is_debuggers || self.sites.traps.iter().any(is_trap) {
            return Ok(Judgement::Trap);
        }
        if self.sites.opens_gate(stopped) {
            return Ok(Judgement::Pass);
        }
        if self.is_idle_poll(stopped, top).await? {
            return Ok(Judgement::Pass);
        }
        let is_later_round = self.sites.is_later_round(stopped);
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
        for (Breakpoint { id, spec, .. }, site, is_at_point) in candidates {
            let is_exact = is_at_point && site.placement.as_ref().is_some_and(|one| one.is_exact);
            let is_hit = match (&spec.at, &site.sifted) {
                (Location::Function(_), _) if is_later_round => false,
                _ if is_exact => true,
                (Location::Function(name), _) => {
                    !self.is_wider(name)
                        || self.peer.policy.is_function(name, &top.function, top.file.as_deref())
                }
                (_, Some(statement)) => self.is_start(id, statement, top).await?,
                _ => !self.sites.is_same_pass(id, stopped.thread_id, top),
            };
            if !is_hit {
                continue;
            }
            if matches!(spec.at, Location::Function(_)) && !top.user && top.address.is_some() {
                self.adopt(top);
            }
            let is_tested = site.adapter_tests && !self.peer.recording().has_log_points();
            if let Some(condition) = spec.condition.as_ref().filter(|_| !is_tested) {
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

    /// Whether the script let a thread in an async function pass, while another thread stopped.
    async fn is_idle_poll(&self, stopped: &Stopped, top: &Frame) -> Result<bool> {
        let placements = self.sites.by_file.values().flatten().flat_map(|site| &site.placement);
        let is_polled = placements
            .flat_map(|one| &one.polled)
            .any(|id| stopped.hit_breakpoint_ids.contains(id));
        let queries = self.peer.policy.workarounds().async_queries();
        let Some(queries) = queries.filter(|_| is_polled) else { return Ok(false) };
        let answer = self.evaluate(top, queries.poll, Detail::Preview).await?;
        Ok(answer.is_ok_and(|answer| answer.result == "pass"))
    }

    /// The adapter's ids for a breakpoint, if its address and its condition alone make a stop a hit.
    pub(super) fn plain_points(&self, id: BreakpointId) -> Option<Vec<i64>> {
        let (file, site) = self.sites.by_file.iter().find_map(|(file, sites)| {
            Some((file, sites.iter().find(|site| site.members == [id])?))
        })?;
        let is_plain = match &site.placement {
            Some(one) => {
                (one.is_exact || file.is_none()) && one.gates.is_empty() && one.polled.is_empty()
            }
            None => file.is_none() || self.peer.policy.workarounds().placing_command().is_none(),
        };
        let points = site.points().map(|(id, _)| *id).chain(site.adapter_id);
        (is_plain && site.sifted.is_none()).then(|| points.collect())
    }

    /// A library's function that was asked for by name is the user's business.
    fn adopt(&mut self, top: &Frame) {
        match top.file.as_ref().filter(|file| file.is_file()) {
            Some(file) => drop(self.sites.named_files.insert(file.clone())),
            // Otherwise the caller, which has source to show, tells more.
            None if self.shared.spec.recipe.traced_function.is_some() => {
                self.sites.traced.insert(top.function.clone());
            }
            None => {}
        }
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

    /// By the adapter's ids if it gives any, else by line, else by function. With each comes whether
    /// the stop is at one of the points that it was moved to.
    fn candidates(&self, stopped: &Stopped, top: &Frame) -> Vec<(Breakpoint, Site, bool)> {
        let policy = &self.peer.policy;
        let state = self.shared.state.borrow();
        let all: Vec<_> = (state.breakpoints.iter())
            .filter_map(|breakpoint| {
                let mut sites = self.sites.by_file.get(&breakpoint.file)?.iter();
                Some((breakpoint, sites.find(|site| site.members.contains(&breakpoint.id))?))
            })
            .collect();
        // lldb-dap names only one of the breakpoints at an address.
        let mut points = all.iter().flat_map(|(_, site)| site.points());
        let point = points.find(|(id, _)| stopped.hit_breakpoint_ids.contains(id));
        let is_at_point = |site: &Site| {
            point.is_some_and(|(_, address)| site.points().any(|(_, own)| own == address))
        };
        let is_shared = all.iter().filter(|(_, site)| is_at_point(site)).count() > 1;
        let by_id = |breakpoint: &Breakpoint, site: &Site| {
            let is_on_its_lines = |statement: &Statement| {
                breakpoint.file == top.file
                    && (statement.first..=statement.last).contains(&top.line)
            };
            site.adapter_id.is_some_and(|id| stopped.hit_breakpoint_ids.contains(&id))
                || is_at_point(site)
                || site.sifted.as_ref().is_some_and(is_on_its_lines)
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
            let candidate = |(breakpoint, site): &(&Breakpoint, &Site)| {
                let adapter_tests = site.adapter_tests && !is_shared;
                (
                    (*breakpoint).clone(),
                    Site { adapter_tests, ..(*site).clone() },
                    is_at_point(site),
                )
            };
            matching.map(candidate).collect()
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
        Ok(value.and_then(|value| {
            let is_false = matches!(
                &*value.result.to_lowercase(),
                "false" | "0" | "nil" | "null" | "none" | ""
            );
            self.peer.policy.workarounds().untestable(&value.result).map_or(Ok(!is_false), Err)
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
                    let placed = site.placement.as_ref().and_then(|one| one.file.clone());
                    breakpoint.function_at = placed.or(file.map(PathBuf::from)).zip(line);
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

    /// Counts a stop that the adapter made because a condition raised, and says whose that was.
    pub(super) fn blame_condition(&self, stopped: &Stopped, top: &Frame) -> Vec<BreakpointId> {
        let candidates = self.candidates(stopped, top).into_iter().map(|(one, ..)| one);
        let ids: Vec<_> =
            candidates.filter(|one| one.spec.condition.is_some()).map(|one| one.id).collect();
        for id in &ids {
            self.count_hit(*id);
        }
        ids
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
