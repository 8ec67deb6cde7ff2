//! The chains on offer: files in folders, then the built-in ones.

mod files;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::definition::Definition;
use crate::fault::{Fault, unknown};
use crate::parse::Refusal;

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
struct Survey {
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
    pub fn find(&self, name: &str) -> Result<Definition, String> {
        let name = name.trim().to_lowercase();
        let Survey { listing, claims } = self.survey();
        if let Some(entry) = listing.entries.iter().find(|entry| entry.definition.name == name) {
            return Ok(entry.definition.clone());
        }
        if let Some(faults) = claims.get(&name) {
            let faults: Vec<_> = faults.iter().map(Fault::to_string).collect();
            return Err(format!("chain `{name}` has faults:\n{}", faults.join("\n")));
        }
        let message =
            unknown("chain", &name, &claims.keys().map(String::as_str).collect::<Vec<_>>());
        Err(match listing.faults.first() {
            Some(fault) => format!("{message}\nnot every definition could be read: {fault}"),
            None => message,
        })
    }

    /// The chains and faults of one file or folder, without the built-in chains.
    pub fn check(path: &Path) -> Listing {
        let mut survey = Survey::default();
        survey.add(path);
        survey.listing
    }

    fn survey(&self) -> Survey {
        let mut survey = Survey::default();
        let mut seen = HashSet::new();
        for folder in &self.folders {
            if !matches!(folder.try_exists(), Ok(false)) && seen.insert(folder) {
                survey.add(folder);
            }
        }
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

impl Survey {
    fn add(&mut self, path: &Path) {
        let mut valid: BTreeMap<String, (Definition, PathBuf)> = BTreeMap::new();
        for file in files::list(path, &mut self.listing.faults) {
            let refusal = match files::read(&file) {
                Ok(definition) => match valid.get(&definition.name) {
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

    fn offer(&mut self, entry: Entry) {
        if !self.claims.contains_key(&entry.definition.name) {
            self.claims.insert(entry.definition.name.clone(), Vec::new());
            self.listing.entries.push(entry);
        }
    }
}
