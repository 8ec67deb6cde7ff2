//! The reference page, made from the definitions of the tools and settings.

use std::fmt::Write;

use serde_json::Value;

use crate::config::{Options, variable_for};
use crate::schema::{self, choices, description, kind, properties};
use crate::tool::Definition;

const OPENING: &str = "# Reference

<!-- Generated. To update it: cargo run -- reference > docs/reference.md -->

Each tool is an MCP tool and a subcommand, and `casebook call TOOL 'JSON'` runs any of them. On the
command line an argument is a flag, with `-` for `_`; repeat the flag for a list. `*` marks what is
required.
";

const SETTINGS: &str = "
## Settings

The first of these that gives a value wins: a flag, the environment, `.casebook/config.toml` in the
project, the user's `config.toml`.

| Setting | Variable | Meaning |
|---|---|---|
";

pub(crate) fn page(tools: &[Definition]) -> String {
    let mut page = OPENING.to_owned();
    for Definition { about, schema, .. } in tools {
        let _ = write!(page, "\n## `{}`\n\n{}\n\n", about.name, about.description);
        page += "| Argument | Type | Meaning |\n|---|---|---|\n";
        rows(&mut page, "", schema);
        page += "\n```sh\n";
        page.extend(about.examples.iter().map(|example| format!("casebook {example}\n")));
        page += "```\n";
    }
    page += SETTINGS;
    for (name, own) in properties(&schema::of::<Options>()) {
        let _ = writeln!(page, "| `{name}` | `{}` | {} |", variable_for(name), description(own));
    }
    page
}

fn rows(page: &mut String, prefix: &str, schema: &Value) {
    for (name, own) in properties(schema) {
        let is_required =
            schema["required"].as_array().is_some_and(|all| all.iter().any(|one| one == name));
        let form = match (choices(own), kind(own)) {
            (_, "array") => format!("list of {}s", kind(&own["items"])),
            (choices, _) if !choices.is_empty() => format!("`{}`", choices.join("`, `")),
            (_, kind) => kind.to_owned(),
        };
        let (star, meaning) =
            (if is_required { "*" } else { "" }, description(own).replace('|', "\\|"));
        let _ = writeln!(page, "| `{prefix}{name}`{star} | {form} | {meaning} |");
        rows(page, &format!("{name}[]."), &own["items"]);
    }
}
