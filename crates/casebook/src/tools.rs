//! The tools, one to a file, and the arguments that several of them share.

mod breakpoints;
pub(crate) mod chain;
mod debug;
mod inspect;
mod note;
mod outlasting;
mod probe;
mod recall;
mod resume;
mod sessions;
mod shared;
mod step;
mod think;
mod trace;
mod why;

use crate::arguments::suggestion;
use crate::failure::{Failure, Outcome};
use crate::tool::Definition;

/// Every tool, in the order in which they are listed.
pub(crate) fn all() -> Vec<Definition> {
    vec![
        Definition::of::<debug::Debug>(),
        Definition::of::<step::Step>(),
        Definition::of::<inspect::Inspect>(),
        Definition::of::<breakpoints::Breakpoints>(),
        Definition::of::<probe::Probe>(),
        Definition::of::<trace::Trace>(),
        Definition::of::<why::Why>(),
        Definition::of::<think::Think>(),
        Definition::of::<chain::Chain>(),
        Definition::of::<note::Note>(),
        Definition::of::<resume::Resume>(),
        Definition::of::<recall::Recall>(),
        Definition::of::<sessions::Sessions>(),
    ]
}

pub(crate) fn find<'a>(tools: &'a [Definition], name: &str) -> Outcome<&'a Definition> {
    tools.iter().find(|tool| tool.about.name == name).ok_or_else(|| {
        let names: Vec<_> = tools.iter().map(|tool| tool.about.name).collect();
        unknown("tool", name, &names)
    })
}

pub(crate) fn unknown(what: &str, name: &str, known: &[&str]) -> Failure {
    let shown = core_store::shorten(name, 80);
    Failure::new(format!(
        "unknown {what} `{shown}`{}; there are: {}",
        suggestion(name, known),
        known.join(", ")
    ))
}
