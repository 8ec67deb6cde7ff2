//! Creating, listing and closing the peer's sessions.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use debug_ops::Debugger;
use serde_json::json;

use super::answer::{Answer, Fault, merged};
use super::options::is_on;
use super::session::DebugSession;
use super::{Request, languages};

const MAX_SESSIONS: usize = 1000;
const MAX_NAME_BYTES: usize = 200;

/// The open sessions, oldest first.
#[derive(Default)]
pub(super) struct Sessions(Mutex<Vec<Arc<DebugSession>>>);

impl Sessions {
    pub(super) fn all(&self) -> Vec<Arc<DebugSession>> {
        self.lock().clone()
    }

    pub(super) fn find(&self, id: &str) -> Option<Arc<DebugSession>> {
        self.lock().iter().find(|session| session.id == id).cloned()
    }

    pub(super) async fn create(&self, request: &Request<'_>) -> Answer {
        let arguments = &request.arguments;
        let language = arguments.words("language");
        let language = languages::find(request.options, language.as_deref().unwrap_or("python"))?;
        let runtime = language.runtime(arguments.words("executablePath"));
        let attaches = arguments.number("port")?.is_some();
        if !attaches && !is_on(&format!("MCP_{}_ALLOW_PREBUILT", language.id.to_uppercase())) {
            request.debugger.toolchain(language.id, runtime.clone()).await?;
        }
        if self.lock().len() >= MAX_SESSIONS {
            return Err(Fault::failed(format!("{MAX_SESSIONS} sessions are open; close some")));
        }
        let name = arguments
            .words("name")
            .map(|name| core_store::shorten(&name, MAX_NAME_BYTES).into_owned());
        let session = Arc::new(DebugSession::new(language, name, runtime));
        self.lock().push(session.clone());
        let message = format!("Created {} debug session: {}", language.id, session.name);
        let created = json!({"sessionId": session.id, "message": message});
        if !attaches {
            return Ok(created);
        }
        match request.attach(&session).await {
            Ok(attached) => Ok(merged(created, json!({"state": attached["state"]}))),
            Err(Fault::Failed(fields)) => Err(Fault::Failed(merged(created, fields))),
            Err(fault) => {
                self.forget(&session);
                Err(fault)
            }
        }
    }

    pub(super) async fn list(&self, debugger: &Debugger) -> Answer {
        let mut sessions = Vec::new();
        for session in self.all() {
            // One run that cannot be reached must not hide the others.
            let _ = session.refresh(debugger).await;
            sessions.push(session.describe());
        }
        Ok(json!({"count": sessions.len(), "sessions": sessions}))
    }

    pub(super) async fn close(&self, session: &DebugSession, debugger: &Debugger) -> Answer {
        let _after_any_start = session.points.lock().await;
        self.forget(session);
        session.facts().mirror = None;
        let ended = session.end_run(debugger).await;
        ended.map_err(|error| Fault::Failed(json!({"message": error.to_string()})))?;
        Ok(json!({"message": format!("Closed debug session: {}", session.id)}))
    }

    fn forget(&self, session: &DebugSession) {
        self.lock().retain(|other| other.id != session.id);
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Arc<DebugSession>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
