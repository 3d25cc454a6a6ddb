//! A table's scan as one of its files sees it.

use std::ops::Range;
use std::sync::Arc;

use rddql_expr::{Batch, Column, ColumnStatistics, Error, Result, Type, Value};

use crate::scan::{ColumnReader, Counter, Selection, Undecided};
use crate::{Batches, Scan};

/// Where a file gets one of the table's columns from.
#[derive(Clone, PartialEq)]
pub(super) enum Origin {
    /// The file's column at this position.
    Stored(usize),
    /// The same, but it has this other type.
    Converted(usize, Type),
    Constant(Value),
}

impl Origin {
    pub fn position(&self) -> Option<usize> {
        if let Self::Stored(position) | Self::Converted(position, _) = self { Some(*position) } else { None }
    }
}

/// Its methods know columns by their positions in the file.
#[derive(Clone)]
pub(crate) struct FileScan {
    scan: Arc<Scan>,
    origins: Arc<[Origin]>,
}

impl FileScan {
    /// `None` if what the file's path says, or its lack of a column, fails a filter.
    pub(super) fn new(scan: &Arc<Scan>, origins: &Arc<[Origin]>) -> Result<Option<Self>> {
        let constant = |column: usize| if let Origin::Constant(value) = &origins[column] { Some(value) } else { None };
        if scan.rejects(constant)? {
            scan.counters.add(Counter::FilesPruned, 1);
            return Ok(None);
        }
        Ok(Some(Self { scan: scan.clone(), origins: origins.clone() }))
    }

    pub fn scan(&self) -> &Arc<Scan> {
        &self.scan
    }

    /// The columns that the scan reads from the file.
    pub fn stored_columns(&self) -> Vec<usize> {
        self.scan.request.columns.iter().filter_map(|(_, column)| self.origins[*column].position()).collect()
    }

    /// [`Scan::prune`].
    pub fn prune(&self, statistics: impl Fn(usize) -> ColumnStatistics) -> Option<Undecided> {
        self.scan.prune(|column| self.as_stored(column).map(&statistics).unwrap_or_default())
    }

    /// The position of a column of the table, if the file holds its values as they are.
    pub fn as_stored(&self, column: usize) -> Option<usize> {
        if let Origin::Stored(position) = self.origins[column] { Some(position) } else { None }
    }

    /// [`Scan::run`].
    pub fn run(
        &self,
        rows: Range<usize>,
        filters: &Undecided,
        mut open: impl FnMut(usize) -> Result<Box<dyn ColumnReader>>,
    ) -> Result<Batches> {
        self.scan.run(rows.clone(), filters, |column| {
            let (field, _) = self.scan.request.columns.iter().find(|(_, it)| *it == column).expect("it is requested");
            Ok(match &self.origins[column] {
                Origin::Stored(position) => open(*position)?,
                Origin::Converted(position, from) => {
                    Box::new(Converter { reader: open(*position)?, from: from.clone(), to: field.ty.clone() })
                }
                Origin::Constant(value) => Box::new(Column::constant(value, &field.ty, rows.end)?),
            })
        })
    }

    /// The rows that pass of batches that have the [stored columns](Self::stored_columns).
    pub fn over(&self, batches: Batches) -> Batches {
        let Self { scan, origins } = self.clone();
        let completed = move |batch: Batch| {
            let (rows, mut stored) = (batch.len(), batch.into_columns().into_iter());
            let mut next = || stored.next().expect("the batch has the stored columns");
            let columns = scan.request.columns.iter().map(|(field, column)| match &origins[*column] {
                Origin::Stored(_) => Ok(next()),
                Origin::Converted(_, from) => convert(&next(), from, &field.ty),
                Origin::Constant(value) => Column::constant(value, &field.ty, rows),
            });
            Ok(Batch::new(columns.collect::<Result<_>>()?, rows))
        };
        self.scan.over_each(batches.map(move |batch| completed(batch?)))
    }
}

struct Converter {
    reader: Box<dyn ColumnReader>,
    from: Type,
    to: Type,
}

impl ColumnReader for Converter {
    fn boundary(&mut self, row: usize) -> Result<usize> {
        self.reader.boundary(row)
    }

    fn read(&mut self, row: usize, selection: &Selection) -> Result<Column> {
        convert(&self.reader.read(row, selection)?, &self.from, &self.to)
    }

    fn cost(&self) -> f64 {
        self.reader.cost() + 1.0
    }
}

/// The values in the type that their column has across all files. None may be rounded on the way.
fn convert(column: &Column, from: &Type, to: &Type) -> Result<Column> {
    let converted = column.cast(from, to, false)?;
    if from.range().is_some() && (to.is_float() || *from == Type::TimestampNs) {
        let back = converted.cast(to, from, true)?;
        let (old, new, is_kept) = (column.ints(), back.ints(), back.valid_rows());
        if let Some(row) =
            column.valid_rows().set_indices().find(|&row| !is_kept.value(row) || old.get(row) != new.get(row))
        {
            let value = column.value(row)?.to_text(from);
            return Err(Error::data(format_args!(
                "one file has the {from} {value} in a column that is {to} in another, which cannot hold it"
            )));
        }
    }
    Ok(converted)
}
