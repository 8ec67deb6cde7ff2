//! Answers to an editor's questions about a paused program.
//!
//! An editor gets handles of its own, not the adapter's. So it cannot open the parts of a masked
//! value by guessing a number, and a handle from an earlier stop is refused.

use serde_json::{Value, json};

use crate::debugger::{Link, unexpected_reply};
use crate::{Command, Error, Focus, Frame, Reply, Result, Status, Variable, Window};

/// The most frames or variables in one answer.
const MAX_LISTED: usize = 1000;
const MAX_HANDLES: usize = 100_000;
const MAX_EXPRESSION_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
enum Handle {
    Frame(Focus),
    Container(i64),
}

/// The handles that one editor was given at the current stop.
#[derive(Default)]
pub(super) struct Inspector {
    stop: Option<u64>,
    handles: Vec<Handle>,
    /// How many were given at earlier stops. Their numbers are not used again.
    expired: usize,
}

impl Inspector {
    pub(super) fn move_to(&mut self, status: &Status) {
        let stop = match status {
            Status::Paused(stop) => Some(stop.number),
            _ => None,
        };
        if std::mem::replace(&mut self.stop, stop) != stop {
            self.expired += std::mem::take(&mut self.handles).len();
        }
    }

    pub(super) async fn threads(link: &Link) -> Result<Value> {
        let Reply::Threads(threads) = link.call(Command::Threads).await? else {
            return Err(unexpected_reply());
        };
        let threads = threads.iter().map(|thread| json!({"id": thread.id, "name": thread.name}));
        Ok(json!({"threads": threads.collect::<Vec<_>>()}))
    }

    pub(super) fn exception(status: &Status) -> Result<Value> {
        let Status::Paused(stop) = status else { return Err(Error::Running) };
        let missing = || Error::NotFound("the program did not stop for an exception".into());
        let exception = stop.exception.as_ref().ok_or_else(missing)?;
        Ok(json!({
            "exceptionId": exception.type_name, "description": exception.message, "breakMode": "always",
        }))
    }

    pub(super) async fn stack(&mut self, link: &Link, arguments: &Value) -> Result<Value> {
        let thread = arguments["threadId"].as_i64();
        let (start, count) = range(&arguments["startFrame"], &arguments["levels"]);
        let mut frames = Vec::new();
        loop {
            let offset = start.saturating_add(frames.len());
            let command = Command::Stack { thread, offset, all: false };
            let Reply::Stack(page) = link.call(command).await? else {
                return Err(unexpected_reply());
            };
            for (index, frame) in page.frames.iter().take(count - frames.len()).enumerate() {
                let id = self.lend(Handle::Frame(Focus::new(thread, offset + index)))?;
                frames.push(describe_frame(id, frame));
            }
            let is_last = page.frames.is_empty() || offset + page.frames.len() >= page.total;
            if is_last || frames.len() == count {
                return Ok(json!({"stackFrames": frames, "totalFrames": page.total}));
            }
        }
    }

    pub(super) async fn scopes(&mut self, link: &Link, arguments: &Value) -> Result<Value> {
        let focus = self.focus(&arguments["frameId"])?;
        let Reply::Scopes(scopes) = link.call(Command::Scopes { focus }).await? else {
            return Err(unexpected_reply());
        };
        let scopes = scopes.iter().map(|scope| {
            let reference = self.container(scope.reference)?;
            Ok(json!({"name": scope.name, "variablesReference": reference, "expensive": scope.expensive}))
        });
        Ok(json!({"scopes": scopes.collect::<Result<Vec<_>>>()?}))
    }

