use crate::walk::tree;
use crate::{LaunchRequest, MockHost, Policies, Subject, Target, Toolchain, runners};

type Files<'a> = &'a [(&'a str, &'a str)];

const GLOBALS: &str = "describe('sum', () => {\n  it('adds', () => {});\n});\n";
const INSTALLED: Files = &[
    (".git/HEAD", ""),
    ("node_modules/jest/package.json", r#"{"bin": "./cli.js"}"#),
    ("node_modules/jest/cli.js", ""),
    ("node_modules/vitest/package.json", r#"{"bin": {"vitest": "cli.js"}}"#),
    ("node_modules/vitest/cli.js", ""),
    ("node_modules/mocha/package.json", r#"{"bin": {"_mocha": "no.js", "mocha": "cli.js"}}"#),
    ("node_modules/mocha/cli.js", ""),
];

/// The folder, variables and arguments of the one command, or the error. `@` is the project.
async fn line_with(files: Files<'_>, test: &str, adjust: impl Fn(&mut LaunchRequest)) -> String {
    let project = tree(&[INSTALLED, files].concat());
    let root = project.path().canonicalize().unwrap();
    let mut host = MockHost::new();
    host.expect_project().return_const(root.clone());
    host.expect_tools().return_const(root.join(".tools"));
    host.expect_var().return_const(None);
    let mut request = LaunchRequest::new(Target::new(Subject::test(test)));
    if let Subject::Test { path, .. } = &mut request.target.subject {
        *path = root.join(&path).components().collect();
    }
    request.runs_all_tests = true;
    adjust(&mut request);
    let toolchain = Toolchain::new("node", "22.12.0", "");
    let suite = match Policies::builtin().for_target(&request.target) {
        Ok(_) => runners::suite(&host, "javascript", &request, &toolchain).await,
        Err(error) => Err(error),
    };
    let line = suite.map_or_else(
        |error| error.to_string(),
        |suite| {
            let [(command, _)] = &suite.commands[..] else { panic!("not one command") };
            let is_shown = |name: &str| name != "PATH" && !name.starts_with("CASEBOOK_");
            let env = command.env.iter().filter(|(name, _)| is_shown(name));
            let words =
                env.map(|(name, value)| format!("{name}={value}")).chain(command.args.clone());
            let folder = command.cwd.as_ref().unwrap_or(&root);
            format!("{}: {}", folder.display(), words.collect::<Vec<_>>().join(" "))
        },
    );
    let root = root.to_str().unwrap();
    line.replace(root, "@")
        .replace(&super::launch::escaped(root), "@")
        .replace("@/node_modules/", "")
}

async fn line(files: Files<'_>, test: &str) -> String {
    line_with(files, test, |_| {}).await
}

fn with_script(script: &str) -> String {
    serde_json::json!({"scripts": {"test": script, "unit": "TZ=UTC jest --ci", "loop": "npm run loop"}})
        .to_string()
}

#[tokio::test]
async fn the_runner_is_the_one_that_the_file_or_its_package_names() {
    let both = r#"{"devDependencies": {"jest": "30", "mocha": "11"}}"#;
    let calls_mocha = r#"{"scripts": {"test": "nyc mocha"}, "devDependencies": {"jest": "30"}}"#;
    let cases: &[(&str, &str, &str, &str)] = &[
        (r#"{"devDependencies": {"mocha": "11"}}"#, "a", GLOBALS, "mocha/cli.js"),
        (r#"{"jest": {}}"#, "a", GLOBALS, "jest/cli.js"),
        ("{}", "vitest.config.mts", GLOBALS, "vitest/cli.js"),
        (both, ".mocharc.yml", GLOBALS, "mocha/cli.js"),
        (calls_mocha, "jest.config.js", GLOBALS, "mocha/cli.js"),
        (calls_mocha, "a", "jest.mock('./a');\nit('a', () => {});", "jest/cli.js"),
        (calls_mocha, "a", "import { it } from 'vitest';\nit('a');", "vitest/cli.js"),
        (calls_mocha, "a", "import { it } from 'node:test';\nit('a');", "--test-reporter"),
        (calls_mocha, "a", "import test from 'ava';\ntest('a');", "are for AVA"),
        (both, "a", GLOBALS, "`runner`"),
        (both, "karma.conf.js", GLOBALS, "are for Karma"),
    ];
    for (manifest, other, code, expected) in cases {
        let files = [("package.json", *manifest), (other, ""), ("test/a.test.js", code)];
        for test in [".", "test", "test/a.test.js"] {
            let line = line(&files, test).await;
            assert!(line.contains(expected), "{manifest} {code} {test}: {line}");
        }
    }
}

#[tokio::test]
async fn the_flags_and_variables_of_the_test_script_are_kept_but_not_its_paths_or_watching() {
    const JEST: &str = "jest/cli.js @/test/a.js --runTestsByPath";
    const END: &str = "--coverage=false --watch=false --watchAll=false --passWithNoTests";
    for (script, expected) in [
        ("jest --watch src --config a.json lib", format!("{JEST} --config a.json {END}")),
        ("jest --projects a b --coverage > log 2>&1", format!("{JEST} --projects a b {END}")),
        ("cross-env NODE_OPTIONS='--a --b' jest", format!("NODE_OPTIONS=--a --b {JEST} {END}")),
        ("node --expose-gc node_modules/.bin/jest", format!("--expose-gc {JEST} {END}")),
        ("npm run loop; A=1 npm run unit -- -i", format!("A=1 TZ=UTC {JEST} --ci -i {END}")),
        (
            "eslint . && vitest watch --coverage --pool threads src",
            "vitest/cli.js run @/test/a.js --pool threads --coverage.enabled=false --no-color"
                .into(),
        ),
        (
            r#"c8 -r text mocha -w -r ts-node/register "test/**/*.js""#,
            "mocha/cli.js -r ts-node/register test/**/*.js --watch=false".into(),
        ),
    ] {
        let files = [("package.json", &*with_script(script)), ("test/a.js", GLOBALS)];
        assert_eq!(line(&files, "test/a.js").await, format!("@: {expected}"));
    }
}

#[tokio::test]
async fn a_script_that_cannot_be_repeated_is_refused() {
    for (script, obstacle) in [
        ("dotenv -e .env.test -- jest", "dotenv -e .env.test --"),
        ("export TZ=UTC && mocha", "export TZ=UTC"),
        ("HOME=$PWD vitest", "HOME=$PWD"),
    ] {
        let error =
            line(&[("package.json", &with_script(script)), ("test/a.js", GLOBALS)], ".").await;
        assert!(error.contains(&format!("`{obstacle}`")) && error.contains("`command`"), "{error}");
    }
}

#[tokio::test]
async fn a_name_is_text_and_a_debugger_gets_one_file_at_a_time() {
    const NAME: &str = r"(?:sum (?:> )?a \(1\+1\))";
    for (script, expected) in [
        (
            "jest -w 4 -t old",
            format!("@/test/ --testNamePattern={NAME} --bail=1 --runInBand --cov"),
        ),
        (
            "vitest --bail 3",
            format!("--testNamePattern={NAME} --bail=1 --no-file-parallelism --cov"),
        ),
        ("mocha -p -g old -i", format!("cli.js --watch=false --grep={NAME} --bail --no-parallel")),
    ] {
        let files = [("package.json", &*with_script(script)), ("test/a.js", GLOBALS)];
        let line = line_with(&files, "test::sum > a (1+1)", |one| one.runs_all_tests = false).await;
        assert!(line.contains(&expected), "{line}");
    }
}

#[tokio::test]
async fn a_package_of_a_workspace_runs_in_its_own_folder_from_the_hoisted_install() {
    let files = [
        (
            "package.json",
            r#"{"scripts": {"test": "turbo test"}, "devDependencies": {"jest": "30"}}"#,
        ),
        ("apps/a/package.json", r#"{"scripts": {"test": "jest src"}}"#),
        ("apps/a/src/package.json", r#"{"type": "commonjs"}"#),
        ("apps/a/src/a.test.jsx", GLOBALS),
        ("libs/b/package.json", r#"{"jest": {}}"#),
        ("libs/b/b.test.ts", GLOBALS),
    ];
    for (test, expected) in [
        ("apps/a/src/a.test.jsx", "@/apps/a: jest/cli.js @/apps/a/src/a.test.jsx"),
        ("apps", "@/apps/a: jest/cli.js src --"),
        ("libs/b", "@/libs/b: jest/cli.js --"),
        (".", "@ holds 2 packages"),
    ] {
        let line = line(&files, test).await;
        assert!(line.starts_with(expected), "{line}");
    }
}

#[tokio::test]
async fn a_runner_that_is_not_installed_is_an_error() {
    let files = [
        ("package.json", r#"{"jest": {}}"#),
        ("node_modules/jest/package.json", ""),
        ("a.test.js", GLOBALS),
    ];
    let error = line(&files, "a.test.js").await;
    assert!(error.starts_with("jest is not installed") && error.contains("npm install"), "{error}");
}

#[tokio::test]
async fn a_manifest_that_is_not_json_is_named() {
    for manifest in ["", r#"{"jest": {},}"#, "// unit tests\n{\"jest\": {}}"] {
        let error = line(&[("package.json", manifest), ("a.test.js", GLOBALS)], "a.test.js").await;
        assert!(error.starts_with("@/package.json is not valid JSON"), "{error}");
    }
}

#[tokio::test]
async fn node_test_has_the_options_of_the_script_and_one_command_for_several_files() {
    let script =
        with_script("TZ=UTC node --import ./kit.js --test --test-reporter dot --watch test");
    let code = "import test from 'node:test';";
    let files = [("package.json", &*script), ("test/a.js", code), ("test/b.js", code)];
    assert_eq!(
        line(&files, "test/a.js::cart > a/b").await,
        r"@: TZ=UTC --import ./kit.js --test-reporter=spec --test-name-pattern=cart > a\/b --test-name-pattern=cart @/test/a.js"
    );
    let several = line(&files, "test").await;
    let end = r#"run_node_test.cjs all ["--import","./kit.js","--test-reporter=spec"] ["@/test/a.js"] ["@/test/b.js"]"#;
    assert!(several.ends_with(end), "{several}");
}
