//! An expression as a flat list that shrinks by one operation a step, so that nesting needs no recursion.

use std::fmt;

use num_traits::Signed;

use super::number::Operator::{self, Add, Divide, Multiply, Power, Subtract};
use super::number::{Budget, Fault, Number, bits, exact, whole};
use super::tokens::{Kind, Token};
use super::units;

/// The most numbers, operators and parentheses in one expression.
const MAX_ITEMS: usize = 256;

/// A way to understand what is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    /// Numbers and operators only.
    Plain,
    /// Units are skipped.
    Prose,
    /// Units are converted to the smallest of their kind.
    Converted,
    /// Division rounds towards zero, as in C.
    Truncating,
    /// Division rounds down, as in Python.
    Flooring,
    /// `^` is exclusive or.
    Bitwise,
}

enum Item {
    Value(Number),
    Operator(Operator),
    Negate,
    Open,
    Close,
}

pub(super) struct Expression {
    items: Vec<Item>,
    reading: Reading,
}

/// An operation that was carried out.
pub(super) struct Operation {
    written: Expression,
    result: Number,
}

pub(super) fn evaluate(
    tokens: &[Token<'_>],
    reading: Reading,
    budget: &mut Budget,
) -> Result<Number, Fault> {
    let mut expression = Expression::new(tokens, reading)?;
    for item in &expression.items {
        budget.spend(if let Item::Value(value) = item { bits(value) } else { 0 })?;
    }
    while expression.step(budget)?.is_some() {}
    if let Some(Item::Value(value)) = expression.items.pop() {
        Ok(value)
    } else {
        Err(Fault::Incomplete)
    }
}

impl Expression {
    pub(super) fn new(tokens: &[Token<'_>], reading: Reading) -> Result<Self, Fault> {
        let mut items = Vec::new();
        let mut depth = 0_usize;
        for (at, token) in tokens.iter().enumerate() {
            let after_value = matches!(items.last(), Some(Item::Value(_) | Item::Close));
            items.push(match (&token.kind, after_value) {
                (Kind::Word, true) if reading != Reading::Plain => continue,
                (Kind::Number(literal), false) => {
                    let mut value = literal.value.clone().ok_or(Fault::TooLarge)?;
                    if literal.percent {
                        value /= whole(100);
                    }
                    if reading == Reading::Converted {
                        value *= whole(units::of(tokens, at).map_or(1, |unit| unit.size));
                    }
                    Item::Value(value)
                }
                (Kind::Operator(operator), true) => Item::Operator(*operator),
                (Kind::Negate, false) => Item::Negate,
                (Kind::Open, false) => {
                    depth += 1;
                    Item::Open
                }
                (Kind::Close, true) => {
                    depth = depth.checked_sub(1).ok_or(Fault::Unbalanced)?;
                    Item::Close
                }
                _ => return Err(Fault::Unexpected(token.text.chars().take(40).collect())),
            });
            if items.len() > MAX_ITEMS {
                return Err(Fault::TooLong);
            }
        }
        match items.last() {
            Some(Item::Value(_) | Item::Close) if depth > 0 => Err(Fault::Unbalanced),
            Some(Item::Value(_) | Item::Close) => Ok(Self { items, reading }.tidied()),
            _ => Err(Fault::Incomplete),
        }
    }

    /// Drops parentheses around a number and folds in signs, which are not steps. `-2^2` keeps its sign for later.
    fn tidied(self) -> Self {
        let mut items = Vec::with_capacity(self.items.len());
        let mut rest = self.items.into_iter().peekable();
        while let Some(item) = rest.next() {
            let Item::Value(mut value) = item else {
                items.push(item);
                continue;
            };
            loop {
                match (items.last(), rest.peek()) {
                    (_, Some(Item::Operator(Power))) => break,
                    (Some(Item::Negate), _) => value = -value,
                    (Some(Item::Open), Some(Item::Close)) => drop(rest.next()),
                    _ => break,
                }
                items.pop();
            }
            items.push(Item::Value(value));
        }
        Self { items, reading: self.reading }
    }

    /// Where the next operator is: in the first parentheses to close, powers from the right, the rest from the left.
    fn next_operator(&self) -> Option<usize> {
        let end = self
            .items
            .iter()
            .position(|item| matches!(item, Item::Close))
            .unwrap_or(self.items.len());
        let start =
            self.items.iter().take(end).rposition(|item| matches!(item, Item::Open)).unwrap_or(0);
        let is = |at: &usize, wanted: &[Operator]| match self.items.get(*at) {
            Some(Item::Operator(found)) => wanted.contains(found),
            _ => false,
        };
        (start..end)
            .rfind(|at| is(at, &[Power]))
            .or_else(|| (start..end).find(|at| is(at, &[Multiply, Divide])))
            .or_else(|| (start..end).find(|at| is(at, &[Add, Subtract])))
    }

    /// Carries out the next operation; `None` once only a number is left.
    pub(super) fn step(&mut self, budget: &mut Budget) -> Result<Option<Operation>, Fault> {
        let Some(at) = self.next_operator() else { return Ok(None) };
        let span = at.saturating_sub(1)..at + 2;
        let Some([Item::Value(a), Item::Operator(operator), Item::Value(b)]) =
            self.items.get(span.clone())
        else {
            return Err(Fault::Incomplete);
        };
        let result = match (operator, self.reading) {
            (Power, Reading::Bitwise) => Number::from_integer(a.to_integer() ^ b.to_integer()),
            (Divide, Reading::Truncating) => budget.apply(a, Divide, b)?.trunc(),
            (Divide, Reading::Flooring) => budget.apply(a, Divide, b)?.floor(),
            _ => budget.apply(a, *operator, b)?,
        };
        let reading = self.reading;
        let written = Self {
            items: self.items.splice(span, [Item::Value(result.clone())]).collect(),
            reading,
        };
        *self = Self { items: std::mem::take(&mut self.items), reading }.tidied();
        Ok(Some(Operation { written, result }))
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, item) in self.items.iter().enumerate() {
            match item {
                Item::Value(value) => {
                    let text = exact(value);
                    let is_base = matches!(self.items.get(at + 1), Some(Item::Operator(Power)));
                    let enclosed = text.contains('/') || value.is_negative() && (at > 0 || is_base);
                    if enclosed && self.items.len() > 1 {
                        write!(f, "({text})")
                    } else {
                        f.write_str(&text)
                    }
                }
                Item::Operator(operator) => write!(f, " {} ", operator.symbol()),
                Item::Negate => f.write_str("-"),
                Item::Open => f.write_str("("),
                Item::Close => f.write_str(")"),
            }?;
        }
        Ok(())
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} = {}", self.written, exact(&self.result))
    }
}
