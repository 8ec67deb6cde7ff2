//! Makes a repository in which one fault is hidden among harmless changes.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::locate::Bug;

const HARMLESS_HUNKS: usize = 50;
const COMMITS: usize = 200;
/// Harmless edits are this many lines from each other and from the fault, so each is its own hunk.
const SPACING: usize = 8;

/// Faulty code in a project, and what it was before.
pub(super) struct Fault {
    pub(super) name: String,
    /// What `why` is given, besides `since`.
    pub(super) arguments: Vec<String>,
    /// A folder to copy, and files to write over it.
    pub(super) project: Option<PathBuf>,
    pub(super) files: BTreeMap<String, String>,
    pub(super) modules: Option<PathBuf>,
    pub(super) file: String,
    pub(super) good: String,
    pub(super) bad: String,
    /// The lines of the faulty function.
    pub(super) lines: RangeInclusive<u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hiding {
    Hunks,
    Commits,
}

impl fmt::Display for Hiding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hunks => write!(formatter, "{HARMLESS_HUNKS} hunks"),
            Self::Commits => write!(formatter, "{COMMITS} commits"),
        }
    }
}

pub(super) struct Hidden<'a> {
    fault: &'a Fault,
    pub(super) since: String,
    commit: Option<String>,
}

impl Hidden<'_> {
    /// Whether a change that `why` names is a part of the fault.
    pub(super) fn holds(&self, change: &Value) -> bool {
        // Lines that were removed at the function's end are placed after it.
        let lines = *self.fault.lines.start()..=self.fault.lines.end() + 2;
        change["file"] == self.fault.file
            && change["line"].as_u64().is_some_and(|line| lines.contains(&line))
            && change["commit"].as_str() == self.commit.as_deref()
    }
}

impl Fault {
    /// The good text is the bug's file in the fixed release, which is downloaded for it.
    pub(super) fn of_bug(sh: &Shell, bug: &Bug) -> Result<Self> {
        let Bug { package, fixed, runtime, test, .. } = bug;
        let release = sh.current_dir().join(format!("target/searches/{package}-{fixed}"));
        if !release.exists() {
            cmd!(
                sh,
                "{runtime} -m pip install --quiet --no-deps --target {release} {package}=={fixed}"
            )
            .run()?;
        }
        let good =
            sh.read_file(release.join(bug.file.strip_prefix("src/").unwrap_or(&bug.file)))?;
        let mut arguments =
            vec![format!("--test={test}"), format!("--runtime={}", runtime.display())];
        let project = bug.project.to_string_lossy();
        arguments.extend(
            bug.env
                .iter()
                .map(|(name, value)| format!("--env={name}={}", value.replace(&*project, "."))),
        );
        Ok(Self {
            name: bug.project.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            arguments,
            project: Some(bug.project.clone()),
            files: BTreeMap::new(),
            modules: None,
            file: bug.file.clone(),
            good,
            bad: sh.read_file(bug.project.join(&bug.file))?,
            lines: bug.first_line..=bug.last_line,
        })
    }

