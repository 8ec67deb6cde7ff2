//! A chain whose gate refuses the first output and accepts the second.
//!
//! ```text
//! cargo run -p chain-runs --example release
//! ```

use std::sync::Arc;

use chain_runs::core_store::{Clock, MemoryStore, RandomIds, Session, SessionId, SystemClock};
use chain_runs::{Chains, Definition, Dependencies, Settings, Submission};

const RELEASE: &str = r#"
args: {version: {required: true}}
steps:
  - name: notes
    prompt: "Write the notes for {{ args.version }}."
    gates: [{command: 'grep -F "$CASEBOOK_ARG_VERSION"'}]
  - name: ship
    prompt: "Publish these: {{ steps.notes.output }}"
"#;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let store = Arc::new(MemoryStore::new(Arc::new(SystemClock)));
    let chains = Chains::new(Dependencies::new(store), "shop", Settings::default());
    let id = SessionId::generate(&RandomIds);
    let session = Session::draft(id, "shop", "spring", SystemClock.now())?;

    let release =
        Definition::from_yaml(RELEASE, "release").map_err(|faults| format!("{faults:?}"))?;
    let args = [("version".to_owned(), "2.1".into())].into_iter().collect();
    let mut status = chains.start(&session, release, args).await?;
    for notes in ["Faster.", "2.1 is faster."] {
        println!("{} asks: {}", status.run.id, status.exchange.prompt);
        chains.submit(&status.run.id, Submission::new(1, notes)).await?;
        status = chains.wait(&status.run.id, status.run.attempts).await?;
        status.attempts.iter().for_each(|one| println!("  {notes:?}: {}", one.decision.reason));
    }
    println!("{} asks: {}", status.run.id, status.exchange.prompt);
    Ok(())
}
