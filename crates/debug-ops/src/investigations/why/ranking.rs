//! Ranks the functions that a failing test ran, by a weighted sum of a few signals.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use in_target::protocol::Ran;

use super::SuspectLine;
use super::edits::Edits;
use super::words::{self, Words};
use crate::observe::Covered;
use crate::test_names;

/// Of more failures, only the lines are counted.
const KEPT_FAILURES: usize = 200;
const MAX_READ_LINES: u32 = 2000;
const REASONS: usize = 2;

/// A signal that adds less than this is not given as a reason.
const LEAST_REASON: f64 = 0.7;

/// One thing that speaks against a function, from 0 to 1.
#[derive(Clone, Copy, Debug)]
enum Signal {
    /// Ochiai's measure for its best line: failing tests run it, and passing ones do not.
    Coverage,
    /// It ran in the test's last statement that called anything.
    Recent,
    /// Its name has words of the test's name.
    Name,
    /// Its name has words of the test's source or of the failure.
    Mentioned,
    /// So has its source, comments and branches not taken included.
    Text,
    /// Its file is named like the test or the test's file.
    File,
    /// It is near the top of the traceback.
    Traceback,
    /// It first returned a piece of only one side of the failed comparison, or spells one out.
    Flow,
    /// A line that it ran has been edited since the last commit.
    Edited,
}

/// `docs/performance.md` says how these were fitted and checked.
const WEIGHTS: [(Signal, f64); 9] = [
    (Signal::Coverage, 5.0),
    (Signal::Recent, 1.8),
    (Signal::Name, 0.8),
    (Signal::Mentioned, 1.3),
    (Signal::Text, 1.7),
    (Signal::File, 2.6),
    (Signal::Traceback, 1.1),
    (Signal::Flow, 0.8),
    (Signal::Edited, 3.0),
];

/// How many passing and failing tests ran each line.
#[derive(Default)]
pub(super) struct Spectrum {
    counts: HashMap<PathBuf, HashMap<u32, Counts>>,
    passed: u64,
    failed: u64,
    failures: Vec<Covered>,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    passed: u64,
    failed: u64,
}

#[derive(Default)]
pub(super) struct Ranking {
    /// The likeliest first.
    pub(super) candidates: Vec<Candidate>,
    pub(super) test: Option<String>,
    pub(super) neighbours: u64,
    /// The sides of the comparison that failed.
    pub(super) compared: Vec<String>,
}

pub(super) struct Candidate {
    pub(super) ran: Ran,
    /// Its most suspicious line.
    pub(super) line: u32,
    pub(super) reasons: Vec<String>,
    pub(super) source: Vec<SuspectLine>,
    score: f64,
}

impl Spectrum {
    pub(super) fn add(&mut self, covered: Covered) {
        let has_failed = covered.failure.is_some();
        *if has_failed { &mut self.failed } else { &mut self.passed } += 1;
        for ran in &covered.functions {
            let lines = self.counts.entry(ran.file.clone()).or_default();
            for (line, _) in &ran.lines {
                let counts = lines.entry(*line).or_default();
                *if has_failed { &mut counts.failed } else { &mut counts.passed } += 1;
            }
        }
        if has_failed && self.failures.len() < KEPT_FAILURES {
            self.failures.push(covered);
        }
    }

    /// Adds the tests of another run.
    pub(super) fn merge(&mut self, other: Self) {
        for (file, lines) in other.counts {
            let own = self.counts.entry(file).or_default();
            for (line, counts) in lines {
                let own = own.entry(line).or_default();
                (own.passed, own.failed) = (own.passed + counts.passed, own.failed + counts.failed);
            }
        }
        self.passed += other.passed;
        self.failed += other.failed;
        self.failures.splice(..0, other.failures);
    }

    /// Adds to a failure what a closer look at it has shown.
    pub(super) fn add_detail(&mut self, name: Option<&str>, detailed: &Covered) {
        let Some(failure) = self.position(name).and_then(|index| self.failures.get_mut(index))
        else {
            return;
        };
        for ran in &mut failure.functions {
            let is_same =
                |other: &&Ran| (&other.file, other.first_line) == (&ran.file, ran.first_line);
            ran.made = detailed.functions.iter().find(is_same).and_then(|other| other.made.clone());
        }
        for (own, closer) in
            [(&mut failure.swallowed, &detailed.swallowed), (&mut failure.logs, &detailed.logs)]
        {
            if !closer.is_empty() {
                own.clone_from(closer);
            }
        }
        failure.returned = detailed.returned.clone().or(failure.returned.take());
    }

