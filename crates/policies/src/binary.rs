//! What an executable file says about itself.

mod mach_o;

use std::fs::File;
use std::path::Path;

use object::{BinaryFormat, Object, ObjectSection, ObjectSymbol, ReadCache, SymbolKind};

use process_tree::os::executable_of;

use crate::Subject;

/// The language that a binary was built from, as far as its debugger is concerned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Go,
    Rust,
    /// C, C++ or anything else.
    Other,
}

pub(crate) struct Binary {
    pub(crate) origin: Origin,
    pub(crate) has_debug_info: bool,
    /// Its debug information may be in another file, which only the debugger can find.
    pub(crate) may_have_debug_file: bool,
    /// The compiler recorded that it optimised. Only GCC does so by default.
    pub(crate) is_optimised: bool,
    pub(crate) is_windows: bool,
    pub(crate) uses_cpp: bool,
    /// Go's record of its version and build flags.
    pub(crate) go_build_info: String,
}

impl Binary {
    /// `None` if the file is not an executable of a known format.
    pub(crate) fn read(path: &Path) -> Option<Self> {
        let cache = ReadCache::new(path.is_file().then(|| File::open(path).ok())??);
        let image = mach_o::image(&cache)?;
        let file = object::File::parse(image).ok()?;
        let symbols = mach_o::SymbolNames::of(&file, image);
        let text = |name| {
            Some(String::from_utf8_lossy(file.section_by_name(name)?.data().ok()?).into_owned())
        };
        let go_build_info = text(".go.buildinfo").or_else(|| text("__go_buildinfo"));
        let origin = match (&go_build_info, text(".comment")) {
            (Some(_), _) => Origin::Go,
            (_, Some(comment)) if comment.contains("rustc") => Origin::Rust,
            _ if symbols.as_ref().is_some_and(mach_o::SymbolNames::has_rust) => Origin::Rust,
            _ => Origin::Other,
        };
        let has_debug_info =
            [".debug_info", ".zdebug_info"].iter().any(|name| file.section_by_name(name).is_some());
        let format = file.format();
        let is_optimised = match origin {
            Origin::Go => false,
            // rustc records no flags, but Cargo names the folder for the profile.
            Origin::Rust => path.iter().rev().skip(1).take(2).any(|folder| folder == "release"),
            Origin::Other => text(".debug_str").is_some_and(|names| names_optimisation(&names)),
        };
        Some(Self {
            origin,
            has_debug_info,
            may_have_debug_file: format == BinaryFormat::MachO
                || file.section_by_name(".gnu_debuglink").is_some(),
            is_optimised,
            is_windows: format == BinaryFormat::Pe,
            uses_cpp: match symbols {
                Some(symbols) => symbols.has_cpp(),
                None => text(".dynstr").is_none_or(|names| names.contains("c++")),
            },
            go_build_info: go_build_info.unwrap_or_default(),
        })
    }

    /// The binary that a subject is, or is running.
    pub(crate) fn of(subject: &Subject) -> Option<Self> {
        match subject {
            Subject::Program(path) => Self::read(path),
            Subject::Process(pid) => Self::read(&executable_of(*pid)?),
            _ => None,
        }
    }
}

/// The wanted functions in a binary's table of symbols.
pub(crate) fn function_names(path: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let Ok(cache) = File::open(path).map(ReadCache::new) else { return Vec::new() };
    let Some(Ok(file)) = mach_o::image(&cache).map(object::File::parse) else { return Vec::new() };
    let prefix = if file.format() == BinaryFormat::MachO { "_" } else { "" };
    let functions = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
    let names = functions.filter_map(|symbol| symbol.name().ok());
    let names = names.map(|name| name.strip_prefix(prefix).unwrap_or(name));
    names.filter(|name| is_wanted(name)).map(String::from).collect()
}

/// Whether a binary has LeakSanitizer, alone or as part of AddressSanitizer.
pub(crate) fn checks_leaks(path: &Path) -> bool {
    let Ok(cache) = File::open(path).map(ReadCache::new) else { return false };
    let Some(Ok(file)) = mach_o::image(&cache).map(object::File::parse) else { return false };
    let names = file.section_by_name(".dynstr").and_then(|section| section.data().ok());
    let has = |mark| memchr::memmem::find(names.unwrap_or_default(), mark).is_some();
    ["__asan_", "__lsan_", "liblsan"].map(str::as_bytes).into_iter().any(has)
}

/// Whether every unit that names its flags, as in `GNU C17 12.2.0 -g -O2`, was optimised.
fn names_optimisation(strings: &str) -> bool {
    let mut producers = strings.split('\0').filter(|text| text.starts_with("GNU C")).peekable();
    producers.peek().is_some()
        && producers.all(|flags| {
            flags
                .split(' ')
                .rfind(|flag| flag.starts_with("-O"))
                .is_some_and(|level| level != "-O0")
        })
}

/// Whether a process is an interpreter whose name starts with `prefix`, in either case: a framework
/// build on macOS runs as `Python`.
pub(crate) fn runs(pid: u32, prefix: &str) -> bool {
    executable_of(pid).is_some_and(|path| {
        path.file_name()
            .is_some_and(|name| name.to_string_lossy().to_lowercase().starts_with(prefix))
    })
}
