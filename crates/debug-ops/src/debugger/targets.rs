//! From a target as it is written to one that a policy can launch, and what this machine can debug.

use std::path::Path;
use std::sync::Arc;

use policies::Policy;
use process_tree::os::{Presence, presence};

use super::Debugger;
use crate::live::RunHost;
use crate::{BreakpointSpec, Error, Result, Subject, Support, Target, Toolchain};

/// Whether one language can be debugged here.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diagnosis {
    /// The language.
    pub language: String,
    /// What it offers, and how to install it.
    pub support: Support,
    /// What was found, or what is missing.
    pub toolchain: std::result::Result<Toolchain, String>,
}

impl Debugger {
    /// Looks for the toolchain of every language. Nothing is installed.
    pub async fn diagnose(&self) -> Vec<Diagnosis> {
        let host = RunHost::quiet(&self.settings, &self.settings.state);
        let target = Target::program(&self.settings.project);
        let mut diagnoses = Vec::new();
        for policy in self.dependencies.policies.iter() {
            let toolchain =
                policy.validate(&host, &target).await.map_err(|error| error.to_string());
            diagnoses.push(Diagnosis {
                language: policy.language().to_owned(),
                support: policy.support(),
                toolchain,
            });
        }
        diagnoses
    }

    /// Looks for the toolchain of one language, with `runtime` if that is given.
    pub async fn toolchain(&self, language: &str, runtime: Option<String>) -> Result<Toolchain> {
        let host = RunHost::quiet(&self.settings, &self.settings.state);
        let mut target = Target::program(&self.settings.project);
        target.runtime = runtime;
        Ok(self.dependencies.policies.named(language)?.validate(&host, &target).await?)
    }

    /// Checks what the target asks for besides its subject, and makes its `cwd` canonical.
    pub(super) fn locate_surroundings(&self, target: &mut Target) -> Result<()> {
        let settings = &self.settings;
        let is_configured =
            !target.args.is_empty() || !target.env.is_empty() || target.stdin.is_some();
        if target.subject.is_attach() && (is_configured || target.core.is_some()) {
            return Err(Error::Invalid(
                "a process that is running already takes no `args`, `env`, `stdin` or `core`"
                    .into(),
            ));
        }
        let is_supervised =
            target.build.is_some() || target.server.is_some() || target.timeout_ms.is_some();
        if is_supervised && (target.subject.is_attach() || target.core.is_some()) {
            return Err(Error::Invalid(
                "`build`, `drive` and `timeout_ms` are for a program that casebook starts; drop them".into(),
            ));
        }
        if let Some(cwd) = &mut target.cwd {
            *cwd = settings.find("cwd", cwd, None)?;
            if !cwd.is_dir() {
                return Err(Error::Invalid(format!(
                    "cwd `{}` is not a folder",
                    settings.shown(cwd)
                )));
            }
        }
        Ok(())
    }

    /// Makes the target's paths canonical, and checks that what it names exists.
    pub(super) fn locate(&self, target: &mut Target) -> Result<()> {
        let settings = &self.settings;
        self.locate_surroundings(target)?;
        let cwd = target.cwd.as_deref();
        if let Some(core) = &mut target.core {
            *core = settings.find("core", core, cwd)?;
        }
        let folders = std::mem::take(&mut target.path_map).into_iter();
        let found = folders
            .map(|(here, there)| Ok((settings.find("path_map folder", &here, None)?, there)));
        target.path_map = found.collect::<Result<_>>()?;
        match &mut target.subject {
            Subject::Program(program) => *program = settings.search("program", program, cwd)?,
            Subject::Test { path, name } => match settings.search("test", path, cwd) {
                Ok(found) => *path = found,
                // Not a path, so the name of a test anywhere in the project.
                Err(_)
                    if !is_like_a_path(path, cwd.unwrap_or(&settings.project))
                        && self
                            .dependencies
                            .policies
                            .for_target(&Target::program(&*path))
                            .is_err() =>
                {
                    let parts =
                        [path.to_string_lossy().into_owned()].into_iter().chain(name.take());
                    *name = Some(parts.collect::<Vec<_>>().join("::"));
                    *path = cwd.unwrap_or(&settings.project).to_owned();
                }
                Err(error) => return Err(error),
            },
            Subject::Process(pid) => check_process(*pid)?,
            _ => {}
        }
        Ok(())
    }

    /// The policy for a target, if it can do what the target asks.
    pub(super) fn policy_for(
        &self,
        target: &Target,
        breakpoints: &[BreakpointSpec],
    ) -> Result<Arc<dyn Policy>> {
        let policies = &self.dependencies.policies;
        // An address says nothing of the language behind it, but a breakpoint's file does.
        let file = breakpoints.iter().find_map(|spec| spec.at.file());
        let policy = match (&target.subject, &target.language, file) {
            (Subject::Remote { .. }, None, Some(file)) => {
                policies.for_target(&Target::program(file))?
            }
            _ => policies.for_target(target)?,
        };
        let support = policy.support();
        let missing = match target.subject {
            Subject::Process(_) if !support.attach_pid => "attach by process id",
            Subject::Remote { .. } if !support.attach_port => "attach by host and port",
            _ if target.core.is_some() && !support.core_dumps => "open a core dump",
            _ => return Ok(policy),
        };
        let other = match (support.attach_pid, support.attach_port) {
            (true, false) => "attach to its process id, or launch it",
            (false, true) => {
                "start it with its debugger listening and attach to HOST:PORT, or launch it"
            }
            _ => "launch the program instead",
        };
        Err(Error::Invalid(format!(
            "the debugger for {} cannot {missing}; {other}",
            policy.language()
        )))
    }
}

/// A subtest's name, as in `TestSum/empty`, has a slash too, but starts with a capital and no folder.
fn is_like_a_path(selector: &Path, folder: &Path) -> bool {
    selector.to_string_lossy().split_once('/').is_some_and(|(first, _)| {
        !first.starts_with(char::is_uppercase) || folder.join(first).exists()
    })
}

fn check_process(pid: u32) -> Result<()> {
    let fault = match presence(pid) {
        _ if pid == std::process::id() => "is casebook itself",
        Presence::Own => return Ok(()),
        Presence::Foreign => "belongs to another user",
        Presence::Absent => "does not exist",
    };
    Err(Error::Invalid(format!("process {pid} {fault}; give the id of a running process of yours")))
}
