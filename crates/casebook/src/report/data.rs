//! The story as the page's script reads it. A recipe stays out, since it holds the environment.

use std::path::Path;

use core_store::{Event, shorten};
use debug_ops::Settings;
use manager::{ChainRecord, Exhibit, Story};
use serde_json::{Value, json};
use thoughts::Reading;

use super::account::{Account, Fact, missing};
use super::cautions::cautions;
use super::text::visible;
use super::wording::scope;
use super::{Column, TALLY, column_of, has_outcome, title};

const TEXT_BYTES: usize = 16 << 10;
/// For a text that is shown in full elsewhere on the page.
const LINE_BYTES: usize = 300;
/// How many of the latest fixes are shown.
const FIXES: usize = 20;

pub(super) fn of(story: &Story, settings: &Settings) -> Value {
    let session = &story.session;
    let project = Path::new(&session.project).file_name().map(|name| name.to_string_lossy());
    let step = |reading| step(reading, story);
    let (earlier, repairs) = story.repairs.split_at(story.repairs.len().saturating_sub(FIXES));
    let mut left_out = story.left_out.clone();
    left_out.extend((!earlier.is_empty()).then(|| format!("{} earlier fixes", earlier.len())));
    let mut data = json!({
        "session": session.name,
        "project": project,
        "started": session.created_at,
        "told": story.told_at,
        "goal": story.goal,
        "title": title(story),
        "hasOutcome": has_outcome(story),
        "fixes": each(repairs.iter().rev(), |one| fix(&Account::of(one, story, settings))),
        "corrections": each(&story.corrections, |note| json!([note.id, note.text()])),
        "conclusion": story.conclusion.as_ref().map(step),
        "tally": each(&TALLY, |column| {
            let claims = story.claims.iter().filter(|claim| claim.ground == column.ground);
            let claims = each(claims, |claim| json!([claim.id, shorten(&claim.text, LINE_BYTES)]));
            let Column { key, sign, label, brief, .. } = column;
            json!({"key": key, "sign": sign, "label": label, "brief": brief, "claims": claims})
        }),
        "cautions": each(cautions(story), |(id, text)| json!([id, text])),
        "steps": each(&story.steps, step),
        "branches": story.branches,
        "evidence": each(&story.exhibits, |one| exhibit(one, settings)),
        "chains": each(&story.chains, |one| chain(one, story)),
        "plan": each(&story.plan, |item| json!({"text": item.text, "done": item.is_done})),
        "notes": each(&story.notes, |note| {
            json!({"id": note.id, "kind": note.kind, "text": note.text()})
        }),
        "files": each(&story.files, |file| json!({"file": file.path, "writes": file.writes})),
        "events": each(&story.events, event),
        "leftOut": left_out,
    });
    clean(&mut data, settings);
    data
}

fn each<T>(items: impl IntoIterator<Item = T>, show: impl FnMut(T) -> Value) -> Value {
    items.into_iter().map(show).collect()
}

fn fix(account: &Account) -> Value {
    json!({
        "title": account.title,
        "ground": column_of(account.ground).key,
        "facts": each(&account.facts, |fact| {
            let ground = fact.ground.map(|ground| column_of(ground).key);
            let Fact { label, text, id, .. } = fact;
            json!({"label": label, "text": text, "id": id, "ground": ground, "basis": fact.basis()})
        }),
        "fixed": account.fixed_tests,
        "others": account.others,
        "changes": each(account.changes, |change| json!({
            "file": change.path.to_string_lossy(),
            "kind": change.kind,
            "added": change.added,
            "removed": change.removed,
            "lines": each(change.hunks.iter().flat_map(|hunks| hunks.lines()), Value::from),
            "missing": missing(change),
        })),
        "gap": account.gap,
    })
}

fn step(reading: &Reading, story: &Story) -> Value {
    let mut step = json!(reading.step);
    step["ground"] = column_of(story.ground_of(reading)).key.into();
    step["flags"] = each(&reading.flags, |flag| flag.to_string().into());
    step
}

