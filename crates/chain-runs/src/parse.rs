//! Turning YAML or JSON into a definition, or into all of its faults.

mod chain;
mod gates;
#[cfg(test)]
mod tests;
mod tree;
mod values;

use core_store::decode_text;
use serde_json::Value;

use self::tree::Node;
use crate::definition::Definition;
use crate::fault::Fault;

/// The largest definition.
pub(crate) const MAX_BYTES: usize = 1024 * 1024;
const MAX_FAULTS: usize = 100;

/// A definition that was refused.
pub(crate) struct Refusal {
    /// The names that it may have been meant to have.
    pub(crate) names: Vec<String>,
    pub(crate) faults: Vec<Fault>,
}

impl Definition {
    /// Reads and validates a definition. It is called `default_name` unless it has a `name`.
    /// The faults come in the order of their lines.
    pub fn from_yaml(text: &str, default_name: &str) -> Result<Self, Vec<Fault>> {
        read_yaml(text, default_name).map_err(|refusal| refusal.faults)
    }

    /// Like [`Self::from_yaml`], for the same form in JSON. The faults have no lines.
    pub fn from_json(value: Value, default_name: &str) -> Result<Self, Vec<Fault>> {
        if value.to_string().len() > MAX_BYTES {
            return Err(vec![too_large()]);
        }
        let root = Node::from_json(value, 0).map_err(|fault| vec![fault])?;
        conclude(&root, "", default_name, Vec::new()).map_err(|refusal| refusal.faults)
    }
}

pub(crate) fn read_yaml(text: &str, default_name: &str) -> Result<Definition, Refusal> {
    let text = decode_text(text.as_bytes());
    let mut faults = Vec::new();
    let root =
        if text.len() > MAX_BYTES { Err(too_large()) } else { Node::from_yaml(&text, &mut faults) };
    match root {
        Ok(root) => conclude(&root, &text, default_name, faults),
        Err(fault) => {
            faults.push(fault);
            let names =
                guess_name(&text).into_iter().chain([default_name.to_lowercase()]).collect();
            Err(Refusal { names, faults: tidy(faults) })
        }
    }
}

/// YAML as plain data, for formats other than ours.
pub(crate) fn yaml_value(text: &str) -> Result<Value, Fault> {
    let mut faults = Vec::new();
    let root = Node::from_yaml(text, &mut faults)?;
    faults.into_iter().next().map_or_else(|| Ok(root.to_json()), Err)
}

pub(crate) fn too_large() -> Fault {
    Fault::new(None, "the definition is over 1 MiB; shorten it")
}

fn conclude(
    root: &Node,
    source: &str,
    default_name: &str,
    mut faults: Vec<Fault>,
) -> Result<Definition, Refusal> {
    let (definition, more) = chain::read(root, source, default_name);
    faults.extend(more);
    if faults.is_empty() {
        Ok(definition)
    } else {
        Err(Refusal { names: vec![definition.name], faults: tidy(faults) })
    }
}

fn tidy(mut faults: Vec<Fault>) -> Vec<Fault> {
    faults.sort_by_key(|fault| fault.line);
    faults.dedup();
    if faults.len() > MAX_FAULTS {
        let rest = faults.split_off(MAX_FAULTS).len();
        faults.push(Fault::new(None, format!("and {rest} more faults")));
    }
    faults
}

/// The top-level `name` of text that is not valid YAML.
fn guess_name(text: &str) -> Option<String> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    let (_, rest) = pairs
        .find(|(key, _)| key.trim_end().trim_matches(['"', '\'']).eq_ignore_ascii_case("name"))?;
    Some(rest.split_whitespace().next()?.trim_matches(['"', '\'']).to_lowercase())
}
