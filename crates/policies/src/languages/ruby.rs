//! Ruby, on the `debug` gem.
//!
//! The gem's DAP server lacks too much, and differently in each version, so the scripts in `ruby/`
//! serve DAP from inside the program and use the gem to read its frames. The hook has each process of a
//! launch load them first. One that listens with `rdbg --open` is sent them, and they take the connection over.

mod conditions;
mod hook;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use in_target::scripts::{RUBY as SCRIPTS, RUBY_HOOK};
use serde_json::json;

use crate::host::{chosen_runtime, target_var, which};
use crate::install::RUBY as INSTALL;
use crate::policy::{ends_with_name, has_extension, shebang};
use crate::runners::{self, minitest, rspec};
use crate::{
    Chatter, CommandLine, Detail, Error, Exceptions, Hook, Host, LaunchRequest, Plan, Policy,
    Result, Role, Subject, Support, Target, Toolchain, Transport, Workarounds, assets, binary,
};

const OLDEST_RUBY: [u32; 2] = [2, 7];
const OLDEST_GEM: [u32; 2] = [1, 4];
const PROBE: &str =
    "puts RUBY_VERSION, Gem::Specification.find_all_by_name('debug').map(&:version).max";
const PROBE_LIMIT: Duration = Duration::from_secs(20);

/// rdbg evaluates in Ruby frames only, and a waiting program has a few native ones on top.
const FRAMES_TO_TRY: u32 = 6;

const LAUNCHER: &str = "launch.rb";

pub(crate) fn policies() -> Vec<Arc<dyn Policy>> {
    vec![Arc::new(Ruby)]
}

/// The policy for Ruby.
struct Ruby;

#[async_trait]
impl Policy for Ruby {
    fn language(&self) -> &str {
        "ruby"
    }

    fn aliases(&self) -> &[&str] {
        &["rb", "rdbg"]
    }

    fn claims(&self, subject: &Subject) -> bool {
        match subject {
            Subject::Process(pid) => binary::runs(*pid, "ruby"),
            Subject::Program(path) => {
                has_extension(path, &["rb", "rake", "ru"])
                    || shebang(path).is_some_and(|line| line.contains("ruby"))
            }
            Subject::Test { path, .. } => {
                has_extension(path, &["rb"])
                    || !minitest::files_in(path).is_empty()
                    || !rspec::files_in(path).is_empty()
            }
            _ => false,
        }
    }

    fn workarounds(&self) -> &dyn Workarounds {
        self
    }

    fn hook(&self) -> Option<&dyn Hook> {
        Some(self)
    }

    fn support(&self) -> Support {
        Support::with_attach(INSTALL, false, true)
    }

    async fn validate(&self, host: &dyn Host, target: &Target) -> Result<Toolchain> {
        if let Subject::Remote { .. } = target.subject {
            return Ok(Toolchain::new(target.subject.to_string(), "unknown", "rdbg"));
        }
        let ruby = chosen_runtime(host, target)?.or_else(|| which(host, target, &["ruby"]));
        let ruby = ruby.ok_or_else(|| {
            Error::Toolchain(format!("ruby is not on PATH; run `{INSTALL}`, or give `runtime`"))
        })?;
        let unfit = |reason: &str| {
            Error::Toolchain(format!(
                "{} does not run as Ruby ({reason}); reinstall it, or give another as `runtime`",
                ruby.display()
            ))
        };
        let probe = CommandLine::new(&ruby).like(target).args(["-e", PROBE]);
        let ran = host.run(&probe, PROBE_LIMIT).await.map_err(|error| unfit(&error.to_string()))?;
        let mut lines = ran.stdout.lines();
        let version = lines.next().filter(|_| ran.success).ok_or_else(|| unfit(ran.complaint()))?;
        if is_older(version, OLDEST_RUBY) {
            return Err(Error::Toolchain(format!(
                "Ruby {version} is too old; install 2.7 or later, and give it as `runtime`"
            )));
        }
        let gem = lines.next().filter(|gem| !is_older(gem, OLDEST_GEM)).ok_or_else(|| {
            Error::Toolchain(format!(
                "Ruby {version} lacks the debug gem, 1.4 or later; run: {} -S gem install debug",
                CommandLine::new(&ruby)
            ))
        })?;
        Ok(Toolchain::new(&ruby, version, format!("debug {gem}")))
    }

    async fn plan(
        &self,
        host: &dyn Host,
        request: &LaunchRequest,
        toolchain: &Toolchain,
    ) -> Result<Plan> {
        let target = &request.target;
        match &target.subject {
            Subject::Program(program) | Subject::Test { path: program, .. } => {
                let (mut command, test_events) = if target.subject.is_test() {
                    let mut suite = runners::suite(host, "ruby", request, toolchain).await?;
                    let unsupported = || Error::unsupported(self, &target.subject);
                    (suite.commands.pop().ok_or_else(unsupported)?.0, suite.events)
                } else {
                    let command = CommandLine::new(&toolchain.executable).like(target);
                    (command.path(program).args(&target.args), Vec::new())
                };
                let bundle = target_var(host, target, "BUNDLE_GEMFILE")
                    .or_else(|| Some(gemfile(host, target, program)?.to_string_lossy().into()));
                command.args.insert(0, "--".into());
                if let Some(gemfile) = bundle {
                    command.env.insert("BUNDLE_GEMFILE".into(), gemfile);
                    let launcher = unpack_scripts(host)?.join(LAUNCHER);
                    command.args.splice(..0, ["-r".into(), launcher.to_string_lossy().into()]);
                }
                Ok(Plan { test_events, ..hook::plan(command, request) })
            }
            Subject::Remote { host, port } => Ok(attach(
                Transport::Connects { host: host.clone(), port: *port },
                mode(request.exceptions),
                request.stop_on_entry,
            )),
            subject => Err(Error::unsupported(self, subject)),
        }
    }

