//! Jest, Vitest, Mocha and node:test themselves, from pinned versions.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde_json::{Value, json};

use super::investigations::{changes, outcomes};
use crate::support::{Project, Server, assert_has, local, place};

/// Packages that are installed together, once.
pub(super) struct Install {
    packages: &'static [&'static str],
    folder: OnceLock<PathBuf>,
}

static NEW: Install = Install {
    packages: &[
        "jest@30.5.2",
        "ts-jest@29.4.15",
        "typescript@5.9.3",
        "vitest@4.1.12",
        "vite@8.4.6",
        "mocha@11.8.0",
        "tsx@4.23.16",
    ],
    folder: OnceLock::new(),
};

static OLD: Install = Install {
    packages: &[
        "jest@29.7.0",
        "jest-environment-jsdom@29.7.0",
        "vitest@3.2.7",
        "vite@7.3.8",
        "mocha@8.4.0",
    ],
    folder: OnceLock::new(),
};

static OLDEST: Install = Install { packages: &["jest@27.5.1"], folder: OnceLock::new() };

impl Install {
    fn modules(&self) -> &Path {
        self.folder.get_or_init(|| {
            let folder = Path::new(env!("CARGO_TARGET_TMPDIR"))
                .join(self.packages.join("-").replace('@', "-"));
            if !folder.join("installed").exists() {
                std::fs::create_dir_all(&folder).unwrap();
                let mut npm = std::process::Command::new("npm");
                npm.args(["install", "--ignore-scripts", "--no-audit"]).args(self.packages);
                let ran = npm.arg("--prefix").arg(&folder).output().unwrap();
                assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
                std::fs::write(folder.join("installed"), "").unwrap();
            }
            folder.join("node_modules")
        })
    }
}

/// One way to set up a project's tests.
pub(super) struct Row {
    pub(super) install: &'static Install,
    /// The package's `test` script.
    pub(super) script: &'static str,
    /// Files of settings.
    pub(super) settings: &'static [(&'static str, &'static str)],
    /// `js` is CommonJS. The others have `import`.
    pub(super) extension: &'static str,
    /// One line that defines `describe`, `it` and `equal`, as far as the runner does not.
    pub(super) head: &'static str,
}

pub(super) const JEST: Row = Row {
    install: &NEW,
    script: "jest --maxWorkers=2",
    // With a limit on memory, Jest uses its workers however few the tests are.
    settings: &[(
        "jest.config.json",
        r#"{"cacheDirectory": ".cache", "workerIdleMemoryLimit": "2GB"}"#,
    )],
    extension: "js",
    head: "const equal = (actual, expected) => expect(actual).toBe(expected);",
};

