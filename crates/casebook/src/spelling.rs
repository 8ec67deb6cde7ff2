//! How a call that a result suggests is written on the command line.

use std::collections::HashMap;
use std::sync::OnceLock;

use serde_json::{Map, Value};

/// The positional arguments of each tool. Tools suggest calls, so this module is told about them
/// and does not import them.
static POSITIONAL: OnceLock<HashMap<&str, &[&str]>> = OnceLock::new();

/// Names the arguments that each tool takes without a flag. Until then, all are spelled as flags,
/// which the command line accepts too.
pub(crate) fn register(tools: impl Iterator<Item = (&'static str, &'static [&'static str])>) {
    POSITIONAL.get_or_init(|| tools.collect());
}

/// The command line that makes a call.
pub(crate) fn spell(tool: &str, mut arguments: Map<String, Value>) -> String {
    let positional = POSITIONAL.get().and_then(|all| all.get(tool)).copied().unwrap_or_default();
    let words = |value: Value| match value {
        Value::Array(items) => items,
        one => vec![one],
    };
    let mut line = format!("casebook {tool}");
    for word in positional.iter().map_while(|name| arguments.shift_remove(*name)).flat_map(words) {
        line += &format!(" {}", quote(&word));
    }
    for (name, value) in arguments {
        for word in words(value) {
            line += &format!(" --{} {}", name.replace('_', "-"), quote(&word));
        }
    }
    line
}

fn quote(value: &Value) -> String {
    let word = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    if !word.is_empty()
        && word.chars().all(|letter| letter.is_alphanumeric() || "_-./:".contains(letter))
    {
        return word;
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
