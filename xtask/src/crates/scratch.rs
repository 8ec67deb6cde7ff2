//! A project outside the workspace that depends on one library. It runs the library's examples, and
//! tests its own code, from `xtask/crates`, with the library's mocks.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::workspace::{Member, Workspace};

/// Each example, and something that it prints only if it has worked.
const PRINTS: &[(&str, &str)] = &[
    ("brief", "Make coupons work in any letter case"),
    ("conversation", "3 + 4 = 7"),
    ("first_stop", "total = 3"),
    ("fix_bug", "fix-bug#1 is completed"),
    ("functions", "add is 3 nodes deep"),
    ("messages", "outcome: Failed"),
    ("node_breakpoint", "at line 3: price = 4"),
    ("plan_launch", "debugged by"),
    ("reason", "t2 passed"),
    ("release", "Publish these: 2.1 is faster."),
    ("stray_child", "ended with the tree"),
    ("visits", "visit 3"),
];

/// The same in every project, so that they are compiled once.
const OUTSIDE_LIBRARIES: &str = r#"
async-trait = "0.1"
serde_json = { version = "1", features = ["float_roundtrip", "preserve_order"] }
tempfile = "3"
tokio = { version = "1", features = ["io-util", "macros", "net", "process", "rt", "signal", "sync", "time"] }
tree-sitter-python = "0.25"
"#;

pub(super) fn check(sh: &Shell, workspace: &Workspace, library: &Member) -> Result<()> {
    let name = &library.name;
    let (folder, has_mocks) = create(sh, workspace, library)?;
    let project = folder.path();
    let code = has_mocks.then(|| sh.read_file(format!("xtask/crates/{name}.rs"))).transpose()?;
    sh.write_file(project.join("src/lib.rs"), code.unwrap_or_default())?;

    let _inside = sh.push_dir(project);
    let _shared = sh.push_env("CARGO_TARGET_DIR", &workspace.target);
    ensure!(!library.examples.is_empty(), "it has no example");
    for source in &library.examples {
        let example = source.file_stem().unwrap_or_default().to_string_lossy();
        let expected = PRINTS.iter().find(|(listed, _)| *listed == example);
        let (_, expected) = expected.with_context(|| format!("add {example} to {}", file!()))?;
        sh.write_file("examples/scratch.rs", sh.read_file(source)?)?;
        let printed = cmd!(sh, "cargo run --quiet --example scratch").read()?;
        ensure!(printed.contains(expected), "{example} did not print `{expected}`:\n{printed}");
        println!("ok  {name} alone runs {example}");
    }
    if has_mocks {
        let tests = cmd!(sh, "cargo test --quiet --lib").ignore_status().output()?;
        let [printed, errors] =
            [&tests.stdout, &tests.stderr].map(|text| String::from_utf8_lossy(text));
        let has_passed = tests.status.success() && !printed.contains("running 0 tests");
        ensure!(has_passed, "no test ran, or one failed:\n{errors}{printed}");
        println!("ok  {name} alone tests with its mocks");
    }
    Ok(())
}

/// Compiles an example of the library, or else a library that tests itself with its mocks.
pub(crate) fn compile(
    sh: &Shell,
    workspace: &Workspace,
    library: &Member,
    source: &str,
    is_library: bool,
) -> Result<()> {
    let (folder, _) = create(sh, workspace, library)?;
    let _inside = sh.push_dir(folder.path());
    sh.write_file("src/lib.rs", "")?;
    sh.write_file(if is_library { "src/lib.rs" } else { "examples/scratch.rs" }, source)?;
    Ok(cmd!(sh, "cargo build --quiet --all-targets")
        .env("CARGO_TARGET_DIR", &workspace.target)
        .run()?)
}

/// The project without its sources, and whether the library has mocks.
fn create(
    sh: &Shell,
    workspace: &Workspace,
    library: &Member,
) -> Result<(tempfile::TempDir, bool)> {
    let has_mocks = library.features.iter().any(|feature| feature == "mocks");
    let folder = tempfile::Builder::new().prefix("casebook-scratch-").tempdir()?;
    let manifest = manifest(library, has_mocks) + &workspace.profiles;
    sh.write_file(folder.path().join("Cargo.toml"), manifest)?;
    sh.copy_file("Cargo.lock", folder.path())?;
    Ok((folder, has_mocks))
}

fn manifest(library: &Member, has_mocks: bool) -> String {
    let (name, path) = (&library.name, Value::from(library.folder.to_string_lossy()));
    let features = Value::from_iter(has_mocks.then_some("mocks"));
    format!(
        "[package]\nname = \"uses-{name}\"\nedition = \"2024\"\n\
         [workspace]\n\
         [lints.rust]\nwarnings = \"deny\"\n\
         [dev-dependencies]\n{name} = {{ path = {path}, features = {features} }}\n\
         [dependencies]\n{name} = {{ path = {path} }}{OUTSIDE_LIBRARIES}"
    )
}
