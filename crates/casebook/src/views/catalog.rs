//! The chains that can be started, and the runs that there are.

use chain_runs::{Activity, Argument, Chains, Listing, Runs, State, Statistics};
use serde::Serialize;
use serde_json::json;

use super::chain::headline;
use super::{counted, one_line};
use crate::reply::{More, Room, Text, View};

#[derive(Serialize)]
pub(crate) struct CatalogView {
    total: usize,
    chains: Vec<ChainRow>,
    faults: Vec<String>,
    other_faults: usize,
    runs: Vec<RunRow>,
    more: Option<More>,
    #[serde(skip)]
    is_check: bool,
}

#[derive(Serialize)]
struct ChainRow {
    name: String,
    description: Option<String>,
    /// `*` marks what is required.
    args: Vec<String>,
    steps: Vec<String>,
    file: Option<String>,
}

#[derive(Serialize)]
struct RunRow {
    run: String,
    state: State,
    activity: Option<Activity>,
    step: usize,
    steps: usize,
    updated_at: String,
    #[serde(skip)]
    title: String,
}

impl CatalogView {
    pub(crate) fn new(room: &Room, listing: &Listing) -> Self {
        // With many chains, each gets less.
        let share = (room.percent(55) / listing.entries.len().max(1)).min(2000);
        let argument = |argument: &Argument| {
            let about = argument.description.as_ref().filter(|_| share > 1000);
            let about = about.map(|text| format!(" ({})", one_line(text, 100))).unwrap_or_default();
            format!("{}{}{about}", argument.name, if argument.required { "*" } else { "" })
        };
        let rows = listing.entries.iter().map(|entry| {
            let definition = &entry.definition;
            ChainRow {
                name: definition.name.clone(),
                description: definition.description.as_ref().map(|text| one_line(text, share / 2)),
                args: definition.args.iter().take(share / 20).map(argument).collect(),
                steps: definition
                    .steps
                    .iter()
                    .take(share / 20)
                    .map(|step| step.name.clone())
                    .collect(),
                file: entry.file.as_ref().filter(|_| share > 200).map(|file| room.path(file)),
            }
        });
        let faults = listing.faults.iter().cloned().map(|mut fault| {
            fault.file = fault.file.map(|file| room.path(&file).into());
            room.shorten(10, &fault.to_string())
        });
        let faults = room.take(35, faults, String::len);
        Self {
            total: listing.entries.len(),
            chains: room.take(60, rows, |row| row.name.len() + share.min(200) / 2),
            other_faults: listing.faults.len() - faults.len(),
            faults,
            runs: Vec::new(),
            more: None,
            is_check: true,
        }
    }

    pub(crate) fn with_runs(
        mut self,
        room: &Room,
        chains: &Chains,
        list: &Runs,
        name: Option<&str>,
        offset: usize,
    ) -> Self {
        let rows = list.runs.iter().map(|run| RunRow {
            run: run.id.to_string(),
            state: run.state,
            activity: chains.activity(run),
            step: run.step,
            steps: run.steps.len(),
            updated_at: run.updated_at.to_string(),
            title: headline(run),
        });
        self.runs = room.take(40, rows, |row| row.title.len() + 20);
        let next = json!({"action": "list", "name": name, "offset": offset + self.runs.len() + list.damaged.len()});
        let left = (list.runs.len() - self.runs.len()) as u64 + u64::from(list.has_more);
        self.more = room.more(left, "or more older runs", "chain", &next);
        self.faults.extend(list.damaged.iter().map(|run| format!("{run} is damaged in the store")));
        Self { is_check: false, ..self }
    }
}

impl View for CatalogView {
    fn has_failed(&self) -> bool {
        self.is_check && !self.faults.is_empty()
    }

    fn write(&self, text: &mut Text) {
        text.line(0, counted(self.total as u64, "chain"));
        for ChainRow { name, description, args, steps, file } in &self.chains {
            let mut parts = vec![name.clone(), steps.join(" → ")];
            parts.extend((!args.is_empty()).then(|| format!("args: {}", args.join(", "))));
            parts.extend(file.clone());
            parts.retain(|part| !part.is_empty());
            text.line(2, parts.join(" · "));
            description.iter().for_each(|description| text.line(4, description));
        }
        if self.total > self.chains.len() {
            text.line(
                2,
                format!("… and {} more; list one by `name`", self.total - self.chains.len()),
            );
        }
        self.faults.iter().for_each(|fault| text.line(0, fault));
        if self.other_faults > 0 {
            text.line(0, format!("… and {} more faults", self.other_faults));
        }
        if !self.runs.is_empty() {
            text.line(0, "runs:");
        }
        for RunRow { title, activity, .. } in &self.runs {
            let idle = activity.filter(|activity| *activity != Activity::Live);
            text.line(
                2,
                format!("{title}{}", idle.map(|idle| format!(" · {idle}")).unwrap_or_default()),
            );
        }
        text.more(2, self.more.as_ref());
    }
}

/// Figures about the project's runs, and what the integrity check found.
#[derive(Serialize)]
pub(crate) struct RunStatsView {
    #[serde(flatten)]
    pub(crate) figures: Statistics,
    pub(crate) faults: Vec<String>,
}

impl View for RunStatsView {
    fn has_failed(&self) -> bool {
        !self.faults.is_empty()
    }

    fn write(&self, text: &mut Text) {
        let Statistics { active, blocked, completed, aborted, attempts, .. } = self.figures;
        let Statistics { mean_steps, mean_steps_passed, .. } = self.figures;
        text.line(
            0,
            format!(
                "{active} active · {blocked} blocked · {completed} completed · {aborted} aborted"
            ),
        );
        text.line(0, format!("{}; a run has {mean_steps:.1} steps, and has passed {mean_steps_passed:.1}, on average", counted(attempts, "attempt")));
        self.faults.iter().for_each(|fault| text.line(0, fault));
    }
}
