//! Tables in files and in memory, and the scan that reads them. This crate starts no threads.

use std::sync::Arc;

use rddql_expr::{Batch, ColumnStatistics, Expr, Field, KeyFilter, Result, Type};

/// The batches of one split.
pub type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

/// A table whose parts can be read independently.
pub trait Table: Send + Sync {
    /// The name and type of each column.
    fn columns(&self) -> &[(String, Type)];

    /// About how many rows there are.
    fn rows(&self) -> u64;

    /// What is known of one column.
    fn statistics(&self, column: usize) -> ColumnStatistics;

    /// The parts that may hold rows for `scan`, in the table's order, enough of them to keep `threads` busy.
    fn splits(self: Arc<Self>, scan: &Arc<Scan>, threads: usize) -> Result<Vec<Box<dyn Split>>>;
}

/// One part of a table, for one scan: a partition of the source RDD.
pub trait Split: Send + Sync {
    /// The rows that pass the scan's filters, in order. It may be called again, and gives the same rows.
    fn read(&self) -> Result<Batches>;
}

/// What to read from a table.
pub struct ScanRequest {
    /// Each column that the filters or the output need, with its position in the table.
    pub columns: Vec<(Field, usize)>,
    /// The columns of each batch, as positions in `columns`.
    pub output: Vec<usize>,
    /// Conditions that every row must pass. One that can fail sees only the rows that pass those before it.
    pub filters: Vec<Expr>,
    /// Filters that a row need not pass, each on a position in `columns` whose type fits 64 bits.
    pub key_filters: Vec<(usize, Arc<KeyFilter>)>,
}

/// One run of a [`ScanRequest`]: what its splits share, learn and count.
pub struct Scan {
    pub request: ScanRequest,
}

impl Scan {
    pub fn new(request: ScanRequest) -> Self {
        Self { request }
    }

    /// What was read and skipped so far, for `EXPLAIN ANALYZE`.
    pub fn counters(&self) -> Vec<(&'static str, u64)> {
        Vec::new()
    }
}
