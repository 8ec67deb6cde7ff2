//! The built-in `fix-bug` chain from start to end: a probe reproduces a bug, a thought cites it,
//! and the last gate runs the probe again. It needs `python3`.
//!
//! ```text
//! cargo run -p manager --example fix_bug
//! ```

use std::sync::Arc;

use manager::chain_runs::{Catalog, Cited, State, Submission};
use manager::core_store::{MemoryStore, SystemClock};
use manager::debug_ops::{self, Probe, Target, Wait};
use manager::thoughts::Thought;
use manager::{Access, Dependencies, Fallback, SessionManager};

const PROGRAM: &str = "price, discount = 5, 8\ntotal = price - discount\nprint(total)\n";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let project = folder.path().canonicalize()?;
    std::fs::write(project.join("cart.py"), PROGRAM)?;

    let store = Arc::new(MemoryStore::new(Arc::new(SystemClock)));
    let settings = debug_ops::Settings::new(&project, project.join("state"));
    let manager = SessionManager::new(Dependencies::new(store), settings.into(), Fallback::Fresh);
    let session = manager.open_session(Some("negative total")).await?;
    let (chains, fix_bug) = (manager.chains(), Catalog::default().find("fix-bug")?);
    let run = chains.start(&session, fix_bug, Default::default()).await?.run.id;

    let mut probe = Probe::default();
    (probe.at, probe.expect) = (vec!["cart.py:print".parse()?], Some("total >= 0".into()));
    let program = Target::program("cart.py");
    let seen = manager.debugger().probe(&session, program, probe, &Wait::default()).await?;
    let mut symptom = Submission::new(1, "The total is negative");
    symptom.evidence.push(Cited::new(session.id, seen.id.to_string()));
    chains.submit(&run, symptom).await?;

    let mut thought = Thought::new("The discount is not capped at the price");
    thought.details.evidence.push(format!("{}:failed", seen.id).parse()?);
    let step = manager.thoughts().add(&session, thought).await?.reading.step;
    let mut cause = Submission::new(2, step.text);
    cause.evidence.push(Cited::new(session.id, step.id.to_string()));
    chains.submit(&run, cause).await?;

    let fixed = PROGRAM.replace("- discount", "- min(price, discount)");
    std::fs::write(project.join("cart.py"), fixed)?;
    chains.submit(&run, Submission::new(3, "Capped the discount")).await?;
    let state = chains.wait(&run, 0).await?.run.state;

    let session = manager.session(Some("negative total"), Access::Read).await?;
    for claim in manager.story(&session).await?.claims {
        println!("{} {:?}: {}", claim.id, claim.ground, claim.text);
    }
    println!("{run} is {state}");
    if state == State::Completed { Ok(()) } else { Err("a gate did not pass".into()) }
}
