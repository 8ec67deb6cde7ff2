//! The advisory locks of a write. They are all taken first and in one order, so writers cannot
//! deadlock, and are held until the commit is visible.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::connection::Call;
use super::digest;
use crate::backend::{RecordAction, RecordChange};
use crate::{Scope, SessionId};

/// Writers share it, and a migration has it alone. It sorts before every other key.
pub(super) const SCHEMA: i64 = i64::MIN + 0x6361_7365;
/// The server's lock table is small, so a write of more project records locks the whole project.
const MAX_RECORD_LOCKS: usize = 16;

const TAKE: &str = "
    SELECT CASE WHEN is_exclusive THEN pg_advisory_xact_lock(key)
        ELSE pg_advisory_xact_lock_shared(key) END
    FROM unnest($1::bigint[], $2::boolean[]) AS wanted (key, is_exclusive)";

/// Each key, with whether it is needed exclusively.
pub(super) struct Locks(BTreeMap<i64, bool>);

impl Locks {
    /// Covers the session, its journal and its own records.
    pub(super) fn session(id: SessionId) -> Self {
        Self(BTreeMap::from([(SCHEMA, false)])).add(digest::in_scope(&id.into(), &[]), true)
    }

    /// Covers the name in every project, since the session's is not known for sure until it is read.
    pub(super) fn name(self, name: Option<&str>) -> Self {
        name.into_iter().fold(self, |locks, name| locks.add(digest::of(&["n", name]), true))
    }

    /// Covers every record of the project.
    pub(super) fn project(self, project: &str) -> Self {
        self.add(digest::in_scope(&Scope::Project(project.to_owned()), &[]), true)
    }

    pub(super) fn records(mut self, changes: &[&RecordChange]) -> Self {
        let shared = changes.iter().filter(|change| matches!(change.scope, Scope::Project(_)));
        let is_bulk = shared.clone().count() > MAX_RECORD_LOCKS;
        for change in shared {
            self = self.add(digest::in_scope(&change.scope, &[]), is_bulk);
            if is_bulk {
                continue;
            }
            let is_write = !matches!(change.action, RecordAction::Check);
            self = self.add(digest::address(change), is_write);
            // New records of a kind must become visible in the order of their positions.
            if matches!(change.action, RecordAction::Put(_)) && change.expected_version == 0 {
                self = self.add(digest::in_scope(&change.scope, &[&change.kind]), true);
            }
        }
        self
    }

    pub(super) fn take(self) -> Call<'static> {
        let (keys, modes): (Vec<_>, Vec<_>) = self.0.into_iter().unzip();
        Call::new(TAKE).with(keys).with(modes)
    }

    fn add(mut self, digest: Uuid, is_exclusive: bool) -> Self {
        let key = (digest.as_u64_pair().0 >> 1).cast_signed();
        *self.0.entry(key).or_default() |= is_exclusive;
        self
    }
}
