//! Finds the change that broke a target: first its commit, and then its hunks.

mod copy;
mod git;
mod history;
mod hunks;
mod ignored;
mod laboratory;
mod todays_tests;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use self::copy::ScratchCopy;
use self::laboratory::{Halt, Laboratory};
use self::todays_tests::TodaysTests;
use super::{Explained, Why};
use crate::debugger::Debugger;
use crate::investigations::trials::Trials;
use crate::project_files::Before;
use crate::{Error, Evidence, Launch, Observation, Result, Verdict, Wait, shorten};

/// What a search through the changes since a revision has found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Regression {
    /// A smallest set of hunks that makes the target fail, unless `gap` says otherwise.
    pub changes: Vec<Hunk>,
    /// Of how many hunks those were picked.
    pub among: u64,
    /// The first bad commit. Uncommitted work has none.
    pub commit: Option<Commit>,
    /// How many states did not build, or failed in another way.
    pub skipped: u64,
    /// Why the search did not come to its end.
    pub gap: Option<String>,
    /// The old state passed, and today's failed.
    pub has_controls: bool,
}

/// A commit of the project.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Commit {
    /// Its full hash.
    pub id: String,
    /// The first line of its message.
    pub subject: String,
}

/// Neighbouring lines that were changed together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Hunk {
    /// The file.
    pub file: PathBuf,
    /// Where it starts in the file as that is today.
    pub line: u32,
    /// The hash of its commit, if it has one.
    pub commit: Option<String>,
    /// Its first lines, each after `-` or `+`, or what was done to the whole file.
    pub diff: Vec<String>,
    /// Without it, the other hunks do not build or fail in another way.
    pub is_support: bool,
}

impl Regression {
    /// The verdict and its reason, given those of today's run.
    pub(super) fn judge(&self, since: &str, today: &str) -> (Verdict, String) {
        let place = |hunk: &Hunk| {
            format!("{}:{}", hunk.file.file_name().unwrap_or_default().display(), hunk.line)
        };
        let places: Vec<_> =
            self.changes.iter().filter(|hunk| !hunk.is_support).map(place).collect();
        let commit = self.commit.as_ref().map(|commit| format!(" in {:.10}", commit.id));
        let reason = match (&self.gap, commit.unwrap_or_default()) {
            (Some(gap), _) if !self.has_controls => return (Verdict::Unchecked, gap.clone()),
            (Some(gap), commit) => format!("it broke since {since}{commit}, but {gap}"),
            (None, commit) => {
                format!("it was broken by {}{commit}", shorten(&places.join(" and "), 200))
            }
        };
        (Verdict::Failed, format!("{reason}; {today}"))
    }
}

impl Debugger {
    pub(super) async fn find_change(
        &self,
        launch: Launch,
        why: Why,
        wait: &Wait,
    ) -> Result<Evidence> {
        let recipe = self.draft(launch)?.recipe;
        let masker = self.settings().masker(&recipe.target);
        let (trials, since) = (Trials::searching(wait), why.since.as_deref().unwrap_or_default());
        let before = match recipe.target.subject.is_command() {
            true => Some(self.in_background(Before::take).await?),
            false => None,
        };
        let making = ScratchCopy::make(self.settings(), self.scratch_folder()?, since);
        let copy = wait.cancel.run_until_cancelled(making).await;
        let copy = copy.ok_or_else(|| Error::Launch("the call was cancelled".into()))??;
        let mut laboratory = Laboratory {
            debugger: self.in_folder(copy.inside(&self.settings().project)),
            target: copy.adapt(&recipe.target),
            tests: TodaysTests::default(),
            found: Regression::default(),
            today: None,
            copy,
            trials,
        };
        let halt = laboratory.search(since).await.err();
        let Laboratory { copy, trials, mut found, today, .. } = laboratory;
        found.gap = halt.map(|halt| match halt {
            Halt::Budget => format!("the search was cut short: {}", trials.ending()),
            Halt::Reason(reason) => masker.text(&copy.as_original(&reason)).into_owned(),
        });
        let lines = found.changes.iter_mut().flat_map(|hunk| &mut hunk.diff);
        for text in lines.chain(found.commit.as_mut().map(|commit| &mut commit.subject)) {
            *text = shorten(&masker.text(text), 200).into_owned();
        }
        let (mut explained, output, sources) = match today
            .map(|run| copy.bring_back(run))
            .transpose()?
        {
            Some(Evidence {
                observation: Observation::Why(explained), output, sources, ..
            }) => (explained, output, sources),
            _ => Default::default(),
        };
        explained.course.notes.extend(copy.notes().iter().cloned());
        *explained = Explained { why, regression: Some(found), trials: trials.count, ..*explained };
        let observation = Observation::Why(explained);
        let mut evidence =
            self.draft_evidence(None, recipe.masked(&masker), observation, output, sources);
        self.in_background(move |settings| {
            drop(copy);
            before.iter().for_each(|before| evidence.cover_project(settings, before));
            evidence
        })
        .await
    }
}
