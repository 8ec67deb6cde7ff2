//! Which files have changed since some evidence. A briefing asks that of much evidence at once.

use std::cell::RefCell;
use std::path::Path;
use std::time::Instant;

use core_store::Session;
use debug_ops::{Evidence, Survey};
use recovery::Dossier;

use crate::{Result, SessionManager};

const INCOMPLETE: &str = "; there was no time to check every file, so more may be stale than is \
    marked, and `resume` checks the rest";

tokio::task_local! {
    /// Set while a dossier is gathered. Thoughts and chains ask about evidence on their own, through
    /// traits that know nothing of briefings.
    static SURVEY: RefCell<Survey>;
}

pub(crate) fn changed_files<'a>(evidence: &'a Evidence, project: &Path) -> Vec<&'a Path> {
    let surveyed = SURVEY.try_with(|survey| survey.borrow_mut().changed_files(evidence));
    surveyed.unwrap_or_else(|_| evidence.changed_files(project))
}

impl SessionManager {
    /// The material for a briefing, with each file looked at once. Past `deadline` no further file
    /// is, and the heading says so.
    pub async fn dossier(&self, session: &Session, deadline: Option<Instant>) -> Result<Dossier> {
        let gather = async {
            let mut dossier = self.recovery.dossier(session).await?;
            SURVEY.with(|survey| {
                let mut survey = survey.borrow_mut();
                // Without the kept hashes, the next briefing is only slower.
                let _ = survey.save();
                if !survey.is_complete() {
                    dossier.heading.push_str(INCOMPLETE);
                }
            });
            Ok(dossier)
        };
        SURVEY.scope(RefCell::new(Survey::new(self.debugger.settings(), deadline)), gather).await
    }
}
