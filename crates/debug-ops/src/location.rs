//! Places in a program, as people write them.

use std::fmt::{self, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use policies::Policy;
use serde::{Deserialize, Serialize};

use crate::source::line_number;
use crate::{Error, Result, shorten};

const FORMS: &str = "write FILE:LINE, FILE:TEXT or a function's name";
const MAX_LOCATION_BYTES: usize = 4096;
const LISTED_MATCHES: usize = 8;

/// `FILE:LINE`, `FILE:TEXT` or a function's name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Location {
    /// A line of a file, from 1.
    Line(PathBuf, u32),
    /// The statement of a file that contains some text. It is found again after edits.
    Text(PathBuf, String),
    /// The start of a function.
    Function(String),
}

impl Location {
    /// The file, unless this is a function.
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::Line(file, _) | Self::Text(file, _) => Some(file),
            Self::Function(_) => None,
        }
    }

    /// The line that this names in `lines`, which are the lines of the file shown as `file`. Of
    /// several matches for a text, the one nearest to `near` wins; without `near` that is an error.
    pub(crate) fn line_in(
        &self,
        policy: &dyn Policy,
        file: &str,
        lines: &[String],
        near: Option<u32>,
    ) -> Result<Option<u32>> {
        let text = match self {
            Self::Function(_) => return Ok(None),
            Self::Line(_, line) if (1..=lines.len()).contains(&(*line as usize)) => {
                return Ok(Some(*line));
            }
            Self::Line(_, line) => {
                return Err(Error::Invalid(format!(
                    "{file} has {} lines, so there is no line {line}; give one of its lines, or \
                     FILE:TEXT",
                    lines.len()
                )));
            }
            Self::Text(_, text) => text,
        };
        let matches = find_statements(policy, lines, text);
        let nearest = |near: u32| matches.iter().min_by_key(|at| line_number(**at).abs_diff(near));
        match (&matches[..], near.and_then(nearest)) {
            ([index], _) | (_, Some(index)) => Ok(Some(line_number(*index))),
            ([], _) => Err(Error::Invalid(format!(
                "no statement in {file} contains `{text}`; copy the text from one line, or use \
                 FILE:LINE"
            ))),
            _ => {
                let mut message = format!(
                    "{} statements in {file} contain `{text}`; give more of the text, or one of:",
                    matches.len()
                );
                for index in matches.iter().take(LISTED_MATCHES) {
                    let code = shorten(lines[*index].trim(), 100);
                    let _ = write!(message, "\n  {file}:{}  {code}", line_number(*index));
                }
                if matches.len() > LISTED_MATCHES {
                    let _ = write!(message, "\n  and {} more", matches.len() - LISTED_MATCHES);
                }
                Err(Error::Invalid(message))
            }
        }
    }
}

/// The first lines of the statements that hold `text`, whatever the spacing. Lines that are nothing
/// but `text` win, so that `return total` can be told from `return total + 1`.
fn find_statements(policy: &dyn Policy, lines: &[String], text: &str) -> Vec<usize> {
    // Enough for any message, and a bound on the work for a text such as `e`.
    const MAX_MATCHES: usize = 200;
    let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let text = squeeze(text);
    let code = lines.iter().enumerate().filter(|(_, line)| !policy.is_blank_or_comment(line));
    let (whole, partial): (Vec<_>, Vec<_>) = code
        .map(|(index, line)| (index, squeeze(line)))
        .filter(|(_, line)| line.contains(&text))
        .partition(|(_, line)| line.trim_end_matches(';') == text.trim_end_matches(';'));
    let found = if whole.is_empty() { partial } else { whole };
    let starts = found.iter().take(MAX_MATCHES).map(|(at, _)| policy.statement_start(lines, *at));
    let mut starts: Vec<_> = starts.collect();
    starts.dedup();
    starts
}

impl FromStr for Location {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let invalid = |why: &str| {
            Err(Error::Invalid(format!("location `{}` {why}; {FORMS}", shorten(text, 200))))
        };
        if text.len() > MAX_LOCATION_BYTES {
            return invalid(&format!("is over the limit of {MAX_LOCATION_BYTES} bytes"));
        }
        // A double colon belongs to a name such as `ledger::total`.
        let is_single =
            |at: &usize| !text[..*at].ends_with(':') && !text[at + 1..].starts_with(':');
        let Some(colon) = text.match_indices(':').map(|(at, _)| at).find(is_single) else {
            let mut name = text;
            while let Some(bare) = name.strip_suffix("()") {
                name = bare.trim_end();
            }
            if name.is_empty() || name.parse::<i64>().is_ok() {
                return invalid("names no file");
            }
            return Ok(Self::Function(name.to_owned()));
        };
        let (file, place) = (text[..colon].trim_end(), text[colon + 1..].trim_start());
        if file.is_empty() || place.is_empty() {
            return invalid("is incomplete");
        }
        // Compilers and tracebacks write FILE:LINE:COLUMN.
        let is_number = |text: &str| {
            let digits = text.strip_prefix('-').unwrap_or(text);
            !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
        };
        let mut numbers = place.trim_end_matches(':').splitn(2, ':');
        if !numbers.clone().all(is_number) {
            return Ok(Self::Text(file.into(), place.to_owned()));
        }
        match numbers.next().and_then(|line| line.parse().ok()) {
            Some(line @ 1..) => Ok(Self::Line(file.into(), line)),
            _ => invalid("has no such line, as lines count from 1"),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (file, place) = match self {
            Self::Line(file, line) => (file.to_string_lossy(), line.to_string()),
            Self::Text(file, text) => (file.to_string_lossy(), text.clone()),
            Self::Function(name) => return name.fmt(formatter),
        };
        // Beside another colon, ours would read back as part of a function's name.
        let colon = if file.ends_with(':') || place.starts_with(':') { " : " } else { ":" };
        write!(formatter, "{file}{colon}{place}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colon_beside_the_separator_survives_printing() {
        for text in ["main.cc: ::shop::total()", "a:: :3"] {
            let location: Location = text.parse().unwrap();
            assert!(location.file().is_some());
            assert_eq!(location.to_string().parse::<Location>().unwrap(), location);
        }
    }

    #[test]
    fn brackets_are_no_part_of_a_name() {
        assert_eq!("total ()".parse::<Location>().unwrap(), Location::Function("total".into()));
        assert!("()".parse::<Location>().is_err() && "12()".parse::<Location>().is_err());
    }
}
