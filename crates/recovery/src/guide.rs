//! The session files of the guIDE editor, in either of its two forms of summary.

use core_store::decode_text;
use serde_json::Value;

use crate::{Entry, Error, Result, ToolCall};

const MAX_BYTES: usize = 16 << 20;
/// The latest so many of each list are kept.
const MAX_ITEMS: usize = 200;

/// What one of guIDE's session files holds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GuideSession {
    /// A name that depends only on its id. The id itself quotes the user, so it may hold a secret.
    pub name: String,
    pub(crate) entries: Vec<Entry>,
    pub(crate) tool_calls: u64,
    pub(crate) rotations: u64,
}

/// Reads a session file of up to 16 MiB.
pub fn parse_guide_session(bytes: &[u8]) -> Result<GuideSession> {
    let invalid = |fault: &str| Err(Error::Invalid(fault.into()));
    if bytes.len() > MAX_BYTES {
        return invalid("it is over the limit of 16 MiB");
    }
    let root: Value = serde_json::from_str(&decode_text(bytes))
        .map_err(|error| Error::Invalid(format!("it is not valid JSON: {error}")))?;
    let Some(id) = text(&root, "sessionId") else {
        return invalid("it has no `sessionId`, so it is no session of guIDE");
    };
    if get(&root, "version").is_some() {
        return invalid("it has a `version`, and casebook reads only guIDE's files that have none");
    }
    let summary = get(&root, "rollingSummary").unwrap_or(&Value::Null);
    if !summary.is_null() && !summary.is_object() {
        return invalid("`rollingSummary` must be an object");
    }
    let mut entries = Vec::from_iter(text(summary, "goal").map(Entry::Goal));
    entries.extend(texts(summary, "userCorrections")?.map(Entry::Correction));
    entries.extend(texts(summary, "keyDecisions")?.map(Entry::Decision));
    entries.extend(work(summary)?);
    let plan = texts(summary, "currentPlan")?.collect::<Vec<_>>().join("\n");
    let plan: Vec<_> = plan.lines().filter_map(plan_item).take(MAX_ITEMS).collect();
    entries.extend((!plan.is_empty()).then_some(Entry::Plan(plan)));
    entries.extend(get(&root, "checkpoint").cloned().map(Entry::Checkpoint));
    // FNV-1a, since the name must be the same in every build.
    let hash = id.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    Ok(GuideSession {
        name: format!("guide-{:012x}", hash & 0xFFFF_FFFF_FFFF),
        entries,
        tool_calls: count(&root, "toolCallCount")?,
        rotations: count(&root, "rotationCount")?.max(count(summary, "rotationCount")?),
    })
}

fn work(summary: &Value) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    let tool = |item: &Value| text(item, "tool").unwrap_or_else(|| "a tool".into());
    let files = get(summary, "fileState").and_then(Value::as_object).into_iter().flatten();
    let written = files.filter(|(path, state)| {
        !path.trim().is_empty() && text(state, "lastAction").as_deref() != Some("read")
    });
    for (path, _) in written.rev().take(MAX_ITEMS) {
        entries.push(Entry::Tool(ToolCall {
            subject: Some(path.clone()),
            writes: true,
            ..ToolCall::new("write", true)
        }));
    }
    for item in list(summary, "completedWork")? {
        let (tool, file) = (tool(item), text(item, "file").unwrap_or_default());
        entries.push(match text(item, "outcome").filter(|outcome| outcome != "ok") {
            Some(result) => {
                Entry::Tool(ToolCall { subject: Some(file), result, ..ToolCall::new(tool, false) })
            }
            None => Entry::Done(format!("{tool} {file}")),
        });
    }
    for item in list(summary, "fullResults")? {
        entries.push(Entry::Tool(ToolCall {
            subject: Some(text(item, "file").unwrap_or_default()),
            result: text(item, "resultText").unwrap_or_default(),
            ..ToolCall::new(tool(item), text(item, "success").as_deref() != Some("false"))
        }));
    }
    Ok(entries)
}

/// A line without its bullet or number.
fn plan_item(line: &str) -> Option<String> {
    let line = line.trim();
    let is_mark = |mark: &str| {
        matches!(mark, "-" | "*")
            || mark.strip_suffix(['.', ')']).is_some_and(|n| n.parse::<u32>().is_ok())
    };
    let item = line
        .split_once(' ')
        .filter(|(mark, _)| is_mark(mark))
        .map_or(line, |(_, rest)| rest.trim());
    (!item.is_empty()).then(|| item.to_owned())
}

fn get<'a>(object: &'a Value, key: &str) -> Option<&'a Value> {
    let (_, value) =
        object.as_object()?.iter().find(|(name, _)| name.trim().eq_ignore_ascii_case(key))?;
    Some(value).filter(|value| !value.is_null())
}

fn as_text(value: &Value) -> Option<String> {
    let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
    (!text.is_empty() && !value.is_null()).then_some(text)
}

fn text(object: &Value, key: &str) -> Option<String> {
    as_text(get(object, key)?)
}

fn count(object: &Value, key: &str) -> Result<u64> {
    let Some(text) = text(object, key) else { return Ok(0) };
    let number = text.strip_suffix(".0").unwrap_or(&text).parse::<u32>();
    number.map(u64::from).map_err(|_| Error::Invalid(format!("`{key}` must be a whole number")))
}

fn list<'a>(object: &'a Value, key: &str) -> Result<&'a [Value]> {
    match get(object, key) {
        None => Ok(&[]),
        Some(Value::Array(items)) => Ok(items.split_at(items.len().saturating_sub(MAX_ITEMS)).1),
        Some(one @ Value::String(_)) => Ok(std::slice::from_ref(one)),
        Some(_) => Err(Error::Invalid(format!("`{key}` must be a list"))),
    }
}

fn texts<'a>(object: &'a Value, key: &str) -> Result<impl Iterator<Item = String> + use<'a>> {
    Ok(list(object, key)?.iter().filter_map(as_text))
}
