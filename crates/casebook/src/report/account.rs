//! What the first screen says about a fix, in either format.

use chain_runs::{Gate, Rule};
use core_store::Verdict;
use debug_ops::{FileChange, Observation, Settings};
use manager::{Ground, Repair, Story};

use super::column_of;
use super::wording::seen;

/// A repair in words.
pub(super) struct Account<'a> {
    pub(super) title: &'static str,
    pub(super) ground: Ground,
    pub(super) facts: Vec<Fact>,
    pub(super) fixed_tests: &'a [String],
    /// What is known of the other tests.
    pub(super) others: Option<String>,
    pub(super) changes: &'a [FileChange],
    /// What the diff lacks.
    pub(super) gap: Option<String>,
}

pub(super) struct Fact {
    pub(super) label: String,
    pub(super) text: String,
    /// The evidence or the step that it is from.
    pub(super) id: String,
    /// What it rests on, if the agent wrote it.
    pub(super) ground: Option<Ground>,
}

impl Fact {
    /// The ground in words. No check reads the agent's prose.
    pub(super) fn basis(&self) -> Option<&'static str> {
        self.ground.map(|ground| match ground {
            Ground::Checked => "the agent's word, with a check behind it",
            ground => column_of(ground).brief,
        })
    }
}

impl<'a> Account<'a> {
    pub(super) fn of(repair: &'a Repair, story: &Story, settings: &Settings) -> Self {
        let before = story.exhibit(repair.before).map(|one| &one.evidence);
        let was_failing = before.is_none_or(|one| one.verdict != Some(Verdict::Passed));
        let is_feature = repair.gate.as_ref().is_some_and(|gate| gate.run.chain == "add-feature");
        let is_bug = was_failing && !is_feature;
        let observed = |label: &str, id, remark: &str| {
            let evidence = &story.exhibit(id)?.evidence;
            let mut text = seen(evidence, settings) + remark;
            // The summary of `why` leaves out what was raised.
            if let Observation::Why(explained) = &evidence.observation
                && let Some(raised) =
                    explained.course.crash.as_ref().and_then(|stop| stop.exception.as_ref())
                && !text.contains(&raised.type_name)
            {
                text += &format!(": {raised}");
            }
            Some(Fact { label: label.into(), text, id: id.to_string(), ground: None })
        };
        let fix = repair.fix.as_ref();
        let passes = match fix.map_or(1, |fix| fix.passes) {
            0 | 1 => String::new(),
            count => format!(", in each of {count} runs"),
        };
        let mut facts = Vec::new();
        facts.extend(observed(if is_bug { "What was wrong" } else { "Before" }, repair.before, ""));
        facts.extend(said(repair, story));
        facts.extend(observed("Run again", repair.after, &passes));
        if let Some(suite) = repair.fresh.filter(|fresh| *fresh != repair.after) {
            facts.extend(observed("The suite, after edits that the diff lacks", suite, ""));
        }
        let is_doubted = match &repair.gate {
            Some(gate) => gate.excuse.is_some(),
            None => fix.is_some_and(|fix| !fix.cautions.is_empty()),
        };
        Self {
            title: if is_bug { "The fix" } else { "The change" },
            ground: match repair.fresh {
                None => Ground::Stale,
                Some(_) if is_doubted => Ground::Word,
                Some(_) => Ground::Checked,
            },
            facts,
            fixed_tests: fix.map_or(&[], |fix| &fix.fixed_tests),
            others: fix.map(|fix| match (fix.still_passing, fix.fixed_tests.is_empty()) {
                (0, _) => "No other test was seen to pass both before and after.".into(),
                (1, true) => "1 test still passes.".into(),
                (1, false) => "1 other test still passes.".into(),
                (count, true) => format!("{count} tests still pass."),
                (count, false) => format!("{count} other tests still pass."),
            }),
            changes: fix.map_or(&[], |fix| &fix.changes),
            gap: match fix.map(|fix| (fix.changed_files, fix.changes.len() as u64)) {
                None => Some("No diff was kept for this recheck.".into()),
                Some((0, _)) => Some("No file was seen to change.".into()),
                Some((all, listed)) if all > listed => {
                    Some(format!("{} more files were changed.", all - listed))
                }
                _ if repair.gate.is_none() => Some(
                    "No gate checked this. The diff is of the files that the failure used.".into(),
                ),
                _ => None,
            },
        }
    }
}

/// What the agent submitted after the reproduction, up to the recheck.
fn said(repair: &Repair, story: &Story) -> Vec<Fact> {
    let Some(gate) = &repair.gate else { return Vec::new() };
    let Some(chain) = story.chains.iter().find(|chain| chain.run.id == gate.run) else {
        return Vec::new();
    };
    let is_recheck = |gate: &Gate| matches!(gate.rule, Rule::Recheck { .. });
    let mut defined = (1..).zip(&chain.blueprint.definition.steps).skip(gate.from);
    let first_recheck = defined.find(|(_, step)| step.gates.iter().any(is_recheck));
    let changed_at = first_recheck.map_or(gate.step, |(number, _)| number);
    let steps = (1..=gate.step).zip(chain.run.steps.iter().zip(&chain.exchanges)).skip(gate.from);
    let facts = steps.filter_map(|(number, (step, exchange))| {
        let id = format!("{}/{number}", gate.run);
        let thought = exchange.evidence.iter().find(|one| one.session == story.session.id);
        let thought = thought.and_then(|cited| story.step(cited.id.parse().ok()?));
        let output = exchange.output.clone().filter(|text| !text.is_empty());
        let text = output.or_else(|| Some(thought?.step.text.clone()))?;
        // A recheck bears out the change, and not what is said about it.
        let claim = story.claims.iter().find(|claim| claim.id == id && number < changed_at);
        let label = match step.name.as_str() {
            _ if number == changed_at => "What was done",
            "diagnose" => "Cause",
            name => name,
        };
        let ground = Some(claim.map_or(Ground::Word, |claim| claim.ground));
        Some(Fact { label: label.into(), text, id, ground })
    });
    facts.collect()
}

/// Why the hunks of a file are not all there, if they are not.
pub(super) fn missing(change: &FileChange) -> Option<&'static str> {
    match &change.hunks {
        None => Some("Its lines were not kept."),
        Some(_) if change.is_cut => Some("The rest of its diff was not kept."),
        Some(_) => None,
    }
}
