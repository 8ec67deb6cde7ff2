//! `casebook gc`, and the same in a server's background.

use std::sync::Arc;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Command};
use manager::Sweep;

use crate::app::App;
use crate::failure::Outcome;
use crate::reply::Reply;
use crate::tool::Call;
use crate::views::SweepView;

const DAY: u64 = 24 * 60 * 60;
const UNITS: [(char, u64); 5] = [('s', 1), ('m', 60), ('h', 3600), ('d', DAY), ('w', 7 * DAY)];

pub(crate) fn command() -> Command {
    let flag = |name: &'static str| Arg::new(name).long(name).action(ArgAction::SetTrue);
    Command::new("gc")
        .about("Remove old closed sessions, and give their space back")
        .after_help("Example:\n  casebook gc --older-than 30d --dry-run")
        .args([
            Arg::new("older-than")
                .long("older-than")
                .value_name("AGE")
                .value_parser(parse_age)
                .default_value("7d")
                .help("The time since the last write, in s, m, h, d or w"),
            flag("dry-run").help("Only name them"),
            flag("all").help("In every project of the store"),
        ])
}

pub(crate) async fn run(call: &Call, matches: &ArgMatches) -> Outcome<Reply> {
    let mut sweep = Sweep::older_than(*matches.get_one("older-than").unwrap_or(&Duration::MAX));
    (sweep.dry_run, sweep.all_projects) = (matches.get_flag("dry-run"), matches.get_flag("all"));
    let manager = call.app.manager().await?;
    let sessions = manager.sweep(&sweep).await?;
    if !sweep.dry_run {
        manager.debugger().sweep_scratch();
    }
    let freed = if sweep.dry_run { None } else { Some(manager.store().compact().await?) };
    Ok(call.reply(None, |room| SweepView::new(room, &sweep, &sessions, freed)))
}

/// Does nothing unless `gc_days` is set. A failure is only logged, since the next start tries again.
pub(crate) fn start_in_background(app: &Arc<App>) {
    let Some(days) = app.config.gc_days.filter(|days| *days > 0) else { return };
    let app = Arc::clone(app);
    tokio::spawn(async move {
        if let Err(failure) = collect(&app, Duration::from_secs(days.saturating_mul(DAY))).await {
            tracing::warn!("cannot remove old sessions: {}", failure.describe(app.hints()));
        }
    });
}

async fn collect(app: &App, age: Duration) -> Outcome<()> {
    let manager = app.manager().await?;
    if !manager.sweep(&Sweep::older_than(age)).await?.is_empty() {
        manager.store().compact().await?;
    }
    Ok(())
}

fn parse_age(text: &str) -> Result<Duration, &'static str> {
    let text = text.trim().to_lowercase();
    let seconds = UNITS.iter().find_map(|(unit, seconds)| {
        text.strip_suffix(*unit)?.trim().parse::<u64>().ok()?.checked_mul(*seconds)
    });
    seconds.map(Duration::from_secs).ok_or("write a whole number and s, m, h, d or w, as in 7d")
}
