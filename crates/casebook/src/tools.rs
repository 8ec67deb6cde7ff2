//! The tools, one to a file, and the arguments that several of them share.

mod breakpoints;
pub(crate) mod chain;
mod debug;
mod inspect;
mod note;
mod probe;
mod recall;
mod resume;
mod sessions;
mod shared;
mod step;
mod think;
mod trace;

use crate::arguments::suggestion;
use crate::dropins::{self, DropIn};
use crate::failure::{Failure, Outcome};
use crate::tool::{About, Definition};

/// Every tool, in the order in which they are listed.
pub(crate) fn all() -> Vec<Definition> {
    vec![
        Definition::of::<debug::Debug>(),
        Definition::of::<step::Step>(),
        Definition::of::<inspect::Inspect>(),
        Definition::of::<breakpoints::Breakpoints>(),
        Definition::of::<probe::Probe>(),
        Definition::of::<trace::Trace>(),
        Definition::of::<think::Think>(),
        Definition::of::<chain::Chain>(),
        Definition::of::<note::Note>(),
        Definition::of::<resume::Resume>(),
        Definition::of::<recall::Recall>(),
        Definition::of::<sessions::Sessions>(),
    ]
}

pub(crate) fn about(name: &str) -> Option<About> {
    static ALL: std::sync::LazyLock<Vec<About>> =
        std::sync::LazyLock::new(|| all().iter().map(|tool| tool.about).collect());
    ALL.iter().find(|about| about.name == name).copied()
}

pub(crate) fn find<'a>(tools: &'a [Definition], name: &str) -> Outcome<&'a Definition> {
    tools.iter().find(|tool| tool.about.name == name).ok_or_else(|| {
        let names: Vec<_> = tools.iter().map(|tool| tool.about.name).collect();
        unknown("tool", name, &names)
    })
}

/// What a server offers.
pub(crate) struct Offer {
    pub(crate) tools: Vec<Definition>,
    pub(crate) drop_ins: Vec<Box<dyn DropIn>>,
}

/// The named sets; by default, all of casebook's own.
pub(crate) fn pick(mut tools: Vec<Definition>, sets: Option<&[&String]>) -> Outcome<Offer> {
    let Some(sets) = sets else { return Ok(Offer { tools, drop_ins: Vec::new() }) };
    let sets: Vec<_> = sets.iter().map(|set| set.trim().to_lowercase()).collect();
    let is_picked = |own: &str| sets.iter().any(|set| set == own);
    let mut known: Vec<_> = tools.iter().filter_map(|tool| tool.about.set).collect();
    known.dedup();
    let has_own = known.iter().any(|own| is_picked(own));
    known.extend(dropins::SETS.iter().map(|(name, _)| name));
    if let Some(set) = sets.iter().find(|set| !known.contains(&set.as_str())) {
        return Err(unknown("tool set", set, &known));
    }
    tools.retain(|tool| tool.about.set.map_or(has_own, is_picked));
    let drop_ins = dropins::SETS.iter().filter(|(name, _)| is_picked(name)).map(|(_, make)| make());
    Ok(Offer { tools, drop_ins: drop_ins.collect() })
}

fn unknown(what: &str, name: &str, known: &[&str]) -> Failure {
    let shown = core_store::shorten(name, 80);
    Failure::new(format!(
        "unknown {what} `{shown}`{}; there are: {}",
        suggestion(name, known),
        known.join(", ")
    ))
}
