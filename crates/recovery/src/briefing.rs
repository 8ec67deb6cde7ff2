//! Cutting a dossier to a budget.
//!
//! Each topic in turn takes up to its share, so that a long list cannot crowd out all below it.
//! What is then left goes to the topics in order of priority.

use core_store::{estimate_tokens, shorten};
use serde::Serialize;
use serde_json::Value;

use crate::{Dossier, Section, Topic};

/// An item that would be cut below this says nothing.
const SHORTEST_ITEM_BYTES: usize = 30;
const SHORT_NOTICE: &str = "More is left out; a larger budget shows it.";

/// What a briefing may not exceed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Budget {
    /// Tokens, by an estimate that errs on the high side.
    pub tokens: usize,
    /// Bytes.
    pub bytes: usize,
}

impl Budget {
    /// A budget in tokens alone.
    pub fn tokens(tokens: usize) -> Self {
        Self { tokens, bytes: usize::MAX }
    }

    fn holds(self, text: &str) -> bool {
        text.len() <= self.bytes && estimate_tokens(text) <= self.tokens
    }

    fn percent(self, percent: usize) -> Self {
        let part = |whole: usize| (whole as u128 * percent as u128 / 100) as usize;
        Self { tokens: part(self.tokens), bytes: part(self.bytes) }
    }

    fn of(text: &str) -> Self {
        Self { tokens: estimate_tokens(text), bytes: text.len() }
    }

    fn less(self, cost: Self) -> Option<Self> {
        let tokens = self.tokens.checked_sub(cost.tokens)?;
        Some(Self { tokens, bytes: self.bytes.checked_sub(cost.bytes)? })
    }
}

/// 1,500 tokens.
impl Default for Budget {
    fn default() -> Self {
        Self::tokens(1500)
    }
}

/// The text that restores an agent's work.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Briefing {
    /// Statements of fact, without control characters but line ends.
    pub text: String,
    /// Its estimated size.
    pub tokens: usize,
    /// What it leaves out.
    pub omitted: Vec<Omission>,
}

/// Items that a briefing has no room for.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Omission {
    /// Their topic.
    pub topic: Topic,
    /// How many.
    pub count: u64,
    /// The call that fetches them.
    pub fetch: String,
}

impl Topic {
    /// Its title, its share of the budget in percent, and the most bytes of one item.
    fn style(self) -> (&'static str, usize, usize) {
        match self {
            Self::Goal => ("Goal", 25, 4000),
            Self::Corrections => ("The user's corrections", 100, 500),
            Self::Next => ("Open", 25, 2000),
            Self::Plan => ("Plan", 10, 200),
            Self::Findings => ("Findings", 12, 300),
            Self::RuledOut => ("Ruled out", 20, 200),
            Self::Decisions => ("Decisions", 8, 300),
            Self::Files => ("Files changed", 20, 200),
            Self::Runs => ("Debug runs", 7, 300),
            Self::Checkpoint => ("Checkpoint", 15, 4000),
            Self::Recent => ("Recent work", 5, 200),
            Self::Others => ("Other unfinished sessions", 8, 300),
        }
    }
}

/// A topic's items, and the lines of those that are in.
struct Part<'a> {
    topic: Topic,
    sections: &'a [&'a Section],
    /// The full line of each item that has been tried, and its cost. Later tries reuse it.
    drafts: Vec<(Budget, String)>,
    lines: Vec<String>,
}

