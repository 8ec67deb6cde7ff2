//! The fast path: a tracer of our own, which needs nothing but the program's interpreter.

use super::{VALUES, debugpy, interpreter};
use crate::{CommandLine, Host, Result, Subject, Target, Transport, assets};

const LAUNCHER: &str = "casebook_fast.py";
const SCRIPTS: &[(&str, &str)] = &[
    (LAUNCHER, include_str!("casebook_fast.py")),
    ("casebook_channel.py", include_str!("casebook_channel.py")),
    ("casebook_events.py", include_str!("casebook_events.py")),
    ("casebook_launch.py", include_str!("casebook_launch.py")),
    ("casebook_places.py", include_str!("casebook_places.py")),
    ("casebook_probe.py", include_str!("casebook_probe.py")),
    ("casebook_scenes.py", include_str!("casebook_scenes.py")),
    ("casebook_tests.py", include_str!("casebook_tests.py")),
    ("casebook_trace.py", include_str!("casebook_trace.py")),
    ("casebook_values.py", VALUES),
];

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
