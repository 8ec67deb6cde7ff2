//! Counts in Node that `cargo xtask fidelity` has shown to be easy to get wrong.

use serde_json::json;

use crate::support::{Project, assert_has};

/// `out.js`, with a source map that leads to `a.js`.
fn compiled(source: &str, code: &str, mappings: &str) -> Project {
    let map = json!({"version": 3, "sources": ["a.js"], "names": [], "mappings": mappings});
    let code = format!("{code}//# sourceMappingURL=out.js.map\n");
    Project::new(&[("a.js", source), ("out.js", &code), ("out.js.map", &map.to_string())])
}

#[tokio::test]
async fn a_function_is_found_behind_a_counter_of_coverage() {
    let source = "\
const cov_1 = () => ({ s: [0] });
class Cart {
  static open = /* istanbul ignore next */ (cov_1().s[0]++, (n) => n);
}
Cart.open(1), Cart.open(2);
";
    let project = Project::new(&[("a.js", source)]);
    let server = project.serve().await;
    let traced = server.call("trace", json!({"program": "a.js", "function": "Cart.open"})).await;
    assert_eq!(traced["calls"], 2, "{traced}");
}

#[tokio::test]
async fn a_loop_that_was_compiled_for_es5_has_a_hit_each_round() {
    let source = "for (const x of [1, 2, 3]) {\n  console.log(x);\n}\n";
    let code = "\
function items(xs) { return { s: function () {}, n: function () { return { done: !xs.length, value: xs.shift() }; } }; }
var each = items([1, 2, 3]), step;
for (each.s(); !(step = each.n()).done;) {
  console.log(step.value);
}
";
    let project = compiled(source, code, ";AAAgB;AAAhB;EACE");
    let server = project.serve().await;
    let probed = server.call("probe", json!({"program": "out.js", "at": "a.js:1"})).await;
    assert_eq!(probed["places"][0]["hits"], 4, "{probed}");
}

#[tokio::test]
async fn a_loop_whose_variable_is_captured_has_a_hit_for_each_test() {
    let source =
        "const xs = [5, 6];\nfor (let i = 0; i < xs.length; i++) {\n  xs.map(() => i);\n}\n";
    let project = Project::new(&[("a.js", source)]);
    let server = project.serve().await;
    let ask = json!({"program": "a.js", "at": "a.js:2", "expect": "i < 2"});
    assert_has(&server.call("probe", ask).await["summary"], "at 1 of 3 hits, first at hit 3");
}

#[tokio::test]
async fn hits_in_a_state_machine_prove_nothing() {
    let source = "(function* () {\n  console.log(1);\n})().next();\n";
    let code = "\
function __generator(self, step) { step({ label: 0 }); }
__generator(this, function (state) {
  console.log(1);
});
";
    let project = compiled(source, code, ";AAAA;EACE");
    let server = project.serve().await;
    let ask = json!({"program": "out.js", "at": "a.js:2", "expect": "1 > 0"});
    let probed = server.call("probe", ask).await;
    assert_eq!(probed["verdict"], "unchecked", "{probed}");
    assert_has(&probed, "compiled for ES5");
}

#[tokio::test]
async fn a_getter_of_an_error_runs_only_when_the_program_reads_it() {
    let source = "\
let reads = 0;
class Late extends Error {
  get message() {
    return `read ${++reads}`;
  }
}
Error.prepareStackTrace = (error) => error.message;
try { throw new Late(); } catch (error) { console.log(reads, error.stack); }
";
    let project = Project::new(&[("a.js", source)]);
    let server = project.serve().await;
    let probed = server.call("probe", json!({"program": "a.js", "at": "a.js:4"})).await;
    assert_eq!(probed["places"][0]["hits"], 1, "{probed}");
    assert_eq!(probed["output"], "0 read 1\n");
    let traced = server.call("trace", json!({"program": "a.js", "function": "message"})).await;
    assert_eq!(traced["calls"], 1, "{traced}");
}
