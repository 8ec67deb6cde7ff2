//! To be filled in.

use std::sync::Arc;

use crate::Policy;

pub(crate) fn policies() -> Vec<Arc<dyn Policy>> {
    Vec::new()
}
