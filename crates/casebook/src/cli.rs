//! The command line: every tool as a subcommand, and the commands that are not tools.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use chain_runs::template_worker;
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use crate::app::{App, Front, KEEPER};
use crate::config::Config;
use crate::failure::{Failure, Outcome};
use crate::reply::{Format, Hints, Reply};
use crate::terminal::{self, tell};
use crate::tool::{Call, Definition};
use crate::{commands, detached, doctor, flags, logging, mcp, offer, reference, spelling, tools};

const TEMPLATE_WORKER: &str = "template-worker";
const COULD_NOT: u8 = 2;
const MAX_STDIN_BYTES: u64 = 16 << 20;

pub(crate) async fn run() -> ExitCode {
    // Before anything else, since every launch waits for this.
    if std::env::args_os().nth(1).is_some_and(|word| word == KEEPER) {
        return match debug_ops::keeper::serve(debug_ops::Settings::policies).await {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => fail(&format!("`{KEEPER}` is for casebook's own use ({error})")),
        };
    }
    if std::env::args_os().nth(1).is_some_and(|word| word == TEMPLATE_WORKER) {
        return match template_worker::serve() {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => fail(&format!("`{TEMPLATE_WORKER}` is for casebook's own use ({error})")),
        };
    }
    let executable = std::env::current_exe().unwrap_or_else(|_| "casebook".into());
    template_worker::start_with(executable, &[TEMPLATE_WORKER]);
    let tools = tools::all();
    spelling::register(tools.iter().map(|tool| (tool.about.name, tool.about.positional)));
    // A host waits for the server to start, which has no use for the tools' flags.
    let is_server = std::env::args_os().nth(1).is_some_and(|word| word == "serve");
    let matches = match command(if is_server { &[] } else { &tools }).try_get_matches() {
        Ok(matches) => matches,
        Err(error)
            if error.use_stderr()
                && std::env::args_os().nth(1).is_some_and(|word| word == "hook") =>
        {
            commands::hook::run(None).await
        }
        Err(error) => error.exit(),
    };
    dispatch(tools, &matches).await.unwrap_or_else(|failure| fail(&failure.describe(Hints::Cli)))
}

pub(crate) fn fail(message: &str) -> ExitCode {
    tell(&format!("error: {message}"));
    if let Some(obstacle) = crate::sandbox::obstacle() {
        tell(&format!("note: {obstacle}"));
    }
    ExitCode::from(COULD_NOT)
}