pub(super) const TS_JEST: Row = Row {
    script: "jest --runInBand",
    settings: &[
        ("jest.config.json", r#"{"cacheDirectory": ".cache", "preset": "ts-jest"}"#),
        (
            "tsconfig.json",
            r#"{"compilerOptions": {"isolatedModules": true, "target": "es2022", "module": "commonjs", "esModuleInterop": true}}"#,
        ),
    ],
    extension: "ts",
    ..JEST
};

const JEST_29: Row = Row {
    install: &OLD,
    script: "jest --maxWorkers 2 --coverage",
    settings: &[(
        "jest.config.json",
        r#"{"cacheDirectory": ".cache", "workerThreads": true, "projects": [{"testEnvironment": "jsdom", "cacheDirectory": ".cache"}]}"#,
    )],
    ..JEST
};

const JEST_27: Row = Row {
    install: &OLDEST,
    settings: &[("jest.config.json", r#"{"cacheDirectory": ".cache"}"#)],
    ..JEST
};

pub(super) const VITEST: Row = Row {
    install: &NEW,
    script: "vitest",
    settings: &[],
    extension: "ts",
    head: "import { describe, it, expect, beforeAll, afterAll } from 'vitest'; const equal = (actual, expected) => expect(actual).toBe(expected);",
};

const VITEST_THREADS: Row =
    Row { script: "vitest run --pool threads --no-isolate", extension: "mjs", ..VITEST };

const VITEST_3: Row =
    Row { install: &OLD, script: "vitest run --pool=vmForks", extension: "mjs", ..VITEST };

pub(super) const MOCHA: Row = Row {
    install: &NEW,
    script: "mocha --parallel --jobs 2",
    settings: &[(".mocharc.json", r#"{"spec": "test/**/*.test.js"}"#)],
    extension: "js",
    head: "const { equal } = require('node:assert/strict');",
};

pub(super) const MOCHA_TSX: Row = Row {
    script: "mocha --import=tsx 'test/**/*.test.ts'",
    settings: &[],
    extension: "ts",
    head: "import { equal } from 'node:assert/strict';",
    ..MOCHA
};

const MOCHA_8: Row =
    Row { install: &OLD, script: "mocha --recursive", extension: "mjs", ..MOCHA_TSX };

pub(super) const NODE_TEST: Row = Row {
    script: "node --test",
    settings: &[],
    head: "const { describe, it } = require('node:test'), { equal } = require('node:assert/strict');",
    ..MOCHA
};

const NODE_TEST_TSX: Row = Row {
    script: "node --import tsx --test test/*.ts test/*/*.ts",
    extension: "ts",
    head: "import { describe, it } from 'node:test'; import { equal } from 'node:assert/strict';",
    ..NODE_TEST
};

const CART: &str = "function total(prices) {
  let sum = 0;
  for (const price of prices) {
    sum += price;
  }
  return sum;
}
";

/// It follows two lines of imports. `EQUAL` is the runner's own expectation.
const CART_TESTS: &str = "describe('cart', () => {
  it('adds (1+2)', () => equal(total([1, 2]), 3));
  it('is wrong', () => {
    const prices = [3, 4];
    EQUAL;
  });
  it.skip('waits', () => {});
});
describe('till', () => {
  it('adds (1+2)', () => equal(total([]), 0));
});
";

impl Row {
    pub(super) fn file(&self, stem: &str) -> String {
        format!("{stem}.{}", self.extension)
    }

    /// A package with these files of tests, each a stem and what follows the head.
    pub(super) fn package(&self, tests: &[(&str, &str)]) -> Project {
        let project = Project::new(self.settings);
        project.write("package.json", json!({"scripts": {"test": self.script}}).to_string());
        std::os::unix::fs::symlink(self.install.modules(), project.root.join("node_modules"))
            .unwrap();
        for (stem, code) in tests {
            project.write(&self.file(stem), format!("{}\n{code}", self.head));
        }
        project
    }

    /// Three tests that pass, one that fails and one that is skipped.
    fn shop(&self) -> Project {
        let (import, export) = match self.extension {
            "js" => ("const { total } = require('../cart');", "module.exports = { total };"),
            "ts" => ("import { total } from '../cart';", "export { total };"),
            _ => ("import { total } from '../cart.mjs';", "export { total };"),
        };
        let equal = match self.head.contains("expect(") {
            true => "expect(total(prices)).toBe(8)",
            false => "equal(total(prices), 8)",
        };
        let tests = format!("{import}\n{}", CART_TESTS.replace("EQUAL", equal));
        // The second path ends like the first.
        let project = self.package(&[
            ("test/cart.test", &tests),
            ("test/latest/cart.test", "it('is alone', () => {});\n"),
        ]);
        let cart = match self.extension {
            "ts" => {
                format!("type Price = number; {}", CART.replacen("prices", "prices: Price[]", 1))
            }
            _ => CART.to_owned(),
        };
        project.write(&self.file("cart"), cart + export);
        project
    }
}

pub(super) async fn ask(server: &Server, tool: &str, mut arguments: Value) -> Value {
    arguments["wait_ms"] = 55_000.into();
    server.call(tool, arguments).await
}

#[track_caller]
fn assert_counts(result: &Value, [passed, failed, skipped]: [u32; 3]) {
    let counts = json!({"passed": passed, "failed": failed, "skipped": skipped});
    assert_eq!(result["tests"], counts, "{result}");
}

async fn the_test_script_is_counted_and_probed(row: &Row) {
    let project = row.shop();
    let server = project.serve().await;
    let at = format!("{}:6", row.file("cart"));
    let arguments =
        json!({"command": "npm test", "at": at, "expressions": ["sum"], "expect": "sum < 8"});
    let probed = ask(&server, "probe", arguments).await;
    assert_counts(&probed, [3, 1, 1]);
    assert_eq!(probed["verdict"], "passed", "{probed}");
    let hits = probed["rows"].as_array().unwrap();
    let sums: Vec<_> = hits.iter().map(|hit| &hit["values"]["sum"]).collect();
    assert_eq!(sums, ["3", "7", "0"], "{probed}");
    let wrong = format!("{}::cart > is wrong", row.file("test/cart.test"));
    assert_eq!(hits[1]["test"], wrong, "{probed}");
    assert_has(&probed, &format!("{wrong} failed, 3 passed, 1 skipped"));
}

async fn a_folder_or_an_id_selects(row: &Row) {
    let project = row.shop();
    let server = project.serve().await;
    let folder = ask(&server, "probe", json!({"test": "test/latest"})).await;
    assert_counts(&folder, [1, 0, 0]);
    assert_eq!(folder["verdict"], "passed", "{folder}");
    let id = format!("{}::cart > adds (1+2)", row.file("test/cart.test"));
    let traced = ask(&server, "trace", json!({"test": id, "function": "total"})).await;
    assert_counts(&traced, [1, 0, 0]);
    assert_eq!(outcomes(&traced), ["0:3"]);
    let file = json!({"test": row.file("test/cart.test"), "function": "total"});
    let traced = ask(&server, "trace", file).await;
    assert_eq!(changes(&traced, "sum").last(), Some(&"7"), "the call of the failed test: {traced}");
}

async fn debug_stops_at_a_breakpoint_and_at_the_failure(row: &Row) {
    let project = row.shop();
    let server = project.serve().await;
    let (file, line) = (row.file("test/cart.test"), format!("{}:6", row.file("cart")));
    let stop = ask(&server, "debug", json!({"test": file, "breakpoints": [line]})).await;
    assert_eq!((place(&stop), local(&stop, "sum")), (line.clone(), "3"));
    server.call("breakpoints", json!({"remove": [line]})).await;
    let stop = server.step("continue").await;
    assert_eq!((place(&stop), local(&stop, "prices")), (format!("{file}:7"), "[ 3, 4 ]"));
    assert_eq!(stop["verdict"], "failed", "{stop}");
    assert_has(&stop["exception"], "7");
    assert_has(&stop["exception"], "8");
    let exit = server.step("continue").await;
    assert_eq!((&exit["exit_code"], &exit["tests"]["failed"]), (&json!(1), &json!(1)), "{exit}");
}

macro_rules! rows {
    ($($name:ident: $row:ident),* $(,)?) => {$(
        mod $name {
            rows!(@tests $row: the_test_script_is_counted_and_probed a_folder_or_an_id_selects
                debug_stops_at_a_breakpoint_and_at_the_failure);
        }
    )*};
    (@tests $row:ident: $($test:ident)*) => {$(
        #[tokio::test]
        async fn $test() {
            super::$test(&super::$row).await;
        }
    )*};
}

rows! {
    jest: JEST,
    ts_jest: TS_JEST,
    jest_29: JEST_29,
    jest_27: JEST_27,
    vitest: VITEST,
    vitest_threads: VITEST_THREADS,
    vitest_3: VITEST_3,
    mocha: MOCHA,
    mocha_tsx: MOCHA_TSX,
    mocha_8: MOCHA_8,
    node_test: NODE_TEST,
    node_test_tsx: NODE_TEST_TSX,
}

/// Each result of the first run, as `OUTCOME ID`, sorted.
async fn results(server: &Server) -> Vec<String> {
    let recalled = server.call("recall", json!({"id": "e1"})).await;
    let cases = recalled["test_results"].as_array().unwrap_or_else(|| panic!("{recalled}"));
    let line = |case: &Value| {
        format!("{} {}", case["outcome"].as_str().unwrap(), case["id"].as_str().unwrap())
    };
    let mut lines: Vec<_> = cases.iter().map(line).collect();
    lines.sort();
    lines
}

#[tokio::test]
async fn jest_has_one_result_for_each_test_and_each_broken_file() {
    let odd = "jest.retryTimes(1);
jest.useFakeTimers();
let tries = 0;
it('flaky', () => equal(++tries, 2));
it.each([1, 2])('twin', () => {});
it.failing('known', () => equal(1, 2));
it.todo('later');
it.concurrent('at once', async () => {});
describe('set-up', () => { beforeAll(() => { throw new Error('no'); }); it('a', () => {}); });
afterAll(() => { throw new Error('no'); });
";
    let project = JEST.package(&[
        ("a.test", odd),
        ("b.test", "it(;"),
        ("c.test", "it('dies', () => process.kill(process.pid, 'SIGKILL'));"),
    ]);
    let server = project.serve().await;
    assert_has(ask(&server, "probe", json!({"test": "."})).await, "5 passed (1 only on a retry)");
    let expected = [
        "failed a.test.js",
        "failed a.test.js::set-up > a",
        "failed b.test.js",
        "failed c.test.js",
        "passed a.test.js::at once",
        "passed a.test.js::flaky",
        "passed a.test.js::known",
        "passed a.test.js::twin",
        "passed a.test.js::twin",
        "skipped a.test.js::later",
    ];
    assert_eq!(results(&server).await, expected);
}

#[tokio::test]
async fn vitest_has_one_result_for_each_test_and_each_error_outside_them() {
    let odd = "let tries = 0;
it('flaky', { retry: 1 }, () => equal(++tries, 2));
it.each([1, 2])('twin', () => {});
it.fails('known', () => equal(1, 2));
it('leaves', (context) => context.skip());
it('exits', () => process.exit(0));
it('rejects', () => { Promise.reject(new Error('no')); return new Promise((done) => setTimeout(done, 20)); });
describe('set-up', () => { beforeAll(() => { throw new Error('no'); }); it('a', () => {}); });
";
    let project = VITEST.package(&[
        ("a.test", odd),
        ("b.test", "it(;"),
        ("c.test", "it('dies', () => process.kill(process.pid, 'SIGKILL'));"),
    ]);
    let server = project.serve().await;
    assert_has(ask(&server, "probe", json!({"test": "."})).await, "4 passed (1 only on a retry)");
    let expected = [
        "failed a.test.ts",
        "failed a.test.ts::exits",
        "failed a.test.ts::set-up",
        "failed b.test.ts",
        "failed c.test.ts",
        "passed a.test.ts::flaky",
        "passed a.test.ts::rejects",
        "passed a.test.ts::twin",
        "passed a.test.ts::twin",
        "skipped a.test.ts::known",
        "skipped a.test.ts::leaves",
        "skipped a.test.ts::set-up > a",
    ];
    assert_eq!(results(&server).await, expected);
}

#[tokio::test]
async fn mocha_has_one_result_for_each_test_and_each_failed_hook() {
    let odd = "let tries = 0;
it('flaky', function () { this.retries(1); equal(++tries, 2); });
it('leaves', function () { this.skip(); });
it('is set up', () => equal(globalThis.ready, true));
it('runs its own', () => void require('node:child_process').execSync('mocha --no-config inner.js')).timeout(0);
describe('set-up', () => { before(() => { throw new Error('no'); }); it('a', () => {}); });
describe('last', () => it('exits', () => process.exit(0)));
";
    let row = Row { script: "mocha kit.js test", settings: &[], ..MOCHA };
    let project = row.package(&[
        ("kit", "before(() => { globalThis.ready = true; });"),
        ("inner", "it('inner', () => {});"),
        ("test/a", odd),
        ("test/b", "it('other', () => {});\nnull.a;"),
    ]);
    let server = project.serve().await;
    ask(&server, "probe", json!({"test": "test/a.js"})).await;
    let expected = [
        "failed test/a.js::last > exits",
        "failed test/a.js::set-up",
        "passed test/a.js::flaky",
        "passed test/a.js::is set up",
        "passed test/a.js::runs its own",
        "skipped test/a.js::leaves",
    ];
    assert_eq!(results(&server).await, expected);
    assert_has(ask(&server, "probe", json!({"test": "."})).await, "test/b.js failed, 0 passed");
    project.write("src/a.test.ts", "it('needs a build', (): void => {});");
    assert_has(server.error("probe", json!({"test": "src"})).await, "give the built file");
}

#[tokio::test]
async fn a_file_that_does_not_load_stops_where_it_threw_and_no_match_is_an_error() {
    for row in [&JEST, &VITEST, &MOCHA] {
        let project = row.package(&[
            ("test/a.test", "const port = 1;\nport();\n"),
            ("test/b.test", "it('a', () => {});"),
        ]);
        let server = project.serve().await;
        let file = row.file("test/a.test");
        let stop = ask(&server, "debug", json!({"test": file})).await;
        assert_eq!((place(&stop), local(&stop, "port")), (format!("{file}:3"), "1"));
        let nothing = json!({"test": row.file("test/b.test") + "::.*", "wait_ms": 55_000});
        assert_has(server.error("probe", nothing).await, "found no test");
    }
}

#[tokio::test]
async fn a_type_error_fails_its_file() {
    let row = Row { settings: &TS_JEST.settings[..1], head: "", ..TS_JEST };
    let project = row.package(&[("a.test", "export const port: number = 'one';")]);
    project.write(
        "tsconfig.json",
        r#"{"compilerOptions": {"types": [], "lib": ["es5"], "esModuleInterop": true}}"#,
    );
    let server = project.serve().await;
    let probed = ask(&server, "probe", json!({"test": "a.test.ts"})).await;
    assert_counts(&probed, [0, 1, 0]);
    assert_has(server.call("recall", json!({"id": "e1"})).await, "TS2322");
}

#[tokio::test]
async fn time_at_a_breakpoint_is_no_part_of_a_timeout() {
    const WAIT: &str =
        "async () => {\n  const a = 1;\n  await new Promise((done) => setTimeout(done, 20));\n}";
    const HANG: &str = "() => new Promise((done) => setTimeout(done, 20000).unref())";
    for (row, form) in [
        (&JEST, "it(NAME, BODY, 1000);\n"),
        (&VITEST, "it(NAME, BODY, 1000);\n"),
        (&MOCHA, "it(NAME, BODY).timeout(1000);\n"),
        (&NODE_TEST, "it(NAME, { timeout: 1000 }, BODY); setTimeout(() => {}, 9000);\n"),
    ] {
        let test = |name, body| form.replace("NAME", name).replace("BODY", body);
        let project =
            row.package(&[("test/a.test", &(test("'waits'", WAIT) + &test("'hangs'", HANG)))]);
        let server = project.serve().await;
        let file = row.file("test/a.test");
        let line = format!("{file}:3");
        let stop = ask(&server, "debug", json!({"test": file, "breakpoints": [line]})).await;
        assert_eq!(place(&stop), line);
        tokio::time::sleep(std::time::Duration::from_millis(1200)).await;
        let stop = server.step("continue").await;
        assert_has(&stop["exception"], "1000");
        assert_eq!(stop["test"], format!("{file}::hangs"), "{stop}");
    }
}

#[tokio::test]
async fn an_id_from_a_workspaces_script_works_as_test() {
    let row = Row { script: "cd apps/shop && npm test", settings: &[], ..MOCHA };
    let project =
        row.package(&[("apps/shop/test/a", "it('fails', () => equal(1, 2));\nit('b', () => {});")]);
    project.write("apps/shop/package.json", r#"{"scripts": {"test": "mocha"}}"#);
    let server = project.serve().await;
    let id = "apps/shop/test/a.js::fails";
    assert_has(
        ask(&server, "probe", json!({"command": "npm test"})).await,
        &format!("{id} failed, 1 passed"),
    );
    assert_counts(&ask(&server, "probe", json!({"test": id})).await, [0, 1, 0]);
}
