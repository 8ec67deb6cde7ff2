//! The server in Codex's TOML file. The text is spliced, since printing it anew loses CRLF.

use std::ops::Range;

use toml_edit::{Array, Document, InlineTable, Item, Value};

use super::{Edited, NAME, Server, environment, line_end};

const SERVERS: &str = "mcp_servers";
const VARIABLES: &str = "env_vars";

pub(super) fn add(text: &str, server: &Server) -> Edited<String> {
    let document = parse(text)?;
    let (program, args) = (Value::from(&server.program), Array::from_iter(["serve"]));
    let servers = document.get(SERVERS);
    let edited = match (servers, servers.and_then(|servers| servers.get(NAME))) {
        (_, Some(entry)) => {
            let args = entry.get("args").and_then(Item::as_array);
            let serves =
                args.is_some_and(|args| args.iter().any(|it| it.as_str() == Some("serve")));
            match entry.get("command").filter(|_| serves).and_then(|it| it.as_str().zip(it.span()))
            {
                Some((old, _)) if old == server.program => text.to_owned(),
                Some((_, span)) => splice(text, span, &program.to_string()),
                None => return Err(format!("`{SERVERS}.{NAME}` does not run `{NAME} serve`")),
            }
        }
        (Some(Item::Value(Value::InlineTable(servers))), None) => {
            let entry = InlineTable::from_iter([("command", program), ("args", args.into())]);
            let place = servers.span().map_or(0, |span| span.start + 1);
            let comma = if servers.is_empty() { "" } else { "," };
            splice(text, place..place, &format!(" {NAME} = {entry}{comma}"))
        }
        (None | Some(Item::Table(_)), None) => {
            let end = line_end(text);
            let gap = if text.is_empty() { "" } else { end };
            // Ending as the file did lets a removal restore it exactly.
            let last = if text.is_empty() || text.ends_with('\n') { end } else { "" };
            format!("{text}{gap}[{SERVERS}.{NAME}]{end}command = {program}{end}args = {args}{last}")
        }
        (Some(_), None) => return Err(format!("`{SERVERS}` is not a table")),
    };
    let edited = pass_variables(&edited)?;
    parse(&edited)?;
    Ok(edited)
}

/// Adds the variables that the entry does not name yet, and keeps those that the user has added.
fn pass_variables(text: &str) -> Edited<String> {
    let document = parse(text)?;
    let unusual = || format!("`{SERVERS}.{NAME}` is in a form that setup cannot add to");
    let servers = document.get(SERVERS);
    let entry = servers.and_then(|servers| servers.get(NAME)).ok_or_else(unusual)?;
    let mut missing = environment::variables();
    if let Some(list) = entry.get(VARIABLES) {
        let list = list.as_array().ok_or_else(|| format!("`{VARIABLES}` is not a list"))?;
        missing.retain(|name| list.iter().all(|listed| listed.as_str() != Some(name)));
        let mut addition = missing.iter().map(|name| format!("\"{name}\", ")).collect::<String>();
        if list.is_empty() {
            addition.truncate(addition.trim_end_matches(", ").len());
        }
        let place = list.span().ok_or_else(unusual)?.start + 1;
        return Ok(splice(text, place..place, &addition));
    }
    // The new key is spelled as `command` is, which may be at the end of a dotted path.
    let command = entry.as_table_like().and_then(|entry| entry.get_key_value("command"));
    let (key, value) =
        command.and_then(|(key, it)| key.span().zip(it.span())).ok_or_else(unusual)?;
    let is_inline = entry.is_inline_table();
    let before = &text[..key.start];
    let start = before.rfind(if is_inline { &['{', ',', '\n'][..] } else { &['\n'] });
    let path = &before[start.map_or(0, |start| start + 1)..];
    let member = format!("{path}{VARIABLES} = {}", Array::from_iter(missing));
    if is_inline {
        return Ok(splice(text, value.end..value.end, &format!(",{member}")));
    }
    let place = text[value.end..].find(['\r', '\n']).map_or(text.len(), |end| value.end + end);
    Ok(splice(text, place..place, &format!("{}{member}", line_end(text))))
}

/// The program that the entry runs, if there is an entry.
pub(super) fn program(text: &str) -> Edited<Option<String>> {
    let document = parse(text)?;
    let command = document.get(SERVERS).and_then(|servers| servers.get(NAME)?.get("command"));
    Ok(command.and_then(Item::as_str).map(str::to_owned))
}

pub(super) fn remove(text: &str) -> Edited<String> {
    let document = parse(text)?;
    let Some(servers) = document.get(SERVERS) else { return Ok(text.to_owned()) };
    let Some(entry) = servers.get(NAME) else { return Ok(text.to_owned()) };
    let mut cuts = Vec::new();
    match servers.as_inline_table() {
        Some(servers) => cuts.extend(inline_member(text, servers)),
        None => collect_lines(text, entry, &mut cuts),
    }
    cuts.sort_by_key(|cut| cut.start);
    let (mut edited, mut place) = (String::new(), 0);
    for cut in cuts {
        edited.push_str(text.get(place..cut.start).unwrap_or_default());
        place = place.max(cut.end);
    }
    edited.push_str(&text[place..]);
    if !text.ends_with('\n') {
        edited.truncate(without_line_end(&edited).len());
    }
    match parse(&edited)?.get(SERVERS).and_then(|servers| servers.get(NAME)) {
        Some(_) => Err(format!("`{SERVERS}.{NAME}` is in a form that setup cannot take out")),
        None => Ok(edited),
    }
}

fn inline_member(text: &str, servers: &InlineTable) -> Option<Range<usize>> {
    let (key, entry) = servers.get_key_value(NAME)?;
    let (start, end) = (key.span()?.start, entry.span()?.end);
    let rest = text[end..].trim_start().strip_prefix(',').unwrap_or(&text[end..]);
    let before = text[..start].trim_end_matches(' ');
    let is_last = text.len() - rest.len() == end;
    let before = before.strip_suffix(',').filter(|_| is_last).unwrap_or(before);
    Some(before.len()..text.len() - rest.len())
}

/// The lines that define `item`, without the comments between them.
fn collect_lines(text: &str, item: &Item, cuts: &mut Vec<Range<usize>>) {
    let lines = |span: Range<usize>| {
        let start = text[..span.start].rfind('\n').map_or(0, |end| end + 1);
        start..text[span.end..].find('\n').map_or(text.len(), |end| span.end + end + 1)
    };
    let Item::Table(table) = item else { return cuts.extend(item.span().map(lines)) };
    if let Some(span) = table.span().filter(|_| !table.is_implicit() && !table.is_dotted()) {
        let header = lines(span.start..span.start);
        let before = without_line_end(&text[..header.start]);
        let follows_blank_line = before.ends_with('\n');
        cuts.push(if follows_blank_line { before.len() } else { header.start }..header.end);
    }
    table.iter().for_each(|(_, item)| collect_lines(text, item, cuts));
}

fn without_line_end(text: &str) -> &str {
    text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text)
}

fn splice(text: &str, span: Range<usize>, new: &str) -> String {
    [&text[..span.start], new, &text[span.end..]].concat()
}

fn parse(text: &str) -> Edited<Document<&str>> {
    // The error's own text quotes the line, which may hold a key.
    Document::parse(text).map_err(|error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = before.filter(|byte| *byte == b'\n').count() + 1;
        format!("it is not TOML ({} on line {line})", error.message())
    })
}
