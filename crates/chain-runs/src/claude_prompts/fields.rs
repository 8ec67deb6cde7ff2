//! Reading members of loosely typed objects. Keys take any letter case and any separators.

use serde_json::Value;

pub(super) fn get<'a>(object: &'a Value, key: &str) -> Option<&'a Value> {
    let plain = |key: &str| key.trim().to_lowercase().replace(['_', '-', ' '], "");
    let (object, wanted) = (object.as_object()?, plain(key));
    let spelled = || object.iter().find(|(key, _)| plain(key) == wanted).map(|(_, value)| value);
    object.get(key).or_else(spelled).filter(|value| !value.is_null())
}

/// Any scalar as text, unless it is blank.
pub(super) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()).filter(|text| !text.trim().is_empty()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub(super) fn text(object: &Value, key: &str) -> Option<String> {
    scalar(get(object, key)?)
}

/// One value stands for a list of one.
pub(super) fn list<'a>(object: &'a Value, key: &str) -> &'a [Value] {
    match get(object, key) {
        Some(Value::Array(items)) => items,
        Some(one) => std::slice::from_ref(one),
        None => &[],
    }
}

pub(super) fn texts(object: &Value, key: &str) -> Vec<String> {
    list(object, key).iter().filter_map(scalar).collect()
}

pub(super) fn members<'a>(
    object: &'a Value,
    key: &str,
) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    get(object, key).and_then(Value::as_object).into_iter().flatten()
}

pub(super) fn whole(value: &Value, key: &str) -> Result<u64, String> {
    let text = scalar(value).unwrap_or_default();
    let text = text.trim();
    let number = text.strip_suffix(".0").unwrap_or(text).parse();
    number.map_err(|_| format!("`{key}` must be a whole number"))
}

pub(super) fn count(object: &Value, key: &str) -> Result<Option<u64>, String> {
    get(object, key).map(|value| whole(value, key)).transpose()
}

/// `text` as the name of a chain or a step.
pub(super) fn slug(text: &str) -> String {
    let text = text.to_lowercase();
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
    let joined = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    joined.trim_start_matches('-').chars().take(64).collect()
}
