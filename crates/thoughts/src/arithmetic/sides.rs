//! Finds the two expressions around an equals or inequality sign.

use super::number::Operator;
use super::tokens::{Kind, Relation, Token};

/// The most words that may follow a number as its unit.
const MAX_UNIT_WORDS: usize = 12;
/// Words that cannot be part of a unit, because they begin another thought or do arithmetic themselves.
const NOT_UNITS: &str = "so then because since thus therefore hence but is are was gives means equals if when where \
                         while mod modulo xor squared cubed factorial choose";

/// Two expressions with their units, the relation between them, and the rest of the sentence.
pub(super) struct Link<'a> {
    line: &'a str,
    pub(super) text: &'a str,
    pub(super) before: &'a [Token<'a>],
    pub(super) left: &'a [Token<'a>],
    pub(super) relation: Relation,
    pub(super) quoted: bool,
    pub(super) right: &'a [Token<'a>],
    pub(super) after: &'a [Token<'a>],
}

impl<'a> Link<'a> {
    /// One side as written, without the words after its last number.
    pub(super) fn written(&self, side: &[Token<'_>]) -> &'a str {
        span(self.line, side, side).unwrap_or_default()
    }

    pub(super) fn tokens(&self) -> impl Iterator<Item = &'a Token<'a>> {
        self.left.iter().chain(self.right)
    }

    pub(super) fn is_equality(&self) -> bool {
        matches!(self.relation, Relation::Equal | Relation::About)
    }

    /// The link up to the first operator on its right: `3 x 4 = 12` of `3 x 4 = 12 + 5`.
    pub(super) fn first_result(&self) -> Option<Self> {
        let right = self.right.get(..self.right.iter().position(is_operator)?)?;
        Some(Self { right, text: span(self.line, self.left, right)?, ..*self })
    }
}

pub(super) fn is_operator(token: &Token<'_>) -> bool {
    matches!(token.kind, Kind::Operator(_))
}

pub(super) fn uses(side: &[Token<'_>], operator: Operator) -> bool {
    side.iter().any(|token| token.kind == Kind::Operator(operator))
}

fn span<'a>(line: &'a str, from: &[Token<'_>], to: &[Token<'_>]) -> Option<&'a str> {
    let last = to.iter().rfind(|token| token.kind != Kind::Word)?;
    line.get(from.first()?.start..last.start + last.text.len())
}

fn is_unit(token: &Token<'_>) -> bool {
    let is_variable = token.text.len() == 1
        && !token.is_one_of("m g l s h k b")
        && !(token.spaced && token.text == "a");
    token.kind == Kind::Word && !is_variable && !token.is_one_of(NOT_UNITS)
}

/// The link at `at`, if that is a relation and neither side is a piece of code or algebra.
pub(super) fn around<'a>(line: &'a str, sentence: &'a [Token<'a>], at: usize) -> Option<Link<'a>> {
    let (head, tail) = sentence.split_at_checked(at)?;
    let (sign, tail) = tail.split_first()?;
    let Kind::Relation(relation) = sign.kind else { return None };
    let (before, left) = head.split_at_checked(left_start(head)?)?;
    let (right, after) = tail.split_at_checked(right_end(tail)?)?;
    let text = span(line, left, right)?;
    Some(Link { line, text, before, left, relation, quoted: sign.quoted, right, after })
}

fn left_start(tokens: &[Token<'_>]) -> Option<usize> {
    let mut start = tokens.len();
    let mut depth = 0_usize;
    let previous = |at: usize| tokens.get(at.checked_sub(1)?);
    loop {
        start -= tokens
            .iter()
            .take(start)
            .rev()
            .take(MAX_UNIT_WORDS)
            .take_while(|token| is_unit(token))
            .count();
        match previous(start)?.kind {
            Kind::Close => {
                (start, depth) = (start - 1, depth + 1);
                continue;
            }
            Kind::Number(_) => start -= 1,
            _ => return None,
        }
        loop {
            match previous(start).map(|token| &token.kind) {
                Some(Kind::Negate) => start -= 1,
                Some(Kind::Open) if depth > 0 => (start, depth) = (start - 1, depth - 1),
                _ => break,
            }
        }
        if !previous(start).is_some_and(is_operator) {
            break;
        }
        start -= 1;
    }
    let first = tokens.get(start)?;
    let is_code = match tokens.get(..start)? {
        [.., last] if last.kind == Kind::Symbol => true,
        [.., last] if matches!(last.kind, Kind::Name | Kind::Word) => !first.spaced,
        [.., name, last] if matches!(last.kind, Kind::Open | Kind::Pause) => {
            name.kind == Kind::Name && !last.spaced && (last.kind == Kind::Open || !first.spaced)
        }
        _ => false,
    };
    (depth == 0 && !is_code).then_some(start)
}

fn right_end(tokens: &[Token<'_>]) -> Option<usize> {
    let mut end = 0;
    let mut depth = 0_usize;
    loop {
        end += 1;
        match tokens.get(end - 1)?.kind {
            Kind::Negate => continue,
            Kind::Open => {
                depth += 1;
                continue;
            }
            Kind::Number(_) => {}
            _ => return None,
        }
        loop {
            let words = tokens.iter().skip(end).take(MAX_UNIT_WORDS);
            end += words
                .take_while(|token| is_unit(token) && !token.is_one_of("and or which"))
                .count();
            if depth == 0 || tokens.get(end)?.kind != Kind::Close {
                break;
            }
            (end, depth) = (end + 1, depth - 1);
        }
        // After words, an operator without a number is punctuation: `= 12 apples - all ripe`.
        let after_words = tokens.get(end - 1)?.kind == Kind::Word;
        match tokens.get(end..)? {
            [sign, word, ..]
                if after_words && is_operator(sign) && is_unit(word) && sign.text != "+" =>
            {
                break;
            }
            [sign, ..] if is_operator(sign) => end += 1,
            [next, ..] if !after_words && continues_formula(next) => return None,
            _ => break,
        }
    }
    (depth == 0).then_some(end)
}

fn continues_formula(next: &Token<'_>) -> bool {
    match next.kind {
        Kind::Symbol => true,
        Kind::Name | Kind::Open => !next.spaced,
        Kind::Word => {
            next.text.len() == 1 && next.text != "I"
                || next.is_one_of("squared cubed factorial choose")
        }
        _ => false,
    }
}
