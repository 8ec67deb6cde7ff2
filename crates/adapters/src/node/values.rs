//! Scopes, variables and expressions. `values.cjs` does the rendering inside the program, so that a
//! huge value never crosses the connection.

use in_target::protocol::Message;
use serde_json::{Value, json};

use super::names::Names;
use super::scripts::{Script, position};
use super::{Result, Session, items, number, text};

/// References below this are a frame's locals, by the frame's id. The helper's start above it,
/// as `values.cjs` knows.
const GLOBALS: u32 = 1_000_000;

/// The inspector's objects in this group are released when the program resumes.
const GROUP: &str = "casebook";

const OUT_OF_REACH: &str =
    "this call was suspended or has returned, so its variables are out of reach";

const EVALUATION_LIMIT_MS: u32 = 3000;
const PREVIEW_CHARS: usize = 2000;
const FULL_CHARS: usize = 16_000_000;

impl Session {
    pub(super) fn scopes(&self, arguments: &Value) -> Result<Value> {
        self.paused()?;
        Ok(json!({"scopes": [
            {"name": "Locals", "variablesReference": arguments["frameId"], "expensive": false},
            {"name": "Globals", "variablesReference": GLOBALS, "expensive": true},
        ]}))
    }

    pub(super) async fn variables(&mut self, arguments: &Value) -> Result<Value> {
        self.paused()?;
        let variables = match number(&arguments["variablesReference"]) {
            frame @ ..GLOBALS => self.locals(frame).await?,
            GLOBALS => self.ask("globals", Vec::new()).await?,
            reference => {
                let range =
                    [reference.into(), arguments["start"].clone(), arguments["count"].clone()];
                let mut listed = self.ask("children", range.map(plain).into()).await?;
                let mut variables = items(&listed["variables"].take()).to_vec();
                if listed["isInstance"] == true {
                    variables.extend(self.private_fields(reference).await?);
                }
                variables.into()
            }
        };
        Ok(json!({"variables": variables}))
    }

    pub(super) async fn evaluate(&mut self, arguments: &Value) -> Result<Value> {
        let expression = text(&arguments["expression"]);
        let result = match number(&arguments["frameId"]) {
            0 => self.run_script(expression).await?,
            id => {
                let frame = self.frame(id)?.ok_or(OUT_OF_REACH)?;
                let expression = match self.scripts.at(&frame["location"]).cloned() {
                    Some(script) if script.is_mapped() || frame.get("returnValue").is_some() => {
                        self.names(&script).await.of_frame(&frame).translate(expression)
                    }
                    _ => expression.to_owned(),
                };
                self.run_in_frame(&frame, &expression).await?
            }
        };
        let (kind, context) = (text(&result["type"]), text(&arguments["context"]));
        if result["value"] == in_target::scripts::NODE_FUNCTION_MARK {
            let advice =
                "`expect` is a function, and so always true; call it, or compare it with undefined";
            self.client.report(Message::Refused(advice.into())).await;
            return Err("it is a function".into());
        }
        let shown = match &result["value"] {
            Value::String(string) if context == "log" => {
                string.chars().take(PREVIEW_CHARS).collect()
            }
            Value::String(string) => {
                quote(string, if context == "clipboard" { FULL_CHARS } else { PREVIEW_CHARS })
            }
            _ if result["objectId"].is_string() && self.pause.is_some() => {
                let mut variable = self.ask("describe", vec![plain(""), argument(&result)]).await?;
                variable["result"] = variable.get("value").cloned().unwrap_or_default();
                return Ok(variable);
            }
            _ => summary(&result),
        };
        Ok(json!({"result": shown, "type": kind, "variablesReference": 0}))
    }

    /// The body of an answer to `exceptionInfo`, with the error's `stack` and whether it `isRepeated`.
    pub(super) async fn describe_error(&mut self, error: &Value, is_fatal: bool) -> Value {
        let described = self.ask("error", vec![argument(error), plain(is_fatal)]).await;
        described.unwrap_or_else(|_| json!({"exceptionId": "Error", "description": summary(error)}))
    }

