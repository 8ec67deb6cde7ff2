//! A Python wheel whose script is the binary itself, so that no interpreter starts before it.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};

use super::{
    AUTHOR, Binary, DESCRIPTION, LICENSE, LICENSE_FILES, NAME, README, Release, VERSION, registry,
};

const ALIAS: &str = include_str!("../../packaging/wheel.sh");

pub(super) fn build(release: &Release, binary: &Binary) -> Result<()> {
    let (stage, stem) = (release.stage()?, stem()?);
    let mut record = String::new();
    let mut add = |path: &str, contents: &[u8], mode| {
        let hash = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(contents));
        record += &format!("{stem}.{path},sha256={hash},{}\n", contents.len());
        stage.add(&format!("{stem}.{path}"), contents, mode)
    };
    add("data/scripts/casebook", &binary.bytes, 0o755)?;
    add(&format!("data/scripts/{NAME}"), ALIAS.as_bytes(), 0o755)?;
    for name in LICENSE_FILES {
        add(&format!("dist-info/licenses/{name}"), &release.sh.read_binary_file(name)?, 0o644)?;
    }
    add("dist-info/METADATA", metadata(release)?.as_bytes(), 0o644)?;
    let wheel = format!(
        "Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false\nTag: py3-none-{}\n",
        binary.wheel_platform()?
    );
    add("dist-info/WHEEL", wheel.as_bytes(), 0o644)?;
    let own = format!("{stem}.dist-info/RECORD");
    stage.text(&own, &format!("{record}{own},,\n"))?;
    stage.pack(&file_name(binary)?)
}

pub(super) fn file_name(binary: &Binary) -> Result<String> {
    Ok(format!("{}-py3-none-{}.whl", stem()?, binary.wheel_platform()?))
}

fn stem() -> Result<String> {
    Ok(format!("{}-{}", NAME.replace('-', "_"), python_version(VERSION)?))
}

fn metadata(release: &Release) -> Result<String> {
    let licenses = LICENSE_FILES.map(|name| format!("License-File: {name}\n")).concat();
    // The MCP registry looks for the last line, to see that the package is the server's.
    Ok(format!(
        "Metadata-Version: 2.4\nName: {NAME}\nVersion: {}\nSummary: {DESCRIPTION}\n\
         Author: {AUTHOR}\nLicense-Expression: {LICENSE}\n{licenses}Project-URL: Source, {}\n\
         Description-Content-Type: text/markdown\n\n{README}\n<!-- mcp-name: {} -->\n",
        python_version(VERSION)?,
        release.url(),
        registry::name(release),
    ))
}

/// Cargo's version as PEP 440 spells it.
pub(super) fn python_version(version: &str) -> Result<String> {
    let Some((release, early)) = version.split_once('-') else { return Ok(version.to_owned()) };
    let spell = |(word, short)| {
        let number: u32 = early.strip_prefix(word)?.trim_start_matches('.').parse().ok()?;
        Some(format!("{release}{short}{number}"))
    };
    let spelled = [("alpha", "a"), ("beta", "b"), ("rc", "rc")].into_iter().find_map(spell);
    spelled.with_context(|| format!("a wheel cannot be {version}; use -alpha.N, -beta.N or -rc.N"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_early_version_is_spelled_as_python_wants() {
        for (cargo, python) in
            [("1.2.3", "1.2.3"), ("1.0.0-rc.2", "1.0.0rc2"), ("1.0.0-beta1", "1.0.0b1")]
        {
            assert_eq!(python_version(cargo).unwrap(), python);
        }
        assert!(python_version("1.0.0-nightly").is_err());
    }
}
