//! A tool as a subcommand: flags from its schema, and arguments from those flags.

use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Map, Value, json};

use crate::arguments;
use crate::failure::{Failure, Outcome};
use crate::schema::{choices, description, kind, properties};
use crate::tool::Definition;

pub(crate) fn subcommand(tool: &Definition) -> Command {
    let about = &tool.about;
    let summary = about.description.split(". ").next().unwrap_or(about.description);
    let examples: String =
        about.examples.iter().map(|line| format!("\n  casebook {line}")).collect();
    let mut command = Command::new(about.name)
        .about(summary.trim_end_matches('.'))
        .long_about(about.description)
        .after_help(format!("Examples:{examples}"));
    for name in about.positional {
        let schema = &tool.schema["properties"][name];
        let many = if kind(schema) == "array" { ArgAction::Append } else { ArgAction::Set };
        command = command.arg(bare(name, schema).action(many));
    }
    if let Some(name) = about.trailing {
        command = command
            .arg(bare(name, &tool.schema["properties"][name]).action(ArgAction::Append).last(true));
    }
    for (name, schema) in properties(&tool.schema) {
        let is_bare = about.positional.contains(&name) || about.trailing == Some(name);
        let mut arg = flag(name, name, schema).hide(is_bare);
        for (alias, _) in about.aliases.iter().filter(|(_, argument)| *argument == name) {
            arg = match alias.parse::<char>() {
                Ok(letter) => arg.short(letter),
                Err(_) => arg.visible_alias(alias),
            };
        }
        command = command.arg(arg);
        for (member, own) in optional_members(schema) {
            let help = format!("For the {} before it. {}", singular(name), description(own));
            command = command.arg(
                flag(&member_id(name, member), member, own).action(ArgAction::Append).help(help),
            );
        }
    }
    command
}

pub(crate) fn arguments(tool: &Definition, matches: &ArgMatches) -> Outcome<Value> {
    let mut arguments = Map::new();
    for (name, schema) in properties(&tool.schema) {
        let mut given = values(matches, &bare_id(name));
        given.extend(values(matches, name));
        given.sort_by_key(|(position, _)| *position);
        for (member, _) in optional_members(schema) {
            for (position, value) in values(matches, &member_id(name, member)) {
                let owner = given
                    .iter()
                    .rposition(|(at, _)| *at < position)
                    .or((given.len() == 1).then_some(0));
                let (_, item) = owner.and_then(|index| given.get_mut(index)).ok_or_else(|| {
                    Failure::new(format!("--{member} must follow the --{name} that it is for"))
                })?;
                *item = arguments::fit(&schema["items"], item.take(), name)?;
                item[member] = value;
            }
        }
        let mut given = given.into_iter().map(|(_, value)| value);
        let value = match kind(schema) {
            "array" | "object" if given.len() > 0 => Some(given.collect()),
            _ => given.next_back(),
        };
        arguments.extend(value.map(|value| (name.to_owned(), value)));
    }
    Ok(arguments.into())
}

/// How `command` shows the argument `name`, or that member of the objects in the list `list`.
pub(crate) fn find<'a>(command: &'a Command, list: Option<&str>, name: &str) -> Option<&'a Arg> {
    let ids = match list {
        Some(list) => vec![member_id(list, name)],
        None => vec![bare_id(name), name.to_owned()],
    };
    command
        .get_arguments()
        .find(|arg| ids.iter().any(|id| arg.get_id() == id.as_str()) && !arg.is_hide_set())
}

fn bare(name: &str, schema: &Value) -> Arg {
    Arg::new(bare_id(name)).value_name(name.to_uppercase()).help(help(schema))
}

fn flag(id: &str, name: &str, schema: &Value) -> Arg {
    let arg = Arg::new(id.to_owned()).long(name.replace('_', "-")).help(help(schema));
    let arg = if name.contains('_') { arg.alias(name.to_owned()) } else { arg };
    match kind(schema) {
        "boolean" => arg
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
            .value_name("BOOL"),
        "array" => arg
            .action(ArgAction::Append)
            .allow_hyphen_values(true)
            .value_name(singular(name).to_uppercase()),
        "object" => arg.action(ArgAction::Append).value_name("NAME=VALUE"),
        "integer" => arg.allow_negative_numbers(true).value_name("N"),
        _ => arg.allow_hyphen_values(true).value_name(name.to_uppercase()),
    }
}

fn help(schema: &Value) -> String {
    match choices(schema).join(", ") {
        choices if choices.is_empty() => description(schema).to_owned(),
        choices => format!("{} [{choices}]", description(schema)),
    }
}

/// In a list of objects, such as breakpoints, each optional member has a flag of its own.
fn optional_members(schema: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let item = &schema["items"];
    let is_required =
        |name: &str| item["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
    properties(item).filter(move |(name, _)| !is_required(name))
}

/// The values of an argument, each with its position on the command line.
fn values(matches: &ArgMatches, id: &str) -> Vec<(usize, Value)> {
    let Ok(Some(values)) = matches.try_get_many::<String>(id) else { return Vec::new() };
    matches.indices_of(id).into_iter().flatten().zip(values.map(|value| json!(value))).collect()
}

fn singular(name: &str) -> &str {
    if name == "add" { "breakpoint" } else { name.trim_end_matches('s') }
}

fn bare_id(name: &str) -> String {
    format!("bare {name}")
}

fn member_id(name: &str, member: &str) -> String {
    format!("{name}.{member}")
}
