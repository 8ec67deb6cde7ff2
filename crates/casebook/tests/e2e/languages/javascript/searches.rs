//! The change, the test or the seed that makes a test in Node fail.

use serde_json::json;

use super::runners::{JEST, MOCHA, NODE_TEST};
use crate::support::Project;
use crate::why::changes::{commit, places};
use crate::why::flakes::settled;

#[tokio::test]
async fn a_polluter_is_found_under_mocha_and_node_test() {
    let tests = "let isOpen = false;
describe('till', () => {
  it('opens', () => { isOpen = true; });
  it('opens twice', () => {});
  it('is shut', () => equal(isOpen, false));
});";
    for (row, target) in
        [(MOCHA, json!({"command": "npm test"})), (NODE_TEST, json!({"test": "test"}))]
    {
        let project = row.package(&[("test/till.test", tests)]);
        let why = settled(&project.serve().await, "why", target).await;
        assert_eq!(
            why["polluter"],
            format!("{}::till > opens", row.file("test/till.test")),
            "{why}"
        );
    }
}

#[tokio::test]
async fn math_random_has_a_seed() {
    let project = Project::new(&[("dice.js", "process.exitCode = Math.random() < 0.5 ? 0 : 1;")]);
    let why =
        settled(&project.serve().await, "why", json!({"command": "node dice.js", "repeat": 1}))
            .await;
    assert_eq!(why["varies_with"], "random seed", "{why}");
}

#[tokio::test]
async fn a_workspace_link_leads_to_the_copys_code() {
    let project = Project::new(&[
        (".gitignore", "node_modules\n"),
        ("packages/fees/index.js", "exports.fee = 1;\n"),
        ("check.js", "require('node:assert').equal(require('@shop/fees').fee, require('unit'));\n"),
        ("node_modules/unit/index.js", "module.exports = 1;\n"),
    ]);
    std::fs::create_dir(project.root.join("node_modules/@shop")).unwrap();
    let link = project.root.join("node_modules/@shop/fees");
    std::os::unix::fs::symlink(project.root.join("packages/fees"), link).unwrap();
    commit(&project);
    project.write("packages/fees/index.js", "exports.fee = 2;\n");
    let why =
        settled(&project.serve().await, "why", json!({"program": "check.js", "since": "HEAD"}))
            .await;
    assert_eq!(places(&why), ["packages/fees/index.js:1"]);
}

#[tokio::test]
async fn a_change_is_found_under_jest() {
    let project =
        JEST.package(&[("fees.test", "it('is 1', () => equal(require('./fees').fee, 1));")]);
    project.write(".gitignore", "node_modules\n.cache\n");
    project.write("fees.js", "exports.fee = 1;\n");
    commit(&project);
    project.write("fees.js", "exports.fee = 2;\n");
    let arguments = json!({"test": "fees.test.js", "since": "HEAD"});
    assert_eq!(places(&settled(&project.serve().await, "why", arguments).await), ["fees.js:1"]);
}
