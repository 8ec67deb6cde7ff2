//! The chains on offer: files in folders, then the built-in ones.

pub(crate) mod files;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::arguments::canonical;
use crate::claude_prompts::Library;
use crate::definition::Definition;
use crate::fault::{Fault, unknown};
use crate::parse::Refusal;
use crate::{Error, Result};

static BUILT_IN: LazyLock<[Result<Definition, Vec<Fault>>; 3]> = LazyLock::new(|| {
    [
        include_str!("../chains/fix-bug.yaml"),
        include_str!("../chains/add-feature.yaml"),
        include_str!("../chains/refactor.yaml"),
    ]
    .map(|text| Definition::from_yaml(text, ""))
});

/// Finds chains by name. Every call reads the folders afresh, so an edit needs no restart.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    folders: Vec<PathBuf>,
}

/// The chains that can be used, and what is wrong with the others.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Listing {
    /// The valid chains: folder by folder, and by name within each.
    pub entries: Vec<Entry>,
    /// The faults of every file.
    pub faults: Vec<Fault>,
}

/// A valid chain and where it came from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// The chain.
    pub definition: Definition,
    /// Its file, or none if it is built in.
    pub file: Option<PathBuf>,
}

/// A listing in the making.
#[derive(Default)]
pub(crate) struct Survey {
    pub(crate) library: Library,
    listing: Listing,
    /// Every name that a file has claimed, with the faults that keep it from being used.
    claims: BTreeMap<String, Vec<Fault>>,
}

impl Catalog {
    /// Where two `folders` define a name, the first wins. Built-in chains come last.
    pub fn new(folders: Vec<PathBuf>) -> Self {
        Self { folders }
    }

    /// Every chain and every fault. A folder that does not exist is empty.
    pub fn load(&self) -> Listing {
        self.survey().listing
    }

    /// The chain called `name`, in any letter case. If its file is broken, the error has the
    /// faults: another chain of that name, with other gates, never stands in for it.
    pub fn find(&self, name: &str) -> Result<Definition> {
        let name = name.trim().to_lowercase();
        let survey = self.survey();
        if let Some(found) = survey.named(&name) {
            return found.map_err(Error::Invalid);
        }
        let Survey { listing, claims, .. } = survey;
        let message =
            unknown("chain", &name, &claims.keys().map(String::as_str).collect::<Vec<_>>());
        Err(Error::NotFound(match listing.faults.first() {
            Some(fault) => format!("{message}\nnot every definition could be read: {fault}"),
            None => message,
        }))
    }

    /// The chains and faults of one file or folder, without the built-in chains.
    pub fn check(path: &Path) -> Listing {
        let mut survey = Survey::default();
        let files = files::list(path, &mut survey.listing.faults);
        files.iter().for_each(|file| survey.library.add(file));
        // A prompt may refer to others, and to gates, anywhere in its tree.
        let whole = path.canonicalize().unwrap_or_default();
        let root = ["chains", "resources"]
            .iter()
            .find_map(|name| whole.ancestors().find(|above| above.ends_with(name)));
        let own = whole.parent().filter(|_| whole.ends_with("prompt.yaml"));
        for file in root.or(own).map(|root| files::list(root, &mut Vec::new())).unwrap_or_default()
        {
            survey.library.add(&file);
        }
        survey.add(files);
        survey.listing
    }

    pub(crate) fn survey(&self) -> Survey {
        let mut survey = Survey::default();
        let mut seen = HashSet::new();
        let mut lists = Vec::new();
        for folder in &self.folders {
            if !matches!(folder.try_exists(), Ok(false)) && seen.insert(folder) {
                lists.push(files::list(folder, &mut survey.listing.faults));
            }
        }
        lists.iter().flatten().for_each(|file| survey.library.add(file));
        lists.into_iter().for_each(|files| survey.add(files));
        for built_in in &*BUILT_IN {
            match built_in {
                Ok(definition) => {
                    survey.offer(Entry { definition: definition.clone(), file: None })
                }
                Err(faults) => survey.listing.faults.extend_from_slice(faults),
            }
        }
        survey
    }
}

pub(crate) fn replaces_built_in(definition: &Definition) -> bool {
    let mut built_in = BUILT_IN.iter().flatten();
    built_in.any(|one| one.name == definition.name && one.steps != definition.steps)
}

impl Survey {
    /// The chain that has claimed `id`, where `-` and `_` are the same, or its faults.
    pub(crate) fn claimed(&self, id: &str) -> Option<Result<Definition, String>> {
        let alike = || self.claims.keys().find(|name| canonical(name) == canonical(id));
        self.named(&id.to_lowercase()).or_else(|| self.named(alike()?))
    }

    fn named(&self, name: &str) -> Option<Result<Definition, String>> {
        if let Some(entry) = self.listing.entries.iter().find(|entry| entry.definition.name == name)
        {
            return Some(Ok(entry.definition.clone()));
        }
        let faults: Vec<_> = self.claims.get(name)?.iter().map(Fault::to_string).collect();
        Some(Err(format!("chain `{name}` has faults:\n{}", faults.join("\n"))))
    }

    fn add(&mut self, files: Vec<PathBuf>) {
        let mut valid: BTreeMap<String, (Definition, PathBuf)> = BTreeMap::new();
        for file in files {
            let read = self.library.read(&file).unwrap_or_else(|| files::read(&file).map(Some));
            let refusal = match read {
                Ok(None) => continue,
                Ok(Some(definition)) => match valid.get(&definition.name) {
                    None => {
                        valid.insert(definition.name.clone(), (definition, file));
                        continue;
                    }
                    Some((_, first)) => {
                        let name = definition.name;
                        let message = format!(
                            "chain `{name}` is also defined in {}; rename one",
                            first.display()
                        );
                        Refusal { names: vec![name], faults: vec![Fault::new(None, message)] }
                    }
                },
                Err(refusal) => refusal,
            };
            let faults: Vec<_> =
                refusal.faults.into_iter().map(|fault| fault.in_file(&file)).collect();
            for name in refusal.names {
                self.claims.entry(name).or_insert_with(|| faults.clone());
            }
            self.listing.faults.extend(faults);
        }
        for (definition, file) in valid.into_values() {
            self.offer(Entry { definition, file: Some(file) });
        }
    }

    fn offer(&mut self, mut entry: Entry) {
        entry.definition.replaces_built_in =
            entry.file.is_some() && replaces_built_in(&entry.definition);
        if !self.claims.contains_key(&entry.definition.name) {
            self.claims.insert(entry.definition.name.clone(), Vec::new());
            self.listing.entries.push(entry);
        }
    }
}
