//! Ruby's hook: a script that `RUBYOPT` has every process load first.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use in_target::protocol::{Hello, Spawn};
use serde_json::json;

use super::{Ruby, mode, unpack_scripts};
use crate::hook::{loads_script, prefix_assignments};
use crate::host::quoted;
use crate::policy::has_extension;
use crate::{CommandLine, Hook, Host, LaunchRequest, Plan, Result, Transport};

const OPTIONS_VARIABLE: &str = "RUBYOPT";
const PATH_VARIABLE: &str = "RUBYLIB";
const SCRIPT: &str = "hook.rb";

/// The requests for a process that has connected.
pub(super) fn plan(command: CommandLine, request: &LaunchRequest) -> Plan {
    let arguments = json!({
        "exceptions": mode(request.exceptions),
        "stopOnEntry": request.stop_on_entry,
        "watch": request.watch,
    });
    let mut plan = Plan::launch(Transport::Hooked(command), arguments);
    plan.hosts_program = true;
    plan.takes_input = true;
    plan
}

#[async_trait]
impl Hook for Ruby {
    fn install(&self, host: &dyn Host, command: &mut CommandLine) -> Result<()> {
        let script = unpack_scripts(host)?.join(SCRIPT).to_string_lossy().into_owned();
        // RUBYOPT has no quotes, so a folder with a space in its name goes on the load path.
        let last_space = script.rfind(char::is_whitespace);
        let slash = last_space.and_then(|space| Some(space + script[space..].find('/')?));
        if let Some(slash) = slash {
            prepend(host, command, PATH_VARIABLE, &script[..slash], ":");
        }
        let feature = &script[slash.map_or(0, |slash| slash + 1)..];
        prepend(host, command, OPTIONS_VARIABLE, &format!("-r{feature}"), " ");
        Ok(())
    }

    fn is_in(&self, environment: &[String]) -> bool {
        loads_script(environment, OPTIONS_VARIABLE, SCRIPT)
    }

    fn is_runtime(&self, program: &str) -> bool {
        name_of(program) == "ruby"
    }

    fn is_source(&self, file: &Path) -> bool {
        has_extension(file, &["rb", "rake", "ru"])
    }

    fn follows_trees(&self) -> bool {
        false
    }

    fn escape(&self, spawn: &Spawn, _parent: &[String]) -> Option<&'static str> {
        let words = spawn.command.get(1..).unwrap_or_default();
        let runs_nothing = matches!(words, [only] if ["-v", "--version"].contains(&&**only));
        let disables_hook = |word: &String| {
            word.starts_with("--disable") && (word.contains("rubyopt") || word.contains("all"))
        };
        let mut options = words.iter().take_while(|word| word.starts_with('-'));
        match name_of(&spawn.executable) {
            _ if runs_nothing => None,
            "jruby" | "truffleruby" => Some("casebook has no hook for JRuby or TruffleRuby"),
            "ruby" if options.any(disables_hook) => Some("it was told to ignore RUBYOPT"),
            "ruby" if !spawn.has_hook => Some("its environment had lost RUBYOPT or CASEBOOK_HOOK"),
            _ => None,
        }
    }

    async fn admit(
        &self,
        _: &dyn Host,
        request: &LaunchRequest,
        hello: &Hello,
    ) -> Result<(Option<PathBuf>, Plan)> {
        Ok((None, plan(CommandLine::new(&hello.executable), request)))
    }
}

/// The name of a program, without a version such as that of `ruby3.1`.
fn name_of(program: &str) -> &str {
    let name = program.rsplit('/').next().unwrap_or(program);
    name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.')
}

/// Puts `ours` first in a variable, also where the command's own line sets that.
fn prepend(host: &dyn Host, command: &mut CommandLine, name: &str, ours: &str, separator: &str) {
    if let Some(line) = command.shell_line_mut() {
        *line = prefix_assignments(line, name, &quoted(ours), &quoted(separator));
    }
    let own = command.env.get(name).cloned().or_else(|| host.var(name));
    let value = match own.filter(|own| !own.is_empty()) {
        Some(own) => format!("{ours}{separator}{own}"),
        None => ours.to_owned(),
    };
    command.env.insert(name.into(), value);
}

#[test]
fn only_a_ruby_without_the_hook_escapes() {
    let escape = |line: &str, has_hook| {
        let mut spawn = Spawn::default();
        spawn.command = line.split(' ').map(str::to_owned).collect();
        spawn.executable = spawn.command[0].clone();
        spawn.has_hook = has_hook;
        Ruby.escape(&spawn, &[]).is_some()
    };
    assert!(escape("/bin/ruby3.1 a.rb", false) && escape("ruby --disable=rubyopt a.rb", true));
    assert!(!escape("ruby a.rb --disable-all", true) && !escape("ruby -v", false));
    assert!(!escape("rubyfmt a.rb", false));
}
