//! Reading typed values from the tree. A misfit is noted and reading goes on.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::tree::{Node, Pair, Shape};
use crate::arguments::{canonical, truth};
use crate::fault::{Fault, unknown};

/// Other spellings of keys. Each counts only where its key is known.
const ALIASES: [(&str, &str); 6] = [
    ("hints", "hint"),
    ("outputs", "output"),
    ("arguments", "args"),
    ("gate", "gates"),
    ("enum", "choices"),
    ("timeout_seconds", "timeout"),
];

/// The line of each key of one part. The empty key has the part's own line.
pub(super) type Lines = HashMap<String, Option<u32>>;

/// The known keys of a map.
pub(super) struct Fields<'a> {
    line: Option<u32>,
    pairs: Vec<(&'static str, &'a Pair)>,
    /// Whether a fault was noted, which may well explain a missing key.
    pub(super) faulty: bool,
}

impl<'a> Fields<'a> {
    /// The value of `key`, even if it is empty.
    pub(super) fn written(&self, key: &str) -> Option<&'a Node> {
        self.pairs.iter().find(|(name, _)| *name == key).map(|(_, pair)| &pair.value)
    }

    pub(super) fn get(&self, key: &str) -> Option<&'a Node> {
        self.written(key).filter(|node| !node.is_empty())
    }

    pub(super) fn line(&self, key: &str) -> Option<u32> {
        self.pairs.iter().find(|(name, _)| *name == key).map_or(self.line, |(_, pair)| pair.line)
    }

    pub(super) fn lines(&self) -> Lines {
        self.pairs
            .iter()
            .map(|(key, pair)| ((*key).to_owned(), pair.line))
            .chain([(String::new(), self.line)])
            .collect()
    }
}

#[derive(Default)]
pub(super) struct Reader {
    pub(super) faults: Vec<Fault>,
    /// What is being read, such as "step `notes`: ". Inline steps have no lines to go by.
    pub(super) context: String,
}

impl Reader {
    pub(super) fn fault(&mut self, line: Option<u32>, message: impl AsRef<str>) {
        self.faults.push(Fault::new(line, format!("{}{}", self.context, message.as_ref())));
    }

    pub(super) fn pairs<'a>(&mut self, node: &'a Node, what: &str) -> &'a [Pair] {
        match &node.shape {
            Shape::Map(pairs) => return pairs,
            Shape::Empty => {}
            _ => self.fault(
                node.line,
                format!("{what} must be a map of `key: value`, not {}", sketch(node)),
            ),
        }
        &[]
    }

    pub(super) fn fields<'a>(
        &mut self,
        node: &'a Node,
        what: &str,
        known: &[&'static str],
    ) -> Fields<'a> {
        let before = self.faults.len();
        let mut fields = Fields { line: node.line, pairs: Vec::new(), faulty: false };
        for pair in self.pairs(node, what) {
            match known.iter().find(|key| spells(&pair.key, key)) {
                Some(key) if fields.written(key).is_some() => {
                    self.fault(pair.line, format!("`{key}` is given twice; remove one"));
                }
                Some(key) => fields.pairs.push((key, pair)),
                None => self.fault(pair.line, unknown("key", &pair.key, known)),
            }
        }
        fields.faulty = self.faults.len() > before;
        fields
    }

    pub(super) fn text_of(&mut self, node: &Node, key: &str) -> Option<String> {
        if node.as_text().is_none() {
            self.fault(
                node.line,
                format!("`{key}` must be text, not {}; put it in quotes", sketch(node)),
            );
        }
        node.as_text().map(str::to_owned)
    }

    pub(super) fn text(&mut self, fields: &Fields<'_>, key: &str) -> Option<String> {
        self.text_of(fields.get(key)?, key)
    }

    pub(super) fn name(&mut self, fields: &Fields<'_>, key: &str) -> Option<String> {
        self.text(fields, key).map(|name| name.trim().to_owned())
    }

    pub(super) fn texts(&mut self, fields: &Fields<'_>, key: &str) -> Vec<String> {
        fields
            .get(key)
            .into_iter()
            .flat_map(Node::items)
            .filter_map(|item| self.text_of(item, key))
            .collect()
    }

    pub(super) fn data(&mut self, fields: &Fields<'_>, key: &str) -> Map<String, Value> {
        let pairs =
            fields.get(key).map(|node| self.pairs(node, &format!("`{key}`"))).unwrap_or_default();
        pairs.iter().map(|pair| (pair.key.clone(), pair.value.to_json())).collect()
    }

    pub(super) fn flag(&mut self, fields: &Fields<'_>, key: &str) -> Option<bool> {
        self.parsed(fields, key, "true or false", truth)
    }

    pub(super) fn count<T: std::str::FromStr>(
        &mut self,
        fields: &Fields<'_>,
        key: &str,
    ) -> Option<T> {
        self.parsed(fields, key, "a whole number", |text| {
            text.strip_suffix(".0").unwrap_or(text).parse().ok()
        })
    }

    pub(super) fn seconds(&mut self, fields: &Fields<'_>, key: &str) -> Option<u64> {
        self.parsed(fields, key, "whole seconds, or a time such as `90s` or `5m`", |text| {
            let (number, unit) =
                text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
            let unit = match unit.to_lowercase().as_str() {
                "" | "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
                "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
                "h" | "hour" | "hours" => 3600.0,
                _ => return None,
            };
            let seconds = number.trim().parse::<f64>().ok()? * unit;
            ((seconds - seconds.round()).abs() < 1e-6).then(|| seconds.round() as u64)
        })
    }

    pub(super) fn choice<T: Copy>(
        &mut self,
        node: Option<&Node>,
        key: &str,
        known: &[(&str, T)],
    ) -> Option<T> {
        let node = node?;
        let text = self.text_of(node, key)?;
        let found =
            known.iter().find(|(name, _)| *name == canonical(&text)).map(|(_, value)| *value);
        if found.is_none() {
            let names: Vec<_> = known.iter().map(|(name, _)| *name).collect();
            self.fault(node.line, unknown(key, &text, &names));
        }
        found
    }

    fn parsed<T>(
        &mut self,
        fields: &Fields<'_>,
        key: &str,
        wanted: &str,
        parse: fn(&str) -> Option<T>,
    ) -> Option<T> {
        let node = fields.get(key)?;
        let value = node.as_text().map(str::trim).and_then(parse);
        if value.is_none() {
            self.fault(node.line, format!("`{key}` must be {wanted}, not {}", sketch(node)));
        }
        value
    }
}

/// Whether `written` is `key`, in any case and with any separators.
pub(super) fn spells(written: &str, key: &str) -> bool {
    let written = canonical(written).replace('_', "");
    let same = |name: &str| name.replace('_', "") == written;
    same(key) || ALIASES.iter().any(|(alias, meant)| *meant == key && same(alias))
}

fn sketch(node: &Node) -> String {
    match &node.shape {
        Shape::Empty => "empty".into(),
        Shape::Text { text, .. } => format!("`{}`", core_store::shorten(text, 60)),
        Shape::List(_) => "a list".into(),
        Shape::Map(_) => "a map".into(),
    }
}
