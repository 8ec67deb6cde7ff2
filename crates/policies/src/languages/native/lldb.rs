//! Finds lldb-dap, checks that it can read a binary, and describes its launch.

use std::path::{Path, PathBuf};
use std::time::Duration;

use in_target::scripts::LLDB as SCRIPTS;
use serde_json::{Value, json};

use super::{Native, sanitizers};
use crate::binary::Binary;
use crate::host::{chosen_runtime, is_executable, version_of, which};
use crate::install::LLDB as INSTALL;
use crate::{
    CommandLine, Error, Host, LaunchRequest, Plan, Result, Subject, Target, Toolchain, Transport,
    assets,
};

/// The first to be called lldb-dap.
const OLDEST: u32 = 18;
const NEWEST_NAME: u32 = 30;
const XCRUN_LIMIT: Duration = Duration::from_secs(20);

pub(super) async fn find(host: &dyn Host, target: &Target) -> Result<Toolchain> {
    let adapter = locate(host, target).await?;
    let version = version(host, target, &adapter).await;
    let major = version.as_deref().and_then(|version| version.split('.').next()?.parse().ok());
    let version = version.unwrap_or_else(|| "unknown".into());
    if major.is_some_and(|major: u32| major < OLDEST) {
        return Err(Error::Toolchain(format!(
            "{} is from LLDB {version}, which is too old: {OLDEST} or later is needed; run: {INSTALL}",
            adapter.display()
        )));
    }
    Ok(Toolchain::new(adapter, &version, format!("lldb-dap {version}")))
}

async fn locate(host: &dyn Host, target: &Target) -> Result<PathBuf> {
    if let Some(chosen) = chosen_runtime(host, target)? {
        return Ok(chosen);
    }
    let names: Vec<_> = std::iter::once("lldb-dap".to_owned())
        .chain((OLDEST..=NEWEST_NAME).rev().map(|major| format!("lldb-dap-{major}")))
        .collect();
    if let Some(found) = which(host, target, &names.iter().map(|name| &**name).collect::<Vec<_>>())
    {
        return Ok(found);
    }
    if let Some(xcrun) = which(host, target, &["xcrun"])
        && let Ok(ran) =
            host.run(&CommandLine::new(xcrun).args(["-f", "lldb-dap"]), XCRUN_LIMIT).await
        && ran.success
    {
        return Ok(ran.stdout.trim().into());
    }
    Err(Error::Toolchain(format!(
        "lldb-dap (LLDB {OLDEST} or later) is not on PATH; run: {INSTALL}"
    )))
}

/// lldb-dap 19 has no `--version`, and starting lldb to ask is slow, so names are tried first.
async fn version(host: &dyn Host, target: &Target, adapter: &Path) -> Option<String> {
    let real = adapter.canonicalize().ok()?;
    let numbered = real.iter().rev().take(3).chain(adapter.file_name()).find_map(|part| {
        let part = part.to_str()?;
        let number = ["llvm-", "lldb-dap-"].iter().find_map(|start| part.strip_prefix(start))?;
        number.parse::<u32>().ok()
    });
    if let Some(major) = numbered {
        return Some(major.to_string());
    }
    let lldb = Some(real.with_file_name("lldb")).filter(|lldb| is_executable(lldb))?;
    version_of(host, target, &lldb, &["--version"]).await.ok()
}

/// An error if lldb cannot debug the binary, and a warning if it can only in part.
pub(super) fn check(
    binary: &Binary,
    subject: &Subject,
    language: Native,
) -> Result<Option<String>> {
    let flags = match language {
        Native::Rust => "with Cargo's dev profile (debug = true, strip = false) or `rustc -g`",
        _ => "with `-g -O0`, and without `-s`",
    };
    if binary.is_windows {
        return Err(Error::Toolchain(format!(
            "{subject} is a Windows (PE/MSVC) binary, which cannot be debugged here; build it for \
             this system, {flags}"
        )));
    }
    if !binary.has_debug_info && !binary.may_have_debug_file {
        let problem =
            format!("{subject} is stripped or has no debug information; build it {flags}");
        // A running process cannot be rebuilt, and its stacks are still worth seeing.
        return if subject.is_attach() {
            Ok(Some(problem))
        } else {
            Err(Error::Toolchain(problem))
        };
    }
    Ok(binary.is_optimised.then(|| {
        format!(
            "the binary is optimised, so variables may be missing and steps may jump; build it {flags}"
        )
    }))
}

pub(super) fn attach(
    host: &dyn Host,
    request: &LaunchRequest,
    toolchain: &Toolchain,
    language: Native,
    pid: u32,
) -> Result<Plan> {
    let arguments = json!({"pid": pid, "initCommands": set_up(host, request, language)?});
    Ok(Plan::attach(transport(toolchain), arguments))
}

pub(super) fn launch(
    host: &dyn Host,
    request: &LaunchRequest,
    toolchain: &Toolchain,
    language: Native,
    binary: &Path,
) -> Result<Plan> {
    let target = &request.target;
    let mut arguments = json!({
        "program": binary.to_string_lossy(),
        "initCommands": set_up(host, request, language)?,
    });
    if let Some(core) = &target.core {
        arguments["coreFile"] = core.to_string_lossy().into();
        return Ok(Plan::attach(transport(toolchain), arguments));
    }
    let input = host.scratch().join("stdin");
    arguments["args"] = json!(target.args);
    arguments["cwd"] =
        target.cwd.clone().unwrap_or_else(|| host.project()).to_string_lossy().into();
    let mut env = target.env.clone();
    if crate::binary::checks_leaks(binary) {
        host.notify(sanitizers::NO_LEAK_CHECK);
        env.extend(sanitizers::environment(host, target));
    }
    arguments["env"] = env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    // Containers often forbid turning it off, and lldb then refuses to launch.
    arguments["disableASLR"] = false.into();
    arguments["preRunCommands"] = json!([
        "settings set target.disable-aslr false",
        format!("settings set target.input-path {}", quoted(&input)),
        "script import casebook_spawns; casebook_spawns.watch(lldb.debugger)",
    ]);
    let mut plan = Plan::launch(transport(toolchain), arguments);
    plan.input_file = Some(input);
    plan.entry_function = request.stop_on_entry.then(|| "main".into());
    Ok(plan)
}

/// The target's environment is the program's alone: `PYTHONHOME` or `LD_PRELOAD` would upset lldb.
fn transport(toolchain: &Toolchain) -> Transport {
    Transport::Stdio(CommandLine::new(&toolchain.executable))
}

fn set_up(host: &dyn Host, request: &LaunchRequest, language: Native) -> Result<Value> {
    let folder = match request.dry_run {
        true => host.tools().join("scripts"),
        false => assets::unpack(host, SCRIPTS)?,
    };
    let (name, libraries) = match language {
        Native::Rust => ("rust", "^(<|_.LT.)?(std|core|alloc|hashbrown)[:.]"),
        _ => ("c", "^(std|__gnu_cxx)::"),
    };
    Ok(json!([
        // Otherwise lldb may ask a debuginfod server about every library.
        "settings clear plugin.symbol-locator.debuginfod.server-urls",
        format!("settings set target.process.thread.step-avoid-regexp {libraries}"),
        "script import sys; sys.dont_write_bytecode = True",
        format!("command script import {}", quoted(&folder.join(SCRIPTS[0].0))),
        format!("script casebook_lldb.install(lldb.debugger, '{name}')"),
    ]))
}

fn quoted(path: &Path) -> String {
    let escaped = path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"");
    format!("\"{}\"", escaped.replace('`', "\\`"))
}
