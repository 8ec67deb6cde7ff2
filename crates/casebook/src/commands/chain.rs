//! What only a person does with chains. These are subcommands, and no tool call reaches them.

use std::io::IsTerminal;
use std::path::PathBuf;

use chain_runs::{Catalog, Review};
use clap::{Arg, ArgMatches, Command, value_parser};

use crate::failure::Outcome;
use crate::reply::Reply;
use crate::tool::Call;
use crate::tools::chain::session_for;
use crate::views::{CatalogView, ChainView, Notice, RunStatsView};

pub(crate) fn add_to(chain: Command) -> Command {
    let run = Arg::new("run")
        .value_name("RUN")
        .required(true)
        .help("NAME#1, or NAME for its latest unfinished run");
    let reason = Arg::new("reason").long("reason").value_name("TEXT").help("Kept on record");
    let path = Arg::new("path").value_name("PATH").value_parser(value_parser!(PathBuf));
    let example = |line: &str| format!("Example:\n  casebook chain {line}");
    chain.disable_help_subcommand(true).subcommands([
        Command::new("check")
            .about("Validate definitions, and exit with 1 if one has a fault")
            .after_help(example("check .casebook/chains/release.yaml"))
            .arg(path.help("A file or a folder [default: every chain that the project sees]")),
        Command::new("approve")
            .about("Pass the approval that a run is waiting for")
            .after_help(example("approve 'release#2'"))
            .args([run.clone(), reason.clone()]),
        Command::new("reject")
            .about("Fail the approval that a run is waiting for")
            .after_help(example("reject 'release#2' --reason 'The notes miss the migration'"))
            .args([run.clone(), reason]),
        Command::new("stats")
            .about("Count the project's runs, and check that they are whole")
            .after_help(example("stats")),
        Command::new("clear")
            .about("Delete a run, or every run of a chain")
            .after_help(example("clear 'release#2'"))
            .arg(run.help("NAME#1, or NAME for all its runs")),
    ])
}

pub(crate) async fn run(call: &Call, name: &str, matches: &ArgMatches) -> Outcome<Reply> {
    let text = |id: &str| matches.get_one::<String>(id).map_or("", String::as_str);
    if name == "check" {
        let listing = match matches.get_one::<PathBuf>("path") {
            Some(path) if path.exists() => Catalog::check(path),
            Some(path) => Catalog::check(&call.app.config.debug.project.join(path)),
            None => call.app.config.catalog.load(),
        };
        return Ok(call.reply(None, |room| CatalogView::new(room, &listing)));
    }
    let chains = call.app.manager().await?.chains();
    Ok(match name {
        "stats" => {
            let (figures, faults) = (chains.statistics().await?, chains.check_integrity().await?);
            call.reply(None, |room| RunStatsView {
                figures: figures.clone(),
                faults: room.take(80, faults.iter().cloned(), String::len),
            })
        }
        "clear" => {
            let count = match text("run").contains('#') {
                true => chains.clear_run(&chains.find(text("run")).await?.id).await.map(|()| 1)?,
                false => chains.clear_chain(text("run")).await?,
            };
            call.reply(None, |_| Notice::counting("deleted", count, "run"))
        }
        _ => {
            let run = chains.find(text("run")).await?;
            let session = session_for(call, None, &run, false).await?;
            let decision = Review::new(name == "approve", text("reason"));
            let status = match std::io::stdin().is_terminal() {
                true => chains.approve(&run.id, decision).await?,
                false => chains.approve_without_terminal(&run.id, decision).await?,
            };
            call.reply(Some(&session), |room| ChainView::new(room, &status, true))
        }
    })
}
