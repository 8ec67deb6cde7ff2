//! Lints the Ruby, Go, Java, shell and JavaScript that ship in the binary and the packages, and the
//! conformance suite's.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::node;
use crate::workspace::Workspace;

const PINNED: [&str; 3] = ["eslint@10.17.0", "@eslint/js@10.0.1", "globals@17.15.1"];
const IN_TARGET: &str = "crates/in-target/src";
const JAVASCRIPT: [&str; 7] = [
    IN_TARGET,
    "crates/casebook/src/commands/setup",
    "crates/casebook/src/report",
    "xtask/conformance",
    "xtask/fidelity",
    "xtask/hosts",
    "xtask/packaging",
];
const SHELL: [&str; 6] = [
    "crates/in-target/src/java/adapter.sh",
    "crates/process-tree/src/watchdog.sh",
    "crates/process-tree/src/os/table/library.sh",
    "crates/process-tree/src/os/table/linux.sh",
    "xtask/packaging/plugin.sh",
    "xtask/packaging/wheel.sh",
];

pub(crate) fn run(sh: &Shell) -> Result<()> {
    cmd!(sh, "rubocop --cache false --format simple {IN_TARGET}").run()?;

    // The watchdog counts its rounds with a variable that it never reads.
    cmd!(sh, "shellcheck --shell sh --exclude SC2034 {SHELL...}").run()?;

    let untidy = cmd!(sh, "gofmt -l {IN_TARGET}/go").read()?;
    ensure!(untidy.is_empty(), "run `gofmt -w` on: {untidy}");
    let go_files = sh.read_dir(format!("{IN_TARGET}/go"))?;
    cmd!(sh, "go vet {go_files...}").run()?;

    let mut java_files = sh.read_dir(format!("{IN_TARGET}/java"))?;
    java_files.retain(|file| file.extension().is_some_and(|extension| extension == "java"));
    let (java_files, folder) = (&java_files, sh.create_temp_dir()?);
    let classes = folder.path();
    cmd!(sh, "javac -encoding UTF-8 -Xlint:all -Werror -d {classes} {java_files...}").run()?;
    cmd!(sh, "checkstyle -c xtask/checkstyle.xml {java_files...}").run()?;

    // ESLint needs a newer Node than Debian has.
    let _path = sh.push_env("PATH", node::path_with_recent(sh)?);
    let modules = node::install_packages(sh, &Workspace::load(sh)?.target.join("eslint"), &PINNED)?;
    let eslint = modules.join(".bin/eslint");
    cmd!(sh, "{eslint} --config xtask/eslint.config.cjs --max-warnings 0 {JAVASCRIPT...}")
        .env("NODE_PATH", &modules)
        .run()?;
    Ok(())
}
