//! The stack at a stop, with the names and places of the source.

use serde_json::{Value, json};

use super::names::Names;
use super::scripts::{Position, position};
use super::{Result, Session, number, text};

/// Frames further out keep the names that their scripts have.
const RENAMED_FRAMES: usize = 64;

/// A frame as it is shown.
pub(super) struct Listed {
    pub(super) name: String,
    pub(super) path: Option<String>,
    pub(super) position: Position,
}

impl Session {
    /// A frame's id is its depth, from 1.
    pub(super) fn stack_trace(&self, arguments: &Value) -> Result<Value> {
        self.paused()?;
        let frames = self
            .listed_frames()
            .into_iter()
            .zip(1..)
            .skip(number(&arguments["startFrame"]) as usize);
        let levels = Some(number(&arguments["levels"]) as usize).filter(|levels| *levels > 0);
        let frames = frames.take(levels.unwrap_or(usize::MAX)).map(|(Listed { name, path, position }, id)| {
            let (line, column) = (position.0.saturating_add(1), position.1.saturating_add(1));
            json!({"id": id, "name": name, "source": {"path": path}, "line": line, "column": column})
        });
        Ok(json!({"stackFrames": frames.collect::<Vec<_>>()}))
    }

    pub(super) fn listed_frames(&self) -> Vec<Listed> {
        let Some(pause) = &self.pause else { return Vec::new() };
        let live = pause.frames.iter().map(|frame| (self.name_of(frame), &frame["location"]));
        let earlier = pause.earlier.iter().map(|frame| {
            let name = Some(text(&frame["functionName"])).filter(|name| !name.is_empty());
            let mark = if frame["hasReturned"] == true { "" } else { " (async)" };
            (format!("{}{mark}", name.unwrap_or("<anonymous>")), frame)
        });
        let list = |(name, location): (String, &Value)| match self.scripts.original(location) {
            Some((file, position)) => {
                Listed { name, path: Some(file.to_string_lossy().into_owned()), position }
            }
            None => {
                let internal = self.scripts.at(location).filter(|script| script.path.is_none());
                let path = internal.map(|script| script.url.as_str()).or(location["path"].as_str());
                Listed { name, path: path.map(str::to_owned), position: position(location) }
            }
        };
        live.chain(earlier).map(list).collect()
    }

    /// Gives the functions of compiled scripts the names that their sources have.
    pub(super) async fn rename(&mut self, frames: &mut [Value]) {
        for frame in frames.iter_mut().take(RENAMED_FRAMES) {
            let start = &frame["functionLocation"];
            let Some(script) = self.scripts.at(start).filter(|script| script.is_users()).cloned()
            else {
                continue;
            };
            if !script.is_mapped() && position(start).0 > 0 {
                continue;
            }
            let names: Names<'_> = self.names(&script).await;
            if let Some(name) = names
                .function_name(names.code.offset_of(position(start)), text(&frame["functionName"]))
            {
                frame["functionName"] = name.into();
            }
        }
    }

    fn name_of(&self, frame: &Value) -> String {
        match (text(&frame["functionName"]), text(&frame["this"]["className"])) {
            ("", _) if self.scripts.at(&frame["location"]).is_none() => {
                match self.pause.as_ref().filter(|pause| pause.frames.len() == 1) {
                    Some(pause) if pause.awaited.is_empty() => "<idle>".into(),
                    Some(pause) => format!("<idle, waiting for {}>", pause.awaited),
                    None => "<eval>".into(),
                }
            }
            ("", _) if position(&frame["functionLocation"]) == (0, 0) => "<module>".into(),
            ("", _) => "<anonymous>".into(),
            (name, "" | "Object" | "Function" | "global" | "Module" | "Timeout" | "Immediate") => {
                name.into()
            }
            (name, class) if name == class || name.contains(['.', '<']) => name.into(),
            (name, class) => format!("{class}.{name}"),
        }
    }
}
