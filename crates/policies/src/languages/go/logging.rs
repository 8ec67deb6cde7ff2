//! Delve's logpoints, which read a probe's values without a stop.

use in_target::protocol::HitWatch;

use crate::LogPoint;

/// Delve quotes strings, so no value holds this.
const SEPARATOR: char = '\u{1f}';

/// No program has this name. A condition that comes to it raises, which stops even at a logpoint.
const STOP: &str = "casebook_stop_here";

/// `None` if the hits need stops: a logpoint cannot call, nor tell generic copies apart.
pub(super) fn point(
    key: u64,
    function: &str,
    watch: &HitWatch,
    may_fail: bool,
) -> Option<LogPoint> {
    let logged: Vec<_> = watch.expressions.iter().chain(&watch.expect).collect();
    if function.contains('[')
        || !logged.iter().copied().chain(&watch.condition).all(|one| is_plain(one))
    {
        return None;
    }
    let mut message = format!("{SEPARATOR}{key}");
    for expression in logged {
        message += &format!("{SEPARATOR}{{{expression}}}");
    }
    let otherwise = if may_fail { "true" } else { STOP };
    let expect = watch.expect.iter().map(|expect| format!("(({expect}) || {otherwise})"));
    let tests: Vec<_> =
        watch.condition.iter().map(|one| format!("({one})")).chain(expect).collect();
    Some(LogPoint { condition: tests.join(" && "), message })
}

/// Delve lists a shadowed variable in brackets, which as an expression is the one that hides it.
fn is_plain(expression: &str) -> bool {
    let is_in_name =
        |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '.' | ')' | ']');
    let is_call = |(at, _): (usize, &str)| {
        let name = expression[..at].trim_end().rsplit(|letter| !is_in_name(letter)).next();
        !matches!(name, None | Some("" | "len" | "cap"))
    };
    let is_shadowed = expression
        .strip_prefix('(')
        .and_then(|rest| rest.strip_suffix(')'))
        .is_some_and(|name| name.chars().all(is_in_name));
    !is_shadowed
        && !expression.contains(['{', '}', '\n', SEPARATOR])
        && !expression.match_indices('(').any(is_call)
}

/// The key and the values in a line such as `> [Go 1]: MESSAGE`.
pub(super) fn read(text: &str) -> Option<(u64, Vec<Result<String, String>>)> {
    let mut parts = text.strip_prefix("> [Go ")?.strip_suffix('\n')?.split(SEPARATOR).skip(1);
    Some((parts.next()?.parse().ok()?, parts.map(value).collect()))
}

/// Delve prints an error with the verb `%e`, and Go then complains around each of its fields.
fn value(text: &str) -> Result<String, String> {
    let Some(error) = text.strip_prefix("{eval err: ").and_then(|rest| rest.strip_suffix('}'))
    else {
        return Ok(text.to_owned());
    };
    let message = error.strip_prefix("&{%!e(string=").and_then(|rest| rest.strip_suffix(")}"));
    Err(message.unwrap_or(error).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_needs_no_call_is_logged() {
        for plain in ["a.b[1]", "len(v) > 0 && (a || b)", "!(a)", "(a + b)"] {
            assert!(is_plain(plain), "{plain}");
        }
        for other in ["f(1)", "v.len()", "fs[0](1)", "T{}", "(hidden)"] {
            assert!(!is_plain(other), "{other}");
        }
    }
}
