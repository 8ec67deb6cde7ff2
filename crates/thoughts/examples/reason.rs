//! A slip is caught and revised, and a check of one's own joins the built-in one.
//!
//! ```text
//! cargo run -p thoughts --example reason
//! ```

use std::sync::Arc;

use async_trait::async_trait;
use thoughts::core_store::{Clock, MemoryStore, RandomIds, Session, SessionId, SystemClock};
use thoughts::{Check, Dependencies, Finding, Result, Settings, Thought, Thoughts, Verdict};

/// Checks steps of the form "PATH exists".
struct FileExists;

#[async_trait]
impl Check for FileExists {
    async fn check(&self, _session: &Session, thought: &Thought) -> Result<Vec<Finding>> {
        let finding = |path: &str| {
            let verdict = Verdict::of(std::path::Path::new(path).exists());
            Finding::new("files", &thought.text, "asked the file system", verdict, path)
        };
        Ok(thought.text.strip_suffix(" exists").map(finding).into_iter().collect())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut dependencies = Dependencies::new(Arc::new(MemoryStore::new(Arc::new(SystemClock))));
    dependencies.checks.push(Arc::new(FileExists));
    let thoughts = Thoughts::new(dependencies, Settings::default());
    let id = SessionId::generate(&RandomIds);
    let session = Session::draft(id, "example", "crates", SystemClock.now())?;

    let slip = thoughts.add(&session, Thought::new("17 crates of 3 hold 17 * 3 = 52 jars")).await?;
    let mut revision = Thought::new("They hold 17 * 3 = 51 jars");
    revision.revises = Some(slip.reading.step.id);
    thoughts.add(&session, revision).await?;
    thoughts.add(&session, Thought::new(". exists")).await?;

    for reading in thoughts.history(&session, None, None).await?.items {
        let step = reading.step;
        println!("{} {} ({}): {}", step.id, reading.verdict, step.standing, step.text);
        step.findings.iter().for_each(|one| println!("  {}: {}", one.domain, one.detail));
    }
    Ok(())
}
