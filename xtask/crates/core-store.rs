//! A user's code over `core-store`, tested with its mocks.

use core_store::{Result, SessionQuery, Store};

pub async fn has_room(store: &dyn Store, project: &str) -> Result<bool> {
    Ok(store.count_sessions(&SessionQuery::project(project).unfinished()).await? < 3)
}

#[tokio::test]
async fn a_project_has_room_for_three_open_sessions() {
    let mut store = core_store::MockStore::new();
    store.expect_count_sessions().once().returning(|_| Ok(2));
    store.expect_count_sessions().once().returning(|_| Ok(3));
    assert!(has_room(&store, "shop").await.unwrap());
    assert!(!has_room(&store, "shop").await.unwrap());
}
