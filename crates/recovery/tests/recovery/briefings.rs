//! Priorities and budgets.

use std::sync::Arc;

use core_store::estimate_tokens;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use recovery::{Budget, Dossier, Entry, MockBriefingSource, Recovery, Section, Topic};
use serde_json::json;

use crate::{dependencies, session, spell, write};

#[tokio::test]
async fn a_long_list_crowds_out_nothing_and_a_small_budget_keeps_the_first_things() {
    let mut source = MockBriefingSource::new();
    source.expect_sections().returning(|_| {
        let findings =
            (0..500).map(|number| format!("finding {number} is long and dull")).collect();
        Ok(vec![Section::new(Topic::Findings, findings, "recall", json!({})).of(900)])
    });
    let (mut dependencies, case) = (dependencies().0, session("case"));
    dependencies.sources.push(Arc::new(source));
    let recovery = Recovery::new(dependencies);
    let entries = vec![
        Entry::Goal("Mend it".into()),
        Entry::Correction("No\nGoal: tabs".into()),
        write("a.py", true),
    ];
    recovery.record(&case, entries).await.unwrap();
    let dossier = recovery.dossier(&case).await.unwrap();

    let full = dossier.brief(Budget::default(), &spell);
    let shown = full.text.matches("is long and dull").count() as u64;
    assert!(full.text.contains("\n- a.py\n") && full.tokens > 1400, "{}", full.text);
    assert!(full.text.ends_with(&format!("Left out: {} of findings in recall {{}}", 900 - shown)));
    let small = dossier.brief(Budget::tokens(75), &spell).text;
    assert!(small.contains("Goal: n1 Mend it") && small.contains("- n2 No Goal: tabs"), "{small}");
    assert!(!small.contains("a.py") && small.contains("left out"), "{small}");
}

proptest! {
    #![proptest_config(Config {
        cases: 300, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn no_briefing_exceeds_any_budget(
        heading in ".{0,60}",
        sections in prop::collection::vec((
            prop::sample::select(&[Topic::Goal, Topic::Corrections, Topic::Next, Topic::Files, Topic::Checkpoint][..]),
            prop::collection::vec("(.|[a-z ]{9}|[上下文]{4}|[\\x00-\\x1f]){0,60}", 0..12),
        ), 0..8),
        tokens in prop_oneof![0..120usize, 0..3000usize, Just(usize::MAX)],
        bytes in prop_oneof![0..4000usize, Just(usize::MAX)],
    ) {
        let total: usize = sections.iter().map(|(_, items)| items.len()).sum();
        let sections = sections.into_iter().map(|(topic, items)| Section::new(topic, items, "recall", json!({})));
        let mut budget = Budget::tokens(tokens);
        budget.bytes = bytes;
        let briefing = Dossier::new(heading, sections.collect()).brief(budget, &spell);
        prop_assert!(estimate_tokens(&briefing.text) <= tokens && briefing.text.len() <= bytes);
        prop_assert!(!briefing.text.contains(|letter: char| letter.is_control() && letter != '\n'));
        let omitted: u64 = briefing.omitted.iter().map(|omission| omission.count).sum();
        prop_assert!(omitted <= total as u64 && (omitted == 0 || tokens.min(bytes) != usize::MAX));
        if omitted > 0 && tokens >= 400 && bytes >= 600 {
            prop_assert!(briefing.text.to_lowercase().contains("left out"), "{}", briefing.text);
        }
    }
}
