//! Sessions and their evidence as resources. Reading one never changes which session is in use.

use debug_ops::EvidenceId;
use manager::Access;
use recovery::Budget;
use rmcp::model::{Resource, ResourceTemplate};

use crate::app::App;
use crate::failure::Outcome;
use crate::reply;
use crate::views::{BriefingView, EvidenceView, Reading};

pub(super) const ROOT: &str = "casebook://sessions/";
const LISTED_SESSIONS: usize = 20;
/// Of each session, the latest.
const LISTED_EVIDENCE: usize = 10;

pub(super) fn templates() -> Vec<ResourceTemplate> {
    let template = |path: &str, name: &str, about: &str| {
        ResourceTemplate::new(format!("{ROOT}{path}"), name).with_description(about)
    };
    vec![
        template("{session}", "session", "The briefing on a session, by its name or id"),
        template("{session}/{evidence}", "evidence", "A piece of its evidence, such as e1"),
    ]
}

pub(super) async fn list(app: &App) -> Outcome<Vec<Resource>> {
    let (manager, mut resources) = (app.manager().await?, Vec::new());
    for session in manager.list_sessions(0, LISTED_SESSIONS).await?.sessions {
        let (uri, name) = (format!("{ROOT}{}", session.id), &session.name);
        resources.push(
            Resource::new(&uri, name).with_description(format!("A session, {}", session.state)),
        );
        let (_, count) = manager.debugger().counts(session.id).await?;
        let latest = (1..=count).rev().take(LISTED_EVIDENCE).map(EvidenceId::new);
        resources
            .extend(latest.map(|id| Resource::new(format!("{uri}/{id}"), format!("{name} {id}"))));
    }
    Ok(resources)
}

/// `path` is what follows [`ROOT`].
pub(super) async fn read(app: &App, path: &str) -> Outcome<String> {
    let (name, id) = path.split_once('/').map_or((path, None), |(name, id)| (name, Some(id)));
    let name = percent_encoding::percent_decode_str(name).decode_utf8_lossy();
    let manager = app.manager().await?;
    let session = manager.session(Some(&name), Access::Read).await?;
    let Some(id) = id else {
        let dossier = manager.dossier(&session, None).await?;
        let whole = Budget::tokens(usize::MAX);
        return Ok(reply::fit(app, Some(&session.name), |room| {
            BriefingView::new(room, &dossier, whole)
        })
        .body);
    };
    let evidence = manager.debugger().evidence(&session, id.parse()?).await?;
    let changed = evidence.changed_files(&app.config.debug.project);
    let reading = Reading::Stored(0, &changed);
    Ok(reply::fit(app, Some(&session.name), |room| EvidenceView::new(room, &evidence, reading))
        .body)
}
