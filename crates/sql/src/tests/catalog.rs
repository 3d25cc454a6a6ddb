//! Tables that exist only as statistics: three small ones for the cases, and TPC-H's at scale factor 10.

use std::sync::Arc;

use rddql_expr::{ColumnStatistics, Result, Type, Value};

use crate::{Catalog, TableInfo};

pub struct Tables(Vec<(&'static str, Arc<Table>)>);

#[derive(Default)]
struct Table {
    rows: u64,
    columns: Vec<(String, Type)>,
    statistics: Vec<ColumnStatistics>,
}

impl Table {
    fn of(rows: u64) -> Self {
        Self { rows, ..Self::default() }
    }

    fn column(mut self, name: &str, ty: Type, distinct: u64, range: Option<(i128, i128)>) -> Self {
        let (min, max) = range.map(|(min, max)| (Value::Int(min), Value::Int(max))).unzip();
        self.columns.push((name.to_string(), ty));
        self.statistics.push(ColumnStatistics { min, max, nulls: Some(0), distinct: Some(distinct) });
        self
    }

    fn key(self, name: &str, distinct: u64) -> Self {
        self.column(name, Type::Int64, distinct, Some((1, distinct.into())))
    }

    fn money(self, name: &str, distinct: u64, min: i128, max: i128) -> Self {
        self.column(name, Type::Decimal(15, 2), distinct, Some((min, max)))
    }

    /// From 1992 to 1998.
    fn date(self, name: &str) -> Self {
        self.column(name, Type::Date, 2500, Some((8036, 10535)))
    }

    fn text(self, name: &str, distinct: u64) -> Self {
        self.column(name, Type::Text, distinct, None)
    }

    fn unique_texts(self, names: &[&str]) -> Self {
        let rows = self.rows;
        names.iter().fold(self, |table, name| table.text(name, rows))
    }

    /// Makes the last column hold some NULLs.
    fn nullable(mut self) -> Self {
        self.statistics.last_mut().unwrap().nulls = Some(self.rows / 100);
        self
    }
}

impl Tables {
    pub fn new() -> Self {
        const M: u64 = 1_000_000;
        let tables = [
            ("town", Table::of(100).key("town_id", 100).text("name", 100).key("zone", 5).nullable()),
            ("shop", Table::of(100_000).key("shop_id", 100_000).key("town_id", 100).nullable().text("code", 50_000)),
            (
                "sale",
                Table::of(10 * M)
                    .key("shop_id", 100_000)
                    .key("units", 20)
                    .nullable()
                    .date("day")
                    .money("price", 900, 1, 900),
            ),
            ("region", Table::of(5).key("r_regionkey", 5).unique_texts(&["r_name", "r_comment"])),
            (
                "nation",
                Table::of(25).key("n_nationkey", 25).key("n_regionkey", 5).unique_texts(&["n_name", "n_comment"]),
            ),
            (
                "supplier",
                Table::of(100_000)
                    .key("s_suppkey", 100_000)
                    .key("s_nationkey", 25)
                    .money("s_acctbal", 95_000, -99_999, 999_999)
                    .unique_texts(&["s_name", "s_address", "s_phone", "s_comment"]),
            ),
            (
                "customer",
                Table::of(1_500_000)
                    .key("c_custkey", 1_500_000)
                    .key("c_nationkey", 25)
                    .money("c_acctbal", 800_000, -99_999, 999_999)
                    .text("c_mktsegment", 5)
                    .unique_texts(&["c_name", "c_address", "c_phone", "c_comment"]),
            ),
            (
                "part",
                Table::of(2 * M)
                    .key("p_partkey", 2 * M)
                    .key("p_size", 50)
                    .text("p_mfgr", 5)
                    .text("p_brand", 25)
                    .text("p_type", 150)
                    .text("p_container", 40)
                    .unique_texts(&["p_name", "p_comment"]),
            ),
            (
                "partsupp",
                Table::of(8 * M).key("ps_partkey", 2 * M).key("ps_suppkey", 100_000).key("ps_availqty", 9_999).money(
                    "ps_supplycost",
                    99_901,
                    100,
                    100_000,
                ),
            ),
            (
                "orders",
                Table::of(15 * M)
                    .key("o_orderkey", 15 * M)
                    .key("o_custkey", M)
                    .text("o_orderstatus", 3)
                    .money("o_totalprice", 12 * M, 80_000, 55_000_000)
                    .date("o_orderdate")
                    .text("o_orderpriority", 5)
                    .key("o_shippriority", 1)
                    .unique_texts(&["o_comment"]),
            ),
            (
                "lineitem",
                Table::of(60 * M)
                    .key("l_orderkey", 15 * M)
                    .key("l_partkey", 2 * M)
                    .key("l_suppkey", 100_000)
                    .money("l_quantity", 50, 100, 5_000)
                    .money("l_extendedprice", 1_350_000, 90_000, 10_500_000)
                    .money("l_discount", 11, 0, 10)
                    .money("l_tax", 9, 0, 8)
                    .text("l_returnflag", 3)
                    .text("l_linestatus", 2)
                    .date("l_shipdate")
                    .date("l_commitdate")
                    .date("l_receiptdate")
                    .text("l_shipinstruct", 4)
                    .text("l_shipmode", 7),
            ),
        ];
        Self(tables.into_iter().map(|(name, table)| (name, Arc::new(table))).collect())
    }
}

impl Catalog for Tables {
    fn table(&self, name: &str) -> Result<Option<Arc<dyn TableInfo>>> {
        Ok(self.0.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, table)| table.clone() as _))
    }

    fn view(&self, _: &str) -> Option<crate::View> {
        None
    }

    fn evaluate(&self, _: crate::Plan) -> Result<Vec<Vec<Value>>> {
        Err(rddql_expr::Error::invalid("these tables have no rows to read"))
    }

    fn table_names(&self) -> Vec<String> {
        self.0.iter().map(|(name, _)| name.to_string()).collect()
    }
}

impl TableInfo for Table {
    fn columns(&self) -> &[(String, Type)] {
        &self.columns
    }

    fn rows(&self) -> u64 {
        self.rows
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        self.statistics[column].clone()
    }
}
