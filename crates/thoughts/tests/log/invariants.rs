//! Whatever is done, in whatever order, the graph stays sound.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use thoughts::{Outcome, Standing, Step, Thought, Verdict};

use crate::{Log, t};

#[derive(Clone, Debug)]
struct Move {
    action: u8,
    is_wrong: bool,
    by_rival: bool,
    links: [Option<u64>; 3],
    branch: Option<u8>,
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let link = || prop::option::weighted(0.3, 1..14u64);
    let parts = (0..9u8, prop::bool::weighted(0.3), any::<bool>(), [link(), link(), link()]);
    let one = (parts, prop::option::weighted(0.4, 0..6u8)).prop_map(
        |((action, is_wrong, by_rival, links), branch)| Move {
            action,
            is_wrong,
            by_rival,
            links,
            branch,
        },
    );
    prop::collection::vec(one, 1..40)
}

async fn play(moves: Vec<Move>) {
    let log = Log::new();
    let (rival, session) = (log.rival(), &log.session);
    for Move { action, is_wrong, by_rival, links, branch } in moves {
        let thoughts = if by_rival { &rival } else { &log.thoughts };
        let [after, revises, depends_on] = links.map(|link| link.map(t));
        let mut thought = Thought::new(if is_wrong { "1 + 1 = 3" } else { "idea" });
        (thought.after, thought.revises) = (after, revises);
        thought.branch = branch.map(|number| format!("b{number}").replace("b0", "main"));
        thought.details.depends_on.extend(depends_on);
        thought.details.confidence = Some(f64::from(action) / 10.0);
        let version = log.version().await;
        let is_done = match action {
            0 => thoughts.override_step(session, after, "why").await.is_ok(),
            1 => thoughts.resolve(session, Outcome::Refuted, thought).await.is_ok(),
            2 => thoughts.conclude(session, thought).await.is_ok(),
            _ => thoughts.add(session, thought).await.is_ok(),
        };
        assert_eq!(log.version().await, version + u64::from(is_done));
    }

    let readings = log.thoughts.history(session, None, None).await.unwrap().items;
    let steps: Vec<_> = readings.iter().map(|reading| &reading.step).collect();
    let by_id = |id: thoughts::StepId| steps[id.number() as usize - 1];
    for (index, reading) in readings.iter().enumerate() {
        let step = &reading.step;
        assert_eq!(step.id, t(index as u64 + 1));
        let mut references =
            step.parent.iter().chain(&step.revises).chain(&step.details.depends_on);
        assert!(references.all(|id| *id < step.id));
        assert_eq!(step.height, step.parent.map_or(0, |id| by_id(id).height + 1));
        let revisions = steps.iter().filter(|other| other.revises == Some(step.id));
        assert_eq!(step.revised_by, revisions.map(|other| other.id).collect::<Vec<_>>());
        let has_failed = reading.verdict == Verdict::Failed;
        match step.standing {
            Standing::Current => assert_eq!(has_failed, step.overridden.is_some()),
            Standing::Revised => assert!(!step.revised_by.is_empty()),
            _ => assert!(has_failed),
        }
        let is_replaced = step.revised_by.iter().any(|id| by_id(*id).standing == Standing::Current);
        assert!(!is_replaced || step.standing == Standing::Revised);
    }
    let having = |standing| steps.iter().filter(move |step| step.standing == standing);
    let figures = log.thoughts.statistics(session).await.unwrap();
    assert_eq!(figures.pending, having(Standing::Pending).map(|step| step.id).collect::<Vec<_>>());
    let ratings: Vec<_> =
        having(Standing::Current).filter_map(|step: &&Step| step.details.confidence).collect();
    assert_eq!(figures.current_steps, ratings.len() as u64);
    let mean = ratings.iter().sum::<f64>() / ratings.len().max(1) as f64;
    assert!((figures.average_confidence.unwrap_or(0.0) - mean).abs() < 1e-5);

    let branches = log.thoughts.branches(session, None).await.unwrap();
    assert_eq!(branches.items.len() as u64, branches.total);
    for branch in &branches.items {
        let parent =
            branches.items.iter().find(|other| Some(&other.name) == branch.parent.as_ref());
        assert!(branch.depth <= 3 && branch.depth == parent.map_or(0, |parent| parent.depth + 1));
        assert_eq!(
            branch.steps,
            steps.iter().filter(|step| step.branch == branch.name).count() as u64
        );
    }
    let ends = log.thoughts.loose_ends(session).await.unwrap();
    assert_eq!(ends.open_branches.len(), branches.items.iter().filter(|one| one.is_open()).count());
    assert_eq!(
        ends.overridden.len(),
        having(Standing::Current).filter(|one| one.overridden.is_some()).count()
    );
}

proptest! {
    #![proptest_config(Config {
        cases: 200, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn the_graph_stays_sound(moves in moves()) {
        tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(play(moves));
    }
}