fn exhibit(exhibit: &Exhibit, settings: &Settings) -> Value {
    let Exhibit { evidence, changed_files, is_history, .. } = exhibit;
    let mut seen = json!(evidence.observation);
    // The page shows how many tests passed, and a suite's list of them can be megabytes.
    for tests in [
        "/exit/tests",
        "/probe/course/end/tests",
        "/trace/course/end/tests",
        "/why/course/end/tests",
    ] {
        if let Some(Value::Object(tests)) = seen.pointer_mut(tests) {
            tests.remove("cases");
        }
    }
    json!({
        "id": evidence.id,
        "kind": evidence.observation.kind(),
        "subject": settings.describe(&evidence.recipe.target.subject),
        "summary": evidence.summary,
        "verdict": evidence.verdict,
        "expectation": evidence.expectation,
        "scope": scope(evidence, settings),
        "changed": changed_files,
        "isHistory": is_history,
        "seen": seen,
        "output": evidence.output,
    })
}

fn chain(record: &ChainRecord, story: &Story) -> Value {
    let ChainRecord { run, blueprint, exchanges, attempts, .. } = record;
    let steps = blueprint.definition.steps.iter().zip(&run.steps).enumerate();
    let steps = each(steps, |(index, (step, progress))| {
        let own = attempts.iter().filter(|attempt| attempt.step == index + 1);
        let attempts = each(own, |attempt| {
            let mut shown = json!(attempt);
            shown["evidence"] =
                each(&attempt.decision.evidence, |cited| match cited.session == story.session.id {
                    true => json!(cited.id),
                    false => json!(format!("{} of another session", cited.id)),
                });
            shown
        });
        let id = format!("{}/{}", run.id, index + 1);
        let claims = story.claims.iter().filter(|claim| claim.id == id);
        json!({
            "name": step.name,
            "grounds": each(claims, |claim| column_of(claim.ground).key.into()),
            "state": progress.state,
            "gates": each(&step.gates, |gate| gate.describe().into()),
            "prompt": exchanges.get(index).map(|exchange| &exchange.prompt),
            "output": exchanges.get(index).map(|exchange| &exchange.output),
            "attempts": attempts,
        })
    });
    json!({
        "id": run.id.to_string(),
        "state": run.state,
        "awaits": run.awaits,
        "replacesBuiltIn": blueprint.definition.replaces_built_in,
        "args": each(&blueprint.args, |(name, value)| json!([name, plain(value)])),
        "steps": steps,
    })
}

/// Its time, its kind, the id of what it is about, its verdict, and the rest in words. Any kind of
/// event can be told this way.
fn event(Event { at, kind, data, .. }: &Event) -> Value {
    const PROSE: [&str; 7] =
        ["text", "summary", "reason", "output", "hypothesis", "tool", "subject"];
    let (mut id, mut verdict, mut words, mut facts) = (None, None, Vec::new(), Vec::new());
    for (name, value) in data.as_object().into_iter().flatten() {
        match name.as_str() {
            _ if value.is_null() || value == "" => {}
            "id" => id = Some(plain(value)),
            "run" => id = id.or_else(|| Some(plain(value))),
            "verdict" | "outcome" => verdict = Some(plain(value)),
            "succeeded" => verdict = (value == false).then(|| "failed".into()),
            "writes" => {}
            "outcome_unknown" => facts.push("outcome unknown".into()),
            name if PROSE.contains(&name) => words.push(plain(value)),
            name => facts.push(format!("{name} {}", plain(value))),
        }
    }
    let [words, facts] =
        [words, facts].map(|parts| shorten(&parts.join(" · "), LINE_BYTES).into_owned());
    json!([at, kind, id, verdict, words, facts])
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Bounds every text and shows what hides in it, and names files from the project's folder.
fn clean(value: &mut Value, settings: &Settings) {
    match value {
        Value::String(text) => *text = visible(&shorten(text, TEXT_BYTES)),
        Value::Array(items) => items.iter_mut().for_each(|item| clean(item, settings)),
        Value::Object(members) => {
            // The page has no use for the hashes of files, nor for the places as they were asked.
            members.retain(|name, _| name != "sources" && name != "spec");
            for (name, member) in members {
                match (name.as_str(), &mut *member) {
                    ("file" | "path", Value::String(path)) => {
                        *path = settings.shown(Path::new(path)).to_string();
                    }
                    ("at", Value::Array(places)) => places.clear(),
                    _ => {}
                }
                clean(member, settings);
            }
        }
        _ => {}
    }
}
