//! What is known about a column without reading it.

use crate::Value;

/// Facts about one column of a table, or of a part of one. `None` means unknown.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ColumnStatistics {
    /// No value but NULL is below this in SQL's order. It need not occur.
    pub min: Option<Value>,
    /// No value but NULL is above this in SQL's order, in which NaN is the greatest float.
    pub max: Option<Value>,
    /// The exact number of NULLs.
    pub nulls: Option<u64>,
    /// An estimate of the number of distinct values. It may guide a plan, but never an answer.
    pub distinct: Option<u64>,
}
