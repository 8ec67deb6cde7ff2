//! Judging the form of an output.

use core_store::shorten;
use regex::{Regex, RegexBuilder};

use crate::definition::Content;

impl Content {
    /// Each way in which `output` falls short, with what was wanted and what was found.
    pub(crate) fn breaches(&self, output: &str) -> Vec<String> {
        let output = output.replace("\r\n", "\n");
        let mut breaches = Vec::from_iter(length_breach(&output, self.min_length, self.max_length));
        for pattern in &self.required {
            match compile(pattern) {
                Ok(regex) if regex.is_match(&output) => {}
                Ok(_) => breaches.push(format!("wanted a match for `{pattern}`, found none")),
                Err(fault) => breaches.push(fault),
            }
        }
        for pattern in &self.forbidden {
            match compile(pattern).map(|regex| regex.find(&output)) {
                Ok(None) => {}
                Ok(Some(found)) => {
                    let line =
                        output.bytes().take(found.start()).filter(|byte| *byte == b'\n').count()
                            + 1;
                    let found = shorten(found.as_str(), 80);
                    breaches.push(format!(
                        "wanted no match for `{pattern}`, found {found:?} on line {line}"
                    ));
                }
                Err(fault) => breaches.push(fault),
            }
        }
        breaches
    }
}

/// Space at either end does not count, so that padding cannot reach a minimum.
pub(crate) fn length_breach(text: &str, min: Option<usize>, max: Option<usize>) -> Option<String> {
    let length = text.trim().chars().count();
    match (min, max) {
        (Some(min), _) if length < min => {
            Some(format!("wanted at least {min} characters, found {length}"))
        }
        (_, Some(max)) if length > max => {
            Some(format!("wanted at most {max} characters, found {length}"))
        }
        _ => None,
    }
}

/// A pattern whose `^` and `$` match at every line.
pub(crate) fn compile(pattern: &str) -> Result<Regex, String> {
    build(pattern, true)
}

/// A pattern whose `^` and `$` match only at the ends, so that a second line cannot slip past it.
pub(crate) fn compile_for_value(pattern: &str) -> Result<Regex, String> {
    build(pattern, false)
}

fn build(pattern: &str, multi_line: bool) -> Result<Regex, String> {
    RegexBuilder::new(pattern).multi_line(multi_line).crlf(true).build().map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        let pattern = shorten(pattern, 120);
        format!("`{pattern}` is not a regular expression: {cause}; put `\\` before a sign that is meant literally")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_breach_says_what_was_wanted_and_found() {
        let content = Content {
            min_length: Some(12),
            max_length: Some(30),
            required: vec!["^## Risks$".into()],
            forbidden: vec!["TODO".into()],
        };
        assert_eq!(content.breaches("Plan\r\n## Risks\r\nNone"), [""; 0]);
        assert_eq!(
            content.breaches("é\nTODO                "),
            [
                "wanted at least 12 characters, found 6",
                "wanted a match for `^## Risks$`, found none",
                "wanted no match for `TODO`, found \"TODO\" on line 2"
            ]
        );
        assert_eq!(
            content.breaches(&"## Risks\n".repeat(4)),
            ["wanted at most 30 characters, found 35"]
        );
    }

    #[test]
    fn a_broken_pattern_never_passes() {
        let content = Content { forbidden: vec!["(".into()], ..Content::default() };
        assert!(content.breaches("x")[0].contains("unclosed group"));
    }
}
