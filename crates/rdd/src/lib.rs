//! Resilient distributed datasets. This crate knows no SQL.
//!
//! An [`Rdd`] is its partitions, its dependencies, and a way to compute one partition as an iterator of chunks.
//! A transformation only records its parent. An action walks that lineage, runs the stages that end in a shuffle, a
//! [`Broadcast`] or a cache, and then runs the last stage for the caller.
//!
//! A few primitives carry everything else, for Spark's API and for SQL alike:
//!
//! | Primitive | Derived from it |
//! |---|---|
//! | [`Rdd::transform`] | `map_partitions_with_index`, `map`, `flat_map`, `filter`; SQL's filters and projections |
//! | [`Rdd::combine`], with a [`Combiner`] | `combine_by_key` and its kin, `partition_by`, the sorts; GROUP BY, ORDER BY |
//! | [`Rdd::broadcast`] | a join's groups ([`CoGroup`]), a sort's range bounds |
//! | [`Rdd::run_job`], [`Rdd::stream`] | the actions |
//!
//! No pool thread ever waits: the caller's thread drives each job, a task whose consumer is slow is put aside, and one
//! that needs memory spills something. What is lost is computed again from its lineage.
#![warn(missing_docs)]

mod api;
mod attempt;
mod broadcast;
mod cluster;
mod cogroup;
mod context;
mod error;
mod faults;
mod job_group;
mod lineage;
mod memory;
mod metrics;
mod narrow;
mod persist;
mod rdd;
mod recursion;
mod scheduler;
mod shuffle;
mod sort;
mod stages;
mod storage;
mod stream;

pub use api::{Accumulator, Elements, Key, Number, Stats};
pub use broadcast::{Broadcast, Gathered, concatenated};
pub use cluster::{Assignment, Block, Cluster, Handle, Shape};
pub use cogroup::{CoGroup, GroupedRows, GroupedSide, JoinStrategy, Pass, Side};
pub use context::{Cancellation, Config, Context, Task};
pub use error::{Error, Failure, Result, catching_panics};
pub use faults::Faults;
pub use job_group::JobGroup;
pub(crate) use lineage::DependencyKind;
pub use lineage::Step;
pub use memory::Reservation;
pub use metrics::TaskSpan;
pub use persist::StorageLevel;
pub use rdd::{Chunks, Data, Rdd, lazily, one_chunk};
pub use recursion::Recursion;
pub use shuffle::{Blocks, Buckets, Combiner, HashPartitioner, Partitioner, Partitioning, Pieces, Reducers};
pub use sort::Order;
pub use stages::{Stage, StageOutput, Stages, StepReport};
pub use storage::{Codec, Measure, Record, Spool, read_frame, write_frame};
pub use stream::Stream;
