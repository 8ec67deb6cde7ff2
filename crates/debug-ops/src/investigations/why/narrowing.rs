//! Delta debugging: of items that together cause a failure, finds a smallest set that does.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;

pub(super) type Items = BTreeSet<usize>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    Passes,
    Fails,
    /// It does not build, or fails in another way.
    Other,
}

impl From<Option<bool>> for Outcome {
    fn from(has_failed: Option<bool>) -> Self {
        has_failed
            .map_or(Self::Other, |has_failed| if has_failed { Self::Fails } else { Self::Passes })
    }
}

/// Passes with no item, and fails with all.
#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub(super) trait Experiment: Send {
    /// `None` once the budget has ended.
    async fn run(&mut self, items: &Items) -> Option<Outcome>;
}

#[derive(Debug, PartialEq)]
pub(super) struct Narrowed {
    /// The smallest set that is known to fail.
    pub(super) items: Items,
    /// Those of them without which it does not pass, but breaks in another way.
    pub(super) supports: Items,
    /// No item can be left out. Otherwise the budget ended first.
    pub(super) is_smallest: bool,
}

pub(super) async fn narrow(experiment: &mut dyn Experiment, count: usize) -> Narrowed {
    let failing: Items = (0..count).collect();
    let known = [(failing.clone(), Outcome::Fails), (Items::new(), Outcome::Passes)].into();
    let mut search = Search { experiment, known, failing, supports: Items::new() };
    let is_smallest = search.finish().await.is_some();
    let Search { failing: items, mut supports, .. } = search;
    if supports == items {
        supports.clear();
    }
    Narrowed { items, supports, is_smallest }
}

/// Whether `runs` more runs, without `items` and with them in turn, pass and fail as they should.
/// A target that fails by chance leads any search to some answer, and this is what exposes it.
/// A run that fails in another way shows nothing, so the first such run is repeated.
pub(super) async fn confirm(
    experiment: &mut dyn Experiment,
    items: &Items,
    runs: u64,
) -> Option<bool> {
    let sides = [(&Items::new(), Outcome::Passes), (items, Outcome::Fails)];
    let mut may_repeat = true;
    for (items, expected) in sides.into_iter().cycle().take(runs as usize) {
        let mut outcome = experiment.run(items).await?;
        if outcome == Outcome::Other && std::mem::take(&mut may_repeat) {
            outcome = experiment.run(items).await?;
        }
        if outcome != expected {
            return Some(false);
        }
    }
    Some(true)
}

struct Search<'a> {
    experiment: &'a mut dyn Experiment,
    known: BTreeMap<Items, Outcome>,
    failing: Items,
    supports: Items,
}

