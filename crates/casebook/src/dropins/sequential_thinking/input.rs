//! The peer's arguments, with JavaScript's coercions.

use serde_json::{Map, Value, json};

/// JavaScript's largest exact integer.
const MAX_NUMBER: u64 = (1 << 53) - 1;

pub(super) struct Input {
    pub(super) text: String,
    pub(super) goes_on: bool,
    pub(super) number: u64,
    pub(super) total: u64,
    pub(super) revises: Option<u64>,
    pub(super) branch_from: Option<u64>,
    pub(super) branch: Option<String>,
}

pub(super) fn schema() -> Value {
    let flag = |about: &str| json!({"type": ["boolean", "string"], "description": about});
    let count = |about: &str| json!({"type": "integer", "minimum": 1, "maximum": MAX_NUMBER, "description": about});
    let text = |about: &str| json!({"type": "string", "description": about});
    json!({
        "type": "object",
        "properties": {
            "thought": text("This step of your thinking"),
            "nextThoughtNeeded": flag("Whether another will follow"),
            "thoughtNumber": count("Its number, from 1"),
            "totalThoughts": count("How many you now expect in all"),
            "isRevision": flag("Whether it replaces an earlier one"),
            "revisesThought": count("The number of the one that it replaces"),
            "branchFromThought": count("The number of the one that its branch starts from"),
            "branchId": text("The name of its branch"),
            "needsMoreThoughts": flag("Whether the total turned out too low"),
        },
        "required": ["thought", "nextThoughtNeeded", "thoughtNumber", "totalThoughts"],
    })
}

/// How to read one type, and what to call it in a message.
type Reader<T> = (fn(&Value) -> Option<T>, &'static str);

const TEXT: Reader<String> = (|value| value.as_str().map(str::to_owned), "a string");
const FLAG: Reader<bool> = (
    |value| value.as_bool().or_else(|| value.as_str()?.to_lowercase().parse().ok()),
    "true or false",
);
const COUNT: Reader<u64> = (count, "a whole number of at least 1");

impl Input {
    pub(super) fn read(given: &Map<String, Value>) -> Result<Self, String> {
        for name in ["isRevision", "needsMoreThoughts"] {
            optional(given, name, FLAG)?;
        }
        Ok(Self {
            text: required(given, "thought", TEXT)?,
            goes_on: required(given, "nextThoughtNeeded", FLAG)?,
            number: required(given, "thoughtNumber", COUNT)?,
            total: required(given, "totalThoughts", COUNT)?,
            revises: optional(given, "revisesThought", COUNT)?,
            branch_from: optional(given, "branchFromThought", COUNT)?,
            branch: optional(given, "branchId", TEXT)?.filter(|name| !name.is_empty()),
        })
    }
}

fn optional<T>(
    given: &Map<String, Value>,
    name: &str,
    (read, wanted): Reader<T>,
) -> Result<Option<T>, String> {
    given
        .get(name)
        .map(|value| read(value).ok_or_else(|| format!("`{name}` must be {wanted}")))
        .transpose()
}

fn required<T>(given: &Map<String, Value>, name: &str, reader: Reader<T>) -> Result<T, String> {
    optional(given, name, reader)?
        .ok_or_else(|| format!("`{name}` is required, and must be {}", reader.1))
}

fn count(value: &Value) -> Option<u64> {
    let number = match value {
        Value::Bool(flag) => f64::from(u8::from(*flag)),
        Value::Number(number) => number.as_f64()?,
        Value::String(text) => {
            let text = text.trim().to_lowercase();
            let mut bases = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter();
            let whole = bases.find_map(|(prefix, base)| {
                u64::from_str_radix(text.strip_prefix(prefix)?, base).ok()
            });
            whole.map(|whole| whole as f64).or_else(|| text.parse().ok())?
        }
        Value::Array(items) => match &items[..] {
            [only] if !only.is_boolean() => return count(only),
            _ => return None,
        },
        _ => return None,
    };
    (number.fract() == 0.0 && (1.0..=MAX_NUMBER as f64).contains(&number)).then_some(number as u64)
}
