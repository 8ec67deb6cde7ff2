//! Splits a line into numbers, operators, words and code, seeing through Markdown and LaTeX.

use super::literal::{self, Literal};
use super::number::Operator::{self, Add, Divide, Multiply, Power, Subtract};
use super::number::whole;

const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Relation {
    Equal,
    About,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    Number(Literal),
    Operator(Operator),
    Negate,
    Relation(Relation),
    Open,
    Close,
    /// A word, or the second half of a rate such as `/hour`.
    Word,
    /// An identifier, path, version or time.
    Name,
    /// An operator of some programming language, or an unknown sign.
    Symbol,
    /// Punctuation inside a sentence.
    Pause,
    /// The end of a sentence.
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    pub(super) text: &'a str,
    pub(super) start: usize,
    /// White space or the start of the line comes before it.
    pub(super) spaced: bool,
    /// Between quotation marks or backticks.
    pub(super) quoted: bool,
}

impl Token<'_> {
    pub(super) fn literal(&self) -> Option<&Literal> {
        if let Kind::Number(literal) = &self.kind { Some(literal) } else { None }
    }

    /// Whether it is one of the space-separated `words`, in any case.
    pub(super) fn is_one_of(&self, words: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Name) && listed(self.text, words)
    }
}

pub(super) fn listed(word: &str, words: &str) -> bool {
    words
        .as_bytes()
        .split(|&byte| byte == b' ')
        .any(|listed| listed.eq_ignore_ascii_case(word.as_bytes()))
}

/// What an open LaTeX brace stands for.
enum Brace {
    Numerator,
    Denominator,
    Exponent,
    Style,
}

struct Lexer<'a> {
    line: &'a str,
    rest: &'a str,
    tokens: Vec<Token<'a>>,
    braces: Vec<Brace>,
    groups_fractions: bool,
    spaced: bool,
    closing_quote: Option<char>,
}

/// Reads prose, where `6 / 1/2` divides by a half.
pub(super) fn read(line: &str) -> Vec<Token<'_>> {
    lex(line, true)
}

/// Reads a formula, where spacing does not change precedence.
pub(super) fn read_formula(formula: &str) -> Vec<Token<'_>> {
    lex(formula, false)
}

fn lex(line: &str, groups_fractions: bool) -> Vec<Token<'_>> {
    let mut lexer = Lexer {
        line,
        groups_fractions,
        rest: line,
        tokens: vec![],
        braces: vec![],
        spaced: true,
        closing_quote: None,
    };
    while let Some(next) = lexer.rest.chars().next() {
        lexer.advance(next);
    }
    lexer.tokens
}

fn starts_operand(text: &str) -> bool {
    let text = text.trim_start_matches(' ');
    let text = text.strip_prefix(['-', '−']).unwrap_or(text);
    literal::starts(text.strip_prefix(CURRENCIES).unwrap_or(text)) || text.starts_with('(')
}

/// What follows the word or name at the start of `text`.
fn after_name(text: &str) -> &str {
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
        let letter = rest
            .strip_prefix(['-', '\'', '’'])
            .filter(|after| after.starts_with(char::is_alphabetic));
        let dotted =
            rest.strip_prefix('.').filter(|after| after.starts_with(char::is_alphanumeric));
        match letter.or(dotted) {
            Some(after) => rest = after,
            None => return rest,
        }
    }
}

impl<'a> Lexer<'a> {
    /// Makes a token of everything up to `rest`.
    fn push(&mut self, kind: Kind, rest: &'a str) {
        let start = self.line.len() - self.rest.len();
        let text = self.rest.get(..self.rest.len() - rest.len()).unwrap_or_default();
        self.tokens.push(Token {
            kind,
            text,
            start,
            spaced: self.spaced,
            quoted: self.closing_quote.is_some(),
        });
        (self.rest, self.spaced) = (rest, false);
    }

    fn push_all(&mut self, kinds: &[Kind], rest: &'a str) {
        kinds.iter().for_each(|kind| self.push(kind.clone(), rest));
        self.rest = rest;
    }

    fn last(&self) -> Option<&Kind> {
        self.tokens.last().map(|token| &token.kind)
    }

    fn follows_value(&self) -> bool {
        matches!(self.last(), Some(Kind::Number(_) | Kind::Close))
    }

