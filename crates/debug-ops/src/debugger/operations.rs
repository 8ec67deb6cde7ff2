//! Moving a run on, and changing its breakpoints.

use super::lifecycle::MAX_BREAKPOINTS;
use super::{Link, Report, RunHandle, Wait};
use crate::breakpoint::find_file;
use crate::live::UNTIL;
use crate::{
    Breakpoint, BreakpointId, BreakpointSpec, Command, Error, Lifecycle, Location, Motion, Result,
    Run, Status,
};

const MAX_COUNT: u32 = 100_000;

/// A change to a run's breakpoints. Removals come first, and all of it happens or none.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BreakpointEdit {
    /// Remove them all.
    pub clear: bool,
    /// Remove these, each an id or a location.
    pub remove: Vec<String>,
    /// Add these. One that is already there is not added twice.
    pub add: Vec<BreakpointSpec>,
}

impl RunHandle<'_> {
    /// Resumes the program `count` times over and waits for it. A breakpoint or an exception ends
    /// a series of steps early. If the program has stopped since the last report, that stop is
    /// reported instead, so that none goes unseen.
    pub async fn resume(
        &self,
        motion: Motion,
        thread: Option<i64>,
        count: u32,
        wait: &Wait,
    ) -> Result<Report> {
        if !(1..=MAX_COUNT).contains(&count) {
            return Err(Error::Invalid(format!("count must be between 1 and {MAX_COUNT}")));
        }
        let (run, link) = self.open().await?;
        let command =
            Command::Resume { motion, thread, count, until: None, after: last_stop(&run) };
        self.command_and_wait(&run, &link, command, wait).await
    }

    /// Runs to a location, unless a breakpoint or an exception comes first.
    pub async fn run_to(&self, at: Location, wait: &Wait) -> Result<Report> {
        let (run, link) = self.open().await?;
        // An error quotes the source, which may hold a secret that only the launch knows of.
        let mut plain = run.clone();
        self.debugger.unmask(self.session.id, &mut plain).await;
        let until = Some(self.place(&plain, UNTIL, at.into())?);
        let after = last_stop(&run);
        let command =
            Command::Resume { motion: Motion::Continue, thread: None, count: 1, until, after };
        self.command_and_wait(&run, &link, command, wait).await
    }

    /// Stops the program where it is. A paused run reports its current stop.
    pub async fn pause(&self, thread: Option<i64>, wait: &Wait) -> Result<Report> {
        let (run, link) = self.open().await?;
        self.command_and_wait(&run, &link, Command::Pause { thread }, wait).await
    }

    /// Waits for the program to stop or end, or reports that it has.
    pub async fn wait(&self, wait: &Wait) -> Result<Report> {
        let (run, link) = self.open().await?;
        self.await_report(&run, &link, wait).await
    }

    /// Has a JVM replace its classes with the class files in `folder` that were written after
    /// `since_ms`, and returns the adapter's account of that.
    #[doc(hidden)]
    pub async fn redefine_classes(
        &self,
        folder: &std::path::Path,
        since_ms: i64,
        limit: std::time::Duration,
    ) -> Result<serde_json::Value> {
        let (_, link) = self.open().await?;
        match link.call(Command::Redefine { folder: folder.to_owned(), since_ms, limit }).await? {
            crate::Reply::Redefined(account) => Ok(account),
            _ => Err(super::unexpected_reply()),
        }
    }

    /// Changes the breakpoints, in the live program and for every later launch.
    pub async fn edit_breakpoints(&self, edit: BreakpointEdit) -> Result<Run> {
        let debugger = self.debugger;
        // New ids come from the stored run, so edits take turns.
        let _turn = debugger.editing.lock().await;
        let stored = debugger.load_run(self.session, self.id).await?.value;
        let mut plain = stored.clone();
        debugger.unmask(self.session.id, &mut plain).await;
        let masker = debugger.settings.masker(&plain.recipe.target);
        let (added, removed) =
            self.apply(&mut plain, &edit).map_err(|error| error.masked(&masker))?;
        let before = stored.breakpoints.iter().map(|one| one.id).collect::<Vec<_>>();

        let link = debugger.link(self.session.id, &stored).ok();
        let command = |add: &[Breakpoint], remove: &[Breakpoint]| Command::Breakpoints {
            add: add.to_vec(),
            remove: remove.iter().map(|one| one.id).collect(),
        };
        let snapshot = match &link {
            Some(link) if stored.lifecycle == Lifecycle::Active => {
                Some(link.snapshot(command(&added, &removed)).await?)
            }
            _ => None,
        };
        let masked = debugger.remember_and_mask(plain);
        let saved = debugger.change(self.session, &stored, |change| {
            if !change.run.breakpoints.iter().map(|one| &one.id).eq(&before) {
                return Err(Error::Invalid(
                    "another call changed the breakpoints at the same time; try again".into(),
                ));
            }
            change.run.breakpoints.clone_from(&masked.breakpoints);
            change.run.last_breakpoint = masked.last_breakpoint;
            // An end is left for the report that stores it as evidence.
            snapshot
                .iter()
                .filter(|one| !matches!(one.status, Status::Ended(_)))
                .for_each(|one| change.run.absorb(one));
            let summary = format!("{} added, {} removed", added.len(), removed.len());
            change.journal("debug.breakpoints", &summary)
        });
        match (saved.await, link) {
            (Ok((run, ())), _) => debugger.refreshed(self.session.id, run).await,
            (Err(error), Some(link)) => {
                // The program must not keep what the store did not get.
                let _ = link.call(command(&removed, &added)).await;
                Err(error)
            }
            (Err(error), None) => Err(error),
        }
    }

    /// Edits `run`, and returns the breakpoints that were added and those that were removed.
    fn apply(
        &self,
        run: &mut Run,
        edit: &BreakpointEdit,
    ) -> Result<(Vec<Breakpoint>, Vec<Breakpoint>)> {
        let mut doomed = Vec::new();
        for name in &edit.remove {
            doomed.extend(self.select(run, name)?);
        }
        let removed =
            run.breakpoints.extract_if(.., |one| edit.clear || doomed.contains(&one.id)).collect();
        let mut added = Vec::new();
        for spec in &edit.add {
            if run.breakpoints.iter().any(|one| one.spec == *spec && one.problem.is_none()) {
                continue;
            }
            if run.breakpoints.len() == MAX_BREAKPOINTS {
                return Err(Error::Invalid(format!(
                    "a run can have {MAX_BREAKPOINTS} breakpoints; remove some"
                )));
            }
            run.last_breakpoint += 1;
            let breakpoint =
                self.place(run, BreakpointId::new(run.last_breakpoint), spec.clone())?;
            run.breakpoints.push(breakpoint.clone());
            added.push(breakpoint);
        }
        Ok((added, removed))
    }

    /// The breakpoints that an id or a location names.
    fn select(&self, run: &Run, name: &str) -> Result<Vec<BreakpointId>> {
        let (id, at) = (name.parse::<BreakpointId>().ok(), name.parse::<Location>()?);
        let file = at
            .file()
            .and_then(|file| find_file(&self.debugger.settings, &run.recipe.target, file).ok());
        let is_named = |one: &&Breakpoint| match (&at, &one.spec.at) {
            _ if Some(one.id) == id || at == one.spec.at => true,
            (Location::Line(_, line), _) => {
                one.file == file && [one.line, one.moved_from].contains(&Some(*line))
            }
            (Location::Text(_, text), Location::Text(_, own)) => one.file == file && text == own,
            _ => false,
        };
        let found: Vec<_> = run.breakpoints.iter().filter(is_named).map(|one| one.id).collect();
        if found.is_empty() {
            let ids: Vec<_> = run.breakpoints.iter().map(|one| one.id.to_string()).collect();
            let known = if ids.is_empty() { "none".to_owned() } else { ids.join(", ") };
            return Err(Error::NotFound(format!(
                "{} has no breakpoint `{name}`; it has {known}",
                run.id
            )));
        }
        Ok(found)
    }

    fn place(&self, run: &Run, id: BreakpointId, spec: BreakpointSpec) -> Result<Breakpoint> {
        let (settings, target) = (&self.debugger.settings, &run.recipe.target);
        let policy = self.debugger.policy_of(run)?;
        self.debugger
            .place(policy, target, id, spec)
            .map_err(|error| error.masked(&settings.masker(target)))
    }

    async fn command_and_wait(
        &self,
        run: &Run,
        link: &Link,
        command: Command,
        wait: &Wait,
    ) -> Result<Report> {
        match link.call(command).await {
            // An end that has not been reported yet is news, not a mistake.
            Err(Error::Ended(_)) if run.lifecycle == Lifecycle::Active => {}
            Err(error) => return Err(link.explain(run, error).await),
            Ok(_) => {}
        }
        self.await_report(run, link, wait).await
    }

    async fn await_report(&self, run: &Run, link: &Link, wait: &Wait) -> Result<Report> {
        let snapshot = link.look(wait, link.wait(wait, wait.deadline(), None).await?).await?;
        self.debugger.report(self.session, run, link, &snapshot).await
    }
}

fn last_stop(run: &Run) -> u64 {
    run.launch.as_ref().map_or(0, |progress| progress.stop)
}
