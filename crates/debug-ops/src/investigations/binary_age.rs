//! Whether a binary was built from the source that its lines are read from.

use crate::source::modified;
use crate::{Settings, SourceHash, Subject};

/// Why a run of `subject` says nothing of today's code, if one of its `sources` is the newer.
pub(crate) fn gap(
    settings: &Settings,
    subject: &Subject,
    sources: &[SourceHash],
) -> Option<String> {
    let Subject::Program(program) = subject else { return None };
    let built = modified(program)?;
    let is_newer =
        |source: &&SourceHash| modified(&settings.project.join(&source.path)) > Some(built);
    let newer = sources.iter().find(is_newer).filter(|_| subject.is_binary())?;
    Some(format!(
        "{} is newer than the binary; build it again, or give `build`",
        newer.path.display()
    ))
}
