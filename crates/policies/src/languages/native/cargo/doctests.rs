//! Lists the doctests at a path, without running them.

use std::path::{Path, PathBuf};

use super::{Metadata, profile_options};
use crate::host::compile;
use crate::policy::has_extension;
use crate::{CommandLine, Host, walk};

/// A library's documentation that may have tests.
pub(crate) struct Doctests {
    listing: CommandLine,
    workspace: PathBuf,
    /// The file or folder that is selected, or `None` for all that Cargo lists.
    scope: Option<PathBuf>,
}

impl Doctests {
    /// `None` if `path` has none, which is worth finding out first since listing starts rustdoc.
    pub(super) fn at(
        path: &Path,
        metadata: &Metadata,
        cargo_test: CommandLine,
        args: &[String],
    ) -> Option<Self> {
        let crates = metadata.packages.iter().flat_map(|package| &package.targets);
        let mut scope = path;
        let mut may_have_some = false;
        for library in crates.filter(|one| one.doctest) {
            let folder = library.src_path.parent()?;
            // A root file stands for its whole crate.
            if library.src_path == path {
                scope = folder;
            }
            if folder.starts_with(scope) {
                may_have_some = may_have_some || may_have_examples(folder);
            } else if scope.starts_with(folder) {
                may_have_some = may_have_some || may_have_examples(scope);
            }
        }
        let mut listing = cargo_test.args(["--doc"]).args(profile_options("test")).args(args);
        if !args.iter().any(|word| word == "--") {
            listing.args.push("--".into());
        }
        may_have_some.then(|| Self {
            listing: listing.args(["--list"]),
            workspace: metadata.workspace_root.clone(),
            scope: (scope != metadata.workspace_root).then(|| scope.to_owned()),
        })
    }

    /// Names such as `src/lib.rs - total (line 3)`. `None` if rustdoc cannot tell.
    pub(crate) async fn list(&self, host: &dyn Host) -> Option<Vec<String>> {
        let listed = compile(host, &self.listing).await.ok()?;
        let is_selected = |name: &&str| {
            let file = self.workspace.join(name.split(" - ").next().unwrap_or(name));
            self.scope.as_ref().is_none_or(|scope| file.starts_with(scope))
        };
        let names = listed.stdout.lines().filter_map(|line| line.strip_suffix(": test"));
        Some(names.filter(is_selected).map(str::to_owned).collect())
    }
}

fn may_have_examples(path: &Path) -> bool {
    let files = match path.is_dir() {
        true => walk::files(path, &["target"], |file| has_extension(file, &["rs"])),
        false => vec![path.to_owned()],
    };
    let marks = ["```", "~~~", "///     ", "//!     ", "doc = ", "doc="];
    files.iter().any(|file| {
        let text = std::fs::read_to_string(file).unwrap_or_default();
        marks.iter().any(|mark| text.contains(mark))
    })
}
