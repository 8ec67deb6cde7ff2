//! What was settled by experiment: the change, the test or the setting that makes a target fail.

use debug_ops::{Commit, Explained, Hunk};
use serde::Serialize;

use crate::reply::{Room, Text};
use crate::views::counted;
use crate::views::repeats::RepeatsView;

#[derive(Default, Serialize)]
pub(super) struct SearchView {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    changes: Vec<ChangeView>,
    first_bad_commit: Option<Commit>,
    /// How the changes were found, in words.
    #[serde(skip)]
    method: String,
    polluter: Option<String>,
    /// Given if it takes several tests together.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    polluters: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    left_changed: Vec<String>,
    shortest_command: Option<String>,
    varies_with: Option<String>,
    fails_with: Option<String>,
    passes_with: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ruled_out: Vec<String>,
    #[serde(flatten)]
    repeats: Option<RepeatsView>,
    cut_short: Option<String>,
    /// How many runs the search took.
    trials: Option<u64>,
}

#[derive(Serialize)]
struct ChangeView {
    file: String,
    line: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    commit: Option<String>,
    diff: Vec<String>,
    #[serde(skip_serializing_if = "crate::views::is_false")]
    only_supports: bool,
}

impl SearchView {
    pub(super) fn new(room: &Room, explained: &Explained) -> Self {
        let mut view =
            Self { trials: Some(explained.trials).filter(|runs| *runs > 0), ..Self::default() };
        if let Some(found) = &explained.regression {
            let share = 45 / found.changes.len().max(1);
            view.changes =
                found.changes.iter().map(|hunk| ChangeView::new(room, hunk, share)).collect();
            view.first_bad_commit.clone_from(&found.commit);
            view.method = format!(
                "of {}, in {}",
                counted(found.among, "hunk"),
                counted(explained.trials, "run")
            );
            if found.skipped > 0 {
                view.method +=
                    &format!("; {} did not build or failed in another way", found.skipped);
            }
        }
        if let Some(found) = &explained.pollution {
            view.polluter = found.polluters.first().cloned();
            if found.polluters.len() > 1 {
                view.polluters = room.take(15, found.polluters.iter().cloned(), String::len);
            }
            view.left_changed = room.take(20, found.left.iter().cloned(), String::len);
            view.shortest_command =
                found.command.clone().filter(|line| line.len() <= room.percent(20));
        }
        if let Some(found) = &explained.variation {
            if let Some(cause) = found.cause.clone() {
                (view.varies_with, view.fails_with, view.passes_with) =
                    (Some(cause.name), Some(cause.fails_with), Some(cause.passes_with));
            }
            view.ruled_out.clone_from(&found.ruled_out);
            view.repeats = Some(RepeatsView::new(room, &found.runs));
            view.cut_short.clone_from(&found.runs.cut);
        }
        view
    }

    /// Where to look next.
    pub(super) fn first(&self) -> Option<String> {
        let change = self.changes.first().map(|first| format!("{}:{}", first.file, first.line));
        change.or_else(|| Some(format!("what {} leaves behind", self.polluter.as_ref()?)))
    }

    pub(super) fn write(&self, text: &mut Text) {
        let commit = self.first_bad_commit.as_ref();
        text.field(
            "first bad commit",
            commit.map(|commit| format!("{:.10} {}", commit.id, commit.subject)),
        );
        if !self.changes.is_empty() {
            text.line(0, format!("changes that make it fail ({}):", self.method));
        }
        for ChangeView { file, line, commit: own, diff, only_supports } in &self.changes {
            let mut title = format!("{file}:{line}");
            title.extend(
                own.as_ref().filter(|_| commit.is_none()).map(|id| format!(" in {id:.10}")),
            );
            title.extend(only_supports.then_some(" (needed only for the others to run)"));
            text.line(2, title);
            diff.iter().for_each(|line| text.line(4, line));
        }
        text.block("left changed", Some(&self.left_changed.join("\n")));
        text.field("shortest command that fails", self.shortest_command.as_ref());
        let rate = self.repeats.as_ref().filter(|_| self.varies_with.is_some());
        text.field("with nothing set", rate.map(RepeatsView::rate));
        text.field("ruled out", Some(self.ruled_out.join(", ")));
        text.field("not all causes were tried", self.cut_short.as_ref());
    }
}

impl ChangeView {
    fn new(room: &Room, hunk: &Hunk, share: usize) -> Self {
        let lines = hunk.diff.iter().map(|line| room.shorten(3, line));
        let mut diff = room.take(share, lines, |line| line.len() + 6);
        let left_out = hunk.diff.len() - diff.len();
        diff.extend((left_out > 0).then(|| format!("… {left_out} more lines")));
        let (file, commit) = (room.path(&hunk.file), hunk.commit.clone());
        Self { file, line: hunk.line, commit, diff, only_supports: hunk.is_support }
    }
}
