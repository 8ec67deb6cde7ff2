//! The formats of the claude-prompts server: its prompt and gate folders, its command syntax, its
//! verdicts and its registry of runs. Each becomes an ordinary [`Definition`](crate::Definition).

mod compose;
mod fields;
mod gates;
mod library;
mod registry;
mod restore;
mod syntax;
#[cfg(test)]
mod tests;
mod verdict;

pub(crate) use library::Library;
pub use registry::{OldRun, Registry, parse_registry};
pub use restore::Restored;
pub use syntax::{Command, CommandGate, PromptCall, parse_command};
pub use verdict::{parse_verdict, verdict_in_response};

/// The prompt's name and the run's number in `chain-NAME#N`, as `NAME#N`.
pub fn run_selector(chain_id: &str) -> String {
    let id = chain_id.trim().to_lowercase();
    id.strip_prefix("chain-").map_or(id.clone(), str::to_owned)
}
