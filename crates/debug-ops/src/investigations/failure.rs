//! Tells whether two runs have failed in the same way.

use crate::{Course, Evidence, Observation, TestOutcome};

/// A stored failure is cut at a count of bytes, so its last words cannot be compared.
const COMPARED_WORDS: usize = 30;
/// How many of the last lines stand for a failure that is known only by its output.
const COMPARED_LINES: usize = 3;

/// How `test` failed in a run, or the exception that ended one without tests.
pub(super) fn message(evidence: &Evidence, test: Option<&str>) -> Option<String> {
    let Some(test) = test else {
        return Some(course(evidence)?.crash.as_ref()?.exception.as_ref()?.to_string());
    };
    let mut cases = evidence.tests()?.cases.iter();
    let case = cases.find(|case| case.id == test && case.outcome == TestOutcome::Failed)?;
    Some(case.failure.clone().unwrap_or_default())
}

fn course(evidence: &Evidence) -> Option<&Course> {
    match &evidence.observation {
        Observation::Probe(probed) => Some(&probed.course),
        Observation::Why(explained) => Some(&explained.course),
        _ => None,
    }
}

/// The first words of `text`, without places, addresses, ids and times, which move by themselves.
pub(super) fn steady_words(text: &str) -> Vec<String> {
    let words: Vec<_> = text.split_whitespace().take(COMPARED_WORDS + 1).collect();
    let is_unit = |word: &str| {
        let unit = word.trim_matches(|letter: char| !letter.is_alphabetic());
        ["s", "ms", "µs", "ns", "sec", "seconds"].contains(&unit)
    };
    let steady = |(index, word): (usize, &&str)| {
        let longest_number =
            word.split(|letter: char| !letter.is_ascii_digit()).map(str::len).max();
        let is_place = word.match_indices(':').any(|(at, _)| {
            word[..at].ends_with(char::is_alphabetic)
                && word[at + 1..].starts_with(|letter: char| letter.is_ascii_digit())
        });
        let is_time = is_unit(word) || words.get(index + 1).is_some_and(|next| is_unit(next));
        let is_line = index > 0 && words[index - 1] == "line";
        let is_volatile = match longest_number {
            Some(0) | None => false,
            Some(digits) => digits > 6 || is_place || is_time || is_line || word.contains("0x"),
        };
        if is_volatile || word.contains("/tmp/") { "#".to_owned() } else { (*word).to_owned() }
    };
    words.iter().enumerate().take(COMPARED_WORDS).map(steady).collect()
}

/// What is the same each time that today's code fails.
#[derive(Debug)]
pub(super) struct Likeness {
    /// The test that fails, if the target runs any.
    pub(super) test: Option<String>,
    mark: Mark,
}

#[derive(Debug)]
enum Mark {
    Lateness,
    /// `None` stands for any word.
    Message {
        words: Vec<Option<String>>,
        is_whole: bool,
    },
    Output {
        exit_code: Option<i64>,
        last: Vec<Line>,
        usual: Vec<Line>,
        most_others: usize,
    },
}

type Line = Vec<String>;

impl Likeness {
    /// From two runs that failed, and one that passed.
    pub(super) fn new(test: Option<String>, failing: [&Evidence; 2], passing: &Evidence) -> Self {
        let messages = failing.map(|one| message(one, test.as_deref()));
        let mark = match messages {
            _ if is_late(failing[0]) => Mark::Lateness,
            [Some(first), Some(second)] => Mark::of_messages(&first, &second),
            _ => Mark::of_output(
                exit_code(failing[0]),
                failing.map(|one| one.output.as_str()),
                &passing.output,
            ),
        };
        Self { test, mark }
    }

