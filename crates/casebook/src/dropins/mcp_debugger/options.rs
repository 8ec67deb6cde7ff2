//! The peer's environment variables.

use std::path::PathBuf;

use crate::config::var;

/// The ways to say where a breakpoint goes. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Addressing {
    Line,
    Assert,
    Content,
}

pub(super) struct Options {
    pub(super) addressing: Addressing,
    /// Variables are given only by name.
    pub(super) needs_names: bool,
    pub(super) masks: bool,
    pub(super) max_value_chars: usize,
    pub(super) max_variables: usize,
    pub(super) max_total_chars: usize,
    /// Where paths start, in a container.
    pub(super) workspace: Option<PathBuf>,
    disabled: Vec<String>,
}

impl Options {
    pub(super) fn from_environment() -> Self {
        let limit = |name: &str, default: usize| {
            word(name).parse().ok().filter(|limit| *limit > 0).unwrap_or(default)
        };
        let disabled = word("DEBUG_MCP_DISABLE_LANGUAGES");
        Self {
            addressing: match word("DEBUG_MCP_BP_ADDRESSING").as_str() {
                "line" => Addressing::Line,
                "assert" => Addressing::Assert,
                _ => Addressing::Content,
            },
            needs_names: word("DEBUG_MCP_VARIABLE_ACCESS") == "explicit",
            masks: !is_on("DEBUG_MCP_NO_REDACT"),
            max_value_chars: limit("DEBUG_MCP_MAX_VARIABLE_VALUE_CHARS", 1024),
            max_variables: limit("DEBUG_MCP_MAX_VARIABLES", 300),
            max_total_chars: limit("DEBUG_MCP_MAX_VARIABLES_TOTAL_CHARS", 256 << 10),
            workspace: var("MCP_WORKSPACE_ROOT").filter(|_| is_on("MCP_CONTAINER")).map(Into::into),
            disabled: disabled.split(',').map(|language| language.trim().to_owned()).collect(),
        }
    }

    pub(super) fn allows(&self, language: &str) -> bool {
        self.disabled.iter().all(|disabled| disabled != language)
    }

    /// The parameters of `set_breakpoint` that the addressing rules out.
    pub(super) fn withdrawn_parameters(&self) -> &'static [&'static str] {
        match self.addressing {
            Addressing::Content => &[],
            Addressing::Assert => &["statement", "nearLine", "function"],
            Addressing::Line => &["statement", "nearLine", "function", "expectedContent"],
        }
    }
}

pub(super) fn is_on(name: &str) -> bool {
    matches!(word(name).as_str(), "1" | "true")
}

fn word(name: &str) -> String {
    var(name).unwrap_or_default().trim().to_lowercase()
}
