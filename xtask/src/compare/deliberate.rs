//! The differences that are meant.

use anyhow::{Result, ensure};

use super::difference::Difference;

/// Has a row for each of them.
pub(super) const PAGE: &str = "docs/switching.md";

pub(super) struct Deliberate {
    /// The first cell of its row.
    pub(super) name: &'static str,
    /// Patterns of `PATH: PEER => OURS`, in which `*` stands for any text.
    patterns: &'static [&'static str],
}

pub(super) const DELIBERATE: &[Deliberate] = &[
    Deliberate {
        name: "Server identity",
        patterns: &[
            "*/initialize/serverInfo/*",
            "thinking/initialize/capabilities/*",
            "thinking/initialize/instructions: absent => *",
            r#"*/list_supported_languages/*/package: * => "casebook""#,
            "*/list_supported_languages/languages/*/version: *",
        ],
    },
    Deliberate {
        name: "Schema extras",
        patterns: &[
            "thinking/tools/*/$schema: * => absent",
            "thinking/tools/*/execution: * => absent",
        ],
    },
    Deliberate { name: "The branch `constructor`", patterns: &[r#"thinking/*"constructor"}/*"#] },
    Deliberate { name: "Unknown tool", patterns: &["thinking/unknown tool/*"] },
    Deliberate {
        name: ".NET",
        patterns: &[
            "*/dotnet: * => absent",
            "*/available/dotnet/*",
            "*/list_supported_languages/count: 9 => 8",
        ],
    },
    Deliberate {
        name: "More modes",
        patterns: &[
            "*/available/go/modes/attach/*",
            "*/available/rust/modes/attach/*",
            "*/available/ruby/modes/launch/*",
        ],
    },
    Deliberate {
        name: "False successes",
        patterns: &["*/get_variables of no scope/*", "python/evaluate absent/*"],
    },
    Deliberate {
        name: "Missing expression",
        patterns: &["errors/evaluate_expression without arguments/rpcError/*-32603* => *-32602*"],
    },
    Deliberate {
        name: "Added explanations",
        patterns: &[
            "errors/set_breakpoint line past the end/warning: absent => *",
            "errors/get_scopes before the launch/message: absent => *",
            "errors/get_variables before the launch/message: absent => *",
        ],
    },
    Deliberate {
        name: "Masked source",
        patterns: &["*/content: *hunter2* => *<redacted:sensitive-name>*"],
    },
    Deliberate {
        name: "Pseudo-variables",
        patterns: &[
            "python/items/variables/* variables: * => absent",
            "python/items/variables/len(): * => absent",
            "python/items/count: 5 => 2",
            "go/*/variables/~r0: * => absent",
            "go/get_*variables/count: 5 => 4",
            "go/get_local_variables in the function/count: 2 => 1",
            "javascript/items/variables/length: * => absent",
            "javascript/items/variables/[[Prototype]]*: * => absent",
            "javascript/items/count: 5 => 2",
            "javascript/get_variables/variables/this: * => absent",
        ],
    },
    Deliberate {
        name: "Display hints",
        patterns: &[
            "*/presentationHint: * => absent",
            "*/indexedVariables: * => absent",
            "*/get_scopes/scopes/*/source: * => absent",
            "*/get_scopes/scopes/*line: * => absent",
            "*/get_scopes/scopes/*olumn: * => absent",
            "*/get_scopes/scopes/*/endLine: * => absent",
            "javascript/*/lastStop/description: * => absent",
        ],
    },
    Deliberate {
        name: "Exception details",
        patterns: &[
            "*/lastStop/exceptionInfo/details/*",
            "mock/*/lastStop/text: *",
            r#"go/*/lastStop/text: "\"no stock\"" => "no stock""#,
            r#"go/*/breakMode: "" => "unhandled""#,
            "javascript/*/lastStop/exceptionInfo/description: absent => *",
            r#"javascript/*/exceptionId: "RangeError: no stock" => "RangeError""#,
            r#"javascript/*/breakMode: "all" => "unhandled""#,
            r#"javascript/*/lastStop/text: absent => "no stock""#,
        ],
    },
    Deliberate { name: "Dry run", patterns: &[r#"errors/dry run/data/command: "*" => "*""#] },
    Deliberate {
        name: "Go values",
        patterns: &[r#"go/*: "[]int len: 2, cap: 2, [3,4]" => "[]int [3,4]""#],
    },
    Deliberate {
        name: "Go output and exit code",
        patterns: &[
            "go/get_output/entries/console: * => absent",
            r#"go/get_output/entries/stdout/output: * => "*cart 13 15\n*""#,
            "go/get_output/entries/stderr: absent => *done today*",
            "go/*/exitCode: absent => 3",
        ],
    },
    Deliberate {
        name: "Mock frames",
        patterns: &[
            r#"mock/*/file: *.mock" => "<project>/*"#,
            "mock/*/column: 0 => 1",
            "mock/step_*/context: absent => *",
            "mock/get_scopes/scopes/1: *Globals* => absent",
        ],
    },
    Deliberate {
        name: "JavaScript names",
        patterns: &[
            r#"javascript/*: "global.total" => "total""#,
            r#"javascript/*: "global.fail" => "fail""#,
            r#"javascript/*: "<anonymous>" => "<module>""#,
            r#"javascript/*: "Local: total" => "Locals""#,
            r#"javascript/list_threads/*/name: * => "main""#,
            r#"javascript/get_scopes/scopes/1/name: "Closure" => "Globals""#,
            "javascript/get_scopes/scopes/1/expensive: false => true",
            "javascript/get_scopes/scopes/2: * => absent",
        ],
    },
    Deliberate {
        name: "JavaScript values",
        patterns: &[
            r#"javascript/*: "(2) [3, 4]" => "[ 3, 4 ]""#,
            "javascript/*/variables/result: absent => *<uninitialized>*",
            "javascript/get_local_variables/count: 4 => 5",
            "javascript/get_local_variables/truncation: * => absent",
        ],
    },
    Deliberate {
        name: "JavaScript breakpoints",
        patterns: &[
            "javascript/*/verified: false => true",
            r#"javascript/*/boundFile: absent => "<project>/shop.js""#,
            "javascript/*/boundLine: * => 2",
            "javascript/function breakpoint/warning: * => absent",
            "javascript/logpoint/warning: * => absent",
            "javascript/*/breakpoints/*/message: * => absent",
            "javascript/*/removed/0/message: * => absent",
        ],
    },
    Deliberate {
        name: "JavaScript output",
        patterns: &[
            "javascript/get_output/entries/console: * => absent",
            r#"javascript/get_output/entries/stderr/output: "Debugger attached.*" => "done today\n""#,
        ],
    },
];

impl Deliberate {
    pub(super) fn covers(&self, difference: &Difference) -> bool {
        let Difference { path, peer, ours } = difference;
        let line = format!("{path}: {peer} => {ours}");
        self.patterns.iter().any(|pattern| fits(pattern, &line))
    }
}

pub(super) fn check_documented(page: &str) -> Result<()> {
    for Deliberate { name, .. } in DELIBERATE {
        ensure!(page.contains(&format!("\n| {name} |")), "{PAGE} has no row for `{name}`");
    }
    Ok(())
}

fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    text.strip_prefix(start).is_some_and(|text| {
        (0..=text.len()).filter_map(|at| text.get(at..)).any(|tail| fits(rest, tail))
    })
}

#[test]
fn every_difference_is_documented() {
    check_documented(include_str!("../../../docs/switching.md")).unwrap();
    assert!(check_documented("").is_err());
}

#[test]
fn a_pattern_must_fit_the_whole_line() {
    assert!(fits("go/*/type: * => absent", "go/locals/x/type: \"int\" => absent"));
    assert!(!fits("go/*/type: * => absent", "go/locals/x/type: absent => \"int\""));
    assert!(!fits("go/*", "python/go/x"));
}
