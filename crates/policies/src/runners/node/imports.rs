//! The modules that a file of JavaScript imports.

use std::path::{Path, PathBuf};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// The modules that a file imports, by itself or through a helper that it imports.
pub(in crate::runners) fn with_helpers(file: &Path) -> Vec<String> {
    let mut modules = imports(file);
    let helpers: Vec<_> = modules.iter().filter_map(|name| resolve(file, name)).collect();
    modules.extend(helpers.iter().flat_map(|helper| imports(helper)));
    modules
}

/// The modules that a file names after `import`, `from` or `require`.
fn imports(file: &Path) -> Vec<String> {
    if !file.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_FILE_BYTES) {
        return Vec::new();
    }
    let code = std::fs::read(file).unwrap_or_default();
    let code = String::from_utf8_lossy(&code);
    let is_comment =
        |line: &str| ["//", "/*", "*"].iter().any(|mark| line.trim_start().starts_with(mark));
    let mut modules = Vec::new();
    let mut follows_keyword = false;
    for line in code.lines().filter(|line| !is_comment(line)) {
        for piece in line.split(['\'', '"', '`']).filter(|piece| !piece.trim().is_empty()) {
            if follows_keyword {
                modules.push(piece.to_owned());
            }
            let head = piece.trim_end_matches([' ', '(']);
            follows_keyword = ["import", "from", "require"].iter().any(|word| head.ends_with(word));
        }
    }
    modules
}

/// The file that a relative import in `from` names.
fn resolve(from: &Path, module: &str) -> Option<PathBuf> {
    if !module.starts_with('.') {
        return None;
    }
    // TypeScript imports `a.ts` as `a.js`.
    let stem = module.strip_suffix(".js").unwrap_or(module);
    let endings = ["", ".js", ".ts", "/index.js", "/index.ts"];
    let mut candidates = endings.iter().map(|end| from.with_file_name(format!("{stem}{end}")));
    candidates.find(|file| file.is_file())
}
