//! The stop for an error that has failed a test or is ending the program. Its frames have gone by
//! then, so it shows what `throws.cjs` kept of them.

use serde_json::{Value, json};

use super::stops::Pause;
use super::{Session, items, text};

const MAX_STACK_LINES: usize = 64;

impl Session {
    /// Turns the hook's own pause into that stop. Returns `false` if there is to be none.
    pub(super) async fn show_failure(&mut self, failure: &Value, pause: &mut Pause) -> bool {
        let test = failure["test"].as_str();
        let is_covered = failure["coverage"].is_object();
        let is_later = test.is_some() && self.course.has_shown_test;
        if self.course.filter == "none" || (is_later && !is_covered) {
            return false;
        }
        let mut info = self.ask("describeFailure", Vec::new()).await.unwrap_or_else(|error| {
            json!({"exceptionId": "Error", "description": format!("it cannot be read: {error}")})
        });
        if info["isRepeated"] == true && !is_covered {
            return false;
        }
        self.course.has_shown_test |= test.is_some();
        let host = pause.frames.first().map(|top| top["callFrameId"].clone()).unwrap_or_default();
        *pause = Pause {
            failed_test: test.map(str::to_owned),
            frames: items(&failure["frames"]).to_vec(),
            coverage: failure["coverage"].clone(),
            is_unasked: is_later || info["isRepeated"] == true,
            ..Pause::default()
        };
        for frame in &mut pause.frames {
            frame["hostFrameId"] = host.clone();
        }
        for awaiter in items(&failure["awaiters"]) {
            let mut frame = awaiter.clone();
            frame["scriptId"] =
                self.scripts.named(text(&awaiter["url"])).map(|script| script.id.clone()).into();
            pause.earlier.push(frame);
        }
        let stack = text(&info["stack"]).to_owned();
        if pause.frames.is_empty() {
            // Nothing was thrown in the user's code, as with a timeout.
            let place = &failure["place"];
            let at = format!(
                "at {}:{}:{}",
                text(&place["file"]),
                place["line"],
                place["column"].as_u64().unwrap_or(1)
            );
            pause.earlier =
                self.frames_in_stack(&format!("{stack}\n{at}"), failure["isMapped"] == true);
        }
        // A file that does not parse has no frame, but its place heads the error's stack.
        if let Some(place) = stack.lines().next().filter(|line| line.starts_with('/')) {
            info["description"] = format!("{} at {place}", text(&info["description"])).into();
        }
        pause.exception = Some(info);
        true
    }

    /// The calls that an error's `stack` names, which have all returned. With `is_mapped`, its
    /// positions are those of the sources.
    pub(super) fn frames_in_stack(&self, stack: &str, is_mapped: bool) -> Vec<Value> {
        let frame = |line: &str| {
            let call = line.trim().strip_prefix("at ")?;
            let (has_returned, call) =
                call.strip_prefix("async ").map_or((true, call), |call| (false, call));
            let (name, place) = call.split_once(" (").unwrap_or(("", call));
            let mut parts = place.trim_end_matches(')').rsplitn(3, ':');
            let mut next = || parts.next()?.parse::<u32>().ok()?.checked_sub(1);
            let (column, line) = (next()?, next()?);
            let file = parts.next()?;
            let mut frame = json!({"functionName": name, "hasReturned": has_returned, "lineNumber": line, "columnNumber": column});
            match self.scripts.named(file) {
                Some(script) if !is_mapped => {
                    frame["scriptId"] =
                        script.original((line, column)).map(|_| script.id.clone())?.into()
                }
                _ => frame["path"] = super::scripts::path_of(file)?.to_string_lossy().into(),
            }
            Some(frame)
        };
        stack.lines().filter_map(frame).take(MAX_STACK_LINES).collect()
    }
}
