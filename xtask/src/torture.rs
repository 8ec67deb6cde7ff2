//! Drives the real binary through crashes, storage faults, and broken adapters and clients.

mod adapters;
mod audit;
mod children;
mod clients;
mod crashes;
mod faults;

use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use test_postgres::{Pooler, Server as Postgres};
use xshell::Shell;

use crate::rig::{Profile, Rig};

/// The most memory that a server may ever hold, whatever it is sent.
const MAX_PEAK_MB: f64 = 120.0;
/// Fewer than there are writers, so that they share.
const POOLED_CONNECTIONS: usize = 4;

struct Torture {
    rig: Rig,
    pooler: Pooler,
    postgres: Postgres,
    seed: u64,
    is_short: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Store {
    Sqlite,
    Postgres,
    /// PostgreSQL through PgBouncer in transaction mode.
    Pooled,
}

/// It returns what it measured.
type Trial = fn(&Torture, Store) -> Result<String>;

const ALL: &[Store] = &[Store::Sqlite, Store::Postgres, Store::Pooled];
const TRIALS: [(&str, &[Store], Trial); 9] = [
    ("kills", ALL, crashes::kills),
    ("children", ALL, children::kills),
    ("restarts", &[Store::Postgres, Store::Pooled], crashes::restarts),
    ("size-limit", &[Store::Sqlite], faults::size_limit),
    ("full-disk", ALL, faults::full_disk),
    ("read-only", ALL, faults::read_only),
    ("damage", &[Store::Sqlite], faults::damage),
    ("adapters", ALL, adapters::run),
    ("clients", ALL, clients::run),
];

pub(crate) fn run(sh: &Shell, mut arguments: &[&str]) -> Result<()> {
    let (mut is_short, mut seed, mut binary, mut chosen) = (false, 1, None, Vec::new());
    while let [first, rest @ ..] = arguments {
        arguments = rest;
        let mut value = || arguments.split_off_first().context(format!("{first} needs a value"));
        match *first {
            "--short" => is_short = true,
            "--seed" => seed = value()?.parse().context("--seed takes a whole number")?,
            "--binary" => binary = Some(*value()?),
            name if TRIALS.iter().any(|trial| trial.0 == name) => chosen.push(name),
            other => bail!(
                "`{other}` is not --short, --seed N, --binary PATH or a trial: {}",
                TRIALS.map(|trial| trial.0).join(", ")
            ),
        }
    }
    let rig = Rig::new(sh, binary, if is_short { Profile::Debug } else { Profile::Release })?;
    let postgres = Postgres::start();
    let torture = Torture {
        rig,
        pooler: Pooler::start(&postgres, POOLED_CONNECTIONS),
        postgres,
        seed,
        is_short,
    };
    let mut failures = 0;
    for (name, stores, trial) in TRIALS {
        for &store in stores.iter().filter(|_| chosen.is_empty() || chosen.contains(&name)) {
            // These two do little with the store.
            if is_short && store == Store::Pooled && matches!(name, "adapters" | "clients") {
                continue;
            }
            let start = Instant::now();
            let outcome = trial(&torture, store);
            failures += usize::from(outcome.is_err());
            let said = outcome.unwrap_or_else(|error| format!("FAILED: {error:#}"));
            let (store, seconds) = (format!("{store:?}"), start.elapsed().as_secs_f64());
            println!("{name:<10} {store:<8} {seconds:>5.1} s  {said}");
        }
    }
    ensure!(failures == 0, "{failures} of the trials failed, with --seed {seed}");
    Ok(())
}

impl Torture {
    /// An empty project, state folder and store.
    fn site(&self, store: Store) -> Result<crate::rig::Site> {
        let url = (store != Store::Sqlite).then(|| self.postgres.new_database());
        self.rig.site(url.map(|url| self.address(store, url)))
    }

    fn address(&self, store: Store, url: String) -> String {
        if store == Store::Pooled { self.pooler.through(&url) } else { url }
    }
}

/// Runs `work` on a thread for each item, and gives the results in order or the first error.
pub(crate) fn in_parallel<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    std::thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = items.into_iter().map(|one| scope.spawn(move || work(one))).collect();
        threads.into_iter().map(|one| one.join().ok().context("a thread panicked")?).collect()
    })
}
