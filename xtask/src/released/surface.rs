//! What a binary offers, as one line for each tool, argument, flag, setting and key of a result.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde_json::{Value, json};

use crate::rig::{PATIENCE, Rig, Server, Site};

const SETS: &str = "debug,thoughts,chains,recovery,mcp-debugger,sequential-thinking,prompt-engine";
/// One call to a line, as a tool's name and its arguments.
const CALLS: &str = include_str!("../../released/calls.txt");
const FILES: [(&str, &str); 4] = [
    ("cart.py", include_str!("../../../crates/casebook/tests/stores/shop/cart.py")),
    ("crash.py", "def look(table):\n    return table['voucher']\n\n\nlook({'coupon': [1]})\n"),
    ("hang.py", "import time\nwhile True:\n    time.sleep(0.01)\n"),
    (
        "test_cart.py",
        "import unittest\n\n\nclass Cart(unittest.TestCase):\n    def test_sum(self):\n        total = 3\n        self.assertEqual(total, 4)\n",
    ),
];
const COMMANDS: [&str; 5] = [
    "chain stats",
    "gc --dry-run",
    "export -o case.jsonl",
    "report -o case.html",
    "sessions stats",
];

pub(super) fn of(rig: &Rig) -> Result<BTreeSet<String>> {
    let (site, mut facts) = (rig.site(None)?, BTreeSet::new());
    for (name, text) in FILES {
        fs::write(site.project.join(name), text)?;
    }
    add_tools(&site, &mut facts)?;
    add_flags(&site, &[], &mut facts)?;
    let reference = printed(&site, &["reference"])?;
    let settings = Regex::new(r"(?m)^\| `(\w+)` \| `(CASEBOOK_\w+)`")?;
    facts.extend(
        settings.captures_iter(&reference).map(|it| format!("setting {} {}", &it[1], &it[2])),
    );

    let mut server = site.serve()?;
    for (number, line) in (1..).zip(CALLS.lines()) {
        let (tool, arguments) = line.split_once(' ').context("a call has no arguments")?;
        let result = server.call(tool, &serde_json::from_str(arguments)?).context(line)?;
        add_keys(&format!("result {number:02} {tool} "), &result, &mut facts);
    }
    for command in COMMANDS {
        let words = Vec::from_iter(command.split(' ').chain(["--json"]));
        let result = serde_json::from_str(&printed(&site, &words)?).context(command)?;
        add_keys(&format!("result of {command} "), &result, &mut facts);
    }
    Ok(facts)
}

fn add_tools(site: &Site, facts: &mut BTreeSet<String>) -> Result<()> {
    let server = Server::start(site.command(&["serve", "--tools", SETS]))?;
    server.send(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).to_string())?;
    let list = server.receive(PATIENCE)?.context("no list of tools")?;
    for tool in list["result"]["tools"].as_array().context("no list of tools")? {
        let name = tool["name"].as_str().unwrap_or_default();
        add_schema(&format!("tool {name} "), &tool["inputSchema"], facts);
    }
    Ok(())
}

fn add_schema(path: &str, schema: &Value, facts: &mut BTreeSet<String>) {
    facts.insert(format!("{path}: {}", schema["type"].as_str().unwrap_or("any")));
    let choices = schema["enum"].as_array().into_iter().flatten();
    facts.extend(choices.map(|choice| format!("{path} = {choice}")));
    if let Some(items) = schema.get("items") {
        add_schema(&format!("{path}[]"), items, facts);
    }
    for (name, member) in schema["properties"].as_object().into_iter().flatten() {
        let mut required = schema["required"].as_array().into_iter().flatten();
        if !required.any(|one| one == name) {
            facts.insert(format!("{path}.{name} is optional"));
        }
        add_schema(&format!("{path}.{name}"), member, facts);
    }
}

fn add_flags(site: &Site, command: &[&str], facts: &mut BTreeSet<String>) -> Result<()> {
    let help = printed(site, &[command, &["--help"]].concat())?;
    let name = [&["casebook"], command].concat().join(" ");
    for flags in Regex::new(r"(?m)^ {2,6}(?:(-\w), )?(--[\w-]+)")?.captures_iter(&help) {
        facts
            .extend(flags.iter().skip(1).flatten().map(|flag| format!("{name} {}", flag.as_str())));
    }
    let listed = help.split("Commands:\n").nth(1).and_then(|rest| rest.split("\n\n").next());
    for found in Regex::new(r"(?m)^  (\w[\w-]*)")?.captures_iter(listed.unwrap_or_default()) {
        if &found[1] != "help" {
            add_flags(site, &[command, &[&found[1]]].concat(), facts)?;
        }
    }
    Ok(())
}

fn add_keys(path: &str, value: &Value, facts: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Null => return,
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(items) => {
            items.iter().for_each(|item| add_keys(&format!("{path}[]"), item, facts));
            "array"
        }
        Value::Object(members) => {
            members.iter().for_each(|(name, it)| add_keys(&format!("{path}.{name}"), it, facts));
            "object"
        }
    };
    facts.insert(format!("{path}: {kind}"));
}

fn printed(site: &Site, arguments: &[&str]) -> Result<String> {
    let output = site.command(arguments).output()?;
    ensure!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
