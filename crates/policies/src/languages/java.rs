//! Java, on an adapter of our own over JDI, whose source is in `java/`.
//!
//! Each JVM of a run dials in with the JDK's debugging agent, and gets an adapter beside it. That
//! serves DAP, or answers a watch by itself.

mod hook;
pub(crate) mod jdk;
pub(crate) mod source;

use std::path::Path;

use async_trait::async_trait;
use serde_json::{Value, json};

pub(crate) use self::hook::AGENT;
use self::jdk::Jdk;
use crate::host::{compile, target_var};
use crate::install::JAVA as INSTALL;
use crate::policy::{ends_with_name, has_extension};
use crate::runners::{self, junit};
use crate::{
    Chatter, CommandLine, Detail, Error, Hook, Host, LaunchRequest, Plan, Policy, Result, Role,
    Subject, Support, Target, Toolchain, Transport, Workarounds, binary, conditions,
};

/// The policy for Java.
pub(crate) struct Java;

#[async_trait]
impl Policy for Java {
    fn language(&self) -> &str {
        "java"
    }

    fn aliases(&self) -> &[&str] {
        &["jvm", "jdk"]
    }

    /// A native debugger takes the signals that a JVM handles itself for crashes.
    fn claims(&self, subject: &Subject) -> bool {
        match subject {
            Subject::Process(pid) => binary::runs(*pid, "java"),
            Subject::Program(path) => {
                has_extension(path, &["java", "jar", "class"]) || is_launcher(path)
            }
            Subject::Test { path, .. } => {
                has_extension(path, &["java"]) || (path.is_dir() && junit::has_tests(path))
            }
            _ => false,
        }
    }

    fn support(&self) -> Support {
        Support::with_attach(INSTALL, false, true)
    }

    async fn validate(&self, host: &dyn Host, target: &Target) -> Result<Toolchain> {
        let jdk = Jdk::find(host, target)?;
        Ok(Toolchain::new(jdk.tool("java"), jdk.version, "JDI"))
    }

    async fn plan(
        &self,
        host: &dyn Host,
        request: &LaunchRequest,
        toolchain: &Toolchain,
    ) -> Result<Plan> {
        let target = &request.target;
        let jdk = Jdk::find(host, target)?;
        if !request.dry_run {
            jdk.build_adapter(host).await?;
        }
        let java = CommandLine::new(&toolchain.executable).like(target).args([AGENT]);
        let mut test_events = Vec::new();
        let mut command = match &target.subject {
            Subject::Remote { host: name, port } => {
                let adapter = jdk.adapter(host)?.args([name.clone(), port.to_string()]);
                let mut plan = Plan::attach(Transport::DialsBack(adapter), arguments(request));
                plan.says_hello = true;
                return Ok(plan);
            }
            Subject::Test { .. } => {
                let mut suite = runners::suite(host, "java", request, toolchain).await?;
                test_events = suite.events;
                suite.commands.pop().ok_or_else(|| Error::unsupported(self, &target.subject))?.0
            }
            Subject::Module(class) => java.args([class]).args(&target.args),
            Subject::Program(path) if is_launcher(path) => {
                CommandLine { program: path.clone(), ..java }.args(&target.args)
            }
            Subject::Program(path) if has_extension(path, &["jar"]) => {
                java.args(["-jar"]).path(path).args(&target.args)
            }
            Subject::Program(path) if has_extension(path, &["java"]) => {
                java.args(build(host, request, &jdk, path).await?).args(&target.args)
            }
            Subject::Program(path) => {
                return Err(Error::Target(format!(
                    "{} is no .java file or jar; to run a class, give its name as `module`, with \
                     `language` java and CLASSPATH in `env`",
                    path.display()
                )));
            }
            subject => return Err(Error::unsupported(self, subject)),
        };
        if target.runtime.is_some() {
            command.env.insert("JAVA_HOME".into(), jdk.home.to_string_lossy().into());
        }
        Ok(Plan { test_events, ..hook::plan(command, request) })
    }

    fn hook(&self) -> Option<&dyn Hook> {
        Some(self)
    }

    fn workarounds(&self) -> &dyn Workarounds {
        self
    }

    fn is_blank_or_comment(&self, line: &str) -> bool {
        let line = line.trim();
        matches!(line, "" | "*")
            || ["//", "/**", "* ", "*/"].iter().any(|one| line.starts_with(one))
    }

    fn breakable_line(&self, lines: &[String], index: usize) -> Option<usize> {
        (index..lines.len()).find(|index| {
            !self.is_blank_or_comment(&lines[*index]) && !source::has_no_code(&lines[*index])
        })
    }

    /// A frame is named without its package.
    fn is_function(&self, function: &str, frame: &str, _file: Option<&Path>) -> bool {
        let function = function.replace("::", ".").replace(['#', '$'], ".");
        ends_with_name(frame, &function) || ends_with_name(&function, frame)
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

    /// Outside a frame, the adapter only parses an expression.
    fn syntax_check(&self, expression: &str) -> Option<String> {
        Some(expression.to_owned())
    }

    fn flaw(&self, condition: &str) -> Option<crate::Flaw> {
        conditions::flaw_as_in_c(condition, false)
    }

    /// Anything but a boolean is then an error.
    fn boolean(&self, condition: &str) -> String {
        format!("!!({condition}\n)")
    }
}

impl Workarounds for Java {
    fn records_calls(&self) -> bool {
        true
    }
}

fn is_launcher(path: &Path) -> bool {
    path.ends_with("java") && path.is_file()
}

/// Those of the adapter's `launch` or `attach`.
fn arguments(request: &LaunchRequest) -> Value {
    json!({
        "exceptions": request.exceptions, "stopOnEntry": request.stop_on_entry,
        "watch": request.watch,
    })
}

/// Compiles a file and the sources that it uses, and returns the arguments that run it. Java's own
/// way to run a source file leaves out the names of variables.
async fn build(
    host: &dyn Host,
    request: &LaunchRequest,
    jdk: &Jdk,
    file: &Path,
) -> Result<[String; 3]> {
    let (class, root) = source::class_of(file);
    let classes = host.scratch().join("classes");
    let libraries = target_var(host, &request.target, "CLASSPATH");
    // The root holds resources, and shows the adapter which of two files of one name is meant.
    let own = [&classes, &root].map(|folder| folder.to_string_lossy().into_owned());
    let class_path = Vec::from_iter(own.into_iter().chain(libraries)).join(":");
    let javac = CommandLine::new(jdk.tool("javac"))
        .like(&request.target)
        .args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-g", "-Xprefer:source"])
        .args(["-encoding", "UTF-8", "-cp", &class_path, "-sourcepath"])
        .path(&root)
        .args(["-d"])
        .path(&classes)
        .path(file);
    if !request.dry_run {
        compile(host, &javac).await?;
    }
    Ok(["-cp".into(), class_path, class])
}
