//! Keeps a long series of hits, calls or lines within a count and a size.

use crate::{Variable, shorten};

const HEAD_ITEMS: usize = 1000;
const HEAD_BYTES: usize = 2 << 20;
const TAIL_ITEMS: usize = 100;
const MAX_VALUES: usize = 50;
pub(super) const VALUE_BYTES: usize = 400;

/// How much of a series is its kept start.
#[derive(Clone, Debug, Default)]
pub(super) struct Head {
    count: usize,
    bytes: usize,
}

impl Head {
    /// Adds `item` to `kept`, which holds the first and the last of the series.
    pub(super) fn keep<T>(&mut self, kept: &mut Vec<T>, item: T, size: usize) {
        if self.count == kept.len() && self.count < HEAD_ITEMS && self.bytes < HEAD_BYTES {
            self.count += 1;
            self.bytes += size;
        } else if kept.len() >= self.count + TAIL_ITEMS {
            kept.remove(self.count);
        }
        kept.push(item);
    }
}

/// Bounds a row of values, and returns roughly its size when stored.
pub(super) fn bound(values: &mut Vec<Variable>) -> usize {
    values.truncate(MAX_VALUES);
    let mut size = 200;
    for value in values {
        *value = Variable {
            name: std::mem::take(&mut value.name),
            value: shorten(&value.value, VALUE_BYTES).into_owned(),
            failed: value.failed,
            ..Variable::default()
        };
        size += value.name.len() + value.value.len() + 25;
    }
    size
}