    fn position(&self, name: Option<&str>) -> Option<usize> {
        let ids = self.failures.iter().map(|one| one.test.as_deref().unwrap_or_default());
        test_names::position(ids, name.unwrap_or_default())
    }

    /// The first failure of the test called `name`, or of any.
    pub(super) fn failure_of(&self, name: Option<&str>) -> Option<&Covered> {
        self.failures.get(self.position(name)?)
    }

    pub(super) fn rank(
        &self,
        failing: &Covered,
        project: &Path,
        sources: &HashMap<PathBuf, Vec<String>>,
        edits: &Edits,
    ) -> Ranking {
        let text = |file: &Path, line: u32| {
            let lines = sources.get(file).map_or(&[][..], Vec::as_slice);
            lines.get((line as usize).wrapping_sub(1)).map_or("", String::as_str)
        };
        let words_of = |ran: &Ran| -> Words {
            ran.lines.iter().flat_map(|(line, _)| words::of(text(&ran.file, *line))).collect()
        };
        let functions = suspectable(failing, project);
        let test_name = failing.test.as_deref().unwrap_or_default();
        let test_name = test_name.split_once("::").map_or(test_name, |(_, name)| name);
        let mut clues = words::of(
            failing
                .failure
                .as_ref()
                .and_then(|stop| stop.exception.as_ref())
                .map_or("", |raised| &raised.message),
        );
        for test in failing.functions.iter().filter(|ran| ran.is_entry) {
            clues.extend(words_of(test));
        }
        clues.extend(words::of(test_name));
        let names: Vec<_> = functions.iter().map(|ran| words::of(&ran.function)).collect();
        let by_name =
            words::likeness(&names, &words::of(test_name.split('[').next().unwrap_or_default()));
        let by_mention = words::likeness(&names, &clues);
        let stem =
            |ran: &Ran| words::of(&ran.file.file_stem().unwrap_or_default().to_string_lossy());
        let mut test_words = words::of(failing.test.as_deref().unwrap_or_default());
        // Some runners leave the file out of a test's id.
        let entries = failing.functions.iter().filter(|ran| ran.is_entry && failing.test.is_some());
        test_words.extend(
            entries
                .filter(|ran| {
                    ran.function.contains(test_name.split('/').next().unwrap_or_default())
                })
                .flat_map(stem),
        );
        let stems: Vec<_> = functions.iter().map(|ran| stem(ran)).collect();
        let by_file = words::likeness(&stems, &test_words);
        let source_words = |ran: &&Ran| -> Words {
            let end = ran
                .code_lines
                .last()
                .copied()
                .unwrap_or(0)
                .min(ran.first_line.saturating_add(MAX_READ_LINES));
            (ran.first_line..=end).flat_map(|line| words::of(text(&ran.file, line))).collect()
        };
        let by_text =
            words::likeness(&functions.iter().map(source_words).collect::<Vec<_>>(), &clues);
        let frames = failing.failure.as_ref().map_or(&[][..], |stop| &stop.stack.frames);
        let last_step = functions.iter().map(|ran| ran.last_step).max().unwrap_or(0);
        let has_steps = functions.iter().any(|ran| ran.last_step < last_step);
        let best = functions
            .iter()
            .flat_map(|ran| ran.lines.iter().map(|(line, _)| self.ochiai(&ran.file, *line)))
            .fold(f64::MIN_POSITIVE, f64::max);

        let mut candidates = Vec::new();
        for (index, ran) in functions.into_iter().enumerate() {
            let is_edited = |line: u32| {
                edits
                    .get(&ran.file)
                    .is_some_and(|all| all.iter().any(|range| range.contains(&line)))
            };
            let frame = frames.iter().position(|frame| {
                frame.file.as_ref() == Some(&ran.file) && ran.code_lines.contains(&frame.line)
            });
            let piece_at =
                |line: u32| words::piece_of_one(text(&ran.file, line), &failing.compared);
            let spelled = ran.lines.iter().find_map(|(line, _)| piece_at(*line));
            let worth = |(line, step): &(u32, u64)| {
                let is_raising = frame.is_some_and(|frame| frames[frame].line == *line);
                let shared = words::of(text(&ran.file, *line)).intersection(&clues).count();
                (
                    is_edited(*line),
                    (self.ochiai(&ran.file, *line) * 1e6) as u64,
                    is_raising,
                    piece_at(*line).is_some(),
                    *step >= last_step,
                    shared,
                )
            };
            let Some((line, _)) = ran
                .lines
                .iter()
                .copied()
                .max_by_key(|line| (worth(line), std::cmp::Reverse(line.0)))
            else {
                continue;
            };
            let value = |signal| match signal {
                Signal::Coverage => ran
                    .lines
                    .iter()
                    .map(|(line, _)| self.ochiai(&ran.file, *line) / best)
                    .fold(0.0, f64::max),
                Signal::Recent => f64::from(ran.last_step >= last_step),
                // Its own lines are where those words were taken from.
                Signal::Mentioned | Signal::Text if ran.is_entry => 0.0,
                Signal::Mentioned => by_mention[index],
                Signal::File => by_file[index],
                Signal::Name => by_name[index],
                Signal::Text => by_text[index],
                Signal::Traceback => frame.map_or(0.0, |depth| 1.0 / (1.0 + depth as f64)),
                Signal::Flow => f64::from(ran.made.is_some() || spelled.is_some()),
                Signal::Edited => f64::from(ran.lines.iter().any(|(line, _)| is_edited(*line))),
            };
            let mut parts = WEIGHTS.map(|(signal, weight)| (signal, weight * value(signal)));
            parts.sort_by(|one, other| other.1.total_cmp(&one.1));
            let reason = |(signal, _): &(Signal, f64)| match (signal, &ran.made) {
                (Signal::Recent, _) if !has_steps => None,
                (Signal::Flow, Some(made)) => Some(format!("first to return {}", quoted(made))),
                (Signal::Flow, None) => {
                    spelled.map(|piece| format!("spells out {}", quoted(piece)))
                }
                _ => self.reason(*signal, self.counts(&ran.file, line), frame),
            };
            // It says more than its weight does.
            parts.sort_by_key(|(signal, _)| {
                !matches!(signal, Signal::Edited | Signal::Coverage | Signal::Flow)
            });
            let source = ran.code_lines.iter().map(|line| SuspectLine {
                line: *line,
                text: text(&ran.file, *line).trim_end().to_owned(),
                has_run: ran.lines.iter().any(|(own, _)| own == line),
                changes: Vec::new(),
                is_only_failing: self.passed > 0
                    && matches!(self.counts(&ran.file, *line), Counts { passed: 0, failed: 1.. }),
                is_edited: is_edited(*line),
            });
            candidates.push(Candidate {
                line,
                reasons: parts
                    .iter()
                    .filter(|(_, part)| *part >= LEAST_REASON)
                    .filter_map(reason)
                    .take(REASONS)
                    .collect(),
                source: source.collect(),
                score: parts.iter().map(|(_, part)| part).sum(),
                ran: ran.clone(),
            });
        }
        candidates.sort_by(|one, other| other.score.total_cmp(&one.score));
        let (test, compared) = (failing.test.clone(), failing.compared.clone());
        Ranking { candidates, test, neighbours: self.passed, compared }
    }

