//! What the hosts' accounts of a tool call have in common.

use recovery::ToolCall;
use serde_json::Value;

use super::Kind;

/// Far more than is kept, so that a secret is seldom cut in two before it is masked.
const READ_OUTPUT_BYTES: usize = 64 << 10;

const PATCH_HEADINGS: [&str; 4] =
    ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];

/// A call that is only counted. `succeeded` is `None` where the host does not say.
pub(super) fn plain(tool: &str, succeeded: Option<bool>) -> ToolCall {
    let mut call = ToolCall::new(tool, succeeded.unwrap_or(true));
    call.outcome_unknown = succeeded.is_none();
    call
}

pub(super) fn command(tool: &str, line: &Value, succeeded: Option<bool>, output: &str) -> Kind {
    let mut call = plain(tool, succeeded);
    call.subject = line.as_str().map(str::to_owned);
    call.result = end_of(output).to_owned();
    Kind::Called(call)
}

pub(super) fn edit<'a>(
    tool: &str,
    files: impl IntoIterator<Item = &'a str>,
    succeeded: Option<bool>,
    error: &str,
) -> Kind {
    let mut files = files.into_iter().filter(|file| !file.is_empty()).map(str::to_owned);
    let mut call = plain(tool, succeeded);
    call.writes = true;
    call.subject = files.next();
    call.more_files = files.collect();
    call.result = end_of(error).to_owned();
    Kind::Called(call)
}

/// A call that is neither a command nor an edit.
pub(super) fn other(tool: &str, succeeded: Option<bool>, reply: &Value) -> Kind {
    let call = plain(tool, succeeded);
    match own_tool(tool).zip(reply_text(reply)) {
        Some((tool, reply)) => Kind::Answered { call, tool: tool.into(), reply: reply.into() },
        None => Kind::Called(call),
    }
}

/// The event before a call, which matters only for casebook's tools.
pub(super) fn before(tool: &str, arguments: &Value) -> Kind {
    match own_tool(tool) {
        Some(tool) => Kind::Calling { tool: tool.into(), arguments: arguments.clone() },
        None => Kind::Other,
    }
}

/// The files that a patch in the format of OpenAI's `apply_patch` names.
pub(super) fn patched_files(patch: &Value) -> impl Iterator<Item = &str> {
    let lines = string(patch).lines();
    lines
        .filter_map(|line| PATCH_HEADINGS.iter().find_map(|one| line.strip_prefix(one)))
        .map(str::trim)
}

/// Output with the way that it ended, which goes last because only the end of a result is kept.
pub(super) fn with_ending(output: &str, ending: &str) -> String {
    format!("{} ({ending})", end_of(output.trim_end()))
}

pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The tool's name without what a host puts before it, if it is casebook's.
fn own_tool(name: &str) -> Option<&str> {
    Some(name.rsplit_once("casebook")?.1.trim_start_matches(['_', '-', '/', '.', ':']))
}

/// The text of an MCP result, whether a host passes on the text, the blocks or the whole.
fn reply_text(reply: &Value) -> Option<&str> {
    [reply, &reply[0]["text"], &reply["content"][0]["text"]].into_iter().find_map(Value::as_str)
}

/// The end of a text, from the start of a word.
fn end_of(whole: &str) -> &str {
    match whole.ceil_char_boundary(whole.len().saturating_sub(READ_OUTPUT_BYTES)) {
        0 => whole,
        start => whole[start..].split_once(char::is_whitespace).map_or("", |(_, rest)| rest),
    }
}
