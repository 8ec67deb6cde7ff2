//! Searching sessions, and moving one out of a store or into it.

use std::collections::BTreeMap;

use core_store::{
    Archive, RecordWrite, Scope, SearchPage, SearchQuery, Session, StoreExt, retry_on_conflict,
};

use crate::{Error, Result, SessionManager};

/// The kinds under which `chain-runs` keeps each run, and each chain's last number.
const RUN: &str = "chain_run";
const RUN_COUNTER: &str = "chain_counter";

/// What an import did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Imported {
    /// The session as it is stored.
    pub session: Session,
    /// False if the project had it already, in which case nothing changed.
    pub is_new: bool,
}

impl SessionManager {
    /// Up to `limit` hits for the words of `text` in the project's sessions, from `offset` on.
    pub async fn search(&self, text: &str, offset: usize, limit: usize) -> Result<SearchPage> {
        let query = SearchQuery::new(&self.project, text).offset(offset).limit(limit);
        Ok(self.dependencies.store.search(&query).await?)
    }

    /// All that the store holds of a session.
    pub async fn export_session(&self, session: &Session) -> Result<Archive> {
        let archive = self.dependencies.store.export_session(session.id).await?;
        archive.ok_or_else(|| Error::UnknownSession(session.name.clone()))
    }

    /// Adds an exported session to this project, whole or not at all. Later chain runs are numbered
    /// after the ones that it brings.
    pub async fn import_session(&self, mut archive: Archive) -> Result<Imported> {
        let name = &archive.session.name;
        if self.debugger.settings().own_masker().text(name) != *name {
            return Err(Error::SecretName);
        }
        archive.session.project.clone_from(&self.project);
        let store = &self.dependencies.store;
        let (session, is_new) = retry_on_conflict(|| async {
            let import = archive.to_import(self.counters_after(&archive).await?)?;
            if let Some(stored) = store.session(archive.session.id).await? {
                return Ok((stored, false));
            }
            match store.import_session(import).await {
                Ok(()) => Ok((archive.session.clone(), true)),
                Err(core_store::Error::Invalid { reason, .. }) => Err(invalid(format!(
                    "{reason}; remove that with `casebook chain clear`, or use another project"
                ))),
                Err(error) => Err(error),
            }
        })
        .await?;
        let Session { name, project, version, updated_at, .. } = &session;
        if *project != self.project {
            return Err(Error::Store(invalid(format!(
                "this store has the session already, as `{name}` in {project}; delete it there, or \
                 use another store"
            ))));
        }
        if archive.session.version > *version || archive.session.updated_at > *updated_at {
            return Err(Error::Store(invalid(format!(
                "the export has changes that session `{name}` here lacks; delete that one first"
            ))));
        }
        Ok(Imported { session, is_new })
    }

    /// The writes that raise each chain's counter to the archive's last run.
    async fn counters_after(&self, archive: &Archive) -> core_store::Result<Vec<RecordWrite>> {
        let mut last = BTreeMap::new();
        for run in archive.records.iter().filter(|one| one.in_project && one.kind == RUN) {
            let id = run.key.split_once('#');
            let id = id.and_then(|(chain, number)| Some((chain, number.parse::<u32>().ok()?)));
            let (chain, number) =
                id.ok_or_else(|| invalid("a chain run has no valid id".into()))?;
            let highest: &mut u64 = last.entry(chain).or_default();
            *highest = u64::from(number).max(*highest);
        }
        let mut writes = Vec::new();
        for (chain, number) in last {
            let project = Scope::Project(self.project.clone());
            let counter = self.dependencies.store.load::<u64>(project, RUN_COUNTER, chain).await?;
            let counter = counter.unwrap_or_default();
            if counter.value < number {
                let write = RecordWrite::put(RUN_COUNTER, chain, counter.version, &number)?;
                writes.push(write.in_project());
            }
        }
        Ok(writes)
    }
}

fn invalid(reason: String) -> core_store::Error {
    core_store::Error::Invalid { what: "import", reason }
}
