//! A session's story for a person: a web page, or Markdown for a pull request.

mod account;
mod cautions;
mod data;
mod markdown;
mod page;
mod text;
mod wording;

use chain_runs::State;
use manager::{Ground, Story};

pub(crate) use markdown::markdown;
pub(crate) use page::page;
pub(crate) use wording::reword;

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

/// The goal, else what the first chain run was started for, else the session's name.
fn title(story: &Story) -> &str {
    let args = story.chains.iter().map(|chain| &chain.blueprint.args);
    let mut asked = args.flat_map(|args| ["bug", "feature", "goal"].map(|name| args.get(name)));
    let asked = asked.find_map(|value| value?.as_str().filter(|text| !text.trim().is_empty()));
    story.goal.as_deref().or(asked).unwrap_or(&story.session.name)
}

/// Whether something other than a conclusion says how the work ended.
fn has_outcome(story: &Story) -> bool {
    !story.repairs.is_empty() || story.chains.iter().any(|one| one.run.state == State::Completed)
}
