//! Installs the system tools that the tests need. A missing tool fails the job, so that no test
//! is ever skipped for want of one.

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

struct Tool {
    name: &'static str,
    /// A command that succeeds only if the tool is usable.
    probe: &'static [&'static str],
    debian_packages: &'static [&'static str],
}

const TOOLS: &[Tool] = &[
    Tool {
        name: "Python 3 with pip and venv",
        // Debian ships `venv` without the `ensurepip` that it needs.
        probe: &["python3", "-c", "import ensurepip, pip, venv"],
        debian_packages: &["python3", "python3-pip", "python3-venv"],
    },
    Tool {
        name: "a C compiler",
        probe: &["cc", "--version"],
        debian_packages: &["build-essential"],
    },
    Tool { name: "a C++ compiler", probe: &["c++", "--version"], debian_packages: &["g++"] },
    Tool {
        name: "lldb-dap",
        probe: &["sh", "-c", "command -v lldb-dap || command -v lldb-dap-19"],
        debian_packages: &["lldb-19"],
    },
    Tool { name: "Go", probe: &["go", "version"], debian_packages: &["golang-go"] },
    Tool { name: "Delve", probe: &["dlv", "version"], debian_packages: &["delve"] },
    Tool {
        name: "Node with npm",
        probe: &["npm", "--version"],
        debian_packages: &["nodejs", "npm"],
    },
    Tool {
        name: "Ruby with rdbg",
        probe: &["ruby", "-e", "gem 'debug'"],
        debian_packages: &["ruby"],
    },
    Tool {
        name: "RSpec, Rake and Bundler",
        probe: &["sh", "-c", "rspec --version && rake --version && bundle --version"],
        debian_packages: &["ruby-rspec", "rake", "bundler"],
    },
    Tool { name: "CMake", probe: &["ctest", "--version"], debian_packages: &["cmake", "make"] },
    Tool {
        name: "GoogleTest",
        probe: &["c++", "-E", "-include", "gtest/gtest.h", "-x", "c++", "/dev/null"],
        debian_packages: &["libgtest-dev"],
    },
    Tool { name: "RuboCop", probe: &["rubocop", "--version"], debian_packages: &["rubocop"] },
    Tool {
        name: "a JDK",
        probe: &["javac", "-version"],
        debian_packages: &["default-jdk-headless"],
    },
    Tool {
        name: "Maven with JUnit 4 and 5, for use offline",
        probe: &[
            "sh",
            "-c",
            "command -v mvn && cd /usr/share/maven-repo && ls junit/junit org/junit/jupiter \
             && cd org/apache/maven/plugins \
             && ls maven-compiler-plugin maven-resources-plugin maven-surefire-plugin",
        ],
        debian_packages: &[
            "maven",
            "junit4",
            "junit5",
            "libmaven-compiler-plugin-java",
            "libmaven-resources-plugin-java",
            "libsurefire-java",
        ],
    },
    Tool {
        name: "Gradle",
        probe: &["sh", "-c", "command -v gradle"],
        debian_packages: &["gradle"],
    },
    Tool {
        name: "Checkstyle",
        probe: &["checkstyle", "--version"],
        debian_packages: &["checkstyle"],
    },
    // debugpy injects itself into a running process with it.
    Tool { name: "gdb", probe: &["gdb", "--version"], debian_packages: &["gdb"] },
    Tool {
        name: "a PostgreSQL server",
        // Debian keeps the server's programs off PATH.
        probe: &[
            "sh",
            "-c",
            "ls /usr/lib/postgresql/*/bin/initdb || ls \"$(pg_config --bindir)/initdb\" \
             || command -v initdb",
        ],
        debian_packages: &["postgresql"],
    },
    Tool {
        name: "PgBouncer",
        probe: &["sh", "-c", "PATH=$PATH:/usr/sbin pgbouncer --version"],
        debian_packages: &["pgbouncer"],
    },
    // It makes the certificates of that server.
    Tool { name: "OpenSSL", probe: &["openssl", "version"], debian_packages: &["openssl"] },
    Tool { name: "zip", probe: &["zip", "-v"], debian_packages: &["zip"] },
    Tool { name: "Chromium", probe: &["chromium", "--version"], debian_packages: &["chromium"] },
    Tool {
        name: "ShellCheck",
        probe: &["shellcheck", "--version"],
        debian_packages: &["shellcheck"],
    },
];

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let wanted = missing(sh, TOOLS);
    if !wanted.is_empty() {
        install(sh, &wanted).with_context(|| advice(&wanted))?;
        let left = missing(sh, TOOLS);
        ensure!(left.is_empty(), "installed but still unusable, so check PATH: {}", names(&left));
    }
    for (subcommand, component) in [("fmt", "rustfmt"), ("clippy", "clippy")] {
        if !succeeds(sh, &["cargo", subcommand, "--version"]) {
            cmd!(sh, "rustup component add {component}").run()?;
        }
    }
    crate::workflows::actionlint(sh)?;
    crate::node::install_recent(sh)?;
    crate::fidelity::interpreters(sh)?;
    Ok(())
}

fn missing<'a>(sh: &Shell, tools: &'a [Tool]) -> Vec<&'a Tool> {
    tools.iter().filter(|tool| !succeeds(sh, tool.probe)).collect()
}

fn install(sh: &Shell, tools: &[&Tool]) -> Result<()> {
    ensure!(succeeds(sh, &["apt-get", "--version"]), "this system has no apt-get");
    let is_root = cmd!(sh, "id -u").read()? == "0";
    ensure!(is_root || succeeds(sh, &["sudo", "-n", "true"]), "no passwordless sudo");
    let sudo: &[&str] = if is_root { &[] } else { &["sudo", "-n"] };
    let apt = || cmd!(sh, "env {sudo...} env DEBIAN_FRONTEND=noninteractive apt-get");
    apt().arg("update").run()?;
    Ok(apt().args(["install", "-y"]).args(packages(tools)).run()?)
}

fn advice(tools: &[&Tool]) -> String {
    format!(
        "missing {}; run `sudo apt-get update && sudo apt-get install -y {}` or your system's \
         equivalent",
        names(tools),
        packages(tools).join(" "),
    )
}

fn names(tools: &[&Tool]) -> String {
    tools.iter().map(|tool| tool.name).collect::<Vec<_>>().join(", ")
}

fn packages(tools: &[&Tool]) -> Vec<&'static str> {
    tools.iter().flat_map(|tool| tool.debian_packages).copied().collect()
}

pub(crate) fn succeeds(sh: &Shell, command: &[&str]) -> bool {
    let [program, args @ ..] = command else { return false };
    sh.cmd(program).args(args).quiet().ignore_stdout().ignore_stderr().run().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_names_only_the_missing_packages() {
        let tools = [
            Tool { name: "present", probe: &["true"], debian_packages: &["a"] },
            Tool { name: "broken", probe: &["false"], debian_packages: &["b", "c"] },
            Tool { name: "absent", probe: &["./no-such-tool"], debian_packages: &["d"] },
        ];
        let advice = advice(&missing(&Shell::new().unwrap(), &tools));
        assert!(advice.starts_with("missing broken, absent;"), "{advice}");
        assert!(advice.contains("apt-get install -y b c d`"), "{advice}");
    }
}
