//! Typed forms of the requests that casebook sends.

use std::ops::Range;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    Breakpoint, Capabilities, Client, Error, Evaluation, ExceptionInfo, Result, Scope, StackFrame,
    Thread, Variable,
};

/// How a stopped thread goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resume {
    /// Until something stops it.
    Continue,
    /// To the next line of this function.
    Next,
    /// Into the next call.
    StepIn,
    /// Until this function returns.
    StepOut,
}

impl Client {
    /// Opens the conversation. Lines and columns count from 1, and sources are paths.
    pub async fn initialize(&self, adapter_id: &str) -> Result<Capabilities> {
        let arguments = json!({
            "clientID": "casebook", "adapterID": adapter_id, "pathFormat": "path",
            "linesStartAt1": true, "columnsStartAt1": true,
            "supportsVariableType": true, "supportsVariablePaging": true,
        });
        decode(self.request("initialize", arguments).await?)
    }

    /// Replaces the breakpoints of one file, each a line and an optional condition. The answers
    /// are in the same order.
    pub async fn set_breakpoints(
        &self,
        path: &str,
        lines: &[(u32, Option<String>)],
    ) -> Result<Vec<Breakpoint>> {
        let breakpoints = conditional("line", lines);
        let name = path.rsplit('/').next();
        let arguments = json!({"source": {"name": name, "path": path}, "breakpoints": breakpoints});
        self.list("setBreakpoints", arguments, "breakpoints").await
    }

    /// Replaces all function breakpoints, each a name and an optional condition.
    pub async fn set_function_breakpoints(
        &self,
        functions: &[(String, Option<String>)],
    ) -> Result<Vec<Breakpoint>> {
        let arguments = json!({"breakpoints": conditional("name", functions)});
        self.list("setFunctionBreakpoints", arguments, "breakpoints").await
    }

    /// Chooses which exceptions stop the program, by the adapter's own filter names.
    pub async fn set_exception_filters(&self, filters: &[String]) -> Result<()> {
        // rdbg reads only `filterOptions`; the specification allows a filter to be in both.
        let options: Vec<_> = filters.iter().map(|filter| json!({"filterId": filter})).collect();
        let arguments = json!({"filters": filters, "filterOptions": options});
        self.request("setExceptionBreakpoints", arguments).await.map(drop)
    }

    /// Ends the set-up, which lets the program run.
    pub async fn configuration_done(&self) -> Result<()> {
        self.request("configurationDone", json!({})).await.map(drop)
    }

    /// Resumes a stopped thread.
    pub async fn resume(&self, how: Resume, thread: i64) -> Result<()> {
        let command = match how {
            Resume::Continue => "continue",
            Resume::Next => "next",
            Resume::StepIn => "stepIn",
            Resume::StepOut => "stepOut",
        };
        self.request(command, json!({"threadId": thread})).await.map(drop)
    }

    /// Asks the program to stop. A `Stopped` event follows.
    pub async fn pause(&self, thread: i64) -> Result<()> {
        self.request("pause", json!({"threadId": thread})).await.map(drop)
    }

    /// Lists the threads.
    pub async fn threads(&self) -> Result<Vec<Thread>> {
        self.list("threads", json!({}), "threads").await
    }

    /// Lists up to `levels` frames of a thread, innermost first.
    pub async fn stack_trace(&self, thread: i64, levels: usize) -> Result<Vec<StackFrame>> {
        let arguments = json!({"threadId": thread, "startFrame": 0, "levels": levels});
        self.list("stackTrace", arguments, "stackFrames").await
    }

    /// Lists the scopes of a frame.
    pub async fn scopes(&self, frame: i64) -> Result<Vec<Scope>> {
        self.list("scopes", json!({"frameId": frame}), "scopes").await
    }

    /// Lists the children of a scope or value: a range of its numbered items, or else whatever
    /// the adapter gives by default.
    pub async fn variables(
        &self,
        reference: i64,
        items: Option<Range<u64>>,
    ) -> Result<Vec<Variable>> {
        let arguments = match items {
            Some(items) => json!({
                "variablesReference": reference, "filter": "indexed",
                "start": items.start, "count": items.end.saturating_sub(items.start),
            }),
            None => json!({"variablesReference": reference}),
        };
        self.list("variables", arguments, "variables").await
    }

    /// Evaluates an expression in a frame, or outside any.
    pub async fn evaluate(
        &self,
        expression: &str,
        frame: Option<i64>,
        context: &str,
    ) -> Result<Evaluation> {
        let mut arguments = json!({"expression": expression, "context": context});
        if let Some(frame) = frame {
            arguments["frameId"] = frame.into();
        }
        decode(self.request("evaluate", arguments).await?)
    }

    /// Describes the exception that stopped a thread.
    pub async fn exception_info(&self, thread: i64) -> Result<ExceptionInfo> {
        decode(self.request("exceptionInfo", json!({"threadId": thread})).await?)
    }

    /// Ends debugging, and with `terminate` the program too.
    pub async fn disconnect(&self, terminate: bool) -> Result<()> {
        self.request("disconnect", json!({"terminateDebuggee": terminate})).await.map(drop)
    }

    async fn list<T: DeserializeOwned>(
        &self,
        command: &str,
        arguments: Value,
        key: &str,
    ) -> Result<Vec<T>> {
        let mut body = self.request(command, arguments).await?;
        decode(body.get_mut(key).map(Value::take).unwrap_or_default())
    }
}

fn conditional<T: Clone + Into<Value>>(key: &str, places: &[(T, Option<String>)]) -> Vec<Value> {
    let entry = |(place, condition): &(T, Option<String>)| match condition {
        Some(condition) => json!({key: place.clone().into(), "condition": condition}),
        None => json!({key: place.clone().into()}),
    };
    places.iter().map(entry).collect()
}

fn decode<T: DeserializeOwned + Default>(body: Value) -> Result<T> {
    serde_json::from_value::<Option<T>>(body)
        .map(Option::unwrap_or_default)
        .map_err(|error| Error::Protocol(format!("a response has the wrong shape ({error})")))
}
