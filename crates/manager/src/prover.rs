//! The debugger's proofs, as a chain's gates ask for them.

use std::sync::Arc;

use async_trait::async_trait;
use chain_runs::{Cited, Error, Result, Ruling, Terms};
use core_store::{Session, Store, StoreExt};
use debug_ops::{Debugger, EvidenceId};

const WAY_OUT: &str = "put that back and fix the code; or if the test or the reproduction was itself \
    wrong, submit again with the reason as `test_changed`, which the report then leads with";

pub(crate) struct Prover {
    pub(crate) debugger: Arc<Debugger>,
    pub(crate) store: Arc<dyn Store>,
}

impl Prover {
    async fn open(
        &self,
        cited: &Cited,
        terms: &Terms,
    ) -> Result<(Session, EvidenceId, debug_ops::Terms)> {
        let mut own = debug_ops::Terms::default();
        own.owner = terms.run.to_string();
        own.suite.clone_from(&terms.suite);
        own.needs_suite = terms.needs_suite;
        // A bug is in code that exists.
        own.expects_new_code = terms.run.chain != "fix-bug";
        own.excuse.clone_from(&terms.excuse);
        own.env.clone_from(&terms.env);
        let offered = terms.offered.iter().filter(|one| one.session == cited.session);
        own.offered = offered.filter_map(|one| one.id.parse().ok()).collect();
        own.limit = terms.limit;
        Ok((self.store.require_session(cited.session).await?, cited.id.parse()?, own))
    }
}

#[async_trait]
impl chain_runs::Prover for Prover {
    async fn accept(&self, evidence: &Cited, terms: &Terms) -> Result<Ruling> {
        // A gate that takes anything may have been given a thought, which a recheck then refuses.
        if evidence.id.parse::<EvidenceId>().is_err() {
            return Ok(ruling(evidence, debug_ops::Ruling::default()));
        }
        let (session, id, terms) = self.open(evidence, terms).await?;
        Ok(ruling(evidence, self.debugger.accept(&session, id, &terms).await.map_err(refused)?))
    }

    async fn prove(&self, evidence: &Cited, terms: &Terms) -> Result<Ruling> {
        let (session, id, terms) = self.open(evidence, terms).await?;
        Ok(ruling(evidence, self.debugger.prove(&session, id, &terms).await.map_err(refused)?))
    }

    async fn doubt_suite(
        &self,
        evidence: &Cited,
        suite: &Cited,
        terms: &Terms,
    ) -> Result<Option<String>> {
        let (session, id, terms) = self.open(evidence, terms).await?;
        let suites = self.store.require_session(suite.session).await?;
        let suite = self.debugger.evidence(&suites, suite.id.parse()?).await.map_err(refused)?;
        self.debugger.doubt_suite(&session, id, &suite, &terms).await.map_err(refused)
    }
}

fn ruling(cited: &Cited, own: debug_ops::Ruling) -> Ruling {
    let mut ruling = Ruling::default();
    ruling.holds = own.objections.is_empty();
    ruling.reason = match (ruling.holds, own.summary.is_empty()) {
        (true, _) => own.summary,
        (false, true) => own.objections.join("; "),
        (false, false) => format!("{}; but {}", own.summary, own.objections.join("; ")),
    };
    if own.may_be_excused {
        ruling.reason += &format!("; {WAY_OUT}");
    }
    ruling.evidence = own.evidence.map(|id| Cited::new(cited.session, id.to_string()));
    (ruling.cautions, ruling.excused) = (own.cautions, own.excused);
    ruling
}

fn refused(error: debug_ops::Error) -> Error {
    Error::Refused(error.to_string())
}
