//! A session over a project whose runs do what the test says.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use manager::chain_runs::{Catalog, Cited, Decision, RunId, Submission};
use manager::core_store::{MemoryStore, RecordWrite, Session, SystemClock, Transaction};
use manager::debug_ops::{
    self, Command, End, MockLauncher, MockRunProxy, Probe, Reply, RunProxy, RunSpec, Snapshot,
    SourceHash, Status, Stop, Target, Wait,
};
use manager::thoughts::{Reading, Thought};
use manager::{Claim, Dependencies, Fallback, SessionManager};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub(crate) const APP: &str = "app.py";
pub(crate) const TEST: &str = "test_app.py";

/// Whether the expectation holds at each hit, and the exit code.
type Behaviour = (&'static [bool], i64);

pub(crate) struct Case {
    pub(crate) manager: SessionManager,
    pub(crate) session: Session,
    project: PathBuf,
    /// What every launch does, until it is set anew.
    launches: Arc<Mutex<Option<Behaviour>>>,
    _folder: tempfile::TempDir,
}

impl Case {
    pub(crate) async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let project = folder.path().canonicalize().unwrap();
        for file in [APP, TEST] {
            std::fs::write(project.join(file), "total = -3\n").unwrap();
        }
        let launches = Arc::new(Mutex::new(None));
        let behaviour = launches.clone();
        let mut launcher = MockLauncher::new();
        launcher.expect_launch().returning(move |spec| match *behaviour.lock().unwrap() {
            Some(behaviour) => Ok(program(&spec, behaviour)),
            None => Err(debug_ops::Error::Launch("it does not compile".into())),
        });
        let mut dependencies = Dependencies::new(Arc::new(MemoryStore::new(Arc::new(SystemClock))));
        dependencies.launcher = Some(Arc::new(launcher));
        let mut settings = debug_ops::Settings::new(&project, project.join("state"));
        settings.fast_path = false;
        let manager = SessionManager::new(dependencies, settings.into(), Fallback::Fresh);
        let session = manager.open_session(Some("case")).await.unwrap();
        Self { manager, session, project, launches, _folder: folder }
    }

    pub(crate) fn next_launch(&self, hits: &'static [bool], exit_code: i64) {
        *self.launches.lock().unwrap() = Some((hits, exit_code));
    }

    pub(crate) fn break_build(&self) {
        *self.launches.lock().unwrap() = None;
    }

    pub(crate) fn edit(&self, file: &str) {
        let path = self.project.join(file);
        std::fs::write(&path, std::fs::read_to_string(&path).unwrap() + "pass\n").unwrap();
    }

    pub(crate) async fn probe(&self, hits: &'static [bool], exit_code: i64) {
        self.probe_of(Target::program(APP), hits, exit_code).await;
    }

    pub(crate) async fn probe_of(&self, target: Target, hits: &'static [bool], exit_code: i64) {
        self.next_launch(hits, exit_code);
        let mut probe = Probe::default();
        probe.at = vec!["app.py:1".parse().unwrap()];
        probe.expect = Some("total >= 0".into());
        let debugger = self.manager.debugger();
        debugger.probe(&self.session, target, probe, &Wait::default()).await.unwrap();
    }

    pub(crate) async fn think(&self, text: &str, citations: &[&str]) -> Reading {
        let mut thought = Thought::new(text);
        thought.details.evidence = citations.iter().map(|one| one.parse().unwrap()).collect();
        self.manager.thoughts().add(&self.session, thought).await.unwrap().reading
    }

    pub(crate) async fn start_fix_bug(&self) -> RunId {
        let chain = Catalog::default().find("fix-bug").unwrap();
        self.manager.chains().start(&self.session, chain, Default::default()).await.unwrap().run.id
    }

    /// What the step's gate decided.
    pub(crate) async fn submit(&self, run: &RunId, step: usize, cited: &[&str]) -> Decision {
        let chains = self.manager.chains();
        let mut submission = Submission::new(step, "done");
        submission.evidence = cited.iter().map(|id| Cited::new(self.session.id, *id)).collect();
        chains.submit(run, submission).await.unwrap();
        chains.wait(run, 0).await.unwrap();
        chains.attempts(run, 0, 100).await.unwrap().pop().unwrap().decision
    }

    /// A run of `fix-bug` at its last step, where e1 is the reproduction and t1 the cause.
    pub(crate) async fn diagnosed(&self) -> RunId {
        let run = self.start_fix_bug().await;
        self.submit(&run, 1, &["e1"]).await;
        self.think("The discount is not capped", &["e1:failed"]).await;
        self.submit(&run, 2, &["t1"]).await;
        run
    }

    pub(crate) async fn claims(&self) -> Vec<Claim> {
        self.manager.story(&self.session).await.unwrap().claims
    }

    /// Changes one of the session's records, as a later version might have written it.
    pub(crate) async fn rewrite(&self, kind: &str, key: &str, edit: impl FnOnce(&mut Value)) {
        let store = self.manager.store();
        let mut record = store.record(&self.session.id.into(), kind, key).await.unwrap().unwrap();
        edit(&mut record.value);
        let mut write = RecordWrite::put(kind, key, record.version, &record.value).unwrap();
        if let Some(group) = &record.group {
            write = write.group(group);
        }
        let mut transaction = Transaction::new(&self.session);
        transaction.write(write).unwrap();
        store.commit(transaction).await.unwrap();
    }
}

/// A launch that stops at its breakpoint once for each hit, and then exits.
fn program(spec: &RunSpec, (hits, exit_code): Behaviour) -> Arc<dyn RunProxy> {
    let mut snapshot = Snapshot::default();
    snapshot.started = true;
    snapshot.breakpoints = spec.breakpoints.clone();
    for breakpoint in &mut snapshot.breakpoints {
        breakpoint.hits = hits.len() as u64;
    }
    for file in [APP, TEST] {
        let bytes = std::fs::read(spec.settings.project.join(file)).unwrap();
        snapshot.sources.push(SourceHash::new(file, Some(format!("{:x}", Sha256::digest(bytes)))));
    }
    let end: End =
        serde_json::from_value(json!({"cause": "exited", "exit_code": exit_code})).unwrap();
    let mut hit = 0;
    let mut proxy = MockRunProxy::new();
    proxy.expect_call().returning(move |command| {
        match command {
            Command::Holds { .. } => return Ok(Reply::Truth(Ok(hits[hit]))),
            Command::Resume { .. } => hit += 1,
            _ => {}
        }
        snapshot.status = Status::Ended(end.clone());
        if hit < hits.len() {
            let mut stop = Stop::default();
            stop.number = hit as u64 + 1;
            stop.breakpoints = snapshot.breakpoints.iter().map(|one| one.id).collect();
            snapshot.status = Status::Paused(Box::new(stop));
        }
        Ok(Reply::Snapshot(Box::new(snapshot.clone())))
    });
    Arc::new(proxy)
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in: {text}");
}
