//! The resources of drop-in tool sets, and word of their changes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rmcp::model::{Resource, ResourceUpdatedNotificationParam};
use rmcp::{ErrorData, Peer, RoleServer};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::app::App;
use crate::dropins::DropIn;

/// A subscriber hears of changes no more often than this.
const UPDATE_INTERVAL: Duration = Duration::from_millis(150);

pub(super) struct Resources {
    app: Arc<App>,
    sets: Vec<Arc<dyn DropIn>>,
    /// By URI. Dropping one ends it.
    subscriptions: Mutex<HashMap<String, DropGuard>>,
}

impl Resources {
    pub(super) fn new(app: Arc<App>, sets: &[Arc<dyn DropIn>]) -> Self {
        let sets = sets.iter().filter(|set| set.resources().is_some()).cloned().collect();
        Self { app, sets, subscriptions: Mutex::default() }
    }

    pub(super) fn are_offered(&self) -> bool {
        !self.sets.is_empty()
    }

    pub(super) fn list(&self) -> Vec<Resource> {
        self.sets.iter().filter_map(|set| set.resources()).flatten().collect()
    }

    pub(super) async fn read(&self, uri: &str) -> Result<String, ErrorData> {
        self.owner(uri)?.read_resource(uri, &self.app).await.ok_or_else(|| unknown(uri))
    }

    pub(super) async fn subscribe(
        &self,
        uri: String,
        peer: Peer<RoleServer>,
    ) -> Result<(), ErrorData> {
        let (set, app, ended) =
            (self.owner(&uri)?.clone(), self.app.clone(), CancellationToken::new());
        let mut seen = set.resource_version(&uri, &app).await;
        let mut subscriptions = self.subscriptions();
        subscriptions.retain(|uri, _| self.owner(uri).is_ok());
        subscriptions.insert(uri.clone(), ended.clone().drop_guard());
        tokio::spawn(ended.run_until_cancelled_owned(async move {
            while seen.is_some() {
                tokio::time::sleep(UPDATE_INTERVAL).await;
                let now = set.resource_version(&uri, &app).await;
                if std::mem::replace(&mut seen, now) != now && now.is_some() {
                    let _ = peer
                        .notify_resource_updated(ResourceUpdatedNotificationParam::new(&uri))
                        .await;
                }
            }
        }));
        Ok(())
    }

    pub(super) fn unsubscribe(&self, uri: &str) {
        self.subscriptions().remove(uri);
    }

    fn owner(&self, uri: &str) -> Result<&Arc<dyn DropIn>, ErrorData> {
        let has_it =
            |set: &&Arc<dyn DropIn>| set.resources().iter().flatten().any(|one| one.uri == uri);
        self.sets.iter().find(has_it).ok_or_else(|| unknown(uri))
    }

    fn subscriptions(&self) -> MutexGuard<'_, HashMap<String, DropGuard>> {
        self.subscriptions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn unknown(uri: &str) -> ErrorData {
    let uri = core_store::shorten(uri, 200);
    ErrorData::invalid_params(
        format!("MCP error -32602: there is no resource `{uri}`; see resources/list"),
        None,
    )
}
