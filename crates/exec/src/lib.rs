//! Lowers a logical plan to RDD lineage, and supplies the columnar pieces that the RDD operations run.
//!
//! | Plan | Lineage | Columnar piece |
//! |---|---|---|
//! | scan | a source | `rddql_formats` |
//! | filter, projection | `mapPartitions` | `rddql_expr` |
//! | aggregate | `combineByKey` | `group` |
//! | join | tag, `union`, `groupByKey`, `flatMapValues` | `join` |
//! | sort, top-k | `sortByKey`, `takeOrdered` | `sort` |
//! | window | `repartitionAndSortWithinPartitions`, `mapPartitions` | `window` |
//! | recursive query | a job for each round | |
//! | shared subplan, loaded table | `cache` | |
//!
//! This crate schedules nothing: lowering runs no job, and the same plan always gives the same lineage.

mod codec;
mod group;
mod join;
mod keys;
mod lower;
mod memory_table;
mod scatter;
mod sort;
mod source;
mod window;

pub use codec::BATCHES;
pub use lower::lower;
pub use memory_table::{MemoryTable, Part};
pub use source::{Source, Sources};

use rddql_expr::{Batch, Error};
use rddql_rdd::{Chunks, Result, Step};

/// A job's failure in SQL's terms. Most are errors of our own that a task raised.
pub fn job_error(error: impl Into<rddql_rdd::Error>) -> Error {
    use rddql_rdd::Error as Job;
    match error.into() {
        Job::Task(failure) => failure.downcast().map_or_else(Error::Task, |own| *own),
        Job::Cancelled => Error::Cancelled,
        error @ (Job::OutOfMemory { .. } | Job::Threads(_)) => Error::OutOfMemory(error.to_string()),
        error => Error::Task(error.into()),
    }
}

/// A step whose elements are batches.
fn step(name: &'static str, detail: impl ToString) -> Step<Batch> {
    Step::new(name).detail(detail).measure(BATCHES.measure)
}

/// A partition's batches, one by one.
fn batches(chunks: Chunks<Batch>) -> impl Iterator<Item = Result<Batch>> + Send {
    itertools::Itertools::flatten_ok(chunks)
}

/// Each batch that has rows as a chunk of its own.
fn chunks<E: Into<rddql_rdd::Failure>>(
    batches: impl Iterator<Item = Result<Batch, E>> + Send + 'static,
) -> Chunks<Batch> {
    let has_rows = |batch: &Result<Batch, E>| !batch.as_ref().is_ok_and(Batch::is_empty);
    Box::new(batches.filter(has_rows).map(|batch| batch.map(|batch| vec![batch]).map_err(Into::into)))
}

/// A batch of any size, in chunks that fit the cache.
fn sliced(batch: Batch) -> Chunks<Batch> {
    Box::new(batch.into_slices().map(|slice| Ok(vec![slice])))
}
