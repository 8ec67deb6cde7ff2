//! A session's story for a person: a web page, or Markdown for a pull request.

mod data;
mod markdown;
mod page;
mod text;

use chain_runs::State;
use manager::{Ground, Story};
use thoughts::{Standing, StepId};

pub(crate) use markdown::markdown;
pub(crate) use page::page;

/// Near the start of every report, in either format.
pub(crate) const MARK: &str = "<!-- casebook report -->";

/// A column of the tally.
struct Column {
    ground: Ground,
    key: &'static str,
    sign: &'static str,
    label: &'static str,
    /// The label for a thought, which no command or person checks.
    brief: &'static str,
}

const fn column(
    ground: Ground,
    key: &'static str,
    sign: &'static str,
    label: &'static str,
) -> Column {
    let brief = match ground {
        Ground::Checked => "checked by evidence",
        Ground::Form => "only sums checked",
        _ => label,
    };
    Column { ground, key, sign, label, brief }
}

const WORD: Column = column(Ground::Word, "word", "○", "the agent's word");
const TALLY: [Column; 8] = [
    column(Ground::Checked, "checked", "✓", "checked by a command or evidence"),
    column(Ground::Approved, "approved", "★", "approved by a person"),
    column(Ground::Form, "form", "=", "only sums or form checked"),
    WORD,
    column(Ground::Overridden, "overridden", "!", "overridden"),
    column(Ground::Skipped, "skipped", "»", "skipped"),
    column(Ground::Stale, "stale", "↻", "stale"),
    column(Ground::Failed, "failed", "✗", "failed"),
];

fn column_of(ground: Ground) -> Column {
    TALLY.into_iter().find(|column| column.ground == ground).unwrap_or(WORD)
}

/// What a reviewer must not miss, each with the id of what it is about.
fn cautions(story: &Story) -> Vec<(String, String)> {
    let mut cautions = Vec::new();
    if let Some(step) = story.conclusion.as_ref().map(|reading| &reading.step)
        && !matches!(step.standing, Standing::Current)
    {
        cautions.push((step.id.to_string(), format!("the conclusion is {}", step.standing)));
    }
    for run in story.chains.iter().map(|chain| &chain.run) {
        if run.state != State::Completed {
            let (state, step, steps) = (run.state, run.step, run.steps.len());
            let awaits = run.awaits.map(|what| format!(", awaiting {what}"));
            let why = run.reason.as_ref().map(|reason| format!(": {reason}")).or(awaits);
            let text = format!("{state} at step {step} of {steps}{}", why.unwrap_or_default());
            cautions.push((run.id.to_string(), text));
        }
    }
    for claim in &story.claims {
        cautions.extend(claim.warning.clone().map(|warning| (claim.id.clone(), warning)));
        // Every fix leaves stale thoughts behind, but a stale gate has not seen today's source.
        let is_stale_gate = claim.ground == Ground::Stale && claim.id.parse::<StepId>().is_err();
        if is_stale_gate
            || matches!(claim.ground, Ground::Failed | Ground::Overridden | Ground::Skipped)
        {
            let label = column_of(claim.ground).label;
            cautions.push((claim.id.clone(), format!("{label}: {}", claim.text)));
        }
    }
    for branch in story.branches.iter().filter(|branch| branch.is_open()) {
        let id = branch.tip.map(|tip| tip.to_string()).unwrap_or_default();
        let idea = branch.hypothesis.as_ref().unwrap_or(&branch.name);
        cautions.push((id, format!("never resolved: {idea}")));
    }
    cautions
}