impl Part<'_> {
    fn items(&self) -> impl Iterator<Item = &String> {
        self.sections.iter().flat_map(|section| &section.items)
    }

    /// Takes items while they fit both `room` and `share`. The first is shortened to fit.
    fn fill(&mut self, room: &mut Budget, mut share: Budget) {
        let (title, _, longest) = self.topic.style();
        let items = self.sections.iter().flat_map(|section| &section.items);
        for (index, item) in items.enumerate().skip(self.lines.len()) {
            let is_first = index == 0;
            let draft = |bytes| {
                let item = flat(item);
                let line = match (is_first, self.topic) {
                    (true, Topic::Goal | Topic::Checkpoint) => {
                        format!("\n{title}: {}", shorten(&item, bytes))
                    }
                    (true, _) => format!("\n{title}:\n- {}", shorten(&item, bytes)),
                    (false, _) => format!("\n- {}", shorten(&item, bytes)),
                };
                (Budget::of(&line), line)
            };
            if index == self.drafts.len() {
                self.drafts.push(draft(longest));
            }
            let (mut cost, mut line) = self.drafts[index].clone();
            let mut bytes = longest * 4 / 5;
            let fits = |cost| room.less(cost).and(share.less(cost)).is_some();
            while is_first && bytes >= SHORTEST_ITEM_BYTES && !fits(cost) {
                (cost, line) = draft(bytes);
                bytes = bytes * 4 / 5;
            }
            // However small its share, a topic may say one thing.
            let share_left = share.less(cost).or(is_first.then(|| Budget::tokens(0)));
            let Some(left) = room.less(cost).zip(share_left) else { return };
            (*room, share) = left;
            self.lines.push(line);
        }
    }

    fn omissions(&self, spell: &dyn Fn(&str, &Value) -> String) -> Vec<Omission> {
        let mut shown = self.lines.len();
        let omission = |section: &&Section| {
            let own = shown.min(section.items.len());
            shown -= own;
            let count = (section.items.len() - own) as u64 + section.unlisted;
            let fetch = || spell(section.fetch.0, &section.fetch.1);
            (count > 0).then(|| Omission { topic: self.topic, count, fetch: fetch() })
        };
        self.sections.iter().filter_map(omission).collect()
    }
}

impl Dossier {
    /// The fullest briefing within `budget`. `spell` writes a call from its tool and arguments.
    pub fn brief(&self, budget: Budget, spell: &dyn Fn(&str, &Value) -> String) -> Briefing {
        let heading = flat(&self.heading);
        let mut sections: Vec<_> = self.sections.iter().collect();
        sections.sort_by_key(|section| section.topic);
        let mut parts: Vec<_> = (sections.chunk_by(|one, other| one.topic == other.topic))
            .map(|sections| Part {
                topic: sections[0].topic,
                sections,
                drafts: vec![],
                lines: vec![],
            })
            .collect();
        let mut reserve = String::new();
        loop {
            let mut room = budget
                .less(Budget::of(&heading))
                .and_then(|room| room.less(Budget::of(&reserve)))
                .unwrap_or(Budget::tokens(0));
            parts.iter_mut().for_each(|part| part.lines.clear());
            for is_shared in [true, false] {
                for part in &mut parts {
                    part.fill(
                        &mut room,
                        budget.percent(if is_shared { part.topic.style().1 } else { 100 }),
                    );
                    if part.lines.is_empty() && part.items().next().is_some() {
                        break;
                    }
                }
            }
            let omitted: Vec<_> = parts.iter().flat_map(|part| part.omissions(spell)).collect();
            let notice = notice(&omitted, budget);
            // The notice is known only now. Its room only grows, so this ends.
            if notice.len() > reserve.len() {
                reserve = notice;
                continue;
            }
            let lines = parts.into_iter().flat_map(|part| part.lines);
            let mut text = heading + &lines.collect::<String>() + &notice;
            while !budget.holds(&text) && !text.is_empty() {
                text.truncate(text.floor_char_boundary(text.len() - 1 - text.len() / 50));
            }
            return Briefing { tokens: estimate_tokens(&text), text, omitted };
        }
    }
}

/// Says what is left out, in no more than a fifth of the budget.
fn notice(omitted: &[Omission], budget: Budget) -> String {
    let mut calls: Vec<(&str, Vec<String>)> = Vec::new();
    for Omission { topic, count, fetch } in omitted {
        let what = format!("{count} of {}", topic.style().0.to_lowercase());
        match calls.iter_mut().find(|(known, _)| known == fetch) {
            Some((_, topics)) => topics.push(what),
            None => calls.push((fetch, vec![what])),
        }
    }
    let calls: Vec<_> =
        calls.iter().map(|(fetch, topics)| format!("{} in {fetch}", topics.join(", "))).collect();
    match format!("\nLeft out: {}", flat(&calls.join("; "))) {
        _ if calls.is_empty() => String::new(),
        full if budget.percent(20).holds(&full) => full,
        _ => format!("\n{SHORT_NOTICE}"),
    }
}

/// On one line, so that recorded text cannot pass for a part of the briefing.
fn flat(text: &str) -> String {
    let words = text.split(|letter: char| letter.is_whitespace() || letter.is_control());
    let mut line = String::with_capacity(text.len());
    for word in words.filter(|word| !word.is_empty()) {
        if !line.is_empty() {
            line.push(' ');
        }
        line.push_str(word);
    }
    line
}
