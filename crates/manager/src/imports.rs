//! Taking in the stored work of other tools. It follows their formats, so it is no API.

use chain_runs::Catalog;
use chain_runs::claude_prompts::parse_registry;

use crate::{Access, Error, Result, SessionManager};

/// What became of one record of another tool. Its texts are masked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Arrival {
    /// What the source calls it.
    pub source: String,
    /// The run or the session that it is here, or why it was skipped.
    pub outcome: std::result::Result<String, String>,
    /// Whether this import added it.
    pub is_new: bool,
}

impl SessionManager {
    /// Adds the runs of a claude-prompts registry to the session called `session`, each whole or
    /// not at all. One that could run a command is skipped without `allow_commands`.
    #[doc(hidden)]
    pub async fn import_registry(
        &self,
        bytes: &[u8],
        session: &str,
        catalog: &Catalog,
        allow_commands: bool,
    ) -> Result<Vec<Arrival>> {
        let registry = parse_registry(bytes).map_err(chain_runs::Error::Invalid)?;
        let session = self.session(Some(session), Access::Create).await?;
        let mut arrivals = Vec::new();
        for (run, definition) in registry.runs.iter().zip(catalog.definitions_of(&registry.runs)) {
            let outcome = match definition {
                Ok(chain) if !allow_commands && chain.has_commands() => {
                    Err("it has a command; if you trust the file, import it with --allow-commands"
                        .into())
                }
                Ok(chain) => match self.chains.restore(&session, run, chain).await {
                    Ok(restored) => Ok((restored.id.to_string(), restored.is_new)),
                    Err(error) => Err(fault_of_record(error.into())?),
                },
                Err(fault) => Err(fault),
            };
            arrivals.push(self.arrival(&format!("{} ({})", run.chain_id, run.key), outcome));
        }
        arrivals.extend(
            registry.skipped.into_iter().map(|(key, fault)| self.arrival(&key, Err(fault))),
        );
        Ok(arrivals)
    }

    /// Adds one of guIDE's session files, which is called `source`, as a session of its own.
    #[doc(hidden)]
    pub async fn import_guide_session(
        &self,
        source: &str,
        bytes: &[u8],
        name: Option<&str>,
    ) -> Result<Arrival> {
        let import = async {
            let old = recovery::parse_guide_session(bytes)?;
            if let Some(known) = self.recovery.imported_as(&self.project, &old).await? {
                return Ok((known, false));
            }
            let session = self.session(Some(name.unwrap_or(&old.name)), Access::Create).await?;
            if !session.is_draft() {
                let taken = format!(
                    "this project has another session called `{}`; give this one a `--name`",
                    session.name
                );
                return Err(recovery::Error::Invalid(taken).into());
            }
            self.recovery.import(&session, &old).await?;
            Ok((session.name, true))
        };
        Ok(match import.await {
            Ok(outcome) => self.arrival(source, Ok(outcome)),
            Err(error) => self.arrival(source, Err(fault_of_record(error)?)),
        })
    }

    fn arrival(
        &self,
        source: &str,
        outcome: std::result::Result<(String, bool), String>,
    ) -> Arrival {
        let masker = self.debugger.settings().own_masker();
        Arrival {
            source: masker.text(source).into_owned(),
            is_new: matches!(outcome, Ok((_, true))),
            outcome: outcome
                .map(|(name, _)| name)
                .map_err(|fault| masker.text(&fault).into_owned()),
        }
    }
}

/// The message, if the record is to blame. A store that fails ends the import.
fn fault_of_record(error: Error) -> Result<String> {
    match error {
        Error::Chain(_) | Error::Recovery(_) | Error::Store(core_store::Error::Invalid { .. }) => {
            Ok(error.to_string())
        }
        error => Err(error),
    }
}
