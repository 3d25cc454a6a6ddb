//! The `parquet` crate's Arrow reader, for the types, encodings and codecs that we do not decode ourselves.

use std::ops::Range;

use arrow::datatypes::DataType;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use rddql_expr::{BATCH_ROWS, Column, Result, Type};

use super::file::ParquetFile;
use super::interval;
use crate::ipc::read_column;
use crate::leaves;
use crate::scan::{ColumnReader, Selection};
use crate::storage::Source;

const STEP_ROWS: usize = 2 * BATCH_ROWS;

pub(super) struct ArrowReader {
    source: Source,
    column: (String, Type),
    /// For each leaf, whether it holds the bytes of intervals.
    intervals: Vec<bool>,
    batches: ParquetRecordBatchReader,
    wanted: Range<usize>,
    /// The last batch that was decoded, with its first row.
    current: Option<(usize, Column)>,
    /// The first row that has not been decoded.
    next: usize,
}

impl ArrowReader {
    pub fn new(source: Source, file: &ParquetFile, group: usize, column: usize, rows: Range<usize>) -> Result<Self> {
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(source.clone(), file.metadata.clone())
            .with_projection(ProjectionMask::roots(file.metadata.parquet_schema(), [column]))
            .with_row_groups(vec![group])
            .with_batch_size(STEP_ROWS)
            .with_offset(rows.start);
        let batches = source.guard(|| builder.build())?;
        let mut intervals = Vec::new();
        leaves::map_type(file.logical.field(column).data_type(), &mut |leaf| {
            intervals.push(matches!(leaf, DataType::Interval(_)));
            leaf.clone()
        });
        Ok(Self {
            source,
            intervals,
            column: file.columns[column].clone(),
            batches,
            next: rows.start,
            wanted: rows,
            current: None,
        })
    }

    fn decode_batch(&mut self) -> Result<()> {
        let rows = STEP_ROWS.min(self.wanted.end - self.next);
        let batch = self.source.guard(|| self.batches.next().transpose())?.filter(|batch| batch.num_rows() >= rows);
        let batch = batch.ok_or_else(|| self.source.reject("a column has fewer rows than its row group"))?;
        let (mut array, mut intervals) = (batch.column(0).clone(), self.intervals.iter());
        if self.intervals.contains(&true) {
            array = leaves::map_array(&array, &mut |leaf| match intervals.next() {
                Some(true) if *leaf.data_type() == interval::STORED => interval::from_stored(leaf),
                _ => Ok(leaf.clone()),
            })?;
        }
        let column = read_column(&array, &self.column, &self.source)?;
        (self.current, self.next) = (Some((self.next, column)), self.next + rows);
        Ok(())
    }
}

impl ColumnReader for ArrowReader {
    fn boundary(&mut self, row: usize) -> Result<usize> {
        Ok(row + STEP_ROWS - (row - self.wanted.start) % STEP_ROWS)
    }

    fn read(&mut self, row: usize, selection: &Selection) -> Result<Column> {
        while self.next <= row {
            self.decode_batch()?;
        }
        let (first, column) = self.current.as_mut().expect("a batch has been decoded");
        column.read(row - *first, selection)
    }

    fn cost(&self) -> f64 {
        5.0
    }
}