    fn is_blank_or_comment(&self, line: &str) -> bool {
        let line = line.trim_start();
        line.is_empty() || line.starts_with('#')
    }

    /// Keep in step with `LIBRARY` in frames.rb.
    fn is_user_file(&self, path: &Path) -> bool {
        let parts: Vec<_> = path.iter().filter_map(|part| part.to_str()).collect();
        let is_version = |text: &str| text.starts_with(|letter: char| letter.is_ascii_digit());
        !parts.windows(3).any(|three| match *three {
            [_, "bin", "bundle" | "rake" | "rspec"] => parts.ends_with(three),
            ["lib", "ruby", next] => {
                is_version(next) || matches!(next, "gems" | "vendor_ruby" | "site_ruby")
            }
            ["gems", gem, _] => gem.split('-').skip(1).any(is_version),
            ["bundler", "gems", _] => true,
            _ => false,
        })
    }

    fn is_function(&self, function: &str, frame: &str, _file: Option<&Path>) -> bool {
        let plain = |name: &str| name.replace("::", ".").replace('#', ".");
        ends_with_name(&plain(frame), &plain(function))
    }

    fn role(&self, name: &str, _type_name: &str, _value: &str, nested: bool) -> Role {
        if name == "(return)" && !nested { Role::Returned } else { Role::Data }
    }

    fn evaluation_context(&self, detail: Detail) -> &'static str {
        detail.own_context()
    }

    fn chatter(&self, category: &str, text: &str) -> Chatter {
        Chatter::of_own_adapter(category, text)
    }

    fn is_opaque(&self, _value: &str, _type_name: &str) -> bool {
        false
    }

    /// Outside a frame, the scripts only parse an expression.
    fn syntax_check(&self, expression: &str) -> Option<String> {
        Some(expression.to_owned())
    }

    fn flaw(&self, condition: &str) -> Option<crate::Flaw> {
        conditions::flaw(condition)
    }

    /// Zero and the empty string are true in Ruby.
    fn boolean(&self, condition: &str) -> String {
        format!("::Casebook::Session.current.truth(({condition}\n))")
    }

    fn counting_condition(
        &self,
        condition: Option<&str>,
        counter: &str,
        test: &str,
    ) -> Option<String> {
        let condition = condition.unwrap_or("true");
        Some(format!("({condition}\n) && ::Casebook::Session.current.count('{counter}') {test}"))
    }
}

impl Workarounds for Ruby {
    fn records_calls(&self) -> bool {
        true
    }

    fn runs_unreported_code(&self) -> bool {
        true
    }
}

/// The folder of the scripts. They know their own frames by path, which links would make ambiguous.
pub(crate) fn unpack_scripts(host: &dyn Host) -> Result<PathBuf> {
    let scripts = assets::unpack(host, &[SCRIPTS, RUBY_HOOK].concat())?;
    Ok(scripts.canonicalize().unwrap_or(scripts))
}

/// What the scripts call it.
fn mode(exceptions: Exceptions) -> &'static str {
    match exceptions {
        Exceptions::Uncaught => "uncaught",
        Exceptions::All => "all",
        Exceptions::None => "none",
    }
}

fn is_older(version: &str, oldest: [u32; 2]) -> bool {
    version.split('.').map(|part| part.parse().unwrap_or(0)).lt(oldest)
}

/// The nearest Gemfile in the project, above the program or else above its working folder.
fn gemfile(host: &dyn Host, target: &Target, program: &Path) -> Option<PathBuf> {
    let project = host.project();
    let folders = program.ancestors().chain(target.cwd.as_deref().unwrap_or(&project).ancestors());
    folders
        .filter(|folder| folder.starts_with(&project))
        .flat_map(|folder| ["Gemfile", "gems.rb"].map(|name| folder.join(name)))
        .find(|file| file.is_file())
}

/// Pauses the program with rdbg's own requests, and has it evaluate the scripts.
fn attach(transport: Transport, exceptions: &str, stops: bool) -> Plan {
    let quoted = |text: &str| format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"));
    let loads: Vec<_> = SCRIPTS
        .iter()
        .map(|(name, text)| {
            format!("::TOPLEVEL_BINDING.eval({}, '/casebook/{name}')", quoted(text))
        })
        .collect();
    let expression = format!(
        "({}) unless defined?(::Casebook::Session)\n::Casebook.take_over('exceptions' => '{exceptions}', 'stopOnEntry' => {stops})",
        loads.join("\n")
    );
    // rdbg's `attach` differs from its `launch` only in pausing once more.
    let mut plan = Plan::launch(transport, json!({"localfs": true}));
    plan.trusts_exception_info = false;
    plan.setup.push(("pause".into(), json!({"threadId": 1})));
    plan.setup.push(("stackTrace".into(), json!({"threadId": 1})));
    plan.setup.extend((1..=FRAMES_TO_TRY).map(|frame| {
        ("evaluate".into(), json!({"expression": expression, "frameId": frame, "context": "watch"}))
    }));
    // rdbg is already waiting for the request after the one that loaded the scripts.
    plan.setup.push(("threads".into(), json!({})));
    plan
}
