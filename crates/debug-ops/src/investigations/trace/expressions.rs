//! Tells a trace's expressions from the variables among which observers report them.

use super::Traced;
use crate::{Variable, shorten};

/// Takes the expressions out of the calls' arguments, and leaves out their failures until they have
/// had a value: most have none before some line has run.
pub(super) fn settle(traced: &mut Traced) {
    let asked = &traced.trace.expressions;
    let shown = traced.calls.iter_mut().find(|call| Some(call.number) == traced.shown);
    let mut parameters = None;
    if let Some(call) = shown.filter(|_| !asked.is_empty() && !traced.lines.is_empty()) {
        let first = call.arguments.len().saturating_sub(asked.len());
        if call.arguments[first..].iter().map(|one| &one.name).eq(asked) {
            traced.at_start = call.arguments.split_off(first);
        }
        parameters = Some(call.arguments.iter().map(|one| one.name.clone()).collect::<Vec<_>>());
    }
    for text in asked {
        let is_parameter = match &parameters {
            Some(parameters) => parameters.contains(text),
            None => text.chars().all(|letter| letter.is_alphanumeric() || letter == '_'),
        };
        for call in &mut traced.calls {
            let mut is_kept = is_parameter;
            call.arguments
                .retain(|one| one.name != *text || (std::mem::take(&mut is_kept) && !one.failed));
        }
        let mut history = History::default();
        traced.at_start.retain(|one| one.name != *text || history.is_news(one));
        for line in &mut traced.lines {
            line.changes.retain(|one| one.name != *text || history.is_news(one));
        }
        if !history.had_value && !traced.lines.is_empty() {
            let reason = history.error.unwrap_or_else(|| "it was not evaluated".into());
            let note = format!("`{}` never had a value: {reason}", shorten(text, 100));
            traced.course.notes.push(note);
        }
    }
}

#[derive(Default)]
struct History {
    had_value: bool,
    has_value: bool,
    error: Option<String>,
}

impl History {
    fn is_news(&mut self, value: &Variable) -> bool {
        let is_news = self.has_value || !value.failed;
        self.has_value = !value.failed;
        self.had_value |= self.has_value;
        if value.failed {
            self.error = Some(value.value.clone());
        }
        is_news
    }
}
