//! Writing files, and scanning them.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use rddql_expr::{Batch, Column, ColumnId, Comparison, Expr, Field, KeyFilter, Result, Value};
use rddql_formats::{FileTable, OneThread, ReadOptions, Scan, ScanRequest, Segment, Table};
use tempfile::{NamedTempFile, TempPath};

pub type Rows = Vec<Vec<Value>>;

pub fn open(path: &Path) -> Result<Arc<dyn Table>> {
    Ok(Arc::new(FileTable::open(&[path.into()], ReadOptions::default(), &OneThread)?))
}

pub fn ints(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

pub fn groups_of(rows: usize) -> WriterPropertiesBuilder {
    WriterProperties::builder().set_max_row_group_row_count(Some(rows))
}

/// Writes columns named `c0`, `c1` and so on.
pub fn write_to(path: &Path, columns: &[ArrayRef], properties: WriterPropertiesBuilder) {
    let named = columns.iter().enumerate().map(|(position, column)| (format!("c{position}"), column.clone()));
    let batch = RecordBatch::try_from_iter(named).unwrap();
    let mut writer =
        ArrowWriter::try_new(File::create(path).unwrap(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
}

/// A table in a file that lasts as long as this does.
pub struct Written {
    pub path: TempPath,
    pub table: Arc<dyn Table>,
}

pub fn write(columns: &[ArrayRef], properties: WriterPropertiesBuilder) -> Written {
    let path = NamedTempFile::with_suffix(".parquet").unwrap().into_temp_path();
    write_to(&path, columns, properties);
    Written { table: open(&path).unwrap(), path }
}

impl Written {
    /// The rows as the `parquet` crate reads them.
    pub fn reference(&self) -> Rows {
        let reader =
            ParquetRecordBatchReaderBuilder::try_new(File::open(&self.path).unwrap()).unwrap().build().unwrap();
        let batches = reader.map(Result::unwrap).map(|batch| {
            let columns = batch.columns().iter().zip(self.table.columns());
            Batch::new(
                columns.map(|(array, (_, ty))| Column::from_arrow(array, ty).unwrap()).collect(),
                batch.num_rows(),
            )
        });
        rows(&batches.collect::<Vec<_>>())
    }
}

pub fn rows(batches: &[Batch]) -> Rows {
    let row = |batch: &Batch, row| batch.columns().iter().map(|column| column.value(row).unwrap()).collect();
    batches.iter().flat_map(|batch| (0..batch.len()).map(move |index| row(batch, index))).collect()
}

/// A scan of all the columns of a table, to add filters to.
#[derive(Clone)]
pub struct Query {
    table: Arc<dyn Table>,
    filters: Vec<Expr>,
    key_filters: Vec<(usize, Arc<KeyFilter>)>,
}

pub struct Scanned {
    pub batches: Vec<Batch>,
    pub splits: usize,
    scan: Arc<Scan>,
}

impl Query {
    pub fn of(table: &Arc<dyn Table>) -> Self {
        Self { table: table.clone(), filters: Vec::new(), key_filters: Vec::new() }
    }

    fn field(&self, position: usize) -> Field {
        let (name, ty) = &self.table.columns()[position];
        Field { id: ColumnId(position as u32), name: name.as_str().into(), ty: ty.clone() }
    }

    pub fn column(&self, position: usize) -> Expr {
        self.field(position).into()
    }

    pub fn comparison(&self, position: usize, op: Comparison, value: Value) -> Expr {
        Expr::compare(op, self.column(position), Expr::Literal(value, self.field(position).ty)).unwrap()
    }

    pub fn filter(mut self, condition: Expr) -> Self {
        self.filters.push(condition);
        self
    }

    pub fn compare(self, position: usize, op: Comparison, value: i128) -> Self {
        let condition = self.comparison(position, op, Value::Int(value));
        self.filter(condition)
    }

    pub fn keys(mut self, position: usize, keys: impl IntoIterator<Item = i64>) -> Self {
        self.key_filters.push((position, Arc::new(KeyFilter::new(&keys.into_iter().collect::<Vec<_>>(), None))));
        self
    }

    fn scan(&self) -> Arc<Scan> {
        let all = 0..self.table.columns().len();
        let columns = all.clone().map(|position| (self.field(position), position)).collect();
        let (filters, key_filters) = (self.filters.clone(), self.key_filters.clone());
        Arc::new(Scan::new(ScanRequest { columns, output: all.collect(), filters, key_filters }))
    }

    pub fn try_run(&self, threads: usize) -> Result<Scanned> {
        let (scan, mut batches) = (self.scan(), Vec::new());
        let splits = self.table.clone().splits(&scan, threads)?;
        for split in &splits {
            batches.extend(split.read()?.collect::<Result<Vec<_>>>()?);
        }
        Ok(Scanned { batches, splits: splits.len(), scan })
    }

    pub fn run(&self) -> Scanned {
        self.try_run(1).unwrap()
    }

    /// The whole table as one segment.
    pub fn segment(&self) -> Arc<Segment> {
        let no_rows = self.table.columns().iter().map(|(_, ty)| rddql_expr::Column::from_values(&[], ty).unwrap());
        let batches = Some(Self::of(&self.table).run().batches).filter(|batches| !batches.is_empty());
        let batches = batches.unwrap_or_else(|| vec![Batch::new(no_rows.collect(), 0)]);
        Arc::new(Segment::encode(&Batch::concat(&batches).unwrap()))
    }

    pub fn run_on(&self, segment: &Arc<Segment>) -> Scanned {
        let scan = self.scan();
        Scanned { batches: segment.scan(&scan).unwrap().map(Result::unwrap).collect(), splits: 1, scan }
    }
}

impl Scanned {
    pub fn len(&self) -> usize {
        self.batches.iter().map(Batch::len).sum()
    }

    pub fn rows(&self) -> Rows {
        rows(&self.batches)
    }

    pub fn count(&self, counter: &str) -> u64 {
        self.scan.counters().iter().find(|(label, _)| *label == counter).map_or(0, |&(_, count)| count)
    }
}
