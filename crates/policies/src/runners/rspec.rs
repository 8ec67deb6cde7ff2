//! RSpec. It runs under `rspec_main.rb`, and the hook reports.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use in_target::protocol::TestEvent;

use super::node::launch::{ROOT_VARIABLE, real};
use super::{Runner, Selection, Suite, foreign, minitest};
use crate::languages::ruby::unpack_scripts;
use crate::{CommandLine, Host, Result, Target, walk};

const MAIN: &str = "rspec_main.rb";

pub(super) struct RSpec;

#[async_trait]
impl Runner for RSpec {
    fn name(&self) -> &'static str {
        "rspec"
    }

    fn language(&self) -> &'static str {
        "ruby"
    }

    async fn recognises(&self, _host: &dyn Host, _target: &Target, path: &Path) -> Result<bool> {
        Ok(if path.is_dir() { !files_in(path).is_empty() } else { uses_runner(path) })
    }

    fn command_for(&self, ids: &[String]) -> Vec<String> {
        let mut words = super::words("rspec", super::places_in(ids));
        for (file, name) in ids.iter().filter_map(|id| id.split_once("::")) {
            // An example with no description has its line in its id.
            match name.strip_suffix(')').and_then(|name| name.rsplit_once(" (line ")) {
                Some((_, line)) => {
                    words.retain(|word| word != file);
                    words.push(format!("{file}:{line}"));
                }
                None => words.extend(["-e".to_owned(), name.to_owned()]),
            }
        }
        words
    }

    async fn suite(&self, host: &dyn Host, selection: &Selection<'_>) -> Result<Suite> {
        let Selection { path, name, request, toolchain } = *selection;
        let mut command = CommandLine::new(&toolchain.executable)
            .like(&request.target)
            .path(&unpack_scripts(host)?.join(MAIN))
            .args([name.unwrap_or_default(), "--no-color"]);
        // RSpec reads `.rspec` there, and puts its `lib` and `spec` on the load path.
        let root = root_of(path).filter(|root| root.starts_with(host.project()));
        command.cwd = command.cwd.or(root.map(Path::to_owned));
        let start = request.target.cwd.clone().unwrap_or_else(|| host.project());
        command.env.insert(ROOT_VARIABLE.into(), real(&start).to_string_lossy().into());
        // Given a project's folder, RSpec would also load the specs of its vendored gems.
        let specs = Some(path.join("spec")).filter(|specs| specs.is_dir());
        let command = command.path(specs.as_deref().unwrap_or(path)).args(&request.target.args);
        let mut suite = Suite { commands: vec![(command, None)], ..Suite::default() };
        if minitest::files_in(path).iter().any(|file| minitest::uses_runner(file)) {
            let remark = "minitest's files were not run; give `runner: minitest` for those";
            suite.events.push(TestEvent::Remark(remark.into()));
        }
        Ok(suite)
    }
}

/// The files of specs under `folder`.
pub(crate) fn files_in(folder: &Path) -> Vec<PathBuf> {
    let is_spec = |file: &Path| is_named_as_spec(file) && uses_runner(file);
    walk::files(folder, &["node_modules", "target", "vendor"], is_spec)
}

/// minitest has specs too, but those have to name it.
pub(super) fn uses_runner(file: &Path) -> bool {
    let is_marked = |line: &String| line.starts_with("RSpec.describe");
    minitest::code_lines(file).iter().any(is_marked)
        || (is_named_as_spec(file) && !minitest::uses_runner(file))
}

fn is_named_as_spec(file: &Path) -> bool {
    file.to_string_lossy().ends_with("_spec.rb")
}

fn root_of(path: &Path) -> Option<&Path> {
    foreign::up_from(path)
        .find(|folder| folder.join(".rspec").is_file() || folder.join("spec").is_dir())
}

#[test]
fn a_command_picks_examples_by_description_or_line() {
    let command = |id: &str| RSpec.command_for(&[id.to_owned()]);
    assert_eq!(command("a_spec.rb::A::B adds"), ["rspec", "a_spec.rb", "-e", "A::B adds"]);
    assert_eq!(command("a_spec.rb::A (line 4)"), ["rspec", "a_spec.rb:4"]);
}
