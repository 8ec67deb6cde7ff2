//! Picks the language of some programs, checks this machine's toolchains, and prints how each
//! program would be launched. Nothing is built, installed or debugged.

use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use policies::{CommandLine, Finished, Host, LaunchRequest, Policies, Target};

/// This machine, with one folder for everything.
struct Local(PathBuf);

#[async_trait]
impl Host for Local {
    fn project(&self) -> PathBuf {
        self.0.clone()
    }

    fn tools(&self) -> PathBuf {
        self.0.clone()
    }

    fn scratch(&self) -> PathBuf {
        self.0.clone()
    }

    fn may_install(&self) -> bool {
        false
    }

    fn var(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    fn notify(&self, message: &str) {
        println!("{message}");
    }

    async fn run(&self, line: &CommandLine, limit: Duration) -> std::io::Result<Finished> {
        let mut command = tokio::process::Command::new(&line.program);
        command.args(&line.args).envs(&line.env).current_dir(line.cwd.as_ref().unwrap_or(&self.0));
        let ran = tokio::time::timeout(limit, command.kill_on_drop(true).output()).await??;
        let text = String::from_utf8_lossy;
        Ok(Finished::new(ran.status.success(), text(&ran.stdout), text(&ran.stderr)))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let project = tempfile::tempdir()?;
    let (host, policies) = (Local(project.path().to_owned()), Policies::builtin());

    for (name, source) in [("hello.py", "print('hello')"), ("hello.js", "console.log('hello')")] {
        let program = project.path().join(name);
        std::fs::write(&program, source)?;
        let mut request = LaunchRequest::new(Target::program(program));
        request.dry_run = true;

        let policy = policies.for_target(&request.target)?;
        println!("{name} is {}", policy.language());
        match policy.validate(&host, &request.target).await {
            Ok(toolchain) => {
                let plan = policy.plan(&host, &request, &toolchain).await?;
                println!("  version {}, debugged by {}", toolchain.version, toolchain.debugger);
                println!("  {} {}", plan.request, plan.arguments);
            }
            Err(missing) => println!("  {missing}"),
        }
    }
    Ok(())
}
