//! One hit for each start of a statement, in a debugger that knows only lines and addresses.
//!
//! lldb is scripted, and moves its breakpoints to the right addresses. Delve is given a breakpoint
//! on every line of the statement, and its stops are sifted here.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use policies::Statement;
use serde::Deserialize;
use serde_json::json;

use super::control::{Control, optional};
use crate::{BreakpointId, Frame, Result};

/// The rounds of a loop with a longer body are a gap.
const LOOP_INSTRUCTIONS: usize = 5000;
const MAX_IDLE_INSTRUCTIONS: usize = 64;
const MAX_STATEMENTS: usize = 10_000;

#[derive(Default)]
pub(super) struct Starts {
    statements: Mutex<HashMap<(PathBuf, u32), Option<Statement>>>,
    /// By breakpoint and function, since a generic one has several copies.
    known: BTreeMap<(BreakpointId, String), Start>,
}

#[derive(Clone, Copy)]
struct Start {
    /// Where the adapter's own breakpoint is.
    bound: u64,
    address: u64,
    rounds: Option<Rounds>,
}

#[derive(Clone, Copy)]
struct Rounds {
    /// Where each round of the loop begins.
    head: u64,
    /// The loop is tested once before it gets there.
    is_guarded: bool,
}

/// Where a debugger's script has moved a breakpoint to.
#[derive(Clone, Default, Deserialize)]
pub(super) struct Placement {
    /// The id of each breakpoint that stands in for it, and a name for its address.
    pub(super) points: Vec<(i64, String)>,
    /// A body that starts with a loop is passed in every round. For each such point, the id of a
    /// breakpoint on the function's first instruction, and the point's address.
    pub(super) gates: Vec<(i64, String)>,
    /// The points in the body of an async function, at which the script says what a stop is.
    pub(super) polled: Vec<i64>,
    /// It is bound to some code.
    pub(super) is_bound: bool,
    /// Every stop at one of them is a hit.
    pub(super) is_exact: bool,
    /// They have been given the condition.
    pub(super) tests: bool,
    pub(super) line: Option<i64>,
    pub(super) file: Option<PathBuf>,
}

impl Control {
    pub(super) fn statement_at(&self, file: &Path, line: u32) -> Option<Statement> {
        let mut known = self.starts.statements.lock().unwrap_or_else(PoisonError::into_inner);
        if known.len() >= MAX_STATEMENTS {
            known.clear();
        }
        let find = || {
            let source = self.shared.sources().text(file)?;
            self.peer.policy.workarounds().statement(&source.lines, line)
        };
        known.entry((file.to_owned(), line)).or_insert_with(find).clone()
    }

    pub(super) fn statement_of(&self, frame: &Frame) -> Option<Statement> {
        self.statement_at(frame.file.as_deref().filter(|_| frame.user)?, frame.line)
    }

    /// Reports a gap if a breakpoint on this line cannot see every start of its statement.
    pub(super) fn check_hits(&self, file: &Path, line: u32) {
        let source = self.shared.sources().text(file);
        let workarounds = self.peer.policy.workarounds();
        if let Some(why) = source.and_then(|source| workarounds.missed_hits(&source.lines, line)) {
            self.report_missed_hits(file, line, why);
        }
    }

    fn report_missed_hits(&self, file: &Path, line: u32, why: &str) {
        let file = self.shared.spec.settings.shown(file);
        self.shared.gap(&format!("hits of {file}:{line} may be missed, since {why}"));
    }

    /// Whether a stop on one of the lines of `statement` is a hit of its breakpoint.
    pub(super) async fn is_start(
        &mut self,
        id: BreakpointId,
        statement: &Statement,
        top: &Frame,
    ) -> Result<bool> {
        let depth = self.peer.policy.workarounds().closure_depth(&top.function);
        if statement.closure_depth.is_some_and(|own| depth > own) {
            return Ok(false);
        }
        let Some(address) = top.address else { return Ok(true) };
        let key = (id, top.function.clone());
        // A statement's code starts at its lowest address.
        let start = match self.starts.known.get(&key) {
            Some(start) if start.bound <= address => *start,
            _ => {
                let start = self.find_start(statement, top, address).await?;
                self.starts.known.insert(key, start);
                if start.has_extras() {
                    self.send_extras().await?;
                }
                start
            }
        };
        Ok(match start.rounds {
            Some(Rounds { head, is_guarded }) => {
                address == head || (is_guarded && address == start.address)
            }
            None => address == start.address,
        })
    }

    /// Takes the breakpoints off the instructions that are no longer watched.
    pub(super) async fn forget_starts(&mut self) -> Result<()> {
        let breakpoints = self.breakpoints();
        let is_kept = |id: BreakpointId| breakpoints.iter().any(|one| one.id == id);
        let known = &mut self.starts.known;
        let had_any = known.iter().any(|((id, _), start)| !is_kept(*id) && start.has_extras());
        known.retain(|(id, _), _| is_kept(*id));
        if had_any { self.send_extras().await } else { Ok(()) }
    }

    async fn send_extras(&self) -> Result<()> {
        let extras: BTreeSet<_> = self.starts.known.values().flat_map(Start::extras).collect();
        let extras: Vec<_> =
            extras.iter().map(|at| json!({"instructionReference": format!("{at:#x}")})).collect();
        let arguments = json!({"breakpoints": extras});
        optional(self.client.request("setInstructionBreakpoints", arguments).await).map(drop)
    }

