//! `server.json`, by which the MCP registry points at the npm package and the wheel.

use anyhow::Result;
use serde_json::{Value, json};

use super::{DESCRIPTION, NAME, Release, VERSION, wheel};

const SCHEMA: &str = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json";

/// The registry gives this namespace to whoever can sign in as the repository's owner.
pub(super) fn name(release: &Release) -> String {
    let owner = release.repository.split('/').next().unwrap_or_default();
    format!("io.github.{owner}/{NAME}")
}

pub(super) fn server(release: &Release) -> Result<Value> {
    let package = |registry: &str, runner: &str, version: &str| {
        json!({
            "registryType": registry,
            "identifier": NAME,
            "version": version,
            "runtimeHint": runner,
            "transport": {"type": "stdio"},
            "packageArguments": [{"type": "positional", "value": "serve"}],
            "environmentVariables": [{
                "name": "CASEBOOK_PROJECT",
                "description": "The project's folder, if the host starts the server elsewhere",
                "format": "filepath",
            }],
        })
    };
    Ok(json!({
        "$schema": SCHEMA,
        "name": name(release),
        "title": "casebook",
        "description": DESCRIPTION,
        "version": VERSION,
        "repository": {"url": release.url(), "source": "github"},
        "packages": [
            package("npm", "npx", VERSION),
            package("pypi", "uvx", &wheel::python_version(VERSION)?),
        ],
    }))
}
