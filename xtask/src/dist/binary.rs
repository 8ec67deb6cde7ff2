//! A built binary. Its platform is read from its header, so that no package can be mislabelled.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

pub(super) struct Binary {
    pub(super) path: PathBuf,
    pub(super) bytes: Vec<u8>,
    /// As Node names it: `linux` or `darwin`.
    pub(super) os: &'static str,
    /// As Node names it: `x64` or `arm64`.
    pub(super) cpu: &'static str,
}

impl Binary {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let bytes =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::new(std::path::absolute(path)?, bytes)
    }

    fn new(path: PathBuf, bytes: Vec<u8>) -> Result<Self> {
        let (os, cpu) = match (bytes.get(..8), bytes.get(18..20)) {
            (Some([0x7f, b'E', b'L', b'F', 2, ..]), Some([0x3e, 0])) => ("linux", "x64"),
            (Some([0x7f, b'E', b'L', b'F', 2, ..]), Some([0xb7, 0])) => ("linux", "arm64"),
            (Some([0xcf, 0xfa, 0xed, 0xfe, 7, 0, 0, 1]), _) => ("darwin", "x64"),
            (Some([0xcf, 0xfa, 0xed, 0xfe, 12, 0, 0, 1]), _) => ("darwin", "arm64"),
            _ => bail!("{} is no binary for Linux or macOS on x86-64 or Arm", path.display()),
        };
        Ok(Self { path, bytes, os, cpu })
    }

    pub(super) fn platform(&self) -> String {
        format!("{}-{}", self.os, self.cpu)
    }

    pub(super) fn runs_here(&self) -> bool {
        (self.os == "darwin") == cfg!(target_os = "macos")
            && (self.cpu == "arm64") == cfg!(target_arch = "aarch64")
    }

    /// The platform as a wheel's name gives it, with the oldest system that can run the binary.
    pub(super) fn wheel_platform(&self) -> Result<String> {
        Ok(match (self.os, self.cpu) {
            // These are the oldest systems that Rust builds for.
            ("darwin", "x64") => "macosx_10_12_x86_64".to_owned(),
            ("darwin", _) => "macosx_11_0_arm64".to_owned(),
            (_, "x64") => format!("manylinux_2_{}_x86_64", self.glibc_minor()?),
            _ => format!("manylinux_2_{}_aarch64", self.glibc_minor()?),
        })
    }

    /// The newest version of glibc that the binary names for a symbol.
    fn glibc_minor(&self) -> Result<u32> {
        let version = regex::bytes::Regex::new(r"GLIBC_2\.([0-9]+)")?;
        let minors = version.captures_iter(&self.bytes);
        let newest = minors.filter_map(|found| str::from_utf8(&found[1]).ok()?.parse().ok()).max();
        newest.with_context(|| format!("{} is not linked with glibc", self.path.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tag(bytes: &[u8]) -> Result<String> {
        Binary::new("casebook".into(), bytes.to_vec())?.wheel_platform()
    }

    #[test]
    fn the_platform_comes_from_the_header() {
        let elf =
            |machine: u8, rest: &[u8]| [b"\x7fELF\x02", &[0; 13][..], &[machine, 0], rest].concat();
        let versions = b"GLIBC_2.9\0GLIBC_2.34\0GLIBC_2.2.5\0";
        assert_eq!(tag(&elf(0x3e, versions)).unwrap(), "manylinux_2_34_x86_64");
        assert_eq!(tag(&elf(0xb7, versions)).unwrap(), "manylinux_2_34_aarch64");
        assert_eq!(tag(b"\xcf\xfa\xed\xfe\x07\0\0\x01").unwrap(), "macosx_10_12_x86_64");
        assert_eq!(tag(b"\xcf\xfa\xed\xfe\x0c\0\0\x01").unwrap(), "macosx_11_0_arm64");
        for other in [&elf(0x3e, b"")[..], &elf(0xf3, versions), b"#!/bin/sh\n", b""] {
            assert!(tag(other).is_err());
        }
    }
}
