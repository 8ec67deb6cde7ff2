//! A thread that is watched and never stopped: the conditions that record its hits, and its scenes.

use in_target::protocol::{self, HitWatch, Message, Scene};
use serde_json::{Value, json};

use super::following::reading;
use super::names::{Names, Scope};
use super::scripts::{is_library, position};
use super::{Result, Session, items, text};

impl Session {
    /// The condition that records a hit of the watch's place number `place`.
    pub(super) async fn recording_condition(
        &mut self,
        place: usize,
        names: Names<'_>,
        scope: &Scope<'_>,
        location: &Value,
    ) -> Result<String> {
        let hits = self.watch.as_ref().and_then(|watch| watch.hits.clone()).unwrap_or_default();
        if !std::mem::replace(&mut self.breakpoints.has_recorder, true) {
            self.inspector.call("Casebook.hits", json!(hits)).await?;
        }
        let HitWatch { expressions, condition, expect, .. } = &hits;
        let translate = |text: &String| scope.translate(&format!("({text}\n)"));
        let locals: Vec<_> =
            scope.variables().filter(|(one, _)| expressions.is_empty() || one.is_own).collect();
        let is_top_level = |name: &str| match name {
            "this" => scope.bindings.iter().all(|(binding, _)| binding.is_top_level),
            _ => locals.iter().any(|(binding, own)| *own == name && binding.is_top_level),
        };
        let read =
            locals.iter().map(|(binding, name)| ((*name).to_owned(), scope.reference(binding)));
        let this = expressions.is_empty().then(|| ("this".to_owned(), "this".to_owned()));
        let (variables, reading) = reading(read.chain(this).collect());
        let (file, (line, _)) = names
            .script
            .original(position(location))
            .unwrap_or_else(|| (names.script.path.clone().unwrap_or_default(), position(location)));
        let site = json!({
            "place": place,
            "reading": reading,
            // A condition that is evaluated in a pause is surely a pass.
            "location": scope.ended().next().is_none().then_some(location),
            "isThrow": names.code.source[names.code.offset_of(position(location))..].starts_with("throw"),
            "frame": {"function": scope.function_name(), "file": file.to_string_lossy(), "line": line + 1},
            "condition": condition.as_ref().map(translate),
            "expect": expect.as_ref().map(translate),
            "expressions": expressions.iter().map(translate).collect::<Vec<_>>(),
            "variables": variables.iter().map(|name| json!({"name": name, "isTopLevel": is_top_level(name)})).collect::<Vec<_>>(),
        });
        Ok(text(&self.inspector.call("Casebook.site", site).await?["condition"]).to_owned())
    }

    /// Reports the stop that the thread is at, as the observer's protocol has it.
    pub(super) async fn report_stop(&mut self, reason: &str) {
        let scene = self.scene().await;
        match reason {
            "pause" => self.client.report(Message::Threads(vec![scene])).await,
            "exception" => {
                let Some(pause) = &mut self.pause else { return };
                let (coverage, is_unasked) = (pause.coverage.take(), pause.is_unasked);
                if coverage.is_object() {
                    self.report_failed(&coverage, scene.clone()).await;
                }
                if !is_unasked {
                    self.client.report(Message::Raised(Box::new(scene))).await;
                }
            }
            _ => {
                let unsent = self.ask("takeUnsent", Vec::new()).await.unwrap_or_default();
                for mut message in
                    serde_json::from_value::<Vec<Message>>(unsent).unwrap_or_default()
                {
                    if let Message::Hit(hit) = &mut message {
                        hit.scene = Some(scene.clone());
                    }
                    self.client.report(message).await;
                }
            }
        }
    }

    async fn scene(&mut self) -> Scene {
        let mut scene = Scene::default();
        scene.thread = self.thread_id();
        scene.thread_name = self.thread_name();
        let listed = self.listed_frames();
        let is_users = |path: &String| {
            path.starts_with('/')
                && (!is_library(path.as_ref()) || self.breakpoints.is_in(path.as_ref()))
        };
        let shown = listed.iter().position(|frame| frame.path.as_ref().is_some_and(is_users));
        for listed in listed {
            let mut frame = protocol::Frame::default();
            frame.function = listed.name;
            frame.file = listed.path;
            frame.line = listed.position.0 + 1;
            scene.frames.push(frame);
        }
        let Some(pause) = &self.pause else { return scene };
        scene.failed_test.clone_from(&pause.failed_test);
        scene.exception = pause.exception.as_ref().map(|info| {
            (text(&info["exceptionId"]).to_owned(), text(&info["description"]).to_owned())
        });
        let locals = match shown {
            Some(index) => self.locals(index as u32 + 1).await.unwrap_or_default(),
            None => Value::Null,
        };
        scene.are_locals_unknown = locals.is_null();
        for local in items(&locals) {
            let mut value = protocol::Value::default();
            value.name = text(&local["name"]).to_owned();
            value.value = text(&local["value"]).to_owned();
            value.type_name = local["type"].as_str().map(str::to_owned);
            scene.locals.push(value);
        }
        scene
    }
}
