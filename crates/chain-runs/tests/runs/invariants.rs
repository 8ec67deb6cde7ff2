//! Random operations never get a run past a gate, or out of a final state.

use std::sync::Arc;

use chain_runs::{
    Definition, MockCommandRunner, Mode, Outcome, Ran, Review, State, StepState, Submission,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::Shop;

type Operation = (u8, Option<usize>, Option<&'static str>, Option<bool>, bool);

async fn play(gates: Vec<Vec<(usize, bool)>>, operations: Vec<Operation>) {
    let mut runner = MockCommandRunner::new();
    runner.expect_run().returning(|invocation| Ran::new(invocation.stdin != "bad", "ended"));
    let shop = Shop::with(|dependencies| dependencies.commands = Arc::new(runner));
    let kinds = [
        json!({"review": "a"}),
        json!({"content": {"min_length": 3}}),
        json!({"command": "x"}),
        json!({"approval": true}),
    ];
    let gate = |(kind, is_advisory): &(usize, bool)| {
        let mut gate = kinds[*kind].clone();
        gate["mode"] = if *is_advisory && *kind < 3 { "advisory" } else { "blocking" }.into();
        gate
    };
    let steps: Vec<_> = gates
        .iter()
        .map(|gates| json!({"prompt": "p", "gates": gates.iter().map(gate).collect::<Vec<_>>()}))
        .collect();
    let definition = Definition::from_json(json!({"steps": steps}), "any").unwrap();
    let mut before =
        shop.chains.start(&shop.session, definition.clone(), Default::default()).await.unwrap().run;
    let (id, mut history) = (before.id.clone(), Vec::new());

    for (operation, step, output, passed, restarts) in operations {
        let chains = if restarts { shop.rival() } else { shop.chains.clone() };
        let mut submission = Submission::default();
        (submission.step, submission.output) = (step, output.map(str::to_owned));
        submission.review = passed.map(|passed| Review::new(passed, "why"));
        let version = shop.version().await;
        let outcome = match operation {
            0 if output == Some("bad") => chains.abort(&id, None).await,
            1 | 2 => chains.retry(&id, None).await,
            3 | 4 => chains.skip(&id, "why").await,
            5..=7 => chains.approve(&id, Review::new(passed != Some(false), "")).await,
            8 => chains.capture(&id, submission).await,
            9 => chains.advance(&id, step.unwrap_or(before.step), submission.review).await,
            _ => chains.submit(&id, submission).await,
        };
        let run = chains.wait(&id, 0).await.unwrap().run;
        if before.state.is_final() || outcome.map_or(true, |status| status.is_repeat) {
            assert_eq!((&run, shop.version().await), (&before, version));
        }
        assert!((before.step..=before.step + 1).contains(&run.step));
        assert!(run.steps.iter().zip(&before.steps).all(|(now, then)| now.state >= then.state));
        let attempts = chains.attempts(&id, 0, 1000).await.unwrap();
        assert!(attempts.starts_with(&history) && attempts.len() as u64 == run.attempts);
        (before, history) = (run, attempts);
    }

    for (number, (progress, step)) in (1..).zip(before.steps.iter().zip(&definition.steps)) {
        for (index, gate) in (1..).zip(&step.gates).filter(|(_, gate)| gate.mode == Mode::Blocking)
        {
            let own = history.iter().filter(|one| (one.step, one.gate) == (number, index));
            let own: Vec<_> = own.map(|one| one.decision.outcome).collect();
            if progress.state == StepState::Completed {
                assert!(
                    own.last() == Some(&Outcome::Passed)
                        || (own.last() == Some(&Outcome::Skipped) && gate.skippable)
                );
            }
            let failures =
                |round: &[Outcome]| round.iter().filter(|one| **one == Outcome::Failed).count();
            assert!(own.split(|one| *one == Outcome::Retried).all(|round| failures(round) <= 2));
        }
    }
    let is_done = before.steps.iter().all(|step| step.state == StepState::Completed);
    assert_eq!(before.state == State::Completed, is_done);
    assert_eq!(shop.chains.check_integrity().await.unwrap(), [""; 0]);
}

proptest! {
    #![proptest_config(Config {
        cases: 200, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn the_state_machine_holds(
        gates in prop::collection::vec(prop::collection::vec((0..4usize, prop::bool::weighted(0.2)), 0..4), 1..4),
        operations in prop::collection::vec((
            0..20u8,
            prop::option::of(0..5usize),
            prop::option::weighted(0.8, prop::sample::select(&["a", "bad", "good", "better"][..])),
            prop::option::weighted(0.8, prop::bool::weighted(0.7)),
            any::<bool>(),
        ), 1..60),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(play(gates, operations));
    }
}
