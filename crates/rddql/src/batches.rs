//! Between SQL and Arrow batches: as tables, and as the elements of RDDs.

use std::sync::Arc;

use arrow::array::{Array, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};
use itertools::Itertools;
use rddql_exec::{MemoryTable, Part};
use rddql_expr::{Batch, Column, Error, Result, Type};
use rddql_rdd::{Measure, Rdd, Step};

use crate::catalog::Origin;
use crate::{Query, Session, job_error};

const MEASURE: Measure<RecordBatch> = Measure {
    rows: RecordBatch::num_rows,
    bytes: |batches| batches.iter().map(RecordBatch::get_array_memory_size).sum(),
    skip: |batch, rows| batch.slice(rows, batch.num_rows() - rows),
};

/// A batch with the declared Arrow type of each column.
pub(crate) fn to_arrow(batch: &Batch, columns: &[(String, Type)], schema: &SchemaRef) -> Result<RecordBatch> {
    let arrays = batch.columns().iter().zip(columns).map(|(column, (_, ty))| column.to_arrow(ty)).try_collect()?;
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        arrays,
        &RecordBatchOptions::new().with_row_count(Some(batch.len())),
    )?)
}

/// The batches of a table in the engine's form, once each is found to have the table's columns.
fn from_arrow(name: &str, batches: &Rdd<RecordBatch>, columns: Arc<[(String, Type)]>) -> Rdd<Batch> {
    let name = name.to_owned();
    let convert = move |batch: RecordBatch| {
        let types: Vec<Type> = batch.columns().iter().map(|array| Type::from_arrow(array.data_type())).try_collect()?;
        if !types.iter().eq(columns.iter().map(|(_, ty)| ty)) {
            let expected = columns.iter().map(|(_, ty)| ty).join(", ");
            return Err(Error::data(format_args!(
                "a batch of \"{name}\" has ({}), not ({expected})",
                types.iter().join(", ")
            )));
        }
        let columns = batch.columns().iter().zip(&types).map(|(array, ty)| Column::from_arrow(array, ty));
        Ok(Batch::new(columns.try_collect()?, batch.num_rows()))
    };
    let (step, convert) =
        (Step::new("mapPartitions").detail("from Arrow").measure(rddql_exec::BATCHES.measure), Arc::new(convert));
    batches.transform(step, move |_, chunks, _| {
        let convert = convert.clone();
        Ok(Box::new(chunks.flatten_ok().map(move |batch| Ok(vec![convert(batch?)?]))))
    })
}

fn columns_of(schema: &Schema) -> Result<Arc<[(String, Type)]>> {
    schema.fields().iter().map(|field| Ok((field.name().clone(), Type::from_arrow(field.data_type())?))).collect()
}

impl Session {
    /// Makes a table of a copy of some batches. It counts against the memory limit, and may spill.
    pub fn register_batches(&self, name: &str, batches: Vec<RecordBatch>, schema: &Schema) -> Result<()> {
        const SLICE_ROWS: usize = 1 << 16;
        let slices = |batch: RecordBatch| {
            let rows = batch.num_rows();
            (0..rows).step_by(SLICE_ROWS).map(move |first| batch.slice(first, SLICE_ROWS.min(rows - first)))
        };
        let (columns, slices) = (columns_of(schema)?, batches.into_iter().flat_map(slices).collect_vec());
        let partitions = slices.len().min(self.context().threads());
        let rows = from_arrow(name, &self.context().parallelize(slices, partitions), columns.clone());
        let mut table = MemoryTable::new(columns.iter().cloned());
        table.append(Part::all(&rows, columns.len()).collect().map_err(job_error)?)?;
        self.change_tables(|tables| tables.register(name, Origin::Generated(Arc::new(table))))
    }

    /// Makes a table that shares the memory of some batches, in place of any table or view of this name.
    pub fn register_arrow(&self, name: &str, batches: Vec<RecordBatch>, schema: &Schema) -> Result<()> {
        let table = rddql_formats::arrow_table(batches, schema)?;
        self.change_tables(|tables| {
            tables.remove(name);
            tables.register(name, Origin::Generated(table))
        })
    }

    /// Makes a table of an RDD of batches that have `schema`. Each query that reads it computes it, unless it is cached.
    ///
    /// ```
    /// let session = rddql::Session::new()?;
    /// let numbers = session.sql("FROM range(10000) t(n)")?;
    /// let firsts = numbers.rdd()?.map(|batch| batch.slice(0, 1));
    /// session.register_rdd("firsts", &firsts, &numbers.schema())?;
    /// assert_eq!(session.sql("SELECT min(n) FROM firsts")?.collect_as::<(i64,)>()?, [(0,)]);
    /// # Ok::<(), rddql::Error>(())
    /// ```
    pub fn register_rdd(&self, name: &str, batches: &Rdd<RecordBatch>, schema: &Schema) -> Result<()> {
        let columns = columns_of(schema)?;
        self.change_tables(|tables| {
            tables.register(name, Origin::Rdd(from_arrow(name, batches, columns.clone()), columns))
        })
    }
}

impl Query {
    /// The result as an RDD of batches, none of them empty. Nothing runs until an action asks for it.
    pub fn rdd(&self) -> Result<Rdd<RecordBatch>> {
        let (rows, schema, columns) = (self.lineage()?, self.schema(), Arc::<[_]>::from(self.columns()));
        Ok(rows.transform(Step::new("mapPartitions").detail("to Arrow").measure(MEASURE), move |_, chunks, _| {
            let (schema, columns) = (schema.clone(), columns.clone());
            Ok(Box::new(chunks.flatten_ok().map(move |batch| Ok(vec![to_arrow(&batch?, &columns, &schema)?]))))
        }))
    }
}
