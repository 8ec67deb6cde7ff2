//! Results as Markdown, with the targets that they miss.

use std::fmt;
use std::time::Duration;

pub(super) struct Table {
    lines: Vec<String>,
    pub(super) misses: Vec<String>,
}

/// What a ratio or an amount must be.
#[derive(Clone, Copy)]
pub(super) enum Target {
    AtLeast(f64),
    AtMost(f64),
}

impl Table {
    pub(super) fn new(headings: &[&str]) -> Self {
        let mut table = Self { lines: Vec::new(), misses: Vec::new() };
        table.row(headings);
        table.lines.push("|---".repeat(headings.len()) + "|");
        table
    }

    pub(super) fn row(&mut self, cells: &[&str]) {
        self.lines.push(format!("| {} |", cells.join(" | ")));
    }

    /// Adds a last cell that says whether `value` meets the target.
    pub(super) fn judge(&mut self, cells: &[&str], value: f64, target: Target, unit: &str) {
        let (is_met, wanted) = match target {
            Target::AtLeast(least) => (value >= least, format!("at least {least}{unit}")),
            Target::AtMost(most) => (value <= most, format!("at most {most}{unit}")),
        };
        if !is_met {
            self.misses.extend(cells.first().map(|work| format!("{work}, {wanted}")));
        }
        self.row(
            &[cells, &[&format!("{wanted}: {}", if is_met { "met" } else { "MISSED" })]].concat(),
        );
    }

    /// A row of two medians, and how many times faster the first is.
    pub(super) fn race(&mut self, work: &str, ours: &[Duration], peer: &[Duration], least: f64) {
        let (ours, peer) = (median_ms(ours), median_ms(peer));
        let cells = [work, &ms(ours), &ms(peer), &format!("{:.1}", peer / ours)];
        self.judge(&cells, peer / ours, Target::AtLeast(least), "");
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

pub(super) fn median<T: Copy + Default + Ord>(samples: &[T]) -> T {
    let mut samples = samples.to_vec();
    samples.sort();
    samples.get(samples.len() / 2).copied().unwrap_or_default()
}

pub(super) fn median_ms(times: &[Duration]) -> f64 {
    median(times).as_secs_f64() * 1000.0
}

/// The median ratio of times that were taken in pairs, which a drift in the machine's speed spares.
pub(super) fn paired_ratio(before: &[Duration], now: &[Duration]) -> f64 {
    let mut ratios: Vec<_> =
        now.iter().zip(before).map(|(now, before)| now.div_duration_f64(*before)).collect();
    ratios.sort_by(f64::total_cmp);
    ratios.get(ratios.len() / 2).copied().unwrap_or(f64::NAN)
}

/// The two sides of a comparison, in the order of one round. Each goes first every other time.
pub(super) fn turns(round: usize) -> [usize; 2] {
    [round % 2, 1 - round % 2]
}

pub(super) fn ms(time: f64) -> String {
    let decimals = [100.0, 2.0].iter().filter(|bound| time < **bound).count();
    format!("{time:.decimals$} ms")
}

#[test]
fn a_ratio_on_the_wrong_side_of_its_target_is_a_miss() {
    let times = |all: &[u64]| all.iter().map(|ms| Duration::from_millis(*ms)).collect::<Vec<_>>();
    let mut table = Table::new(&["Work", "Ours", "Peer", "Ratio", "Target"]);
    table.race("Quick", &times(&[900, 1, 10]), &times(&[400]), 40.0);
    table.race("Slow", &times(&[11]), &times(&[400]), 40.0);
    table.judge(&["Large"], 1.6, Target::AtMost(1.5), "");
    assert!(table.to_string().contains("| Quick | 10.0 ms | 400 ms | 40.0 | at least 40: met |"));
    assert_eq!(table.misses, ["Slow, at least 40", "Large, at most 1.5"]);
}

#[test]
fn a_slow_spell_does_not_change_the_paired_ratio() {
    let times = |all: [u64; 5]| all.map(Duration::from_secs);
    // It begins between the two halves of the third pair.
    let before = times([4, 4, 4, 8, 8]);
    assert_eq!(paired_ratio(&before, &times([4, 4, 8, 8, 8])), 1.0);
    assert_eq!(paired_ratio(&before, &times([5, 5, 10, 10, 10])), 1.25);
}
