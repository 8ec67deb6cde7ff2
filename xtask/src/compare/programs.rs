//! The programs that the scripts debug. Each language has the same three.

use std::path::Path;

use anyhow::Result;
use xshell::Shell;

pub(super) struct Programs {
    pub(super) language: &'static str,
    /// Calls `double`, prints to both streams and exits with 3.
    pub(super) shop: (&'static str, &'static str),
    /// The line of `shop` that calls `double`.
    pub(super) call_line: u32,
    /// What a function breakpoint calls `double`.
    pub(super) function: &'static str,
    /// Fails in a function.
    pub(super) crash: (&'static str, &'static str),
    /// Runs until it is ended.
    pub(super) spin: (&'static str, &'static str),
}

pub(super) const PYTHON: Programs = Programs {
    language: "python",
    shop: (
        "shop.py",
        r#"import sys


def double(amount):
    twice = amount * 2
    return twice


def total(count):
    label = "cart"
    password = "hunter2-hunter2"
    prices = [3, 4]
    result = double(count)
    result += prices[0]
    print(label, result, len(password))
    return result


total(5)
print("done", sys.argv[1], file=sys.stderr)
sys.exit(3)
"#,
    ),
    call_line: 13,
    function: "double",
    crash: ("crash.py", "def fail(count):\n    raise ValueError(\"no stock\")\n\n\nfail(5)\n"),
    spin: ("spin.py", "import time\n\nwhile True: time.sleep(0.01)\n"),
};

pub(super) const JAVASCRIPT: Programs = Programs {
    language: "javascript",
    shop: (
        "shop.js",
        r#"function double(amount) {
  const twice = amount * 2;
  return twice;
}

function total(count) {
  const label = "cart";
  const password = "hunter2-hunter2";
  const prices = [3, 4];
  let result = double(count);
  result += prices[0];
  console.log(label, result, password.length);
  return result;
}

total(5);
console.error("done", process.argv[2]);
process.exitCode = 3;
"#,
    ),
    call_line: 10,
    function: "double",
    crash: (
        "crash.js",
        "function fail(count) {\n  throw new RangeError(\"no stock\");\n}\n\nfail(5);\n",
    ),
    spin: ("spin.js", "let turns = 0;\nfor (;;) turns += 1;\n"),
};

pub(super) const GO: Programs = Programs {
    language: "go",
    shop: (
        "shop/main.go",
        r#"package main

import (
	"fmt"
	"os"
)

func double(amount int) int {
	twice := amount * 2
	return twice
}

func total(count int) int {
	label := "cart"
	password := "hunter2-hunter2"
	prices := []int{3, 4}
	result := double(count)
	result += prices[0]
	fmt.Println(label, result, len(password))
	return result
}

func main() {
	total(5)
	fmt.Fprintln(os.Stderr, "done", os.Args[1])
	os.Exit(3)
}
"#,
    ),
    call_line: 17,
    function: "main.double",
    crash: (
        "crash/main.go",
        "package main\n\nfunc fail(count int) {\n\tpanic(\"no stock\")\n}\n\nfunc main() {\n\tfail(5)\n}\n",
    ),
    spin: ("spin/main.go", "package main\n\nfunc main() {\n\tfor {\n\t}\n}\n"),
};

/// The mock fails in a program with this name.
pub(super) const MOCK_CRASH: &str = "throws.py";

/// Waits for a debugger on a port of its own choice, which it prints.
pub(super) const LISTENER: (&str, &str) = (
    "listener.py",
    r#"import time
import debugpy

count = 5
print(debugpy.listen(("127.0.0.1", 0))[1], flush=True)
while True: time.sleep(0.01)
"#,
);

pub(super) fn write(sh: &Shell, project: &Path) -> Result<()> {
    let others = [("go.mod", "module shop\n\ngo 1.19\n"), (MOCK_CRASH, PYTHON.shop.1), LISTENER];
    let programs = [PYTHON, JAVASCRIPT, GO].map(|one| [one.shop, one.crash, one.spin]);
    for (file, text) in programs.into_iter().flatten().chain(others) {
        sh.write_file(project.join(file), text)?;
    }
    Ok(())
}