    /// A script with its text, which is fetched once.
    pub(super) async fn names<'a>(&mut self, script: &'a Script) -> Names<'a> {
        if let Some(code) = script.code() {
            return Names { script, code };
        }
        let fetched =
            self.inspector.call("Debugger.getScriptSource", json!({"scriptId": script.id})).await;
        let source = text(&fetched.unwrap_or_default()["scriptSource"]).to_owned();
        Names { script, code: script.set_source(source) }
    }

    pub(super) async fn forget_values(&mut self) {
        if let Some(helper) = self.helpers.values().next() {
            let call =
                json!({"objectId": helper, "functionDeclaration": "function () { this.forget() }"});
            self.inspector.post("Runtime.callFunctionOn", call).await;
        }
        self.inspector.post("Runtime.releaseObjectGroup", json!({"objectGroup": GROUP})).await;
    }

    /// Evaluates outside any frame, whether or not the program is paused.
    pub(super) async fn run_script(&mut self, expression: &str) -> Result<Value> {
        let call = json!({"expression": expression, "disableBreaks": true});
        self.run_with_limit("Runtime.evaluate", call).await
    }

    pub(super) async fn run_in_frame(&mut self, frame: &Value, expression: &str) -> Result<Value> {
        if frame["kept"].is_number() {
            // In a pause, V8 keeps to a time limit only in a frame.
            let expression =
                format!("__casebook.evaluateKept({}, {})", frame["kept"], Value::from(expression));
            let call = json!({"expression": expression, "callFrameId": frame["hostFrameId"]});
            return self.run_with_limit("Debugger.evaluateOnCallFrame", call).await;
        }
        let call = json!({"expression": expression, "callFrameId": frame["callFrameId"]});
        self.run_with_limit("Debugger.evaluateOnCallFrame", call).await
    }

    async fn run_with_limit(&mut self, method: &str, mut call: Value) -> Result<Value> {
        (call["objectGroup"], call["silent"]) = (GROUP.into(), true.into());
        call["timeout"] = EVALUATION_LIMIT_MS.into();
        outcome(self.inspector.call(method, call).await).map_err(|error| match &*error {
            "Execution was terminated" => {
                format!("no result within {} s, so it was interrupted", EVALUATION_LIMIT_MS / 1000)
            }
            _ => error,
        })
    }

    /// `None` for a frame of the async stack, or one that has ended and was not kept.
    fn frame(&self, id: u32) -> Result<Option<Value>> {
        let frame = self.paused()?.frames.get((id as usize).wrapping_sub(1));
        Ok(frame.filter(|one| one["callFrameId"].is_string() || one["kept"].is_number()).cloned())
    }

    pub(super) async fn locals(&mut self, frame: u32) -> Result<Value> {
        let frame = self.frame(frame)?.ok_or(OUT_OF_REACH)?;
        let mut shown_names = json!({});
        let mut has_blocks = false;
        if let Some(script) = self.scripts.at(&frame["location"]).cloned() {
            let scope = self.names(&script).await.of_frame(&frame);
            shown_names = scope.shown_names();
            has_blocks = scope.ended().next().is_some();
        }
        let scopes = items(&frame["scopeChain"]).iter().filter(|scope| scope["type"] != "global");
        let is_top_level = |scope: &Value| {
            let start = &scope["startLocation"];
            matches!(text(&scope["type"]), "module" | "script")
                || position(start) == (0, 0)
                || scope["name"] == "Object.<anonymous>"
                // A compiler's own wrapper has no place in the source.
                || (scope["name"].is_null() && self.scripts.original(start).is_none())
        };
        let mut arguments =
            vec![plain(shown_names), plain(scopes.clone().map(is_top_level).collect::<Vec<_>>())];
        if frame["kept"].is_number() {
            arguments.push(plain(frame["kept"].clone()));
            return self.ask("keptLocals", arguments).await;
        }
        arguments.push(argument(&frame["this"]));
        arguments.extend(scopes.map(|scope| argument(&scope["object"])));
        self.ask(if has_blocks { "restoredLocals" } else { "locals" }, arguments).await
    }

    /// Only the inspector can see a field such as `#count`.
    async fn private_fields(&mut self, reference: u32) -> Result<Vec<Value>> {
        let object = self.call_helper("held", vec![plain(reference)], false).await?;
        let wanted = json!({"objectId": object["objectId"], "ownProperties": true, "accessorPropertiesOnly": false});
        let listed = self.inspector.call("Runtime.getProperties", wanted).await?;
        let mut fields = Vec::new();
        for field in
            items(&listed["privateProperties"]).iter().filter(|one| one["value"].is_object())
        {
            let arguments = vec![plain(text(&field["name"])), argument(&field["value"])];
            fields.push(self.ask("describe", arguments).await?);
        }
        Ok(fields)
    }

    pub(super) async fn ask(&mut self, method: &str, arguments: Vec<Value>) -> Result<Value> {
        Ok(self.call_helper(method, arguments, true).await?["value"].clone())
    }

    pub(super) async fn call_helper(
        &mut self,
        method: &str,
        arguments: Vec<Value>,
        by_value: bool,
    ) -> Result<Value> {
        // V8 takes an object only from the context of the one whose method is called. Its id is
        // `ISOLATE.CONTEXT.NUMBER`.
        let context = arguments
            .iter()
            .find_map(|one| one["objectId"].as_str()?.split('.').nth(1)?.parse().ok());
        let helper = self.helper(context.unwrap_or(0)).await?;
        let call = json!({
            "objectId": helper, "arguments": arguments, "returnByValue": by_value,
            "functionDeclaration": format!("function (...all) {{ return this.{method}(...all) }}"),
            "objectGroup": GROUP, "silent": true,
        });
        outcome(self.inspector.call("Runtime.callFunctionOn", call).await)
    }

    /// The inspector's id for the object of `values.cjs`, as seen from a context or, with 0, from
    /// the main one. The context knows it as `__casebook` from then on.
    pub(super) async fn helper(&mut self, context: u32) -> Result<Value> {
        if let Some(helper) = self.helpers.get(&context) {
            return Ok(helper.clone());
        }
        let call = |expression: &str| {
            // The console's `require` exists in ES modules and in other contexts too.
            let mut call = json!({"expression": expression, "includeCommandLineAPI": true, "silent": true, "disableBreaks": true});
            if context > 0 {
                call["contextId"] = context.into();
            }
            call
        };
        if !self.is_hooked() {
            let module = Value::from(format!(
                "((module) => {{ {}\nreturn module.exports }})({{}})",
                in_target::scripts::NODE_VALUES
            ));
            let declaration = format!(
                "const __casebook = require('inspector')[Symbol.for('casebook')] ??= require('vm').runInThisContext({module}, {{ filename: '' }})(require('util'))"
            );
            // An earlier debugger may have declared it.
            self.inspector.post("Runtime.evaluate", call(&declaration)).await;
        }
        let helper =
            outcome(self.inspector.call("Runtime.evaluate", call("__casebook")).await)?["objectId"]
                .take();
        self.helpers.insert(context, helper.clone());
        Ok(helper)
    }
}

