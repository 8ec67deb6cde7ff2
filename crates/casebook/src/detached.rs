//! A command whose target may outlast it. The work is done by a second process, which can stay.

use std::io::Write;
use std::process::Stdio;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::failure::{Failure, Outcome};
use crate::reply::Reply;
use crate::tool::{Call, Definition};

/// The hidden flag of the second process, which reads its arguments from standard input.
pub(crate) const FLAG: &str = "detached";

/// A reply or an error, as the second process passes it on.
#[derive(Serialize, Deserialize)]
struct Relayed(Result<(String, bool), String>);

/// Whether a call may end with `state: running`. Without `wait_ms`, a command waits for the result.
pub(crate) fn is_needed(tool: &Definition, arguments: &Value, call: &Call) -> bool {
    let has = |name| arguments.get(name).is_some_and(|value| !value.is_null());
    matches!(tool.about.name, "probe" | "trace" | "why")
        && has("wait_ms")
        && (has("timeout_ms") || has("recheck"))
        && call.app.is_durable()
}

/// Has a second process make the call, and returns as soon as that has a reply.
pub(crate) async fn call(arguments: &Value, call: &Call) -> Outcome<Result<Reply, String>> {
    let failed =
        |error: std::io::Error| Failure::new(format!("cannot start a second casebook: {error}"));
    let mut command = tokio::process::Command::new(call.app.executable());
    command.arg(format!("--{FLAG}")).args(std::env::args_os().skip(1));
    // A terminal's Ctrl-C is not meant for it.
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0);
    let mut child = command.spawn().map_err(failed)?;
    if let Some(mut stdin) = child.stdin.take() {
        stdin.write_all(arguments.to_string().as_bytes()).await.map_err(failed)?;
    }
    let mut line = String::new();
    if let Some(stdout) = child.stdout.take() {
        BufReader::new(stdout).read_line(&mut line).await.map_err(failed)?;
    }
    let Relayed(outcome) = serde_json::from_str(&line)
        .map_err(|_| Failure::new("the second casebook ended without a reply; drop `wait_ms`"))?;
    let format = call.app.format;
    Ok(outcome.map(|(body, has_failed)| Reply { body, has_failed, format, session: None }))
}

/// The life of the second process: it replies, and then sees its target to the end.
pub(crate) async fn serve(tool: &Definition, arguments: Value, call: &Call) {
    let outcome = tool.call(arguments, call).await;
    if let Ok(line) =
        serde_json::to_string(&Relayed(outcome.map(|reply| (reply.body, reply.has_failed))))
    {
        // If the first process has gone, the evidence is still worth having.
        let _ = writeln!(std::io::stdout(), "{line}");
    }
    call.app.finish_background_work().await;
}
