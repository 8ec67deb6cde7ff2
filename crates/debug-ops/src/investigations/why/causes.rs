//! The usual reasons why a test comes and goes, and the experiment that confirms one.

use std::collections::BTreeMap;
use std::path::Path;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::Repeats;

const SEEDS: usize = 20;
/// A test that fails by chance gets through this many less than once in 1,000 times.
const CONFIRMING_RUNS: usize = 10;

const PYTHON: &[&str] = &["py"];
const SCRIPTS: &[&str] = &["py", "js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx"];

/// A target that does not always end in the same way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Variation {
    /// How it fared with nothing set.
    pub runs: Repeats,
    /// What decides it, if that was confirmed both ways.
    pub cause: Option<ConfirmedCause>,
    /// The causes that were held fixed, and yet it both passed and failed.
    pub ruled_out: Vec<String>,
}

/// A setting that decides whether a target fails.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ConfirmedCause {
    /// `hash seed`, `random seed`, `time zone` or `thread switching`.
    pub name: String,
    /// The `NAME=VALUE` in its environment with which it failed each time.
    pub fails_with: String,
    /// The one with which it passed each time.
    pub passes_with: String,
}

impl Variation {
    pub(super) fn headline(&self) -> String {
        let Repeats { passed, failed, .. } = self.runs;
        match &self.cause {
            Some(ConfirmedCause { name, fails_with, passes_with }) => format!(
                "it varies with the {name}: it fails each time with {fails_with}, and passes with {passes_with}"
            ),
            None => format!("it comes and goes: {failed} of {} runs failed", passed + failed),
        }
    }
}

pub(super) struct Cause {
    pub(super) name: &'static str,
    pub(super) variable: &'static str,
    /// With none, the numbers from 1.
    values: &'static [&'static str],
    /// The endings of the source files on which it acts. With none, it acts on all.
    endings: &'static [&'static str],
    /// Text in code that depends on it.
    pub(super) signs: &'static [&'static str],
}

pub(super) const TIME_ZONE: &str = "time zone";
const THREADS: &str = "thread switching";

#[rustfmt::skip]
const CAUSES: &[Cause] = &[
    Cause {
        name: "hash seed", variable: "PYTHONHASHSEED", values: &[], endings: PYTHON,
        signs: &["set(", "hash(", "list({", "iter({", "join({", "tuple({", " in {"],
    },
    Cause {
        name: "random seed", variable: "CASEBOOK_RANDOM_SEED", values: &[], endings: SCRIPTS,
        signs: &["random", "shuffle(", "randint(", "choice(", "sample("],
    },
    // minitest seeds Ruby's generator from it.
    Cause { name: "random seed", variable: "SEED", values: &[], endings: &["rb"], signs: &["rand", ".sample", ".shuffle"] },
    Cause {
        name: TIME_ZONE, variable: "TZ", endings: &[],
        values: &["UTC", "Pacific/Kiritimati", "Etc/GMT+12", "America/New_York", "Asia/Kolkata"],
        signs: &[".now(", ".today(", "localtime", "fromtimestamp(", "mktime(", "new Date(", "time.Now(", "Time.now"],
    },
    Cause {
        name: THREADS, variable: "CASEBOOK_THREAD_SWITCHES", values: &["often", "rarely"], endings: PYTHON,
        signs: &["Thread", "threading"],
    },
    Cause { name: THREADS, variable: "GOMAXPROCS", values: &["8", "1"], endings: &["go"], signs: &["go func", "WaitGroup"] },
];

/// Those that can act on a program of these files, and that its environment does not settle.
pub(super) fn possible<'a>(
    files: impl Iterator<Item = &'a Path> + Clone,
    env: &BTreeMap<String, String>,
) -> Vec<&'static Cause> {
    let acts = |cause: &Cause| {
        let mut endings = files.clone().filter_map(|file| file.extension()?.to_str());
        cause.endings.is_empty() || endings.any(|ending| cause.endings.contains(&ending))
    };
    CAUSES.iter().filter(|cause| acts(cause) && !env.contains_key(cause.variable)).collect()
}

#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub(super) trait Varying: Send {
    /// Runs the target with these variables, and says whether it failed. `None` ends the search.
    async fn fails_with(&mut self, env: BTreeMap<String, String>) -> Option<bool>;
}

#[derive(Debug, PartialEq)]
pub(super) enum Ruling {
    Confirmed(ConfirmedCause),
    RuledOut,
    Open,
}

impl Cause {
    /// Its setting of this number. They repeat.
    pub(super) fn setting(&self, number: usize) -> (String, String) {
        let listed = self.values.iter().cycle().nth(number).map(|value| (*value).to_owned());
        (self.variable.to_owned(), listed.unwrap_or_else(|| (number + 1).to_string()))
    }

    pub(super) async fn put_to_test(&self, target: &mut dyn Varying) -> Option<Ruling> {
        // Threads also switch where they wait, which no setting prevents.
        let varies_anyway = if self.name == THREADS { Ruling::Open } else { Ruling::RuledOut };
        let tries = if self.values.is_empty() { SEEDS } else { self.values.len() * 2 };
        let mut seen = BTreeMap::new();
        let (mut failing, mut passing) = (None, None);
        for setting in (0..tries).map(|number| self.setting(number)) {
            let has_failed = target.fails_with([setting.clone()].into()).await?;
            if seen.insert(setting.clone(), has_failed) == Some(!has_failed) {
                return Some(varies_anyway);
            }
            if has_failed { &mut failing } else { &mut passing }.get_or_insert(setting);
            if failing.is_some() && passing.is_some() {
                break;
            }
        }
        let Some((failing, passing)) = failing.zip(passing) else { return Some(Ruling::Open) };
        for (setting, expected) in [(&failing, true), (&passing, false)].repeat(CONFIRMING_RUNS / 2)
        {
            if target.fails_with([setting.clone()].into()).await? != expected {
                return Some(varies_anyway);
            }
        }
        let [fails_with, passes_with] =
            [failing, passing].map(|(name, value)| format!("{name}={value}"));
        Some(Ruling::Confirmed(ConfirmedCause { name: self.name.into(), fails_with, passes_with }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn ruling(cause: usize, mut fails: impl FnMut(&str) -> bool + Send + 'static) -> Ruling {
        let mut target = MockVarying::new();
        target
            .expect_fails_with()
            .returning(move |env| env.values().next().map(|value| fails(value)));
        CAUSES[cause].put_to_test(&mut target).await.unwrap()
    }

    #[tokio::test]
    async fn a_cause_must_decide_the_outcome_both_ways() {
        let Ruling::Confirmed(cause) = ruling(0, |seed| seed == "7").await else { panic!() };
        assert_eq!([cause.fails_with, cause.passes_with], ["PYTHONHASHSEED=7", "PYTHONHASHSEED=1"]);
        assert_eq!(ruling(0, |_| true).await, Ruling::Open);
        let every_third = || {
            let mut runs = 0;
            move |_: &str| {
                runs += 1;
                runs % 3 == 0
            }
        };
        assert_eq!(ruling(0, every_third()).await, Ruling::RuledOut);
        assert_eq!(ruling(4, every_third()).await, Ruling::Open);
    }

    #[test]
    fn only_what_can_act_is_tried() {
        let names = |file: &str, env: &[(&str, &str)]| {
            let env = env.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
            Vec::from_iter(possible([Path::new(file)].into_iter(), &env).iter().map(|one| one.name))
        };
        assert_eq!(names("a.py", &[("TZ", "UTC")]), ["hash seed", "random seed", THREADS]);
        assert_eq!(names("a.rs", &[]), [TIME_ZONE]);
    }
}
