//! The test suites, each laid out twice: as it was released, and with counters.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use xshell::{Shell, cmd};

use super::pythons::Python;

const COUNTERS: &str = "xtask/fidelity/counters.py";
const DJANGO_PROJECT: &str = "xtask/fidelity/library";

pub(super) struct Suite {
    pub(super) name: &'static str,
    /// Of a source release that supports every Python. The Django project is ours, and has none.
    version: Option<&'static str>,
    /// Files that pass within about 0.2 s, start no other Python and do not list their own folder.
    pub(super) tests: &'static [&'static str],
}

pub(super) const SUITES: [Suite; 7] = [
    Suite {
        name: "click",
        version: Some("8.1.8"),
        tests: &[
            "tests/test_arguments.py",
            "tests/test_chain.py",
            "tests/test_context.py",
            "tests/test_formatting.py",
            "tests/test_testing.py",
        ],
    },
    Suite {
        name: "sqlparse",
        version: Some("0.5.3"),
        tests: &["tests/test_format.py", "tests/test_split.py", "tests/test_tokenize.py"],
    },
    Suite {
        name: "mistune",
        version: Some("3.1.3"),
        tests: &["tests/test_directives.py", "tests/test_misc.py", "tests/test_renderers.py"],
    },
    Suite {
        name: "croniter",
        version: Some("6.0.0"),
        tests: &[
            "src/croniter/tests/test_croniter_dst_repetition.py",
            "src/croniter/tests/test_croniter_range.py",
        ],
    },
    Suite {
        name: "boltons",
        version: Some("25.0.0"),
        tests: &[
            "tests/test_cacheutils.py",
            "tests/test_dictutils.py",
            "tests/test_ioutils.py",
            "tests/test_funcutils_fb.py",
            "tests/test_iterutils.py",
            "tests/test_setutils.py",
        ],
    },
    Suite {
        name: "marshmallow",
        version: Some("3.26.1"),
        tests: &["tests/test_decorators.py", "tests/test_options.py", "tests/test_utils.py"],
    },
    Suite { name: "django", version: None, tests: &["loans/tests.py"] },
];

pub(super) struct Sources {
    pub(super) plain: PathBuf,
    pub(super) counted: PathBuf,
    /// The script that runs the counted copy.
    pub(super) counters: PathBuf,
    /// By the number of the counter.
    pub(super) places: Vec<Place>,
    pub(super) is_django: bool,
}

/// A statement, or the start of a function.
#[derive(Clone, Deserialize)]
pub(super) struct Place {
    pub(super) file: String,
    pub(super) line: u64,
    pub(super) kind: String,
    /// With the classes and functions around it.
    pub(super) function: Option<String>,
    #[serde(default)]
    pub(super) is_drawn: bool,
    /// Whether casebook may say, on Python 3.9, that it can miss hits here.
    #[serde(default)]
    pub(super) may_be_elided: bool,
    /// Whether casebook may take the line for a later one, if it says so.
    #[serde(default)]
    pub(super) may_move: bool,
    /// Of a declaration in JavaScript. casebook may name it in the place of the first line.
    pub(super) value_line: Option<u64>,
}

impl Suite {
    /// `python` writes the counted copy, so it must be the oldest.
    pub(super) fn lay_out(&self, sh: &Shell, folder: &Path, python: &Python) -> Result<Sources> {
        let (python, root) = (&python.executable, folder.join(self.name));
        let [plain, counted, listing, stamp] =
            ["plain", "counted", "places.json", "laid-out"].map(|name| root.join(name));
        let counters = sh.current_dir().join(COUNTERS);
        let mut hasher = DefaultHasher::new();
        (self.version, sh.read_file(&counters)?).hash(&mut hasher);
        let wanted = hasher.finish().to_string();
        // Ours may have been edited, and is small.
        if self.version.is_none() || sh.read_file(&stamp).ok().as_ref() != Some(&wanted) {
            sh.remove_path(&root)?;
            let archive = self.version.map(|version| self.download(sh, folder, python, version));
            let archive = archive.transpose()?;
            for copy in [&plain, &counted] {
                sh.create_dir(copy)?;
                let fill = match &archive {
                    Some(archive) => cmd!(sh, "tar -xzf {archive} --strip-components 1 -C {copy}"),
                    None => cmd!(sh, "cp -R {DJANGO_PROJECT}/. {copy}"),
                };
                fill.quiet().run()?;
            }
            for unused in ["docs", "examples", "misc", "benchmark"] {
                sh.remove_path(counted.join(unused))?;
            }
            cmd!(sh, "{python} {counters} insert {counted} {listing}").quiet().run()?;
            sh.write_file(&stamp, wanted)?;
        }
        let places = serde_json::from_str(&sh.read_file(&listing)?)?;
        Ok(Sources { plain, counted, counters, places, is_django: self.version.is_none() })
    }

    fn download(&self, sh: &Shell, folder: &Path, python: &Path, version: &str) -> Result<PathBuf> {
        let (name, downloads) = (self.name, folder.join("downloads"));
        let archive = downloads.join(format!("{name}-{version}.tar.gz"));
        if !archive.is_file() {
            cmd!(sh, "{python} -m pip download --quiet --disable-pip-version-check --no-deps")
                .args(["--no-build-isolation", "--no-binary", name, &format!("{name}=={version}")])
                .arg("--dest")
                .arg(&downloads)
                .run()
                .context(format!("cannot download the source of {name} {version}"))?;
        }
        Ok(archive)
    }
}
