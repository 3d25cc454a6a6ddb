//! The unit of data that flows through a pipeline.

use arrow::array::UInt32Array;
use arrow::buffer::BooleanBuffer;

use crate::{Column, Result, simd};

/// The rows that a batch should have at most, so that the columns in use stay in the processor's cache.
pub const BATCH_ROWS: usize = 4096;

/// Columns of equal length. The plan knows their names and types.
///
/// Selecting rows copies nothing: each column becomes a [`Column::Dictionary`] whose codes are the selection, and
/// is gathered only if something reads it.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    columns: Vec<Column>,
    rows: usize,
}

impl Batch {
    /// The number of rows is given apart because `count(*)` needs no column.
    pub fn new(columns: Vec<Column>, rows: usize) -> Self {
        debug_assert!(columns.iter().all(|column| column.len() == rows));
        Self { columns, rows }
    }

    pub fn len(&self) -> usize {
        self.rows
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub fn into_columns(self) -> Vec<Column> {
        self.columns
    }

    /// The columns at these positions.
    pub fn project(&self, positions: &[usize]) -> Batch {
        Self::new(positions.iter().map(|&position| self.columns[position].clone()).collect(), self.rows)
    }

    /// The rows at these positions. A NULL position gives a row of NULLs.
    pub fn take(&self, rows: &UInt32Array) -> Batch {
        let mut taken: Vec<Column> = Vec::with_capacity(self.columns.len());
        for column in &self.columns {
            // Columns that an earlier selection gave the same codes need them composed only once.
            let twin = self.columns.iter().zip(&taken).find(|(earlier, _)| earlier.shares_codes(column));
            taken.push(match (column, twin) {
                (Column::Dictionary { values, .. }, Some((_, Column::Dictionary { codes, .. }))) => {
                    Column::Dictionary { codes: codes.clone(), values: values.clone() }
                }
                _ => column.take(rows),
            });
        }
        Self::new(taken, rows.len())
    }

    /// The rows whose bit is set.
    pub fn filter(&self, keep: &BooleanBuffer) -> Batch {
        match keep.count_set_bits() {
            all if all == self.rows => self.clone(),
            some if self.columns.is_empty() => Self::new(Vec::new(), some),
            _ => self.take(&simd::positions(keep).into()),
        }
    }

    pub fn slice(&self, offset: usize, rows: usize) -> Batch {
        Self::new(self.columns.iter().map(|column| column.slice(offset, rows)).collect(), rows)
    }

    /// The rows in slices of at most [`BATCH_ROWS`].
    pub fn into_slices(self) -> impl Iterator<Item = Batch> + Send {
        (0..self.rows).step_by(BATCH_ROWS).map(move |offset| self.slice(offset, BATCH_ROWS.min(self.rows - offset)))
    }

    /// The same rows, holding on to little more memory than they need. Call it before keeping a batch.
    pub fn compact(&self) -> Batch {
        Self::new(self.columns.iter().map(Column::compact).collect(), self.rows)
    }

    /// All the rows of one or more batches.
    pub fn concat(batches: &[Batch]) -> Result<Batch> {
        let column = |position: usize| Column::concat(batches.iter().map(|batch| &batch.columns[position]));
        let columns = (0..batches[0].columns.len()).map(column).collect::<Result<_>>()?;
        Ok(Self::new(columns, batches.iter().map(Batch::len).sum()))
    }

    /// About how much memory the rows take.
    pub fn bytes(&self) -> usize {
        self.columns.iter().map(Column::bytes).sum()
    }
}
