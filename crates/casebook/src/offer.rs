//! Which of casebook's own tools, and which drop-in sets, a server offers.

use crate::dropins::{self, DropIn};
use crate::failure::Outcome;
use crate::tool::Definition;
use crate::tools::unknown;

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
