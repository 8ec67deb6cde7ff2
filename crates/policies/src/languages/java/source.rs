//! What is read from the text of a source file.

use std::path::{Path, PathBuf};

use crate::runners::survey::code_of;

/// The full name of a file's class, and the folder that its package starts in.
pub(crate) fn class_of(file: &Path) -> (String, PathBuf) {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let folder = file.parent().unwrap_or(file);
    let code = code_of(file);
    let Some(package) = package_in(&code) else { return (stem.into_owned(), folder.to_owned()) };
    let depth = package.split('.').count();
    let root =
        folder.ancestors().nth(depth).filter(|_| folder.ends_with(package.replace('.', "/")));
    (format!("{package}.{stem}"), root.unwrap_or(folder).to_owned())
}

fn package_in(code: &str) -> Option<&str> {
    let mut rest = code.trim_start_matches('\u{feff}').trim_start();
    while let Some((_, end)) =
        [("//", "\n"), ("/*", "*/")].into_iter().find(|(start, _)| rest.starts_with(start))
    {
        rest = rest[2..].split_once(end)?.1.trim_start();
    }
    Some(rest.strip_prefix("package")?.split_once(';')?.0.trim())
}

/// Whether a line is plainly one for which the compiler makes no instruction, such as the header
/// of a method. A constructor's header has some, but its body is as good a place to stop.
pub(super) fn has_no_code(line: &str) -> bool {
    let line = line.trim();
    let first = line.split([' ', '(']).next().unwrap_or_default();
    let starts = ["public", "protected", "private", "static", "void", "class", "final", "abstract"];
    let is_header = starts.contains(&first) && line.ends_with('{') && !line.contains('=');
    let is_annotation = line.starts_with('@') && !line.contains([';', '}']);
    let is_opening = ["{", "try {", "do {", "else {", "} else {", "} finally {"].contains(&line);
    is_header || is_annotation || is_opening || ["import", "package"].contains(&first)
}

#[test]
fn a_package_is_read_past_comments() {
    let code = "\u{feff}/* package a; */\r\n// package b;\r\npackage shop.cart ;\nclass A {}";
    assert_eq!(package_in(code), Some("shop.cart"));
    assert_eq!(package_in("class A { String s = \"package a;\"; }"), None);
}
