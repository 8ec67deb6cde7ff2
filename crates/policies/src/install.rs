//! The commands that install each language's tools, on Debian and on macOS.

use process_tree::os::IS_MACOS;

pub(crate) const COMPILER: &str = either("sudo apt-get install build-essential", APPLE_TOOLS);
pub(crate) const GO: &str = either("sudo apt-get install delve golang-go", "brew install delve go");
pub(crate) const JAVA: &str = either(
    "sudo apt-get install default-jdk-headless",
    r#"brew install openjdk && export JAVA_HOME="$(brew --prefix openjdk)/libexec/openjdk.jdk/Contents/Home""#,
);
pub(crate) const LLDB: &str = either("sudo apt-get install lldb-19", APPLE_TOOLS);
pub(crate) const NODE: &str = either("sudo apt-get install nodejs", "brew install node");
pub(crate) const PYTHON: &str =
    either("sudo apt-get install python3 python3-pip", "brew install python");
/// Homebrew may leave its Ruby off `PATH`, and the one of macOS is too old to have the debugger.
pub(crate) const RUBY: &str = either(
    "sudo apt-get install ruby",
    r#"brew install ruby && export PATH="$(brew --prefix ruby)/bin:$PATH""#,
);

const APPLE_TOOLS: &str = "xcode-select --install";

const fn either(debian: &'static str, macos: &'static str) -> &'static str {
    if IS_MACOS { macos } else { debian }
}
