//! The debugger's evidence, as the crates that do not know the debugger ask for it.

use std::sync::Arc;

use async_trait::async_trait;
use core_store::{Session, Verdict};
use debug_ops::{Debugger, Evidence};

pub(crate) struct Witness(pub(crate) Arc<Debugger>);

impl Witness {
    /// The evidence, with the files that have changed since; `None` if there is none such.
    async fn find(
        &self,
        session: &Session,
        id: &str,
    ) -> core_store::Result<Option<(Evidence, Vec<String>)>> {
        let Ok(id) = id.parse() else { return Ok(None) };
        let evidence = match self.0.evidence(session, id).await {
            Ok(evidence) => evidence,
            Err(debug_ops::Error::Store(error)) => return Err(error),
            Err(_) => return Ok(None),
        };
        let settings = self.0.settings();
        let changed = evidence.changed_files(&settings.project).into_iter();
        let changed = changed.map(|file| settings.shown(file).to_string()).collect();
        Ok(Some((evidence, changed)))
    }
}

fn held(evidence: &Evidence) -> Option<bool> {
    let decided = evidence.verdict.filter(|one| matches!(one, Verdict::Passed | Verdict::Failed));
    decided.map(|verdict| verdict == Verdict::Passed)
}

#[async_trait]
impl thoughts::EvidenceSource for Witness {
    async fn fact(&self, session: &Session, id: &str) -> thoughts::Result<Option<thoughts::Fact>> {
        Ok(self.find(session, id).await?.map(|(evidence, changed_files)| {
            let mut fact = thoughts::Fact::default();
            (fact.held, fact.changed_files) = (held(&evidence), changed_files);
            (fact.summary, fact.expectation) = (evidence.summary, evidence.expectation);
            fact
        }))
    }
}
