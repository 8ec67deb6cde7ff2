use super::*;
use crate::{BreakpointId, Exception, Frame};

fn step(height: usize, line: u32, locals: &[(&str, &str)]) -> Stop {
    let mut stop = Stop { reason: StopReason::Step, ..Stop::default() };
    stop.stack.total = height;
    stop.stack.frames.push(Frame { line, ..Frame::default() });
    for (name, value) in locals {
        let local =
            Variable { name: (*name).into(), value: (*value).into(), ..Variable::default() };
        stop.locals.children.push(local);
    }
    stop
}

fn entry(height: usize, n: &str) -> Stop {
    let breakpoints = vec![BreakpointId::new(1)];
    Stop { reason: StopReason::Breakpoint, breakpoints, ..step(height, 2, &[("n", n)]) }
}

fn raised(height: usize) -> Stop {
    let exception = Some(Exception { type_name: "Boom".into(), message: String::new() });
    Stop { reason: StopReason::Exception, exception, ..step(height, 9, &[]) }
}

/// The motion after each stop, and the events in short.
fn follow(lines_of: LinesOf, stops: &[Stop]) -> (Vec<Motion>, Vec<String>) {
    let mut watch = CallWatch::default();
    watch.lines_of = lines_of;
    let mut calls = Calls::new(watch);
    let motions = stops.iter().map(|stop| calls.take(stop, None)).collect();
    let brief = |event| match event {
        Event::Enter { call, .. } => format!("enter {} at depth {}", call.number, call.depth),
        Event::Line(call, line) => {
            let changes = line.changes.iter().map(|one| format!(" {}={}", one.name, one.value));
            format!("{call}: line {}{}", line.line, changes.collect::<String>())
        }
        Event::Leave(call, end) => format!("leave {call} {end:?}"),
        other => format!("{other:?}"),
    };
    (motions, calls.finish().into_iter().map(brief).collect())
}

#[test]
fn a_change_is_credited_to_the_line_that_made_it() {
    let stops =
        [entry(2, "1"), step(2, 3, &[("n", "1"), ("m", "2")]), step(1, 8, &[(RETURNED, "2")])];
    let (motions, events) = follow(LinesOf::FirstAndRaising, &stops);
    assert_eq!(motions, [Motion::Over, Motion::Over, Motion::Continue]);
    let expected =
        ["enter 1 at depth 0", "1: line 2 m=2", "1: line 3", "leave 1 Returned(Some(\"2\"))"];
    assert_eq!(events, expected);
}

#[test]
fn only_the_call_that_was_asked_for_is_stepped_through() {
    let stops = [entry(2, "1"), entry(3, "2"), step(2, 2, &[(RETURNED, "5")])];
    let (motions, events) = follow(LinesOf::Number(2), &stops);
    assert_eq!(motions, [Motion::Out, Motion::Over, Motion::Out]);
    let expected = [
        "enter 1 at depth 0",
        "enter 2 at depth 1",
        "2: line 2",
        "leave 2 Returned(Some(\"5\"))",
        "leave 1 Unfinished",
    ];
    assert_eq!(events, expected);
}

#[test]
fn a_call_has_raised_unless_it_is_seen_to_go_on() {
    let asked = || LinesOf::Number(9);
    let (_, events) = follow(asked(), &[entry(2, "1"), raised(3), step(1, 8, &[])]);
    assert_eq!(events[1], "leave 1 Raised(\"Boom\")");
    let (_, events) =
        follow(asked(), &[entry(2, "1"), raised(3), step(2, 4, &[]), step(1, 8, &[])]);
    assert_eq!(events[1], "leave 1 Returned(None)");
}

#[test]
fn the_same_thread_number_in_another_process_is_another_thread() {
    let mut other = entry(2, "2");
    other.process = Some(crate::Process { pid: 7, ..Default::default() });
    let (_, events) = follow(LinesOf::Number(9), &[entry(2, "1"), other]);
    assert_eq!(events[..2], ["enter 1 at depth 0", "enter 2 at depth 0"]);
}
