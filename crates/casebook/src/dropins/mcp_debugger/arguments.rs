//! Arguments, read as leniently as the peer reads them: text stands for any type, and unknown keys
//! are ignored.

use std::time::Duration;

use serde_json::{Map, Value};

use super::answer::{Answer, Fault};

const MAX_TIMEOUT_MS: u64 = 600_000;

#[derive(Clone, Default)]
pub(super) struct Arguments(pub(super) Map<String, Value>);

impl Arguments {
    pub(super) fn text(&self, name: &str) -> Option<String> {
        self.0.get(name).filter(|value| !value.is_null()).map(as_text)
    }

    /// Text that is not blank.
    pub(super) fn words(&self, name: &str) -> Option<String> {
        self.text(name).filter(|text| !text.trim().is_empty())
    }

    pub(super) fn required_text(&self, name: &str) -> Answer<String> {
        self.words(name).ok_or_else(|| missing(name))
    }

    pub(super) fn number(&self, name: &str) -> Answer<Option<i64>> {
        let whole = |value: &Value| value.as_i64().or(value.as_f64().map(|number| number as i64));
        self.typed(name, "a number", whole)
    }

    pub(super) fn required_number(&self, name: &str) -> Answer<i64> {
        self.number(name)?.ok_or_else(|| missing(name))
    }

    pub(super) fn flag(&self, name: &str) -> Answer<Option<bool>> {
        self.typed(name, "true or false", Value::as_bool)
    }

    pub(super) fn is_set(&self, name: &str) -> Answer<bool> {
        Ok(self.flag(name)? == Some(true))
    }

    pub(super) fn object(&self, name: &str) -> Answer<Self> {
        Ok(Self(
            self.typed(name, "an object", |value| value.as_object().cloned())?.unwrap_or_default(),
        ))
    }

    pub(super) fn list(&self, name: &str) -> Answer<Option<Vec<String>>> {
        self.typed(name, "an array", |value| Some(value.as_array()?.iter().map(as_text).collect()))
    }

    /// Milliseconds, up to ten minutes.
    pub(super) fn timeout(&self, name: &str, default_ms: u64) -> Answer<Duration> {
        match self.number(name)?.map_or(Ok(default_ms), u64::try_from) {
            Ok(millis @ 1..) => Ok(Duration::from_millis(millis.min(MAX_TIMEOUT_MS))),
            _ => Err(Fault::failed(format!("`{name}` must be a positive number of milliseconds"))),
        }
    }

    fn typed<T>(&self, name: &str, kind: &str, read: fn(&Value) -> Option<T>) -> Answer<Option<T>> {
        let value = match self.0.get(name) {
            Some(Value::String(text)) => serde_json::from_str(text).unwrap_or(text.as_str().into()),
            value => value.cloned().unwrap_or_default(),
        };
        if value.is_null() {
            return Ok(None);
        }
        read(&value).map(Some).ok_or_else(|| Fault::invalid(format!("`{name}` must be {kind}")))
    }
}

pub(super) fn missing(name: &str) -> Fault {
    Fault::invalid(format!("Missing required parameter: {name}"))
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
