//! Paths and source text, under the peer's rules.

use std::path::{Path, PathBuf};

use core_store::shorten;
use serde_json::{Value, json};

use super::Request;
use super::answer::{Answer, Fault, merged};
use super::session::DebugSession;

const MAX_CONTEXT_LINES: i64 = 1000;
const MAX_LINE_BYTES: usize = 2000;
const LISTED_MATCHES: usize = 20;

impl Request<'_> {
    pub(super) fn path(&self, given: &str) -> Answer<PathBuf> {
        let path = Path::new(given);
        match &self.options.workspace {
            Some(root) if !path.starts_with(root) => Ok(root.join(given.trim_start_matches('/'))),
            _ if path.is_absolute() => Ok(path.to_owned()),
            _ => {
                Err(Fault::invalid(format!("the path `{}` must be absolute", shorten(given, 500))))
            }
        }
    }

    pub(super) fn existing_path(&self, what: &str, given: &str) -> Answer<PathBuf> {
        Some(self.path(given)?).filter(|path| path.exists()).ok_or_else(|| {
            Fault::invalid(format!("{what} not found: `{}`; check the path", shorten(given, 500)))
        })
    }

    pub(super) async fn source_context(&self, session: &DebugSession) -> Answer {
        let (file, line) =
            (self.arguments.required_text("file")?, self.arguments.required_number("line")?);
        let reach = self.arguments.number("linesContext")?.unwrap_or(5).clamp(0, MAX_CONTEXT_LINES);
        session.refresh(self.debugger).await?;
        session.check_not_over()?;
        let file = self.existing_path("Source file", &file)?;
        let lines = debug_ops::source_lines(&file)?;
        let context = self.context(&lines, line, reach as usize).ok_or_else(|| {
            Fault::failed(format!(
                "{} has {} lines, so there is no line {line}",
                file.display(),
                lines.len()
            ))
        })?;
        Ok(merged(json!({"file": file, "line": line, "contextLines": reach}), context))
    }

    /// A line and `reach` lines on each side, masked.
    pub(super) fn context(&self, lines: &[String], line: i64, reach: usize) -> Option<Value> {
        let index = index_of(lines, line)?;
        // Only the lines above can tell that a line is part of a private key.
        let above = lines.get(..lines.len().min(index + reach + 1))?.join("\n");
        let masked = self.mask(&above);
        let shown: Vec<_> = masked.split('\n').map(|text| shorten(text, MAX_LINE_BYTES)).collect();
        let around = shown.iter().enumerate().skip(index.saturating_sub(reach));
        let around: Vec<_> =
            around.map(|(at, text)| json!({"line": at + 1, "content": text})).collect();
        Some(json!({"lineContent": shown.get(index)?, "surrounding": around}))
    }

    pub(super) fn mask(&self, text: &str) -> String {
        self.debugger.settings().own_masker().text(text).into_owned()
    }

    /// Refuses a line that does not hold `expected`.
    pub(super) fn check_content(&self, lines: &[String], line: i64, expected: &str) -> Answer<()> {
        if index_of(lines, line).is_some_and(|index| holds(&lines[index], expected)) {
            return Ok(());
        }
        let mut message = format!(
            "line {line} does not match expectedContent `{}`; the file has {} lines",
            self.mask(&shorten(expected, 500)),
            lines.len()
        );
        let context = self.context(lines, line, 2).unwrap_or_default();
        for near in context["surrounding"].as_array().into_iter().flatten() {
            let mark = if near["line"] == line { '>' } else { ' ' };
            message += &format!(
                "\n{mark} {} | {}",
                near["line"],
                near["content"].as_str().unwrap_or_default()
            );
        }
        Err(Fault::invalid(message))
    }

    /// The one line that holds `statement`, or the one nearest to `near`.
    pub(super) fn locate(
        &self,
        lines: &[String],
        statement: &str,
        near: Option<i64>,
    ) -> Answer<i64> {
        let found = matches(lines, statement);
        let shown = shorten(statement, 500);
        let mut message = match (&found[..], near.and_then(|near| nearest(&found, near))) {
            (&[line], _) | (_, Some(line)) => return Ok(line),
            ([], _) => format!(
                "statement `{shown}` was not found in the file; copy the text from one line"
            ),
            _ => format!(
                "statement `{shown}` matches {} lines; add `nearLine`, or give more of the text:",
                found.len()
            ),
        };
        for line in found.iter().take(LISTED_MATCHES) {
            let text = index_of(lines, *line).map_or("", |index| lines[index].trim());
            message += &format!("\n  {line}: {}", shorten(&self.mask(text), 200));
        }
        Err(Fault::invalid(self.mask(&message)))
    }
}

/// The lines that hold `statement`. Lines that are nothing else win.
pub(super) fn matches(lines: &[String], statement: &str) -> Vec<i64> {
    let code = (1..).zip(lines).filter(|(_, line)| !is_comment(line) && holds(line, statement));
    let (whole, partial): (Vec<_>, Vec<_>) = code.partition(|(_, line)| is_whole(line, statement));
    let found = if whole.is_empty() { partial } else { whole };
    found.into_iter().map(|(number, _)| number).collect()
}

/// Whether `text` is all the code on `line`.
pub(super) fn is_whole(line: &str, text: &str) -> bool {
    without_comment(line) == without_comment(text)
}

pub(super) fn nearest(lines: &[i64], near: i64) -> Option<i64> {
    lines.iter().copied().min_by_key(|line| line.abs_diff(near))
}

pub(super) fn is_same_file(one: &Path, other: &Path) -> bool {
    one == other
        || one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

pub(super) fn index_of(lines: &[String], line: i64) -> Option<usize> {
    usize::try_from(line).ok()?.checked_sub(1).filter(|index| *index < lines.len())
}

fn holds(line: &str, text: &str) -> bool {
    line.contains(without_comment(text))
}

fn is_comment(line: &str) -> bool {
    ["//", "# "].iter().any(|mark| line.trim_start().starts_with(mark))
}

fn without_comment(line: &str) -> &str {
    let line = line.trim();
    let end = [" //", "\t//", " #", "\t#"].iter().filter_map(|mark| line.find(mark)).min();
    line[..end.unwrap_or(line.len())].trim_end()
}
