//! What was caught and logged on the way to a failure, from what `asides.cjs` has kept.

use std::collections::HashMap;

use in_target::protocol::Aside;
use serde_json::Value;
use tree_sitter::Node;

use super::code::{descendants, is_function};
use super::coverage::Tally;
use super::scripts::position;
use super::{Session, items, text};

/// For an error that was not thrown under the user's code, such as a rejection from Node.
const UNSEEN: &str = "an error";

impl Session {
    pub(super) fn logs(&self, logs: &[Value]) -> Vec<Aside> {
        let aside = |log: &Value| {
            let script = self.scripts.named(text(&log["place"]["url"]))?;
            let (file, (line, _)) = script.original(position(&log["place"]))?;
            let mut aside = Aside::default();
            aside.file = file;
            aside.line = line.saturating_add(1);
            aside.text = text(&log["text"]).to_owned();
            aside.count = log["count"].as_u64()?;
            Some(aside)
        };
        logs.iter().filter_map(aside).collect()
    }

    /// The counts say which `catch` ran, and the last of `throws` under its `try` says for what.
    pub(super) fn swallowed(&self, tallies: &[Tally], throws: &[Value]) -> Vec<Aside> {
        let mut caught = HashMap::new();
        let mut failing = Vec::new();
        for throw in throws {
            let places = items(&throw["places"]).iter();
            let places: Vec<_> = places.filter_map(|place| self.tally_at(tallies, place)).collect();
            let catcher = places.iter().find_map(|(index, offset)| {
                let has_place = |(body, _): &(Node<'_>, _)| body.byte_range().contains(offset);
                let (_, handler) = handlers(&tallies[*index]).into_iter().rfind(has_place)?;
                Some((*index, handler.start_byte()))
            });
            if throw["isFailure"] == true {
                failing.extend(places);
            } else if let Some(catcher) = catcher {
                caught.insert(catcher, text(&throw["text"]));
            }
        }
        let mut found = Vec::new();
        for (index, tally) in tallies.iter().enumerate().filter(|(_, one)| !one.outline.is_runners)
        {
            let Some(names) = tally.script.names() else { continue };
            for (body, handler) in handlers(tally) {
                // The failure has only passed through it, or was made of what it caught.
                let is_passing = failing.iter().any(|(own, offset)| {
                    *own == index && (body.start_byte()..handler.end_byte()).contains(offset)
                });
                let count = tally.count_at(handler.start_byte());
                let count = count.saturating_sub(u64::from(is_passing));
                let text = caught.get(&(index, handler.start_byte())).copied();
                let line = names.line_at(handler.start_byte());
                if let Some((file, line)) =
                    line.filter(|_| count > 0 && names.script.sources_have("catch"))
                {
                    let mut aside = Aside::default();
                    aside.file = file;
                    aside.line = line;
                    aside.text = text.unwrap_or(UNSEEN).to_owned();
                    aside.count = count;
                    found.push(aside);
                }
            }
        }
        found
    }
}

/// The body and the `catch` of each `try` of a function whose `catch` ran.
fn handlers(tally: &Tally) -> Vec<(Node<'_>, Node<'_>)> {
    let (start, end) = tally.outline.span;
    let Some(code) = tally.script.code() else { return Vec::new() };
    if !code.source.get(start..end).is_some_and(|text| text.contains("catch")) {
        return Vec::new();
    }
    let own = code.path_to(start).into_iter().rfind(|node| node.byte_range() == (start..end));
    let nodes = own.map(|own| descendants(own, |node| !is_function(node))).unwrap_or_default();
    let parts = nodes.into_iter().filter_map(|node| {
        node.child_by_field_name("body").zip(node.child_by_field_name("handler"))
    });
    parts.filter(|(_, handler)| tally.count_at(handler.start_byte()) > 0).collect()
}