    fn counts(&self, file: &Path, line: u32) -> Counts {
        self.counts.get(file).and_then(|lines| lines.get(&line)).copied().unwrap_or_default()
    }

    fn ochiai(&self, file: &Path, line: u32) -> f64 {
        let Counts { passed, failed } = self.counts(file, line);
        failed as f64 / (self.failed as f64 * (passed + failed) as f64).sqrt().max(1.0)
    }

    fn reason(&self, signal: Signal, line: Counts, frame: Option<usize>) -> Option<String> {
        Some(match signal {
            Signal::Coverage if line.passed * 2 >= self.passed => return None,
            Signal::Coverage if line.passed == 0 => "no passing test runs this line".into(),
            Signal::Coverage => {
                format!("{} of {} passing tests run this line", line.passed, self.passed)
            }
            Signal::Recent => "runs just before the failure".into(),
            Signal::Mentioned => "named in the test or the failure".into(),
            Signal::File => "in a file named like the test".into(),
            Signal::Name => "named like the test".into(),
            Signal::Text => "has words of the test or the failure".into(),
            Signal::Traceback if frame == Some(0) => "raised the error".into(),
            Signal::Traceback => "in the traceback".into(),
            Signal::Flow => return None,
            Signal::Edited => "edited since the last commit".into(),
        })
    }
}

