//! Searching sessions, and moving one out of a store or into it.

use core_store::{Archive, SearchPage, SearchQuery, Session, retry_on_conflict};

use crate::{Error, Result, SessionManager};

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
            let import = archive.to_import(self.chains.counters_after(&archive).await?)?;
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
}

fn invalid(reason: String) -> core_store::Error {
    core_store::Error::Invalid { what: "import", reason }
}
