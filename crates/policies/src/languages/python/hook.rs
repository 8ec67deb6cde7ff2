//! Python's hook: a `sitecustomize` in a folder that is put first on `PYTHONPATH`.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use in_target::protocol::{ADDRESS_VARIABLE, Hello, Spawn};
use in_target::scripts::PYTHON;

use super::{Python, launch};
use crate::hook::{prefix_assignments, variable_in};
use crate::policy::has_extension;
use crate::{CommandLine, Hook, Host, LaunchRequest, Plan, Result, assets};

const PATH_VARIABLE: &str = "PYTHONPATH";

/// These start Python in isolation to ask what it is or to install into it.
const PACKAGE_TOOLS: [&str; 8] =
    ["uv", "poetry", "pdm", "hatch", "pipenv", "tox", "virtualenv", "pip"];

#[async_trait]
impl Hook for Python {
    fn follows_values(&self) -> bool {
        true
    }

    fn install(&self, host: &dyn Host, command: &mut CommandLine) -> Result<()> {
        let folder = assets::unpack(host, PYTHON)?.to_string_lossy().into_owned();
        if let Some(line) = command.shell_line_mut() {
            *line = prefix_assignments(line, PATH_VARIABLE, &crate::host::quoted(&folder), ":");
        }
        let own = command.env.get(PATH_VARIABLE).cloned().or_else(|| host.var(PATH_VARIABLE));
        let path = match own {
            Some(own) if !own.is_empty() => format!("{folder}:{own}"),
            _ => folder,
        };
        command.env.insert(PATH_VARIABLE.into(), path);
        if command.shell_line_mut().is_some() {
            // Output must be in the pipe when the program stops or is killed.
            command.env.entry("PYTHONUNBUFFERED".into()).or_insert_with(|| "1".into());
        }
        Ok(())
    }

    fn is_in(&self, environment: &[String]) -> bool {
        let value = |name| variable_in(environment, name);
        let has = |folder: &str, file: &str| Path::new(folder).join(file).is_file();
        // Python imports only the first.
        let first = value(PATH_VARIABLE)
            .and_then(|path| path.split(':').find(|folder| has(folder, "sitecustomize.py")));
        value(ADDRESS_VARIABLE).is_some()
            && first.is_some_and(|folder| has(folder, "casebook_hook.py"))
    }

    fn is_runtime(&self, program: &str) -> bool {
        version_in_name(program).is_some()
    }

    fn is_source(&self, file: &Path) -> bool {
        has_extension(file, &["py", "pyw"])
    }

