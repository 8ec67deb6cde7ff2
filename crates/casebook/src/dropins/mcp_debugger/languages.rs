//! The peer's languages, and which of them can be debugged here.

use debug_ops::Debugger;
use rmcp::model::ErrorCode;
use serde_json::{Value, json};

use super::Request;
use super::answer::{Answer, Fault, protocol_error};
use super::options::Options;
use crate::config::var;

pub(super) struct Language {
    pub(super) id: &'static str,
    title: &'static str,
    executable: Option<&'static str>,
    /// The variables that name its runtime.
    variables: &'static [&'static str],
}

const LANGUAGES: [Language; 8] = [
    language("javascript", "JavaScript/TypeScript", Some("node"), &[]),
    language("python", "Python", Some("python"), &["PYTHON_PATH", "PYTHON_EXECUTABLE"]),
    language("mock", "Mock", None, &[]),
    language("ruby", "Ruby", Some("ruby"), &["RUBY_PATH", "RUBY_EXECUTABLE"]),
    language("go", "Go", None, &["DLV_PATH"]),
    language("rust", "Rust", None, &[]),
    language("java", "Java", Some("java"), &[]),
    language("cpp", "C/C++", Some("g++"), &[]),
];

const UNSUPPORTED: [(&str, &str); 1] = [("dotnet", ".NET")];

const fn language(
    id: &'static str,
    title: &'static str,
    executable: Option<&'static str>,
    variables: &'static [&'static str],
) -> Language {
    Language { id, title, executable, variables }
}

impl Language {
    pub(super) fn can_attach(&self, debugger: &Debugger) -> bool {
        let support = debugger.settings().policies().named(self.id).map(|policy| policy.support());
        support.is_ok_and(|support| support.attach_pid || support.attach_port)
    }

    /// The interpreter or debugger to use. For a compiled language the peer is given a compiler,
    /// which is not what casebook means by a runtime.
    pub(super) fn runtime(&self, given: Option<String>) -> Option<String> {
        let is_compiler = |path: &String| {
            matches!(self.id, "rust" | "cpp" | "mock") || path.rsplit('/').next() == Some("go")
        };
        let given = given.filter(|path| !is_compiler(path));
        given.or_else(|| self.variables.iter().find_map(|name| var(name)))
    }
}

pub(super) fn offered(options: &Options) -> impl Iterator<Item = &'static Language> {
    LANGUAGES.iter().filter(|language| options.allows(language.id))
}

pub(super) fn ids(options: &Options) -> Vec<&'static str> {
    offered(options).map(|language| language.id).collect()
}

pub(super) fn find(options: &Options, name: &str) -> Answer<&'static Language> {
    offered(options).find(|language| language.id.eq_ignore_ascii_case(name.trim())).ok_or_else(
        || {
            let (name, ids) = (core_store::shorten(name, 80), ids(options));
            let message =
                format!("language `{name}` is not supported here; use one of: {}", ids.join(", "));
            let data = json!({"language": name, "availableLanguages": ids});
            Fault::Protocol(protocol_error(ErrorCode::INVALID_PARAMS, &message, Some(data)))
        },
    )
}

pub(super) async fn list(request: &Request<'_>) -> Value {
    let mode = |supported: bool, reason: Option<&str>| json!({"supported": supported, "available": supported && reason.is_none(), "reason": reason});
    let entry = |id: &str, installed: bool, title: &str, launch: Value, attach: Value| {
        json!({
            "language": id, "package": "casebook", "installed": installed,
            "description": format!("Debugs {title}"), "modes": {"launch": launch, "attach": attach},
        })
    };

    let (mut available, mut languages) = (Vec::new(), Vec::new());
    for language in offered(request.options) {
        let found = request.debugger.toolchain(language.id, language.runtime(None)).await;
        let reason = found.err().map(|error| error.to_string());
        let attaches = language.can_attach(request.debugger);
        let refusal = (!attaches).then_some("it can only launch");
        let (launch, attach) = (mode(true, reason.as_deref()), mode(attaches, refusal));
        available.push(entry(language.id, true, language.title, launch, attach));
        languages.push(json!({
            "id": language.id, "displayName": language.title, "version": env!("CARGO_PKG_VERSION"),
            "requiresExecutable": language.id != "mock", "defaultExecutable": language.executable,
        }));
    }
    for (id, title) in UNSUPPORTED.into_iter().filter(|(id, _)| request.options.allows(id)) {
        let absent = mode(false, Some(&format!("casebook has no debugger for {title}")));
        available.push(entry(id, false, title, absent.clone(), absent));
    }
    json!({
        "installed": ids(request.options), "available": available, "count": languages.len(),
        "languages": languages,
    })
}
