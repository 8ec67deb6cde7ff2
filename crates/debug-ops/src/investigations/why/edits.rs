//! The lines that have been edited since the last commit.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub(super) type Edits = HashMap<PathBuf, Vec<Range<u32>>>;

/// None, outside git.
pub(super) fn since_last_commit(project: &Path) -> Edits {
    let diff = Command::new("git")
        .args([
            "--no-optional-locks",
            "-c",
            "core.quotePath=false",
            "-c",
            "core.fsmonitor=false",
            "-c",
            "diff.autoRefreshIndex=false",
            "diff",
        ])
        .args([
            "--no-ext-diff",
            "--no-textconv",
            "--no-color",
            "--no-prefix",
            "--relative",
            "-U0",
            "HEAD",
            "--",
        ])
        .current_dir(project)
        .stdin(Stdio::null())
        .output();
    diff.map(|diff| parse(project, &String::from_utf8_lossy(&diff.stdout))).unwrap_or_default()
}

fn parse(project: &Path, diff: &str) -> Edits {
    let mut edits = Edits::new();
    let (mut file, mut is_in_header) = (PathBuf::new(), false);
    for line in diff.lines() {
        is_in_header |= line.starts_with("diff --git ");
        if let Some(name) = line.strip_prefix("+++ ").filter(|_| is_in_header) {
            file = project.join(name.trim_end_matches('\t'));
        } else if let Some(range) = line.strip_prefix("@@ ").and_then(|rest| rest.split(' ').nth(1))
        {
            is_in_header = false;
            let (first, count) = range.split_once(',').unwrap_or((range, "1"));
            if let (Ok(first), Ok(count)) = (first.parse::<u32>(), count.parse::<u32>()) {
                // Where lines were removed, the one before them stands for the edit.
                edits
                    .entry(file.clone())
                    .or_default()
                    .push(first..first.saturating_add(count.max(1)));
            }
        }
    }
    edits
}

#[test]
fn added_and_removed_lines_are_edits_and_their_text_is_no_header() {
    let diff = "diff --git a.py a.py\n--- a.py\n+++ a.py\n@@ -1 +1,2 @@\n+++ b.py\n+x\n@@ -9 +9,0 @@ def f():\n-y\n";
    assert_eq!(parse(Path::new("/p"), diff), Edits::from([("/p/a.py".into(), vec![1..3, 9..10])]));
}
