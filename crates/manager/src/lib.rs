//! [`SessionManager`]: the one object that a front end needs.
//!
//! It decides which session a call belongs to, and joins the operations crates, which do not know
//! each other. It knows nothing of MCP, command lines or terminals.

mod error;
mod sessions;

use std::sync::{Arc, Mutex};

use core_store::{Clock, IdSource, RandomIds, Store, SystemClock};
use debug_ops::{Debugger, InProcess, Launcher, Policies, Settings};

pub use error::{Error, Result};
pub use sessions::{Access, Fallback, SessionList, SessionStats};

/// The collaborators of a [`SessionManager`].
#[derive(Clone)]
#[non_exhaustive]
pub struct Dependencies {
    /// Where everything is kept.
    pub store: Arc<dyn Store>,
    /// The time; the system's by default.
    pub clock: Arc<dyn Clock>,
    /// New ids; random by default.
    pub ids: Arc<dyn IdSource>,
    /// The languages; the built-in ones by default.
    pub policies: Policies,
    /// Where debug runs live; in this process by default.
    pub launcher: Option<Arc<dyn Launcher>>,
}

impl Dependencies {
    /// The usual collaborators for a store.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self {
            store,
            clock: Arc::new(SystemClock),
            ids: Arc::new(RandomIds),
            policies: Policies::builtin(),
            launcher: None,
        }
    }
}

/// The sessions of one project, and everything that can be done in them.
pub struct SessionManager {
    dependencies: Dependencies,
    /// The project's key in the store.
    project: String,
    fallback: Fallback,
    recent: Mutex<sessions::Recent>,
    debugger: Debugger,
}

impl SessionManager {
    /// A manager for the project in `settings`.
    pub fn new(dependencies: Dependencies, settings: Settings, fallback: Fallback) -> Self {
        let Dependencies { store, clock, ids, policies, launcher } = dependencies.clone();
        let launcher = launcher.unwrap_or_else(|| Arc::new(InProcess::new(policies.clone())));
        let mut debugging = debug_ops::Dependencies::new(store, policies);
        (debugging.clock, debugging.ids, debugging.launcher) = (clock, ids, launcher);
        Self {
            dependencies,
            project: settings.project.to_string_lossy().into_owned(),
            fallback,
            recent: Mutex::default(),
            debugger: Debugger::new(debugging, settings),
        }
    }

    /// Debug runs and their evidence.
    pub fn debugger(&self) -> &Debugger {
        &self.debugger
    }
}
