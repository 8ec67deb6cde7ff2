//! Where each host keeps its servers, hooks and skills, and what it leaves to the user.

use std::path::{Path, PathBuf};

use clap::{ValueEnum, builder::PossibleValue};
use etcetera::BaseStrategy;

use super::hooks::{self, Hooks};
use super::json_entries::Entry;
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
    Opencode,
}

pub(super) struct Layout {
    pub(super) server: (PathBuf, ServerFormat),
    pub(super) hooks: Option<(PathBuf, Hooks)>,
    pub(super) skills: Option<PathBuf>,
    /// What the host lacks, or what has not been tried in it.
    pub(super) notes: &'static [&'static str],
    /// What the user has still to do. Trust and approval are theirs to give.
    pub(super) todo: Vec<String>,
}

pub(super) enum ServerFormat {
    Json(Entry),
    Toml,
}

const UNTRIED: &str = "this set-up follows the host's documentation, and has not been tried in it";

impl ValueEnum for Host {
    fn value_variants<'a>() -> &'a [Self] {
        use Host::{ClaudeCode, ClaudeDesktop, Codex, Cursor, Gemini, Opencode, VsCode};
        &[ClaudeCode, ClaudeDesktop, Codex, Cursor, VsCode, Gemini, Opencode]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()))
    }
}

impl Host {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::ClaudeDesktop => "claude-desktop",
            Self::Codex => "codex",
            Self::Cursor => "cursor",
            Self::VsCode => "vscode",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
        }
    }

    pub(super) fn layout(self, project: &Path, for_user: bool) -> Outcome<Layout> {
        let base = if for_user { platform()?.home_dir().to_owned() } else { project.to_owned() };
        let scope = Scope { base, for_user };
        match self {
            Self::ClaudeCode => Ok(scope.claude_code()),
            Self::ClaudeDesktop => claude_desktop(),
            Self::Codex => Ok(scope.codex()),
            Self::Cursor => Ok(scope.cursor()),
            Self::VsCode => scope.vs_code(),
            Self::Gemini => Ok(scope.gemini()),
            Self::Opencode => scope.opencode(),
        }
    }
}

/// The project's files or the user's.
struct Scope {
    base: PathBuf,
    for_user: bool,
}

impl Scope {
    /// Where a variable has moved the user's files to.
    fn moved(&self, variable: &str) -> Option<PathBuf> {
        if self.for_user { var(variable).map(PathBuf::from) } else { None }
    }

    fn claude_code(&self) -> Layout {
        let moved = self.moved("CLAUDE_CONFIG_DIR");
        let file = if self.for_user { ".claude.json" } else { ".mcp.json" };
        let server = moved.as_ref().unwrap_or(&self.base).join(file);
        let folder = moved.unwrap_or(self.base.join(".claude"));
        Layout {
            server: (server, ServerFormat::Json(Entry::USUAL)),
            hooks: Some((folder.join("settings.json"), Hooks::Commands(&hooks::CLAUDE))),
            skills: Some(folder.join("skills")),
            notes: &[],
            todo: steps(&[
                "restart Claude Code, and approve the server if it asks",
                "approve the tools when it asks; `claude -p` needs --allowedTools mcp__casebook",
            ]),
        }
    }

    fn codex(&self) -> Layout {
        let folder = self.moved("CODEX_HOME").unwrap_or(self.base.join(".codex"));
        let config = folder.join("config.toml");
        let mut todo = steps(&[
            "restart Codex, and trust the project if it asks",
            "open /hooks and trust casebook's hooks; until then Codex skips them silently",
        ]);
        todo.push(format!(
            "approve the tools that run programs when it asks; for `codex exec`, which cannot ask, \
             add default_tools_approval_mode = \"approve\" under [mcp_servers.casebook] in {} \
             (the programs then run outside Codex's sandbox)",
            config.display()
        ));
        Layout {
            server: (config, ServerFormat::Toml),
            hooks: Some((folder.join("hooks.json"), Hooks::Commands(&hooks::CODEX))),
            skills: Some(self.base.join(".agents/skills")),
            notes: &[],
            todo,
        }
    }

