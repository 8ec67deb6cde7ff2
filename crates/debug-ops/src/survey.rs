//! One look at a project's files, for a summary of much evidence.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};

use crate::inputs::TestSet;
use crate::project_files::{self, Stamp};
use crate::source::hash_file;
use crate::{Evidence, Settings, SourceHash};

/// A file changed more lately than this may change again within one tick of its clock.
const SETTLED_AFTER: Duration = Duration::from_secs(2);
/// With more hashes than this, only those of the latest survey are kept.
const MAX_KEPT: usize = 50_000;

/// Tells which evidence is stale, at less cost than [`Evidence::changed_files`]. It looks at each
/// file once, and trusts an earlier survey's hash while the file's size and time are the same. So it
/// suits a briefing, and not a verdict.
pub struct Survey {
    project: PathBuf,
    cache: PathBuf,
    deadline: Option<Instant>,
    is_complete: bool,
    /// By relative path. `None` is for a file that cannot be read.
    hashes: HashMap<PathBuf, Option<String>>,
    kept: Option<HashMap<PathBuf, (Stamp, String)>>,
    has_news: bool,
    /// The project's files, by what was left out.
    listings: HashMap<Vec<PathBuf>, Vec<(PathBuf, Stamp)>>,
    test_sets: Vec<(TestSet, bool)>,
}

impl Survey {
    /// A survey that looks at no further file after `deadline`.
    pub fn new(settings: &Settings, deadline: Option<Instant>) -> Self {
        let name = Sha256::digest(settings.project.as_os_str().as_encoded_bytes());
        Self {
            project: settings.project.clone(),
            cache: settings.state.join(format!("hashes/{name:.32x}.json")),
            deadline,
            is_complete: true,
            hashes: HashMap::new(),
            kept: None,
            has_news: false,
            listings: HashMap::new(),
            test_sets: Vec::new(),
        }
    }

    /// What has changed since `evidence`, as far as there was time to see.
    pub fn changed_files<'a>(&mut self, evidence: &'a Evidence) -> Vec<&'a Path> {
        let sources = evidence.sources.iter().filter(|source| self.has_changed(source));
        let mut changed: Vec<_> = sources.map(|source| &*source.path).collect();
        if let Some(folders) = &evidence.folders
            && self.has_time()
        {
            let listing = self.listings.entry(folders.left_out.clone());
            let files = listing.or_insert_with_key(|own| project_files::list(&self.project, own));
            changed.extend(folders.changed_among(files, &evidence.sources));
        }
        if let Some(set) = &evidence.test_set
            && self.have_tests_changed(set)
        {
            changed.push(set.place());
        }
        changed
    }

    /// Whether it has looked at everything that it was asked about.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// Keeps the hashes for later surveys.
    pub fn save(&mut self) -> io::Result<()> {
        let (Some(kept), Some(folder), true) = (&mut self.kept, self.cache.parent(), self.has_news)
        else {
            return Ok(());
        };
        if kept.len() > MAX_KEPT {
            kept.retain(|path, _| self.hashes.contains_key(path));
        }
        core_store::create_private_dir(folder)?;
        // A reader that meets half a file only has to hash again.
        let mut options = process_tree::os::private_file();
        let mut file = options.write(true).create(true).truncate(true).open(&self.cache)?;
        file.write_all(&serde_json::to_vec(kept)?)
    }

    fn has_changed(&mut self, source: &SourceHash) -> bool {
        if source.sha256.is_none() {
            return true;
        }
        if let Some(hash) = self.hashes.get(&source.path) {
            return *hash != source.sha256;
        }
        if !self.has_time() {
            return false;
        }
        let hash = self.hash(&source.path);
        let has_changed = hash != source.sha256;
        self.hashes.insert(source.path.clone(), hash);
        has_changed
    }

    fn hash(&mut self, path: &Path) -> Option<String> {
        let file = self.project.join(path);
        let stamp = project_files::stamp_of(&file)?;
        let kept = self.kept.get_or_insert_with(|| {
            serde_json::from_slice(&std::fs::read(&self.cache).unwrap_or_default())
                .unwrap_or_default()
        });
        if let Some((old, hash)) = kept.get(path)
            && *old == stamp
        {
            return Some(hash.clone());
        }
        let age = stamp.1.and_then(|time| time.elapsed().ok());
        let hash = hash_file(&file).ok()?;
        if age.is_some_and(|age| age > SETTLED_AFTER) {
            kept.insert(path.to_owned(), (stamp, hash.clone()));
            self.has_news = true;
        }
        Some(hash)
    }

    fn have_tests_changed(&mut self, set: &TestSet) -> bool {
        if let Some((_, has_changed)) = self.test_sets.iter().find(|(known, _)| known == set) {
            return *has_changed;
        }
        let has_changed = self.has_time() && set.changed(&self.project).is_some();
        self.test_sets.push((set.clone(), has_changed));
        has_changed
    }

    fn has_time(&mut self) -> bool {
        self.is_complete &= self.deadline.is_none_or(|deadline| Instant::now() < deadline);
        self.is_complete
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn only_a_settled_size_and_time_stand_for_a_hash() {
        let folder = tempfile::tempdir().unwrap();
        let settings = Settings::new(folder.path(), folder.path().join("state"));
        let file = folder.path().join("a.py");
        let write = |text: &str, time| {
            std::fs::write(&file, text).unwrap();
            File::options().write(true).open(&file).unwrap().set_modified(time).unwrap();
        };
        let source = SourceHash::new("a.py", Some(format!("{:x}", Sha256::digest("x = 1"))));
        let has_changed = || {
            let mut survey = Survey::new(&settings, None);
            let has_changed = survey.has_changed(&source);
            survey.save().unwrap();
            has_changed
        };
        let (long_ago, hour) = (SystemTime::UNIX_EPOCH, Duration::from_secs(3600));
        let unsettled = SystemTime::now() + hour;
        for (text, time, expected) in [
            ("x = 1", unsettled, false),
            ("x = 2", unsettled, true),
            ("x = 1", long_ago, false),
            ("x = 2", long_ago, false),
            ("x = 2", long_ago + hour, true),
        ] {
            write(text, time);
            assert_eq!(has_changed(), expected, "{text} at {time:?}");
        }

        let mut late = Survey::new(&settings, Some(Instant::now()));
        assert!(!late.has_changed(&source) && !late.is_complete());
    }
}
