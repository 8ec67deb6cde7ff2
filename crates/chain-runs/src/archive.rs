//! Keeping run numbers unique when a session arrives from another store.

use std::collections::BTreeMap;

use core_store::{Archive, Error, RecordWrite, Result, Scope, StoreExt};

use crate::Chains;
use crate::records::{COUNTER, RUN};

impl Chains {
    /// The writes that raise each chain's counter to the archive's last run. Give them to
    /// [`Archive::to_import`], so that later runs are numbered after the ones that it brings.
    pub async fn counters_after(&self, archive: &Archive) -> Result<Vec<RecordWrite>> {
        let mut last = BTreeMap::new();
        for run in archive.records.iter().filter(|one| one.in_project && one.kind == RUN) {
            let id = run.key.split_once('#');
            let id = id.and_then(|(chain, number)| Some((chain, number.parse::<u32>().ok()?)));
            let (chain, number) = id.ok_or_else(|| Error::Invalid {
                what: "import",
                reason: "a chain run has no valid id".into(),
            })?;
            let highest: &mut u64 = last.entry(chain).or_default();
            *highest = u64::from(number).max(*highest);
        }
        let (records, mut writes) = (self.records(), Vec::new());
        for (chain, number) in last {
            let project = Scope::Project(records.project.to_owned());
            let counter = records.store.load::<u64>(project, COUNTER, chain).await?;
            let counter = counter.unwrap_or_default();
            if counter.value < number {
                let write = RecordWrite::put(COUNTER, chain, counter.version, &number)?;
                writes.push(write.in_project());
            }
        }
        Ok(writes)
    }
}