    fn cursor(&self) -> Layout {
        let folder = self.base.join(".cursor");
        let entry = Entry { names_workspace: self.for_user, ..Entry::USUAL };
        Layout {
            server: (folder.join("mcp.json"), ServerFormat::Json(entry)),
            hooks: Some((folder.join("hooks.json"), Hooks::Commands(&hooks::CURSOR))),
            skills: Some(folder.join("skills")),
            notes: &[UNTRIED],
            todo: steps(&[
                "restart Cursor, trust the workspace, and enable casebook in its MCP settings",
                "approve the tools when it asks",
            ]),
        }
    }

    fn vs_code(&self) -> Outcome<Layout> {
        let (settings, agent) = match self.for_user {
            true => (applications_folder()?.join("Code/User"), self.base.join(".copilot")),
            false => (self.base.join(".vscode"), self.base.join(".github")),
        };
        let entry = Entry {
            key: "servers",
            kind: Some("stdio"),
            names_workspace: self.for_user,
            ..Entry::USUAL
        };
        Ok(Layout {
            server: (settings.join("mcp.json"), ServerFormat::Json(entry)),
            hooks: Some((agent.join("hooks/casebook.json"), Hooks::Commands(&hooks::VS_CODE))),
            skills: Some(agent.join("skills")),
            notes: &[UNTRIED],
            todo: steps(&[
                "reload the window, and trust the workspace and the server when VS Code asks",
                "approve the tools when it asks",
            ]),
        })
    }

    fn gemini(&self) -> Layout {
        let folder = self.moved("GEMINI_CLI_HOME").unwrap_or(self.base.clone()).join(".gemini");
        let settings = folder.join("settings.json");
        let mut todo = steps(&["restart Gemini CLI, and trust the folder if it asks"]);
        todo.push(format!(
            "approve the tools when it asks; for `gemini -p`, which cannot ask, add \"trust\": true \
             to mcpServers.casebook in {}",
            settings.display()
        ));
        Layout {
            server: (settings.clone(), ServerFormat::Json(Entry::USUAL)),
            hooks: Some((settings, Hooks::Commands(&hooks::GEMINI))),
            skills: Some(folder.join("skills")),
            notes: &["Gemini CLI has no hook after a compression; the agent calls `resume`"],
            todo,
        }
    }

    fn opencode(&self) -> Outcome<Layout> {
        let (settings, folder) = if self.for_user {
            let folder = platform()?.config_dir().join("opencode");
            (folder.clone(), folder)
        } else {
            (self.base.clone(), self.base.join(".opencode"))
        };
        let commented = Some(settings.join("opencode.jsonc")).filter(|file| file.exists());
        let file = commented.unwrap_or(settings.join("opencode.json"));
        let entry = Entry { key: "mcp", kind: Some("local"), is_one_list: true, ..Entry::USUAL };
        Ok(Layout {
            server: (file, ServerFormat::Json(entry)),
            hooks: Some((folder.join("plugins/casebook.js"), Hooks::OpencodePlugin)),
            skills: Some(folder.join("skills")),
            notes: &[],
            todo: steps(&["restart opencode"]),
        })
    }
}

fn claude_desktop() -> Outcome<Layout> {
    let file = applications_folder()?.join("Claude/claude_desktop_config.json");
    Ok(Layout {
        server: (file, ServerFormat::Json(Entry::USUAL)),
        hooks: None,
        skills: None,
        notes: &[
            "Claude Desktop has no project file, no hooks and no folder for skills",
            "it serves this project until you run setup in another",
            UNTRIED,
        ],
        todo: steps(&["restart Claude Desktop, and approve the tools when it asks"]),
    })
}

fn steps(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|text| text.to_string()).collect()
}

fn platform() -> Outcome<impl BaseStrategy> {
    etcetera::choose_base_strategy()
        .map_err(|_| Failure::new("cannot find the home folder; set HOME"))
}

/// The folder in which desktop applications keep their settings.
fn applications_folder() -> Outcome<PathBuf> {
    let platform = platform()?;
    Ok(match cfg!(target_os = "macos") {
        true => platform.home_dir().join("Library/Application Support"),
        false => platform.config_dir(),
    })
}