    fn follows_quantity(&self) -> bool {
        let before_words = self.tokens.iter().rev().take(8).find(|token| token.kind != Kind::Word);
        before_words.is_some_and(|token| matches!(token.kind, Kind::Number(_) | Kind::Close))
    }

    fn advance(&mut self, next: char) {
        let after = self.rest.get(next.len_utf8()..).unwrap_or_default();
        let letter_follows = after.starts_with(char::is_alphabetic);
        let stars = after.strip_prefix('*').filter(|_| next == '*');
        if let Some((kind, rest)) = self.compound_sign() {
            return self.push(kind, rest);
        }
        let kind = match next {
            _ if next.is_whitespace() || next == '\u{feff}' => {
                return (self.rest, self.spaced) = (after, true);
            }
            _ if literal::starts(self.rest)
                && (next != '.' || self.spaced || self.last() != Some(&Kind::Close)) =>
            {
                return self.number(self.rest, false);
            }
            _ if CURRENCIES.contains(&next) => {
                let amount = after.strip_prefix(' ').filter(|_| self.spaced).unwrap_or(after);
                return if literal::starts(amount) {
                    self.number(amount, true)
                } else {
                    self.rest = after
                };
            }
            _ if self.closing_quote == Some(next) => {
                return (self.rest, self.closing_quote) = (after, None);
            }
            '`' | '"' | '“' | '‘' | '\'' if self.spaced || !self.follows_value() => {
                let closing = [('“', '”'), ('‘', '’')]
                    .iter()
                    .find(|pair| pair.0 == next)
                    .map_or(next, |pair| pair.1);
                if next != '\'' || self.spaced {
                    self.closing_quote.get_or_insert(closing);
                }
                return self.rest = after;
            }
            '’' => return self.rest = after,
            '²' | '³' if self.follows_value() => {
                let value = Some(whole(if next == '²' { 2 } else { 3 }));
                let exponent = Kind::Number(Literal { value, ..Literal::default() });
                return self.push_all(&[Kind::Operator(Power), exponent], after);
            }
            'x' | 'X' if self.is_times(after) => Kind::Operator(Multiply),
            _ if next.is_alphanumeric() || next == '_' => return self.word(),
            '\\' => return self.latex(after),
            '}' => return self.close_brace(after),
            '^' if after.starts_with('{') => {
                self.braces.push(Brace::Exponent);
                return self.push_all(
                    &[Kind::Operator(Power), Kind::Open],
                    after.get(1..).unwrap_or_default(),
                );
            }
            '*' if stars.is_some() => {
                let rest = stars.unwrap_or(after);
                let is_power = self.follows_value()
                    && self.spaced == rest.starts_with(' ')
                    && starts_operand(rest);
                return if is_power {
                    self.push(Kind::Operator(Power), rest)
                } else {
                    self.rest = rest
                };
            }
            '/' | '-' if letter_follows && !self.spaced && self.follows_quantity() => {
                let rest = after_name(after);
                let unit = after.strip_suffix(rest).unwrap_or_default();
                let is_variable =
                    unit.len() == 1 && !(next == '/' && self.last() == Some(&Kind::Word));
                return self.push(if is_variable { Kind::Symbol } else { Kind::Word }, rest);
            }

            '-' | '−' | '–' if self.is_sign(after) => Kind::Negate,
            '-' | '−' | '–' => Kind::Operator(Subtract),
            '+' => Kind::Operator(Add),
            '*' | '×' | '·' | '⋅' | '∗' => Kind::Operator(Multiply),
            '/' | '÷' => Kind::Operator(Divide),
            '^' => Kind::Operator(Power),
            '=' => Kind::Relation(Relation::Equal),
            '≈' | '≃' => Kind::Relation(Relation::About),
            '≠' => Kind::Relation(Relation::Unequal),
            '<' => Kind::Relation(Relation::Less),
            '≤' => Kind::Relation(Relation::AtMost),
            '>' => Kind::Relation(Relation::Greater),
            '≥' => Kind::Relation(Relation::AtLeast),
            '~' if self.soften_equality() => return self.rest = after,
            '(' => return self.open(after),
            ')' => Kind::Close,
            '¢' | '°' => Kind::Word,
            '.' if self.last() == Some(&Kind::Word) && self.is_abbreviation(after) => {
                return self.rest = after;
            }
            '!' if after.starts_with(['(', '[']) => Kind::Name,
            '.' | '!' | '?' if !after.starts_with(char::is_alphanumeric) => Kind::End,
            '.' | ',' | ';' | ':' | '—' | '→' | '⇒' | '…' | '✓' | '✔' | '✅' => {
                Kind::Pause
            }
            _ => Kind::Symbol,
        };
        self.push(kind, after);
    }

