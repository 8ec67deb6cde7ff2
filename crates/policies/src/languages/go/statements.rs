//! Where Go's statements are, in source and in machine code.

use std::collections::BTreeSet;

use syntax_tree::tree_sitter::Node;
use syntax_tree::{parse, text_of, walk};

use super::loops;
use crate::Statement;

/// Each costs a breakpoint, and a stop at every pass.
const MAX_OTHER_LINES: usize = 50;

const FUNCTIONS: [&str; 3] = ["function_declaration", "method_declaration", "func_literal"];

/// The statement that the start of `line` is part of. One that has a block ends where that opens.
pub(super) fn at(lines: &[String], line: u32) -> Option<Statement> {
    let text = lines.join("\n");
    let tree = parse(tree_sitter_go::LANGUAGE, &text)?;
    let row = (line as usize).checked_sub(1)?;
    let column = lines.get(row)?.bytes().position(|byte| !byte.is_ascii_whitespace())?;
    let byte = lines[..row].iter().map(|line| line.len() + 1).sum::<usize>() + column;
    let (mut found, mut entries) = (None, Vec::new());
    walk(&tree, |node, ancestors| {
        if FUNCTIONS.contains(&node.kind()) && node.start_position().row == row {
            entries.push(unset_on_entry(node, ancestors, &text));
        }
        let is_wanted = match ancestors.last() {
            Some(parent) if parent.kind() == "statement_list" => node.byte_range().contains(&byte),
            Some(parent) if parent.kind() == "labeled_statement" => {
                node.kind().ends_with("_statement")
                    && parent.byte_range().contains(&byte)
                    && node.start_position().row <= row
            }
            _ => false,
        };
        if is_wanted {
            found = Some((node, ancestors.to_vec()));
        }
        (node.start_position().row..=node.end_position().row).contains(&row)
    });
    let is_jumped_to = found.as_ref().is_some_and(|(_, ancestors)| {
        ancestors.last().is_some_and(|parent| parent.kind() == "labeled_statement")
            || loops::starts_round(row, ancestors, &text)
    });
    let own = found.map(|(node, ancestors)| describe(node, &ancestors, &text));
    let statement = own.filter(|one| line <= one.last).unwrap_or(Statement::of(line, line));
    Some(Statement { unset_on_entry: entries, is_jumped_to, ..statement })
}

/// Delve stops in a function before its results are zeroed and a closure's variables are loaded.
fn unset_on_entry(function: Node<'_>, ancestors: &[Node<'_>], text: &str) -> (usize, Vec<String>) {
    let declared = |field: &str| {
        let mut names = Vec::new();
        if let Some(list) = function.child_by_field_name(field) {
            for one in list.named_children(&mut list.walk()) {
                for name in one.children_by_field_name("name", &mut list.walk()) {
                    names.push(text_of(name, text).to_owned());
                }
            }
        }
        names
    };
    let mut unset = declared("result");
    if let Some(outer) = ancestors.iter().find(|one| FUNCTIONS.contains(&one.kind())) {
        let before = words(text.get(outer.start_byte()..function.start_byte()).unwrap_or_default());
        let (used, parameters) = (words(text_of(function, text)), declared("parameters"));
        let captured = used.intersection(&before).map(|name| (*name).to_owned());
        unset.extend(captured.filter(|name| !parameters.contains(name) && !is_predeclared(name)));
    }
    let closures = ancestors.iter().chain([&function]).filter(|one| one.kind() == "func_literal");
    (closures.count(), unset)
}

fn words(text: &str) -> BTreeSet<&str> {
    let all = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    all.filter(|word| word.starts_with(|letter: char| !letter.is_ascii_digit())).collect()
}

fn is_predeclared(name: &str) -> bool {
    matches!(name, "nil" | "true" | "false" | "len" | "cap" | "int" | "string" | "float64")
}

fn describe(node: Node<'_>, ancestors: &[Node<'_>], text: &str) -> Statement {
    let number = |row: usize| u32::try_from(row + 1).unwrap_or(u32::MAX);
    let first = number(node.start_position().row);
    let mut statement = Statement::of(first, number(node.end_position().row));
    // These two are compiled into a closure that has their line.
    let mut has_closure = matches!(node.kind(), "defer_statement" | "go_statement");
    let (mut lines, mut pending) = (BTreeSet::new(), vec![node]);
    while let Some(part) = pending.pop() {
        let opens_cases = part.kind() == "{" && part.parent() == Some(node);
        if part.kind() == "block" || opens_cases {
            statement.last = number(part.start_position().row);
            break;
        }
        if part.is_named() && part.kind() != "comment" {
            lines.insert(number(part.start_position().row));
        }
        if part.kind() == "func_literal" {
            has_closure = true;
        } else {
            let children: Vec<_> = part.children(&mut part.walk()).collect();
            pending.extend(children.into_iter().rev());
        }
    }
    statement.is_loop = node.kind() == "for_statement" && loops::can_repeat(node, text);
    statement.other_lines = lines.into_iter().skip(1).take(MAX_OTHER_LINES).collect();
    let depth = ancestors.iter().filter(|one| one.kind() == "func_literal").count();
    statement.closure_depth = has_closure.then_some(depth);

    // Delve lists a variable from the line after its name on, even if its statement is still running.
    let function = ancestors.iter().find(|one| FUNCTIONS.contains(&one.kind()));
    let before = function.and_then(|one| text.get(one.start_byte()..node.start_byte()));
    if let Some((names, before)) = node.child_by_field_name("left").zip(before)
        && node.kind() == "short_var_declaration"
        && statement.last > first
    {
        // `:=` may also assign to a variable that has been declared already.
        let is_new = |name: &&str| names.named_child_count() == 1 || !words(before).contains(name);
        let all = text_of(names, text).split(',').map(str::trim);
        statement.unset = all.filter(is_new).map(String::from).collect();
    }
    statement
}

/// How many closures deep a function is, by its name: `main.run.func1.2` is two.
pub(super) fn closure_depth(function: &str) -> usize {
    let is_closure = |part: &&str| {
        let part = part.split("-range").next().unwrap_or(part);
        let stem = part.trim_end_matches(|letter: char| letter.is_ascii_digit());
        stem.len() < part.len() && ["", "func", "deferwrap", "gowrap"].contains(&stem)
    };
    function.rsplit('.').take_while(is_closure).count()
}

/// Where an instruction jumps to, as Delve writes it for x86 and for ARM.
pub(super) fn jump_target(address: u64, instruction: &str) -> Option<u64> {
    let aim = instruction.rsplit(' ').next()?;
    match aim.strip_suffix("(PC)") {
        Some(count) => address.checked_add_signed(count.parse::<i64>().ok()?.checked_mul(4)?),
        None if instruction.starts_with('J') => {
            u64::from_str_radix(aim.trim_start_matches('$').strip_prefix("0x")?, 16).ok()
        }
        None => None,
    }
}
