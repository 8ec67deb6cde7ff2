//! Serves each call in its conversation's session, and in the checkout where that conversation is.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use manager::Fallback;
use rmcp::model::CallToolRequestParams;
use serde_json::{Map, Value};

use crate::app::App;
use crate::whereabouts::{Key, Notes, Whereabouts};
use crate::{checkouts, hosts};

/// Past this many pairs of a conversation and a checkout, the one longest unused is let go.
const MAX_APPS: usize = 256;

pub(super) struct Callers {
    /// For a caller of which nothing is known.
    first: Arc<App>,
    /// Finding the host reads several processes, so it waits for the first call.
    notes: OnceLock<Notes>,
    /// The one used last is at the end.
    apps: Mutex<Vec<Arc<App>>>,
}

impl Callers {
    pub(super) fn new(first: Arc<App>) -> Self {
        Self { notes: OnceLock::new(), apps: Mutex::new(vec![first.clone()]), first }
    }

    fn notes(&self) -> &Notes {
        self.notes.get_or_init(|| Notes::new(&self.first.config.debug.state))
    }

    pub(super) fn of_call(
        &self,
        request: &CallToolRequestParams,
        meta: &Map<String, Value>,
    ) -> Arc<App> {
        if let Some(agent) = hosts::agent_of_call(meta) {
            return self.app(agent, self.notes().read(Key::Agent(agent)).as_ref());
        }
        // Hooks note the host as a conversation starts, before any call.
        let Some(latest) = self.notes().read(Key::Host) else { return self.first.clone() };
        let arguments = request.arguments.clone().unwrap_or_default().into();
        let own = self.notes().take(Key::Call { tool: &request.name, arguments: &arguments });
        let note = own.unwrap_or(latest);
        self.app(&note.agent, Some(&note))
    }

    /// For the conversation that the host's hooks last heard from.
    pub(super) fn latest(&self) -> Arc<App> {
        match self.notes().read(Key::Host) {
            Some(note) => self.app(&note.agent, Some(&note)),
            None => self.first.clone(),
        }
    }

    fn app(&self, agent: &str, note: Option<&Whereabouts>) -> Arc<App> {
        // The clients of a server on HTTP are not children of its host.
        if self.first.fallback == Fallback::Fresh {
            return self.first.clone();
        }
        let (config, fallback) = (&self.first.config, Fallback::Agent(agent.into()));
        let own = &config.debug.project;
        let (home, checkout) = match note {
            Some(note) if !config.is_pinned && note.identity == checkouts::identity(own) => {
                (&note.home, if note.checkout.is_dir() { &note.checkout } else { own })
            }
            _ => (own, own),
        };
        let mut apps = self.apps.lock().unwrap_or_else(PoisonError::into_inner);
        let known = apps.iter().position(|app| {
            app.fallback == fallback
                && app.config.home == *home
                && app.config.debug.project == *checkout
        });
        let app = match known.map(|index| (index + 1 == apps.len(), apps.remove(index))) {
            Some((true, app)) => app,
            Some((false, app)) => {
                app.rejoin_agent();
                app
            }
            None => Arc::new(self.first.for_agent(agent, home, checkout)),
        };
        if apps.len() >= MAX_APPS {
            apps.remove(0);
        }
        apps.push(app.clone());
        app
    }
}
