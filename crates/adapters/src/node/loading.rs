//! Keeping steps and error stops right while Node loads modules, and inside libraries.

use serde_json::{Value, json};

use super::scripts::{Script, position};
use super::{Session, items};

/// How many of a function's next places get a breakpoint; a branch may skip the first few.
const NET_PLACES: usize = 32;

pub(super) const LOADER: &str = "node:internal/modules/";

impl Session {
    /// Sets breakpoints on the next places of the function at `start`.
    pub(super) async fn cast_net(&mut self, start: Value) {
        let range = json!({"start": start, "restrictToFunction": true});
        let found =
            self.inspector.call("Debugger.getPossibleBreakpoints", range).await.unwrap_or_default();
        let written = items(&found["locations"])
            .iter()
            .filter(|place| self.scripts.original(place).is_some());
        for place in written.take(NET_PLACES).cloned().collect::<Vec<_>>() {
            if let Ok(set) =
                self.inspector.call("Debugger.setBreakpoint", json!({"location": place})).await
            {
                self.course.nets.push(set["breakpointId"].clone());
            }
        }
    }

    pub(super) async fn lift_nets(&mut self) {
        for id in std::mem::take(&mut self.course.nets) {
            self.inspector.post("Debugger.removeBreakpoint", json!({"breakpointId": id})).await;
        }
    }

    /// With the hook, has the program pause where `script` begins.
    pub(super) async fn net_entry(&mut self, script: &Script) {
        let Some((line, column)) = self.names(script).await.code.first_statement() else { return };
        let location = json!({"scriptId": script.id, "lineNumber": line, "columnNumber": column});
        let set =
            self.inspector.call("Debugger.setBreakpoint", json!({"location": location})).await;
        self.course.nets.extend(set.ok().map(|set| set["breakpointId"].clone()));
    }

    /// Whether an error is thrown by the user's code, or gets that far before a library catches it.
    pub(super) async fn reaches_user(&mut self, frames: &[Value]) -> bool {
        for frame in frames {
            let Some(script) = self.scripts.at(&frame["location"]).cloned() else { continue };
            if script.is_users() {
                return true;
            }
            if script.url.starts_with(LOADER)
                || self.names(&script).await.code.catches_at(position(&frame["location"]))
            {
                return false;
            }
        }
        false
    }

    /// Without the hook: whether to pass over an error that paused V8 only because it was told to pause on all.
    ///
    /// The loader catches whatever a module's top level throws and dies of it later, when the
    /// frames are gone. V8 calls that caught, so the user's own `try` blocks have to be looked for.
    pub(super) async fn is_caught(&mut self, event: &Value, frames: &[Value]) -> bool {
        if event["data"]["uncaught"] == true {
            return false;
        }
        let scripts: Vec<_> = frames
            .iter()
            .filter_map(|frame| Some((self.scripts.at(&frame["location"])?.clone(), frame)))
            .collect();
        let loader = scripts.iter().position(|(script, _)| script.url.starts_with(LOADER));
        let users = scripts.iter().position(|(script, _)| script.is_users());
        // Node and tsx throw and catch as they look for modules.
        let is_foreign = users.is_none_or(|users| loader.is_some_and(|loader| loader < users));
        if self.course.doubts == 0 {
            return self.course.filter == "all" && !self.reaches_user(frames).await;
        }
        self.course.doubts =
            if loader.is_some() || is_foreign { self.course.doubts - 1 } else { 0 };
        if self.course.doubts == 0 {
            self.inspector
                .post("Debugger.setPauseOnExceptions", json!({"state": "uncaught"}))
                .await;
        }
        let Some(loader) = loader.filter(|_| !is_foreign && event["reason"] == "exception") else {
            return true;
        };
        // Below the loader, libraries such as tsx only pass the error on.
        for (index, (script, frame)) in scripts.iter().enumerate() {
            let may_catch = match &script.path {
                None => index < loader,
                Some(_) if index > loader && !script.is_users() => false,
                Some(_) => self.names(script).await.code.catches_at(position(&frame["location"])),
            };
            if may_catch {
                return true;
            }
        }
        false
    }
}
