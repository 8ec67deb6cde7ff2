//! The times of the other parts, against those of an earlier build.

use std::time::Duration;

use anyhow::Result;

use super::launch::{self, Times};
use super::table::{Table, Target, median_ms, ms};
use super::{Bench, Client, growth};

/// How much slower than the earlier build a time may be.
const MAX_RATIO: f64 = 1.1;
const STARTS: usize = 100;
const LAUNCHES: usize = 21;

/// `builds` are the earlier one and the one that is judged.
pub(super) fn measure(builds: [&Bench; 2]) -> Result<Table> {
    let mut table = Table::new(&["Work", "Baseline", "This build", "Ratio", "Target"]);
    let mut compare = |work: &str, times: [&[Duration]; 2]| {
        let [before, now] = times.map(median_ms);
        let cells = [work, &ms(before), &ms(now), &format!("{:.2}", now / before)];
        table.judge(&cells, now / before, Target::AtMost(MAX_RATIO), "");
    };

    let [before, now] = starts(builds)?;
    compare("Start to tool list", [&before, &now]);
    for program in [launch::PYTHON, launch::JAVASCRIPT, launch::GO] {
        let [before, now] = launches(builds, &program)?;
        let launch = format!("Launch to first locals, `{}`", program.file);
        let rows = [
            (launch.as_str(), [&before.launches, &now.launches]),
            ("The same, by `probe`", [&before.probes, &now.probes]),
            ("Step with locals", [&before.steps, &now.steps]),
            ("A probe with 100,000 hits", [&before.long_probes, &now.long_probes]),
        ];
        for (work, [before, now]) in rows.into_iter().filter(|(_, [times, _])| !times.is_empty()) {
            compare(work, [before, now]);
        }
    }
    let small = builds.map(|bench| (bench, growth::SMALL));
    for (work, [before, now]) in growth::race(small)? {
        compare(work, [&before, &now]);
    }
    Ok(table)
}

fn starts(builds: [&Bench; 2]) -> Result<growth::Pair> {
    let mut times = growth::Pair::default();
    for _ in 0..STARTS {
        for (bench, times) in builds.iter().zip(&mut times) {
            let mut client = Client::start(bench.casebook(&bench.new_store("start")?))?;
            times.push(client.tool_list()?.1);
        }
    }
    Ok(times)
}

fn launches(builds: [&Bench; 2], program: &launch::Program) -> Result<[Times; 2]> {
    let start = |bench: &Bench| Client::start(bench.casebook(&bench.new_store("launch")?));
    let mut clients = [start(builds[0])?, start(builds[1])?];
    let mut round = |times: &mut [Times; 2]| {
        let mut sides = clients.iter_mut().zip(builds).zip(times);
        sides.try_for_each(|((client, bench), times)| {
            launch::time_ours(client, bench, program, times)
        })
    };
    // The first round installs debugpy and fills the caches.
    round(&mut Default::default())?;
    let mut times = Default::default();
    (0..LAUNCHES).try_for_each(|_| round(&mut times))?;
    Ok(times)
}
