//! [`SessionManager`]: the one object that a front end needs.
//!
//! It decides which session a call belongs to, and joins the operations crates, which do not know
//! each other. It knows nothing of MCP, command lines or terminals.
//!
//! ```
//! use std::sync::Arc;
//! use manager::core_store::{MemoryStore, SystemClock};
//! use manager::{Access, Dependencies, Fallback, SessionManager, debug_ops, thoughts};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> manager::Result<()> {
//! let store = Arc::new(MemoryStore::new(Arc::new(SystemClock)));
//! let settings = debug_ops::Settings::new("/src/shop", "/src/shop/.state");
//! let manager = SessionManager::new(Dependencies::new(store), settings.into(), Fallback::LastUsed);
//!
//! let session = manager.session(Some("coupons"), Access::Create).await?;
//! manager.thoughts().add(&session, thoughts::Thought::new("The lookup minds case")).await?;
//! manager.used(&session);
//! assert_eq!(manager.session(None, Access::Read).await?.name, "coupons");
//! # Ok(())
//! # }
//! ```
//!
//! `examples/fix_bug.rs` takes a bug through the debugger, the log and a chain. The crates that it
//! joins are re-exported.
//!
//! | Feature | Adds |
//! |---|---|
//! | `sqlite` | `core_store::SqliteStore`, which keeps it all in one file |
//! | `mocks` | The mocks of each re-exported crate |

mod agents;
mod archive;
mod briefing;
mod claims;
mod error;
mod evidence;
mod housekeeping;
mod imports;
mod prover;
mod repairs;
mod runs;
mod sessions;
mod staleness;
mod story;
mod unknown;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use chain_runs::{Chains, Shell};
use core_store::{Clock, IdSource, RandomIds, Store, SystemClock};
use debug_ops::{Debugger, InProcess, Launcher, Policies};
use recovery::Recovery;
use thoughts::{Check, Thoughts};

pub use archive::Imported;
pub use claims::{Claim, Ground};
pub use error::{Error, Result};
pub use housekeeping::Sweep;
#[doc(hidden)]
pub use imports::Arrival;
pub use repairs::{Repair, RepairGate};
pub use sessions::{Access, Fallback, SessionList, SessionStats};
pub use story::{ChainRecord, Exhibit, Story};
pub use {chain_runs, core_store, debug_ops, recovery, thoughts};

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
    /// Checks of thoughts, besides arithmetic and evidence.
    pub checks: Vec<Arc<dyn Check>>,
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
            checks: Vec::new(),
        }
    }
}

/// The settings of each part.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The project, the state folder and the debugger's limits.
    pub debug: debug_ops::Settings,
    /// A name under which checkouts at different paths share their sessions.
    pub project_name: Option<String>,
    /// The checkout whose sessions these are, where the work has moved from it to a worktree.
    pub home: Option<PathBuf>,
    /// The limits of the reasoning log.
    pub thoughts: thoughts::Settings,
    /// The limits of chain runs.
    pub chains: chain_runs::Settings,
}

impl From<debug_ops::Settings> for Settings {
    fn from(debug: debug_ops::Settings) -> Self {
        Self {
            debug,
            project_name: None,
            home: None,
            thoughts: Default::default(),
            chains: Default::default(),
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
    debugger: Arc<Debugger>,
    thoughts: Arc<Thoughts>,
    chains: Chains,
    recovery: Recovery,
}

impl SessionManager {
    /// A manager for the project in `settings`.
    pub fn new(dependencies: Dependencies, settings: Settings, fallback: Fallback) -> Self {
        let Dependencies { store, clock, ids, policies, launcher, checks } = dependencies.clone();
        let project = match &settings.project_name {
            // A path starts with a slash, so no name can stand for one.
            Some(name) => format!("name:{}", name.trim().to_lowercase()),
            None => settings
                .home
                .as_ref()
                .unwrap_or(&settings.debug.project)
                .to_string_lossy()
                .into_owned(),
        };
        let masker = settings.debug.own_masker();

        let launcher = launcher.unwrap_or_else(|| Arc::new(InProcess::new(policies.clone())));
        let mut debugging = debug_ops::Dependencies::new(store.clone(), policies);
        (debugging.clock, debugging.ids, debugging.launcher) = (clock.clone(), ids, launcher);
        let debugger = Arc::new(Debugger::new(debugging, settings.debug));

        let mut thinking = thoughts::Dependencies::new(store.clone());
        (thinking.clock, thinking.masker) = (clock.clone(), masker.clone());
        thinking.evidence = Some(Arc::new(evidence::Witness(debugger.clone())));
        thinking.checks.extend(checks);
        let thoughts = Arc::new(Thoughts::new(thinking, settings.thoughts));

        let mut chaining = chain_runs::Dependencies::new(store.clone());
        chaining.commands = Arc::new(Shell::new(&debugger.settings().project, masker.clone()));
        (chaining.clock, chaining.masker) = (clock.clone(), masker.clone());
        let witness = evidence::Witness(debugger.clone());
        chaining.evidence = Some(Arc::new(evidence::GateWitness {
            witness,
            thoughts: thoughts.clone(),
            store: store.clone(),
        }));
        chaining.prover =
            Some(Arc::new(prover::Prover { debugger: debugger.clone(), store: store.clone() }));
        let chains = Chains::new(chaining, &project, settings.chains);
        let mut recovering = recovery::Dependencies::new(store);
        (recovering.clock, recovering.masker) = (clock, masker);
        let work = briefing::Work {
            debugger: debugger.clone(),
            thoughts: thoughts.clone(),
            chains: chains.clone(),
        };
        recovering.sources.push(Arc::new(work));
        let (recovery, recent) = (Recovery::new(recovering), Mutex::default());
        Self { dependencies, project, fallback, recent, debugger, thoughts, chains, recovery }
    }

    /// Where it is all kept.
    pub fn store(&self) -> &dyn Store {
        &*self.dependencies.store
    }

    /// Debug runs and their evidence.
    pub fn debugger(&self) -> &Debugger {
        &self.debugger
    }

    /// The reasoning log, which can cite that evidence.
    pub fn thoughts(&self) -> &Thoughts {
        &self.thoughts
    }

    /// The project's chain runs, whose gates can demand evidence and thoughts.
    pub fn chains(&self) -> &Chains {
        &self.chains
    }

    /// Notes, the rolling summary, and briefings that draw on all the rest.
    pub fn recovery(&self) -> &Recovery {
        &self.recovery
    }
}