    fn compound_sign(&self) -> Option<(Kind, &'a str)> {
        let kind = match self.rest.get(..2)? {
            "->" | "=>" => Kind::Pause,
            "<=" => Kind::Relation(Relation::AtMost),
            ">=" => Kind::Relation(Relation::AtLeast),
            "~=" => Kind::Relation(Relation::About),
            "==" | "!=" | "+=" | "-=" | "*=" | "/=" | "^=" | ":=" | "//" | "<<" | ">>" | "++"
            | "--" | ".." | "::" => Kind::Symbol,
            _ => return None,
        };
        Some((kind, self.rest.get(2..)?))
    }

    /// `3 x 4` and `3x4` multiply; `3x - 4` and `3 x -4` may be algebra.
    fn is_times(&self, after: &str) -> bool {
        let is_hex = !self.spaced && self.tokens.last().is_some_and(|token| token.text == "0");
        let is_coefficient = !self.spaced && after.starts_with(" (");
        let signed = after.trim_start_matches(' ').starts_with(['-', '−'])
            && !(self.spaced && after.starts_with(' '));
        self.follows_quantity() && starts_operand(after) && !is_hex && !is_coefficient && !signed
    }

    fn is_sign(&self, after: &str) -> bool {
        match self.last() {
            None | Some(Kind::Operator(_) | Kind::Negate | Kind::Relation(_) | Kind::Open) => true,
            Some(Kind::Pause | Kind::End) => !after.starts_with(' '),
            Some(Kind::Word) => {
                let is_operand = |token: &Token<'_>| token.text.len() == 1;
                let introduced = self
                    .tokens
                    .last()
                    .is_some_and(|word| word.is_one_of(super::context::CONNECTIVES));
                let ends_operand =
                    self.follows_quantity() || self.tokens.last().is_some_and(is_operand);
                self.spaced && !after.starts_with(' ') && (introduced || !ends_operand)
            }
            _ => false,
        }
    }

    fn is_abbreviation(&self, after: &str) -> bool {
        let next = after.trim_start_matches(' ');
        self.follows_quantity()
            && next.starts_with(|c: char| c.is_lowercase() || "=+*/×".contains(c))
    }

    fn soften_equality(&mut self) -> bool {
        let equality =
            self.tokens.last_mut().filter(|token| token.kind == Kind::Relation(Relation::Equal));
        equality.map(|token| token.kind = Kind::Relation(Relation::About)).is_some()
    }

