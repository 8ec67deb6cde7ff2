//! The fast path: a tracer of our own, which needs nothing but the program's interpreter.

use super::{SCRIPTS, debugpy, interpreter};
use crate::{CommandLine, Host, Result, Subject, Target, Transport, assets};

const LAUNCHER: &str = "casebook_fast.py";

/// `None` for a target that is already running.
pub(super) async fn command(host: &dyn Host, target: &Target) -> Result<Option<CommandLine>> {
    let subject = match &target.subject {
        Subject::Program(path) => vec!["program".into(), path.to_string_lossy()],
        Subject::Module(name) => vec!["module".into(), name.into()],
        Subject::Test { path, name } => {
            vec!["test".into(), path.to_string_lossy(), name.as_deref().unwrap_or_default().into()]
        }
        Subject::Process(_) | Subject::Remote { .. } => return Ok(None),
    };
    let python = interpreter::find(host, target).await?;
    // The tracer supports the same releases as the debugger.
    debugpy::pinned_version(&python)?;
    let command = CommandLine::new(python.executable)
        .like(target)
        // Output must be in the pipe if the program is killed.
        .args(["-u"])
        .path(&assets::unpack(host, SCRIPTS)?.join(LAUNCHER))
        .args([Transport::PORT])
        .args(subject)
        .args(&target.args);
    Ok(Some(command))
}
