//! Names the sandbox in which an agent's host runs commands, when it stands in casebook's way.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, TcpListener};

use crate::config::{self, var};

/// A variable that is set inside a sandbox, and whose sandbox that is.
const MARKS: [(&str, &str); 5] = [
    ("CODEX_SANDBOX", "Codex"),
    ("CODEX_SANDBOX_NETWORK_DISABLED", "Codex"),
    ("SANDBOX_RUNTIME", "Claude Code"),
    ("CURSOR_SANDBOX", "Cursor"),
    ("SANDBOX", "Gemini CLI"),
];

/// What the sandbox refuses, and the way on. Both things that casebook needs are tried, so that a
/// sandbox which allows them is not blamed.
pub(crate) fn obstacle() -> Option<String> {
    let (_, host) = MARKS.iter().find(|(variable, _)| match *variable {
        // The name is too common to go by alone.
        "SANDBOX" => var(variable).and(var("GEMINI_CLI")).is_some(),
        _ => var(variable).is_some(),
    })?;
    let mut refused = Vec::new();
    if let Ok((state, _)) = config::find_folders()
        && let Some(existing) = state.ancestors().find(|folder| folder.is_dir())
        && is_refused(tempfile::tempfile_in(existing))
    {
        refused.push(format!("write to {}", state.display()));
    }
    if is_refused(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))) {
        refused.push("open a socket".to_owned());
    }
    if refused.is_empty() {
        return None;
    }
    Some(format!(
        "this command is inside {host}'s sandbox, where it cannot {}; call casebook's MCP tools, or \
         ask to run it outside the sandbox",
        refused.join(" or ")
    ))
}

fn is_refused<T>(attempt: io::Result<T>) -> bool {
    attempt.is_err_and(|error| {
        matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
    })
}
