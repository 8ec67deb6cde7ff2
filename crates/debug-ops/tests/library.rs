//! The library on its own: real debugpy in this process, and mocks where a fault is injected.
#![allow(clippy::unwrap_used, clippy::panic)]

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use core_store::{
    Clock, EventQuery, MemoryStore, MockStore, RandomIds, Session, SessionId, Store, StoreExt,
    SystemClock,
};
use debug_ops::{
    BreakpointEdit, Command, Cut, Debugger, Dependencies, Entry, Error, Execution, Focus, HitRule,
    Launch, Lifecycle, Location, MockLauncher, MockRunProxy, Motion, Observation, Policies, Probe,
    Reply, Report, RunProxy, Scope, Settings, Snapshot, SourceHash, State, Status, Stop, Stream,
    Target, Transcript, Wait, Window,
};
use tempfile::TempDir;

const PROGRAM: &str = "\
def double(n):
    result = n * 2
    return result

print('start')
for number in [1, 2]:
    print(double(number))
";

struct Bench {
    project: TempDir,
    store: Arc<dyn Store>,
    session: Session,
    debugger: Debugger,
}

fn bench(adjust: impl FnOnce(&mut Dependencies)) -> Bench {
    let project = tempfile::tempdir().unwrap();
    std::fs::write(project.path().join("app.py"), PROGRAM).unwrap();
    // Installing debugpy takes seconds, so all tests share one copy.
    let (state, tools) =
        (project.path().join("state"), Path::new(env!("CARGO_TARGET_TMPDIR")).join("tools"));
    std::fs::create_dir_all(&state).unwrap();
    std::fs::create_dir_all(&tools).unwrap();
    std::os::unix::fs::symlink(tools, state.join("tools")).unwrap();

    let store = Arc::new(MemoryStore::new(Arc::new(SystemClock)));
    let mut dependencies = Dependencies::new(store.clone(), Policies::builtin());
    adjust(&mut dependencies);
    let debugger = Debugger::new(dependencies, Settings::new(project.path(), state));
    let session = Session::draft(SessionId::generate(&RandomIds), "p", "s", SystemClock.now());
    Bench { project, store, session: session.unwrap(), debugger }
}

fn launch(breakpoints: &[&str]) -> Launch {
    let mut launch = Launch::new(Target::program("app.py"));
    launch.breakpoints = breakpoints.iter().map(|at| at.parse().unwrap()).collect();
    launch
}

fn stop(report: &Report) -> &Stop {
    let Status::Paused(stop) = &report.status else { panic!("not paused: {report:?}") };
    stop
}

