//! Folds the tree of all calls to those nearest its top and its end.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use debug_ops::{Call, CallEnd, Traced};

use super::clip::Clipper;
use super::{CallView, Row};
use crate::reply::Room;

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
        let view = CallView::new(traced, &calls[index], clipper, false);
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
/// that raised, and a function's earlier calls in one loop tell the least.
fn distances(calls: &[Call], family: &[usize], from: usize) -> Vec<(Reverse<usize>, usize)> {
    let mut repeats = BTreeMap::new();
    let mut distances = Vec::new();
    for (from_end, index) in family.iter().rev().enumerate() {
        let call = &calls[*index];
        let later = repeats.entry(&call.function).and_modify(|count| *count += 1).or_insert(0);
        let step = match call.end {
            _ if from_end == 0 => 1,
            CallEnd::Raised(_) | CallEnd::Unfinished => 1 + *later,
            _ => 3 + *later + from_end / 4,
        };
        distances.push((Reverse(from + step), *index));
    }
    distances
}
