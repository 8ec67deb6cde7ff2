//! One hit for each start of a statement, in a debugger that knows only lines and addresses.
//!
//! lldb is scripted, and moves its breakpoints to the right addresses. Delve is given a breakpoint
//! on every line of the statement, and its stops are sifted here.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use policies::Statement;
use serde::Deserialize;
use serde_json::json;

use super::control::{Control, optional};
use crate::{BreakpointId, Frame, Result};

/// A loop with a longer body is hit only when it is entered.
const LOOP_INSTRUCTIONS: usize = 5000;
const MAX_STATEMENTS: usize = 10_000;

#[derive(Default)]
pub(super) struct Starts {
    statements: Mutex<HashMap<(PathBuf, u32), Option<Statement>>>,
    /// By breakpoint and function, since a generic one has several copies.
    known: BTreeMap<(BreakpointId, String), Start>,
}

#[derive(Clone, Copy)]
struct Start {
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
            Some(start) if start.address <= address => *start,
            _ => {
                let start = Start { address, rounds: self.rounds(statement, address).await? };
                self.starts.known.insert(key, start);
                if start.rounds.is_some() {
                    self.send_loop_heads().await?;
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

    /// Takes the breakpoints off the loops that are no longer watched.
    pub(super) async fn forget_starts(&mut self) -> Result<()> {
        let breakpoints = self.breakpoints();
        let is_kept = |id: BreakpointId| breakpoints.iter().any(|one| one.id == id);
        let known = &mut self.starts.known;
        let had_loop = known.iter().any(|((id, _), start)| !is_kept(*id) && start.rounds.is_some());
        known.retain(|(id, _), _| is_kept(*id));
        if had_loop { self.send_loop_heads().await } else { Ok(()) }
    }

    async fn send_loop_heads(&self) -> Result<()> {
        let heads = self.starts.known.values().filter_map(|start| start.rounds);
        let heads: Vec<_> =
            heads.map(|one| json!({"instructionReference": format!("{:#x}", one.head)})).collect();
        let arguments = json!({"breakpoints": heads});
        optional(self.client.request("setInstructionBreakpoints", arguments).await).map(drop)
    }

    /// Finds the jump back to the header of the loop that starts at `start`.
    async fn rounds(&self, statement: &Statement, start: u64) -> Result<Option<Rounds>> {
        // A trace has its own breakpoints on instructions, which ours would replace.
        if !statement.is_loop || self.shared.spec.recipe.traced_function.is_some() {
            return Ok(None);
        }
        let arguments = json!({"memoryReference": format!("{start:#x}"), "instructionCount": LOOP_INSTRUCTIONS});
        let listing = optional(self.client.request("disassemble", arguments).await)?;
        let instructions = listing.as_ref().and_then(|body| body["instructions"].as_array());
        let (mut line, mut header, mut jumps) = (0, Vec::new(), Vec::new());
        let mut first_foreign = None;
        for instruction in instructions.into_iter().flatten() {
            let hex = instruction["address"].as_str().and_then(|text| text.strip_prefix("0x"));
            let Some(address) = hex.and_then(|hex| u64::from_str_radix(hex, 16).ok()) else {
                break;
            };
            line = instruction["line"].as_u64().filter(|line| *line > 0).unwrap_or(line);
            if (statement.first.into()..=statement.last.into()).contains(&line) {
                header.push(address);
            } else {
                first_foreign.get_or_insert(address);
            }
            let text = instruction["instruction"].as_str().unwrap_or_default();
            let Some(head) = self.peer.policy.workarounds().jump_target(address, text) else {
                continue;
            };
            // An outer loop jumps back to the start, and a body that lies apart to a way out.
            let is_way_out = jumps.iter().any(|(from, _)| *from == head);
            if start < head && head < address && header.contains(&head) && !is_way_out {
                let is_guarded = first_foreign.is_some_and(|foreign| foreign < head)
                    || jumps.iter().any(|(from, to)| *from < head && *to > address);
                return Ok(Some(Rounds { head, is_guarded }));
            }
            jumps.push((address, head));
        }
        Ok(None)
    }
}