impl Search<'_> {
    async fn finish(&mut self) -> Option<()> {
        let mut needed = Items::new();
        while self.run(&needed).await? != Outcome::Fails {
            needed.extend(self.isolate(needed.clone()).await?);
        }
        for item in needed {
            match self.run(&(&self.failing - &Items::from([item]))).await? {
                Outcome::Other => drop(self.supports.insert(item)),
                Outcome::Passes | Outcome::Fails => {}
            }
        }
        Some(())
    }

    /// Moves `passing` and the failing set towards each other, and returns what is left between.
    async fn isolate(&mut self, mut passing: Items) -> Option<Items> {
        let mut parts = 2;
        'narrower: loop {
            let between = Vec::from_iter(&self.failing - &passing);
            if between.len() < 2 {
                return Some(between.into_iter().collect());
            }
            let size = between.len().div_ceil(parts);
            let chunks =
                || between.chunks(size).map(|chunk| Items::from_iter(chunk.iter().copied()));
            let (base, whole) = (passing.clone(), self.failing.clone());
            // Items that only build together leave every half broken, but not every smaller part.
            let candidates: Vec<_> = chunks()
                .map(|chunk| &base | &chunk)
                .chain(chunks().map(|chunk| &whole - &chunk))
                .collect();
            for candidate in candidates {
                match self.run(&candidate).await? {
                    Outcome::Other => continue,
                    Outcome::Passes => passing = candidate,
                    Outcome::Fails => {}
                }
                parts = (parts - 1).max(2);
                continue 'narrower;
            }
            if size == 1 {
                return Some(between.into_iter().collect());
            }
            parts *= 2;
        }
    }

    /// Every set that is tried lies within the failing one, which a failure therefore replaces.
    async fn run(&mut self, items: &Items) -> Option<Outcome> {
        let outcome = match self.known.get(items) {
            Some(outcome) => *outcome,
            None => self.experiment.run(items).await?,
        };
        self.known.insert(items.clone(), outcome);
        if outcome == Outcome::Fails {
            self.failing.clone_from(items);
        }
        Some(outcome)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fails if it has all of `faults`, and builds only with all of `together` or none.
    fn experiment(faults: &[usize], together: &[usize], most_runs: usize) -> MockExperiment {
        let [faults, together] =
            [faults, together].map(|all| Items::from_iter(all.iter().copied()));
        let mut experiment = MockExperiment::new();
        experiment.expect_run().times(..=most_runs).returning(move |items| {
            let builds = together.is_subset(items) || together.is_disjoint(items);
            Some(builds.then(|| faults.is_subset(items)).into())
        });
        experiment
    }

    #[tokio::test]
    async fn one_of_a_thousand_takes_eleven_runs_wherever_it_is() {
        for fault in (0..1000).step_by(37).chain([999]) {
            let found = narrow(&mut experiment(&[fault], &[], 11), 1000).await;
            assert_eq!((found.items, found.is_smallest), ([fault].into(), true));
        }
    }

    #[tokio::test]
    async fn items_that_only_fail_together_are_all_found() {
        for faults in [&[0, 1][..], &[3, 47], &[48, 49], &[5, 20, 33]] {
            let found = narrow(&mut experiment(faults, &[], 9 * faults.len()), 50).await;
            assert_eq!(Vec::from_iter(found.items), faults);
        }
    }

    #[tokio::test]
    async fn what_breaks_the_build_by_halves_is_not_blamed() {
        let renamed: Vec<_> = (0..50).step_by(3).collect();
        let found = narrow(&mut experiment(&[22], &renamed, 250), 50).await;
        assert_eq!(found.items, [22].into());

        let mut needs_import = MockExperiment::new();
        needs_import.expect_run().returning(|items| {
            Some((items.contains(&2) || !items.contains(&30)).then(|| items.contains(&30)).into())
        });
        let found = narrow(&mut needs_import, 50).await;
        assert_eq!((found.items, found.supports), ([2, 30].into(), [2].into()));
    }

    #[tokio::test]
    async fn the_end_of_the_budget_leaves_a_set_that_fails() {
        let mut experiment = MockExperiment::new();
        experiment.expect_run().times(2).returning(|items| Some(Some(items.contains(&1)).into()));
        experiment.expect_run().return_const(None);
        let found = narrow(&mut experiment, 16).await;
        assert_eq!((found.items, found.is_smallest), ((0..4).collect(), false));
    }

    #[tokio::test]
    async fn a_failure_that_needs_no_item_is_not_confirmed() {
        assert_eq!(confirm(&mut experiment(&[], &[], 1), &[1].into(), 4).await, Some(false));
        assert_eq!(confirm(&mut experiment(&[1], &[], 4), &[1].into(), 4).await, Some(true));
    }

    #[tokio::test]
    async fn one_failure_of_another_kind_is_run_again() {
        use Outcome::{Fails, Other, Passes};
        for (outcomes, is_confirmed) in [
            (vec![Other, Passes, Fails], true),
            (vec![Passes, Other, Fails], true),
            (vec![Other, Fails], false),
            (vec![Other, Other], false),
            (vec![Other, Passes, Other], false),
        ] {
            let (mut experiment, mut outcomes) = (MockExperiment::new(), outcomes.into_iter());
            experiment.expect_run().times(outcomes.len()).returning(move |_| outcomes.next());
            assert_eq!(confirm(&mut experiment, &[1].into(), 2).await, Some(is_confirmed));
        }
    }
}
