//! Why a target cannot be debugged.

/// The result of asking a policy.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a target cannot be debugged. Each message names the cause and the fix.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request is wrong, or is one that this language cannot serve.
    #[error("{0}")]
    Target(String),
    /// A runtime or debugger is missing or unfit.
    #[error("{0}")]
    Toolchain(String),
    /// The program does not compile. The text holds the compiler's own lines.
    #[error("{0}")]
    Build(String),
}

impl Error {
    pub(crate) fn unsupported(policy: &dyn crate::Policy, subject: &crate::Subject) -> Self {
        let what = if subject.is_test() { "has no test runner here for" } else { "cannot debug" };
        Self::Target(format!("{} {what} {subject}; give a file as `program`", policy.language()))
    }

    pub(crate) fn cannot_write(path: &std::path::Path, error: &std::io::Error) -> Self {
        Self::Toolchain(format!(
            "cannot write {}: {error}; make it writable, or set CASEBOOK_HOME to another folder",
            path.display()
        ))
    }
}
