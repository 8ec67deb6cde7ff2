//! The times of the other parts, against those of an earlier build.

use std::time::Duration;

use anyhow::Result;

use super::launch::{self, Times};
use super::table::{Table, Target, median_ms, ms, paired_ratio, turns};
use super::{Bench, Client, growth};

/// How much slower than the earlier build a time may be.
const MAX_RATIO: f64 = 1.1;
const STARTS: usize = 300;
const LAUNCHES: usize = 40;

/// `builds` are the earlier one and the one that is judged.
pub(super) fn measure(builds: [&Bench; 2]) -> Result<Table> {
    let mut table = Table::new(&["Work", "Baseline", "This build", "Ratio", "Target"]);
    let mut compare = |work: &str, times: [&[Duration]; 2]| {
        let ([before, now], ratio) = (times.map(median_ms), paired_ratio(times[0], times[1]));
        let cells = [work, &ms(before), &ms(now), &format!("{ratio:.2}")];
        table.judge(&cells, ratio, Target::AtMost(MAX_RATIO), "");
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
    for side in (0..STARTS).flat_map(turns) {
        let mut client = Client::start(builds[side].casebook(&builds[side].new_store("start")?))?;
        times[side].push(client.tool_list()?.1);
    }
    Ok(times)
}

fn launches(builds: [&Bench; 2], program: &launch::Program) -> Result<[Times; 2]> {
    let start = |bench: &Bench| Client::start(bench.casebook(&bench.new_store("launch")?));
    let mut clients = [start(builds[0])?, start(builds[1])?];
    // The first round installs debugpy and fills the caches.
    for (client, bench) in clients.iter_mut().zip(builds) {
        launch::time_ours(client, bench, program, &mut Times::default())?;
    }
    let mut times = <[Times; 2]>::default();
    for side in (0..LAUNCHES).flat_map(turns) {
        launch::time_ours(&mut clients[side], builds[side], program, &mut times[side])?;
    }
    Ok(times)
}