    /// `evidence` is of a run that failed.
    pub(super) fn fits(&self, evidence: &Evidence) -> bool {
        let text = match self.mark {
            Mark::Lateness => return is_late(evidence),
            Mark::Message { .. } => message(evidence, self.test.as_deref()),
            Mark::Output { .. } => Some(evidence.output.clone()),
        };
        text.is_some_and(|text| self.mark.fits(&text, exit_code(evidence)))
    }
}

impl Mark {
    fn of_messages(first: &str, second: &str) -> Self {
        let [first, second] = [first, second].map(steady_words);
        let is_whole = first.len() == second.len();
        let shared =
            first.into_iter().zip(second).map(|(one, other)| (one == other).then_some(one));
        Self::Message {
            words: shared.take_while(|word| is_whole || word.is_some()).collect(),
            is_whole,
        }
    }

    fn of_output(exit_code: Option<i64>, failing: [&str; 2], passing: &str) -> Self {
        let ([mut own, again], usual) = (failing.map(lines), lines(passing));
        own.retain(|line| !usual.contains(line));
        // A compiler's complaints come on top of a `make: *** Error 1` that may be the same.
        let most_others = own.len() * 2 + 1;
        own.retain(|line| again.contains(line));
        let last = own.split_off(own.len().saturating_sub(COMPARED_LINES));
        Self::Output { exit_code, last, usual, most_others }
    }

    fn fits(&self, text: &str, code: Option<i64>) -> bool {
        match self {
            Self::Lateness => false,
            Self::Message { words, is_whole } => {
                let seen = steady_words(text);
                let is_same = |(word, seen): (&Option<String>, &String)| {
                    word.as_ref().is_none_or(|word| word == seen)
                };
                (seen.len() == words.len() || (!is_whole && seen.len() > words.len()))
                    && words.iter().zip(&seen).all(is_same)
            }
            Self::Output { exit_code, last, usual, most_others } => {
                let mut seen = lines(text);
                seen.retain(|line| !usual.contains(line));
                code == *exit_code
                    && last.iter().all(|line| seen.contains(line))
                    && (last.len() == COMPARED_LINES || seen.len() <= *most_others)
            }
        }
    }
}

fn lines(output: &str) -> Vec<Line> {
    output.lines().map(steady_words).filter(|words| !words.is_empty()).collect()
}

fn is_late(evidence: &Evidence) -> bool {
    course(evidence).is_some_and(|course| course.lateness().is_some())
}

fn exit_code(evidence: &Evidence) -> Option<i64> {
    course(evidence)?.end.as_ref()?.exit_code
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_may_differ_only_in_what_moves_by_itself() {
        let mark = Mark::of_messages(
            "cart.go:12: order ab3 of <Cart at 0x7f01> is 9.5 after 3 ms",
            "cart.go:12: order zq7 of <Cart at 0x7f02> is 9.5 after 4 ms",
        );
        assert!(mark.fits("cart.go:40: order kk1 of <Cart at 0x5a> is 9.5 after 11 ms", None));
        assert!(!mark.fits("cart.go:12: order ab3 of <Cart at 0x7f01> is 8 after 3 ms", None));
        assert!(!mark.fits("NameError: name 'cart' is not defined", None));
    }

    #[test]
    fn a_build_that_breaks_is_not_the_failure_of_a_command() {
        let failing = "cc -o sum sum.c\nwant 10, got 9\nmake: *** [Makefile:2: test] Error 1\n";
        let mark = Mark::of_output(Some(2), [failing; 2], "cc -o sum sum.c\nok\n");
        assert!(mark.fits("want 10, got 9\nmake: *** [Makefile:7: test] Error 1\n", Some(2)));
        assert!(!mark.fits(failing, Some(1)));
        assert!(!mark.fits("sum.c:3: error\nmake: *** [Makefile:2: test] Error 1\n", Some(2)));

        let silent = Mark::of_output(Some(1), [""; 2], "");
        assert!(silent.fits("", Some(1)));
        assert!(!silent.fits("sum.c:3: error: expected ;\n  3 | }\n", Some(1)));
    }
}
