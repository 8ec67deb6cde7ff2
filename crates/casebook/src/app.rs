//! One process's settings and its manager, shared by all its calls.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use core_store::{MemoryStore, PostgresStore, SqliteStore, Store, SystemClock};
use debug_ops::keeper::Keepers;
use manager::{Dependencies, Fallback, SessionManager};
use tokio::sync::OnceCell;
use tokio::task::JoinSet;

use crate::config::{self, Config};
use crate::failure::{Failure, Outcome};
use crate::reply::{Format, Hints};

/// The hidden subcommand under which this binary is a run's keeper.
pub(crate) const KEEPER: &str = "keeper";

const MEMORY_STORE: &str = "memory:";

/// How long a debug run stays its machine's after the last sign of life.
const RUN_LEASE: std::time::Duration = std::time::Duration::from_secs(40);

/// Who is calling.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Front {
    Mcp,
    Cli,
}

pub(crate) struct App {
    pub(crate) config: Config,
    pub(crate) front: Front,
    pub(crate) format: Format,
    /// The session of a call that names none.
    pub(crate) fallback: Fallback,
    /// This process stays after its reply, as a server does.
    pub(crate) can_outlast_calls: bool,
    background: Mutex<JoinSet<()>>,
    /// Read at the start, because it cannot be after an upgrade has replaced the file.
    executable: PathBuf,
    /// Shared with the apps of this process's other conversations.
    store: Arc<OnceCell<Arc<dyn Store>>>,
    manager: OnceCell<SessionManager>,
}

impl App {
    pub(crate) fn new(mut config: Config, front: Front, format: Format) -> Self {
        // A host may start a server anywhere.
        config.debug.working_folder = std::env::current_dir()
            .ok()
            .filter(|here| front == Front::Cli || here.starts_with(&config.debug.project));
        let executable = std::env::current_exe().unwrap_or_else(|_| "casebook".into());
        let fallback = match front {
            Front::Mcp => {
                crate::hosts::agent_of_server().map_or(Fallback::LastUsed, Fallback::Agent)
            }
            Front::Cli => {
                config::var("CASEBOOK_SESSION").map_or(Fallback::LatestUnfinished, Fallback::Named)
            }
        };
        let (can_outlast_calls, background) = (front == Front::Mcp, Mutex::default());
        Self {
            config,
            front,
            format,
            fallback,
            can_outlast_calls,
            background,
            executable,
            store: Arc::default(),
            manager: OnceCell::new(),
        }
    }

    /// The same for one conversation, which has its session in `home` and works in `checkout`.
    pub(crate) fn for_agent(&self, agent: &str, home: &Path, checkout: &Path) -> Self {
        let mut config = self.config.clone();
        let settings = &mut config.debug;
        settings.working_folder = settings
            .working_folder
            .take()
            .and_then(|folder| Some(checkout.join(folder.strip_prefix(&settings.project).ok()?)));
        settings.project = checkout.to_owned();
        config.home = home.to_owned();
        Self {
            config,
            fallback: Fallback::Agent(agent.into()),
            background: Mutex::default(),
            executable: self.executable.clone(),
            store: self.store.clone(),
            manager: OnceCell::new(),
            ..*self
        }
    }

    /// Called when another app of this process may have moved the agent to another session.
    pub(crate) fn rejoin_agent(&self) {
        if let Some(manager) = self.manager.get() {
            manager.rejoin_agent();
        }
    }

    pub(crate) fn executable(&self) -> &Path {
        &self.executable
    }

    /// Carries on with work that has outlasted its call.
    pub(crate) fn work_in_background(&self, work: impl Future<Output = ()> + Send + 'static) {
        let mut tasks = self.background.lock().unwrap_or_else(PoisonError::into_inner);
        while tasks.try_join_next().is_some() {}
        tasks.spawn(work);
    }

    pub(crate) async fn finish_background_work(&self) {
        let mut tasks =
            std::mem::take(&mut *self.background.lock().unwrap_or_else(PoisonError::into_inner));
        while tasks.join_next().await.is_some() {}
    }

    pub(crate) fn hints(&self) -> Hints {
        match self.front {
            Front::Mcp => Hints::Mcp,
            Front::Cli => Hints::Cli,
        }
    }

    /// Whether a later process can find what this one stores.
    pub(crate) fn is_durable(&self) -> bool {
        !self.config.store.as_ref().is_some_and(|store| store.eq_ignore_ascii_case(MEMORY_STORE))
    }

    /// The store is opened on first need, and again after a failure, so that a server starts at
    /// once and recovers when a fault clears.
    pub(crate) async fn manager(&self) -> Outcome<&SessionManager> {
        self.manager.get_or_try_init(|| self.build_manager()).await
    }

    /// The call's own work is stored by now, so a failure here is tried again after the next call.
    pub(crate) async fn announce_session(&self) {
        if let Some(manager) = self.manager.get()
            && let Err(error) = manager.announce_session().await
        {
            tracing::warn!(%error, "the agent's hooks may not know its session");
        }
    }

    async fn build_manager(&self) -> Outcome<SessionManager> {
        let mut settings = self.config.debug.clone();
        settings.lease = self
            .config
            .store
            .as_deref()
            .is_some_and(PostgresStore::is_address)
            .then_some(RUN_LEASE);
        if let Some(store) =
            self.config.store.as_deref().filter(|store| !PostgresStore::is_address(store))
        {
            let files = ["", "-wal", "-shm", "-journal"]
                .map(|end| self.config.home.join(format!("{store}{end}")));
            settings.own_files.extend(files);
        }
        let store = self.store.get_or_try_init(|| self.open_store()).await?;
        let mut dependencies = Dependencies::new(store.clone());
        dependencies.policies = settings.policies();
        dependencies.launcher =
            Some(Arc::new(Keepers::new(&self.executable, [KEEPER], settings.clone())));
        let mut settings = manager::Settings::from(settings);
        settings.thoughts = self.config.thoughts.clone();
        settings.project_name = self.config.project_name.clone();
        settings.home = Some(self.config.home.clone());
        settings.chains = self.config.chains.clone();
        Ok(SessionManager::new(dependencies, settings, self.fallback.clone()))
    }

    async fn open_store(&self) -> Outcome<Arc<dyn Store>> {
        let clock = Arc::new(SystemClock);
        let path = match self.config.store.as_deref() {
            _ if !self.is_durable() => return Ok(Arc::new(MemoryStore::new(clock))),
            None => self.config.debug.state.join("casebook.db"),
            Some(url) if PostgresStore::is_address(url) => {
                return Ok(Arc::new(PostgresStore::connect(url.trim(), clock).await?));
            }
            Some(store) => match store.split_once("://") {
                // The rest of the address may hold a password.
                Some((scheme, _)) => {
                    return Err(Failure::new(format!(
                        "a `{scheme}://` store is not supported; give a file's path, `postgres://…` or `{MEMORY_STORE}`"
                    )));
                }
                None => self.config.home.join(store),
            },
        };
        Ok(Arc::new(SqliteStore::open(path, clock).await?))
    }
}