    pub(super) fn hide(&self, sh: &Shell, folder: &Path, hiding: Hiding) -> Result<Hidden<'_>> {
        let _folder = sh.push_dir(folder);
        if let Some(project) = &self.project {
            cmd!(sh, "cp -R {project}/. .").quiet().run()?;
        }
        self.files.iter().try_for_each(|(path, text)| sh.write_file(path, text))?;
        if let Some(modules) = &self.modules {
            std::os::unix::fs::symlink(modules, folder.join("node_modules"))?;
        }
        sh.write_file(".gitignore", "node_modules\ntarget\n__pycache__\n")?;
        sh.write_file(&self.file, &self.good)?;
        self.add_padding(sh)?;
        cmd!(sh, "git init --quiet").quiet().run()?;
        let commit = || -> Result<String> {
            cmd!(sh, "git add --all").quiet().run()?;
            cmd!(sh, "git -c user.name=test -c user.email=test@example.com -c gc.auto=0 commit --quiet --message=change").quiet().run()?;
            Ok(cmd!(sh, "git rev-parse HEAD").quiet().read()?)
        };
        let mut hidden = Hidden { fault: self, since: commit()?, commit: None };
        let places = self.harmless_places(sh)?;
        let count = if hiding == Hiding::Hunks { HARMLESS_HUNKS + 1 } else { COMMITS };
        // The name scatters the fault's turn, the same way each time.
        let turn = self.name.bytes().fold(0, |sum, byte| (sum * 31 + usize::from(byte)) % count);
        let mut places = places.iter().cycle();
        for number in 0..count {
            if number == turn {
                // Harmless edits of its own file come before the function, and so are kept.
                let (text, first) = (sh.read_file(&self.file)?, *self.lines.start() as usize - 1);
                let lines = text
                    .split_inclusive('\n')
                    .take(first)
                    .chain(self.bad.split_inclusive('\n').skip(first));
                sh.write_file(&self.file, String::from_iter(lines))?;
            } else {
                let (path, line) =
                    places.next().context("there is no place for a harmless edit")?;
                add_comment(sh, path, *line, number)?;
            }
            if hiding == Hiding::Commits {
                let id = commit()?;
                hidden.commit = hidden.commit.or((number == turn).then_some(id));
            }
        }
        Ok(hidden)
    }

    /// A small Python package has too few functions to edit, so each gets an unused module.
    fn add_padding(&self, sh: &Shell) -> Result<()> {
        if self.project.is_some() {
            let function =
                |number| format!("\ndef unused_{number}():\n{}", "    pass\n".repeat(SPACING));
            let path = Path::new(&self.file).with_file_name("padding.py");
            sh.write_file(path, String::from_iter((0..HARMLESS_HUNKS).map(function)))?;
        }
        Ok(())
    }

    /// Blank lines between definitions, in the faulty file's language and folder.
    fn harmless_places(&self, sh: &Shell) -> Result<Vec<(String, usize)>> {
        let file = Path::new(&self.file);
        let top = self.file.split_once('/').map_or("", |(top, _)| top);
        let pattern = format!("{top}*.{}", file.extension().unwrap_or_default().display());
        let mut places = Vec::new();
        let paths = cmd!(sh, "git ls-files {pattern}").quiet().read()?;
        // Tests are the same in every state, so an edit there would not be searched.
        for path in paths.lines().filter(|path| !path.contains("test")) {
            let text = sh.read_file(path)?;
            let lines: Vec<_> = text.lines().collect();
            let end = if path == self.file {
                (*self.lines.start() as usize).saturating_sub(SPACING)
            } else {
                lines.len()
            };
            let mut next = 0;
            for (index, pair) in lines[..end].windows(2).enumerate() {
                let starts = ["def ", "class ", "function ", "pub fn "]
                    .iter()
                    .any(|word| pair[1].trim_start().starts_with(word));
                if index >= next && pair[0].is_empty() && starts {
                    places.push((path.to_owned(), index));
                    next = index + SPACING;
                }
            }
        }
        ensure!(
            places.len() >= HARMLESS_HUNKS,
            "{} has only {} places for harmless edits",
            self.name,
            places.len()
        );
        let step = places.len() / HARMLESS_HUNKS;
        Ok(places.into_iter().step_by(step).collect())
    }
}

fn add_comment(sh: &Shell, path: &str, line: usize, number: usize) -> Result<()> {
    let text = sh.read_file(path)?;
    let comment = format!("{} edit {number}\n", if path.ends_with(".py") { "#" } else { "//" });
    let lines = text.split_inclusive('\n').enumerate();
    Ok(sh.write_file(
        path,
        String::from_iter(lines.map(|(index, own)| if index == line { &comment } else { own })),
    )?)
}
