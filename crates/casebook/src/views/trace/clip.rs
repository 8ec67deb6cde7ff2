//! Cuts the values of a trace short, and counts the cuts.

use std::cell::Cell;

use debug_ops::Variable;
use serde_json::{Map, Value};

const LEAST_BYTES: usize = 20;
const NAME_BYTES: usize = 60;

pub(super) struct Clipper {
    limit: usize,
    cuts: Cell<u64>,
}

impl Clipper {
    /// An object of a call that matters gets `limit` bytes, and other values twice as many.
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, cuts: Cell::new(0) }
    }

    pub(super) fn cuts(&self) -> u64 {
        self.cuts.get()
    }

    pub(super) fn cells(&self, values: &[Variable], is_main: bool) -> Map<String, Value> {
        let cell = |one: &Variable| {
            let text = self.value(&one.value, is_main);
            let text = if one.failed { format!("<error: {text}>") } else { text };
            (self.code(&one.name, NAME_BYTES), text.into())
        };
        values.iter().map(cell).collect()
    }

    pub(super) fn value(&self, text: &str, is_main: bool) -> String {
        let text = text.replace('\n', " ");
        let limit = if is_main { self.limit } else { self.limit * 3 / 4 }.max(LEAST_BYTES);
        match fields_start(&text) {
            Some(_) if text.len() <= limit => text,
            Some(start) => {
                self.cuts.update(|cuts| cuts + 1);
                let head = &text[..text.floor_char_boundary(limit.max(start))];
                match head.rfind(", ") {
                    Some(end) if is_closed(&head[start..end]) => format!("{}, …)", &head[..end]),
                    _ if start + LEAST_BYTES > limit => format!("{}…)", &head[..start]),
                    _ => format!("{head}…)"),
                }
            }
            None => self.ends(&text, limit * 2),
        }
    }

    pub(super) fn code(&self, text: &str, least: usize) -> String {
        self.ends(text, least.max(self.limit))
    }

    /// The end stays, since it has a container's size and is where a text has grown.
    fn ends(&self, text: &str, limit: usize) -> String {
        if text.len() <= limit + '…'.len_utf8() {
            return text.to_owned();
        }
        self.cuts.update(|cuts| cuts + 1);
        let head = &text[..text.floor_char_boundary(limit - limit / 3)];
        let tail = &text[text.ceil_char_boundary(text.len() - limit / 3)..];
        // Half a number would read as another number.
        let whole_head = head.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let whole_tail = tail.trim_start_matches(|letter: char| letter.is_ascii_digit());
        match whole_head.is_empty() {
            true => format!("{head}…{tail}"),
            false => format!("{whole_head}…{whole_tail}"),
        }
    }
}

/// Where the fields begin, in a value such as `Cart(items=[])`.
fn fields_start(text: &str) -> Option<usize> {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
    };
    let (name, fields) = text.split_once('(')?;
    (is_name(name) && is_name(fields.split_once('=')?.0)).then_some(name.len() + 1)
}

/// Whether every bracket and quote in `text` has its partner.
fn is_closed(text: &str) -> bool {
    let count = |letters: &[char]| text.matches(letters).count();
    count(&['(', '[', '{']) == count(&[')', ']', '}']) && count(&['\'', '"']) % 2 == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_value_keeps_whole_fields_and_whole_numbers() {
        let clipper = Clipper::new(20);
        let cut = |text| clipper.value(text, true);
        assert_eq!(cut("Cart(n=1, tax=20000000000, items=[])"), "Cart(n=1, …)");
        assert_eq!(cut("Cart(n=1)"), "Cart(n=1)");
        let list = "[100000, 100001, 100002, 100003, 100004, 100005, 100006]";
        assert_eq!(cut(list), "[100000, 100001, 100002, …, 100006]");
        assert_eq!(clipper.cuts(), 2);
        assert!(cut(&"é".repeat(100)).contains('…'));
    }
}