fn command(tools: &[Definition]) -> Command {
    let global =
        |name: &'static str| Arg::new(name).long(name).global(true).help_heading("Global options");
    Command::new("casebook")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .after_help("Exit codes: 0 done, 1 a `failed` verdict, 2 could not do the job.")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .args([
            global("json").action(ArgAction::SetTrue).help("Print the result as one JSON object"),
            global("project").value_name("FOLDER").value_parser(value_parser!(PathBuf)).help(
                "The project [default: CASEBOOK_PROJECT, else the git root of the host's workspace or of this folder]",
            ),
            global("store").value_name("STORE").help("A SQLite file, a PostgreSQL address or `memory:` [default: CASEBOOK_STORE, the `store` setting, or casebook.db in the state folder]"),
            Arg::new(detached::FLAG).long(detached::FLAG).action(ArgAction::SetTrue).hide(true),
            global("no-install").action(ArgAction::SetTrue).help("Never install a missing debugger"),
            global("allow-commands").action(ArgAction::SetTrue).help("Let a tool call give a command for a chain's gate, and run shell lines without the debug tools"),
        ])
        .subcommands(tools.iter().map(flags::subcommand))
        .mut_subcommands(|tool| if tool.get_name() == "chain" { commands::chain::add_to(tool) } else { tool })
        .subcommand(
            Command::new("call")
                .about("Run any tool with its arguments as JSON")
                .after_help("Example:\n  casebook call step '{\"action\": \"over\"}'")
                .arg(Arg::new("tool").value_name("TOOL").required(true).help("The tool's name"))
                .arg(Arg::new("arguments").value_name("JSON").help("An object, or - to read it from standard input [default: {}]")),
        )
        .subcommand(
            Command::new("serve")
                .about("Speak MCP on standard input and output, or over HTTP")
                .args(crate::http::arguments())
                .arg(Arg::new("log-format").long("log-format").value_name("FORMAT").value_parser(["text", "json"]).ignore_case(true).help("The form of the log [default: text]"))
                .after_help("Example:\n  casebook serve --tools debug,recovery")
                .arg(Arg::new("tools").long("tools").value_name("SETS").value_delimiter(',').help("The sets of tools to offer, with commas between: debug, thoughts, chains, recovery, mcp-debugger, sequential-thinking, prompt-engine [default: the first four]"))
                .arg(Arg::new("transport").value_name("TRANSPORT").value_parser(["stdio"]).help("Accepted for hosts that pass it, and changes nothing"))
                .arg(Arg::new("log-level").long("log-level").short('l').value_name("LEVEL").value_parser(["error", "warn", "info", "debug"]).ignore_case(true).help("How much to log [default: CASEBOOK_LOG, else info with --http or --log-file, else nothing]"))
                .arg(Arg::new("log-file").long("log-file").value_name("FILE").value_parser(value_parser!(PathBuf)).help("Log to this file, not to standard error"))
                .arg(Arg::new("format").long("format").value_name("FORMAT").value_parser(["text", "json"]).ignore_case(true).help("The form of results [default: text]")),
        )
        .subcommand(commands::setup::command())
        .subcommands([commands::gc::command(), commands::export::command(), commands::import::command()])
        .subcommand(commands::report::command())
        .subcommand(commands::hook::command())
        .subcommand(commands::mirror::command())
        .subcommand(Command::new("doctor").about("Show which languages can be debugged here, and check the store and each host's set-up").after_help("Example:\n  casebook doctor"))
        .subcommand(commands::log::command())
        .subcommand(
            Command::new("completions")
                .about("Print completions for a shell")
                .after_help("Example:\n  source <(casebook completions bash)")
                .arg(Arg::new("shell").value_name("SHELL").required(true).ignore_case(true).value_parser(value_parser!(clap_complete::Shell)).help("The shell")),
        )
        .subcommand(Command::new("reference").hide(true).about("Print the reference page as Markdown"))
}

async fn dispatch(tools: Vec<Definition>, matches: &ArgMatches) -> Outcome<ExitCode> {
    let Some((name, own)) = matches.subcommand() else { return Ok(ExitCode::from(COULD_NOT)) };
    let text = |id: &str| own.get_one::<String>(id).map(String::as_str);
    match name {
        "serve" => logging::start(
            text("log-level"),
            own.contains_id("http"),
            text("log-format").is_some_and(|format| format.eq_ignore_ascii_case("json")),
            own.get_one::<PathBuf>("log-file").map(PathBuf::as_path),
        )?,
        _ => logging::start(None, false, false, None)?,
    }
    let (tool, arguments) = match name {
        "reference" => return Ok(print(reference::page(&tools, command(&tools)).trim_end())),
        "setup" => return Ok(print(&commands::setup::run(own)?)),
        "hook" => commands::hook::run(Some(own)).await,
        "log" => return commands::log::run(&call(own)?, own).await.map(|()| ExitCode::SUCCESS),
        "completions" if let Some(shell) = own.get_one::<clap_complete::Shell>("shell") => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut command(&tools), "casebook", &mut script);
            return Ok(print(String::from_utf8_lossy(&script).trim_end()));
        }
        "doctor" => {
            let (report, is_sound) =
                terminal::with_spinner(name, doctor::examine(&app(own, Front::Cli, false)?)).await;
            let printed = print(&report.body);
            return Ok(if is_sound { printed } else { fail("the store cannot be used") });
        }
        "serve" => {
            let sets: Option<Vec<_>> = own.get_many::<String>("tools").map(Iterator::collect);
            let tools = offer::pick(tools, sets.as_deref())?;
            let wants_json =
                text("format").is_some_and(|format| format.eq_ignore_ascii_case("json"));
            let mut app = app(own, Front::Mcp, wants_json)?;
            tools.drop_ins.iter().for_each(|set| set.configure(&mut app.config));
            let offers_debug = tools.tools.iter().any(|tool| tool.about.set == Some("debug"));
            app.config.debug.allow_shell_lines = offers_debug || app.config.allow_commands;
            let is_http = own.contains_id("http");
            if is_http {
                app.fallback = manager::Fallback::Fresh;
            }
            let app = Arc::new(app);
            commands::gc::start_in_background(&app);
            match is_http {
                true => crate::http::serve(app, tools, own).await?,
                false => mcp::serve(app, tools).await?,
            }
            return Ok(ExitCode::SUCCESS);
        }
        "chain" if let Some((name, own)) = own.subcommand() => {
            return Ok(finish(commands::chain::run(&call(own)?, name, own).await?));
        }
        "gc" => return Ok(finish(commands::gc::run(&call(own)?, own).await?)),
        "export" => {
            let reply = commands::export::run(&call(own)?, own).await?;
            return Ok(reply.map_or(ExitCode::SUCCESS, finish));
        }
        "import" => return Ok(finish(commands::import::run(&call(own)?, own).await?)),
        "mirror" => {
            commands::mirror::run(&call(own)?, own).await?;
            return Ok(ExitCode::SUCCESS);
        }
        "report" => {
            let reply = commands::report::run(&call(own)?, own).await?;
            return Ok(reply.map_or(ExitCode::SUCCESS, finish));
        }
        _ if matches.get_flag(detached::FLAG) => {
            let name = if name == "call" { text("tool").unwrap_or_default() } else { name };
            let mut app = app(own, Front::Cli, false)?;
            app.can_outlast_calls = true;
            detached::serve(tools::find(&tools, name)?, read_json(Some("-"))?, &call_of(app)).await;
            return Ok(ExitCode::SUCCESS);
        }
        "call" => {
            (tools::find(&tools, text("tool").unwrap_or_default())?, read_json(text("arguments"))?)
        }
        name => {
            let tool = tools::find(&tools, name)?;
            (tool, flags::arguments(tool, own)?)
        }
    };
    let call = call(own)?;
    let outcome = match detached::is_needed(tool, &arguments, &call) {
        true => terminal::with_spinner(tool.about.name, detached::call(&arguments, &call)).await?,
        false => terminal::with_spinner(tool.about.name, tool.call(arguments, &call)).await,
    };
    Ok(outcome.map_or_else(|message| fail(&message), finish))
}

