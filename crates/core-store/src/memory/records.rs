//! Records, indexed by key, position, group and owner.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Bound;

use super::{page, parse};
use crate::backend::{RecordAction, RecordChange};
use crate::{ArchivedRecord, Record, RecordQuery, Result, Scope, SessionId, Timestamp};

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
    search_text: Option<String>,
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
        let (position, earlier_text) = match self.retire(&address) {
            Some(earlier) => (earlier.position, earlier.search_text),
            None => {
                self.last_position += 1;
                (self.last_position, None)
            }
        };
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
            search_text: change.search_text.or(earlier_text).filter(|text| !text.is_empty()),
        };
        shelf.by_key.insert(key, entry);
    }

    /// Creates a record at `version`, whatever versions its key has had.
    pub(super) fn restore(&mut self, change: RecordChange, version: u64, at: Timestamp) {
        let shelves = self.shelves.entry(change.scope.clone()).or_default();
        let shelf = shelves.entry(change.kind.clone()).or_default();
        shelf.retired.insert(change.key.clone(), version.saturating_sub(1));
        self.apply(change, at);
    }

    pub(super) fn export(&self, id: SessionId) -> Result<Vec<ArchivedRecord>> {
        let mut entries: Vec<_> = self.entries_of(id).collect();
        entries.sort_unstable_by_key(|(.., entry)| entry.position);
        let archived = |(kind, key, entry): (_, _, &Entry)| {
            let record = entry.read(kind, key)?;
            Ok(ArchivedRecord::new(record, entry.owner.is_some(), entry.search_text.clone()))
        };
        entries.into_iter().map(archived).collect()
    }

    /// The position, kind, key and text of each searchable record of a session.
    pub(super) fn search_texts(
        &self,
        id: SessionId,
    ) -> impl Iterator<Item = (u64, &str, &str, &str)> {
        self.entries_of(id).filter_map(|(kind, key, entry)| {
            Some((entry.position, kind, key, entry.search_text.as_deref()?))
        })
    }

    /// The records that a session holds or owns, with their kinds and keys.
    fn entries_of(&self, id: SessionId) -> impl Iterator<Item = (&str, &str, &Entry)> {
        let shelves = self.shelves.get(&Scope::Session(id)).into_iter().flatten();
        let held = shelves.flat_map(|(kind, shelf)| {
            shelf.by_key.iter().map(move |(key, entry)| (&**kind, &**key, entry))
        });
        let owned = self.owned.get(&id).into_iter().flatten().filter_map(|(scope, kind, key)| {
            Some((&**kind, &**key, self.shelf(scope, kind)?.by_key.get(key)?))
        });
        held.chain(owned)
    }

    pub(super) fn remove_session(&mut self, id: SessionId) {
        self.shelves.remove(&Scope::Session(id));
        for address in self.owned.remove(&id).unwrap_or_default() {
            self.retire(&address);
        }
    }

    /// Takes a record out of every index, and returns it.
    fn retire(&mut self, address: &Address) -> Option<Entry> {
        let (scope, kind, key) = address;
        let shelf = self.shelves.get_mut(scope)?.get_mut(kind)?;
        let entry = shelf.by_key.remove(key)?;
        shelf.retired.insert(key.clone(), entry.version);
        for listing in [None, entry.group.clone()] {
            if let Some(keys) = shelf.listings.get_mut(&listing) {
                keys.remove(&entry.position);
            }
        }
        if let Some(owned) = entry.owner.and_then(|owner| self.owned.get_mut(&owner)) {
            owned.remove(address);
        }
        Some(entry)
    }

    fn shelf(&self, scope: &Scope, kind: &str) -> Option<&Shelf> {
        self.shelves.get(scope)?.get(kind)
    }
}

impl Shelf {
    fn read(&self, kind: &str, key: &str) -> Option<Result<Record>> {
        Some(self.by_key.get(key)?.read(kind, key))
    }
}

impl Entry {
    fn read(&self, kind: &str, key: &str) -> Result<Record> {
        Ok(Record {
            kind: kind.to_owned(),
            key: key.to_owned(),
            group: self.group.clone(),
            version: self.version,
            position: self.position,
            updated_at: self.updated_at,
            value: parse(&self.json)?,
        })
    }
}
