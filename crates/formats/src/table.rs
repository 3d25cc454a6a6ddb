//! What the rest of the engine knows of a source of rows.

use std::sync::Arc;

use rddql_expr::{Batch, ColumnStatistics, Result, Type};

use crate::Scan;

/// The batches of one split.
pub type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

/// A table whose parts can be read independently.
pub trait Table: Send + Sync {
    /// The name and type of each column.
    fn columns(&self) -> &[(String, Type)];

    /// About how many rows there are.
    fn rows(&self) -> u64;

    /// Whether reading few columns is much cheaper than reading all.
    fn is_columnar(&self) -> bool {
        false
    }

    /// What is known of one column.
    fn statistics(&self, column: usize) -> ColumnStatistics;

    /// The number of rows and the statistics of each part that a scan could skip by them.
    fn part_statistics(&self, _column: usize) -> Vec<(usize, ColumnStatistics)> {
        Vec::new()
    }

    /// The parts that may hold rows for `scan`, in the table's order, enough of them to keep `threads` busy.
    fn splits(self: Arc<Self>, scan: &Arc<Scan>, threads: usize) -> Result<Vec<Box<dyn Split>>>;

    /// What [`reopen`](crate::reopen) needs to give the same table, with the same splits, in another process.
    fn recipe(&self) -> Option<Vec<u8>> {
        None
    }
}

/// One part of a table, for one scan: a partition of the source RDD.
pub trait Split: Send + Sync {
    /// The rows that pass the scan's filters, in order.
    ///
    /// It may be called again, and gives the same rows, but for those that a key filter is free to drop.
    fn read(&self) -> Result<Batches>;
}
