//! The spellings of a verdict.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::fields::{get, list, text};
use crate::Review;

static VERDICT: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    Regex::new(r"(?is)^\s*(GATE_REVIEW\s*:\s*|GATE\s+)?(PASS|FAIL)\s*[-:–—]\s*(\S.*)$")
});

/// Reads a `gate_verdict`: text such as `GATE_REVIEW: PASS - why`, or an object with `overall` and
/// `rationale`, which fails if any of its `per_gate` entries does.
pub fn parse_verdict(verdict: &Value) -> Result<Review, String> {
    let spelled = match verdict {
        Value::String(spelled) => Some(spelled.clone()),
        _ => text(verdict, "overall")
            .zip(text(verdict, "rationale"))
            .map(|(overall, why)| format!("{overall}: {why}")),
    };
    let (_, mut review) = spelled.as_deref().and_then(read).ok_or(
        "`gate_verdict` needs an outcome and a reason; write `GATE_REVIEW: PASS - why` or `GATE_REVIEW: FAIL - why`",
    )?;
    for gate in list(verdict, "per_gate") {
        review.passed &= get(gate, "passed")
            .and_then(Value::as_bool)
            .ok_or("each entry of `per_gate` needs `passed`, as true or false")?;
        review.reason.extend(text(gate, "rationale").map(|why| format!("; {why}")));
    }
    Ok(review)
}

/// The verdict, if a `user_response` is nothing else. Without a `GATE` prefix it is an output.
pub fn verdict_in_response(response: &str) -> Option<Review> {
    let (is_prefixed, review) = read(response)?;
    (is_prefixed && !review.reason.contains('\n')).then_some(review)
}

fn read(text: &str) -> Option<(bool, Review)> {
    let found = VERDICT.as_ref().ok()?.captures(text)?;
    let passed = found.get(2)?.as_str().eq_ignore_ascii_case("pass");
    Some((found.get(1).is_some(), Review::new(passed, found.get(3)?.as_str().trim())))
}
