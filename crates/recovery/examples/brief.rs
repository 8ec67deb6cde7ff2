//! Work is noted, and a later process is briefed on it within two budgets.
//!
//! ```text
//! cargo run -p recovery --example brief
//! ```

use std::sync::Arc;

use recovery::core_store::{
    Clock, MemoryStore, RandomIds, Session, SessionId, Store, StoreExt, SystemClock,
};
use recovery::{Budget, Dependencies, Entry, Recovery, Result};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let store: Arc<dyn Store> = Arc::new(MemoryStore::new(Arc::new(SystemClock)));
    let id = SessionId::generate(&RandomIds);
    let session = Session::draft(id, "shop", "coupons", SystemClock.now())?;
    let entries = vec![
        Entry::Goal("Make coupons work in any letter case".into()),
        Entry::Correction("Do not change the database".into()),
        Entry::Plan(vec!["Reproduce".into(), "Fix the lookup".into()]),
        Entry::Done("Reproduce".into()),
        Entry::Checkpoint([("orders_checked", 0)].into_iter().collect()),
    ];
    Recovery::new(Dependencies::new(store.clone())).record(&session, entries).await?;

    let recovery = Recovery::new(Dependencies::new(store.clone()));
    for candidate in recovery.candidates("shop", None, 1).await? {
        let dossier = recovery.dossier(&store.require_session(candidate.session.id).await?).await?;
        for tokens in [1500, 70] {
            let briefing =
                dossier.brief(Budget::tokens(tokens), &|tool, call| format!("{tool} {call}"));
            println!("{}\n", briefing.text);
        }
    }
    Ok(())
}
