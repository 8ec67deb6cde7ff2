//! Python's unittest. `casebook_unittest.py` reports its results.

use std::path::Path;

use async_trait::async_trait;

use super::{Runner, Selection, Suite};
use crate::languages::python::testing;
use crate::{Host, Result, Target};

pub(super) struct Unittest;

#[async_trait]
impl Runner for Unittest {
    fn name(&self) -> &'static str {
        "unittest"
    }

    fn language(&self) -> &'static str {
        "python"
    }

    /// Every Python has it, so it comes last.
    async fn recognises(&self, _host: &dyn Host, _target: &Target, _path: &Path) -> Result<bool> {
        Ok(true)
    }

    fn command_for(&self, ids: &[String]) -> Vec<String> {
        super::words("python -m unittest", ids)
    }

    async fn suite(&self, host: &dyn Host, selection: &Selection<'_>) -> Result<Suite> {
        testing::scripted(host, selection, "casebook_run_unittest.py", "--failfast")
    }
}
