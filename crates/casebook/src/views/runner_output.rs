//! Leaves out of a program's output what only repeats a failure that a stop tells.
//!
//! This is a guess from the look of the lines. It cuts a view, and all the output stays stored.

use debug_ops::Stop;

/// A shorter message or statement could be in any line.
const LEAST_ECHO_BYTES: usize = 4;
const RULE_LETTERS: usize = 4;

const TRACEBACK: &str = "Traceback (most recent call last):";

/// What the program itself has printed or logged, or `None` if no report of `stop` is found.
pub(super) fn own(output: &str, stop: &Stop) -> Option<String> {
    let lines: Vec<_> = output.split_inclusive('\n').collect();
    let echo = lines.iter().rposition(|line| is_echo(line, stop))?;
    let before = &lines[..=echo];
    let start = match stop.failed_test {
        Some(_) => before.iter().position(|line| starts_report(line)),
        None => before.iter().rposition(|line| line.starts_with(TRACEBACK)),
    }?;
    let mut own: String =
        lines[..start].iter().copied().filter(|line| !is_progress(line)).collect();
    if stop.failed_test.is_none() {
        // What follows the message is the program's again, as when only a thread has crashed.
        own.extend(lines[echo + 1..].iter().copied());
        return Some(own);
    }
    let mut is_captured = false;
    for line in &lines[start..] {
        if is_rule(line) {
            is_captured = line.contains(" Captured ");
        } else if is_captured {
            own += line;
        }
    }
    Some(if own.trim().is_empty() { String::new() } else { own })
}

/// The output at the stop for a failed test, without the runner's marks of progress, and without
/// the message and the frames that it ends with.
pub(super) fn before_stop(output: &str, stop: &Stop) -> String {
    let message = stop.exception.as_ref().map_or("", |exception| &exception.message);
    let is_message = |line: &str| {
        // Go's runner puts the place first.
        let said = line.split_once(".go:").and_then(|(_, rest)| rest.split_once(": "));
        let said = said.map_or(line, |(_, said)| said).trim();
        message.lines().any(|own| own.trim() == said)
    };
    let is_repeat = |line: &mut &str| {
        let is_panic = line.starts_with("thread '") && line.contains(" panicked at ");
        line.trim().is_empty() || is_panic || is_backtrace(line) || is_message(line)
    };
    let mut lines: Vec<_> =
        output.split_inclusive('\n').filter(|line| !is_progress(line)).collect();
    while lines.pop_if(is_repeat).is_some() {}
    lines.concat().trim_start_matches('\n').to_owned()
}

/// The output without the frames of Rust's own library, or `None` if it has none.
pub(super) fn without_library_frames(output: &str) -> Option<String> {
    let mut lines: Vec<&str> = Vec::new();
    for line in output.split_inclusive('\n') {
        if line.trim_start().starts_with("at /rustc/") {
            lines.pop_if(|name| is_backtrace(name));
        } else {
            lines.push(line);
        }
    }
    Some(lines.concat()).filter(|rest| rest.len() < output.len())
}

/// A failure's message without its empty lines and the runner's advice.
pub(super) fn without_filler(message: &str) -> String {
    let is_filler =
        |line: &&str| line.trim().is_empty() || line.trim().starts_with("Use -v to get");
    message.lines().filter(|line| !is_filler(line)).collect::<Vec<_>>().join("\n")
}

fn is_echo(line: &str, stop: &Stop) -> bool {
    let Some(exception) = &stop.exception else { return false };
    let message = exception.message.lines().next().unwrap_or_default().trim();
    let start = &message[..message.floor_char_boundary(40)];
    match start.len() >= LEAST_ECHO_BYTES {
        true => line.contains(start),
        false => line.contains(&exception.type_name),
    }
}

fn starts_report(line: &str) -> bool {
    let line = line.trim();
    let is_title = ["FAIL ", "● ", "✖ failing tests"].iter().any(|mark| line.starts_with(mark));
    let words = line.trim_matches(['=', '⎯', ' ']);
    let is_heading = words.is_empty()
        || ["FAILURES", "ERRORS", "Failed "].iter().any(|word| words.starts_with(word));
    let is_count = line.split_once(' ').is_some_and(|(count, rest)| {
        count.parse::<u32>().is_ok() && (rest == "failing" || rest.starts_with("passing"))
    });
    is_title || is_count || (is_heading && is_rule(line) && !line.starts_with(['-', '_']))
}

fn is_rule(line: &str) -> bool {
    let starts_with_run =
        |mark| line.chars().take_while(|letter| *letter == mark).count() >= RULE_LETTERS;
    ['=', '-', '_', '⎯'].into_iter().any(starts_with_run)
}

fn is_backtrace(line: &str) -> bool {
    let is_numbered = |(number, _): (&str, &str)| number.trim_start().parse::<u32>().is_ok();
    (line.starts_with("  ") && line.split_once(": ").is_some_and(is_numbered))
        || line.starts_with("             at ")
        || line.starts_with("stack backtrace:")
        || (line.starts_with("note: ") && line.contains("RUST_BACKTRACE"))
}

/// Such as `..F.  [100%]`.
fn is_progress(line: &str) -> bool {
    if line.starts_with("=== RUN ") {
        return true;
    }
    let marks = line.trim_end().strip_suffix("%]").and_then(|line| line.rsplit_once('['));
    let marks = marks.map_or(line, |(marks, _)| marks).trim_end();
    !marks.is_empty() && marks.chars().all(|letter| ".FEsx".contains(letter))
}

#[cfg(test)]
mod tests {
    use debug_ops::Exception;

    use super::*;

    fn failure(test: Option<&str>) -> Stop {
        let mut exception = Exception::default();
        exception.type_name = "AssertionError".into();
        exception.message = "assert 19 == 18".into();
        let mut stop = Stop::default();
        stop.exception = Some(exception);
        stop.failed_test = test.map(str::to_owned);
        stop
    }

    #[test]
    fn a_runners_report_goes_and_what_the_test_printed_or_logged_stays() {
        let output = "rate is 2\n.F  [100%]\n===== FAILURES =====\n____ test_fee ____\n\
            E   assert 19 == 18\n----- Captured log call -----\nWARNING no rate\n\
            ===== short test summary info =====\nFAILED test_fee - assert 19 == 18\n";
        assert_eq!(
            own(output, &failure(Some("test_fee"))).unwrap(),
            "rate is 2\nWARNING no rate\n"
        );
    }

    #[test]
    fn a_stop_keeps_what_was_printed_and_drops_the_panic_that_it_tells_itself() {
        let frames = "stack backtrace:\n   0: core::panicking::panic\n             at /rustc/1/a.rs:1\n   \
            1: shop::fee\n             at ./src/lib.rs:6\n";
        let printed = "ERROR assert 19 == 18\n";
        let output =
            format!("{printed}\nthread 't' panicked at a.rs:6:\nassert 19 == 18\n{frames}");
        assert_eq!(before_stop(&output, &failure(None)), printed);
        let own = "stack backtrace:\n   1: shop::fee\n             at ./src/lib.rs:6\n";
        assert_eq!(without_library_frames(frames).unwrap(), own);
    }

    #[test]
    fn only_the_traceback_of_the_crash_goes() {
        let logged = format!("{TRACEBACK}\n  File a\nKeyError: 1\n");
        let output =
            format!("{logged}{TRACEBACK}\n  File b\nAssertionError: assert 19 == 18\nbye\n");
        assert_eq!(own(&output, &failure(None)).unwrap(), format!("{logged}bye\n"));
        assert_eq!(own(&logged, &failure(None)), None);
    }
}
