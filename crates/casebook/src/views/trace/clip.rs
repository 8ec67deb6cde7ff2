//! Cuts the values of a trace short, and counts the cuts.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};

use debug_ops::{Traced, Variable};
use serde_json::{Map, Value};

const LEAST_BYTES: usize = 20;
const NAME_BYTES: usize = 60;
/// In a first answer, the fields of an object that is cut anyway get no more than this.
const FIELDS_BYTES: usize = 50;

/// What decides which fields of an object tell the most.
#[derive(Default)]
pub(super) struct Fields<'a> {
    /// By the name of a variable that has several values, the fields that all of them share.
    shared: HashMap<&'a str, Vec<&'a str>>,
    /// The names that follow a dot in the lines that ran.
    mentioned: HashSet<&'a str>,
}

impl<'a> Fields<'a> {
    pub(super) fn of(traced: &'a Traced) -> Self {
        let arguments = traced.calls.iter().flat_map(|call| &call.arguments);
        let mut shared = HashMap::new();
        for one in arguments.chain(traced.lines.iter().flat_map(|line| &line.changes)) {
            if let Some((_, own)) = split_object(&one.value) {
                let fields = shared.entry(one.name.as_str()).or_insert_with(|| own.clone());
                fields.retain(|field| own.contains(field));
            }
        }
        let dotted = traced.lines.iter().flat_map(|line| line.text.split('.').skip(1));
        let mentioned = dotted.filter_map(|rest| rest.split(|one| !is_in_name(one)).next());
        Self { shared, mentioned: mentioned.collect() }
    }
}

pub(super) struct Clipper<'a> {
    limit: usize,
    fields: &'a Fields<'a>,
    fields_limit: usize,
    cuts: Cell<u64>,
}

impl<'a> Clipper<'a> {
    /// An object of a call that matters gets `limit` bytes, and other values twice as many.
    pub(super) fn new(limit: usize, fields: &'a Fields<'a>) -> Self {
        Self { limit, fields, fields_limit: limit, cuts: Cell::new(0) }
    }

    /// The same, for a first answer.
    pub(super) fn brief(limit: usize, fields: &'a Fields<'a>) -> Self {
        Self { fields_limit: FIELDS_BYTES, ..Self::new(limit, fields) }
    }

    /// Whether every byte counts.
    pub(super) fn is_tight(&self) -> bool {
        self.limit < 3 * LEAST_BYTES
    }

    pub(super) fn cuts(&self) -> u64 {
        self.cuts.get()
    }

    pub(super) fn cells(&self, values: &[Variable], is_main: bool) -> Map<String, Value> {
        let cell = |one: &Variable| {
            let text = self.value(&one.name, &one.value, is_main);
            let text = if one.failed { format!("<error: {text}>") } else { text };
            (self.code(&one.name, NAME_BYTES), text.into())
        };
        values.iter().map(cell).collect()
    }

    pub(super) fn value(&self, name: &str, text: &str, is_main: bool) -> String {
        let text = text.replace('\n', " ");
        let limit = if is_main { self.limit } else { self.limit * 3 / 4 }.max(LEAST_BYTES);
        let Some((class, fields)) = split_object(&text).filter(|_| text.len() > limit) else {
            return self.ends(&text, limit * 2);
        };
        self.cuts.update(|cuts| cuts + 1);
        let shared = self.fields.shared.get(name);
        let is_shared = |field: &str| shared.is_some_and(|shared| shared.contains(&field));
        // What tells this value from the variable's others comes first, and then what the lines use.
        let is_mentioned = |field: &str| {
            field.split_once('=').is_some_and(|(name, _)| self.fields.mentioned.contains(name))
        };
        let mut order: Vec<_> = (0..fields.len()).collect();
        order.sort_by_key(|index| (is_shared(fields[*index]), !is_mentioned(fields[*index])));
        let mut room = limit.saturating_sub(class.len()).min(self.fields_limit).max(LEAST_BYTES);
        let is_telling =
            order.first().is_some_and(|index| shared.is_some() && !is_shared(fields[*index]));
        room += if is_telling { LEAST_BYTES } else { 0 };
        let first = order.first().map(|index| fields[*index]);
        order.retain(|index| {
            let left = room.checked_sub(fields[*index].len() + 2);
            room = left.unwrap_or(room);
            left.is_some()
        });
        if let Some(first) = first.filter(|_| order.is_empty() && is_main) {
            return format!("{class}({}…)", without_last_number(first, room));
        }
        order.sort_unstable();
        let kept: Vec<_> = order.iter().map(|index| fields[*index]).chain(["…"]).collect();
        format!("{class}({})", kept.join(", "))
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
        let tail = &text[text.ceil_char_boundary(text.len() - limit / 3)..];
        let whole_tail = tail.trim_start_matches(|letter: char| letter.is_ascii_digit());
        let tail = if whole_tail.is_empty() { tail } else { whole_tail };
        format!("{}…{tail}", without_last_number(text, limit - limit / 3))
    }
}

