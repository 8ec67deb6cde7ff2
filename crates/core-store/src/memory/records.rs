//! Records, indexed by key, position, group and owner.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Bound;

use super::{page, parse};
use crate::backend::{RecordAction, RecordChange};
use crate::{Record, RecordQuery, Result, Scope, SessionId, Timestamp};

/// A scope, kind and key.
type Address = (Scope, String, String);

#[derive(Default)]
pub(super) struct Records {
    shelves: HashMap<Scope, HashMap<String, Shelf>>,
    owned: HashMap<SessionId, HashSet<Address>>,
    last_position: u64,
}

/// The records of one scope and kind.
#[derive(Default)]
struct Shelf {
    by_key: HashMap<String, Entry>,
    /// Keys by position: under `None` all of them, and under each group its members.
    listings: HashMap<Option<String>, BTreeMap<u64, String>>,
    /// The last version of each key that is not in `by_key` any more.
    retired: HashMap<String, u64>,
}

struct Entry {
    group: Option<String>,
    owner: Option<SessionId>,
    version: u64,
    position: u64,
    updated_at: Timestamp,
    json: String,
}

impl Records {
    pub(super) fn version(&self, change: &RecordChange) -> Option<u64> {
        let shelf = self.shelf(&change.scope, &change.kind)?;
        Some(shelf.by_key.get(&change.key)?.version)
    }

    pub(super) fn get(&self, scope: &Scope, kind: &str, key: &str) -> Result<Option<Record>> {
        let shelf = self.shelf(scope, kind);
        shelf.and_then(|shelf| shelf.read(kind, key)).transpose()
    }

    pub(super) fn select(&self, query: &RecordQuery) -> Result<Vec<Record>> {
        let Some(shelf) = self.shelf(&query.scope, &query.kind) else {
            return Ok(Vec::new());
        };
        let listing = shelf.listings.get(&query.group).into_iter();
        let keys =
            listing.flat_map(|keys| keys.range((Bound::Excluded(query.after), Bound::Unbounded)));
        page(keys, query.newest_first, query.offset, query.limit)
            .into_iter()
            .filter_map(|(_, key)| shelf.read(&query.kind, key))
            .collect()
    }

    pub(super) fn apply(&mut self, change: RecordChange, at: Timestamp) {
        let address = (change.scope, change.kind, change.key);
        let json = match change.action {
            RecordAction::Put(json) => json,
            RecordAction::Delete => {
                self.retire(&address);
                return;
            }
            RecordAction::Check => return,
        };
        let position = self.retire(&address).unwrap_or_else(|| {
            self.last_position += 1;
            self.last_position
        });
        if let Some(owner) = change.owner {
            self.owned.entry(owner).or_default().insert(address.clone());
        }
        let (scope, kind, key) = address;
        let shelves = self.shelves.entry(scope).or_default();
        let shelf = shelves.entry(kind).or_default();
        for listing in [None, change.group.clone()] {
            let keys = shelf.listings.entry(listing).or_default();
            keys.insert(position, key.clone());
        }
        let entry = Entry {
            group: change.group,
            owner: change.owner,
            version: shelf.retired.remove(&key).unwrap_or(0) + 1,
            position,
            updated_at: at,
            json,
        };
        shelf.by_key.insert(key, entry);
    }

    pub(super) fn remove_session(&mut self, id: SessionId) {
        self.shelves.remove(&Scope::Session(id));
        for address in self.owned.remove(&id).unwrap_or_default() {
            self.retire(&address);
        }
    }

    /// Takes a record out of every index, and returns the position it had.
    fn retire(&mut self, address: &Address) -> Option<u64> {
        let (scope, kind, key) = address;
        let shelf = self.shelves.get_mut(scope)?.get_mut(kind)?;
        let entry = shelf.by_key.remove(key)?;
        shelf.retired.insert(key.clone(), entry.version);
        for listing in [None, entry.group] {
            if let Some(keys) = shelf.listings.get_mut(&listing) {
                keys.remove(&entry.position);
            }
        }
        if let Some(owned) = entry.owner.and_then(|owner| self.owned.get_mut(&owner)) {
            owned.remove(address);
        }
        Some(entry.position)
    }

    fn shelf(&self, scope: &Scope, kind: &str) -> Option<&Shelf> {
        self.shelves.get(scope)?.get(kind)
    }
}

impl Shelf {
    fn read(&self, kind: &str, key: &str) -> Option<Result<Record>> {
        let entry = self.by_key.get(key)?;
        Some(parse(&entry.json).map(|value| Record {
            kind: kind.to_owned(),
            key: key.to_owned(),
            group: entry.group.clone(),
            version: entry.version,
            position: entry.position,
            updated_at: entry.updated_at,
            value,
        }))
    }
}