/// The value of an evaluation, or what it threw.
fn outcome(answer: Result<Value>) -> Result<Value> {
    let mut answer = answer?;
    match answer.get("exceptionDetails") {
        Some(details) => Err(summary(&details["exception"])),
        None => Ok(answer.get_mut("result").map(Value::take).unwrap_or_default()),
    }
}

/// What the inspector itself says of a value, less any stack.
fn summary(object: &Value) -> String {
    match (object["description"].as_str(), object.get("value")) {
        (Some(description), _) => description.split("\n    at ").next().unwrap_or_default().into(),
        (_, Some(value)) => value.to_string(),
        _ => "undefined".into(),
    }
}

pub(super) fn plain(value: impl Into<Value>) -> Value {
    json!({"value": value.into()})
}

/// One of the inspector's values, as the argument of a call.
pub(super) fn argument(object: &Value) -> Value {
    let mut forms = ["objectId", "unserializableValue", "value"].into_iter();
    forms.find_map(|key| Some(json!({key: object.get(key)?}))).unwrap_or_else(|| json!({}))
}

/// A string as Node prints it.
fn quote(string: &str, limit: usize) -> String {
    let end = string.char_indices().nth(limit).map_or(string.len(), |(offset, _)| offset);
    let (kept, rest) = string.split_at(end);
    let mark = ['\'', '"', '`'].into_iter().find(|mark| !kept.contains(*mark)).unwrap_or('\'');
    let mut quoted = String::from(mark);
    for letter in kept.chars() {
        match letter {
            '\n' | '\r' | '\t' | '\\' => quoted.extend(letter.escape_default()),
            _ if letter == mark => quoted.extend(['\\', mark]),
            _ if letter.is_control() => quoted += &format!("\\x{:02X}", u32::from(letter)),
            _ => quoted.push(letter),
        }
    }
    match rest.chars().count() {
        0 => format!("{quoted}{mark}"),
        more => format!("{quoted}{mark}... {more} more characters"),
    }
}
