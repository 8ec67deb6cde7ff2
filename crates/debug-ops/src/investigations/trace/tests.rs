//! Trees, expressions and the choice of a call, from lists of events.

use policies::{TestCase, TestResult, TestStatus};

use super::*;
use crate::observe::Decoder;
use crate::{End, Stop};

fn traced(trace: Trace, events: Vec<Event>, end: End) -> Traced {
    let mut tracing = Box::new(Tracing::new(trace).unwrap());
    let mut course = Course { end: Some(end), ..Course::default() };
    for event in events {
        tracing.take(event).into_iter().for_each(|event| course.take(event));
    }
    match tracing.finish(course, Vec::new()) {
        Observation::Trace(traced) => *traced,
        other => panic!("{other:?}"),
    }
}

fn of_f() -> Trace {
    Trace::of("f").unwrap()
}

fn exit() -> End {
    End::exited(Some(0), None)
}

fn after_tests(outcomes: &[(&str, TestOutcome)]) -> End {
    let mut tests = TestResult::new(TestStatus::Failed, "");
    tests.cases = outcomes.iter().map(|(id, outcome)| TestCase::new(*id, *outcome)).collect();
    End { tests: Some(tests), ..exit() }
}

fn enter(number: u64, depth: u64, inside: u64, test: Option<&str>) -> Event {
    let call = Call { number, depth, inside, test: test.map(str::to_owned), ..Call::default() };
    Event::Enter { call, file: None, is_asked_for: false }
}

fn call(number: u64, test: Option<&str>) -> Vec<Event> {
    vec![enter(number, 0, 0, test), Event::Leave(number, CallEnd::Returned(None))]
}

fn failure(test: &str) -> Event {
    Event::Raised(Box::new(Stop { failed_test: Some(test.into()), ..Stop::default() }))
}

fn value(name: &str, value: &str) -> Variable {
    let failed = value.ends_with("Error");
    Variable { name: name.into(), value: value.into(), failed, ..Variable::default() }
}

fn numbers(traced: &Traced) -> Vec<u64> {
    traced.calls.iter().map(|call| call.number).collect()
}

#[test]
fn a_call_from_the_end_is_counted_and_then_fetched() {
    let events = || [call(1, None), call(2, None), call(3, None)].concat();
    let back = |count| traced(Trace { call_from_end: Some(count), ..of_f() }, events(), exit());
    assert_eq!([1, 3, 4].map(|count| back(count).call_to_fetch(false)), [Some(3), Some(1), None]);
    assert_eq!(back(4).course.notes, ["there was no call -4"]);
}

#[test]
fn the_results_pick_the_last_call_of_a_failed_test_where_no_stop_tells_of_the_failure() {
    let (passed, failed) = (TestOutcome::Passed, TestOutcome::Failed);
    let named = [call(1, Some("a")), call(2, Some("b")), call(3, Some("b")), call(4, Some("c"))];
    let end = after_tests(&[("a", passed), ("b", failed), ("c", failed)]);
    let picked = traced(of_f(), named.concat(), end.clone());
    assert_eq!((picked.call_to_fetch(true), picked.call_to_fetch(false)), (Some(3), None));

    let unnamed = || [call(1, None), call(2, None)].concat();
    assert_eq!(traced(of_f(), unnamed(), after_tests(&[("b", failed)])).shown, Some(2));
    // The last call may be that of the test that passed.
    assert_eq!(traced(of_f(), unnamed(), end).shown, Some(1));
}

#[test]
fn expressions_are_told_from_arguments_and_their_early_failures_are_dropped() {
    let expressions = ["n", "len(rows)", "typo"].map(str::to_owned).to_vec();
    let arguments = [("n", "1"), ("n", "1"), ("len(rows)", "NameError"), ("typo", "NameError")];
    let arguments = arguments.map(|(name, text)| value(name, text)).to_vec();
    let call = Call { number: 1, arguments, ..Call::default() };
    let mut events = vec![Event::Enter { call, file: None, is_asked_for: false }];
    for (step, text) in (1..).zip(["TypeError", "2", "TypeError", "NameError"]) {
        let changes = vec![value("len(rows)", text)];
        events.push(Event::Line(1, Line { step, changes, ..Line::default() }));
    }
    let traced = traced(Trace { expressions, ..of_f() }, events, exit());
    assert_eq!(traced.calls[0].arguments, [value("n", "1")]);
    assert_eq!(traced.at_start, [value("n", "1")]);
    let changes: Vec<_> = traced.lines.iter().map(|line| line.changes.len()).collect();
    assert_eq!(changes, [0, 1, 1, 0]);
    assert_eq!(traced.course.notes, ["`typo` never had a value: NameError"]);
}

#[test]
fn the_tree_is_that_of_the_first_failure_whatever_else_is_sent() {
    let other = Decoder::TREE_STRIDE;
    let events = vec![
        enter(1, 0, 0, Some("a")),
        enter(2, 0, 7, Some("b")),
        enter(other + 2, 0, 900, Some("c")),
        enter(9, 1, 0, Some("b")),
        Event::Leave(other + 2, CallEnd::Returned(None)),
        failure("b"),
        enter(10, 0, 0, Some("d")),
        failure("c"),
    ];
    let traced = traced(Trace::default(), events, exit());
    assert_eq!(numbers(&traced), [2, 9]);
    assert_eq!(traced.calls[0].end, CallEnd::Unfinished);
    assert_eq!(traced.summary(), "8 calls in the failing test");
}

#[test]
fn the_tree_of_a_test_that_passed_does_not_stand_for_the_failure() {
    let traced = traced(Trace::default(), vec![enter(1, 0, 0, Some("a")), failure("b")], exit());
    assert_eq!(traced.summary(), "no call of the project's functions was seen");
}

#[test]
fn a_tree_that_is_sent_again_replaces_the_first() {
    let events = vec![
        enter(1, 0, 1, None),
        enter(2, 1, 0, None),
        enter(1, 0, 5, None),
        enter(6, 1, 0, None),
    ];
    let traced = traced(Trace { call_from_end: Some(2), ..Trace::default() }, events, exit());
    assert_eq!((numbers(&traced), traced.total, traced.shown), (vec![1, 6], 6, Some(5)));
}

#[test]
fn a_huge_tree_keeps_its_top_and_its_end() {
    let mut events = vec![enter(1, 0, 6000, None)];
    events.extend((2..=6001).map(|number| enter(number, 1 + number % 2, 0, None)));
    let traced = traced(Trace::default(), events, exit());
    assert!(traced.calls.len() <= 1500 && traced.calls.iter().all(|call| call.depth < 2));
    assert_eq!((numbers(&traced).pop(), traced.total), (Some(6000), 6001));
}

#[test]
fn a_trace_stored_without_the_newer_fields_is_read_and_written_as_it_was() {
    let stored = r#"{"function":"f","file":null,"condition":null,"call":2}"#;
    let trace: Trace = serde_json::from_str(stored).unwrap();
    assert_eq!(serde_json::to_string(&trace).unwrap(), stored);
}
