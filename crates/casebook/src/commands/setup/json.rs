//! JSON with comments, edited by splicing its text.
//!
//! The parser's own editor is not used, because it reflows the object that it adds to.

use std::ops::Range;

use jsonc_parser::ast::Value as Node;
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, ParseOptions, ParseResult, parse_to_ast};
use serde_json::{Value, json};

use super::{Edited, line_end};

/// A text whose root is an object. A path into it is made of keys and, for lists, indexes.
pub(super) struct Document {
    text: String,
}

impl Document {
    pub(super) fn new(text: &str) -> Edited<Self> {
        let end = line_end(text);
        let text = match parse(text)?.value {
            Some(Node::Object(_)) => text.to_owned(),
            Some(_) => return Err("it does not hold a JSON object".to_owned()),
            None if text.is_empty() || text.ends_with('\n') => format!("{text}{{}}{end}"),
            None => format!("{text}{end}{{}}{end}"),
        };
        Ok(Self { text })
    }

    /// The text, which is empty if the document holds nothing.
    pub(super) fn finish(self) -> Edited<String> {
        parse(&self.text)?;
        Ok(if is_hollow(self.text.trim()) { String::new() } else { self.text })
    }

    /// Reads the node at `path`, if there is one.
    pub(super) fn read<T>(&self, path: &[&str], read: impl FnOnce(&Node) -> T) -> Option<T> {
        find(&parse(&self.text).ok()?.value?, path).map(read)
    }

    /// Puts `value` at `path`, making the objects that lead there.
    pub(super) fn set(&mut self, path: &[&str], value: Value) -> Edited<()> {
        if let Some(old) = self.read(path, |node| node.start()..node.end()) {
            let is_same = serde_json::from_str::<Value>(&self.text[old.clone()]);
            if !is_same.is_ok_and(|old| old == value) {
                self.text.replace_range(old, &value.to_string());
            }
            return Ok(());
        }
        let Some((key, parent)) = path.split_last() else { return Ok(()) };
        match self.read(parent, |node| node.as_object().is_some()) {
            Some(true) => self.append(parent, Some(key), &value),
            Some(false) => Err(format!("`{}` is not an object", parent.join("."))),
            None => self.set(parent, json!({*key: value})),
        }
    }

    /// Adds `value` to the list at `path`, making the list if there is none.
    pub(super) fn push(&mut self, path: &[&str], value: Value) -> Edited<()> {
        match self.read(path, |node| node.as_array().is_some()) {
            Some(true) => self.append(path, None, &value),
            Some(false) => Err(format!("`{}` is not a list", path.join("."))),
            None => self.set(path, json!([value])),
        }
    }

    /// Whether there is an object or a list at `path` with nothing in it, not even a comment.
    pub(super) fn is_hollow(&self, path: &[&str]) -> bool {
        self.read(path, |node| is_hollow(&self.text[node.start()..node.end()])) == Some(true)
    }

    /// Takes out what is at `path`, and says whether there was anything.
    pub(super) fn remove(&mut self, path: &[&str]) -> Edited<bool> {
        let Some((step, parent)) = path.split_last() else { return Ok(false) };
        let found = self.read(parent, |node| Some((members(node), child(node, step)?.0)));
        let Some((members, index)) = found.flatten() else { return Ok(false) };
        let Some(own) = members.get(index) else { return Ok(false) };
        let following = self.comma_after(own.end)?;
        let preceding = match members[..index].last() {
            Some(previous) if following.is_none() => self.comma_after(previous.end)?,
            _ => None,
        };
        if let Some(comma) = following {
            self.text.remove(comma);
        }
        let start = self.text[..own.start].trim_end().len();
        // Joining two lines could put the rest of the second inside a comment on the first.
        let joins_lines = self.text[start..own.start].contains('\n')
            && !self.text[own.end..].starts_with(['\r', '\n']);
        self.text.replace_range(if joins_lines { own.start } else { start }..own.end, "");
        if let Some(comma) = preceding {
            self.text.remove(comma);
        }
        Ok(true)
    }

