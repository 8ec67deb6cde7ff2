//! Runs a Python program to a breakpoint, steps once, and prints what it saw.

use std::sync::Arc;

use debug_ops::core_store::{Clock, MemoryStore, RandomIds, Session, SessionId, SystemClock};
use debug_ops::{Debugger, Dependencies, Launch, Motion, Policies, Settings, Status, Target, Wait};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let project = tempfile::tempdir()?;
    let program = "total = 0\nfor price in [3, 4]:\n    total += price\nprint(total)\n";
    std::fs::write(project.path().join("sum.py"), program)?;

    let store = Arc::new(MemoryStore::new(Arc::new(SystemClock)));
    let settings = Settings::new(project.path(), project.path().join("state"));
    let debugger = Debugger::new(Dependencies::new(store, Policies::builtin()), settings);
    let session =
        Session::draft(SessionId::generate(&RandomIds), "demo", "sum", SystemClock.now())?;

    let mut launch = Launch::new(Target::program("sum.py"));
    launch.breakpoints.push("sum.py:total += price".parse()?);
    let first = debugger.launch(&session, launch, &Wait::default()).await?;
    let run = debugger.run(&session, Some(first.run.id)).await?;
    let second = run.resume(Motion::Over, None, 1, &Wait::default()).await?;

    for report in [first, second] {
        let Status::Paused(stop) = report.status else { continue };
        println!("{} at line {}", stop.reason, stop.stack.frames[0].line);
        for local in &stop.locals.children {
            println!("  {} = {}", local.name, local.value);
        }
    }
    run.close().await?;
    Ok(())
}
