//! The reference page, made from the definitions of the tools, the commands and the settings.

use std::fmt::Write;

use clap::{Arg, ArgAction, Command};
use serde_json::Value;

use crate::config::{Options, variable_for};
use crate::flags;
use crate::schema::{self, choices, description, kind, properties};
use crate::tool::Definition;

const OPENING: &str = "# Reference

<!-- Generated. To update it: cargo run -- reference > docs/reference.md -->

[Global flags](#global-flags) · [Tools](#tools) · [Other commands](#other-commands) · [Settings](#settings) ·
[Environment](#environment)

`*` marks what is required. [The command line](terminal.md) has the exit codes.

## Global flags

Every command takes these, before or after its name. `--help` describes any command, and `casebook --version` gives the
version.
";

const TOOLS: &str = "
## Tools

Each is an MCP tool and a subcommand. On the command line, repeat a flag for a list, and write an object as one
`NAME=VALUE` for each member. A boolean flag stands alone, or takes `=false`. A breakpoint's `--if`, `--hit` and `--log`
follow it. An argument that is shown in capitals needs no flag, but also has one of its name, as in `--program app.py`.
";

const SETTINGS: &str = "
## Settings

The first of these that gives a value wins: a flag, the environment, `.casebook/config.toml` in the project, the user's
`config.toml`. [Sessions](sessions.md#where-things-are) says where that is.

| Setting | Variable | Meaning |
|---|---|---|
";

const ENVIRONMENT: &str = "
## Environment

Besides the variable of each setting, casebook reads these. An empty one counts as unset.

| Variable | Meaning |
|---|---|
| `CASEBOOK_HOME` | The state folder. Default: `$XDG_DATA_HOME/casebook`, else `~/.local/share/casebook`. |
| `CASEBOOK_PROJECT` | The project, unless `--project` is given |
| `CASEBOOK_WORKSPACE`, else `CLAUDE_PROJECT_DIR` | The folder that the host has open, from which [the project is found](sessions.md#where-things-are) |
| `CASEBOOK_SESSION` | The session of a command that names none. A server ignores it. |
| `CASEBOOK_LOG` | Log to standard error at this level: `error`, `warn`, `info` or `debug`. The log holds no arguments and no values. |
| `CASEBOOK_TOKEN` | The bearer token of `serve --http`. Default: the file `token` in the state folder, made on first need. |
| `CLAUDE_CODE_SESSION_ID` | The agent's id, until its [hooks](recovery.md#one-conversation-one-session) give the server another |
| `CODEX_SANDBOX`, `CODEX_SANDBOX_NETWORK_DISABLED`, `SANDBOX_RUNTIME`, `CURSOR_SANDBOX`, or `SANDBOX` with `GEMINI_CLI` | The command runs in a host's sandbox, which [an error names](hosts.md#approval) if it is in the way |
| `NO_COLOR`, `TERM` | Any `NO_COLOR` turns colour off, and `TERM=dumb` the spinner too. |
| `BROWSER` | What `report --open` runs |

Other programs' variables are described with [PostgreSQL](storage.md#postgresql), the [languages](languages.md), the
[hosts](hosts.md#files) and [mcp-debugger](switching.md#from-mcp-debugger).

casebook sets `CASEBOOK_OUTPUT`, `CASEBOOK_OUTPUT_NAME`, `CASEBOOK_ARG_NAME`, `CASEBOOK_RUN` and `CASEBOOK_STEP` for a
[gate's command](chains.md#commands), and marks the processes that it starts with a `CASEBOOK_TREE_…` variable. A
watched program may also get `CASEBOOK_COPY`, `CASEBOOK_COVERAGE`, `CASEBOOK_HOOK`, `CASEBOOK_ONLY_TESTS`,
`CASEBOOK_RUNNER`, `CASEBOOK_TEST`,
`CASEBOOK_TEST_FILE`, `CASEBOOK_TEST_FILES`, `CASEBOOK_TEST_NAME`, `CASEBOOK_TEST_PATH`, `CASEBOOK_TEST_ROOT` and `CASEBOOK_VITEST`, which are
for casebook's own scripts. In a target's `env`, `CASEBOOK_RUN_REPR=1` turns `run_repr` on for that target alone, and
`CASEBOOK_NODE_ERRORS=0` stops the [listening for throws](languages.md#what-watching-costs) in Node.
`CASEBOOK_RANDOM_SEED` and `CASEBOOK_THREAD_SWITCHES` [fix what varies between runs](why.md#a-test-that-comes-and-goes).
";

pub(crate) fn page(tools: &[Definition], mut root: Command) -> String {
    root = root.disable_help_subcommand(true);
    // This gives each subcommand its full name, and each argument its count of values.
    root.build();
    let tool_for =
        |command: &Command| tools.iter().find(|tool| tool.about.name == command.get_name());

    let mut page = OPENING.to_owned();
    argument_table(&mut page, root.get_arguments().filter(|arg| arg.is_global_set()));
    page += TOOLS;
    for command in root.get_subcommands() {
        if let Some(tool) = tool_for(command) {
            tool_section(&mut page, tool, command);
        }
    }
    page += "\n## Other commands\n";
    for command in visible_subcommands(&root) {
        match tool_for(command) {
            Some(_) => visible_subcommands(command).for_each(|own| command_section(&mut page, own)),
            None => command_section(&mut page, command),
        }
    }
    page += SETTINGS;
    for (name, own) in properties(&schema::of::<Options>()) {
        row(&mut page, &[&code(name), &code(&variable_for(name)), description(own)]);
    }
    page + ENVIRONMENT
}

fn tool_section(page: &mut String, tool: &Definition, command: &Command) {
    heading(page, command, tool.about.description);
    let set = tool.about.set.map_or_else(|| "offered with any of casebook's own".to_owned(), code);
    let _ = writeln!(page, "\nSet for `serve --tools`: {set}");
    *page += "\n| Argument | Command line | Type | Meaning |\n|---|---|---|---|\n";
    tool_rows(page, command, None, &tool.schema);
    examples(page, command);
}

/// The rows of a tool's arguments, or of the members of the objects in its list `list`.
fn tool_rows(page: &mut String, command: &Command, list: Option<&str>, schema: &Value) {
    for (name, own) in properties(schema) {
        let is_required =
            schema["required"].as_array().is_some_and(|all| all.iter().any(|one| one == name));
        let path = list.map_or_else(|| name.to_owned(), |list| format!("{list}[].{name}"));
        let typed = match (flags::find(command, list, name), list) {
            (Some(arg), _) => names(arg).join(", "),
            (None, Some(list)) => format!("the value of {}", code(&format!("--{list}"))),
            (None, None) => String::new(),
        };
        let form = match (choices(own), kind(own)) {
            (_, "array") => format!("list of {}s", kind(&own["items"])),
            (choices, _) if !choices.is_empty() => format!("`{}`", choices.join("`, `")),
            (_, kind) => kind.to_owned(),
        };
        row(page, &[&(code(&path) + star(is_required)), &typed, &form, description(own)]);
        tool_rows(page, command, Some(name), &own["items"]);
    }
}

fn command_section(page: &mut String, command: &Command) {
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    heading(page, command, &format!("{about}."));
    let own = command.get_arguments().filter(|arg| {
        !arg.is_global_set() && !arg.is_hide_set() && !matches!(arg.get_action(), ArgAction::Help)
    });
    argument_table(page, own);
    examples(page, command);
    visible_subcommands(command).for_each(|own| command_section(page, own));
}

fn argument_table<'a>(page: &mut String, arguments: impl Iterator<Item = &'a Arg>) {
    let mut arguments: Vec<_> = arguments.collect();
    arguments.sort_by_key(|arg| !arg.is_positional());
    if !arguments.is_empty() {
        *page += "\n| Argument | Meaning | Default |\n|---|---|---|\n";
    }
    for arg in arguments {
        let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
        // A default that is worked out later is written in the help, in the form that clap uses.
        let (meaning, told) = help.split_once(" [default: ").unwrap_or((&help, ""));
        let default = match arg.get_default_values() {
            [value] if arg.get_action().takes_values() => code(&value.to_string_lossy()),
            _ => told.trim_end_matches(']').to_owned(),
        };
        let choices: Vec<_> =
            arg.get_possible_values().iter().map(|value| code(value.get_name())).collect();
        let meaning = match choices.join(", ") {
            choices if choices.is_empty() => meaning.to_owned(),
            choices => format!("{meaning}: {choices}"),
        };
        let typed = match (arg.is_positional(), arg.get_short()) {
            (true, _) => names(arg).concat(),
            (false, Some(letter)) => format!("`-{letter}`, `{arg}`"),
            (false, None) => format!("`{arg}`"),
        };
        row(page, &[&(typed + star(arg.is_required_set())), &meaning, &default]);
    }
}

/// Each way to give an argument, without its value.
fn names(arg: &Arg) -> Vec<String> {
    if arg.is_positional() {
        let name = arg.get_value_names().unwrap_or_default().join(" ");
        return vec![code(&if arg.is_last_set() { format!("-- {name}") } else { name })];
    }
    let long = arg.get_long_and_visible_aliases().unwrap_or_default();
    let long = long.iter().map(|name| format!("`--{name}`"));
    long.chain(arg.get_short().map(|letter| format!("`-{letter}`"))).collect()
}

fn heading(page: &mut String, command: &Command, about: &str) {
    let name = command.get_bin_name().unwrap_or_default().trim_start_matches("casebook ");
    let usage = command.clone().render_usage().to_string();
    let usage = usage.trim_start_matches("Usage: ");
    let _ = write!(page, "\n### `{name}`\n\n{about}\n\nUsage: `{usage}`\n");
}

/// A command's help ends with a title, and then an example on each line.
fn examples(page: &mut String, command: &Command) {
    let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let lines: Vec<_> = help.lines().skip(1).map(str::trim).collect();
    if !lines.is_empty() {
        let _ = write!(page, "\n```sh\n{}\n```\n", lines.join("\n"));
    }
}

fn visible_subcommands(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|own| !own.is_hide_set())
}

fn row(page: &mut String, cells: &[&str]) {
    let cells: Vec<_> = cells.iter().map(|cell| cell.replace('|', "\\|")).collect();
    let _ = writeln!(page, "| {} |", cells.join(" | "));
}

fn code(text: &str) -> String {
    format!("`{text}`")
}

fn star(is_required: bool) -> &'static str {
    if is_required { "*" } else { "" }
}
