//! A user's code over `chain-runs`, tested with its mocks.

use std::error::Error;

use chain_runs::core_store::Session;
use chain_runs::{Chains, Definition, State, Submission};

const RELEASE: &str = "steps: [{prompt: Get it ready., gates: [{command: make check}]}]";

pub async fn may_ship(chains: &Chains, session: &Session) -> Result<bool, Box<dyn Error>> {
    let chain = Definition::from_yaml(RELEASE, "release").map_err(|faults| format!("{faults:?}"))?;
    let run = chains.start(session, chain, Default::default()).await?.run.id;
    chains.submit(&run, Submission::new(1, "Ready")).await?;
    Ok(chains.wait(&run, 0).await?.run.state == State::Completed)
}

#[tokio::test]
async fn the_command_decides_whether_to_ship() {
    use std::sync::Arc;

    use chain_runs::core_store::{Clock, MemoryStore, RandomIds, SessionId, SystemClock};
    use chain_runs::{Dependencies, MockCommandRunner, Ran, Settings};

    for passes in [true, false] {
        let mut runner = MockCommandRunner::new();
        let call = runner.expect_run().withf(|invocation| invocation.line == "make check");
        call.once().returning(move |_| Ran::new(passes, "ended"));
        let mut dependencies = Dependencies::new(Arc::new(MemoryStore::new(Arc::new(SystemClock))));
        dependencies.commands = Arc::new(runner);
        let chains = Chains::new(dependencies, "shop", Settings::default());
        let id = SessionId::generate(&RandomIds);
        let session = Session::draft(id, "shop", "spring", SystemClock.now()).unwrap();
        assert_eq!(may_ship(&chains, &session).await.unwrap(), passes);
    }
}
