//! One session's events, indexed by kind.

use std::collections::HashMap;

use super::{page, parse};
use crate::backend::NewEvent;
use crate::{Event, EventQuery, Result, Timestamp};

#[derive(Default)]
pub(super) struct Journal {
    events: Vec<(NewEvent, Timestamp)>,
    /// Ascending indexes into `events`.
    by_kind: HashMap<String, Vec<usize>>,
}

impl Journal {
    pub(super) fn append(&mut self, event: NewEvent, at: Timestamp) {
        let of_kind = self.by_kind.entry(event.kind.clone()).or_default();
        of_kind.push(self.events.len());
        self.events.push((event, at));
    }

    pub(super) fn select(&self, query: &EventQuery) -> Result<Vec<Event>> {
        // `seq` counts from 1, so the event after it is at index `seq`.
        let first = usize::try_from(query.after).unwrap_or(usize::MAX);
        let indexes = match &query.kind {
            None => page(first..self.events.len(), query.newest_first, 0, query.limit),
            Some(kind) => {
                let of_kind = self.by_kind.get(kind).map_or(&[][..], Vec::as_slice);
                let later = &of_kind[of_kind.partition_point(|&index| index < first)..];
                page(later.iter().copied(), query.newest_first, 0, query.limit)
            }
        };
        indexes
            .into_iter()
            .filter_map(|index| self.events.get(index))
            .map(|(event, at)| Ok(Event::new(event.seq, *at, &event.kind, parse(&event.json)?)))
            .collect()
    }
}
