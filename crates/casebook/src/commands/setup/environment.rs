//! The variables that a host which strips the server's environment is asked to pass on.

use crate::config::{Options, variable_for};
use crate::schema;

/// Hooks get the whole environment. A server without these would open another store than theirs.
const OWN: &str = "CASEBOOK_HOME CASEBOOK_PROJECT CASEBOOK_LOG \
    XDG_DATA_HOME XDG_CONFIG_HOME XDG_CACHE_HOME XDG_STATE_HOME XDG_RUNTIME_DIR \
    PGHOST PGPORT PGDATABASE PGUSER PGPASSWORD PGSSLMODE PGSSLROOTCERT PGSSLCERT PGSSLKEY \
    PGHOSTADDR PGPASSFILE PGOPTIONS PGCHANNELBINDING PGTARGETSESSIONATTRS PGCONNECT_TIMEOUT \
    PGAPPNAME SSL_CERT_FILE SSL_CERT_DIR";

/// These choose the interpreter or toolchain of a target, and where it finds its libraries.
const TOOLCHAINS: &str = "VIRTUAL_ENV CONDA_PREFIX PYTHONPATH PYENV_ROOT PYENV_VERSION \
    UV_PROJECT_ENVIRONMENT NODE_PATH NODE_OPTIONS GOPATH GOROOT GOFLAGS CARGO_HOME \
    CARGO_TARGET_DIR RUSTUP_HOME RUSTUP_TOOLCHAIN GEM_HOME GEM_PATH BUNDLE_GEMFILE RBENV_VERSION \
    JAVA_HOME CLASSPATH MAVEN_OPTS GRADLE_USER_HOME";

/// Each by its name, since Codex takes no patterns.
pub(super) fn variables() -> Vec<String> {
    let settings = schema::of::<Options>();
    let settings = schema::properties(&settings).map(|(name, _)| variable_for(name));
    let others = OWN.split(' ').chain(TOOLCHAINS.split(' ')).map(str::to_owned);
    settings.chain(others).collect()
}
