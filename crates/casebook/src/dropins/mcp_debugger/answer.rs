//! The peer's two error channels, and its form of a result: one JSON object as text.

use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock, ErrorCode};
use serde_json::{Map, Value, json};

use crate::failure::Failure;
use crate::reply::Hints;

/// The fields of a result besides `success`. Those that are null are left out.
pub(super) type Answer<T = Value> = Result<T, Fault>;

pub(super) enum Fault {
    /// A JSON-RPC error.
    Protocol(ErrorData),
    /// An ordinary result with `success: false` and these fields.
    Failed(Value),
}

impl Fault {
    pub(super) fn invalid(message: impl AsRef<str>) -> Self {
        Self::Protocol(protocol_error(ErrorCode::INVALID_PARAMS, message.as_ref(), None))
    }

    /// The session is in no state for the call.
    pub(super) fn untimely(why: &str) -> Self {
        Self::failed(coded(ErrorCode::INVALID_REQUEST, why))
    }

    /// Adds fields to an ordinary result.
    pub(super) fn with(self, more: impl FnOnce(&Value) -> Value) -> Self {
        match self {
            Self::Failed(fields) => {
                let more = more(&fields);
                Self::Failed(merged(fields, more))
            }
            fault => fault,
        }
    }

    /// Leaves out the code that the peer gives only in some tools.
    pub(super) fn uncoded(self) -> Self {
        let code = coded(ErrorCode::INVALID_REQUEST, "");
        self.with(|fields| json!({"error": fields["error"].as_str().map(|why| why.trim_start_matches(&code))}))
    }

    pub(super) fn failed(error: impl ToString) -> Self {
        Self::Failed(json!({"error": error.to_string()}))
    }
}

impl From<debug_ops::Error> for Fault {
    fn from(error: debug_ops::Error) -> Self {
        Self::failed(error)
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self::failed(failure.describe(Hints::Cli))
    }
}

pub(super) fn protocol_error(code: ErrorCode, message: &str, data: Option<Value>) -> ErrorData {
    ErrorData::new(code, coded(code, message), data)
}

pub(super) fn coded(code: ErrorCode, message: &str) -> String {
    format!("MCP error {}: {message}", code.0)
}

pub(super) fn deliver(answer: Answer) -> Result<CallToolResult, ErrorData> {
    let (success, fields) = match answer {
        Ok(fields) => (true, fields),
        Err(Fault::Failed(fields)) => (false, fields),
        Err(Fault::Protocol(error)) => return Err(error),
    };
    let mut body = merged(json!({"success": success}), fields);
    drop_nulls(&mut body);
    let mut result = CallToolResult::success(vec![ContentBlock::text(body.to_string())]);
    result.is_error = None;
    Ok(result)
}

/// The fields of both objects; those of `more` win.
pub(super) fn merged(fields: Value, more: Value) -> Value {
    let entries = [fields, more].into_iter().flat_map(|value| match value {
        Value::Object(entries) => entries,
        _ => Map::new(),
    });
    Value::Object(entries.collect())
}

/// A field that is `true` or absent.
pub(super) fn only_if(holds: bool) -> Option<bool> {
    holds.then_some(true)
}

/// Several remarks as one field, which is absent if there are none.
pub(super) fn joined(remarks: &[String]) -> Option<String> {
    (!remarks.is_empty()).then(|| remarks.join("; "))
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