#[tokio::test]
async fn a_run_goes_through_its_states() {
    let Bench { session, debugger, project: _project, .. } = bench(|_| {});
    let wait = Wait::default();
    let mut request = launch(&[]);
    request.name = Some("first".into());
    let created = debugger.create(&session, request).await.unwrap();
    assert_eq!((created.state(), created.name.as_deref()), (State::Created, Some("first")));

    let run = debugger.run(&session, None).await.unwrap();
    let mut edit = BreakpointEdit::default();
    edit.add.push("app.py:2".parse().unwrap());
    run.edit_breakpoints(edit).await.unwrap();
    assert_eq!(run.dry_run().await.unwrap().breakpoints[0].line, Some(2));

    let paused = run.start(&wait).await.unwrap().run;
    assert_eq!((paused.lifecycle, paused.execution), (Lifecycle::Active, Execution::Paused));
    assert_eq!((paused.id, paused.uuid), (created.id, created.uuid));
    assert!(paused.toolchain.unwrap().executable.is_file());
    assert!(matches!(run.start(&wait).await, Err(Error::Invalid(_))));

    let exited = run.resume(Motion::Continue, None, 2, &wait).await.unwrap().run;
    assert_eq!((exited.lifecycle, exited.state()), (Lifecycle::Terminated, State::Exited));
    assert_eq!(run.output(6, 100).await.unwrap().text, "2\n4\n");

    assert_eq!(run.restart(BTreeMap::new(), &wait).await.unwrap().run.state(), State::Paused);
    debugger.launch(&session, launch(&["double"]), &wait).await.unwrap();
    assert_eq!(debugger.close_all(&session).await.unwrap().len(), 2);
    assert!(debugger.live_runs(session.id).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_paused_run_can_be_read_layer_by_layer() {
    let Bench { session, debugger, project: _project, .. } = bench(|_| {});
    debugger.launch(&session, launch(&["app.py:3"]), &Wait::default()).await.unwrap();
    let run = debugger.run(&session, None).await.unwrap();
    let (top, caller) = (Focus::default(), Focus::new(None, 1));

    assert_eq!(run.threads().await.unwrap()[0].at.as_ref().unwrap().function, "double");
    assert_eq!(run.stack(None, 1).await.unwrap().frames[0].line, 7);
    let scope = &run.scopes(top).await.unwrap()[0];
    let variables = run.variables(scope.reference, Window::default()).await.unwrap();
    assert_eq!(variables, run.locals(top, Window::default()).await.unwrap());
    let values: Vec<_> = variables.children.iter().map(|one| (&*one.name, &*one.value)).collect();
    assert_eq!(values, [("n", "1"), ("result", "2")]);
    assert_eq!(run.evaluate(caller, "number + 10", Window::default()).await.unwrap().value, "11");
    assert_eq!(run.source(top, Some(2), 1).await.unwrap().lines, ["    result = n * 2"]);

    let arrived = run.run_to("app.py:7".parse().unwrap(), &Wait::default()).await.unwrap();
    assert_eq!(stop(&arrived).stack.frames[0].line, 7);
    assert_eq!(run.get().await.unwrap().breakpoints.len(), 1);
}

#[tokio::test]
async fn a_stop_is_stored_once_and_goes_stale_with_its_source() {
    let Bench { session, debugger, project, store } = bench(|_| {});
    let report = debugger.launch(&session, launch(&["app.py:3"]), &Wait::default()).await.unwrap();
    let run = debugger.run(&session, None).await.unwrap();
    assert_eq!(run.pause(None, &Wait::default()).await.unwrap().evidence, report.evidence);
    let journal = store.events(&EventQuery::new(session.id)).await.unwrap();
    let kinds: Vec<_> = journal.iter().map(|event| &*event.kind).collect();
    assert_eq!(kinds, ["debug.started", "evidence"]);

    let evidence = debugger.evidence(&session, report.evidence.unwrap()).await.unwrap();
    assert_eq!(evidence.observation, Observation::Stop(Box::new(stop(&report).clone())));
    assert_eq!(
        (&*evidence.summary, &*evidence.output),
        ("breakpoint at app.py:3 in double", "start\n")
    );
    assert!(evidence.changed_files(project.path()).is_empty());
    std::fs::write(project.path().join("app.py"), PROGRAM.replace('2', "3")).unwrap();
    assert_eq!(evidence.changed_files(project.path()), [Path::new("app.py")]);
}

#[tokio::test]
async fn a_failed_write_fails_the_launch_and_ends_the_program() {
    let mut store = MockStore::new();
    store.expect_record().returning(|_, _, _| Ok(None));
    store.expect_commit().once().returning(|_| {
        Err(core_store::Error::Unavailable { location: "db".into(), reason: "disk full".into() })
    });
    let mut proxy = MockRunProxy::new();
    proxy.expect_call().withf(|command| matches!(command, Command::Wait { .. })).returning(|_| {
        let mut snapshot = Snapshot::default();
        (snapshot.started, snapshot.status) = (true, Status::Paused(Box::default()));
        Ok(Reply::Snapshot(Box::new(snapshot)))
    });
    let is_end = |command: &Command| matches!(command, Command::End { .. });
    proxy.expect_call().withf(is_end).once().returning(|_| Ok(Reply::Done));
    let mut launcher = MockLauncher::new();
    launcher.expect_launch().return_once(|_| Ok(Arc::new(proxy)));

    let Bench { session, debugger, project: _project, .. } = bench(|dependencies| {
        (dependencies.store, dependencies.launcher) = (Arc::new(store), Arc::new(launcher));
    });
    let mut request = launch(&[]);
    request.keep = true;
    let error = debugger.launch(&session, request, &Wait::default()).await.unwrap_err();
    assert!(error.to_string().contains("disk full"), "{error}");
}

#[tokio::test]
async fn a_launcher_that_fails_leaves_no_session() {
    let mut launcher = MockLauncher::new();
    launcher.expect_launch().returning(|_| Err(Error::System("no processes left".into())));
    let Bench { session, debugger, store, project: _project } =
        bench(|dependencies| dependencies.launcher = Arc::new(launcher));
    let outcome = debugger.launch(&session, launch(&[]), &Wait::default()).await;
    assert!(matches!(outcome, Err(Error::System(_))));
    assert!(!store.session_exists(session.id).await.unwrap());
}

#[tokio::test]
async fn a_cancelled_wait_ends_a_probe_of_a_program_that_never_ends() {
    let Bench { session, debugger, project, .. } = bench(|_| {});
    std::fs::write(project.path().join("app.py"), "while True:\n    pass\n").unwrap();
    let wait = Wait::up_to(Duration::MAX);
    wait.clone().cancel();
    let evidence = debugger.probe(&session, Target::program("app.py"), Probe::default(), &wait);
    let Observation::Probe(probed) = evidence.await.unwrap().observation else { panic!() };
    assert_eq!(probed.course.cut, Some(Cut::TimeUp));
}

#[tokio::test]
async fn a_proxy_from_outside_can_build_its_replies() {
    let (mut scope, mut transcript) = (Scope::default(), Transcript::default());
    scope.name = "Registers".into();
    transcript.entries.push_back(Entry::new(1, Stream::Stderr, "oops\n", SystemClock.now()));
    let (mut paused, mut snapshot) = (Stop::default(), Snapshot::default());
    (paused.number, paused.sources) = (1, vec![SourceHash::new("app.py", None)]);
    (snapshot.started, snapshot.status) = (true, Status::Paused(Box::new(paused)));
    let mut proxy = MockRunProxy::new();
    proxy.expect_call().returning(move |command| {
        Ok(match command {
            Command::Scopes { .. } => Reply::Scopes(vec![scope.clone()]),
            Command::Transcript { .. } => Reply::Transcript(transcript.clone()),
            _ => Reply::Snapshot(Box::new(snapshot.clone())),
        })
    });
    let proxy: Arc<dyn RunProxy> = Arc::new(proxy);
    let (mut launcher, again) = (MockLauncher::new(), proxy.clone());
    launcher.expect_launch().return_once(|_| Ok(proxy));
    launcher.expect_connect().returning(move |_| Some(again.clone()));

    let Bench { session, debugger, project, .. } =
        bench(|dependencies| dependencies.launcher = Arc::new(launcher));
    let report = debugger.launch(&session, launch(&[]), &Wait::default()).await.unwrap();
    let evidence = debugger.evidence(&session, report.evidence.unwrap()).await.unwrap();
    assert_eq!(evidence.changed_files(project.path()), [Path::new("app.py")]);
    let run = debugger.run(&session, None).await.unwrap();
    assert_eq!(run.scopes(Focus::default()).await.unwrap()[0].name, "Registers");
    assert_eq!(run.transcript(0, 10).await.unwrap().entries[0].text, "oops\n");
}

#[test]
fn locations_and_hit_counts_are_read_as_people_write_them() {
    let cases = [
        (" my app.py : 12 ", Location::Line("my app.py".into(), 12)),
        ("src/main.rs:12:5", Location::Line("src/main.rs".into(), 12)),
        ("a.py:if n > 0:", Location::Text("a.py".into(), "if n > 0:".into())),
        ("a.rs:Vec::new", Location::Text("a.rs".into(), "Vec::new".into())),
        ("ledger::total", Location::Function("ledger::total".into())),
        ("Cart.add()", Location::Function("Cart.add".into())),
    ];
    for (text, location) in cases {
        assert_eq!(text.parse::<Location>().unwrap(), location);
    }
    for text in ["", "12", ":3", "a.py:", "a.py:0", "a.py:-1", "a.py:99999999999"] {
        assert!(text.parse::<Location>().is_err(), "{text}");
    }
    let rules = ["3", "> 2", "<=3", "%3"].map(|text| text.parse::<HitRule>().unwrap());
    assert_eq!(rules, [HitRule::Exactly(3), HitRule::From(3), HitRule::UpTo(3), HitRule::Every(3)]);
    assert!(["0", "%0", "-1", "x", ""].iter().all(|text| text.parse::<HitRule>().is_err()));
}
