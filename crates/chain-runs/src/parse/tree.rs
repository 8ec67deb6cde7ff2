//! YAML or JSON as a tree that keeps each value's line and spelling.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, Span};

use super::MAX_BYTES;
use crate::fault::Fault;

const MAX_DEPTH: usize = 32;
/// What a node is charged beyond its text.
const NODE_COST: usize = 32;
/// The size of a tree with its anchors and aliases copied out.
const BUDGET: usize = 4 * MAX_BYTES;

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub(super) line: Option<u32>,
    pub(super) column: usize,
    pub(super) shape: Shape,
}

#[derive(Clone, Debug)]
pub(super) enum Shape {
    Empty,
    /// Text without quotes is `plain`, and may stand for a number or a boolean.
    Text {
        text: String,
        plain: bool,
    },
    List(Vec<Node>),
    Map(Vec<Pair>),
}

#[derive(Clone, Debug)]
pub(super) struct Pair {
    pub(super) key: String,
    pub(super) line: Option<u32>,
    pub(super) value: Node,
}

impl Node {
    /// The tree of `text`. Faults that leave it readable are added to `faults`.
    pub(super) fn from_yaml(text: &str, faults: &mut Vec<Fault>) -> Result<Self, Fault> {
        let mut builder =
            Builder { open: Vec::new(), anchors: HashMap::new(), spent: 0, root: None, faults };
        for event in Parser::new_from_str(text) {
            let (event, span) = event.map_err(|error| {
                let fix = if text.contains('\u{a0}') {
                    "replace the no-break spaces"
                } else {
                    "check the indentation and the quotes"
                };
                let message = format!("not valid YAML: {}; {fix}", error.info());
                Fault::new(u32::try_from(error.marker().line()).ok(), message)
            })?;
            builder.take(event, span)?;
        }
        builder
            .root
            .ok_or_else(|| Fault::new(Some(1), "the definition is empty; a chain needs `steps`"))
    }

    pub(super) fn from_json(value: Value, depth: usize) -> Result<Self, Fault> {
        if depth > MAX_DEPTH {
            return Err(too_deep(None));
        }
        let child = |value| Self::from_json(value, depth + 1);
        let shape = match value {
            Value::Null => Shape::Empty,
            Value::String(text) => Shape::Text { text, plain: false },
            Value::Array(items) => {
                Shape::List(items.into_iter().map(child).collect::<Result<_, _>>()?)
            }
            Value::Object(map) => {
                let pairs = map
                    .into_iter()
                    .map(|(key, value)| Ok(Pair { key, line: None, value: child(value)? }));
                Shape::Map(pairs.collect::<Result<_, Fault>>()?)
            }
            other => Shape::Text { text: other.to_string(), plain: true },
        };
        Ok(Self { line: None, column: 0, shape })
    }

    /// A number that would not be written back the same, such as `1.10` or `007`, stays text.
    pub(super) fn to_json(&self) -> Value {
        match &self.shape {
            Shape::Empty => Value::Null,
            Shape::Text { text, plain: false } => text.as_str().into(),
            Shape::Text { text, plain: true } => match text.to_lowercase().parse::<bool>() {
                Ok(truth) => truth.into(),
                Err(_) => match text.parse::<serde_json::Number>() {
                    Ok(number) if number.to_string() == *text => number.into(),
                    _ => text.as_str().into(),
                },
            },
            Shape::List(items) => items.iter().map(Self::to_json).collect(),
            Shape::Map(pairs) => {
                pairs.iter().map(|pair| (pair.key.clone(), pair.value.to_json())).collect()
            }
        }
    }

