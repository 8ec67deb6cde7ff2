//! Short ids. They count from 1 and are never reused.

use core_store::ShortId;

/// A debug run within its session: `d1`.
pub type RunId = ShortId<'d'>;
/// Evidence within its session: `e1`.
pub type EvidenceId = ShortId<'e'>;
/// A breakpoint within its run: `b1`.
pub type BreakpointId = ShortId<'b'>;