    /// Where a statement starts, given that the adapter has stopped for it at `bound`.
    async fn find_start(&self, statement: &Statement, top: &Frame, bound: u64) -> Result<Start> {
        let mut start = Start { bound, address: bound, rounds: None };
        // A trace has its own breakpoints on instructions, which ours would replace.
        let is_traced = self.shared.spec.recipe.traced_function.is_some();
        if is_traced || !(statement.is_loop || statement.is_jumped_to) {
            return Ok(start);
        }
        let listing = self.disassemble(statement, bound).await?;
        // Go gives the jump into a loop the line of the code that it leads to.
        if let Some(landing) = listing.landing(bound).filter(|at| listing.is_own(*at)) {
            start.address = landing;
        }
        if statement.is_loop {
            start.rounds = listing.rounds(start.address);
            if start.rounds.is_none()
                && !listing.comes_back_to(start.address)
                && let Some(file) = &top.file
            {
                let why = "the start of its loop's rounds was not found; use a line of its body";
                self.report_missed_hits(file, statement.first, why);
            }
        }
        Ok(start)
    }

    async fn disassemble(&self, statement: &Statement, from: u64) -> Result<Listing> {
        let arguments =
            json!({"memoryReference": format!("{from:#x}"), "instructionCount": LOOP_INSTRUCTIONS});
        let body = optional(self.client.request("disassemble", arguments).await)?;
        let instructions = body.as_ref().and_then(|body| body["instructions"].as_array());
        let workarounds = self.peer.policy.workarounds();
        let (mut line, mut listing) = (0, BTreeMap::new());
        for instruction in instructions.into_iter().flatten() {
            let hex = instruction["address"].as_str().and_then(|text| text.strip_prefix("0x"));
            let Some(address) = hex.and_then(|hex| u64::from_str_radix(hex, 16).ok()) else {
                break;
            };
            line = instruction["line"].as_u64().filter(|line| *line > 0).unwrap_or(line);
            let text = instruction["instruction"].as_str().unwrap_or_default();
            let instruction = Instruction {
                is_own: (statement.first.into()..=statement.last.into()).contains(&line),
                is_idle: workarounds.is_idle(text),
                is_dead_end: workarounds.is_dead_end(text),
                target: workarounds.jump_target(address, text),
            };
            listing.insert(address, instruction);
        }
        Ok(Listing(listing))
    }
}

impl Start {
    /// The addresses that need a breakpoint besides the adapter's own.
    fn extras(&self) -> impl Iterator<Item = u64> + use<> {
        let moved = (self.address != self.bound).then_some(self.address);
        moved.into_iter().chain(self.rounds.map(|rounds| rounds.head))
    }

    fn has_extras(&self) -> bool {
        self.extras().next().is_some()
    }
}

/// The code from a statement on, by address.
struct Listing(BTreeMap<u64, Instruction>);

struct Instruction {
    /// It is on one of the statement's lines.
    is_own: bool,
    is_idle: bool,
    is_dead_end: bool,
    target: Option<u64>,
}

impl Listing {
    fn is_own(&self, address: u64) -> bool {
        self.0.get(&address).is_some_and(|one| one.is_own)
    }

    fn after(&self, address: u64) -> Option<u64> {
        self.0.range(address..).nth(1).map(|(next, _)| *next)
    }

    /// The first instruction that does something when the program is at `address`.
    fn landing(&self, mut address: u64) -> Option<u64> {
        for _ in 0..MAX_IDLE_INSTRUCTIONS {
            let instruction = self.0.get(&address)?;
            if !instruction.is_idle {
                return Some(address);
            }
            address = instruction.target.or_else(|| self.after(address))?;
        }
        None
    }

    fn comes_back_to(&self, start: u64) -> bool {
        let mut targets = self.0.range(start..).filter_map(|(_, one)| one.target);
        targets.any(|target| target == start || self.landing(target) == Some(start))
    }

    /// Whether the program can get from `start` to another statement without passing `head`.
    /// Addresses do not tell, since the rounds of an inner loop lie after all of the outer one.
    fn can_leave(&self, start: u64, head: u64) -> bool {
        let (mut pending, mut seen) = (vec![start], BTreeSet::from([head]));
        while let Some(address) = pending.pop() {
            if !seen.insert(address) {
                continue;
            }
            let Some(one) = self.0.get(&address) else { return true };
            if one.is_dead_end {
                continue;
            }
            if !one.is_own && !one.is_idle {
                return true;
            }
            pending.extend(one.target);
            if !one.is_idle || one.target.is_none() {
                pending.extend(self.after(address));
            }
        }
        false
    }

    /// Finds the jump back to the header of the loop that starts at `start`.
    fn rounds(&self, start: u64) -> Option<Rounds> {
        let mut jumps = Vec::new();
        for (&address, instruction) in self.0.range(start..) {
            let Some(head) = instruction.target else { continue };
            // An outer loop jumps back to the start, and a body that lies apart to a way out.
            let is_way_out = jumps.iter().any(|(from, _)| *from == head);
            let is_back = start < head && head < address && self.landing(head) != Some(start);
            if is_back && self.is_own(head) && !is_way_out {
                return Some(Rounds { head, is_guarded: self.can_leave(start, head) });
            }
            jumps.push((address, head));
        }
        None
    }
}