    /// The items of a list. One value stands for a list of one.
    pub(super) fn items(&self) -> &[Self] {
        match &self.shape {
            Shape::Empty => &[],
            Shape::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub(super) fn as_text(&self) -> Option<&str> {
        if let Shape::Text { text, .. } = &self.shape { Some(text) } else { None }
    }

    pub(super) fn is_empty(&self) -> bool {
        matches!(self.shape, Shape::Empty)
    }

    /// Its cost and its depth.
    fn measure(&self) -> (usize, usize) {
        let add = |(cost, depth): (usize, usize), key: &str, child: &Self| {
            let (more, below) = child.measure();
            (cost + key.len() + more, depth.max(below + 1))
        };
        match &self.shape {
            Shape::List(items) => items.iter().fold((NODE_COST, 1), |sum, item| add(sum, "", item)),
            Shape::Map(pairs) => {
                pairs.iter().fold((NODE_COST, 1), |sum, pair| add(sum, &pair.key, &pair.value))
            }
            _ => (NODE_COST + self.as_text().map_or(0, str::len), 0),
        }
    }
}

/// A list or map whose end has not been read. A map's children are keys and values in turn.
struct Open {
    start: Node,
    anchor: usize,
    children: Vec<Node>,
}

struct Builder<'a> {
    open: Vec<Open>,
    anchors: HashMap<usize, Node>,
    spent: usize,
    root: Option<Node>,
    faults: &'a mut Vec<Fault>,
}

impl Builder<'_> {
    fn take(&mut self, event: Event<'_>, span: Span) -> Result<(), Fault> {
        let line = u32::try_from(span.start.line()).ok();
        let node = |shape| Node { line, column: span.start.col(), shape };
        // YAML would drop the `!` of `command: ! grep x`, and so turn the gate around.
        if event.tag().is_some_and(|tag| !tag.is_yaml_core_schema()) {
            self.faults.push(Fault::new(
                line,
                "YAML reads a leading `!` as a tag; put the value in quotes",
            ));
        }
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let plain = matches!(style, ScalarStyle::Plain { .. })
                    && !tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                let empty = plain && matches!(&*value, "" | "~" | "null" | "Null" | "NULL");
                let node = node(if empty {
                    Shape::Empty
                } else {
                    Shape::Text { text: value.into_owned(), plain }
                });
                self.charge(node.measure().0, line)?;
                self.finish(node, anchor_id)
            }
            Event::SequenceStart { anchor_id, .. } => {
                self.begin(node(Shape::List(Vec::new())), anchor_id)
            }
            Event::MappingStart { anchor_id, .. } => {
                self.begin(node(Shape::Map(Vec::new())), anchor_id)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Open { start, anchor, children }) = self.open.pop() else { return Ok(()) };
                let shape = match start.shape {
                    Shape::Map(_) => Shape::Map(self.pairs(children)?),
                    _ => Shape::List(children),
                };
                self.finish(Node { shape, ..start }, anchor)
            }
            Event::Alias { anchor_id, .. } => {
                let copy = self.anchors.get(&anchor_id).cloned();
                let copy = copy.ok_or_else(|| {
                    Fault::new(line, "an alias cannot stand inside its own anchor")
                })?;
                let (cost, depth) = copy.measure();
                if self.open.len() + depth > MAX_DEPTH {
                    return Err(too_deep(line));
                }
                self.charge(cost, line)?;
                self.finish(copy, 0)
            }
            _ => Ok(()),
        }
    }

    fn begin(&mut self, start: Node, anchor: usize) -> Result<(), Fault> {
        if self.open.len() >= MAX_DEPTH {
            return Err(too_deep(start.line));
        }
        self.charge(NODE_COST, start.line)?;
        self.open.push(Open { start, anchor, children: Vec::new() });
        Ok(())
    }

    fn finish(&mut self, node: Node, anchor: usize) -> Result<(), Fault> {
        if anchor != 0 {
            self.charge(node.measure().0, node.line)?;
            self.anchors.insert(anchor, node.clone());
        }
        match self.open.last_mut() {
            Some(parent) => parent.children.push(node),
            None if node.is_empty() => {}
            None if self.root.is_none() => self.root = Some(node),
            None => self.faults.push(Fault::new(
                node.line,
                "a file holds one chain; move this to a file of its own",
            )),
        }
        Ok(())
    }

    fn pairs(&mut self, children: Vec<Node>) -> Result<Vec<Pair>, Fault> {
        let (mut pairs, mut merged, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        let mut children = children.into_iter();
        while let (Some(Node { line, shape, .. }), Some(value)) = (children.next(), children.next())
        {
            let Shape::Text { text: key, plain } = shape else {
                return Err(Fault::new(
                    line,
                    "a key must be text; put a value that starts with `{{` in quotes",
                ));
            };
            if plain && key == "<<" {
                for source in value.items() {
                    let Shape::Map(more) = &source.shape else {
                        return Err(Fault::new(line, "`<<` takes maps"));
                    };
                    merged.extend(more.iter().cloned());
                }
            } else if seen.insert(key.clone()) {
                pairs.push(Pair { key, line, value });
            } else {
                self.faults.push(Fault::new(line, format!("`{key}` is given twice; remove one")));
            }
        }
        pairs.extend(merged.into_iter().filter(|pair| seen.insert(pair.key.clone())));
        Ok(pairs)
    }

    fn charge(&mut self, cost: usize, line: Option<u32>) -> Result<(), Fault> {
        self.spent += cost;
        if self.spent > BUDGET {
            return Err(Fault::new(
                line,
                "the definition is over 4 MiB with its aliases expanded; shorten it",
            ));
        }
        Ok(())
    }
}

fn too_deep(line: Option<u32>) -> Fault {
    Fault::new(line, format!("values are nested more than {MAX_DEPTH} deep; flatten them"))
}
