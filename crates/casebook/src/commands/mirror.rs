//! `casebook mirror`: lets an editor watch a run.

use std::io::Write;

use clap::{Arg, ArgMatches, Command};
use debug_ops::RunId;
use manager::Access;
use serde_json::json;

use crate::failure::{Failure, Outcome};
use crate::reply::Format;
use crate::tool::Call;

pub(crate) fn command() -> Command {
    Command::new("mirror")
        .about("Let an editor watch a live run, read-only, until it ends")
        .after_help("Example:\n  casebook mirror d2 --session flaky-checkout")
        .args([
            Arg::new("run").value_name("RUN").help("Its id [default: the latest]"),
            Arg::new("session")
                .long("session")
                .value_name("SESSION")
                .help("Name or id [default: the latest unfinished one]"),
        ])
}

/// Standard output gets the launch configuration and nothing else.
pub(crate) async fn run(call: &Call, matches: &ArgMatches) -> Outcome<()> {
    let text = |id: &str| matches.get_one::<String>(id).map(String::as_str);
    let id: Option<RunId> = text("run").map(str::parse).transpose()?;
    let (manager, session) = call.session(text("session"), Access::Read).await?;
    let run = manager.debugger().run(&session, id).await?.get().await?;
    let mirror = manager.debugger().mirror(&session, run.id).await?;
    let configuration = json!({
        "name": format!("casebook {} {}", session.name, run.id),
        "type": debug_type(&run.language),
        "request": "attach",
        "debugServer": mirror.port,
        "mirrorToken": mirror.token,
    });
    let printed = match call.app.format {
        Format::Json => writeln!(std::io::stdout(), "{configuration}"),
        Format::Text => writeln!(std::io::stdout(), "{configuration:#}"),
    };
    printed.map_err(|error| Failure::new(format!("cannot write the configuration: {error}")))?;
    (call.on_progress)(&format!(
        "mirroring {} on {}:{}; add this configuration to launch.json and start it",
        run.id, mirror.host, mirror.port
    ));
    let end = mirror.ended().await;
    (call.on_progress)(&format!("{} {end}", run.id));
    Ok(())
}

/// VS Code wants the type of an installed extension, though `debugServer` replaces its adapter.
fn debug_type(language: &str) -> &str {
    match language {
        "python" => "debugpy",
        "go" => "go",
        "java" => "java",
        "ruby" => "rdbg",
        "rust" | "c" | "cpp" => "lldb",
        _ => "node",
    }
}
