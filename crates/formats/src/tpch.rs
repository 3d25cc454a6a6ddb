//! The TPC-H tables, generated as they are scanned.

use std::sync::Arc;

use arrow::array::RecordBatchReader;
use arrow::datatypes::SchemaRef;
use itertools::Itertools;
use rddql_expr::{Column, ColumnStatistics, Error, Result, Type, Value};
use tpchgen::generators::*;
use tpchgen_arrow::*;

use crate::scan::Undecided;
use crate::{Batches, Scan, Split, Table};

/// The least scale that has a supplier, and the greatest that the specification defines.
const SCALES: std::ops::RangeInclusive<f64> = 0.0001..=100_000.0;
const ROWS_PER_PART: u64 = 100_000;
/// 1992-01-01, the day of the first order.
const FIRST_DAY: i64 = 8035;
/// 1998-08-02, the day of the last order.
const LAST_DAY: i64 = 10_440;

/// The eight tables of TPC-H at a scale factor. Nothing is generated until a table is scanned.
pub fn tpch_tables(scale: f64) -> Result<Vec<(String, Arc<dyn Table>)>> {
    if !SCALES.contains(&scale) {
        let (least, greatest) = SCALES.into_inner();
        return Err(Error::invalid(format_args!("the TPC-H scale must be from {least} to {greatest}, not {scale}")));
    }
    let sizes = Sizes::at(scale);
    macro_rules! table {
        ($name:literal, $rows:expr, $arrow:ident, $generator:ident) => {{
            let generate: Generate = |scale, part, parts| Box::new($arrow::new($generator::new(scale, part, parts)));
            ($name.to_owned(), Generated::table($arrow::schema_ref(), $rows as u64, scale, generate)?)
        }};
    }
    Ok(vec![
        table!("customer", sizes.customers, CustomerArrow, CustomerGenerator),
        table!("lineitem", sizes.orders * 4, LineItemArrow, LineItemGenerator),
        table!("nation", 25, NationArrow, NationGenerator),
        table!("orders", sizes.orders, OrderArrow, OrderGenerator),
        table!("part", sizes.parts, PartArrow, PartGenerator),
        table!("partsupp", sizes.parts * 4, PartSuppArrow, PartSuppGenerator),
        table!("region", 5, RegionArrow, RegionGenerator),
        table!("supplier", sizes.suppliers, SupplierArrow, SupplierGenerator),
    ])
}

struct Sizes {
    customers: i64,
    orders: i64,
    parts: i64,
    suppliers: i64,
}

impl Sizes {
    fn at(scale: f64) -> Self {
        Self {
            customers: CustomerGenerator::calculate_row_count(scale, 1, 1),
            orders: OrderGenerator::calculate_row_count(scale, 1, 1),
            parts: PartGenerator::calculate_row_count(scale, 1, 1),
            suppliers: SupplierGenerator::calculate_row_count(scale, 1, 1),
        }
    }

    /// The bounds and the number of distinct values that the specification gives a column.
    fn domain(&self, column: &str) -> (Option<(i64, i64)>, Option<i64>) {
        let dense = |min: i64, max: i64| (Some((min, max)), Some(max - min + 1));
        let choices = |count: i64| (None, Some(count));
        match column.split_once('_').map_or(column, |(_, name)| name) {
            "orderkey" => (Some((1, self.orders * 4 + 8)), Some(self.orders)),
            "custkey" if column == "o_custkey" => (Some((1, self.customers)), Some(self.customers * 2 / 3)),
            "custkey" => dense(1, self.customers),
            "partkey" => dense(1, self.parts),
            "suppkey" => dense(1, self.suppliers),
            "nationkey" => dense(0, 24),
            "regionkey" => dense(0, 4),
            "orderdate" => dense(FIRST_DAY, LAST_DAY),
            "shipdate" => dense(FIRST_DAY + 1, LAST_DAY + 121),
            "commitdate" => dense(FIRST_DAY + 30, LAST_DAY + 90),
            "receiptdate" => dense(FIRST_DAY + 2, LAST_DAY + 151),
            "linenumber" => dense(1, 7),
            "quantity" => (Some((100, 5000)), Some(50)),
            "discount" => dense(0, 10),
            "tax" => dense(0, 8),
            "size" => dense(1, 50),
            "availqty" => dense(1, 9999),
            "supplycost" => dense(100, 100_000),
            "acctbal" => dense(-99_999, 999_999),
            "shippriority" => dense(0, 0),
            "linestatus" => choices(2),
            "returnflag" | "orderstatus" => choices(3),
            "shipinstruct" => choices(4),
            "mktsegment" | "orderpriority" | "mfgr" => choices(5),
            "shipmode" => choices(7),
            "brand" => choices(25),
            "container" => choices(40),
            "type" => choices(150),
            "clerk" => choices((self.orders / 1500).max(1000)),
            _ => (None, None),
        }
    }
}

/// Generates one part, counted from 1, of a number of parts at a scale.
type Generate = fn(f64, i32, i32) -> Box<dyn RecordBatchReader + Send>;

struct Generated {
    columns: Vec<(String, Type)>,
    rows: u64,
    scale: f64,
    generate: Generate,
}

impl Generated {
    fn table(schema: SchemaRef, rows: u64, scale: f64, generate: Generate) -> Result<Arc<dyn Table>> {
        let columns =
            schema.fields().iter().map(|field| Ok((field.name().clone(), Type::from_arrow(field.data_type())?)));
        Ok(Arc::new(Self { columns: columns.collect::<Result<_>>()?, rows, scale, generate }))
    }
}

impl Table for Generated {
    fn columns(&self) -> &[(String, Type)] {
        &self.columns
    }

    fn rows(&self) -> u64 {
        self.rows
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        let (bounds, distinct) = Sizes::at(self.scale).domain(&self.columns[column].0);
        let (min, max) = bounds.map(|(min, max)| (Value::Int(min.into()), Value::Int(max.into()))).unzip();
        let distinct = distinct.map_or(self.rows, |distinct| self.rows.min(distinct as u64));
        ColumnStatistics { min, max, nulls: Some(0), distinct: Some(distinct) }
    }

    fn recipe(&self) -> Option<Vec<u8>> {
        crate::recipe::Recipe::Tpch(self.columns[0].0.clone(), self.scale).to_bytes()
    }

    fn splits(self: Arc<Self>, scan: &Arc<Scan>, _threads: usize) -> Result<Vec<Box<dyn Split>>> {
        let Some(filters) = scan.prune(|column| self.statistics(column)) else { return Ok(Vec::new()) };
        let parts = self.rows.div_ceil(ROWS_PER_PART) as i32;
        let split =
            |part| Box::new(Part { table: self.clone(), scan: scan.clone(), filters: filters.clone(), part, parts });
        Ok((1..=parts).map(|part| split(part) as Box<dyn Split>).collect())
    }
}

#[derive(Clone)]
struct Part {
    table: Arc<Generated>,
    scan: Arc<Scan>,
    filters: Undecided,
    part: i32,
    parts: i32,
}

impl Split for Part {
    fn read(&self) -> Result<Batches> {
        let Self { table, scan, filters, part, parts } = self.clone();
        let scanned = (table.generate)(table.scale, part, parts).map(move |generated| {
            let generated = generated?;
            scan.run(0..generated.num_rows(), &filters, |column| {
                Ok(Box::new(Column::from_arrow(generated.column(column), &table.columns[column].1)?))
            })
        });
        Ok(Box::new(scanned.flatten_ok().map(Result::flatten)))
    }
}