/// The start of `text`. Half a number would read as another number, unless it is all there is.
fn without_last_number(text: &str, limit: usize) -> &str {
    let head = &text[..text.floor_char_boundary(limit)];
    let whole = head.trim_end_matches(|letter: char| letter.is_ascii_digit());
    if whole.is_empty() { head } else { whole }
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The class and the whole fields of a value such as `Cart(items=[], tax=2)`.
fn split_object(text: &str) -> Option<(&str, Vec<&str>)> {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(is_in_name);
    let is_field = |field: &&str| field.split_once('=').is_some_and(|(name, _)| is_name(name));
    let (class, rest) =
        text.split_once('(').filter(|(class, rest)| is_name(class) && is_field(rest))?;
    // After an earlier cut, brackets no longer match.
    let rest = rest.split("…[+").next()?;
    let (mut fields, mut start, mut depth) = (Vec::new(), 0, 0);
    let (mut quote, mut is_escaped) = (None, false);
    for (index, letter) in rest.char_indices() {
        match (quote, letter) {
            (Some(_), _) if is_escaped => is_escaped = false,
            (Some(_), '\\') => is_escaped = true,
            (Some(open), _) => quote = (letter != open).then_some(open),
            (None, '\'' | '"') => quote = Some(letter),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ',' | ')') if depth == 0 => {
                fields.push(rest[start..index].trim_start());
                start = index + 1;
            }
            (None, ')' | ']' | '}') => depth -= 1,
            _ => {}
        }
    }
    fields.retain(is_field);
    Some((class, fields))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_value_keeps_whole_fields_and_whole_numbers() {
        let fields = Fields::default();
        let clipper = Clipper::new(20, &fields);
        let cut = |text| clipper.value("cart", text, true);
        assert_eq!(cut("Cart(n=1, tax=20000000000, s='a, b=)')"), "Cart(n=1, s='a, b=)', …)");
        assert_eq!(cut("Cart(n=1)"), "Cart(n=1)");
        let list = "[100000, 100001, 100002, 100003, 100004, 100005, 100006]";
        assert_eq!(cut(list), "[100000, 100001, 100002, …, 100006]");
        assert_eq!(clipper.cuts(), 2);
        assert!(cut(&"é".repeat(100)).contains('…'));
    }

    #[test]
    fn a_cut_object_keeps_the_fields_that_differ_between_its_values_or_are_used() {
        let shared = HashMap::from([("token", vec!["is_group=False", "is_new=False"])]);
        let mut fields = Fields { shared, ..Fields::default() };
        let text = "Token(is_group=False, is_new=False, value='select')";
        let cut = Clipper::new(20, &fields).value("token", text, true);
        assert_eq!(cut, "Token(is_group=False, value='select', …)");
        fields.mentioned.insert("is_new");
        let cut = Clipper::new(20, &fields).value("token", text, true);
        assert_eq!(cut, "Token(is_new=False, value='select', …)");
    }
}
