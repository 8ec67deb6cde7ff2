//! Fixed-size stand-ins for keys, which may be too long to index or hold a NUL in a query. They are
//! stored, so changing one calls for a migration.

use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::backend::RecordChange;
use crate::{Scope, SessionId};

/// The first 128 bits of a SHA-256 in which no part can run into the next.
pub(super) fn of(parts: &[&str]) -> Uuid {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    let mut bytes = [0; 16];
    bytes.iter_mut().zip(hash.finalize()).for_each(|(byte, hashed)| *byte = hashed);
    Uuid::from_bytes(bytes)
}

pub(super) fn in_scope(scope: &Scope, parts: &[&str]) -> Uuid {
    match scope {
        Scope::Session(id) => of(&[&["s", &id.to_string()], parts].concat()),
        Scope::Project(project) => of(&[&["p", project.as_str()], parts].concat()),
    }
}

pub(super) fn address(change: &RecordChange) -> Uuid {
    in_scope(&change.scope, &[&change.kind, &change.key])
}

pub(super) fn event_kind(session: SessionId, kind: &str) -> Uuid {
    in_scope(&session.into(), &[kind])
}
