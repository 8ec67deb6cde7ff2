//! What the jobs that build outside the checkout need to know about it.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::Shell;

pub(crate) struct Workspace {
    pub(crate) target: PathBuf,
    /// The manifest's `[profile]` tables. A build that has them can reuse compiled dependencies.
    pub(crate) profiles: String,
    members: Vec<Member>,
}

pub(crate) struct Member {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) folder: PathBuf,
    /// All but `default`.
    pub(crate) features: Vec<String>,
    pub(crate) examples: Vec<PathBuf>,
    is_library: bool,
    is_published: bool,
}

impl Workspace {
    pub(crate) fn load(sh: &Shell) -> Result<Self> {
        let metadata = crate::metadata(sh)?;
        let members = metadata["packages"].as_array().into_iter().flatten().map(Member::parse);
        let target = metadata["target_directory"].as_str();
        let mut is_profile = false;
        let manifest = sh.read_file("Cargo.toml")?;
        let profiles = manifest.split_inclusive('\n').filter(|line| {
            if line.starts_with('[') {
                is_profile = line.starts_with("[profile.");
            }
            is_profile
        });
        Ok(Self {
            target: target.context("cargo named no target directory")?.into(),
            profiles: profiles.collect(),
            members: members.collect::<Option<_>>().context("cargo described a package in part")?,
        })
    }

    pub(crate) fn published(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.is_published)
    }

    pub(crate) fn libraries(&self) -> impl Iterator<Item = &Member> {
        self.published().filter(|member| member.is_library)
    }

    pub(crate) fn binary(&self) -> Result<&Member> {
        self.published().find(|member| !member.is_library).context("no package has the binary")
    }
}

impl Member {
    /// What `cargo package` calls its archive, and the folder within.
    pub(crate) fn stem(&self) -> String {
        format!("{}-{}", self.name, self.version)
    }

    fn parse(package: &Value) -> Option<Self> {
        let targets = package["targets"].as_array()?;
        let sources = |kind: &'static str| {
            let of_kind = targets.iter().filter(move |target| target["kind"][0] == kind);
            of_kind.filter_map(|target| target["src_path"].as_str().map(PathBuf::from))
        };
        let features = package["features"].as_object()?.keys();
        Some(Self {
            name: package["name"].as_str()?.to_owned(),
            version: package["version"].as_str()?.to_owned(),
            folder: PathBuf::from(package["manifest_path"].as_str()?).parent()?.to_owned(),
            features: features.filter(|feature| *feature != "default").cloned().collect(),
            examples: sources("example").collect(),
            is_library: sources("lib").next().is_some(),
            is_published: package["publish"].is_null(),
        })
    }
}