    fn number(&mut self, digits: &'a str, money: bool) {
        let is_division = |token: &Token<'_>| {
            token.kind == Kind::Operator(Divide) && (token.spaced || token.text != "/")
        };
        let ordinal = digits.trim_start_matches(|c: char| c.is_ascii_digit());
        if let Some(rest) =
            ["st ", "nd ", "rd ", "th "].iter().find_map(|suffix| ordinal.strip_prefix(suffix))
        {
            self.push(Kind::Word, rest);
            return self.spaced = true;
        }
        let Some((literal, rest)) = literal::read(
            digits,
            self.groups_fractions && self.tokens.last().is_some_and(is_division),
        ) else {
            let rest =
                digits.trim_start_matches(|c: char| c.is_alphanumeric() || ".,:_{}".contains(c));
            return self.push(Kind::Name, rest);
        };
        if !self.spaced && self.last() == Some(&Kind::Close) {
            self.push(Kind::Operator(Multiply), self.rest);
        }
        self.push(Kind::Number(Literal { money, ..literal }), rest);
    }

    fn open(&mut self, after: &'a str) {
        // A remark such as `3 (apples) + 4` is a unit.
        let remark = after.trim_start_matches(|c: char| c.is_alphabetic() || " '’".contains(c));
        if let Some(rest) = remark.strip_prefix(')')
            && self.spaced
            && after.len() - remark.len() > 2
        {
            return self.push(Kind::Word, rest);
        }
        if !self.spaced && self.follows_value() {
            self.push(Kind::Operator(Multiply), self.rest);
        }
        self.push(Kind::Open, after);
    }

    fn word(&mut self) {
        let rest = after_name(self.rest);
        let word = self.rest.strip_suffix(rest).unwrap_or_default();
        if rest.starts_with("://") {
            return self.push(Kind::Name, rest.trim_start_matches(|c: char| !c.is_whitespace()));
        }
        if listed(word, "about approximately approx roughly around") && self.soften_equality() {
            return self.rest = rest;
        }
        let operand =
            rest.strip_prefix(" by").filter(|_| listed(word, "divided multiplied")).unwrap_or(rest);
        let kind = match word {
            _ if !self.follows_quantity() || !starts_operand(operand) => None,
            "plus" => Some(Kind::Operator(Add)),
            "minus" => Some(Kind::Operator(Subtract)),
            "times" | "multiplied" => Some(Kind::Operator(Multiply)),
            "divided" => Some(Kind::Operator(Divide)),
            "of" if self.follows_share() => Some(Kind::Operator(Multiply)),
            "equals" if self.follows_value() => Some(Kind::Relation(Relation::Equal)),
            _ => None,
        };
        if let Some(kind) = kind {
            return self.push(kind, operand);
        }
        let is_name = word.contains(|c: char| c.is_ascii_digit() || c == '_' || c == '.')
            || rest.starts_with('(');
        self.push(if is_name { Kind::Name } else { Kind::Word }, rest);
    }

    /// After `20%`, `0.2` or `1/5`, "of" multiplies.
    fn follows_share(&self) -> bool {
        match self.tokens.as_slice() {
            [.., slash, last] if slash.kind == Kind::Operator(Divide) && !slash.spaced => {
                last.literal().is_some()
            }
            [.., last] => last
                .literal()
                .is_some_and(|n| n.percent || n.value.as_ref().is_some_and(|v| !v.is_integer())),
            [] => false,
        }
    }

    fn latex(&mut self, after: &'a str) {
        let rest = after.trim_start_matches(|c: char| c.is_ascii_alphabetic());
        let kind = match (after.strip_suffix(rest).unwrap_or_default(), rest.strip_prefix('{')) {
            ("", _) => {
                return self.rest =
                    after.strip_prefix(['(', ')', '[', ']', ',', ';', '!']).unwrap_or(after);
            }
            ("left" | "right" | "quad", _) => return self.rest = rest,
            ("frac" | "dfrac" | "tfrac", Some(inside)) => {
                self.braces.push(Brace::Numerator);
                return self.push_all(&[Kind::Open, Kind::Open], inside);
            }
            ("text" | "textbf" | "mathrm" | "mathbf" | "boxed", Some(inside)) => {
                self.braces.push(Brace::Style);
                return self.rest = inside;
            }
            ("times" | "cdot", _) => Kind::Operator(Multiply),
            ("div", _) => Kind::Operator(Divide),
            ("approx", _) => Kind::Relation(Relation::About),
            ("ne" | "neq", _) => Kind::Relation(Relation::Unequal),
            ("le" | "leq", _) => Kind::Relation(Relation::AtMost),
            ("ge" | "geq", _) => Kind::Relation(Relation::AtLeast),
            _ => Kind::Symbol,
        };
        self.push(kind, rest);
    }

    fn close_brace(&mut self, after: &'a str) {
        match (self.braces.pop(), after.strip_prefix('{')) {
            (Some(Brace::Numerator), Some(inside)) => {
                self.braces.push(Brace::Denominator);
                self.push_all(&[Kind::Close, Kind::Operator(Divide), Kind::Open], inside);
            }
            (Some(Brace::Denominator), _) => self.push_all(&[Kind::Close, Kind::Close], after),
            (Some(Brace::Exponent), _) => self.push(Kind::Close, after),
            (Some(Brace::Style), _) => self.rest = after,
            _ => self.push(Kind::Symbol, after),
        }
    }
}
