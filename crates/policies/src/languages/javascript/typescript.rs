//! The ways to run a TypeScript file.

use std::path::{Path, PathBuf};

use super::release;
use crate::{Error, Result};

const INSTALL_TSX: &str = "npm install --save-dev tsx";

/// Node's arguments for running `script`: under the project's tsx, else as `tsc` has built it, else
/// with Node's own support for types.
pub(super) fn arguments(script: &Path, node_version: &str) -> Result<Vec<String>> {
    let name = |path: &Path| path.to_string_lossy().into_owned();
    let version = release(node_version);
    let mut loaders =
        script.ancestors().map(|folder| folder.join("node_modules/tsx/dist/loader.mjs"));
    if let Some(loader) = loaders.find(|loader| loader.is_file()) {
        // The `tsx` command would only start a second process.
        let has_hooks = version >= (20, 6) || ((18, 19)..(19, 0)).contains(&version);
        let flag = if has_hooks { "--import" } else { "--loader" };
        return Ok(vec![flag.into(), file_url(&loader), name(script)]);
    }
    let built = built_from(script);
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    if let Some(built) = built.as_deref().filter(|built| modified(built) >= modified(script)) {
        return Ok(vec![name(built)]);
    }
    let flag = match version {
        (26.., _) => return Ok(vec![name(script)]),
        (23.., _) | (22, 7..) => "--experimental-transform-types",
        (22, 6) => "--experimental-strip-types",
        _ => {
            let stale =
                built.map(|built| format!(", and {} is older than its source", built.display()));
            return Err(Error::Toolchain(format!(
                "Node {node_version} cannot run TypeScript by itself{}; run `{INSTALL_TSX}`, or \
                 build it with `npx tsc --sourceMap`",
                stale.unwrap_or_default()
            )));
        }
    };
    Ok(vec![flag.into(), "--disable-warning=ExperimentalWarning".into(), name(script)])
}

/// The output of `tsc` for `script`, if it has a source map.
fn built_from(script: &Path) -> Option<PathBuf> {
    let extension = script.extension()?.to_str()?.replace("tsx", "ts").replace("ts", "js");
    let beside = script.with_extension(extension);
    let mut candidates = Vec::new();
    if let Some(root) = script.ancestors().find(|folder| folder.join("tsconfig.json").is_file()) {
        let config = std::fs::read_to_string(root.join("tsconfig.json")).unwrap_or_default();
        // The file has comments, so it is not JSON, and it may inherit the setting.
        let settings = config.lines().filter(|line| !line.trim_start().starts_with("//"));
        let named = settings.filter_map(|line| line.split_once("\"outDir\"")?.1.split('"').nth(1));
        let parts: Vec<_> = beside.strip_prefix(root).ok()?.iter().collect();
        for folder in named.chain(["dist", "build", "out"]) {
            // `tsc` drops the folders that all sources have in common.
            let tails =
                (0..parts.len()).map(|dropped| parts[dropped..].iter().collect::<PathBuf>());
            candidates.extend(tails.map(|tail| root.join(folder).join(tail)));
        }
    }
    candidates.push(beside);
    candidates.into_iter().filter(|built| built.is_file()).find(|built| {
        std::fs::read_to_string(built).is_ok_and(|code| code.contains("//# sourceMappingURL="))
    })
}

fn file_url(path: &Path) -> String {
    let escape = |byte: &u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"/._-".contains(byte) => {
            char::from(*byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    };
    format!("file://{}", path.as_os_str().as_encoded_bytes().iter().map(escape).collect::<String>())
}
