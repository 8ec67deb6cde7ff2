//! Generated projects: suites with a polluter, and faults for Jest and Cargo.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::Shell;

use super::hiding::Fault;
use crate::node;

const FILES: usize = 10;
const TESTS_IN_A_FILE: usize = 100;
const POLLUTER: (usize, usize) = (3, 41);

/// 1,000 tests, of which the last fails after one of the others.
pub(super) struct Suite {
    pub(super) runner: &'static str,
    pub(super) arguments: Vec<String>,
    pub(super) polluter: &'static str,
    files: BTreeMap<String, String>,
}

impl Suite {
    pub(super) fn write(&self, sh: &Shell, folder: &Path, modules: &Path) -> Result<()> {
        self.files.iter().try_for_each(|(path, text)| sh.write_file(folder.join(path), text))?;
        Ok(std::os::unix::fs::symlink(modules, folder.join("node_modules"))?)
    }
}

pub(super) fn install_node_runners(sh: &Shell) -> Result<PathBuf> {
    let prefix = sh.current_dir().join("target/searches/node");
    node::install_packages(sh, &prefix, &["jest@30.5.2", "mocha@11.8.0"])?;
    Ok(prefix.join("node_modules"))
}

/// In `path`, `head` and `test`, F is the file's number, N the test's, and BODY one of `bodies`:
/// that of a harmless test, of the polluter or of the victim.
fn tests(path: &str, head: &str, test: &str, bodies: [&str; 3]) -> BTreeMap<String, String> {
    let file = |file: usize| {
        let one = |number: usize| {
            let is_victim = (file + 1, number + 1) == (FILES, TESTS_IN_A_FILE);
            let body = bodies[if is_victim { 2 } else { usize::from((file, number) == POLLUTER) }];
            test.replace('N', &format!("{file}_{number}")).replace("BODY", body)
        };
        (
            path.replace('F', &file.to_string()),
            String::from_iter([head.to_owned()].into_iter().chain((0..TESTS_IN_A_FILE).map(one))),
        )
    };
    (0..FILES).map(file).collect()
}

fn with(mut files: BTreeMap<String, String>, more: &[(&str, &str)]) -> BTreeMap<String, String> {
    files.extend(more.iter().map(|(path, text)| ((*path).to_owned(), (*text).to_owned())));
    files
}

pub(super) fn polluted(python: &Path) -> [Suite; 3] {
    let pytest = tests(
        "tests/test_F.py",
        "import shop\n",
        "def test_N():\n    BODY\n",
        ["assert shop.rate", "shop.rate = 2", "assert shop.rate == 1"],
    );
    let mocha = tests(
        "test/F.test.js",
        "const shop = require('../shop');\nconst { ok } = require('node:assert');\n",
        "it('case N', () => { BODY; });\n",
        ["ok(shop.rate)", "shop.rate = 2", "ok(shop.rate === 1)"],
    );
    let go = tests(
        "partF_test.go",
        "package shop\nimport \"testing\"\n",
        "func TestCaseN(t *testing.T) { BODY }\n",
        ["_ = rate", "rate = 2", "if rate != 1 { t.Fatal(rate) }"],
    );
    [
        Suite {
            runner: "pytest",
            arguments: vec!["--test=tests".into(), format!("--runtime={}", python.display())],
            polluter: "tests/test_3.py::test_3_41",
            files: with(pytest, &[("shop.py", "rate = 1\n")]),
        },
        Suite {
            runner: "Mocha",
            arguments: vec!["--test=test".into()],
            polluter: "test/3.test.js::case 3_41",
            files: with(
                mocha,
                &[
                    ("shop.js", "exports.rate = 1;\n"),
                    ("package.json", r#"{"scripts": {"test": "mocha"}}"#),
                ],
            ),
        },
        Suite {
            runner: "go test",
            arguments: vec!["--test=.".into(), "--language=go".into()],
            polluter: "TestCase3_41",
            files: with(
                go,
                &[
                    ("shop.go", "package shop\nvar rate = 1\n"),
                    ("go.mod", "module shop\ngo 1.19\n"),
                ],
            ),
        },
    ]
}

pub(super) fn faults(modules: &Path) -> Vec<Fault> {
    let fault = |name: &str, file: &str, function: &str, end: &str, files: &[(&str, &str)]| {
        // Each takes ten lines, and the last is the one that is tested.
        let one = |number: usize| {
            format!("\n{}\n{}", function.replace('N', &number.to_string()), "// …\n".repeat(8))
        };
        let good = String::from_iter((0..=60).map(one)) + end;
        Fault {
            name: name.into(),
            arguments: vec![format!("--test={}", files[0].0)],
            project: None,
            files: with(BTreeMap::new(), files),
            modules: (name == "Jest").then(|| modules.to_owned()),
            file: file.into(),
            bad: good.replace("price + 60", "price - 60"),
            good,
            lines: 602..=602,
        }
    };
    let jest = [
        ("fees.test.js", "it('adds', () => expect(require('./src/fees').fee60(100)).toBe(160));\n"),
        ("package.json", r#"{"scripts": {"test": "jest"}}"#),
    ];
    let cargo = [
        ("tests/fees.rs", "#[test]\nfn adds() {\n    assert_eq!(shop::fee60(100), 160);\n}\n"),
        ("Cargo.toml", "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"),
    ];
    vec![
        fault(
            "Jest",
            "src/fees.js",
            "function feeN(price) { return price + N; }",
            "exports.fee60 = fee60;\n",
            &jest,
        ),
        fault("Cargo", "src/lib.rs", "pub fn feeN(price: i32) -> i32 { price + N }", "", &cargo),
    ]
}
