//! Folds the tree of all calls to those nearest its top and its end.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use debug_ops::{Call, CallEnd, Traced};

use super::clip::Clipper;
use super::{CallView, Row};
use crate::reply::Room;
use crate::views::probe::plain;

/// What the arguments of one call may take, where room is short.
const ARGUMENT_BYTES: usize = 64;
/// How many of the last calls of one function by one caller are listed, beside the first.
const LISTED_REPEATS: usize = 4;

/// The calls that fit in `percent` of the room. Each says how many inside it are not listed.
pub(super) fn fold(
    room: &Room,
    traced: &Traced,
    clipper: &Clipper,
    percent: usize,
) -> Vec<Row<CallView>> {
    let calls = &traced.calls;
    let (roots, children) = families(calls);
    let mut pending = BinaryHeap::from(distances(calls, &roots, 0));
    let (mut listed, mut used) = (BTreeMap::new(), 0);
    while let Some((Reverse(distance), index)) = pending.pop() {
        let view = brief(traced, &calls[index], clipper);
        used += view.size();
        if used > room.percent(percent) && !listed.is_empty() {
            break;
        }
        listed.insert(index, view);
        pending.extend(distances(calls, &children[index], distance));
    }

    let indexes: Vec<_> = listed.keys().copied().collect();
    let unlisted = |total: u64, family: &[usize]| {
        let family = family.iter().filter(|index| indexes.binary_search(index).is_ok());
        family
            .fold(total, |left, index| left.saturating_sub(calls[*index].inside).saturating_sub(1))
    };
    let mut rows = Vec::new();
    for (index, mut view) in listed {
        view.folded_calls =
            Some(unlisted(calls[index].inside, &children[index])).filter(|n| *n > 0);
        rows.push(Row::One(view));
    }
    if let folded @ 1.. = unlisted(traced.total, &roots) {
        rows.push(Row::Folded { folded, what: "more calls".into() });
    }
    rows
}

/// A call without what the stop tells of its exception, and if room is short without the arguments
/// that say least.
fn brief(traced: &Traced, call: &Call, clipper: &Clipper) -> CallView {
    let mut view = CallView::new(traced, call, clipper, false);
    let failure = traced.course.crash.as_ref().and_then(|stop| stop.exception.as_ref());
    if let (CallEnd::Raised(error), Some(failure)) = (&call.end, failure) {
        let first_line = |text: &str| text.lines().next().unwrap_or_default().trim_end().to_owned();
        if first_line(error) == first_line(&failure.to_string()) {
            view.raised = Some(failure.type_name.clone());
        }
    }
    let mut room = if clipper.is_tight() { ARGUMENT_BYTES } else { usize::MAX };
    let mut arguments: Vec<_> =
        view.arguments.iter().map(|(name, one)| (name, plain(one))).collect();
    let is_dull =
        |value: &str| value.ends_with("…)") || ["None", "null", "undefined"].contains(&value);
    arguments.sort_by_key(|(_, value)| is_dull(value));
    for (name, value) in arguments {
        let is_receiver = clipper.is_tight() && ["self", "cls", "this"].contains(&name.as_str());
        match room.checked_sub(name.len() + value.len() + 3).filter(|_| !is_receiver) {
            Some(left) => room = left,
            None => view.left_out.push(name.clone()),
        }
    }
    view
}

/// The indexes of the calls at the top, and of those that each call made.
fn families(calls: &[Call]) -> (Vec<usize>, Vec<Vec<usize>>) {
    let (mut roots, mut children) = (Vec::new(), vec![Vec::new(); calls.len()]);
    let mut above: Vec<usize> = Vec::new();
    for (index, call) in calls.iter().enumerate() {
        while above.pop_if(|caller| calls[*caller].depth >= call.depth).is_some() {}
        above.last().map_or(&mut roots, |caller| &mut children[*caller]).push(index);
        above.push(index);
    }
    (roots, children)
}

/// How far each call of a family is from being listed. A failure is near the last call and those
/// that raised, most of the work may be in one call, and the earlier rounds of a loop tell the least.
fn distances(calls: &[Call], family: &[usize], from: usize) -> Vec<(Reverse<usize>, usize)> {
    let work = family.iter().fold(0_u64, |sum, index| sum.saturating_add(calls[*index].inside));
    let firsts: BTreeMap<_, _> =
        family.iter().rev().map(|index| (&calls[*index].function, *index)).collect();
    let mut repeats = BTreeMap::new();
    let mut distances = Vec::new();
    for (from_end, index) in family.iter().rev().enumerate() {
        let call = &calls[*index];
        let later = *repeats.entry(&call.function).and_modify(|count| *count += 1).or_insert(0);
        let is_first = firsts.get(&call.function) == Some(index);
        let step = match call.end {
            _ if call.inside > work / 2 + family.len() as u64 || from_end == 0 => 1,
            _ if later >= LISTED_REPEATS && !is_first => continue,
            CallEnd::Raised(_) | CallEnd::Unfinished => 1 + later,
            _ => 3 + later.min(LISTED_REPEATS) + from_end / 4,
        };
        distances.push((Reverse(from + step), *index));
    }
    distances
}
