//! What one hit of a probe costs in each language.

use std::time::Instant;

use anyhow::{Result, ensure};

use super::Bench;
use super::table::{Table, Target, ms};

const HITS: u32 = 10_000;

/// An earlier build may take minutes over [`HITS`], so its time is worked out from this many.
const BASELINE_HITS: u32 = 500;

/// The start-up is the shortest of this many probes with one hit. The first also builds.
const STARTS: usize = 3;

/// A program in `hits/` that adds `amount` to `balance` on `line`, as often as its argument says.
struct Language {
    name: &'static str,
    file: &'static str,
    line: u32,
    against: Against,
}

/// How a language is compared with 0.1.0.
enum Against {
    /// It must be this many times faster.
    Faster(f64),
    /// Both times are shown.
    Shown,
    /// That release does not have it.
    Absent,
}

const LANGUAGES: &[Language] = &[
    Language { name: "Python", file: "hot.py", line: 5, against: Against::Shown },
    Language { name: "JavaScript", file: "hot.js", line: 2, against: Against::Shown },
    Language { name: "Ruby", file: "hot.rb", line: 2, against: Against::Faster(50.0) },
    Language { name: "C", file: "hot.c", line: 4, against: Against::Faster(5.0) },
    Language { name: "Rust", file: "hot.rs", line: 2, against: Against::Faster(5.0) },
    Language { name: "Go", file: "hot.go", line: 9, against: Against::Faster(2.0) },
    Language { name: "Java", file: "Hot.java", line: 3, against: Against::Absent },
];

/// In milliseconds.
#[derive(Clone, Copy)]
struct Cost {
    start: f64,
    hit: f64,
}

impl Cost {
    /// From the times of a probe with one hit and of one with `hits`.
    fn of(start: f64, whole: f64, hits: u32) -> Self {
        Self { start, hit: (whole - start).max(0.0) / f64::from(hits - 1) }
    }

    /// The time of a probe with [`HITS`] hits.
    fn whole(self) -> f64 {
        self.start + self.hit * f64::from(HITS - 1)
    }

    fn cells(self) -> [String; 2] {
        [format!("{:.3} ms", self.hit), ms(self.whole())]
    }
}

pub(super) fn measure(bench: &Bench) -> Result<Table> {
    let mut table = Table::new(&["Probe", "Start-up", "A hit", "10,000 hits"]);
    for language in LANGUAGES {
        let cost = language.cost(bench, HITS)?;
        let [hit, whole] = cost.cells();
        table.row(&[language.name, &ms(cost.start), &hit, &whole]);
    }
    Ok(table)
}

/// `builds` are the earlier one and the one that is judged.
pub(super) fn compare([earlier, judged]: [&Bench; 2]) -> Result<Table> {
    let mut table = Table::new(&[
        "Probe",
        "A hit, baseline",
        "10,000 hits, baseline",
        "A hit",
        "10,000 hits",
        "Times faster",
        "Target",
    ]);
    for language in LANGUAGES.iter().filter(|one| !matches!(one.against, Against::Absent)) {
        let now = language.cost(judged, HITS)?;
        let before = language.cost(earlier, BASELINE_HITS)?;
        let ratio = before.whole() / now.whole();
        let ([old_hit, old_whole], [hit, whole]) = (before.cells(), now.cells());
        let cells = [language.name, &old_hit, &old_whole, &hit, &whole, &format!("{ratio:.1}")];
        match language.against {
            Against::Faster(least) => table.judge(&cells, ratio, Target::AtLeast(least), ""),
            Against::Shown | Against::Absent => table.row(&[&cells[..], &[""]].concat()),
        }
    }
    Ok(table)
}

impl Language {
    fn cost(&self, bench: &Bench, hits: u32) -> Result<Cost> {
        bench.sh.copy_file(format!("xtask/src/bench/hits/{}", self.file), &bench.project)?;
        let mut start = f64::INFINITY;
        for _ in 0..STARTS {
            start = start.min(self.probe(bench, 1)?);
        }
        Ok(Cost::of(start, self.probe(bench, hits)?, hits))
    }

    /// The milliseconds that a probe takes by the command line, which can wait for a slow one.
    fn probe(&self, bench: &Bench, hits: u32) -> Result<f64> {
        let at = format!("{}:{}", self.file, self.line);
        let probe = (bench.sh.cmd(&bench.binary))
            .args(["probe", self.file, "--at", &at, "-e", "balance", "-e", "amount"])
            .args(["--expect", "amount >= 0", "--wait-ms", "600000", "--project"])
            .arg(&bench.project)
            .arg("--store")
            .arg(bench.new_store("hits")?)
            .args(["--", &hits.to_string()])
            .env("CASEBOOK_HOME", bench.folder.join("state"));
        let start = Instant::now();
        let reply = probe.quiet().read()?;
        let time = start.elapsed();
        let fact = format!("held at every hit ({hits})");
        ensure!(reply.contains(&fact), "the probe of {} said: {reply}", self.name);
        Ok(time.as_secs_f64() * 1000.0)
    }
}

#[test]
fn the_start_up_counts_once_in_a_time_that_is_worked_out() {
    let cost = Cost::of(700.0, 1700.0, 101);
    assert_eq!(cost.cells(), ["10.000 ms", "100690 ms"]);
}
