//! The full names of the user's functions. Delve refuses a short name that a library has too.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Go, build};
use crate::binary::function_names;
use crate::{Policy, Subject, Target};

const MAX_NAMES: usize = 100;

/// The functions of `binary` that `function` names, among those of the target's own module.
pub(super) fn of_user(
    binary: &Path,
    function: &str,
    target: &Target,
    project: &Path,
) -> Vec<String> {
    let folder = match &target.subject {
        Subject::Program(path) | Subject::Test { path, .. } => path,
        _ => project,
    };
    let module = build::module_of(folder);
    let is_users = |name: &str| {
        let mut packages = ["main", "command-line-arguments"].into_iter().chain(module.as_deref());
        packages
            .any(|one| name.strip_prefix(one).is_some_and(|rest| rest.starts_with(['.', '/', '_'])))
    };
    let is_wanted =
        |name: &str| is_users(name) && Go.is_function(function, &Go.frame_name(name, &[], 0), None);
    let names: BTreeSet<_> =
        function_names(binary, is_wanted).iter().map(|name| without_arguments(name)).collect();
    // A method of a value is also compiled for a pointer, as a wrapper.
    let is_wrapper =
        |name: &&String| name.contains("(*") && names.contains(&name.replace(['(', '*', ')'], ""));
    names.iter().filter(|name| !is_wrapper(name)).take(MAX_NAMES).cloned().collect()
}

/// `Stack[int].Push` is `Stack.Push`.
pub(super) fn without_arguments(name: &str) -> String {
    match name.split_once('[').zip(name.rsplit_once(']')) {
        Some(((before, _), (_, after))) => format!("{before}{after}"),
        None => name.to_owned(),
    }
}
