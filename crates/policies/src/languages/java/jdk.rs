//! Finds the JDK, and starts the adapter with it.

use std::path::{Path, PathBuf};

use in_target::scripts::JAVA as SCRIPTS;

use crate::host::{chosen_runtime, compile, is_executable, target_var, which};
use crate::install::JAVA as INSTALL;
use crate::{CommandLine, Error, Host, Result, Target, assets};

const OLDEST: u32 = 17;
const STARTER: &str = "adapter.sh";

/// A JDK that is recent enough.
pub(crate) struct Jdk {
    pub(crate) home: PathBuf,
    pub(crate) version: String,
}

impl Jdk {
    /// That of `runtime`, else of `JAVA_HOME`, else of the `java` on `PATH`.
    pub(crate) fn find(host: &dyn Host, target: &Target) -> Result<Self> {
        let home_of =
            |java: PathBuf| Some(java.canonicalize().ok()?.parent()?.parent()?.to_owned());
        let home = match chosen_runtime(host, target)? {
            Some(java) => home_of(java),
            None => target_var(host, target, "JAVA_HOME")
                .map(PathBuf::from)
                .or_else(|| home_of(which(host, target, &["java"])?)),
        };
        Self::at(&home.ok_or_else(|| {
            Error::Toolchain(format!("java is not on PATH; run `{INSTALL}`, or set JAVA_HOME"))
        })?)
    }

    fn at(home: &Path) -> Result<Self> {
        let release = std::fs::read_to_string(home.join("release")).unwrap_or_default();
        let version = release.lines().find_map(|line| line.strip_prefix("JAVA_VERSION="));
        let Some(version) = version.filter(|_| is_executable(&home.join("bin/javac"))) else {
            return Err(Error::Toolchain(format!(
                "{} is not a JDK; run `{INSTALL}`, or set JAVA_HOME to one",
                home.display()
            )));
        };
        let version = version.trim().trim_matches('"').to_owned();
        let major = version.split(|letter: char| !letter.is_ascii_digit()).next();
        if major.and_then(|major| major.parse().ok()).unwrap_or(0) < OLDEST {
            return Err(Error::Toolchain(format!(
                "Java {version} is too old; install a JDK {OLDEST} or later, and set JAVA_HOME to it"
            )));
        }
        Ok(Self { home: home.to_owned(), version })
    }

    pub(crate) fn tool(&self, name: &str) -> PathBuf {
        self.home.join("bin").join(name)
    }

    /// The adapter, to be followed by the place of its JVM.
    pub(crate) fn adapter(&self, host: &dyn Host) -> Result<CommandLine> {
        Ok(self.starter(&assets::unpack(host, SCRIPTS)?).path(&host.project()))
    }

    /// The adapter would compile itself, but could then tell nobody of a failure.
    pub(crate) async fn build_adapter(&self, host: &dyn Host) -> Result<()> {
        let folder = assets::unpack(host, SCRIPTS)?;
        if !folder.join("classes").is_dir() {
            compile(host, &self.starter(&folder)).await.map_err(|error| {
                Error::Toolchain(format!("cannot build the adapter for Java: {error}"))
            })?;
        }
        Ok(())
    }

    fn starter(&self, folder: &Path) -> CommandLine {
        CommandLine::new("/bin/sh").path(&folder.join(STARTER)).path(&self.home)
    }
}

#[test]
fn only_a_recent_jdk_will_do() {
    let found = |version: &str, has_compiler: bool| {
        let home = crate::walk::tree(&[("release", version), ("bin/java", "")]);
        if has_compiler {
            std::os::unix::fs::symlink("/bin/sh", home.path().join("bin/javac")).unwrap();
        }
        Jdk::at(home.path()).map_or_else(|error| error.to_string(), |jdk| jdk.version)
    };
    assert_eq!(found("A=1\r\nJAVA_VERSION=\"21-ea\"\r\n", true), "21-ea");
    assert!(found("JAVA_VERSION=\"1.8.0_392\"", true).contains("too old"));
    assert!(found("JAVA_VERSION=\"17.0.1\"", false).contains("is not a JDK"));
}
