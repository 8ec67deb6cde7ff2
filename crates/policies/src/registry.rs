//! The set of known languages, and the choice of one for a target.

mod testing;

use std::sync::Arc;

use crate::languages::{go, java, javascript, native, python, ruby};
use crate::{Error, Policy, Result, Subject, Target, mock, runners, shell};

/// The policies to choose from.
#[derive(Clone, Default)]
pub struct Policies(Vec<Arc<dyn Policy>>);

impl Policies {
    /// Every language that casebook knows.
    pub fn builtin() -> Self {
        let mut all: Vec<Arc<dyn Policy>> = vec![Arc::new(python::Python), Arc::new(go::Go)];
        all.extend(javascript::policies());
        all.extend(ruby::policies());
        all.push(Arc::new(java::Java));
        // Last, because every interpreter is also a native binary.
        all.extend(native::policies());
        all.push(Arc::new(mock::Mock));
        Self(all)
    }

    /// Adds a policy, which is asked before the others.
    #[must_use]
    pub fn with(mut self, policy: Arc<dyn Policy>) -> Self {
        self.0.insert(0, policy);
        self
    }

    /// The policies, in the order in which they are asked.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<dyn Policy>> {
        self.0.iter()
    }

    /// The policy of a language, by name or alias in any letter case.
    pub fn named(&self, language: &str) -> Result<Arc<dyn Policy>> {
        let name = language.trim().to_lowercase();
        if name == shell::LANGUAGE {
            return Ok(Arc::new(shell::Shell));
        }
        let found =
            self.iter().find(|one| one.language() == name || one.aliases().contains(&&*name));
        found.cloned().ok_or_else(|| {
            Error::Target(format!("unknown language `{language}`; use one of: {}", self.names()))
        })
    }

    /// The policy of the target's `language`, else the first that claims its subject. Tests that
    /// are in several languages, or for a runner that casebook does not have, are an error.
    pub fn for_target(&self, target: &Target) -> Result<Arc<dyn Policy>> {
        if let Subject::Test { path, name } = &target.subject {
            return self.for_tests(target, path, name.as_deref());
        }
        if let Some(runner) = &target.runner {
            runners::named(runner)?;
        }
        if target.subject.is_command() {
            return self.named(shell::LANGUAGE);
        }
        if let Some(language) = &target.language {
            return self.named(language);
        }
        self.iter().find(|policy| policy.claims(&target.subject)).cloned().ok_or_else(|| {
            Error::Target(format!(
                "cannot tell the language of {}; set `language` to one of: {}",
                target.subject,
                self.names()
            ))
        })
    }

    fn names(&self) -> String {
        self.iter().map(|policy| policy.language()).collect::<Vec<_>>().join(", ")
    }
}
