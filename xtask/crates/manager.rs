//! A user's code over `manager`, tested with the mocks that it re-exports.

use manager::SessionManager;

pub async fn health(manager: &SessionManager) -> String {
    manager.ping().await.map_or_else(|error| format!("down: {error}"), |()| "up".to_owned())
}

#[tokio::test]
async fn health_follows_the_store() {
    use std::sync::Arc;

    use manager::core_store::{Error, MockStore};
    use manager::{Dependencies, Fallback, debug_ops};

    let mut store = MockStore::new();
    store.expect_sessions().once().returning(|_| Ok(Vec::new()));
    store.expect_sessions().once().returning(|_| {
        Err(Error::Unavailable { location: "the shelf".into(), reason: "it fell".into() })
    });
    let project = tempfile::tempdir().unwrap();
    let settings = debug_ops::Settings::new(project.path(), project.path().join("state"));
    let dependencies = Dependencies::new(Arc::new(store));
    let manager = SessionManager::new(dependencies, settings.into(), Fallback::Fresh);
    assert_eq!(health(&manager).await, "up");
    assert!(health(&manager).await.ends_with("it fell"));
}