    fn append(&mut self, path: &[&str], key: Option<&str>, value: &Value) -> Edited<()> {
        let found = self.read(path, |node| (node.start()..node.end(), members(node).pop()));
        let Some((whole, last)) = found else { return Ok(()) };
        let first = self.read(&[], |root| members(root).into_iter().next()).flatten();
        let unit = first.map(|first| self.indent_at(first.start)).filter(|unit| !unit.is_empty());
        let (unit, outer) = (unit.unwrap_or("  "), self.indent_at(whole.start));
        let (end, has_lines) = (line_end(&self.text), self.text[whole.clone()].contains('\n'));
        let label = key.map(|key| format!("{}: ", json!(key))).unwrap_or_default();
        let mut addition = if has_lines || last.is_none() {
            let indent = match &last {
                Some(last) => self.indent_at(last.start).to_owned(),
                None => format!("{outer}{unit}"),
            };
            let line = |line: &str| {
                let depth = (line.len() - line.trim_start().len()) / 2;
                format!("{end}{indent}{}{}", unit.repeat(depth), line.trim_start())
            };
            format!("{label}{value:#}").lines().map(line).collect()
        } else {
            format!(" {label}{value}")
        };
        let mut new_comma = None;
        match last {
            Some(last) if self.comma_after(last.end)?.is_some() => addition.push(','),
            Some(last) => new_comma = Some(last.end),
            None if !has_lines => addition.extend([end, outer]),
            None => {}
        }
        let place = self.text[..whole.end - 1].trim_end().len();
        self.text.insert_str(place, &addition);
        if let Some(place) = new_comma {
            self.text.insert(place, ',');
        }
        Ok(())
    }

    /// Where the next token from `place` is, if it is a comma.
    fn comma_after(&self, place: usize) -> Edited<Option<usize>> {
        let tokens = parse(&self.text)?.tokens.unwrap_or_default();
        let next = tokens.iter().find(|next| {
            next.range.start >= place
                && !matches!(next.token, Token::CommentLine(_) | Token::CommentBlock(_))
        });
        Ok(next.filter(|next| next.token == Token::Comma).map(|next| next.range.start))
    }

    fn indent_at(&self, place: usize) -> &str {
        let line = self.text[..place].rsplit('\n').next().unwrap_or_default();
        &line[..line.len() - line.trim_start().len()]
    }
}

/// The node at `path` below `node`.
pub(super) fn find<'a, 'b>(node: &'a Node<'b>, path: &[&str]) -> Option<&'a Node<'b>> {
    path.iter().try_fold(node, |node, step| Some(child(node, step)?.1))
}

pub(super) fn elements<'a, 'b>(node: &'a Node<'b>) -> &'a [Node<'b>] {
    node.as_array().map_or(&[], |list| &list.elements)
}

pub(super) fn string<'a>(node: &'a Node) -> Option<&'a str> {
    node.as_string_lit().map(|literal| literal.value.as_ref())
}

fn child<'a, 'b>(node: &'a Node<'b>, step: &str) -> Option<(usize, &'a Node<'b>)> {
    if let Node::Array(list) = node {
        return list.elements.iter().enumerate().nth(step.parse().ok()?);
    }
    // Of two equal keys, hosts read the last.
    let mut properties = node.as_object()?.properties.iter().enumerate();
    let (index, property) = properties.rfind(|(_, property)| property.name.as_str() == step)?;
    Some((index, &property.value))
}

fn members(node: &Node) -> Vec<Range<usize>> {
    match node {
        Node::Object(object) => object.properties.iter().map(|it| it.start()..it.end()).collect(),
        Node::Array(list) => list.elements.iter().map(|it| it.start()..it.end()).collect(),
        _ => Vec::new(),
    }
}

fn is_hollow(text: &str) -> bool {
    let inside = text.strip_prefix(['{', '[']).and_then(|rest| rest.strip_suffix(['}', ']']));
    inside.is_some_and(|inside| inside.trim().is_empty())
}

fn parse(text: &str) -> Edited<ParseResult<'_>> {
    let options = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: true,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    parse_to_ast(text, &CollectOptions { tokens: true, ..CollectOptions::default() }, &options)
        .map_err(|error| format!("it is not JSON ({error})"))
}
