//! Recovery through its public interface.
#![allow(clippy::unwrap_used, clippy::panic)]

mod briefings;
mod keeping;

use std::sync::Arc;

use core_store::{ManualClock, MemoryStore, RandomIds, Session, SessionId, Timestamp};
use recovery::{Dependencies, Entry, Recovery, ToolCall};

fn dependencies() -> (Dependencies, Arc<ManualClock>) {
    let clock = Arc::new(ManualClock::new(Timestamp::default()));
    let mut dependencies = Dependencies::new(Arc::new(MemoryStore::new(clock.clone())));
    dependencies.clock = clock.clone();
    (dependencies, clock)
}

fn recovery() -> Recovery {
    Recovery::new(dependencies().0)
}

fn session(name: &str) -> Session {
    Session::draft(SessionId::generate(&RandomIds), "shop", name, Timestamp::default()).unwrap()
}

fn write(path: &str, succeeded: bool) -> Entry {
    let mut call = ToolCall::new("Edit", succeeded);
    (call.subject, call.writes) = (Some(path.into()), true);
    Entry::Tool(call)
}

fn spell(tool: &str, arguments: &serde_json::Value) -> String {
    format!("{tool} {arguments}")
}
