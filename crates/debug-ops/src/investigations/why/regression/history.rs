//! Bisects commits. git picks each, so merges are followed on both sides.

use std::path::Path;

use async_trait::async_trait;

use super::copy::{ScratchCopy, State};
use super::git;
use crate::Result;
use crate::investigations::why::narrowing::Outcome;

/// After this many commits in a row that cannot be judged, their hunks are searched together.
const MAX_SKIPS: usize = 12;

#[async_trait]
pub(super) trait Judge: Send {
    /// `None` ends the search.
    async fn judge(&mut self, commit: &str) -> Option<Outcome>;
}

pub(super) struct Bisection {
    /// A commit that passes.
    pub(super) good: String,
    /// The earliest state that is known to fail.
    pub(super) bad: State,
    /// The commits before that one which may be bad too.
    pub(super) unsure: Vec<String>,
}

pub(super) async fn bisect(
    copy: &ScratchCopy,
    has_work: bool,
    judge: &mut dyn Judge,
) -> Result<Bisection> {
    let mut found =
        Bisection { good: copy.since().to_owned(), bad: State::Today, unsure: Vec::new() };
    let (mut tip, mut passed, mut skipped) =
        (copy.head().to_owned(), vec![found.good.clone()], Vec::new());
    let mut skips_in_a_row = 0;
    loop {
        let mut args = vec!["rev-list", "--bisect-all", &tip, "--not"];
        args.extend(passed.iter().map(String::as_str));
        // Those that halve the rest best come first.
        let listed = git::text(copy.root(), &args).await?;
        found.unsure =
            listed.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect();
        if found.bad != State::Today || (!has_work && !found.unsure.is_empty()) {
            found.unsure.retain(|commit| *commit != tip);
            found.bad = State::Commit(tip.clone());
        }
        let open: Vec<_> =
            found.unsure.iter().filter(|commit| !skipped.contains(*commit)).collect();
        // Work in progress is the likeliest cause, and the neighbours of a broken commit are broken too.
        let head = open.iter().find(|commit| found.bad == State::Today && ***commit == tip);
        let next = head.or(open.get(skips_in_a_row * 618 % 1000 * open.len() / 1000));
        let Some(commit) = next.filter(|_| skips_in_a_row < MAX_SKIPS).map(|one| (*one).clone())
        else {
            break;
        };
        let Some(outcome) = judge.judge(&commit).await else { return Ok(found) };
        skips_in_a_row = if outcome == Outcome::Other { skips_in_a_row + 1 } else { 0 };
        match outcome {
            Outcome::Passes => passed.push(commit),
            Outcome::Fails => (found.bad, tip) = (State::Commit(commit.clone()), commit),
            Outcome::Other => skipped.push(commit),
        }
    }
    let count = format!("--max-count={}", found.unsure.len() + 2);
    let line = git::text(copy.root(), &["rev-list", "--first-parent", &count, &tip]).await?;
    let is_bad = |commit: &str| {
        found.bad == State::Commit(commit.to_owned())
            || found.unsure.iter().any(|one| one == commit)
    };
    match line.lines().find(|commit| !is_bad(commit)) {
        // A commit counts as good if a later one is, but that one may have mended it.
        Some(parent)
            if passed.iter().any(|one| one == parent)
                || judge.judge(parent).await == Some(Outcome::Passes) =>
        {
            found.good = parent.to_owned();
        }
        // The hunks are then those between two commits that are not parent and child.
        _ => {
            found.good = passed.pop().unwrap_or(found.good);
            found.unsure.push(found.good.clone());
        }
    }
    Ok(found)
}

impl Bisection {
    pub(super) fn range(&self) -> String {
        let last = match &self.bad {
            State::Commit(id) => &id[..id.len().min(10)],
            State::Today => "the uncommitted work",
        };
        format!("{} commits before {last} still in question", self.unsure.len())
    }

    /// The commit that wrote a line of the bad state, where several are in question.
    pub(super) async fn author_of(
        &self,
        copy: &ScratchCopy,
        path: &Path,
        line: Option<u32>,
    ) -> Option<String> {
        let tip = match &self.bad {
            State::Commit(id) => id,
            State::Today if copy.work().contains_key(path) => return None,
            State::Today => copy.head(),
        };
        let lines = format!("-L{0},{0}", line?);
        let args =
            ["blame", "--porcelain", "--ignore-revs-file=", &lines, tip, "--", path.to_str()?];
        let blame = git::text(copy.root(), &args).await.ok()?;
        let author = blame.split(' ').next()?;
        let is_in_question = author == tip || self.unsure.iter().any(|commit| commit == author);
        (is_in_question && author != self.good).then(|| author.to_owned())
    }
}
