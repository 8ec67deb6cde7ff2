//! `casebook doctor`: what can be debugged on this machine, and whether the store and the hosts'
//! set-ups are sound.

use std::sync::Arc;

use core_store::{MemoryStore, StoreHealth, SystemClock};
use debug_ops::{Debugger, Dependencies, Diagnosis};
use serde::Serialize;

use crate::app::App;
use crate::commands::setup::{Checkup, check_hosts};
use crate::failure::Outcome;
use crate::reply::{self, Reply, Text, View};

#[derive(Serialize)]
struct DoctorView<'a> {
    languages: Vec<LanguageView>,
    store: StoreView,
    hosts: &'a [Checkup],
}

#[derive(Serialize)]
struct LanguageView {
    language: String,
    launch: bool,
    attach: Vec<&'static str>,
    executable: Option<String>,
    version: Option<String>,
    debugger: Option<String>,
    /// What is missing or will work less well.
    problems: Vec<String>,
    install: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum StoreView {
    Sound { ok: bool, backend: String, location: String, schema_version: u32, bytes: u64 },
    Faulty { ok: bool, error: String },
}

/// The report, and whether the store can be used. A missing language or a host's
/// problem is no failure.
pub(crate) async fn examine(app: &App) -> (Reply, bool) {
    // The languages do not need the user's store, which may be the very thing that is broken.
    let settings = app.config.debug.clone();
    let scratch = Arc::new(MemoryStore::new(Arc::new(SystemClock)));
    let diagnoses =
        Debugger::new(Dependencies::new(scratch, settings.policies()), settings).diagnose().await;
    let health: Outcome<StoreHealth> =
        async { Ok(app.manager().await?.store().health().await?) }.await;
    let store = || match &health {
        Ok(StoreHealth { backend, location, schema_version, bytes, .. }) => StoreView::Sound {
            ok: true,
            backend: backend.to_string(),
            location: location.clone(),
            schema_version: *schema_version,
            bytes: *bytes,
        },
        Err(failure) => StoreView::Faulty { ok: false, error: reply::error(app, failure) },
    };
    let hosts = check_hosts(&app.config.debug.project);
    let report = reply::fit(app, None, |_| DoctorView {
        languages: diagnoses.iter().map(LanguageView::new).collect(),
        store: store(),
        hosts: &hosts,
    });
    (report, health.is_ok())
}

impl LanguageView {
    fn new(Diagnosis { language, support, toolchain, .. }: &Diagnosis) -> Self {
        let found = toolchain.as_ref().ok();
        let ways = [
            (support.attach_pid, "pid"),
            (support.attach_port, "host:port"),
            (support.core_dumps, "core dump"),
        ];
        Self {
            language: language.clone(),
            launch: found.is_some(),
            attach: ways
                .into_iter()
                .filter_map(|(is_offered, way)| is_offered.then_some(way))
                .collect(),
            executable: found.map(|found| found.executable.display().to_string()),
            version: found.map(|found| found.version.clone()),
            debugger: found.map(|found| found.debugger.clone()),
            problems: toolchain
                .as_ref()
                .map_or_else(|error| vec![error.clone()], |found| found.warnings.clone()),
            install: found.is_none().then(|| support.install.clone()),
        }
    }
}

impl View for DoctorView<'_> {
    fn write(&self, text: &mut Text) {
        let languages = self.languages.iter().map(|one| one.language.len());
        let width = languages.chain(self.hosts.iter().map(|one| one.host.len())).max().unwrap_or(0);
        for one in &self.languages {
            let LanguageView { language, attach, .. } = one;
            match (&one.executable, &one.version, &one.debugger) {
                (Some(executable), Some(version), Some(debugger)) => {
                    text.line(
                        0,
                        format!(
                            "{language:width$}  ready    {version} with {debugger} ({executable})"
                        ),
                    );
                }
                _ => text.line(0, format!("{language:width$}  missing")),
            }
            let attach = if attach.is_empty() { "no".to_owned() } else { attach.join(", ") };
            let launch = if one.launch { "yes" } else { "no" };
            let details = [format!("launch: {launch} · attach: {attach}")]
                .into_iter()
                .chain(one.problems.iter().cloned());
            let install = one.install.iter().map(|command| format!("install: {command}"));
            details.chain(install).for_each(|line| text.line(width + 11, line));
        }
        match &self.store {
            StoreView::Sound { backend, location, schema_version, bytes, .. } => {
                text.line(0, format!("{:width$}  sound    {backend} at {location}, schema {schema_version}, {bytes} bytes", "store"));
            }
            StoreView::Faulty { error, .. } => {
                text.line(0, format!("{:width$}  faulty   {error}", "store"))
            }
        }
        for Checkup { host, scope, file, problems } in self.hosts {
            let state = if problems.is_empty() { "set up" } else { "faulty" };
            text.line(0, format!("{host:width$}  {state}   for the {scope}, in {file}"));
            for problem in problems {
                text.line(width + 11, problem);
            }
        }
        if self.hosts.is_empty() {
            let advice = "run `casebook setup HOST`, unless you use a plugin or an extension";
            text.line(0, format!("{:width$}  none     {advice}", "hosts"));
        }
    }
}
