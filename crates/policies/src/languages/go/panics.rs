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
    let text = text.and_then(|text| text.split("\", err: ").next());
    text.map_or(inner, |text| text.trim_end_matches('}').trim_matches('"')).to_owned()
}
