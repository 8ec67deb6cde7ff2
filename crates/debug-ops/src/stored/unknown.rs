//! Evidence that a later version stored in a form that this one cannot read.

use core_store::{Record, Verdict};
use serde::Deserialize;

use crate::{Evidence, Observation, Recipe, Result, Target, shorten};

/// What is shown in place of `record`. It has no verdict to cite, and is never stored.
pub(super) fn stand_in(record: &Record, reason: &str) -> Result<Evidence> {
    let stored = &record.value;
    let text = |name: &str| stored[name].as_str().map(str::to_owned);
    // The list of the variants that were expected is of no use to a reader.
    let reason = shorten(reason.split(", expected").next().unwrap_or(reason), 80);
    let mut summary =
        format!("this version of casebook cannot read its kind ({reason}); upgrade to use it");
    if let Some(own) = text("summary") {
        summary += &format!(". It was stored as: {own}");
    }
    Ok(Evidence {
        id: record.key.parse()?,
        at: Deserialize::deserialize(&stored["at"]).unwrap_or(record.updated_at),
        run: Deserialize::deserialize(&stored["run"]).unwrap_or_default(),
        summary,
        verdict: Some(Verdict::Unchecked),
        expectation: text("expectation"),
        recipe: Recipe::deserialize(&stored["recipe"])
            .unwrap_or_else(|_| Recipe::new(Target::program("(unknown)"))),
        observation: Observation::Unknown,
        output: text("output").unwrap_or_default(),
        sources: Vec::new(),
        folders: None,
        test_set: None,
    })
}
