//! The conformance suite, against each back end.

use std::sync::{Arc, OnceLock};

use core_store::conformance::Backend;
use core_store::{Clock, MemoryStore, Result, SqliteStore, Store};

#[derive(Default)]
struct Memory(OnceLock<MemoryStore>);

impl Backend for Memory {
    async fn open(&self, clock: Arc<dyn Clock>) -> Result<Arc<dyn Store>> {
        let store = self.0.get_or_init(|| MemoryStore::new(clock));
        Ok(Arc::new(store.clone()))
    }
}

struct Sqlite(tempfile::TempDir);

impl Backend for Sqlite {
    async fn open(&self, clock: Arc<dyn Clock>) -> Result<Arc<dyn Store>> {
        let path = self.0.path().join("store.db");
        Ok(Arc::new(SqliteStore::open(path, clock).await?))
    }
}

mod memory {
    core_store::conformance_tests!(super::Memory::default());
}

mod sqlite {
    core_store::conformance_tests!(super::Sqlite(tempfile::tempdir().unwrap()));
}
