//! Elements that are kept for later: in memory while the budget allows, and on disk after that.
//!
//! Shuffles, caches, broadcasts and sorts all keep their data as [`Stored`] blocks, so this is the only place that
//! spills. Nothing is encoded until it does.

mod codec;
mod kept;
mod spill;
mod stored;

pub use codec::{Codec, Measure, Record, read_frame, write_frame};
pub use kept::Spool;
pub(crate) use kept::{Keeper, Kept, Recompute};
pub(crate) use spill::SpillFolder;
pub(crate) use stored::{Eviction, Policy, Size, Stored};