fn call(matches: &ArgMatches) -> Outcome<Call> {
    app(matches, Front::Cli, false).map(call_of)
}

fn call_of(app: App) -> Call {
    Call {
        app: Arc::new(app),
        cancel: CancellationToken::new(),
        on_progress: Arc::new(tell),
        place: Arc::default(),
    }
}

fn finish(reply: Reply) -> ExitCode {
    let body = if reply.format == Format::Text { terminal::dress(&reply.body) } else { reply.body };
    match print(&body) {
        printed if printed == ExitCode::SUCCESS && reply.has_failed => ExitCode::FAILURE,
        printed => printed,
    }
}

pub(crate) fn app(matches: &ArgMatches, front: Front, wants_json: bool) -> Outcome<App> {
    let mut flags = Map::new();
    flags.extend(
        matches.get_one::<String>("store").map(|store| ("store".to_owned(), store.as_str().into())),
    );
    flags.extend(matches.get_flag("no-install").then(|| ("auto_install".to_owned(), false.into())));
    flags.extend(
        matches.get_flag("allow-commands").then(|| ("allow_commands".to_owned(), true.into())),
    );
    let config = Config::load(matches.get_one::<PathBuf>("project").map(PathBuf::as_path), flags)?;
    config.warnings.iter().for_each(|warning| tell(&format!("warning: {warning}")));
    let format = if wants_json || matches.get_flag("json") { Format::Json } else { Format::Text };
    Ok(App::new(config, front, format))
}

fn read_json(argument: Option<&str>) -> Outcome<Value> {
    let mut bytes = argument.unwrap_or("{}").as_bytes().to_vec();
    if bytes == b"-" {
        bytes.clear();
        let read = std::io::stdin().take(MAX_STDIN_BYTES).read_to_end(&mut bytes);
        read.map_err(|error| Failure::new(format!("cannot read standard input: {error}")))?;
    }
    serde_json::from_str(&core_store::decode_text(&bytes)).map_err(|error| {
        Failure::new(format!(
            "the arguments are not JSON ({error}); write one object, in single quotes"
        ))
    })
}

fn print(body: &str) -> ExitCode {
    match writeln!(std::io::stdout(), "{body}") {
        // A reader such as `head` has all that it wants.
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            fail(&format!("cannot write the result: {error}"))
        }
        _ => ExitCode::SUCCESS,
    }
}
