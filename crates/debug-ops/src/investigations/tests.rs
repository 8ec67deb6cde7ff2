//! Each investigation's finding, from a list of events.

use super::*;
use crate::observe::Outcome;
use crate::{BreakpointId, End, Location, Verdict};

fn finding(mut fold: Fold, events: Vec<Event>, outcome: Outcome, hits: u64) -> Observation {
    for event in events {
        Sink::take(&mut fold, event).unwrap();
    }
    fold.course.finish(outcome);
    let place =
        Breakpoint::unplaced(BreakpointId::new(1), Location::Function("f".into()).into(), None);
    fold.finish(vec![Breakpoint { hits, ..place }], &Masker::disabled())
}

fn ended(end: End) -> Outcome {
    Outcome { end: Some(end), ..Outcome::default() }
}

fn clean() -> Outcome {
    ended(End::exited(Some(0), None))
}

fn hit(number: u64, holds: Option<bool>) -> Event {
    let error = holds.is_none().then(|| "`if` raised NameError".into());
    Event::Hit(Box::new(Hit { number, holds, error, ..Hit::default() }), None)
}

fn judge(events: Vec<Event>, outcome: Outcome) -> (Verdict, String) {
    let at = vec![Location::Function("f".into())];
    let probe = Probe { at, expect: Some("n".into()), ..Probe::default() };
    let hits = events.iter().filter(|event| matches!(event, Event::Hit(..))).count() as u64;
    match finding(Fold::of(Probing::new(probe).unwrap()), events, outcome, hits) {
        Observation::Probe(probed) => probed.judge(&Target::program("app.py")),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_probe_passes_only_if_the_whole_run_was_seen() {
    let held = || vec![hit(1, Some(true))];
    let gap = || Event::Gap("a child escaped".into());
    let cut = Outcome { cut: Some(Cut::TimeUp), ..Outcome::default() };
    for (events, outcome, verdict, reason) in [
        (held(), clean(), Verdict::Passed, "`n` held at every hit (1)"),
        (vec![], clean(), Verdict::Unchecked, "never reached"),
        (vec![gap()], clean(), Verdict::Unchecked, "no hit was seen; a child escaped"),
        (
            vec![hit(1, Some(true)), gap()],
            clean(),
            Verdict::Unchecked,
            "`n` held for 1 hit; a child escaped",
        ),
        (vec![hit(1, None)], clean(), Verdict::Unchecked, "at hit 1 of 1, `if` raised NameError"),
        (
            held(),
            cut,
            Verdict::Unchecked,
            "`n` held for 1 hit; the run was cut short when time ran out",
        ),
        (
            held(),
            ended(End::exited(None, Some(9))),
            Verdict::Unchecked,
            "`n` held for 1 hit; the run was cut short",
        ),
        (
            held(),
            ended(End::timed_out(50, None)),
            Verdict::Failed,
            "the program did not end within 50 ms",
        ),
    ] {
        assert_eq!(judge(events, outcome), (verdict, reason.to_owned()));
    }
}

#[test]
fn one_false_hit_fails_a_probe_whatever_was_missed() {
    let counts = Event::Counts { total: 5000, failures: 2, places: vec![5000] };
    let events =
        vec![hit(1, Some(true)), hit(4000, Some(false)), counts, Event::Gap("lost".into())];
    let reason = "`n` was false at 2 of 5000 hits, first at hit 4000";
    assert_eq!(judge(events, clean()), (Verdict::Failed, reason.to_owned()));
}

fn call(number: u64, is_asked_for: bool, end: CallEnd) -> [Event; 3] {
    [
        Event::Enter { call: Call { number, ..Call::default() }, file: None, is_asked_for },
        Event::Line(number, Line { step: 1, line: number as u32, ..Line::default() }),
        Event::Leave(number, end),
    ]
}

fn traced(trace: Trace, events: Vec<Event>) -> Traced {
    let trace = Trace { function: "f".into(), ..trace };
    match finding(Fold::of(Tracing::new(trace).unwrap()), events, clean(), 0) {
        Observation::Trace(traced) => *traced,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_trace_shows_the_asked_call_else_the_first_to_raise_else_the_first() {
    let (fine, raised) = (|| CallEnd::Returned(None), || CallEnd::Raised("Boom".into()));
    let asked = Trace { call: Some(3), ..Trace::default() };
    for (trace, calls, shown) in [
        (
            Trace::default(),
            [call(1, false, fine()), call(2, false, fine()), call(3, false, fine())],
            1,
        ),
        (
            Trace::default(),
            [call(1, false, fine()), call(2, false, raised()), call(3, false, raised())],
            2,
        ),
        (asked, [call(1, false, fine()), call(2, false, raised()), call(3, true, fine())], 3),
    ] {
        let traced = traced(trace, calls.concat());
        assert_eq!((traced.shown, u64::from(traced.lines[0].line)), (Some(shown), shown));
    }
}

#[test]
fn the_shown_call_is_kept_from_the_middle_of_a_long_run() {
    let end = |number| match number {
        1500 => CallEnd::Raised("Boom".into()),
        _ => CallEnd::Returned(None),
    };
    let events = (1..=3000).flat_map(|number| call(number, false, end(number))).collect();
    let traced = traced(Trace::default(), events);
    assert_eq!((traced.calls.len(), traced.calls[1000].number), (1101, 1500));
    assert_eq!(traced.summary(), "f was called 3000 times; call 1500 raised Boom");
}

#[test]
fn a_trace_says_never_only_if_it_knows() {
    assert_eq!(traced(Trace::default(), vec![]).summary(), "f was never called");
    let unseen = traced(Trace::default(), vec![Event::Gap("a child escaped".into())]);
    assert_eq!(unseen.summary(), "no call of f was seen; a child escaped");
}
