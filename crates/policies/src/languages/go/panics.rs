//! The message of a panic, from its value.

/// Delve shows the value as `interface {}(string) "boom"`.
pub(super) fn message(value: &str) -> String {
    let inner = value.split_once(") ").map_or(value, |(_, inner)| inner);
    let field = |name: &str| inner.split_once(name)?.1.split([',', '}']).next();
    // The runtime puts these into words only when it prints them.
    if value.contains("runtime.boundsError")
        && let Some((index, length)) = field("x: ").zip(field("y: "))
    {
        return match inner.contains("boundsIndex") || inner.contains("code: 0") {
            true => format!("runtime error: index out of range [{index}] with length {length}"),
            false => format!("runtime error: slice bounds out of range: {index} against {length}"),
        };
    }
    // An error of `errors.New` or `fmt.Errorf` holds its text in its first field.
    let text = ["*{s: ", "*{msg: "].iter().find_map(|start| inner.strip_prefix(start));
    let Some(text) = text else { return inner.to_owned() };
    let (text, wrapped) = text.split_once("\", err: ").unwrap_or((text, ""));
    let text = text.trim_end_matches('}').trim_matches('"');
    // The text has the cause's own in it, but not its type.
    match wrapped.strip_prefix("error(").and_then(|rest| rest.split_once(") ")) {
        Some((type_name, _)) => format!("{text}\ncaused by {type_name}"),
        None => text.to_owned(),
    }
}