    fn escape(&self, spawn: &Spawn, parent: &[String]) -> Option<&'static str> {
        let options = Options::of(spawn.command.get(1..)?);
        let is_package_tool = |word: &String| PACKAGE_TOOLS.contains(&file_name(word));
        // As in `uv run python -c TEXT`, where the text is the user's.
        let is_passed_on = spawn.command.get(1..).is_some_and(|own| parent.ends_with(own));
        let is_tools_own =
            options.runs_text && !is_passed_on && parent.iter().take(3).any(is_package_tool);
        let release: Vec<u32> =
            version_in_name(&spawn.executable)?.split('.').flat_map(str::parse).collect();
        match release[..] {
            _ if options.runs_nothing || is_tools_own => None,
            _ if options.skips_hook => Some("Python's -I, -E and -S leave casebook's hook out"),
            [2, ..] | [3, 0..9, ..] => Some("its Python is older than 3.9"),
            _ if !spawn.has_hook => Some(
                "its environment had lost PYTHONPATH or CASEBOOK_HOOK, or had another sitecustomize first",
            ),
            _ => None,
        }
    }

    async fn admit(
        &self,
        host: &dyn Host,
        request: &LaunchRequest,
        hello: &Hello,
    ) -> Result<(Option<PathBuf>, Plan)> {
        let mut request = request.clone();
        request.target.runtime = Some(hello.executable.clone()).filter(|path| !path.is_empty());
        let (python, debugpy) = launch::with_debugpy(host, &request).await?;
        Ok((Some(debugpy), launch::under_pydevd(crate::Transport::Hooked(python), &request)))
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// `3.11` for `/usr/bin/python3.11`, and `None` for what is no Python.
fn version_in_name(program: &str) -> Option<&str> {
    let name = file_name(program);
    // A framework build on macOS runs as `Python`.
    let version = ["python", "Python", "pypy"].iter().find_map(|start| name.strip_prefix(start))?;
    let version = version.trim_end_matches(['t', 'd', 'm']);
    version.chars().all(|letter| letter.is_ascii_digit() || letter == '.').then_some(version)
}

/// What the interpreter's own options say.
#[derive(Default)]
struct Options {
    skips_hook: bool,
    runs_nothing: bool,
    /// The program is given with `-c` or on standard input.
    runs_text: bool,
}

impl Options {
    fn of(arguments: &[String]) -> Self {
        let mut options = Self::default();
        let mut words = arguments.iter();
        while let Some(letters) = words.next().and_then(|word| word.strip_prefix('-')) {
            options.runs_nothing |= matches!(letters, "V" | "VV" | "h" | "-version" | "-help");
            options.runs_text = letters.is_empty();
            if letters.is_empty() || letters.starts_with('-') {
                break;
            }
            // These four take a value, which is the rest of the word or the next word.
            let (flags, rest) =
                letters.split_at(letters.find(['c', 'm', 'W', 'X']).unwrap_or(letters.len()));
            options.skips_hook |= flags.contains(['I', 'E', 'S']);
            options.runs_text = rest.starts_with('c');
            match rest {
                "W" | "X" => drop(words.next()),
                _ if rest.starts_with(['c', 'm']) => break,
                _ => {}
            }
        }
        options
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn escape(line: &str, has_hook: bool, parent: &str) -> Option<&'static str> {
        let words = |text: &str| text.split(' ').map(str::to_owned).collect::<Vec<_>>();
        let mut spawn = Spawn::default();
        spawn.command = words(line);
        spawn.executable = spawn.command[0].clone();
        spawn.has_hook = has_hook;
        Python.escape(&spawn, &words(parent))
    }

    #[test]
    fn only_pythons_own_options_count() {
        for line in
            ["python -I a.py", "python3.12 -uE a.py", "python -W error -Sc pass", "python2 a.py"]
        {
            assert!(escape(line, true, "make").is_some(), "{line}");
        }
        for line in ["python a.py -I", "python -m pip -I", "python -WIgnore a.py", "git -I"] {
            assert_eq!(escape(line, true, "make"), None, "{line}");
        }
    }

    #[test]
    fn a_lost_environment_matters_only_where_the_projects_code_can_run() {
        assert!(escape("python a.py", false, "make").is_some());
        assert!(escape("python -I a.py", true, "/bin/uv run").is_some());
        assert!(escape("/Python.app/Contents/MacOS/Python -I a.py", true, "make").is_some());
        assert!(escape("python -I -c mine", true, "/bin/uv run python -I -c mine").is_some());
        assert_eq!(escape("python --version", false, "make"), None);
        assert_eq!(escape("python -I -B -c query", true, "/bin/uv run"), None);
        assert_eq!(escape("python -I -W ignore -", true, "python /bin/poetry run"), None);
    }

    #[test]
    fn a_line_that_sets_the_import_path_keeps_the_hook() {
        for (line, kept) in [
            ("PYTHONPATH=src pytest", "PYTHONPATH=H:src pytest"),
            ("cd a && env A=1 PYTHONPATH='b c' x", "cd a && env A=1 PYTHONPATH=H:'b c' x"),
            ("PYTHONPATH= python", "PYTHONPATH=H python"),
            ("grep PYTHONPATH= Makefile", "grep PYTHONPATH= Makefile"),
            ("echo '; PYTHONPATH=a'", "echo '; PYTHONPATH=a'"),
            ("MYPYTHONPATH=a x", "MYPYTHONPATH=a x"),
        ] {
            assert_eq!(prefix_assignments(line, PATH_VARIABLE, "H", ":"), kept);
        }
    }
}
