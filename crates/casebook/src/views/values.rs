//! Variables and expressions.

use core_store::shorten;
use debug_ops::{Change, Variable};
use serde::Serialize;
use serde_json::{Value, json};

use super::{is_false, with};
use crate::reply::{More, Room, Text};

#[derive(Serialize)]
pub(super) struct ValueView {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    type_name: Option<String>,
    #[serde(skip_serializing_if = "is_false")]
    changed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    was: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    children: Vec<ValueView>,
    /// Children of a nested value that are not listed; inspecting that value lists them.
    #[serde(skip_serializing_if = "Option::is_none")]
    unlisted: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    more: Option<More>,
}

impl ValueView {
    /// A variable with as many of its children as fit in `budget`, which is used up.
    fn new(room: &Room, variable: &Variable, budget: &mut usize) -> Self {
        let text = shorten(&variable.value, room.percent(4).max(40)).into_owned();
        let was = match &variable.change {
            Some(Change::From(old)) => Some(shorten(old, room.percent(1).max(20)).into_owned()),
            _ => None,
        };
        let name = shorten(&variable.name, room.percent(2).max(40)).into_owned();
        *budget = budget
            .saturating_sub(name.len() + text.len() + was.as_ref().map_or(0, String::len) + 10);
        let children = Self::list(room, &variable.children, budget);
        let listed = variable.offset + children.len() as u64;
        Self {
            name,
            value: (!variable.failed).then(|| text.clone()),
            error: variable.failed.then_some(text),
            type_name: variable.type_name.as_deref().map(|name| shorten(name, 60).into_owned()),
            changed: variable.change.is_some(),
            was,
            children,
            unlisted: variable
                .length
                .map(|length| length.saturating_sub(listed))
                .filter(|rest| *rest > 0),
            more: None,
        }
    }

    /// The first of `variables` that fit in `budget`.
    pub(super) fn list(room: &Room, variables: &[Variable], budget: &mut usize) -> Vec<Self> {
        variables
            .iter()
            .map_while(|one| (*budget > 0).then(|| Self::new(room, one, budget)))
            .collect()
    }

    /// The value of an expression, with the call for its next page. `again` repeats the request.
    pub(super) fn expression(
        room: &Room,
        variable: &Variable,
        always_expand: bool,
        mut budget: usize,
        again: &Value,
    ) -> Self {
        let more = |shown: u64, what| {
            let offset = variable.offset + shown;
            let arguments = with(json!({"expressions": [variable.name], "offset": offset}), again);
            room.more(
                variable.length.unwrap_or(0).saturating_sub(offset),
                what,
                "inspect",
                &arguments,
            )
        };
        let is_text = variable.reference == 0 && variable.length.is_some();
        let page = &variable.value[..variable.value.floor_char_boundary(budget.max(8))];
        let mut view = Self::new(room, variable, &mut budget);
        view.unlisted = None;
        if is_text {
            view.value = Some(page.to_owned());
            view.more = more(page.chars().count() as u64, "more characters");
            return view;
        }
        let shows = |child: &Variable| {
            view.value.as_ref().is_some_and(|value| value.contains(&child.value))
        };
        let says_it_all = variable.length == Some(variable.children.len() as u64)
            && variable.children.iter().all(shows);
        if says_it_all && !always_expand {
            view.children.clear();
        } else {
            view.more = more(view.children.len() as u64, "more items");
        }
        view
    }

    pub(super) fn write(&self, text: &mut Text, indent: usize) {
        let mut line = match (&self.value, &self.error) {
            (Some(value), _) if value.is_empty() => format!("{}: no value", self.name),
            (Some(value), _) => format!("{} = {value}", self.name),
            (_, error) => format!("{}: error: {}", self.name, error.as_deref().unwrap_or_default()),
        };
        line.extend(self.was.iter().map(|was| format!("  (was {was})")));
        match self.changed {
            true => text.line(indent.saturating_sub(2), format!("* {line}")),
            false => text.line(indent, line),
        }
        self.children.iter().for_each(|child| child.write(text, indent + 2));
        self.unlisted.inspect(|rest| text.line(indent + 2, format!("… {rest} more inside")));
        text.more(indent + 2, self.more.as_ref());
    }
}

/// A page of a list of variables, and the note of what follows it. `again` repeats the request.
pub(super) fn page(
    room: &Room,
    list: &Variable,
    mut budget: usize,
    again: &Value,
) -> (Vec<ValueView>, Option<More>) {
    let shown = ValueView::list(room, &list.children, &mut budget);
    let offset = list.offset + shown.len() as u64;
    let rest = list.length.unwrap_or(0).saturating_sub(offset);
    (
        shown,
        room.more(
            rest,
            "more variables",
            "inspect",
            &with(again.clone(), &json!({"offset": offset})),
        ),
    )
}

pub(super) fn write_all(text: &mut Text, title: &str, values: &[ValueView], more: Option<&More>) {
    text.line(
        0,
        format!("{title}:{}", if values.is_empty() && more.is_none() { " none" } else { "" }),
    );
    values.iter().for_each(|value| value.write(text, 2));
    text.more(2, more);
}