    pub(super) async fn variables(&mut self, link: &Link, arguments: &Value) -> Result<Value> {
        let Some(Handle::Container(reference)) = self.find(&arguments["variablesReference"]) else {
            return Err(stale("variablesReference"));
        };
        let (start, count) = range(&arguments["start"], &arguments["count"]);
        let mut variables = Vec::new();
        loop {
            let window = Window::new(0, start.saturating_add(variables.len()) as u64);
            let page = value(link, Command::Variables { reference, window }).await?;
            for child in page.children.iter().take(count - variables.len()) {
                let mut entry = self.describe(child, "value")?;
                entry["name"] = child.name.as_str().into();
                variables.push(entry);
            }
            let listed = start.saturating_add(variables.len()) as u64;
            let rest = page.length.unwrap_or(0).saturating_sub(listed);
            if rest == 0 || page.children.is_empty() || variables.len() == count {
                if rest > 0 && count == MAX_LISTED {
                    let rest = format!("{rest} more");
                    variables.push(json!({"name": "…", "value": rest, "variablesReference": 0}));
                }
                return Ok(json!({"variables": variables}));
            }
        }
    }

    pub(super) async fn evaluate(&mut self, link: &Link, arguments: &Value) -> Result<Value> {
        let expression = arguments["expression"].as_str().unwrap_or_default().trim().to_owned();
        if expression.is_empty() || expression.len() > MAX_EXPRESSION_BYTES {
            return Err(Error::Invalid("an expression must have between 1 byte and 64 KiB".into()));
        }
        let focus = match &arguments["frameId"] {
            Value::Null => Focus::default(),
            id => self.focus(id)?,
        };
        match value(link, Command::Evaluate { focus, expression, window: Window::default() })
            .await?
        {
            result if result.failed => Err(Error::Refused(result.value)),
            result => self.describe(&result, "result"),
        }
    }

    /// DAP has one name for the text of a variable, and another for that of an expression.
    fn describe(&mut self, variable: &Variable, text_key: &str) -> Result<Value> {
        let reference = self.container(variable.reference)?;
        let mut entry = json!({text_key: variable.value, "variablesReference": reference});
        if let Some(name) = &variable.type_name {
            entry["type"] = name.as_str().into();
        }
        Ok(entry)
    }

    fn container(&mut self, reference: i64) -> Result<usize> {
        if reference == 0 { Ok(0) } else { self.lend(Handle::Container(reference)) }
    }

    fn lend(&mut self, handle: Handle) -> Result<usize> {
        if self.handles.len() == MAX_HANDLES {
            return Err(Error::Refused(format!(
                "{MAX_HANDLES} values were opened at this stop; attach again to open more"
            )));
        }
        self.handles.push(handle);
        Ok(self.expired + self.handles.len())
    }

    fn find(&self, id: &Value) -> Option<Handle> {
        let index = usize::try_from(id.as_u64()?).ok()?.checked_sub(self.expired + 1)?;
        self.handles.get(index).copied()
    }

    fn focus(&self, id: &Value) -> Result<Focus> {
        match self.find(id) {
            Some(Handle::Frame(focus)) => Ok(focus),
            _ => Err(stale("frameId")),
        }
    }
}

async fn value(link: &Link, command: Command) -> Result<Variable> {
    match link.call(command).await? {
        Reply::Value(value) => Ok(value),
        _ => Err(unexpected_reply()),
    }
}

fn describe_frame(id: usize, frame: &Frame) -> Value {
    let mut entry =
        json!({"id": id, "name": frame.function, "line": frame.line, "column": frame.column});
    if let Some(file) = &frame.file {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        entry["source"] = json!({"name": name, "path": file.to_string_lossy()});
    }
    entry
}

/// A count that is absent or zero means all.
fn range(start: &Value, count: &Value) -> (usize, usize) {
    let read = |number: &Value| number.as_u64().and_then(|number| usize::try_from(number).ok());
    let count = read(count).filter(|count| (1..MAX_LISTED).contains(count));
    (read(start).unwrap_or(0), count.unwrap_or(MAX_LISTED))
}

fn stale(name: &str) -> Error {
    Error::NotFound(format!("this `{name}` is not from the current stop; ask for the stack again"))
}
