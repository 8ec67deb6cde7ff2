//! Sessions, indexed by name and by order of last commit.

use std::collections::{BTreeMap, HashMap};

use super::page;
use crate::{Session, SessionId, SessionQuery, SessionSummary};

/// The filters of a query: its project, and whether it wants only unfinished sessions.
type Listing = (Option<String>, bool);

#[derive(Default)]
pub(super) struct Sessions {
    /// Each session, with the number of its last commit.
    by_id: HashMap<SessionId, (Session, u64)>,
    by_name: HashMap<(String, String), SessionId>,
    listings: HashMap<Listing, BTreeMap<u64, SessionId>>,
    commits: u64,
}

impl Sessions {
    pub(super) fn get(&self, id: SessionId) -> Option<&Session> {
        self.by_id.get(&id).map(|(session, _)| session)
    }

    pub(super) fn named(&self, project: &str, name: &str) -> Option<&Session> {
        self.get(*self.by_name.get(&(project.to_owned(), name.to_owned()))?)
    }

    pub(super) fn select(&self, query: &SessionQuery) -> Vec<SessionSummary> {
        let ids = self.listing(query).into_iter().flat_map(BTreeMap::values);
        page(ids, true, query.offset, query.limit)
            .into_iter()
            .filter_map(|id| self.get(*id).map(Session::summary))
            .collect()
    }

    pub(super) fn count(&self, query: &SessionQuery) -> u64 {
        self.listing(query).map_or(0, |ids| ids.len() as u64)
    }

    pub(super) fn save(&mut self, session: Session) {
        self.remove(session.id);
        self.commits += 1;
        for listing in listings_of(&session) {
            let ids = self.listings.entry(listing).or_default();
            ids.insert(self.commits, session.id);
        }
        let name = (session.project.clone(), session.name.clone());
        self.by_name.insert(name, session.id);
        self.by_id.insert(session.id, (session, self.commits));
    }

    pub(super) fn remove(&mut self, id: SessionId) {
        let Some((session, last_commit)) = self.by_id.remove(&id) else {
            return;
        };
        for listing in listings_of(&session) {
            if let Some(ids) = self.listings.get_mut(&listing) {
                ids.remove(&last_commit);
            }
        }
        self.by_name.remove(&(session.project, session.name));
    }

    fn listing(&self, query: &SessionQuery) -> Option<&BTreeMap<u64, SessionId>> {
        self.listings.get(&(query.project.clone(), query.unfinished))
    }
}

fn listings_of(session: &Session) -> Vec<Listing> {
    let project = || Some(session.project.clone());
    let mut listings = vec![(None, false), (project(), false)];
    if !session.state.is_finished() {
        listings.extend([(None, true), (project(), true)]);
    }
    listings
}
