//! `debug`: launch a program and return its first stop.

use std::collections::BTreeMap;
use std::path::PathBuf;

use debug_ops::{Exceptions, Launch, Lifecycle};
use schemars::JsonSchema;
use serde::Deserialize;

use super::shared::{self, BreakpointArguments, TargetArguments};
use crate::app::Front;
use crate::failure::{Failure, Outcome};
use crate::order::Subject;
use crate::reply::Reply;
use crate::tool::{About, Call, Effect, Tool};
use crate::views::{DryRunView, Occasion, ReportView};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Debug {
    #[serde(flatten)]
    target: TargetArguments,
    /// Or a live process: PID or HOST:PORT
    attach: Option<String>,
    /// Local source folder to its path in the process
    #[serde(default)]
    path_map: BTreeMap<PathBuf, PathBuf>,
    /// Core dump of the program to open
    core: Option<String>,
    /// Where to stop
    #[serde(default)]
    breakpoints: Vec<BreakpointArguments>,
    /// Expressions to show at every stop
    #[serde(default)]
    watch: Vec<String>,
    /// Which stop it. Default: uncaught
    exceptions: Option<ExceptionChoice>,
    /// ~Stop before the first line
    #[serde(default)]
    stop_on_entry: bool,
    /// How long to wait. Default: 20000
    wait_ms: Option<u64>,
    /// End the run after this reply
    #[serde(default)]
    once: bool,
    /// Let the run outlive this process
    keep: Option<bool>,
    /// Only check and describe the launch
    #[serde(default)]
    dry_run: bool,
    /// ~A name for the run
    name: Option<String>,
    /// ~Name or id
    session: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ExceptionChoice {
    Uncaught,
    All,
    None,
}

impl Tool for Debug {
    const ABOUT: About = About {
        name: "debug",
        set: Some("debug"),
        effect: Effect::Runs,
        description: "Run a program under a real debugger, to its first breakpoint, crash, failing test or exit. \
            Returns the source, locals, stack and output there, or for a hang where each thread is. Python, Rust, C, C++, Go, \
            Java, JavaScript, TypeScript, Ruby; builds source first.",
        positional: &["program"],
        trailing: Some("args"),
        aliases: &[
            ("b", "breakpoints"),
            ("break", "breakpoints"),
            ("breakpoint", "breakpoints"),
            ("at", "breakpoints"),
            ("w", "watch"),
            ("m", "module"),
        ],
        examples: &[
            "debug app.py --once",
            "debug --test tests/test_cart.py::test_total",
            "debug app.py --break app.py:12 --if 'n > 3' --watch 'len(rows)' -- input.csv",
            "debug --module shop.cli --break 'shop/cart.py:total +=' --break Cart.add",
            "debug --attach localhost:5678 --break app.py:12 --path-map .=/srv/app",
        ],
    };

    async fn run(self, call: &Call) -> Outcome<Reply> {
        if self.once && self.keep == Some(true) {
            return Err(Failure::new("`once` ends the run and `keep` keeps it; give only one"));
        }
        if self.keep == Some(true) && !call.app.is_durable() {
            return Err(Failure::new(
                "no later process could find a kept run in a `memory:` store; drop `keep`",
            ));
        }
        let mut launch = Launch::new(self.target.target(self.attach)?);
        launch.recipe.target.core = shared::given(self.core).map(Into::into);
        launch.recipe.target.path_map = self.path_map;
        launch.breakpoints = shared::breakpoints(self.breakpoints)?;
        launch.name = shared::given(self.name);
        // A command ends at once, so its run is only of use if it is kept.
        launch.keep = self
            .keep
            .unwrap_or(call.app.front == Front::Cli && call.app.is_durable() && !self.once);
        launch.recipe.watch =
            self.watch.into_iter().filter_map(|one| shared::given(Some(one))).collect();
        launch.recipe.stop_on_entry = self.stop_on_entry;
        launch.recipe.exceptions = match self.exceptions {
            None | Some(ExceptionChoice::Uncaught) => Exceptions::Uncaught,
            Some(ExceptionChoice::All) => Exceptions::All,
            Some(ExceptionChoice::None) => Exceptions::None,
        };

        let (manager, session, _turn) = call.session_to_add_to(self.session.as_deref()).await?;
        let debugger = manager.debugger();
        if self.dry_run {
            call.place.let_others_pass();
            let dry_run = debugger.dry_run(launch).await?;
            return Ok(call.reply(Some(&session), |room| DryRunView::new(room, &dry_run)));
        }
        let latest = debugger.run(&session, None).await.ok().map(|run| run.id());
        call.place.join(Some(Subject::Launch(session.id, latest)))?;
        let report = debugger.launch(&session, launch, &call.wait(self.wait_ms)).await?;
        manager.used(&session);
        let mut occasion = Occasion::Launch;
        if self.once && report.run.lifecycle == Lifecycle::Active {
            debugger.run(&session, Some(report.run.id)).await?.close().await?;
            occasion = Occasion::Once;
        }
        Ok(call.reply(Some(&session), |room| ReportView::new(room, &report, occasion)))
    }
}
