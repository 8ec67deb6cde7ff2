//! A call that could not do its job, and what the caller can do about it.

use serde_json::{Value, json};

use crate::reply::Hints;

pub(crate) type Outcome<T> = Result<T, Failure>;

#[derive(Debug)]
pub(crate) struct Failure {
    message: String,
    /// What a call would achieve, the tool, and its arguments.
    remedy: Option<(&'static str, &'static str, Box<Value>)>,
    /// Another process opened the same new session first, so a second try will find it.
    pub(crate) lost_race: bool,
}

impl Failure {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), remedy: None, lost_race: false }
    }

    fn remedy(self, purpose: &'static str, tool: &'static str, arguments: Value) -> Self {
        Self { remedy: Some((purpose, tool, Box::new(arguments))), ..self }
    }

    pub(crate) fn describe(&self, hints: Hints) -> String {
        match &self.remedy {
            Some((purpose, tool, arguments)) => {
                format!("{}; to {purpose}: {}", self.message, hints.call(tool, arguments))
            }
            None => self.message.clone(),
        }
    }
}

impl<E: Into<manager::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        use debug_ops::Error::{Adapter, Ended, NoRun, Running};
        use manager::Error::{Closed, Debug, NoSession, Store, UnknownSession};
        let error = error.into();
        let failure = Self::new(error.to_string());
        match error {
            NoSession { latest: Some(name), .. } => {
                let open = json!({"action": "open", "session": name});
                failure.remedy("carry on in the project's latest", "sessions", open)
            }
            Closed(name) => failure.remedy(
                "open it again",
                "sessions",
                json!({"action": "open", "session": name}),
            ),
            NoSession { latest: None, .. } | Debug(NoRun(_)) => {
                failure.remedy("start a run", "debug", json!({"program": "FILE"}))
            }
            UnknownSession(_) => {
                failure.remedy("see them all", "sessions", json!({"action": "list"}))
            }
            Debug(Running) => failure.remedy("pause it", "step", json!({"action": "pause"})),
            Debug(Ended(_) | Adapter(_)) => {
                failure.remedy("run it again", "step", json!({"action": "restart"}))
            }
            Store(core_store::Error::NameTaken { .. }) => Self { lost_race: true, ..failure },
            _ => failure,
        }
    }
}
