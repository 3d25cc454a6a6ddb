//! Arrow batches that another library owns, as a table. A scan converts only the columns that it reads.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use itertools::Itertools;
use rddql_expr::{Column, ColumnStatistics, Error, Result, Type};

use crate::scan::Undecided;
use crate::{Batches, Scan, Split, Table};

/// A split has about this many rows, from one large batch or many small ones.
const SPLIT_ROWS: usize = 1 << 16;

/// A table that shares the memory of some batches.
pub fn arrow_table(batches: Vec<RecordBatch>, schema: &Schema) -> Result<Arc<dyn Table>> {
    let column = |field: &arrow::datatypes::Field| match Type::from_arrow(field.data_type()) {
        Ok(ty) => Ok((field.name().clone(), ty)),
        Err(_) => Err(Error::unsupported(format_args!("the Arrow type {} of \"{}\"", field.data_type(), field.name()))),
    };
    let columns = schema.fields().iter().map(|field| column(field)).try_collect()?;
    let (mut parts, mut rows) = (Vec::<Vec<_>>::new(), SPLIT_ROWS);
    for batch in batches {
        if !batch.columns().iter().map(|it| it.data_type()).eq(schema.fields().iter().map(|it| it.data_type())) {
            return Err(Error::data("a batch has other columns than the schema"));
        }
        for first in (0..batch.num_rows()).step_by(SPLIT_ROWS) {
            if rows >= SPLIT_ROWS {
                parts.push(Vec::new());
                rows = 0;
            }
            let slice = batch.slice(first, SPLIT_ROWS.min(batch.num_rows() - first));
            rows += slice.num_rows();
            parts.last_mut().expect("one is open").push(slice);
        }
    }
    Ok(Arc::new(ArrowTable { columns, parts }))
}

struct ArrowTable {
    columns: Vec<(String, Type)>,
    parts: Vec<Vec<RecordBatch>>,
}

impl Table for ArrowTable {
    fn columns(&self) -> &[(String, Type)] {
        &self.columns
    }

    fn rows(&self) -> u64 {
        self.parts.iter().flatten().map(|batch| batch.num_rows() as u64).sum()
    }

    fn statistics(&self, _: usize) -> ColumnStatistics {
        ColumnStatistics::default()
    }

    fn splits(self: Arc<Self>, scan: &Arc<Scan>, _threads: usize) -> Result<Vec<Box<dyn Split>>> {
        let Some(filters) = scan.prune(|column| self.statistics(column)) else { return Ok(Vec::new()) };
        let split = |index| Box::new(Part { table: self.clone(), index, scan: scan.clone(), filters: filters.clone() });
        Ok((0..self.parts.len()).map(|index| split(index) as Box<dyn Split>).collect())
    }
}

#[derive(Clone)]
struct Part {
    table: Arc<ArrowTable>,
    index: usize,
    scan: Arc<Scan>,
    filters: Undecided,
}

impl Split for Part {
    fn read(&self) -> Result<Batches> {
        let Self { table, index, scan, filters } = self.clone();
        let scanned = table.parts[index].clone().into_iter().map(move |batch| {
            scan.run(0..batch.num_rows(), &filters, |column| {
                Ok(Box::new(Column::from_arrow(batch.column(column), &table.columns[column].1)?))
            })
        });
        Ok(Box::new(scanned.flatten_ok().map(Result::flatten)))
    }
}
