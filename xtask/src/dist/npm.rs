//! The npm packages: a launcher, which depends on one package for each platform's binary.

use anyhow::Result;
use serde_json::{Value, json};

use super::{AUTHOR, Binary, DESCRIPTION, LICENSE, NAME, Release, VERSION, registry};

const LAUNCHER: &str = include_str!("../../packaging/npm.cjs");

pub(super) fn build_launcher(release: &Release) -> Result<()> {
    let mut manifest = manifest(release, NAME);
    manifest["mcpName"] = json!(registry::name(release));
    manifest["bin"] = json!({"casebook": "bin/casebook.cjs"});
    manifest["engines"] = json!({"node": ">=18"});
    let platforms = release.binaries.iter().map(|binary| (platform_name(binary), VERSION));
    manifest["optionalDependencies"] = platforms.collect();
    pack(release, NAME, &manifest, "bin/casebook.cjs", LAUNCHER.as_bytes())
}

pub(super) fn build_platform(release: &Release, binary: &Binary) -> Result<()> {
    let name = platform_name(binary);
    let mut manifest = manifest(release, &name);
    manifest["os"] = json!([binary.os]);
    manifest["cpu"] = json!([binary.cpu]);
    if binary.os == "linux" {
        manifest["libc"] = json!(["glibc"]);
    }
    // Yarn would leave the binary in an archive, from which it cannot be run.
    manifest["preferUnplugged"] = json!(true);
    pack(release, &name, &manifest, "bin/casebook", &binary.bytes)
}

pub(super) fn platform_name(binary: &Binary) -> String {
    format!("{NAME}-{}", binary.platform())
}

pub(super) fn file_name(package: &str) -> String {
    format!("{package}-{VERSION}.tgz")
}

fn manifest(release: &Release, name: &str) -> Value {
    json!({
        "name": name,
        "version": VERSION,
        "description": DESCRIPTION,
        "author": AUTHOR,
        "license": LICENSE,
        "repository": {"type": "git", "url": format!("git+{}.git", release.url())},
    })
}

fn pack(release: &Release, name: &str, manifest: &Value, path: &str, program: &[u8]) -> Result<()> {
    let stage = release.stage()?;
    stage.json("package/package.json", manifest)?;
    stage.program(&format!("package/{path}"), program)?;
    stage.papers("package/")?;
    stage.pack(&file_name(name))
}
