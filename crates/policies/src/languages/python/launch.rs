//! Describes the start of a Python program, and what pydevd is asked once it has connected.

use std::path::PathBuf;

use in_target::scripts::{PYTHON, PYTHON_VALUES};
use serde_json::{Value, json};

use super::{Python, debugpy, interpreter};
use crate::host::which;
use crate::{
    CommandLine, Error, Exceptions, Host, LaunchRequest, Plan, Policy, Result, Subject, Toolchain,
    Transport, assets, runners,
};

/// Makes a module of each of `files`.
const LOADER: &str = "\
import sys
for name, text in files:
    module = sys.modules[name[:-3]] = type(sys)(name[:-3])
    exec(text, vars(module))
module.install()";

pub(super) async fn plan(
    host: &dyn Host,
    request: &LaunchRequest,
    toolchain: &Toolchain,
) -> Result<Plan> {
    let target = &request.target;
    let python = CommandLine::new(&toolchain.executable).like(target);
    let mut test_events = Vec::new();
    let mut command = match &target.subject {
        Subject::Process(pid) => return inject(host, request, *pid).await,
        Subject::Remote { host, port } => {
            let transport = Transport::Connects { host: host.clone(), port: *port };
            return Ok(attach(
                transport,
                json!({"connect": {"host": host, "port": port}}),
                request,
            ));
        }
        Subject::Program(path) => python.path(path).args(&target.args),
        Subject::Module(name) => python.args(["-m", name]).args(&target.args),
        Subject::Test { .. } => {
            let mut suite = runners::suite(host, Python.language(), request, toolchain).await?;
            test_events = suite.events;
            suite.commands.pop().ok_or_else(|| Error::unsupported(&Python, &target.subject))?.0
        }
        subject => return Err(Error::unsupported(&Python, subject)),
    };
    // Output must be in the pipe when the program stops or is killed.
    command.args.insert(0, "-u".into());
    let mut transport = Transport::Hooked(command.clone());
    let mut debugger_folder = None;
    if request.needs_debugger {
        let (python, debugpy) = with_debugpy(host, request).await?;
        if !request.takes_hooks {
            let script = assets::unpack(host, PYTHON)?.join("casebook_direct.py");
            let start = python.path(&script).args([Transport::PORT]).path(&debugpy);
            command.args.splice(..0, start.args);
            transport = Transport::DialsBack(command);
        }
        debugger_folder = Some(debugpy);
    }
    let mut plan = under_pydevd(transport, request);
    plan.test_events = test_events;
    plan.debugger_folder = debugger_folder;
    Ok(plan)
}

/// The interpreter, and the folder of its debugpy.
pub(super) async fn with_debugpy(
    host: &dyn Host,
    request: &LaunchRequest,
) -> Result<(CommandLine, PathBuf)> {
    let python = interpreter::find(host, &request.target).await?;
    let debugpy = debugpy::folder(host, &python)?;
    if !request.dry_run {
        debugpy::ensure_installed(host, &request.target, &python, &debugpy).await?;
    }
    Ok((CommandLine::new(python.executable).like(&request.target), debugpy))
}

pub(super) fn under_pydevd(transport: Transport, request: &LaunchRequest) -> Plan {
    let arguments = json!({
        "stopOnEntry": request.stop_on_entry,
        // Otherwise another worker's breakpoint would steal the step. The hook lets the other
        // threads go if the step turns out to wait for them.
        "steppingResumesAllThreads": false,
    });
    let mut plan = Plan::launch(transport, arguments);
    plan.hosts_program = true;
    plan.takes_input = true;
    configured(plan, request)
}

/// debugpy loads itself into the process with the system's native debugger, and dials back.
async fn inject(host: &dyn Host, request: &LaunchRequest, pid: u32) -> Result<Plan> {
    if !process_tree::os::IS_MACOS && which(host, &request.target, &["gdb"]).is_none() {
        return Err(Error::Toolchain(
            "attaching to Python by process id needs gdb; run `sudo apt-get install gdb`, or start \
             the program with `python -m debugpy --listen PORT` and attach to that port"
                .into(),
        ));
    }
    let (python, debugpy) = with_debugpy(host, request).await?;
    let command = (python.args(["-Xfrozen_modules=off"]).path(&debugpy.join("debugpy")))
        .args(["--connect".to_owned(), format!("127.0.0.1:{}", Transport::PORT)])
        .args(["--adapter-access-token", Transport::TOKEN])
        .args(["--configure-subProcess", "False", "--pid", &pid.to_string()]);
    let mut plan = attach(Transport::DialsBack(command), json!({}), request);
    plan.token_request = Some(("pydevdAuthorize", "clientAccessToken"));
    Ok(plan)
}

/// The process has no hook of ours, so it is sent the modules that show values.
fn attach(transport: Transport, arguments: Value, request: &LaunchRequest) -> Plan {
    let mut plan = Plan::attach(transport, arguments);
    plan.arguments["subProcess"] = false.into();
    let load = format!("exec({}, {{'files': {}}})", json!(LOADER), json!(PYTHON_VALUES));
    plan.setup.push(("evaluate".into(), json!({"expression": load, "context": "repl"})));
    configured(plan, request)
}

/// What a launch and an attach have in common.
fn configured(mut plan: Plan, request: &LaunchRequest) -> Plan {
    let is_users = request.breakpoint_files.iter().all(|file| Python.is_user_file(file));
    plan.arguments["justMyCode"] = is_users.into();
    plan.arguments["stopAllThreadsOnSuspend"] = true.into();
    plan.arguments["breakOnSystemExit"] = json!([]);
    plan.arguments["showReturnValue"] = true.into();
    plan.arguments["variablePresentation"] = json!({"all": "inline"});
    // Otherwise pydevd swaps `sys.stdout` during each `repl` evaluation. That doubles what is
    // printed, and crashes a thread inside `print`, which holds no reference to the stand-in.
    plan.arguments["isOutputRedirected"] = true.into();
    // By default pydevd runs past a condition that raises, as if it were false.
    let conditions =
        json!({"skipSuspendOnBreakpointException": [], "skipPrintBreakpointException": []});
    plan.setup.push(("setDebuggerProperty".into(), conditions));
    plan.exception_filters = match request.exceptions {
        Exceptions::Uncaught => vec!["uncaught".into()],
        Exceptions::All => vec!["raised".into(), "uncaught".into()],
        Exceptions::None => Vec::new(),
    };
    plan
}
