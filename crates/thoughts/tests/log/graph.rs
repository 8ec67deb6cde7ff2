//! Parents, branches and revisions.

use thoughts::{Compression, Outcome, Standing, Thought};

use crate::{Log, numbers, on, revising, t};

#[tokio::test]
async fn a_branch_never_takes_the_id_or_the_path_of_another_step() {
    let log = Log::new();
    log.add_plain(3).await;
    log.add("side", |one| (one.after, one.branch) = (Some(t(1)), Some("Cache".into()))).await;
    log.add("on main again", on("MAIN")).await;
    log.add("side again", on("cache")).await;
    assert_eq!(log.step(2).await.step.text, "idea 1");
    assert_eq!((log.path(5).await, log.path(6).await), (vec![1, 2, 3, 5], vec![1, 4, 6]));
    let side = log.thoughts.history(&log.session, Some("cache"), None).await.unwrap();
    assert_eq!((numbers(&side.items), &*side.items[1].step.branch), (vec![4, 6], "Cache"));
}

#[tokio::test]
async fn a_bad_reference_or_a_deep_branch_changes_nothing() {
    let log = Log::new();
    for name in ["main", "a", "b", "c"] {
        log.add("idea", on(name)).await;
    }
    let version = log.version().await;
    type Adjust = fn(&mut Thought);
    let cases: [(Adjust, &str); 8] = [
        (|one| (one.revises, one.details.depends_on) = (Some(t(1)), vec![t(9)]), "no step t9"),
        (|one| one.revises = Some(t(5)), "its latest is t4"),
        (|one| (one.after, one.branch) = (Some(t(5)), Some("new".into())), "no step t5"),
        (|one| (one.revises, one.branch) = (Some(t(1)), Some("d".into())), "the limit is 3"),
        (|one| one.details.confidence = Some(f64::NAN), "from 0 to 1"),
        (|one| one.details.evidence = vec!["e1".parse().unwrap()], "no evidence `e1`"),
        (|one| one.text = " \n".into(), "give `text`"),
        (|one| one.text = "x".repeat(300_000), "the limit is"),
    ];
    for (adjust, message) in cases {
        let error = log.try_add("idea", adjust).await.unwrap_err();
        assert!(error.contains(message), "{error}");
    }
    assert_eq!((log.version().await, log.step(1).await.step.revised_by), (version, vec![]));
    assert_eq!(log.add("next", |_| {}).await.reading.step.id, t(5));
}

#[tokio::test]
async fn every_revision_is_kept_and_only_current_steps_are_averaged() {
    let log = Log::new();
    log.add("guess", |one| one.details.confidence = Some(0.1)).await;
    log.add("other", |_| {}).await;
    log.add("better", |one| (one.revises, one.details.confidence) = (Some(t(1)), Some(0.9))).await;
    log.add("also better", revising(1)).await;
    log.add("best", |one| {
        (one.revises, one.details.compression) = (Some(t(4)), Some(Compression::new(40, 10)));
    })
    .await;
    assert_eq!(log.step(1).await.step.revised_by, [t(3), t(4)]);
    assert_eq!(numbers(&log.thoughts.revisions(&log.session, t(3)).await.unwrap()), [1, 3, 4, 5]);
    let figures = log.thoughts.statistics(&log.session).await.unwrap();
    assert_eq!((figures.average_confidence, figures.current_steps), (Some(0.9), 3));
    assert_eq!((figures.bytes_saved, figures.tokens_saved, figures.next_step), (40, 10, t(6)));
}

#[tokio::test]
async fn resolving_returns_to_the_parent_and_leaves_the_line() {
    let log = Log::new();
    log.add("symptom", |_| {}).await;
    let opened = log.add("try", |one| one.hypothesis = Some("the cache is stale".into())).await;
    assert_eq!((&*opened.branch.name, opened.branch.origin), ("h1", Some(t(1))));
    let resolve = |why| log.thoughts.resolve(&log.session, Outcome::Refuted, why);
    assert!(resolve(Thought::new("1 + 1 = 3")).await.unwrap().branch.is_open());
    let resolved = resolve(Thought::new("it is fresh")).await.unwrap();
    assert!(resolved.branch.is_ruled_out() && resolved.settled == [t(3)]);
    assert!(resolve(Thought::new("no")).await.unwrap_err().to_string().contains("main"));

    assert_eq!(log.add("go on", |_| {}).await.reading.step.parent, Some(t(1)));
    let line = log.thoughts.line(&log.session, 1000).await.unwrap();
    assert_eq!((numbers(&line.steps), line.withdrawn, line.earlier), (vec![1, 4, 5], 2, 0));
    assert_eq!(log.thoughts.ruled_out(&log.session).await.unwrap().len(), 1);
    assert!(log.add("second thoughts", on("h1")).await.branch.is_open());
}

#[tokio::test]
async fn a_failure_stays_pending_until_it_is_dealt_with() {
    let log = Log::new();
    log.add("17 * 3 = 52", |_| {}).await;
    assert_eq!(log.add("unrelated", |_| {}).await.reading.step.parent, None);
    assert_eq!(log.add("2 + 2 = 5", |_| {}).await.pending, [t(1), t(3)]);
    let keep = |id, reason| log.thoughts.override_step(&log.session, id, reason);
    assert!(keep(None, "why").await.unwrap_err().to_string().contains("t1, t3"));
    assert!(keep(Some(t(3)), " ").await.is_err());
    let kept = keep(Some(t(3)), "a quotation").await.unwrap();
    assert_eq!(
        (kept.reading.step.overridden.as_deref(), kept.pending),
        (Some("a quotation"), vec![t(1)])
    );
    assert_eq!(kept.reading.verdict, thoughts::Verdict::Failed);
    assert!(keep(Some(t(3)), "again").await.is_err());

    assert_eq!(log.add("17 * 3 = 53", revising(1)).await.pending, [t(1), t(4)]);
    assert_eq!(log.add("17 * 3 = 51", revising(4)).await.pending, []);
    assert_eq!([log.standing(1).await, log.standing(4).await], [Standing::Revised; 2]);

    log.add("9 * 9 = 80", |_| {}).await;
    assert_eq!(log.add("another way", on("detour")).await.settled, [t(6)]);
    assert_eq!(log.standing(6).await, Standing::SetAside);
}

#[tokio::test]
async fn the_line_keeps_unchecked_steps_and_counts_what_does_not_fit() {
    let log = Log::new();
    log.add_plain(5).await;
    assert_eq!(log.thoughts.line(&log.session, 1000).await.unwrap().steps.len(), 5);
    log.add_plain(7995).await;
    let line = log.thoughts.line(&log.session, 1000).await.unwrap();
    assert_eq!(line.steps.last().unwrap().step.id, t(8000));
    assert!((50..100).contains(&line.steps.len()));
    assert_eq!(line.earlier + line.steps.len() as u64, 8000);
}
