//! What a person at a terminal gets on top of the plain text: colour, columns and a spinner.
//!
//! Results have had their control characters spelled out by now, so every escape is ours.

use std::io::{IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use clap::builder::styling::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use crate::config;

const SEPARATOR: &str = " · ";
const WIDEST_COLUMN: usize = 40;
const SPIN_AFTER: Duration = Duration::from_millis(400);
const SPIN_EVERY: Duration = Duration::from_millis(100);
const FRAMES: [char; 8] = ['⠋', '⠙', '⠹', '⠼', '⠴', '⠦', '⠧', '⠏'];
const CLEAR_LINE: &str = "\r\x1b[K";

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const GOOD: Style = AnsiColor::Green.on_default().bold();
const BAD: Style = AnsiColor::Red.on_default().bold();
const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
const HINT: Style = AnsiColor::Cyan.on_default();

fn is_capable(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && config::var("TERM").as_deref() != Some("dumb")
}

fn has_colour(stream: &impl IsTerminal) -> bool {
    is_capable(stream) && config::var("NO_COLOR").is_none()
}

/// A text result as standard output should show it.
pub(crate) fn dress(body: &str) -> String {
    if !std::io::stdout().is_terminal() {
        return body.to_owned();
    }
    let lines = in_columns(body);
    match has_colour(&std::io::stdout()) {
        true => paint(&lines).join("\n"),
        false => lines.join("\n"),
    }
}

/// Writes a line to standard error, in place of the spinner if that is showing.
pub(crate) fn tell(message: &str) {
    let clear = if std::mem::take(&mut *is_spinning()) { CLEAR_LINE } else { "" };
    let message = match message.strip_prefix("error:").filter(|_| has_colour(&std::io::stderr())) {
        Some(rest) => format!("{}{rest}", styled(BAD, "error:")),
        None => message.to_owned(),
    };
    let _ = writeln!(std::io::stderr(), "{clear}{message}");
}

/// Awaits `work`, and shows that it goes on if it takes a while.
pub(crate) async fn with_spinner<T>(label: &str, work: impl Future<Output = T>) -> T {
    if !is_capable(&std::io::stderr()) {
        return work.await;
    }
    let (start, mut work) = (Instant::now(), std::pin::pin!(work));
    let mut frames = FRAMES.iter().cycle();
    loop {
        if let Ok(outcome) = tokio::time::timeout(SPIN_EVERY, &mut work).await {
            if std::mem::take(&mut *is_spinning()) {
                let _ = write!(std::io::stderr(), "{CLEAR_LINE}");
            }
            return outcome;
        }
        if let Some(frame) = frames.next().filter(|_| start.elapsed() >= SPIN_AFTER) {
            *is_spinning() = true;
            let seconds = start.elapsed().as_secs();
            let _ = write!(std::io::stderr(), "{CLEAR_LINE}{frame} {label}, {seconds} s");
        }
    }
}

fn is_spinning() -> MutexGuard<'static, bool> {
    static IS_SPINNING: Mutex<bool> = Mutex::new(false);
    IS_SPINNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Lines up neighbouring rows of a list, whose fields the plain text only separates.
fn in_columns(body: &str) -> Vec<String> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let is_row = |line: &str| indent(line) > 0 && line.contains(SEPARATOR) && !line.contains('[');
    let lines: Vec<_> = body.lines().collect();
    let mut shown = Vec::new();
    for rows in
        lines.chunk_by(|one, next| is_row(one) && is_row(next) && indent(one) == indent(next))
    {
        if rows.len() == 1 {
            shown.extend(rows.iter().map(|line| line.to_string()));
            continue;
        }
        let rows: Vec<Vec<_>> = rows.iter().map(|row| row.split(SEPARATOR).collect()).collect();
        let width = |column: usize| {
            let cells = rows.iter().filter_map(|row| row.get(column));
            cells.map(|cell| cell.width()).max().unwrap_or(0).min(WIDEST_COLUMN)
        };
        for row in &rows {
            let cells = row.iter().enumerate().map(|(column, cell)| {
                format!("{cell}{}  ", " ".repeat(width(column).saturating_sub(cell.width())))
            });
            shown.push(cells.collect::<String>().trim_end().to_owned());
        }
    }
    shown
}

fn paint(lines: &[String]) -> Vec<String> {
    let mut is_programs = false;
    let painted = lines.iter().enumerate().map(|(index, line)| {
        let words = line.trim_start();
        is_programs = if words.len() == line.len() { line == "output:" } else { is_programs };
        match line.split_once(':') {
            _ if index == 0 => match line.rsplit_once(" · session ") {
                Some((head, name)) => verdicts(head) + &styled(DIM, &format!(" · session {name}")),
                None => verdicts(line),
            },
            _ if is_programs && line.starts_with(' ') => line.clone(),
            _ if line.starts_with('>') => styled(BOLD, line),
            _ if line.starts_with('*') => styled(DOUBTFUL, line),
            _ if words.starts_with('…') => styled(DIM, line),
            _ if line.ends_with("← expect is false") => styled(BAD, line),
            Some(("next", _)) => styled(HINT, line),
            Some((label, _)) if matches!(label.trim(), "warning" | "note" | "stale" | "hint") => {
                styled(DOUBTFUL, line)
            }
            Some((label, rest)) if !line.starts_with([' ', '-']) && label.len() < 30 => {
                format!("{}:{rest}", styled(BOLD, label))
            }
            _ if ["passed", "failed", "step ", "stale"]
                .iter()
                .any(|start| words.starts_with(start)) =>
            {
                verdicts(line)
            }
            _ => line.clone(),
        }
    });
    painted.collect()
}

/// Colours the verdicts and states before the first colon, after which come the user's own words.
fn verdicts(line: &str) -> String {
    let (own, rest) = line.split_at(line.find(": ").unwrap_or(line.len()));
    let words = own.split(' ').map(|word| match word {
        "passed" | "completed" | "confirmed" => styled(GOOD, word),
        "failed" | "blocked" | "aborted" => styled(BAD, word),
        "stale" | "unchecked" | "pending" | "paused" | "running" | "skipped" => {
            styled(DOUBTFUL, word)
        }
        _ => word.to_owned(),
    });
    words.collect::<Vec<_>>().join(" ") + rest
}

fn styled(style: Style, text: &str) -> String {
    format!("{style}{text}{style:#}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_line_up_by_their_width_on_the_screen() {
        let lines = in_columns(
            "2 sessions · here\n  日本 · active · 3 events\n  abcde · closed · 12 events",
        );
        assert_eq!(
            lines,
            ["2 sessions · here", "  日本   active  3 events", "  abcde  closed  12 events"]
        );
    }

    #[test]
    fn a_programs_own_words_are_not_coloured() {
        let lines = ["e1 probe failed: it passed", "output:", "  passed: all"].map(String::from);
        let painted = paint(&lines);
        assert_eq!(painted[0], format!("e1 probe {}: it passed", styled(BAD, "failed")));
        assert_eq!(painted[2], lines[2]);
    }
}
