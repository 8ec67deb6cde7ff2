use super::*;
use crate::runners::printed;

fn package(tests: &[&str]) -> Package {
    let expected: Vec<_> = tests.iter().map(|name| name.to_string()).collect();
    Package { folder: String::new(), declared: expected.iter().cloned().collect(), expected }
}

fn read(tests: &[&str], lines: &[&str], exit_code: i64) -> Vec<String> {
    printed::read(&package(tests), &lines.join("\n"), exit_code)
}

#[test]
fn a_result_has_its_package_time_and_last_log_entry() {
    let mut reader = Package { folder: "cart".into(), ..package(&["TestA"]) }.reader();
    for line in [
        "=== RUN   TestA",
        "    a_test.go:5: starting",
        "    a_test.go:6: got 4,",
        "        want 7",
        "--- FAIL: TestA (1.25s)",
        "FAIL",
    ] {
        assert_eq!(reader.line(line), []);
    }
    let mut case = failed("cart::TestA", "a_test.go:6: got 4,\nwant 7");
    case.ms = Some(1250);
    assert_eq!(reader.end(Some(1)), [TestEvent::Finished(case)]);
}

#[test]
fn ten_thousand_subtests_count_as_such() {
    let mut output = String::from("=== RUN   TestA\n");
    output.extend((0..10_000).map(|index| format!("=== RUN   TestA/{index}\n")));
    output += "--- PASS: TestA (0.50s)\n";
    output.extend((0..10_000).map(|index| format!("    --- PASS: TestA/{index} (0.00s)\n")));
    assert_eq!(printed::read(&package(&["TestA"]), &output, 0).len(), 10_000);
}

#[test]
fn a_parent_counts_only_if_it_fails_by_itself() {
    let lines = [
        "=== RUN   TestA",
        "=== RUN   TestA/x",
        "=== RUN   TestA/x/y",
        "=== NAME  TestA",
        "    a_test.go:9: not closed",
        "--- FAIL: TestA (0.00s)",
        "    --- PASS: TestA/x (0.00s)",
        "    --- SKIP: TestA/x/y (0.00s)",
        "=== RUN   TestB",
        "=== RUN   TestB/x",
        "=== RUN   TestB/x/y",
        "--- FAIL: TestB (0.00s)",
        "    --- FAIL: TestB/x (0.00s)",
        "        --- FAIL: TestB/x/y (0.00s)",
    ];
    assert_eq!(
        read(&["TestA", "TestB"], &lines, 1),
        [
            "Failed TestA: a_test.go:9: not closed",
            "Passed TestA/x",
            "Skipped TestA/x/y",
            "Failed TestB/x/y"
        ]
    );
}

#[test]
fn parallel_tests_keep_their_own_logs() {
    let lines = [
        "=== RUN   TestA",
        "=== PAUSE TestA",
        "=== RUN   TestB",
        "=== PAUSE TestB",
        "=== CONT  TestA",
        "=== CONT  TestB",
        "    a_test.go:2: of B",
        "=== CONT  TestA",
        "    a_test.go:1: of A",
        "--- FAIL: TestB (0.00s)",
        "--- FAIL: TestA (0.00s)",
    ];
    assert_eq!(
        read(&["TestA", "TestB"], &lines, 1),
        ["Failed TestB: a_test.go:2: of B", "Failed TestA: a_test.go:1: of A"]
    );
    assert_eq!(
        read(&["TestA", "TestB"], &lines[..6], 3),
        [
            "Failed (package): the process exited with code 3 during parallel tests",
            "Skipped TestA",
            "Skipped TestB"
        ]
    );
}

#[test]
fn what_a_test_prints_is_no_result() {
    let lines = [
        "=== RUN   TestA",
        "--- PASS: TestA (0.00s)",
        "=== RUN   TestOther",
        "--- PASS: TestOther (0.00s)",
        "no newline--- FAIL: TestA (0.00s)",
        "=== RUN   TestB",
        "=== RUN   TestA",
        "--- PASS: TestA (0.00s)",
        "=== RUN   TestB/made_up",
        "    --- FAIL: TestB/made_up (0.00s)",
        NO_TESTS,
        "panic: not really",
        "no newline=== RUN   TestB/real",
        "--- FAIL: TestB (0.00s)",
        "--- PASS: TestB (0.00s)",
        "    --- PASS: TestB/real (0.00s)",
    ];
    assert_eq!(read(&["TestA", "TestB"], &lines, 1), ["Failed TestA", "Passed TestB/real"]);
}

#[test]
fn a_panic_or_an_exit_fails_its_test_and_leaves_out_the_rest() {
    let tests = ["TestA", "TestB"];
    let panic = ["=== RUN   TestA", "--- FAIL: TestA (0.00s)", "panic: boom [recovered]", "\tat"];
    assert_eq!(read(&tests, &panic, 2), ["Failed TestA: panic: boom", "Skipped TestB"]);
    assert_eq!(
        read(&tests, &["=== RUN   TestA", "no config"], 0),
        [
            "Failed TestA: the process exited with code 0 during this test: no config",
            "Skipped TestB"
        ]
    );
}

#[test]
fn a_failure_outside_any_test_is_one_failed_test() {
    assert_eq!(
        read(&["TestA"], &["panic: in init", "", "goroutine 1 [running]:"], 2),
        [
            "Failed (package): the process exited with code 2 outside any test: panic: in init",
            "Skipped TestA"
        ]
    );
    assert_eq!(
        read(&["TestA"], &["=== RUN   TestA", "--- PASS: TestA (0.00s)", "PASS", "a leak"], 1),
        [
            "Passed TestA",
            "Failed (package): the process exited with code 1 outside any test: a leak"
        ]
    );
}

#[test]
fn a_repeated_test_has_failed_if_it_ever_did() {
    let lines = [
        "=== RUN   TestA",
        "--- FAIL: TestA (0.00s)",
        "=== RUN   TestA",
        "--- PASS: TestA (0.00s)",
    ];
    assert_eq!(read(&["TestA"], &lines, 1), ["Failed TestA"]);
}

#[test]
fn a_wrong_argument_or_subtest_is_no_verdict() {
    assert_eq!(
        read(&["TestA"], &["flag provided but not defined: -x", "Usage:"], 2),
        ["no test ran (flag provided but not defined: -x); correct `args`"]
    );
    assert_eq!(
        read(&["TestA"], &["=== RUN   TestA", "--- PASS: TestA (0.00s)", NO_TESTS, "PASS"], 0),
        ["no test matches; correct `test` or `args`"]
    );
}