fn quoted(piece: &str) -> String {
    format!("{:?}, which only one side has", crate::shorten(piece, 40))
}

/// The project's own functions. Without any, those of the tests, and at last the test itself.
fn suspectable<'a>(failing: &'a Covered, project: &Path) -> Vec<&'a Ran> {
    let is_test_code =
        |ran: &Ran| test_names::is_test_file(ran.file.strip_prefix(project).unwrap_or(&ran.file));
    let distance = |ran: &Ran| match failing.test {
        Some(_) => u8::from(is_test_code(ran)) * (1 + u8::from(ran.is_entry)),
        None => 0,
    };
    let nearest = failing.functions.iter().map(distance).min();
    failing.functions.iter().filter(|ran| Some(distance(ran)) == nearest).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Stop;

    /// A test that ran one line of each of these functions of `/p/lib.py`.
    fn covered(test: &str, has_failed: bool, functions: &[(&str, u32)]) -> Covered {
        let ran = |(name, line): &(&str, u32)| {
            let mut ran = Ran::default();
            ran.file = "/p/lib.py".into();
            ran.function = (*name).into();
            ran.first_line = *line;
            ran.lines = vec![(*line, 1)];
            ran.code_lines = vec![*line];
            ran
        };
        Covered {
            test: Some(test.into()),
            failure: has_failed.then(Stop::default),
            functions: functions.iter().map(ran).collect(),
            ..Covered::default()
        }
    }

    fn order(tests: Vec<Covered>, name: &str, edits: &Edits) -> Vec<String> {
        let mut spectrum = Spectrum::default();
        for covered in tests {
            spectrum.add(covered);
        }
        let ranking = spectrum.rank(
            spectrum.failure_of(Some(name)).unwrap(),
            Path::new("/p"),
            &HashMap::new(),
            edits,
        );
        ranking.candidates.into_iter().map(|one| one.ran.function).collect()
    }

    #[test]
    fn code_that_passing_tests_leave_alone_comes_first_unless_another_was_edited() {
        let tests = || {
            vec![
                covered("t::a", false, &[("common", 1)]),
                covered("t::b", true, &[("common", 1), ("rare", 2)]),
            ]
        };
        assert_eq!(order(tests(), "b", &Edits::new()), ["rare", "common"]);
        let edits = Edits::from([("/p/lib.py".into(), vec![1..2, 8..9])]);
        assert_eq!(order(tests(), "b", &edits), ["common", "rare"]);
    }

    #[test]
    fn of_two_alike_the_one_that_made_the_wrong_value_comes_first() {
        let failing = || covered("t::b", true, &[("one", 1), ("two", 2)]);
        let (mut spectrum, mut detailed) = (Spectrum::default(), failing());
        spectrum.add(failing());
        detailed.functions[1].made = Some("n/a".into());
        spectrum.add_detail(Some("b"), &detailed);
        let failure = spectrum.failure_of(Some("b")).unwrap();
        let ranking = spectrum.rank(failure, Path::new("/p"), &HashMap::new(), &Edits::new());
        let first = &ranking.candidates[0];
        assert_eq!(first.ran.function, "two");
        assert_eq!(first.reasons, [r#"first to return "n/a", which only one side has"#]);
    }

    #[test]
    fn the_named_test_is_told_from_one_whose_name_starts_alike() {
        let tests = vec![
            covered("t::sum_all", true, &[("other", 1)]),
            covered("t::sum", true, &[("own", 2)]),
        ];
        assert_eq!(order(tests, "sum", &Edits::new()), ["own"]);
    }
}
