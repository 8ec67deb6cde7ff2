//! A user's code over `debug-ops`, tested with its mocks.

use debug_ops::core_store::Session;
use debug_ops::{Debugger, Launch, Target, Wait};

pub async fn start(debugger: &Debugger, session: &Session, program: &str) -> String {
    match debugger.launch(session, Launch::new(Target::program(program)), &Wait::default()).await {
        Ok(report) => format!("started {}", report.run.id),
        Err(error) => format!("could not start: {error}"),
    }
}

#[tokio::test]
async fn a_failed_launch_is_explained() {
    use std::sync::Arc;

    use debug_ops::core_store::{Clock, MemoryStore, RandomIds, SessionId, SystemClock};
    use debug_ops::{Dependencies, Error, MockLauncher, Policies, Settings};

    let project = tempfile::tempdir().unwrap();
    std::fs::write(project.path().join("app.py"), "print(1)\n").unwrap();
    let mut launcher = MockLauncher::new();
    launcher.expect_launch().once().returning(|_| Err(Error::System("no processes left".into())));
    let store = Arc::new(MemoryStore::new(Arc::new(SystemClock)));
    let mut dependencies = Dependencies::new(store, Policies::builtin());
    dependencies.launcher = Arc::new(launcher);
    let settings = Settings::new(project.path(), project.path().join("state"));
    let debugger = Debugger::new(dependencies, settings);
    let id = SessionId::generate(&RandomIds);
    let session = Session::draft(id, "shop", "app", SystemClock.now()).unwrap();
    assert_eq!(start(&debugger, &session, "app.py").await, "could not start: no processes left");
}
