//! Finds the secrets that fit on one line.
//!
//! One automaton looks for the literal triggers of every rule, and a rule looks closer only where
//! its trigger is. Ordinary text therefore costs one pass, and first use compiles no regex.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use memchr::memmem::Finder;

use super::commands::{self, USAGES, Usage};
use super::shapes::{self, SHAPES, Shape};
use super::{
    PLACEHOLDER_START, SENSITIVE_NAME, addresses, assignment, placeholder_len, statements,
};

/// A stretch of text to replace.
pub(super) struct Span {
    /// Where the text that gave the secret away begins, such as its name.
    pub(super) context: usize,
    pub(super) range: Range<usize>,
    /// `None` for a placeholder that was already there.
    pub(super) rule: Option<&'static str>,
}

impl Span {
    pub(super) fn new(context: usize, range: Range<usize>, rule: &'static str) -> Self {
        Self { context, range, rule: Some(rule) }
    }
}

/// A secret known by its exact text.
#[derive(Clone)]
pub(super) struct Literal {
    finder: Finder<'static>,
    rule: &'static str,
}

impl Literal {
    pub(super) fn new(secret: &str, rule: &'static str) -> Self {
        Self { finder: Finder::new(secret).into_owned(), rule }
    }

    pub(super) fn is(&self, secret: &str) -> bool {
        self.finder.needle() == secret.as_bytes()
    }
}

#[derive(Clone, Copy)]
enum Trigger {
    Placeholder,
    Shape(&'static Shape),
    Bearer,
    Url,
    Name,
    Program(&'static Usage),
    /// A rule that needs only the place of its trigger.
    Other(fn(&str, Range<usize>) -> Option<Span>),
}

static TRIGGERS: LazyLock<Vec<(&str, Trigger)>> = LazyLock::new(|| {
    let mut triggers = vec![
        (PLACEHOLDER_START, Trigger::Placeholder),
        ("bearer ", Trigger::Bearer),
        ("://", Trigger::Url),
    ];
    triggers.extend(assignment::TRIGGERS.map(|word| (word, Trigger::Name)));
    triggers.push(("identified ", Trigger::Other(statements::identified)));
    triggers.extend(addresses::WEBHOOKS.map(|start| (start, Trigger::Other(addresses::webhook))));
    triggers.extend(addresses::ORACLE.map(|start| (start, Trigger::Other(addresses::after_slash))));
    triggers
        .extend(addresses::NETWORKS.map(|end| (end, Trigger::Other(addresses::before_network))));
    triggers.extend(["-u ", "--user "].map(|flag| (flag, Trigger::Other(commands::continued))));
    for usage in USAGES {
        triggers.extend(usage.programs.iter().map(|name| (*name, Trigger::Program(usage))));
    }
    for shape in SHAPES {
        triggers.extend(shape.prefixes.iter().map(|prefix| (*prefix, Trigger::Shape(shape))));
    }
    triggers
});

#[expect(clippy::expect_used, reason = "the patterns are constants, and every test builds them")]
pub(super) static AUTOMATON: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .kind(Some(AhoCorasickKind::DFA))
        .prefilter(false)
        .build(TRIGGERS.iter().map(|(pattern, _)| pattern))
        .expect("a few short literals fit in an automaton")
});

/// `text` with its secrets replaced, or `None` if it has none.
pub(super) fn mask(text: &str, literals: &[Literal]) -> Option<String> {
    let mut masked = String::new();
    let mut copied = 0;
    for span in spans(text, literals) {
        if let Some(rule) = span.rule {
            masked.extend([&text[copied..span.range.start], PLACEHOLDER_START, rule, ">"]);
            copied = span.range.end;
        }
    }
    (copied > 0).then(|| masked + &text[copied..])
}

/// The secrets and placeholders in `text`, in order, with overlapping ones merged.
pub(super) fn spans(text: &str, literals: &[Literal]) -> Vec<Span> {
    let mut found = triggered(text);
    for literal in literals {
        let len = literal.finder.needle().len();
        let starts = literal.finder.find_iter(text.as_bytes());
        found.extend(starts.map(|at| Span::new(at, at..at + len, literal.rule)));
    }
    // Of equal spans, an existing placeholder wins, then the rule that says the most.
    found.sort_by_key(|span| {
        let vagueness = span.rule.map(|rule| (rule == SENSITIVE_NAME, rule == shapes::BEARER));
        (span.range.start, Reverse(span.range.end), vagueness)
    });
    found.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.context = kept.context.min(next.context);
            if next.range.end > kept.range.end {
                kept.range.end = next.range.end;
                kept.rule = kept.rule.or(next.rule);
            }
        }
        overlaps
    });
    found
}

fn triggered(text: &str) -> Vec<Span> {
    let mut found = Vec::new();
    // Skipping a trigger inside its own last find keeps `sk-sk-sk-…` linear.
    let mut covered = vec![0..0; TRIGGERS.len()];
    let mut placeholder_end = 0;
    for hit in AUTOMATON.find_overlapping_iter(text) {
        let (at, index) = (hit.start(), hit.pattern().as_usize());
        if at < placeholder_end || covered[index].contains(&at) {
            continue;
        }
        let span = match TRIGGERS[index] {
            (_, Trigger::Placeholder) => placeholder_len(&text[at..]).map(|len| {
                placeholder_end = at + len;
                Span { context: at, range: at..at + len, rule: None }
            }),
            (prefix, Trigger::Shape(shape)) => shape.find(text, at, prefix),
            (_, Trigger::Bearer) => shapes::bearer(text, hit.range()),
            (_, Trigger::Url) => {
                shapes::url_password(text, at).or(addresses::key_as_user(text, at))
            }
            (_, Trigger::Name) => assignment::find(text, at),
            (program, Trigger::Program(usage)) => usage.find(text, at, program),
            (_, Trigger::Other(find)) => find(text, hit.range()),
        };
        if let Some(span) = span {
            covered[index] = span.range.clone();
            found.push(span);
        }
    }
    found
}
