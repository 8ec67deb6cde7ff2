//! Where each host keeps its servers, hooks and skills.

use std::path::{Path, PathBuf};

use clap::{ValueEnum, builder::PossibleValue};
use etcetera::BaseStrategy;

use crate::config::var;
use crate::failure::{Failure, Outcome};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Host {
    ClaudeCode,
    ClaudeDesktop,
    Codex,
    Cursor,
    VsCode,
    Gemini,
}

pub(super) struct Layout {
    pub(super) server: (PathBuf, ServerFormat),
    pub(super) hooks: Option<(PathBuf, Hooks)>,
    pub(super) skills: Option<PathBuf>,
    /// What the host lacks, and what the user has still to do.
    pub(super) notes: &'static [&'static str],
}

pub(super) enum ServerFormat {
    Json { key: &'static str, is_typed: bool },
    Toml,
}

pub(super) struct Hooks {
    /// Each event, with the tools that it is limited to.
    pub(super) events: &'static [(&'static str, Option<&'static str>)],
    /// Ten seconds, in the host's unit.
    pub(super) timeout: u32,
}

const CLAUDE_TOOLS: Option<&str> = Some("*");
const CLAUDE_HOOKS: Hooks = Hooks {
    events: &[
        ("SessionStart", None),
        ("UserPromptSubmit", None),
        ("PostToolUse", CLAUDE_TOOLS),
        ("PostToolUseFailure", CLAUDE_TOOLS),
        ("PreCompact", None),
    ],
    timeout: 10,
};
// Codex has no event for a failed tool, so a failure could be recorded as a success.
const CODEX_HOOKS: Hooks = Hooks {
    events: &[("SessionStart", None), ("UserPromptSubmit", None), ("PreCompact", None)],
    timeout: 10,
};
const GEMINI_HOOKS: Hooks = Hooks {
    events: &[
        ("SessionStart", None),
        ("BeforeAgent", None),
        ("AfterTool", Some(".*")),
        ("PreCompress", None),
    ],
    timeout: 10_000,
};
const NO_HOOKS: &str = "casebook has no hooks for this host, so the agent calls `resume` itself";

impl ValueEnum for Host {
    fn value_variants<'a>() -> &'a [Self] {
        use Host::{ClaudeCode, ClaudeDesktop, Codex, Cursor, Gemini, VsCode};
        &[ClaudeCode, ClaudeDesktop, Codex, Cursor, VsCode, Gemini]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(match self {
            Self::ClaudeCode => "claude-code",
            Self::ClaudeDesktop => "claude-desktop",
            Self::Codex => "codex",
            Self::Cursor => "cursor",
            Self::VsCode => "vscode",
            Self::Gemini => "gemini",
        }))
    }
}

impl Host {
    pub(super) fn layout(self, project: &Path, for_user: bool) -> Outcome<Layout> {
        let base = if for_user { user_folders()?.0 } else { project.to_owned() };
        let moved = |variable| var(variable).filter(|_| for_user).map(PathBuf::from);
        let usual = ServerFormat::Json { key: "mcpServers", is_typed: false };
        Ok(match self {
            Self::ClaudeCode => {
                let moved = moved("CLAUDE_CONFIG_DIR");
                let file = if for_user { ".claude.json" } else { ".mcp.json" };
                let server = moved.as_ref().unwrap_or(&base).join(file);
                let folder = moved.unwrap_or(base.join(".claude"));
                Layout {
                    server: (server, usual),
                    hooks: Some((folder.join("settings.json"), CLAUDE_HOOKS)),
                    skills: Some(folder.join("skills")),
                    notes: &["restart Claude Code, and approve the server if it asks"],
                }
            }
            Self::ClaudeDesktop => Layout {
                server: (user_folders()?.1.join("Claude/claude_desktop_config.json"), usual),
                hooks: None,
                skills: None,
                notes: &[
                    "Claude Desktop has no project file, no hooks and no folder for skills",
                    "restart it; it serves this project until you run setup in another",
                ],
            },
            Self::Codex => {
                let folder = moved("CODEX_HOME").unwrap_or(base.join(".codex"));
                Layout {
                    server: (folder.join("config.toml"), ServerFormat::Toml),
                    hooks: Some((folder.join("hooks.json"), CODEX_HOOKS)),
                    skills: Some(base.join(".agents/skills")),
                    notes: &[
                        "Codex reads a project's files only once you trust the project",
                        "its hooks may need switching on, and do not record edits or commands",
                    ],
                }
            }
            Self::Cursor => Layout {
                server: (base.join(".cursor/mcp.json"), usual),
                hooks: None,
                skills: Some(base.join(".cursor/skills")),
                notes: &[NO_HOOKS],
            },
            Self::VsCode => {
                let (folder, skills) = match for_user {
                    true => (user_folders()?.1.join("Code/User"), ".copilot/skills"),
                    false => (base.join(".vscode"), ".github/skills"),
                };
                let format = ServerFormat::Json { key: "servers", is_typed: true };
                Layout {
                    server: (folder.join("mcp.json"), format),
                    hooks: None,
                    skills: Some(base.join(skills)),
                    notes: &[NO_HOOKS],
                }
            }
            Self::Gemini => Layout {
                server: (base.join(".gemini/settings.json"), usual),
                hooks: Some((base.join(".gemini/settings.json"), GEMINI_HOOKS)),
                skills: Some(base.join(".gemini/skills")),
                notes: &["Gemini CLI has no hook after a compression; the agent calls `resume`"],
            },
        })
    }
}

/// The home folder, and the one in which desktop applications keep their settings.
fn user_folders() -> Outcome<(PathBuf, PathBuf)> {
    let platform = etcetera::choose_base_strategy()
        .map_err(|_| Failure::new("cannot find the home folder; set HOME"))?;
    let home = platform.home_dir().to_owned();
    let applications = match cfg!(target_os = "macos") {
        true => home.join("Library/Application Support"),
        false => platform.config_dir(),
    };
    Ok((home, applications))
}
