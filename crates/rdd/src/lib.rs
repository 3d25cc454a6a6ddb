//! Resilient distributed datasets on one machine. This crate knows no SQL.
//!
//! An [`Rdd`] is its partitions, its dependencies, and a way to compute one partition as an iterator of chunks.
//! A transformation only records its parent. An action walks that lineage, runs the stages that end in a shuffle, a
//! [`Broadcast`] or a cache, and then streams the last stage to the caller.
//!
//! Three primitives carry everything else:
//!
//! | Primitive | Derived from it |
//! |---|---|
//! | [`Rdd::transform`] | `map_partitions_with_index`, `map`, `flat_map`, `filter` |
//! | [`Rdd::combine`], with a [`Combiner`] | `partition_by`, `combine_by_key`, `group_by_key`, `sort_by_key`, `take_ordered` |
//! | [`Rdd::broadcast`] | a join's groups ([`CoGroup`]), a sort's range bounds |
//!
//! No pool thread ever waits: the caller's thread drives each job, and a task whose consumer is slow is put aside.

mod broadcast;
mod cogroup;
mod context;
mod error;
mod lineage;
mod memory;
mod metrics;
mod narrow;
mod pairs;
mod partitioner;
mod rdd;
mod scheduler;
mod shuffle;
mod sort;
mod stages;
mod stream;

pub use broadcast::Broadcast;
pub use cogroup::{CoGroup, GroupedSide, JoinStrategy, Side};
pub use context::{Cancellation, Context, Task};
pub use error::{Error, Failure, Result};
pub use lineage::{DependencyKind, Measure, Step};
pub use memory::Reservation;
pub use partitioner::{HashPartitioner, Partitioner, Partitioning, Pieces};
pub use rdd::{Chunks, Data, Rdd, one_chunk};
pub use shuffle::Combiner;
pub use sort::Order;
pub use stages::{Stage, StageOutput, Stages, StepReport};
pub use stream::Stream;
